"""What one method's networks look like: class means, modularity, and how edges follow motion.

**Modularity** is Newman's Q on the positive edges. Modules start as the network's connected parts.
Each is split by the signs of its modularity matrix's leading eigenvector, for as long as Q rises.
No randomness is involved. Q is n/a for a network with no positive edge.

**Motion.** Each edge is correlated (Pearson) with mean framewise displacement across samples, and
the correlations are counted in bins 0.05 wide. A histogram centred away from 0 means that motion is
left in the networks. Samples of unknown motion, and edges that never vary, are left out.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_app.evaluation.features import extract
from bids_app.evaluation.statistics.description import modularity, motion_histogram
from bids_app.networks.method import Networks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

SAMPLES_A_TASK = 16
MOST_EDGES = 20_000  # of a larger network, evenly spaced ones stand for all in the motion histogram


class Description(NamedTuple):
    means: dict[str, Floats]
    modularity: pd.DataFrame
    motion: pd.DataFrame


def describe_networks(
    method: str, networks: Networks, samples: pd.DataFrame, classes: list[str] | None
) -> Description:
    """`samples` has participant_id, session_id, task, true and mean_fd for each network."""
    names = classes or ["all"]
    groups = (
        pd.Index(classes).get_indexer(pd.Index(samples["true"]))
        if classes
        else np.zeros(len(networks), int)
    )
    tasks = ((networks, c, groups[c], len(names)) for c in batches(len(networks), SAMPLES_A_TASK))
    tallies, scores, edges = np.zeros(1), [], []
    for tally, some_scores, some_edges in run_tasks(_summarise, tasks):
        tallies = tallies + tally
        scores.append(some_scores)
        edges.append(some_edges)
    sums, counts = tallies
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)

    who = samples[["participant_id", "session_id", "task", "true"]]
    table = who.assign(modularity=np.concatenate(scores))
    motion = motion_histogram(np.concatenate(edges), samples["mean_fd"].to_numpy(float))
    for each in (table, motion):
        each.insert(0, "method", method)
    return Description(dict(zip(names, means, strict=True)), table, motion)


def _summarise(
    networks: Networks, samples: slice, groups: Indices, count: int
) -> tuple[Floats, Floats, Floats]:
    """Each group's sum and count at every edge; each sample's modularity; and its edges."""
    stack = networks[samples]
    tally = np.zeros((2, count, *stack.shape[1:]))
    for network, group in zip(stack, groups, strict=True):
        known = np.isfinite(network)
        tally[0, group] += np.where(known, network, 0)
        tally[1, group] += known
    edges = extract(stack, "edges")
    return tally, modularity(stack), edges[:, :: -(-edges.shape[1] // MOST_EDGES)].copy()
