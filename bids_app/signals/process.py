"""From an image or a table of series to a clean run.

Both functions raise `DataError` for a file that cannot be used, and `Excluded` for a run that is
past a limit. `tr` is the repetition time that the dataset states, if it does. `censoring` is that
of the pipeline that denoised the scan.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isclose
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import csr_array

from bids_app.errors import Excluded
from bids_app.records.arrays import Floats, Indices
from bids_app.records.censoring import Censoring, spread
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
    censoring: Censoring | None = None,
    readings: Readings | None = None,
) -> list[Run]:
    """Read an image once, and give a clean run for each atlas's `weights`.

    Calls that differ only in their denoising share their `readings`, so as not to read it again.
    """
    # Tables of series need none of the imaging libraries, which are slow to import.
    from bids_app.signals.dense import DenseSeries
    from bids_app.signals.images import BoldImage
    from bids_app.signals.reading import read_regions

    image = DenseSeries.open(scan.path) if scan.is_dense else BoldImage.open(scan.path)
    n_volumes = image.n_volumes
    volumes: Indices = np.arange(n_volumes)
    if censoring:
        volumes = censoring.volumes_in(scan.path, n_volumes)
        n_volumes = censoring.n_volumes
    seconds = signal.tr or tr or image.tr
    plan = plan_run(scan, n_volumes, signal, limits, seconds, confounds, censoring)
    kept_in_file = np.searchsorted(volumes, plan.kept)
    readings = {} if readings is None else readings
    key = (*atlases, plan.kept.tobytes())  # the volumes that are kept decide which voxels count
    if key not in readings:
        readings[key] = read_regions(scan, image, atlases, kept_in_file, signal.smoothing_fwhm)
    reading = readings[key]
    runs = []
    for series, coverage in zip(reading.series, reading.coverage, strict=True):
        every_volume = spread(series, volumes, n_volumes)
        run = _where_covered(plan, every_volume, coverage, limits.min_coverage)
        run = replace(
            run,
            raw=None if scan.denoised else run.raw,
            mean_image=reading.mean_image,
            grid=reading.grid,
            notices=_notices(signal.tr, tr, confounds, censoring),
            faults=reading.faults | run.faults,
        )
        runs.append(run)
    return runs


def process_series(
    scan: Scan,
    values: Floats,
    signal: SignalOptions,
    limits: ExclusionOptions,
    *,
    tr: float | None = None,
    confounds: Confounds | None = None,
    censoring: Censoring | None = None,
) -> Run:
    """Take whichever steps the series lack, and apply whichever limits can be judged.

    In a series that came denoised, a row of NaN is a censored volume.
    """
    if censoring:
        values = spread(values, censoring.volumes_in(scan.path, len(values)), censoring.n_volumes)
    blank = np.all(np.isnan(values), axis=1) if scan.denoised else None
    plan = plan_run(scan, len(values), signal, limits, signal.tr or tr, confounds, censoring, blank)
    run = replace(_carry_out(plan, values), notices=_notices(signal.tr, tr, confounds, censoring))
    return run if scan.denoised else replace(run, raw=values)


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


def _notices(
    typed_tr: float | None, stated_tr: float | None, *sources: Confounds | Censoring | None
) -> tuple[str, ...]:
    notices = [notice for source in sources if source for notice in source.notices]
    if typed_tr and stated_tr and not isclose(typed_tr, stated_tr, rel_tol=1e-3):
        notices.append(f"--tr {typed_tr:g} was used where the dataset gives {stated_tr:g} s.")
    return tuple(notices)
