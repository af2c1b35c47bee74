"""What a table of confounds says of head motion and of the scanner's warm-up."""

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.records.confounds import displacement
from bids_app.records.motion import MOTION


def count_dummy_scans(table: pd.DataFrame) -> int:
    """How many volumes fMRIPrep found to precede the steady state."""
    flagged = np.flatnonzero((table.filter(like="non_steady_state_outlier") > 0).any(axis=1))
    return int(flagged[-1]) + 1 if len(flagged) else 0


def framewise_displacement(table: pd.DataFrame) -> Floats | None:
    """Power's, in mm, for each volume; NaN where it is not defined."""
    if "framewise_displacement" in table and table["framewise_displacement"].notna().any():
        return table["framewise_displacement"].to_numpy(float)
    if (parameters := _parameters(table)) is None:
        return None
    return displacement(parameters)


def motion_figures(table: pd.DataFrame, fd: Floats | None, dummies: int) -> dict[str, float]:
    """Over the volumes after the dummy scans; translation and rotation count from the first."""
    figures: dict[str, float] = {}
    # The first volume has no displacement: fMRIPrep writes n/a there, and DPARSF 0.
    steps = np.empty(0) if fd is None else fd[max(dummies, 1) :]
    if len(steps := steps[np.isfinite(steps)]):
        figures |= {"mean_fd": float(steps.mean()), "max_fd": float(steps.max())}
    if (parameters := _parameters(table.iloc[dummies:])) is not None:
        known = parameters[np.isfinite(parameters).all(axis=1)]
        furthest = np.abs(known - known[0]).max(axis=0)
        figures["max_translation"] = float(furthest[:3].max())
        figures["max_rotation"] = float(np.degrees(furthest[3:].max()))
    return figures


def _parameters(table: pd.DataFrame) -> Floats | None:
    parameters = table.reindex(columns=list(MOTION)).to_numpy(float)
    return parameters if np.isfinite(parameters).all(axis=1).any() else None
