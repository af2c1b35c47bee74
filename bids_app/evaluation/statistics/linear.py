"""One linear model for each of many measures, fitted to the rows that have that measure.

The fit is by generalised least squares. Its variance is cluster-robust with Bell and McCaffrey's
correction (CR2), and the degrees of freedom are Satterthwaite's; several columns are tested by the
approximate Hotelling test of Tipton and Pustejovsky. For two classes of strangers this gives
Welch's t, and for complete pairs the paired t.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from scipy.special import fdtrc

from bids_app.evaluation.statistics.covariance import (
    REDUNDANT,
    WorkingCovariance,
    inverse_root,
    rows_by_size,
)
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask

MEASURES_PER_TASK = 256
MEASURES_TO_POOL = 500  # plenty to estimate the working covariance
SKEWED_T = 0.1  # from this skewness, a t is too often extreme


class Tests(NamedTuple):
    """Each field has a value for each measure: NaN if it does not vary, or too few have it."""

    n: Floats
    effect: Floats  # the one tested column's coefficient; with more, partial eta squared
    f: Floats
    df: Floats  # of the denominator
    p: Floats

    @property
    def t(self) -> Floats:
        return np.asarray(np.sign(self.effect) * np.sqrt(self.f))


@dataclass(frozen=True, eq=False)
class Design:
    groups: Indices  # of each row, ascending from 0; rows of different groups are independent
    people: Indices  # of each row
    classes: Indices  # of each row; all 0 for a numeric target
    nuisance: Floats  # rows x orthonormal columns, which span the intercept
    tested: Floats  # rows x columns

    @classmethod
    def of(cls, truth: AnyArray, groups: Indices, people: Indices, nuisance: Floats) -> Self:
        """For a test of class indices, or of the slope on a float target."""
        classes, tested = np.zeros(len(truth), int), truth[:, None]
        if truth.dtype.kind != "f":
            classes, tested = truth, tested == np.unique(truth)[1:]
        intercept = np.full(len(truth), len(truth) ** -0.5)
        basis = _orthonormal(np.column_stack([intercept, _normalised(nuisance)]))
        return cls(groups, people, classes, basis, tested.astype(float))

    @property
    def is_t_test(self) -> bool:
        """Whether one column is tested, so that an effect has a sign."""
        return bool(self.tested.shape[1] == 1)

    @cached_property
    def unweighted(self) -> "Model":
        """The model of all rows by ordinary least squares, which shows what can be tested."""
        alike = WorkingCovariance(self.groups, self.people, np.ones(len(self.groups)), 0, 0)
        return Model(self, alike, np.ones(len(self.groups), bool))

    @cached_property
    def skewness(self) -> float:
        """The target's: 0 for equal classes. A t's is about this times the measure's, over √n."""
        columns = _normalised(np.column_stack([self.tested, self.tested.sum(axis=1)]))
        return float(np.sqrt(len(columns)) * np.abs(np.sum(columns**3, axis=0)).max())

    def model(self, measures: Floats) -> "Model":
        """The model of all rows, weighted to suit these measures."""
        # Measures with gaps are pooled only if there are no others, with their means filled in.
        is_complete = ~np.isnan(measures).any(axis=0)
        usable = np.flatnonzero(is_complete) if is_complete.any() else np.arange(measures.shape[1])
        pooled = measures[:, usable[:: 1 + len(usable) // MEASURES_TO_POOL]].astype(float)
        means = np.nansum(pooled, axis=0) / np.maximum((~np.isnan(pooled)).sum(axis=0), 1)
        pooled = np.where(np.isnan(pooled), means, pooled)
        covariance = WorkingCovariance.estimate(
            pooled, self.unweighted.basis, self.groups, self.people, self.classes
        )
        return Model(self, covariance, self.unweighted.known)


class Model:
    """A design's `known` rows, whitened: all that is the same for every measure that has them."""

    def __init__(self, design: Design, covariance: WorkingCovariance, known: Mask) -> None:
        self.design = design
        self.covariance = covariance
        self.known = known
        groups = design.groups[known]
        shape = design.groups[-1] + 1, len(groups)
        self._membership = csr_array(
            (np.ones(len(groups)), (groups, np.arange(len(groups)))), shape
        )

        self.nuisance = _orthonormal(covariance.whiten(design.nuisance[known], known))
        tested = covariance.whiten(_normalised(design.tested)[known], known)
        self._tested = tested - self.nuisance @ (self.nuisance.T @ tested)
        self.contrasts = _orthonormal(self._tested)  # what the tested columns add to the nuisance
        self.n_contrasts = self.contrasts.shape[1]
        self.basis = np.hstack([self.nuisance, self.contrasts])

        # A group's residuals are too small, as the fit follows it. CR2 scales them up again.
        self._corrected = np.empty_like(self.contrasts)
        for rows in rows_by_size(groups):
            unexplained = np.eye(rows.shape[1]) - self.basis[rows] @ self.basis[rows].mT
            self._corrected[rows] = inverse_root(unexplained) @ self.contrasts[rows]
        self.df = self._degrees_of_freedom()  # 0 if nothing can be tested

    def by_group(self, left: Floats, right: Floats) -> Floats:
        """Each group's share of `left.T @ right`: groups x left's columns x right's."""
        return np.stack([self._membership @ (column[:, None] * right) for column in left.T], axis=1)

    def _degrees_of_freedom(self) -> float:
        """Those of the Wishart distribution that varies as much as the robust variance does."""
        size = self.n_contrasts
        if not size:
            return 0
        loadings = self.by_group(self._corrected, self.basis)
        explained = loadings @ loadings.mT
        variances = self.by_group(self._corrected, self._corrected) - explained
        if np.linalg.eigvalsh(variances.sum(axis=0))[0] < 0.5:
            return 0  # the estimate rests on one group, whose residual shows nothing of its error

        def variability(blocks: Floats) -> float:
            return float(np.square(blocks).sum() + np.square(np.einsum("gss->g", blocks)).sum())

        # The terms of groups g and h covary by `-loadings[g] @ loadings[h].T`. Sum over all pairs
        # without forming them, and then put right those in which g is h.
        products = np.tensordot(loadings, loadings, axes=(0, 0))
        all_pairs = np.square(products).sum() + np.einsum("sitj,tisj->", products, products)
        total = all_pairs - variability(explained) + variability(variances)
        return max(float(size * (size + 1) / total - size + 1), 0)

    def test(self, measures: Floats, scores: Floats | None = None) -> Tests:
        """Test each column of `measures`, in which NaN is a missing value.

        If given, `scores` is filled with each group's evidence against the null hypothesis:
        groups x contrasts x measures, scaled so that flipping their signs gives sums of variance 1.
        """
        by_pattern = defaultdict(list)
        for column, missing in enumerate(np.packbits(np.isnan(measures), axis=0).T):
            by_pattern[missing.tobytes()].append(column)
        column_batches = [
            columns[batch]
            for columns in by_pattern.values()
            for batch in batches(len(columns), MEASURES_PER_TASK)
        ]
        tasks = ((measures.take(batch, axis=1), scores is not None) for batch in column_batches)
        fits = run_tasks(self._fit_known_rows, tasks)
        results = np.empty((len(Tests._fields), measures.shape[1]))
        for columns, (tests, batch_scores) in zip(column_batches, fits, strict=True):
            results[:, columns] = tests
            if scores is not None and batch_scores is not None:
                # A measure that a whole class lacks has fewer contrasts.
                scores[:, : batch_scores.shape[1], columns] = batch_scores[:, : scores.shape[1]]
        return Tests(*results)

    def _fit_known_rows(self, measures: Floats, with_scores: bool) -> tuple[Tests, Floats | None]:
        """For measures that all lack the same rows."""
        known = ~np.isnan(measures[:, 0])
        if known.any():
            model = self if known.all() else Model(self.design, self.covariance, known)
            if model.df:
                return model._fit(measures[known].astype(float), with_scores)
        untested = np.full((len(Tests._fields) - 1, measures.shape[1]), np.nan)
        return Tests(np.full(measures.shape[1], known.sum()), *untested), None

    def _fit(self, measures: Floats, with_scores: bool) -> tuple[Tests, Floats | None]:
        n_rows, size = self.contrasts.shape
        values = self.covariance.whiten(measures, self.known)
        null_residuals = values - self.nuisance @ (self.nuisance.T @ values)
        norms = np.linalg.norm(null_residuals, axis=0)
        varies = norms > 3e-7 * np.linalg.norm(values, axis=0)
        null_residuals /= np.where(varies, norms, np.inf)
        estimates = self.contrasts.T @ null_residuals
        residuals = null_residuals - self.contrasts @ estimates
        explained = np.square(estimates).sum(axis=0)

        # If a few members of a small class have a rare measure by chance, it gets a tiny p. The
        # skewness of its t is about the target's over the root of their number, and is held to 1/4.
        n_nonzero = np.count_nonzero(measures, axis=0)
        is_sparse = n_nonzero < 0.9 * n_rows
        is_rare = is_sparse & (n_nonzero < 16 * self.design.skewness**2)
        # A small class may also miss a measure's long tail, and then seems both to differ and not
        # to vary.
        t_skewness = self.design.skewness * _skewness(residuals) / np.sqrt(n_rows)
        is_skewed = is_sparse | (np.abs(t_skewness) > SKEWED_T)

        # The robust test gives too many tiny p-values for such measures, and for several contrasts.
        # There the working model's own test has to agree.
        robust = self._robust_test(estimates, residuals)
        model_based = self._model_based_test(explained)
        is_overruled = (is_skewed | (size > 1)) & (model_based[-1] > robust[-1])
        f, df, p = np.where(is_overruled, model_based, robust)

        effect = explained
        if self.design.is_t_test:
            target_norm = np.linalg.norm(self.design.tested - self.design.tested.mean())
            effect = estimates[0] * norms / np.linalg.norm(self._tested) / target_norm
        fields = [effect, f, df, p]
        tests = Tests(np.full(len(f), n_rows), *np.where(varies & ~is_rare, fields, np.nan))
        if not with_scores:
            return tests, None
        scores = self.by_group(self.contrasts, null_residuals * ~is_rare)
        scaling = _standardiser(scores, is_skewed / (n_rows - self.nuisance.shape[1]))
        return tests, (scaling @ scores.T).T

    def _robust_test(self, estimates: Floats, residuals: Floats) -> Floats:
        """F, df and p: 3 x measures."""
        scaling = _standardiser(self.by_group(self._corrected, residuals))
        wald = np.square(scaling @ estimates.T[:, :, None]).sum(axis=(1, 2))
        f = wald / self.n_contrasts * self.df / (self.df + self.n_contrasts - 1)
        return np.array([f, np.full(len(f), self.df), fdtrc(self.n_contrasts, self.df, f)])

    def _model_based_test(self, explained: Floats) -> Floats:
        """F, df and p, from the share of each measure that the contrasts explain."""
        df = len(self.basis) - self.basis.shape[1]
        f = explained / np.maximum(1 - explained, REDUNDANT) * df / self.n_contrasts
        return np.array([f, np.full(len(f), df), fdtrc(self.n_contrasts, df, f)])


def _skewness(residuals: Floats) -> Floats:
    squares = np.square(residuals)
    cubes = np.einsum("rm,rm->m", squares, residuals)
    return np.asarray(np.sqrt(len(residuals)) * cubes / (squares.sum(axis=0) + REDUNDANT) ** 1.5)


def _standardiser(terms: Floats, floor: Floats | float = 0) -> Floats:
    """The inverse root of each measure's sum of squares of groups x contrasts x measures."""
    by_measure = np.ascontiguousarray(terms.T)
    # The floor is never 0, so that a perfect fit has a huge statistic.
    return inverse_root(by_measure @ by_measure.mT, np.maximum(floor, 2 * REDUNDANT)[..., None])


def _normalised(columns: Floats) -> Floats:
    """Centred, with a sum of squares of 1. A constant column becomes 0."""
    centred = columns - columns.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    varies = norms > 1e-12 * np.linalg.norm(columns, axis=0)
    return np.asarray(centred / np.where(varies, norms, np.inf))


def _orthonormal(columns: Floats) -> Floats:
    """Orthonormal columns with the same span, of which there are fewer if some are redundant."""
    eigenvalues, eigenvectors = np.linalg.eigh(columns.T @ columns)
    kept = eigenvalues > REDUNDANT
    return np.asarray(columns @ (eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])))
