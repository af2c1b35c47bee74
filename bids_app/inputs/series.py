"""Reads a scan's table of region series."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.inputs import regions, sidecars
from bids_app.inputs.columns import chosen_columns, refuse_infinite, take_columns
from bids_app.inputs.grid import read_grid, transpose
from bids_app.inputs.layouts import xcp_d
from bids_app.inputs.parcellation import Parcellation
from bids_app.records.arrays import Floats, Indices
from bids_app.records.matrices import is_network
from bids_app.records.scan import Scan


@dataclass(frozen=True, eq=False)
class Series:
    values: Floats  # (volumes, regions) or (regions, regions), with NaN for a missing region.
    names: tuple[str, ...] | None  # None if the regions are unnamed, or `atlas` names them.
    atlas: str | None  # The built-in atlas that the header or DPARSF's key shows, if any.
    kept: Indices  # Each row's index among the volumes that were acquired.
    quality: dict[str, float] = field(default_factory=dict)

    @property
    def parcellation(self) -> Parcellation:
        return Parcellation(self.values.shape, self.names, self.atlas)


def read_series(scan: Scan) -> Series:
    """The scan's region series, without the volumes that its pipeline censored."""
    path = scan.path
    grid = read_grid(path)
    if is_network(grid.values):
        raise DataError(
            f"{path} holds a square network, not series. Use --input-format matrices.",
            option="input_format",
        )
    if scan.transposed:
        grid = transpose(grid)
    columns = chosen_columns(scan, grid)
    values = take_columns(grid.values, columns)
    metadata = sidecars.read_sidecars(scan)
    quality = sidecars.quality(metadata)
    kept = _uncensored_volumes(scan, metadata.get("CensoredVolumes", []), len(values))
    if outliers := _outliers_file(scan):
        kept, n_acquired = xcp_d.read_low_motion_volumes(outliers, path, len(values))
        if len(values) == n_acquired:
            values = values[kept]
        quality["censored_volumes"] = n_acquired - len(kept)
    if not np.isfinite(values).all():
        refuse_infinite(path, values)
        scrubbed = np.isnan(values).all(axis=1)
        values = values[~scrubbed]
        kept = kept[~scrubbed]
    if len(values) < 3:
        raise DataError(f"{path} holds {len(values)} volumes with values, too few for a network.")
    names, atlas = regions.identify(columns)
    return Series(values, names, atlas, kept, quality)


def low_motion_volumes(scan: Scan, volumes: int) -> Indices | None:
    """The volumes that XCP-D did not censor, for an image of this length. None if unknown."""
    outliers = _outliers_file(scan)
    if outliers is None:
        return None
    kept, _ = xcp_d.read_low_motion_volumes(outliers, scan.path, volumes)
    return kept


def _outliers_file(scan: Scan) -> Path | None:
    return next((path for path in scan.companions if xcp_d.OUTLIERS.search(path.name)), None)


def _uncensored_volumes(scan: Scan, censored: object, n_rows: int) -> Indices:
    """Each row's index among the acquired volumes, given the sidecar's `CensoredVolumes`."""
    if censored == []:
        return np.arange(n_rows)
    if isinstance(censored, list) and all(isinstance(volume, int) for volume in censored):
        kept = np.setdiff1d(np.arange(n_rows + len(censored)), censored)
        if len(kept) == n_rows:
            return kept
    raise DataError(
        f"{scan.path.with_suffix('.json')}: CensoredVolumes does not fit a table of {n_rows} rows. "
        "One of the two files was changed. Write them both again."
    )
