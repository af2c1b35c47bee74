"""Reads a scan's ready-made network."""

import numpy as np

from bids_app.errors import DataError
from bids_app.inputs import regions, sidecars
from bids_app.inputs.columns import chosen_columns, refuse_infinite, take_columns
from bids_app.inputs.confounds import read_confounds
from bids_app.inputs.grid import read_grid
from bids_app.inputs.layouts.matrices import as_network
from bids_app.inputs.series import Series
from bids_app.inputs.stack import open_file, stack_of
from bids_app.inputs.text_grid import Grid
from bids_app.records.scan import Scan


def read_matrix(scan: Scan) -> Series:
    """The scan's network, which is symmetric and has a zero diagonal."""
    grid = as_network(scan.path, _read_grid(scan))
    columns = chosen_columns(scan, grid)
    chosen_rows = take_columns(grid.values, columns).T
    values = take_columns(chosen_rows, columns)
    np.fill_diagonal(values, 0)
    refuse_infinite(scan.path, values)
    if not values.any():
        raise DataError(f"{scan.path} holds only zeros, so it is no network. Compute it again.")
    quality = sidecars.quality(sidecars.read_sidecars(scan))
    confounds = read_confounds(scan)
    if confounds and "framewise_displacement" in confounds.table:
        # The first volume has no displacement.
        quality["mean_fd"] = float(confounds.table["framewise_displacement"].iloc[1:].mean())
    names, atlas = regions.identify(columns)
    return Series(values, names, atlas, np.arange(len(values)), quality)


def _read_grid(scan: Scan) -> Grid:
    if not scan.part:
        return read_grid(scan.path)
    stack = stack_of(open_file(scan.file), scan.transposed, scan.edge_order)
    return stack.grid(int(scan.part) - 1)
