"""Asks a scan's pipeline which volumes it censored."""

from bids_app.inputs.layouts import xcp_d
from bids_app.records.censoring import Censoring
from bids_app.records.confounds import Confounds
from bids_app.records.scan import Scan


def read_censoring(scan: Scan, confounds: Confounds | None, fd_thresh: float) -> Censoring | None:
    """None if the pipeline censored nothing, or does not say. It serves tables and images alike."""
    if not scan.denoised:
        return None
    return xcp_d.read_outliers(scan)
