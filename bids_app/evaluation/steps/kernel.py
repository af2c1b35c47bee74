"""The linear kernel of all samples, stored as an eigendecomposition.

The covariates are projected out of the kernel itself, because the dense model never forms adjusted
features as `adjust.py` does.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import eigh

from bids_app.evaluation.steps.covariates import covariate_basis
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats

SAMPLES_PER_TILE = 1_024
FEATURES_PER_BATCH = 1_024


class Kernel(NamedTuple):
    """K = X X' for the centred features X. Storing K as well would double the memory.

    With P the projection that removes the intercept and covariates,
    K = P K P + basis remainder' + remainder basis'.
    """

    eigenvalues: Floats  # of P K P
    eigenvectors: Floats  # of P K P, multiplied by P
    diagonal: Floats  # of K
    basis: Floats  # samples x (1 + covariates): orthonormal columns that span what P removes
    remainder: Floats  # the same shape

    @classmethod
    def of(cls, features: Floats, covariates: Floats) -> Self:
        gram = _centred_gram(features)
        diagonal = gram.diagonal().copy()
        basis = covariate_basis(covariates, np.arange(len(features)))
        remainder = gram @ basis
        remainder -= basis @ (basis.T @ remainder) / 2
        gram -= np.hstack([basis, remainder]) @ np.hstack([remainder, basis]).T
        # The transpose is in Fortran order, so LAPACK overwrites it instead of making a copy.
        eigenvalues, eigenvectors = eigh(gram.T, driver="evd", overwrite_a=True, check_finite=False)
        eigenvectors -= basis @ (basis.T @ eigenvectors)
        eigenvalues = np.maximum(eigenvalues, 0)
        return cls(eigenvalues, np.ascontiguousarray(eigenvectors), diagonal, basis, remainder)

    def times(self, matrix: Floats) -> Floats:
        """K @ matrix."""
        rotated = self.eigenvectors.T @ matrix
        return (
            self.eigenvectors @ (self.eigenvalues[:, None] * rotated)
            + self.basis @ (self.remainder.T @ matrix)
            + self.remainder @ (self.basis.T @ matrix)
        )


def _centred_gram(features: Floats) -> Floats:
    """K in float64, from tiles of its upper triangle that the workers share."""
    n_samples = len(features)
    mean = features.mean(axis=0, dtype=float)
    row_batches = batches(n_samples, min(n_samples // 2 + 1, SAMPLES_PER_TILE))
    tiles = list(combinations_with_replacement(row_batches, 2))
    products = run_tasks(_tile, ((features, mean, rows, columns) for rows, columns in tiles))
    gram = np.empty((n_samples, n_samples))
    for (rows, columns), tile in zip(tiles, products, strict=True):
        gram[rows, columns] = tile
        gram[columns, rows] = tile.T
    return gram


def _tile(features: Floats, mean: Floats, rows: slice, columns: slice) -> Floats:
    tile = np.zeros((rows.stop - rows.start, columns.stop - columns.start))
    for batch in batches(len(mean), FEATURES_PER_BATCH):
        left = features[rows, batch] - mean[batch]
        right = left if rows == columns else features[columns, batch] - mean[batch]
        tile += left @ right.T
    return tile
