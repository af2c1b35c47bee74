"""Cleans series in the order that keeps artefacts out.

Interpolate, detrend, filter signals and confounds alike, censor, regress. Filtering before the
interpolation would spread a spike into its neighbours (Carp 2013), and regressing unfiltered
confounds would put the stop band back (Hallquist et al. 2013).
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bids_app.records.arrays import Floats, Indices, Mask

FILTER_ORDER = 5
FILTER_PADDING = 3  # times the filter's length
ROUNDING_NOISE = 1e-10  # of a column's size


@dataclass(frozen=True)
class Band:
    """The frequencies to keep, in Hz, for volumes `tr` seconds apart."""

    low: float
    high: float
    tr: float

    @property
    def nyquist(self) -> float:
        return 0.5 / self.tr

    @property
    def top(self) -> float:
        return min(self.high or self.nyquist, self.nyquist)

    @property
    def share(self) -> float:
        """Of the degrees of freedom, how many pass."""
        return (self.top - self.low) / self.nyquist

    def filter(self, series: Floats) -> Floats:
        """Butterworth, forwards and backwards so that nothing is delayed."""
        from scipy.signal import sosfiltfilt

        if self.share == 1:
            return series
        length = FILTER_ORDER * (bool(self.low) + (self.top < self.nyquist)) + 1
        padding = min(FILTER_PADDING * length, len(series) - 1)
        return np.asarray(sosfiltfilt(_butterworth(self), series, axis=0, padlen=padding))


@lru_cache
def _butterworth(band: Band) -> Floats:
    """Second-order sections. Designing them takes longer than filtering a run."""
    from scipy.signal import butter

    fs = 1 / band.tr
    if not band.low:
        return butter(FILTER_ORDER, band.top, "lowpass", output="sos", fs=fs)
    if band.top == band.nyquist:
        return butter(FILTER_ORDER, band.low, "highpass", output="sos", fs=fs)
    return butter(FILTER_ORDER, (band.low, band.top), "bandpass", output="sos", fs=fs)


def denoise(
    series: Floats,
    kept: Indices,
    confounds: Floats,
    band: Band | None,
    *,
    detrended: bool = False,
    filtered: bool = False,
) -> Floats:
    """The kept volumes, cleaned and centred. A region with nothing left in it is NaN.

    Only the kept rows of `series` and `confounds` are read. Where the series were `detrended` or
    `filtered` already, that step goes to the confounds alone.
    """
    usable = np.isfinite(series[kept]).all(axis=0)
    signals = np.where(usable, series[kept], 0)
    cleaned = _prepared(signals, kept, not detrended, None if filtered else band)
    if confounds.size:
        nuisance = _prepared(confounds[kept], kept, True, band)
        basis = _basis(nuisance[:, _has_signal(nuisance, confounds[kept])])
        cleaned -= basis @ (basis.T @ cleaned)
    return np.where(_has_signal(cleaned, signals), cleaned, np.nan)


def _prepared(rows: Floats, kept: Indices, detrend: bool, band: Band | None) -> Floats:
    # Censored volumes at either end are left off, never extrapolated.
    times = np.arange(kept[0], kept[-1] + 1)
    # A straight line across a gap: a spline overshoots, and the filter would spread that.
    position = np.interp(times, kept, np.arange(len(kept)))
    before, after = rows[np.floor(position).astype(int)], rows[np.ceil(position).astype(int)]
    whole = before + (position % 1)[:, None] * (after - before)
    whole -= whole.mean(axis=0)
    if detrend:
        ramp = times - times.mean()
        whole -= np.outer(ramp, ramp @ whole / (ramp @ ramp))
    censored = (band.filter(whole) if band else whole)[kept - kept[0]]
    return np.asarray(censored - censored.mean(axis=0))


def _has_signal(cleaned: Floats, original: Floats) -> Mask:
    return np.asarray(np.abs(cleaned).max(axis=0) > ROUNDING_NOISE * np.abs(original).max(axis=0))


def _basis(columns: Floats) -> Floats:
    """Orthonormal columns with the same span, so that repeated confounds do no harm."""
    vectors, sizes, _ = np.linalg.svd(columns / np.linalg.norm(columns, axis=0), False)
    return np.asarray(vectors[:, sizes > ROUNDING_NOISE])
