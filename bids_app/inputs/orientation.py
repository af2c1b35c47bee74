"""Decides, once for a cohort, whether its tables hold a volume or a region in each row."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bids_app.errors import DataError, UsageError
from bids_app.inputs.grid import read_grid
from bids_app.inputs.regions import BUILT_IN_SIZES
from bids_app.inputs.text_grid import Grid
from bids_app.records.transposed import evidence_of_region_rows, majority

# The default names that programs give rows and columns, and the names that people give volumes.
GENERIC_NAME = re.compile(
    r"(t|tr|tp|time|timepoint|vol|volume|frame|scan|v|x|var|col|column|row)?[\W\d_]*s?", re.I
)
SAMPLED_TABLES = 10


def why_transposed(paths: Sequence[Path], n_regions: int | None) -> str | None:
    """The evidence that rows are regions, or None if they are volumes.

    Where the evidence conflicts, an error asks the user to give --rows.
    """
    grids = _read_sample(paths)
    if not grids:
        return None
    heights = Counter(grid.values.shape[0] for grid in grids)
    widths = Counter(grid.values.shape[1] for grid in grids)
    height, n_same_height = heights.most_common(1)[0]
    width, n_same_width = widths.most_common(1)[0]
    if width == n_regions and height != n_regions:
        return None

    tables = [np.nan_to_num(grid.values, posinf=0, neginf=0) for grid in grids]
    rows_are_named = majority([_are_region_names(grid.row_names) for grid in grids])
    if evidence_of_region_rows([table.T for table in tables]):
        if rows_are_named:
            raise _ask_user(paths, "have named rows, yet their columns behave like regions")
        return None
    if rows_are_named:
        return "the rows have names"

    columns_are_named = majority([_are_region_names(grid.header) for grid in grids])
    if evidence := evidence_of_region_rows(tables):
        only_height_varies = n_same_width == len(grids) and n_same_height <= len(grids) / 2
        if columns_are_named or only_height_varies:
            raise _ask_user(paths, f"seem to have a region in each column, yet {evidence}")
        return evidence
    if columns_are_named or _varies(heights):
        return None
    return _evidence_from_shapes(paths, height, widths, n_regions)


def _evidence_from_shapes(
    paths: Sequence[Path], height: int, widths: Counter[int], n_regions: int | None
) -> str | None:
    """The last resort, for tables of one height whose names and values show nothing."""
    width = widths.most_common(1)[0][0]
    if height == n_regions and width != n_regions:
        return f"there are as many rows as the atlas has regions ({height})"
    # Scans differ in their number of volumes far more often than in their number of regions.
    if _varies(widths):
        columns = f"{min(widths)} to {max(widths)} columns"
        if max(widths) > 1.1 * min(widths):
            return f"every table has {height} rows, but from {columns}"
        raise _ask_user(paths, f"all have {height} rows, and {columns}")
    atlas_sizes = BUILT_IN_SIZES.values()
    only_height_fits_atlas = height in atlas_sizes and width not in atlas_sizes
    if width > height * 4 or (width > height and only_height_fits_atlas):
        raise _ask_user(paths, f"have {height} rows and {width} columns")
    return None


def _varies(sizes: Counter[int]) -> bool:
    """Whether the tables differ in size. Among five or more, one stray table is ignored."""
    n_strays = sizes.total() - max(sizes.values())
    tolerated = 1 if sizes.total() >= 5 else 0
    return n_strays > tolerated


def _ask_user(paths: Sequence[Path], observation: str) -> UsageError:
    return UsageError(
        f"The tables, such as {paths[0]}, {observation}. Say what each row holds: --rows volumes, "
        "or --rows regions.",
        option="rows",
    )


def _read_sample(paths: Sequence[Path]) -> list[Grid]:
    """Tables from the smallest file to the largest, so that any difference in length shows."""
    by_size = sorted((path.stat().st_size, path) for path in paths if path.exists())
    positions = np.linspace(0, len(by_size) - 1, min(SAMPLED_TABLES, len(by_size)))
    grids = []
    for position in np.unique(positions.round()):
        _, path = by_size[int(position)]
        try:
            grids.append(read_grid(path))
        except DataError:
            continue  # The error is reported when the scan is read.
    return grids


def _are_region_names(names: Sequence[str] | None) -> bool:
    # AFNI begins every row with the same text, the name of the image.
    if names is None or len(set(names)) < 2:
        return False
    return not all(map(GENERIC_NAME.fullmatch, names))
