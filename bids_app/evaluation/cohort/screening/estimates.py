"""Estimates of how a scan was processed, made from its series or its matrix alone."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from bids_app.networks.packed import PackedNetworks
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.sample import Sample

REGIONS_PER_SPECTRUM = 24
SPECTRA_PER_TASK = 16
SHORTEST_WINDOW = 32  # volumes
LONGEST_WINDOW = 128
BANDS = 16
# Below this share of the mean power, a filtered band shows only leakage, so it is clipped there.
POWER_FLOOR = 0.01
LAGS = 8  # of the autocorrelation, in Bartlett's formula
SHARED_SIGNALS = 4  # enough for the responses to a task of a few conditions
DRIFT_DEGREE = 2  # of a polynomial
ZERO_EIGENVALUE = 1e-3  # a correlation matrix's smaller eigenvalues do not count towards its rank


def spectra(samples: Sequence[Sample]) -> tuple[Floats, Floats]:
    """Relative power (samples x bands), and Bartlett's number of volumes per degree of freedom.

    Every scan gets the same window, on its longest stretch without censoring, so that neither
    figure depends on a scan's length. They are NaN where that stretch is too short.
    """
    stretches = [_longest_stretch(sample) for sample in samples]
    short_length = np.quantile([len(stretch) for stretch in stretches], 0.1)
    window = int(np.clip(short_length, SHORTEST_WINDOW, LONGEST_WINDOW))
    window -= window % (2 * BANDS)  # so that all bands hold equally many frequencies
    power = _power_by_sample(samples, stretches, window)
    autocovariance = np.fft.irfft(power + 1e-12)
    autocorrelation = autocovariance[:, 1 : LAGS + 1] / autocovariance[:, :1]
    volumes_per_df = 1 + 2 * np.square(autocorrelation).sum(axis=1)
    band_power = power[:, 1:].reshape(len(power), BANDS, -1).mean(axis=2)
    return np.maximum(band_power, POWER_FLOOR), volumes_per_df


def global_signal(sample: Sample) -> float:
    """The `global_size` of a sample's first run."""
    run = sample.runs[0][:, ~sample.missing] if sample.missing.any() else sample.runs[0]
    run = run - run.mean(axis=0)
    inverse_norms = np.einsum("vr,vr->r", run, run) ** -0.5
    # These are the correlation matrix's row sums, without the cost of the matrix.
    correlation_sums = (run @ inverse_norms) @ run * inverse_norms
    return global_size(correlation_sums)


def global_size(correlation_sums: Floats) -> float:
    """The size of the global signal, from each region's sum of correlations.

    It is 1 for independent regions, and less after global signal regression. It is capped by the
    regions' lowest decile, so that neither a strong network nor a task passes for a global signal.
    """
    tenth = len(correlation_sums) // 10
    lowest_decile = np.partition(np.abs(correlation_sums), tenth)[tenth]
    return float(min(correlation_sums.mean(), 4 * lowest_decile))


def blur(networks: PackedNetworks, positions: Floats) -> Floats:
    """How far each network's edges between nearest regions exceed those a little further apart.

    Smoothing raises the first throughout the brain, whereas a module raises both. The result is
    relative to the cohort's mean. `positions` is regions x dimensions.
    """
    distances = np.linalg.norm(positions - positions[:, None], axis=2)
    neighbours = np.argsort(distances, kind="stable")  # column 0 is the region itself
    beyond_adjacent = 2 * positions.shape[1] + 1  # past one neighbour on each side
    regions = np.arange(len(positions))
    nearest = np.nan_to_num(networks.between(regions, neighbours[:, 1]))
    further = np.nan_to_num(networks.between(regions, neighbours[:, beyond_adjacent]))
    excess = nearest - further
    return np.asarray(np.median(excess - excess.mean(axis=0), axis=1))


def sampling(correlations: Floats) -> tuple[float, float]:
    """Two signs of how many volumes a correlation matrix was made from.

    The first is its rank, as a share of its regions. The second is the median size of its partial
    correlations, which is mostly noise; it is NaN unless the rank is full.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    rank = int((eigenvalues > ZERO_EIGENVALUE).sum())
    if rank < len(eigenvalues):
        return rank / len(eigenvalues), np.nan
    precision = (eigenvectors / eigenvalues) @ eigenvectors.T
    scales = np.sqrt(precision.diagonal())
    partial_sizes = np.abs(precision / scales / scales[:, None])
    return 1, float(np.median(partial_sizes))


def rounding(values: Floats) -> float:
    """The share of the values' variance that rounding to their smallest step would add."""
    known = values[np.isfinite(values)]
    steps = np.diff(np.unique(known))
    if not len(steps):
        return 0
    rounding_variance = steps.min() ** 2 / 12  # that of a uniform error, one step wide
    return float(rounding_variance / known.var())


def is_fisher_z_of(first: Floats, second: Floats, impossible: Mask) -> bool:
    """Whether `second` (samples x edges) holds Fisher's z where `first` holds r.

    If so, the difference between them follows the curve of z - r over the edges, which a real
    difference has no reason to do. `impossible` marks the samples of `second` that cannot be
    correlations. If at least half are marked, the strongest edges alone decide.
    """
    mean_z = np.nanmean(second, axis=0)
    mean_r = np.nanmean(np.tanh(second), axis=0)
    observed = mean_z - np.nanmean(first, axis=0)
    expected = mean_z - mean_r
    strong = np.abs(expected) >= max(np.quantile(np.abs(expected), 0.9), 1e-9)
    if strong.sum() < 4 or np.median(observed[strong] / expected[strong]) < 0.5:
        return False
    if impossible.mean() >= 0.5:
        return True
    return _follows_fisher_curve(observed, expected, mean_r)


def _follows_fisher_curve(observed: Floats, expected: Floats, mean_r: Floats) -> bool:
    """Regress the edges' observed differences on the expected z - r, and on r itself.

    A Fisher transform gives the first a clear weight near 1, and the second a weight near 0.
    """
    design = np.column_stack([expected, mean_r, np.ones_like(mean_r)])
    coefficients, residual_squares, *_ = np.linalg.lstsq(design, observed)
    curve_weight, slope, _ = coefficients
    residual_variance = residual_squares.sum() / (len(mean_r) - 3)
    curve_error = np.sqrt(residual_variance * np.linalg.pinv(design.T @ design)[0, 0])
    return bool(0.6 < curve_weight < 1.6 and abs(slope) < 0.15 and curve_weight > 4 * curve_error)


def _power_by_sample(samples: Sequence[Sample], stretches: list[Floats], window: int) -> Floats:
    """Samples x frequencies, from evenly spaced regions. It is NaN where a stretch is too short."""
    series = {}
    rows_by_width = defaultdict(list)
    for row, (sample, stretch) in enumerate(zip(samples, stretches, strict=True)):
        if len(stretch) >= window:
            present = np.flatnonzero(~sample.missing)
            regions = present[:: max(len(present) // REGIONS_PER_SPECTRUM, 1)]
            series[row] = stretch, regions
            rows_by_width[len(regions)].append(row)
    # Scans with equally many regions can be stacked, which is far quicker than one at a time.
    row_batches = [
        rows[batch]
        for rows in rows_by_width.values()
        for batch in batches(len(rows), SPECTRA_PER_TASK)
    ]
    tasks = (([series[row] for row in rows], window) for rows in row_batches)
    power = np.full((len(samples), window // 2 + 1), np.nan)
    for rows, batch_power in zip(row_batches, run_tasks(_relative_power, tasks), strict=True):
        power[rows] = batch_power
    return power


def _relative_power(series: list[tuple[Floats, Indices]], window: int) -> Floats:
    """For each stretch, these regions' mean spectrum in its first and last window.

    Each region's spectrum is scaled to average 1.
    """
    ends = [(run[:window, regions].T, run[-window:, regions].T) for run, regions in series]
    windows = np.array(ends, float)  # scans x 2 x regions x volumes
    windows -= windows.mean(axis=-1, keepdims=True)
    transformed = np.fft.rfft(_without_shared_signals(windows) * np.hanning(window))
    power = (transformed.real**2 + transformed.imag**2).sum(axis=1)
    relative = power / np.maximum(power.mean(axis=-1, keepdims=True), 1e-300)
    return np.asarray(relative.mean(axis=1))


def _without_shared_signals(windows: Floats) -> Floats:
    """Stacked windows of regions x volumes, less their leading principal components.

    A task adds a few time courses to many regions, whereas a filter also shapes all that is left.
    Drift keeps its share of the variance, since it shows whether a scan was detrended.
    """
    n_regions, n_volumes = windows.shape[-2:]
    trends = np.linalg.qr(np.vander(np.linspace(-1, 1, n_volumes), DRIFT_DEGREE + 1)).Q
    drift = windows @ trends @ trends.T
    signals = windows - drift
    sizes = _norms(signals)
    signals /= sizes
    n_shared = min(SHARED_SIGNALS, n_regions // 3)
    loadings = np.linalg.eigh(signals @ signals.mT).eigenvectors[..., n_regions - n_shared :]
    residuals = signals - loadings @ (loadings.mT @ signals)
    return np.asarray(drift + residuals * (sizes / _norms(residuals)))


def _norms(windows: Floats) -> Floats:
    return np.asarray(np.maximum(np.sqrt(np.vecdot(windows, windows)), 1e-30)[..., None])


def _longest_stretch(sample: Sample) -> Floats:
    """The longest series of consecutive volumes, none of them censored."""
    first_run_span = sample.kept[0][-1] - sample.kept[0][0] + 1
    if len(sample.runs) == 1 and first_run_span <= sample.n_volumes:
        return sample.runs[0]
    stretches = (
        stretch
        for run, kept in zip(sample.runs, sample.kept, strict=True)
        for stretch in np.split(run, np.flatnonzero(np.diff(kept) > 1) + 1)
    )
    return max(stretches, key=len)
