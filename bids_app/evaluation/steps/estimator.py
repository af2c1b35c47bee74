"""What the nested search asks of a model, and what a fitted one is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bids_app.evaluation.steps.adjust import Adjustment
from bids_app.evaluation.steps.compiled.screen import Selection
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import DecisionFunction
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.evaluation.steps.training import Schedule, TrainingSet
from bids_app.networks.method import Cost
from bids_app.records.arrays import Floats, Indices
from bids_app.records.parameter import Point

Advance = Callable[[float], None]


@dataclass(frozen=True, eq=False)
class FittedSteps:
    """Features to scores, as plain arrays."""

    adjustment: Adjustment | None
    features: Indices
    mean: Floats
    scale: Floats
    rules: tuple[DecisionFunction, ...]  # one for each column of scores

    def scores(self, rows: Floats, nuisance: Nuisance) -> Floats:
        if self.adjustment:
            rows = self.adjustment.apply(rows, *nuisance)
        points = ((rows[:, self.features] - self.mean) * self.scale).astype(np.float32)
        return np.column_stack([rule.score(points) for rule in self.rules])


class Trained(NamedTuple):
    fit: FittedSteps
    pattern: Floats  # columns x the fit's features: their correlation with the training scores


class FoldScores(NamedTuple):
    """Decision values from one training set, samples x columns."""

    inner: Floats  # of its own rows, each from the inner fold that left it out; perhaps none
    test: Floats  # of the samples held out
    train: Callable[[], Trained]  # gives the model behind `test`; only winners are asked
    chosen: Point  # what the estimator tuned by itself


class LinearScores(NamedTuple):
    """The same for a part of a linear model, without its intercept."""

    inner: Floats
    test: Floats
    weights: Callable[[], Floats]  # columns x features, once those are adjusted and centred
    chosen: Point


class Validation(NamedTuple):
    scores: list[FoldScores]  # for each training set
    unconverged: int


class Workload(NamedTuple):
    """What an estimator will be asked to do, for the forecast."""

    samples: int
    features: int
    columns: int
    covariates: int
    harmonised: bool
    variants: int  # of the features, which share no work
    sets: int
    held_out: int  # samples, of each set
    inner: int  # folds in each set; perhaps none
    fits: float  # distinct ones, outer and inner
    labellings: float
    draws: float  # of the folds: one, or one for each labelling
    trained: float  # the sets in which it can expect to take the lead
    workers: int

    @property
    def inner_size(self) -> float:
        return (self.samples - self.held_out) / self.inner if self.inner else 0

    @property
    def coldness(self) -> float:
        """Of a solver's work, what a start from the last fit leaves."""
        return float(min(2 * (self.held_out + self.inner_size) / self.samples, 1) ** 0.3)

    @property
    def screening(self) -> float:
        """Seconds for one fit's t-test, which goes through the samples that it leaves out."""
        terms = 2 + self.columns + self.covariates
        return self.features * terms * (1.2e-9 + 1e-10 * (self.held_out + self.inner_size))


class Estimator(Protocol):
    def cost(self, work: Workload) -> Cost:
        """Roughly what `cross_validate` and training the winners will take."""

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[Validation]:
        """Score every training set under each labelling, advancing by 1 in all.

        `labellings` is labellings x columns x samples. A column holds -1 and +1 for one class
        against the rest, or a regression's numbers.
        """


def as_fit(
    data: Dataset, training: TrainingSet, selection: Selection, rules: tuple[DecisionFunction, ...]
) -> FittedSteps:
    """A model that can treat new samples as the selection treated these."""
    adjustment, covariates = data.adjustment, data.nuisance.covariates[training.rows]
    if covariates.size:
        slopes = np.zeros((covariates.shape[1], data.features.shape[1]))
        slopes[:, selection.features] = selection.whitening.T @ selection.slopes
        centre = covariates.mean(axis=0)
        adjustment = (adjustment or Adjustment.idle(centre, slopes.shape[1])).then(centre, slopes)
    return FittedSteps(adjustment, selection.features, selection.mean, selection.scale, rules)
