"""The folder of one analysis, and the record of what we put in it."""

import glob
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from bids_app.errors import DataError, UsageError
from bids_app.outputs.dataset import locked, superseded
from bids_app.outputs.files import Content, checksum, intact, json_bytes, read_json, write
from bids_app.outputs.formats import FORMAT, check_format, implied_options
from bids_app.outputs.results import SUMMARY, Index, read_results
from bids_app.records.provenance import Provenance
from bids_app.records.results import Results

RECORD, SETTINGS = "provenance.json", "settings.json"


class Record(TypedDict, total=False):
    format_version: int
    settings: Mapping[str, object]
    fingerprint: str  # of the series, labels, settings and version
    inputs: str  # the same from the input files, where that spares reading them
    about: Provenance
    index: Index
    results: dict[str, str]  # each file's checksum
    report: dict[str, str]  # likewise; format 1 only lists them


@dataclass(frozen=True)
class AnalysisFolder:
    """It is built beside its place and renamed into it, so it appears whole or not at all.

    Its record lists our files. Any others are the user's, and are kept. So are earlier results
    that differ from the new ones: their folder is renamed.
    """

    path: Path

    @property
    def root(self) -> Path:
        return self.path.parents[1]

    def record(self) -> Record:
        """Empty, unless the results are written and their record is whole."""
        record = read_json(self.path / RECORD, Record)
        check_format(record.get("format_version"), self.path / RECORD)
        return record if {"settings", "about", "index", "results"} <= record.keys() else {}

    def is_finished(self) -> bool:
        """Whether its report is written too. With --no-reports, that is the methods text."""
        return "report" in self.record()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Wait for any other job with this name, and clear up after one that was killed."""
        with locked(self.root, f"{self.path.parent.name}-{self.path.name}"):
            self.recover()
            yield

    def recover(self) -> None:
        place = self.path.resolve()
        for work in place.parent.glob(f".{glob.escape(place.name)}.{'?' * 32}.tmp"):
            self._clear(work)

    def check_replaceable(
        self, settings: Mapping[str, object], usual: Mapping[str, object]
    ) -> None:
        """`usual` stands in for the options that an earlier version did not have."""
        if not self.is_finished():
            return
        record = self.record()
        before = {**usual, **implied_options(record), **record["settings"]}
        if changed := [k for k in {**before, **settings} if before.get(k) != settings.get(k)]:
            raise UsageError(
                f"{self.path} holds a finished analysis with other settings "
                f"({', '.join(key.replace('_', '-') for key in changed)}). "
                "Give another --analysis-name, or --overwrite to replace it."
            )

    def holds(self, expected: Record) -> bool:
        """Whether the record has these entries, and every result is as it was written."""
        record = self.record()
        return expected.items() <= record.items() and not self._damaged(record["results"])

    def is_drawn(self, page: str) -> bool:
        sums = self.record().get("report", {})
        return page in sums and isinstance(sums, dict) and not self._damaged(sums)

    def results(self) -> Results:
        record = self.record()
        tables = {name: each for name, each in record["results"].items() if "/" not in name}
        if damaged := self._damaged(tables):
            raise DataError(
                f"{self.path / damaged[0]} is missing or has changed since it was written. "
                "Run the analysis again, without --reports-only."
            )
        return read_results(self.path, record["index"])

    def replace(self, results: Mapping[str, Content], record: Record) -> None:
        place = self.path.resolve()
        work = place.with_name(f".{place.name}.{uuid.uuid4().hex}.tmp")
        new = work / "new"
        sums = {}
        try:
            for name, content in results.items():
                data = content if isinstance(content, bytes) else content()
                write({new / name: data})
                sums[name] = checksum(data)
            write({new / RECORD: json_bytes({"format_version": FORMAT, **record, "results": sums})})
            for name in self._others():
                if not (new / name).exists():
                    (new / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy2(place / name, new / name, follow_symlinks=False)
            # Where the file system has no locks, another job may have taken this for debris.
            if not all((new / name).is_file() for name in sums):
                raise UsageError(f"Another job is writing {self.path}. Give each its own name.")
            if place.exists():
                place.rename(work / "old")
            new.rename(place)
        finally:
            self._clear(work)

    def replace_report(self, files: Mapping[str, bytes]) -> None:
        before = self.record()
        obsolete = [self.path / name for name in before.get("report", ()) if name not in files]
        sums = {name: checksum(data) for name, data in files.items()}
        named = {**files, RECORD: json_bytes({**before, "report": sums})}
        write(
            {self.path / name: data for name, data in named.items()},
            [path for path in obsolete if self.path.resolve() in path.resolve().parents],
        )

    def _damaged(self, sums: Mapping[str, str]) -> list[str]:
        return [name for name, expected in sums.items() if not intact(self.path / name, expected)]

    def _others(self) -> list[str]:
        """The user's files. Without a record they cannot be told from ours, if there are any."""
        record = self.record()
        if not record and (self.path / SETTINGS).exists():
            return []
        ours = {RECORD, *record.get("results", ()), *record.get("report", ())}
        paths = (path for path in self.path.rglob("*") if path.is_symlink() or path.is_file())
        names = (path.relative_to(self.path).as_posix() for path in paths)
        return [name for name in names if name not in ours and not name.endswith(".tmp")]

    def _clear(self, work: Path) -> None:
        """Remove a working folder. What was moved into it goes back, or is kept if it differs."""
        place = self.path.resolve()
        old = AnalysisFolder(work / "old")
        if old.path.is_dir() and not place.exists():
            old.path.rename(place)
        elif (old.path / SETTINGS).exists() and old._checksums() != self._checksums():
            old.path.rename(superseded(place))
        shutil.rmtree(work, ignore_errors=True)

    def _checksums(self) -> dict[str, str]:
        """Of the tables, models and settings. The summary has timings, so it always differs."""
        sums = self.record().get("results", {})
        return {name: sums[name] for name in sums if name != SUMMARY}
