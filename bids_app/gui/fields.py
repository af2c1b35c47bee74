"""A field for each of the command's options, made from its parser."""

from argparse import Action
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from bids_app.atlases.catalogue import ATLASES
from bids_app.cli import values
from bids_app.cli.parser import build_parser
from bids_app.gui.words import UNITS, WORDING
from bids_app.networks.catalogue import METHODS
from bids_app.report.words import capital
from bids_app.signals.options import PRESETS

WITHOUT_FIELD = (
    *("help", "version", "analysis_level", "config", "dry_run", "trial_run"),  # buttons do these
    *("work_dir", "skip_bids_validator"),  # these do nothing
    "scheduler",  # it would send the data to other computers
)
ON = ["on"]  # a switch's value
PATH_TYPES = (values.path, values.atlas, values.labels)
# These options also take whatever name ready-made series carry.
OPEN_CHOICES: dict[object, Collection[str]] = {values.atlas: ATLASES, values.denoising: PRESETS}
GRIDS = "Grids"
EXPECTED: dict[object, str] = {
    int: "a whole number",
    float: "a number such as 0.5",
    values.dummy_scans: "'auto' or a number of volumes",
}

Kind = Literal["switch", "choice", "column", "rules", "number", "text"]


@dataclass(frozen=True)
class Field:
    name: str  # as in `Settings.options`, or as in --param for a method's grid
    title: str
    help: str
    section: str
    kind: Kind = "text"
    count: int | None = 1  # of values; None: any
    choices: tuple[str, ...] = ()
    browse: Literal["folder", "file"] | None = None
    flag: str = ""
    unit: str = ""
    example: str = ""  # shown in an empty box
    expects: str = ""  # said when what was typed cannot be read
    other: str = ""  # shown in a box for a name that is not among the choices

    @property
    def is_ticked(self) -> bool:
        """Whether it is a list that the page shows as boxes to tick."""
        return self.count is None and self.kind in ("choice", "column")


def _option(action: Action, section: str) -> Field:
    choices = tuple(OPEN_CHOICES.get(action.type) or action.choices or ())
    kind: Kind = "number" if action.type in (int, float) else "text"
    if action.nargs == 0:
        kind = "switch"
    elif choices:
        kind = "choice"
    elif action.metavar == "COLUMN" or action.dest == "match":
        kind = "column"
    elif action.metavar == "CONDITION":
        kind = "rules"
    browse: Literal["folder", "file"] = "folder" if "DIR" in str(action.metavar) else "file"
    text = (action.help or "").removesuffix(f": {', '.join(choices)}")  # the field lists them
    text = text.replace(f": {', '.join(choices)} (", " (")
    title, plainer = WORDING.get(action.dest, (capital(action.dest.replace("_", " ")), ""))
    return Field(
        action.dest,
        title,
        _sentence(plainer or text),
        section,
        kind,
        None if action.nargs in ("+", "*") else int(action.nargs or 1),
        choices,
        browse if action.type in PATH_TYPES else None,
        action.option_strings[-1] if action.option_strings else "",
        UNITS.get(str(action.metavar), ""),
        expects=EXPECTED.get(action.type, ""),
        other="Or a name in the files" if action.type in OPEN_CHOICES else "",
    )


def _sentence(text: str) -> str:
    return (capital(text) if text[:2].islower() else text).removesuffix(".") + "."  # not FMRIPrep


def _fields() -> Iterator[Field]:
    for group in build_parser()._action_groups:
        for action in group._group_actions:
            if action.dest not in WITHOUT_FIELD:
                yield _option(action, group.title or "")
    for method in METHODS.values():
        for each in method.parameters:
            name = f"{method.name}.{each.name}"
            usual = ", ".join(f"{value:g}" for value in each.default)
            yield Field(name, name, _sentence(each.help), GRIDS, example=usual)


FIELDS = {field.name: field for field in _fields()}
SECTIONS = list(dict.fromkeys(field.section for field in FIELDS.values() if field.flag))


def names_in(sections: Collection[str]) -> list[str]:
    return [field.name for field in FIELDS.values() if field.section in sections]


def tidied(field: Field, texts: Sequence[str]) -> list[str]:
    """A field's values, from what was typed or ticked."""
    texts = [text.replace("\0", "").strip() for text in texts]
    if field.count is None and field.kind in ("number", "text"):  # typed in one box
        split = str.split if field.kind == "number" else str.splitlines
        texts = [part.strip() for text in texts for part in split(text)]
    texts = list(filter(None, texts))[: field.count]
    return [_path(field, text) for text in texts] if field.browse else texts


def _path(field: Field, text: str) -> str:
    """Absolute, so that the copied command works from any folder. Windows copies with quotes."""
    if field.name in ("atlas", "labels"):
        return (values.atlas if field.name == "atlas" else values.labels)(text.strip('"') or text)
    return str(values.path(text.strip('"') or text))
