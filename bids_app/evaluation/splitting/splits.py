"""Splits as data: pairs of training and test rows, as scikit-learn's `cv=` takes them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bids_app.evaluation.steps.training import group_rows
from bids_app.records.arrays import AnyArray, Indices


class Split(NamedTuple):
    """A sample may be on neither side, such as a relative of someone who is tested."""

    train: Indices
    test: Indices


class Fold(NamedTuple):
    """The name of a split. No sample is tested twice in one repeat."""

    repeat: int
    number: int


FINAL = Fold(-1, -1)  # trains the model that is saved, and tests no one
Splits = dict[Fold, Split]


@dataclass(frozen=True, eq=False)
class LabelledSamples:
    """What a splitter knows of each sample."""

    truth: AnyArray  # class indices, or floats in a regression
    n_classes: int  # 0 in a regression
    units: Indices  # what is never divided: a group of related scans or, as published, one scan
    sites: Indices

    def __len__(self) -> int:
        return len(self.truth)

    @property
    def strata(self) -> Indices:
        return self.truth if self.n_classes else np.zeros(len(self), np.int64)

    def class_sizes(self, rows: Indices) -> Indices:
        """How many units each class that is among these rows has. A regression has one class."""
        has_class = np.zeros((max(self.n_classes, 1), self.units.max() + 1), bool)
        has_class[self.strata[rows], self.units[rows]] = True
        sizes = has_class.sum(axis=1)
        return np.asarray(sizes[sizes > 0])

    def smallest_class(self, rows: Indices) -> int:
        return int(self.class_sizes(rows).min())

    def absent_classes(self, rows: Indices) -> Indices:
        return np.setdiff1d(np.arange(self.n_classes), self.truth[rows])

    def holding_out(self, test: Indices) -> Split:
        """Everyone else trains, but for the test samples' relatives."""
        trains = np.ones(self.units.max() + 1, bool)
        trains[self.units[test]] = False
        return Split(trains[self.units].nonzero()[0], test)

    def each_in_turn(self, folds: Indices, repeat: int = 0) -> Splits:
        """A split for each value of `folds`, which has one for each sample."""
        tests = group_rows(np.arange(len(self)), folds)
        return {Fold(repeat, number): self.holding_out(test) for number, test in enumerate(tests)}

    def stratified_folds(self, rows: Indices, count: int, random: Generator) -> Indices:
        """Each row's fold. Units are sorted by their classes and site, then dealt round in turn."""
        units = self.units[rows]
        classes_held = np.zeros(units.max() + 1, np.int64)  # a bit for each class that a unit has
        np.bitwise_or.at(classes_held, units, 1 << self.strata[rows])
        first_row = np.full(len(classes_held), len(self))
        np.minimum.at(first_row, units, rows)
        present = classes_held.nonzero()[0]
        keys = random.random(len(present)), self.sites[first_row[present]], classes_held[present]
        folds = np.empty_like(classes_held)
        folds[present[np.lexsort(keys)]] = np.arange(len(present)) % count
        return folds[units]


def in_repeats(splits: Iterable[Split]) -> Splits:
    """Number the splits. A new repeat starts wherever a sample is tested again."""
    numbered: Splits = {}
    fold = Fold(0, 0)
    tested: set[int] = set()
    for split in splits:
        if not tested.isdisjoint(split.test):
            fold, tested = Fold(fold.repeat + 1, 0), set()
        numbered[fold] = split
        tested.update(split.test)
        fold = Fold(fold.repeat, fold.number + 1)
    return numbered
