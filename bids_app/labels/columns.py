"""From a column's text to numbers or categories, with the codes for missing taken out."""

from collections import Counter
from collections.abc import Collection
from typing import Any

import pandas as pd

from bids_app.errors import DataError, listed
from bids_app.formats.tables import NUMBER, fold, same_value, to_numbers
from bids_app.labels.classes import spellings
from bids_app.labels.missing import MARKS, WORDS, missing_codes
from bids_app.labels.options import LabelOptions
from bids_app.labels.roles import names_sites
from bids_app.labels.source import Cells, LabelSource
from bids_app.records.notice import Notice, Notify


def as_numbers(cells: Cells) -> "pd.Series[float]":
    texts = [cell.text if cell else "" for cell in cells]
    places = [cell.place if cell else "" for cell in cells]
    return pd.Series(to_numbers(texts, places.__getitem__))


def as_names(cells: Cells) -> "pd.Series[str]":
    """Each value as most rows spell it."""
    usual = spellings(cell.text for cell in cells if cell)
    return pd.Series([usual[same_value(cell.text)] if cell else None for cell in cells], dtype=str)


def mostly_numbers(values: Collection[str]) -> bool:
    """One typing slip among numbers must not turn age into a hundred categories."""
    return 2 * sum(bool(NUMBER.fullmatch(value)) for value in values) > len(values)


class ColumnReader:
    def __init__(self, source: LabelSource, options: LabelOptions, notify: Notify) -> None:
        self.source = source
        self._options = options
        self._notify = notify

    def read(self, name: str, option: str, ignore: Collection[int] = ()) -> "pd.Series[Any]":
        """Floats or categories, with NaN where a value is missing and in the rows to `ignore`."""
        cells = self.source.cells(name, option)
        cells = [None if row in ignore else cell for row, cell in enumerate(cells)]
        is_site = names_sites(name) or fold(name) == fold(self._options.site_column or "site")
        values: pd.Series[Any]
        if is_site or self.source.categories(name):
            values = as_names(cells).astype("category")
        else:
            cells = self.without_codes(cells, name)
            numeric = mostly_numbers({same_value(cell.text) for cell in cells if cell})
            values = as_numbers(cells) if numeric else as_names(cells).astype("category")
        return values.rename(self.source.find(name))

    def without_codes(self, cells: Cells, name: str, *, numeric: bool = False) -> Cells:
        """The cells, less those that mean missing in this column. A doubtful code is refused."""
        counts = Counter(same_value(cell.text) for cell in cells if cell)
        used = set(counts)
        counts |= self.source.all_values(name)
        words = {value for value in counts if WORDS.fullmatch(value)}
        values = Counter({v: n for v, n in counts.items() if v not in MARKS and v not in words})
        sure, doubtful = missing_codes(values)
        if doubtful & used:
            self._ask_about(sorted(doubtful & used, key=float), cells, name)
        if sure & used:
            text = f"In '{name}', {listed(sorted(sure))} was taken to mean missing."
            self._notify(Notice("missing_code", text, name))
        missing = sure | MARKS
        if numeric or mostly_numbers(values):  # among names, "unknown" may be a category
            missing |= words
        return [cell if cell and same_value(cell.text) not in missing else None for cell in cells]

    def _ask_about(self, codes: list[str], cells: Cells, name: str) -> None:
        """Any --na-values is the answer: the codes that it does not list are real values."""
        if self._options.na_values:
            text = f"In '{name}', {listed(codes)} was kept as real, since --na-values omits it."
            self._notify(Notice("kept_code", text, name))
            return
        cell = next(cell for cell in cells if cell and same_value(cell.text) in codes)
        raise DataError(
            f"{cell.place}: {cell.text} stands apart from the other values. If it means missing, "
            f"give --na-values {' '.join(codes)}; if it is a real value, --na-values n/a.",
            kind="doubtful_code",
            option="na_values",
            column=name,
        )
