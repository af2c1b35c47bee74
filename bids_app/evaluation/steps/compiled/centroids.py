"""The sparse model's weights and left-out scores, at several thresholds at once."""

import numpy as np

from bids_app.evaluation.steps.compiled.selection import Selection, adjust_sample
from bids_app.evaluation.steps.compiled.sums import FeatureSums, mean_and_squares
from bids_app.evaluation.steps.compiled.ttest import FitPlan, select_by_t_test
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats


@kernel
def shrunken_weights(
    sums: FeatureSums, selection: Selection, in_training: Floats, thresholds: Floats
) -> Floats:
    """(Thresholds x targets) x selected features: the weights of the adjusted, unscaled features.

    Each feature's correlation with the target becomes a Fisher z, which is soft-thresholded.
    As weights of the z-scored features, each row has unit length.
    """
    n_targets = len(sums.targets)
    n_selected = len(selection.indices)
    n_training = in_training.sum()
    weights = np.zeros((len(thresholds) * n_targets, n_selected))
    z = np.empty(n_selected)
    for target in range(n_targets):
        squares = mean_and_squares(sums.targets[target], in_training)[1]
        # The divisor is slightly too large, so that a perfect correlation has a finite z.
        divisor = np.sqrt((n_training - 1) * squares) * (1 + 1e-9) + 1e-300
        for position in range(n_selected):
            correlation = selection.target_products[target, position] / divisor
            z[position] = np.arctanh(correlation) * np.sqrt(max(n_training - 3, 1))
        for level, threshold in enumerate(thresholds):
            row = weights[level * n_targets + target]
            squared_length = 1e-300
            for position in range(n_selected):
                row[position] = np.sign(z[position]) * max(abs(z[position]) - threshold, 0.0)
                squared_length += row[position] ** 2
            for position in range(n_selected):
                row[position] *= selection.scale[position] / np.sqrt(squared_length)
    return weights


@kernel
def shrunken_scores(sums: FeatureSums, plan: FitPlan, thresholds: Floats) -> Floats:
    """Entries of `plan.left_out` x (thresholds x targets)."""
    scores = np.zeros((len(plan.left_out), len(thresholds) * len(sums.targets)))
    for fit in range(len(plan.starts) - 1):
        selection, in_training = select_by_t_test(sums, plan, fit)
        weights = shrunken_weights(sums, selection, in_training, thresholds)
        adjusted = np.empty(len(selection.indices))
        for entry in range(plan.starts[fit], plan.starts[fit + 1]):
            adjust_sample(sums, selection, plan.left_out[entry], adjusted)
            for row in range(len(weights)):
                total = 0.0
                for position in range(len(adjusted)):
                    total += weights[row, position] * adjusted[position]
                scores[entry, row] = total
    return scores
