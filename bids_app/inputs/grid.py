"""Reads a table of numbers from a text, MATLAB, NumPy or CIFTI file, without index columns."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_app.errors import DataError, listed
from bids_app.formats.tables import check_size, fold, reading
from bids_app.inputs.layouts import conn_files
from bids_app.inputs.text_grid import Grid, check_shape, read_text_grid
from bids_app.records.arrays import AnyArray, Floats

INDEX_NAMES = re.compile(r"index|time(points?|\(s\))?|seconds|tr|vol(ume)?|frame|unnamed:0")
NON_NUMERIC_CLASSES = ("char", "cell", "struct")
DPARSF_VARIABLES = ("ROISignals", "ROICorrelation", "ROICorrelation_FisherZ")
# The share of an index's steps that must be regular. It starts again where runs were joined.
REGULAR_SHARE = 0.9
IF_COHORT = "If it holds a whole cohort's networks, give the file itself as INPUT_DIR."


def read_grid(path: Path) -> Grid:
    if conn_files.wrote(path):
        return conn_files.read_table(path)
    suffix = path.suffix.lower()
    if suffix == ".nii":
        from bids_app.formats.cifti import read_parcels

        return Grid(*read_parcels(path))
    if suffix not in (".mat", ".npy"):
        return _drop_index_columns(read_text_grid(path))
    with reading(path, f"a {suffix} file"):
        values = _read_matlab(path) if suffix == ".mat" else np.load(path, mmap_mode="r")
        if not _is_table_shape(values.shape) or values.dtype.kind not in "fiu":
            raise DataError(
                f"{path} holds {values.dtype} values of shape {values.shape}, not a table of "
                f"numbers. Save one two-dimensional array for each scan. {IF_COHORT}"
            )
        check_shape(path, *values.shape)
        return _drop_index_columns(Grid(np.array(values, dtype=float, order="C")))


def transpose(grid: Grid) -> Grid:
    values = np.ascontiguousarray(grid.values.T)
    return _drop_index_columns(Grid(values, header=grid.row_names, row_names=grid.header))


def _is_table_shape(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and min(shape) > 1


def _read_matlab(path: Path) -> AnyArray:
    from scipy.io.matlab import loadmat, matfile_version, whosmat

    file = str(path)
    major_version, _ = matfile_version(file)
    if major_version >= 2:
        return _read_matlab_hdf5(path)
    shapes = {name: shape for name, shape, kind in whosmat(file) if kind not in NON_NUMERIC_CLASSES}
    name = _choose_variable(path, shapes)
    array = loadmat(file, variable_names=[name])[name]
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array)


def _read_matlab_hdf5(path: Path) -> AnyArray:
    """MATLAB's version 7.3 files are HDF5, and store each array transposed."""
    import h5py

    with h5py.File(path, locking=False) as hdf:
        shapes = {name: item.shape for name, item in hdf.items() if isinstance(item, h5py.Dataset)}
        return np.asarray(hdf[_choose_variable(path, shapes)]).T


def _choose_variable(path: Path, shapes: dict[str, tuple[int, ...]]) -> str:
    tables = [name for name, shape in shapes.items() if _is_table_shape(shape)]
    preferred = [name for name in DPARSF_VARIABLES if name in tables]
    if not preferred and len(tables) != 1:
        variables = listed(f"{name} {tuple(shape)}" for name, shape in shapes.items()) or "none"
        raise DataError(
            f"{path} must hold one two-dimensional array, or one called ROISignals. "
            f"Its variables are: {variables}. {IF_COHORT}"
        )
    chosen = (preferred or tables)[0]
    # A small compressed file may hold a huge array.
    n_rows, n_columns = map(int, shapes[chosen])
    check_size(path, 8 * n_rows * n_columns)
    return chosen


def _drop_index_columns(grid: Grid) -> Grid:
    """The table without its columns of row numbers or times, which resemble no region's signal."""
    values = grid.values
    header = grid.header
    if len(values) < 2:
        return grid
    drop = _counting_columns(values)
    if header:
        unnamed = np.array([not name for name in header])
        drop[0] |= unnamed[0]
        drop |= unnamed & np.isnan(values).all(axis=0)
        drop |= [bool(INDEX_NAMES.fullmatch(fold(name))) for name in header]
        header = tuple(name for name, dropped in zip(header, drop, strict=True) if not dropped)
    return replace(grid, values=values[:, ~drop], header=header) if drop.any() else grid


def _counting_columns(values: Floats) -> AnyArray:
    """A mask of the columns that rise in even steps or through whole numbers."""
    with np.errstate(invalid="ignore"):  # The values may be infinite.
        all_steps = np.diff(values, axis=0)
    rising = (all_steps > 0).mean(axis=0) >= REGULAR_SHARE
    counting = np.zeros(values.shape[1], dtype=bool)
    for column in np.flatnonzero(rising & np.isfinite(values).all(axis=0)):
        steps = all_steps[:, column]
        even = np.isclose(steps, np.median(steps), rtol=0.02, atol=0).mean() >= REGULAR_SHARE
        whole = not (values[:, column] % 1).any()
        # In a short table a signal may rise by chance, so only an ordinary index counts there.
        convincing = len(values) >= 10 or (column == 0 and steps[0] == 1)
        counting[column] = (even or whole) and convincing
    return counting
