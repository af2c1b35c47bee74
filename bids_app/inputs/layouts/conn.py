"""A CONN project: which of its files are scans, and their conditions and sets of regions."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from bids_app.errors import DataError, InvalidDataset, listed
from bids_app.formats.tables import read_text, reading
from bids_app.inputs.found import Listing
from bids_app.inputs.layouts import conn_files
from bids_app.inputs.layouts.conn_files import NETWORKS, SERIES
from bids_app.inputs.matlab import read_variables
from bids_app.inputs.names import bids_label
from bids_app.records.arrays import Floats
from bids_app.records.scan import STEPS, Scan

PIPELINE = "CONN"
NOT_DENOISED = re.compile(r"ROI_Subject\d+_Session\d+\.mat")
ALL_VOLUMES = 0  # the number of the condition that CONN adds by itself
DELETED_CONDITION = re.compile(r".*_deleted\d{16}")


def list_scans(
    root: Path, files: Sequence[Path], input_format: str | None, atlas: str | None
) -> Listing | None:
    """The denoised series, or else the matrices. None if CONN wrote none of the files."""
    if len(files) == 1 and (files[0].with_suffix("") / "results/preprocessing").is_dir():
        raise InvalidDataset(
            f"{files[0]} is a CONN project. Give its folder: {files[0].with_suffix('')}."
        )
    series = [path for path in files if SERIES.fullmatch(path.name)]
    networks = [path for path in files if NETWORKS.fullmatch(path.name)]
    if series and input_format != "matrices":
        listing = Listing("timeseries", [_scan(path, "series") for path in _by_condition(series)])
        if networks:
            listing.notices.append(
                "CONN's denoised series are read. For its matrices, give --input-format matrices."
            )
    elif networks and input_format != "timeseries":
        listing = Listing("matrices", _network_scans(networks))
    elif series or networks or any(NOT_DENOISED.fullmatch(path.name) for path in files):
        wanted = "ROI-to-ROI matrices" if input_format == "matrices" else "denoised series"
        raise InvalidDataset(
            f"{root} has CONN's files, but not its {wanted}. Run that step in CONN, with the "
            "ROI-to-ROI analyses enabled, and give the project's folder."
        )
    else:
        return None
    listing.about["pipeline"] = PIPELINE
    _name_conditions(listing)
    _choose_regions(listing, atlas)
    return listing


def _by_condition(series: list[Path]) -> list[Path]:
    """The file of all volumes lacks their motion and scrubbing, so it is the last resort."""
    return [path for path in series if _numbers(path)[1] != ALL_VOLUMES] or series


def _numbers(path: Path) -> tuple[int | None, int]:
    """The subject and the condition in a file's name."""
    match = SERIES.fullmatch(path.name) or NETWORKS.fullmatch(path.name)
    assert match
    return (int(match["subject"]) if match["subject"] else None), int(match["condition"])


def _condition(path: Path) -> tuple[Path, int]:
    """A folder may hold several projects or analyses, each with its own conditions."""
    return path.parent, _numbers(path)[1]


def subject_number(scan: Scan) -> int:
    """The person's place in the project, counted from 1."""
    return _numbers(scan.file)[0] or int(scan.part)


def _scan(path: Path, kind: Literal["series", "matrix"], part: int | None = None) -> Scan:
    name = f"Subject{part or _numbers(path)[0]:03}"
    layout = "timeseries" if kind == "series" else "matrices"
    scan = Scan(path, kind, name, done=STEPS, layout=layout, name=name)
    return scan.for_part(str(part)) if part else scan


def _network_scans(files: Sequence[Path]) -> list[Scan]:
    """A condition's file of everyone's matrices is read if there are none for each person."""
    personal = [path for path in files if _numbers(path)[0]]
    covered = set(map(_condition, personal))
    scans = [_scan(path, "matrix") for path in personal]
    for path in files:
        if _condition(path) not in covered:
            networks, _ = conn_files.read_networks(path)
            scans += [_scan(path, "matrix", place + 1) for place in range(len(networks))]
    return scans


def _name_conditions(listing: Listing) -> None:
    """Each condition becomes a task. CONN keeps the files of those that were deleted."""
    files: dict[tuple[Path, int], list[Path]] = {}
    for scan in listing.scans:
        files.setdefault(_condition(scan.file), []).append(scan.file)
    names = {condition: _condition_name(*condition, files[condition]) for condition in files}
    # `CS+` and `CS-` have the same BIDS label, so they are told apart by their numbers.
    uses = Counter(bids_label(name or "", "task") for name in set(names.values()))
    scans = []
    for scan in listing.scans:
        folder, number = _condition(scan.file)
        name = names[folder, number]
        if name is not None and not DELETED_CONDITION.fullmatch(name):
            task = bids_label(name, "task")
            if task and uses[task] > 1:
                task += str(number)
            scans.append(replace(scan, task=task or None))
    listing.scans = scans or listing.scans
    tasks = list(dict.fromkeys(scan.task for scan in listing.scans))
    if len(tasks) > 1:
        listing.notices.append(
            f"Each of CONN's conditions is read as a task: {listed(tasks, 20)}. "
            "Choose among them with --task-id."
        )


def _condition_name(folder: Path, number: int, files: Sequence[Path]) -> str | None:
    """None if it is no longer listed. The folder's lists also know of renamed conditions."""
    if number == ALL_VOLUMES:
        return ""
    of_series = folder / "_list_conditions.mat"
    of_networks = folder / "_list_conditions.txt"
    if of_series.exists():
        with reading(of_series, "CONN's list of conditions"):
            names = np.atleast_1d(read_variables(of_series)["allnames"])
        if number <= len(names):
            return str(names[number - 1])
    if of_networks.exists():
        line = re.search(rf"^Condition0*{number} = (.+)", read_text(of_networks), re.MULTILINE)
        return line[1].strip() if line else None
    series = [path for path in files if SERIES.fullmatch(path.name)]  # Matrices do not name it.
    for path in series:
        # A damaged file is reported when it is read.
        with suppress(DataError), reading(path, "a CONN file"):
            return str(read_variables(path, "conditionname")["conditionname"])
    return f"Condition{number:03}"


def _choose_regions(listing: Listing, atlas: str | None) -> None:
    """A name such as `networks.Visual.Medial` starts with its set, which --atlas may choose."""
    names = list(_regions_of(listing.scans))
    sets = [name.partition(".")[0] for name in names]
    sizes = Counter(sets)
    wanted = bids_label(atlas or "", "atlas").lower()
    for spelling in (wanted, wanted.rstrip("0123456789")):  # AAL116 may be `aal`.
        for name, size in sizes.items():
            if size > 1 and bids_label(name, "atlas").lower() == spelling:
                columns = tuple(np.flatnonzero(np.array(sets) == name).tolist())
                entities = (("atlas", bids_label(name, "atlas")),)
                listing.scans = [
                    replace(scan, columns=columns, entities=entities) for scan in listing.scans
                ]
                return
    choices = [f"{name} ({size})" for name, size in sizes.items() if size > 1]
    if choices and len(sizes) > 1:
        listing.notices.append(
            f"All {len(names)} of CONN's regions are read. To read one set of them, name it with "
            f"--atlas: {listed(choices, 20)}."
        )


def centres(scans: Sequence[Scan], names: Sequence[str]) -> tuple[tuple[float, ...], ...]:
    """The coordinates of these regions, or nothing unless each has them."""
    regions = _regions_of(scans)
    known = [tuple(centre) for centre in map(regions.get, names) if centre is not None]
    return tuple(known) if len(known) == len(names) else ()


def _regions_of(scans: Sequence[Scan]) -> dict[str, Floats | None]:
    """The regions' names and centres, from the first file that can be read."""
    for scan in scans:
        with suppress(DataError):
            return conn_files.read_regions(scan.file)
    return {}
