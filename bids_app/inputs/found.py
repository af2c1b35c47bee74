"""What a search of the input folder gives, and how folders are looked into."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bids_app.errors import NoInput, UserError
from bids_app.formats.tables import Table, lookup, read_json
from bids_app.records.scan import Scan


@dataclass(frozen=True)
class Unusable:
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
    root: Path
    layout: str
    scans: tuple[Scan, ...]
    notices: tuple[str, ...] = ()
    unusable: tuple[Unusable, ...] = ()
    # All that is on disk under its own name, selected or not, usable or not. Labels are matched
    # to these, so that a scan's row never depends on who else was selected.
    everything: tuple[Scan, ...] = ()
    about: dict[str, str] = field(default_factory=dict)  # stage, space and pipeline, if known
    labels: Table | BareColumn | None = None  # if they were read to tell whose the files are


@dataclass
class Listing:
    """A layout's scans, before the labels table and the selection have their say."""

    layout: str
    scans: list[Scan] = field(default_factory=list)
    faults: dict[Path, str] = field(default_factory=dict)  # why some of them cannot be used
    notices: list[str] = field(default_factory=list)
    about: dict[str, str] = field(default_factory=dict)


def contents(folder: Path) -> dict[str, os.DirEntry[str]]:
    """A folder's entries in name order, less hidden ones (macOS's `._`) and Excel's locks."""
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


def subfolders(folder: Path, prefix: str = "") -> list[Path]:
    entries = contents(folder).items()
    return [folder / name for name, entry in entries if name.startswith(prefix) and entry.is_dir()]


def present(paths: Iterable[Path]) -> tuple[Path, ...]:
    """Those that exist, if only as a dangling link: reading one says how to fetch it."""
    return tuple(filter(os.path.lexists, paths))


def sidecar(path: Path) -> tuple[Path, ...]:
    """The JSON file of the same name, if there is one."""
    return present(map(path.with_suffix, (".json", ".JSON", ".Json")))[:1]


def description(folder: Path) -> dict[str, object]:
    """A dataset's description, which nothing depends on: empty if it cannot be read."""
    try:
        return read_json(folder / "dataset_description.json")
    except UserError:
        return {}


def generated_by(folder: Path) -> str:
    """The name and version of the program that wrote a dataset, or nothing if it does not say."""
    content = description(folder)
    program = lookup(content, "PipelineDescription") or lookup(content, "GeneratedBy", 0)
    return " ".join(str(part) for key in ("Name", "Version") if (part := lookup(program, key)))


def is_our_output(folder: Path) -> bool:
    return generated_by(folder).partition(" ")[0] == "fbnclass"
