"""A folder of predictions: files for each person, which jobs write side by side, and for all."""

import glob
import io
import shutil
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import pandas as pd

from bids_app.errors import CannotWrite, UsageError
from bids_app.outputs.dataset import SUPERSEDED, locked, superseded
from bids_app.outputs.files import checksum, intact, json_bytes, read_json, write
from bids_app.outputs.results import frame_bytes, read_frame
from bids_app.records.provenance import Provenance
from bids_app.records.results import TABLES

KINDS = ("predictions", "exclusions")
TEXT = (
    "participant_id",
    "source_id",
    "session_id",
    "task",
    "site",
    "file",
    "reason",
    "kind",
    "cause",
    "group_id",
    "processing",
)
# Made from everyone's predictions, so they go whenever those change.
SCORED = (
    *(f"{name}.tsv" for name in TABLES if name not in KINDS),
    "metrics.json",
    "methods.md",
    "report.html",
    "figures/validation_*",
)


class PredictionSidecar(TypedDict, total=False):
    Model: Path
    Method: str
    Parameters: Mapping[str, float | str]
    Target: str
    PositiveClass: str | None
    Settings: Mapping[str, object]  # with `model`, the start of its checksum
    Provenance: Provenance
    NotScored: str | None  # why the job that predicted this person could not score its cohort


@dataclass(frozen=True)
class PredictionFolder:
    path: Path

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.path.parents[1], f"predict-{self.path.name}")

    def sidecars(self) -> dict[str, PredictionSidecar]:
        """By person."""
        paths = sorted(self.path.glob("sub-*_*.json"))
        return {path.name.partition("_")[0]: read_json(path, PredictionSidecar) for path in paths}

    def check_replaceable(
        self, people: Sequence[str], settings: Mapping[str, object], usual: Mapping[str, object]
    ) -> None:
        """`usual` stands in for the options that an earlier version did not have."""
        for person, sidecar in self.sidecars().items():
            before = {**usual, **sidecar.get("Settings", settings)}
            is_other_model = any(before.get(k) != settings.get(k) for k in ("model", "reference"))
            if is_other_model or (person in people and before != settings):
                raise UsageError(
                    f"{self.path} holds predictions for {person} from another model, input or "
                    "settings. Give another --analysis-name, or --overwrite to replace them."
                )

    def keep_earlier(self, tables: Mapping[str, Sequence[pd.DataFrame]], whole: bool) -> None:
        """Copy the folder, if writing these people's tables would change results that it holds.

        A `whole` cohort's new people change its scores. Jobs for a few people each are expected to.
        """
        changing = []
        for person, of_person in tables.items():
            for kind, rows in zip(KINDS, of_person, strict=True):
                path = self.path / f"{person}_{kind}.tsv"
                if path.is_file() and path.read_bytes() != frame_bytes(rows):
                    changing.append(path)
        scores = self.path / "metrics.tsv"
        if whole and scores.is_file() and tables.keys() - self.sidecars().keys():
            changing.append(scores)
        # Of many jobs that replace one cohort's predictions, the first has kept everyone's.
        copies = self.path.parent.glob(f"{glob.escape(self.path.name)}{SUPERSEDED}*")
        if not changing or any(_holds_copies(copy, changing) for copy in copies):
            return
        # It is staged where nothing looks for results, so that it appears whole or not at all.
        staged = self.path.with_name(f".{self.path.name}.tmp") / "copy"
        try:
            shutil.copytree(self.path, staged, ignore_dangling_symlinks=True, dirs_exist_ok=True)
            staged.rename(superseded(self.path))
        except OSError as error:
            raise CannotWrite(
                f"Cannot keep a copy of {self.path}, so it was left as it is. Check the free "
                "space and permissions there, then run the same command again."
            ) from error
        finally:
            shutil.rmtree(staged.parent, ignore_errors=True)

    def remove(self, people: Sequence[str]) -> None:
        """Delete these people's files, and the tables that count them."""
        if people:
            own_files = [f"{person}_{kind}.*" for person in people for kind in KINDS]
            own_files += [f"{person}.html" for person in people]
            write({}, self._matching([*own_files, *(f"{kind}.tsv" for kind in KINDS), *SCORED]))

    def write_person(
        self, person: str, tables: Sequence[pd.DataFrame], sidecar: PredictionSidecar
    ) -> None:
        """`tables` are this person's rows of each of `KINDS`."""
        paths = [self.path / f"{person}_{kind}.tsv" for kind in KINDS]
        files = {p: frame_bytes(rows) for p, rows in zip(paths, tables, strict=True) if len(rows)}
        files[next(iter(files)).with_suffix(".json")] = json_bytes(sidecar)
        obsolete = [
            p for path in paths for p in (path, path.with_suffix(".json")) if p not in files
        ]
        if not intact(paths[0], checksum(files.get(paths[0], b""))):
            obsolete.append(self.path / f"{person}.html")  # it shows another prediction
        write(files, obsolete)

    def gather(self, kind: str, people: Iterable[str], text: Sequence[str] = ()) -> pd.DataFrame:
        """These people's rows. Files with the same columns are parsed as one, which is quicker."""
        bodies = defaultdict(list)
        for path in (self.path / f"{person}_{kind}.tsv" for person in people):
            if path.is_file():
                header, _, body = path.read_bytes().partition(b"\n")
                bodies[header].append(body)
        tables = [
            read_frame(io.BytesIO(b"".join([header, b"\n", *rows])), [*TEXT, *text])
            for header, rows in bodies.items()
        ]
        everyone = pd.concat(tables) if tables else pd.DataFrame(columns=["participant_id"])
        return everyone.sort_values("participant_id", kind="stable", ignore_index=True)

    def write_tables(self, files: Mapping[str, bytes]) -> None:
        write({self.path / name: data for name, data in files.items()}, self._matching(SCORED))

    def write_scores(self, files: Mapping[str, bytes], tables: Mapping[str, bytes]) -> None:
        """Only while `tables`, which they were made from, stand. A later job writes its own."""
        if all((self.path / name).read_bytes() == data for name, data in tables.items()):
            self.write_tables(files)

    def _matching(self, patterns: Iterable[str]) -> list[Path]:
        return [path for pattern in patterns for path in self.path.glob(pattern)]


def _holds_copies(folder: Path, files: Iterable[Path]) -> bool:
    return all(intact(folder / path.name, checksum(path.read_bytes())) for path in files)
