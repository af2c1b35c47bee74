"""Networks made elsewhere, dressed as samples and a method so that the engine treats them alike."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Self

import numpy as np
from scipy.special import bdtrc

from bids_app.errors import DataError
from bids_app.evaluation.catalogue import DEFAULT_METHOD, MATRICES
from bids_app.networks.catalogue import METHODS, Entry
from bids_app.networks.logeuclid import LogEuclid
from bids_app.networks.method import Diagnostics, NetworkMethod
from bids_app.networks.per_scan import PerScanMethod
from bids_app.records.arrays import Floats, Mask
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

DENSE = 0.95  # at least this share of a dense network's edges are not zero, even once rounded
MOST_STRAYS = 0.1  # up to this share of new matrices in another form are refused one by one
UNLIKELY = 0.05  # a p-value
LARGEST_Z = 5  # that of a correlation of 0.9999
SLIGHTLY_INDEFINITE = 0.2  # the negative eigenvalues' sum, as a share of the trace


class Matrix(Sample):
    """A sample whose runs are networks. A region is missing if none of its edges is finite.

    Some tools write zeros for such a region. They count too, unless the network has other zeros.
    """

    @cached_property
    def missing(self) -> Mask:
        network = self.network
        edges = np.isfinite(network) & ~np.eye(self.n_regions, dtype=bool)
        linked = (edges & (network != 0)).any(axis=0)
        others = network[edges & linked & linked[:, None]]
        dense = len(others) > 2 and np.count_nonzero(others) >= DENSE * len(others)
        return np.asarray(~(linked if dense else edges.any(axis=0)))

    @property
    def network(self) -> Floats:
        mean = np.mean(self.runs, axis=0) if len(self.runs) > 1 else self.runs[0]
        return np.where(np.isfinite(mean), mean, np.nan)

    @property
    def present(self) -> Floats:
        """The network among the regions that are not missing."""
        return self.network[~self.missing][:, ~self.missing] if self.missing.any() else self.network

    @cached_property
    def could_be_r(self) -> bool:
        return _are_correlations(self.correlations(fisher_z=False))

    @cached_property
    def could_be_z(self) -> bool:
        return _are_correlations(self.correlations(fisher_z=True))

    def could_be_altered(self, fisher_z: bool) -> bool:
        """Whether these may be correlations, or their z, that are no longer positive definite.

        Absolute values and thresholds do that to any degree, and pairwise deletion slightly.
        """
        edges = self.present[~np.eye(len(self.present), dtype=bool)]
        in_range = np.abs(edges).max(initial=0) <= (LARGEST_Z if fisher_z else 1 + 1e-6)
        is_binary = np.isin(edges, (-1, 0, 1)).all()
        if is_binary or not in_range:
            return False
        if edges.min() >= 0 or np.count_nonzero(edges) < DENSE * len(edges):
            return True
        eigenvalues = np.linalg.eigvalsh(self.correlations(fisher_z))
        return bool(-np.minimum(eigenvalues, 0).mean() <= SLIGHTLY_INDEFINITE)

    def correlations(self, fisher_z: bool) -> Floats:
        present = self.present
        matrix = (present + present.T) / 2
        matrix = np.tanh(matrix) if fisher_z else matrix
        np.fill_diagonal(matrix, 1)
        return matrix

    def without(self, regions: Mask) -> Self:
        absent = regions | regions[:, None]
        runs = tuple(np.where(absent, np.nan, run) for run in self.runs)
        return type(self)(runs, self.kept, int(regions.sum()))


class ReadyMade(PerScanMethod):
    seconds_per_network = 1e-4

    @property
    def entry(self) -> Entry:
        return Entry(MATRICES, "", "ready-made networks", "")

    def solve(self, sample: Sample, chain: Sequence[Point]) -> Iterator[tuple[Floats, Diagnostics]]:
        assert isinstance(sample, Matrix)
        yield sample.present, {}


class LogOfMatrix(LogEuclid):
    """`logeuclid` of ready-made correlations, or of their Fisher z.

    With `indefinite` it also takes matrices that have negative eigenvalues, and sets those to zero,
    which gives the nearest positive semidefinite matrix.
    """

    def __init__(
        self, shrinkage: float = 0.3, fisher_z: bool = False, indefinite: bool = False
    ) -> None:
        self.shrinkage = shrinkage
        self.fisher_z = fisher_z
        self.indefinite = indefinite

    def objection(self, samples: Sequence[Sample], point: Point) -> str | None:
        if all(map(self._accepts, samples)):
            return None
        return "it needs correlation matrices, or their Fisher z, and these are not all such."

    def correlations(self, sample: Sample) -> Floats:
        assert isinstance(sample, Matrix)
        if not self._accepts(sample):
            kind = "Fisher z of correlations" if self.fisher_z else "correlations"
            raise DataError(
                f"The model was trained on {kind}, and this matrix does not hold those."
            )
        return sample.correlations(self.fisher_z)

    def _accepts(self, sample: Sample) -> bool:
        assert isinstance(sample, Matrix)
        if holds(sample, self.fisher_z):
            return True
        return self.indefinite and sample.could_be_altered(self.fisher_z)


ON_MATRICES: dict[str, type[NetworkMethod]] = {MATRICES: ReadyMade, DEFAULT_METHOD: LogOfMatrix}


def method_class(name: str, ready_made: bool) -> type:
    return ON_MATRICES[name] if ready_made else METHODS[name].load()


def method_for(name: str, samples: Sequence[Sample], ready_made: bool) -> NetworkMethod:
    """The method of this name. Matrices are read in the first form that suits them all."""
    method: NetworkMethod = method_class(name, ready_made)()
    if isinstance(method, LogOfMatrix):
        for indefinite, fisher_z in product((False, True), repeat=2):
            reading = LogOfMatrix(fisher_z=fisher_z, indefinite=indefinite)
            if not reading.objection(samples, {}):
                return reading
    return method


def share_of_correlations(samples: Sequence[Sample]) -> float | None:
    """How many of these could hold r. None unless all hold r, or all its Fisher z."""
    share = float(np.mean([holds(each, False) for each in samples]))
    return share if share == 1 or all(holds(each, True) for each in samples) else None


def check_form(share_in_training: float, samples: Sequence[Sample]) -> None:
    """Refuse Fisher z for a model of correlations, and the reverse.

    `share_in_training` is the model's `share_of_correlations`. Weak z can pass for r, so new
    matrices count as r only if far more of them pass than did in training.
    """
    total = len(samples)
    passing = sum(holds(sample, fisher_z=False) for sample in samples)
    if share_in_training == 1 and passing < (1 - MOST_STRAYS) * total:
        which = f"{total - passing} of these {total} matrices do"
        if total == 1:
            which = "this matrix does"
        raise DataError(
            f"The model was trained on correlations, and {which} not hold those. If you have "
            "Fisher z, convert it: r is tanh(z).",
            kind="wrong_form",
        )
    chance_of_so_many = bdtrc(passing - 1, total, share_in_training)
    if chance_of_so_many < UNLIKELY and passing / total > share_in_training + 0.5:
        raise DataError(
            "The model was trained on Fisher z, and the new matrices look like correlations. If "
            "they are, convert them: z is atanh(r). If they hold unusually weak z, predict them "
            "together with other scans.",
            kind="wrong_form",
        )


def holds(sample: Sample, fisher_z: bool) -> bool:
    """Whether the matrix can be read as correlations, or as their Fisher z."""
    assert isinstance(sample, Matrix)
    return sample.could_be_z if fisher_z else sample.could_be_r


def _are_correlations(matrix: Floats) -> bool:
    if not np.abs(matrix).max(initial=0) <= 1 + 1e-6:
        return False
    try:  # the allowance is for figures that were rounded to two decimals
        np.linalg.cholesky(matrix + 0.01 * np.sqrt(len(matrix)) * np.eye(len(matrix)))
    except np.linalg.LinAlgError:
        return False
    return True
