"""One linear model for each of many measures, fitted to the rows that have that measure."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtrc

from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask

MEASURES_PER_TASK = 256
REDUNDANT = 1e-9  # a column whose sum of squares falls from 1 to this holds only rounding error


class Tests(NamedTuple):
    """Each field has a value for each measure: NaN if it does not vary, or too few have it."""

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
    """A design matrix, in which each block (a site, or if paired a person) has an intercept."""

    blocks: Indices  # of each row, in ascending order
    nuisance: Floats  # rows x columns, which may be redundant
    tested: Floats  # rows x columns

    @classmethod
    def of(cls, truth: AnyArray, blocks: Indices, nuisance: Floats) -> Self:
        """For a test of class indices, or of the slope on a float target."""
        tested = truth[:, None]
        if truth.dtype.kind != "f":
            tested = tested == np.unique(truth)[1:]
        return cls(blocks, nuisance, tested.astype(float))

    @property
    def is_t_test(self) -> bool:
        """Whether one column is tested, so that an effect has a sign."""
        return bool(self.tested.shape[1] == 1)

    @cached_property
    def bases(self) -> tuple[Floats, Floats]:
        """Orthonormal columns that span the nuisance, and what the tested columns add to it."""
        all_rows = np.ones((1, len(self.blocks), 1), bool)
        nuisance = _orthonormal(self._centred(_normalised(self.nuisance), all_rows))[0]
        tested = _project_out(self._centred(_normalised(self.tested), all_rows), nuisance)
        return _nonzero_columns(nuisance), _nonzero_columns(_orthonormal(tested)[0])

    @property
    def df(self) -> tuple[int, int]:
        """The degrees of freedom of the test and of the residuals, where nothing is missing."""
        nuisance_df, tested_df = (basis.shape[1] for basis in self.bases)
        n_blocks = len(np.unique(self.blocks))
        return tested_df, len(self.blocks) - n_blocks - nuisance_df - tested_df

    @cached_property
    def _fewest_nonzero(self) -> float:
        """In how many rows a sparse measure must be nonzero to be tested.

        If a few members of a small class have it by chance, it gets a tiny p. The skewness of its t
        is about the target's over the square root of this count, and is held to 1/4.
        """
        columns = _normalised(np.column_stack([self.tested, self.tested.sum(axis=1)]))
        squared_skewness = len(columns) * np.square(np.sum(columns**3, axis=0)).max()
        return float(16 * squared_skewness)

    def test(self, measures: Floats, residuals: Floats | None = None) -> Tests:
        """Test each column of `measures`, in which NaN is a missing value.

        If given, `residuals` is filled with what the nuisance leaves of each, scaled to norm 1.
        """
        has_missing = np.isnan(measures).any(axis=0)
        column_batches = [
            columns[batch]
            for columns in (np.flatnonzero(~has_missing), np.flatnonzero(has_missing))
            for batch in batches(len(columns), MEASURES_PER_TASK)
        ]
        fits = run_tasks(self._fit, ((measures.take(batch, axis=1),) for batch in column_batches))
        results = np.empty((len(Tests._fields), measures.shape[1]))
        for columns, (tests, batch_residuals) in zip(column_batches, fits, strict=True):
            results[:, columns] = tests
            if residuals is not None:
                residuals[:, columns] = batch_residuals
        return Tests(*results)

    def _fit(self, measures: Floats) -> tuple[Tests, Floats]:
        """The tests and the scaled residuals. Arrays here are models x rows x columns."""
        values, known = _stack_models(measures)
        nuisance = _orthonormal(self._centred(self.bases[0], known))
        residuals = _project_out(self._centred(values, known), nuisance)
        tested = _project_out(self._centred(_normalised(self.tested), known), nuisance)
        tested_basis = _orthonormal(tested)

        n = known.sum(axis=1) + np.zeros(values.shape[2])
        n_blocks = np.count_nonzero(self._block_sums(known), axis=1)
        tested_df = _rank(tested_basis)
        df = n - n_blocks - _rank(nuisance) - tested_df
        total = _sum_of_squares(residuals)
        explained = _sum_of_squares(tested_basis.mT @ residuals)

        varies = total > 1e-13 * _sum_of_squares(values)
        dense_enough = np.count_nonzero(values, axis=1) >= np.minimum(self._fewest_nonzero, 0.9 * n)
        testable = varies & dense_enough & (df > 0) & (tested_df > 0)
        total[~testable] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has an infinite F
            f = explained / np.maximum(total - explained, 0) * df / tested_df
            if self.is_t_test:
                slope = (tested.mT @ residuals)[:, 0] / _sum_of_squares(tested)
                target_norm = np.sqrt(len(self.tested) * self.tested.var())
                effect = np.where(testable, slope / target_norm, np.nan)
            else:
                effect = explained / total
        residuals *= np.nan_to_num(total**-0.5)[:, None]
        fields = n, effect, f, np.where(testable, df, np.nan), fdtrc(tested_df, df, f)
        return Tests(*(field.ravel() for field in fields)), np.hstack(tuple(residuals))

    def _block_sums(self, values: AnyArray) -> Floats:
        block_starts = np.unique(self.blocks, return_index=True)[1]
        return np.add.reduceat(values, block_starts, axis=1, dtype=float)

    def _centred(self, values: Floats, known: Mask) -> Floats:
        """Subtract each block's mean over the known rows, and set the other rows to 0."""
        means = self._block_sums(values * known) / np.maximum(self._block_sums(known), 1)
        block_sizes = np.unique(self.blocks, return_counts=True)[1]
        return np.asarray((values - means.repeat(block_sizes, axis=1)) * known)


def _stack_models(measures: Floats) -> tuple[Floats, Mask]:
    """The values, models x rows x measures, and the rows that each model has, models x rows x 1.

    Complete measures share one model. Otherwise each has its own, with 0 for what is missing.
    """
    known = ~np.isnan(measures)
    if known.all():
        return measures[None].astype(float), known[None, :, :1]
    return np.nan_to_num(measures).T[:, :, None].astype(float), known.T[:, :, None]


def _normalised(columns: Floats) -> Floats:
    """Centred, with a sum of squares of 1. A constant column becomes 0."""
    centred = columns - columns.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    varies = norms > 1e-12 * np.linalg.norm(columns, axis=0)
    return np.asarray(centred / np.where(varies, norms, np.inf))


def _orthonormal(columns: Floats) -> Floats:
    """As many orthonormal columns with the same span, of which the redundant ones are 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(columns.mT @ columns)
    scales = np.where(eigenvalues > REDUNDANT, eigenvalues, np.inf) ** -0.5
    return np.asarray(columns @ (eigenvectors * scales[:, None]))


def _nonzero_columns(basis: Floats) -> Floats:
    return np.asarray(basis[:, basis.any(axis=0)])


def _rank(bases: Floats) -> Indices:
    """Of each model's basis: models x 1."""
    return np.asarray(bases.any(axis=1).sum(axis=1, keepdims=True))


def _project_out(values: Floats, basis: Floats) -> Floats:
    return values - basis @ (basis.mT @ values) if basis.size else values


def _sum_of_squares(values: Floats) -> Floats:
    """Over the rows: models x columns."""
    return np.asarray(np.einsum("mrc,mrc->mc", values, values))
