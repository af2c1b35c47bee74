"""Asks a scan's pipeline which volumes it censored."""

from bids_app.inputs.layouts import abcd, cpac, halfpipe, xcp_d
from bids_app.records.censoring import Censoring
from bids_app.records.confounds import Confounds
from bids_app.records.scan import Scan


def read_censoring(scan: Scan, confounds: Confounds | None, fd_thresh: float) -> Censoring | None:
    """None if the pipeline censored nothing, or does not say. It serves tables and images alike."""
    if not scan.denoised:
        return None
    if halfpipe.SIGNATURE.search(scan.path.name):
        return halfpipe.read_censoring(scan, confounds, fd_thresh)
    if cpac.wrote(scan):
        return cpac.read_censoring(scan, confounds, fd_thresh)
    if abcd.SIGNATURE.search(scan.path.name) or abcd.mask_file(scan):
        return abcd.read_censoring(scan, confounds, fd_thresh)
    return xcp_d.read_outliers(scan)
