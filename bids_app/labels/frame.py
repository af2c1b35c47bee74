"""Labels that are given in Python: a DataFrame, or just the target, with a row for each scan."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_app.errors import DataError
from bids_app.formats.tables import fold, same_value
from bids_app.labels.missing import missing_values
from bids_app.labels.options import LabelOptions
from bids_app.labels.read import Labels, read_labels
from bids_app.labels.source import PERSON_COLUMNS, Cell, Cells, LabelSource, Target, no_value
from bids_app.records.exclusions import Exclusion


def as_frame(labels: pd.DataFrame | ArrayLike | None, count: int, target: str) -> pd.DataFrame:
    """A table of `count` rows. A plain array, list or Series is the target."""
    if labels is None:
        return pd.DataFrame(index=range(count))
    if not isinstance(labels, pd.DataFrame):
        if np.ndim(labels) != 1:
            raise DataError(
                "The labels must be a DataFrame, or a list or array with one value for each scan. "
                "To read them from a file, use read_study or pandas.read_csv."
            )
        labels = pd.DataFrame({target: labels})
    if len(labels) != count:
        raise DataError(f"There are {count} samples but {len(labels)} rows of labels.")
    named_levels = [name for name in labels.index.names if name and name not in labels]
    if named_levels:  # as after set_index("participant_id")
        labels = labels.reset_index(named_levels)
    return labels.reset_index(drop=True).rename(columns=str)


def read_frame_labels(frame: pd.DataFrame, options: LabelOptions, need_target: bool) -> Labels:
    return read_labels(FrameSource(frame, options.na_values), options, need_target)


class FrameSource(LabelSource):
    name = "The labels table"

    def __init__(self, frame: pd.DataFrame, na_values: Collection[str]) -> None:
        self._frame = frame
        self._missing = missing_values(na_values)
        self._person_column = next(filter(None, map(self.find, PERSON_COLUMNS)), None)
        people = self._people()
        self.identity = pd.DataFrame(
            {
                "file": self._optional("file").fillna(people),
                "participant_id": people,
                "session_id": self._optional("session_id"),
                "task": self._optional("task"),
                "source_id": self._optional("source_id").fillna(people),
            }
        )

    def names(self) -> list[str]:
        return list(self._frame.columns)

    def find(self, name: str) -> str | None:
        alike = [column for column in self._frame.columns if fold(column) == fold(name)]
        found = [column for column in alike if column == name] or alike
        if len(found) > 1:
            raise DataError(f"The labels have several columns called '{name}'. Rename one.")
        return found[0] if found else None

    def cells(self, name: str, option: str) -> Cells:
        column = self.find(name)
        if column is None:
            raise self.no_such_column(name, option)
        return [
            None
            if same_value(text) in self._missing
            else Cell(text, f"Row {row + 1} of the labels, column '{column}'")
            for row, text in enumerate(self._texts(column))
        ]

    def all_values(self, name: str) -> Counter[str]:
        column = self.find(name)
        return Counter(map(same_value, self.examples(column))) if column else Counter()

    def examples(self, column: str) -> list[str]:
        return [text for text in self._texts(column) if same_value(text) not in self._missing]

    def target(self, name: str) -> Target:
        return super().target(name)._replace(origin="the labels")

    def why_missing(self, row: int, name: str) -> Exclusion:
        return no_value(self.name, name)

    def assumes_one_scan_each(self, rows: Sequence[int]) -> bool:
        return self._person_column is None

    def categories(self, name: str) -> pd.CategoricalDtype | None:
        column = self.find(name)
        dtype = self._frame[column].dtype if column else None
        return dtype if isinstance(dtype, pd.CategoricalDtype) else None

    def _texts(self, column: str) -> list[str]:
        """The cells as a file would hold them. A float's text gives back the very same float."""
        values = self._frame[column].astype(object)
        return ["" if pd.isna(value) else str(value).strip() for value in values]

    def _optional(self, name: str) -> "pd.Series[str]":
        column = self.find(name)
        texts = self._texts(column) if column else [""] * len(self._frame)
        values = pd.Series(texts, dtype=str)
        return values.mask(values.isin(["", "n/a"]))

    def _people(self) -> "pd.Series[str]":
        if self._person_column is None:
            width = max(len(str(len(self._frame))), 3)
            return pd.Series([f"sub-{row + 1:0{width}}" for row in self._frame.index], dtype=str)
        people = self._optional(self._person_column)
        if people.isna().any():
            raise DataError(
                f"Row {people.isna().argmax() + 1} of the labels has no '{self._person_column}'.",
                column=self._person_column,
            )
        return people
