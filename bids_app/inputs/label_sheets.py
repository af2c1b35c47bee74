"""Which sheets of a workbook hold the labels, and how several become one table."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bids_app.errors import DataError, UsageError, listed, unknown
from bids_app.formats.tables import Table, fold, sheet_table
from bids_app.formats.workbook import Sheet
from bids_app.inputs.names import canonical

SHEET_COLUMN = "sheet"
SEVERAL_SHEETS = "several_sheets"  # a kind of error
# A sheet with such a name lists people who are not to be analysed.
LEFT_OUT = re.compile(r"exclu|drop[- ]?out|dropped|withdr[ae]w|removed|rejected", re.I)

Tables = dict[str, Table]  # by the name of the sheet


def named_sheets(sheets: Sequence[Sheet], names: Sequence[str]) -> list[Sheet]:
    """Those that --sheet names, hidden or not. Excel tells no two apart by their case alone."""
    by_name = {sheet.name.casefold().strip(): sheet for sheet in sheets}
    for name in names:
        if name.casefold().strip() not in by_name:
            error = unknown("--sheet", name, (sheet.name for sheet in sheets))
            raise UsageError(str(error), option="sheet")
    return [by_name[key] for key in dict.fromkeys(name.casefold().strip() for name in names)]


def choose_sheets(
    path: Path, sheets: Sequence[Sheet], id_names: Sequence[str], target: str, expect: Sequence[str]
) -> list[Sheet]:
    """The sheets that list different people or, failing that, those of them that have the target.

    `id_names` are those that a column of IDs may have, and `expect` tells a header from a title.
    """
    visible = [sheet for sheet in sheets if not sheet.is_hidden]
    visible = [sheet for sheet in visible if not LEFT_OUT.search(sheet.name)] or visible
    if len(visible) < 2:
        return visible
    tables = {}
    for sheet in visible:
        with suppress(DataError):  # it has nothing below its header
            tables[sheet.name] = sheet_table(path, sheet, expect)
    for name in _codebooks(tables, [*id_names, target]):
        del tables[name]
    with_ids = _having(tables, id_names)
    with_target = _having(with_ids or tables, [target])
    for choice in (with_ids, with_target):
        if choice and not _obstacle(choice, id_names):
            return [sheet for sheet in visible if sheet.name in choice]
    names = [sheet.name for sheet in visible]
    obstacle = "none has a column of IDs, such as participant_id or one that --id-column names"
    if with_ids:
        obstacle = _obstacle(with_target or with_ids, id_names) or obstacle
    raise DataError(
        f"{path} has several sheets ({listed(names)}), and {obstacle}. "
        "Choose one or several with --sheet.",
        kind=SEVERAL_SHEETS,
        option="sheet",
        choices=names,
    )


def _having(tables: Tables, columns: Sequence[str]) -> Tables:
    return {name: table for name, table in tables.items() if table.find(*columns)}


def _codebooks(tables: Tables, columns: Sequence[str]) -> list[str]:
    """A codebook's row on the IDs looks like a header, but other sheets' columns follow it."""
    codebooks = []
    for name, table in _having(tables, columns).items():
        others = (other for other in tables.values() if other is not table)
        headers = {fold(column) for other in others for column in other.columns}
        values = {fold(cell) for cell in table.columns[table.require(*columns)] if cell}
        words = {value for value in values & headers if not value.isdecimal()}
        if len(words) > len(values) / 2:
            codebooks.append(name)
    return codebooks


def _obstacle(tables: Tables, id_names: Sequence[str]) -> str | None:
    """Why these sheets cannot be taken to continue one another."""
    if len(tables) == 1:
        return None
    shared = (name for name in id_names if all(table.find(name) for table in tables.values()))
    id_name = next(shared, None)
    if id_name is None:
        return f"their columns of IDs have different names in {listed(map(repr, tables))}"
    first_sheets: dict[str, str] = {}
    for name, table in tables.items():
        for cell in table.columns[table.require(id_name)]:
            person = "" if cell.lower() == "n/a" else canonical(cell)
            if person and first_sheets.setdefault(person, name) != name:
                return f"{cell} is on both '{first_sheets[person]}' and '{name}'"
    return None


def as_one_table(
    path: Path, chosen: Sequence[Sheet], sheets: Sequence[Sheet], expect: Sequence[str]
) -> Table:
    """The chosen sheets, one below the other, with a notice of what was read and what was not."""
    tables = {sheet.name: sheet_table(path, sheet, expect) for sheet in chosen}
    if len(tables) == 1:
        ((name, table),) = tables.items()
        notice = f"Its sheet '{name}' is read."
    else:
        table = _stacked(path, tables)
        notice = (
            f"Its sheets {listed(map(repr, tables))} are read as one table, with each row's sheet "
            f"in the column '{list(table.columns)[-1]}'."
        )
    others = [sheet for sheet in sheets if sheet.name not in tables]
    if others:
        notice += f" Not read: {listed(map(_title, others))}."
    return replace(table, notice=notice if len(sheets) > 1 else "")


def _title(sheet: Sheet) -> str:
    return f"'{sheet.name}' (hidden)" if sheet.is_hidden else f"'{sheet.name}'"


def _stacked(path: Path, tables: Tables) -> Table:
    """A column is blank in the sheets that lack it. Their names make up the last column."""
    n_rows = sum(map(len, tables.values()))
    spellings: dict[str, str] = {}
    columns: dict[str, list[str]] = {}
    repeated = set()
    start = 0
    for table in tables.values():
        own_columns = set()
        for name, cells in table.columns.items():
            column = spellings.setdefault(fold(name), name)
            if name in table.repeated or column in own_columns:
                repeated.add(column)
            own_columns.add(column)
            columns.setdefault(column, [""] * n_rows)[start : start + len(table)] = cells
        start += len(table)
    sheet_column = f"work{SHEET_COLUMN}" if SHEET_COLUMN in spellings else SHEET_COLUMN
    columns[sheet_column] = [name for name, table in tables.items() for _ in table.lines]
    lines = [line for table in tables.values() for line in table.lines]
    places = [place for table in tables.values() for place in table.places]
    return Table(path, columns, lines, frozenset(repeated), places)
