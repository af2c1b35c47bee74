"""From features to scores: adjust, select, scale and classify, all learnt from training samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.steps.compiled.selection import Selection, selected_values
from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.compiled.ttest import plan_fits, select_by_t_test
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import DecisionFunction, linear
from bids_app.evaluation.steps.estimator import (
    Advance,
    FoldScores,
    LabellingScores,
    Trained,
    Workload,
    assemble_steps,
)
from bids_app.evaluation.steps.pattern import haufe
from bids_app.evaluation.steps.step import Classifier, Selector
from bids_app.evaluation.steps.training import LeftOutSamples, Schedule, TrainingSet
from bids_app.evaluation.steps.workers import score_labellings
from bids_app.networks.method import Cost
from bids_app.records.arrays import Floats, Indices


class _Fit(NamedTuple):
    selection: Selection
    points: Floats  # all samples x the selected features, adjusted and scaled
    rules: tuple[DecisionFunction, ...]
    converged: bool

    def scores(self, rows: Indices) -> Floats:
        points = self.points[rows]
        return np.column_stack([rule.score(points) for rule in self.rules])


@dataclass(frozen=True, eq=False)
class Pipeline:
    selectors: tuple[Selector, ...]
    scaled: bool
    classifier: Classifier

    def cost(self, work: Workload) -> Cost:
        n = work.samples
        n_kept = float(work.features)
        per_fit = work.t_test_seconds
        for selector in self.selectors:
            per_fit += selector.seconds(work, n_kept)
            n_kept = selector.expected_kept(work, n_kept)
        per_fit += 1e-9 * n * n_kept + work.columns * self.classifier.seconds(work, n_kept)
        n_copied = n_kept
        if work.harmonised:
            per_fit += n * work.features * 6e-9
            n_copied = work.features

        n_fits = work.fits * work.labellings
        python_fits = work.trained
        if work.harmonised or not all(step.compiled for step in (*self.selectors, self.classifier)):
            python_fits += n_fits
        summing = work.labellings * 5e-10 * n * work.features
        return Cost(
            seconds=n_fits * per_fit + work.trained * 3 * per_fit + summing,
            memory=n * (4 * work.features + work.workers * (24 * n_copied + 8 * min(n, n_kept))),
            serial=2e-4 * python_fits + 2e-3 * work.variants,
        )

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[LabellingScores]:
        _, entries = schedule.fits
        min_fits_per_task = 1
        if not self.selectors and data.nuisance.sites is None:
            min_fits_per_task = self.classifier.fits_at_once(*data.features.shape)
        results = []
        for sums, scores, unconverged in score_labellings(
            self._score, data, schedule, labellings, advance, min_fits_per_task
        ):
            folds = []
            for training, (inner, test) in zip(schedule.sets, entries, strict=True):
                train = partial(self._train, data, sums, training)
                folds.append(FoldScores(scores[inner], scores[test], train, chosen={}))
            results.append(LabellingScores(folds, unconverged))
        return results

    @property
    def _max_p(self) -> float:
        return min((selector.max_p for selector in self.selectors), default=1)

    @property
    def _penalties(self) -> tuple[float, float]:
        return max((selector.penalties for selector in self.selectors), default=(0.0, 0.0))

    def _transposed_for_lasso(self, data: Dataset, sums: FeatureSums) -> FeatureSums:
        """Add the transposed features, but only for a lasso, since they double the memory."""
        l1, _ = self._penalties
        return sums._replace(transposed=data.transposed) if l1 else sums

    def _score(
        self, data: Dataset, sums: FeatureSums, left_out: LeftOutSamples
    ) -> tuple[Floats, int]:
        """The scores (entries of `left_out` x targets), and how many fits did not converge."""
        if not len(left_out.rows):
            return np.empty((0, len(sums.targets))), 0
        if data.nuisance.sites is not None:
            return self._score_with_combat(data, sums.targets, left_out)
        sums = self._transposed_for_lasso(data, sums)
        if all(selector.compiled for selector in self.selectors):
            shortcut = self.classifier.score_many_fits(
                sums, left_out, self._max_p, self._penalties, self.scaled
            )
            if shortcut is not None:
                return shortcut
        scores = []
        unconverged = 0
        for rows, fit in zip(left_out.each(), self._fit_each(sums, left_out), strict=True):
            scores.append(fit.scores(rows))
            if not fit.converged:
                unconverged += 1
        return np.concatenate(scores), unconverged

    def _score_with_combat(
        self, data: Dataset, targets: Floats, left_out: LeftOutSamples
    ) -> tuple[Floats, int]:
        """Each fit's ComBat changes every feature, so the fits cannot share their sums."""
        scores = []
        unconverged = 0
        for rows in left_out.each():
            harmonised = data.harmonised(np.delete(np.arange(len(data.features)), rows))
            fit_scores, fit_unconverged = self._score(
                harmonised, harmonised.feature_sums(targets), LeftOutSamples.of_one_fit(rows)
            )
            scores.append(fit_scores)
            unconverged += fit_unconverged
        return np.concatenate(scores), unconverged

    def _train(self, data: Dataset, sums: FeatureSums, training: TrainingSet) -> Trained:
        if data.nuisance.sites is not None:
            data = data.harmonised(training.rows)
            sums = data.feature_sums(sums.targets)
        sums = self._transposed_for_lasso(data, sums)
        fit = next(self._fit_each(sums, LeftOutSamples.of_one_fit(training.held_out)))
        training_scores = fit.scores(training.rows)
        pattern = haufe(fit.points[training.rows], training_scores)
        return Trained(assemble_steps(data, training, fit.selection, fit.rules), pattern)

    def _fit_each(self, sums: FeatureSums, left_out: LeftOutSamples) -> Iterator[_Fit]:
        plan = plan_fits(sums, left_out, self._max_p)
        warm_start = np.zeros_like(sums.target_products)
        for fit in range(left_out.n_fits):
            selection, in_training = select_by_t_test(sums, plan, fit)
            converged = True
            for selector in self.selectors:
                if len(selection.indices):
                    selection, solved = selector.select(sums, selection, in_training, warm_start)
                    converged &= solved
            if not self.scaled:
                selection.scale[:] = 1
            points = selected_values(sums, selection)
            training_points = points[in_training > 0]
            rules = []
            for target in sums.targets[:, in_training > 0]:
                if len(selection.indices) and np.ptp(target):
                    rule, solved = self.classifier.fit(training_points, target)
                    converged &= solved
                else:  # There is nothing to learn, so every sample gets the same score.
                    constant = target.mean() if sums.regress else 0.0
                    rule = linear(np.zeros(len(selection.indices)), constant)
                rules.append(rule)
            yield _Fit(selection, points, tuple(rules), converged)
