"""Whether two lists of names can be the same regions, in the same order, spelt differently."""

import re
from collections.abc import Sequence
from itertools import pairwise

from bids_app.formats.tables import fold

OTHER_ATLAS = "other_atlas"  # a kind of error: the tables were not made with this atlas
# Schaefer's parcels come in two orders, and their names begin with `7Networks` or `17Networks`.
NETWORK_COUNT = re.compile(r"(1?7)networks", re.I)
WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
SIDES = {"l": "left", "lh": "left", "left": "left", "r": "right", "rh": "right", "right": "right"}
NUMBERED = re.compile(r"(?P<stem>.*?)(?P<number>\d{1,9})", re.S)


def disagreement(names: Sequence[str], regions: Sequence[str]) -> int | None:
    """The first position at which a name cannot be that region's, or None if all can.

    Nothing speaks against a name that is like none of the regions, such as an abbreviation.
    """
    folded = [fold(region) for region in regions]
    differing = [index for index, name in enumerate(names) if fold(name) != folded[index]]
    if not differing:
        return None
    # A region that is in its place has not moved. AAL's oldest list repeats two of its names.
    known = {folded[index] for index in differing}
    numbers = _numbering(names)
    # Numbers with gaps between them are codes, which may come in any order.
    in_order = sorted(numbers) if _are_consecutive(numbers) else numbers
    words = {index: _words(regions[index]) for index in differing}
    moved = list(words.values())
    for index in differing:
        name = names[index]
        if fold(name) in known:
            return index
        if numbers:
            if numbers[index] != in_order[index]:
                return index
        elif _are_opposed(name, regions[index]) or _fits_another(_words(name), words[index], moved):
            return index
    return None


def spell_out(names: Sequence[str], regions: Sequence[str]) -> bool:
    """Whether each name holds all of its region's, as `atlas.L_Precentral` holds `Precentral_L`."""
    return all(_words(region) <= _words(name) for name, region in zip(names, regions, strict=True))


def are_numbers(names: Sequence[str]) -> bool:
    """Whether the names only number the regions: `Mean_1`, `Mean_2`..."""
    return bool(_numbering(names))


def _numbering(names: Sequence[str]) -> list[int]:
    matches = [match for name in names if (match := NUMBERED.fullmatch(name))]
    if len(matches) < len(names) or len({match["stem"] for match in matches}) > 1:
        return []
    return [int(match["number"]) for match in matches]


def _are_consecutive(numbers: Sequence[int]) -> bool:
    return all(second == first + 1 for first, second in pairwise(sorted(numbers)))


def _words(name: str) -> set[str]:
    words = (word.lower() for word in WORD.findall(NETWORK_COUNT.sub(" ", name)))
    return {SIDES.get(word, word) for word in words}


def _are_opposed(name: str, region: str) -> bool:
    """Whether they state different hemispheres, or different orders of Schaefer's parcels."""
    for stated in (_sides, NETWORK_COUNT.findall):
        first, second = set(stated(name)), set(stated(region))
        if first and second and first.isdisjoint(second):
            return True
    return False


def _sides(name: str) -> list[str]:
    """Only a word that stands apart counts: the `r` of `rACC` means rostral."""
    return [SIDES[word] for word in re.split(r"[\W_]+", name.lower()) if word in SIDES]


def _fits_another(name: set[str], own: set[str], regions: Sequence[set[str]]) -> bool:
    """Whether another region shares more words with the name, and most of its anatomy."""
    # A region's name may shorten a word, as `Sup` does `superior`.
    name = name | {word[:length] for word in _anatomy(name) for length in range(3, len(word))}
    n_shared = len(name & own)
    closer = (_anatomy(region) for region in regions if len(name & region) > n_shared)
    return any(len(name & anatomy) > len(anatomy) / 2 for anatomy in closer)


def _anatomy(words: set[str]) -> set[str]:
    return {word for word in words if not word.isdecimal() and word not in SIDES}
