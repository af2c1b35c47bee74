"""How the rows of a study vary and covary, pooled over its measures.

This is a working model. It weights the rows, so that a person who is seen twice is compared with
themselves, and it sets the degrees of freedom. The standard errors do not assume that it is right.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from bids_app.records.arrays import Floats, Indices, Mask

HIGHEST_CORRELATION = 0.99
LOWEST_VARIANCE = 0.05  # of a class, as a share of the cohort's
REDUNDANT = 1e-9  # a column whose sum of squares falls from 1 to this holds only rounding error


@dataclass(frozen=True, eq=False)
class WorkingCovariance:
    groups: Indices  # of each row; rows of different groups are independent
    people: Indices  # of each row
    spreads: Floats  # of each row: the standard deviation of its class
    within_person: float  # the correlation of two rows of one person
    within_group: float  # and that of two related people

    @classmethod
    def estimate(
        cls, measures: Floats, basis: Floats, groups: Indices, people: Indices, classes: Indices
    ) -> Self:
        """From what least squares on the orthonormal `basis` leaves of complete `measures`."""
        residuals = measures - basis @ (basis.T @ measures)
        sizes = np.linalg.norm(residuals, axis=0)
        varies = sizes > 1e-6 * np.linalg.norm(measures, axis=0)
        if not varies.any():
            return cls(groups, people, np.ones(len(groups)), 0, 0)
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
        group_sum, group_pairs = _products_within(groups, residuals)
        within_group = (group_sum - person_sum) / max(group_pairs - person_pairs, 1)
        within_group = np.clip(within_group, 0, HIGHEST_CORRELATION)
        within_person = np.clip(
            person_sum / max(person_pairs, 1), within_group, HIGHEST_CORRELATION
        )
        return cls(groups, people, spreads, float(within_person), float(within_group))

    def whiten(self, values: Floats, known: Mask) -> Floats:
        """Make the `known` rows, which are all that `values` has, uncorrelated and alike."""
        people = self.people[known]
        whitened = values / self.spreads[known, None]
        for rows in rows_by_size(self.groups[known]):
            if rows.shape[1] > 1:
                same_person = people[rows][:, :, None] == people[rows][:, None]
                correlations = np.where(same_person, self.within_person, self.within_group)
                correlations[:, np.eye(rows.shape[1], dtype=bool)] = 1
                whitened[rows] = inverse_root(correlations) @ whitened[rows]
        return whitened


def rows_by_size(groups: Indices) -> Iterator[Indices]:
    """For each size of group, the rows of all such groups: groups x size. `groups` ascends."""
    _, starts, sizes = np.unique(groups, return_index=True, return_counts=True)
    for size in np.unique(sizes):
        yield starts[sizes == size, None] + np.arange(size)


def inverse_root(matrices: Floats, floor: Floats | float = 0) -> Floats:
    """Of stacked symmetric matrices, with eigenvalues raised to `floor`. Those of 0 stay 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    eigenvalues = np.maximum(eigenvalues, floor)
    scales = np.where(eigenvalues > REDUNDANT, eigenvalues, np.inf) ** -0.5
    return np.asarray(eigenvectors * scales[:, None] @ eigenvectors.mT)


def _products_within(sets: Indices, residuals: Floats) -> tuple[float, int]:
    """The sum of the mean products of two different rows of one set, and the number of pairs."""
    sums = np.zeros((sets.max() + 1, residuals.shape[1]))
    np.add.at(sums, sets, residuals)
    products = (np.square(sums).sum() - np.square(residuals).sum()) / residuals.shape[1]
    sizes = np.bincount(sets)
    return float(products), int(sizes @ (sizes - 1))
