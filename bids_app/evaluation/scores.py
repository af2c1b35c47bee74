"""From decision values to predictions, and to the score that the inner search compares.

Scores are samples x 1 with two classes and in regression, else samples x classes.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.scoring.auc import auc, count_pairs
from bids_app.scoring.headline import balanced_accuracy, r2

DECIMALS = 7  # of a class score, so that rounding error cannot break a tie or change a sign


def rounded(scores: Floats, regress: bool) -> Floats:
    return scores if regress else scores.round(DECIMALS) + 0.0  # adding 0 turns -0 into 0


def decide(scores: Floats) -> Indices:
    """Class indices. A score of exactly 0, or a tie, goes to the earlier class."""
    if scores.shape[1] == 1:
        return (scores[:, 0] > 0).astype(np.intp)
    return np.asarray(scores.argmax(axis=1))


def score_columns(
    scores: Floats, classes: Sequence[str] | None, probabilities: Floats | None
) -> pd.DataFrame:
    """The columns `predicted`, `score` and, for classes, `probability`.

    With two classes the last two are the positive class's. With more they are the predicted
    class's, and each class also has columns of its own.
    """
    if classes is None:
        return pd.DataFrame({"predicted": scores[:, 0], "score": scores[:, 0]})
    if probabilities is None:
        probabilities = np.full((len(scores), len(classes)), np.nan)
    predicted = decide(scores)
    names = np.array(classes, object)
    table = pd.DataFrame({"predicted": names[predicted], "score": scores.max(axis=1)})
    if len(classes) == 2:
        table["probability"] = probabilities[:, 1]
        return table
    table[[f"score_{name}" for name in classes]] = scores
    table["probability"] = probabilities[np.arange(len(scores)), predicted]
    table[[f"probability_{name}" for name in classes]] = probabilities
    return table


def headline(truth: Indices, scores: Floats) -> tuple[float, float]:
    """Balanced accuracy over the classes present, and the AUC, which breaks its ties."""
    class_sizes = np.bincount(truth).tolist()
    n_correct = np.bincount(truth[decide(scores) == truth], minlength=len(class_sizes)).tolist()
    present = [index for index, size in enumerate(class_sizes) if size]
    sensitivity = _exact_mean([(n_correct[index], class_sizes[index]) for index in present])
    if len(present) < 2:
        return sensitivity, 0.5
    if scores.shape[1] == 1:
        areas = [_auc_fraction(truth == 1, scores[:, 0])]
    else:
        areas = [_auc_fraction(truth == index, scores[:, index]) for index in present]
    return sensitivity, _exact_mean(areas)


def matched_headline(
    truth: Indices, scores: Floats, weights: Floats, strata: Indices | None
) -> tuple[float, float]:
    """`headline` under weights. It is rounded, so that the order of a sum cannot break a tie."""
    n_columns = scores.shape[1]
    score = balanced_accuracy(truth, decide(scores), max(n_columns, 2), weights, strata)
    positives = [truth == 1] if n_columns == 1 else truth == np.arange(n_columns)[:, None]
    areas = [auc(*column, weights) for column in zip(positives, scores.T, strict=True)]
    return round(score, 12), round(float(np.nan_to_num(areas, nan=0.5).mean()), 12)


def regression_headline(
    truth: Floats, predicted: Floats, baseline: Floats | None, confounds: Floats | None
) -> tuple[float, float]:
    """R2, which is 0 for a constant target, and minus the mean absolute error."""
    score = np.nan_to_num(r2(truth, predicted, baseline, confounds))
    return float(score), -float(np.abs(truth - predicted).mean())


def _auc_fraction(positive: Mask, scores: Floats) -> tuple[int, int]:
    """A numerator and a denominator, which are doubled because a tie counts half."""
    concordant, pairs = count_pairs(positive, scores)
    return int(2 * concordant), int(2 * pairs)


def _exact_mean(fractions: Sequence[tuple[int, int]]) -> float:
    """Rounded once, at the end, so that equal means are equal floats and tie in the search."""
    common = prod(denominator for _, denominator in fractions)
    total = sum(numerator * (common // denominator) for numerator, denominator in fractions)
    return total / (common * len(fractions))
