"""How alike every two scans' networks are, and which scans may be one person's or relatives'."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import lapack
from scipy.spatial.distance import squareform
from scipy.special import stdtrit

from bids_app.evaluation.steps.training import group_rows
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

SMALLEST_SITE = 8  # subtracting a smaller site's mean would remove its people's own likeness
FALSE_ALARMS = 0.01  # the chance of grouping any strangers, if their likeness were normal
CLEAR_MARGIN = 1.5  # SDs by which a clear group's scans are nearer each other than anyone else
# Once this share of the scans is in clear groups, the lenient threshold (in SDs) is enough.
COMMON_SHARE = 0.2
LENIENT_THRESHOLD = 2.5
# A group has at most this many scans, and at most a fifth of the cohort.
LARGEST_FAMILY = 8
FEWEST_GROUPS = 5
# A larger one, of up to an eighth of the cohort, must correlate as one person's scans do.
ONE_PERSON_R = 0.2
FEWEST_LARGE_GROUPS = 8
MAD_TO_SD = 1.4826
ROWS_PER_TASK = 256


class _Tree(NamedTuple):
    """The average-linkage clustering of some scans by their likeness."""

    rows: Indices
    merges: Floats
    highest_z: float  # the likeness at a distance of 0

    @classmethod
    def of(cls, z: Floats, rows: Indices) -> Self:
        among_rows = z if len(rows) == len(z) else z[np.ix_(rows, rows)]
        highest_z = among_rows.max()
        distances = highest_z - squareform(among_rows, checks=False)
        return cls(rows, linkage(distances, "average"), highest_z)

    def cut(self, lowest_z: float) -> list[Indices]:
        return group_rows(self.rows, fcluster(self.merges, self.highest_z - lowest_z, "distance"))


class Likeness(NamedTuple):
    """Both matrices are samples x samples."""

    r: Floats  # the correlation of two networks' deviations from their sites' means
    z: Floats  # in robust SDs above the two scans' usual likeness to others

    @classmethod
    def of(cls, edges: Floats, sites: Indices) -> Self:
        """`edges` is samples x edges, with NaN where one is missing."""
        n_samples = len(edges)
        edges = _centre_in_place(edges.copy())
        for rows in group_rows(np.arange(n_samples), sites):
            if SMALLEST_SITE <= len(rows) < n_samples:
                edges[rows] = _centre_in_place(edges[rows])
        r = _unit_diagonal(_inner_products(edges))
        del edges
        # The partial correlation discounts what many scans share: a scanner, motion, a diagnosis.
        # It is averaged with the Pearson correlation, because it also weakens a large true group.
        regularised = r + 5 / n_samples
        regularised[np.diag_indices(n_samples)] += 1
        partial = _unit_diagonal(_invert_in_place(regularised))
        partial *= -1
        z = _robust_z(partial)
        z += _robust_z(r.copy())
        return cls(r, _robust_z(z))

    def groups(self, known: Indices) -> tuple[list[Indices], list[Indices]]:
        """The sets of scans that are far more alike than strangers, and those beyond doubt.

        `known` is each scan's group so far. Repeat scans that it groups already are no sign that
        the cohort has others.
        """
        n_samples = len(self.z)
        everyone = _Tree.of(self.z, np.arange(n_samples))
        df = n_samples**2 / 24  # a small cohort's SD is itself uncertain
        # The strict threshold is corrected for the number of pairs, and the loose one for scans.
        n_tests = np.array([n_samples**2, n_samples])
        strict, loose = -stdtrit(df, 2 * FALSE_ALARMS / n_tests)
        clear_new_groups = [
            rows
            for rows in self._clusters(everyone, 0, loose, strict)
            if np.ptp(known[rows]) and self._stands_apart(rows, CLEAR_MARGIN)
        ]
        n_grouped = sum(map(len, clear_new_groups))
        groups_are_common = len(clear_new_groups) > 2 and n_grouped >= COMMON_SHARE * n_samples
        threshold = LENIENT_THRESHOLD if groups_are_common else strict
        likely = list(self._clusters(everyone, 0, threshold, strict))
        certain = [rows for rows in likely if groups_are_common or self._stands_apart(rows, strict)]
        return likely, certain

    def _stands_apart(self, rows: Indices, margin: float) -> bool:
        """One scanner's scans shade into the others, whereas a family's have no one else near."""
        nearest_outsiders = np.delete(self.z[rows], rows, axis=1).max(axis=1)
        return bool(self.typical(self.z, rows) - nearest_outsiders.mean() >= margin)

    def _clusters(
        self, tree: _Tree, baseline: float, threshold: float, strict: float
    ) -> Iterator[Indices]:
        """The clusters whose mean likeness exceeds `baseline` by `threshold`.

        One that is too large for a family may be a scanner's, and is searched again with `strict`.
        """
        for cluster in tree.cut(baseline + threshold):
            if len(cluster) < 2:
                continue
            if self._could_be_related(cluster):
                yield cluster
                continue
            cluster_baseline = self.typical(self.z, cluster)
            if cluster_baseline > baseline:
                subtree = _Tree.of(self.z, cluster)
                yield from self._clusters(subtree, cluster_baseline, strict, strict)

    def _could_be_related(self, rows: Indices) -> bool:
        if len(rows) <= min(LARGEST_FAMILY, len(self.z) / FEWEST_GROUPS):
            return True
        small_enough = len(rows) <= len(self.z) / FEWEST_LARGE_GROUPS
        return small_enough and self.typical(self.r, rows) >= ONE_PERSON_R

    @staticmethod
    def typical(values: Floats, rows: Indices) -> float:
        """The median of a samples x samples matrix over the pairs of these rows."""
        first, second = np.triu_indices(len(rows), 1)
        return float(np.median(values[rows[first], rows[second]]))


def _centre_in_place(edges: Floats) -> Floats:
    """Subtract each edge's mean. A missing edge is taken to be the mean."""
    missing = np.isnan(edges)
    edges[missing] = 0
    n_known = np.maximum(len(edges) - missing.sum(axis=0), 1)
    edges -= edges.sum(axis=0) / n_known.astype(edges.dtype)
    edges[missing] = 0
    return edges


def _inner_products(edges: Floats) -> Floats:
    """`edges @ edges.T`, from stripes of its upper triangle that the workers share."""
    products = np.empty((len(edges), len(edges)), edges.dtype)
    stripes = batches(len(edges), ROWS_PER_TASK)
    tasks = ((edges[rows], edges[rows.start :].T) for rows in stripes)
    for rows, stripe in zip(stripes, run_tasks(np.matmul, tasks), strict=True):
        products[rows, rows.start :] = stripe
        products[rows.start :, rows] = stripe.T
    return products


def _invert_in_place(matrix: Floats) -> Floats:
    """Of a positive definite matrix, in float32. Cholesky's method takes half of `inv`'s time."""
    # The transpose is in Fortran order, so LAPACK overwrites it instead of making a copy.
    factor, _ = lapack.spotrf(matrix.T, overwrite_a=True)
    triangle, _ = lapack.spotri(factor, overwrite_c=True)
    triangle += np.triu(triangle, 1).T
    return np.asarray(triangle.T)


def _unit_diagonal(products: Floats) -> Floats:
    """Scale the matrix in place."""
    norms = np.sqrt(np.maximum(products.diagonal(), 1e-30))
    products /= norms
    products /= norms[:, None]
    return products


def _robust_z(likeness: Floats) -> Floats:
    """Standardise each pair in place, by its two scans' medians and median absolute deviations."""
    step = len(likeness) // 256 + 1  # 256 columns are enough for a median
    half_medians = np.median(likeness[:, ::step], axis=1) / 2
    likeness -= half_medians
    likeness -= half_medians[:, None]
    sds = MAD_TO_SD * np.median(np.abs(likeness[:, ::step]), axis=1)
    # Each SD is shrunk halfway to the cohort's, and a pair takes the geometric mean of its two.
    root_sds = np.sqrt(np.maximum((sds + np.median(sds)) / 2, 1e-6))
    likeness /= root_sds
    likeness /= root_sds[:, None]
    np.fill_diagonal(likeness, 0)
    return likeness
