"""Reads a scan's table of region series."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.inputs import regions, sidecars
from bids_app.inputs.columns import chosen_columns, refuse_infinite, take_columns
from bids_app.inputs.grid import read_grid, transpose
from bids_app.inputs.parcellation import Parcellation
from bids_app.inputs.text_grid import Grid
from bids_app.records.arrays import Floats, Indices
from bids_app.records.censoring import spread
from bids_app.records.matrices import is_network
from bids_app.records.scan import Scan


@dataclass(frozen=True, eq=False)
class Series:
    values: Floats  # (volumes, regions) or (regions, regions), with NaN for a missing region.
    names: tuple[str, ...] | None  # None if the regions are unnamed, or `atlas` names them.
    atlas: str | None  # The built-in atlas that the header or DPARSF's key shows, if any.
    kept: Indices  # Each row's index among the volumes that were acquired.
    quality: dict[str, float] = field(default_factory=dict)
    n_volumes: int = 0  # With those that `kept` skips. Needed only if the last ones are skipped.
    tr: float | None = None  # The repetition time, if the file itself gives it.

    @property
    def parcellation(self) -> Parcellation:
        return Parcellation(self.values.shape, self.names, self.atlas)

    def with_blank_rows(self) -> Floats:
        """The values, with a row of NaN for each volume that `kept` skips."""
        return spread(self.values, self.kept, max(self.n_volumes, self.kept[-1] + 1))


def read_series(scan: Scan) -> Series:
    """The scan's region series, without the volumes that the table leaves blank."""
    path = scan.path
    grid, tr = _read_grid_and_tr(path)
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
    kept, n_volumes = _uncensored_volumes(scan, metadata.get("CensoredVolumes", []), len(values))
    if not np.isfinite(values).all():
        refuse_infinite(path, values)
        scrubbed = np.isnan(values).all(axis=1)
        values = values[~scrubbed]
        kept = kept[~scrubbed]
    if len(values) < 3:
        raise DataError(f"{path} holds {len(values)} volumes with values, too few for a network.")
    names, atlas = regions.identify(columns)
    return Series(values, names, atlas, kept, quality, n_volumes, tr)


def _read_grid_and_tr(path: Path) -> tuple[Grid, float | None]:
    if not path.name.lower().endswith(".ptseries.nii"):
        return read_grid(path), None
    from bids_app.formats.cifti import read_parcel_series

    values, names, tr = read_parcel_series(path)
    return Grid(values, names), tr


def _uncensored_volumes(scan: Scan, censored: object, n_rows: int) -> tuple[Indices, int]:
    """Each row's index among the acquired volumes, and their number, given `CensoredVolumes`."""
    if censored == []:
        return np.arange(n_rows), n_rows
    if isinstance(censored, list) and all(isinstance(volume, int) for volume in censored):
        kept = np.setdiff1d(np.arange(n_rows + len(censored)), censored)
        if len(kept) == n_rows:
            return kept, n_rows + len(censored)
    raise DataError(
        f"{scan.path.with_suffix('.json')}: CensoredVolumes does not fit a table of {n_rows} rows. "
        "One of the two files was changed. Write them both again."
    )
