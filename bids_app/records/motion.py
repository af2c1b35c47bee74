"""How head motion is named, measured and limited."""

from bids_app.errors import Excluded

MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")  # mm, then radians
HEAD_RADIUS = 50  # mm; it turns a rotation into a displacement (Power et al. 2012)
MAX_MEAN_FD = 0.5  # mm; the default limit


def check_mean_fd(mean_fd: float, limit: float) -> None:
    """Exclude a scan that moved too much. A limit of 0 is off, and unknown motion passes."""
    if limit and mean_fd > limit:
        raise Excluded(
            f"Mean framewise displacement is {mean_fd:.3g} mm, above --max-mean-fd {limit:g}. "
            "Raise that limit to keep the run.",
            kind="mean_fd",
        )
