"""From decision values to classes and probabilities, as a training set's inner scores advise.

Scores are samples x 1 with two classes, else samples x classes.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from bids_app.records.arrays import Floats, Indices

# The squared z that inner scores pass one time in twenty by luck: 1.645 squared, and doubled since
# the folds share their training samples.
LUCK = 5.4


class Threshold(NamedTuple):
    """Scores become (score - offset) gain, so that the classes are cut at 0."""

    offset: Floats
    gain: Floats

    @classmethod
    def at_zero(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def between_classes(cls, truth: Indices, inner: Floats) -> Self:
        """Midway between the classes' mean scores, and in units of the scores' SD."""
        deviation = inner.std(axis=0)
        return cls(_equalising(truth) @ inner, 1 / np.where(deviation > 1e-9, deviation, 1))

    def apply(self, scores: Floats) -> Floats:
        return (scores - self.offset) * self.gain


class Calibration(NamedTuple):
    """A logistic curve (a softmax with more classes) that takes the classes as equally common."""

    centre: Floats
    slope: Floats  # one number

    @classmethod
    def through(cls, truth: Indices, inner: Floats) -> Self:
        """The likeliest slope, flattened as far as the scores could have done as well by luck.

        It is held to the slope that normal scores would have, which stays finite where no sample
        is on the wrong side.
        """
        weights = _equalising(truth)
        centre, count = weights @ inner, 1 / (weights @ weights)
        logits = _logits(inner - centre)
        classes = logits.shape[1]
        logits -= logits.mean(axis=1, keepdims=True)
        own = np.eye(classes)[truth] - 1 / classes
        gap = weights @ (own * logits).sum(axis=1) * classes / (classes - 1)
        variance = weights @ np.square(logits - gap * own).sum(axis=1) / (classes - 1)
        variance = variance * count / max(count - classes, 1) + 1e-6 * gap**2
        if gap <= 1e-12 or (evidence := count * gap**2 / variance * (1 - 1 / classes)) <= LUCK:
            return cls(centre, np.array(0.0))

        def gradient(slope: float) -> float:
            return float(weights @ ((own - softmax(slope * logits, axis=1)) * logits).sum(axis=1))

        slope = gap / variance
        if gradient(slope) < 0:
            slope = brentq(gradient, 0, slope)
        return cls(centre, np.array(slope * (1 - LUCK / evidence)))

    def probabilities(self, scores: Floats, prevalence: float | None = None) -> Floats:
        """Samples x classes. `prevalence` is the share of the last of two."""
        logits = self.slope * _logits(scores - self.centre)
        if prevalence is not None:
            logits += np.log([1 - prevalence, prevalence])
        return np.asarray(softmax(logits, axis=1))


def _equalising(truth: Indices) -> Floats:
    """Weights that sum to 1, of which each class present has as much."""
    sizes = np.bincount(truth)
    return np.asarray(1 / (sizes[truth] * np.count_nonzero(sizes)))


def _logits(scores: Floats) -> Floats:
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
