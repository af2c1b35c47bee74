"""A missing edge takes its mean in training scans, so that a gap says nothing of who has it."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from bids_app.evaluation.cohort import Cohort
from bids_app.evaluation.ready_made import Matrix
from bids_app.evaluation.validation.search import Places, Search
from bids_app.networks.method import Networks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.sample import Sample

SAMPLES_AT_ONCE = 32
MOST_FILLS = 10  # past so many folds, they share


def incomplete(cohort: Cohort) -> Indices:
    """The samples that lack an edge among the regions that are analysed."""
    kept = ~cohort.dropped
    edges = np.outer(kept, kept) & ~np.eye(len(kept), dtype=bool)

    def lacks(sample: Sample) -> bool:
        if isinstance(sample, Matrix) and np.isnan(sample.network[edges]).any():
            return True
        return bool(sample.missing[kept].any())

    return np.flatnonzero(list(map(lacks, cohort.samples)))


def donors(search: Search, places: Places) -> Iterator[tuple[Places, Indices]]:
    """Training sets that share a fill, and the samples that it comes from, which all train on.

    Each fill needs a kernel of its own. So where folds are many, half of a repeat's folds take
    theirs from the people whom the other half tests.
    """
    folds = search.cv.folds
    shared = sum(place < len(folds) for place in places) > MOST_FILLS
    half = np.random.default_rng(search.cv.seed).permutation(folds[-1].number + 1) % 2
    blocks: dict[tuple[int, ...], list[int]] = {}
    for place in places:
        fold = folds[place] if shared and place < len(folds) else None
        blocks.setdefault((fold.repeat, half[fold.number]) if fold else (place,), []).append(place)
    for block in blocks.values():
        yield block, reduce(np.intersect1d, (search.sets[place].rows for place in block))


def mean_network(networks: Networks, rows: Indices, where: Mask | None = None) -> Floats:
    """Of these samples, at the entries `where` it is wanted; 0 at one that none of them has."""
    mean = np.zeros(networks[:1].shape[1:], np.float32)
    entries = np.arange(mean.size) if where is None else np.flatnonzero(where)
    chosen = np.isin(np.arange(len(networks)), rows)
    tasks = (
        (networks, cut, chosen[cut], entries) for cut in batches(len(networks), SAMPLES_AT_ONCE)
    )
    total, count = sum(run_tasks(_tally, tasks), np.zeros((2, len(entries))))
    mean.put(entries, total / np.maximum(count, 1))
    return mean


def _tally(networks: Networks, samples: slice, chosen: Mask, entries: Indices) -> Floats:
    if not chosen.any():
        return np.zeros(1)
    some = networks[samples].reshape(len(chosen), -1).take(entries, axis=1)[chosen]
    known = ~np.isnan(some)
    return np.array([some.sum(axis=0, where=known), known.sum(axis=0)], float)
