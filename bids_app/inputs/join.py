"""Matches the rows of a labels table to the scans that they describe."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bids_app.errors import DataError, listed
from bids_app.formats.tables import Table
from bids_app.inputs.label_source import FILE_COLUMNS, SESSION_COLUMNS, VISIT_COLUMNS
from bids_app.inputs.layouts.cifti import stem
from bids_app.inputs.layouts.timeseries import AFFIXES
from bids_app.inputs.names import bare_id, bids_label, canonical
from bids_app.labels.options import LabelOptions
from bids_app.labels.source import PERSON_COLUMNS
from bids_app.records.scan import Scan

EXTENSION = re.compile(r"\.(txt|csv|tsv|1d|mat|npy|nii|nii\.gz)$", re.I)
ENTITY_COLUMNS = {"ses": SESSION_COLUMNS, "task": ("task", "task_id"), "run": ("run", "run_id")}
NO_ID = ("", "n/a")

RowsByScan = dict[Path, list[int]]


@dataclass(frozen=True)
class Join:
    table: Table
    column: str  # The column of IDs or file names that was matched.
    rows: RowsByScan  # A scan's list is empty if its person has rows, but its session has none.
    notices: list[str]
    session_column: str | None


class _FileMatch(NamedTuple):
    """A row that gives a scan's file name."""

    path: Path
    row: int
    depth: int  # How many parts of the two paths agree, counted from the end.
    complete: bool  # Whether every part that the row gives agrees.


class _IdRule(NamedTuple):
    """A row matches a scan if these two functions give the same text."""

    row_key: Callable[[str], str]
    scan_key: Callable[[Scan], str]


def id_columns(table: Table, options: LabelOptions, layout: str) -> list[str]:
    """The columns that may say which scan a row describes, the likeliest first."""
    if options.id_column:
        return [table.require(options.id_column)]
    people = list(PERSON_COLUMNS)
    if options.participant_column:
        people.insert(0, options.participant_column)
    names = (*people, *FILE_COLUMNS) if layout == "fmriprep" else (*FILE_COLUMNS, *people)
    return list(dict.fromkeys(filter(None, map(table.find, names))))


def join(table: Table, columns: Sequence[str], scans: Sequence[Scan]) -> Join | None:
    """The join on the first of these columns that matches any scan."""
    in_order = {scan.path: [scan.label_row] for scan in scans if scan.label_row is not None}
    if in_order and columns:
        return Join(table, columns[0], in_order, [], find_entity_columns(table).get("ses"))
    for column in columns:
        notices: list[str] = []
        by_file = match_files(table.columns[column], _files_of(scans))
        rows = _add_id_matches(table, column, scans, by_file, notices)
        if not rows:
            continue
        entity_columns = find_entity_columns(table)
        if "ses" not in entity_columns:
            entity_columns |= _visit_column_as_session(table, scans)
        for scan in scans:
            candidates = rows.get(scan.path, [])
            # The only row that names a file is that file's row, whichever session it gives.
            is_settled = scan.path in by_file and len(candidates) == 1
            if candidates and not is_settled:
                rows[scan.path] = narrow(table, entity_columns, candidates, scan)
        return Join(table, column, rows, notices, entity_columns.get("ses"))
    return None


def find_entity_columns(table: Table) -> dict[str, str]:
    """The table's columns of sessions, tasks and runs, by the entity's key."""
    columns = {key: table.find(*names) for key, names in ENTITY_COLUMNS.items()}
    return {key: column for key, column in columns.items() if column}


def _visit_column_as_session(table: Table, scans: Sequence[Scan]) -> dict[str, str]:
    """A column such as `visit` stands for `ses` if it holds every one of the scans' sessions."""
    sessions = {canonical(scan.session, "ses") for scan in scans if scan.session}
    for column in filter(None, map(table.find, VISIT_COLUMNS)):
        if sessions and sessions <= {canonical(cell, "ses") for cell in table.columns[column]}:
            return {"ses": column}
    return {}


def narrow(table: Table, parts: dict[str, str], rows: list[int], scan: Scan) -> list[int]:
    """The rows that describe this scan's session, task and run. A blank cell matches any.

    `parts` gives the table's column for each entity's key.
    """
    for key, column in parts.items():
        if value := scan.keys.get(key):
            cells = table.columns[column]
            wanted = canonical(value, key)
            rows = [
                row
                for row in rows
                if cells[row].lower() in NO_ID or canonical(cells[row], key) == wanted
            ]
    return rows


def _files_of(scans: Sequence[Scan]) -> list[Path]:
    """A table may be called anything. An image without our extensions is known by its ID."""
    return [s.path for s in scans if s.kind != "image" or EXTENSION.search(s.path.name)]


def match_files(cells: Sequence[str], paths: Sequence[Path]) -> RowsByScan:
    """The rows that name each file, with or without its folders and extension."""
    matches = _same_file_name(cells, paths)
    # Paths from another computer agree only at the end, so each row and file takes its best match.
    best_for_path: dict[Path, int] = defaultdict(int)
    best_for_row: dict[int, int] = defaultdict(int)
    for match in matches:
        best_for_path[match.path] = max(best_for_path[match.path], match.depth)
        best_for_row[match.row] = max(best_for_row[match.row], match.depth)
    # If the files share one folder and no row names it, they have been moved or it was renamed.
    in_one_folder = len({path.parent for path in paths}) == 1
    moved = in_one_folder and all(match.depth == 1 for match in matches)
    rows: RowsByScan = {}
    for match in matches:
        is_best = match.depth == best_for_path[match.path] == best_for_row[match.row]
        if is_best and (match.complete or match.depth > 1 or moved):
            rows.setdefault(match.path, []).append(match.row)
    return rows


def _same_file_name(cells: Sequence[str], paths: Sequence[Path]) -> list[_FileMatch]:
    """Every pair of a row and a scan that have the same file name, in whichever folders."""
    row_paths = [_path_parts(cell) for cell in cells]
    rows_by_name: dict[str, list[int]] = {}
    for row, parts in enumerate(row_paths):
        rows_by_name.setdefault(parts[-1], []).append(row)
    matches = []
    for path in paths:
        scan_parts = _path_parts(str(path.absolute()))
        for row in rows_by_name.get(scan_parts[-1], []):
            depth = _common_ending(scan_parts, row_paths[row])
            matches.append(_FileMatch(path, row, depth, depth == len(row_paths[row])))
    return matches


def _path_parts(text: str) -> list[str]:
    text = EXTENSION.sub("", unicodedata.normalize("NFC", text))
    return [part for part in re.split(r"[\\/]", text) if part not in ("", ".", "..")] or [""]


def _common_ending(first: Sequence[str], second: Sequence[str]) -> int:
    depth = 0
    for part, other in zip(reversed(first), reversed(second), strict=False):
        if part != other:
            break
        depth += 1
    return depth


def _alphanumeric(text: str) -> str:
    return bids_label(EXTENSION.sub("", text)).casefold()


def _id_as_number(text: str) -> str:
    """The number that an ID consists of, or nothing if it holds more than `sub` and digits."""
    digits = re.sub(r"^sub(ject)?[_ ]?", "", text, flags=re.I)
    return canonical(digits) if digits.isdecimal() else ""


def _number_in(name: str) -> str:
    """The longest number that is a word of its own: 50772 in KKI_0050772, but none in s060."""
    words = re.split(r"[\W_]+", re.sub(r"^sub(ject)?", "", name, flags=re.I))
    return canonical(max(filter(str.isdecimal, words), key=len, default=""))


_EXACT = _IdRule(str, lambda scan: bare_id(scan.name))
_BY_NUMBER = _IdRule(_id_as_number, lambda scan: _number_in(scan.name))
_ID_RULES = (
    _EXACT,
    _IdRule(_alphanumeric, lambda scan: _alphanumeric(scan.name)),
    _IdRule(_alphanumeric, lambda scan: _alphanumeric(scan.path.name)),
    _IdRule(_alphanumeric, lambda scan: _alphanumeric(AFFIXES.sub("", stem(scan.path)))),
    _IdRule(_alphanumeric, lambda scan: _alphanumeric(scan.participant)),
    _BY_NUMBER,
)


def _add_id_matches(
    table: Table, column: str, scans: Sequence[Scan], by_file: RowsByScan, notices: list[str]
) -> RowsByScan:
    """`by_file`, and the rows that give the other scans' IDs. The strictest rule is tried first."""
    ids = [bare_id(cell) for cell in table.columns[column]]
    rows = dict(by_file)
    for rule in _ID_RULES:
        unmatched = [scan for scan in scans if scan.path not in rows]
        if not unmatched:
            break
        free_rows = _free_rows_by_key(ids, rows, rule)
        scans_by_key: dict[str, list[Scan]] = {}
        for scan in unmatched:
            key = rule.scan_key(scan)
            if key in free_rows:
                scans_by_key.setdefault(key, []).append(scan)
        for key, matching in scans_by_key.items():
            spellings = sorted({ids[row] for row in free_rows[key]})
            people = sorted({scan.participant for scan in matching})
            if len(spellings) > 1 or (len(people) > 1 and rule is not _EXACT):
                raise DataError(
                    f"{table.path}, column '{column}': {listed(spellings)} could be "
                    f"{' or '.join(people[:4])}, and there is no exact match. Write the IDs as "
                    "they are in the scans' names."
                )
            rows.update({scan.path: free_rows[key] for scan in matching})
        if scans_by_key and rule is _BY_NUMBER:
            example = next(iter(scans_by_key.values()))[0]
            notices.append(
                f"{len(scans_by_key)} ID(s) in '{column}' were matched by their number alone, "
                f"such as {ids[rows[example.path][0]]} to {example.name}."
            )
    return rows


def _free_rows_by_key(
    ids: Sequence[str], matched: RowsByScan, rule: _IdRule
) -> dict[str, list[int]]:
    """The rows that no scan has taken yet, by the key that the rule gives their ID."""
    taken = {row for rows in matched.values() for row in rows}
    free_rows: dict[str, list[int]] = {}
    for row, text in enumerate(ids):
        if row in taken or text.lower() in NO_ID:
            continue
        if key := rule.row_key(text):
            free_rows.setdefault(key, []).append(row)
    return free_rows
