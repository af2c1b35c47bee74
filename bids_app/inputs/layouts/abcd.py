"""ABCD-BIDS, from the DCAN Labs: CIFTI series of a task's joined runs, beside their motion mask.

The series hold every volume. The mask file lists those to censor at each threshold of framewise
displacement, from 0 to 0.5 mm in steps of 0.01.
"""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import DataError, InvalidDataset
from bids_app.formats.tables import fold, reading
from bids_app.inputs.found import contents
from bids_app.inputs.matlab import read_variables
from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.censoring import Censoring, unknown_censoring
from bids_app.records.confounds import Confounds, displacement
from bids_app.records.limits import MAX_TR
from bids_app.records.motion import MOTION
from bids_app.records.scan import Scan

SIGNATURE = re.compile(r"_bold_(atlas-[^_]+_)?desc-filtered_timeseries\.[dp]tseries\.nii$")
NOT_DENOISED = re.compile(r"_run-\d+_bold_timeseries\.dtseries\.nii$")
MASK = re.compile(r"_motion_mask\.mat$")
# The `desc-` of a run's motion, the best first. The masks rest on motion with breathing filtered.
MOTION_VERSIONS = ("_desc-filteredincludingFD", "_desc-filtered", "_desc-includingFD", "")
MOTION_COLUMNS = (
    ("x", "y", "z", "rotx", "roty", "rotz"),
    ("transxmm", "transymm", "transzmm", "rotxdegrees", "rotydegrees", "rotzdegrees"),
)
# By default, the pipeline replaces every volume above this by interpolation before it filters.
INTERPOLATED_ABOVE = 0.3  # mm


def without_raw_runs(files: Sequence[Path]) -> list[Path]:
    """The pipeline also saves each run as it was before denoising."""
    others = [path for path in files if not NOT_DENOISED.search(path.name)]
    if len(others) < len(files) and not any(path.suffix == ".nii" for path in others):
        raw = next(path for path in files if NOT_DENOISED.search(path.name))
        raise InvalidDataset(
            f"{raw} is a run that ABCD-BIDS has not yet denoised. Add the series that it has: "
            "*_desc-filtered_timeseries.ptseries.nii or .dtseries.nii."
        )
    return others


def motion_files(series: Path) -> list[Path]:
    """The motion of each run that these series join, in order, or an empty list."""
    if not SIGNATURE.search(series.name):
        return []
    task = re.escape(series.name.partition("_bold_")[0])
    names = contents(series.parent)
    for version in MOTION_VERSIONS:
        pattern = re.compile(rf"{task}_run-(\d+){version}_motion\.tsv")
        runs = {int(match[1]): match[0] for match in map(pattern.fullmatch, names) if match}
        paths = [series.parent / runs[number] for number in sorted(runs)]
        if paths and all(path.exists() for path in paths):
            return paths
    return []


def read_motion(scan: Scan) -> Confounds | None:
    paths = [path for path in scan.companions if path.name.endswith("_motion.tsv")]
    if not paths:
        return None
    return Confounds(paths[0], pd.concat(map(_read_run_motion, paths), ignore_index=True))


def _read_run_motion(path: Path) -> pd.DataFrame:
    """Three translations in mm and three rotations in degrees. Unless named, they come first."""
    grid = read_text_grid(path)
    values = grid.values
    header = [fold(name) for name in grid.header or ()]
    for names in MOTION_COLUMNS:
        if set(names) <= set(header):
            values = grid.values[:, [header.index(name) for name in names]]
    if values.shape[1] < len(MOTION):
        raise DataError(f"{path} lacks the 6 motion parameters. Copy it from ABCD-BIDS again.")
    parameters = np.hstack([values[:, :3], np.radians(values[:, 3:6])])
    # Each run was realigned on its own, so no movement may be measured from one run to the next.
    table = pd.DataFrame(parameters - parameters[0], columns=list(MOTION))
    return table.assign(framewise_displacement=displacement(parameters))


def mask_file(scan: Scan) -> Path | None:
    """There may be a second, `withoutliers`. Its masks of motion are the same."""
    return next((path for path in scan.companions if MASK.search(path.name)), None)


def read_censoring(scan: Scan, motion: Confounds | None, fd_thresh: float) -> Censoring | None:
    """The mask for --fd-thresh, but none so loose that it keeps interpolated volumes."""
    path = mask_file(scan)
    if path is None:
        if fd_thresh:
            raise unknown_censoring(scan.path, "its _motion_mask.mat is not beside it")
        return None
    with reading(path, "ABCD-BIDS's motion masks"):
        structs = read_variables(path, "motion_data")["motion_data"]  # one for each threshold
        masks = {round(float(mask["FD_threshold"]), 6): mask for mask in structs}
        limit = min(fd_thresh, INTERPOLATED_ABOVE)
        threshold = max(threshold for threshold in masks if threshold <= limit)
        censored = np.ravel(masks[threshold]["frame_removal"]) != 0
        tr = float(masks[threshold]["epi_TR"])
        loosest = max(masks)
        mean_fd = float(masks[loosest].get("remaining_frame_mean_FD", np.nan))
    notices = []
    if fd_thresh:
        notices.append(_threshold_notice(threshold, fd_thresh))
    else:
        censored = np.zeros_like(censored)
    uses_mean_fd = motion is None and np.isfinite(mean_fd)
    if uses_mean_fd:
        notices.append(
            f"Where a scan lacks its _motion.tsv files, its mean FD counts only the volumes that "
            f"its motion mask keeps at {loosest:g} mm, and so understates its motion."
        )
    return Censoring(
        path,
        censored,
        fd_thresh=threshold if fd_thresh else 0,
        notices=tuple(notices),
        tr=tr if 0 < tr <= MAX_TR else None,
        mean_fd=mean_fd if uses_mean_fd else None,
    )


def _threshold_notice(threshold: float, fd_thresh: float) -> str:
    notice = f"Volumes were censored by each scan's _motion_mask.mat, at {threshold:g} mm."
    if fd_thresh > INTERPOLATED_ABOVE:
        notice += (
            " ABCD-BIDS interpolates the volumes above that, so --fd-thresh can only lower it."
        )
    return notice
