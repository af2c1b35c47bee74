"""Takes one specification's candidates through the nested search."""

import time
from dataclasses import dataclass, field
from functools import cached_property
from operator import call
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.search.candidates import Candidates, Choice
from bids_app.evaluation.search.feature_sets import FeatureSets
from bids_app.evaluation.search.nested import Leader, NestedSearch
from bids_app.evaluation.search.permutations import PermutedSearches
from bids_app.evaluation.splitting.splits import FINAL, Fold
from bids_app.evaluation.statistics.contributions import Contribution
from bids_app.evaluation.steps.estimator import FittedSteps
from bids_app.networks.method import GridStep, count_unconverged
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress


class FinalFit(NamedTuple):
    """The candidate that won on all the training samples."""

    choice: Choice
    networks: GridStep
    steps: FittedSteps


@dataclass(eq=False)
class MethodResult:
    candidates: Candidates
    search: NestedSearch
    permuted: PermutedSearches
    contributions: dict[Fold, Contribution] = field(default_factory=dict)
    final: FinalFit = field(init=False)  # only if the search had a final training set
    untuned: GridStep | None = None  # at the middle of the grid, for the edge tests
    left_out_features: bool = False
    unconverged_networks: int = 0
    seconds: float = 0

    @property
    def unconverged_fits(self) -> int:
        return int(self.search.unconverged + self.permuted.unconverged)

    @cached_property
    def sensitivity(self) -> dict[int, tuple[float, float]]:
        return self.search.sensitivity()

    @property
    def suggested(self) -> int:
        """The candidate at the peak of the sensitivity analysis."""
        return max(self.sensitivity, key=self.sensitivity.__getitem__, default=0)


def search_method(
    candidates: Candidates,
    cohort: Cohort,
    search: NestedSearch,
    analysis: Analysis,
    *,
    permutations: int = 0,
    explain: bool = False,
) -> MethodResult:
    """Try every candidate in every training set. To `explain` is to keep the winners' weights."""
    started = time.perf_counter()
    result = MethodResult(candidates, search, PermutedSearches(search, permutations))
    feature_sets = FeatureSets(candidates, cohort, search, analysis)
    estimators = [estimator for _, estimator in candidates.estimators]
    n_trials = len(search.training_sets) + permutations * len(search.cv.permuted_splits)
    with progress(candidates.name, n_trials * len(candidates)) as advance:
        for network_folds, step in feature_sets.networks():
            result.unconverged_networks += count_unconverged(step.diagnostics)
            if step.point == candidates.middle and FINAL in network_folds:
                result.untuned = step
            for kind_place, kind in enumerate(candidates.features):
                first = candidates.number(step.point, kind_place, 0)
                for folds, data in feature_sets.datasets(step.networks, kind, network_folds):
                    leaders = search.try_candidates(first, estimators, data, folds, advance)
                    for number, estimator in enumerate(estimators, first):
                        result.permuted.try_candidate(number, estimator, data, folds, advance)
                    wanted = {f: leader for f, leader in leaders.items() if explain or f == FINAL}
                    _train_leaders(result, wanted, step)
    result.left_out_features = feature_sets.left_out_features
    result.seconds = time.perf_counter() - started
    return result


def _train_leaders(result: MethodResult, leaders: dict[Fold, Leader], step: GridStep) -> None:
    """Train the candidates that have taken the lead, while their features are at hand."""
    if not leaders:
        return
    n_nodes = len(step.networks[:1][0])
    node_edges = step.method.node_edges()
    trained = run_tasks(call, ((leader.scores.train,) for leader in leaders.values()))
    for (fold, leader), (steps, pattern) in zip(leaders.items(), trained, strict=True):
        choice = result.candidates.choices[leader.candidate]
        if fold == FINAL:
            result.final = FinalFit(choice | leader.scores.chosen, step, steps)
        else:
            weights = np.array([rule.weights for rule in steps.rules])
            result.contributions[fold] = Contribution(
                str(choice["features"]), n_nodes, steps.features, weights, pattern, node_edges
            )
