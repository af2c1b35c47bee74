"""Everyone's predictions as one table and, where their labels are known, how good they were."""

import logging
from collections.abc import Mapping
from typing import Any

import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.external import score_predictions
from bids_app.evaluation.prediction.overlap import with_verdicts
from bids_app.evaluation.prediction.predict import without_users_columns
from bids_app.evaluation.prediction.shift import shift_notices, with_shift_verdicts
from bids_app.outputs.predictions import KINDS, PredictionFolder, PredictionSidecar
from bids_app.outputs.results import frame_bytes, result_files
from bids_app.records.exclusions import COLUMNS
from bids_app.records.notice import log_notices, log_result
from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report.files import REPORT, methods_file, report_files
from bids_app.report.prediction_summary import prediction_summary
from bids_app.report.terminal import summary_text
from bids_app.workflows.settings import Running
from bids_app.workflows.training import Training

FOR_SCORING_ONLY = ["most_like_namesake", "processing"]  # columns that each person's file keeps


def gather_and_score(
    folder: PredictionFolder, training: Training, running: Running
) -> Results | None:
    """Every job does this for all that is in the folder, so the last to finish covers everyone."""
    with folder.locked():
        sidecars = {
            person: sidecar
            for person, sidecar in folder.sidecars().items()
            if sidecar.get("Settings", {}).get("model") == training.tag
        }
        predictions, exclusions = _gather(folder, sidecars, training)
        shown = without_users_columns(predictions).drop(columns=FOR_SCORING_ONLY, errors="ignore")
        shown = _with_users_ids(shown)
        tables = {
            "predictions.tsv": frame_bytes(shown),
            "exclusions.tsv": frame_bytes(_with_users_ids(exclusions)),
        }
        folder.write_tables(tables)
    if predictions.empty:
        last = f" The last: {exclusions['reason'].iloc[-1]}" if len(exclusions) else ""
        raise DataError(f"No scan in {folder.path} has a prediction.{last}")
    n_refused = int((exclusions["kind"] != "not_chosen").sum())
    print(f"\n{prediction_summary(shown, n_refused, training.model.classes or [])}", flush=True)
    log_notices(shift_notices(training.model, predictions), logging.WARNING)

    results = _score(folder, predictions, exclusions, sidecars, training)
    if results:
        about = [*sidecars.values()][-1]["Provenance"] | {"analysis": folder.path.name}
        files = _score_files(results, about, running)
        with folder.locked():
            folder.write_scores(files, tables)
        print(f"\n{summary_text(results, about)}")
        if not running.no_reports:
            print(f"\nReport: {folder.path / REPORT}")
    log_result(folder.path)
    print(f"\nPredictions: {folder.path}", flush=True)
    return results


def _gather(
    folder: PredictionFolder, sidecars: Mapping[str, PredictionSidecar], training: Training
) -> tuple[pd.DataFrame, pd.DataFrame]:
    class_columns = ("true", "predicted") if training.model.classes else ()
    predictions = folder.gather("predictions", sidecars, class_columns)
    exclusions = folder.gather("exclusions", sidecars, class_columns)
    exclusions = exclusions.reindex(columns=[*COLUMNS, "source_id"])
    # Earlier versions gave no cause.
    exclusions["cause"] = exclusions["cause"].astype(object).fillna(exclusions["reason"])
    if len(predictions):
        predictions = with_shift_verdicts(training.model, with_verdicts(predictions))
    return predictions, exclusions


def _score(
    folder: PredictionFolder,
    predictions: pd.DataFrame,
    exclusions: pd.DataFrame,
    sidecars: Mapping[str, PredictionSidecar],
    training: Training,
) -> Results | None:
    try:
        for sidecar in sidecars.values():
            if refusal := sidecar.get("NotScored"):
                raise DataError(refusal, kind="confounded")
        saved: Mapping[str, Any] = [*sidecars.values()][-1]["Settings"]
        options = Analysis(match=saved.get("match", ["none"]), subgroups=saved.get("subgroups", ()))
        results = score_predictions(training.model, predictions, exclusions, options)
    except DataError as refusal:
        message = f"The predictions in {folder.path} cannot be scored. {refusal}"
        raise DataError(message, kind=refusal.kind) from None
    if results:
        results.summary["external"]["model"] = str(training.folder)
    return results


def _with_users_ids(table: pd.DataFrame) -> pd.DataFrame:
    """`participant_id` as the user spelt it, and `bids_id` as in the names of our files."""
    ids = table.reindex(columns=["source_id", "participant_id"])
    others = table.drop(columns=ids.columns, errors="ignore")
    spelt = ids["source_id"].astype(object).fillna(ids["participant_id"])
    table = others.assign(participant_id=spelt, bids_id=ids["participant_id"])
    return table[["participant_id", *others.columns, "bids_id"]]


def _score_files(results: Results, about: Provenance, running: Running) -> dict[str, bytes]:
    """The folder's own predictions and exclusions stay, since they cover everyone."""
    files, _ = result_files(results)
    for kind in KINDS:
        del files[f"{kind}.tsv"]
    if running.no_reports:
        return files | methods_file(results, about)
    for name, data in report_files(results, about, running.figure_formats).items():
        files[name.replace("figures/", "figures/validation_")] = data
    return files
