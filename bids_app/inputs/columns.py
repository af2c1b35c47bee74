"""Which columns of a scan's table are read, and the region that each one holds."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.inputs import regions
from bids_app.inputs.layouts import dparsf_key, giga_connectome, rest_meta_mdd
from bids_app.inputs.text_grid import Grid
from bids_app.records.arrays import Floats
from bids_app.records.limits import MAX_REGIONS
from bids_app.records.scan import Scan


def chosen_columns(scan: Scan, grid: Grid) -> list[regions.Column]:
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


def take_columns(values: Floats, columns: list[regions.Column]) -> Floats:
    """The values of these columns, with NaN for those that the file lacks."""
    sources = [column.source for column in columns]
    if sources == list(range(values.shape[1])):
        return values
    taken = values.take([source or 0 for source in sources], axis=1)
    taken[:, [source is None for source in sources]] = np.nan
    return taken


def refuse_infinite(path: Path, values: Floats) -> None:
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0] + 1
        raise DataError(
            f"{path} holds an infinite value, in row {row} and column {column} of its numbers. "
            "Correct it, or write n/a."
        )
