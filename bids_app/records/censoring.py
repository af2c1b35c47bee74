"""The volumes that a pipeline censored when it denoised a run."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.records.arrays import Floats, Indices, Mask


@dataclass(frozen=True, eq=False)
class Censoring:
    """Whether they were removed, interpolated or regressed out, these volumes are not data."""

    source: Path  # the file that says so
    censored: Mask  # for each acquired volume, with any dummy scans set too
    removed: Mask | None = None  # those that the scan's file lacks, if it lacks only some
    dummy_scans: int = 0
    fd_thresh: float = 0  # mm; set if --fd-thresh chose among the pipeline's masks
    notices: tuple[str, ...] = ()
    # What else the source states of the run.
    tr: float | None = None
    mean_fd: float | None = None

    @property
    def n_volumes(self) -> int:
        return len(self.censored)

    @property
    def kept(self) -> Indices:
        return np.flatnonzero(~self.censored)

    def volumes_in(self, file: Path, n_rows: int) -> Indices:
        """Which acquired volume each row of a file is. Its length tells which ones it lacks."""
        if n_rows == self.n_volumes:
            return np.arange(n_rows)
        for lacking in (self.censored, self.removed):
            if lacking is not None and n_rows == np.count_nonzero(~lacking):
                return np.flatnonzero(~lacking)
        raise DataError(
            f"{self.source} keeps {len(self.kept)} of {self.n_volumes} volumes, but {file.name} "
            f"has {n_rows}. They must come from the same preprocessing of the same run."
        )


def spread(rows: Floats, volumes: Indices, n_volumes: int) -> Floats:
    """A row for each acquired volume: `rows` at `volumes`, and NaN at the others."""
    if len(rows) == n_volumes:
        return rows
    every_volume = np.full((n_volumes, rows.shape[1]), np.nan)
    every_volume[volumes] = rows
    return every_volume


def unknown_censoring(file: Path, cause: str) -> DataError:
    """The error for a scan that holds censored volumes, if nothing says which they are."""
    return DataError(
        f"{file} holds censored volumes, which cannot be told from data: {cause}. Restore what is "
        "missing, or give --fd-thresh 0 to count every volume as data.",
        option="fd_thresh",
    )
