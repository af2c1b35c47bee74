"""How much each edge varies over time."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial.distance import squareform

from bids_app.networks.method import Cost, GridStep, Size
from bids_app.networks.per_scan import finish
from bids_app.networks.windows import Windowed, WindowedMethod, edge_series, window_count, windowed
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

WINDOWS_AT_ONCE = 128  # bounds the memory of a long scan


class DFCVar(WindowedMethod):
    """The sample standard deviation of each edge's correlation over sliding windows.

    `state_` holds only `windows`. Before it is fitted, each scan gives all of its own.

    Parameters
    ----------
    window, step : int
        Volumes in a window, and between the starts of two.
    all_windows : bool
        Use every window of each scan, so that its length shapes its network.

    Notes
    -----
    At participant level there is no shortest scan, so the network comes from all of that scan's
    windows: compare those files only between scans of one length.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> DFCVar(window=40).fit_transform(scans).shape
    (4, 8, 8)
    """

    def __init__(self, window: int = 80, step: int = 2, all_windows: bool = False) -> None:
        self.window = window
        self.step = step
        self.all_windows = all_windows

    def alike(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> list[list[int]]:
        """All that is learnt is how many windows the shortest training scan has."""
        counts = np.full((len(cohorts), len(grid)), -1)
        for index, point in enumerate(grid):
            for shared, numbers in self.shared_counts(samples, point, cohorts).items():
                counts[numbers, index] = shared
        kinds = np.unique(counts, axis=0)
        return [np.flatnonzero((counts == kind).all(axis=1)).tolist() for kind in kinds]

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        for index, point in enumerate(grid):
            for shared, numbers in self.shared_counts(samples, point, cohorts).items():
                fitted = self.at(point, {"windows": np.array(shared)})
                networks = _networks(windowed(samples, point, shared), point, shared)
                yield from (GridStep(number, index, networks, fitted) for number in numbers)

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        shared = int(self.state_["windows"]) if hasattr(self, "state_") else 0
        return _networks(self.long_enough(samples, shared), self.point, shared)

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        counts = [window_count(size.volumes, point) for point in grid]
        edges = size.regions**2 / 2
        seconds = (
            size.cohorts * size.samples * edges * sum(2.5e-9 * count + 6e-8 for count in counts)
        )
        working = 8 * size.workers * edges * min(max(counts), WINDOWS_AT_ONCE)
        return Cost(seconds, 16 * size.samples * edges + working)


def _networks(scans: Sequence[Windowed], point: Point, shared: int) -> Floats:
    n = scans[0][0].n_regions
    networks: Floats = np.fromiter(
        run_tasks(_variability, scans), np.dtype((np.float32, (n, n))), len(scans)
    )
    for network, (_, windows) in zip(networks, scans, strict=True):
        if 0 < len(windows) < shared:
            network *= np.sqrt(_unshared(shared, point) / _unshared(len(windows), point))
    return networks


def _unshared(count: int, point: Point) -> float:
    """The share of volumes in which two of so many windows differ, on average.

    The variance over windows grows in proportion to it, which is how a scan's length shows.
    """
    lags = np.arange(1, count)
    differing = np.minimum(lags * point["step"] / point["window"], 1)
    return float(np.average(differing, weights=count - lags))


def _variability(sample: Sample, windows: Indices) -> Floats:
    if not (count := len(windows)):
        return finish(np.empty((0, 0)), np.ones(sample.n_regions, bool))
    sums, squares = np.zeros((2, sample.n_regions * (sample.n_regions - 1) // 2))
    for batch in batches(count, WINDOWS_AT_ONCE):
        series = edge_series(sample, windows[batch])
        sums += series.sum(axis=0)
        squares += np.einsum("we,we->e", series, series)
    deviations = squareform(np.sqrt((squares - sums**2 / count).clip(0) / (count - 1)))
    return finish(deviations[~sample.missing][:, ~sample.missing], sample.missing)
