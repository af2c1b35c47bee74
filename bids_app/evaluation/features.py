"""Networks to feature vectors. A sample's features depend on its own network alone."""

from collections.abc import Sequence
from math import isqrt
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from bids_app.errors import DataError, UsageError, unknown
from bids_app.evaluation.catalogue import FEATURES
from bids_app.evaluation.graph.clustering import clustering
from bids_app.evaluation.graph.modules import participation, partition, positive_edges
from bids_app.evaluation.graph.paths import path_measures
from bids_app.networks.names import (
    column_names,
    first_names,
    fitted_names,
    input_names,
    record_regions,
    region_order,
)
from bids_app.networks.packed import edges_of
from bids_app.networks.scans import as_list, as_real
from bids_app.records.arrays import AnyArray, Floats

GRAPH_MEASURES = ("strength", "clustering", "path_length", "betweenness", "participation")
EDGE_SEPARATOR = " -- "  # many atlases have hyphens in the names of their regions


def extract(networks: Floats, kind: str, fill: Floats | None = None) -> Floats:
    """Samples x features, in float32, from symmetric networks. A missing edge is `fill`'s, or 0.

    Every measure of a node is taken on the positive edges.
    """
    _check(kind)
    networks = np.asarray(networks)
    _check_shape(networks)
    count, n, _ = networks.shape
    if fill is not None:
        networks = np.where(np.isnan(networks), fill, networks)
    if kind == "clustering":
        return clustering(networks)
    if kind == "edges":
        edges = edges_of(networks)
        edges[np.isnan(edges)] = 0
        return np.ascontiguousarray(edges, np.float32)
    measures = GRAPH_MEASURES if kind == "graph" else (kind,)
    features = np.empty((count, len(measures) * n), np.float32)
    for row, network in zip(features, networks, strict=True):
        weights = positive_edges(network)
        row[:] = _graph_measures(weights) if kind == "graph" else weights.sum(axis=1)
    return features


def describe(kind: str, n_nodes: int) -> pd.DataFrame:
    """A row for each feature: `edge` or its measure, and its nodes from 0 (-1: no second one)."""
    _check(kind)
    if kind == "edges":
        first, second = np.triu_indices(n_nodes, 1)
        return pd.DataFrame({"kind": "edge", "node_1": first, "node_2": second})
    measures = GRAPH_MEASURES if kind == "graph" else (kind,)
    nodes = np.tile(np.arange(n_nodes), len(measures))
    return pd.DataFrame({"kind": np.repeat(measures, n_nodes), "node_1": nodes, "node_2": -1})


class Features(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Networks to feature vectors, as a step of a scikit-learn Pipeline.

    Parameters
    ----------
    kind : {"edges", "clustering", "strength", "graph"}

    Attributes
    ----------
    n_features_in_ : int
        The number of nodes seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if the networks are DataFrames or come from a method that knows the names.

    Notes
    -----
    `edges` is the upper triangle, row by row, with its signs. `strength` and `clustering` give one
    value for each node, and `graph` gives all five measures below, in that order.

    Measures of a node use the positive edges only. Weights are neither thresholded nor rescaled.

    - `strength`: The sum of its edges.
    - `clustering`: Onnela's coefficient: the mean of (w_ij w_jk w_ki)^(1/3) over all pairs j, k of
      its neighbours. 0 with fewer than two neighbours.
    - `path_length`: The mean shortest distance to the nodes it can reach. An edge's length is 1 /
      w. 0 if it reaches none.
    - `betweenness`: The share of shortest paths between two other nodes that pass through it,
      averaged over all such pairs (0 to 1).
    - `participation`: 1 - sum over modules of (its strength in that module / its strength)^2, with
      the network's own modules. 0 if it has no edge.

    Examples
    --------
    >>> Features("edges").transform(np.ones((5, 4, 4))).shape
    (5, 6)
    >>> Features("edges").get_feature_names_out(["PCC", "mPFC", "V1"]).tolist()
    ['PCC -- mPFC', 'PCC -- V1', 'mPFC -- V1']
    >>> Features("edges").inverse_transform([1, 2, 3]).tolist()
    [[0.0, 1.0, 2.0], [1.0, 0.0, 3.0], [2.0, 3.0, 0.0]]
    """

    def __init__(self, kind: str = "edges") -> None:
        self.kind = kind

    def fit(self, X: ArrayLike | None, y: object = None) -> Self:
        """Check `kind` and note the nodes; there is nothing to learn. `y` is ignored."""
        _check(self.kind)
        if X is not None:
            networks, names = _as_networks(X)
            record_regions(self, networks.shape[1], names)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Samples x features, in float32, from samples x nodes x nodes. It needs no fit."""
        networks, _ = _as_networks(X, fitted_names(self))
        self._check_nodes(networks.shape[1])
        return extract(networks, self.kind)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Edge vectors, such as a classifier's `coef_`, as symmetric matrices with a zero diagonal.

        One vector gives nodes x nodes, and samples x edges gives samples x nodes x nodes.
        """
        _check(self.kind)
        if self.kind != "edges":
            raise UsageError(
                f"A network cannot be rebuilt from '{self.kind}' features, which measure nodes. "
                "Only Features('edges') has an inverse. To label these, use get_feature_names_out."
            )
        edges = as_real(X)
        if edges.ndim not in (1, 2):
            raise DataError(f"Expected a vector of edges, or samples x edges, not {edges.shape}.")
        n_edges = edges.shape[-1]
        n_nodes = isqrt(2 * n_edges) + 1
        if n_nodes * (n_nodes - 1) != 2 * n_edges:
            raise DataError(
                f"No network has {n_edges} edges. If some were selected, put them back among the "
                "others first, with the selector's inverse_transform."
            )
        self._check_nodes(n_nodes)
        first, second = np.triu_indices(n_nodes, 1)
        networks = np.zeros((*edges.shape[:-1], n_nodes, n_nodes), edges.dtype)
        networks[..., first, second] = edges
        networks[..., second, first] = edges
        return networks

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> AnyArray:
        """Names such as "A -- B" for an edge and "strength(A)" for a node, from the nodes'."""
        nodes = input_names(self, getattr(self, "n_features_in_", None), input_features)
        features = describe(self.kind, len(nodes))
        if self.kind == "edges":
            pairs = zip(features["node_1"], features["node_2"], strict=True)
            names = [nodes[first] + EDGE_SEPARATOR + nodes[second] for first, second in pairs]
        else:
            measures = zip(features["kind"], features["node_1"], strict=True)
            names = [f"{measure}({nodes[node]})" for measure, node in measures]
        return np.array(names, dtype=object)

    def _check_nodes(self, n_nodes: int) -> None:
        if n_nodes != getattr(self, "n_features_in_", n_nodes):
            raise DataError(
                f"Features was fitted on networks of {self.n_features_in_} nodes, but these have "
                f"{n_nodes}. Use the atlas that it was fitted with."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def _as_networks(X: ArrayLike, names: list[str] | None = None) -> tuple[Floats, list[str] | None]:
    """Samples x nodes x nodes, and the nodes' names: `names`, or else the first that are given.

    Networks with named nodes are put in that order.
    """
    stack_names = getattr(X, "node_names", None)
    in_order = names is None or stack_names in (None, names)
    if isinstance(X, np.ndarray) and X.ndim == 3 and in_order:
        networks = as_real(X)
        _check_shape(networks)
        return networks, names or stack_names
    items = as_list(X, "networks, each of nodes x nodes")
    names = names or first_names(items)
    matrices = []
    for index, network in enumerate(items):
        matrix = as_real(network)
        _check_shape(matrix[None])
        nodes = stack_names or column_names(network)
        if names and nodes and nodes != names:
            order = region_order(nodes, names, f"The network at index {index}")
            matrix = matrix[np.ix_(order, order)]
        matrices.append(matrix)
    sizes = sorted({len(matrix) for matrix in matrices})
    if len(sizes) != 1:
        given = f"networks of {sizes} nodes" if sizes else "none"
        raise DataError(f"Expected networks with the same nodes, but got {given}.")
    return np.stack(matrices), names


def _check_shape(networks: Floats) -> None:
    if networks.ndim != 3 or networks.shape[1] != networks.shape[2] or networks.shape[1] < 2:
        raise DataError(
            f"Networks must be an array of samples x nodes x nodes, not {networks.shape}."
        )


def _check(kind: str) -> None:
    if kind not in FEATURES:
        raise unknown("kind of features", kind, FEATURES)


def _graph_measures(weights: Floats) -> Floats:
    """GRAPH_MEASURES, one after the other."""
    spread = participation(weights, partition(weights))
    return np.concatenate(
        [weights.sum(axis=1), clustering(weights[None])[0], *path_measures(weights), spread]
    )
