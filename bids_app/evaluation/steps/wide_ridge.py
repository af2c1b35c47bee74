"""Many fits of ridge regression on all features at once, by conjugate gradients.

Each fit scales the features in its own way, so none can borrow another's kernel. But a step of
them all is two matrix products with the same features, and a few dozen steps cost far less than a
kernel for each.
"""

import numpy as np

from bids_app.evaluation.steps.compiled.screen import Batch, Table, screen
from bids_app.records.arrays import Floats

TOLERANCE = 1e-7  # of the residual, relative to the target: single precision's own rounding
MOST_STEPS = 150


def score_held_out(
    table: Table, batch: Batch, alpha: float | None, scaled: bool, balanced: bool
) -> Floats | None:
    """The scores of `Ridge.fit`, or None if the problem is too ill-conditioned for this way.

    Arrays are fits x targets x samples. The duals d sum to 0, and solve
    (Z Z' + alpha / weights) d + intercept = target, where Z is the adjusted and scaled features.
    """
    fits, (count, width) = range(len(batch.critical)), table.rows.shape
    gains, training = np.zeros((len(fits), 1, width), np.float32), np.empty((len(fits), 1, count))
    usual, basis = np.empty((len(fits), 1, 1)), np.empty((len(fits), len(table.covariates), count))
    for fit in fits:
        selection, training[fit] = screen(table, batch, fit)
        gain = np.square(selection.scale) if scaled else 1
        gains[fit, 0, selection.features], basis[fit] = gain, selection.basis[:, :count]
        usual[fit] = np.sum(gain / selection.scale**2) * (1 - 1 / training[fit].sum())
    centred = table.rows - (table.totals[0] / count).astype(np.float32)

    def mean(values: Floats) -> Floats:
        return np.asarray(_dot(values, training) / training.sum(axis=2, keepdims=True))

    def feasible(values: Floats) -> Floats:
        return (values - mean(values)) * training

    def fitted(duals: Floats) -> Floats:
        clear = (duals - duals @ basis.mT @ basis) * training
        slopes = (clear.reshape(-1, count).astype(np.float32) @ centred).reshape(
            len(fits), -1, width
        )
        scores = ((slopes * gains).reshape(-1, width) @ centred.T).reshape(duals.shape)
        return np.asarray(scores - (scores * training) @ basis.mT @ basis)

    residual = feasible(table.targets)
    size = _dot(residual, residual)
    if not (usual.all() and (size > 1e-20 * _dot(table.targets, table.targets)).all()):
        return None  # a fit has no feature that varies, or no target
    penalty = (alpha or usual) * (1 + balanced * mean(table.targets) * table.targets)
    duals, direction, enough = np.zeros_like(residual), residual.copy(), TOLERANCE**2 * size
    for _ in range(MOST_STEPS):
        change = feasible(fitted(direction) + penalty * direction)
        step = (size > enough) * size / np.maximum(_dot(direction, change), 1e-300)
        duals += step * direction
        residual -= step * change
        size, before = _dot(residual, residual), size
        if (size <= enough).all():
            scores = fitted(duals)
            scores += mean(table.targets - scores - penalty * duals)
            return np.asarray(scores[np.repeat(fits, np.diff(batch.starts)), :, batch.held])
        direction = residual + size / np.maximum(before, 1e-300) * direction
    return None


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray((first * second).sum(axis=-1, keepdims=True))
