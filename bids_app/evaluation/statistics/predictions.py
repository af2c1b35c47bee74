"""The `predictions` table as arrays, for each method and repeat.

A repeat holds a sample at most once, and repeats may hold different samples. The column `sample`
gives a sample's row in the cohort. Without it, a sample is known by its position in its repeat.

Matched scores use three more columns, each of which may be absent:

- `weight`: the sample's weight in every score of classes.
- `stratum`: a number shared by the samples whose sites have the same classes.
- `baseline`: in regression, the part of the prediction that comes from the mean target of the row's
  training set, and from what the confounds explain of the targets there.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
import pandas as pd

from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.scoring.bootstrap import units_of
from bids_app.scoring.headline import confound_basis, credit, residuals
from bids_app.scoring.ratios import effective_size

NO_STRATUM = -1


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
    weight: Floats
    stratum: Indices
    # These depend on the whole repeat, so a site or a subgroup keeps them as they are.
    credit: Floats  # what the predicted class earns towards the balanced accuracy
    residuals: Floats  # samples x 2: the target and the prediction, as R2 and r take them
    df_share: Floats  # the share of the repeat's degrees of freedom that the confounds leave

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
    def n_effective_units(self) -> float:
        """`n_units`, less what unequal weights cost. A unit has the mean weight of its samples."""
        units = np.unique(self.unit, return_inverse=True)[1]
        return effective_size(np.bincount(units, self.weight) / np.bincount(units))

    @property
    def n_folds(self) -> int:
        return len(np.unique(self.fold))

    @property
    def confound_widening(self) -> float:
        """Resampling the residuals misses that fitting the confounds used up degrees of freedom."""
        return float(self.df_share.mean() ** -0.5)

    @property
    def is_stratified(self) -> bool:
        return bool((self.stratum != NO_STRATUM).any())

    @property
    def present_classes(self) -> Indices:
        """The classes that have weight. If none has, they all count, and every metric is NaN."""
        return np.unique(self.truth[self.weight > 0] if self.weight.any() else self.truth)

    @property
    def averaged_classes(self) -> Indices:
        """The classes whose metrics are averaged: the positive one of two, else all present."""
        return np.array([1]) if self.n_classes == 2 else self.present_classes

    def by_site(self) -> dict[str, Self]:
        return {name: self[self.site == name] for name in np.unique(self.site).tolist() if name}

    def by_stratum(self) -> list[Self]:
        if not self.is_stratified:
            return [self]
        return [self[self.stratum == number] for number in np.unique(self.stratum)]


def split(
    table: pd.DataFrame, classes: Sequence[str] | None, confounds: Floats | None = None
) -> dict[str, dict[int, Predictions]]:
    """The predictions by method, in the table's order, and then by the repeat's number.

    `confounds` is the cohort's samples x columns. Only regression uses it.
    """
    all_rows = _as_arrays(table, classes)
    method_codes, methods = pd.factorize(table["method"])
    repeat_numbers = table["repeat"].to_numpy(int)
    baselines = table["baseline"].to_numpy(float) if "baseline" in table else np.zeros(len(table))
    by_method: dict[str, dict[int, Predictions]] = {method: {} for method in methods}
    for code, method in enumerate(methods):
        of_method = method_codes == code
        for number in np.unique(repeat_numbers[of_method]).tolist():
            rows = of_method & (repeat_numbers == number)
            repeat = all_rows[rows]
            if "sample" not in table:
                repeat = replace(repeat, sample=np.arange(len(repeat.sample)))
            if classes is None:
                repeat = _with_residuals(repeat, baselines[rows], confounds)
            elif repeat.is_stratified:
                repeat = _with_credit(repeat)
            by_method[method][number] = repeat
    return by_method


def concatenate(repeats: Sequence[Predictions]) -> Predictions:
    names = [field.name for field in fields(Predictions)]
    return Predictions(*(np.concatenate([getattr(r, name) for r in repeats]) for name in names))


def distinct_samples(repeats: Sequence[Predictions]) -> Predictions:
    """Every sample that was tested, once, with its first prediction."""
    all_rows = concatenate(repeats)
    return all_rows[np.unique(all_rows.sample, return_index=True)[1]]


def _with_residuals(repeat: Predictions, baseline: Floats, confounds: Floats | None) -> Predictions:
    tested_confounds = None if confounds is None else confounds[repeat.sample]
    columns = residuals(repeat.truth, repeat.predicted, baseline, tested_confounds)
    rank = 0 if tested_confounds is None else confound_basis(tested_confounds).shape[1]
    n_samples = len(repeat.sample)
    df_share = np.full(n_samples, 1 - rank / n_samples)
    return replace(repeat, residuals=np.column_stack(columns), df_share=df_share)


def _with_credit(repeat: Predictions) -> Predictions:
    earned = credit(repeat.truth, repeat.predicted, repeat.n_classes, repeat.weight, repeat.stratum)
    return replace(repeat, credit=earned)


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
    has_weights = classes is not None and "weight" in table
    no_strata = np.full(len(table), NO_STRATUM)
    return Predictions(
        sample=table["sample"].to_numpy(int) if "sample" in table else np.arange(len(table)),
        unit=units_of(table),
        fold=table["fold"].to_numpy(),
        site=np.where(has_site, np.asarray(table["site"], dtype=str), ""),
        truth=truth,
        predicted=predicted,
        scores=scores,
        probabilities=probabilities,
        weight=table["weight"].to_numpy(float) if has_weights else np.ones(len(table)),
        stratum=pd.factorize(table["stratum"])[0] if "stratum" in table else no_strata,
        credit=(truth == predicted).astype(float),
        residuals=np.empty((len(table), 0)),
        df_share=np.ones(len(table)),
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
