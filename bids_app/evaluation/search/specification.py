"""One way from scans to networks: an atlas, a denoising and a method."""

from collections.abc import Sequence
from typing import NamedTuple

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.study import Study


class Specification(NamedTuple):
    method: str
    atlas: str
    denoising: str | None  # None where the series came denoised
    name: str  # of its row in the results


def specifications(atlases: Sequence[str], study: Study, analysis: Analysis) -> list[Specification]:
    """A name is the method's, with the atlas after it where there are several: `pc@AAL116`."""
    denoising = study.origin.about.get("signal", {}).get("denoise")
    several = len(atlases) > 1
    return [
        Specification(method, atlas, denoising, f"{method}@{atlas}" if several else method)
        for atlas in atlases
        for method in analysis.run_methods
    ]
