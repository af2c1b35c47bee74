"""Reads a file that holds a whole cohort's networks: a stack of matrices, or a table of edges."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.errors import DataError, listed
from bids_app.formats.tables import NUMBER, fold
from bids_app.inputs import edges
from bids_app.inputs.matlab import read_variables
from bids_app.labels.source import PERSON_COLUMNS
from bids_app.records.arrays import AnyArray
from bids_app.records.limits import MAX_COHORT_BYTES

ID_NAME = re.compile(
    r"(all|src)?(participant|subject|subj?|sid|id)s?(ids?|list|names?|codes?|key|num)?"
    r"|rid|ptid|eid"  # ADNI's and UK Biobank's
)
REGION_NAME = re.compile(r"roi|region|node|parcel|atlas|^labels$|^names$")


@dataclass(frozen=True, eq=False)
class CohortFile:
    """What the file holds, before it is known which axis has the people."""

    path: Path
    values: AnyArray  # with two or three axes
    # Its other columns or variables, as text, by name.
    lists: Mapping[str, list[str]] = field(default_factory=dict)
    named_edges: edges.Edges | None = None
    has_people_in_rows: bool = False  # A header must name the edges, and not the people.

    def ids(self, n_people: int, id_column: str | None = None) -> list[str] | None:
        """A list that is called IDs, or else the first with a different word for each person."""
        known = [name for name in self.lists if is_id_name(name) and len(self.lists[name]) > 1]
        known.sort(key=lambda name: fold(name) in ("id", "ids"))  # It may only number the rows.
        known = [name for name in self.lists if fold(name) == fold(id_column or "")] or known
        if known and len(self.lists[known[0]]) != n_people:
            raise DataError(
                f"{self.path} holds {n_people} networks, but {len(self.lists[known[0]])} IDs in "
                f"'{known[0]}'. Save it with one ID for each network."
            )
        others = [
            name
            for name, texts in self.lists.items()
            if _are_names(texts, n_people) and not REGION_NAME.search(fold(name))
        ]
        return next((self.lists[name] for name in (*known, *others)), None)

    def regions(self, n_regions: int) -> tuple[str, ...] | None:
        for name, texts in self.lists.items():
            if REGION_NAME.search(fold(name)) and _are_names(texts, n_regions):
                return tuple(texts)
        return None


def is_id_name(name: str) -> bool:
    return bool(ID_NAME.fullmatch(fold(name))) or fold(name) in map(fold, PERSON_COLUMNS)


def _are_names(texts: list[str], count: int) -> bool:
    """Whether there are so many, all different, and none a number."""
    return len(set(texts)) == len(texts) == count and not any(map(NUMBER.fullmatch, texts))


def may_be_edges(n_values: int) -> bool:
    """Whether so many values fill a triangle or a square."""
    return bool(edges.triangle_side(n_values)) or isqrt(n_values) ** 2 == n_values >= 9


def read_arrays(path: Path) -> CohortFile:
    """A .mat or .npy file."""
    try:
        # A .npy file is mapped, so that only the network at hand need be in memory.
        is_matlab = path.suffix.lower() == ".mat"
        variables = _read_matlab(path) if is_matlab else {"array": np.load(path, mmap_mode="r")}
    except DataError:
        raise
    except Exception as error:  # Parsers of binary formats raise all kinds on a damaged file.
        raise DataError(f"{path} cannot be read: {error}. Check the file.") from error
    arrays = {name: _as_array(value) for name, value in variables.items()}
    lists = {
        name: [_as_text(item) for item in array.tolist()]
        for name, array in arrays.items()
        if array.ndim == 1 and array.dtype.kind in "fiuU"
    }
    return CohortFile(path, _choose_array(path, arrays), lists)


def _read_matlab(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    if size > MAX_COHORT_BYTES:
        raise DataError(
            f"{path} holds {size / 2**30:,.1f} GB; the limit is {MAX_COHORT_BYTES / 2**30:g} GB. "
            "Save it as .npy, or as a file for each person."
        )
    variables: dict[str, Any] = {}
    for name, value in read_variables(path).items():
        if isinstance(value, dict) and not name.startswith("#") and name != "None":  # a struct
            variables |= value
        elif not name.startswith(("__", "#")):
            variables[name] = value
    # SciPy gives every object the name "None". Were it the IDs, rows would be matched without them.
    unread = [name for name, value in variables.items() if value is None and is_id_name(name)]
    has_ids = any(is_id_name(name) and value is not None for name, value in variables.items())
    if (unread or "None" in variables) and not has_ids:
        raise DataError(
            f"{path} holds a MATLAB string array or table, which cannot be read outside MATLAB. "
            "If it has the IDs, save them as ids = cellstr(...). If not, save the file without it."
        )
    return variables


def _as_array(value: Any) -> AnyArray:
    """A cell array of networks, which NBS accepts, becomes a stack. A ragged one is left out."""
    try:
        return np.asarray(value)
    except ValueError:
        return np.empty(())


def _as_text(item: object) -> str:
    return str(int(item)) if isinstance(item, float) and item.is_integer() else str(item).strip()


def _choose_array(path: Path, arrays: Mapping[str, AnyArray]) -> AnyArray:
    """The only stack or, failing that, the only table of edges. A design may lie beside it."""
    numeric = {name: array for name, array in arrays.items() if array.dtype.kind in "fiub"}
    stacks = [name for name, array in numeric.items() if array.ndim == 3]
    tables = [name for name, array in numeric.items() if array.ndim == 2]
    # Beside the edges, a table of a few scores or coordinates is tiny.
    largest = max((numeric[name].size for name in tables), default=0)
    chosen = stacks or [name for name in tables if 10 * numeric[name].size > largest]
    if len(chosen) != 1:
        shapes = listed(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
        raise DataError(
            f"{path} must hold one array of regions x regions x people, or one of people x edges. "
            f"It holds: {shapes}. Save the one that you want in a file of its own."
        )
    return numeric[chosen[0]]
