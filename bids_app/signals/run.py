"""One run's clean series, and the record of what was done to it."""

from dataclasses import dataclass, field
from typing import TypedDict, cast

import numpy as np

from bids_app.records.arrays import Floats
from bids_app.records.faults import Faults
from bids_app.records.grid import Grid
from bids_app.signals.denoising import FILTER_ORDER
from bids_app.signals.plan import Plan

FIGURES = {
    "volumes": "Volumes kept",
    "seconds": "Time kept (s)",
    "dummy_scans": "Dummy scans",
    "censored_volumes": "Volumes censored",
    "dof": "Degrees of freedom",
    "mean_fd": "Mean framewise displacement (mm)",
    "max_fd": "Largest framewise displacement (mm)",
    "max_translation": "Largest translation (mm)",
    "max_rotation": "Largest rotation (degrees)",
    "mean_coverage": "Mean coverage of regions",
}


class Metadata(TypedDict, total=False):
    """For the sidecar. Volumes count from 0, and the censored ones include the dummy scans."""

    RepetitionTime: float
    Denoising: str
    Detrended: bool
    SoftwareFilters: dict[str, dict[str, float]]
    SmoothingFWHM: float
    Confounds: list[str]
    DummyScans: float
    FramewiseDisplacementThreshold: float
    CensoredVolumes: list[int]
    DegreesOfFreedom: float
    Quality: dict[str, float]
    Faults: Faults


@dataclass(frozen=True, eq=False)
class Run(Plan):
    """A plan, carried out."""

    series: Floats  # kept volumes x regions; a missing region is NaN
    raw: Floats | None = None  # all volumes x regions, before cleaning
    coverage: Floats | None = None
    mean_image: Floats | None = None
    grid: Grid | None = None
    notices: tuple[str, ...] = ()
    faults: Faults = field(default_factory=dict)

    @property
    def metadata(self) -> Metadata:
        filters = None
        if self.band and "filter" in self.steps:
            edges = {"HighPassCutoff": self.band.low, "LowPassCutoff": self.band.top}
            filters = {"Butterworth": {"Order": FILTER_ORDER, "ZeroPhase": True, **edges}}
        entries = {
            "RepetitionTime": self.tr,
            "Denoising": self.signal.get("denoise"),
            "Detrended": self.signal.get("detrend"),
            "SoftwareFilters": filters,
            "SmoothingFWHM": self.signal.get("smoothing_fwhm"),
            "Confounds": list(self.regressors.columns),
            "DummyScans": self.quality.get("dummy_scans"),
            "FramewiseDisplacementThreshold": self.signal.get("fd_thresh"),
            "CensoredVolumes": np.delete(np.arange(self.n_volumes), self.kept).tolist(),
            "DegreesOfFreedom": self.quality.get("dof"),
            "Quality": self.quality,
            "Faults": self.faults,
        }
        return cast(Metadata, {key: value for key, value in entries.items() if value is not None})

    @property
    def facts(self) -> dict[str, str | float]:
        """For people to read."""
        facts: dict[str, str | float] = {"Repetition time (s)": self.tr} if self.tr else {}
        for name, words in FIGURES.items():
            if name in self.quality:
                facts[words] = round(self.quality[name], 3)
        facts["Regions missing"] = int(np.isnan(self.series).any(axis=0).sum())
        if "confounds" in self.signal:
            facts["Confounds"] = f"{self.signal['confounds']} ({self.regressors.shape[1]} in all)"
        return facts
