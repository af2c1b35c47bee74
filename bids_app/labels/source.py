"""The user's labels as text, with a row for each scan, whether from a file or from a DataFrame."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import NamedTuple

import pandas as pd

from bids_app.errors import UsageError, flag, listed
from bids_app.formats.tables import fold
from bids_app.records.exclusions import Exclusion
from bids_app.records.notice import Notice
from bids_app.records.provenance import ColumnRecord

# Whose each scan is. `source_id` is the person's ID as the user spelt it.
IDENTITY = ["file", "participant_id", "session_id", "task", "source_id"]
PERSON_COLUMNS = (
    *("participant_id", "participant", "subject_id", "subject", "sub_id", "sub"),
    *("subj", "scandir_id", "id"),  # the first two are CNI's and ADHD-200's
)


class Cell(NamedTuple):
    text: str
    place: str  # for messages


Cells = Sequence[Cell | None]  # one for each scan; None where it has no value


class Target(NamedTuple):
    cells: Cells
    origin: str  # for messages
    unlabelled: dict[int, Exclusion]  # by row


class LabelSource(ABC):
    """It gives no cell for a value that always means missing, such as n/a, -999 or `na_values`."""

    name: str  # for messages: a path, or "the labels"
    identity: pd.DataFrame  # the columns of IDENTITY
    notices: Sequence[Notice] = ()  # on how its rows were matched to the scans

    @abstractmethod
    def names(self) -> list[str]:
        """The user's columns."""

    @abstractmethod
    def find(self, name: str) -> str | None:
        """A column's name as the table spells it, whatever its case and punctuation."""

    @abstractmethod
    def cells(self, name: str, option: str) -> Cells:
        """Each scan's value in the column that `option` names. An unknown column is refused."""

    @abstractmethod
    def all_values(self, name: str) -> Counter[str]:
        """A column's values in every row, so that their meaning does not turn on the selection."""

    @abstractmethod
    def why_missing(self, row: int, name: str) -> Exclusion:
        """Why this scan has no value in this column."""

    @abstractmethod
    def assumes_one_scan_each(self, rows: Sequence[int]) -> bool:
        """Whether these scans count as different people only because nothing says otherwise."""

    def target(self, name: str) -> Target:
        cells = self.cells(name, "target")
        blank = [row for row, cell in enumerate(cells) if cell is None]
        return Target(cells, self.name, {row: self.why_missing(row, name) for row in blank})

    def categories(self, name: str) -> pd.CategoricalDtype | None:
        """The column's type, if the user has declared its values to be categories."""
        return None

    def described(self, name: str) -> ColumnRecord:
        """The names that the user has given to a column and to its values."""
        return {}

    def implied_sites(self) -> Cells:
        """Each scan's site, where no column gives it."""
        return [None] * len(self.identity)

    def no_such_column(self, name: str, option: str) -> UsageError:
        lines = [f"{self.name} has no column '{name}'. It has:"]
        for column in self.names():
            cells = Counter(text[:30] for text in self.examples(column))
            values = listed((text for text, _ in cells.most_common()), 5)
            lines.append(f"  {column}: {values or '(empty)'}")
        # The advice comes last, since a long list scrolls the first line away.
        lines.append(f"Choose one with {flag(option)}, in place of '{name}'.{self._guess(name)}")
        return UsageError("\n".join(lines), kind="no_column", option=option, column=name)

    @abstractmethod
    def examples(self, column: str) -> list[str]:
        """A column's values as they are written, in the rows that have a scan."""

    def _guess(self, name: str) -> str:
        if "," in name and all(map(self.find, name.split(","))):
            return " Put spaces between columns, not commas."
        columns = {fold(column): column for column in self.names()}
        word = re.compile(rf"(?<![a-z]){re.escape(name)}(?![a-z])", re.I)
        near = [column for column in columns.values() if word.search(column)]
        near = near or [columns[key] for key in get_close_matches(fold(name), columns, n=1)]
        return f" Did you mean {' or '.join(near[:3])}?" if near else ""


def no_value(table: str, column: str) -> Exclusion:
    return Exclusion(
        "unlabelled", f"{table} has no value for '{column}'.", f"No value for {column}"
    )
