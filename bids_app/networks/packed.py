"""Networks held as their edges: half the memory, and the features need no copy of their own."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bids_app.records.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class PackedNetworks:
    edges: Floats  # samples x the upper triangle; NaN where missing
    n_nodes: int

    def __len__(self) -> int:
        return len(self.edges)

    def __getitem__(self, samples: slice | int) -> Floats:
        networks = self.edges[samples].take(_edge_numbers(self.n_nodes), axis=-1)
        nodes = np.arange(self.n_nodes)
        networks[..., nodes, nodes] = 0
        return networks

    def between(self, first: Indices, second: Indices) -> Floats:
        """Samples x pairs: the edge that joins each node in `first` to its partner in `second`."""
        edges = self.edges.take(_edge_numbers(self.n_nodes)[first, second], axis=1)
        edges[:, first == second] = 0
        return edges

    def features(self) -> Floats:
        """As `extract` gives them. They may be the edges themselves, so must not be changed."""
        return np.nan_to_num(self.edges) if np.isnan(self.edges.min()) else self.edges


def edges_of(networks: Floats) -> Floats:
    """The upper triangle, row by row, of one network or of each in a stack."""
    *stack_shape, n_nodes, _ = networks.shape
    return networks.reshape(*stack_shape, n_nodes**2).take(_upper_triangle(n_nodes), axis=-1)


@lru_cache(maxsize=8)
def _upper_triangle(n_nodes: int) -> Indices:
    return np.flatnonzero(~np.tri(n_nodes, dtype=bool))


@lru_cache(maxsize=8)
def _edge_numbers(n_nodes: int) -> Indices:
    """Nodes x nodes: which edge each entry of a network is."""
    upper = _upper_triangle(n_nodes)
    numbers = np.zeros((n_nodes, n_nodes), int)
    numbers.flat[upper] = np.arange(len(upper))
    return numbers + numbers.T
