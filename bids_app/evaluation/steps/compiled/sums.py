"""Sums over all samples. A training set's sums are these minus those of the samples left out."""

from typing import NamedTuple

import numpy as np

from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

VECTOR_WIDTH = 16  # Rows are padded with zeros to a multiple of this, so that loops vectorise.
ROWS_AT_ONCE = 4  # are added to the sums in one pass, since writing those takes most of the time

# The rows of `FeatureSums.moments`. The products with further covariates follow the first.
SUM, SQUARES, FIRST_COVARIATE = range(3)


class FeatureSums(NamedTuple):
    """The features, covariates and targets of all samples, and their sums over those samples."""

    features: Floats  # samples x features, float32
    transposed: Floats  # features x padded samples; filled only for the lasso, which reads it
    covariates: Floats  # covariates x samples
    moments: Floats  # (2 + covariates) x features: sums of x, x^2, and x times each covariate
    targets: Floats  # targets x samples: -1 and +1, or the numbers of a regression
    target_products: Floats  # targets x features: sums of x times each target
    regress: bool


def sum_features(features: Floats, covariates: Floats, regress: bool) -> FeatureSums:
    """The sums that do not depend on the labels. `covariates` is covariates x samples."""
    features = np.ascontiguousarray(features, np.float32)
    covariates = np.ascontiguousarray(covariates)
    n_samples, n_features = features.shape
    moments = np.zeros((FIRST_COVARIATE + len(covariates), n_features))
    add_moments(moments, features, covariates, np.arange(n_samples), 1.0)
    return FeatureSums(
        features=features,
        transposed=np.empty((n_features, 0), np.float32),
        covariates=covariates,
        moments=moments,
        targets=np.empty((0, n_samples)),
        target_products=np.empty((0, n_features)),
        regress=regress,
    )


def with_targets(sums: FeatureSums, targets: Floats) -> FeatureSums:
    """The same sums, with the products for these targets (targets x samples)."""
    targets = np.ascontiguousarray(targets)
    n_samples, n_features = sums.features.shape
    products = np.zeros((len(targets), n_features))
    add_products(products, sums.features, targets, np.arange(n_samples), 1.0)
    return sums._replace(targets=targets, target_products=products)


def transpose_and_pad(features: Floats) -> Floats:
    n_samples, n_features = features.shape
    transposed = np.zeros((n_features, padded_length(n_samples)), np.float32)
    transposed[:, :n_samples] = features.T
    return transposed


@kernel
def padded_length(length: int) -> int:
    return (length + VECTOR_WIDTH - 1) // VECTOR_WIDTH * VECTOR_WIDTH


@kernel
def add_moments(
    moments: Floats, features: Floats, covariates: Floats, rows: Indices, sign: float
) -> None:
    """Add the samples in `rows` to the moments, or subtract them if `sign` is -1."""
    sums, squares = moments[SUM], moments[SQUARES]
    for first in range(0, len(rows), ROWS_AT_ONCE):
        samples, signs = _next_rows(rows, first, sign)
        for j in range(features.shape[1]):
            total, total_squares = sums[j], squares[j]
            for k in range(ROWS_AT_ONCE):
                value = np.float64(features[samples[k], j])
                total += signs[k] * value
                total_squares += signs[k] * value * value
            sums[j], squares[j] = total, total_squares
    add_products(moments[FIRST_COVARIATE:], features, covariates, rows, sign)


@kernel
def add_products(
    products: Floats, features: Floats, variables: Floats, rows: Indices, sign: float
) -> None:
    """`products += sign * variables[:, rows] @ features[rows]`, in float64 and without a copy."""
    for first in range(0, len(rows), ROWS_AT_ONCE):
        (a, b, c, d), signs = _next_rows(rows, first, sign)
        for variable in range(len(variables)):
            values, totals = variables[variable], products[variable]
            weight_a, weight_b = signs[0] * values[a], signs[1] * values[b]
            weight_c, weight_d = signs[2] * values[c], signs[3] * values[d]
            for j in range(features.shape[1]):
                first_pair = weight_a * features[a, j] + weight_b * features[b, j]
                second_pair = weight_c * features[c, j] + weight_d * features[d, j]
                totals[j] += first_pair + second_pair


@kernel
def _next_rows(rows: Indices, first: int, sign: float) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """Four rows and their signs. Past the end, the last row is repeated with a sign of 0."""
    last = len(rows) - 1
    samples = (
        rows[first],
        rows[min(first + 1, last)],
        rows[min(first + 2, last)],
        rows[min(first + 3, last)],
    )
    signs = (
        sign,
        sign if first + 1 <= last else 0.0,
        sign if first + 2 <= last else 0.0,
        sign if first + 3 <= last else 0.0,
    )
    return samples, signs


@kernel
def weighted_scores(features: Floats, weights: Floats) -> Floats:
    """`features @ weights.T`, in float64 and without a copy."""
    scores = np.empty((len(features), len(weights)))
    for i in range(len(features)):
        for target in range(len(weights)):
            total = 0.0
            for j in range(features.shape[1]):
                total += weights[target, j] * features[i, j]
            scores[i, target] = total
    return scores


@kernel
def mean_and_squares(values: Floats, in_training: Floats) -> tuple[float, float]:
    """The mean of the training samples, and their sum of squares about it."""
    count = total = squares = 0.0
    for i in range(len(in_training)):
        count += in_training[i]
        total += in_training[i] * values[i]
    for i in range(len(in_training)):
        squares += in_training[i] * (values[i] - total / count) ** 2
    return total / count, squares
