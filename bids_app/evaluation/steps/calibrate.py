"""Turns decision values into classes and probabilities, using a training set's inner scores.

Scores are samples x 1 for two classes, and samples x classes for more.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_softmax, softmax

from bids_app.evaluation.steps.discriminant import fit_discriminant
from bids_app.records.arrays import Floats, Indices

# The squared z that inner scores exceed by chance one time in twenty. It is 1.645 squared, and
# then doubled because the folds share their training samples.
CHANCE_Z_SQUARED = 5.4


class Threshold(NamedTuple):
    """Maps a score to (score - offset) * gain, so that 0 separates two classes.

    With a `discriminant`, the scores become each class's log probability, measured from chance.
    """

    offset: Floats
    gain: Floats
    discriminant: Floats = np.empty(0)

    @classmethod
    def at_zero(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns))

    @classmethod
    def between_classes(cls, truth: Indices, inner: Floats, weights: Floats | None) -> Self:
        """Cut midway between two classes' mean scores, and scale the scores to an SD of 1."""
        weights = _balanced_weights(truth, weights)
        offset = weights @ inner
        if inner.shape[1] > 1:
            discriminant = fit_discriminant(truth, inner - offset, weights)
            return cls(offset, np.ones_like(offset), discriminant)
        sd = inner.std(axis=0)
        return cls(offset, 1 / np.where(sd > 1e-9, sd, 1))

    def apply(self, scores: Floats) -> Floats:
        scores = scores - self.offset
        if self.discriminant.size:
            logits = scores @ self.discriminant[:-1] + self.discriminant[-1]
            scores = log_softmax(logits, axis=1) + np.log(logits.shape[1])
        return scores * self.gain


class Calibration(NamedTuple):
    """A logistic curve, or a softmax for more classes, that assumes equally common classes."""

    centre: Floats
    slope: Floats  # a single number

    @classmethod
    def through(cls, truth: Indices, inner: Floats, weights: Floats | None, is_cut: bool) -> Self:
        """Fit the slope by maximum likelihood, and shrink it by what chance could account for.

        The slope is capped at that of normally distributed scores, which is finite even if the
        classes are perfectly separated. Scores that a threshold has cut are not moved again.
        """
        weights = _balanced_weights(truth, weights)
        effective_n = 1 / (weights @ weights)
        centre = np.zeros(inner.shape[1]) if is_cut else weights @ inner
        logits = _logits(inner - centre)
        logits -= logits.mean(axis=1, keepdims=True)
        n_classes = logits.shape[1]
        centred_one_hot = np.eye(n_classes)[truth] - 1 / n_classes

        # On average, the true class's logit is `gap` above the others'.
        gap = weights @ (centred_one_hot * logits).sum(axis=1) * n_classes / (n_classes - 1)
        if gap <= 1e-12:
            return cls(centre, np.array(0.0))
        membership = (truth == np.arange(n_classes)[:, None]) * weights * n_classes
        noise = logits - (membership @ logits)[truth]
        variance = weights @ np.square(noise).sum(axis=1) / (n_classes - 1)
        variance = variance * effective_n / max(effective_n - n_classes, 1) + 1e-6 * gap**2
        z_squared = effective_n * gap**2 / variance * (1 - 1 / n_classes)
        chance = CHANCE_Z_SQUARED * (n_classes - 1)  # a discriminant fits more of the noise
        if z_squared <= chance:
            return cls(centre, np.array(0.0))

        def likelihood_gradient(slope: float) -> float:
            residuals = centred_one_hot - softmax(slope * logits, axis=1)
            return float(weights @ (residuals * logits).sum(axis=1))

        slope = gap / variance
        if likelihood_gradient(slope) < 0:
            slope = brentq(likelihood_gradient, 0, slope)
        return cls(centre, np.array(slope * (1 - chance / z_squared)))

    def probabilities(self, scores: Floats, prevalence: float | None = None) -> Floats:
        """Samples x classes. With two classes, `prevalence` is the share of the second."""
        logits = self.slope * _logits(scores - self.centre)
        if prevalence is not None:
            logits += np.log([1 - prevalence, prevalence])
        return np.asarray(softmax(logits, axis=1))


def _balanced_weights(truth: Indices, weights: Floats | None) -> Floats:
    """Sample weights that sum to 1, with the same total for each class that is present."""
    if weights is None:
        weights = np.ones(len(truth))
    totals = np.bincount(truth, weights)
    return np.asarray(weights / (totals[truth] * np.count_nonzero(totals)))


def _logits(scores: Floats) -> Floats:
    """A column for each class. The single score of two classes is split evenly between them."""
    return scores * [-0.5, 0.5] if scores.shape[1] == 1 else scores
