"""Paired tests of whether two methods differ in the headline metric.

Under k-fold, the test is Nadeau and Bengio's corrected resampled t-test. The standard error is
sqrt((1 / J + 1 / (k - 1)) s^2), where s^2 is the variance of the differences in all J = k x repeats
folds, with J - 1 degrees of freedom. Otherwise it is the SD of the difference over a paired
bootstrap, widened as the intervals are, with one degree of freedom fewer than the participants.

The interval and the two-sided `p_value` come from Student's t. `p_holm` is Holm's adjustment over
the pairs of methods, and over each kind of clinical comparison; report that one.

A fold's difference is k times its samples' share of the pooled difference. For equal stratified
folds, that is the difference in the fold's own balanced accuracy. It stays defined when a fold
lacks a class. If two methods differ on only m participants, `p_value` is at least 2^(1 - m), which
is the sign test's smallest value.
"""

from collections.abc import Sequence
from itertools import chain, combinations

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bids_app.evaluation.catalogue import CLINICAL, WITH_CLINICAL
from bids_app.evaluation.statistics.bootstrap import TAIL, resample, widening_of
from bids_app.evaluation.statistics.measures import Predictions, overall, split, units
from bids_app.records.arrays import Floats

COLUMNS = ["method", "other", "metric", "difference", "low", "high", "test", "p_value"]


def compare(
    predictions: pd.DataFrame, classes: Sequence[str] | None, cv: str, seed: int
) -> pd.DataFrame:
    """The `comparisons` table of `Results`: pairs of methods, and each with the clinical rows."""
    metric = "r2" if classes is None else "balanced_accuracy"
    methods = {
        name: list(repeats.values())
        for name, repeats in split(predictions, classes).items()
        if name == CLINICAL or not name.startswith("baseline-")
    }
    losses = {name: np.array([_losses(r) for r in repeats]) for name, repeats in methods.items()}
    resampled = {}
    if cv != "kfold" and len(methods) > 1:
        weights = resample(len(set(units(predictions))), seed)
        for name, repeats in methods.items():
            resampled[name] = np.mean([overall(r, weights)[metric][1:] for r in repeats], axis=0)
    rows, families = [], _families(list(methods))
    for method, other in chain(*families):
        gains, person = losses[other] - losses[method], methods[method][0].person
        if resampled:
            test, freedom = "paired bootstrap", len(np.unique(person)) - 1
            error = widening_of(cv) * float(np.nanstd(resampled[method] - resampled[other]))
        else:
            test = "corrected resampled t-test"
            error, freedom = _corrected_error(gains, methods[method])
        difference = float(gains.sum(axis=1).mean())
        margin = error * stdtrit(freedom, 1 - TAIL)
        p_value = 2 * stdtr(freedom, -abs(difference) / error) if error else float(difference == 0)
        # Folds can agree by luck. Nothing is rarer than all who differ falling on one side.
        rarest = min(1, 2.0 ** (1 - len(np.unique(person[gains.any(axis=0)]))))
        bounds = difference - margin, difference + margin
        rows.append((method, other, metric, difference, *bounds, test, max(p_value, rarest)))
    table = pd.DataFrame(rows, columns=COLUMNS)
    p_values = np.split(table["p_value"].to_numpy(float), np.cumsum(list(map(len, families))))
    return table.assign(p_holm=np.concatenate(list(map(holm, p_values))))


def _families(rows: list[str]) -> list[list[tuple[str, str]]]:
    """The pairs to compare, by the question that they answer."""
    methods = [name for name in rows if name != CLINICAL and not name.startswith(WITH_CLINICAL)]
    joined = [name for name in methods if WITH_CLINICAL + name in rows]
    return [
        list(combinations(methods, 2)),
        [(WITH_CLINICAL + name, CLINICAL) for name in joined],
        [(WITH_CLINICAL + name, name) for name in joined],
        [(name, CLINICAL) for name in joined],
    ]


def holm(p_values: Floats) -> Floats:
    """Holm's step-down adjustment."""
    order = np.argsort(p_values)
    adjusted = np.empty_like(p_values)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def _losses(found: Predictions) -> Floats:
    """What each sample takes off a perfect headline score of 1.

    Summed by fold, these stay defined where a fold lacks a class or has a narrow range of targets.
    """
    if not found.n_classes:
        squares = np.square(found.truth - found.predicted)
        return np.asarray(squares / (len(found.truth) * found.truth.var()))
    sizes = np.bincount(found.truth)
    wrong = found.truth != found.predicted
    return np.asarray(wrong / (np.count_nonzero(sizes) * sizes[found.truth]))


def _corrected_error(gains: Floats, repeats: list[Predictions]) -> tuple[float, int]:
    """Nadeau and Bengio's standard error of the mean over folds, and its degrees of freedom."""
    differences = []
    for gain, repeat in zip(gains, repeats, strict=True):
        folds, fold = np.unique(repeat.fold, return_inverse=True)
        differences += list(np.bincount(fold, gain) * len(folds))
    count = len(differences)
    test_to_train = 1 / (count / len(repeats) - 1)
    return float(np.sqrt((1 / count + test_to_train) * np.var(differences, ddof=1))), count - 1
