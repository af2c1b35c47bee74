"""Paired tests of whether two methods differ in the headline metric.

Under k-fold, the test is Nadeau and Bengio's corrected resampled t-test. The standard error is
sqrt((1 / J + 1 / (k - 1)) s^2), where s^2 is the variance of the differences in all J = k x repeats
folds, with J - 1 degrees of freedom. Repeats bring no new people, so J counts at most three of
them: with 25, the test would give 9% false findings. Custom splits get the same test if there are
at least two: J is their number, and their ratio of test to training size replaces 1 / (k - 1).
Otherwise the standard error is the SD of the difference over a paired bootstrap, widened as the
intervals are, with one degree of freedom fewer than the participants.

The interval and the two-sided `p_value` come from Student's t. `p_holm` is Holm's adjustment over
the pairs of methods, and over each kind of clinical comparison; report that one.

A fold's difference is its samples' share of their repeat's pooled difference, times the number of
folds in that repeat. For equal stratified folds, or a repeat of one fold, that is the difference in
the fold's own balanced accuracy. It stays defined when a fold lacks a class. If two methods differ
on only m participants, `p_value` is at least 2^(1 - m), which is the sign test's smallest value.
With weights, participants are counted by their effective number, here and in the degrees of
freedom.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bids_app.evaluation.catalogue import CLINICAL, WITH_CLINICAL
from bids_app.evaluation.statistics import measures
from bids_app.evaluation.statistics.bootstrap import widening_of
from bids_app.evaluation.statistics.predictions import Predictions, concatenate, split
from bids_app.records.arrays import Floats
from bids_app.scoring.bootstrap import TAIL, resample, units_of
from bids_app.scoring.ratios import ratio

COLUMNS = ["method", "other", "metric", "difference", "low", "high", "test", "p_value"]
MOST_REPEATS_COUNTED = 3


class Uncertainty(NamedTuple):
    """Of the difference between two methods."""

    test: str
    standard_error: float
    df: float


def compare(
    predictions: pd.DataFrame,
    classes: Sequence[str] | None,
    cv: str,
    seed: int,
    *,
    test_to_train: float | None = None,
    confounds: Floats | None = None,
) -> pd.DataFrame:
    """The `comparisons` table of `Results`: pairs of methods, and each with the clinical rows.

    All methods must have been tested on the same splits. `test_to_train` is the splits' ratio of
    test to training size. Its default, 1 / (k - 1), is right only for k folds that cover everyone.
    In regression, `confounds` (the cohort's samples x columns) are taken out of R2.
    """
    metric = "r2" if classes is None else "balanced_accuracy"
    methods = {
        name: _with_a_headline(list(repeats.values()))
        for name, repeats in split(predictions, classes, confounds).items()
        if name == CLINICAL or not name.startswith("baseline-")
    }
    resampled = {}
    if len(methods) > 1 and not _uses_t_test(cv, next(iter(methods.values()))):
        draws = resample(units_of(predictions).max() + 1, seed)
        for name, repeats in methods.items():
            resampled[name] = measures.averaged(measures.overall, repeats, draws)[metric][1:]

    rows = []
    p_holm: list[float] = []
    for family in _families(list(methods)):
        p_values = []
        for method, other in family:
            repeats = methods[method]
            gains = _gains(repeats, methods[other])
            if resampled:
                uncertainty = _paired_bootstrap(resampled[method] - resampled[other], repeats, cv)
            else:
                uncertainty = _corrected_t_test(gains, repeats, test_to_train)
            difference = float(np.mean([gain.sum() for gain in gains]))
            low, high, p_value = _students_t(difference, uncertainty)
            p_value = max(p_value, _smallest_p_value(gains, repeats))
            rows.append((method, other, metric, difference, low, high, uncertainty.test, p_value))
            p_values.append(p_value)
        p_holm.extend(holm(np.array(p_values, float)))
    return pd.DataFrame(rows, columns=COLUMNS).assign(p_holm=np.array(p_holm, float))


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _with_a_headline(repeats: list[Predictions]) -> list[Predictions]:
    """A repeat whose targets are all equal has no R2. If that is all of them, the result is NaN."""
    defined = [repeat for repeat in repeats if repeat.n_classes or np.ptp(repeat.residuals[:, 0])]
    return defined or repeats


def _uses_t_test(cv: str, repeats: list[Predictions]) -> bool:
    n_splits = sum(repeat.n_folds for repeat in repeats)
    return cv == "kfold" or (cv == "custom" and n_splits >= 2)


def _families(names: list[str]) -> list[list[tuple[str, str]]]:
    """The pairs to compare, grouped by the question that they answer."""
    methods = [name for name in names if name != CLINICAL and not name.startswith(WITH_CLINICAL)]
    with_clinical = [name for name in methods if WITH_CLINICAL + name in names]
    return [
        list(combinations(methods, 2)),
        [(WITH_CLINICAL + name, CLINICAL) for name in with_clinical],
        [(WITH_CLINICAL + name, name) for name in with_clinical],
        [(name, CLINICAL) for name in with_clinical],
    ]


def _gains(method: list[Predictions], other: list[Predictions]) -> list[Floats]:
    """For each repeat, what each sample adds to the lead of `method` over `other`."""
    return [_losses(second) - _losses(first) for first, second in zip(method, other, strict=True)]


def _losses(repeat: Predictions) -> Floats:
    """What each sample takes off its repeat's perfect headline score of 1.

    Summed by fold, these stay defined where a fold lacks a class or has a narrow range of targets.
    """
    if not repeat.n_classes:
        target, prediction = repeat.residuals.T
        return ratio(np.square(target - prediction), len(target) * target.var())
    losses = np.zeros(len(repeat.truth))
    has_weight = repeat.weight > 0
    for number in np.unique(repeat.stratum[has_weight]):
        rows = has_weight & (repeat.stratum == number)
        stratum = repeat[rows]
        class_weights = np.bincount(stratum.truth, stratum.weight)
        shares = stratum.weight / (np.count_nonzero(class_weights) * class_weights[stratum.truth])
        losses[rows] = (1 - stratum.credit) * shares * (stratum.weight.sum() / repeat.weight.sum())
    return losses


def _paired_bootstrap(differences: Floats, repeats: list[Predictions], cv: str) -> Uncertainty:
    """From the difference between the two methods in each draw."""
    tested = concatenate(repeats)
    standard_error = widening_of(cv) * tested.confound_widening * float(np.nanstd(differences))
    df = tested.n_effective_units - 1
    return Uncertainty("paired bootstrap", standard_error, df)


def _corrected_t_test(
    gains: list[Floats], repeats: list[Predictions], test_to_train: float | None
) -> Uncertainty:
    """Nadeau and Bengio's standard error of the mean difference over all folds."""
    differences: list[float] = []
    for gain, repeat in zip(gains, repeats, strict=True):
        fold_indices = np.unique(repeat.fold, return_inverse=True)[1]
        differences.extend(np.bincount(fold_indices, gain) * repeat.n_folds)
    n_splits = len(differences)
    if test_to_train is None:
        if n_splits == len(repeats):
            raise ValueError("Give test_to_train: it cannot be inferred from repeats of one fold.")
        test_to_train = 1 / (n_splits / len(repeats) - 1)
    if n_splits > len(repeats) > MOST_REPEATS_COUNTED:
        n_splits = n_splits * MOST_REPEATS_COUNTED // len(repeats)
    variance = (1 / n_splits + test_to_train) * np.var(differences, ddof=1)
    return Uncertainty("corrected resampled t-test", float(np.sqrt(variance)), n_splits - 1)


def _students_t(difference: float, uncertainty: Uncertainty) -> tuple[float, float, float]:
    """The bounds of the 95% interval, and the two-sided p-value."""
    margin = uncertainty.standard_error * float(stdtrit(uncertainty.df, 1 - TAIL))
    if uncertainty.standard_error:
        p_value = 2 * float(stdtr(uncertainty.df, -abs(difference) / uncertainty.standard_error))
    else:
        p_value = float(difference == 0)
    return difference - margin, difference + margin, p_value


def _smallest_p_value(gains: list[Floats], repeats: list[Predictions]) -> float:
    """The chance that all units on which the methods differ favour the same one.

    Folds can agree by luck, which gives a tiny standard error, but no result is rarer than this.
    """
    differing = concatenate(repeats)[np.concatenate(gains) != 0]
    return min(1.0, float(2 ** (1 - differing.n_effective_units)))
