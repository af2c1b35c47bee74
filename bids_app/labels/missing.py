"""The many ways in which a labels table says that a value is not known."""

import re
from collections import Counter
from collections.abc import Collection

from bids_app.formats.tables import NUMBER, SPREADSHEET_ERRORS, same_value

ALWAYS = ("", "n/a", "nan", "-999", "-9999", "-99999", *SPREADSHEET_ERRORS)
# Each could be the name of a class, and is missing anywhere else.
MARKS = frozenset({"na", "n.a", "null", "?", "-", "--", "."})
WORDS = re.compile(
    r"unk(nown)?|missing( (data|value))?|no data|not (available|applicable|known|assessed|reported)"
    r"|pending|withheld|refused|declined|do(n't| not) know"
)
# Numbers that studies use as codes: -1 to -9, 9, 99, 97, 888, 999.9 and the like.
CODE = re.compile(r"-[1-9]|9|-?(9+[6-9]|8{2,}|7{2,}|6{3,}|5{3,})(\.9+)?")
# Those that are hardly ever real when they lie far from the other values.
USUAL_CODE = re.compile(r"-?(9{2,}|8{3,}|7{3,})(\.9+)?")


def missing_values(typed: Collection[str]) -> frozenset[str]:
    """Those that mean missing in every column."""
    return frozenset(map(same_value, (*ALWAYS, *typed)))


def may_be_missing(value: str) -> bool:
    return bool(value in MARKS or WORDS.fullmatch(value) or CODE.fullmatch(value))


def missing_codes(counts: Counter[str]) -> tuple[set[str], set[str]]:
    """Of a column's values, the numbers that surely stand for missing, and those that may.

    A code looks like one (99, 888, -1) and lies far from the rest: an age of 99 among children is
    a code, and an IQ of 99 is not. A small negative number is never sure, since a score may fall.
    """
    suspects = {value for value in counts if CODE.fullmatch(value)}
    numbers = [float(value) for value in counts.keys() - suspects if NUMBER.fullmatch(value)]
    if not numbers:
        return _codes_among_words(suspects, len(counts) - len(suspects)), set()
    low, high = min(numbers), max(numbers)
    signed = _may_be_negative(numbers, counts)
    sure, doubtful = set(), set()
    for value in sorted(suspects, key=lambda value: abs(float(value))):
        number = float(value)
        # How far it lies outside the other values, in units of their range.
        gap = max(low - number, number - high) / max(high - low, high / 2, 1e-9)
        negative = number < 0 and not signed
        if gap > 1 and USUAL_CODE.fullmatch(value):
            sure.add(value)
        elif negative or (gap > 1 and number != -1) or (gap > 0.25 and _repeated_99(value, counts)):
            doubtful.add(value)
        else:
            low, high = min(low, number), max(high, number)
    # A study that writes 99 for one reason writes 88 or 97 for another.
    alike = {value for value in doubtful if len(value) in map(len, sure) and abs(float(value)) > 9}
    return sure | alike, doubtful - alike


def _codes_among_words(suspects: set[str], n_words: int) -> set[str]:
    """Beside one word alone, a small number may be the other class."""
    if n_words == 1:
        return {value for value in suspects if abs(float(value)) >= 99}
    return suspects if n_words else set()


def _may_be_negative(numbers: list[float], counts: Counter[str]) -> bool:
    """Whether these are ratings that run through zero, or classes coded -1 and 1."""
    if min(numbers) < 0 or len(numbers) == 1:
        return True
    is_rating = min(numbers) <= 1 and counts["-1"] > 0 and counts["-2"] > 0
    is_third_class = max(numbers) <= 1 and 2 * counts["-1"] >= min(counts["0"], counts["1"]) > 0
    return is_rating or is_third_class


def _repeated_99(value: str, counts: Counter[str]) -> bool:
    return counts[value] > 1 and re.fullmatch(r"-?9{2,}", value) is not None
