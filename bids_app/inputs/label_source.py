"""Where the labels come from: a table, a bare column, the names of folders, or the IDs."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from bids_app.errors import DataError, UsageError, listed
from bids_app.formats.spss import SPSS_SUFFIX, read_spss
from bids_app.formats.tables import NUMBER, Table, fold, lookup, read_rows, read_sheets, read_table
from bids_app.formats.workbook import WORKBOOK_SUFFIXES, Row
from bids_app.inputs.found import BareColumn, present, read_description
from bids_app.inputs.label_sheets import as_one_table, choose_sheets, named_sheets
from bids_app.labels.options import LabelOptions
from bids_app.labels.source import PERSON_COLUMNS
from bids_app.records.scan import Scan

FOLDERS = "folders"
FILE_COLUMNS = ("file", "filename", "path", "file_id")
SESSION_COLUMNS = ("session_id", "session", "ses")
VISIT_COLUMNS = ("visit", "visit_id", "viscode", "timepoint", "wave", "eventname")
BARE_COLUMN_HEADERS = ("label", "labels", "group", "class", "diagnosis")
# A `file:` URI on this computer, or a path with neither a scheme nor a host.
LOCAL_LINK = re.compile(r"(?:file:(?://(?:localhost)?)?|(?!\w+:|//))(?P<path>.+)")


def locate(root: Path, options: LabelOptions) -> Path | None:
    """The table that --labels names, or else the nearest participants.tsv."""
    if options.labels not in (None, FOLDERS):
        return Path(str(options.labels))
    datasets = [root, root / "sourcedata" / "raw", _linked_dataset(root), _enclosing_dataset(root)]
    tables = present(dataset / "participants.tsv" for dataset in datasets if dataset)
    return tables[0] if tables else None


def _linked_dataset(root: Path) -> Path | None:
    """The raw dataset that the description links to, if it is on this computer."""
    link = lookup(read_description(root), "DatasetLinks", "raw")
    local = LOCAL_LINK.fullmatch(str(link or ""))
    return root / unquote(local["path"]) if local else None


def _enclosing_dataset(root: Path) -> Path | None:
    """The dataset whose `derivatives` folder holds `root`."""
    absolute = Path(os.path.abspath(root))  # noqa: PTH100  Links must not be followed.
    folders = (absolute, *absolute.parents)
    return next((folder.parent for folder in folders if folder.name == "derivatives"), None)


def read_source(path: Path, options: LabelOptions) -> Table | BareColumn:
    """A labels file as a table, or as a bare column if it is a single list without IDs."""
    named = (options.id_column, options.participant_column, options.site_column, options.target)
    expected = [*filter(None, named), *options.covariates, *FILE_COLUMNS, *PERSON_COLUMNS]
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        return _read_workbook(path, options, expected)
    if options.sheet:
        raise UsageError(f"{path} is not a workbook. Leave out --sheet.", option="sheet")
    if path.suffix.lower() == SPSS_SUFFIX:
        return read_spss(path)
    return _bare_column(path, read_rows(path), options) or read_table(path, expect=expected)


def _read_workbook(path: Path, options: LabelOptions, expected: list[str]) -> Table | BareColumn:
    id_names = [*FILE_COLUMNS, *filter(None, [options.participant_column]), *PERSON_COLUMNS]
    if options.id_column:
        id_names = [options.id_column]
    sheets = read_sheets(path)
    if options.sheet:
        chosen = named_sheets(sheets, options.sheet)
    else:
        chosen = choose_sheets(path, sheets, id_names, options.target, expected)
    column = _bare_column(path, chosen[0].rows, options) if len(chosen) == 1 else None
    return column or as_one_table(path, chosen, sheets, expected)


def _bare_column(path: Path, rows: list[Row], options: LabelOptions) -> BareColumn | None:
    filled = [[cell for cell in row.cells if cell] for row in rows]
    values = _single_list(filled)
    if len(values) < len(filled) or _names_id_column(filled[:5], options):
        return None
    return BareColumn(path, values[1:] if _starts_with_header(values, options) else values)


def _single_list(rows: list[list[str]]) -> list[str]:
    """The values of a file's only row, or else those that stand alone in their rows."""
    if len(rows) != 1:
        return [row[0] for row in rows if len(row) == 1]
    (cells,) = rows
    return cells[0].split() if len(cells) == 1 else cells


def _names_id_column(rows: list[list[str]], options: LabelOptions) -> bool:
    id_names = {fold(name) for name in (*FILE_COLUMNS, *PERSON_COLUMNS, options.id_column or "id")}
    cells = [cell for row in rows for cell in row]
    return any(fold(word) in id_names for cell in cells for word in (cell, *cell.split()))


def _starts_with_header(values: list[str], options: LabelOptions) -> bool:
    first, *others = values
    if first in others:
        return False
    if fold(first) in (*BARE_COLUMN_HEADERS, fold(options.target)):
        return True
    is_word = not NUMBER.fullmatch(first) and fold(first) != "n/a"
    return is_word and all(map(NUMBER.fullmatch, others))


def in_file_order(column: BareColumn, scans: Sequence[Scan]) -> dict[Path, str]:
    """A bare column's label for each file. In DPARSF's output, a person's sessions share one."""
    if scans[0].layout == "fmriprep":
        raise DataError(
            f"{column.path} is a bare column of labels. With fMRIPrep input it needs a header, "
            "and a participant_id column beside the labels."
        )
    name_by_path = {scan.path: _name_to_sort_by(scan) for scan in scans}
    names = sorted(set(name_by_path.values()))
    if len(names) != len(column.values):
        raise DataError(
            f"{column.path} has {len(column.values)} labels, but there are {len(names)} scans "
            f"({listed((Path(name).name for name in names), 3)}). Give one label for each scan, "
            "in the order of the file names, or use a table with `file` and `group` columns."
        )
    labels = dict(zip(names, column.values, strict=True))
    # MATLAB lists s10 before s2, and a file manager after it. The user may have seen either.
    for name, value in zip(sorted(names, key=_natural_order), column.values, strict=True):
        if labels[name] != value:
            raise DataError(
                f"{column.path} is a bare column of labels, but the order of the files is "
                f"ambiguous: {Path(name).name} is '{labels[name]}' if names are sorted letter by "
                f"letter, and '{value}' if sorted as a file manager does. Use a table with `file` "
                "and `group` columns."
            )
    return {path: labels[name] for path, name in name_by_path.items()}


def _name_to_sort_by(scan: Scan) -> str:
    if scan.layout != "dparsf":
        return scan.path.as_posix()
    # DPARSF keeps series in files and images in folders. An extension can change the order.
    return f"{scan.name}.txt" if scan.kind == "series" else scan.name


def _natural_order(name: str) -> list[str | int]:
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def from_folders(root: Path, scans: Sequence[Scan]) -> dict[Path, str]:
    """The name of the subfolder of `root` that holds each file."""
    relative_parts = {scan.path: scan.path.relative_to(root).parts for scan in scans}
    labels = {path: parts[0] for path, parts in relative_parts.items() if len(parts) > 1}
    if not labels or scans[0].layout in ("fmriprep", "dparsf"):
        raise UsageError(
            f"--labels folders needs a subfolder of tables for each class in {root}. "
            "Give a labels table instead, or --label-pattern if the IDs hold the class.",
            option="labels",
        )
    return labels


def search_names(pattern: str, scans: Sequence[Scan]) -> dict[Path, dict[str, str]]:
    """What --label-pattern finds in each name: `label`, and perhaps `participant` and `session`."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise UsageError(
            f"--label-pattern {pattern} is not a regular expression: {error}. "
            "Write one such as '(control|patient)'.",
            option="label_pattern",
        ) from error
    groups = _group_numbers(expression)
    # File names are searched only if no ID matches. Otherwise `[a-z]+` would find `sub` in some.
    matches_an_id = any(expression.search(scan.name) for scan in scans)
    captured = {}
    for scan in scans:
        if match := expression.search(scan.name if matches_an_id else scan.path.stem):
            texts = {name: match[number] for name, number in groups.items()}
            captured[scan.path] = {name: text for name, text in texts.items() if text}
    return captured


def _group_numbers(expression: re.Pattern[str]) -> dict[str, int]:
    """The label is the first group that is not the participant or session, or the whole match."""
    groups = {
        name: number
        for name, number in expression.groupindex.items()
        if name in ("participant", "session")
    }
    others = [number for number in range(1, expression.groups + 1) if number not in groups.values()]
    return groups | {"label": others[0] if others else 0}
