"""XCP-D: series beside their outliers and motion, with runs saved both apart and joined."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_app.formats.tables import read_table
from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.censoring import Censoring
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


def read_outliers(scan: Scan) -> Censoring | None:
    """In `abcd` and `hbcd` mode the series hold the outliers, interpolated. In `linc` mode, not."""
    path = next((path for path in scan.companions if OUTLIERS.search(path.name)), None)
    if path is None:
        return None
    table = read_table(path, expect=[OUTLIER_COLUMN])
    return Censoring(path, table.numbers(table.require(OUTLIER_COLUMN)) != 0)


def read_motion(path: Path) -> Confounds | None:
    """If XCP-D filtered breathing out of the motion, it used the filtered columns, as we do."""
    grid = read_text_grid(path)
    if not grid.header:
        return None
    names = [name.lower().replace(" ", "_") for name in grid.header]
    columns = dict(zip(names, grid.values.T, strict=False))
    preferred = {name: columns.get(f"{name}_filtered", column) for name, column in columns.items()}
    return Confounds(path, pd.DataFrame(preferred))
