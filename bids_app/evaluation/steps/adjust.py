"""Removes sites (ComBat: Johnson et al. 2007, Biostatistics 8:118) and covariates from features.

Unlike `compiled/ttest.py` and `kernel.py`, this adjusts the features themselves, as ComBat and a
saved model must. Fitting reads the features once, for their sums by site.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bids_app.errors import DataError
from bids_app.evaluation.steps.covariates import NEGLIGIBLE, inverse_ranges, solve_normal_equations
from bids_app.parallel import batches, run_tasks
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

TOLERANCE = 1e-6  # on ComBat's site effects, in standard deviations
MAX_ROUNDS = 1_000
ROWS_PER_TASK = 128


@dataclass(frozen=True, eq=False)
class Adjustment:
    """ComBat followed by a regression on the covariates. Neither sees the target.

    With x a sample's covariates minus `centre`, its features y become

        (y - x @ slopes) * scale[site] + shift[site] - x @ leftover.
    """

    sites: Indices  # the sorted codes of the training sites; empty without ComBat
    centre: Floats  # the training mean of each covariate
    slopes: Floats  # covariates x features, within sites
    scale: Floats  # sites x features; a single row without ComBat
    shift: Floats  # the same shape
    leftover: Floats  # covariates x features: the slopes that remain once sites are harmonised

    @classmethod
    def fit(cls, features: Floats, covariates: Floats, sites: Indices | None) -> Self:
        """Learn from training rows. `covariates` may have no columns; `sites` turns on ComBat."""
        features, covariates = _checked(features, covariates)
        n_samples = len(features)
        codes = np.empty(0, int) if sites is None else np.unique(sites)
        site_index = _site_indices(codes, sites, n_samples)
        centre = covariates.mean(axis=0)
        factors = inverse_ranges(covariates)
        sums = _SiteSums.of(features, (covariates - centre) * factors, site_index)
        slopes, rank = solve_normal_equations(sums.gram.sum(axis=0), sums.products.sum(axis=0))
        if n_samples <= len(sums.sizes) + rank:
            raise DataError(
                f"{n_samples} training samples are too few to adjust for {len(codes)} sites and "
                f"{rank} covariates. Use fewer of those, or more folds so that each training set "
                "is larger."
            )

        # The same sums by site, for the residuals of that regression.
        site_means = sums.means - sums.covariate_means @ slopes
        products = sums.products - sums.gram @ slopes
        explained = np.einsum("kf,skf->sf", slopes, sums.products + products)
        squares = np.maximum(sums.squares - explained, 0)
        sizes = sums.sizes[:, None]
        site_shares = sums.sizes / n_samples
        grand_mean = site_shares @ site_means
        offsets = site_means - grand_mean
        variance = squares.sum(axis=0) / n_samples

        # A feature that sites and covariates explain in full gets a scale of 0, so that it comes
        # out constant and not as rounding noise.
        varies = variance > NEGLIGIBLE * (site_shares @ (sums.squares / sizes + sums.means**2))
        scale = np.tile(varies.astype(float), (len(sizes), 1))
        site_effects = np.zeros_like(offsets)
        if len(codes) > 1 and varies.any():
            varying = np.flatnonzero(varies)
            sd = np.sqrt(variance[varying])
            for site, size in enumerate(sums.sizes):
                means, variances = _empirical_bayes(
                    offsets[site, varying] / sd, squares[site, varying] / sd**2, size
                )
                site_effects[site, varying] = means * sd
                scale[site, varying] = 1 / np.sqrt(variances)

        # Regress the harmonised residuals on the covariates, within and between sites together.
        covariate_totals = sizes * sums.covariate_means
        within = np.einsum("skf,sf->kf", products, scale)
        between = covariate_totals.T @ (scale * (offsets - site_effects))
        gram = sums.gram.sum(axis=0) + covariate_totals.T @ sums.covariate_means
        leftover, _ = solve_normal_equations(gram, within + between)

        grand_mean += features[0]  # The sums were measured from the first sample.
        shift = grand_mean - (grand_mean + site_effects) * scale
        factors = factors[:, None]
        return cls(codes, centre, slopes * factors, scale, shift, leftover * factors)

    @classmethod
    def identity(cls, centre: Floats, n_features: int) -> Self:
        """An adjustment that changes nothing."""
        no_slopes = np.zeros((len(centre), n_features))
        scale = np.ones((1, n_features))
        shift = np.zeros((1, n_features))
        return cls(np.empty(0, int), centre, no_slopes, scale, shift, no_slopes)

    def followed_by_regression(self, centre: Floats, slopes: Floats) -> Self:
        """This adjustment and then a further regression, combined into one.

        The regressors are the covariates and then an indicator of each of ComBat's sites.
        """
        n_covariates = len(self.centre)
        shift = self.shift
        if len(self.sites):
            site_slopes = slopes[n_covariates:]
            shift = shift - (site_slopes - centre[n_covariates:] @ site_slopes)
        return replace(self, shift=shift, leftover=self.leftover + slopes[:n_covariates])

    def apply(self, features: Floats, covariates: Floats, sites: Indices | None) -> Floats:
        """The adjusted features, in float32. Each row's result depends on that row alone."""
        features, covariates = _checked(features, covariates)
        n_covariates, n_features = self.slopes.shape
        if (covariates.shape[1], features.shape[1]) != self.slopes.shape:
            raise DataError(
                f"The adjustment was fitted on {n_covariates} covariates and {n_features} "
                f"features, but was given {covariates.shape[1]} and {features.shape[1]}."
            )
        site_index = _site_indices(self.sites, sites, len(features))
        centred = covariates - self.centre
        adjusted = np.empty_like(features)

        def adjust(rows: slice) -> None:
            _adjust_rows(
                features[rows],
                centred[rows],
                site_index[rows],
                self.slopes,
                self.scale,
                self.shift,
                self.leftover,
                adjusted[rows],
                np.empty(n_features),
            )

        list(run_tasks(adjust, zip(batches(len(features), ROWS_PER_TASK))))
        return adjusted


@dataclass(frozen=True, eq=False)
class _SiteSums:
    """Each site's means, and its sums of products about them.

    Features are measured from the first sample, so that a constant one is exactly 0.
    """

    sizes: Indices
    covariate_means: Floats  # sites x covariates
    means: Floats  # sites x features
    gram: Floats  # sites x covariates x covariates
    products: Floats  # sites x covariates x features
    squares: Floats  # sites x features

    @classmethod
    def of(cls, features: Floats, covariates: Floats, site_index: Indices) -> Self:
        sizes = np.bincount(site_index)
        n_sites = len(sizes)
        n_features = features.shape[1]
        membership = np.eye(n_sites)[site_index]
        covariate_means = membership.T @ covariates / sizes[:, None]
        centred = np.ascontiguousarray(covariates - covariate_means[site_index])
        gram = np.einsum("ns,nj,nk->sjk", membership, centred, centred)

        totals = np.zeros((n_sites, n_features))
        squares = np.zeros((n_sites, n_features))
        products = np.zeros((n_sites, centred.shape[1], n_features))
        scratch = np.empty(n_features)
        _add_site_sums(features, centred, site_index, totals, squares, products, scratch)
        means = totals / sizes[:, None]
        return cls(sizes, covariate_means, means, gram, products, squares - totals * means)


def _checked(features: Floats, covariates: Floats) -> tuple[Floats, Floats]:
    """Check the covariates, and return both arrays in the layout that the kernels expect."""
    covariates = np.ascontiguousarray(covariates, float)
    if covariates.ndim != 2 or len(covariates) != len(features):
        raise DataError(
            f"Expected {len(features)} rows of covariates, but their shape is {covariates.shape}."
        )
    if not np.isfinite(covariates).all():
        raise DataError("A covariate is missing or infinite. Fill it in, or leave that sample out.")
    return np.ascontiguousarray(features, np.float32), covariates


def _site_indices(codes: Indices, sites: Indices | None, n_samples: int) -> Indices:
    """The index of each sample's site in `codes`, or all zeros without ComBat."""
    if not len(codes):
        return np.zeros(n_samples, np.intp)
    if sites is None or len(sites) != n_samples:
        raise DataError("ComBat needs the site of every sample.")
    if not np.isin(sites, codes).all():
        raise DataError(
            "ComBat cannot harmonise a sample from a site that has no training samples. "
            "Leave out or merge very small sites, or drop --harmonize."
        )
    return np.searchsorted(codes, sites)


def _empirical_bayes(means: Floats, squares: Floats, size: int) -> tuple[Floats, Floats]:
    """One site's posterior means and variances, given those of its standardised features.

    The normal and inverse-gamma priors are fitted by moments across features. Johnson's formulas
    are multiplied out, so that they do not divide by 0 if all features are alike.
    """
    ddof = 1 if len(means) > 1 else 0
    data_weight = size * means.var(ddof=ddof)  # n tau^2 in the paper
    deviations = means - means.mean()
    if size < 2 or squares.mean() < NEGLIGIBLE:  # The site has no variance, so only its mean moves.
        return means - deviations / (data_weight + 1), np.ones_like(means)

    # A posterior variance is base + growth * shrinkage^2, where the shrinkage is how far the
    # posterior mean has moved towards the prior's. Each depends on the other, so iterate.
    variances = squares / (size - 1)
    prior_mean = variances.mean()
    prior_variance = variances.var(ddof=ddof)
    divisor = (size / 2 + 1) * prior_variance + prior_mean**2
    base = (squares * prior_variance / 2 + prior_mean * prior_variance + prior_mean**3) / divisor
    growth = size * prior_variance / 2 / divisor
    shrinkage = np.zeros_like(means)
    for _ in range(MAX_ROUNDS):
        variances = base + growth * shrinkage**2
        previous = shrinkage
        shrinkage = deviations * variances / (data_weight + variances)
        if np.abs(shrinkage - previous).max() < TOLERANCE:
            break
    return means - shrinkage, variances


@kernel
def _add_site_sums(
    features: Floats,
    covariates: Floats,
    site_index: Indices,
    totals: Floats,
    squares: Floats,
    products: Floats,
    row: Floats,
) -> None:
    """Add each sample to its site's totals, squares and products. `row` is working space."""
    for i in range(len(features)):
        site = site_index[i]
        site_totals, site_squares = totals[site], squares[site]
        for j in range(len(row)):
            row[j] = np.float64(features[i, j]) - np.float64(features[0, j])
        for j in range(len(row)):
            site_totals[j] += row[j]
            site_squares[j] += row[j] * row[j]
        for k in range(covariates.shape[1]):
            site_products = products[site, k]
            covariate = covariates[i, k]
            for j in range(len(row)):
                site_products[j] += covariate * row[j]


@kernel
def _adjust_rows(
    features: Floats,
    covariates: Floats,
    site_index: Indices,
    slopes: Floats,
    scale: Floats,
    shift: Floats,
    leftover: Floats,
    adjusted: Floats,
    row: Floats,
) -> None:
    """Fill `adjusted` by the formula of `Adjustment`. `row` is float64 working space."""
    for i in range(len(features)):
        site_scale, site_shift = scale[site_index[i]], shift[site_index[i]]
        for j in range(len(row)):
            row[j] = features[i, j] * site_scale[j] + site_shift[j]
        for k in range(covariates.shape[1]):
            covariate = covariates[i, k]
            for j in range(len(row)):
                row[j] -= covariate * (slopes[k, j] * site_scale[j] + leftover[k, j])
        for j in range(len(row)):
            adjusted[i, j] = row[j]
