"""Kernel ridge regression by conjugate gradients, for a large cohort with few folds.

Inverses take time in proportion to the cube of the samples, and this to their square. The penalties
only shift the matrix, so one run solves for all of them (Jegerlehner 1996, arXiv:hep-lat/9612014).
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

import numpy as np

from bids_app.evaluation.steps.covariates import covariate_basis
from bids_app.evaluation.steps.kernel import Kernel
from bids_app.evaluation.steps.ridge_problem import RidgePath, RidgeProblem
from bids_app.records.arrays import Floats, Mask

TOLERANCE = 1e-5  # on the length of the residual, relative to that of the target


def conjugate_gradients(kernel: Kernel, problems: Sequence[RidgeProblem]) -> list[RidgePath]:
    """All fits advance together, since one product with many vectors is quicker than several."""
    masks = [_samples_of_fits(problem) for problem in problems]
    fit_counts = [len(mask) for mask in masks]
    in_fit = np.concatenate(masks)[:, None]
    bases = np.array([covariate_basis(kernel.covariates, np.flatnonzero(mask)) for mask in in_fit])

    # These arrays end in fits x targets x samples.
    def adjusted(values: Floats) -> Floats:
        """Less each fit's regression on the intercept and covariates."""
        return np.asarray(values - (values * in_fit) @ bases @ bases.mT)

    def scores_of(duals: Floats) -> Floats:
        columns = duals.reshape(-1, len(kernel)).T
        return adjusted(kernel.times(columns).T.reshape(duals.shape))

    targets = np.repeat([problem.y.T for problem in problems], fit_counts, axis=0)
    penalties = np.repeat([problem.penalties for problem in problems], fit_counts, axis=0)
    duals = solve_shifted(
        lambda values: scores_of(values) * in_fit,
        adjusted(targets) * in_fit,
        penalties.T[:, :, None, None],
    )
    left_out_scores = scores_of(duals) * ~in_fit

    paths = []
    for first, stop in pairwise([0, *accumulate(fit_counts)]):
        whole = stop - 1
        inner_scores = left_out_scores[:, first:whole].sum(axis=1) * in_fit[whole]
        paths.append(RidgePath(inner_scores.mT, duals[:, whole].mT))
    return paths


def _samples_of_fits(problem: RidgeProblem) -> Mask:
    """Fits x samples: a fit without each inner fold, and a last one on the whole training set."""
    in_fit = np.zeros((problem.inner_folds.n_fits + 1, len(problem.y)), bool)
    in_fit[:, problem.training.rows] = True
    for fit, left_out in enumerate(problem.inner_folds.each()):
        in_fit[fit, left_out] = False
    return in_fit


def solve_shifted(multiply: Callable[[Floats], Floats], targets: Floats, shifts: Floats) -> Floats:
    """For each positive shift, the x with `multiply(x) + shift * x = targets`.

    `multiply` is positive semi-definite, so this always converges. Each vector along the last axis
    of `targets` is a system of its own. `shifts` has one axis more, along which they descend.
    """
    least_shift = shifts[-1]
    extra_shifts = shifts - least_shift
    solutions = np.zeros((len(shifts), *targets.shape))
    directions = solutions + targets
    residual = targets.copy()  # at the least shift, which converges last
    squared_residual = _dot(residual, residual)
    small_enough = TOLERANCE**2 * squared_residual
    # Every other shift's residual is a multiple of that one, which each step lowers by a ratio.
    multiples = np.ones((len(shifts), *squared_residual.shape))
    ratios = np.ones_like(multiples)
    momentum = np.zeros_like(squared_residual)

    while (unsolved := squared_residual > small_enough).any():
        direction = directions[-1]
        product = multiply(direction) + least_shift * direction
        step = squared_residual / np.where(unsolved, _dot(direction, product), np.inf)
        ratios = 1 / (1 + step * (extra_shifts + momentum * (1 - ratios)))
        multiples *= ratios
        solutions += step * ratios * directions

        residual -= step * product
        previous = np.where(unsolved, squared_residual, np.inf)
        squared_residual = _dot(residual, residual)
        progress = squared_residual / previous
        momentum = progress / np.where(unsolved, step, 1)
        directions *= progress * ratios**2
        directions += multiples * residual
    return solutions


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.vecdot(first, second)[..., None])
