"""Family-wise p-values by flipping signs, and the network-based statistic.

Shuffling rows would assume that everyone varies alike. Flipping the sign of each independent
group's score does not (Hemerik et al. 2020), and makes a batch of draws one matrix product. The
statistic is the squared length of the sum of the scores, which `Model.test` gives.

`edge_regions` is 2 x edges, and holds the regions that each edge joins.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv

from bids_app.evaluation.statistics.linear import Model, Tests
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices

COMPONENT_P = 0.001  # two-sided; an edge joins a component below it
PRODUCTS_AT_ONCE = 4_000_000
# In a small study some draws repeat the true signs. They must tie with it despite float32.
TIE_FACTOR = 1 - 1e-4


class Null(NamedTuple):
    """The observed statistics, and the null distributions with a value for each draw."""

    observed: Floats  # of each measure
    largest_statistic: Floats
    largest_component: Indices  # in edges


def flip(
    model: Model, scores: Floats, count: int, seed: int, edge_regions: Indices | None = None
) -> Null:
    """Flip the signs of the groups' scores, `count` times. Components need `edge_regions`."""
    batch_size = int(np.clip(PRODUCTS_AT_ONCE // scores[0].size, 8, 256))
    overlaps = model.by_group(model.contrasts, model.nuisance).reshape(len(scores), -1)
    overlaps /= np.sqrt(model.n_contrasts)
    threshold = _component_threshold(model)
    tasks = (
        (
            scores,
            overlaps,
            threshold,
            batch.stop - batch.start,
            [seed, batch.start, 2],
            edge_regions,
        )
        for batch in batches(count, batch_size)
    )
    statistics, component_sizes = zip(*run_tasks(_flip_batch, tasks), strict=True)
    observed = np.square(scores.sum(axis=0, dtype=float)).sum(axis=0)
    return Null(observed, np.concatenate(statistics), np.concatenate(component_sizes))


def familywise_p(tests: Tests, null: Null) -> Floats:
    """Never below the uncorrected p, and NaN where that is."""
    return np.maximum(_permutation_p(null.largest_statistic, TIE_FACTOR * null.observed), tests.p)


def components(
    model: Model, tests: Tests, edge_regions: Indices, null: Null
) -> tuple[Floats, pd.DataFrame]:
    """Each edge's component, from 1 (NaN in none), and a table of them, largest first."""
    # The two conditions nearly agree. The second is the one that the draws must meet.
    edges = np.flatnonzero((tests.p < COMPONENT_P) & (null.observed > _component_threshold(model)))
    negative = tests.effect[edges] < 0
    labels = _component_labels(negative.astype(int), edge_regions[:, edges])
    _, first_edges, labels, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    largest_first = np.argsort(-sizes, kind="stable")
    numbers = np.full(len(tests.p), np.nan)
    numbers[edges] = np.argsort(largest_first)[labels] + 1
    directions = np.where(negative[first_edges[largest_first]], "negative", "positive")
    n_regions = [len(np.unique(edge_regions[:, edges[labels == label]])) for label in largest_first]
    return numbers, pd.DataFrame(
        {
            "component": np.arange(len(sizes)) + 1,
            "direction": directions if model.design.is_t_test else None,
            "edges": sizes[largest_first],
            "regions": n_regions,
            "p_fwe": _permutation_p(null.largest_component, sizes[largest_first]),
        }
    )


def _flip_batch(
    scores: Floats,
    overlaps: Floats,
    threshold: float,
    count: int,
    seed: list[int],
    edge_regions: Indices | None,
) -> tuple[Floats, Indices]:
    """Each draw's largest statistic and largest component."""
    n_groups, n_contrasts, _ = scores.shape
    signs = np.random.default_rng(seed).choice(np.array([-1, 1], scores.dtype), (count, n_groups))
    sums = (signs @ scores.reshape(n_groups, -1)).reshape(count, n_contrasts, -1)
    statistics = np.einsum("dcm,dcm->dm", sums, sums)
    # Flipped contrasts overlap the nuisance, which the residuals lack, and so their sums vary less.
    statistics /= np.maximum(1 - np.square(signs @ overlaps).sum(axis=1, keepdims=True), 1e-6)

    largest_component = np.zeros(count, int)
    if edge_regions is not None:
        draws, edges = np.divmod(np.flatnonzero(statistics > threshold), statistics.shape[1])
        negative = (sums[draws, 0, edges] < 0) & (n_contrasts == 1)
        # Each sign in each draw is a graph of its own.
        labels = _component_labels(2 * draws + negative, edge_regions[:, edges])
        np.maximum.at(largest_component, draws, np.bincount(labels)[labels])
    return statistics.max(axis=1), largest_component


def _component_labels(graphs: Indices, edge_regions: Indices) -> Indices:
    """Each edge's connected component. `graphs` numbers each edge's graph; graphs never meet."""
    nodes = edge_regions + graphs * (edge_regions.max(initial=0) + 1)
    n_nodes = nodes.max(initial=0) + 1
    adjacency = coo_array((np.ones(len(graphs), bool), tuple(nodes)), shape=(n_nodes, n_nodes))
    _, node_labels = connected_components(adjacency, directed=False)
    return np.asarray(node_labels[nodes[0]])


def _component_threshold(model: Model) -> float:
    """The statistic whose p is `COMPONENT_P`. As a share of its bound, it is nearly a beta."""
    size = model.n_contrasts
    bound = model.df + 2 * size - 1
    overlap = np.square(model.by_group(model.contrasts, model.nuisance)).sum() / size
    share = 1 - betaincinv((bound - size) / 2, size / 2, COMPONENT_P)
    return float(share * bound / (1 - overlap))


def _permutation_p(null: AnyArray, observed: AnyArray) -> Floats:
    """(1 + b) / (1 + N), where b of the N draws reach the observed value."""
    n_reaching = len(null) - np.sort(null).searchsorted(observed)
    return np.asarray((1 + n_reaching) / (1 + len(null)))
