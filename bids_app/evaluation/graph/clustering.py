"""Onnela's weighted clustering coefficient, in a third of the work of one matrix product."""

import numpy as np

from bids_app.parallel import batches
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats

MAX_UNDIVIDED_NODES = 64  # Up to this size, one matrix product is faster than four smaller ones.
ENTRIES_PER_BATCH = 2**18  # Small networks are processed together, as many as fit in the cache.


def clustering(networks: Floats) -> Floats:
    """Networks x nodes: the mean of (w_ij w_jk w_ki)^(1/3) over pairs of positive neighbours."""
    n_networks, n_nodes, _ = networks.shape
    walks = np.zeros((n_networks, n_nodes), np.float32)
    degrees = np.zeros((n_networks, n_nodes), np.float32)
    batch_size = max(1, min(n_networks, ENTRIES_PER_BATCH // n_nodes**2))
    buffer = np.empty((batch_size, n_nodes, n_nodes), np.float32)
    for batch in batches(n_networks, batch_size):
        roots = buffer[: batch.stop - batch.start]
        _cube_roots(np.ascontiguousarray(networks[batch], np.float32), roots, degrees[batch])
        _add_walks(roots, slice(0, n_nodes), walks[batch])
    return np.asarray(walks / np.maximum(degrees * (degrees - 1), 1))


def _add_walks(roots: Floats, nodes: slice, walks: Floats) -> None:
    """Add to each node the weight of its closed three-step walks that stay within `nodes`.

    A triangle either lies in one half of the nodes, or has two corners in one half and one in the
    other. One product serves all three corners of the second kind, and recursion finds the first
    kind, which takes n^3 / 3 steps in all.
    """
    start, stop = nodes.start, nodes.stop
    if stop - start <= MAX_UNDIVIDED_NODES:
        block = roots[:, nodes, nodes]
        _close_paths(block @ block, roots, start, start, 0.0, walks)
        return
    middle = start + (stop - start + 8) // 16 * 8  # A multiple of 8 vectorises without remainder.
    first, second = slice(start, middle), slice(middle, stop)
    for two_corners, one_corner in (first, second), (second, first):
        paths = roots[:, two_corners, two_corners] @ roots[:, two_corners, one_corner]
        _close_paths(paths, roots, two_corners.start, one_corner.start, 2.0, walks)
        _add_walks(roots, two_corners, walks)


@kernel
def _close_paths(
    paths: Floats, roots: Floats, top: int, left: int, row_factor: float, walks: Floats
) -> None:
    """Multiply the block of two-step paths at (top, left) by the edges that close them.

    The column sums, and `row_factor` times the row sums, are added to those nodes' `walks`.
    """
    n_networks, height, width = paths.shape
    for network in range(n_networks):
        column_sums = walks[network, left : left + width]
        for i in range(height):
            row_paths = paths[network, i]
            closing_edges = roots[network, top + i, left : left + width]
            row_sum = np.float32(0)
            for j in range(width):
                closed = row_paths[j] * closing_edges[j]
                row_sum += closed
                column_sums[j] += closed
            walks[network, top + i] += row_factor * row_sum


@kernel
def _cube_roots(networks: Floats, roots: Floats, degrees: Floats) -> None:
    """Fill in the cube root of each positive edge (0 elsewhere), and each node's number of them.

    The library's cube root does not vectorise. A third of the exponent, negated, gives x^(-1/3)
    to 4%, and three Newton steps take that to float32's precision without a division.
    """
    zero = np.float32(0)
    one = np.float32(1)
    third = np.float32(1 / 3)
    tiny = np.float32(1e-30)
    n_networks, n_nodes, _ = networks.shape
    for network in range(n_networks):
        for i in range(n_nodes):
            edges = networks[network, i]
            row_roots = roots[network, i]
            degree = zero
            for j in range(n_nodes):
                x = edges[j] if edges[j] > tiny else tiny
                bits = np.float32(np.float32(x).view(np.int32))
                inverse_root = np.int32(np.float32(0x54A2FA8C) - third * bits).view(np.float32)
                for _step in range(3):
                    square = inverse_root * inverse_root
                    inverse_root *= np.float32(4 / 3) - (third * x * inverse_root) * square
                present = one if edges[j] > 0 else zero
                row_roots[j] = present * x * inverse_root * inverse_root
                degree += present
            # A node is not its own neighbour.
            degrees[network, i] = degree - (one if edges[i] > 0 else zero)
            row_roots[i] = 0
