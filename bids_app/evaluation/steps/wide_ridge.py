"""Many fits of `classify.Ridge` on all features at once, by preconditioned conjugate gradients.

It exists beside the direct solver for large cohorts, where each fit scales the features in its own
way and so would need its own kernel. With Z the adjusted and scaled features, a fit's duals d sum
to 0 and solve

    (Z Z' + alpha / sample weights) d + intercept = target.

The fits' scales and weights differ by only a few percent. So the inverse for typical ones nearly
solves every fit, and a few steps correct it, however weak the penalty. One step of all fits is two
matrix products with the same unscaled features. Unless noted, arrays are fits x samples.
"""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from bids_app.evaluation.steps.compiled.sums import SUM, FeatureSums
from bids_app.evaluation.steps.compiled.ttest import FitPlan, select_by_t_test
from bids_app.evaluation.steps.covariates import covariate_basis
from bids_app.evaluation.steps.lapack import invert_in_place
from bids_app.records.arrays import Floats, Indices

TOLERANCE = 1e-6  # on the residual, relative to the target; about the rounding of float32 kernels
MAX_STEPS = 150
# As a share of the kernel's mean diagonal, the least penalty that hides its rounding errors.
LEAST_TYPICAL_PENALTY = 1e-3
JITTER = 1e-6  # G[b, b] is singular if b holds every sample of one level of a covariate.


class _Kernels(NamedTuple):
    """Each fit's Z Z', held as the factors that are needed to multiply by it."""

    features: Floats  # samples x features, centred on the whole cohort
    squared_scales: Floats  # fits x features; 0 for a feature that is constant in training
    basis: Floats  # fits x covariates x samples, as in `Selection`
    in_training: Floats
    mean_diagonal: Floats  # fits x 1; the default alpha

    @classmethod
    def of(cls, sums: FeatureSums, plan: FitPlan, scaled: bool) -> Self:
        n_fits = len(plan.starts) - 1
        n_samples, n_features = sums.features.shape
        squared_scales = np.zeros((n_fits, n_features), np.float32)
        basis = np.empty((n_fits, len(sums.covariates), n_samples))
        in_training = np.empty((n_fits, n_samples))
        mean_diagonal = np.empty((n_fits, 1))
        for fit in range(n_fits):
            selection, in_training[fit] = select_by_t_test(sums, plan, fit)
            squared_scale = np.square(selection.scale) if scaled else 1
            squared_scales[fit, selection.indices] = squared_scale
            basis[fit] = selection.basis[:, :n_samples]
            total_variance = np.sum(squared_scale / selection.scale**2)
            mean_diagonal[fit] = total_variance * (1 - 1 / in_training[fit].sum())
        features = sums.features - (sums.moments[SUM] / n_samples).astype(np.float32)
        return cls(features, squared_scales, basis, in_training, mean_diagonal)

    def times(self, duals: Floats) -> Floats:
        """Z Z' d for all samples, up to a constant."""
        adjusted_duals = (duals - self.covariate_fit(duals)) * self.in_training
        weights = (adjusted_duals.astype(np.float32) @ self.features) * self.squared_scales
        scores = weights @ self.features.T
        return np.asarray(scores - self.covariate_fit(scores))

    def typical(self) -> Floats:
        """Samples x samples: the kernel at each feature's median scale, without adjustment."""
        scaled = self.features * np.sqrt(np.median(self.squared_scales, axis=0))
        return np.asarray(scaled @ scaled.T)

    def covariate_fit(self, values: Floats) -> Floats:
        """For all samples, the part of the values that the covariates explain in training."""
        return np.asarray(np.vecmat(np.matvec(self.basis, values * self.in_training), self.basis))

    def training_mean(self, values: Floats) -> Floats:
        n_training = self.in_training.sum(axis=1, keepdims=True)
        return np.asarray(_dot(values, self.in_training) / n_training)

    def centred(self, values: Floats) -> Floats:
        """The values centred on the training samples, with 0 for the other samples."""
        return (values - self.training_mean(values)) * self.in_training


class _Preconditioner(NamedTuple):
    """Each fit's duals, if it had the typical kernel and weights.

    G is the inverse for all samples, among the duals that are orthogonal to the intercept and the
    covariates. That of a fit without the samples b is G - G[:, b] G[b, b]^-1 G[b, :].
    """

    inverse: Floats  # G, in float32
    left_out: list[Indices]  # each fit's b
    block_inverses: list[Floats]  # each fit's G[b, b]^-1

    @classmethod
    def of(cls, kernel: Floats, penalties: Floats, basis: Floats, left_out: list[Indices]) -> Self:
        """`penalties` has one for each sample, and `basis` is that of `covariate_basis`."""
        least_penalty = LEAST_TYPICAL_PENALTY * kernel.diagonal().mean()
        inverse = _penalised_inverse(kernel, np.maximum(penalties, least_penalty))
        along_basis = inverse @ basis
        inverse -= along_basis @ np.linalg.pinv(basis.T @ along_basis) @ along_basis.T
        jitter = JITTER * inverse.diagonal().mean()
        blocks = [_penalised_inverse(inverse[np.ix_(rows, rows)], jitter) for rows in left_out]
        return cls(inverse.astype(np.float32), left_out, blocks)

    def solve(self, residuals: Floats) -> Floats:
        duals = residuals.astype(np.float32) @ self.inverse
        errors = np.zeros_like(duals)
        for fit, rows in enumerate(self.left_out):
            errors[fit, rows] = self.block_inverses[fit] @ duals[fit, rows]
        return np.asarray(duals - errors @ self.inverse, float)


def score_left_out(
    sums: FeatureSums, plan: FitPlan, alphas: Sequence[float | None], scaled: bool, balanced: bool
) -> Floats | None:
    """The scores of `Ridge.fit` (entries of `plan.left_out` x alphas x targets), or None."""
    kernels = _Kernels.of(sums, plan, scaled)
    if not kernels.mean_diagonal.all():
        return None
    for target in sums.targets:
        centred = kernels.centred(target)
        if (_dot(centred, centred) <= 1e-20 * _dot(target, target)).any():
            return None

    typical_kernel = kernels.typical()
    basis = covariate_basis(sums.covariates.T, np.arange(len(typical_kernel)))
    left_out = np.split(plan.left_out, plan.starts[1:-1])
    fit_of_entry = np.repeat(np.arange(len(left_out)), np.diff(plan.starts))
    all_scores = []
    for alpha, target in product(alphas, sums.targets):
        penalties = np.ones_like(kernels.in_training) * (alpha or kernels.mean_diagonal)
        if balanced:
            penalties *= 1 + kernels.training_mean(target) * target
        preconditioner = _Preconditioner.of(typical_kernel, penalties.mean(axis=0), basis, left_out)
        scores = _conjugate_gradients(kernels, penalties, target, preconditioner)
        if scores is None:
            return None
        all_scores.append(scores[fit_of_entry, plan.left_out])
    return np.column_stack(all_scores).reshape(-1, len(alphas), len(sums.targets))


def _conjugate_gradients(
    kernels: _Kernels, penalties: Floats, target: Floats, preconditioner: _Preconditioner
) -> Floats | None:
    """The scores of all samples, or None if any fit does not converge in MAX_STEPS."""
    residual = kernels.centred(target)
    goal = TOLERANCE**2 * _dot(residual, residual)
    mean_penalty = kernels.training_mean(penalties)
    duals = np.zeros_like(residual)
    scores = np.zeros_like(residual)
    direction = np.zeros_like(residual)
    previous_descent = np.ones_like(goal)
    for _ in range(MAX_STEPS):
        is_running = _dot(residual, residual) > goal
        if not is_running.any():
            return scores + kernels.training_mean(target - scores - penalties * duals)

        # Adjusted features cannot explain the covariates' part, so only the penalty acts on it.
        unexplainable = kernels.covariate_fit(residual) / mean_penalty
        # A fit that has converged takes steps of 0 while it waits for the others.
        guess = is_running * kernels.centred(preconditioner.solve(residual) + unexplainable)
        descent = _dot(residual, guess)
        direction = guess + descent / previous_descent * direction
        previous_descent = np.maximum(descent, 1e-300)

        direction_scores = kernels.times(direction)
        change = kernels.centred(direction_scores + penalties * direction)
        step = descent / np.maximum(_dot(direction, change), 1e-300)
        duals += step * direction
        scores += step * direction_scores
        residual -= step * change
    return None


def _penalised_inverse(matrix: Floats, diagonal: Floats | float) -> Floats:
    inverse = matrix.astype(float, order="C")
    inverse[np.diag_indices(len(inverse))] += diagonal
    invert_in_place(inverse)
    return inverse


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.vecdot(first, second)[..., None])
