"""The ROC curve: false and true positive rates, as the threshold falls through the scores.

scikit-learn's `roc_curve` takes one set of weights at a time, which is too slow for a bootstrap.
"""

from collections.abc import Sequence

import numpy as np

from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.scoring.ratios import ratio


def roc_curve(
    positive: Mask, scores: Floats, sample_weight: Floats | None = None
) -> tuple[Floats, Floats]:
    """The false and true positive rates at which the curve starts, turns and ends.

    The rates of a class that has no weight are NaN.
    """
    weights = np.ones(len(scores)) if sample_weight is None else sample_weight
    counted = weights > 0
    passed = _weight_passed(positive[counted], scores[counted], weights[counted, None])[:, :, 0]
    across, up = np.diff(passed)
    is_corner = np.ones(passed.shape[1], bool)
    is_corner[1:-1] = across[:-1] * up[1:] != up[:-1] * across[1:]
    false_positive_rate, true_positive_rate = ratio(passed[:, is_corner], passed[:, -1:])
    return false_positive_rate, true_positive_rate


def mean_roc_curve(
    curves: Sequence[tuple[Floats, Floats]], weights: Sequence[float]
) -> tuple[Floats, Floats]:
    """The mean height of several curves, whose area is therefore the mean of their areas."""
    if len(curves) == 1:
        return curves[0]
    corners = np.unique(np.concatenate([across for across, _ in curves]))
    # A curve can rise straight up at a corner, so take its height on arriving and on leaving.
    arriving = [np.interp(-corners, -across[::-1], up[::-1]) for across, up in curves]
    leaving = [np.interp(corners, across, up) for across, up in curves]
    heights = np.average([arriving, leaving], axis=1, weights=weights)
    return corners.repeat(2), heights.T.ravel()


def resampled_roc_curve(
    positive: Mask,
    scores: Floats,
    units: Indices,
    draws: Floats,
    sample_weight: Floats | None = None,
) -> tuple[Floats, Floats]:
    """The two rates, each thresholds x draws. `units` gives each sample's row of `draws`."""
    weights = draws[units] if sample_weight is None else draws[units] * sample_weight[:, None]
    passed = _weight_passed(positive, scores, weights)
    false_positive_rate, true_positive_rate = ratio(passed, passed[:, -1:])
    return false_positive_rate, true_positive_rate


def _weight_passed(positive: Mask, scores: Floats, weights: Floats) -> Floats:
    """The weight of the negatives and of the positives that reach each threshold.

    `weights` is samples x draws, and the result is 2 x thresholds x draws. No sample reaches the
    first threshold, and tied scores pass a threshold together.
    """
    order = np.argsort(scores)[::-1]
    descending = scores[order]
    in_class = np.array([~positive[order], positive[order]])
    passed = np.zeros((2, len(order) + 1, weights.shape[1]))
    np.cumsum(in_class[:, :, None] * weights[order], axis=1, dtype=float, out=passed[:, 1:])
    is_threshold = np.ones(len(order) + 1, bool)
    is_threshold[1:-1] = descending[:-1] != descending[1:]
    return passed[:, is_threshold]
