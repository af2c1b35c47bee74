"""Says who CONN's subjects are.

CONN only numbers them, in the order in which they were entered. Their own IDs show in the paths of
their images. A number in the labels could be either, so it is accepted only if it cannot mislead.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from bids_app.errors import DataError
from bids_app.formats.tables import Table
from bids_app.inputs.found import Listing
from bids_app.inputs.layouts.conn import subject_number
from bids_app.inputs.layouts.conn_project import Project, read_project
from bids_app.inputs.names import canonical
from bids_app.records.scan import Scan

CONN_ID = re.compile(r"subject[ _]?\d+", re.I)
NUMBERED_ID = re.compile(r"(?P<prefix>sub[-_ ]?)?(?P<number>\d{1,9})(\.0)?", re.I)
BIDS_PERSON = re.compile(r"sub-([A-Za-z0-9]+)")
BIDS_SESSION = re.compile(r"ses-([A-Za-z0-9]+)")
# CONN can copy the images to a BIDS folder of its own, where it names people by their place.
OWN_COPY = re.compile(r"[\\/]data[\\/]BIDS[\\/]")


def with_people(listing: Listing, labels: Table | None, id_column: str | None) -> Listing:
    """The scans with what their project says of them, under the names that the labels use."""
    projects = {folder: read_project(folder) for folder in {s.file.parent for s in listing.scans}}
    image_ids = {folder: _image_ids(project) for folder, project in projects.items()}
    first_ids = image_ids[listing.scans[0].file.parent]
    first_ids = first_ids or [""] * max(map(subject_number, listing.scans))
    by_image = bool(labels and id_column and _names_images(labels, id_column, first_ids))

    scans = []
    faults = dict(listing.faults)
    for scan in listing.scans:
        project = projects[scan.file.parent]
        place = subject_number(scan) - 1
        if project and place >= len(project.images):
            faults[scan.path] = (
                f"{scan.path} is left over: {project.path.name} has only "
                f"{len(project.images)} subjects."
            )
        elif project:
            scan = _described(scan, project, image_ids[scan.file.parent], place)
        if by_image:  # Its number in CONN must then match no row.
            own_ids = image_ids[scan.file.parent]
            image_id = own_ids[place] if place < len(own_ids) else ""
            scan = replace(scan, name=image_id or f"CONN{place + 1}")
        scans.append(scan)

    notices = list(listing.notices)
    if first_ids[0] and (by_image or scans[0].participant != listing.scans[0].participant):
        notices.append(
            f"CONN's subjects are known by their images' names: Subject001 is {first_ids[0]}."
        )
    return replace(listing, scans=scans, faults=faults, notices=notices)


def _described(scan: Scan, project: Project, ids: Sequence[str], place: int) -> Scan:
    scan = replace(scan, tr=project.repetition_times[place], companions=(project.path,))
    if not ids or not BIDS_PERSON.fullmatch(ids[place]):
        return scan
    scan = replace(scan, participant=ids[place].removeprefix("sub-"))
    if ids.count(ids[place]) > 1:  # Each visit was entered as a subject of its own.
        sessions = BIDS_SESSION.findall(project.images[place])
        scan = replace(scan, session=sessions[-1] if sessions else scan.name)
    return scan


def _image_ids(project: Project | None) -> list[str]:
    """Each subject's BIDS ID, or else the first part of their image's path that is theirs alone."""
    if project is None:
        return []
    if any(map(OWN_COPY.search, project.images)):
        return [""] * len(project.images)
    paths = [PureWindowsPath(image).parts for image in project.images]  # It takes either slash.
    distinct = (parts for parts in zip(*paths, strict=False) if len(set(parts)) == len(paths) > 1)
    own_parts = next(distinct, [""] * len(paths))
    ids = []
    for image, part in zip(project.images, own_parts, strict=True):
        people = BIDS_PERSON.findall(image)
        ids.append(f"sub-{people[-1]}" if people else part.partition(".")[0])
    return ids


def _names_images(labels: Table, column: str, image_ids: Sequence[str]) -> bool:
    """Whether the labels use the images' IDs, and not CONN's. It is an error if that is unclear."""
    cells = labels.columns[column]
    if any(map(CONN_ID.search, cells)):
        return False
    known = {canonical(name) for name in image_ids if name}
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    may_be_places = bool(numbers) and max(numbers) <= len(image_ids)
    if known.intersection(map(canonical, cells)) and not may_be_places:
        return True
    for other, texts in labels.columns.items():
        if any(map(CONN_ID.fullmatch, texts)):
            raise DataError(
                f"{labels.path} has CONN's IDs in '{other}', not in '{column}'. "
                f"Give --id-column {other}.",
                option="id_column",
            )
    if doubt := _why_not_places(cells, image_ids):
        or_images = f", or as the images', such as {image_ids[0]}" if image_ids[0] else ""
        raise DataError(
            f"{labels.path}: the numbers in '{column}' may not be those of CONN's subjects, since "
            f"{doubt}. Write each ID as CONN's, such as Subject001{or_images}.",
            option="id_column",
        )
    return False


def _why_not_places(cells: Sequence[str], image_ids: Sequence[str]) -> str | None:
    """What speaks against taking the numbers in these IDs for places in the project."""
    matches = [match for match in map(NUMBERED_ID.fullmatch, cells) if match]
    spellings = {int(match["number"]): match[0] for match in matches}
    places = list(range(1, len(image_ids) + 1))
    of_images = [_last_number(name) for name in image_ids]
    for place, number in zip(places, of_images, strict=True):
        if number in spellings and number != place:
            return f"CONN's subject {place} has the images of {image_ids[place - 1]}"
    if outside := sorted(spellings.keys() - set(places)):
        return f"it lists {spellings[outside[0]]}, but CONN's are 1 to {len(places)}"
    if any(match["prefix"] for match in matches) and of_images != places:
        return "no project file beside the folder lists images with those IDs"
    return None


def _last_number(name: str) -> int | None:
    digits = re.findall(r"\d{1,9}", name)
    return int(digits[-1]) if digits else None
