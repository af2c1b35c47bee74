"""How much a network resembles a mean network. Each is a row of edges, with NaN where missing."""

import numpy as np

from bids_app.evaluation.cohort.likeness import MAD_TO_SD
from bids_app.records.arrays import Floats

WEAKEST_MEDIAN = 0.15  # below this the scans share too little for any to be called unlike the rest
SHARE_OF_MEDIAN = 0.3  # sound scans reach over half of the median, and noise under a tenth
FEWEST_SDS = 5


def typicality(edges: Floats, mean_edges: Floats) -> Floats:
    """Each network's correlation with the mean network, over the edges that both have."""
    return np.array([_correlation(network, mean_edges) for network in edges])


def typicality_within(edges: Floats) -> tuple[Floats, Floats]:
    """Each network's correlation with the mean of the others, and the mean of them all."""
    known = np.isfinite(edges)
    totals, counts = edges.sum(axis=0, where=known), known.sum(axis=0, dtype=edges.dtype)
    with np.errstate(invalid="ignore", divide="ignore"):
        r = [_correlation(network, (totals - network) / (counts - 1)) for network in edges]
        return np.array(r), totals / counts


def lowest_typicality(cohort_r: Floats, n_edges: int, share: float = SHARE_OF_MEDIAN) -> float:
    """A limit that is at most this share of the median, and far outside the cohort's spread.

    It is -inf where the cohort has too little in common for noise to stand out.
    """
    median = float(np.median(cohort_r))
    if median < WEAKEST_MEDIAN:
        return -np.inf
    z = np.arctanh(np.clip(cohort_r, -0.999, 0.999))
    sd = max(MAD_TO_SD * np.median(np.abs(z - np.median(z))), n_edges**-0.5)
    edge_of_spread = float(np.tanh(np.median(z) - FEWEST_SDS * sd))
    return min(share * median, edge_of_spread) if edge_of_spread > 0 else -np.inf


def _correlation(first: Floats, second: Floats) -> float:
    known = np.isfinite(first + second)
    if not known.all():
        first, second = first[known], second[known]
    if len(first) < 2:
        return 0
    first, second = first - first.mean(), second - second.mean()
    norms = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / norms) if norms else 0
