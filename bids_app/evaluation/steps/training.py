"""Training sets, and the distinct fits that they and their inner folds need."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from bids_app.records.arrays import Indices, Mask


class TrainingSet(NamedTuple):
    """The samples that one model learns from: those of an outer fold, or the whole cohort."""

    rows: Indices
    held_out: Indices  # all other samples
    inner_fold: Indices | None  # of each row; None if nothing needs inner predictions
    tested: Mask | slice = slice(None)  # among those held out; the others are their relatives

    def inner_tests(self) -> list[Indices]:
        """The rows that each inner fold leaves out."""
        return [] if self.inner_fold is None else group_rows(self.rows, self.inner_fold)

    def inner_folds(self) -> "LeftOutSamples":
        """`inner_tests` end to end, for compiled code."""
        assert self.inner_fold is not None
        return LeftOutSamples.of_groups(self.rows, self.inner_fold)

    def stacked_inner_tests(self) -> list[Indices]:
        """`inner_tests` as one folds x rows array for each size of fold, for batched algebra."""
        assert self.inner_fold is not None
        _, fold, sizes = np.unique(self.inner_fold, return_inverse=True, return_counts=True)
        by_fold = np.argsort(fold, kind="stable")
        rows = self.rows[by_fold]
        fold_size = sizes[fold[by_fold]]
        return [rows[fold_size == size].reshape(-1, size) for size in np.unique(sizes)]


class LeftOutSamples(NamedTuple):
    """The samples that each of several fits leaves out, end to end.

    Fit k leaves out `rows[starts[k] : starts[k + 1]]`. An *entry* is a position in `rows`, and
    stands for one sample scored by one fit.
    """

    rows: Indices
    starts: Indices

    @classmethod
    def of_one_fit(cls, rows: Indices) -> Self:
        return cls(rows, np.array([0, len(rows)]))

    @classmethod
    def of_groups(cls, rows: Indices, groups: Indices) -> Self:
        """A fit without each group, in ascending order of the groups."""
        order = groups.argsort(kind="stable")
        in_order = groups[order]
        changes = (in_order[1:] != in_order[:-1]).nonzero()[0] + 1
        return cls(rows[order], np.concatenate([[0], changes, [len(rows)]]))

    @property
    def n_fits(self) -> int:
        return len(self.starts) - 1

    def each(self) -> Iterator[Indices]:
        """The rows that each fit leaves out."""
        return (self.rows[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def subset(self, fits: slice) -> "LeftOutSamples":
        starts = self.starts[fits.start : fits.stop + 1]
        return LeftOutSamples(self.rows[starts[0] : starts[-1]], starts - starts[0])


class ScoreEntries(NamedTuple):
    """The entries of a `LeftOutSamples` that hold one training set's scores."""

    inner: Indices  # for its own rows, in ascending order
    test: Indices  # for the samples that it holds out


@dataclass(frozen=True, eq=False)
class Schedule:
    """Training sets that have the same features, and so can share fits."""

    sets: Sequence[TrainingSet]
    tasks: int = 16  # how many tasks the fits are divided into, whatever the number of workers

    @cached_property
    def fits(self) -> tuple[LeftOutSamples, list[ScoreEntries]]:
        """The distinct fits, and where each training set finds its scores among them.

        A fit is identified by the samples that it leaves out. In nested leave-one-out, the fit
        without i and j therefore serves both the outer fold of i and that of j.
        """
        no_rows: Indices = np.empty(0, np.int64)
        left_out = [no_rows]
        starts = [0]
        first_entry: dict[bytes, int] = {}

        def first_entry_of(rows: Indices) -> int:
            """Of the fit without these sorted rows. A new fit is added to the list."""
            key = rows.tobytes()
            if key not in first_entry:
                first_entry[key] = starts[-1]
                left_out.append(rows)
                starts.append(starts[-1] + len(rows))
            return first_entry[key]

        entries = []
        for training in self.sets:
            test = inner = no_rows
            if len(training.held_out):
                test = first_entry_of(training.held_out) + np.arange(len(training.held_out))
            if training.inner_fold is not None:
                fits, fit_of_row, place_in_fit = _inner_fits(training)
                first_entries = np.array([first_entry_of(rows) for rows in fits.each()])
                inner = first_entries[fit_of_row] + place_in_fit
            entries.append(ScoreEntries(inner, test))
        return LeftOutSamples(np.concatenate(left_out), np.array(starts)), entries


def _inner_fits(training: TrainingSet) -> tuple[LeftOutSamples, Indices, Indices]:
    """What each inner fit leaves out in all; and each training row's fit, and its place in it."""
    assert training.inner_fold is not None
    is_used = np.bincount(training.inner_fold) > 0
    fit_of_row = (is_used.cumsum() - 1)[training.inner_fold]
    # Each pair of a fit and a sample is one number, so that a single sort orders them all.
    n_samples = len(training.rows) + len(training.held_out)
    fit_offsets = n_samples * np.arange(fit_of_row.max() + 2)
    own_pairs = fit_offsets[fit_of_row] + training.rows
    held_out_pairs = fit_offsets[:-1, None] + training.held_out
    pairs = np.sort(np.concatenate([own_pairs, held_out_pairs.ravel()]))
    starts = pairs.searchsorted(fit_offsets)
    place_in_fit = pairs.searchsorted(own_pairs) - starts[fit_of_row]
    return LeftOutSamples(pairs % n_samples, starts), fit_of_row, place_in_fit


def group_rows(rows: Indices, groups: Indices) -> list[Indices]:
    """The rows of each group, in ascending order of the groups."""
    return list(LeftOutSamples.of_groups(rows, np.asarray(groups)).each())
