"""One way from scans to networks: an atlas, a denoising and a method."""

from typing import NamedTuple

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.study import Study


class Specification(NamedTuple):
    method: str
    atlas: str  # its entry in `Study.atlases`, which has one for each atlas and denoising
    atlas_name: str
    denoising: str | None  # None where the series came denoised, and no name chose them
    name: str  # of its row in the results


def specifications(study: Study, analysis: Analysis) -> list[Specification]:
    """A name is the method's, then the atlas and denoising if there are several: `pc@AAL90@36p`."""
    if not study.atlases:  # the images have yet to be read
        return [Specification(method, "", "", None, method) for method in analysis.run_methods]
    has_several_atlases = len({each.record["name"] for each in study.atlases.values()}) > 1
    has_several_denoisings = len({each.denoising for each in study.atlases.values()}) > 1
    found = []
    for key, series in study.atlases.items():
        atlas, denoising = series.record["name"], series.denoising
        suffix = f"@{atlas}" if has_several_atlases else ""
        if has_several_denoisings:
            suffix += f"@{denoising}"
        for method in analysis.run_methods:
            found.append(Specification(method, key, atlas, denoising, method + suffix))
    return found
