"""The linear kernel of all samples, and the inverses that their training sets share."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import NamedTuple, Self

import numpy as np

from bids_app.evaluation.steps.covariates import covariate_basis
from bids_app.evaluation.steps.lapack import invert_in_place
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

SAMPLES_PER_TILE = 1_024
FEATURES_PER_BATCH = 1_024
# From this many samples, the products take long enough for single precision to be worth having.
LARGE_COHORT = 500
# Beside a sample whose squared length is this many times the median, it would lose the others.
OUTLYING = 1_000


class Gram(NamedTuple):
    """K = X X', for the features X measured from `origin`.

    The origin only spares digits. Every fit has an intercept, which removes it.
    """

    matrix: Floats
    origin: Floats

    @classmethod
    def of(cls, features: Floats) -> Self:
        mean = features.mean(axis=0, dtype=float)
        if len(features) >= LARGE_COHORT:
            origin = mean.astype(np.float32)
            matrix = _gram(features, origin)
            if matrix.diagonal().max() <= OUTLYING * np.median(matrix.diagonal()):
                return cls(matrix, origin)
        return cls(_gram(features, mean), mean)

    def updated(self, features: Floats, changed: Indices) -> "Gram":
        """For features that differ from this one's only in the `changed` rows."""
        row_batches = batches(len(features), _tile_size(len(features)))
        tasks = ((features, self.origin, changed, columns) for columns in row_batches)
        products = np.hstack(list(run_tasks(_tile, tasks)))
        matrix = self.matrix.copy()
        matrix[changed] = products
        matrix[:, changed] = products.T
        return Gram(matrix, self.origin)


@dataclass(frozen=True, eq=False)
class Kernel:
    """The covariates are projected out of K, so the dense model never forms adjusted features."""

    matrix: Floats  # K
    covariates: Floats
    _inverses: dict[float, Floats] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.matrix)

    def __reduce__(self) -> tuple[type[Self], tuple[Floats, Floats]]:
        """The inverses are too large to send to a cluster, and few of its tasks need them."""
        return type(self), (self.matrix, self.covariates)

    def times(self, columns: Floats) -> Floats:
        """K @ columns. The product has K's precision, and is returned in float64."""
        # K is symmetric, and BLAS is quicker with the vectors on its left.
        vectors = columns.T.astype(self.matrix.dtype, copy=False)
        if len(self) < 1.5 * SAMPLES_PER_TILE:
            return (vectors @ self.matrix).T.astype(float, copy=False)
        tasks = ((vectors, self.matrix[:, tile]) for tile in batches(len(self), SAMPLES_PER_TILE))
        return np.hstack(list(run_tasks(np.matmul, tasks)), dtype=float).T

    def mean_eigenvalue(self, training_basis: Floats, rows: Indices) -> float:
        """Of these rows' kernel, once the covariates are removed.

        `training_basis` spans the intercept and covariates in these rows, and is 0 in the others.
        """
        diagonal = self.matrix.diagonal()
        whole = float(diagonal[rows].sum(dtype=float))
        left = whole - float(np.vdot(training_basis, self.times(training_basis)))
        if left <= 1e-9 * whole:  # Only rounding error is left, which must not be fitted.
            left = whole or 1
        # Below this, rounding error in K could outweigh the penalties.
        least = 100 * np.finfo(diagonal.dtype).eps * diagonal.sum()
        return max(left / len(rows), float(least))

    def inverses(self, penalties: Iterable[float]) -> dict[float, Floats]:
        """`closed_form`'s G by penalty, for these among others. Each is worked out only once."""
        new = sorted(set(penalties) - self._inverses.keys())
        self._inverses.update(zip(new, run_tasks(self._inverse, zip(new)), strict=True))
        return self._inverses

    def _inverse(self, penalty: float) -> Floats:
        """G = A - A C (C' A C)^-1 C' A, with A = (K / penalty + I)^-1 and C the covariates."""
        inverse = np.divide(self.matrix, penalty, dtype=float)
        inverse[np.diag_indices(len(self))] += 1
        invert_in_place(inverse)
        basis = covariate_basis(self.covariates, np.arange(len(self)))
        basis = basis[:, basis.any(axis=0)]  # A redundant covariate has a column of zeros.
        products = inverse @ basis
        slopes = np.linalg.solve(basis.T @ products, products.T)
        for rows in batches(len(self), 64):  # The whole product would be a second large matrix.
            inverse[rows] -= np.dot(products[rows], slopes)
        return inverse


def _tile_size(n_samples: int) -> int:
    """Two workers can share even a small kernel."""
    return min(n_samples // 2 + 1, SAMPLES_PER_TILE)


def _gram(features: Floats, origin: Floats) -> Floats:
    """K in the precision of `origin`, from tiles of its upper triangle that the workers share."""
    n_samples = len(features)
    tiles = list(combinations_with_replacement(batches(n_samples, _tile_size(n_samples)), 2))
    # A tile on the diagonal is half the work, so those go last.
    tiles.sort(key=lambda tile: tile[0] == tile[1])
    products = run_tasks(_tile, ((features, origin, rows, columns) for rows, columns in tiles))
    gram = np.empty((n_samples, n_samples), origin.dtype)
    for (rows, columns), tile in zip(tiles, products, strict=True):
        gram[rows, columns] = tile
        gram[columns, rows] = tile.T
    return gram


def _tile(features: Floats, origin: Floats, rows: slice | Indices, columns: slice) -> Floats:
    tile = np.zeros((), origin.dtype)
    for batch in batches(len(origin), FEATURES_PER_BATCH):
        left = np.subtract(features[rows, batch], origin[batch], dtype=origin.dtype)
        right = left  # NumPy sees that this product is symmetric, and works out only half.
        if rows is not columns:
            right = np.subtract(features[columns, batch], origin[batch], dtype=origin.dtype)
        tile = tile + left @ right.T
    return tile
