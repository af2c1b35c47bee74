"""The covariate adjustment, t-test and scaling of a training set, from the sums of all samples.

Unlike `adjust.py`, this removes the covariates from the sums and not from the features, so a fit
reads only the samples that it leaves out and the features that it selects.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from bids_app.evaluation.steps.compiled.selection import Selection, take_columns
from bids_app.evaluation.steps.compiled.sums import (
    FIRST_COVARIATE,
    SQUARES,
    SUM,
    FeatureSums,
    add_moments,
    add_products,
    mean_and_squares,
    padded_length,
)
from bids_app.evaluation.steps.covariates import NEGLIGIBLE, whitening_matrix
from bids_app.evaluation.steps.training import LeftOutSamples
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

# A sum of squares below this share of the whole cohort's has lost too many digits in the
# subtraction, so it is computed again from the training samples.
CANCELLATION_LIMIT = 1e-6


class FitPlan(NamedTuple):
    """What compiled code needs for several fits, including the parts that only SciPy can compute.

    Fit k leaves out the samples `left_out[starts[k] : starts[k + 1]]`.
    """

    left_out: Indices
    starts: Indices
    critical_r2: Floats  # for each fit, the R^2 with the targets that a feature must exceed
    whitening: Floats  # fits x covariates x covariates; see `whitening_matrix`


def plan_fits(sums: FeatureSums, left_out: LeftOutSamples, max_p: float) -> FitPlan:
    """Plan fits that keep the features whose p-value is below `max_p`."""
    n_covariates = len(sums.covariates)
    whitening = np.empty((left_out.n_fits, n_covariates, n_covariates))
    if n_covariates:
        for fit, rows in enumerate(left_out.each()):
            whitening[fit] = whitening_matrix(np.delete(sums.covariates, rows, axis=1))
    training_sizes = len(sums.features) - np.diff(left_out.starts)
    critical_r2 = _critical_r2(len(sums.targets), training_sizes, max_p)
    return FitPlan(left_out.rows, left_out.starts, critical_r2, whitening)


def select_without(sums: FeatureSums, rows: Indices, max_p: float) -> tuple[Selection, Floats]:
    """`select_by_t_test` for the single fit that leaves out `rows`."""
    return select_by_t_test(sums, plan_fits(sums, LeftOutSamples.of_one_fit(rows), max_p), 0)


def _critical_r2(n_targets: int, training_sizes: Indices, max_p: float) -> Floats:
    """For each size of training set, the R^2 whose p-value is `max_p`."""
    if max_p >= 1:
        return np.full(len(training_sizes), -1.0)
    contrasts = max(n_targets - 1, 1)
    sizes, size_of_fit = np.unique(training_sizes, return_inverse=True)
    r2 = 1 - betaincinv((sizes - contrasts - 1) / 2, contrasts / 2, max_p)
    # A training set that is too small for the test gets a limit that no feature can reach.
    return np.asarray(np.nan_to_num(r2, nan=2.0)[size_of_fit])


@kernel
def select_by_t_test(sums: FeatureSums, plan: FitPlan, fit: int) -> tuple[Selection, Floats]:
    """The features that vary in one fit's training samples and pass the test, and `in_training`.

    The test is the pooled t-test for two classes, the F-test for more, and Pearson's in regression.
    """
    n_samples, n_features = sums.features.shape
    n_targets = len(sums.targets)
    left_out = plan.left_out[plan.starts[fit] : plan.starts[fit + 1]]
    n_training = n_samples - len(left_out)
    in_training = np.ones(n_samples)
    for i in left_out:
        in_training[i] = 0

    # Reduce the sums to the training samples, centre the squares and remove the covariates.
    moments = sums.moments.copy()
    products = sums.target_products.copy()
    add_moments(moments, sums.features, sums.covariates, left_out, -1.0)
    add_products(products, sums.features, sums.targets, left_out, -1.0)
    for j in range(n_features):
        moments[SQUARES, j] -= moments[SUM, j] ** 2 / n_training
    basis, slopes = _regress_out(sums, plan.whitening[fit], in_training, moments, products)

    # Centre the products, and add up the sum of squares that the targets explain in each feature.
    weights = np.empty(n_targets)
    explained = np.zeros(n_features)
    for target in range(n_targets):
        mean, squares = mean_and_squares(sums.targets[target], in_training)
        # With several classes, 4 times the size of the class gives the between-class squares.
        divisor = 2 * n_training * (1 + mean) if n_targets > 1 else squares
        weights[target] = weight = 1 / max(divisor, 1e-300)
        for j in range(n_features):
            products[target, j] -= mean * moments[SUM, j]
            explained[j] += weight * products[target, j] ** 2

    for j in _where_exceeds(sums.moments[SQUARES], 1 / CANCELLATION_LIMIT, moments[SQUARES]):
        _recompute_feature(sums, j, in_training, basis, moments, products, slopes)
        explained[j] = 0
        if moments[SQUARES, j] > 0:
            for target in range(n_targets):
                explained[j] += weights[target] * products[target, j] ** 2

    # A constant feature has 0 on both sides, and so never passes.
    indices = _where_exceeds(explained, plan.critical_r2[fit], moments[SQUARES])
    n_passed = len(indices)
    selection = Selection(
        indices,
        np.empty(n_passed),
        np.empty(n_passed),
        take_columns(products, indices),
        take_columns(slopes, indices),
        basis,
        plan.whitening[fit],
    )
    for position, j in enumerate(indices):
        selection.mean[position] = moments[SUM, j] / n_training
        selection.scale[position] = np.sqrt((n_training - 1) / moments[SQUARES, j])
        for target in range(n_targets):
            selection.target_products[target, position] *= selection.scale[position]
    return selection, in_training


@kernel
def _where_exceeds(values: Floats, factor: float, others: Floats) -> Indices:
    """`np.flatnonzero(values > factor * others)`, in loops that have no unpredictable branch."""
    exceeds = np.empty(len(values), np.uint8)
    count = 0
    for j in range(len(values)):
        exceeds[j] = values[j] > factor * others[j]
        count += exceeds[j]
    indices = np.empty(count + 1, np.int64)
    if count:
        position = np.uint64(0)
        for j in range(len(values)):
            indices[position] = j
            position += exceeds[j]
    return indices[:count]


@kernel
def _regress_out(
    sums: FeatureSums, whitening: Floats, in_training: Floats, moments: Floats, products: Floats
) -> tuple[Floats, Floats]:
    """Subtract the covariates' part from the squares and the target products, in place.

    Returns the `basis` and the `slopes` of a `Selection` of all features.
    """
    n_samples, n_features = sums.features.shape
    n_covariates = len(whitening)
    basis = np.zeros((n_covariates, padded_length(n_samples)))
    slopes = np.zeros((n_covariates, n_features))
    for covariate in range(n_covariates):
        mean = mean_and_squares(sums.covariates[covariate], in_training)[0]
        for axis in range(n_covariates):
            weight = whitening[axis, covariate]
            for i in range(n_samples):
                basis[axis, i] += weight * (sums.covariates[covariate, i] - mean)
            for j in range(n_features):
                centred = moments[FIRST_COVARIATE + covariate, j] - mean * moments[SUM, j]
                slopes[axis, j] += weight * centred
    for axis in range(n_covariates):
        for j in range(n_features):
            moments[SQUARES, j] -= slopes[axis, j] ** 2
        for target in range(len(products)):
            target_slope = _training_dot(basis[axis], sums.targets[target], in_training)
            for j in range(n_features):
                products[target, j] -= target_slope * slopes[axis, j]
    return basis, slopes


@kernel
def _recompute_feature(
    sums: FeatureSums,
    feature: int,
    in_training: Floats,
    basis: Floats,
    moments: Floats,
    products: Floats,
    slopes: Floats,
) -> None:
    """Overwrite one feature's moments, products and slopes, working from its training values."""
    n_samples = len(in_training)
    # Measured from its first training value, a constant feature is exactly 0 throughout.
    origin = np.float64(sums.features[np.argmax(in_training), feature])
    values = np.empty(n_samples)
    for i in range(n_samples):
        values[i] = in_training[i] * (sums.features[i, feature] - origin)
    mean, squares = mean_and_squares(values, in_training)
    for i in range(n_samples):
        values[i] -= mean
    for axis in range(len(basis)):
        slopes[axis, feature] = _training_dot(values, basis[axis], in_training)
        for i in range(n_samples):
            values[i] -= slopes[axis, feature] * basis[axis, i]
    residual_squares = _training_dot(values, values, in_training)
    moments[SUM, feature] = (mean + origin) * in_training.sum()
    moments[SQUARES, feature] = residual_squares if residual_squares > NEGLIGIBLE * squares else 0
    for target in range(len(products)):
        products[target, feature] = _training_dot(values, sums.targets[target], in_training)


@kernel
def _training_dot(first: Floats, second: Floats, in_training: Floats) -> float:
    total = 0.0
    for i in range(len(in_training)):
        total += in_training[i] * first[i] * second[i]
    return total
