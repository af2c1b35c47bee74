"""The predict level: a saved model applied to new scans, each by itself."""

import logging
from collections.abc import Hashable, Mapping, Sequence

import pandas as pd

from bids_app.errors import DataError, Excluded, NoInput
from bids_app.evaluation.cohort import quality_figures
from bids_app.evaluation.model import Model
from bids_app.outputs.dataset import describe_dataset
from bids_app.outputs.files import plain
from bids_app.outputs.names import short_hash, slug
from bids_app.outputs.predictions import PredictionFolder, PredictionSidecar
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.arrays import Floats
from bids_app.workflows.exclusions import COLUMNS, exit_code, log_exclusions
from bids_app.workflows.overlap import Seen, traces_of
from bids_app.workflows.series import Extracted, load_sample
from bids_app.workflows.settings import DEFAULTS, Options, Settings
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import IDENTITY, find
from bids_app.workflows.stages.plan import plan
from bids_app.workflows.stages.report import prepare_report
from bids_app.workflows.stages.screen import Cohort, screen
from bids_app.workflows.training import Training
from bids_app.workflows.validation import conclude

log = logging.getLogger(__name__)

DESCRIBING = ("selection", "signal", "labels")  # the parts of the settings that are not the model's


def run(settings: Settings) -> int:
    running, training = settings.running, Training.load(settings)
    settings = training.settle(settings)
    folder, identity = _destination(settings, training)
    if running.reports_only:
        if not folder.sidecars():
            raise NoInput(f"{folder.path} holds no predictions. Leave out --reports-only.")
        conclude(folder, training, running)
        return 0

    study = find(training.source(settings), settings.labels, need_target=False)
    study = training.with_classes(study, settings)
    training.check_input(study.found, any_task=bool(settings.selection.tasks))
    if "target" in study.labels:
        prepare_report(running)
    plans = plan(study, training.extraction(settings), training.atlas)
    people = {each.participant for each in study.scans} | {e.participant for e in study.left_out}
    if not running.overwrite:
        usual = plain(DEFAULTS.options(DESCRIBING) | {"participant_label": None})
        folder.check_replaceable([f"sub-{label}" for label in people], identity, usual)
    if running.dry_run:
        print(study.listing())
        print(f"This was a dry run: nothing was written. The predictions would go to {folder.path}")
        return 0
    cohort = screen(extract(plans, save=False), settings.exclusion)
    if any(each.kind == "quality" for each in cohort.left_out):
        log.info("The limits are the model's: to change one, train it again at the group level.")
    tables = _predict_all(cohort, training, settings)
    _write(folder, cohort, tables, training, settings, identity)
    conclude(folder, training, running)
    if tables[0].empty:
        raise DataError(f"No scan could be predicted. The last: {tables[1]['reason'].iloc[-1]}")
    return exit_code(cohort.left_out)


def _destination(settings: Settings, training: Training) -> tuple[PredictionFolder, Options]:
    """Jobs for different people of one dataset share a folder."""
    options = settings.options(DESCRIBING) | {"participant_label": None}
    options["prevalence"] = settings.analysis.prevalence
    identity = plain({"model": training.tag, "input_dir": settings.input_dir, **options})
    usual = f"{slug(training.facts['target'])}-{training.model.method}-{short_hash(identity)}"
    name = settings.running.analysis_name or usual
    return PredictionFolder(settings.output_dir / "predict" / name), identity


def _predict_all(
    cohort: Cohort, training: Training, settings: Settings
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The predictions, and every scan that has none."""
    table, model, study = cohort.labels, training.model, cohort.plan.study
    if model.ready_made and cohort.samples:
        try:
            model = model.vetted(list(map(load_sample, cohort.samples)))
        except DataError as refusal:
            raise DataError(f"{settings.input_dir}: {refusal}") from None
    seen = Seen(
        training.facts, model.participants, training.arrays, settings.input_dir, settings.output_dir
    )
    records, figures = table.to_dict("records"), quality_figures(table).to_dict("index")
    inputs = table.drop(columns="target", errors="ignore")
    tasks = (
        (
            model,
            {name: each.samples[row] for name, each in cohort.by_atlas.items()},
            inputs.iloc[[row]],
        )
        for row in range(len(table))
    )
    rows, refused, families = [], [], training.shares_families_with(study)
    with progress("Predicting", len(table)) as advance:
        for row, outcome in enumerate(run_tasks(_predict, tasks, remote=True)):
            advance(1)
            labels = records[row]
            if isinstance(outcome, str):
                refused.append((labels["file"], labels["participant_id"], outcome, "quality"))
                continue
            scores, hashes, sketch = outcome
            rows.append(
                {name: labels[name] for name in (*IDENTITY, "source_id", "site")}
                | ({"true": labels["target"]} if "target" in labels else {})
                | scores
                | seen.evidence(labels["participant_id"], hashes, sketch)
                | (seen.kinship(labels["participant_id"], labels["group_id"]) if families else {})
                | figures[row]
                | {"file": labels["file"]}
            )
    spellings = dict(study.labels[["participant_id", "source_id"]].to_numpy())
    log_exclusions(late := pd.DataFrame(refused, columns=COLUMNS))
    exclusions = pd.concat([cohort.exclusions[COLUMNS], late])
    exclusions["source_id"] = exclusions["participant_id"].map(spellings)
    predictions = pd.DataFrame(rows, columns=None if rows else IDENTITY)
    return predictions.replace(dict.fromkeys([*IDENTITY[1:], "site"], "n/a"), None), exclusions


def _predict(
    model: Model, runs: Mapping[str, Sequence[Extracted]], labels: pd.DataFrame
) -> tuple[dict[Hashable, object], list[str], Floats] | str:
    """The scores, and what the sample would be recognised by; or why it has none."""
    data = {atlas: [load_sample(each)] for atlas, each in runs.items()}
    try:
        (scores,) = model.predict(data, labels).to_dict("records")
    except (DataError, Excluded) as refusal:
        return str(refusal)
    (sample,) = next(iter(data.values()))
    return scores, *traces_of(sample, model.ready_made)


def _write(
    folder: PredictionFolder,
    cohort: Cohort,
    tables: Sequence[pd.DataFrame],
    training: Training,
    settings: Settings,
    identity: Options,
) -> None:
    describe_dataset(settings.output_dir, settings.input_dir)
    sidecar: PredictionSidecar = {
        "Model": training.folder,
        "Method": training.model.method,
        "Parameters": training.model.parameters,
        "Target": training.facts["target"],
        "PositiveClass": training.facts.get("positive_class"),
        "Settings": identity,
        "Provenance": cohort.provenance(settings.command),
    }
    rows = [dict(list(table.groupby("participant_id"))) for table in tables]
    scans = {str(person): list[str]() for each in rows for person in each}
    for run in cohort.runs:
        scans[f"sub-{run.scan.participant}"].append(run.sidecar["Input"]["checksum"][:12])

    def is_outdated(person: str, before: PredictionSidecar) -> bool:
        """In a container every dataset has the same path, so these may be of other people."""
        if person in scans:
            return bool(before.get("Scans")) and set(before["Scans"]).isdisjoint(scans[person])
        same_input = before.get("Settings") == identity or settings.running.overwrite
        return same_input and not settings.selection.participants

    with folder.locked():
        folder.set_aside(
            [each for each, was in folder.sidecars().items() if is_outdated(each, was)]
        )
        for person, sums in scans.items():
            own = [each.get(person, pd.DataFrame()) for each in rows]
            folder.write_person(person, own, sidecar | {"Scans": sums})
