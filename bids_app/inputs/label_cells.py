"""A labels table's value for each scan, a column at a time. Rows without a scan are never read."""

from collections import Counter
from functools import cached_property
from pathlib import Path

from bids_app.errors import DataError
from bids_app.formats.tables import Table, read_table, same_value
from bids_app.inputs.found import Found, present
from bids_app.inputs.join import NO_ID, Join, narrow
from bids_app.inputs.label_sidecar import LabelSidecar
from bids_app.inputs.label_source import SESSION_COLUMNS, VISIT_COLUMNS
from bids_app.labels.source import Cell
from bids_app.records.scan import Scan


class JoinedTable:
    """The table that was matched to the scans, and the BIDS sessions tables below it."""

    def __init__(self, joined: Join, found: Found, missing: frozenset[str]) -> None:
        self.joined = joined
        self.table = joined.table
        self._scans = found.scans
        self._missing = missing
        self.sidecar = LabelSidecar(joined.table)
        visits = {(scan.participant, scan.session) for scan in (*found.everything, *found.scans)}
        self._visit_counts = Counter(person for person, session in visits if session)

    def find(self, name: str) -> str | None:
        """A column's name as its table spells it."""
        return next(filter(None, (table.find(name) for table in self._tables)), None)

    def names(self) -> list[str]:
        return list(dict.fromkeys(column for table in self._tables for column in table.columns))

    def cells(self, name: str) -> list[Cell | None]:
        """Each scan's value; None where it has none.

        What is recorded visit by visit may change, so a visit that lacks it takes no other's.
        """
        missing = self._missing | self.sidecar.missing_values(name)
        column = self.table.find(name)
        in_sessions_tables = any(table.find(name) for table, _ in self._sessions.values())
        visit_rows = self._visit_rows(column, missing)
        cells = []
        for scan in self._scans:
            sessions, rows = self._sessions.get(scan.path, (None, []))
            if sessions and sessions.find(name):
                cells.append(self._cell(sessions, sessions.find(name), rows, scan, missing))
            elif in_sessions_tables and self._visit_counts[scan.participant] > 1:
                cells.append(None)
            else:
                rows = self.joined.rows.get(scan.path, [])
                rows = [row for row in rows if row in visit_rows] or rows
                cells.append(self._cell(self.table, column, rows, scan, missing))
        return cells

    def all_values(self, name: str) -> Counter[str]:
        texts = self.table.columns.get(self.table.find(name) or "", ())
        return Counter(key for key in map(same_value, texts) if key not in self._missing)

    def examples(self, column: str) -> list[str]:
        """A column's values in the rows that match a scan."""
        if column not in self.table.columns:
            return [cell.text for cell in self.cells(column) if cell]
        rows = sorted({row for rows in self.joined.rows.values() for row in rows})
        texts = (self.table.columns[column][row] for row in rows)
        return [text for text in texts if same_value(text) not in self._missing]

    @property
    def _tables(self) -> list[Table]:
        return [self.table, *(table for table, _ in self._sessions.values())]

    @cached_property
    def _sessions(self) -> dict[Path, tuple[Table, list[int]]]:
        """By scan, its person's sessions table and the rows that are about it."""
        if self.table.path.name != "participants.tsv":
            return {}
        tables = {}
        for scan in self._scans:
            person = f"sub-{scan.participant}"
            path = self.table.path.parent / person / f"{person}_sessions.tsv"
            if scan.session and present([path]):
                table = read_table(path, expect=SESSION_COLUMNS)
                parts = {"ses": table.require(*SESSION_COLUMNS)}
                tables[scan.path] = table, narrow(table, parts, list(range(len(table))), scan)
        return tables

    def _visit_rows(self, column: str | None, missing: frozenset[str]) -> set[int]:
        """The rows that are about one session, if any of them has a value in this column."""
        sessions = self.table.columns.get(self.joined.session_column or "", ())
        rows = {row for row, session in enumerate(sessions) if session.lower() not in NO_ID}
        if column and any(same_value(self.table.columns[column][r]) not in missing for r in rows):
            return rows
        return set()

    def _cell(
        self, table: Table, column: str | None, rows: list[int], scan: Scan, missing: frozenset[str]
    ) -> Cell | None:
        """The one value that these rows give a scan. Rows that disagree are refused."""
        if column is None:
            return None
        texts = table.columns[column]
        first_rows = {same_value(texts[row]): row for row in reversed(rows)}
        known = [row for value, row in first_rows.items() if value not in missing]
        if not known:
            return None
        if len(known) > 1:
            raise _disagreement(table, column, known, scan)
        if len(first_rows) > 1 and self._may_be_visits(table, rows, scan):
            raise _disagreement(table, column, list(first_rows.values()), scan)
        (row,) = known
        return Cell(texts[row], f"{table.path}, {table.place(row)}, column '{column}'")

    def _may_be_visits(self, table: Table, rows: list[int], scan: Scan) -> bool:
        """Whether several rows that fit a scan may be about different visits."""
        column = table.find(*SESSION_COLUMNS, *VISIT_COLUMNS)
        if column is None:
            return self._visit_counts[scan.participant] > 1
        return len({table.columns[column][row] for row in rows} - set(NO_ID)) > 1


def _disagreement(table: Table, column: str, rows: list[int], scan: Scan) -> DataError:
    first, second = sorted(rows)[:2]
    texts = table.columns[column]
    return DataError(
        f"{table.path}, {table.place(first, second)} are both about "
        f"{scan.name}, but '{column}' is '{texts[first]}' in one and '{texts[second]}' in the "
        "other. Keep one row, or tell them apart with a session_id column.",
        option="labels",
        column=column,
    )
