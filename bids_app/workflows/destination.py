"""Where an analysis goes, and whether the results that are there already still hold."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_app.outputs.analysis import AnalysisFolder, Record
from bids_app.outputs.files import digest, plain
from bids_app.outputs.names import short_hash, slug
from bids_app.parallel import run_tasks
from bids_app.workflows.exclusions import left_out_table
from bids_app.workflows.reuse import content_checksum, stamp
from bids_app.workflows.settings import DEFAULTS, Settings
from bids_app.workflows.stages.find import Inventory
from bids_app.workflows.stages.limits import UsableRuns
from bids_app.workflows.stages.plan import is_ready_made

log = logging.getLogger(__name__)


class Destination:
    """`record` gathers what tells this analysis from any other: settings, then inputs."""

    def __init__(self, settings: Settings) -> None:
        identity = plain({"input_dir": settings.input_dir, **settings.options()})
        default_name = f"{slug(settings.analysis.target)}-{short_hash(identity)}"
        name = settings.running.analysis_name or default_name
        self.folder = AnalysisFolder(settings.output_dir / "group" / name)
        self.record: Record = {"settings": identity}
        self._settings = settings
        self._overwrite = settings.running.overwrite
        self._check_replaceable()

    @contextmanager
    def claimed(self) -> Iterator[None]:
        with self.folder.claimed():
            self._check_replaceable()  # another job may have finished there meanwhile
            yield

    def has_results_for(self, inventory: Inventory) -> bool:
        """Ready-made tables are not saved, so their checksum spares a rerun from parsing them."""
        if inventory.scans[0].kind == "image" or not is_ready_made(inventory.scans):
            return False
        try:
            self.record["inputs"] = self._inputs_digest(inventory)
        except OSError:  # a file that cannot be read is reported when its turn comes
            return False
        return not self._overwrite and self.folder.holds(self.record)

    def is_current(self, usable: UsableRuns | None = None) -> bool:
        """Whether running it again, on these runs if they have been read, would change nothing."""
        if usable:
            runs = (run for each in usable.by_name.values() for run in each.runs)
            series = [run.sidecar["Fingerprint"] for run in runs]
            tables = _labels_of(usable.plan.inventory), usable.exclusions.to_csv()
            self.record["fingerprint"] = digest([series, *tables])
        if self._overwrite:
            return False
        path = self.folder.path
        if self.folder.holds(self.record):
            if self.folder.is_finished():
                log.info("Nothing has changed since %s was finished, so it stands.", path)
            else:
                log.info("%s was cut off before its report, so this run completes it.", path)
            return True
        if self.folder.record():
            log.info("Inputs, results or version have changed since %s was written.", path)
        return False

    def _inputs_digest(self, inventory: Inventory) -> str:
        root, regions = self._settings.output_dir, self._settings.regions
        scans = (scan for of_atlas in (inventory, *inventory.others) for scan in of_atlas.scans)
        stamps = list(run_tasks(stamp, ((scan, root) for scan in scans)))
        named = (Path(name) for name in (*regions.atlases, regions.region_names) if name)
        atlases = [content_checksum(path, root) for path in named if path.is_file()]
        left_out = left_out_table(inventory.left_out, inventory.found.root)
        return digest([stamps, atlases, _labels_of(inventory), left_out.to_csv()])

    def _check_replaceable(self) -> None:
        if not (self._overwrite or self._settings.running.reports_only):
            self.folder.check_replaceable(self.record["settings"], plain(DEFAULTS.options()))


def _labels_of(inventory: Inventory) -> list[object]:
    """Each scan's, and the names that their sidecar gives them."""
    names = inventory.labels.record.get("columns") if inventory.labels else None
    return [inventory.listing(), names]
