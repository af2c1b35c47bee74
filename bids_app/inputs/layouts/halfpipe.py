"""HALFpipe: tables without a header in `func/task-*`, one for each `feature-` and atlas.

It drops the dummy scans, and scrubs by regressing out the spikes in fMRIPrep's confounds. A
scrubbed volume stays in the table, at about the mean of each region.
"""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.formats.tables import lookup, read_json
from bids_app.inputs.found import contents
from bids_app.inputs.layouts import fmriprep
from bids_app.inputs.layouts.derivatives import RUN_ENTITIES
from bids_app.inputs.names import canonical, parse_entities
from bids_app.records.censoring import Censoring, unknown_censoring
from bids_app.records.confounds import Confounds
from bids_app.records.scan import Scan

SIGNATURE = re.compile(r"_feature-[^_]+_(.+_)?(timeseries|desc-correlation_matrix)\.(tsv|txt)$")
NETWORK_STEM = r".*_desc-correlation_matrix"
COVARIANCE_STEM = r".*_desc-covariance_matrix"
QUALITY_FIELDS = {"FDMean": "mean_fd", "DummyScans": "dummy_scans"}
FOLDER = "halfpipe"  # It lies beside `fmriprep`, in the working folder's `derivatives`.
MOTION_SPIKE = "motion_outlier00"  # The first of fMRIPrep's columns that flag one volume each.


def fmriprep_confounds(table: Path) -> list[Path]:
    """The confounds that this table was denoised with, or an empty list."""
    person = table.name.partition("_")[0]
    person_folder = next((folder for folder in table.parents if folder.name == person), None)
    if not (person_folder and SIGNATURE.search(table.name)):
        return []
    run = _run_entities(table.name)
    fmriprep_person = person_folder.parent.parent / "fmriprep" / person
    # HALFpipe's names may lack some of the entities of fMRIPrep's, such as `acq`.
    matches = [
        folder / name
        for folder in fmriprep.func_folders(fmriprep_person)
        for name in contents(folder)
        if fmriprep.CONFOUNDS.search(name) and run.items() <= _run_entities(name).items()
    ]
    matches = [path for path in matches if _run_entities(path.name) == run] or matches
    return matches if len(matches) == 1 and matches[0].exists() else []


def _run_entities(name: str) -> dict[str, str]:
    entities = parse_entities(name)
    return {key: canonical(entities[key], key) for key in RUN_ENTITIES if key in entities}


def read_censoring(scan: Scan, confounds: Confounds | None, fd_thresh: float) -> Censoring | None:
    """The dummy scans, and the volumes that had a regressor to themselves."""
    if not scan.sidecar:
        return None
    metadata = read_json(scan.sidecar)
    regressors = _regressor_names(metadata, scan.sidecar)
    if confounds is None:
        if regressors.fullmatch(MOTION_SPIKE) and fd_thresh:
            cause = "its confounds are not in the fmriprep folder beside HALFpipe's"
            raise unknown_censoring(scan.path, cause)
        return None
    table = confounds.table
    regressed = [name for name in table.columns if regressors.fullmatch(name)]
    design = table[regressed].fillna(0).to_numpy() != 0
    spikes = design[:, design.sum(axis=0) == 1].any(axis=1)
    stated = metadata.get("DummyScans")
    n_dummies = stated if isinstance(stated, int) else 0
    dummies = np.arange(len(table)) < n_dummies
    if not (spikes.any() or n_dummies):
        return None
    return Censoring(
        confounds.path,
        spikes | dummies,
        removed=dummies,
        dummy_scans=n_dummies,
        notices=("The volumes that HALFpipe scrubbed are left out.",) if spikes.any() else (),
    )


def _regressor_names(metadata: Mapping[str, object], sidecar: Path) -> re.Pattern[str]:
    """The settings name the confounds to regress out by regular expressions."""
    patterns = lookup(metadata, "Setting", "ConfoundsRemoval")
    try:
        return re.compile("|".join(patterns) if isinstance(patterns, list) else "")
    except (re.error, TypeError) as error:
        raise DataError(
            f"{sidecar}: ConfoundsRemoval cannot be understood ({error}). "
            "Copy the file from HALFpipe again."
        ) from error
