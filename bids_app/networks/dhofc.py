"""Dynamic high-order connectivity: correlations between clusters of edges that vary together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bids_app.networks.edge_clusters import WINDOWS_AT_ONCE, cluster_edges, edges_seen
from bids_app.networks.method import Cost, GridStep, Size
from bids_app.networks.windows import Windowed, WindowedMethod, edge_series, window_count, windowed
from bids_app.parallel import batches, run_tasks
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

SAMPLES_PER_TASK = 8


class DHOFC(WindowedMethod):
    """Learns a partition of the edges; a network correlates its clusters' series over windows.

    `state_` holds `labels`, the cluster of each edge, and `windows`.

    Parameters
    ----------
    window, step : int
        Volumes in a window, and between the starts of two.
    clusters : int
        How many clusters of edges: the nodes of a network.
    all_windows : bool
        Use every window of each scan, so that its length shapes its network.

    Notes
    -----
    1. Join the training scans' windows end to end, so that each edge has one long series.
    2. Group the edges into `clusters` by Ward's method, with Euclidean distance.
    3. In each scan, average the series within each cluster.
    4. Correlate those averages.

    The network is `clusters` x `clusters`, and its nodes are groups of edges. Its default feature
    is each node's clustering coefficient, selected by `lasso`. Cluster numbers differ between
    folds, so contributions are reported for the edges within them.

    A missing edge counts as 0 in step 2, and is left out of the average in step 3. A cluster with
    no edge present in a scan is `n/a` there.

    Step 2 holds a table of edges x edges, so memory grows with the fourth power of the regions. The
    table takes 0.36 GB for 116 regions, 1.3 GB for 160, 9.6 GB for 264 and 51 GB for 400. Each core
    that clusters a fold needs one, and they share another half. An analysis that cannot fit is
    refused before it starts.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> DHOFC(window=40, clusters=5).fit_transform(scans).shape
    (4, 5, 5)
    """

    def __init__(
        self, window: int = 80, step: int = 2, clusters: int = 400, all_windows: bool = False
    ) -> None:
        self.window = window
        self.step = step
        self.clusters = clusters
        self.all_windows = all_windows

    def objection(self, samples: Sequence[Sample], point: Point) -> str | None:
        return _too_many_clusters(samples, point) or super().objection(samples, point)

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        seen = [edges_seen([samples[row] for row in cohort]).sum() for cohort in cohorts]
        for indices in _by_window(grid):
            indices.sort(key=lambda index: -grid[index]["clusters"])
            # Cohorts share their sums if they have the same windows and allow the same points.
            groups: dict[tuple[int, tuple[int, ...]], list[int]] = {}
            for shared, numbers in self.shared_counts(samples, grid[indices[0]], cohorts).items():
                for number in numbers:
                    if usable := tuple(i for i in indices if grid[i]["clusters"] <= seen[number]):
                        groups.setdefault((shared, usable), []).append(number)
            for (shared, usable), numbers in groups.items():
                scans = windowed(samples, grid[usable[0]], shared)
                counts = [int(grid[index]["clusters"]) for index in usable]
                clustered = cluster_edges(scans, [cohorts[number] for number in numbers], counts)
                for number, partitions in zip(numbers, clustered, strict=True):
                    # The partitions are nested, so the finest one's sums serve them all.
                    sums = _cluster_sums(scans, partitions[0])
                    leaders = np.unique(partitions[0], return_index=True)[1][-counts[0] :]
                    for index, labels in zip(usable, partitions, strict=True):
                        state = {"labels": labels, "windows": np.array(shared)}
                        networks = _Networks(sums, labels[leaders])
                        yield GridStep(number, index, networks, self.at(grid[index], state))

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        labels, shared = self.state_["labels"], int(self.state_["windows"])
        sums = _cluster_sums(self.long_enough(samples, shared), labels)
        return _Networks(sums, np.arange(labels.max() + 1))[:]

    def node_edges(self) -> Indices:
        """Each edge's cluster; -1 for an edge that no training sample had."""
        check_is_fitted(self)
        return self.state_["labels"]

    def _node_names(self, regions: list[str] | None) -> list[str]:
        return [f"cluster_{label + 1}" for label in range(self.node_edges().max() + 1)]

    def _fitted_regions(self) -> int:
        return int(np.sqrt(2 * len(self.node_edges()))) + 1

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        edges = size.regions * (size.regions - 1) / 2
        # Everyone once, then each fold's held-out samples: about a tenth, in up to 3 repeats.
        passes = 1 if size.cohorts == 1 else 1 + min(max((size.cohorts - 1) / 10, 1), 3)
        seconds = sums = batch = 0.0
        for indices in _by_window(grid):
            windows = size.samples * window_count(size.volumes, grid[indices[0]])
            counts = [grid[index]["clusters"] for index in indices]
            products, tree = 2.3e-11 * windows * edges**2, 1e-8 * edges**2
            sliding = 3e-9 * windows * edges
            networks = (1e-11 * windows + 9e-10 * size.samples) * sum(k**2 for k in counts)
            seconds += passes * products + size.cohorts * (tree + sliding + networks)
            sums = max(sums, 16 * windows * max(counts))
            batch = max(batch, 16 * min(windows, WINDOWS_AT_ONCE) * edges)
        trees = min(size.workers, size.cohorts)
        return Cost(seconds, 4 * edges**2 + trees * (8 * edges**2 + batch) + sums)


@dataclass(frozen=True, eq=False)
class _Networks:
    """Works networks out when they are asked for: a cohort's would take gigabytes."""

    sums: Sequence[Floats]  # for each sample, windows x parts
    nodes: Indices  # the cluster that each part belongs to

    def __len__(self) -> int:
        return len(self.sums)

    def __getitem__(self, samples: slice, /) -> Floats:
        chosen, count = self.sums[samples], int(self.nodes.max()) + 1
        networks = np.empty((len(chosen), count, count), np.float32)
        for sums, network in zip(chosen, networks, strict=True):
            series = _sum_columns(sums, self.nodes)
            absent = ~series.any(axis=0)
            series -= series.sum(axis=0) / max(len(series), 1)
            lengths = np.sqrt(np.einsum("wk,wk->k", series, series))
            # An edge between two copies of a region is 1 throughout, but for rounding.
            unit = (series / np.where(lengths > 1e-9, lengths, np.inf)).astype(np.float32)
            np.matmul(unit.T, unit, out=network)
            network[absent] = network[:, absent] = np.nan
            np.fill_diagonal(network, 0)
        return networks


def _by_window(grid: Sequence[Point]) -> list[list[int]]:
    """The grid's indices, grouped by the windows that they share."""
    groups: dict[tuple[float, float], list[int]] = {}
    for index, point in enumerate(grid):
        groups.setdefault((point["window"], point["step"]), []).append(index)
    return list(groups.values())


def _too_many_clusters(samples: Sequence[Sample], point: Point) -> str | None:
    edges = int(edges_seen(samples).sum())
    if point["clusters"] <= edges:
        return None
    return (
        f"dhofc.clusters={point['clusters']:g} is more than the {edges} edges that there are to "
        "cluster. Use fewer clusters, or more regions."
    )


def _cluster_sums(scans: Sequence[Windowed], labels: Indices) -> list[Floats]:
    """For each scan, windows x clusters. Sums correlate just as means do."""
    tasks = ((scans[batch], labels) for batch in batches(len(scans), SAMPLES_PER_TASK))
    return [sums for batch in run_tasks(_sum_batch, tasks) for sums in batch]


def _sum_batch(scans: Sequence[Windowed], labels: Indices) -> list[Floats]:
    return [_sum_columns(edge_series(*scan), labels) for scan in scans]


def _sum_columns(series: Floats, labels: Indices) -> Floats:
    sums = np.zeros((len(series), labels.max() + 1))
    _add_columns(series, labels, sums)
    return sums


@kernel
def _add_columns(series: Floats, labels: Indices, sums: Floats) -> None:
    for row in range(len(series)):
        for column in range(len(labels)):
            if labels[column] >= 0:
                sums[row, labels[column]] += series[row, column]
