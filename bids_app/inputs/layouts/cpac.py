"""C-PAC: AFNI's tables, one for each `reg-` and atlas, beside images named as fMRIPrep's are.

A fork of its pipeline adds `reg-` or `filt-` to a name, or a number to its `desc-`. No file states
the repetition time, and only the configuration in a table's sidecar tells what was censored.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.formats.tables import fold, lookup, read_json
from bids_app.inputs.names import parse_entities
from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.arrays import Mask
from bids_app.records.censoring import Censoring, unknown_censoring
from bids_app.records.confounds import Confounds
from bids_app.records.motion import MOTION
from bids_app.records.scan import Scan

FORK = r"(-?\d+)?"
SIGNATURE = re.compile(
    rf"_desc-(Mean|MeanSCA|SpatReg){FORK}_timeseries\.1D$|_atlas-.+_correlations\.(tsv|csv)$"
)
NETWORK_STEM = r"sub-.*_correlations"
# Since 1.8.6, one table holds every measure of motion. `desc-summary_motion.tsv` is another file.
MOTION_TABLE = re.compile(r"_((?!desc-)[^_]+|desc-\d+)_motion\.tsv$")
SUMMARY = re.compile(rf"_desc-summary{FORK}_motion\.tsv$")
# Before that, Power's displacement had a file of its own, under one of these names.
DISPLACEMENT = re.compile(rf"_(desc-FDPower{FORK}_motion|framewise-displacement-power)\.1D$")
PARAMETERS = re.compile(rf"_(desc-movementParameters{FORK}_motion|movement-parameters)\.(1D|tsv)$")
# Our names for the columns of the motion table, and for the measures that censoring may use.
COLUMNS = {
    "framewisedisplacementpower": "framewise_displacement",
    "framewisedisplacementjenkinson": "rmsd",
    "dvars": "dvars",
}
MEASURES = {"FD_P": "framewise_displacement", "FD_J": "rmsd", "DVARS": "dvars"}


def wrote(scan: Scan) -> bool:
    if SIGNATURE.search(scan.path.name):
        return True
    return bool(_companions(scan, DISPLACEMENT))


def _companions(scan: Scan, ending: re.Pattern[str]) -> list[Path]:
    return [path for path in scan.companions if ending.search(path.name)]


def _motion_files(scan: Scan) -> list[Path]:
    """There are several if motion correction was forked. Their numbers are not the series'."""
    return _companions(scan, MOTION_TABLE) or _companions(scan, DISPLACEMENT)


def read_motion(scan: Scan) -> Confounds | None:
    files = _motion_files(scan)
    if not files:
        return None
    table = _read_measures(files[0])
    if parameters := _companions(scan, PARAMETERS):
        table = table.join(_read_parameters(parameters[0]))
    notices = []
    if len(files) > 1:
        notices.append("C-PAC estimated motion in several ways. Its first estimate is used.")
    return Confounds(files[0], table, notices=tuple(notices))


def _read_measures(path: Path) -> pd.DataFrame:
    grid = read_text_grid(path)
    if DISPLACEMENT.search(path.name):
        return pd.DataFrame({"framewise_displacement": grid.values[:, 0]})
    columns = dict(zip(map(fold, grid.header or ()), grid.values.T, strict=False))
    table = pd.DataFrame({COLUMNS[name]: columns[name] for name in COLUMNS if name in columns})
    if "framewise_displacement" not in table:
        raise DataError(
            f"{path} has no column 'Framewise displacement power'. Copy it from C-PAC again."
        )
    return table


def _read_parameters(path: Path) -> pd.DataFrame:
    """They are in AFNI's order: roll, pitch and yaw in degrees, then up, left and back in mm."""
    values = read_text_grid(path).values
    if values.shape[1] != len(MOTION):
        raise DataError(f"{path} has {values.shape[1]} columns, not 6. Copy it from C-PAC again.")
    roll, pitch, yaw = np.radians(values[:, :3].T)
    up, left, back = values[:, 3:].T
    return pd.DataFrame(dict(zip(MOTION, (left, back, up, pitch, yaw, roll), strict=True)))


def read_censoring(scan: Scan, motion: Confounds | None, fd_thresh: float) -> Censoring | None:
    """C-PAC saves no list of censored volumes, so its rule is applied to its motion table again."""
    rule = _censoring_rule(scan)
    if not (rule and scan.sidecar):
        return None
    try:
        method = rule["method"]
        limits = {MEASURES[each["type"]]: each["value"] for each in rule["thresholds"]}
        if motion is None or len(_motion_files(scan)) > 1 or set(limits) - set(motion.table):
            # `Kill` leaves no censored volume in the table, so only their places are lost.
            if method == "Kill" or not fd_thresh:
                return None
            raise unknown_censoring(scan.path, "C-PAC's one _motion.tsv for it is not beside it")
        over_limit = np.zeros(len(motion.table), dtype=bool)
        for measure, limit in limits.items():
            over_limit |= _above(motion.table[measure], limit)
        censored = _with_neighbours(over_limit, rule)
    except DataError:
        raise
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(
            f"{scan.sidecar}: the Censor settings cannot be understood ({error}). "
            "Copy the file from C-PAC again."
        ) from error
    # `SpikeRegression` removes the volumes over the limit, and regresses their neighbours out.
    notice = "The volumes that C-PAC's settings censor are left out."
    return Censoring(motion.path, censored, removed=over_limit, notices=(notice,))


def _censoring_rule(scan: Scan) -> Any:
    """The `Censor` settings of the nuisance regression that this table went through, if any."""
    if not scan.sidecar:
        return None
    config = lookup(read_json(scan.sidecar), "CpacConfig")
    regression = lookup(config, "nuisance_corrections", "2-nuisance_regression")
    strategies = lookup(regression, "Regressors")
    if not isinstance(strategies, list):
        return None
    if name := parse_entities(scan.path.name).get("reg"):
        # A file's name has only the part of the strategy's name after any underscore.
        strategies = [
            each
            for each in strategies
            if fold(str(lookup(each, "Name")).rpartition("_")[2]) == fold(name)
        ]
    elif lookup(regression, "run") not in (True, [True]):
        return None
    return lookup(strategies[0], "Censor") if len(strategies) == 1 else None


def _above(measure: "pd.Series[float]", limit: object) -> Mask:
    """A limit such as `1.5SD` is that many standard deviations above the run's mean."""
    values = measure.to_numpy()
    text = str(limit)
    if text.endswith("SD"):
        return np.asarray(values > values.mean() + float(text.removesuffix("SD")) * values.std())
    return np.asarray(values > float(text))


def _with_neighbours(over_limit: Mask, rule: dict[str, Any]) -> Mask:
    before = int(rule.get("number_of_previous_trs_to_censor") or 0)
    after = int(rule.get("number_of_subsequent_trs_to_censor") or 0)
    censored = over_limit.copy()
    for volume in np.flatnonzero(over_limit):
        censored[max(volume - before, 0) : volume + after + 1] = True
    return censored
