"""Many fits of `classify.Ridge` on all features at once, by conjugate gradients.

It exists beside the direct solver for large cohorts, where each fit scales the features in its own
way and so would need its own kernel, which costs far more than a few dozen steps shared by all.

With Z the adjusted and scaled features, a fit's duals d sum to 0 and solve

    (Z Z' + alpha / sample weights) d + intercept = target.

With S the square roots of the weights and d = S x, that is (A + alpha I) x = P S target, where P
projects out the intercept and A = P S Z Z' S P. Only products with A are costly, and they are the
same for every alpha. One step of all fits and penalties is two matrix products with the unscaled
features. Unless noted, arrays are fits x targets x samples.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from bids_app.evaluation.steps.compiled.sums import SUM, FeatureSums
from bids_app.evaluation.steps.compiled.ttest import FitPlan, select_by_t_test
from bids_app.records.arrays import Floats

TOLERANCE = 1e-7  # on the residual, relative to the target; float32 can do no better
MAX_STEPS = 150


class _Kernels(NamedTuple):
    """Each fit's Z Z', held as the factors that are needed to multiply by it."""

    features: Floats  # samples x features, centred on the whole cohort
    squared_scales: Floats  # fits x 1 x features; 0 for a feature that is constant in training
    basis: Floats  # fits x covariates x samples, as in `Selection`
    in_training: Floats  # fits x 1 x samples
    mean_diagonal: Floats  # fits x 1 x 1; the default alpha

    @classmethod
    def of(cls, sums: FeatureSums, plan: FitPlan, scaled: bool) -> Self:
        n_fits = len(plan.starts) - 1
        n_samples, n_features = sums.features.shape
        squared_scales = np.zeros((n_fits, 1, n_features), np.float32)
        basis = np.empty((n_fits, len(sums.covariates), n_samples))
        in_training = np.empty((n_fits, 1, n_samples))
        mean_diagonal = np.empty((n_fits, 1, 1))
        for fit in range(n_fits):
            selection, in_training[fit] = select_by_t_test(sums, plan, fit)
            squared_scale = np.square(selection.scale) if scaled else 1
            squared_scales[fit, 0, selection.indices] = squared_scale
            basis[fit] = selection.basis[:, :n_samples]
            total_variance = np.sum(squared_scale / selection.scale**2)
            mean_diagonal[fit] = total_variance * (1 - 1 / in_training[fit].sum())
        features = sums.features - (sums.moments[SUM] / n_samples).astype(np.float32)
        return cls(features, squared_scales, basis, in_training, mean_diagonal)

    def times(self, duals: Floats) -> Floats:
        """Z Z' d for all samples, up to a constant."""
        n_samples, n_features = self.features.shape
        adjusted_duals = (duals - duals @ self.basis.mT @ self.basis) * self.in_training
        products = adjusted_duals.reshape(-1, n_samples).astype(np.float32) @ self.features
        weights = products.reshape(len(duals), -1, n_features)
        weights *= self.squared_scales
        scores = (weights.reshape(-1, n_features) @ self.features.T).reshape(duals.shape)
        return np.asarray(scores - (scores * self.in_training) @ self.basis.mT @ self.basis)

    def training_mean(self, values: Floats) -> Floats:
        n_training = self.in_training.sum(axis=2, keepdims=True)
        return np.asarray(_dot(values, self.in_training) / n_training)


class _Weights(NamedTuple):
    """Each fit's sample weights, which are 0 for the samples that it leaves out."""

    roots: Floats  # S
    shares: Floats  # the weights, scaled to add up to 1

    @classmethod
    def of(cls, weights: Floats) -> Self:
        return cls(np.sqrt(weights), weights / weights.sum(axis=-1, keepdims=True))

    def mean(self, values: Floats) -> Floats:
        return _dot(self.shares, values)

    def centred(self, values: Floats) -> Floats:
        """P S values."""
        return self.roots * (values - self.mean(values))

    def duals(self, x: Floats) -> Floats:
        """S P x."""
        return self.roots * x - self.shares * _dot(self.roots, x)


def score_left_out(
    sums: FeatureSums, plan: FitPlan, alphas: Sequence[float | None], scaled: bool, balanced: bool
) -> Floats | None:
    """The scores of `Ridge.fit` (entries of `plan.left_out` x alphas x targets), or None."""
    kernels = _Kernels.of(sums, plan, scaled)
    targets = sums.targets
    target_means = kernels.training_mean(targets)
    centred_targets = (targets - target_means) * kernels.in_training
    targets_vary = _dot(centred_targets, centred_targets) > 1e-20 * _dot(targets, targets)
    if not (kernels.mean_diagonal.all() and targets_vary.all()):
        return None

    weights = _Weights.of(kernels.in_training / (1 + target_means * targets if balanced else 1))
    default = kernels.mean_diagonal
    penalties = np.array([np.full_like(default, alpha) if alpha else default for alpha in alphas])
    solutions = _conjugate_gradients(kernels, weights, penalties, weights.centred(targets))
    if solutions is None:
        return None
    scores = np.stack([kernels.times(weights.duals(x)) for x in solutions])
    scores += weights.mean(targets - scores)
    fit_of_entry = np.repeat(np.arange(len(default)), np.diff(plan.starts))
    return np.asarray(scores.transpose(1, 3, 0, 2)[fit_of_entry, plan.left_out])


def _conjugate_gradients(
    kernels: _Kernels, weights: _Weights, penalties: Floats, right_side: Floats
) -> Floats | None:
    """Each penalty's x, or None if any fit is too ill-conditioned to converge in MAX_STEPS.

    The weakest penalty takes the ordinary steps. The residual of a stronger one is always a
    fraction of the weakest's, so its steps follow from those without another product with A.
    """
    weakest = penalties.min(axis=0)
    residual = right_side.copy()
    direction = right_side.copy()
    squared_norm = _dot(residual, residual)
    goal = TOLERANCE**2 * squared_norm

    # These have one more axis in front, for the penalties.
    solutions = np.zeros((len(penalties), *residual.shape))
    directions = solutions + direction
    residual_fractions = np.ones((len(penalties), *goal.shape))
    damping = penalties - weakest
    for _ in range(MAX_STEPS):
        change = weights.centred(kernels.times(weights.duals(direction))) + weakest * direction
        curvature = np.maximum(_dot(direction, change), 1e-300)
        # A fit that has converged takes steps of 0 while it waits for the others.
        step = np.where(squared_norm > goal, squared_norm, 0) / curvature
        step_fractions = 1 / (1 + step * damping)
        solutions += step * step_fractions * directions
        residual -= step * change
        previous_norm = squared_norm
        squared_norm = _dot(residual, residual)
        if (squared_norm <= goal).all():
            return solutions

        momentum = np.where(squared_norm > goal, squared_norm, 0) / np.maximum(previous_norm, goal)
        direction = residual + momentum * direction
        residual_fractions *= step_fractions
        directions = residual_fractions * residual + momentum * step_fractions**2 * directions
        damping = penalties - weakest + momentum * step_fractions * damping
    return None


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.vecdot(first, second)[..., None])
