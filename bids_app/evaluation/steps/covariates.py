"""Least squares on covariates, which may be redundant, constant or in very different units.

Every regression on covariates in this package takes its scaling and its rank from here.
"""

import numpy as np

from bids_app.errors import DataError
from bids_app.records.arrays import Floats, Indices, Mask

NEGLIGIBLE = 1e-10  # A variance below this share of the original is rounding error.


def inverse_ranges(covariates: Floats) -> Floats:
    """The factor that gives each column a range of 1. It is 0 for a constant column."""
    ranges = np.ptp(covariates, axis=0)
    return np.asarray(np.divide(1, ranges, out=np.zeros_like(ranges), where=ranges > 0))


def solve_normal_equations(gram: Floats, products: Floats) -> tuple[Floats, int]:
    """The slopes (covariates x features) and the rank, given X'X and X'Y."""
    eigenvalues, eigenvectors, varies = _principal_axes(gram)
    pseudo_inverse = (eigenvectors[:, varies] / eigenvalues[varies]) @ eigenvectors[:, varies].T
    return pseudo_inverse @ products, int(varies.sum())


def whitening_matrix(covariates: Floats) -> Floats:
    """The matrix that makes the rows of `covariates` (covariates x samples) orthonormal.

    It applies to the centred covariates, and has a row of zeros for each redundant one.
    """
    n_samples = covariates.shape[1]
    factors = inverse_ranges(covariates.T)
    centred = (covariates - covariates.mean(axis=1, keepdims=True)) * factors[:, None]
    eigenvalues, eigenvectors, varies = _principal_axes(centred @ centred.T)
    rank = varies.sum()
    if n_samples <= 1 + rank:
        raise DataError(
            f"{n_samples} training samples are too few to adjust for {rank} covariates. "
            "Use fewer covariates, or more folds so that each training set is larger."
        )
    return np.asarray((eigenvectors / np.sqrt(np.where(varies, eigenvalues, np.inf))).T * factors)


def covariate_basis(covariates: Floats, rows: Indices) -> Floats:
    """An intercept and the covariates for all samples, as columns orthonormal over `rows`."""
    intercept = np.full((len(covariates), 1), len(rows) ** -0.5)
    if not covariates.shape[1]:
        return intercept
    centred = covariates - covariates[rows].mean(axis=0)
    whitened = centred @ whitening_matrix(covariates[rows].T).T
    return np.hstack([intercept, whitened])


def _principal_axes(gram: Floats) -> tuple[Floats, Floats, Mask]:
    """The eigenvalues and eigenvectors of X'X, and whether the covariates vary along each."""
    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    return eigenvalues, eigenvectors, eigenvalues > NEGLIGIBLE * eigenvalues.max(initial=1)
