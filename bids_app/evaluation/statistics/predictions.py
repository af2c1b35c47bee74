"""The `predictions` table as arrays, for each method and repeat.

A repeat holds a sample at most once, and repeats may hold different samples. The column `sample`
gives a sample's row in the cohort. Without it, a sample is known by its position in its repeat.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.scoring.bootstrap import units_of


@dataclass(frozen=True, eq=False)
class Predictions:
    """One method's predictions in one repeat. Every array has a row for each sample tested."""

    sample: Indices
    unit: Indices  # what the bootstrap draws whole: a row of its draws
    fold: AnyArray
    site: AnyArray  # names; "" where unknown
    truth: AnyArray  # class indices, or numbers in regression
    predicted: AnyArray
    scores: Floats  # samples x classes, even for two; no columns in regression
    probabilities: Floats  # the same shape; NaN where there are none

    def __getitem__(self, rows: Mask | Indices) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def n_classes(self) -> int:
        """0 in regression."""
        return int(self.scores.shape[1])

    @property
    def n_units(self) -> int:
        return len(np.unique(self.unit))

    @property
    def n_folds(self) -> int:
        return len(np.unique(self.fold))

    @property
    def averaged_classes(self) -> Indices:
        """The classes whose metrics are averaged: the positive one of two, else all present."""
        return np.array([1]) if self.n_classes == 2 else np.unique(self.truth)

    def by_site(self) -> dict[str, Self]:
        return {name: self[self.site == name] for name in np.unique(self.site).tolist() if name}


def split(table: pd.DataFrame, classes: Sequence[str] | None) -> dict[str, dict[int, Predictions]]:
    """The predictions by method, in the table's order, and then by the repeat's number."""
    all_rows = _as_arrays(table, classes)
    method_codes, methods = pd.factorize(table["method"])
    repeat_numbers = table["repeat"].to_numpy(int)
    by_method: dict[str, dict[int, Predictions]] = {method: {} for method in methods}
    for code, method in enumerate(methods):
        of_method = method_codes == code
        for number in np.unique(repeat_numbers[of_method]).tolist():
            repeat = all_rows[of_method & (repeat_numbers == number)]
            if "sample" not in table:
                repeat = replace(repeat, sample=np.arange(len(repeat.sample)))
            by_method[method][number] = repeat
    return by_method


def concatenate(repeats: Sequence[Predictions]) -> Predictions:
    names = [field.name for field in fields(Predictions)]
    return Predictions(*(np.concatenate([getattr(r, name) for r in repeats]) for name in names))


def distinct_samples(repeats: Sequence[Predictions]) -> Predictions:
    """Every sample that was tested, once, with its first prediction."""
    all_rows = concatenate(repeats)
    return all_rows[np.unique(all_rows.sample, return_index=True)[1]]


def _as_arrays(table: pd.DataFrame, classes: Sequence[str] | None) -> Predictions:
    scores: Floats
    probabilities: Floats
    if classes is None:
        truth = table["true"].to_numpy(float)
        predicted = table["predicted"].to_numpy(float)
        scores = probabilities = np.empty((len(table), 0))
    else:
        truth = pd.Index(classes).get_indexer(pd.Index(table["true"]))
        predicted = pd.Index(classes).get_indexer(pd.Index(table["predicted"]))
        scores, probabilities = _class_columns(table, classes)
    has_site = table["site"].notna() & (table["site"] != "n/a")
    return Predictions(
        sample=table["sample"].to_numpy(int) if "sample" in table else np.arange(len(table)),
        unit=units_of(table),
        fold=table["fold"].to_numpy(),
        site=np.where(has_site, np.asarray(table["site"], dtype=str), ""),
        truth=truth,
        predicted=predicted,
        scores=scores,
        probabilities=probabilities,
    )


def _class_columns(table: pd.DataFrame, classes: Sequence[str]) -> tuple[Floats, Floats]:
    """Scores and probabilities, samples x classes. Of two, the table has only the positive's."""
    if len(classes) == 2:
        score = table["score"].to_numpy(float)
        probability = table.reindex(columns=["probability"]).to_numpy(float)
        return np.column_stack([-score, score]), np.hstack([1 - probability, probability])
    scores = table[[f"score_{name}" for name in classes]]
    probabilities = table.reindex(columns=[f"probability_{name}" for name in classes])
    return scores.to_numpy(float), probabilities.to_numpy(float)
