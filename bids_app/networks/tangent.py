"""Each scan's deviation from the cohort's mean, in the tangent space of covariance matrices."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from sklearn.utils.validation import check_is_fitted

from bids_app.networks.method import Cost, GridStep, NetworkMethod, Size
from bids_app.networks.pairwise import pearson, shrink
from bids_app.networks.per_scan import finish
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.parameter import Point
from bids_app.records.sample import Sample

Correlated = tuple[Floats, Mask]  # R over a sample's present regions, and its missing ones

SAMPLES_PER_TASK = 24


class Tangent(NetworkMethod):
    """logm(M^-1/2 S M^-1/2): S is a scan's shrunk correlation matrix, M their training mean.

    `state_` holds `mean`: M, with NaN for a region that no training sample had.

    Parameters
    ----------
    shrinkage : float
        The share of the identity in S.

    Notes
    -----
    With S = (1 - `shrinkage`) R + `shrinkage` I, and M the mean S of the training scans, the
    network is

        logm(M^-1/2 S M^-1/2)

    An edge is thus a deviation from the cohort, and the networks average to about zero. nilearn
    takes the geometric mean for M, and by default shrinks each scan by its own Ledoit-Wolf amount.

    Each entry of M is a mean over the scans that have both regions. A scan that lacks a region is
    compared with M less that region.

    Examples
    --------
    >>> scans = np.random.default_rng(0).normal(size=(4, 120, 8))  # scans x volumes x regions
    >>> Tangent().fit(scans[:3]).transform(scans[3:]).shape
    (1, 8, 8)
    """

    def __init__(self, shrinkage: float = 0.5) -> None:
        self.shrinkage = shrinkage

    def fit_grid(
        self, samples: Sequence[Sample], grid: Sequence[Point], cohorts: Sequence[Indices]
    ) -> Iterator[GridStep]:
        scans = _correlated(samples)
        for number, cohort in enumerate(cohorts):
            correlations = _mean([scans[i] for i in cohort])
            for index, point in enumerate(grid):
                mean = shrink(correlations, point["shrinkage"])
                networks = _embed(scans, mean, point["shrinkage"])
                yield GridStep(number, index, networks, self.at(point, {"mean": mean}))

    def transform_samples(self, samples: Sequence[Sample]) -> Floats:
        return _embed(_correlated(samples), self.state_["mean"], self.point["shrinkage"])

    def _fitted_regions(self) -> int:
        check_is_fitted(self)
        return len(self.state_["mean"])

    def cost(self, grid: Sequence[Point], size: Size) -> Cost:
        each = 0.0016 * (size.regions / 116) ** 2.4
        networks = size.samples * size.cohorts * len(grid)
        return Cost(networks * each, 16 * size.samples * size.regions**2)


def _correlated(samples: Sequence[Sample]) -> list[Correlated]:
    matrices = run_tasks(pearson, ((sample,) for sample in samples))
    return list(zip(matrices, (sample.missing for sample in samples), strict=True))


def _mean(scans: Sequence[Correlated]) -> Floats:
    """Each edge's mean over the scans that have it."""
    present = np.array([~missing for _, missing in scans], dtype=float)
    counts = present.T @ present
    total = np.zeros_like(counts)
    for correlations, missing in scans:
        total[np.ix_(~missing, ~missing) if missing.any() else ...] += correlations
    seen = np.ix_(present.any(axis=0), present.any(axis=0))
    mean: Floats = np.full_like(total, np.nan)
    # Means over different scans need not make a valid correlation matrix: take the nearest one.
    mean[seen] = _apply(lambda values: values.clip(0), total[seen] / counts[seen].clip(1))
    return mean


def _embed(scans: Sequence[Correlated], mean: Floats, shrinkage: float) -> Floats:
    networks = np.empty((len(scans), *mean.shape), np.float32)
    parts = batches(len(scans), SAMPLES_PER_TASK)
    tasks = ((scans[part], mean, shrinkage) for part in parts)
    for part, embedded in zip(parts, run_tasks(_embed_batch, tasks, remote=True), strict=True):
        networks[part] = embedded
    return networks


def _embed_batch(scans: Sequence[Correlated], mean: Floats, shrinkage: float) -> list[Floats]:
    unseen = np.isnan(mean.diagonal())
    whiteners: dict[bytes, Floats] = {}  # one for each set of regions that is left out
    networks = []
    for correlations, missing in scans:
        left_out = missing | unseen
        if (key := left_out.tobytes()) not in whiteners:
            whiteners[key] = _apply(lambda values: values**-0.5, mean[~left_out][:, ~left_out])
        known = ~unseen[~missing]
        shrunk = shrink(correlations[known][:, known], shrinkage)
        networks.append(finish(_apply(np.log, whiteners[key] @ shrunk @ whiteners[key]), left_out))
    return networks


def _apply(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    """A function of a symmetric matrix, through its eigenvalues."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * function(values)) @ vectors.T)
