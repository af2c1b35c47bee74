"""Which pair of regions each value in a row of edges belongs to."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt

import numpy as np

from bids_app.records.arrays import AnyArray, Floats, Indices
from bids_app.records.matrices import is_network

FEWEST_REGIONS = 3
# What may stand between the names of two regions.
SEPARATOR = re.compile(r"\s*(<->|->|--|__|[_ .](?:to|vs|x|and)[_ .]|[-_.,:;|~&/ ])\s*")
NUMBERED_PAIR = re.compile(r"\D*(\d+)\D+(\d+)\D*")


@dataclass(frozen=True, eq=False)
class Edges:
    """The row and column of the network that each value fills."""

    rows: Indices
    columns: Indices
    regions: tuple[str, ...] | None = None

    @property
    def n_regions(self) -> int:
        return int(max(self.rows.max(), self.columns.max())) + 1

    def network(self, values: AnyArray) -> Floats:
        matrix = np.zeros((self.n_regions, self.n_regions))
        matrix[self.columns, self.rows] = values
        matrix[self.rows, self.columns] = values
        return matrix


def triangle_side(n_values: int) -> int | None:
    """The number of regions that have this many edges, if there is such a number."""
    side = (1 + isqrt(1 + 8 * n_values)) // 2
    return side if side >= FEWEST_REGIONS and side * (side - 1) // 2 == n_values else None


def in_order(order: str, n_values: int) -> Edges:
    """`order` is one of EDGE_FORMATS, and `n_values` fills a triangle."""
    side = triangle_side(n_values)
    assert side
    with_diagonal = order.endswith("-with-diagonal")
    size, offset = (side - 1, 0) if with_diagonal else (side, 1)
    if order.startswith("edges-by-row"):
        return Edges(*np.triu_indices(size, offset))
    # The upper triangle's columns are the lower one's rows.
    return Edges(*np.tril_indices(size, -offset))


def from_values(table: AnyArray) -> Edges | None:
    """The order, if a table of people x values shows it: by symmetry, or by a constant diagonal."""
    n_values = table.shape[1]
    side = isqrt(n_values)
    is_square = side**2 == n_values and side >= FEWEST_REGIONS
    if is_square and all(is_network(row.reshape(side, side)) for row in table[:3]):
        return Edges(*np.divmod(np.arange(n_values), side))
    if not triangle_side(n_values):
        return None
    orders = (in_order(f"edges-by-{way}-with-diagonal", n_values) for way in ("row", "column"))
    fitting = [each for each in orders if _is_constant(table[:, each.rows == each.columns])]
    return fitting[0] if len(fitting) == 1 else None


def _is_constant(values: AnyArray) -> bool:
    # Fisher's z of 1 is infinite, and a missing region has no diagonal.
    finite = values[np.isfinite(values)]
    return not finite.size or bool(np.allclose(finite, finite[0], rtol=1e-4, atol=0))


def from_names(names: Sequence[str]) -> tuple[list[int], Edges] | None:
    """The columns that are named after two regions, if they hold every pair; and those pairs."""
    for pairs in (_named_pairs(names), _numbered_pairs(names)):
        regions = _in_atlas_order(list(pairs.values()))
        place = {region: index for index, region in enumerate(regions)}
        distinct = {frozenset(pair) for pair in pairs.values() if pair[0] != pair[1]}
        is_repeated = len(set(pairs.values())) < len(pairs)
        if triangle_side(len(distinct)) == len(regions) and not is_repeated:
            rows, columns = np.array([[place[name] for name in pair] for pair in pairs.values()]).T
            are_numbers = all(map(str.isdecimal, regions))
            return list(pairs), Edges(rows, columns, None if are_numbers else tuple(regions))
    return None


def _numbered_pairs(names: Sequence[str]) -> dict[int, tuple[str, str]]:
    """Such as `edge_1_2`, or `(0, 1)`."""
    matches = enumerate(map(NUMBERED_PAIR.fullmatch, names))
    return {column: (str(int(match[1])), str(int(match[2]))) for column, match in matches if match}


def _named_pairs(names: Sequence[str]) -> dict[int, tuple[str, str]]:
    """Such as `Insula_L-Insula_R`. A region's own name may hold the separator too.

    Of the ways to cut a name in two, the right one gives halves that many other names share.
    """
    cuts = [
        [(name[: mark.start()], name[mark.end() :]) for mark in SEPARATOR.finditer(name)]
        for name in (name.strip("()[] ") for name in names)
    ]
    counts = Counter(half for ways in cuts for halves in ways for half in set(halves))
    # Each of n regions is in n - 1 edges, which is about the root of twice their number.
    enough = max(isqrt(len(names)), 2)
    pairs = {}
    for column, ways in enumerate(cuts):
        shared = [halves for halves in ways if min(counts[half] for half in halves) >= enough]
        if shared:
            pairs[column] = min(shared, key=lambda halves: max(counts[half] for half in halves))
    return pairs


def _in_atlas_order(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Numbered regions by their number. In a triangle, others by how often they come first."""
    regions = list(dict.fromkeys(name for pair in pairs for name in pair))
    numbered = [re.fullmatch(r"(\D*)(\d+)", name) for name in regions]
    if all(numbered) and len({match[1] for match in numbered if match}) == 1:
        return sorted(regions, key=lambda name: int(re.sub(r"\D", "", name)))
    n_first = Counter(first for first, _ in pairs)
    by_count = sorted(regions, key=lambda name: -n_first[name])
    # In a lower triangle the first region never comes first, yet is in the first edge.
    if pairs and pairs[0][1] == by_count[-1] and pairs[0][0] in by_count[-2:]:
        by_count.reverse()
    return by_count
