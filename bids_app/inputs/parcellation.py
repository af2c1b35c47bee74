"""Checks that each scan's table has the same regions as the rest of the cohort's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from bids_app.errors import DataError, listed
from bids_app.formats.tables import fold


@dataclass(frozen=True)
class Parcellation:
    """The regions of a table, as far as its size and header show them."""

    shape: tuple[int, ...]
    names: tuple[str, ...] | None = None
    atlas: str | None = None
    # Of a whole cohort's tables: what else may tell which atlas made them.
    sources: tuple[str, ...] = ()  # the names of their files or masks
    pipeline: str = ""
    centres: tuple[tuple[float, ...], ...] = ()  # each region's x, y and z, if the files give them


def mismatched(tables: Mapping[Path, Parcellation]) -> dict[Path, str]:
    """The tables whose regions differ from those of most of the cohort, each with the reason."""
    if not tables:
        return {}
    width = _majority_width(tables)
    other_width = {}
    named = {}
    for path, table in tables.items():
        if table.shape[1] != width:
            reason = f"{path} has {table.shape[1]} regions, but most tables have {width}."
            if table.shape[0] == width:
                reason += " It seems to be transposed. Save it the same way round as the others."
            other_width[path] = reason
        elif table.atlas or table.names:
            named[path] = table
    return other_width | _with_other_names(named)


def _majority_width(tables: Mapping[Path, Parcellation]) -> int:
    widths = Counter(table.shape[1] for table in tables.values())
    width, count = widths.most_common(1)[0]
    heights = {table.shape[0] for table in tables.values()}
    # Scans differ in their number of volumes far more often than in their number of regions.
    tolerated_strays = max(1, len(tables) // 4)
    if len(heights) == 1 and len(tables) - count > tolerated_strays:
        raise DataError(
            f"Every table has {heights.pop()} rows, but they have from {min(widths)} to "
            f"{max(widths)} columns ({_example_widths(tables)}). If they are transposed, give "
            "--rows regions. Otherwise, extract them all with the same atlas.",
            option="rows",
        )
    if count <= len(tables) / 2:
        raise DataError(
            f"The tables differ in their number of regions ({_example_widths(tables)}). "
            "Extract them all with the same atlas."
        )
    return width


def _example_widths(tables: Mapping[Path, Parcellation]) -> str:
    by_width = {table.shape[1]: path for path, table in tables.items()}
    return ", ".join(f"{path.name}: {width}" for width, path in list(by_width.items())[:4])


def _with_other_names(tables: Mapping[Path, Parcellation]) -> dict[Path, str]:
    # Most tables share one header, so each distinct header is folded only once.
    headers = {table.names for table in tables.values()}
    folded = {names: tuple(map(fold, names or ())) for names in headers}
    regions = {path: table.atlas or folded[table.names] for path, table in tables.items()}
    counts = Counter(regions.values())
    if len(counts) < 2:
        return {}
    usual_regions, count = counts.most_common(1)[0]
    usual = next(table for path, table in tables.items() if regions[path] == usual_regions)
    reasons = {
        path: f"{path} {_describe_difference(table, usual)}"
        for path, table in tables.items()
        if regions[path] != usual_regions
    }
    if count <= len(tables) / 2:
        raise DataError(
            f"The tables disagree on their regions: {next(iter(reasons.values()))} "
            "Save them all with the same columns."
        )
    return reasons


def _describe_difference(table: Parcellation, usual: Parcellation) -> str:
    if not (table.names and usual.names):
        return f"has the regions {_summary(table)}, but other tables have {_summary(usual)}."
    names = [fold(name) for name in table.names]
    usual_names = [fold(name) for name in usual.names]
    column = next(index for index, name in enumerate(names) if name != usual_names[index])
    reordered = sorted(names) == sorted(usual_names)
    difference = "its regions in another order" if reordered else "other regions"
    return (
        f"has {difference}: column {column + 1} is '{table.names[column]}' here, and "
        f"'{usual.names[column]}' in other tables."
    )


def _summary(table: Parcellation) -> str:
    return table.atlas or listed(table.names or (), 2)
