"""The scores that the training people got while they were held out, in summary.

New scores are held against these: to adapt the model, to notice a shifted cohort, and to say how
uncertain a prediction is. Scores are samples x columns, and `truth` is class indices or numbers.
"""

from typing import NamedTuple, Self

import numpy as np

from bids_app.evaluation.steps.calibrate import Calibration
from bids_app.records.arrays import AnyArray, Floats
from bids_app.records.card import QUANTILES
from bids_app.scoring.bootstrap import WIDENING

# A cohort's mean score may pass the outermost class's by this share of the classes' range, since
# the final model had more training than those that held people out, and by some standard errors.
RANGE_ALLOWANCE = 0.15
STANDARD_ERRORS = 2.5
DRAWS = 400
Z_95 = 1.96


class HeldOutScores(NamedTuple):
    levels: Floats  # each class's index; for a number, its lowest and highest value
    means: Floats  # levels x columns. For a number they lie on a regression line.
    sd: Floats  # by column, about those means
    n_people: Floats  # a single number
    quantiles: Floats  # classes x columns x QUANTILES; for a number, 1 x 1 of the targets
    rms_error: Floats  # a single number; for a number only

    @classmethod
    def of_classes(
        cls, truth: AnyArray, scores: Floats, weights: Floats | None, n_people: int
    ) -> Self:
        levels = np.arange(truth.max() + 1)
        in_class = truth == levels[:, None]
        membership = in_class * (1.0 if weights is None else weights)
        means = membership @ centred(scores) / membership.sum(axis=1, keepdims=True)
        sd = np.sqrt(np.square(centred(scores) - means[truth]).mean(axis=0))
        quantiles = np.array([np.quantile(scores[rows], QUANTILES, axis=0).T for rows in in_class])
        return cls(levels.astype(float), means, sd, np.array(n_people), quantiles, np.array(0.0))

    @classmethod
    def of_number(cls, truth: Floats, scores: Floats, n_people: int) -> Self:
        line = np.polynomial.Polynomial.fit(truth, scores[:, 0], 1)
        levels = np.array([truth.min(), truth.max()])
        return cls(
            levels=levels,
            means=line(levels)[:, None],
            sd=np.std(scores - line(truth)[:, None], axis=0),
            n_people=np.array(n_people),
            quantiles=np.quantile(truth, QUANTILES)[None, None],
            rms_error=np.sqrt(np.square(scores[:, 0] - truth).mean()),
        )

    @property
    def error(self) -> Floats:
        """By column, the standard error of where the training scores lie."""
        return np.asarray(WIDENING * self.sd / np.sqrt(self.n_people))

    def residuals(self, truth: AnyArray, scores: Floats) -> Floats:
        """The scores, less the training people's mean for the same label."""
        if len(self.levels) > 2:
            return np.asarray(centred(scores) - self.means[truth])
        low, high = self.levels
        share = (truth[:, None] - low) / (high - low)
        return np.asarray(scores - self.means[0] - share * (self.means[1] - self.means[0]))

    def no_mix_explains(self, scores: Floats, offset_error: Floats) -> bool:
        """Whether these people's mean score lies beyond that of every class."""
        scores = centred(scores)
        mean = scores.mean(axis=0)
        lowest, highest = self.means.min(axis=0), self.means.max(axis=0)
        sd = np.maximum(self.sd, scores.std(axis=0, ddof=1))
        error = np.sqrt(sd**2 / len(scores) + self.error**2 + offset_error**2)
        allowed = RANGE_ALLOWANCE * (highest - lowest) + STANDARD_ERRORS * error
        return bool((np.maximum(lowest - mean, mean - highest) > allowed + 1e-6).any())

    def number_interval(self, scores: Floats, offset_errors: Floats) -> Floats:
        """Samples x 2: where 95% of true values lie, to judge by the held-out errors."""
        return np.asarray(scores + Z_95 * np.hypot(self.rms_error, offset_errors) * [-1, 1])

    def probability_interval(
        self,
        scores: Floats,
        offset_errors: Floats,
        calibration: Calibration,
        prevalence: float | None,
    ) -> Floats:
        """Samples x 2, for the positive class or else the predicted one.

        It covers what the numbers of training and reference people leave unknown: the slope of the
        probability curve, and where its middle lies.
        """
        n_columns = scores.shape[1]
        n_classes = len(self.levels)
        random = np.random.default_rng(0)
        # As in `Calibration`, the slope is a gap between the classes over a variance within them.
        variance = np.square(self.sd).sum() / (2 if n_columns == 1 else n_classes - 1)
        gap_error = (max(variance, 1e-12) * (1 - 1 / n_classes) * self.n_people) ** -0.5
        slope_error = WIDENING * np.hypot(gap_error, calibration.slope * (2 / self.n_people) ** 0.5)
        slopes = np.maximum(random.normal(calibration.slope, slope_error, (DRAWS, 1)), 0)
        curves = calibration._replace(slope=slopes)
        noise = random.standard_normal((DRAWS, n_columns))
        bounds = []
        for score, offset_error in zip(scores, offset_errors, strict=True):
            drawn = score + noise * np.hypot(self.error, offset_error)
            shown = 1 if n_columns == 1 else score.argmax()
            probabilities = curves.probabilities(drawn, prevalence)[:, shown]
            bounds.append(np.quantile(probabilities, [0.025, 0.975]))
        return np.array(bounds)


def centred(scores: Floats) -> Floats:
    """With three classes or more, only the differences between a sample's scores matter."""
    return scores if scores.shape[1] == 1 else scores - scores.mean(axis=1, keepdims=True)
