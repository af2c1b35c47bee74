"""Networks held as their edges: half the memory, and the features need no copy of their own."""

from dataclasses import dataclass, replace

import numpy as np

from bids_app.networks.method import GridStep
from bids_app.records.arrays import Floats, Indices


@dataclass(frozen=True, eq=False)
class PackedNetworks:
    edges: Floats  # samples x the upper triangle; NaN where missing
    edge_index: Indices  # nodes x nodes: which edge each entry of a network is

    def __len__(self) -> int:
        return len(self.edges)

    def __getitem__(self, samples: slice) -> Floats:
        networks = self.edges[samples].take(self.edge_index, axis=1)
        nodes = range(len(self.edge_index))
        networks[:, nodes, nodes] = 0
        return networks

    def features(self) -> Floats:
        """As `extract` gives them. They may be the edges themselves, so must not be changed."""
        return np.nan_to_num(self.edges) if np.isnan(self.edges.min()) else self.edges


def packed(step: GridStep) -> GridStep:
    """Networks that are worked out on demand, or given to the user whole, stay as they are."""
    stack = step.networks
    if not isinstance(stack, np.ndarray) or step.method.entry.learns_from_cohort:
        return step
    upper = ~np.tri(stack.shape[1], dtype=bool)
    edge_index = np.zeros(upper.shape, int)
    edge_index[upper] = np.arange(upper.sum())
    edges = stack.reshape(len(stack), -1).take(np.flatnonzero(upper), axis=1)
    networks = PackedNetworks(np.asarray(edges, np.float32), edge_index + edge_index.T)
    return replace(step, networks=networks)
