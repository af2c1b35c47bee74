"""Sliding windows, and each edge's correlation within them."""

from collections.abc import Sequence

import numpy as np

from bids_app.errors import DataError
from bids_app.networks.method import NetworkMethod
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

Windowed = tuple[Sample, Indices]  # a sample, and the windows that it contributes

FEWEST_WINDOWS = 10


class WindowedMethod(NetworkMethod):
    """A method over sliding windows.

    Their number would confound the networks, and it follows the site. So every sample gives as
    many as the shortest training sample has, unless `all_windows` is set. `state_["windows"]`
    keeps that number, or 0 for all. A held-out sample that is shorter still gives what it has.

    Notes
    -----
    - A window never crosses from one run into the next.
    - It spans original time, and uses the volumes that censoring kept. If fewer than half are left,
      it is skipped.
    - Every scan gives its first n windows, where n is the count of the shortest training scan.
      Otherwise the networks would reflect scan length, which usually follows the site. n is saved
      with the model, and `predict` refuses a scan with fewer. `--as-published` uses all windows.
    - n must be at least 10, which takes `window` + 9 x `step` volumes. A fold does not try a
      default value that its training scans are too short for; a value that you gave is then an
      error.
    - A held-out scan with fewer than n windows gives what it has, and `dfcvar` scales its variance
      up by the greater overlap of fewer windows. With fewer than 10, all its edges are missing.

    In a scikit-learn pipeline, a test scan that is shorter than every training scan is refused. Cut
    the scans to one length first, or set `all_windows=True`.
    """

    all_windows: bool

    def objection(self, samples: Sequence[Sample], point: Point) -> str | None:
        count, volumes = min((len(windows_of(s, point)), s.n_volumes) for s in samples)
        if count >= FEWEST_WINDOWS:
            return None
        return (
            f"{self.entry.name}.window={point['window']:g} with step {point['step']:g} fits "
            f"{count} windows into the shortest sample ({volumes} volumes), and at least "
            f"{FEWEST_WINDOWS} are needed. Use a shorter window or step, or leave out the "
            "shortest scans."
        )

    def shared_counts(
        self, samples: Sequence[Sample], point: Point, cohorts: Sequence[Indices]
    ) -> dict[int, list[int]]:
        """The cohorts that have enough windows, by how many each sample then gives (0: all)."""
        counts = np.array([len(windows_of(sample, point)) for sample in samples])
        sharing: dict[int, list[int]] = {}
        for number, cohort in enumerate(cohorts):
            if (fewest := int(counts[cohort].min())) >= FEWEST_WINDOWS:
                sharing.setdefault(0 if self.all_windows else fewest, []).append(number)
        return sharing

    def long_enough(self, samples: Sequence[Sample], shared: int) -> list[Windowed]:
        """The windows of new samples, each of which must have as many as the model's had."""
        point, needed = self.point, shared or FEWEST_WINDOWS
        for sample in samples:
            if (count := len(windows_of(sample, point))) < needed:
                raise DataError(
                    f"A scan of {sample.n_volumes} volumes is too short for this {self.entry.name} "
                    f"model: it gives {count} windows, and the model needs {needed} "
                    f"({point['window'] + (needed - 1) * point['step']:g} volumes in one run). "
                    "Use a longer scan, or train on scans as short as this one.",
                    kind="windows",
                )
        return windowed(samples, point, shared)


def windowed(samples: Sequence[Sample], point: Point, shared: int) -> list[Windowed]:
    """Each sample's first `shared` windows, or none if it has too few to say anything."""
    scans = ((sample, windows_of(sample, point)[: shared or None]) for sample in samples)
    return [(sample, w if len(w) >= FEWEST_WINDOWS else w[:0]) for sample, w in scans]


def windows_of(sample: Sample, point: Point) -> Indices:
    """The first and one-past-last row of each window, in the sample's runs laid end to end.

    A window spans original time within one run. One that censoring has left with under half of
    its volumes is skipped.
    """
    length, step = int(point["window"]), int(point["step"])
    bounds, offset = [np.empty((0, 2), np.int64)], 0
    for kept in sample.kept:
        if starts := range(int(kept[0]), int(kept[-1]) - length + 2, step):
            rows = np.searchsorted(kept, np.add.outer(starts, [0, length]))
            bounds.append(offset + rows[rows[:, 1] - rows[:, 0] >= max(length / 2, 3)])
        offset += len(kept)
    return np.concatenate(bounds)


def window_count(volumes: int, point: Point) -> int:
    """How many windows an uncensored run holds, for forecasts."""
    return max(int((volumes - point["window"]) // point["step"]) + 1, FEWEST_WINDOWS)


def edge_series(sample: Sample, windows: Indices) -> Floats:
    """Windows x edges (`numpy.triu_indices` order). 0 where a region is missing or flat."""
    n = sample.n_regions
    series = np.zeros((sample.n_volumes, n))
    series[:, ~sample.missing] = sample.joined()
    correlations = np.empty((len(windows), n * (n - 1) // 2))
    _slide(series, windows, np.zeros(correlations.shape[1]), np.zeros((3, n)), correlations)
    return correlations


@kernel
def _slide(series: Floats, windows: Indices, products: Floats, work: Floats, out: Floats) -> None:
    """Keep running sums, so that a window costs only the volumes that enter and leave it."""
    n = series.shape[1]
    sums, squares, scales = work[0], work[1], work[2]
    first = last = 0
    for w in range(len(windows)):
        start, stop = windows[w, 0], windows[w, 1]
        for t in range(first, stop):
            sign = int(t >= start) - int(t < last)  # +1 entering, -1 leaving
            if sign == 0:
                continue
            edge = 0
            for i in range(n):
                value, later, row = sign * series[t, i], series[t, i + 1 :], products[edge:]
                sums[i] += value
                squares[i] += value * series[t, i]
                for j in range(len(later)):
                    row[j] += value * later[j]
                edge += len(later)
        first, last = start, stop

        for i in range(n):
            variation = squares[i] - sums[i] ** 2 / (stop - start)
            scales[i] = variation**-0.5 if variation > 1e-12 else 0.0  # of a whole scan's 1
        edge = 0
        for i in range(n):
            mean, scale = sums[i] / (stop - start), scales[i]
            later, later_scales = sums[i + 1 :], scales[i + 1 :]
            row, result = products[edge:], out[w, edge:]
            for j in range(len(later)):
                result[j] = (row[j] - mean * later[j]) * scale * later_scales[j]
            edge += len(later)
