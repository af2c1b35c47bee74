"""CONN's MATLAB files: a condition's denoised series, and its ROI-to-ROI matrices."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.errors import DataError, Excluded
from bids_app.formats.tables import reading
from bids_app.inputs.matlab import Variables, read_variables
from bids_app.inputs.text_grid import Grid, check_shape
from bids_app.records.arrays import Floats
from bids_app.records.confounds import Confounds, displacement
from bids_app.records.motion import MOTION

SERIES = re.compile(r"ROI_Subject(?P<subject>\d+)_Condition(?P<condition>\d+)\.mat")
# Without a subject's number, the file holds every subject's matrix.
NETWORKS = re.compile(r"resultsROI_(Subject(?P<subject>\d+)_)?Condition(?P<condition>\d+)\.mat")
NOT_A_REGION = re.compile(
    r"(Gr[ae]y Matter|White Matter|CSF|MotionMask|realignment|scrubbing)(_Dim\d+|_\d+_\d+)?"
    r"|(Effect of |Q[AC]_).*"
)
# A signal that was itself regressed out leaves only rounding errors, far below the others.
SMALLEST_RELATIVE_SD = 1e-8


def read_regions(path: Path) -> dict[str, Floats | None]:
    """The name and centre of each column of the table that this file gives."""
    with reading(path, "a CONN file"):
        variables = read_variables(path, "names", "xyz")
        centres = variables.get("xyz")
        return {
            name: None if centres is None else centres[position]
            for name, position in _regions(variables).items()
        }


def _regions(variables: Variables) -> dict[str, int]:
    """Each region's place among the signals. The user's own covariates have no coordinates."""
    if "names" not in variables:
        raise ValueError("it lacks the names of its regions, and may have been cut off")
    names = np.atleast_1d(variables["names"]).tolist()
    centres = variables.get("xyz")
    return {
        name: position
        for position, name in enumerate(names)
        if not NOT_A_REGION.fullmatch(name)
        and (centres is None or np.isfinite(centres[position]).all())
    }


def wrote(path: Path) -> bool:
    return bool(SERIES.fullmatch(path.name) or NETWORKS.fullmatch(path.name))


def read_table(path: Path) -> Grid:
    """The series or the network in one person's file."""
    if SERIES.fullmatch(path.name):
        return _read_series(path)
    networks, names = read_networks(path)
    return Grid(networks[0], names)


def _read_series(path: Path) -> Grid:
    """The volumes of the file's condition, with NaN in those that were scrubbed."""
    with reading(path, "CONN's series"):
        variables = read_variables(path, "data", "names", "xyz", "conditionweights")
        regions = _regions(variables)
        signals = variables["data"]
        # The first component of a region is its mean signal.
        values = np.column_stack([_columns(signals[place])[:, 0] for place in regions.values()])
        check_shape(path, *values.shape)
        weights = _weights(variables)
        in_condition = weights > 0
        if not in_condition.any():
            raise Excluded("It has no volumes: this person lacks the condition.", kind="length")
        scrubbed = _covariate(_unfiltered(path, variables), "scrubbing").any(axis=1)
        values[scrubbed] = np.nan
        values = _weighted(values[in_condition], weights[in_condition])
    return Grid(_without_regressed_signals(values), tuple(regions))


def _columns(signal: Any) -> Floats:
    array = np.asarray(signal, dtype=float)
    return array[:, None] if array.ndim == 1 else array


def _weights(variables: Variables) -> Floats:
    """The condition's blocks, convolved with the haemodynamic response. Every session is there."""
    if "conditionweights" not in variables:  # Condition000 stands for all volumes.
        return np.ones(len(variables["data"][0]))
    weights = variables["conditionweights"]
    return np.asarray(weights[0] if isinstance(weights, list) else weights, dtype=float)


def _covariate(variables: Variables, name: str) -> Floats:
    """Volumes x columns. It has no columns if the project lacks it."""
    signals = dict(zip(variables["names"], variables["data"], strict=True))
    if np.size(signals.get(name, ())) == 0:
        return np.empty((len(variables["data"][0]), 0))
    return _columns(signals[name])


def _unfiltered(path: Path, variables: Variables) -> Variables:
    """A condition with its own frequency band has filtered covariates, so another's are taken."""
    if not _is_filtered(variables):
        return variables
    n_volumes = len(_weights(variables))
    subject_prefix = path.name.rpartition("_")[0]
    for other in sorted(path.parent.glob(f"{subject_prefix}_Condition*.mat")):
        others = read_variables(other, "data", "names", "conditionweights")
        is_condition = "conditionweights" in others  # Condition000 has no covariates.
        if is_condition and len(_weights(others)) == n_volumes and not _is_filtered(others):
            return others
    raise DataError(
        f"{path} is of a condition with its own frequency band, which hides its motion and "
        "scrubbing. Put the person's file for a condition without one beside it."
    )


def _is_filtered(variables: Variables) -> bool:
    """Flags are 0 or 1, and no displacement is negative."""
    flags = _covariate(variables, "scrubbing")
    displacements = _covariate(variables, "QC_timeseries")[:, 1:2]
    return bool((flags % 1 > 0).any() or (displacements < 0).any())


def _weighted(values: Floats, weights: Floats) -> Floats:
    """Series whose plain correlations are the weighted ones that CONN computes by default."""
    kept = ~np.isnan(values).all(axis=1)
    if not kept.any():
        return values
    mean = np.average(values[kept], axis=0, weights=weights[kept])
    return np.asarray(mean + (values - mean) * weights[:, None])


def _without_regressed_signals(values: Floats) -> Floats:
    spread = pd.DataFrame(values).std()
    return np.where(spread < SMALLEST_RELATIVE_SD * spread.median(), np.nan, values)


def read_motion(path: Path) -> Confounds | None:
    """The displacement that ART or fMRIPrep gave CONN, or else Power's from the realignment."""
    with reading(path, "CONN's series"):
        variables = read_variables(path, "data", "names", "conditionweights")
        covariates = _unfiltered(path, variables)
        stated = _covariate(covariates, "QC_timeseries")  # The change in global signal, then FD.
        realignment = _covariate(covariates, "realignment")
        if stated.shape[1] == 2:
            steps = stated[:, 1]
        elif realignment.shape[1] >= len(MOTION):
            steps = displacement(realignment[:, : len(MOTION)])
            steps[_session_starts(variables)] = np.nan
        else:
            return None
        steps = steps[_weights(variables) > 0]
    return Confounds(path, pd.DataFrame({"framewise_displacement": steps}))


def _session_starts(variables: Variables) -> Sequence[int]:
    """The fourth kind of weight numbers the volumes of each session. Old versions lack it."""
    weights = variables.get("conditionweights", [])
    has_numbers = isinstance(weights, list) and len(weights) >= 4
    return np.flatnonzero(weights[3] == 1).tolist() if has_numbers else []


def read_networks(path: Path) -> tuple[Floats, tuple[str, ...]]:
    """People x regions x regions, and the regions' names.

    `Z` has a row for each source, and a column for each source and then each further target.
    """
    with reading(path, "CONN's matrices"):
        variables = read_variables(path, "Z", "names", "xyz")
        regions = _regions(variables)
        if len(regions) < 2:
            raise DataError(
                f"{path} has fewer than two source regions, so it holds no square network. In "
                "CONN, select every region as a source, or give the project's series instead."
            )
        places = list(regions.values())
        by_person = np.moveaxis(np.atleast_3d(variables["Z"]), -1, 0)
        return np.asarray(by_person[:, places][:, :, places], dtype=float), tuple(regions)
