"""The nested search: candidates are tried one by one, and each training set keeps its best.

Nothing is kept of a candidate but its scores, so a grid is streamed, in any order, and never held.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.scores import headline, rounded
from bids_app.evaluation.steps.calibrate import Calibration, Threshold
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, Estimator, FoldScores
from bids_app.evaluation.steps.training import Schedule, TrainingSet
from bids_app.evaluation.validation.folds import CrossValidation
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

SCORES_AT_ONCE = 2_000_000  # inner scores, over a batch of permutations


class Trial(NamedTuple):
    """How one candidate did in one training set. Its scores are past the threshold."""

    candidate: int  # candidates are numbered strongest penalty first
    merit: tuple[float, float]  # the inner score, and what breaks its ties
    threshold: Threshold
    inner: Floats  # of the training samples, from the inner folds; not kept for permutations
    deviation: float  # their SD
    test: Floats  # of the samples held out

    def beats(self, other: "Trial | None") -> bool:
        return other is None or (self.merit, -self.candidate) > (other.merit, -other.candidate)


Winners = dict[int, Trial]  # by the place of the training set
Places = Sequence[int]


class Search:
    """`nested` is whether inner folds are scored; with a fixed threshold nothing may need them."""

    def __init__(self, cv: CrossValidation, nested: bool, permutations: int = 0) -> None:
        self.cv, self.nested = cv, nested
        self.sets = cv.training_sets(nested)
        self.winners: Winners = {}
        self.permuted: list[Winners] = [{} for _ in range(permutations)]
        self.tests: dict[int, dict[int, Floats]] = defaultdict(dict)  # of every candidate
        self.unconverged = 0
        self._schedules: dict[tuple[int, ...], Schedule] = {}

    def try_candidate(
        self, candidate: int, estimator: Estimator, data: Dataset, places: Places, advance: Advance
    ) -> dict[int, FoldScores]:
        """Try it in these training sets, and give those where it now leads. Advances by 1."""
        share, cv = 1 / (1 + len(self.permuted)), self.cv
        (found,) = estimator.cross_validate(
            data, self._schedule(places), cv.targets[None], lambda done: advance(done * share)
        )
        self.unconverged += found.unconverged
        leads = {}
        for place, scores in zip(places, found.scores, strict=True):
            trial = judge(candidate, cv, self.sets[place], scores.inner, scores.test)
            self.tests[candidate][place] = trial.test
            if trial.beats(self.winners.get(place)):
                self.winners[place], leads[place] = trial, scores
        outer = [place for place in places if place < len(cv.folds)]
        if cv.redraws:  # new folds have no features of their own; no label shaped everyone's
            outer = list(range(len(cv.folds))) if len(cv.folds) in places else []
        results = self._permute(candidate, estimator, data, outer) if outer else ()
        for winners, (trials, failures) in zip(self.permuted, results, strict=False):
            winners |= {i: trial for i, trial in trials.items() if trial.beats(winners.get(i))}
            self.unconverged += failures
            advance(share * len(outer) / min(len(places), len(cv.folds)))
        return leads

    def sensitivity(self) -> dict[int, tuple[float, float]]:
        """Each candidate's cross-validated score and tie-break; none if there was no choice."""
        outer = range(len(self.cv.folds))
        return {
            candidate: self.cv.headline([tests[place] for place in outer])
            for candidate, tests in sorted(self.tests.items())
            if len(self.tests) > 1 and all(place in tests for place in outer)
        }

    def _schedule(self, places: Places) -> Schedule:
        return self._schedules.setdefault(tuple(places), Schedule([self.sets[i] for i in places]))

    def _permute(
        self, candidate: int, estimator: Estimator, data: Dataset, places: Places
    ) -> Iterator[tuple[Winners, int]]:
        attempt = partial(_try_permuted, candidate, estimator, self.cv, self.nested, places)
        numbers = range(1, 1 + len(self.permuted))
        if self.cv.redraws:
            tasks = ((data, [number], None) for number in numbers)
            return chain.from_iterable(run_tasks(attempt, tasks, processes=True, remote=True))
        size = min(SCORES_AT_ONCE // (len(places) * self.cv.targets.size) + 1, 256)
        cuts, schedule = batches(len(numbers), size), self._schedule(places)
        return (each for cut in cuts for each in attempt(data, numbers[cut], schedule))


def judge(
    candidate: int, cv: CrossValidation, training: TrainingSet, inner: Floats, test: Floats
) -> Trial:
    truth, threshold = cv.truth[training.rows], Threshold.at_zero(test.shape[1])
    if len(test) == len(training.held_out):
        test = test[training.tested]
    if cv.inner_threshold:
        threshold = Threshold.between_classes(truth, inner)
        inner, test = threshold.apply(inner), threshold.apply(test)
    inner, test = rounded(inner, not cv.n_classes), rounded(test, not cv.n_classes)
    if not len(inner):
        return Trial(candidate, (0, 0), threshold, inner, 0, test)
    return Trial(candidate, headline(truth, inner), threshold, inner, float(inner.std()), test)


def curve_of(cv: CrossValidation, trial: Trial, truth: Indices) -> Calibration | None:
    """The probability curve, where there are classes and inner scores. `truth` is of its rows."""
    return Calibration.through(truth, trial.inner) if cv.n_classes and len(trial.inner) else None


def outer_scores(winners: Winners) -> list[Floats]:
    return [winners[place].test for place in range(len(winners))]


def _try_permuted(
    candidate: int,
    estimator: Estimator,
    cv: CrossValidation,
    nested: bool,
    places: Places,
    data: Dataset,
    numbers: Sequence[int],
    schedule: Schedule | None,
) -> list[tuple[Winners, int]]:
    """Without a schedule, the one permutation has folds of its own."""
    shuffled = [cv.permuted(number) for number in numbers]
    if schedule is None:
        sets = shuffled[0].training_sets(nested)
        schedule = Schedule([sets[place] for place in places], tasks=1)
    labellings, results = np.array([each.targets for each in shuffled]), []
    validations = estimator.cross_validate(data, schedule, labellings, lambda _: None)
    for own, found in zip(shuffled, validations, strict=True):
        trials = {
            place: judge(candidate, own, training, *scores[:2])._replace(inner=np.empty(0))
            for place, training, scores in zip(places, schedule.sets, found.scores, strict=True)
        }
        results.append((trials, found.unconverged))
    return results
