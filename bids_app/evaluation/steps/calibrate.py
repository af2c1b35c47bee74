"""Turns decision values into classes and probabilities, using a training set's inner scores.

Scores are samples x 1 for two classes, and samples x classes for more.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from bids_app.records.arrays import Floats, Indices

# The squared z that inner scores exceed by chance one time in twenty. It is 1.645 squared, and
# then doubled because the folds share their training samples.
CHANCE_Z_SQUARED = 5.4


class Threshold(NamedTuple):
    """Maps a score to (score - offset) * gain, so that 0 separates the classes."""

    offset: Floats
    gain: Floats

    @classmethod
    def at_zero(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def between_classes(cls, truth: Indices, inner: Floats) -> Self:
        """Cut midway between the classes' mean scores, and scale the scores to an SD of 1."""
        sd = inner.std(axis=0)
        return cls(_balanced_weights(truth) @ inner, 1 / np.where(sd > 1e-9, sd, 1))

    def apply(self, scores: Floats) -> Floats:
        return (scores - self.offset) * self.gain


class Calibration(NamedTuple):
    """A logistic curve, or a softmax for more classes, that assumes equally common classes."""

    centre: Floats
    slope: Floats  # a single number

    @classmethod
    def through(cls, truth: Indices, inner: Floats) -> Self:
        """Fit the slope by maximum likelihood, and shrink it by what chance could account for.

        The slope is capped at that of normally distributed scores, which is finite even if the
        classes are perfectly separated.
        """
        weights = _balanced_weights(truth)
        effective_n = 1 / (weights @ weights)
        centre = weights @ inner
        logits = _logits(inner - centre)
        logits -= logits.mean(axis=1, keepdims=True)
        n_classes = logits.shape[1]
        centred_one_hot = np.eye(n_classes)[truth] - 1 / n_classes

        # Model the logits as `gap` higher for the true class than for the others, plus noise.
        gap = weights @ (centred_one_hot * logits).sum(axis=1) * n_classes / (n_classes - 1)
        if gap <= 1e-12:
            return cls(centre, np.array(0.0))
        noise = logits - gap * centred_one_hot
        variance = weights @ np.square(noise).sum(axis=1) / (n_classes - 1)
        variance = variance * effective_n / max(effective_n - n_classes, 1) + 1e-6 * gap**2
        z_squared = effective_n * gap**2 / variance * (1 - 1 / n_classes)
        if z_squared <= CHANCE_Z_SQUARED:
            return cls(centre, np.array(0.0))

        def likelihood_gradient(slope: float) -> float:
            residuals = centred_one_hot - softmax(slope * logits, axis=1)
            return float(weights @ (residuals * logits).sum(axis=1))

        slope = gap / variance
        if likelihood_gradient(slope) < 0:
            slope = brentq(likelihood_gradient, 0, slope)
        return cls(centre, np.array(slope * (1 - CHANCE_Z_SQUARED / z_squared)))

    def probabilities(self, scores: Floats, prevalence: float | None = None) -> Floats:
        """Samples x classes. With two classes, `prevalence` is the share of the second."""
        logits = self.slope * _logits(scores - self.centre)
        if prevalence is not None:
            logits += np.log([1 - prevalence, prevalence])
        return np.asarray(softmax(logits, axis=1))


def _balanced_weights(truth: Indices) -> Floats:
    """Sample weights that sum to 1, with the same total for each class that is present."""
    sizes = np.bincount(truth)
    return np.asarray(1 / (sizes[truth] * np.count_nonzero(sizes)))


def _logits(scores: Floats) -> Floats:
    """A column for each class. The single score of two classes is split evenly between them."""
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
