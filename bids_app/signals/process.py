"""From an image or a table of series to a clean run.

Both functions raise `DataError` for a file that cannot be used, and `Excluded` for a run that is
past a limit. `tr` is the repetition time that the dataset states, if it does.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import isclose

import numpy as np
from scipy.sparse import csr_array, vstack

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

UNNAMED_SPACE = "MNI"  # as SPM, and so DPARSF, has it


def process_image(
    scan: Scan,
    atlases: Sequence[Callable[[Grid | Grayordinates], csr_array]],
    signal: SignalOptions,
    limits: ExclusionOptions,
    *,
    tr: float | None = None,
    confounds: Confounds | None = None,
    uncensored: Callable[[int], Indices | None] = lambda volumes: None,
) -> list[Run]:
    """Read an image once, and give a clean run for each atlas's `weights`.

    `uncensored`, told how many volumes a finished image has, gives those that its pipeline kept.
    """
    # Tables of series need none of the imaging libraries, which are slow to import.
    from bids_app.signals.dense import DenseSeries
    from bids_app.signals.extraction import extract
    from bids_app.signals.images import BoldImage, read_mask
    from bids_app.signals.placement import placement_faults

    image = DenseSeries.open(scan.path) if scan.is_dense else BoldImage.open(scan.path)
    kept = uncensored(image.n_volumes)
    count = image.n_volumes if kept is None else len(kept)
    plan = plan_run(scan, count, signal, limits, signal.tr or tr or image.tr, confounds)
    if kept is not None and count < image.n_volumes:  # it holds the others too, interpolated
        plan = replace(plan, kept=kept, n_volumes=image.n_volumes)
    if isinstance(image, DenseSeries):
        grid, parts = None, [weights(image.grid) for weights in atlases]
        found = image.extract(csr_array(vstack(parts)), plan.kept)
        faults = {}
    else:
        grid = replace(image.grid, space=scan.keys.get("space", UNNAMED_SPACE))
        parts = [weights(grid) for weights in atlases]
        mask = read_mask(scan.mask, grid) if scan.mask else None
        joined = csr_array(vstack(parts))
        found = extract(image, joined, mask=mask, kept=plan.kept, fwhm=signal.smoothing_fwhm)
        faults = placement_faults(found.mean_image, mask, joined, grid)
    ends = np.cumsum([part.shape[0] for part in parts])[:-1]
    regions = zip(np.hsplit(found.series, ends), np.split(found.coverage, ends), strict=True)
    runs = (_where_covered(plan, series, share, limits.min_coverage) for series, share in regions)
    notices = _overridden(signal.tr, tr)
    runs = (replace(run, mean_image=found.mean_image, grid=grid, notices=notices) for run in runs)
    return [_renumbered(replace(run, faults=faults | run.faults), kept) for run in runs]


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
