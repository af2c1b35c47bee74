"""A network's modules, by Newman's leading eigenvector (2006, Phys Rev E 74:036104)."""

import numpy as np

from bids_app.evaluation.graph.lanczos import leading_eigenvector
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

MIN_GAIN = 1e-10  # A smaller gain in modularity is rounding error.


def positive_edges(network: Floats) -> Floats:
    """A float64 copy in which negative and missing edges, and the diagonal, are 0."""
    weights = np.fmax(network, 0, dtype=float)
    np.fill_diagonal(weights, 0)
    return np.asarray(weights)


def partition(weights: Floats) -> Indices:
    """The module of each node. Connected components are divided in two while modularity rises."""
    modules = np.full(len(weights), -1)
    strength = weights.sum(axis=1)
    start = np.sin(np.arange(1, len(weights) + 1) ** 2)  # Any vector without a pattern will do.
    _divide(np.ascontiguousarray(weights), strength, strength.sum(), start, modules)
    return modules


def quality(weights: Floats, modules: Indices) -> float:
    """Modularity Q: the share of weight within modules, beyond chance. It is NaN without edges."""
    links = _weight_to_modules(weights, modules)
    total = links.sum()
    if total == 0:
        return np.nan
    within = links[np.arange(len(modules)), modules].sum()
    return float(within / total - np.square(links.sum(axis=0) / total).sum())


def participation(weights: Floats, modules: Indices) -> Floats:
    """Guimera and Amaral's participation coefficient of each node. An isolated node gets 0."""
    links = _weight_to_modules(weights, modules)
    strength = links.sum(axis=1, keepdims=True)
    shares = np.divide(links, strength, out=np.zeros_like(links), where=strength > 0)
    return np.asarray((shares * (1 - shares)).sum(axis=1))


def _weight_to_modules(weights: Floats, modules: Indices) -> Floats:
    """Nodes x modules: the weight that joins each node to each module."""
    return np.asarray(weights @ np.eye(modules.max() + 1)[modules])


@kernel
def _label_components(weights: Floats, labels: Indices) -> int:
    """Number the connected components in `labels`, which starts as -1, and return their count."""
    queue = np.empty(len(weights), np.int64)
    n_components = 0
    for first in range(len(weights)):
        if labels[first] >= 0:
            continue
        labels[first] = n_components
        queue[0] = first
        n_queued = 1
        n_visited = 0
        while n_visited < n_queued:
            for j in range(len(weights)):
                if labels[j] < 0 and weights[queue[n_visited], j] > 0:
                    labels[j] = n_components
                    queue[n_queued] = j
                    n_queued += 1
            n_visited += 1
        n_components += 1
    return n_components


@kernel
def _divide(
    weights: Floats, strength: Floats, total: float, start: Floats, modules: Indices
) -> None:
    """Fill in `modules`. Each is divided again and again, before the next one is tried."""
    n_modules = _label_components(weights, modules)
    members = np.empty(len(weights), np.int64)
    module = 0
    while module < n_modules and total > 0:
        size = 0
        eigenvalue_bound = 1e-300
        for i in range(len(weights)):
            if modules[i] == module:
                members[size] = i
                size += 1
                eigenvalue_bound = max(eigenvalue_bound, 4 * strength[i])

        # The module's modularity matrix, scaled so that its eigenvalues lie between -1 and 1.
        matrix = np.empty((size, size))
        for i in range(size):
            row = weights[members[i]]
            share = strength[members[i]] / total
            row_sum = 0.0
            for j in range(size):
                matrix[i, j] = (row[members[j]] - share * strength[members[j]]) / eigenvalue_bound
                row_sum += matrix[i, j]
            matrix[i, i] -= row_sum

        # The nodes where the eigenvector is positive would form a new module.
        vector = leading_eigenvector(matrix, start)
        gain = 0.0
        for i in range(size):
            if vector[i] > 0:
                for j in range(size):
                    gain += matrix[i, j] * (vector[j] > 0)
        if 2 * gain * eigenvalue_bound > MIN_GAIN * total:
            for i in range(size):
                if vector[i] > 0:
                    modules[members[i]] = n_modules
            n_modules += 1
        else:
            module += 1
