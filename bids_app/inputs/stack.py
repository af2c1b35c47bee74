"""A cohort's file as a stack of networks, which is read once and kept until its scans are read."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Lock
from typing import NoReturn

import numpy as np

from bids_app.errors import DataError, UsageError
from bids_app.inputs import edges
from bids_app.inputs.cohort_file import CohortFile, may_be_edges, read_arrays
from bids_app.inputs.edge_table import read_edge_table
from bids_app.inputs.layouts import conn_files
from bids_app.inputs.text_grid import Grid
from bids_app.records.arrays import AnyArray
from bids_app.records.limits import MAX_REGIONS, MAX_SAMPLES
from bids_app.records.matrices import is_network

SAMPLED_PEOPLE = 5
_LOCK = Lock()


@dataclass(frozen=True, eq=False)
class Stack:
    file: CohortFile
    people_last: bool
    order: str  # one of EDGE_FORMATS, if the user gave it

    @property
    def by_person(self) -> AnyArray:
        values = self.file.values
        return np.moveaxis(values, -1, 0) if self.people_last else values

    @cached_property
    def edges(self) -> edges.Edges | None:
        """None for matrices. What the file shows of its order must agree with what was typed."""
        path, table = self.file.path, self.by_person
        if table.ndim == 3:
            if self.order:
                raise UsageError(
                    f"{path} holds matrices, not rows of edges. Leave out --input-format.",
                    option="input_format",
                )
            return None
        shown = self.file.named_edges or edges.from_values(table)
        if not shown and not edges.triangle_side(table.shape[1]):
            raise _no_edges(self.file)
        if not self.order:
            return shown or _ask_order(path, *table.shape)
        if not shown:
            return edges.in_order(self.order, table.shape[1])
        positions = np.arange(table.shape[1])
        typed = (
            edges.in_order(self.order, len(positions))
            if edges.triangle_side(len(positions))
            else None
        )
        if not (typed and np.array_equal(typed.network(positions), shown.network(positions))):
            evidence = "names" if self.file.named_edges else "values"
            raise UsageError(
                f"The {evidence} of the edges in {path} show their order, and it is not "
                f"{self.order}. Leave out --input-format.",
                option="input_format",
            )
        return shown

    @property
    def n_regions(self) -> int:
        return self.edges.n_regions if self.edges else int(self.by_person.shape[1])

    @cached_property
    def regions(self) -> tuple[str, ...] | None:
        return (self.edges and self.edges.regions) or self.file.regions(self.n_regions)

    def check_size(self) -> None:
        for count, limit, things in (
            (len(self.by_person), MAX_SAMPLES, "networks"),
            (self.n_regions, MAX_REGIONS, "regions"),
        ):
            if count > limit:
                raise DataError(f"{self.file.path} has {count:,} {things}; the limit is {limit:,}.")

    def grid(self, position: int) -> Grid:
        values = np.array(self.by_person[position], dtype=float, order="C")
        return Grid(self.edges.network(values) if self.edges else values, self.regions)


def open_file(path: Path) -> CohortFile:
    status = path.stat()
    with _LOCK:  # Without it, each thread would begin to read the file.
        return _read(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _read(path: Path, state: object) -> CohortFile:
    """`state` only keys the cache."""
    if conn_files.NETWORKS.fullmatch(path.name):
        networks, names = conn_files.read_networks(path)
        return CohortFile(path, networks, {"regions": list(names)})
    return read_arrays(path) if path.suffix.lower() in (".mat", ".npy") else read_edge_table(path)


@lru_cache(maxsize=1)
def stack_of(file: CohortFile, people_last: bool, order: str) -> Stack:
    return Stack(file, people_last, order)


def forget_file() -> None:
    """Free its memory."""
    _read.cache_clear()
    stack_of.cache_clear()


def has_people_last(file: CohortFile, n_labels: int | None) -> bool:
    """NBS and CPM keep people on the last axis, and nilearn on the first."""
    if file.values.ndim == 3:
        return _has_matrices_first(file)
    n_rows, n_columns = file.values.shape
    if n_rows == n_columns and is_network(file.values):
        raise DataError(f"{file.path} holds one network. Give the folder that it is in.")
    if file.has_people_in_rows or not may_be_edges(n_rows):
        return False
    if not may_be_edges(n_columns):
        return True
    # Either may be the edges, as with 45 people. A list of the people decides, or else the sizes.
    sizes = [*map(len, file.lists.values()), n_labels]
    n_people = next((size for size in sizes if size in (n_rows, n_columns)), min(n_rows, n_columns))
    return bool(n_people != n_rows)


def _has_matrices_first(file: CohortFile) -> bool:
    values = file.values
    first, middle, last = values.shape
    if first == middle == last:
        some = range(min(SAMPLED_PEOPLE, first))
        matrices_first = all(is_network(values[:, :, person]) for person in some)
        if matrices_first != all(is_network(values[person]) for person in some):
            return matrices_first
        raise DataError(
            f"{file.path} has as many people as regions, and its values do not show which axis is "
            "which. Save each person's network in a file of its own."
        )
    if middle not in (first, last):
        raise DataError(
            f"{file.path} holds an array of {first} x {middle} x {last}, but networks are regions "
            "x regions x people, or people x regions x regions. If it holds series, save each "
            "person's in a file of its own."
        )
    return bool(first == middle)


def _no_edges(file: CohortFile) -> DataError:
    n_rows, n_columns = file.values.shape
    return DataError(
        f"{file.path} has {n_rows:,} rows and {n_columns:,} columns of numbers, which are not the "
        "edges of a network: n regions have n(n - 1)/2. Give each person a row, and remove any "
        "columns that are neither IDs nor edges. If it holds one person's series, give "
        "the folder that it is in."
    )


def _ask_order(path: Path, n_people: int, n_edges: int) -> NoReturn:
    n_regions = edges.triangle_side(n_edges) or 0
    raise UsageError(
        f"{path} seems to hold {n_edges:,} edges ({n_regions} regions) for each of {n_people:,} "
        "people, but does not show their order. Give it with --input-format. Choose edges-by-row "
        "for 1-2, 1-3, 1-4...: NumPy's triu_indices, MATLAB's squareform or find(tril()). Choose "
        "edges-by-column for 1-2, 1-3, 2-3...: MATLAB's find(triu()), NBS, CPM, R's upper.tri, "
        "nilearn or NumPy's tril_indices. If the diagonal is included, as it is by nilearn's "
        f"default, there are {n_regions - 1} regions: add -with-diagonal to either.",
        option="input_format",
    )
