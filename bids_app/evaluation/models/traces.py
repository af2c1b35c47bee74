"""What the same scan is recognised by, and what models of format 2 recognise a person by."""

from functools import cache
from hashlib import shake_128

import numpy as np

from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.outputs.files import checksum
from bids_app.records.arrays import AnyArray, Floats
from bids_app.records.sample import Sample

SKETCH_SIZE = 4096


def run_hashes(sample: Sample) -> list[str]:
    runs = (np.nan_to_num(run.astype(np.float32), copy=False).tobytes() for run in sample.runs)
    return [checksum(run)[:16] for run in runs]


def sketch(sample: Sample) -> Floats:
    """The standardised edges, summed with random signs into at most SKETCH_SIZE numbers."""
    if isinstance(sample, Matrix):
        network = np.mean(sample.runs, axis=0)
    else:
        # Partial correlations tell people apart far better than full ones do.
        series = sample.joined().astype(np.float32)
        shrunk = series.T @ series + np.eye(series.shape[1], dtype=np.float32)
        network = np.full((sample.n_regions, sample.n_regions), np.nan)
        network[np.ix_(~sample.missing, ~sample.missing)] = np.linalg.inv(shrunk)
    entries, signs = _edges(sample.n_regions)
    edges = network.ravel()[entries]
    edges = np.nan_to_num((edges - np.nanmean(edges)) / (np.nanstd(edges) or 1))
    return np.bincount(np.arange(len(edges)) % SKETCH_SIZE, edges * signs).astype(np.float32)


@cache
def _edges(n_regions: int) -> tuple[AnyArray, AnyArray]:
    """The signs come from a hash, since NumPy's random streams may change between versions."""
    entries = np.flatnonzero(np.tri(n_regions, k=-1))
    return entries, np.frombuffer(shake_128().digest(len(entries)), np.uint8) % 2 * 2.0 - 1
