"""Everyone's predictions as one table and, where their labels are known, how good they were."""

import logging
from collections.abc import Mapping
from math import nan

import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.outputs.files import json_bytes, text_bytes
from bids_app.outputs.predictions import PredictionFolder
from bids_app.outputs.results import frame_bytes
from bids_app.parallel import run_prepared
from bids_app.records.provenance import Provenance
from bids_app.records.validation import Validation, ValidationSummary
from bids_app.workflows.exclusions import COLUMNS, counted
from bids_app.workflows.overlap import EVIDENCE, RELATED, in_training, related
from bids_app.workflows.settings import Running
from bids_app.workflows.stages.report import metrics_table
from bids_app.workflows.training import Training

log = logging.getLogger(__name__)

ROWS_SHOWN = 40
SHOWN = ["participant_id", "session_id", "task", "true", "predicted", "probability", "score"]


def conclude(folder: PredictionFolder, training: Training, running: Running) -> None:
    """Every job does this for all that is in the folder, so the last to finish covers everyone."""
    with folder.locked():
        sidecars = {
            person: sidecar
            for person, sidecar in folder.sidecars().items()
            if sidecar.get("Settings", {}).get("model") == training.tag
        }
        classes = ("true", "predicted") if training.model.classes else ()
        predictions = folder.gather("predictions", sidecars, classes)
        exclusions = folder.gather("exclusions", sidecars).reindex(columns=[*COLUMNS, "source_id"])
        if len(predictions):
            predictions[EVIDENCE] = predictions.reindex(columns=EVIDENCE).eq(True)
            predictions["in_training"] = in_training(predictions)
        if RELATED in predictions:
            predictions[RELATED] = related(predictions)
        shown = _as_spelt(predictions.drop(columns=EVIDENCE[-1], errors="ignore"))
        tables = {
            "predictions.tsv": frame_bytes(shown),
            "exclusions.tsv": frame_bytes(_as_spelt(exclusions)),
        }
        folder.write_tables(tables)
    if predictions.empty:
        last = "".join(f" The last: {reason}" for reason in exclusions["reason"].tail(1))
        raise DataError(f"No scan in {folder.path} has a prediction.{last}")
    _print(shown, training)
    if found := _validation(predictions, exclusions, training):
        about = [*sidecars.values()][-1]["Provenance"] | {"analysis": folder.path.name}
        files = run_prepared(_files, found, about, running)
        with folder.locked():
            folder.write_scores(files, tables)
        headline = "balanced_accuracy" if training.model.classes else "r2"
        print(f"\nOn {counted(len(found.predictions), 'scan')} of people not seen in training:")
        print(metrics_table(found.tables["metrics"], headline))
        if not running.no_reports:
            print(f"\nReport: {folder.path / 'report.html'}")
    print(f"\nPredictions: {folder.path}")


def _as_spelt(table: pd.DataFrame) -> pd.DataFrame:
    """With the user's own IDs. `bids_id` is the one in the names of our files."""
    ids = table.reindex(columns=["source_id", "participant_id"])
    rest = table.drop(columns=ids.columns, errors="ignore")
    own = ids["source_id"].astype(object).fillna(ids["participant_id"])
    return rest.assign(participant_id=own, bids_id=ids["participant_id"])[
        ["participant_id", *rest, "bids_id"]
    ]


def _validation(
    predictions: pd.DataFrame, exclusions: pd.DataFrame, training: Training
) -> Validation | None:
    def people(table: pd.DataFrame) -> set[str]:
        return set(table["participant_id"])

    model, new = training.model, predictions[~predictions["in_training"]]
    if seen := len(people(predictions) - people(new)):
        log.warning(
            "%s were in training. Their predictions say nothing of how well the model works, so "
            "they are in no metric.",
            f"{seen:,} of these people",
        )
    kin = people(new[new[RELATED]]) if RELATED in new else set()
    new = new[~new["participant_id"].isin(kin)]
    if kin:
        log.warning(
            "%d share a family with someone in training, so they are in no metric. If the two "
            "studies only number their families alike, give --group-column participant_id.",
            len(kin),
        )
    if clashes := len(people(new[new["id_in_training"]])):
        log.info(
            "%d share an ID with someone in training, but their scans do not show them to be that "
            "person. If they are, leave them out with --include.",
            clashes,
        )
    scored = new[new["true"].notna()] if "true" in new else new.head(0)
    if len(people(scored)) < 2:
        return None
    scored = scored.assign(method=model.method, repeat=1, fold=1).reset_index(drop=True)
    if "group_id" in scored:  # a family is resampled whole
        scored["unit"] = scored["group_id"]
    summary: ValidationSummary = {
        "model": str(training.folder),
        "method": model.method,
        "target": training.facts["target"],
        "classes": model.classes or [],
        "prevalence": model.prevalence,
        "n_training": len(model.participants),
        "n_same_id": len(people(scored[scored["id_in_training"]])),
        "n_not_predicted": len(people(exclusions) - people(predictions)),
        "n_in_training": seen,
        "n_related": len(kin),
        "n_unlabelled": len(people(new) - people(scored)),
        "n_scored": len(people(scored)),
    }
    tables = metric_tables(scored, model.classes, 0, model.prevalence, one_model=True)
    if scored["true"].nunique() < len(model.classes or ()):  # these would flatter
        tables["metrics"][tables["metrics"].filter(regex="^(balanced|precision|f1)").columns] = nan
    return Validation(summary, scored, tables, exclusions)


def _files(found: Validation, about: Provenance, running: Running) -> Mapping[str, bytes]:
    files = {f"{name}.tsv": frame_bytes(table) for name, table in found.tables.items()}
    metrics = found.tables["metrics"].set_index("method").to_dict("index")
    files["metrics.json"] = json_bytes({**found.summary, "metrics": metrics})
    if running.no_reports:
        return files
    from bids_app.report.validation import validation_report  # and so matplotlib

    page = validation_report(found, about, running.figure_formats)
    figures = {f"figures/{name}": data for name, data in page.figures.items()}
    return {**files, **figures, "report.html": text_bytes(page.html)}


def _print(predictions: pd.DataFrame, training: Training) -> None:
    columns = [name for name in SHOWN if training.model.classes or name != "score"]
    shown = predictions.reindex(columns=[*columns, "in_training"]).dropna(axis=1, how="all")
    text = shown.to_string(
        index=False, na_rep="n/a", float_format="{:.3f}".format, max_rows=ROWS_SHOWN
    )
    print(f"\n{text}")
    if positive := training.facts.get("positive_class"):
        print(f"The positive class is {positive}.")
