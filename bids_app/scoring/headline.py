"""The headline score of one repeat, from arrays with a row for each prediction.

These are the point estimates of `metrics.tsv`, without the cost of its bootstrap.
"""

import numpy as np

from bids_app.records.arrays import Floats, Indices
from bids_app.scoring.ratios import mean_where_defined, ratio

ROUNDING = 1e-10  # a residual this small, relative to the values, is rounding error


def balanced_accuracy(
    truth: Indices,
    predicted: Indices,
    n_classes: int,
    weights: Floats | None = None,
    strata: Indices | None = None,
) -> float:
    """The mean of the classes' weighted sensitivities. NaN if no sample has weight.

    With `strata`, numbered from 0, it is the mean `credit` of each stratum's classes, averaged over
    the strata by their weight.
    """
    if weights is None:
        weights = np.ones(len(truth))
    earned = weights * credit(truth, predicted, n_classes, weights, strata)
    totals = _class_sums(weights, truth, n_classes, strata)
    sensitivities = ratio(_class_sums(earned, truth, n_classes, strata), totals)
    by_stratum = ratio(np.nansum(sensitivities, axis=1), np.count_nonzero(totals, axis=1))
    if strata is None:
        return float(by_stratum[0])
    return float(mean_where_defined(by_stratum, totals.sum(axis=1)))


def credit(
    truth: Indices, predicted: Indices, n_classes: int, weights: Floats, strata: Indices | None
) -> Floats:
    """What each prediction earns: 1 if it is right, and 0 if it is wrong.

    Where a stratum lacks a class, knowing the site would rule that class out and so beat chance.
    There a wrong choice among the stratum's classes costs enough that any guess earns 1 / n_classes
    on average. So does naming an absent class, and any prediction in a stratum of one class.
    """
    correct: Floats = (truth == predicted).astype(float)
    if strata is None:
        return correct
    present = _class_sums(weights, truth, n_classes, strata) > 0
    n_present = present.sum(axis=1)[strata]
    skill = (n_present * correct - present[strata, predicted]) / np.maximum(n_present - 1, 1)
    return np.asarray((1 + (n_classes - 1) * skill) / n_classes)


def r2(
    truth: Floats,
    predicted: Floats,
    baseline: Floats | None = None,
    confounds: Floats | None = None,
) -> float:
    """1 - mean squared error / variance of the target. NaN if the target does not vary.

    `baseline` is the part of each prediction that comes from its training set's mean and confounds,
    and `confounds` is rows x columns. Both are first taken out, by `residuals`.
    """
    target, prediction = residuals(truth, predicted, baseline, confounds)
    if not np.ptp(target):
        return np.nan
    return float(1 - np.mean(np.square(target - prediction)) / target.var())


def residuals(
    truth: Floats, predicted: Floats, baseline: Floats | None, confounds: Floats | None
) -> tuple[Floats, Floats]:
    """The target and the prediction, less the baseline and their linear fits on the confounds.

    Holding out high targets lowers the training mean, so the baseline that every prediction carries
    runs against the truth. Measured from it, a model that has learnt nothing scores 0.
    """
    values = np.array([truth, truth, predicted], float)
    rounding = ROUNDING * np.abs(values).max(axis=1)
    has_confounds = confounds is not None and confounds.size > 0
    if baseline is not None:
        values[2] -= baseline
        if not has_confounds:  # otherwise their fit takes the baseline's place
            values[1] -= baseline
    if confounds is not None and has_confounds:
        values -= values.mean(axis=1, keepdims=True)
        basis = confound_basis(confounds)
        values -= values @ basis @ basis.T
    target_varies, _, prediction_varies = np.ptp(values, axis=1) > rounding
    # What is left of a constant is only rounding error or the baseline, which must not be scored.
    target = values[1] if target_varies else np.zeros(len(truth))
    prediction = values[2] if prediction_varies else np.full(len(truth), values[2, 0])
    return target, prediction


def confound_basis(confounds: Floats) -> Floats:
    """Orthonormal columns that span the centred confounds, whatever their units: rows x rank."""
    varying = confounds[:, np.ptp(confounds, axis=0) != 0].astype(float)
    standardized = (varying - varying.mean(axis=0)) / varying.std(axis=0)
    variances, directions = np.linalg.eigh(standardized.T @ standardized)
    kept = variances > ROUNDING * len(confounds)
    return np.asarray(standardized @ (directions[:, kept] / np.sqrt(variances[kept])))


def _class_sums(values: Floats, truth: Indices, n_classes: int, strata: Indices | None) -> Floats:
    """Strata x classes."""
    cells = truth if strata is None else strata * n_classes + truth
    n_strata = 1 if strata is None else strata.max() + 1
    sums = np.bincount(cells, values, minlength=n_strata * n_classes)
    return np.asarray(sums, float).reshape(n_strata, n_classes)
