"""A missing edge takes its mean in training scans, so that a gap says nothing of who has it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np

from bids_app.evaluation.cohort.scans import Scans
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.evaluation.splitting.splits import FINAL, Fold
from bids_app.evaluation.steps.training import TrainingSet
from bids_app.networks.method import Networks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.sample import Sample

SAMPLES_AT_ONCE = 32
MOST_FILLS = 10  # where there are more folds than this, they share their fills


def incomplete_samples(scans: Scans) -> Indices:
    """Those that lack an edge among the regions that are analysed."""
    kept = ~scans.dropped
    edges = np.outer(kept, kept) & ~np.eye(len(kept), dtype=bool)

    def lacks_an_edge(sample: Sample) -> bool:
        if isinstance(sample, Matrix) and np.isnan(sample.network[edges]).any():
            return True
        return bool(sample.missing[kept].any())

    return np.flatnonzero(list(map(lacks_an_edge, scans.samples)))


def folds_sharing_a_fill(
    training_sets: Mapping[Fold, TrainingSet], folds: Sequence[Fold], seed: int
) -> Iterator[tuple[list[Fold], Indices]]:
    """Sets of folds, each with the samples that all of them train on, whose mean fills the gaps.

    Each fill needs a kernel of its own. So where folds are many, half of a repeat's folds share
    the mean of the people whom the other half tests.
    """
    is_shared = len(set(folds) - {FINAL}) > MOST_FILLS
    folds_in_a_repeat = max(fold.number for fold in training_sets) + 1
    half = np.random.default_rng(seed).permutation(folds_in_a_repeat) % 2
    sets = defaultdict(list)
    for fold in folds:
        key = (fold.repeat, half[fold.number]) if is_shared and fold != FINAL else fold
        sets[key].append(fold)
    for sharing in sets.values():
        yield sharing, reduce(np.intersect1d, (training_sets[fold].rows for fold in sharing))


def mean_network(networks: Networks, rows: Indices, where: Mask | None = None) -> Floats:
    """Of these samples, at the entries `where` it is wanted; 0 at one that none of them has."""
    mean = np.zeros(networks[:1].shape[1:], np.float32)
    entries = np.arange(mean.size) if where is None else np.flatnonzero(where)
    chosen = np.isin(np.arange(len(networks)), rows)
    tasks = (
        (networks, batch, chosen[batch], entries)
        for batch in batches(len(networks), SAMPLES_AT_ONCE)
        if chosen[batch].any()
    )
    total, count = sum(run_tasks(_sums_and_counts, tasks), np.zeros((2, len(entries))))
    mean.put(entries, total / np.maximum(count, 1))
    return mean


def _sums_and_counts(networks: Networks, batch: slice, chosen: Mask, entries: Indices) -> Floats:
    values = networks[batch].reshape(len(chosen), -1).take(entries, axis=1)[chosen]
    known = ~np.isnan(values)
    return np.array([values.sum(axis=0, where=known), known.sum(axis=0)], float)
