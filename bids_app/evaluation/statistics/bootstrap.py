"""The bootstrap over participants, and the 95% intervals that come from it.

1. Participants are drawn with replacement 2,000 times, from `--random-seed`. A person's or a
   group's samples stay together. Every repeat and method uses the same draws.
2. The metric is recomputed for each draw. Draws that leave it undefined, by lacking a class, are
   left out.
3. The distances from the estimate to the 2.5th and 97.5th percentiles are multiplied by sqrt(2), or
   under leave-one-out by 2, and the bounds are cut to the metric's range.

The widening is needed because the models are not refitted in each draw. Resampling predictions
misses that training sets vary, and that folds share them. A test set, or `predict`, judges one
fixed model, so its intervals are not widened.

A perfect score is the same in every draw. So a class metric at either end of its range gets the
Clopper-Pearson bound: 20 of 20 gives 0.83 to 1. The count is all participants for accuracy, their
own class for two-class sensitivity and specificity, and the smallest class otherwise.
"""

import numpy as np

from bids_app.evaluation.catalogue import TEST_SET
from bids_app.records.arrays import Floats

RESAMPLES = 2_000
TAIL = 0.025
# Resampling predictions misses that the training sets vary too, and that folds share them.
WIDENING = 2**0.5
LOO_WIDENING = 2  # its folds share nearly all, and no repeats average their luck away


def widening_of(cv: str) -> float:
    return {TEST_SET: 1, "loo": LOO_WIDENING}.get(cv, WIDENING)


def resample(n_people: int, seed: int) -> Floats:
    """Participants x (1 + RESAMPLES): a column of ones, then how often each draw took each one."""
    chances = np.full(n_people, 1 / n_people)
    weights = np.ones((n_people, 1 + RESAMPLES), np.float32)
    weights[:, 1:] = np.random.default_rng(seed).multinomial(n_people, chances, RESAMPLES).T
    return weights


def interval(values: Floats, widening: float = WIDENING) -> tuple[float, float]:
    """The widened percentile interval, from an estimate followed by its resamples."""
    estimate, resampled = values[0], values[1:][~np.isnan(values[1:])]
    if np.isnan(estimate) or not len(resampled):
        return np.nan, np.nan
    low, high = estimate + widening * (np.quantile(resampled, [TAIL, 1 - TAIL]) - estimate)
    return float(min(low, estimate)), float(max(high, estimate))


def unseen_share(n_people: int) -> float:
    """How common an outcome may be that none of so many people showed (Clopper and Pearson)."""
    return float(1 - TAIL ** (1 / max(n_people, 1)))
