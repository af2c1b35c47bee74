"""Features to scores: adjust, select, scale and classify, all learnt from training samples."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from bids_app.evaluation.steps.compiled.screen import Selection, Table, points_of, prepare, screen
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import DecisionFunction, linear
from bids_app.evaluation.steps.estimator import (
    Advance,
    FoldScores,
    Trained,
    Validation,
    Workload,
    as_fit,
)
from bids_app.evaluation.steps.pattern import haufe
from bids_app.evaluation.steps.step import Classifier, Selector
from bids_app.evaluation.steps.training import Schedule, Splits, TrainingSet
from bids_app.evaluation.steps.workers import score_labellings
from bids_app.networks.method import Cost
from bids_app.records.arrays import Floats


@dataclass(frozen=True, eq=False)
class Pipeline:
    selectors: tuple[Selector, ...]
    scaled: bool
    classifier: Classifier

    def cost(self, work: Workload) -> Cost:
        n, width, each = work.samples, float(work.features), work.screening
        for selector in self.selectors:
            each, width = each + selector.seconds(work, width), selector.kept(work, width)
        each += 1e-9 * n * width + work.columns * self.classifier.seconds(work, width)
        each += work.harmonised * n * work.features * 6e-9
        fits, copied = work.fits * work.labellings, work.features if work.harmonised else width
        looped = all(step.compiled for step in (*self.selectors, self.classifier))
        calls = work.trained + fits * (work.harmonised or not looped)
        return Cost(
            fits * each + work.trained * 3 * each + work.labellings * 5e-10 * n * work.features,
            n * (4 * work.features + work.workers * (24 * copied + 8 * min(n, width))),
            2e-4 * calls + 2e-3 * work.variants,
        )

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[Validation]:
        (_, places), validations = schedule.fits, []
        whole = not self.selectors and data.nuisance.sites is None
        fewest = self.classifier.fits_at_once(*data.features.shape) if whole else 1
        for table, scores, failures in score_labellings(
            self._score, data, schedule, labellings, advance, fewest
        ):
            found = [
                FoldScores(
                    scores[inner], scores[outer], partial(self._train, data, table, each), {}
                )
                for each, (inner, outer) in zip(schedule.sets, places, strict=True)
            ]
            validations.append(Validation(found, failures))
        return validations

    @property
    def _p(self) -> float:
        return min((selector.p for selector in self.selectors), default=1)

    @property
    def _penalties(self) -> tuple[float, float]:
        return max((selector.penalties for selector in self.selectors), default=(0.0, 0.0))

    def _readable(self, data: Dataset, table: Table) -> Table:
        return table._replace(columns=data.columns) if self._penalties[0] else table

    def _score(self, data: Dataset, table: Table, splits: Splits) -> tuple[Floats, int]:
        """A score for each held-out entry, and the number of fits that did not converge."""
        if not len(splits.held):
            return np.empty((0, len(table.targets))), 0
        if data.nuisance.sites is not None:  # ComBat changes every feature, so nothing is shared
            results = []
            for held in splits.each():
                own = data.harmonised(np.delete(np.arange(len(table.rows)), held))
                results.append(self._score(own, own.table(table.targets), Splits.of(held)))
            return np.concatenate([each[0] for each in results]), sum(each[1] for each in results)
        table = self._readable(data, table)
        if all(selector.compiled for selector in self.selectors) and (
            quick := self.classifier.score_splits(
                table, splits, self._p, self._penalties, self.scaled
            )
        ):
            return quick
        scores, failures = [], 0
        for held, fitted in zip(splits.each(), self._fit_each(table, splits), strict=True):
            _, points, rules, converged = fitted
            scores.append(np.column_stack([rule.score(points[held]) for rule in rules]))
            failures += not converged
        return np.concatenate(scores), failures

    def _train(self, data: Dataset, table: Table, training: TrainingSet) -> Trained:
        if (own := data.harmonised(training.rows)) is not data:
            table = own.table(table.targets)
        fits = self._fit_each(self._readable(own, table), Splits.of(training.held_out))
        selection, points, rules, _ = next(fits)
        points = points[training.rows]
        pattern = haufe(points, np.column_stack([rule.score(points) for rule in rules]))
        return Trained(as_fit(own, training, selection, rules), pattern)

    def _fit_each(
        self, table: Table, splits: Splits
    ) -> Iterator[tuple[Selection, Floats, tuple[DecisionFunction, ...], bool]]:
        """Each fit's features, everyone's values of them, its rules, and whether it converged."""
        batch, start = prepare(table, *splits, self._p), np.zeros_like(table.products)
        for fit in range(len(batch.critical)):
            (selection, training), converged = screen(table, batch, fit), True
            for selector in self.selectors:
                if len(selection.features):
                    selection, solved = selector.select(table, selection, training, start)
                    converged &= solved
            if not self.scaled:
                selection.scale[:] = 1
            points, rules = points_of(table, selection), []
            known = points[training > 0]
            for target in table.targets[:, training > 0]:
                if len(selection.features) and np.ptp(target):
                    rule, solved = self.classifier.fit(known, target)
                    converged &= solved
                else:
                    rule = linear(0 * selection.mean, target.mean() * table.regress)
                rules.append(rule)
            yield selection, points, tuple(rules), converged
