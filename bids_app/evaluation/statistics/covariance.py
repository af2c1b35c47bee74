"""How the rows of a study vary and covary, pooled over its measures.

This is a working model. It weights the rows, so that a person who is seen twice is compared with
themselves, and it sets the degrees of freedom. The standard errors do not assume that it is right.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from bids_app.records.arrays import Floats, Indices, Mask

HIGHEST_CORRELATION = 0.99
LOWEST_VARIANCE = 0.05  # of a class, as a share of the cohort's
REDUNDANT = 1e-9  # a column whose sum of squares falls from 1 to this holds only rounding error


@dataclass(frozen=True, eq=False)
class Grouping:
    """Which rows belong together. Rows of different groups are independent."""

    groups: Indices  # of each row, ascending from 0

    @cached_property
    def shared_rows(self) -> list[Indices]:
        """For each size of group above one, the rows of all such groups: groups x size."""
        _, starts, sizes = np.unique(self.groups, return_index=True, return_counts=True)
        return [starts[sizes == size, None] + np.arange(size) for size in set(sizes) - {1}]

    @cached_property
    def _membership(self) -> csr_array:
        n_rows = len(self.groups)
        return csr_array((np.ones(n_rows), (self.groups, np.arange(n_rows))))

    def sums(self, values: Floats) -> Floats:
        """The sum of each group's rows."""
        if not self.shared_rows:
            return values
        sums = self._membership @ values.reshape(len(values), -1)
        return np.asarray(sums).reshape(len(sums), *values.shape[1:])


class Whitening(NamedTuple):
    """Makes the known rows uncorrelated and alike, and the others 0."""

    scales: Floats  # of each row
    blocks: list[tuple[Indices, Floats]]  # rows (groups x size), and each group's matrix

    def apply(self, values: Floats) -> Floats:
        whitened = values * self.scales[:, None]
        for rows, matrices in self.blocks:
            whitened[rows] = matrices @ whitened[rows]
        return whitened


@dataclass(frozen=True, eq=False)
class WorkingCovariance:
    grouping: Grouping
    people: Indices  # of each row
    spreads: Floats  # of each row: the standard deviation of its class
    within_person: float  # the correlation of two rows of one person
    within_group: float  # and that of two related people

    @classmethod
    def estimate(
        cls, measures: Floats, basis: Floats, grouping: Grouping, people: Indices, classes: Indices
    ) -> Self:
        """From what least squares on the orthonormal `basis` leaves of complete `measures`."""
        residuals = measures - basis @ (basis.T @ measures)
        sizes = np.linalg.norm(residuals, axis=0)
        varies = sizes > 1e-6 * np.linalg.norm(measures, axis=0)
        if not varies.any():
            return cls(grouping, people, np.ones(len(people)), 0, 0)
        residuals = residuals[:, varies] / sizes[varies]

        row_squares = np.square(residuals).mean(axis=1)
        row_df = 1 - np.square(basis).sum(axis=1)
        class_df = np.maximum(np.bincount(classes, row_df), REDUNDANT)
        variances = np.bincount(classes, row_squares) / class_df * row_df.sum()
        variances[class_df < 0.5] = 1  # a class of one has no spread of its own
        spreads = np.sqrt(np.maximum(variances, LOWEST_VARIANCE))[classes]

        residuals /= spreads[:, None]
        residuals /= np.sqrt(np.square(residuals).mean())
        person_sum, person_pairs = _products_within(people, residuals)
        group_sum, group_pairs = _products_within(grouping.groups, residuals)
        within_group = (group_sum - person_sum) / max(group_pairs - person_pairs, 1)
        within_group = np.clip(within_group, 0, HIGHEST_CORRELATION)
        within_person = np.clip(
            person_sum / max(person_pairs, 1), within_group, HIGHEST_CORRELATION
        )
        return cls(grouping, people, spreads, float(within_person), float(within_group))

    def whitening(self, known: Mask) -> Whitening:
        blocks = []
        for rows in self.grouping.shared_rows:
            people = self.people[rows]
            same_person = people[:, :, None] == people[:, None]
            correlations = np.where(same_person, self.within_person, self.within_group)
            correlations *= known[rows][:, :, None] & known[rows][:, None]
            correlations[:, np.eye(rows.shape[1], dtype=bool)] = 1
            blocks.append((rows, inverse_root(correlations)))
        return Whitening(known / self.spreads, blocks)


def inverse_root(matrices: Floats, floor: Floats | float = 0) -> Floats:
    """Of stacked symmetric matrices, with eigenvalues raised to `floor`. Those of 0 stay 0."""
    if matrices.shape[-1] == 1:
        return reciprocal_root(np.maximum(matrices[:, 0], floor))[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    scales = reciprocal_root(np.maximum(eigenvalues, floor))
    return np.asarray(eigenvectors * scales[:, None] @ eigenvectors.mT)


def reciprocal_root(variances: Floats) -> Floats:
    """0 for a variance that is only rounding error."""
    return np.asarray(1 / np.sqrt(np.where(variances > REDUNDANT, variances, np.inf)))


def _products_within(sets: Indices, residuals: Floats) -> tuple[float, int]:
    """The sum of the mean products of two different rows of one set, and the number of pairs."""
    sums = np.zeros((sets.max() + 1, residuals.shape[1]))
    np.add.at(sums, sets, residuals)
    products = (np.square(sums).sum() - np.square(residuals).sum()) / residuals.shape[1]
    sizes = np.bincount(sets)
    return float(products), int(sizes @ (sizes - 1))
