"""The permutation test.

1. For each of N permutations, the labels are shuffled (`CrossValidation.shuffled`), and the whole
   nested search is run on them: each training set chooses its own weights, candidate and
   threshold.
2. Each permutation gets the same headline score as the true labels do (`permuted_scores`), but
   perhaps from one repeat alone (`CrossValidation.permuted_splits`).
3. If b of them score at least as well as the true labels, p = (1 + b) / (1 + N) (`p_value`).

What was decided once for the cohort, such as cutting the scans to one length, is not repeated.

Networks are costly and do not depend on the labels. So the N searches advance together, one
candidate at a time, beside the search on the true labels.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.search.nested import NestedSearch
from bids_app.evaluation.search.trials import Trials, judge_fold, outer_score
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import FINAL, Fold
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, Estimator
from bids_app.evaluation.steps.training import Schedule
from bids_app.parallel import batches, run_tasks

# These bound the memory of a batch of permutations that share their splits.
INNER_SCORES_AT_ONCE = 2_000_000
PERMUTATIONS_AT_ONCE = 256


def p_value(observed: float, permuted: Sequence[float]) -> float:
    """The true labels count as one of their own permutations, so p is never 0."""
    as_good = sum(score >= observed for score in permuted)
    return (1 + as_good) / (1 + len(permuted))


def permuted_scores(
    cv: CrossValidation, winners: Iterable[Mapping[str, Trials]]
) -> dict[str, list[float]]:
    """For each method, its score in each permutation.

    `winners` gives, for permutations 1, 2, ... in turn, each method's winning trials.
    """
    scores = defaultdict(list)
    for permutation, by_method in enumerate(winners, 1):
        shuffled = cv.relabelled(permutation)
        for name, trials in by_method.items():
            score, _ = outer_score(trials, shuffled)
            scores[name].append(score)
    return dict(scores)


class Attempt(NamedTuple):
    """One candidate under one shuffle of the labels."""

    trials: Trials
    unconverged: int


class PermutedSearches:
    """The nested searches on shuffled labels. Permutations are numbered from 1."""

    def __init__(self, search: NestedSearch, count: int) -> None:
        self._search = search
        self._numbers = range(1, count + 1)
        self.winners: list[Trials] = [{} for _ in self._numbers]
        self.unconverged = 0

    def try_candidate(
        self,
        candidate: int,
        estimator: Estimator,
        data: Dataset,
        folds: Sequence[Fold],
        advance: Advance,
    ) -> None:
        """`data` holds the features that were made for these folds of the true labels."""
        outer_folds = [fold for fold in folds if fold in self._search.cv.permuted_splits]
        if self._search.cv.redraw:
            if FINAL not in folds:  # they all run once, when the final model's features come
                return
            attempts = self._on_redrawn_splits(candidate, estimator, data)
        elif outer_folds:
            attempts = self._on_the_same_splits(candidate, estimator, data, outer_folds)
        else:
            return
        for winners, attempt in zip(self.winners, attempts, strict=True):
            for fold, trial in attempt.trials.items():
                if trial.beats(winners.get(fold)):
                    winners[fold] = trial
            self.unconverged += attempt.unconverged
            advance(len(attempt.trials))

    def _on_redrawn_splits(
        self, candidate: int, estimator: Estimator, data: Dataset
    ) -> Iterator[Attempt]:
        """Each permutation has splits of its own, for which no features were made.

        They reuse the features that were made for the final model, from the whole cohort. No
        network method sees the labels.
        """
        cv = self._search.cv.without_final_model()
        attempt = partial(_try_with_own_splits, candidate, estimator, cv, self._search.nested)
        tasks = ((data, number) for number in self._numbers)
        return run_tasks(attempt, tasks, processes=True, remote=True)

    def _on_the_same_splits(
        self, candidate: int, estimator: Estimator, data: Dataset, outer: Sequence[Fold]
    ) -> Iterator[Attempt]:
        """Only the labels change, so a batch of permutations shares most of each fit."""
        cv = self._search.cv
        size = min(INNER_SCORES_AT_ONCE // (len(outer) * cv.targets.size) + 1, PERMUTATIONS_AT_ONCE)
        attempt = partial(_try, candidate, estimator, data, outer, self._search.schedule(outer))
        return chain.from_iterable(
            attempt([cv.shuffled(number) for number in self._numbers[batch]])
            for batch in batches(len(self._numbers), size)
        )


def _try_with_own_splits(
    candidate: int,
    estimator: Estimator,
    cv: CrossValidation,
    nested: bool,
    data: Dataset,
    number: int,
) -> Attempt:
    shuffled = cv.shuffled(number)
    training_sets = shuffled.training_sets(nested)
    schedule = Schedule(list(training_sets.values()), tasks=1)
    (attempt,) = _try(candidate, estimator, data, list(training_sets), schedule, [shuffled])
    return attempt


def _try(
    candidate: int,
    estimator: Estimator,
    data: Dataset,
    folds: Sequence[Fold],
    schedule: Schedule,
    shuffles: Sequence[CrossValidation],
) -> list[Attempt]:
    """The candidate's trials in these folds, under each of these shuffles."""
    labellings = np.array([shuffle.targets for shuffle in shuffles])
    results = estimator.cross_validate(data, schedule, labellings, lambda _: None)
    attempts = []
    for shuffle, result in zip(shuffles, results, strict=True):
        trials = {}
        for fold, training, scores in zip(folds, schedule.sets, result.scores, strict=True):
            trial = judge_fold(candidate, shuffle, training, scores)
            trials[fold] = trial._replace(inner=np.empty(0))  # they would fill the memory
        attempts.append(Attempt(trials, result.unconverged))
    return attempts
