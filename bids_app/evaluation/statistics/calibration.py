"""Whether predicted probabilities mean what they say.

Scans count by their `weight`, and the classes are then made as common as the probabilities assume:
equally common, or as `--prevalence` says.

- `observed_reweighted`: the share of a class among the scans in one bin of its probability.
- `overconfidence`: the mean probability of each scan's likeliest class, less how often that class
  is the true one. It is positive if the probabilities are too extreme.
- `probability_bias`: a class's mean probability, less its assumed prevalence.

The two shares have Wilson's interval, and the bias a normal one. Each counts a participant or a
group once, however many scans and repeats they have, and is widened as the metrics' intervals are.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from bids_app.evaluation.statistics.predictions import Predictions, concatenate
from bids_app.records.arrays import Floats, Mask
from bids_app.scoring.bootstrap import TAIL
from bids_app.scoring.ratios import effective_size

N_BINS = 10


class Estimate(NamedTuple):
    value: float = np.nan
    low: float = np.nan
    high: float = np.nan


@dataclass(frozen=True, eq=False)
class Reliability:
    """One method's probabilities, pooled over its repeats."""

    pooled: Predictions  # those that have weight and a probability
    n_repeats: int
    priors: Floats
    weights: Floats  # each class's add up to its prior
    z: float  # standard errors from an estimate to its bound

    @classmethod
    def of(cls, repeats: Sequence[Predictions], prevalence: float | None, widening: float) -> Self:
        pooled = concatenate(repeats)
        has_probabilities = not np.isnan(pooled.probabilities[pooled.weight > 0]).any()
        pooled = pooled[(pooled.weight > 0) & has_probabilities]
        priors = np.full(pooled.n_classes, 1 / pooled.n_classes)
        if prevalence:
            priors = np.array([1 - prevalence, prevalence])
        class_weights = np.bincount(pooled.truth, pooled.weight)
        weights = pooled.weight * priors[pooled.truth] / class_weights[pooled.truth]
        return cls(pooled, len(repeats), priors, weights, widening * float(ndtri(1 - TAIL)))

    def bins(self, classes: Sequence[str]) -> Iterator[tuple[object, ...]]:
        """The rows of the `calibration` table."""
        pooled = self.pooled
        for index in pooled.averaged_classes:
            probabilities = pooled.probabilities[:, index]
            in_class = (pooled.truth == index).astype(float)
            bins = np.minimum(probabilities * N_BINS, N_BINS - 1).astype(int)
            for number in np.unique(bins):
                in_bin = bins == number
                weights = pooled.weight[in_bin]
                yield (
                    classes[index],
                    number / N_BINS,
                    (number + 1) / N_BINS,
                    weights.sum() / self.n_repeats,
                    np.average(probabilities[in_bin], weights=weights),
                    np.average(in_class[in_bin], weights=weights),
                    *self._share(in_class, in_bin),
                )

    def overconfidence(self) -> Estimate:
        if not self._has_every_class:
            return Estimate()
        probabilities = self.pooled.probabilities
        confidence = probabilities.max(axis=1)
        # Classes that tie for the lead share the credit, so that pure guessing is calibrated.
        is_likeliest = np.isclose(probabilities, confidence[:, None])
        right = is_likeliest[np.arange(len(confidence)), self.pooled.truth] / is_likeliest.sum(1)
        claimed = float(self.weights @ confidence)
        achieved = self._share(right, np.ones(len(right), bool))
        return Estimate(claimed - achieved.value, claimed - achieved.high, claimed - achieved.low)

    def bias(self, index: int) -> Estimate:
        if not self._has_every_class:
            return Estimate()
        truth = self.pooled.truth
        probabilities = self.pooled.probabilities[:, index]
        class_means = np.bincount(truth, self.weights * probabilities) / self.priors
        # The classes' shares are fixed by the weights, so only the spread within them counts.
        by_unit = np.bincount(self.pooled.unit, self.weights * (probabilities - class_means[truth]))
        margin = self.z * float(np.linalg.norm(by_unit))
        bias = float(self.priors @ class_means - self.priors[index])
        return Estimate(bias, bias - margin, bias + margin)

    @property
    def _has_every_class(self) -> bool:
        return len(np.unique(self.pooled.truth)) == self.pooled.n_classes

    def _share(self, outcomes: Floats, rows: Mask) -> Estimate:
        """With Wilson's interval. Unlike a bootstrap's, it is wide where few people all agree."""
        share = float(np.average(outcomes[rows], weights=self.weights[rows]))
        share = min(share, 1)
        unit_weights = np.bincount(self.pooled.unit[rows], self.weights[rows])
        n_units = effective_size(np.asarray(unit_weights, float))
        pull = self.z**2 / n_units
        centre = (share + pull / 2) / (1 + pull)
        margin = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
        return Estimate(share, max(centre - margin, 0), min(centre + margin, 1))
