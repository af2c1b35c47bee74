"""What the classes are matched on, so that a score compares people who are otherwise alike.

Classes are matched by overlap weights. For a number, the confounds are taken out of both the target
and the prediction.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from bids_app.errors import DataError
from bids_app.records.arrays import AnyArray, Floats, Indices
from bids_app.scoring.headline import confound_basis
from bids_app.scoring.overlap import Overlap, overlap_weights

SITE, MOTION, LENGTH = "site", "motion", "length"
IN_WORDS = {MOTION: "head motion", LENGTH: "scan length"}

FEWEST_COMPARABLE = 5  # in each class
BEYOND_CHANCE = 0.002  # a p-value; in a very small study, chance alone can separate the classes
LEAST_UNEXPLAINED = 0.01  # of a numeric target's variance
PEOPLE_PER_BLOCK = 10


@dataclass(frozen=True, eq=False)
class Matching:
    sites: Indices  # all 0 unless they are matched on
    columns: dict[str, Floats] = field(default_factory=dict)  # the others, each samples x columns

    @classmethod
    def none(cls, n_samples: int) -> Self:
        return cls(np.zeros(n_samples, np.int64))

    @property
    def names(self) -> list[str]:
        """None if the scores are not matched."""
        return [SITE, *self.columns] if self.sites.any() else list(self.columns)

    @cached_property
    def confounds(self) -> Floats:
        """Samples x columns, with an indicator for each site but the first."""
        return np.hstack([self.sites[:, None] == np.unique(self.sites)[1:], self._besides_site])

    @cached_property
    def _besides_site(self) -> Floats:
        return np.hstack([np.empty((len(self.sites), 0)), *self.columns.values()])

    def of(self, rows: Indices) -> Self:
        return type(self)(self.sites[rows], {k: v[rows] for k, v in self.columns.items()})

    def overlap(self, truth: Indices, rows: Indices) -> Overlap:
        """The weights of these rows, from their own labels alone."""
        return overlap_weights(truth[rows], self.sites[rows], self._besides_site[rows])

    def alike_blocks(self, targets: Floats, sites: Indices, units: Indices) -> Indices:
        """Blocks of one site's people for whom the confounds predict much the same target.

        Labels that are shuffled within them keep their association with the confounds. `targets`
        is targets x samples.
        """
        if not self.columns:
            return sites
        basis = confound_basis(self.confounds)
        fitted = basis @ (basis.T @ targets.T)
        expected = np.linalg.svd(fitted, full_matrices=False).U[:, 0]
        _, first, unit = np.unique(units, return_index=True, return_inverse=True)
        unit_expected = np.bincount(unit, expected) / np.bincount(unit)
        blocks = np.zeros(len(first), np.int64)
        for site in np.unique(sites[first]):
            members = np.flatnonzero(sites[first] == site)
            in_order = members[unit_expected[members].argsort(kind="stable")]
            for block in np.array_split(in_order, max(len(members) // PEOPLE_PER_BLOCK, 1)):
                blocks[block] = blocks.max() + 1
        return blocks[unit]

    def check(self, truth: AnyArray, rows: Indices, target: str, where: str = "") -> None:
        """Refuse rows among which no score could tell the target from a confound."""
        if not self.names or self._leaves_enough(truth, rows):
            return
        culprits = [n for n in self.names if not self._only(n)._leaves_enough(truth, rows)]
        culprits = culprits or self.names
        what = " and ".join(IN_WORDS.get(name, name) for name in culprits)
        others = [name for name in self.names if name not in culprits]
        raise DataError(
            f"'{target}' is confounded with {what}{where}: hardly anyone has a counterpart who is "
            f"alike in {what} but differs in '{target}', so no score can tell the two apart. Add "
            f"such scans. If you mean to predict {what} too, give "
            f"--match {' '.join(others) or 'none'}.",
            kind="confounded",
            option="match",
            column=culprits[0],
        )

    def _only(self, name: str) -> Self:
        if name == SITE:
            return type(self)(self.sites)
        return type(self)(np.zeros_like(self.sites), {name: self.columns[name]})

    def _leaves_enough(self, truth: AnyArray, rows: Indices) -> bool:
        if truth.dtype.kind == "f":
            centred = truth[rows] - truth[rows].mean()
            explained = np.square(centred @ confound_basis(self.confounds[rows])).sum()
            return bool(explained <= (1 - LEAST_UNEXPLAINED) * (centred @ centred))
        overlap = self.overlap(truth, rows)
        class_sizes = np.unique(truth[rows], return_counts=True)[1]
        is_enough = overlap.comparable >= np.minimum(FEWEST_COMPARABLE, class_sizes / 2)
        may_be_chance = overlap.p_value > BEYOND_CHANCE and overlap.comparable.all()
        return bool(is_enough.all() or may_be_chance)
