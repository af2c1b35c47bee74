"""The default model: the dense and the sparse one, weighed by their inner predictions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from bids_app.evaluation.steps.compiled.screen import prepare, screen
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import linear
from bids_app.evaluation.steps.dense import dense
from bids_app.evaluation.steps.estimator import (
    Advance,
    FoldScores,
    LinearScores,
    Trained,
    Validation,
    Workload,
    as_fit,
)
from bids_app.evaluation.steps.pattern import unit_scores
from bids_app.evaluation.steps.sparse import correlation, sparse
from bids_app.evaluation.steps.step import Step
from bids_app.evaluation.steps.training import Schedule, Splits, TrainingSet
from bids_app.networks.method import Cost
from bids_app.records.arrays import Floats

# In standard errors of a correlation. The sparse model is the best of several, and a lucky one
# does harm where the effect is diffuse, so it earns weight only for what it shows beyond this.
HANDICAP = 1.5

Part = Callable[[Dataset, Schedule, Floats, Advance], list[list[LinearScores]]]


class Dense(Step):
    """The dense model alone."""

    parts: ClassVar[tuple[Part, ...]] = (dense,)

    def cost(self, work: Workload) -> Cost:
        n, width, labellings = work.samples, work.features, work.labellings * work.columns
        kernels = work.sets if work.harmonised else work.variants
        products = kernels * n * width * (3.5e-11 * n + 2e-9 + 9e-9 * work.harmonised)
        blocks = n**2 * (2.5e-8 + 1.5e-10 * (2 * work.held_out + work.inner_size))
        solving = work.sets * (work.draws * blocks + labellings * n * (3e-10 * n + 4e-7))
        training = work.trained * n * width * 1.2e-9 * work.columns
        serial = kernels * n**2 * (1.5e-10 * n + 6e-8) + work.sets * (
            1.5e-3 * work.draws + 5e-5 * labellings
        )
        duals = 16 * n * labellings * work.sets / max(labellings / 256, 1)
        memory = 24 * n**2 + duals + 16 * n * width * work.harmonised
        return Cost(products + solving + training, memory, serial)

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[Validation]:
        share = 1 / len(self.parts)
        found = [
            part(data, schedule, labellings, lambda done: advance(done * share))
            for part in self.parts
        ]
        validations = [Validation([], 0) for _ in labellings]
        for training, *parts in zip(schedule.sets, *found, strict=True):
            for validation, targets, *scores in zip(validations, labellings, *parts, strict=True):
                validation.scores.append(self._blend(data, training, targets, scores))
        return validations

    def _weigh(self, targets: Floats, parts: Sequence[LinearScores]) -> tuple[Floats, float]:
        """What each part's columns are multiplied by, and the sparse model's share."""
        return np.ones((1, targets.shape[1])), 0

    def _blend(
        self, data: Dataset, training: TrainingSet, targets: Floats, parts: Sequence[LinearScores]
    ) -> FoldScores:
        known = targets[:, training.rows].T
        (gains, share), level = self._weigh(known, parts), known.mean(axis=0)
        # Inner scores get this intercept too. Their own would move against whoever is left out.
        inner = level + sum(gain * part.inner for gain, part in zip(gains, parts, strict=True))
        test = level + sum(gain * part.test for gain, part in zip(gains, parts, strict=True))
        chosen = {key: value for part in parts for key, value in part.chosen.items()}
        if len(parts) > 1:
            chosen["sparse.weight"] = round(share, 3)
        return FoldScores(inner, test, partial(_train, data, training, parts, gains, level), chosen)


class Auto(Dense):
    parts = (dense, sparse)

    def cost(self, work: Workload) -> Cost:
        alone, scored = super().cost(work), work.held_out + work.inner_size
        fitting = work.fits * (work.screening + work.columns * (1.5e-5 + 4e-7 * scored))
        weighing = work.sets * (2e-4 + 3e-7 * work.samples)
        return Cost(
            alone.seconds + work.labellings * fitting,
            alone.memory,
            alone.serial + work.labellings * weighing,
        )

    def _weigh(self, targets: Floats, parts: Sequence[LinearScores]) -> tuple[Floats, float]:
        """Each counts as its inner effect size, r / sqrt(1 - r^2); failing both, the dense."""
        inner = np.stack([part.inner for part in parts], axis=1)
        r = correlation(inner, targets[:, None])
        earned = np.clip(r - [0, HANDICAP / np.sqrt(len(targets))], 0, 0.999)
        sizes = earned / np.sqrt(1 - earned**2)
        shares = sizes / sizes.sum() if sizes.any() else np.array([1.0, 0.0])
        units = 1 / np.where(inner.std(axis=0) > 1e-12, inner.std(axis=0), np.inf)
        if self.regress:  # the dense score is in the target's units, and the sparse one must be
            units[0], units[1] = 1, units[1] * r[1] * targets.std()
        return shares[:, None] * units, float(shares[1])


def _train(
    data: Dataset,
    training: TrainingSet,
    parts: Sequence[LinearScores],
    gains: Floats,
    level: Floats,
) -> Trained:
    weights = np.sum(
        [gain[:, None] * part.weights() for gain, part in zip(gains, parts, strict=True)], axis=0
    )
    table = data.table(np.empty((0, len(data.features))))
    selection, _ = screen(table, prepare(table, *Splits.of(training.held_out), 1), 0)
    rules = tuple(map(linear, weights[:, selection.features] / selection.scale, level))
    # Scores that are clear of the covariates need no adjusted copy of the features for a pattern.
    rows, weights = training.rows, weights * np.bincount(selection.features, None, len(weights.T))
    scores, basis = np.einsum("ij,kj->ik", data.features, weights), selection.basis.T[rows]
    scores[rows] = unit_scores(scores[rows] - basis @ (basis.T @ scores[rows]))
    scores[training.held_out] = 0
    pattern = data.table(scores.T).products[:, selection.features] * selection.scale
    return Trained(as_fit(data, training, selection, rules), pattern)
