"""Reads a scan's table of region series, or its ready-made network."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.inputs import regions, sidecars
from bids_app.inputs.confounds import read_confounds
from bids_app.inputs.grid import read_grid, transpose
from bids_app.inputs.layouts import dparsf_key, giga_connectome, rest_meta_mdd, xcp_d
from bids_app.inputs.layouts.matrices import as_network
from bids_app.inputs.parcellation import Parcellation
from bids_app.inputs.text_grid import Grid
from bids_app.records.arrays import Floats, Indices
from bids_app.records.limits import MAX_REGIONS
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
    columns = _chosen_columns(scan, grid)
    values = _take_columns(grid.values, columns)
    metadata = sidecars.read_sidecars(scan)
    quality = sidecars.quality(metadata)
    kept = _uncensored_volumes(scan, metadata.get("CensoredVolumes", []), len(values))
    if outliers := _outliers_file(scan):
        kept, n_acquired = xcp_d.read_low_motion_volumes(outliers, path, len(values))
        if len(values) == n_acquired:
            values = values[kept]
        quality["censored_volumes"] = n_acquired - len(kept)
    if not np.isfinite(values).all():
        _refuse_infinite(path, values)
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


def read_matrix(scan: Scan) -> Series:
    """The scan's network, which is symmetric and has a zero diagonal."""
    grid = as_network(scan.path, read_grid(scan.path))
    columns = _chosen_columns(scan, grid)
    chosen_rows = _take_columns(grid.values, columns).T
    values = _take_columns(chosen_rows, columns)
    np.fill_diagonal(values, 0)
    _refuse_infinite(scan.path, values)
    quality = sidecars.quality(sidecars.read_sidecars(scan))
    confounds = read_confounds(scan)
    if confounds and "framewise_displacement" in confounds.table:
        # The first volume has no displacement.
        quality["mean_fd"] = float(confounds.table["framewise_displacement"].iloc[1:].mean())
    names, atlas = regions.identify(columns)
    return Series(values, names, atlas, np.arange(len(values)), quality)


def _chosen_columns(scan: Scan, grid: Grid) -> list[regions.Column]:
    chosen = regions.choose(scan.path, _all_columns(scan, grid), scan.columns)
    if not 2 <= len(chosen) <= MAX_REGIONS:
        raise DataError(
            f"{scan.path} has {len(chosen):,} column(s) of numbers, but a network needs from 2 to "
            f"{MAX_REGIONS:,} regions. Check the file, or choose columns with --roi-columns.",
            option="roi_columns",
        )
    return chosen


def _all_columns(scan: Scan, grid: Grid) -> Sequence[regions.Column]:
    """The table's regions, according to its pipeline or else its header."""
    width = grid.values.shape[1]
    if key := dparsf_key.order_key(scan):
        parcels = dparsf_key.read_key(key)
        n_listed = sum(len(labels) for _, labels in parcels)
        if n_listed != width:
            raise DataError(
                f"{scan.path} has {width} columns, but {key.name} lists {n_listed}. "
                "Extract the signals again, so that both come from one run of DPARSF."
            )
        return dparsf_key.columns(parcels, scan.parcels)
    if columns := giga_connectome.columns(scan, width):
        return columns
    if not grid.header and width in rest_meta_mdd.WIDTHS:
        return rest_meta_mdd.COLUMNS[:width]
    return regions.from_header(grid.header, width)


def _take_columns(values: Floats, columns: list[regions.Column]) -> Floats:
    """The values of these columns, with NaN for those that the file lacks."""
    sources = [column.source for column in columns]
    if sources == list(range(values.shape[1])):
        return values
    taken = values.take([source or 0 for source in sources], axis=1)
    taken[:, [source is None for source in sources]] = np.nan
    return taken


def _refuse_infinite(path: Path, values: Floats) -> None:
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0] + 1
        raise DataError(
            f"{path} holds an infinite value, in row {row} and column {column} of its numbers. "
            "Correct it, or write n/a."
        )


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
