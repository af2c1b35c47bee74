"""One linear model for each of many measures, fitted to whoever has that measure."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask

MEASURES_A_TASK = 256
TINY = 1e-9  # of a sum of squares that was 1: what rounding leaves of a redundant column


class Tests(NamedTuple):
    """A figure for each measure. One that does not vary, or that too few have, gets NaN."""

    n: Floats
    effect: Floats  # the one tested column's coefficient; with more, partial eta squared
    f: Floats
    df: Floats  # of the residuals
    p: Floats

    @property
    def t(self) -> Floats:
        return np.asarray(np.sign(self.effect) * np.sqrt(self.f))


@dataclass(frozen=True, eq=False)
class Design:
    """Each block has an intercept of its own: a site, or in a paired test a person."""

    blocks: Indices  # ascending
    nuisance: Floats  # rows x columns, which may be redundant
    tested: Floats

    @classmethod
    def of(cls, truth: AnyArray, blocks: Indices, nuisance: Floats) -> Self:
        """For a test of class indices, or of the slope on a float target."""
        tested = truth[:, None]
        if truth.dtype.kind != "f":
            tested = tested == np.unique(truth)[1:]
        return cls(blocks, nuisance, tested.astype(float))

    @cached_property
    def bases(self) -> tuple[Floats, Floats]:
        """Orthonormal columns that span the nuisance, and what the tested columns add to it."""
        everyone = np.ones((1, len(self.blocks), 1), bool)
        nuisance = _orthonormal(self._centred(_standard(self.nuisance), everyone))[0]
        tested = _less(self._centred(_standard(self.tested), everyone), nuisance)
        return _used(nuisance), _used(_orthonormal(tested)[0])

    @property
    def df(self) -> tuple[int, int]:
        """Of the test and of the residuals, where nothing is missing."""
        nuisance, tested = (basis.shape[1] for basis in self.bases)
        return tested, len(self.blocks) - len(np.unique(self.blocks)) - nuisance - tested

    @cached_property
    def _fewest_nonzero(self) -> float:
        """A sparse edge that a few of a small class have by chance would get a tiny p.

        The skew of its t is about the target's over the root of that count, and is held to 1/4.
        """
        columns = _standard(np.column_stack([self.tested, self.tested.sum(axis=1)]))
        squared_skew = len(columns) * np.square(np.sum(columns**3, axis=0)).max()
        return float(16 * squared_skew)

    def test(self, measures: Floats, residuals: Floats | None = None) -> Tests:
        """Test each column. `residuals` is filled with those of the nuisance, scaled to size 1."""
        gaps, figures = np.isnan(measures).any(axis=0), np.empty((5, measures.shape[1]))
        parts = [
            columns[cut]
            for columns in (np.flatnonzero(~gaps), np.flatnonzero(gaps))
            for cut in batches(len(columns), MEASURES_A_TASK)
        ]
        tasks = ((measures.take(columns, axis=1),) for columns in parts)
        for columns, (found, left) in zip(parts, run_tasks(self._fit, tasks), strict=True):
            figures[:, columns] = found
            if residuals is not None:
                residuals[:, columns] = left
        return Tests(*figures)

    def _fit(self, measures: Floats) -> tuple[list[Floats], Floats]:
        """Arrays are models x rows x columns. Complete measures share one model."""
        known = ~np.isnan(measures)
        if known.all():
            values, known = measures[None], known[None, :, :1]
        else:
            values, known = np.nan_to_num(measures).T[:, :, None], known.T[:, :, None]
        values = values.astype(float)
        nuisance = _orthonormal(self._centred(self.bases[0], known))
        left = _less(self._centred(values, known), nuisance)
        tested = _less(self._centred(_standard(self.tested), known), nuisance)
        basis = _orthonormal(tested)
        tested_df = _rank(basis)
        n = known.sum(axis=1) + np.zeros(values.shape[2])
        df = n - self._sums(known).astype(bool).sum(axis=1) - _rank(nuisance) - tested_df
        total, explained = _squares(left), _squares(basis.mT @ left)
        sound = (total > 1e-13 * _squares(values)) & (df > 0) & (tested_df > 0)
        sound &= np.count_nonzero(values, axis=1) >= np.minimum(self._fewest_nonzero, 0.9 * n)
        total[~sound] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has an infinite F
            f = explained / np.maximum(total - explained, 0) * df / tested_df
            effect = explained / total
            if self.tested.shape[1] == 1:
                slope = (tested.mT @ left)[:, 0] / _squares(tested)
                effect = np.where(
                    sound, slope / np.sqrt(len(tested[0]) * self.tested.var()), np.nan
                )
        left *= np.nan_to_num(total**-0.5)[:, None]
        figures = n, effect, f, np.where(sound, df, np.nan), fdtrc(tested_df, df, f)
        return [each.ravel() for each in figures], np.hstack(tuple(left))

    def _sums(self, values: AnyArray) -> Floats:
        starts = np.unique(self.blocks, return_index=True)[1]
        return np.add.reduceat(values, starts, axis=1, dtype=float)

    def _centred(self, values: Floats, known: Mask) -> Floats:
        """Less each block's mean over the known rows, and 0 in the others."""
        means = self._sums(values * known) / np.maximum(self._sums(known), 1)
        sizes = np.unique(self.blocks, return_counts=True)[1]
        return np.asarray((values - means.repeat(sizes, axis=1)) * known)


def _standard(columns: Floats) -> Floats:
    """Centred, with a sum of squares of 1; 0 for a constant."""
    centred = columns - columns.mean(axis=0)
    size = np.linalg.norm(centred, axis=0)
    return np.asarray(
        centred / np.where(size > 1e-12 * np.linalg.norm(columns, axis=0), size, np.inf)
    )


def _orthonormal(columns: Floats) -> Floats:
    """As many columns with the same span. Those that are not needed are 0."""
    sizes, directions = np.linalg.eigh(columns.mT @ columns)
    return np.asarray(
        columns @ (directions * np.where(sizes > TINY, sizes, np.inf)[:, None] ** -0.5)
    )


def _used(basis: Floats) -> Floats:
    return np.asarray(basis[:, basis.any(axis=0)])


def _rank(basis: Floats) -> Indices:
    return np.asarray(basis.any(axis=1).sum(axis=1, keepdims=True))


def _less(values: Floats, basis: Floats) -> Floats:
    return values - basis @ (basis.mT @ values) if basis.size else values


def _squares(values: Floats) -> Floats:
    return np.asarray(np.einsum("mrc,mrc->mc", values, values))
