"""How a result came about, as JSON values: what the reports and the methods text are told.

Every key is optional. What does not apply is left out; nothing is null.
"""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal, TypedDict

from bids_app import __version__

LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "nibabel")


class InputRecord(TypedDict, total=False):
    format: str  # fmriprep, dparsf, timeseries or matrices
    path: str
    stage: str  # DPARSF's
    space: str
    pipeline: str  # as the dataset names it, with any version
    data: str  # `denoised images`, if the format is timeseries but they were not tables


class AtlasRecord(TypedDict, total=False):
    name: str
    citation: str
    regions: int


class SignalRecord(TypedDict, total=False):
    """The cleaning that took effect, rather than what was asked for."""

    denoise: str  # the preset
    confounds: str  # in words
    detrend: bool
    band_pass: list[float]  # Hz; an edge of 0 is off
    dummy_scans: int | Literal["auto"]
    fd_thresh: float  # mm
    smoothing_fwhm: float  # mm


class ColumnRecord(TypedDict, total=False):
    """What the labels' BIDS sidecar says of a column."""

    long_name: str
    units: str
    levels: dict[str, str]  # each code's name, by its `same_value`


class LabelsRecord(TypedDict, total=False):
    source: str
    site_column: str
    motion_column: str
    group_column: str
    likely_site_columns: list[str]  # where none was named
    one_person_per_file: bool  # assumed, as the labels do not say whose each file is
    columns: dict[str, ColumnRecord]  # those that were used, by their names as typed


class NetworkRecord(TypedDict, total=False):
    title: str
    citation: str
    parameters: Mapping[str, float]


class Provenance(TypedDict, total=False):
    command: str
    analysis: str  # the name of its folder
    date: str
    versions: dict[str, str]  # by package
    timings: dict[str, float]  # seconds, by stage
    input: InputRecord
    atlas: AtlasRecord
    atlases: list[AtlasRecord]  # all of them, where there are several
    signal: SignalRecord
    exclusion: dict[str, float]  # the limits that took effect, by option (`max_mean_fd`)
    labels: LabelsRecord
    networks: list[NetworkRecord]  # those that the participant level wrote
    not_applied: list[str]  # options, each with the reason
    notices: list[str]  # sentences


def software_and_date() -> Provenance:
    versions = {"fbnclass": __version__, "python": platform.python_version()}
    return {
        "date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "versions": versions | {name: version(name) for name in LIBRARIES},
    }
