"""What one method's networks look like: class means, modularity, and how edges follow motion.

**Modularity** is Newman's Q on the positive edges. Modules start as the network's connected parts.
Each is split by the signs of its modularity matrix's leading eigenvector, for as long as Q rises.
No randomness is involved. Q is n/a for a network with no positive edge.

**Motion.** Each edge is correlated (Pearson) with mean framewise displacement across samples, and
the correlations are counted in bins 0.05 wide. A histogram centred away from 0 means that motion is
left in the networks. Samples of unknown motion, and edges that never vary, are left out.
"""

from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_app.evaluation.features import extract
from bids_app.evaluation.statistics.description import modularity, motion_histogram
from bids_app.networks.method import Networks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

SAMPLES_PER_TASK = 16
MOST_EDGES = 20_000  # the motion histogram of a larger network takes evenly spaced edges


class Description(NamedTuple):
    means: dict[str, Floats]  # by class
    modularity: pd.DataFrame
    motion: pd.DataFrame


class _BatchSummary(NamedTuple):
    sums: Floats  # classes x nodes x nodes
    counts: Floats  # of the networks that have each edge; the same shape
    modularity: Floats  # of each sample
    edges: Floats  # samples x edges


def describe_networks(
    method: str, networks: Networks, samples: pd.DataFrame, classes: list[str] | None
) -> Description:
    """`samples` has participant_id, session_id, task, true and mean_fd for each network."""
    if classes:
        class_indices = pd.Index(classes).get_indexer(pd.Index(samples["true"]))
    else:
        classes = ["all"]
        class_indices = np.zeros(len(networks), int)
    tasks = (
        (networks, batch, class_indices[batch], len(classes))
        for batch in batches(len(networks), SAMPLES_PER_TASK)
    )
    sums = counts = np.zeros(1)
    modularities = []
    edges: list[Floats] = []
    for summary in run_tasks(_summarise, tasks):
        sums = sums + summary.sums
        counts = counts + summary.counts
        modularities.append(summary.modularity)
        edges.extend(summary.edges)
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    identities = samples[["participant_id", "session_id", "task", "true"]]
    modularity_table = identities.assign(modularity=np.concatenate(modularities))
    modularity_table.insert(0, "method", method)
    motion_table = motion_histogram(edges, samples["mean_fd"].to_numpy(float))
    motion_table.insert(0, "method", method)
    return Description(dict(zip(classes, means, strict=True)), modularity_table, motion_table)


def _summarise(
    networks: Networks, batch: slice, class_indices: Indices, n_classes: int
) -> _BatchSummary:
    stack = networks[batch]
    sums = np.zeros((n_classes, *stack.shape[1:]))
    counts = np.zeros_like(sums)
    for index in np.unique(class_indices):
        members = stack[class_indices == index]
        missing = ~np.isfinite(members)
        members[missing] = 0
        sums[index] = members.sum(axis=0, dtype=float)
        counts[index] = len(members) - missing.sum(axis=0)
    edges = extract(stack, "edges")
    step = ceil(edges.shape[1] / MOST_EDGES)
    return _BatchSummary(sums, counts, modularity(stack), edges[:, ::step].copy())
