"""From features to scores: adjust, select, scale and classify, all learnt from training samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple, cast

import numpy as np

from bids_app.evaluation.steps.compiled.selection import Selection, selected_values
from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.compiled.ttest import plan_fits, select_by_t_test
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.decision import DecisionFunction, linear
from bids_app.evaluation.steps.estimator import (
    Advance,
    Estimator,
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
from bids_app.parallel import batches
from bids_app.records.arrays import Floats, Indices

MOST_CLASSIFIERS_AT_ONCE = 10  # This bounds the memory of their scores.

Rules = tuple[DecisionFunction, ...]  # one for each target


class _Fit(NamedTuple):
    selection: Selection
    points: Floats  # all samples x the selected features, adjusted and scaled
    rules: list[Rules]  # for each classifier
    unconverged: int  # how many of the classifiers' fits

    def scores(self, rows: Indices) -> Floats:
        """Rows x classifiers x targets."""
        points = self.points[rows]
        scores = np.array([[rule.score(points) for rule in rules] for rules in self.rules])
        return scores.transpose(2, 0, 1)


@dataclass(frozen=True, eq=False)
class Pipeline:
    selectors: tuple[Selector, ...]
    scaled: bool
    classifier: Classifier

    def cost(self, work: Workload, n_classifiers: int = 1) -> Cost:
        """For so many pipelines like this one, which are fitted together."""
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

        # Each pipeline's permutations run alone, and so do all fits of a compiled classifier.
        further = work.columns * self.classifier.further_seconds(work, n_kept)
        saved = 0 if self.classifier.compiled else (n_classifiers - 1) * (per_fit - further)

        n_fits = work.fits * work.labellings * n_classifiers
        python_fits = work.trained
        if work.harmonised or not all(step.compiled for step in (*self.selectors, self.classifier)):
            python_fits += n_fits
        summing = work.labellings * 5e-10 * n * work.features
        return Cost(
            seconds=(n_fits + 3 * work.trained) * per_fit - work.fits * saved + summing,
            memory=n * (4 * work.features + work.workers * (24 * n_copied + 8 * min(n, n_kept))),
            serial=2e-4 * python_fits + 2e-3 * work.variants,
        )

    def cross_validate(
        self, data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
    ) -> list[LabellingScores]:
        (results,) = self._cross_validate_together([self], data, schedule, labellings, advance)
        return results

    def _cross_validate_together(
        self,
        pipelines: Sequence["Pipeline"],
        data: Dataset,
        schedule: Schedule,
        labellings: Floats,
        advance: Advance,
    ) -> list[list[LabellingScores]]:
        """For pipelines that differ from this one only in their classifier's parameters."""
        _, entries = schedule.fits
        min_fits_per_task = 1
        if not self.selectors and data.nuisance.sites is None:
            min_fits_per_task = self.classifier.fits_at_once(*data.features.shape)
        score = partial(self._score, [pipeline.classifier for pipeline in pipelines])

        def advance_all(share: float) -> None:
            advance(share * len(pipelines))

        results: list[list[LabellingScores]] = [[] for _ in pipelines]
        for sums, scores, unconverged in score_labellings(
            score, data, schedule, labellings, advance_all, min_fits_per_task
        ):
            for place, pipeline in enumerate(pipelines):
                folds = []
                for training, (inner, test) in zip(schedule.sets, entries, strict=True):
                    train = partial(pipeline._train, data, sums, training)
                    folds.append(FoldScores(scores[inner, place], scores[test, place], train, {}))
                # Only the total of the unconverged fits is reported, so the first takes them all.
                results[place].append(LabellingScores(folds, 0 if place else unconverged))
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
        self,
        classifiers: Sequence[Classifier],
        data: Dataset,
        sums: FeatureSums,
        left_out: LeftOutSamples,
    ) -> tuple[Floats, int]:
        """The scores (entries of `left_out` x classifiers x targets), and the unconverged fits."""
        if not len(left_out.rows):
            return np.empty((0, len(classifiers), len(sums.targets))), 0
        if data.nuisance.sites is not None:
            return self._score_with_combat(classifiers, data, sums.targets, left_out)
        sums = self._transposed_for_lasso(data, sums)
        if all(selector.compiled for selector in self.selectors):
            shortcut = self.classifier.score_many_fits(
                classifiers, sums, left_out, self._max_p, self._penalties, self.scaled
            )
            if shortcut is not None:
                return shortcut
        scores = []
        unconverged = 0
        fits = self._fit_each(classifiers, sums, left_out)
        for rows, fit in zip(left_out.each(), fits, strict=True):
            scores.append(fit.scores(rows))
            unconverged += fit.unconverged
        return np.concatenate(scores), unconverged

    def _score_with_combat(
        self,
        classifiers: Sequence[Classifier],
        data: Dataset,
        targets: Floats,
        left_out: LeftOutSamples,
    ) -> tuple[Floats, int]:
        """Each fit's ComBat changes every feature, so the fits cannot share their sums."""
        scores = []
        unconverged = 0
        for rows in left_out.each():
            harmonised = data.harmonised(np.delete(np.arange(len(data.features)), rows))
            sums = harmonised.feature_sums(targets)
            fit_scores, fit_unconverged = self._score(
                classifiers, harmonised, sums, LeftOutSamples.of_one_fit(rows)
            )
            scores.append(fit_scores)
            unconverged += fit_unconverged
        return np.concatenate(scores), unconverged

    def _train(self, data: Dataset, sums: FeatureSums, training: TrainingSet) -> Trained:
        if data.nuisance.sites is not None:
            data = data.harmonised(training.rows)
            sums = data.feature_sums(sums.targets)
        sums = self._transposed_for_lasso(data, sums)
        left_out = LeftOutSamples.of_one_fit(training.held_out)
        (fit,) = self._fit_each([self.classifier], sums, left_out)
        training_scores = fit.scores(training.rows)[:, 0]
        pattern = haufe(fit.points[training.rows], training_scores)
        return Trained(assemble_steps(data, training, fit.selection, fit.rules[0]), pattern)

    def _fit_each(
        self, classifiers: Sequence[Classifier], sums: FeatureSums, left_out: LeftOutSamples
    ) -> Iterator[_Fit]:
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
            by_target = [
                _fit_classifiers(classifiers, training_points, target)
                for target in sums.targets[:, in_training > 0]
            ]
            all_rules = []
            unconverged = 0
            for by_classifier in zip(*by_target, strict=True):
                rules, each_solved = zip(*by_classifier, strict=True)
                all_rules.append(rules)
                if not (converged and all(each_solved)):
                    unconverged += 1
            yield _Fit(selection, points, all_rules, unconverged)


def cross_validate_each(
    estimators: Sequence[Estimator],
    data: Dataset,
    schedule: Schedule,
    labellings: Floats,
    advance: Advance,
) -> Iterator[list[LabellingScores]]:
    """Each estimator's `cross_validate`, in turn. The calls of `advance` add up to 1 for each.

    Successive pipelines that differ only in their classifier's parameters share the adjustment,
    selection and scaling of every fit, and whatever work that classifier can share.
    """
    for alike in _groups(estimators):
        first = alike[0]
        if isinstance(first, Pipeline):
            pipelines = cast(list[Pipeline], alike)
            yield from first._cross_validate_together(
                pipelines, data, schedule, labellings, advance
            )
        else:
            yield first.cross_validate(data, schedule, labellings, advance)


def costs_of(estimators: Sequence[Estimator], work: Workload) -> Iterator[Cost]:
    """The cost of `cross_validate_each`, in parts that run one after another."""
    for alike in _groups(estimators):
        first = alike[0]
        yield first.cost(work, len(alike)) if isinstance(first, Pipeline) else first.cost(work)


def _groups(estimators: Sequence[Estimator]) -> Iterator[list[Estimator]]:
    for _, group in groupby(estimators, _shared_steps):
        alike = list(group)
        yield from (alike[batch] for batch in batches(len(alike), MOST_CLASSIFIERS_AT_ONCE))


def _shared_steps(estimator: Estimator) -> object:
    """Equal for estimators that can be fitted together."""
    if not isinstance(estimator, Pipeline):
        return object()
    selectors = [(type(selector), selector.point) for selector in estimator.selectors]
    return selectors, estimator.scaled, type(estimator.classifier)


def _fit_classifiers(
    classifiers: Sequence[Classifier], points: Floats, target: Floats
) -> list[tuple[DecisionFunction, bool]]:
    first = classifiers[0]
    if points.size and np.ptp(target):
        return list(first.fit_each(classifiers, points, target))
    # There is nothing to learn, so every sample gets the same score.
    constant = target.mean() if first.regress else 0.0
    return [(linear(np.zeros(points.shape[1]), constant), True)] * len(classifiers)
