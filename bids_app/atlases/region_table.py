"""Reads a table of regions: their numbers, names, networks and coordinates."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.formats.tables import (
    HEAD_ROWS,
    NO_NUMBER,
    NUMBER,
    Row,
    Table,
    fold,
    read_rows,
    read_table,
)
from bids_app.records.arrays import Floats
from bids_app.records.limits import MAX_REGIONS

# What each column may be called, the likeliest first. `label` and `roi` may be numbers or names.
INDEX = ("index", "roi label", "roi id", "region id", "id", "value", "number", "no", "label", "roi")
TEXT = {
    "name": ("name", "roi name", "region name", "label name", "label", "region", "roi", "names"),
    "title": ("title", "full name"),
    "network": ("network", "network label", "network name", "net name", "module", "lobe"),
}
AXES = (
    ("x", "y", "z"),
    ("x (mm)", "y (mm)", "z (mm)"),
    ("mni x", "mni y", "mni z"),
    ("x mni", "y mni", "z mni"),
    ("r", "a", "s"),
)
HEADINGS = (*INDEX, *TEXT["name"], *TEXT["network"], *(name for axes in AXES for name in axes))
WHOLE = re.compile(r"\d{1,9}([.,]0)?")
LONGEST_TABLE = 10 * MAX_REGIONS  # a look-up table may list more labels than an image has


def read_regions(path: Path, labels: Collection[int] = ()) -> pd.DataFrame:
    """Whichever of index, name, title, network, x, y, z and radius it has, in order of index.

    The frame's own index is each region's line in the file. A column of any name is taken for
    the index if it holds all of an image's `labels`.
    """
    rows = read_rows(path, spaces=True, expect=HEADINGS)
    if len(rows) > LONGEST_TABLE:
        raise DataError(f"{path} has {len(rows):,} rows; the limit is {MAX_REGIONS:,} regions.")
    headed = _has_header(read_rows(path, expect=HEADINGS), 1) or _has_header(rows, 2)
    table = read_table(path, expect=HEADINGS) if headed else _unheaded(path, rows)
    columns: dict[str, object] = {}
    if index := _index_column(table, labels):
        columns["index"] = _indices(table, index)
    for role, names in TEXT.items():
        found = (column for name in names if (column := table.find(name)) and column != index)
        if column := next(found, None):
            cells = table.columns[column]
            columns[role] = [None if cell.lower() in NO_NUMBER else cell for cell in cells]
    regions = pd.DataFrame(columns | _spheres(table), index=table.lines)
    return regions.sort_values("index") if index else regions


def tidied(regions: pd.DataFrame) -> pd.DataFrame:
    """Numbered, with a distinct name for each region and the columns that an `Atlas` keeps."""
    regions = regions.dropna(axis="columns", how="all").reset_index(drop=True)
    if "index" not in regions:
        regions["index"] = np.arange(1, len(regions) + 1)
    numbers = regions["index"].astype(str)
    names = regions.get("name", "ROI_" + numbers).fillna("ROI_" + numbers)
    names = names.str.split().str.join(" ")
    while (repeated := names.duplicated(keep=False)).any():
        names = names.where(~repeated, names + "_" + numbers)
    regions["name"] = names.astype(str)
    if "title" in regions:
        regions["title"] = regions["title"].fillna(names)
    if "network" in regions:
        # `Default` and `default` are one network, spelt as it first appears.
        networks = regions["network"].fillna("unassigned")
        spelling = networks.str.normalize("NFKC").str.casefold().str.rstrip(".")
        regions["network"] = networks.groupby(spelling).transform("first")
    return regions.filter(["index", "name", "title", "network", "x", "y", "z"])


def _has_header(rows: list[Row], headings: int) -> bool:
    """Whether a row near the top has so many headings. One word of a name, like `lobe`, is none."""
    known = set(map(fold, HEADINGS)) - set("ras")
    for position, (_, cells) in enumerate(rows[:HEAD_ROWS]):
        remark = cells[0].startswith("#") and any(
            len(row.cells) != len(cells) for row in rows[position:]
        )
        enough = len(known.intersection(map(fold, cells))) >= headings
        if enough and not remark and not any(map(NUMBER.fullmatch, cells)):
            return True
    return False


def _unheaded(path: Path, rows: list[Row]) -> Table:
    """Rows of `x y z`, of names, or of `index name ...` as MRIcron and FreeSurfer write them."""
    rows = [
        Row(line, [cell for cell in cells if cell])
        for line, cells in rows
        if not cells[0].startswith("#")
    ]
    if not rows:
        raise DataError(f"{path} lists no regions: every line is a comment.")
    if len(rows) == 1:
        rows = [Row(rows[0].line, [cell]) for cell in rows[0].cells]
    lines, cells = [row.line for row in rows], [row.cells for row in rows]

    def numeric(position: int, pattern: re.Pattern[str] = NUMBER) -> bool:
        return all(len(row) > 1 and pattern.fullmatch(row[position]) for row in cells)

    if all(len(row) == 3 and all(map(NUMBER.fullmatch, row)) for row in cells):
        return Table(path, {axis: [row[i] for row in cells] for i, axis in enumerate("xyz")}, lines)
    columns = {}
    if numeric(0, WHOLE):
        columns["index"], cells = [row[0] for row in cells], [row[1:] for row in cells]
        while numeric(-1):  # colours and codes
            cells = [row[:-1] for row in cells]
    # Numbers after the names, out of order, could be labels or part of the names.
    last = [float(row[-1].replace(",", ".")) for row in cells] if numeric(-1) else []
    if last != sorted(last) or all(NUMBER.fullmatch(row[0]) for row in cells):
        raise DataError(
            f"{path} has no header that says what its columns are. Add one, such as "
            "'index, name' or 'name, x, y, z, radius'."
        )
    return Table(path, columns | {"name": [" ".join(row) for row in cells]}, lines)


def _spheres(table: Table) -> dict[str, Floats]:
    axes = next((names for names in AXES if all(map(table.find, names))), None)
    if axes is None:
        return {}
    found = {a: table.numbers(table.require(b)) for a, b in zip("xyz", axes, strict=True)}
    for column in table.columns:
        # A column `r` may be red, or the axis that runs to the right.
        bare = fold(column) in ("r", "r(mm)") and "r" not in axes and not table.find("g")
        if bare or re.search("radius|radii", fold(column)):
            return found | {"radius": table.numbers(column)}
        if "diameter" in fold(column):
            return found | {"radius": table.numbers(column) / 2}
    return found


def _index_column(table: Table, labels: Collection[int]) -> str | None:
    if explicit := table.find("index"):
        return explicit
    for name in INDEX:
        if (column := table.find(name)) and any(map(WHOLE.fullmatch, table.columns[column])):
            return column
    wanted = set(map(str, labels))
    return next(
        (name for name, cells in table.columns.items() if wanted and wanted <= set(cells)), None
    )


def _indices(table: Table, column: str) -> list[int]:
    seen: dict[int, int] = {}
    numbers = table.numbers(column)
    for line, cell, number in zip(table.lines, table.columns[column], numbers, strict=True):
        where = f"{table.path}, line {line}, column '{column}'"
        if not (0 <= number < 2**31 and number.is_integer()):
            raise DataError(f"{where}: '{cell}' is not a whole number. Number every region.")
        if seen.setdefault(int(number), line) != line:
            raise DataError(
                f"{where}: {cell} is on line {seen[int(number)]} too. Give each region one row."
            )
    return list(seen)
