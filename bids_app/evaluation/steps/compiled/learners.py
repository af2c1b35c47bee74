"""The lasso and the linear SVM, posed as problems for the active-set solver.

Each reads an earlier fit's solution from `warm_start`, and leaves its own there for the next fit.
A regression target is measured in its training SD, so that the same penalties suit any scale.
"""

import numpy as np

from bids_app.evaluation.steps.compiled.active_set import Problem, intercept, minimise
from bids_app.evaluation.steps.compiled.selection import Selection, adjust_feature, keep_positions
from bids_app.evaluation.steps.compiled.sums import FeatureSums, mean_and_squares
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats

SVR_EPSILON = 0.1  # Support vector regression ignores errors of up to this many SD.


@kernel
def lasso(
    sums: FeatureSums,
    selection: Selection,
    in_training: Floats,
    penalties: tuple[float, float],
    warm_start: Floats,
) -> tuple[Selection, bool]:
    """The features that the lasso uses for any target, and whether it converged.

    `penalties` are L1 and L2; with an L2 penalty this is the elastic net. `warm_start` is targets x
    all features. Duplicates of a used feature are kept with it, which makes the choice unique.
    """
    vectors = _training_columns(sums, selection, in_training)
    n_selected, n_padded = vectors.shape
    low = np.full(n_selected, -np.inf)
    high = np.full(n_selected, np.inf)
    coefficients = np.empty(n_selected)
    gradient = np.empty(n_selected)
    used = np.zeros(n_selected, np.bool_)
    converged = True
    l2 = penalties[1] * in_training.sum()
    # The lasso uses at most as many features as there are samples. The elastic net may use more,
    # so its limit is doubled until the solution fits.
    max_free = 2 * n_padded if l2 else n_padded
    for column, target in enumerate(sums.targets):
        l1 = penalties[0] * in_training.sum() * _target_scale(target, in_training, sums.regress)
        for position, j in enumerate(selection.indices):
            coefficients[position] = warm_start[column, j]
        products = selection.target_products[column]
        problem = Problem(
            vectors, products, l1, l2, low, high, sums_to_zero=False, watch_margin=0.2 * l1
        )
        while True:
            solved = minimise(problem, coefficients, gradient, max_free)
            if solved or not l2 or max_free >= n_selected:
                break
            max_free *= 2
        converged &= solved
        for position, j in enumerate(selection.indices):
            warm_start[column, j] = coefficients[position]
            # The gradient reaches the penalty for a used feature and for its duplicates alike.
            used[position] |= abs(gradient[position]) > l1 * (1 - 1e-7)
    return keep_positions(selection, np.flatnonzero(used)), converged


@kernel
def svm(
    points: Floats,
    target: Floats,
    in_training: Floats,
    cost: float,
    regress: bool,
    balanced: bool,
    warm_start: Floats,
) -> tuple[Floats, float, Floats, bool]:
    """Solve LIBSVM's dual problem for a linear SVM or SVR, whose C is `cost`.

    Returns the signed dual coefficients, the intercept, every sample's score, and whether it
    converged. `warm_start` holds each dual as a share of its bound.
    """
    n_samples = len(target)
    scale = _target_scale(target, in_training, regress)
    mean, _ = mean_and_squares(target, in_training)
    low = np.zeros(n_samples)
    high = np.zeros(n_samples)
    duals = np.zeros(n_samples)
    for i in range(n_samples):
        # 1 + mean * target is twice the share of the sample's class. Left-out samples get 0.
        bound = in_training[i] * cost * scale / (1 + mean * target[i] if balanced else 1)
        low[i] = -bound if regress or target[i] < 0 else 0
        high[i] = bound if regress or target[i] > 0 else 0
        duals[i] = warm_start[i] * bound

    shift = mean if regress else 0.0
    epsilon = SVR_EPSILON * scale if regress else 0.0
    problem = Problem(
        points, target - shift, epsilon, 0.0, low, high, sums_to_zero=True, watch_margin=0.5 * scale
    )
    gradient = np.empty(n_samples)
    converged = minimise(problem, duals, gradient, points.shape[1])
    offset = intercept(problem, duals, gradient)
    scores = gradient  # A sample's gradient is its score, without the intercept, minus its target.
    for i in range(n_samples):
        if in_training[i]:
            warm_start[i] = duals[i] / max(high[i], -low[i])
        scores[i] += target[i] + offset
    return duals, offset + shift, scores, converged


@kernel
def _training_columns(sums: FeatureSums, selection: Selection, in_training: Floats) -> Floats:
    """Selected features x padded samples, adjusted and z-scored, with 0 outside training."""
    n_padded = sums.transposed.shape[1]
    columns = np.empty((len(selection.indices), n_padded), np.float32)
    adjusted = np.empty(n_padded)
    mask = np.zeros(n_padded)
    for i in range(len(in_training)):
        mask[i] = in_training[i]
    for position, scale in enumerate(selection.scale):
        adjust_feature(sums, selection, position, adjusted)
        for i in range(n_padded):
            columns[position, i] = adjusted[i] * scale * mask[i]
    return columns


@kernel
def _target_scale(target: Floats, in_training: Floats, regress: bool) -> float:
    """The training SD of a regression target, and 1 for classes."""
    squares = mean_and_squares(target, in_training)[1]
    return np.sqrt(squares / (in_training.sum() - 1)) if regress and squares > 0 else 1.0
