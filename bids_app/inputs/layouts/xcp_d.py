"""XCP-D: series beside their outliers and motion, with runs saved both apart and joined."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.formats.tables import read_table
from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.arrays import Indices
from bids_app.records.confounds import Confounds
from bids_app.records.scan import Scan

SIGNATURE = re.compile(r"_stat-(mean|pearsoncorrelation)_|_measure-pearsoncorrelation_")
OUTLIERS = re.compile(r"_outliers\.tsv$")
MOTION = re.compile(r"_motion\.tsv$")
OUTLIER_COLUMN = "framewise_displacement"


def without_joined_runs(scans: Sequence[Scan]) -> list[Scan]:
    """Drop each file of joined runs whose parts are there. Its name lacks `run-` and `dir-`."""

    def series_id(scan: Scan) -> tuple[str | None, ...]:
        return scan.participant, scan.session, scan.task, dict(scan.entities).get("acq")

    def is_single_run(scan: Scan) -> bool:
        return any(key in ("run", "dir") for key, _ in scan.entities)

    saved_apart = {series_id(scan) for scan in scans if is_single_run(scan)}
    return [scan for scan in scans if is_single_run(scan) or series_id(scan) not in saved_apart]


def read_low_motion_volumes(outliers: Path, series: Path, n_rows: int) -> tuple[Indices, int]:
    """The volumes that are not outliers, and the number of volumes acquired.

    In `abcd` and `hbcd` mode the series also hold the outliers, interpolated. In `linc` mode they
    do not, so `n_rows` may be either number.
    """
    table = read_table(outliers, expect=[OUTLIER_COLUMN])
    kept = np.flatnonzero(table.numbers(table.require(OUTLIER_COLUMN)) == 0)
    if n_rows not in (len(table), len(kept)):
        raise DataError(
            f"{outliers} keeps {len(kept)} of {len(table)} volumes, but {series.name} has "
            f"{n_rows}. They must come from the same run of XCP-D."
        )
    return kept, len(table)


def read_motion(path: Path) -> Confounds | None:
    """If XCP-D filtered breathing out of the motion, it used the filtered columns, as we do."""
    grid = read_text_grid(path)
    if not grid.header:
        return None
    names = [name.lower().replace(" ", "_") for name in grid.header]
    columns = dict(zip(names, grid.values.T, strict=False))
    preferred = {name: columns.get(f"{name}_filtered", column) for name, column in columns.items()}
    return Confounds(path, pd.DataFrame(preferred))
