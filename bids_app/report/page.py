"""The pieces that a report is made of, and the one HTML file that holds them."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

_OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*( \d+(\.\d+)?)*")  # with any numbers after it


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Absent:
    """Why there is nothing to show."""

    text: str


@dataclass(frozen=True)
class Figure:
    name: str  # of its file; never made from the user's text
    title: str
    caption: str
    draw: Callable[[], Any]  # a matplotlib Figure, or a `Stencilled` one


@dataclass(frozen=True)
class Picture:
    """A figure, drawn."""

    markup: Markup  # the only text that enters the page unescaped: matplotlib has escaped it
    width: float  # points
    is_vector: bool


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # a number to sort by
    detail: str = ""
    link: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    folded: bool = False
    printed: bool = True


@dataclass(frozen=True)
class Tiles:
    """Large numbers, as label, number and detail."""

    tiles: Sequence[tuple[str, str, str]]


@dataclass(frozen=True)
class Concern:
    title: str
    text: str
    serious: bool = True


@dataclass(frozen=True)
class Notes:
    notes: Sequence[str]


@dataclass(frozen=True)
class Facts:
    title: str
    facts: Mapping[str, str]


@dataclass(frozen=True)
class Citable:
    paragraphs: Mapping[str, str]  # by heading
    references: Sequence[str]


@dataclass(frozen=True)
class Panel:
    method: str
    title: str
    blocks: Sequence["Block"]


@dataclass(frozen=True)
class Switched:
    """A panel for each method, of which the reader sees one at a time."""

    panels: Sequence[Panel]
    first: str


Block = Text | Absent | Figure | Table | Tiles | Concern | Notes | Facts | Citable | Switched


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    blocks: Sequence[Block]


def figures(blocks: Sequence[Block], shown: bool = True) -> Iterator[tuple[Figure, bool]]:
    """Each with whether it is on show when the page opens."""
    for block in blocks:
        if isinstance(block, Figure):
            yield block, shown
        elif isinstance(block, Switched):
            for panel in block.panels:
                yield from figures(panel.blocks, panel.method == block.first)


def render(
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    pictures: Mapping[str, Picture],
    participant: str = "",
) -> str:
    return _template().render(
        title=title,
        subtitle=subtitle,
        sections=sections,
        pictures=pictures,
        participant=participant,
    )


def _with_options(text: str) -> Markup:
    """Escaped text in which options are set as code, so that no line breaks inside one."""
    return Markup(_OPTION.sub(r"<code>\g<0></code>", str(escape(text))))


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("bids_app.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    environment.filters["options"] = _with_options
    return environment.get_template("page.html")
