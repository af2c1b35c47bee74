"""The predict level: a saved model applied to new scans, each by itself."""

import logging
from dataclasses import replace

import pandas as pd

from bids_app.errors import DataError, NoInput, UsageError
from bids_app.evaluation.external import with_local_accuracy
from bids_app.evaluation.model import Model
from bids_app.evaluation.outcome import model_files
from bids_app.evaluation.prediction.adaptation import check_adaptable, meeting
from bids_app.evaluation.prediction.new_data import NO_TARGET, new_labels
from bids_app.evaluation.prediction.overlap import UNCHECKED, with_verdicts
from bids_app.evaluation.prediction.pages import person_pages
from bids_app.evaluation.prediction.predict import NOT_ADAPTED, Predicted, predict_study
from bids_app.outputs.dataset import describe_dataset
from bids_app.outputs.files import plain, write
from bids_app.outputs.model import ADAPTED_MODEL
from bids_app.outputs.names import short_hash, slug
from bids_app.outputs.predictions import PredictionFolder, PredictionSidecar
from bids_app.records.exclusions import COLUMNS
from bids_app.records.notice import log_notices
from bids_app.records.provenance import software_and_date
from bids_app.workflows.exclusions import exit_code
from bids_app.workflows.settings import DEFAULTS, Options, Running, Settings
from bids_app.workflows.stages.assemble import assemble_study, unread_study
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import Inventory
from bids_app.workflows.stages.limits import UsableRuns, keep_usable
from bids_app.workflows.training import Training
from bids_app.workflows.validation import gather_and_score

log = logging.getLogger(__name__)

DESCRIBING = ("selection", "signal", "labels")  # the parts of the settings that are not the model's
MOST_PAGES = 20  # people, unless --person-pages is given
LAST_WORDS = (NO_TARGET, UNCHECKED, NOT_ADAPTED)  # notices that come after the results, to be seen


def run(settings: Settings) -> int:
    running, training = settings.running, Training.load(settings)
    settings = training.settle(settings)
    folder, identity = _destination(settings, training)
    if running.reports_only:
        if running.person_pages:
            message = "--person-pages needs the scans. Leave out --reports-only."
            raise UsageError(message, option="person_pages")
        if not folder.sidecars():
            raise NoInput(f"{folder.path} holds no predictions. Leave out --reports-only.")
        gather_and_score(folder, training, running)
        return 0

    inventory = training.find(settings)
    model, reference = training.model, running.reference or None
    need_labels = settings.asks_for_scores
    labels = new_labels(model, unread_study(inventory, settings), need_labels=need_labels)
    if reference:  # its mistakes are found before any image is read
        check_adaptable(model)
        meeting(reference, model, labels, settings.analysis.target)
    plans = training.plan(inventory, settings)
    if not running.overwrite:
        _check_replaceable(folder, inventory, identity)
    if running.dry_run:
        print(inventory.listing())
        print(f"This was a dry run: nothing was written. The predictions would go to {folder.path}")
        return 0

    usable = keep_usable(extract(plans, save=False), settings.exclusion)
    if any(scan.kind == "quality" for scan in usable.left_out):
        log.info("The limits are the model's: to change one, train it again at the group level.")
    study = assemble_study(usable, settings)
    try:
        predicted = predict_study(model, study, reference=reference, need_labels=need_labels)
    except DataError as refusal:
        message = f"{settings.input_dir}: {refusal}"
        raise DataError(message, kind=refusal.kind, option=refusal.option) from None
    notices = predicted.cohort.notices
    log_notices(notice for notice in notices if notice.kind not in LAST_WORDS)
    _write(folder, usable, predicted, training, settings, identity)
    results = None
    try:
        results = gather_and_score(folder, training, running)
    finally:  # predictions that cannot be scored still get their model and pages
        predicted = replace(predicted, model=with_local_accuracy(predicted.model, results))
        if reference and len(predicted.table):
            _write_model(folder, predicted.model)
        _write_pages(folder, predicted, running)
    predicted.require_some()  # the folder may hold only other jobs' predictions
    log_notices((notice for notice in notices if notice.kind in LAST_WORDS), logging.WARNING)
    return exit_code(usable.left_out)


def _write_model(folder: PredictionFolder, model: Model) -> None:
    write({folder.path / name: data for name, data in model_files(model, ADAPTED_MODEL).items()})
    print(f"Adapted model, for later scans: {folder.path / ADAPTED_MODEL}", flush=True)


def _write_pages(folder: PredictionFolder, predicted: Predicted[Model], running: Running) -> None:
    people = predicted.table["participant_id"].unique()
    if not len(people) or (running.no_reports and not running.person_pages):
        return
    if len(people) > MOST_PAGES and not running.person_pages:
        print("For a page on each person, add --person-pages.", flush=True)
        return
    table = with_verdicts(predicted.table)
    for pages in person_pages(predicted.model, table, predicted.cohort, software_and_date()):
        write({folder.path / name: page for name, page in pages.items()})
    if len(people) == 1:
        print(f"Page: {folder.path / people[0]}.html", flush=True)
    else:
        print(f"A page for each person: {folder.path / 'sub-*.html'}", flush=True)


def _describing(settings: Settings) -> Options:
    options = settings.options(DESCRIBING) | {"participant_label": None}
    if not options["sheet"]:  # folders stay as they were before this option
        del options["sheet"]
    return options


def _destination(settings: Settings, training: Training) -> tuple[PredictionFolder, Options]:
    """The folder, which jobs for different people share, and the settings that define it."""
    options = _describing(settings)
    options["prevalence"] = settings.analysis.prevalence
    if conditions := settings.running.reference:  # other people would give another adaptation
        options["reference"] = {"conditions": conditions, "among": settings.selection.participants}
    identity = plain({"model": training.tag, "input_dir": settings.input_dir, **options})
    default_name = (
        f"{slug(training.record['target'])}-{training.model.method}-{short_hash(identity)}"
    )
    name = settings.running.analysis_name or default_name
    return PredictionFolder(settings.output_dir / "predict" / name), identity


def _check_replaceable(folder: PredictionFolder, inventory: Inventory, identity: Options) -> None:
    people = {scan.participant for scan in inventory.scans}
    people |= {scan.participant for scan in inventory.left_out}
    defaults = plain(_describing(DEFAULTS))
    folder.check_replaceable([f"sub-{label}" for label in people], identity, defaults)


def _write(
    folder: PredictionFolder,
    usable: UsableRuns,
    predicted: Predicted[Model],
    training: Training,
    settings: Settings,
    identity: Options,
) -> None:
    """Each person gets files of their own, so that jobs can write side by side."""
    describe_dataset(settings.output_dir, settings.input_dir)
    about = usable.provenance(settings.command)
    about["labels"] = predicted.cohort.labels_record
    about["notices"] = [*about["notices"], *(notice.text for notice in predicted.cohort.notices)]
    sidecar: PredictionSidecar = {
        "Model": training.folder,
        "Method": training.model.method,
        "Parameters": training.model.parameters,
        "Target": training.record["target"],
        "PositiveClass": training.record.get("positive_class"),
        "Settings": identity,
        "Provenance": about,
        "NotScored": str(predicted.refusal) if predicted.refusal else None,
    }
    tables = [predicted.table, _exclusions(predicted, usable.plan.inventory)]
    by_person = [dict(list(table.groupby("participant_id"))) for table in tables]
    people = {str(person) for rows in by_person for person in rows}
    is_for_everyone = not settings.selection.participants

    def has_left(person: str, before: PredictionSidecar) -> bool:
        """Whether they are no longer in the input, as far as a job for everyone can tell."""
        is_same_input = before.get("Settings") == identity or settings.running.overwrite
        return person not in people and is_same_input and is_for_everyone

    def tables_of(person: str) -> list[pd.DataFrame]:
        return [rows.get(person, pd.DataFrame()) for rows in by_person]

    with folder.locked():
        gone = [person for person, before in folder.sidecars().items() if has_left(person, before)]
        new_tables = {person: tables_of(person) for person in (*people, *gone)}
        folder.keep_earlier(new_tables, whole=is_for_everyone)
        folder.remove(gone)
        for person in sorted(people):
            folder.write_person(person, new_tables[person], sidecar)


def _exclusions(predicted: Predicted[Model], inventory: Inventory) -> pd.DataFrame:
    """With each person's ID as the user spelt it."""
    assert inventory.labels
    spellings = dict(inventory.labels.table[["participant_id", "source_id"]].to_numpy())
    table = predicted.cohort.exclusions[COLUMNS]
    return table.assign(source_id=table["participant_id"].map(spellings))
