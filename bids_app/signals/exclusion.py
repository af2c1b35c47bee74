"""Holds a run's quality figures against the limits."""

from collections.abc import Mapping
from dataclasses import asdict

from bids_app.errors import Excluded
from bids_app.records.motion import check_mean_fd
from bids_app.signals.options import PRESETS, ExclusionOptions

FEWEST_VOLUMES = 3  # beyond the regressors; with fewer, every correlation is 1, -1 or undefined
# The figure that each limit needs, and why a run may lack it.
NEEDS = {
    "min_coverage": ("mean_coverage", "the input is not images"),
    "min_time": ("seconds", "no repetition time"),
    "min_dof": ("dof", "the data are already denoised"),
    "max_mean_fd": ("mean_fd", "no motion figures with the scans, and none from --motion-column"),
    "max_motion": ("max_rotation", "no motion figures"),
}


def apply_limits(
    quality: Mapping[str, float], limits: ExclusionOptions
) -> tuple[dict[str, float], dict[str, str]]:
    """Raise `Excluded`, or return the limits that were met and why others could not be judged.

    Any figure may be absent. Coverage acts on each region during extraction, and is only listed.
    """
    _check_motion(quality, limits)
    if "volumes" in quality:
        _check_length(quality, limits)
    if "dof" in quality:
        _check_freedom(quality, limits)
    given = {name: limit for name, limit in asdict(limits).items() if limit}
    skipped = {name: NEEDS[name][1] for name in given if NEEDS[name][0] not in quality}
    return {name: limit for name, limit in given.items() if name not in skipped}, skipped


def _check_motion(quality: Mapping[str, float], limits: ExclusionOptions) -> None:
    check_mean_fd(quality.get("mean_fd", 0), limits.max_mean_fd)
    for kind, unit in (("translation", "mm"), ("rotation", "degrees")):
        if limits.max_motion and (moved := quality.get(f"max_{kind}", 0)) > limits.max_motion:
            raise Excluded(
                f"The head's {kind} reaches {moved:.3g} {unit}, above --max-motion "
                f"{limits.max_motion:g}. Raise that limit to keep the run.",
                kind="max_motion",
            )


def _check_length(quality: Mapping[str, float], limits: ExclusionOptions) -> None:
    censored, dummies = quality.get("censored_volumes", 0), quality.get("dummy_scans", 0)
    losses = {f"dropping {dummies:g} as dummy scans": dummies, f"censoring {censored:g}": censored}
    lost = " and ".join(words for words, count in losses.items() if count)
    remain = f"Only {quality['volumes']:g} volumes remain" + (f" after {lost}" if lost else "")
    if quality["volumes"] < FEWEST_VOLUMES:
        remedy = "Raise --fd-thresh" if censored else "Check the file and --dummy-scans"
        raise Excluded(f"{remain}. {remedy}.", kind="length")
    if quality.get("seconds", limits.min_time) < limits.min_time:
        raise Excluded(
            f"{remain}: {quality['seconds']:g} s, below --min-time {limits.min_time:g}. "
            f"Lower that limit{' or raise --fd-thresh' if censored else ''} to keep the run.",
            kind="length",
        )


def _check_freedom(quality: Mapping[str, float], limits: ExclusionOptions) -> None:
    """A run with nothing left after regression is refused whatever the limit."""
    dof, volumes, regressors = quality["dof"], quality["volumes"], quality["regressors"]
    if dof >= limits.min_dof and dof > 0 and volumes - regressors >= FEWEST_VOLUMES:
        return
    limit = f", below --min-dof {limits.min_dof:g}" if limits.min_dof > max(dof, 0) else ""
    remedies = {
        "--denoise minimal": regressors > len(PRESETS["minimal"].signals),
        "a wider --band-pass": dof + regressors < volumes - 1,
        "a lower --min-dof": dof > 0,
    }
    remedy = " or ".join(words for words, helps in remedies.items() if helps) or "a longer run"
    raise Excluded(
        f"Only {max(dof, 0):.1f} degrees of freedom remain from {volumes:g} volumes and "
        f"{regressors:g} regressors{limit}, so correlations would be noise. Try {remedy}.",
        kind="dof",
    )
