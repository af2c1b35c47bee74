"""Takes one network method's candidates through the search, keeping what the winners learnt."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import call

import numpy as np

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.candidates import Candidates
from bids_app.evaluation.catalogue import DEFAULT_METHOD
from bids_app.evaluation.cohort import Cohort
from bids_app.evaluation.features import extract
from bids_app.evaluation.fingerprints import MOST_REGIONS
from bids_app.evaluation.gaps import donors, incomplete, mean_network
from bids_app.evaluation.model import Member
from bids_app.evaluation.packed import Packed, packed
from bids_app.evaluation.screening.zeros import seldom, would_leak
from bids_app.evaluation.statistics.contributions import Contribution
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, FoldScores
from bids_app.evaluation.validation.search import Places, Search
from bids_app.networks.method import GridStep, Networks, count_unconverged
from bids_app.parallel import batches, run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.arrays import Floats, Indices

SAMPLES_A_TASK = 8


@dataclass(eq=False)
class MethodResult:
    """`member` and `networks` are those of the training on everyone."""

    candidates: Candidates
    cohort: Cohort
    search: Search
    contributions: dict[int, Contribution] = field(default_factory=dict)  # by outer fold
    member: Member = field(init=False)
    networks: Networks = field(init=False)
    untuned: GridStep | None = None  # at the middle of the grid, for the edge tests
    thinned: bool = False  # whether features that are mostly zero were left out
    unconverged_networks: int = 0
    seconds: float = 0

    @cached_property
    def sensitivity(self) -> dict[int, tuple[float, float]]:
        return self.search.sensitivity()

    @property
    def suggested(self) -> int:
        """The candidate at the peak of the sensitivity analysis."""
        return max(self.sensitivity, key=self.sensitivity.__getitem__, default=0)


def run_method(
    candidates: Candidates, cohort: Cohort, search: Search, analysis: Analysis
) -> MethodResult:
    started, result = time.perf_counter(), MethodResult(candidates, cohort, search)
    everyone = range(len(search.sets))
    cohorts = [each.rows for each in search.sets]
    groups: Sequence[Places] = [everyone]
    if not analysis.as_published:
        groups = candidates.method.alike(cohort.samples, candidates.grid, cohorts)
    # Everyone comes last, and so is the one cohort of a method that is not refitted in each fold.
    cohorts = [cohorts[group[-1]] for group in groups]
    gaps = np.empty(0, int) if analysis.as_published else incomplete(cohort)
    with progress(candidates.row, len(everyone) * len(candidates)) as advance:
        for step in _steps(candidates, cohort, cohorts):
            result.unconverged_networks += count_unconverged(step.diagnostics)
            if step.point == candidates.middle and everyone[-1] in groups[step.cohort]:
                result.untuned = step
            for kind_place, kind in enumerate(candidates.features):
                shared = Dataset(
                    features_of(step.networks, kind), search.cv.nuisance, analysis.regress
                )
                datasets: Iterable[tuple[Places, Dataset]] = [(groups[step.cohort], shared)]
                leaks = would_leak(shared, cohort, analysis)
                result.thinned |= leaks
                if leaks or len(gaps):
                    blocks = donors(search, groups[step.cohort])
                    datasets = _mended(shared, step.networks, kind, gaps, leaks, blocks)
                for places, data in _harmonised(datasets, search, analysis):
                    own = partial(_scaled, advance, len(places))
                    for place, (_, estimator) in enumerate(candidates.estimators):
                        number = candidates.number(step.point, kind_place, place)
                        led = search.try_candidate(number, estimator, data, places, own)
                        _keep(result, led, step, number, analysis)
    result.seconds = time.perf_counter() - started
    return result


def _steps(candidates: Candidates, cohort: Cohort, cohorts: list[Indices]) -> Iterable[GridStep]:
    """The default method's networks are those that were made to find who is related."""
    if candidates.name == DEFAULT_METHOD and cohort.samples[0].n_regions <= MOST_REGIONS:
        made = cohort.fingerprints
        if candidates.grid == [made.method.point]:
            return [made]
    return map(packed, candidates.method.fit_grid(cohort.samples, candidates.grid, cohorts))


def _mended(
    data: Dataset,
    networks: Networks,
    kind: str,
    gaps: Indices,
    thin: bool,
    blocks: Iterable[tuple[Places, Indices]],
) -> Iterator[tuple[Places, Dataset]]:
    """Each block's features, with missing edges filled, and if `thin` without the seldom ones."""
    # dHOFC's clusters make up for most missing regions.
    own = {row: each for row in gaps if np.isnan(each := networks[row : row + 1][0]).any()}
    lacking = list(own)
    stack = np.array([own.pop(row) for row in lacking])
    absent = np.isnan(stack)
    for places, rows in blocks:
        features = data.features.copy()
        if lacking:
            mean = mean_network(networks, rows, absent.any(axis=0))
            features[lacking] = features_of(np.where(absent, mean, stack), kind)
        if thin:
            features[:, seldom(features[rows])] = 0
        yield places, replace(data, features=features)


def _harmonised(
    shared: Iterable[tuple[Places, Dataset]], search: Search, analysis: Analysis
) -> Iterator[tuple[Places, Dataset]]:
    for places, data in shared:
        if analysis.is_pipeline or not analysis.harmonize:
            yield places, data
            continue
        for place in places:  # one kernel can serve the inner folds, but not a second ComBat
            yield [place], data.harmonised(search.sets[place].rows, for_inner_folds=True)


def _scaled(advance: Advance, factor: int, done: float) -> None:
    advance(factor * done)


def features_of(networks: Networks, kind: str) -> Floats:
    if isinstance(networks, Packed) and kind == "edges":
        return networks.features()
    tasks = ((networks, cut, kind) for cut in batches(len(networks), SAMPLES_A_TASK))
    costly = kind == "graph" or not isinstance(networks, np.ndarray | Packed)  # made on demand
    return np.concatenate(list(run_tasks(_extract, tasks, remote=costly)))


def _extract(networks: Networks, samples: slice, kind: str) -> Floats:
    return extract(networks[samples], kind)


def _keep(
    result: MethodResult,
    led: dict[int, FoldScores],
    step: GridStep,
    number: int,
    analysis: Analysis,
) -> None:
    """Train the candidate where it has taken the lead, while its features are at hand."""
    if not led:
        return
    choice = result.candidates.choices[number]
    nodes, node_edges = len(step.networks[:1][0]), step.method.node_edges()
    trained = run_tasks(call, ((scores.train,) for scores in led.values()))
    for place, (fit, pattern) in zip(led, trained, strict=True):
        if place < len(result.search.cv.folds):
            weights = np.array([rule.weights for rule in fit.rules])
            result.contributions[place] = Contribution(
                str(choice["features"]), nodes, fit.features, weights, pattern, node_edges
            )
        else:
            rows = result.search.sets[place].rows
            result.member = Member(
                step.method,
                choice | led[place].chosen,
                fit,
                result.search.winners[place].threshold,
                result.candidates.atlas,
                result.cohort.region_names,
                result.cohort.dropped,
                None if analysis.as_published else mean_network(step.networks, rows),
            )
            result.networks = step.networks
