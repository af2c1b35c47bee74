"""The Selection and Labels options, as typed. Light enough for the parser to import."""

from dataclasses import dataclass
from pathlib import Path

LAYOUTS = ("fmriprep", "dparsf", "timeseries", "matrices")
# A table of edges, by the order in which it runs through each network's upper triangle.
EDGE_FORMATS = (
    *("edges-by-row", "edges-by-column"),
    *("edges-by-row-with-diagonal", "edges-by-column-with-diagonal"),
)
INPUT_FORMATS = (*LAYOUTS, *EDGE_FORMATS)
ROWS = ("volumes", "regions")


@dataclass(frozen=True)
class Selection:
    participants: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    space: str | None = None  # MNI152NLin6Asym, or MNI152NLin6Asym:res-2
    filter_file: Path | None = None
    input_format: str | None = None  # None: detected
    stage: str | None = None  # the name of one of DPARSF's folders
    roi_columns: str | None = None  # counted from 1: 1-90,95
    rows: str | None = None  # what a table's rows are. None: worked out
