"""Shortest paths through a weighted network, where an edge's length is 1 / its weight."""

import numpy as np

from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

TIE_FACTOR = 1 + 1e-12  # Paths whose lengths differ only by rounding count as equally short.


def path_measures(weights: Floats) -> tuple[Floats, Floats]:
    """Each node's mean distance to the nodes it can reach (0 if none), and its betweenness.

    `weights` is symmetric and not negative, with a zero diagonal. Betweenness is the share of
    the shortest paths between other nodes that pass through the node.
    """
    n = len(weights)
    lengths = np.divide(1, weights, out=np.full((n, n), np.inf), where=weights > 0)
    distances = lengths.copy()
    np.fill_diagonal(distances, 0)
    _floyd_warshall(distances)
    reached = np.isfinite(distances)
    path_length = distances.sum(axis=1, where=reached) / np.maximum(reached.sum(axis=1) - 1, 1)

    path_counts = np.eye(n)
    dependencies = np.zeros((n, n))
    _brandes(lengths, distances, np.argsort(distances, axis=1), path_counts, dependencies)
    np.fill_diagonal(dependencies, 0)
    betweenness = dependencies.sum(axis=0) / max((n - 1) * (n - 2), 1)
    return path_length, betweenness


@kernel
def _floyd_warshall(distances: Floats) -> None:
    """Turn edge lengths into shortest distances, in place. Unlike Dijkstra's, this vectorises."""
    n = len(distances)
    for via in range(n):
        from_via = distances[via]
        for i in range(n):
            row = distances[i]
            to_via = distances[i, via]
            if i != via and to_via < np.inf:
                for j in range(n):
                    detour = to_via + from_via[j]
                    row[j] = detour if detour < row[j] else row[j]


@kernel
def _brandes(
    lengths: Floats, distances: Floats, nearest: Indices, path_counts: Floats, dependencies: Floats
) -> None:
    """Brandes's two passes from each source, which fill in the last two arrays (sources x nodes).

    The outward pass counts the shortest paths to each node. The inward pass gives each node its
    share of the paths that go on beyond it. Both multiply by a comparison so that they vectorise.
    """
    n = len(lengths)
    for source in range(n):
        distance = distances[source]
        n_paths = path_counts[source]
        dependency = dependencies[source]
        for rank in range(1, n):
            node = nearest[source, rank]
            last_edge = lengths[node]
            limit = distance[node] * TIE_FACTOR
            if limit < np.inf:
                total = 0.0
                for j in range(n):
                    total += n_paths[j] * (distance[j] + last_edge[j] <= limit)
                n_paths[node] = total
        for rank in range(n - 1, 0, -1):
            node = nearest[source, rank]
            if n_paths[node] > 0:
                last_edge = lengths[node]
                limit = distance[node] * TIE_FACTOR
                per_path = (1 + dependency[node]) / n_paths[node]
                for j in range(n):
                    dependency[j] += per_path * n_paths[j] * (distance[j] + last_edge[j] <= limit)
