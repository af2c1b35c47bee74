"""How much a network resembles a mean network. Each is a row of edges, with NaN where missing."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np

from bids_app.evaluation.cohort.likeness import MAD_TO_SD
from bids_app.networks.packed import PackedNetworks
from bids_app.records.arrays import Floats, Indices, Mask

WEAKEST_MEDIAN = 0.15  # below this the scans share too little for any to be called unlike the rest
SHARE_OF_MEDIAN = 0.3  # sound scans reach over half of the median, and noise under a tenth
FEWEST_SDS = 5
NO_LIMIT = -1.0
# Neighbouring regions of an atlas are alike, so a network that is reversed or off by one region
# keeps up to half of the median typicality. It is known by the gain from putting it back in order.
SUSPECT_SHARE = 0.6
REORDERED_GAIN = 1.5
REORDERINGS: dict[str, Callable[[Indices], Indices]] = {
    "in reverse order": np.flip,
    "one column too late": lambda regions: np.roll(regions, -1),
    "one column too early": lambda regions: np.roll(regions, 1),
}


class Typicality(NamedTuple):
    """A cohort's mean network, and how well its own scans correlate with it."""

    mean_edges: Floats
    median: float
    limit: float  # below it, a network is unlike the cohort's
    suspect_limit: float  # below it, its regions may be out of order

    @classmethod
    def within(cls, edges: Floats) -> tuple[Self, Floats]:
        """With each network's correlation with the mean of the others."""
        r, mean_edges = typicality_within(edges)
        n_edges = max(int(np.isfinite(mean_edges).sum()), 1)
        limit = max(lowest_typicality(r, n_edges), NO_LIMIT)
        suspect_limit = max(lowest_typicality(r, n_edges, SUSPECT_SHARE), NO_LIMIT)
        return cls(mean_edges, float(np.median(r)), limit, suspect_limit), r

    def is_unlike(self, r: Floats, relative_lengths: Floats) -> Mask:
        """A run that is shorter than usual has a noisy network, so less is asked of it."""
        if self.limit == NO_LIMIT:
            return np.zeros(len(r), bool)
        return np.asarray(r < self.limit * np.sqrt(np.minimum(relative_lengths, 1)))

    def why_unlike(self, r: float, whose: str) -> str:
        """`whose` names the cohort's networks, as in "the others'"."""
        return (
            f"Its network is unlike {whose}: it correlates {r:.2f} with their mean, where "
            f"{self.median:.2f} is usual. Check that it holds brain signal, with its regions in "
            "order."
        )

    def slips_in_order(
        self, networks: PackedNetworks, r: Floats, whose: str
    ) -> Iterator[tuple[int, str]]:
        """The networks whose regions seem to be out of order, and why."""
        first, second = np.triu_indices(networks.n_nodes, 1)
        for row in np.flatnonzero(r < self.suspect_limit).tolist():
            for order, undo in REORDERINGS.items():
                regions = undo(np.arange(networks.n_nodes))
                edges = networks[row][regions[first], regions[second]]
                reordered_r = _correlation(edges, self.mean_edges)
                if reordered_r > max(REORDERED_GAIN * r[row], SUSPECT_SHARE * self.median):
                    why = (
                        f"Its regions seem to be {order}: its network correlates {r[row]:.2f} with "
                        f"{whose} mean, but {reordered_r:.2f} once they are put back. Check the "
                        "table."
                    )
                    yield row, why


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
