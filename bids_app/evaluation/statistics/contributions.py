"""Which edges and regions the models of the outer folds relied on, and how steadily.

`features.tsv` lists every feature that at least one outer fold selected, largest absolute `pattern`
first. Each figure is a mean over all outer folds, and a fold that did not select the feature counts
as 0.

- `frequency`: The share of folds that selected the feature.
- `weight`: The model's weight on the standardised feature. For `bayes` it is the linear term; for
  `forest`, the importance, which has no sign.
- `pattern`: The Haufe pattern: the feature's correlation with the model's score, over the training
  samples.
- `class`: The class that a positive value points to. With more than two classes, each has its own
  rows.

A region's figures are sums over the features that involve it: of frequencies, and of absolute
weights and patterns over all classes. A region's frequency can therefore exceed 1.

dHOFC's nodes are clusters of edges, and their numbers differ between folds. So in each fold every
edge takes the figures of its cluster, before the folds are averaged. If several selected features
involve one cluster, its edges take their sum. A large cluster lists many edges with equal figures.

**Stability** is Nogueira's index: 1 - mean(s_f^2) / (q (1 - q)). Here s_f^2 is the sample variance
over folds of whether feature f was selected, and q is the mean share selected. It is 1 when every
fold selects the same features, and about 0 for random choices. It is left out when nothing or
everything was selected. Folds share most of their training samples, so it is higher than the
agreement between independent studies would be.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_app.evaluation.features import describe
from bids_app.records.arrays import Floats, Indices

FIGURES = ["frequency", "weight", "pattern"]


@dataclass(frozen=True, eq=False)
class Contribution:
    """The features that one outer fold's model selected, and how it weighted them."""

    kind: str
    n_nodes: int
    columns: Indices  # the selected features
    weights: Floats  # score columns x selected, on standardised features
    pattern: Floats  # the same shape
    node_edges: Indices | None = None  # for dHOFC: the node (cluster) of each edge between regions


class _AllFeatures(NamedTuple):
    """Every feature that any fold could have selected."""

    table: pd.DataFrame  # kind, node_1 and node_2, which is -1 unless the feature is an edge
    rows_by_kind: dict[str, Indices]  # the table's row for each feature of that kind


def contribution_tables(
    method: str,
    contributions: Sequence[Contribution],
    region_names: Sequence[str],
    classes: Sequence[str] | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `features` and `region_weights` tables of `Results`, largest pattern first."""
    if not contributions:
        return (
            pd.DataFrame(columns=["method", "class", "kind", "region_1", "region_2", *FIGURES]),
            pd.DataFrame(columns=["method", "region", *FIGURES]),
        )
    score_classes = np.array(_score_classes(classes), dtype=object)
    all_features = _all_features(contributions)
    frequency = _selection_frequency(contributions, all_features)
    weight, pattern = _mean_weight_and_pattern(contributions, all_features, len(score_classes))

    # Node -1 means that there is no second region, and indexes the final None.
    names = np.array([*region_names, None], dtype=object)
    first_nodes = all_features.table["node_1"].to_numpy()
    second_nodes = all_features.table["node_2"].to_numpy()
    score_columns, rows = np.nonzero(np.tile(frequency, (len(score_classes), 1)))
    features = pd.DataFrame(
        {
            "method": method,
            "class": score_classes[score_columns],
            "kind": all_features.table["kind"].to_numpy()[rows],
            "region_1": names[first_nodes[rows]],
            "region_2": names[second_nodes[rows]],
            "frequency": frequency[rows],
            "weight": weight[score_columns, rows],
            "pattern": pattern[score_columns, rows],
        }
    )

    sizes = np.column_stack([frequency, np.abs(weight).sum(axis=0), np.abs(pattern).sum(axis=0)])
    region_sums = np.zeros((len(names), len(FIGURES)))
    np.add.at(region_sums, first_nodes, sizes)
    np.add.at(region_sums, second_nodes, sizes)
    regions = pd.DataFrame({"method": method, "region": names[:-1]})
    regions[FIGURES] = region_sums[:-1]
    return _strongest_first(features), _strongest_first(regions)


def stability(contributions: Sequence[Contribution]) -> float | None:
    """Nogueira's index (2018, JMLR 18:174): 1 if all folds select alike, and 0 at chance.

    None with fewer than two folds, or where nothing or everything was selected.
    """
    n_folds = len(contributions)
    if n_folds < 2:
        return None
    frequency = _selection_frequency(contributions, _all_features(contributions))
    share_selected = frequency.mean()
    if share_selected in (0, 1):
        return None
    variance = np.mean(frequency * (1 - frequency)) * n_folds / (n_folds - 1)
    return float(1 - variance / (share_selected * (1 - share_selected)))


def _score_classes(classes: Sequence[str] | None) -> Sequence[str | None]:
    """The class that each score column points to."""
    if classes is None:
        return [None]
    return classes[-1:] if len(classes) == 2 else classes


def _selection_frequency(folds: Sequence[Contribution], all_features: _AllFeatures) -> Floats:
    counts = np.zeros(len(all_features.table))
    for fold in folds:
        rows, _ = _selected_rows(fold, all_features)
        counts[rows] += 1  # a row that is listed twice counts once
    return counts / len(folds)


def _mean_weight_and_pattern(
    folds: Sequence[Contribution], all_features: _AllFeatures, n_score_columns: int
) -> tuple[Floats, Floats]:
    """Each is score columns x features."""
    weight = np.zeros((n_score_columns, len(all_features.table)))
    pattern = np.zeros_like(weight)
    for fold in folds:
        rows, sources = _selected_rows(fold, all_features)
        if len(rows):
            np.add.at(weight.T, rows, fold.weights.T[sources])
            np.add.at(pattern.T, rows, fold.pattern.T[sources])
    return weight / len(folds), pattern / len(folds)


def _reported_as(fold: Contribution) -> tuple[str, int]:
    """The kind of features, and the number of regions, in which a fold is reported."""
    if fold.node_edges is None:
        return fold.kind, fold.n_nodes
    n_regions = int(np.sqrt(2 * len(fold.node_edges))) + 1
    return "edges", n_regions


def _all_features(folds: Sequence[Contribution]) -> _AllFeatures:
    """Kinds can share features, which get one row: `graph` holds `strength` and `clustering`."""
    kinds = sorted({_reported_as(fold) for fold in folds})
    tables = {kind: describe(kind, n_nodes) for kind, n_nodes in kinds}
    stacked = pd.concat(tables)
    rows = stacked.groupby(list(stacked.columns), sort=False).ngroup()
    rows_by_kind = {kind: np.asarray(rows[kind]) for kind in tables}
    return _AllFeatures(stacked.drop_duplicates(), rows_by_kind)


def _selected_rows(fold: Contribution, all_features: _AllFeatures) -> tuple[Indices, Indices]:
    """The rows that a fold selected, and for each the index in `fold.columns` of its source."""
    if fold.node_edges is None:
        rows = all_features.rows_by_kind[fold.kind][fold.columns.astype(int)]
        return rows, np.arange(len(rows))
    # Cluster numbers differ between folds, so a feature stands for every edge in its clusters.
    selected = describe(fold.kind, fold.n_nodes).iloc[fold.columns]
    nodes = selected[["node_1", "node_2"]].reset_index(drop=True)
    clusters = nodes.melt(value_name="node", ignore_index=False).reset_index(names="source")
    edges = pd.DataFrame({"node": fold.node_edges, "row": all_features.rows_by_kind["edges"]})
    pairs = clusters[clusters["node"] >= 0].merge(edges, on="node")
    return pairs["row"].to_numpy(), pairs["source"].to_numpy()


def _strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    keys = ["pattern", "weight", "frequency"]
    return table.sort_values(keys, key=np.abs, ascending=False, ignore_index=True)
