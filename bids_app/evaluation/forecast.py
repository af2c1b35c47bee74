"""Roughly how long an analysis will take and how much memory it needs, before it starts.

Each method and estimator knows its own cost; the work around them is counted here. Seconds are
those of a machine whose `pace` is 1. `python -m tests.benchmarks forecast` checks the figures.
"""

import timeit
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from math import log
from typing import NamedTuple

import numpy as np

from bids_app.errors import UsageError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.candidates import Candidates, needs_inner_folds
from bids_app.evaluation.fingerprints import MOST_REGIONS
from bids_app.evaluation.gaps import MOST_FILLS
from bids_app.evaluation.steps.estimator import Workload
from bids_app.evaluation.validation.folds import CrossValidation
from bids_app.networks.method import Cost, Size
from bids_app.parallel.progress import duration

INTERPRETER_BYTES = 300e6
FORKS_BYTES, FORK_BYTES = 200e6, 25e6  # of the processes that draw the report; and more for each
USUAL_PROBE = 1e-3  # seconds

_FEATURES = {"edges": 2e-5, "strength": 3e-5, "clustering": 4e-5, "graph": 2.2e-3}  # at 116 nodes


class Shape(NamedTuple):
    """How a cohort is split."""

    outer: int  # folds, over all repeats
    inner: int  # folds within each
    held_out: int  # samples, of an outer fold
    paired: bool  # whether an inner fit serves two outer folds
    redraws: bool
    scores: int
    covariates: int
    fills: int  # how many times missing edges are filled in; 0 if there are none
    baselines: int

    @classmethod
    def of(cls, cv: CrossValidation, gaps: bool = False, baselines: int = 2) -> "Shape":
        first, outer = cv.training_sets(nested=False)[0], len(cv.folds)
        inner, paired = set(cv.inner_folds(first.rows)), cv.kind == cv.inner_kind != "kfold"
        fills = gaps * (1 + (outer if outer <= MOST_FILLS else 2 * cv.repeats))
        columns = len(cv.targets), cv.nuisance.covariates.shape[1]
        sizes = outer, len(inner), len(first.held_out)
        return cls(*sizes, paired, cv.redraws, *columns, fills, baselines)


def describe(
    searches: Sequence[Candidates],
    analysis: Analysis,
    size: Size,
    shape: Shape,
    memory: float | None,
    afterwards: float = 0,
) -> list[str]:
    """Each method's grid, then the estimate. A job past `memory` bytes is refused.

    `afterwards` is the seconds that the caller will spend on the results.
    """
    costs = {each.row: forecast(each, analysis, size, shape) for each in searches}
    largest = max(costs, key=lambda name: costs[name].memory)
    kept = 2 * size.samples * size.regions**2 * sum(1 + (len(each.grid) > 1) for each in searches)
    needed = check_memory(largest, size, kept + costs[largest].memory, memory)
    seconds = sum(cost.serial + cost.seconds / size.workers for cost in costs.values())
    seconds += afterwards + _tables(len(costs), analysis, size, shape)
    cores = f"{size.workers} core{'s' * (size.workers > 1)}"
    estimate = f"{duration(seconds * pace())} on {cores}, and {needed / 1e9:.1f} GB of memory"
    return [*map(_grid_line, searches), f"Estimated: {estimate}."]


def check_memory(work: str, size: Size, more: float, allowed: float | None) -> float:
    """The bytes needed, with `more` than the series. Looking for related scans sets the least."""
    least = size.samples * (7 * min(size.regions, MOST_REGIONS) ** 2 + 20 * size.samples)
    needed = INTERPRETER_BYTES + 8 * size.samples * size.regions * size.volumes + max(more, least)
    needed += (FORKS_BYTES + FORK_BYTES * size.workers) * (size.workers > 1)
    if allowed and needed > allowed:
        raise UsageError(
            f"{work} on {size.samples} samples of {size.regions} regions needs about "
            f"{needed / 1e9:.1f} GB of memory, and {allowed / 1e9:.2f} GB is allowed. Use an atlas "
            "with fewer regions, another --method or a smaller --nprocs, or raise --mem-mb."
        )
    return needed


def forecast(candidates: Candidates, analysis: Analysis, size: Size, shape: Shape) -> Cost:
    sets, tried = shape.outer + 1, len(candidates)
    cohorts = sets if candidates.refits_each_fold else 1
    networks = candidates.method.cost(candidates.grid, replace(size, cohorts=cohorts))
    variants, runs = max(cohorts, shape.fills), 1 + len(analysis.noise_snr)
    inner = shape.inner * needs_inner_folds(candidates, analysis)
    labellings = 1 + analysis.permutations / runs
    draws = labellings if shape.redraws else 1
    work = Workload(
        size.samples, 0, shape.scores, shape.covariates, bool(analysis.harmonize), variants, sets,
        shape.held_out, inner, sets * (1 + inner / (2 if shape.paired and variants == 1 else 1)),
        labellings, draws, sets * (1 + log(tried)) / tried, size.workers,
    )  # fmt: skip

    seconds, serial, memory = networks.seconds, networks.serial, 0.0
    for point in candidates.grid:
        nodes = int(point.get("clusters", size.regions))
        for kind in candidates.features:
            width = {"edges": nodes * (nodes - 1) // 2, "graph": 5 * nodes}.get(kind, nodes)
            growth = (nodes / 116) ** (2.6 if kind in ("clustering", "graph") else 2)
            seconds += variants * size.samples * (_FEATURES[kind] * growth + 2e-9 * width)
            for _, estimator in candidates.estimators:
                cost = estimator.cost(work._replace(features=width))
                seconds, serial = seconds + cost.seconds, serial + cost.serial
                memory = max(memory, cost.memory + 8 * size.samples * width * (variants > 1))
    serial += tried * sets * labellings * (6e-5 + 1e-7 * size.samples)  # judging
    serial += tried * sets * (draws - 1) * (6e-4 + 1e-6 * size.samples)  # drawing folds

    # Once, on the winning networks: modules, class means, the edge tests and the table of weights.
    entries = size.samples * nodes**2
    describing = entries * (3e-8 + 1.5e-11 * analysis.permutations * (2 + shape.covariates))
    listing = 0.03 + 1e-8 * entries + nodes**2 * (2e-6 + 2e-8 * sets)
    trials = labellings * (600 * sets + 48 * size.samples) + 24 * sets * width
    return Cost(
        runs * seconds + describing,
        max(networks.memory, 8 * entries, memory + networks.memory * (tried > 1)) + trials,
        runs * serial + listing,
    )


@cache
def pace() -> float:
    """How many times longer this machine takes, judged by a few milliseconds' work."""
    matrix = np.cos(np.outer(np.arange(116), np.arange(116)))
    return min(timeit.repeat(lambda: np.linalg.eigh(matrix), number=1, repeat=8)) / USUAL_PROBE


def _tables(methods: int, analysis: Analysis, size: Size, shape: Shape) -> float:
    """Seconds for the baselines, and for every row's predictions, intervals and permutations."""
    fits = shape.outer * (1 + shape.inner) if shape.held_out > 2 else 110
    rows = methods + 2 * analysis.combines_methods
    scoring = (rows + shape.baselines) * (0.015 + 5e-5 * size.samples + 4e-4 * shape.outer)
    shuffling = analysis.permutations * (rows + 3) * (1e-4 + 5e-7 * size.samples)
    return scoring + shuffling + shape.baselines * fits * (1.5e-4 + 2e-7 * size.samples)


def _grid_line(candidates: Candidates) -> str:
    if len(candidates) == 1:
        return f"{candidates.row}: nothing to tune."
    values = (f"{key} {_span(candidates.values[key])}" for key in candidates.searched)
    return f"{candidates.row}: {len(candidates)} candidates ({'; '.join(values)})."


def _span(values: Sequence[float | str]) -> str:
    words = [value if isinstance(value, str) else f"{value:g}" for value in values]
    return ", ".join(words) if len(words) < 6 else f"{words[0]} to {words[-1]}"
