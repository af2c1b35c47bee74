"""The modularity of networks, and the correlation of their edges with head motion."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bids_app.evaluation.graph.modules import partition, positive_edges, quality
from bids_app.records.arrays import Floats

MOTION_BINS = 40  # from -1 to 1


def modularity(networks: Iterable[Floats]) -> Floats:
    """Newman's Q of each network's positive edges; NaN where it has none."""
    graphs = map(positive_edges, networks)
    return np.array([quality(graph, partition(graph)) for graph in graphs], dtype=float)


def motion_histogram(edge_features: Iterable[Floats], mean_fd: Floats) -> pd.DataFrame:
    """A histogram of the edges' correlations with head motion, across samples.

    Samples of unknown motion, and edges that never vary, are left out. There are no rows unless
    motion varies over at least three samples.
    """
    motion = np.asarray(mean_fd, float)
    known = np.isfinite(motion)
    if known.sum() < 3 or np.ptp(motion[known]) == 0:
        return pd.DataFrame({"r": np.empty(0), "edges": np.empty(0, int)})
    samples = [edges for edges, is_known in zip(edge_features, known, strict=True) if is_known]
    counts, limits = np.histogram(_correlations(samples, motion[known]), MOTION_BINS, (-1, 1))
    centres = np.round((limits[:-1] + limits[1:]) / 2, 6)
    return pd.DataFrame({"r": centres, "edges": counts})


def _correlations(samples: list[Floats], motion: Floats) -> Floats:
    """Pearson's r of each edge that varies. Running sums avoid a copy of all the edges."""
    unit_motion = (motion - motion.mean()) / (motion.std() * np.sqrt(len(motion)))
    # Subtracting the first sample makes a constant edge exactly 0.
    origin = np.asarray(samples[0], float)
    sums, squares, products = np.zeros((3, len(origin)))
    for edges, sample_motion in zip(samples[1:], unit_motion[1:], strict=True):
        shifted = edges - origin
        sums += shifted
        squares += shifted**2
        products += sample_motion * shifted
    centred_squares = squares - sums**2 / len(motion)
    varies = centred_squares > 0
    return np.asarray(np.clip(products[varies] / np.sqrt(centred_squares[varies]), -1, 1))
