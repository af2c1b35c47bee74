"""Says who CONN's numbered subjects are, and their repetition times, from its project file."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.formats.matlab import read_variables
from bids_app.formats.tables import reading
from bids_app.inputs.found import Listing
from bids_app.inputs.layouts.conn import subject_number
from bids_app.inputs.names import bare_id

CONN_ID = re.compile(r"subject[ _]?\d+", re.I)
BIDS_ID = re.compile(r"sub-([A-Za-z0-9]+)")
# CONN can copy the images to a BIDS folder of its own, where it names people by their place.
OWN_COPY = re.compile(r"[\\/]data[\\/]BIDS[\\/]")


@dataclass(frozen=True)
class Project:
    """Each list has an entry for each subject, in CONN's order."""

    path: Path
    repetition_times: list[float | None]  # None where CONN takes it from the image's sidecar.
    bids_ids: list[str] | None  # None unless the images' names tell everyone apart.


def with_project(listing: Listing, label_ids: Sequence[str]) -> Listing:
    """The scans with their repetition times, and under the IDs that the labels use.

    `label_ids` is the labels table's column of IDs.
    """
    projects = {folder: _read_project(folder) for folder in {s.file.parent for s in listing.scans}}
    numbers = [subject_number(scan) for scan in listing.scans]
    project = next(iter(projects.values()))
    bids_ids = project.bids_ids if project else None
    if any(map(CONN_ID.search, label_ids)):
        bids_ids = None
    elif bids_ids:
        _check_not_places(label_ids, bids_ids)
    else:
        _check_are_places(label_ids, len(project.repetition_times) if project else max(numbers))

    scans = []
    for scan, number in zip(listing.scans, numbers, strict=True):
        project = projects[scan.file.parent]
        if project and number > len(project.repetition_times):
            listing.faults[scan.path] = (
                f"{scan.path} is left over: {project.path.name} has only "
                f"{len(project.repetition_times)} subjects."
            )
        elif project:
            person = project.bids_ids[number - 1] if project.bids_ids and bids_ids else scan.name
            seconds = project.repetition_times[number - 1]
            scan = replace(scan, participant=person, name=person, tr=seconds)
            scan = replace(scan, companions=(project.path,))
        scans.append(scan)
    notices = list(listing.notices)
    if project and bids_ids:
        notices.append(
            f"People are named after their images in {project.path.name}: "
            f"CONN's Subject001 is sub-{bids_ids[0]}."
        )
    return replace(listing, scans=scans, notices=notices)


def _read_project(folder: Path) -> Project | None:
    """The results of `conn_x.mat` are in `conn_x/results`."""
    for results in folder.absolute().parents:
        path = results.parent.parent / f"{results.parent.name}.mat"
        if results.name == "results" and path.exists():
            with reading(path, "a CONN project"):
                setup = read_variables(path, "CONN_x")["CONN_x"]["Setup"]
                count = int(setup["nsubjects"])
                ids = _bids_ids(setup.get("functional", []), count)
                return Project(path, _repetition_times(np.atleast_1d(setup["RT"]), count), ids)
    return None


def _repetition_times(stated: Iterable[float], count: int) -> list[float | None]:
    """The last value holds for the remaining subjects."""
    times = [float(seconds) if seconds > 0 else None for seconds in stated] or [None]
    return [times[min(place, len(times) - 1)] for place in range(count)]


def _bids_ids(images_by_subject: Sequence[object], count: int) -> list[str] | None:
    ids = []
    for images in images_by_subject[:count]:
        path = _first_text(images)
        if OWN_COPY.search(path) or not BIDS_ID.search(path):
            return None
        ids.append(BIDS_ID.findall(path)[-1])
    return ids if len(set(ids)) == count else None


def _first_text(cells: object) -> str:
    while isinstance(cells, list | np.ndarray) and len(cells):
        cells = cells[0]
    return str(cells)


def _check_not_places(label_ids: Sequence[str], bids_ids: Sequence[str]) -> None:
    """Refuse plain numbers that could be either places in the project or the images' IDs."""
    numbers = [int(text) for text in label_ids if text.isdecimal()]
    if not numbers or max(numbers) > len(bids_ids):
        return
    for place, person in enumerate(bids_ids, 1):
        if place in numbers and person.lstrip("0") != str(place):
            raise DataError(
                f"The labels number the people, but CONN's subject {place} is sub-{person}, so "
                f"those numbers are ambiguous. Write each ID as Subject{place:03} or as "
                f"sub-{person}.",
                option="labels",
            )


def _check_are_places(label_ids: Sequence[str], count: int) -> None:
    """Refuse numbers that run past the last subject. Everyone after a gap would be mislabelled."""
    for text in label_ids:
        if bare_id(text).isdecimal() and int(bare_id(text)) > count:
            raise DataError(
                f"The labels list {text}, but CONN's subjects are numbered from 1 to {count}, in "
                "the order in which they were entered. Write each person's ID as CONN's, such as "
                "Subject001.",
                option="labels",
            )
