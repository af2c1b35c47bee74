"""The region series of one participant, session and task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bids_app.errors import DataError
from bids_app.records.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Sample:
    """Runs of kept volumes x regions, and for each the original numbers of those volumes.

    A region that is constant, or not finite, in any run is missing from the sample.

    Parameters
    ----------
    runs : tuple of ndarray
        For each run, volumes x regions.
    kept : tuple of ndarray
        For each run, the number that each of those volumes had before censoring.
    n_dropped : int
        How many of the missing regions are left out for the whole cohort.

    Examples
    --------
    >>> run = np.array([[1.0, 5, 2], [2, 5, 1], [4, 5, 3]])
    >>> sample = Sample(runs=(run,), kept=(np.array([0, 1, 3]),))
    >>> sample.n_volumes, sample.missing.tolist()
    (3, [False, True, False])
    """

    runs: tuple[Floats, ...]
    kept: tuple[Indices, ...]
    n_dropped: int = 0

    @classmethod
    def of(cls, data: "Sample | Floats") -> "Sample":
        """Take a bare volumes x regions array as one run. A row of NaN is a censored volume."""
        if isinstance(data, Sample):
            return data
        run = np.asarray(data, dtype=float)
        if run.ndim != 2 or len(run) < 3 or run.shape[1] < 2:
            raise DataError(
                f"A sample must be an array of volumes x regions, at least 3 x 2, not {run.shape}."
            )
        kept = np.flatnonzero(~np.isnan(run).all(axis=1))
        is_square = len(run) == run.shape[1]  # a network has such a row for a missing region
        if 3 <= len(kept) < len(run) and not is_square:
            return cls((run[kept],), (kept,))
        return cls((run,), (np.arange(len(run)),))

    @property
    def n_regions(self) -> int:
        return int(self.runs[0].shape[1])

    @property
    def n_volumes(self) -> int:
        return sum(len(run) for run in self.runs)

    @cached_property
    def missing(self) -> Mask:
        varies = [np.isfinite(run).all(axis=0) & (run != run[0]).any(axis=0) for run in self.runs]
        return np.asarray(~np.all(varies, axis=0))

    def standardised_runs(self) -> list[Floats]:
        """Each run's present regions, z-scored over time."""
        return [self._scaled(run, len(run)) for run in self.runs]

    def joined(self) -> Floats:
        """The standardised runs end to end, with columns of unit length: X'X is Pearson's R."""
        runs = [self._scaled(run, len(run) / self.n_volumes) for run in self.runs]
        return runs[0] if len(runs) == 1 else np.concatenate(runs)

    def _scaled(self, run: Floats, sum_of_squares: float) -> Floats:
        """The run's present regions, each centred and scaled to this sum of squares."""
        present = run.compress(~self.missing, axis=1) if self.missing.any() else run
        # Sums round alike only in one memory order, and the caller's array may have either.
        scaled = np.array(present, float, order="C")
        scaled -= scaled.mean(axis=0)
        scaled *= np.sqrt(sum_of_squares / np.einsum("vr,vr->r", scaled, scaled))
        return scaled

    def as_array(self) -> Floats:
        """Volumes x regions. Several runs are z-scored and joined, with NaN in missing regions."""
        if len(self.runs) == 1:
            return self.runs[0]
        joined = np.full((self.n_volumes, self.n_regions), np.nan)
        joined[:, ~self.missing] = np.concatenate(self.standardised_runs())
        return joined

    def without(self, regions: Mask) -> Self:
        """The same sample, without these regions that the whole cohort leaves out."""
        runs = tuple(np.where(regions, np.nan, run) for run in self.runs)
        return type(self)(runs, self.kept, int(regions.sum()))
