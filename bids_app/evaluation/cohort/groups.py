"""Samples that are not independent, by the labels' IDs, by name and by likeness.

The target is never read. Doubtful samples are kept together, since a leak does more harm.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from bids_app.evaluation.cohort import names
from bids_app.evaluation.cohort.likeness import FEWEST_GROUPS, LARGEST_FAMILY, Likeness
from bids_app.evaluation.cohort.scans import Scans
from bids_app.evaluation.steps.training import group_rows
from bids_app.records.arrays import Indices
from bids_app.records.notice import Notice
from bids_app.records.results import GroupSummary

MOST_SCANS_BY_NAME = 24  # a name that more scans share is a scanner's prefix, not a person's
# Scans that share part of a name are tied if their mean likeness is this many standard errors above
# zero, and three pairs in four are this many SDs more alike than strangers.
CONVINCING_MEAN = 4.5
CONVINCING_QUARTILE = 0.5
SAME_PERSON = 3  # SDs of likeness that confirm that two names are one person's
# The likeness of strangers at one scanner is an r of about 0.04, and of one person's scans 0.2.
STRANGERS_R = 0.06

Pairs = tuple[Indices, Indices]  # the first and the second row of each


@dataclass(frozen=True, eq=False)
class Groups:
    """Each sample's group, as one kind of evidence after another is added."""

    ids: Indices  # by participant_id
    declared: Indices  # and by the group column
    named: Indices  # and by name
    related: Indices  # and by a likeness beyond doubt: what counts once in a test of an edge
    units: Indices  # and by any likeness: what stays together in a fold
    people: Indices  # by participant_id, and where both name and likeness say it is one person
    column: str | None

    @classmethod
    def by_id(cls, labels: pd.DataFrame, column: str | None = None) -> Self:
        ids = pd.factorize(labels["participant_id"], sort=True)[0]
        return cls(ids, ids, ids, ids, ids, ids, column)

    @classmethod
    def find(cls, labels: pd.DataFrame, scans: Scans | None, column: str | None) -> Self:
        """`column` is the user's name for the `group_id` of the labels."""
        ids = cls.by_id(labels).ids
        declared = _merged(ids, _families(labels))
        spelt = list(labels["source_id"])
        largest = max(min(MOST_SCANS_BY_NAME, len(ids) // FEWEST_GROUPS), 2)
        likeness = None
        if scans is not None and len(ids) >= 2 * FEWEST_GROUPS:
            sites = pd.factorize(labels["site"])[0]
            likeness = Likeness.of(scans.fingerprint_edges, sites)
        repeats = _repeats(spelt, ids, likeness, largest)
        named = _merged(declared, repeats)
        if likeness is None:
            return cls(ids, declared, named, named, named, ids, column)

        same_person = [rows for rows in repeats if _is_one_person(rows, likeness)]
        for sets in names.stems(spelt):
            if _networks_agree(sets, named, likeness, largest):
                named = _merged(named, sets, largest)
        alike, surely_related = likeness.groups(named)
        return cls(
            ids=ids,
            declared=declared,
            named=named,
            related=_merged(named, surely_related, len(ids) // FEWEST_GROUPS),
            units=_merged(named, alike, len(ids) // FEWEST_GROUPS),
            people=_merged(ids, same_person),
            column=column,
        )

    def without_likeness(self) -> Self:
        return replace(self, related=self.named, units=self.named)

    def of(self, rows: Indices) -> Self:
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if k != "column"})

    def summary(self) -> GroupSummary | None:
        """None where every ID stands alone."""
        if _count(self.units) == _count(self.ids):
            return None
        summary: GroupSummary = {
            "count": _count(self.units),
            "largest": int(np.bincount(self.units).max()),
            "people": _count(self.people),
            "by_column": _newly_tied(self.ids, self.declared),
            "by_name": _newly_tied(self.declared, self.named),
            "by_data": _newly_tied(self.named, self.units),
        }
        if self.column and summary["by_column"]:
            summary["column"] = self.column
        return summary

    def notices(self) -> Iterator[Notice]:
        summary = self.summary()
        if not summary:
            return
        reasons = {
            f"share a {self.column} with another": summary["by_column"],
            "have names that suggest one person or family": summary["by_name"],
            "have networks alike enough to be one person's or relatives'": summary["by_data"],
        }
        why = "; ".join(f"{count:,} samples {text}" for text, count in reasons.items() if count)
        yield Notice(
            "related_scans",
            "Samples that may not be independent stay on one side of every split, which leaves "
            f"{summary['count']:,} groups of up to {summary['largest']}: {why}.",
        )
        if summary["people"] < _count(self.ids):
            yield Notice(
                "same_person",
                f"By both name and network, some IDs are the same person: {_count(self.ids):,} "
                f"IDs are {summary['people']:,} people. --participant-column says whose a file is.",
            )


def _families(labels: pd.DataFrame) -> list[Indices]:
    if "group_id" not in labels:
        return []
    rows = np.flatnonzero(labels["group_id"].notna())
    return group_rows(rows, pd.factorize(labels["group_id"].iloc[rows])[0])


def _repeats(
    spelt: list[str], ids: Indices, likeness: Likeness | None, largest: int
) -> list[Indices]:
    """The sets of IDs that are spelt as repeat scans, unless a mark proves to number people."""

    def sets_ignoring(marks: set[str]) -> list[Indices]:
        return [rows for rows in names.repeats(spelt, marks) if _count(ids[rows]) > 1]

    doubtful = names.doubtful_marks(spelt)
    numbering_people = set()
    exceptions = []
    for mark in sorted(doubtful):
        sets = sets_ignoring(doubtful - {mark})
        small_sets = [rows for rows in sets if _count(ids[rows]) <= largest]
        # Pairs that another mark ties, such as one person's two runs, say nothing of this one.
        pairs = _new_pairs(sets, _merged(ids, sets_ignoring(doubtful)))
        if len(small_sets) < len(sets) or (likeness and _are_strangers(pairs, likeness)):
            numbering_people.add(mark)
            if likeness:
                exceptions += [s for s in small_sets if _is_one_person(s, likeness)]
    sets = sets_ignoring(numbering_people)
    return [rows for rows in sets if _count(ids[rows]) <= largest] + exceptions


def _is_one_person(rows: Indices, likeness: Likeness) -> bool:
    return Likeness.typical(likeness.z, rows) > SAME_PERSON


def _are_strangers(pairs: Pairs, likeness: Likeness) -> bool:
    """Whether these pairs of scans are, as a rule, no more alike than one scanner makes them."""
    if not len(pairs[0]):
        return False
    r = np.median(likeness.r[pairs])
    return bool(r < STRANGERS_R and np.median(likeness.z[pairs]) < SAME_PERSON)


def _networks_agree(sets: list[Indices], known: Indices, likeness: Likeness, largest: int) -> bool:
    """Whether the pairs of scans that these sets would newly tie are, as a rule, alike."""
    if not sets or max(map(len, sets)) > largest:
        return False
    pairs = _new_pairs(sets, known)
    may_be_sites = max(map(len, sets)) > LARGEST_FAMILY
    z = likeness.z[pairs]
    if len(z) <= 2 or (may_be_sites and _are_strangers(pairs, likeness)):
        return False
    return bool(
        z.mean() * np.sqrt(len(z)) > CONVINCING_MEAN and np.quantile(z, 0.25) > CONVINCING_QUARTILE
    )


def _new_pairs(sets: list[Indices], known: Indices) -> Pairs:
    """The pairs of rows that share a set, and are not yet in one `known` group."""
    set_of = np.full(len(known), -1)
    for number, rows in enumerate(sets):
        set_of[rows] = number
    rows = np.flatnonzero(set_of >= 0)
    pairs = np.nonzero(np.triu(set_of[rows] == set_of[rows, None], 1))
    first, second = rows[pairs[0]], rows[pairs[1]]
    is_new = known[first] != known[second]
    return first[is_new], second[is_new]


def _merged(groups: Indices, sets: Iterable[Indices], largest: float = np.inf) -> Indices:
    """With each set's groups made one, unless that would join over `largest` samples."""
    merged = DisjointSet(groups.tolist())
    sizes = np.bincount(groups)
    for rows in sets:
        roots = {merged[group] for group in groups[rows].tolist()}
        if len(roots) == 1:
            continue
        if sum(sizes[list(merged.subset(root))].sum() for root in roots) <= largest:
            for root in roots:
                merged.merge(min(roots), root)
    first = {group: min(subset) for subset in merged.subsets() for group in subset}
    return np.unique([first[group] for group in groups.tolist()], return_inverse=True)[1]


def _count(groups: Indices) -> int:
    return len(np.unique(groups))


def _newly_tied(before: Indices, after: Indices) -> int:
    """How many samples' groups grew."""
    return int((np.bincount(after)[after] > np.bincount(before)[before]).sum())
