"""Reads CONN's project file: each subject's repetition time, and the path of their first image."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bids_app.formats.tables import reading
from bids_app.inputs.matlab import read_variables


@dataclass(frozen=True)
class Project:
    """Each list has an entry for each subject, in CONN's order."""

    path: Path
    repetition_times: list[float | None]  # None where CONN takes it from the image's sidecar.
    images: list[str]  # Empty where the project names none.


def read_project(folder: Path) -> Project | None:
    """That of a folder of results. Those of `conn_x.mat` are in `conn_x/results`."""
    for results in folder.absolute().parents:
        path = results.parent.parent / f"{results.parent.name}.mat"
        if results.name == "results" and path.exists():
            with reading(path, "a CONN project"):
                setup = read_variables(path, "CONN_x")["CONN_x"]["Setup"]
                count = int(setup["nsubjects"])
                images = [_first_text(cells) for cells in setup.get("functional", [])][:count]
                images += [""] * (count - len(images))
                return Project(path, _repetition_times(np.atleast_1d(setup["RT"]), count), images)
    return None


def _repetition_times(stated: Iterable[float], count: int) -> list[float | None]:
    """The last value holds for the remaining subjects."""
    times = [float(seconds) if seconds > 0 else None for seconds in stated] or [None]
    return [times[min(place, len(times) - 1)] for place in range(count)]


def _first_text(cells: object) -> str:
    while isinstance(cells, list | np.ndarray) and len(cells):
        cells = cells[0]
    return cells if isinstance(cells, str) else ""
