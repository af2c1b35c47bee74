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
from scipy.special import fdtrc

from bids_app.evaluation.statistics.covariance import (
    REDUNDANT,
    Grouping,
    WorkingCovariance,
    inverse_root,
    reciprocal_root,
)
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask

MEASURES_PER_TASK = 256
MANY_PATTERNS = 100  # of missing values; fewer take less time than processes need to start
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
    def grouping(self) -> Grouping:
        return Grouping(self.groups)

    @cached_property
    def unit_tested(self) -> Floats:
        return _normalised(self.tested)

    @cached_property
    def tested_norm(self) -> float:
        return float(np.linalg.norm(self.tested - self.tested.mean()))

    @cached_property
    def unweighted(self) -> "Model":
        """The model of all rows by ordinary least squares, which shows what can be tested."""
        alike = WorkingCovariance(self.grouping, self.people, np.ones(len(self.groups)), 0, 0)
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
            pooled, self.unweighted.basis, self.grouping, self.people, self.classes
        )
        return Model(self, covariance, self.unweighted.known)


class Model:
    """A design, whitened: all that is the same for every measure that has the `known` rows.

    The other rows are 0 throughout, so that all patterns of missing values share one grouping.
    """

    def __init__(self, design: Design, covariance: WorkingCovariance, known: Mask) -> None:
        self.design = design
        self.covariance = covariance
        self.known = known
        self.n_rows = int(np.count_nonzero(known))
        self._whitening = covariance.whitening(known)

        self.nuisance = _orthonormal(self._whitening.apply(design.nuisance))
        tested = self._whitening.apply(design.unit_tested)
        self._tested = tested - self.nuisance @ (self.nuisance.T @ tested)
        self.contrasts = _orthonormal(self._tested)  # what the tested columns add to the nuisance
        self.n_contrasts = self.contrasts.shape[1]
        self.basis = np.hstack([self.nuisance, self.contrasts])
        self._corrected = self._corrected_contrasts()
        self.df = self._degrees_of_freedom()  # 0 if nothing can be tested

    def by_group(self, left: Floats, right: Floats) -> Floats:
        """Each group's share of `left.T @ right`: groups x left's columns x right's."""
        return self.design.grouping.sums(left[:, :, None] * right[:, None])

    def _corrected_contrasts(self) -> Floats:
        """A group's residuals are too small, as the fit follows it. CR2 scales them up again."""
        leverages = np.einsum("rc,rc->r", self.basis, self.basis)
        corrected = self.contrasts * reciprocal_root(1 - leverages)[:, None]  # for a group of one
        for rows in self.design.grouping.shared_rows:
            basis = self.basis[rows]
            unexplained = np.eye(rows.shape[1]) - basis @ basis.mT
            corrected[rows] = inverse_root(unexplained) @ self.contrasts[rows]
        return corrected

    def _degrees_of_freedom(self) -> float:
        """Those of the Wishart distribution that varies as much as the robust variance does."""
        size = self.n_contrasts
        if not size:
            return 0
        loadings = self.by_group(self._corrected, self.basis)
        explained = np.einsum("gsc,gtc->gst", loadings, loadings)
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
        tasks = ((measures, columns, scores is not None) for columns in column_batches)
        # A model for each of many patterns is mostly small steps, which hold the GIL.
        fits = run_tasks(self._fit_known_rows, tasks, processes=len(by_pattern) > MANY_PATTERNS)
        results = np.empty((len(Tests._fields), measures.shape[1]))
        for columns, (tests, batch_scores) in zip(column_batches, fits, strict=True):
            results[:, columns] = tests
            if scores is not None and batch_scores is not None:
                # A measure that a whole class lacks has fewer contrasts.
                scores[:, : batch_scores.shape[1], columns] = batch_scores[:, : scores.shape[1]]
        return Tests(*results)

    def _fit_known_rows(
        self, all_measures: Floats, columns: list[int], with_scores: bool
    ) -> tuple[Tests, Floats | None]:
        """For columns that all lack the same rows."""
        measures = all_measures.take(columns, axis=1).astype(float)
        known = ~np.isnan(measures[:, 0])
        if known.any():
            model = self if known.all() else Model(self.design, self.covariance, known)
            if model.df:
                measures[~known] = 0
                return model._fit(measures, with_scores)
        untested = np.full((len(Tests._fields) - 1, len(columns)), np.nan)
        return Tests(np.full(len(columns), known.sum()), *untested), None

    def _fit(self, measures: Floats, with_scores: bool) -> tuple[Tests, Floats | None]:
        n_rows = self.n_rows
        values = self._whitening.apply(measures)
        null_residuals = values - self.nuisance @ (self.nuisance.T @ values)
        norms = np.sqrt(_column_squares(null_residuals))
        varies = norms > 3e-7 * np.sqrt(_column_squares(values))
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
        t_skewness = self.design.skewness * _skewness(residuals, n_rows) / np.sqrt(n_rows)
        is_skewed = is_sparse | (np.abs(t_skewness) > SKEWED_T)

        # The robust test gives too many tiny p-values for such measures, and for several contrasts.
        # There the working model's own test has to agree.
        robust = self._robust_test(estimates, residuals)
        model_based = self._model_based_test(explained)
        is_overruled = (is_skewed | (self.n_contrasts > 1)) & (model_based[-1] > robust[-1])
        f, df, p = np.where(is_overruled, model_based, robust)

        effect = explained
        if self.design.is_t_test:
            effect = estimates[0] * norms / np.linalg.norm(self._tested) / self.design.tested_norm
        fields = [effect, f, df, p]
        tests = Tests(np.full(len(f), n_rows), *np.where(varies & ~is_rare, fields, np.nan))
        if not with_scores:
            return tests, None
        scores = self.by_group(self.contrasts, null_residuals * ~is_rare)
        scaling = _standardiser(scores, is_skewed / (n_rows - self.nuisance.shape[1]))
        return tests, np.einsum("mst,gtm->gsm", scaling, scores).astype(np.float32)

    def _robust_test(self, estimates: Floats, residuals: Floats) -> Floats:
        """F, df and p: 3 x measures."""
        scaling = _standardiser(self.by_group(self._corrected, residuals))
        wald = np.square(scaling @ estimates.T[:, :, None]).sum(axis=(1, 2))
        f = wald / self.n_contrasts * self.df / (self.df + self.n_contrasts - 1)
        return np.array([f, np.full(len(f), self.df), fdtrc(self.n_contrasts, self.df, f)])

    def _model_based_test(self, explained: Floats) -> Floats:
        """F, df and p, from the share of each measure that the contrasts explain."""
        df = self.n_rows - self.basis.shape[1]
        f = explained / np.maximum(1 - explained, REDUNDANT) * df / self.n_contrasts
        return np.array([f, np.full(len(f), df), fdtrc(self.n_contrasts, df, f)])


def _column_squares(values: Floats) -> Floats:
    return np.asarray(np.einsum("rm,rm->m", values, values))


def _skewness(residuals: Floats, n_rows: int) -> Floats:
    cubes = np.einsum("rm,rm,rm->m", residuals, residuals, residuals)
    return np.asarray(np.sqrt(n_rows) * cubes / (_column_squares(residuals) + REDUNDANT) ** 1.5)


def _standardiser(terms: Floats, floor: Floats | float = 0) -> Floats:
    """The inverse root of each measure's sum of squares of groups x contrasts x measures."""
    squares = np.einsum("gsm,gtm->mst", terms, terms)
    # The floor is never 0, so that a perfect fit has a huge statistic.
    return inverse_root(squares, np.maximum(floor, 2 * REDUNDANT)[..., None])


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
    rotation = eigenvectors[:, kept] / np.sqrt(eigenvalues[kept])
    # There are many rows and few columns, so later steps are quicker in column order.
    return np.asarray(np.matmul(columns, rotation, order="F"))
