"""Decides what will be done to a run, from its confounds alone, before any voxel is read."""

from dataclasses import dataclass
from typing import cast

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.censoring import Censoring
from bids_app.records.confounds import Confounds
from bids_app.records.provenance import SignalRecord
from bids_app.records.scan import STEPS, Scan
from bids_app.signals.denoising import Band
from bids_app.signals.exclusion import apply_limits
from bids_app.signals.motion import count_dummy_scans, framewise_displacement, motion_figures
from bids_app.signals.options import PRESETS, ExclusionOptions, SignalOptions
from bids_app.signals.regressors import regressors

_NOTHING = pd.DataFrame()


@dataclass(frozen=True, eq=False)
class Plan:
    tr: float | None
    n_volumes: int  # before any was dropped
    kept: Indices
    fd: Floats | None
    steps: frozenset[str]  # of STEPS, those still to take
    band: Band | None
    regressors: pd.DataFrame
    quality: dict[str, float]
    signal: SignalRecord  # the options that take effect
    not_applied: dict[str, str]  # those that cannot, and why


def plan_run(
    scan: Scan,
    n_volumes: int,
    signal: SignalOptions,
    limits: ExclusionOptions,
    tr: float | None,
    confounds: Confounds | None,
    censoring: Censoring | None = None,
    blank: Mask | None = None,
) -> Plan:
    """Raises `Excluded` if the run is past a limit.

    A run that came denoised loses the volumes of its pipeline's `censoring`, and any `blank` ones.
    """
    ready = scan.denoised
    steps = frozenset() if signal.preset == "none" else STEPS - scan.done
    table = _NOTHING if confounds is None else confounds.table
    # A finished stage may have been scrubbed, and then no longer matches its motion file.
    if confounds is not None and len(table) != n_volumes and not ready:
        raise DataError(
            f"{confounds.path} has {len(table)} rows, but {scan.path.name} has {n_volumes} "
            "volumes. They must come from the same preprocessing of the same run."
        )
    # Even an empty table takes pandas a millisecond, as long as the rest of a ready-made scan.
    fd = framewise_displacement(table) if confounds else None
    flagged = count_dummy_scans(table) if confounds else 0
    asked = flagged if signal.dummy_scans == "auto" else signal.dummy_scans
    dummies = 0 if ready else min(asked, n_volumes)
    if censoring:
        dummies = censoring.dummy_scans
    quality = motion_figures(table, fd, dummies) if confounds else {}

    kept = censoring.kept if censoring else np.arange(dummies, n_volumes)
    if blank is not None:
        kept = kept[~blank[kept]]
    if censoring:
        quality["censored_volumes"] = n_volumes - dummies - len(kept)
        if censoring.mean_fd is not None:
            quality.setdefault("mean_fd", censoring.mean_fd)
    if not ready:
        quality["dummy_scans"] = dummies
    if steps and signal.fd_thresh and fd is not None:
        kept = kept[~(fd[kept] > signal.fd_thresh)]
        quality["censored_volumes"] = n_volumes - dummies - len(kept)
    quality["volumes"] = len(kept)
    if tr:
        quality["seconds"] = round(len(kept) * tr, 6)
    apply_limits(quality, limits)

    band = _band(scan, signal, tr) if steps & {"filter", "regress"} else None
    design = _NOTHING
    if "regress" in steps:
        if confounds is None:
            raise DataError(
                f"{scan.path} has no confounds, which --denoise {signal.preset} needs. Put them "
                "back in the dataset, or use --denoise none."
            )
        design = regressors(confounds, signal.preset, kept, signal.band_pass[0])
    if not ready:
        quality["regressors"] = design.shape[1]
        # The same as 2 x bandwidth x seconds kept, less the regressors.
        quality["dof"] = round((band.share if band else 1) * len(kept) - design.shape[1], 6)
        apply_limits(quality, limits)

    skipped = _not_applied(scan, signal, quality, band)
    applied = _applied(scan, signal, confounds, steps, band, skipped)
    if censoring and censoring.fd_thresh:
        skipped.pop("fd_thresh", None)
        applied["fd_thresh"] = censoring.fd_thresh
    return Plan(
        tr=tr,
        n_volumes=n_volumes,
        kept=kept,
        fd=fd if len(table) == n_volumes else None,
        steps=steps,
        band=band,
        regressors=design,
        quality=quality,
        signal=applied,
        not_applied=skipped,
    )


def _band(scan: Scan, signal: SignalOptions, tr: float | None) -> Band | None:
    if not any(signal.band_pass):
        return None
    if tr is None:
        raise DataError(
            f"The repetition time of {scan.path} is not known, and the filter needs it: no sidecar "
            "gives it, and a header's 0, 1 or value in the wrong unit is not trusted. Give --tr."
        )
    band = Band(*signal.band_pass, tr)
    if band.low >= band.nyquist:
        raise DataError(
            f"{scan.path} holds nothing above {band.nyquist:.3g} Hz, since its repetition time is "
            f"{tr:g} s, but --band-pass starts at {band.low:g} Hz. Lower it, or check --tr."
        )
    return band


def _not_applied(
    scan: Scan, signal: SignalOptions, quality: dict[str, float], band: Band | None
) -> dict[str, str]:
    ready, off = scan.denoised, signal.preset == "none"
    rules = [
        (ready, "the data are already denoised", "band_pass dummy_scans fd_thresh"),
        (off, "--denoise none neither filters nor censors", "band_pass fd_thresh"),
        ("regress" in scan.done and not off, "the data are already denoised", "denoise"),
        ("filter" in scan.done and not band, "the data are already filtered", "band_pass"),
        ("mean_fd" not in quality, "no motion figures", "fd_thresh"),
        (scan.kind != "image", "the input is not images", "smoothing_fwhm"),
        (scan.is_dense, "CIFTI series are not smoothed", "smoothing_fwhm"),
    ]
    # Where several rules hold, the first gives the reason.
    why = {name: reason for holds, reason, names in rules[::-1] if holds for name in names.split()}
    turned_off = (0, (0, 0), [0, 0])
    return {name: reason for name, reason in why.items() if getattr(signal, name) not in turned_off}


def _applied(
    scan: Scan,
    signal: SignalOptions,
    confounds: Confounds | None,
    steps: frozenset[str],
    band: Band | None,
    skipped: dict[str, str],
) -> SignalRecord:
    regressed = "regress" in steps
    # Only fMRIPrep looks for the volumes before the steady state.
    looked = scan.layout == "fmriprep" and confounds is not None
    dummies = looked or signal.dummy_scans != "auto"
    # An upper edge beyond the Nyquist frequency filters nothing.
    edges = [band.low, band.high * (band.high < band.nyquist)] if band else []
    applied = {
        "denoise": (regressed or not scan.denoised) and signal.preset,
        "confounds": regressed and PRESETS[signal.preset].words,
        "detrend": "detrend" in steps,
        "band_pass": any(edges) and "filter" in steps and edges,
        "dummy_scans": dummies and signal.dummy_scans,
        "fd_thresh": signal.fd_thresh,
        "smoothing_fwhm": signal.smoothing_fwhm,
    }
    return cast(SignalRecord, {k: v for k, v in applied.items() if v and k not in skipped})
