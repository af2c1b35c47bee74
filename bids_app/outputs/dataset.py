"""The output folder as a BIDS derivative dataset."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlparse

from bids_app import __version__
from bids_app.errors import CannotWrite, UsageError
from bids_app.outputs.files import json_bytes, read_json, write
from bids_app.outputs.formats import FORMAT, check_format
from bids_app.outputs.names import short_hash
from bids_app.outputs.region_tables import IGNORE_FILE, upgrade_tables

log = logging.getLogger(__name__)

NAME = "fbnclass"
HIDDEN = "logs/.cache"  # locks, and the checksums of images; it can be deleted
SUPERSEDED = "_superseded-"
DESCRIPTION = "dataset_description.json"
# BIDS defines none of these yet.
IGNORED = ("*_timeseries.*", "*_relmat.*", "*_quality.npz", "*.html", "/group", "/predict")
REGION_COLUMNS = {
    "Description": "The regions of a run, in the order of its series' columns.",
    # BIDS asks for this wherever a name has `res-`.
    "Resolution": "That of the image from which the series were taken.",
    "coverage": {"Description": "The share of the region's voxels that hold signal."},
}
README = """\
# fbnclass outputs

Functional brain networks and their classification. `logs/CITATION.md` describes the methods.

- `sub-*/`: each run's region series (`timeseries`) and each participant's networks (`relmat`)
- `sub-*.html`: a report for each participant
- `group/<analysis>/`: a classification; start with `report.html`
- `predict/<analysis>/`: a saved model's predictions
- `<analysis>_superseded-<n>/`: earlier results, which a later run replaced
"""


class Description(TypedDict, total=False):
    GeneratedBy: object
    DatasetLinks: dict[str, str]
    FormatVersion: int


def check_destination(root: Path, source: Path) -> None:
    """Refuse a folder where our files would replace, or mingle with, someone else's."""
    advice = f"Give a new folder as OUTPUT_DIR, such as {source / 'derivatives' / NAME}."
    if source == root or (root in source.parents and _is_written(source.relative_to(root))):
        raise UsageError(f"Writing to {root} would change the input in {source}. {advice}")
    description = read_json(root / DESCRIPTION, Description)
    try:
        if root.exists() and not root.is_dir():
            raise CannotWrite(f"{root} is a file, not a folder. {advice}")
        foreign = (root / DESCRIPTION).exists() and not _is_ours(description)
    except OSError as error:
        raise CannotWrite(f"Cannot write to {root}: {error.strerror}. {advice}") from error
    if foreign:
        raise UsageError(f"{root} holds another dataset (see its {DESCRIPTION}). {advice}")
    check_format(description.get("FormatVersion"), root / DESCRIPTION)


def _is_written(inside: Path) -> bool:
    return inside.parts[0].startswith("sub-") or inside.parts[0] in ("group", "predict", "logs")


def _is_ours(description: Description) -> bool:
    makers = description.get("GeneratedBy")
    return isinstance(makers, list) and any(
        isinstance(maker, dict) and maker.get("Name") == NAME for maker in makers
    )


def describe_dataset(root: Path, source: Path) -> None:
    """Write the top-level files. What the user has added to them is kept."""
    before = read_json(root / DESCRIPTION, Description)
    description = {
        "Name": "Functional brain networks",
        "BIDSVersion": "1.11.0",
        "DatasetType": "derivative",
        **before,
        "FormatVersion": FORMAT,
        "GeneratedBy": [{"Name": NAME, "Version": __version__, **_container()}],
        "DatasetLinks": {**before.get("DatasetLinks", {}), _link(source): source.as_uri()},
    }
    starters = {
        root / "README.md": README,
        root / IGNORE_FILE: "".join(f"{line}\n" for line in IGNORED),
    }
    write({path: text.encode() for path, text in starters.items() if not path.is_file()})
    if before and before.get("FormatVersion") in (None, 1, 2):
        upgrade_tables(root)
    if description != before:
        write({root / DESCRIPTION: json_bytes(description)})


def _container() -> dict[str, dict[str, str]]:
    """Our image names itself. Singularity and Apptainer say when it is they that run it."""
    if not (tag := os.environ.get("FBNCLASS_IMAGE")):
        return {}
    converted = {"SINGULARITY_CONTAINER", "APPTAINER_CONTAINER"} & os.environ.keys()
    return {"Container": {"Type": "singularity" if converted else "docker", "Tag": tag}}


def describe_atlas(root: Path, label: str, description: Mapping[str, object]) -> None:
    files = {"description": description, "dseg": REGION_COLUMNS}
    write(
        {root / f"atlas-{label}_{suffix}.json": json_bytes(each) for suffix, each in files.items()}
    )


@contextmanager
def locked(root: Path, name: str) -> Iterator[None]:
    """One job at a time, where the file system has locks. A killed job's lock is released."""
    from filelock import FileLock, Timeout

    lock = FileLock(root / HIDDEN / f"{name}.lock")
    with suppress(OSError, NotImplementedError):
        try:
            lock.acquire(timeout=5)
        except Timeout:
            log.info("Waiting for another job that is writing %s.", name)
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def superseded(folder: Path) -> Path:
    """A free name beside an analysis or a folder of predictions, for its earlier results."""
    numbered = (folder.with_name(f"{folder.name}{SUPERSEDED}{number}") for number in count(1))
    kept = next(path for path in numbered if not path.exists())
    log.warning("The earlier results in %s differ, so they are kept in %s.", folder, kept)
    return kept


def source_uri(path: Path, source: Path) -> str:
    """The BIDS URI of an input file."""
    if not path.is_relative_to(source):
        return path.absolute().as_uri()
    return f"bids:{_link(source)}:{path.relative_to(source).as_posix()}"


def source_of(root: Path) -> Callable[[str], tuple[Path, str] | None]:
    """The reverse of `source_uri`: a function that gives an input folder and a path within it."""
    from urllib.request import url2pathname

    links = read_json(root / DESCRIPTION, Description).get("DatasetLinks", {})

    def locate(uri: str) -> tuple[Path, str] | None:
        link, _, inside = uri.removeprefix("bids:").partition(":")
        return (Path(url2pathname(urlparse(links[link]).path)), inside) if link in links else None

    return locate


def output_uri(path: Path, root: Path) -> str:
    return f"bids::{path.relative_to(root).as_posix()}"


def _link(source: Path) -> str:
    """Each input folder has its own name, since one output folder may serve several."""
    return f"input{short_hash(source)}"
