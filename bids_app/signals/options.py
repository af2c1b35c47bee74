"""How series are cleaned and which runs are left out, as plain data."""

import re
from dataclasses import dataclass
from math import inf, isfinite
from typing import Literal

from bids_app.errors import UsageError
from bids_app.records.limits import MAX_TR
from bids_app.records.motion import MAX_MEAN_FD, MOTION

TISSUE = ("white_matter", "csf")
GLOBAL = ("global_signal",)
MAX_FWHM = 20.0


@dataclass(frozen=True)
class Preset:
    """The confounds to regress out, by their fMRIPrep names."""

    words: str
    signals: tuple[str, ...] = ()
    derivatives: tuple[str, ...] = ()  # the signals whose backward differences join too
    squares: tuple[str, ...] = ()  # and those whose squares and squared differences do
    compcor: bool = False


# Expansions: Friston et al. 1996; Satterthwaite et al. 2013. CompCor: Muschelli et al. 2014.
_NINE = MOTION + TISSUE + GLOBAL
PRESETS = {
    "simple": Preset("24 motion terms, white matter and CSF", MOTION + TISSUE, MOTION, MOTION),
    "minimal": Preset("6 motion terms, white matter and CSF", MOTION + TISSUE),
    "simple+gsr": Preset(
        "24 motion terms, white matter, CSF and the global signal", _NINE, MOTION, MOTION
    ),
    "36p": Preset(
        "6 motion terms, white matter, CSF and the global signal, with their derivatives and the "
        "squares of both",
        _NINE,
        _NINE,
        _NINE,
    ),
    "acompcor": Preset(
        "12 motion terms and up to 10 anatomical CompCor components", MOTION, MOTION, compcor=True
    ),
    "none": Preset("no confounds"),
}


@dataclass(frozen=True)
class SignalOptions:
    """A band edge or a threshold of 0 is off."""

    # Presets or, for series that came denoised, names that their files carry.
    denoise: str | tuple[str, ...] = "simple"
    band_pass: tuple[float, float] = (0.01, 0.08)  # Hz
    dummy_scans: int | Literal["auto"] = "auto"
    fd_thresh: float = 0.5  # mm
    smoothing_fwhm: float = 0.0  # mm
    tr: float | None = None  # seconds; overrides what the data say

    def __post_init__(self) -> None:
        names = _tidied_denoisings(self.denoisings)
        object.__setattr__(self, "denoise", names[0] if len(names) == 1 else names)
        low, high = self.band_pass
        _check("band-pass", low, "Hz")
        _check("band-pass", high, "Hz")
        if 0 < high <= low:
            raise UsageError(
                f"--band-pass {low:g} {high:g} is an empty band: give the lower edge first, in Hz."
            )
        dummies = self.dummy_scans
        if dummies != "auto" and not (isinstance(dummies, int) and dummies >= 0):
            raise UsageError(f"--dummy-scans takes 'auto' or a number of volumes, not {dummies}.")
        _check("fd-thresh", self.fd_thresh, "mm")
        _check("smoothing-fwhm", self.smoothing_fwhm, "mm", MAX_FWHM)
        if self.tr is not None and not 0 < self.tr <= MAX_TR:
            raise UsageError(
                f"--tr {self.tr:g} is out of range: give seconds, above 0 and at most {MAX_TR:g}."
            )

    @property
    def denoisings(self) -> tuple[str, ...]:
        return (self.denoise,) if isinstance(self.denoise, str) else tuple(self.denoise)

    @property
    def preset(self) -> str:
        """Once the options are those of a single denoising."""
        (name,) = self.denoisings
        return name


@dataclass(frozen=True)
class ExclusionOptions:
    """A limit of 0 is off."""

    min_coverage: float = 0.5  # the share of a region that holds signal
    min_time: float = 120.0  # seconds, after censoring
    min_dof: float = 10.0
    max_mean_fd: float = MAX_MEAN_FD  # mm, before censoring
    max_motion: float | None = None  # mm and degrees, from the first volume

    def __post_init__(self) -> None:
        _check("min-coverage", self.min_coverage, "a fraction", 1)
        _check("min-time", self.min_time, "seconds")
        _check("min-dof", self.min_dof, "a number")
        _check("max-mean-fd", self.max_mean_fd, "mm")
        _check("max-motion", self.max_motion or 0, "mm and degrees")


def _tidied_denoisings(given: tuple[str, ...]) -> tuple[str, ...]:
    """Each once, without the key that it has in a file's name, and with `none` last.

    The first denoising describes the scans, and `none` would hide how much the others censor.
    """
    names: dict[str, str] = {}
    for text in given:
        match = re.fullmatch(r"(?:(?:feature|reg|desc)-)?(\w[\w+-]*)", text)
        if not match:
            raise UsageError(f"--denoise '{text}' is not a name.", option="denoise")
        lower = match[1].lower()
        names.setdefault(lower, lower if lower in PRESETS else match[1])
    if not names:
        raise UsageError("--denoise needs a name.", option="denoise")
    return tuple(sorted(names.values(), key=lambda name: name == "none"))


def _check(option: str, value: float, unit: str, highest: float = inf) -> None:
    if not (isfinite(value) and 0 <= value <= highest):
        bounds = f"from 0 to {highest:g}" if isfinite(highest) else "0 or more"
        raise UsageError(f"--{option} {value:g} is out of range: give {unit}, {bounds}.")
