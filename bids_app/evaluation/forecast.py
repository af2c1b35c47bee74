"""Roughly how long an analysis will take and how much memory it needs, before it starts.

Each method and estimator knows its own cost; the work around them is counted here. Seconds are
those of a machine whose `pace` is 1. `python -m tests.benchmarks forecast` checks the figures.
"""

import timeit
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import inf, log
from typing import NamedTuple, Self

import numpy as np

from bids_app.errors import UsageError, counted
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.scans import MOST_FINGERPRINT_REGIONS
from bids_app.evaluation.search.candidates import Candidates
from bids_app.evaluation.search.missing_edges import MOST_FILLS, incomplete_samples
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.steps.pipeline import costs_of
from bids_app.networks.method import Cost, Size
from bids_app.parallel import local_cores
from bids_app.parallel.address_space import usable_bytes
from bids_app.parallel.progress import duration
from bids_app.records.notice import Notice

INTERPRETER_BYTES = 300e6
FORKS_BYTES, FORK_BYTES = 200e6, 25e6  # of the processes that draw the report; and more for each
USUAL_PROBE = 1e-3  # seconds
SCREENING_SECONDS = 1e-7  # for each entry of each sample's network

_FEATURES = {"edges": 2e-5, "strength": 3e-5, "clustering": 4e-5, "graph": 2.2e-3}  # at 116 nodes


class FoldCounts(NamedTuple):
    outer: int  # folds, over all repeats
    permuted: int  # outer folds that each permutation runs
    inner: int  # folds within each
    held_out: int  # samples, of an outer fold
    paired: bool  # whether an inner fit serves two outer folds
    redraws: bool  # whether each permutation has folds of its own
    weighted: bool  # whether each training set has weights that match its classes
    scores: int  # columns of them
    covariates: int
    fills: int  # how many times missing edges are filled in; 0 if there are none
    baselines: int

    @classmethod
    def of(cls, cv: CrossValidation, cohort: Cohort, analysis: Analysis) -> Self:
        train = next(iter(cv.splits.values())).train
        outer = len(cv.splits)
        fills = 0
        if cohort.atlases and len(incomplete_samples(cohort.scans)):
            fills = 1 + (outer if outer <= MOST_FILLS else 2 * cv.repeats)
        return cls(
            outer=outer,
            permuted=len(cv.permuted_splits),
            inner=len(set(cv.inner.assign(cv.samples, train))),
            held_out=len(cohort) - len(train),
            paired=cv.kind == cv.inner.kind != "kfold",
            redraws=cv.redraw is not None,
            weighted=bool(cv.n_classes and cv.matching.names),
            scores=len(cv.targets),
            covariates=cohort.nuisance(analysis).covariates.shape[1],
            fills=fills,
            baselines=2 + len(cohort.confounds),
        )


def size_of(cohort: Cohort) -> Size:
    regions = max(len(scans.regions) for scans in cohort.atlases.values())
    volumes = int(np.mean([sample.n_volumes for sample in cohort.scans.samples]))
    return Size(len(cohort), regions, volumes, workers=local_cores())


def describe(
    searches: Sequence[Candidates],
    analysis: Analysis,
    size: Size,
    folds: FoldCounts,
    memory: float | None,
    callers_seconds: float = 0,
) -> list[Notice]:
    """Each method's grid, then the estimate. A job past `memory` bytes is refused.

    `callers_seconds` is what the caller spends on the inputs and on the results.
    """
    costs = {search.name: forecast(search, analysis, size, folds) for search in searches}
    largest = max(costs, key=lambda name: costs[name].memory)
    # Each method keeps its winning networks, and for the edge tests those of any grid's middle.
    stacks_kept = sum(2 if len(search.grid) > 1 else 1 for search in searches)
    kept_bytes = 2 * size.samples * size.regions**2 * stacks_kept
    needed = check_memory(largest, size, kept_bytes + costs[largest].memory, memory)
    seconds = sum(cost.serial + cost.seconds / size.workers for cost in costs.values())
    seconds += SCREENING_SECONDS * size.samples * size.regions**2 / size.workers
    seconds += callers_seconds + _scoring_seconds(len(costs), analysis, size, folds)
    estimate = (
        f"Estimated: {duration(seconds * pace())} on {counted(size.workers, 'core')}, and "
        f"{needed / 1e9:.1f} GB of memory."
    )
    return [*(Notice("grid", _grid_line(s)) for s in searches), Notice("estimate", estimate)]


def check_memory(work: str, size: Size, more: float, allowed: float | None) -> float:
    """The bytes needed, with `more` than the series. Looking for related scans sets the least."""
    least = size.samples * (
        7 * min(size.regions, MOST_FINGERPRINT_REGIONS) ** 2 + 20 * size.samples
    )
    needed = INTERPRETER_BYTES + 8 * size.samples * size.regions * size.volumes + max(more, least)
    in_all_processes = needed
    if size.workers > 1:
        in_all_processes += FORKS_BYTES + FORK_BYTES * size.workers
    limits = (
        (needed, usable_bytes(size.workers), "the limit of `ulimit -v`"),  # It is per process.
        (in_all_processes, allowed or inf, "--mem-mb"),
    )
    for counted_bytes, limit, name in limits:
        if counted_bytes > limit:
            raise UsageError(
                f"{work} on {size.samples} samples of {size.regions} regions needs about "
                f"{counted_bytes / 1e9:.1f} GB of memory, and {limit / 1e9:.2f} GB is allowed. "
                "Use an atlas with fewer regions, another --method or a smaller --nprocs, or "
                f"raise {name}.",
                option="mem_mb",
            )
    return in_all_processes


def forecast(candidates: Candidates, analysis: Analysis, size: Size, folds: FoldCounts) -> Cost:
    """One specification's networks, search and tables."""
    n_sets = folds.outer + 1
    refits = candidates.method.entry.learns_from_cohort and analysis.protocol.refits_networks
    cohorts = n_sets if refits else 1
    networks = candidates.method.cost(candidates.grid, replace(size, cohorts=cohorts))
    work = _workload(candidates, analysis, size, folds, variants=max(cohorts, folds.fills))

    estimators = [estimator for _, estimator in candidates.estimators]
    seconds, serial, memory = networks.seconds, networks.serial, 0.0
    for point in candidates.grid:
        nodes = int(point.get("clusters", size.regions))
        for kind in candidates.features:
            width = {"edges": nodes * (nodes - 1) // 2, "graph": 5 * nodes}.get(kind, nodes)
            growth = (nodes / 116) ** (2.6 if kind in ("clustering", "graph") else 2)
            seconds += work.variants * size.samples * (_FEATURES[kind] * growth + 2e-9 * width)
            copy_bytes = 8 * size.samples * width if work.variants > 1 else 0
            for cost in costs_of(estimators, work._replace(features=width)):
                seconds += cost.seconds
                serial += cost.serial
                memory = max(memory, cost.memory + copy_bytes)
    judging = len(candidates) * (6e-5 + 1e-7 * size.samples)
    if folds.weighted:
        judging += 2e-4 + 1.2e-6 * size.samples
    serial += n_sets * work.labellings * judging
    # Permutations that draw their own folds run whole on the workers.
    seconds += serial * (1 - 1 / work.draws) + len(candidates) * n_sets * (work.draws - 1) * 1e-4
    serial /= work.draws
    if len(candidates) > 1:  # the leader's networks are held beside the next ones
        memory += networks.memory

    # Once, on the winning networks: modules, class means, the edge tests and the table of weights.
    entries = size.samples * nodes**2
    describing = 8e-8 * entries + analysis.permutations * (2.5e-9 * nodes**2 + 1.3e-11 * entries)
    listing = 0.03 + 1e-8 * entries + nodes**2 * (2e-6 + 2e-8 * n_sets)
    trial_bytes = n_sets * (600 * work.labellings + 24 * width)
    trial_bytes += 48 * size.samples * (1 + analysis.permutations)
    runs = 1 + len(analysis.noise_snr)
    return Cost(
        seconds=runs * seconds + describing,
        memory=max(networks.memory, 8 * entries, memory) + trial_bytes,
        serial=runs * serial + listing,
    )


def _workload(
    candidates: Candidates, analysis: Analysis, size: Size, folds: FoldCounts, variants: int
) -> Workload:
    n_sets = folds.outer + 1
    inner = folds.inner if candidates.needs_inner_folds(analysis) else 0
    inner_fits = inner / 2 if folds.paired and variants == 1 else inner
    # Permutations are run once, so their cost is spread over the repetitions with noise.
    permutations = analysis.permutations / (1 + len(analysis.noise_snr))
    labellings = 1 + permutations * folds.permuted / n_sets
    n_datasets = len(candidates.grid) * len(candidates.features)
    return Workload(
        samples=size.samples,
        features=0,
        columns=folds.scores,
        covariates=folds.covariates,
        harmonised=bool(analysis.harmonize),
        variants=variants,
        sets=n_sets,
        held_out=folds.held_out,
        inner=inner,
        fits=n_sets * (1 + inner_fits),
        labellings=labellings,
        draws=labellings if folds.redraws else 1,
        trained=n_sets * (1 + log(n_datasets)) / n_datasets,
        workers=size.workers,
    )


@cache
def pace() -> float:
    """How many times longer this machine takes, judged by a few milliseconds' work."""
    matrix = np.cos(np.outer(np.arange(116), np.arange(116)))
    return min(timeit.repeat(lambda: np.linalg.eigh(matrix), number=1, repeat=8)) / USUAL_PROBE


def _scoring_seconds(methods: int, analysis: Analysis, size: Size, folds: FoldCounts) -> float:
    """Seconds for the baselines, and for every row's predictions, intervals and permutations."""
    fits = folds.outer * (1 + folds.inner) if folds.held_out > 2 else 110
    rows = methods + 2 if analysis.combines_methods else methods
    scoring = (rows + folds.baselines) * (0.015 + 5e-5 * size.samples + 4e-4 * folds.outer)
    shuffling = analysis.permutations * (rows + 3) * (1e-4 + 5e-7 * size.samples)
    return scoring + shuffling + folds.baselines * fits * (1.5e-4 + 2e-7 * size.samples)


def _grid_line(candidates: Candidates) -> str:
    if len(candidates) == 1:
        return f"{candidates.name}: nothing to tune."
    values = (f"{key} {_span(candidates.values[key])}" for key in candidates.searched)
    return f"{candidates.name}: {len(candidates)} candidates ({'; '.join(values)})."


def _span(values: Sequence[float | str]) -> str:
    words = [value if isinstance(value, str) else f"{value:g}" for value in values]
    return ", ".join(words) if len(words) < 6 else f"{words[0]} to {words[-1]}"
