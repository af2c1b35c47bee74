"""The nested search: candidates are tried one by one, and each training set keeps its best.

Nothing is kept of a candidate but its scores, so a grid can be streamed in any order.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.search.trials import Trials, judge_fold, outer_score
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import Fold
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, Estimator, FoldScores
from bids_app.evaluation.steps.pipeline import cross_validate_each
from bids_app.evaluation.steps.training import Schedule


class Leader(NamedTuple):
    """The best candidate so far in one training set."""

    candidate: int
    scores: FoldScores


class NestedSearch:
    """`nested` is whether inner folds are scored. One candidate with a fixed cut needs none."""

    def __init__(self, cv: CrossValidation, nested: bool) -> None:
        self.cv = cv
        self.nested = nested
        self.training_sets = cv.training_sets(nested)
        self.winners: Trials = {}
        self.trials: dict[int, Trials] = defaultdict(dict)  # by candidate, without inner scores
        self.unconverged = 0
        self._schedules: dict[tuple[Fold, ...], Schedule] = {}

    def try_candidates(
        self,
        first: int,
        estimators: Sequence[Estimator],
        data: Dataset,
        folds: Sequence[Fold],
        advance: Advance = lambda _: None,
    ) -> dict[Fold, Leader]:
        """Try them in these folds' training sets, and give those that have taken the lead.

        They are numbered from `first`. It advances by 1 for each estimator and fold.
        """
        results = cross_validate_each(
            estimators,
            data,
            self.schedule(folds),
            self.cv.targets[None],
            lambda share: advance(share * len(folds)),
        )
        leaders = {}
        for candidate, (result,) in enumerate(results, first):
            self.unconverged += result.unconverged
            for fold, scores in zip(folds, result.scores, strict=True):
                trial = judge_fold(candidate, self.cv, self.training_sets[fold], scores)
                self.trials[candidate][fold] = trial._replace(inner=np.empty(0))
                if trial.beats(self.winners.get(fold)):
                    self.winners[fold] = trial
                    leaders[fold] = Leader(candidate, scores)
        return leaders

    def sensitivity(self) -> dict[int, tuple[float, float]]:
        """The outer score of each candidate that every split tried; none if there was no choice."""
        if len(self.trials) < 2:
            return {}
        return {
            candidate: outer_score(trials, self.cv)
            for candidate, trials in sorted(self.trials.items())
            if trials.keys() >= self.cv.splits.keys()
        }

    def schedule(self, folds: Sequence[Fold]) -> Schedule:
        """Kept, since every candidate needs the same fits."""
        key = tuple(folds)
        if key not in self._schedules:
            self._schedules[key] = Schedule([self.training_sets[fold] for fold in folds])
        return self._schedules[key]
