"""How head motion is named, measured and limited."""

import numpy as np

from bids_app.errors import Excluded
from bids_app.records.arrays import Floats

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")  # mm, then radians
HEAD_RADIUS = 50  # mm; it turns a rotation into a displacement (Power et al. 2012)
MAX_MEAN_FD = 0.5  # mm; the default limit


def displacement(parameters: Floats) -> Floats:
    """Power's framewise displacement in mm, from volumes x MOTION. The first volume has none."""
    steps = np.abs(np.diff(parameters, axis=0, prepend=np.nan))
    return np.asarray(steps[:, :3].sum(axis=1) + HEAD_RADIUS * steps[:, 3:].sum(axis=1))


def check_mean_fd(mean_fd: float, limit: float) -> None:
    """Exclude a scan that moved too much. A limit of 0 is off, and unknown motion passes."""
    if limit and mean_fd > limit:
        raise Excluded(
            f"Mean framewise displacement is {mean_fd:.3g} mm, above --max-mean-fd {limit:g}. "
            "Raise that limit to keep the run.",
            kind="mean_fd",
        )
