"""Many fits of `classify.Ridge` on all features at once, by conjugate gradients.

It exists beside the direct solver for large cohorts, where each fit scales the features in its own
way and so would need its own kernel, which costs far more than a few dozen steps shared by all.

With Z the adjusted and scaled features, a fit's duals d sum to 0 and solve

    (Z Z' + alpha / sample weights) d + intercept = target.

One step of all fits is two matrix products with the same unscaled features. Unless noted, arrays
are fits x targets x samples.
"""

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
        weights = products.reshape(len(duals), -1, n_features) * self.squared_scales
        scores = (weights.reshape(-1, n_features) @ self.features.T).reshape(duals.shape)
        return np.asarray(scores - (scores * self.in_training) @ self.basis.mT @ self.basis)

    def training_mean(self, values: Floats) -> Floats:
        n_training = self.in_training.sum(axis=2, keepdims=True)
        return np.asarray(_dot(values, self.in_training) / n_training)

    def centred(self, values: Floats) -> Floats:
        """The values centred on the training samples, with 0 for the other samples."""
        return (values - self.training_mean(values)) * self.in_training


def score_left_out(
    sums: FeatureSums, plan: FitPlan, alpha: float | None, scaled: bool, balanced: bool
) -> Floats | None:
    """The scores of `Ridge.fit` (entries of `plan.left_out` x targets), or None if this fails."""
    kernels = _Kernels.of(sums, plan, scaled)
    targets = sums.targets
    centred_targets = kernels.centred(targets)
    targets_vary = _dot(centred_targets, centred_targets) > 1e-20 * _dot(targets, targets)
    if not (kernels.mean_diagonal.all() and targets_vary.all()):
        return None

    penalty = alpha or kernels.mean_diagonal
    if balanced:
        penalty = penalty * (1 + kernels.training_mean(targets) * targets)
    duals = _conjugate_gradients(kernels, penalty, centred_targets)
    if duals is None:
        return None
    scores = kernels.times(duals)
    intercepts = kernels.training_mean(targets - scores - penalty * duals)
    scores += intercepts
    fit_of_entry = np.repeat(np.arange(len(scores)), np.diff(plan.starts))
    return np.asarray(scores[fit_of_entry, :, plan.left_out])


def _conjugate_gradients(
    kernels: _Kernels, penalty: Floats | float, centred_targets: Floats
) -> Floats | None:
    """The duals, or None if any fit is too ill-conditioned to converge in MAX_STEPS."""
    duals = np.zeros_like(centred_targets)
    residual = centred_targets.copy()
    direction = centred_targets.copy()
    squared_norm = _dot(residual, residual)
    goal = TOLERANCE**2 * squared_norm
    for _ in range(MAX_STEPS):
        change = kernels.centred(kernels.times(direction) + penalty * direction)
        curvature = np.maximum(_dot(direction, change), 1e-300)
        # A fit that has converged takes steps of 0 while it waits for the others.
        step = np.where(squared_norm > goal, squared_norm, 0) / curvature
        duals += step * direction
        residual -= step * change
        previous_norm = squared_norm
        squared_norm = _dot(residual, residual)
        if (squared_norm <= goal).all():
            return duals
        direction = residual + squared_norm / np.maximum(previous_norm, 1e-300) * direction
    return None


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum(axis=-1, keepdims=True))
