"""Figures of how scans were processed, for data that come with no word of it."""

from collections.abc import Iterator, Sequence

import numpy as np

from bids_app.evaluation.cohort.scans import MOST_FINGERPRINT_REGIONS, Scans
from bids_app.evaluation.cohort.screening import estimates
from bids_app.evaluation.cohort.screening.figures import Figure, as_columns
from bids_app.evaluation.methods.ready_made import LogOfMatrix, Matrix
from bids_app.networks.logeuclid import LogEuclid
from bids_app.parallel import run_tasks
from bids_app.records.arrays import Floats
from bids_app.records.sample import Sample

SAME_FORM = "Give every matrix in the same form, or give the region series"
FEWEST_REGIONS = 10  # for their mean to be a global signal
MOST_EDGES = 5_000  # of a larger matrix, evenly spaced ones stand for all


def of_series(scans: Scans) -> Iterator[Figure]:
    band_power, volumes_per_dof = estimates.spectra(scans.samples)
    yield Figure.of_ratios(
        "filter",
        "the relative power in a band of frequencies, which a filter or repetition time sets",
        band_power,
        8,
        "Give every scan the same band-pass filter and repetition time",
        estimated=True,
    )
    yield Figure.of_ratios(
        "autocorrelation",
        "autocorrelation, as the number of volumes to a degree of freedom",
        volumes_per_dof,
        1.35,
        "Give every scan the same band-pass filter, detrending and repetition time",
        estimated=True,
    )
    yield from _global_signal(scans, [estimates.global_signal(s) for s in scans.samples])
    first_regions = (sample.runs[0][:, sample.missing.argmin()] for sample in scans.samples)
    yield _precision(list(map(estimates.rounding, first_regions)))


def some_edges(matrices: Sequence[Matrix]) -> Floats:
    """Samples x edges, as they were given; NaN where missing."""
    pairs = np.array(np.triu_indices(matrices[0].n_regions, 1))
    first, second = pairs[:, :: pairs.shape[1] // MOST_EDGES + 1]
    edges = np.array(
        [
            np.where(m.missing[first] | m.missing[second], np.nan, m.network[first, second])
            for m in matrices
        ]
    )
    return edges[:, np.isfinite(edges).any(axis=0)]


def of_matrices(edges: Floats) -> Iterator[Figure]:
    # The small constants keep each logarithm finite.
    known = np.isfinite(edges).sum(axis=1)
    size = np.sqrt(np.nanmean(np.square(edges), axis=1)) + 1e-30
    density = 1.001 - (edges == 0).sum(axis=1) / known
    negative = (edges < 0).sum(axis=1) / known + 0.001
    for name, what, values, least_ratio in (
        ("matrix-scale", "the scale of the matrices", size, 2),
        ("matrix-density", "the share of edges that are not zero", density, 1.25),
        ("matrix-sign", "the share of negative edges", negative, 100),
    ):
        yield Figure.of_ratios(name, what, values, least_ratio, SAME_FORM, estimated=True)
    yield _precision([estimates.rounding(row[:1_000]) for row in edges])


def of_correlations(scans: Scans) -> Iterator[Figure]:
    """From the default method's networks, if the data allow those and have enough regions."""
    method = scans.fingerprints.method
    if not isinstance(method, LogEuclid):
        return
    if not FEWEST_REGIONS <= len(scans.regions) <= MOST_FINGERPRINT_REGIONS:
        return
    yield _smoothing(scans)
    if isinstance(method, LogOfMatrix):
        tasks = ((method, sample) for sample in scans.samples)
        global_sizes, ranks, noise = np.array(list(run_tasks(_of_one_matrix, tasks))).T
        yield from _global_signal(scans, global_sizes)
        what = "the rank or noise of the matrices, which the length of a scan or its filter sets"
        remedy = "Make every matrix from as many volumes, filtered alike, or give the region series"
        yield Figure.of_ratios("matrix-rank", what, ranks + 1e-9, 1.25, remedy, estimated=True)
        yield Figure.of_ratios("matrix-noise", what, noise + 1e-9, 1.25, remedy, estimated=True)


def _smoothing(scans: Scans) -> Figure:
    # Atlases tend to list neighbours together, and many tables come with no coordinates.
    layouts = [as_columns(range(len(scans.regions)))]
    coordinates = scans.regions.reindex(columns=["x", "y", "z"]).to_numpy(float)
    if np.isfinite(coordinates).all():
        layouts.append(coordinates)
    blur = [estimates.blur(scans.fingerprint_networks, positions) for positions in layouts]
    return Figure(
        "smoothing",
        "the signal that neighbouring regions share, which smoothing sets",
        np.column_stack(blur),
        0.025,
        "Smooth every scan alike, or none",
        estimated=True,
        natural_spread=0.06,
    )


def _of_one_matrix(method: LogOfMatrix, sample: Sample) -> tuple[float, float, float]:
    correlations = method.correlations(sample)
    return estimates.global_size(correlations.sum(axis=0)), *estimates.sampling(correlations)


def _global_signal(scans: Scans, sizes: Sequence[float] | Floats) -> Iterator[Figure]:
    if (~scans.dropped).sum() >= FEWEST_REGIONS:
        yield Figure.of_ratios(
            "global-signal",
            "the size of the global signal, which global signal regression sets",
            np.maximum(sizes, 0.01),
            5,
            "Regress the global signal out of every scan, or of none",
            estimated=True,
        )


def _precision(shares: Sequence[float]) -> Figure:
    what = "precision, as the share of variance that is rounding"
    remedy = "Save the files with more digits"
    return Figure("precision", what, as_columns(shares), 0.002, remedy, estimated=True)
