"""Where an analysis goes, and whether the results that are there already still hold."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bids_app.outputs.analysis import AnalysisFolder, Record
from bids_app.outputs.files import digest, plain
from bids_app.outputs.names import short_hash, slug
from bids_app.parallel import run_tasks
from bids_app.workflows.exclusions import tabulate
from bids_app.workflows.reuse import content_checksum, stamp
from bids_app.workflows.settings import DEFAULTS, Settings
from bids_app.workflows.stages.find import Study
from bids_app.workflows.stages.plan import is_ready_made
from bids_app.workflows.stages.screen import Cohort

log = logging.getLogger(__name__)


class Destination:
    """`record` gathers what tells this analysis from any other: settings, then inputs."""

    def __init__(self, settings: Settings) -> None:
        identity = plain({"input_dir": settings.input_dir, **settings.options()})
        usual = f"{slug(settings.analysis.target)}-{short_hash(identity)}"
        name = settings.running.analysis_name or usual
        self.folder = AnalysisFolder(settings.output_dir / "group" / name)
        self.record: Record = {"settings": identity}
        self._settings, self._overwrite = settings, settings.running.overwrite
        self._check_replaceable()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with self.folder.claimed():
            self._check_replaceable()  # another job may have finished there meanwhile
            yield

    def has_results_for(self, study: Study) -> bool:
        """Ready-made tables are not saved, so their checksum spares a rerun from parsing them."""
        if study.scans[0].kind == "image" or not is_ready_made(study.scans):
            return False
        root, regions = self._settings.output_dir, self._settings.regions
        scans = (scan for each in (study, *study.others) for scan in each.scans)
        own = (Path(path) for path in (*regions.atlases, regions.region_names) if path)
        with suppress(OSError):  # a file that cannot be read is reported when its turn comes
            stamps = list(run_tasks(stamp, ((scan, root) for scan in scans)))
            atlases = [content_checksum(path, root) for path in own if path.is_file()]
            lost = tabulate(study.left_out, study.found.root).to_csv()
            self.record["inputs"] = digest([stamps, atlases, study.labels.to_csv(), lost])
            return not self._overwrite and self.folder.holds(self.record)
        return False

    def stands(self, cohort: Cohort | None = None) -> bool:
        """Whether running it again, on this cohort if it has been read, would change nothing."""
        if cohort:
            runs = (run for each in cohort.by_atlas.values() for run in each.runs)
            series = [run.sidecar["Fingerprint"] for run in runs]
            tables = cohort.labels.to_csv(), cohort.exclusions.to_csv()
            self.record["fingerprint"] = digest([series, *tables])
        if self._overwrite:
            return False
        if stands := self.folder.holds(self.record):
            log.info("Nothing has changed since %s was finished, so it stands.", self.folder.path)
        elif self.folder.record():
            log.info(
                "Inputs, results or version have changed since %s was finished.", self.folder.path
            )
        return stands

    def _check_replaceable(self) -> None:
        if not (self._overwrite or self._settings.running.reports_only):
            self.folder.check_replaceable(self.record["settings"], plain(DEFAULTS.options()))
