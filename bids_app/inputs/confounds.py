"""A scan's repetition time and nuisance signals, under the names that fMRIPrep uses today."""

import re
from pathlib import Path

import pandas as pd

from bids_app.errors import DataError
from bids_app.formats.tables import lookup, read_json
from bids_app.inputs import sidecars
from bids_app.inputs.layouts import abcd, conn_files, cpac, dparsf_confounds, fmriprep, xcp_d
from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.confounds import Confounds
from bids_app.records.motion import MOTION
from bids_app.records.scan import Scan

# The columns that fMRIPrep renamed in version 1.2.
RENAMED_COLUMNS = dict(zip(("X", "Y", "Z", "RotX", "RotY", "RotZ"), MOTION, strict=True)) | {
    "CSF": "csf",
    "WhiteMatter": "white_matter",
    "GlobalSignal": "global_signal",
    "FramewiseDisplacement": "framewise_displacement",
    "stdDVARS": "std_dvars",
    "non-stdDVARS": "dvars",
    "aCompCor": "a_comp_cor_",
    "tCompCor": "t_comp_cor_",
    "Cosine": "cosine",
    "NonSteadyStateOutlier": "non_steady_state_outlier",
    "AROMAAggrComp": "aroma_motion_",
}


def read_repetition_time(scan: Scan) -> float | None:
    """The repetition time in seconds, from the project's records or else the nearest sidecar."""
    if scan.tr:
        return sidecars.check_repetition_time(scan.tr, scan.path)
    table = next((path for path in scan.companions if path.name == "TRInfo.tsv"), None)
    if table:
        seconds = dparsf_confounds.repetition_time(table, scan)
        if seconds is not None:
            return sidecars.check_repetition_time(seconds, table)
    return sidecars.repetition_time(scan)


def read_confounds(scan: Scan) -> Confounds | None:
    """The scan's nuisance signals, or None if its pipeline saved none."""
    if conn_files.SERIES.fullmatch(scan.path.name):
        return conn_files.read_motion(scan.path)
    if cpac.wrote(scan):
        return cpac.read_motion(scan)
    if abcd.SIGNATURE.search(scan.path.name):
        return abcd.read_motion(scan)
    for path in scan.companions:
        if fmriprep.CONFOUNDS.search(path.name):
            return _read_fmriprep_confounds(path, scan)
        if xcp_d.MOTION.search(path.name):
            return xcp_d.read_motion(path)
    return dparsf_confounds.read_confounds(scan) if scan.layout == "dparsf" else None


def _read_fmriprep_confounds(path: Path, scan: Scan) -> Confounds:
    grid = read_text_grid(path)
    if grid.header is None:
        raise DataError(f"{path} has no header to name its confounds. Copy it from fMRIPrep again.")
    names = [_current_name(name) for name in grid.header]
    if len(set(names)) < len(names):
        raise DataError(f"{path} has two columns with the same name. Copy it from fMRIPrep again.")
    masks = _compcor_masks(names, path.with_suffix(".json"), scan)
    return Confounds(path, pd.DataFrame(grid.values, columns=names), masks)


def _current_name(column: str) -> str:
    stem = column.rstrip("0123456789")
    number = column[len(stem) :]
    return RENAMED_COLUMNS.get(stem, stem) + number


def _compcor_masks(columns: list[str], sidecar: Path, scan: Scan) -> dict[str, str]:
    """The mask that each anatomical CompCor component was taken from, where that is known."""
    components = [name for name in columns if re.fullmatch(r"[acw]_comp_cor_\d+", name)]
    if sidecar in scan.companions:
        metadata = read_json(sidecar)
        masks = {name: lookup(metadata, name, "Mask") for name in components}
        return {name: str(mask) for name, mask in masks.items() if mask}
    # Before it wrote sidecars, fMRIPrep kept six components of the combined mask. If there are
    # more, the sidecar has been lost.
    return dict.fromkeys(components, "combined") if len(components) <= 6 else {}
