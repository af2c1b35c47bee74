"""The area under the ROC curve: the chance that a positive sample outscores a negative one.

A tie counts half, and a pair of samples weighs the product of their weights. This is scikit-learn's
`roc_auc_score`, which is too slow for the inner search and for thousands of bootstrap draws.
"""

import numpy as np

from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.scoring.ratios import ratio

_ONE_UNIT_DRAWN_ONCE = np.ones((1, 1), np.float32)


def auc(positive: Mask, scores: Floats, sample_weight: Floats | None = None) -> float:
    """NaN unless both classes have some weight."""
    concordant, pairs = count_pairs(positive, scores, sample_weight)
    return concordant / pairs if pairs else np.nan


def resampled_auc(
    positive: Mask,
    scores: Floats,
    units: Indices,
    draws: Floats,
    sample_weight: Floats | None = None,
) -> Floats:
    """The AUC in each column of `draws` (units x draws). `units` gives each sample's row there."""
    concordant, positives, negatives = _totals(positive, scores, units, draws, sample_weight)
    return ratio(concordant, positives * negatives)


def count_pairs(
    positive: Mask, scores: Floats, sample_weight: Floats | None = None
) -> tuple[float, float]:
    """The AUC's numerator, which is Mann and Whitney's U, and its denominator.

    Without weights both are exact multiples of a half, so equal AUCs come out as equal floats.
    """
    units = np.zeros(len(scores), np.intp)
    totals = _totals(positive, scores, units, _ONE_UNIT_DRAWN_ONCE, sample_weight)
    concordant, positives, negatives = totals.ravel().tolist()
    return concordant, positives * negatives


def _totals(
    positive: Mask, scores: Floats, units: Indices, draws: Floats, sample_weight: Floats | None
) -> Floats:
    """The weight of the concordant pairs, of the positives and of the negatives: 3 x draws."""
    order = scores.argsort()
    ascending = scores[order].astype(float, copy=False)
    weights = np.ones(len(order)) if sample_weight is None else sample_weight[order].astype(float)
    totals = np.zeros((3, draws.shape[1]))
    _accumulate(positive[order], ascending, weights, units[order], draws, totals)
    return totals


@kernel
def _accumulate(
    positive: Mask, scores: Floats, weights: Floats, units: Indices, draws: Floats, totals: Floats
) -> None:
    """Go up the sorted scores, pairing each positive with the negatives that have been passed."""
    concordant, positives, negatives = totals[0], totals[1], totals[2]
    start = 0
    while start < len(scores):
        stop = start + 1
        while stop < len(scores) and scores[stop] == scores[start]:
            stop += 1
        # A tie counts half, so half of each tied negative is passed before the tied positives.
        for half in range(2):
            for sample in range(start, stop):
                if not positive[sample]:
                    weight = weights[sample] / 2
                    unit = units[sample]
                    for draw in range(len(negatives)):
                        negatives[draw] += weight * draws[unit, draw]
            if half == 1:
                break
            for sample in range(start, stop):
                if positive[sample]:
                    weight = weights[sample]
                    unit = units[sample]
                    for draw in range(len(negatives)):
                        positives[draw] += weight * draws[unit, draw]
                        concordant[draw] += weight * draws[unit, draw] * negatives[draw]
        start = stop
