"""The matrix logarithm of each scan's shrunk correlations."""

from collections.abc import Iterator, Sequence
from statistics import median

import numpy as np

from bids_app.networks.method import Diagnostics
from bids_app.networks.pairwise import pearson
from bids_app.networks.per_scan import PerScanMethod
from bids_app.records.arrays import Floats
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample


class LogEuclid(PerScanMethod):
    """The tangent space at the identity (Arsigny et al. 2006). It learns nothing from a cohort.

    Parameters
    ----------
    shrinkage : float
        The identity's share of the matrix whose logarithm is taken.

    Notes
    -----
    The matrix logarithm of (1 - a) R + a I, where a is `shrinkage`. That is the tangent space at
    the identity, so unlike `tangent` it learns nothing from a cohort. Like a partial correlation,
    an edge discounts what two regions share with the others.

    Lacking regions would raise a scan's other edges, and so tell who lacks them. If a scan has 1/k
    of the cohort's regions, each eigenvalue v above 1 of its R is taken to be w = 1 + k (v - 1) in
    the whole atlas. Its logarithm is then read off the straight line from that of the median
    eigenvalue to that of w. With k = 1 nothing changes.

    It also runs by default on ready-made matrices, if all are correlations or all their Fisher z.
    These may be absolute or thresholded: any negative eigenvalue of R is set to zero.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> LogEuclid().fit_transform(scans).shape
    (4, 8, 8)
    """

    seconds_per_network = 0.0015
    warm_starts = False

    def __init__(self, shrinkage: float = 0.3) -> None:
        self.shrinkage = shrinkage

    def correlations(self, sample: Sample) -> Floats:
        return pearson(sample)

    def solve(self, sample: Sample, chain: Sequence[Point]) -> Iterator[tuple[Floats, Diagnostics]]:
        values, vectors = np.linalg.eigh(self.correlations(sample))
        values = np.maximum(values, 0)
        # What regions share (an eigenvalue's excess over 1) grows with their number, so a scan
        # that lacks some would have larger edges throughout. Each such component is given the
        # slope that the logarithm has, in the whole atlas, from the bulk of the spectrum up to it.
        ratio = (sample.n_regions - sample.n_dropped) / max(len(values), 1)
        whole = values + (ratio - 1) * np.maximum(values - 1, 0)
        bulk = min(median(values.tolist()), 1) if len(values) else 1
        share = np.divide(values - bulk, whole - bulk, np.ones_like(values), where=whole > values)
        for point in chain:
            shrinkage = point["shrinkage"]
            logs, base = (np.log((1 - shrinkage) * each + shrinkage) for each in (whole, bulk))
            yield (vectors * (base + share * (logs - base))) @ vectors.T, {}
