"""Which region each column of a table holds, and whether they make up a built-in atlas."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from bids_app.errors import DataError

# The values in the original AAL image, in its order. Each pair's code is followed by 1 on the left
# and 2 on the right. The codes of the vermis end in 0.
AAL_PAIRS = (
    "200 210 211 220 221 230 231 232 233 240 250 260 261 270 300 400 401 402 410 411 420 500 501 "
    "502 510 520 530 540 600 610 620 621 622 630 640 700 701 702 710 810 811 812 820 821 830 900 "
    "901 902 903 904 905 906 907 908"
)
AAL_CODES = (
    *(pair + side for pair in AAL_PAIRS.split() for side in "12"),
    *(str(code) for code in range(9100, 9180, 10)),
)
AAL_POSITIONS = {code: str(position) for position, code in enumerate(AAL_CODES, 1)}
BUILT_IN_SIZES = {"AAL90": 90, "AAL116": 116, "Dosenbach160": 160, "Power264": 264}
# A mask with this share of an atlas's regions is taken to be that atlas, with the others missing.
MIN_SHARED_REGIONS = 0.8


class Column(NamedTuple):
    source: int | None  # Its position in the file, or None if this scan lacks the region.
    mask: str  # The atlas or seed that it came from, if known.
    label: str


@lru_cache(maxsize=8)  # A cohort's tables share their header.
def from_header(header: tuple[str, ...] | None, width: int) -> Sequence[Column]:
    if header is None:
        return [Column(index, "", "") for index in range(width)]
    codes = [name.removeprefix("Mean_") for name in header]
    if all(code in AAL_POSITIONS for code in codes):
        columns = [Column(index, "AAL", AAL_POSITIONS[code]) for index, code in enumerate(codes)]
        if atlas_columns := as_built_in_atlas(columns):
            return atlas_columns
    return [Column(index, "", name) for index, name in enumerate(header)]


def as_built_in_atlas(columns: Sequence[Column]) -> list[Column] | None:
    """Every region, in order, of the built-in atlas that these columns are. None if there is none.

    A small region may vanish from one person's mask, which would shift all those after it.
    """
    family = columns[0].mask
    sources = {column.label: column.source for column in columns}
    if len(sources) < len(columns):
        return None
    for atlas, size in BUILT_IN_SIZES.items():
        if atlas != f"{family}{size}":
            continue
        labels = _numbers(1, size)
        if len(columns) >= MIN_SHARED_REGIONS * size and sources.keys() <= set(labels):
            return [Column(sources.get(label), family, label) for label in labels]
    return None


def choose(path: Path, columns: Sequence[Column], indices: Sequence[int]) -> list[Column]:
    """The columns at these indices, or all of them if there are no indices."""
    if not indices:
        return list(columns)
    if max(indices) >= len(columns):
        raise DataError(
            f"{path} has {len(columns)} columns, "
            f"but --roi-columns or --atlas asks for column {max(indices) + 1}.",
            option="roi_columns",
        )
    return [columns[index] for index in indices]


def identify(columns: Sequence[Column]) -> tuple[tuple[str, ...] | None, str | None]:
    """The regions' names, and the built-in atlas that they make up. At most one is given.

    Columns that are unnamed, or merely numbered, have neither.
    """
    masks = {column.mask for column in columns}
    labels = [column.label for column in columns]
    if len(masks) == 1:
        if labels == _numbers(1, len(labels)):
            atlas = f"{columns[0].mask}{len(labels)}"
            return None, (atlas if atlas in BUILT_IN_SIZES else None)
        if labels == _numbers(0, len(labels)):
            return None, None
    if not any(masks) and not any(labels):
        return None, None
    return _unique_names(columns), None


def _numbers(first: int, count: int) -> list[str]:
    return [str(number) for number in range(first, first + count)]


def _unique_names(columns: Sequence[Column]) -> tuple[str, ...]:
    seen: Counter[str] = Counter()
    names = []
    for position, column in enumerate(columns, 1):
        name = "_".join(filter(None, (column.mask, column.label))) or str(position)
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name}_{seen[name]}")
    return tuple(names)
