"""People who must stay on one side of every split."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from bids_app.formats.tables import fold, same_value
from bids_app.labels.missing import CODE, MARKS, WORDS

FAMILY = re.compile(
    r"(rel)?(fam|family|household|pedigree|sibship|twinpair|pair)"
    r"(?P<id>id|no|nr|num|number|code)?|fid"
)
LARGEST_FAMILY = 8


def names_families(column: str, values_of: Callable[[str], Counter[str]]) -> bool:
    match = FAMILY.fullmatch(fold(column))
    if not match:
        return False
    counts = values_of(column)
    if match["id"]:
        return len(counts) > 1
    # A column called just `family` may say yes or no to a family history.
    return len(counts) > max(2, counts.total() / LARGEST_FAMILY)


def same_kind(column: str, other: str) -> bool:
    """Whether two tables' group columns can be compared."""
    return fold(column) == fold(other) or all(FAMILY.fullmatch(fold(c)) for c in (column, other))


def group_ids(column: str, values: Sequence[str | None], people: Sequence[str]) -> list[str]:
    """Each scan's group. Someone without one is their own, and someone in two joins them."""
    counts = Counter(same_value(value) for value in values if value)
    unknown = {key for key, count in counts.items() if _means_no_group(column, key, count)}
    known = [
        (person, value)
        for person, value in zip(people, values, strict=True)
        if value and same_value(value) not in unknown
    ]
    linked = DisjointSet(people)
    # A family may be named after a member who has no value in the column.
    first_member = {person: person for person in set(people).difference(dict(known))}
    for person, value in known:
        linked.merge(person, first_member.setdefault(same_value(value), person))
    names: dict[str, str] = {}
    for person, value in known:
        names.setdefault(linked[person], value.removesuffix(".0"))
    return [names.get(linked[person], person) for person in people]


def _means_no_group(column: str, value: str, count: int) -> bool:
    if value in MARKS or WORDS.fullmatch(value):
        return True
    looks_like_code = value == "0" or CODE.fullmatch(value)
    return bool(FAMILY.fullmatch(fold(column)) and looks_like_code and count > LARGEST_FAMILY)
