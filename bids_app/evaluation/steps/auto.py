"""The default model: a weighted sum of the dense and the sparse model.

The dense model suits an effect that is spread over many features, and the sparse one an effect in
a few. Each training set weights them by how well their inner scores predict its targets. Both are
linear, so their sum is saved as a single linear model.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from bids_app.evaluation.steps.compiled.selection import Selection
from bids_app.evaluation.steps.compiled.sums import weighted_scores
from bids_app.evaluation.steps.compiled.ttest import select_without
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import linear
from bids_app.evaluation.steps.dense import dense, is_quicker_to_iterate
from bids_app.evaluation.steps.estimator import (
    Advance,
    FoldScores,
    LabellingScores,
    LinearScores,
    Trained,
    Workload,
    assemble_steps,
)
from bids_app.evaluation.steps.pattern import normalise_scores
from bids_app.evaluation.steps.sparse import mean_correlation, sparse
from bids_app.evaluation.steps.step import Step
from bids_app.evaluation.steps.training import Schedule, TrainingSet
from bids_app.networks.method import Cost
from bids_app.records.arrays import Floats

# This many standard errors are subtracted from the sparse model's inner correlation. It is the best
# of several thresholds, so it is optimistic, and a lucky sparse model harms a diffuse effect.
SPARSE_HANDICAP = 1.5

DENSE, SPARSE = range(2)  # the order of the components

# A linear model that returns its scores for each training set and, within that, each labelling.
Component = Callable[[Dataset, Schedule, Floats, Advance], list[list[LinearScores]]]


class Dense(Step):
    """The dense model alone. `Auto` adds a second component."""

    components: ClassVar[tuple[Component, ...]] = (dense,)

    def cost(self, work: Workload) -> Cost:
        n = work.samples
        n_targets = work.labellings * work.columns
        n_kernels = work.sets if work.harmonised else work.variants
        combat_per_value = 4e-9 if work.harmonised else 0
        combat_memory = 16 * n * work.features if work.harmonised else 0
        kernels = n_kernels * n * work.features * (1e-11 * n + 2e-9 + combat_per_value)
        training = work.trained * n * work.features * 6e-10 * work.columns
        overhead = work.sets * (2.5e-4 * work.draws + 3e-5 * n_targets)
        duals_memory = 16 * n * n_targets * work.sets / max(n_targets / 256, 1)

        n_fits = work.sets * (1 + work.inner) * n_targets
        if is_quicker_to_iterate(n, n_fits / work.draws / n_kernels):
            solving = n_fits * n * (3e-9 * n + 1e-6)
            solver_memory = 12 * n**2
        else:
            inverses = n_kernels * n**2 * (1.5e-10 * n + 7e-8)
            fold_blocks = n * (work.held_out + work.inner_size) ** 2 * 6e-10 + n**2 * 4e-9
            solving = inverses + work.sets * (work.draws * fold_blocks + n_targets * n**2 * 3e-10)
            solver_memory = 64 * n**2
        return Cost(
            seconds=kernels + solving + training,
            memory=solver_memory + duals_memory + combat_memory,
            serial=overhead,
        )

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[LabellingScores]:
        share = 1 / len(self.components)
        by_component = [
            component(data, schedule, labellings, lambda done: advance(done * share))
            for component in self.components
        ]
        results = []
        for labelling, targets in enumerate(labellings):
            folds = []
            for index, training in enumerate(schedule.sets):
                components = [scores[index][labelling] for scores in by_component]
                folds.append(self._blend(data, training, targets, components))
            results.append(LabellingScores(folds, unconverged=0))
        return results

    def _weigh(self, targets: Floats, components: Sequence[LinearScores]) -> tuple[Floats, float]:
        """The multipliers of the scores (components x targets), and the sparse model's share.

        `targets` is training samples x targets.
        """
        return np.ones((1, targets.shape[1])), 0

    def _blend(
        self,
        data: Dataset,
        training: TrainingSet,
        targets: Floats,
        components: Sequence[LinearScores],
    ) -> FoldScores:
        training_targets = data.unexplained(targets, training.rows).T
        multipliers, sparse_share = self._weigh(training_targets, components)
        weighted = list(zip(multipliers, components, strict=True))
        # The inner scores get the training set's intercept too. An inner fit's own intercept moves
        # away from the targets that it leaves out, which would bias their scores.
        intercept = training_targets.mean(axis=0)
        inner = intercept + sum(multiplier * scores.inner for multiplier, scores in weighted)
        test = intercept + sum(multiplier * scores.test for multiplier, scores in weighted)
        chosen = {name: value for scores in components for name, value in scores.chosen.items()}
        if len(components) > 1:
            chosen["sparse.weight"] = round(sparse_share, 3)
        train = partial(_train, data, training, components, multipliers, intercept)
        from_confounds = multipliers[DENSE] * components[DENSE].from_confounds
        return FoldScores(inner, test, train, chosen, from_confounds)


class Auto(Dense):
    components = (dense, sparse)

    def cost(self, work: Workload) -> Cost:
        dense_cost = super().cost(work)
        n_left_out = work.held_out + work.inner_size
        fitting = work.fits * (work.t_test_seconds + work.columns * (1.5e-5 + 4e-7 * n_left_out))
        weighing = work.sets * (1.5e-4 + 2e-7 * work.samples)
        return Cost(
            seconds=dense_cost.seconds + work.labellings * fitting,
            memory=dense_cost.memory,
            serial=dense_cost.serial + work.labellings * weighing,
        )

    def _weigh(self, targets: Floats, components: Sequence[LinearScores]) -> tuple[Floats, float]:
        """Each model's share is in proportion to its inner effect size, r / sqrt(1 - r^2)."""
        inner = np.stack([scores.inner for scores in components], axis=1)
        r = mean_correlation(inner, targets[:, None])
        handicaps = [0, SPARSE_HANDICAP / np.sqrt(len(targets))]
        credited_r = np.clip(r - handicaps, 0, 0.999)
        effect_sizes = credited_r / np.sqrt(1 - credited_r**2)
        if not effect_sizes.any():  # Neither model predicts anything, so use the dense one alone.
            effect_sizes[DENSE] = 1
        shares = effect_sizes / effect_sizes.sum()

        # The shares apply to scores with an SD of 1. A constant score is multiplied by 0.
        sd = inner.std(axis=0)
        scales = 1 / np.where(sd > 1e-12, sd, np.inf)
        if self.regress:
            # Predictions must be in the target's units. The dense score already is, and the sparse
            # one gets the slope of the target's regression on it.
            scales[DENSE] = 1
            scales[SPARSE] = scales[SPARSE] * r[SPARSE] * targets.std()
        return shares[:, None] * scales, float(shares[SPARSE])


def _train(
    data: Dataset,
    training: TrainingSet,
    components: Sequence[LinearScores],
    multipliers: Floats,
    intercept: Floats,
) -> Trained:
    """Add up the components' weights into one linear model."""
    weighted = zip(multipliers, components, strict=True)
    weights = np.sum(
        [multiplier[:, None] * scores.weights() for multiplier, scores in weighted], axis=0
    )
    # With no targets and a p-value of 1, this selects every feature that varies in training.
    no_targets = np.empty((0, len(data.features)))
    selection, _ = select_without(data.feature_sums(no_targets), training.held_out, 1)
    # A fitted model z-scores its features, so the weights are converted to that scale.
    rules = tuple(map(linear, weights[:, selection.indices] / selection.scale, intercept))
    pattern = _pattern(data, training, selection, weights)
    return Trained(assemble_steps(data, training, selection, rules), pattern)


def _pattern(data: Dataset, training: TrainingSet, selection: Selection, weights: Floats) -> Floats:
    """The same as `haufe`, but without making an adjusted copy of all features.

    Once the covariates are removed from the scores, a feature has the same product with them
    whether it is adjusted or not.
    """
    rows = training.rows
    selected = np.zeros(weights.shape[1], bool)
    selected[selection.indices] = True
    scores = weighted_scores(data.features, weights * selected)
    basis = selection.basis.T[rows]
    scores[rows] = normalise_scores(scores[rows] - basis @ (basis.T @ scores[rows]))
    scores[training.held_out] = 0
    return data.weighted_sums(scores.T)[:, selection.indices] * selection.scale
