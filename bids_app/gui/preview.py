"""A first look at the scans and labels, through the functions that the command itself calls."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bids_app.errors import UserError
from bids_app.formats.tables import Table, same_value
from bids_app.gui.fields import FIELDS
from bids_app.gui.folders import Folders, Outside
from bids_app.gui.form import Form
from bids_app.gui.problems import Problem, problem_from
from bids_app.inputs import label_source
from bids_app.inputs.found import Found
from bids_app.inputs.join import id_columns, join
from bids_app.inputs.labels import FolderSource, read_folder_labels
from bids_app.labels.classes import spellings
from bids_app.labels.read import Labels
from bids_app.workflows.inheritance import inherit
from bids_app.workflows.settings import DEFAULTS, Settings
from bids_app.workflows.stages.find import Inventory, search
from bids_app.workflows.stages.plan import plan

OF_SCANS = (*DEFAULTS.options(["selection", "regions"]), "denoise")
OF_LABELS = (*OF_SCANS, *DEFAULTS.options(["labels"]))
SAMPLED_SCANS = 3  # enough to count the regions; the dry run reads them all
FAILURES = (UserError, OSError)


@dataclass
class Preview:
    """Filled in as far as the first problem."""

    found: Found | None = None
    regions: int | None = None
    data_problem: Problem | None = None
    table_path: Path | None = None
    columns: dict[str, list[str]] = field(default_factory=dict)  # none in a bare column
    bare_column: list[str] = field(default_factory=list)
    id_column: str | None = None
    counts: dict[str, int] = field(default_factory=dict)  # scans with each value of the target
    labels: Labels | None = None
    labels_problem: Problem | None = None

    @property
    def people(self) -> int:
        return len({scan.participant for scan in self.found.scans}) if self.found else 0


def look(form: Form, folders: Folders) -> Preview:
    seen = Preview()
    try:
        check_paths(form.only(OF_SCANS), folders, but="output_dir")
    except FAILURES as error:
        return Preview(data_problem=problem_from(error, form, "input_dir"))
    try:
        _look_at_labels(seen, form, folders)
    except FAILURES as error:
        seen.labels_problem = problem_from(error, form, "labels")
    try:
        settings = form.only(OF_SCANS).settings()
        seen.found = seen.found or _search(settings, folders)
        if form.level == "group" and len(form["atlas"]) < 2 and len(form["denoise"]) < 2:
            few = Inventory(seen.found, seen.found.scans[:SAMPLED_SCANS], (), {})
            unsaved = replace(settings.extraction, output_dir=Path(os.devnull))
            seen.regions = len(plan(few, unsaved)[0].recipe.atlas.regions)
    except FAILURES as error:
        seen.data_problem = problem_from(error, form, "input_dir")
    return seen


def check_paths(form: Form, folders: Folders, but: str = "") -> None:
    for name, texts in form.values.items():
        if not FIELDS[name].browse or name == but:
            continue
        try:
            for text in texts:
                if Path(text).is_absolute():  # and so no built-in name
                    folders.check_whole(text)
        except Outside as error:
            raise Outside(str(error), option=name) from error


def check_run(form: Form, folders: Folders) -> None:
    """Refuse a command that would read or write outside the folders."""
    check_paths(form, folders)
    settings = inherit(form.settings()) if form.level == "group" else form.settings()
    check_paths(form.adopting(settings).only(OF_SCANS), folders, but="output_dir")
    try:
        _search(settings, folders)
    except Outside:
        raise
    except UserError:
        pass  # the command will say so, unless a saved model settles it


def _table_path(settings: Settings, folders: Folders) -> Path | None:
    """One that was not named may lie above the scans, or wherever their description says."""
    if path := label_source.locate(settings.input_dir, settings.labels):
        folders.check_whole(path)
        for sessions in path.parent.glob("sub-*/*_sessions.tsv"):
            folders.inside(sessions)
    return path


def _search(settings: Settings, folders: Folders) -> Found:
    _table_path(settings, folders)
    found = search(settings.source, settings.labels)
    for path in {path for scan in found.everything for path in scan.files}:
        if not path.is_relative_to(found.root):  # a sidecar of the raw dataset
            folders.inside(path)
    return found


def _look_at_labels(seen: Preview, form: Form, folders: Folders) -> None:
    settings = form.only(OF_LABELS).settings()
    options, training = settings.labels, form.level == "group"
    seen.table_path = _table_path(settings, folders)
    source = seen.table_path and label_source.read_source(seen.table_path, options)
    if isinstance(source, Table):
        seen.columns = source.columns
    elif source:
        seen.bare_column = source.values
    seen.found = found = _search(settings, folders)
    if isinstance(source, Table):
        joined = join(source, id_columns(source, options, found.layout), found.everything)
        seen.id_column = joined.column if joined else None
    if training:
        with suppress(UserError):  # `read_folder_labels` raises it again
            texts = [
                cell.text
                for cell in FolderSource(found, options).target(options.target).cells
                if cell
            ]
            usual = spellings(texts)
            seen.counts = dict(sorted(Counter(usual[same_value(t)] for t in texts).items()))
    seen.labels = read_folder_labels(found, options, need_target=training)
