"""Scans as users hold them, in arrays or DataFrames, turned into samples with the same regions."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse

from bids_app.errors import DataError
from bids_app.networks.names import column_names, first_names, region_order
from bids_app.records.arrays import Floats
from bids_app.records.matrices import is_network
from bids_app.records.sample import Sample

Scans = Iterable[Sample | ArrayLike]  # each is volumes x regions


def as_samples(
    data: Scans,
    regions: int | None = None,
    names: Sequence[str] | None = None,
    *,
    allow_networks: bool = False,
) -> list[Sample]:
    """Samples, checked to have the same regions: a fitted method's, if those are given.

    The columns of DataFrames are put in the order of `names`, or else of the first DataFrame.
    Arrays are taken as they stand.
    """
    scans = as_list(data)
    expected = region_names(scans) if names is None else [str(name) for name in names]
    samples = [_as_sample(scan, index, expected) for index, scan in enumerate(scans)]
    for index, (scan, sample) in enumerate(zip(scans, samples, strict=True)):
        if not (allow_networks or isinstance(scan, Sample)) and is_network(sample.runs[0]):
            raise DataError(
                f"The scan at index {index} is a square network, where series of volumes x regions "
                "are expected. Ready-made networks need no method: give them to Features."
            )
    counts = sorted({sample.n_regions for sample in samples})
    if len(counts) != 1:
        found = f"samples of {counts} regions" if counts else "none"
        raise DataError(f"Expected samples with the same regions, but got {found}.")
    if regions is None and names is not None:
        regions = len(names)
    if regions not in (None, counts[0]):
        raise DataError(
            f"The method was fitted on {regions} regions, but these samples have {counts[0]}. "
            "Use the atlas that it was fitted with."
        )
    return samples


def region_names(data: Scans) -> list[str] | None:
    """The columns of the first DataFrame, which the others must have too, in any order.

    None if no scan is a DataFrame, or if all have the default columns 0, 1, 2, ...
    """
    scans = as_list(data)
    names = first_names(scans)
    if names is None:
        return None
    for index, scan in enumerate(scans):
        if columns := column_names(scan):
            region_order(columns, names, f"The scan at index {index}")
    return names


def as_list(data: Any, expected: str = "scans, each of volumes x regions") -> list[Any]:
    """The items of a list, tuple, array, Series or iterator. One item on its own is refused."""
    _refuse_sparse(data)
    if not isinstance(data, Iterable) and hasattr(data, "__array__"):
        data = np.asarray(data)
    if isinstance(data, Iterable) and not hasattr(data, "columns"):
        items = list(data)
        if items and isinstance(items[0], str | PathLike):
            raise DataError(f"Expected a list of {expected}, but got names. Load the files first.")
        if not items or isinstance(items[0], Sample) or not _is_flat(items[0]):
            return items
    shape = f" of shape {data.shape}" if hasattr(data, "shape") else ""
    raise DataError(
        f"Expected a list of {expected}, but got a single {type(data).__name__}{shape}. "
        "Reshape your data: if there is only one, pass [X] in place of X."
    )


def as_real(item: Any) -> Floats:
    """An array or DataFrame as floats. NumPy alone would drop an imaginary part."""
    _refuse_sparse(item)
    values = np.asarray(item)
    if np.iscomplexobj(values):
        raise DataError("Complex data not supported. Pass the magnitude or the real part.")
    if values.dtype == object and hasattr(item, "isna"):
        values = np.where(item.isna(), np.nan, values)  # pandas.NA cannot be made a float
    return values if values.dtype.kind == "f" else values.astype(float)


def _as_sample(scan: Any, index: int, names: list[str] | None) -> Sample:
    if isinstance(scan, Sample):
        return scan
    series = as_real(scan)
    columns = column_names(scan)
    if names is not None and columns is not None and columns != names:
        order = region_order(columns, names, f"The scan at index {index}")
        series = series[np.ix_(order, order)] if is_network(series) else series[:, order]
    return Sample.of(series)


def _is_flat(item: Any) -> bool:
    """Whether it is a number or a row of numbers, and so only a part of a scan."""
    if isinstance(item, list | tuple):
        return all(np.isscalar(value) for value in item)
    return np.ndim(item) < 2


def _refuse_sparse(data: object) -> None:
    if issparse(data):
        raise DataError("Sparse input is not supported. Pass a list of dense arrays.")
