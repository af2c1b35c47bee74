"""What the name of a file, a folder or a mask says of the atlas that made it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# Words that may as well be a person's or a study's, such as Power, count only with their size.
FAMILIES = {
    "AAL": r"aal(?![23](?!\d|mm)|[a-z])",
    "AAL2": r"aal2(?!\d|mm)",
    "AAL3": r"aal3(?!\d|mm)",
    "Brainnetome": r"brainnetome",
    "Craddock": r"craddock|cc[24]00(?!\d)",
    "DiFuMo": r"difumo",
    "Dosenbach": r"dosenbach|dos160",
    "Eickhoff-Zilles": r"rois_ez|ez_tcs",  # ABIDE's and ADHD-200's; it has as many regions as AAL
    "Glasser": r"glasser",
    "Gordon": r"(atlas|seg)-gordon|gordon[-_]?333",
    "Harvard-Oxford": r"harvard[-_]?oxford|rois_ho(?![a-z])|ho_tcs",
    "Power": r"(atlas|seg)-power|power[-_]?(264|2011)",
    "Schaefer": r"schaeff?er",
    "Seitzman": r"seitzman",
    "Shen": r"(atlas|seg)-shen|shen[-_]?268",
    "Talairach": r"rois_tt|tt_tcs",
}
_FAMILY_PATTERNS = {name: re.compile(rf"(?<![a-z])(?:{text})") for name, text in FAMILIES.items()}
# How the number of Schaefer's networks is written. Each number has its own order of the parcels.
_ORDERS = (
    # Schaefer's own `17Networks`, and giga_connectome's `Schaefer20187Networks`
    re.compile(r"(?:(?<!\d)|(?<=2018))(1?7)(?:[-_]?networks|nets?(?![a-z])|n(?![a-z]))"),
    # C-PAC's `Schaefer2018p200n17`, xcpEngine's `schaefer200x17`, and `networks-17`
    re.compile(r"(?:00[-_]?[nx]|(?<![a-z])(?:yeo|networks?)[-_]?)(1?7)(?!\d)"),
    # XCP-D's `Schaefer217`, for 200 parcels
    re.compile(r"schaefer(?:10|[1-9])(17)(?!\d)"),
)
_PARCELS = re.compile(
    r"schaeff?er[-_]?(?:2018)?[-_p]?(10|[1-9])(?:00|17)(?!\d)|(?<!\d)(10|[1-9])00parcels"
)


class Stated(NamedTuple):
    """Each is empty if the name does not say. A name may mention several atlases."""

    families: frozenset[str]
    orders: frozenset[str]  # Schaefer's: 7 or 17
    hundreds: frozenset[str]  # of Schaefer's parcels

    def rules_out(self, other: "Stated") -> bool:
        pairs = zip(self, other, strict=True)
        return any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in pairs)


def stated_by(name: str) -> Stated:
    """In a path, the file's word counts before its folder's, and so on upwards."""
    parts = name.lower().split("/")[::-1]
    # A folder such as `Schaefer_lab` names a study, where `Schaefer` or `Schaefer_200` an atlas.
    parts[1:] = [part for part in parts[1:] if not re.fullmatch(r"[a-z]+([-_ ][a-z]+)+", part)]
    families = _first(_families(part) for part in parts)
    if families and "Schaefer" not in families:
        return Stated(families, frozenset(), frozenset())
    if not families:  # `17networks` alone means Schaefer, but `7n` could be anything
        parts = [part for part in parts if "7networks" in part]
    orders = _first({n for order in _ORDERS for n in order.findall(part)} for part in parts)
    hundreds = _first({"".join(groups) for groups in _PARCELS.findall(part)} for part in parts)
    return Stated(families, orders, hundreds)


def _families(text: str) -> set[str]:
    return {name for name, pattern in _FAMILY_PATTERNS.items() if pattern.search(text)}


def _first(answers: Iterable[set[str]]) -> frozenset[str]:
    return frozenset(next(filter(None, answers), ()))
