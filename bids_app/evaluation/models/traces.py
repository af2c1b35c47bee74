"""What a scan is recognised by later: hashes find the same scan, and a sketch the same person."""

from collections.abc import Sequence
from functools import cache
from hashlib import shake_128
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.outputs.files import checksum
from bids_app.records.arrays import AnyArray, Floats
from bids_app.records.sample import Sample

SKETCH_SIZE = 4096


class Traces(NamedTuple):
    hashes: list[str]  # one for each run
    sketch: Floats


def traces_of(sample: Sample) -> Traces:
    runs = (np.nan_to_num(run.astype(np.float32), copy=False).tobytes() for run in sample.runs)
    return Traces([checksum(run)[:16] for run in runs], _sketch(sample))


def sketch_arrays(sketches: Sequence[Floats], people: Sequence[str]) -> dict[str, AnyArray]:
    """For a saved model. Only signs are kept, so no one's network can be read from them."""
    mean = np.mean(sketches, axis=0)
    signs = np.packbits(np.array(sketches) > mean, axis=1)
    return {"seen.mean": mean, "seen.signs": signs, "seen.people": np.array(people, str)}


def _sketch(sample: Sample) -> Floats:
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
