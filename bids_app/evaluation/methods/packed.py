"""Packs the networks of a method that gives whole matrices, such as a user's transformer."""

from dataclasses import replace

import numpy as np

from bids_app.networks.method import GridStep
from bids_app.networks.packed import PackedNetworks, edges_of


def packed(step: GridStep) -> GridStep:
    """Networks that are worked out on demand, or given to the user whole, stay as they are."""
    stack = step.networks
    if not isinstance(stack, np.ndarray) or step.method.entry.learns_from_cohort:
        return step
    edges = np.asarray(edges_of(stack), np.float32)
    return replace(step, networks=PackedNetworks(edges, stack.shape[1]))
