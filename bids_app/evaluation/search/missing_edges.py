"""A missing edge takes its mean in training scans, so that a gap says nothing of who has it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from bids_app.evaluation.cohort.scans import Scans
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.evaluation.splitting.splits import FINAL, Fold
from bids_app.evaluation.steps.training import TrainingSet
from bids_app.networks.method import Networks
from bids_app.networks.packed import PackedNetworks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.sample import Sample

SAMPLES_AT_ONCE = 32  # few enough to count in one byte
MOST_FILLS = 9  # where there are more folds than this, they share their fills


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


def mean_network(networks: Networks, rows: Indices) -> Floats:
    """Of these samples; 0 at an edge that none of them has."""
    if isinstance(networks, PackedNetworks):  # Their edges need not be unpacked to be averaged.
        mean_edges = _known_mean(networks.edges, rows)
        return replace(networks, edges=mean_edges[None])[0]
    return _known_mean(networks, rows)


def _known_mean(samples: Networks, rows: Indices) -> Floats:
    chosen = np.zeros(len(samples), bool)
    chosen[rows] = True
    tasks = (
        (samples, batch, chosen[batch])
        for batch in batches(len(samples), SAMPLES_AT_ONCE)
        if chosen[batch].any()
    )
    shape = samples[:1].shape[1:]
    total, count = sum(run_tasks(_sums_and_counts, tasks), np.zeros((2, *shape)))
    return np.asarray(total / np.maximum(count, 1), np.float32)


def _sums_and_counts(samples: Networks, batch: slice, chosen: Mask) -> Floats:
    values = samples[batch][chosen]
    missing = np.isnan(values)
    values[missing] = 0
    counts = len(values) - missing.sum(axis=0, dtype=np.uint8)
    return np.array([values.sum(axis=0, dtype=float), counts])
