"""Which IDs may be one person's or one family's, judging by how they are spelt."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

import numpy as np

from bids_app.records.arrays import Indices

WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
# These mark a repeat scan when a number or a letter follows, as in run2 or visitB.
NUMBERED_MARK = re.compile(
    r"run|visit|ses|sess|session|scan|rest|time|timepoint|tp|wave|rep|day|week|month"
)
# These mark a repeat scan by themselves.
BARE_MARK = re.compile(r"pre|post|retest|rescan|repeat|baseline|bl|followup|follow|fu|before|after")
MOST_WORDS = 12
FEW_REPEATS = 4  # a mark that is followed by more different numbers may be counting people

Words = tuple[str, ...]


def repeats(names: Sequence[str], not_marks: Collection[str] = ()) -> list[Indices]:
    """Sets of names that differ only in the mark of a repeat scan: P01_run1, P01_run2 and P01."""
    return _rows_sharing([_without_marks(_words(name), not_marks) for name in names])


def doubtful_marks(names: Sequence[str]) -> set[str]:
    """The marks whose number may be the person's, as in site1_rest_001 to site6_rest_090."""
    numbers = defaultdict(set)
    for name in names:
        for word, following in pairwise(_words(name)):
            if _is_numbered_mark(word, following):
                numbers[word].add(following)
    return {mark for mark in numbers if len(numbers[mark]) > FEW_REPEATS}


def stems(names: Sequence[str]) -> Iterator[list[Indices]]:
    """For each way to take a part of the names, the sets of names that share that part.

    Only the data can say which way is right: EC01 and EO01 may be one person, whereas siteA_01 and
    siteB_01 are two.
    """
    split_names = [_words(name) for name in names]
    name_numbers = [tuple(filter(str.isdigit, words)) for words in split_names]
    longest = min(max(map(len, split_names)), MOST_WORDS)
    for n in range(1, longest + 1):
        first_words = [words[:n] for words in split_names]
        last_words = [words[-n:] for words in split_names]
        all_but_nth_word = [words[: n - 1] + words[n:] for words in split_names]
        nth_number = [numbers[n - 1 : n] for numbers in name_numbers]
        yield from map(_rows_sharing, (first_words, last_words, all_but_nth_word, nth_number))
    yield _rows_sharing([(name[:-1],) for name in names])  # 1011 and 1012; 101A and 101B


def _words(name: str) -> Words:
    """The words and numbers of a name, without case or leading zeros."""
    words = (word.casefold() for word in WORD.findall(name.removeprefix("sub-")))
    return tuple(word.lstrip("0") or "0" for word in words)


def _is_numbered_mark(word: str, following: str) -> bool:
    return bool(NUMBERED_MARK.fullmatch(word)) and (following.isdigit() or len(following) == 1)


def _without_marks(words: Words, not_marks: Collection[str]) -> Words:
    """Empty if removing the marks leaves no number to say who it is: scan01 is not scan02."""
    kept = []
    position = 0
    while position < len(words):
        word = words[position]
        following = words[position + 1] if position + 1 < len(words) else ""
        if word not in not_marks and _is_numbered_mark(word, following):
            position += 2
            continue
        if not BARE_MARK.fullmatch(word):
            kept.append(word)
        position += 1
    had_marks = len(kept) < len(words)
    if had_marks and not any(word.isdigit() for word in kept):
        return ()
    return tuple(kept)


def _rows_sharing(keys: Sequence[Words]) -> list[Indices]:
    """The rows of each key that occurs more than once. An empty key matches nothing."""
    rows_by_key = defaultdict(list)
    for row, key in enumerate(keys):
        rows_by_key[key].append(row)
    return [np.array(rows) for key, rows in rows_by_key.items() if key and len(rows) > 1]
