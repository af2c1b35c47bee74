"""The many ways in which a labels table says that a value is not known."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from bids_app.formats.tables import NUMBER, SPREADSHEET_ERRORS, fold, lookup, read_json, same_value
from bids_app.inputs.found import sidecar

ALWAYS = ("", "n/a", "nan", "-999", "-9999", "-99999", *SPREADSHEET_ERRORS)
# Each could be the name of a class, and is missing anywhere else.
MARKS = frozenset({"na", "n.a", "null", "?", "-", "--", "."})
WORDS = re.compile(
    r"unk(nown)?|missing( (data|value))?|no data|not (available|applicable|known|assessed|reported)"
    r"|pending|withheld|refused|declined|do(n't| not) know"
)
CODE = re.compile(r"-[1-9]|9|-?(9+[6-9]|8{2,}|7{2,}|6{3,}|5{3,})(\.9+)?")


def missing_values(typed: Collection[str]) -> frozenset[str]:
    return frozenset(map(same_value, (*ALWAYS, *typed)))


def may_be_missing(value: str) -> bool:
    return bool(value in MARKS or WORDS.fullmatch(value) or CODE.fullmatch(value))


def declared(table: Path) -> dict[str, set[str]]:
    """By folded column name, the levels that the table's BIDS sidecar describes as missing."""
    beside = sidecar(table) if table.suffix.lower() == ".tsv" else ()
    described = read_json(beside[0]) if beside and beside[0].is_file() else {}
    return {
        fold(column): {
            same_value(level)
            for level, meaning in levels.items()
            if WORDS.fullmatch(said := same_value(str(lookup(meaning, "Description") or meaning)))
            or said == "n/a"
        }
        for column in described
        if isinstance(levels := lookup(described, column, "Levels"), dict)
    }


def codes(counts: Counter[str]) -> tuple[set[str], set[str]]:
    """Of a column's values, the numbers that surely stand for missing, and those that may.

    A code looks like one (99, 888, -1) and lies far from the rest: an age of 99 among children is
    a code, and an IQ of 99 is not.
    """
    suspects = {value for value in counts if CODE.fullmatch(value)}
    rest = [float(value) for value in counts.keys() - suspects if NUMBER.fullmatch(value)]
    if not rest:
        words = len(counts) - len(suspects)
        return {v for v in suspects if words >= 2 or (words and abs(float(v)) >= 99)}, set()
    low, high = min(rest), max(rest)
    # Ratings that run through zero, and classes coded -1 and 1.
    signed = (
        low < 0
        or len(rest) == 1
        or (low <= 1 and {"-1", "-2"} <= suspects)
        or (high <= 1 and 2 * counts["-1"] >= min(counts["0"], counts["1"]) > 0)
    )
    sure, doubtful = set(), set()
    for value in sorted(suspects, key=lambda value: abs(float(value))):
        number = float(value)
        gap = max(low - number, number - high) / max(high - low, high / 2, 1e-9)
        negative = number < 0 and not signed
        impossible = negative and number >= -9 and gap > (0.25 if low > 0 else 3)
        if impossible or (abs(number) >= 99 and gap > 1):
            sure.add(value)
        elif negative or (gap > 1 and number != -1) or (gap > 0.25 and _often_99(value, counts)):
            doubtful.add(value)
        else:
            low, high = min(low, number), max(high, number)
    # A study that writes 99 for one reason writes 88 or 97 for another.
    alike = {value for value in doubtful if len(value) in map(len, sure)}
    return sure | alike, doubtful - alike


def _often_99(value: str, counts: Counter[str]) -> bool:
    return counts[value] > 1 and re.fullmatch(r"-?9{2,}", value) is not None
