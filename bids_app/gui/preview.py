"""A first look at the scans and labels, through the functions that the command itself calls."""

import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from bids_app.errors import UserError
from bids_app.evaluation.prediction.adaptation import check_adaptable, meeting
from bids_app.evaluation.prediction.new_data import new_labels
from bids_app.formats.tables import NUMBER, Table, fold, same_value
from bids_app.gui import finding, offers
from bids_app.gui.choices import Choices
from bids_app.gui.folders import Folders
from bids_app.gui.form import Form
from bids_app.gui.groups import Level
from bids_app.gui.problems import Problem, problem_from
from bids_app.gui.reach import check_paths, search_within, table_within
from bids_app.inputs import label_source
from bids_app.inputs.found import Found, folder_of
from bids_app.inputs.join import id_columns, join
from bids_app.inputs.labels import FolderSource, read_folder_labels
from bids_app.inputs.listing import read_labels_file
from bids_app.labels.classes import name_classes, spellings
from bids_app.labels.columns import mostly_numbers
from bids_app.labels.model_classes import classes_by_value
from bids_app.labels.options import MATCHING_OPTIONS, LabelOptions
from bids_app.labels.read import Labels
from bids_app.labels.roles import names_sites
from bids_app.outputs.model import DESCRIPTION
from bids_app.workflows.settings import DEFAULTS, Settings, Source
from bids_app.workflows.stages.assemble import unread_study
from bids_app.workflows.stages.find import Inventory, is_ready_made
from bids_app.workflows.stages.plan import plan
from bids_app.workflows.training import Training

OF_SCANS = (*DEFAULTS.options(["selection", "regions"]), "denoise")
OF_TABLE = (*OF_SCANS, *MATCHING_OPTIONS, "target", "na_values")
OF_LABELS = (*OF_SCANS, *DEFAULTS.options(["labels"]), "reference")
SAMPLED_SCANS = 3  # enough to count the regions; the dry run reads them all
FAILURES = (UserError, OSError)


class Column(NamedTuple):
    counts: dict[str, int]  # of each value, in the rows that have a scan
    is_numeric: bool

    @property
    def range(self) -> str:
        numbers = list(filter(NUMBER.fullmatch, self.counts))
        return f"{numbers[0]} to {numbers[-1]}" if numbers else ""


@dataclass
class Preview:
    """Filled in as far as the first problem."""

    target_key: str = ""  # of the choices that it was made for
    training: Training | None = None  # the model that is being applied
    models: list[Path] = field(default_factory=list)  # below a folder that is not one itself
    found: Found | None = None
    regions: int | None = None
    sets: list[offers.ScanSet] = field(default_factory=list)
    versions: dict[str, list[str]] = field(default_factory=dict)
    data_problem: Problem | None = None
    own_table: Path | None = None  # the one that comes with the scans
    table_path: Path | None = None
    tables_nearby: list[Path] = field(default_factory=list)
    cells: dict[str, list[str]] = field(default_factory=dict)  # by column; none in a bare column
    bare_column: list[str] = field(default_factory=list)
    id_column: str | None = None
    columns: dict[str, Column] = field(default_factory=dict)  # once rows are matched to scans
    target: str = ""
    levels: list[Level] = field(default_factory=list)
    labels: Labels | None = None
    n_reference: int = 0  # people
    labels_problem: Problem | None = None

    @property
    def people(self) -> int:
        return len({scan.participant for scan in self.found.scans}) if self.found else 0

    @property
    def is_ready_made(self) -> bool:
        return bool(self.found and is_ready_made(self.found.scans))

    @property
    def selectable(self) -> dict[str, list[str]]:
        """The sessions and tasks, by option, where there are several."""
        scans = self.found.everything if self.found else ()
        labels = {
            "session_id": sorted({scan.session for scan in scans if scan.session}),
            "task_id": sorted({scan.task for scan in scans if scan.task}),
        }
        return {option: names for option, names in labels.items() if len(names) > 1}

    def column(self, name: str) -> Column:
        alike = (column for known, column in self.columns.items() if fold(known) == fold(name))
        return self.columns.get(name) or next(alike, Column({}, is_numeric=False))

    def role_columns(self, option: str) -> list[str]:
        """The columns that have a role already, and so are not offered for this list."""
        roles = [self.id_column, "file"]
        if option == "match" and self.labels:  # it has words of its own for these
            roles += [
                self.labels.record.get("site_column"),
                self.labels.record.get("motion_column"),
            ]
        return list(filter(None, roles))


class Look:
    """Each part reads only the choices that it needs, so one mistake never hides the rest."""

    def __init__(self, choices: Choices, results_folder: str, folders: Folders) -> None:
        self._choices, self._results_folder, self._folders = choices, results_folder, folders
        self._seen = Preview(choices.target_key)

    def take(self) -> Preview:
        seen, form = self._seen, self._form(OF_SCANS)
        try:
            check_paths(form, self._folders, but="output_dir")
            if form.level == "predict":
                self._load_model(form)
        except FAILURES as error:
            seen.data_problem = problem_from(error, form, "input_dir")
            return seen
        try:
            self._read_table()
            self._match_table()
            self._read_labels()
        except FAILURES as error:
            seen.labels_problem = problem_from(error, self._form(OF_LABELS), "labels")
        try:
            self._count_scans()
        except FAILURES as error:
            seen.data_problem = problem_from(error, form, "input_dir")
        with suppress(*FAILURES):
            self._find_offers()
        return seen

    def _form(self, names: Sequence[str]) -> Form:
        return self._choices.form(self._seen.levels, self._results_folder).only(names)

    def _settings(self, names: Sequence[str]) -> Settings:
        settings, training = self._form(names).settings(), self._seen.training
        table_within(settings.input_dir, settings.labels, self._folders)
        return training.settle(settings) if training else settings

    def _source(self, settings: Settings) -> Source:
        return self._seen.training.source(settings) if self._seen.training else settings.source

    def _load_model(self, form: Form) -> None:
        folder = Path(form.one("model"))
        if not form["model"] or not (folder / DESCRIPTION).is_file():
            self._seen.models = finding.models_near(folder, self._folders) if form["model"] else []
            advice = "Choose one below." if self._seen.models else "It has a file model.json."
            raise UserError(f"Choose the folder of a saved model. {advice}", option="model")
        try:
            self._seen.training = Training.load(form.only(()).settings())
        except UserError as error:
            raise UserError(str(error), option="model") from error

    def _read_table(self) -> None:
        seen, settings = self._seen, self._form(OF_TABLE).settings()
        seen.own_table = label_source.locate(folder_of(settings.input_dir), LabelOptions())
        seen.table_path = table_within(settings.input_dir, settings.labels, self._folders)
        source = read_labels_file(settings.input_dir, settings.labels)
        if isinstance(source, Table):
            seen.cells = source.columns
        elif source:
            seen.bare_column = source.values

    def _match_table(self) -> None:
        seen, settings = self._seen, self._settings(OF_TABLE)
        options = settings.labels
        seen.found = found = search_within(self._source(settings), options, self._folders)
        source = FolderSource(found, options)
        if seen.table_path and seen.cells:
            table = found.labels or read_labels_file(settings.input_dir, options)
            assert isinstance(table, Table)
            joined = join(table, id_columns(table, options, found.layout), found.everything)
            seen.id_column = joined.column if joined else None
        for name in source.names():
            counts = _counts(source.examples(name))
            seen.columns[name] = Column(counts, mostly_numbers(counts) and not names_sites(name))
        seen.target = options.target
        if seen.training and not seen.training.model.classes:
            return
        with suppress(UserError):  # `_read_labels` raises it again, if there must be a target
            texts = [cell.text for cell in source.target(options.target).cells if cell]
            classes = self._usual_classes(texts)
            seen.levels = [
                Level(value, count, classes.get(same_value(value)))
                for value, count in _counts(texts).items()
            ]

    def _usual_classes(self, texts: Sequence[str]) -> dict[str, str]:
        if training := self._seen.training:
            merges = training.record["options"].get("classes", ())
            assert isinstance(merges, Sequence)
            return classes_by_value(spellings(texts), training.model.classes or (), merges)
        try:
            return name_classes(texts, (), "")
        except UserError:  # a value may or may not mean missing, and the user will be asked
            return spellings(texts)

    def _read_labels(self) -> None:
        seen, settings = self._seen, self._settings(OF_LABELS)
        assert seen.found
        if not seen.training:
            seen.labels = read_folder_labels(seen.found, settings.labels, need_target=True)
            return
        model, reference = seen.training.model, settings.running.reference
        study = unread_study(seen.training.find(settings), settings)
        seen.labels = labels = new_labels(model, study, need_labels=settings.asks_for_scores)
        if reference:
            check_adaptable(model)
            is_reference = meeting(reference, model, labels, settings.analysis.target)
            people = labels.table["participant_id"][is_reference[labels.table.index]]
            seen.n_reference = people.nunique()

    def _count_scans(self) -> None:
        seen, form = self._seen, self._form(OF_SCANS)
        settings = form.settings()
        seen.found = seen.found or search_within(
            self._source(settings), settings.labels, self._folders
        )
        if form.level == "group" and len(form["atlas"]) < 2 and len(form["denoise"]) < 2:
            few = Inventory(seen.found, seen.found.scans[:SAMPLED_SCANS], (), {})
            unsaved = replace(settings.extraction, output_dir=Path(os.devnull))
            seen.regions = len(plan(few, unsaved)[0].recipe.atlas.regions)

    def _find_offers(self) -> None:
        seen, folders = self._seen, self._folders
        settings = self._form(OF_SCANS).settings()
        seen.tables_nearby = offers.tables_near(folder_of(settings.input_dir), seen.found, folders)
        if not seen.found or seen.found.processing:
            seen.versions = offers.versions_of(settings.source, settings.labels, folders)
        if not seen.versions:
            seen.sets = offers.sets_of_scans(settings.source, seen.found, folders)


def _counts(texts: Sequence[str]) -> dict[str, int]:
    """By each value's usual spelling. Numbers come first, in their own order."""
    usual = spellings(texts)
    counts = Counter(map(same_value, texts))
    keys = sorted(counts, key=lambda k: (0, float(k), "") if NUMBER.fullmatch(k) else (1, 0, k))
    return {usual[key]: counts[key] for key in keys}
