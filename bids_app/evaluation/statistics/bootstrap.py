"""The bootstrap over participants, and the 95% intervals that come from it.

1. Participants are drawn with replacement 2,000 times, from `--random-seed`. A person's or a
   group's samples stay together. Every repeat and method uses the same draws.
2. The metric is recomputed for each draw. Draws that leave it undefined, by lacking a class, are
   left out. Where the repeats test different samples, a draw leaves out only the repeats in which
   it is undefined.
3. The distances from the estimate to the 2.5th and 97.5th percentiles are multiplied by sqrt(2), or
   under leave-one-out by 2, and the bounds are cut to the metric's range.

The widening is needed because the models are not refitted in each draw. Resampling predictions
misses that training sets vary, and that folds share them. A test set, or `predict`, judges one
fixed model, so its intervals are not widened. Apart from that, taking p confounds out of n samples
widens the intervals of R2 and r by sqrt(n / (n - p)).

A perfect score is the same in every draw. So a class metric at either end of its range gets the
Clopper-Pearson bound: 20 of 20 gives 0.83 to 1. The count is all participants for accuracy, their
own class for two-class sensitivity and specificity, and the smallest class otherwise.
With weights, it is their effective number.
"""

from bids_app.evaluation.catalogue import TEST_SET
from bids_app.scoring.bootstrap import TAIL, WIDENING

# Under leave-one-out the training sets are nearly the same, and no repeats average their luck away.
LOO_WIDENING = 2


def widening_of(cv: str) -> float:
    """The factor by which intervals are widened under this kind of cross-validation."""
    return {TEST_SET: 1, "loo": LOO_WIDENING}.get(cv, WIDENING)


def unseen_share(n_people: float) -> float:
    """Clopper and Pearson's upper bound on the share of an outcome that none of `n_people` had."""
    return float(1 - TAIL ** (1 / max(n_people, 1)))
