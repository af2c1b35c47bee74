"""Family-wise p-values by Freedman and Lane's permutations, and the network-based statistic.

The statistic is partial R2: the share of a measure's residual variance that the tested columns
explain. It orders measures as |t| and F do. Shuffling the design's few columns is the same as
shuffling the residuals, and makes a batch of permutations one matrix product.

`edge_regions` is 2 x edges, and holds the regions that each edge joins.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv

from bids_app.evaluation.statistics.linear import Design, Tests
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices

COMPONENT_P = 0.001  # two-sided; an edge joins a component below it
PRODUCTS_AT_ONCE = 4_000_000
# In a small study some permutations repeat the true order. They must tie with it despite float32.
TIE_FACTOR = 1 - 1e-4


class Null(NamedTuple):
    """The null distributions, with a value for each permutation."""

    largest_share: Floats  # partial R2
    largest_component: Indices  # in edges


def shuffle(
    design: Design, residuals: Floats, count: int, seed: int, ends: Indices | None = None
) -> Null:
    """Permute the rows within their blocks, `count` times. Components need `ends`.

    `ends` holds each edge's regions. A missing value's residual is 0, and moves with its row.
    """
    n_columns = sum(basis.shape[1] for basis in design.bases)
    batch_size = int(np.clip(PRODUCTS_AT_ONCE // n_columns // residuals.shape[1], 8, 256))
    tasks = (
        (design, residuals, batch.stop - batch.start, [seed, batch.start, 2], ends)
        for batch in batches(count, batch_size)
    )
    shares, component_sizes = zip(*run_tasks(_shuffle_batch, tasks), strict=True)
    return Null(np.concatenate(shares), np.concatenate(component_sizes))


def familywise_p(design: Design, tests: Tests, null: Null) -> Floats:
    """Measures are compared by p, since one with missing values has fewer degrees of freedom."""
    p_values = _permutation_p(null.largest_share, TIE_FACTOR * _share_at(design, tests.p))
    return np.where(np.isnan(tests.p), np.nan, p_values)


def components(
    design: Design, tests: Tests, edge_regions: Indices, null: Null
) -> tuple[Floats, pd.DataFrame]:
    """Each edge's component, from 1 (NaN in none), and a table of them, largest first."""
    edges = np.flatnonzero(tests.p < COMPONENT_P)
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
            "direction": directions if design.is_t_test else None,
            "edges": sizes[largest_first],
            "regions": n_regions,
            "p_fwe": _permutation_p(null.largest_component, sizes[largest_first]),
        }
    )


def _shuffle_batch(
    design: Design, residuals: Floats, count: int, seed: list[int], edge_regions: Indices | None
) -> Null:
    n_rows = len(residuals)
    nuisance, tested = design.bases
    # Blocks are ascending integers, so sorting them with noise below 1 shuffles within each.
    orders = np.argsort(design.blocks + np.random.default_rng(seed).random((count, n_rows)))
    columns = np.vstack([tested.T, nuisance.T]).astype(residuals.dtype).take(orders, axis=1)
    # The projections are design columns x permutations x measures.
    projections = (columns.reshape(-1, n_rows) @ residuals).reshape(len(columns), count, -1)
    on_tested, on_nuisance = np.split(projections, [tested.shape[1]])
    shares = np.einsum("cpm,cpm->pm", on_tested, on_tested)
    if len(on_nuisance):
        shares /= np.maximum(1 - np.einsum("cpm,cpm->pm", on_nuisance, on_nuisance), 1e-6)

    largest_component = np.zeros(count, int)
    if edge_regions is not None:
        threshold = float(_share_at(design, np.array(COMPONENT_P)))
        permutations, edges = np.divmod(np.flatnonzero(shares > threshold), shares.shape[1])
        negative = (on_tested[0, permutations, edges] < 0) & design.is_t_test
        # Each sign in each permutation is a graph of its own.
        labels = _component_labels(2 * permutations + negative, edge_regions[:, edges])
        np.maximum.at(largest_component, permutations, np.bincount(labels)[labels])
    return Null(shares.max(axis=1), largest_component)


def _component_labels(graphs: Indices, edge_regions: Indices) -> Indices:
    """Each edge's connected component. `graphs` numbers each edge's graph; graphs never meet."""
    nodes = edge_regions + graphs * (edge_regions.max(initial=0) + 1)
    n_nodes = nodes.max(initial=0) + 1
    adjacency = coo_array((np.ones(len(graphs), bool), tuple(nodes)), shape=(n_nodes, n_nodes))
    _, node_labels = connected_components(adjacency, directed=False)
    return np.asarray(node_labels[nodes[0]])


def _share_at(design: Design, p_values: Floats) -> Floats:
    """The partial R2 that gives these p-values to a measure with no missing values."""
    tested_df, residual_df = design.df
    return np.asarray(1 - betaincinv(residual_df / 2, tested_df / 2, p_values))


def _permutation_p(null: AnyArray, observed: AnyArray) -> Floats:
    """(1 + b) / (1 + N), where b of the N permutations reach the observed value."""
    n_reaching = len(null) - np.sort(null).searchsorted(observed)
    return np.asarray((1 + n_reaching) / (1 + len(null)))
