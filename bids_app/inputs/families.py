"""People who must stay on one side of every split."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import pandas as pd

from bids_app.formats.tables import fold, same_value
from bids_app.inputs.missing import CODE, MARKS, WORDS

FAMILY = re.compile(
    r"(rel)?(fam|family|household|pedigree|sibship|twinpair|pair)(id|no|nr|num|number|code)?|fid"
)
LARGEST_FAMILY = 8


def names_families(column: str, values_of: Callable[[str], Counter[str]]) -> bool:
    """A column called just `family` may say yes or no to a family history."""
    if not (match := FAMILY.fullmatch(fold(column))):
        return False
    counts = values_of(column)
    return len(counts) > (1 if match[3] else max(2, counts.total() / LARGEST_FAMILY))


def same_kind(column: str, other: str) -> bool:
    """Whether two tables' group columns can be compared."""
    return fold(column) == fold(other) or all(FAMILY.fullmatch(fold(c)) for c in (column, other))


def group_ids(column: str, values: Sequence[str | None], people: Sequence[str]) -> list[str]:
    """Each scan's group. Someone without one is their own, and someone in two joins them."""
    keys = pd.Series([value and same_value(value) for value in values], dtype=object)
    for key, count in keys.value_counts().items():
        code = FAMILY.fullmatch(fold(column)) and (key == "0" or CODE.fullmatch(str(key)))
        if key in MARKS or WORDS.fullmatch(str(key)) or (code and count > LARGEST_FAMILY):
            keys[keys == key] = None
    known, person = keys.notna(), pd.Series(people)
    names = pd.Series([value and value.removesuffix(".0") for value in values], dtype=object).where(
        known, person
    )
    keys = keys.where(known, person)
    first = pd.Series(range(len(keys)))  # the first scan of each one's group
    while not first.equals(
        joined := first.groupby(person).transform("min").groupby(keys).transform("min")
    ):
        first = joined
    return list(names.where(known).groupby(first).transform("first").fillna(person))
