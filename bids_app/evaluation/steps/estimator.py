"""What the nested search asks of a model, and what a fitted model consists of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from bids_app.evaluation.steps.adjust import Adjustment
from bids_app.evaluation.steps.compiled.selection import Selection
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import DecisionFunction
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.evaluation.steps.training import Schedule, TrainingSet
from bids_app.networks.method import Cost
from bids_app.records.arrays import Floats, Indices
from bids_app.records.parameter import Point

Advance = Callable[[float], None]  # moves a progress bar on by this share of the work


@dataclass(frozen=True, eq=False)
class FittedSteps:
    """A fitted model from features to scores, held as plain arrays."""

    adjustment: Adjustment | None
    features: Indices  # the selected columns
    mean: Floats
    scale: Floats
    rules: tuple[DecisionFunction, ...]  # one for each target

    def scores(self, rows: Floats, nuisance: Nuisance) -> Floats:
        """Samples x targets, given all features of those samples."""
        points = self.standardised(rows, nuisance)
        return np.column_stack([rule.score(points) for rule in self.rules])

    def standardised(self, rows: Floats, nuisance: Nuisance) -> Floats:
        """The selected features, as the decision functions get them."""
        if self.adjustment:
            rows = self.adjustment.apply(rows, *nuisance)
        return ((rows[:, self.features] - self.mean) * self.scale).astype(np.float32)


class Trained(NamedTuple):
    fit: FittedSteps
    pattern: Floats  # targets x selected features: their correlation with the training scores


class FoldScores(NamedTuple):
    """The decision values of one training set. Arrays are samples x targets."""

    inner: Floats  # of its rows, each from the inner fold that left it out; may be empty
    test: Floats  # of the samples that it holds out
    train: Callable[[], Trained]  # fits the model behind `test`; called only for the winners
    chosen: Point  # the parameters that the estimator tuned by itself
    # The part of `test` that a numeric target's confounds account for, if the estimator can tell.
    from_confounds: Floats | float = 0


class LinearScores(NamedTuple):
    """Like `FoldScores`, for one component of a linear model and without an intercept."""

    inner: Floats
    test: Floats
    weights: Callable[[], Floats]  # targets x features, for the adjusted and centred features
    chosen: Point
    from_confounds: Floats | float = 0


class LabellingScores(NamedTuple):
    """The scores of all training sets of a schedule, under one labelling."""

    scores: list[FoldScores]
    unconverged: int  # the number of fits that did not converge


class Workload(NamedTuple):
    """The size of an estimator's job, from which its time and memory are forecast."""

    samples: int
    features: int
    columns: int  # of scores, which is the number of targets
    covariates: int
    harmonised: bool
    variants: int  # versions of the features, which share no work
    sets: int  # training sets
    held_out: int  # samples that each training set holds out
    inner: int  # inner folds of each training set; may be 0
    fits: float  # distinct fits, outer and inner
    labellings: float
    draws: float  # how often the folds are drawn: once, or once for each labelling
    trained: float  # training sets in which the estimator is expected to lead, and so be trained
    workers: int

    @property
    def inner_size(self) -> float:
        """The number of samples in an inner fold."""
        return (self.samples - self.held_out) / self.inner if self.inner else 0

    @property
    def warm_start_fraction(self) -> float:
        """The fraction of a solver's work that remains when it starts from the previous fit."""
        changed = 2 * (self.held_out + self.inner_size) / self.samples
        return float(min(changed, 1) ** 0.3)

    @property
    def t_test_seconds(self) -> float:
        """The time of one fit's t-test, which reads only the samples that the fit leaves out."""
        n_sums = 2 + self.columns + self.covariates
        return self.features * n_sums * (6e-10 + 5e-11 * (self.held_out + self.inner_size))


class Estimator(Protocol):
    def cost(self, work: Workload) -> Cost:
        """Roughly what `cross_validate` and training the winners will take."""

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[LabellingScores]:
        """Score every training set under each labelling. The calls of `advance` add up to 1.

        `labellings` is labellings x targets x samples.
        """


def assemble_steps(
    data: Dataset, training: TrainingSet, selection: Selection, rules: tuple[DecisionFunction, ...]
) -> FittedSteps:
    """A model that adjusts, selects and scales new samples as `selection` did the training set."""
    adjustment = data.adjustment
    covariates = data.nuisance.covariates[training.rows]
    if covariates.size:
        n_features = data.features.shape[1]
        centre = covariates.mean(axis=0)
        slopes = np.zeros((len(centre), n_features))
        slopes[:, selection.indices] = selection.whitening.T @ selection.slopes
        if adjustment is None:
            adjustment = Adjustment.identity(centre, n_features)
        adjustment = adjustment.followed_by_regression(centre, slopes)
    return FittedSteps(adjustment, selection.indices, selection.mean, selection.scale, rules)
