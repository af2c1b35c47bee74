"""The look that all figures share, and how they are saved. Lengths are in points."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from io import BytesIO
from os import PathLike
from pathlib import Path
from threading import RLock
from typing import IO, Any, NamedTuple, ParamSpec, TypeVar

import matplotlib.style
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, MaxNLocator

from bids_app.errors import unknown
from bids_app.report.words import METRICS, plain

SINGLE, DOUBLE = (72 * millimetres / 25.4 for millimetres in (89, 183))  # a journal's columns
TEXT, SMALL, LINE = 7.0, 6.5, 8.6  # sizes of type, and the height of a line
MANY_POINTS = 600  # more are stored as an image, even in a vector file

INK, GREY, PALE, FAINT = "#1c2430", "#6b7482", "#b4bcc8", "#e3e6ea"
# Okabe and Ito's colours, then Paul Tol's: all differ under any common colour blindness.
BLUE, ORANGE, RED = "#0072b2", "#e69f00", "#d55e00"
_COLOURS = (
    *(BLUE, ORANGE, "#009e73", "#cc79a7", "#56b4e9", RED, "#332288", "#999933", "#882255"),
    *("#44aa99", "#ddcc77", "#aa4499", "#117733", "#555555"),
)
_FONTS = ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"]  # the last comes with matplotlib
_STYLE: dict[str, Any] = {
    "font.sans-serif": _FONTS,
    "font.size": TEXT,
    "text.parse_math": False,  # a class may be called $x_1$
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": TEXT,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "image.interpolation": "none",  # a vector file then holds one pixel for each cell
    "svg.fonttype": "none",  # text stays editable
    "pdf.fonttype": 42,
    **{
        f"{axis}tick.{name}": value
        for axis in "xy"
        for name, value in {
            "color": GREY,
            "labelcolor": INK,
            "major.size": 2.5,
            "major.width": 0.6,
            "major.pad": 2,
        }.items()
    },
}
# Without dates, the same results give the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "svg": {"dpi": 300, "metadata": dict.fromkeys(["Date", "Creator", "Format", "Type"])},
    "pdf": {"dpi": 300, "metadata": {"CreationDate": None}},
    "png": {"dpi": 600},
    "tiff": {"dpi": 600, "pil_kwargs": {"compression": "tiff_lzw"}},
    "webp": {"pil_kwargs": {"quality": 55}},  # for a page of very many figures
}
_MOST_LINES = 5
_LOCK = RLock()  # matplotlib's settings are global, and reports are drawn in threads

Arguments = ParamSpec("Arguments")
Drawn = TypeVar("Drawn")
Key = tuple[str, Artist]  # an entry of a legend


@contextmanager
def _house_style() -> Iterator[None]:
    with _LOCK, matplotlib.style.context(["default", _STYLE]):
        yield


def styled(plot: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw in our style, and leave the caller's matplotlib settings as they were."""

    @wraps(plot)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        with _house_style():
            return plot(*args, **kwargs)

    return in_style


@styled
def save_figure(
    figure: Figure, file: str | PathLike[str] | IO[bytes], format: str = "", dpi: int | None = None
) -> None:
    """Save a figure for a journal: with editable text, or at 600 dpi.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
    file : path or binary file
    format : {"svg", "pdf", "png", "tiff"}, optional
        By default, the path's extension.
    dpi : int, optional
        Another resolution.

    Examples
    --------
    >>> from io import BytesIO
    >>> save_figure(Figure(), file := BytesIO(), "pdf")
    >>> file.getvalue()[:4]
    b'%PDF'
    """
    if not format and isinstance(file, str | PathLike):
        format = Path(file).suffix[1:].lower()
    format = {"tif": "tiff"}.get(format, format)
    if format not in _SAVING:
        raise unknown("figure format", format, _SAVING)
    options: dict[str, Any] = _SAVING[format] | ({"dpi": dpi} if dpi else {})
    matplotlib.rcParams["svg.hashsalt"] = figure.get_label() or "figure"
    with warnings.catch_warnings():
        if format in ("svg", "webp"):  # an SVG's viewer brings its own fonts
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=format, **options)


def saved(figure: Figure, format: str, dpi: int | None = None) -> bytes:
    save_figure(figure, file := BytesIO(), format, dpi)
    return file.getvalue()


class Svg(NamedTuple):
    text: str
    width: float

    @classmethod
    def of(cls, figure: Figure, name: str) -> "Svg":
        figure.set_label(name)  # keeps its ids apart from other figures'
        return cls(saved(figure, "svg").decode(), 72 * figure.get_figwidth())


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def text_width(text: str, size: float = TEXT) -> float:
    return size * max(sum(map(_advance, line)) for line in text.split("\n"))


@cache
def _advance(character: str) -> float:
    """In the widest of our fonts, so that text fits whichever the viewer has."""
    if ord(character) > 0x52F:  # beyond the alphabets that the font is sure to have
        return 1.15
    font = FontProperties(family=[_FONTS[-1]], size=100)
    within, without = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return float(within - without) / 100


def wrapped(name: object, width: float, size: float = TEXT) -> str:
    """Anyone's text in lines that fit, broken after a space, _ or @ where there is one."""
    lines = [""]
    text = "".join(each if each.isprintable() else " " for each in plain(name))
    for word in re.split(r"(?<=[ _@+])(?<!= )(?!= )", text):  # "n = 3" stays whole
        for piece in [word] if text_width(word.rstrip(), size) <= width else word:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > width:
                lines.append("")
            lines[-1] += piece
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES - 1 :] = ["\N{HORIZONTAL ELLIPSIS}"]
    return "\n".join(line.rstrip() for line in lines)


def height_of(text: str) -> float:
    return LINE * (text.count("\n") + 1) if text else 0


def chart(height: float, title: str, keys: Sequence[Key] = ()) -> tuple[Figure, Axes]:
    """One column wide, and laid out by matplotlib. `height` leaves out the title and the legend."""
    title = wrapped(title, SINGLE - 8) if title else ""
    height += height_of(title) + legend_height(keys)
    figure = Figure((SINGLE / 72, height / 72), layout="constrained")
    if title:
        figure.suptitle(title, x=3 / SINGLE, ha="left", size=TEXT, color=GREY)
    add_legend(figure, keys, "outside lower center")
    return figure, figure.add_subplot()


class Sheet:
    """A figure laid out by hand, downwards from its title. That takes half the time of `chart`."""

    def __init__(
        self, height: float, title: str, keys: Sequence[Key] = (), width: float = SINGLE
    ) -> None:
        title = "\n".join(wrapped(line, width - 8) for line in title.splitlines())
        self.width, self._top = width, height_of(title) + 6
        self.height = self._top + height + legend_height(keys)
        self.figure = Figure((width / 72, self.height / 72))
        if title:
            x, y = 3 / width, 1 - 3 / self.height
            self.figure.suptitle(title, x=x, y=y, ha="left", size=TEXT, color=GREY)
        add_legend(self.figure, keys, "lower center")

    def axes(self, left: float, top: float, width: float, height: float) -> Axes:
        x, y = self._place(left, top + height)
        return self.figure.add_axes((x, y, width / self.width, height / self.height))

    def text(self, left: float, top: float, text: str, **style: Any) -> None:
        self.figure.text(*self._place(left, top), text, **{"va": "top", **style})

    def _place(self, left: float, top: float) -> tuple[float, float]:
        return left / self.width, 1 - (self._top + top) / self.height


def line(colour: str, dashed: bool = False) -> Line2D:
    return Line2D([], [], color=colour, linestyle="--" if dashed else "-")


def dot(colour: str, marker: str = "o") -> Line2D:
    return Line2D([], [], color=colour, marker=marker, linestyle="none")


def add_legend(figure: Figure, keys: Sequence[Key], where: Any) -> None:
    if keys:
        labels, columns = _legend_layout(keys)
        figure.legend([mark for _, mark in keys], labels, loc=where, ncols=columns)


def legend_height(keys: Sequence[Key]) -> float:
    if not keys:
        return 0
    labels, columns = _legend_layout(keys)
    return 9 + -(-len(keys) // columns) * (3.5 + max(map(height_of, labels)))


def _legend_layout(keys: Sequence[Key]) -> tuple[list[str], int]:
    labels = [wrapped(label, SINGLE - 40) for label, _ in keys]
    widths = sorted((text_width(label) + 23 for label in labels), reverse=True)
    return labels, max(n for n in range(1, len(keys) + 1) if n == 1 or sum(widths[:n]) < SINGLE)


def as_percent(axis: Axis) -> None:
    axis.set_major_formatter(FuncFormatter(lambda share, _: f"{round(100 * share, 6):g}"))


def score_axis(axis: Axis, metric: str, ticks: int = 5) -> None:
    known = METRICS[metric]
    axis.set_label_text(known.title + " (%)" * known.percent)
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    if known.percent:
        as_percent(axis)


def name_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Label rows 0, 1, ... from the top down."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0, pad=4)


def rows_height(labels: Sequence[str], least: float = 13) -> float:
    return len(labels) * max(least, 3 + max(map(height_of, labels), default=0))


def one_method(table: pd.DataFrame, method: str | None) -> tuple[pd.DataFrame, str]:
    """The rows of a method, by default the table's first, and a title that names it."""
    if "method" not in table or table.empty:
        return table, ""
    methods = list(table["method"].unique())
    if method is not None and method not in methods:
        raise unknown("method", method, methods)
    method = method or methods[0]
    return table[table["method"] == method], f"Method: {method}"
