"""From an image or a table of series to a clean run.

Both functions raise `DataError` for a file that cannot be used, and `Excluded` for a run that is
past a limit. `tr` is the repetition time that the dataset states, if it does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isclose
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from bids_app.errors import Excluded
from bids_app.records.arrays import Floats, Indices
from bids_app.records.confounds import Confounds
from bids_app.records.faults import frozen_faults
from bids_app.records.grid import Grayordinates, Grid
from bids_app.records.sample import Sample
from bids_app.records.scan import Scan
from bids_app.signals.denoising import denoise
from bids_app.signals.options import ExclusionOptions, SignalOptions
from bids_app.signals.plan import Plan, plan_run
from bids_app.signals.run import Run

if TYPE_CHECKING:
    from bids_app.signals.reading import Reading

Readings = dict[object, "Reading"]


def process_image(
    scan: Scan,
    atlases: Sequence[Callable[[Grid | Grayordinates], csr_array]],
    signal: SignalOptions,
    limits: ExclusionOptions,
    *,
    tr: float | None = None,
    confounds: Confounds | None = None,
    uncensored: Callable[[int], Indices | None] = lambda volumes: None,
    readings: Readings | None = None,
) -> list[Run]:
    """Read an image once, and give a clean run for each atlas's `weights`.

    `uncensored`, told how many volumes a finished image has, gives those that its pipeline kept.
    Calls that differ only in their denoising share their `readings`, so as not to read it again.
    """
    # Tables of series need none of the imaging libraries, which are slow to import.
    from bids_app.signals.dense import DenseSeries
    from bids_app.signals.images import BoldImage
    from bids_app.signals.reading import read_regions

    image = DenseSeries.open(scan.path) if scan.is_dense else BoldImage.open(scan.path)
    kept = uncensored(image.n_volumes)
    count = image.n_volumes if kept is None else len(kept)
    plan = plan_run(scan, count, signal, limits, signal.tr or tr or image.tr, confounds)
    if kept is not None and count < image.n_volumes:  # it holds the others too, interpolated
        plan = replace(plan, kept=kept, n_volumes=image.n_volumes)
    readings = {} if readings is None else readings
    key = (*atlases, plan.kept.tobytes())  # the volumes that are kept decide which voxels count
    if key not in readings:
        readings[key] = read_regions(scan, image, atlases, plan.kept, signal.smoothing_fwhm)
    reading = readings[key]
    runs = []
    for series, coverage in zip(reading.series, reading.coverage, strict=True):
        run = _where_covered(plan, series, coverage, limits.min_coverage)
        run = replace(
            run,
            mean_image=reading.mean_image,
            grid=reading.grid,
            notices=_overridden(signal.tr, tr),
            faults=reading.faults | run.faults,
        )
        runs.append(_renumbered(run, kept))
    return runs


def process_series(
    scan: Scan,
    values: Floats,
    signal: SignalOptions,
    limits: ExclusionOptions,
    *,
    tr: float | None = None,
    confounds: Confounds | None = None,
    kept: Indices | None = None,
) -> Run:
    """Take whichever steps the series lack, and apply whichever limits can be judged.

    `kept` gives the original numbers of the rows of a finished series that was censored.
    """
    plan = plan_run(scan, len(values), signal, limits, signal.tr or tr, confounds)
    run = replace(_carry_out(plan, values), notices=_overridden(signal.tr, tr))
    return _renumbered(run, kept) if scan.denoised else replace(run, raw=values)


def _renumbered(run: Run, kept: Indices | None) -> Run:
    """A finished series that came censored, with its volumes' original numbers."""
    if kept is None or kept[-1] < run.n_volumes:
        return run
    return replace(run, kept=kept, n_volumes=int(kept[-1]) + 1, fd=None, raw=None)


def _where_covered(plan: Plan, series: Floats, coverage: Floats, least: float) -> Run:
    covered = (coverage >= least) & (coverage > 0)
    if covered.sum() < 2:
        raise Excluded(
            f"Only {covered.sum()} of {len(covered)} regions hold signal in at least "
            f"{least:.0%} of their voxels. Check that the image, its mask and the "
            "atlas are in the same MNI space, or lower --min-coverage.",
            kind="regions",
        )
    raw = np.where(covered, series, np.nan)
    plan = replace(plan, quality=plan.quality | {"mean_coverage": float(coverage.mean())})
    return replace(_carry_out(plan, raw), raw=raw, coverage=coverage)


def _carry_out(plan: Plan, raw: Floats) -> Run:
    if plan.steps:
        series = denoise(
            raw,
            plan.kept,
            plan.regressors.to_numpy(float),
            plan.band,
            detrended="detrend" not in plan.steps,
            filtered="filter" not in plan.steps,
        )
    else:
        series = raw[plan.kept]
    present = ~Sample((series,), (plan.kept,)).missing
    if present.sum() < 2:
        raise Excluded(
            f"Only {present.sum()} of {len(present)} regions hold a signal: the others are "
            "constant or have missing values. Check this run's preprocessing.",
            kind="regions",
        )
    faults = frozen_faults(raw[plan.kept])  # cleaning would disguise a frozen stretch
    return Run(**vars(plan), series=np.where(present, series, np.nan), faults=faults)


def _overridden(typed: float | None, stated: float | None) -> tuple[str, ...]:
    if typed and stated and not isclose(typed, stated, rel_tol=1e-3):
        return (f"--tr {typed:g} was used where the dataset gives {stated:g} s.",)
    return ()
