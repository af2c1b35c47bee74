"""Tells from their content whether the inputs are the same as in an earlier run."""

import hashlib
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from bids_app import __version__
from bids_app.errors import UsageError
from bids_app.outputs.dataset import HIDDEN, source_of
from bids_app.outputs.files import digest, json_bytes, read_json, write
from bids_app.outputs.names import Names
from bids_app.outputs.sidecars import Input, SeriesSidecar, sidecar_of
from bids_app.records.scan import Scan

SCANS_TO_COMPARE = 10  # enough to tell one dataset from another
# Without it, every thread would begin to hash the file that their scans share.
_SHARED_FILE_LOCK = Lock()


class _SourceFile(NamedTuple):
    """A file from which saved series were made."""

    path: str  # within its input folder
    checksum: str  # as it was then; empty in format 1, which recorded none


def content_checksum(path: Path, output_dir: Path, remember: bool = False) -> str:
    """A file's SHA-256. Images are large, so with `remember` theirs is saved until they change.

    Size and date survive a swap or a copy, so the inode and its time of change are checked too.
    """
    status = path.stat()
    state = digest([status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino])
    if ".nii" not in path.name.lower():
        return _read_checksum(path, state)
    cache_file = output_dir / HIDDEN / "checksums" / f"{digest(path)[:32]}.json"
    if remembered := read_json(cache_file, dict[str, str]).get(state):
        return remembered
    checksum = _read_checksum(path, state)
    if remember:
        write({cache_file: json_bytes({state: checksum})})
    return checksum


@cache
def _read_checksum(path: Path, state: str) -> str:
    """`state` only keys the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(scan: Scan, output_dir: Path, remember: bool = False) -> Input:
    """A hash of our version and of every file that shapes this scan's result; and its checksum."""
    with _SHARED_FILE_LOCK if scan.part else nullcontext():
        checksums = [content_checksum(path, output_dir, remember) for path in scan.files]
    return {"stamp": digest([__version__, checksums, scan.reading]), "checksum": checksums[0]}


def check_same_dataset(names: Names, input_dir: Path, people: Iterable[str]) -> None:
    """Refuse to replace these people's results with those of others who share their IDs."""
    for old_input_dir, sources in _saved_sources(names, sorted(people)).items():
        if _mostly_unchanged(sources, input_dir, names.root):
            continue
        # These few scans may have been corrected, so everyone's saved results decide.
        all_sources = _saved_sources(names, ["*"])[old_input_dir]
        if not _is_same_dataset(all_sources, old_input_dir, input_dir, names.root):
            raise UsageError(
                f"{names.root} holds the results of other scans with the same IDs, read from "
                f"{old_input_dir}. Give each dataset its own OUTPUT_DIR, or replace them with "
                "--overwrite."
            )


def _is_same_dataset(
    sources: Sequence[_SourceFile], old_input_dir: Path, input_dir: Path, output_dir: Path
) -> bool:
    same_folder = old_input_dir == input_dir
    if same_folder and all((input_dir / source.path).exists() for source in sources):
        return True  # it may have been preprocessed again, in place
    if not any(source.checksum for source in sources):
        # Nothing can be compared, so it is taken to be this dataset unless it is still elsewhere.
        return same_folder or not old_input_dir.exists()
    return _mostly_unchanged(sources, input_dir, output_dir)


def _saved_sources(names: Names, people: Sequence[str]) -> dict[Path, list[_SourceFile]]:
    """For each input folder, the files that these people's saved series came from."""
    sources: dict[Path, list[_SourceFile]] = {}
    locate = source_of(names.root)
    any_denoising = replace(names, desc="*")
    for label in people:
        for series_path in any_denoising.all_series(label):
            sidecar = read_json(sidecar_of(series_path), SeriesSidecar)
            if location := locate(sidecar.get("Sources", [""])[0]):
                input_dir, path = location
                checksum = sidecar["Input"].get("checksum", "") if "Input" in sidecar else ""
                sources.setdefault(input_dir, []).append(_SourceFile(path, checksum))
    return sources


def _mostly_unchanged(sources: Sequence[_SourceFile], input_dir: Path, output_dir: Path) -> bool:
    """Whether at least half of a sample of these files, in `input_dir`, have a saved checksum."""
    comparable = [
        source for source in sources if source.checksum and (input_dir / source.path).is_file()
    ]
    if not comparable:
        return False
    step = max(len(comparable) // SCANS_TO_COMPARE, 1)
    compared = comparable[::step]
    current = {content_checksum(input_dir / source.path, output_dir) for source in compared}
    unchanged = current & {source.checksum for source in sources}
    return len(unchanged) >= len({source.checksum for source in compared}) / 2
