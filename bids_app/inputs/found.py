"""The result of searching an input folder, and helpers that look into folders."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bids_app.errors import NoInput, UserError
from bids_app.formats.tables import Table, lookup, read_json
from bids_app.records.scan import Scan


@dataclass(frozen=True)
class Unusable:
    """A scan that was selected, but cannot be used."""

    path: Path
    participant: str
    reason: str


@dataclass(frozen=True)
class BareColumn:
    """Labels without IDs, in the order of the files."""

    path: Path
    values: list[str]


@dataclass(frozen=True)
class Found:
    """The scans that a run works on, and what else the search learned."""

    root: Path
    layout: str
    scans: tuple[Scan, ...]
    notices: tuple[str, ...] = ()
    unusable: tuple[Unusable, ...] = ()
    absent: tuple[Unusable, ...] = ()  # The labels name these files, but they are not there.
    # Every scan as it is named on disk, whether or not it is selected or usable. Labels are matched
    # to these, so that a scan's row never depends on who else was selected.
    everything: tuple[Scan, ...] = ()
    about: dict[str, str] = field(default_factory=dict)  # The stage, space and pipeline.
    labels: Table | BareColumn | None = None  # Set if it was read to assign the participants.
    # The entities in the scans' names that say how they were made, such as `atlas` and `feature`.
    processing: dict[str, str] = field(default_factory=dict)


@dataclass
class Listing:
    """A layout's scans, before the labels table and the selection are applied."""

    layout: str
    scans: list[Scan] = field(default_factory=list)
    faults: dict[Path, str] = field(default_factory=dict)  # Why a scan cannot be used.
    notices: list[str] = field(default_factory=list)
    about: dict[str, str] = field(default_factory=dict)


def contents(folder: Path) -> dict[str, os.DirEntry[str]]:
    """A folder's entries in name order, without hidden files and Excel's lock files."""
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not entry.name.startswith((".", "~$"))]
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise NoInput(
            f"{folder} cannot be opened: {error.strerror}. Check its permissions."
        ) from error
    return {entry.name: entry for entry in sorted(visible, key=lambda entry: entry.name)}


def folder_of(input_path: Path) -> Path:
    """The input may be one file that holds a whole cohort."""
    return input_path.parent if input_path.is_file() else input_path


def subfolders(folder: Path, prefix: str = "") -> list[Path]:
    entries = contents(folder).items()
    return [folder / name for name, entry in entries if name.startswith(prefix) and entry.is_dir()]


def present(paths: Iterable[Path]) -> tuple[Path, ...]:
    """The paths that exist. A dangling link counts, because reading it says how to fetch it."""
    return tuple(filter(os.path.lexists, paths))


def sidecar(path: Path) -> tuple[Path, ...]:
    """The JSON file of the same name, as a tuple that is empty if there is none."""
    return present(map(path.with_suffix, (".json", ".JSON", ".Json")))[:1]


def read_description(folder: Path) -> dict[str, object]:
    """A dataset's description. It is optional, so one that cannot be read counts as empty."""
    try:
        return read_json(folder / "dataset_description.json")
    except UserError:
        return {}


def generated_by(folder: Path) -> str:
    """The name and version of the program that wrote a dataset, or nothing if it does not say."""
    content = read_description(folder)
    program = lookup(content, "PipelineDescription") or lookup(content, "GeneratedBy", 0)
    parts = [lookup(program, "Name"), lookup(program, "Version")]
    return " ".join(str(part) for part in parts if part)


def is_our_output(folder: Path) -> bool:
    return generated_by(folder).partition(" ")[0] == "fbnclass"
