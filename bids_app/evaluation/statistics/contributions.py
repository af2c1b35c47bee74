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

import numpy as np
import pandas as pd

from bids_app.evaluation.features import describe
from bids_app.records.arrays import Floats, Indices

FIGURES = ["frequency", "weight", "pattern"]


@dataclass(frozen=True, eq=False)
class Contribution:
    """What one outer fold's model made of its features."""

    kind: str
    n_nodes: int
    columns: Indices  # the selected features
    weights: Floats  # score columns x selected, on standardised features
    pattern: Floats  # the same shape
    node_edges: Indices | None = None  # for dHOFC: the node (cluster) of each edge between regions


def contribution_tables(
    method: str,
    contributions: Sequence[Contribution],
    region_names: Sequence[str],
    classes: Sequence[str] | None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The `features` and `region_weights` tables of `Results`, largest pattern first."""
    owners = [None] if classes is None else list(classes[-1:] if len(classes) == 2 else classes)
    if not contributions:
        return (
            pd.DataFrame(columns=["method", "class", "kind", "region_1", "region_2", *FIGURES]),
            pd.DataFrame(columns=["method", "region", *FIGURES]),
        )
    layout, places = _layout(contributions)
    frequency, (weight, pattern) = np.zeros(len(layout)), np.zeros((2, len(owners), len(layout)))
    for fold in contributions:
        rows, sources = _rows(fold, places)
        frequency[rows] += 1  # once, even for a row that is listed twice
        for total, values in (weight, fold.weights), (pattern, fold.pattern):
            if len(rows):
                np.add.at(total.T, rows, values.T[sources])
    for total in frequency, weight, pattern:
        total /= len(contributions)

    names = np.array([*region_names, None], dtype=object)  # -1, no second region, has no name
    first, second = layout["node_1"].to_numpy(), layout["node_2"].to_numpy()
    owner, row = np.nonzero(np.tile(frequency, (len(owners), 1)))
    features = {
        "method": method,
        "class": np.array(owners, dtype=object)[owner],
        "kind": layout["kind"].to_numpy()[row],
        "region_1": names[first[row]],
        "region_2": names[second[row]],
        "frequency": frequency[row],
        "weight": weight[owner, row],
        "pattern": pattern[owner, row],
    }
    sizes = np.column_stack([frequency, np.abs(weight).sum(axis=0), np.abs(pattern).sum(axis=0)])
    sums = np.zeros((len(names), len(FIGURES)))
    np.add.at(sums, first, sizes)
    np.add.at(sums, second, sizes)
    regions = pd.DataFrame({"method": method, "region": names[:-1]})
    regions[FIGURES] = sums[:-1]
    return _strongest_first(pd.DataFrame(features)), _strongest_first(regions)


def stability(contributions: Sequence[Contribution]) -> float | None:
    """Nogueira's index (2018, JMLR 18:174): 1 if every fold selects alike, 0 if as by chance.

    None with fewer than two folds, or where nothing or everything was selected.
    """
    folds = len(contributions)
    if folds < 2:
        return None
    layout, places = _layout(contributions)
    counts = np.zeros(len(layout))
    for fold in contributions:
        counts[_rows(fold, places)[0]] += 1
    frequency = counts / folds
    share = frequency.mean()
    if share in (0, 1):
        return None
    variance = np.mean(frequency * (1 - frequency)) * folds / (folds - 1)
    return float(1 - variance / (share * (1 - share)))


def _space(fold: Contribution) -> tuple[str, int]:
    """The kind of features and the number of regions in which a fold is reported."""
    if fold.node_edges is None:
        return fold.kind, fold.n_nodes
    return "edges", int(np.sqrt(2 * len(fold.node_edges))) + 1


def _layout(folds: Sequence[Contribution]) -> tuple[pd.DataFrame, dict[str, Indices]]:
    """Every feature that the folds could select, and for each kind the rows of its features.

    Kinds can share features: `graph` holds those of `strength` and `clustering`.
    """
    tables = {kind: describe(kind, n) for kind, n in sorted(set(map(_space, folds)))}
    joined = pd.concat(tables)
    row = joined.groupby(list(joined.columns), sort=False).ngroup()
    return joined.drop_duplicates(), {kind: np.asarray(row[kind]) for kind in tables}


def _rows(fold: Contribution, places: dict[str, Indices]) -> tuple[Indices, Indices]:
    """The rows of the layout that a fold selected, and which selected feature each comes from."""
    if fold.node_edges is None:
        return places[fold.kind][fold.columns.astype(int)], np.arange(len(fold.columns))
    # Cluster numbers differ between folds, so a feature stands for every edge in its clusters.
    selected = describe(fold.kind, fold.n_nodes).iloc[fold.columns]
    nodes = selected[["node_1", "node_2"]].reset_index(drop=True)
    ends = nodes.melt(value_name="node", ignore_index=False).reset_index(names="source")
    edges = pd.DataFrame({"node": fold.node_edges, "row": places["edges"]})
    pairs = ends[ends["node"] >= 0].merge(edges, on="node")
    return pairs["row"].to_numpy(), pairs["source"].to_numpy()


def _strongest_first(table: pd.DataFrame) -> pd.DataFrame:
    keys = ["pattern", "weight", "frequency"]
    return table.sort_values(keys, key=np.abs, ascending=False, ignore_index=True)
