"""The model of what is known without a scan: ridge regression on a few incomplete columns.

It exists beside the other ridge solvers because it fills in missing values and has so few columns
that each inner fit is a small update of the training set's normal equations.
"""

import numpy as np

from bids_app.evaluation.steps.training import TrainingSet
from bids_app.records.arrays import Floats, Indices


def clinical_scores(
    columns: Floats, targets: Floats, training: TrainingSet
) -> tuple[Floats, Floats]:
    """The inner and the held-out scores, as samples x targets. `targets` is targets x samples."""
    points = _standardise(columns, training.rows)
    training_points = points[training.rows]
    n_training, n_columns = training_points.shape
    intercept = targets[:, training.rows].mean(axis=1)
    centred_targets = targets.T - intercept
    # The penalty is about the mean diagonal of the kernel, as for `--classifier ridge`.
    gram = training_points.T @ training_points + n_columns * np.eye(n_columns)
    products = training_points.T @ centred_targets[training.rows]

    inner = np.zeros_like(centred_targets)
    for folds in training.stacked_inner_tests():
        x, y = points[folds], centred_targets[folds]
        # Subtract each fold from the sums. The second term centres the samples that remain.
        removed = x.mT + x.sum(axis=1)[:, :, None] / (n_training - folds.shape[1])
        inner[folds] = x @ np.linalg.solve(gram - removed @ x, products - removed @ y)
    test = points[training.held_out] @ np.linalg.solve(gram, products)
    # The inner scores get the training set's intercept too. An inner fit's own intercept moves
    # away from the targets that it leaves out, which would bias their scores.
    return intercept + inner[training.rows], intercept + test


def _standardise(columns: Floats, rows: Indices) -> Floats:
    """The columns that vary in `rows`, z-scored on those rows. A missing value becomes the mean."""
    observed = np.ma.masked_invalid(columns[rows])
    varies = (observed.max(axis=0) > observed.min(axis=0)).filled(False)
    mean = observed.mean(axis=0).data[varies]
    sd = observed.std(axis=0).data[varies]
    return np.asarray(np.nan_to_num((columns[:, varies] - mean) / sd))
