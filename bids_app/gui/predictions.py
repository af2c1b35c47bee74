"""Reads a folder of predictions back, with its numbers rounded and labelled."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.evaluation.prediction.overlap import unscored
from bids_app.gui.finding import PREDICTIONS
from bids_app.gui.phrases import changed_options
from bids_app.gui.result import EXCLUSIONS, METRICS_FILE, Result, Tile, date_of
from bids_app.outputs.files import read_json
from bids_app.outputs.model import ADAPTED_MODEL
from bids_app.outputs.predictions import TEXT, PredictionSidecar
from bids_app.outputs.results import SUMMARY, read_frame, read_results
from bids_app.report import transfer
from bids_app.report.findings import Findings
from bids_app.report.page import Concern
from bids_app.report.rows import ADAPTED
from bids_app.report.words import METRICS, class_name, counted, number, percent, plain, value_of

SCORES = ("auc", "balanced_accuracy", "sensitivity", "specificity", "r", "r2", "mae")
NAMES = {"participant_id": "Participant", "session_id": "Session", "task": "Task"}
ANSWERS = {"true": "In the table", "predicted": "Predicted"}


def read_predictions(folder: Path, written: datetime) -> Result:
    table = read_frame(folder / PREDICTIONS, [*TEXT, "bids_id", *ANSWERS])
    sidecar = read_json(max(folder.glob("sub-*_*.json")), PredictionSidecar)
    settings = dict(sidecar.get("Settings", {}))
    if isinstance(reference := settings.get("reference"), dict):
        settings["reference"] = reference["conditions"]
    settings.pop("model", None)  # its checksum
    tiles = list(_tiles(folder)) if (folder / METRICS_FILE).is_file() else []
    shown = _shown(table, sidecar.get("PositiveClass"))
    pages = [folder / f"{person}.html" for person in table.get("bids_id", table["participant_id"])]
    is_adapted = (folder / ADAPTED_MODEL).is_dir()
    is_scorable = table["participant_id"].drop(list(unscored(table))).nunique() >= 2
    unfinished = ""
    if is_scorable and not (tiles or sidecar.get("NotScored")):
        unfinished = "its scores"
    elif reference and len(table) and not is_adapted:
        unfinished = "the adapted model"
    return Result(
        folder,
        date_of(sidecar["Provenance"], written),
        f"{'Validation on' if tiles else 'Predictions for'} {counted(len(table), 'scan')}",
        score="; ".join(f"{label} {value}" for label, value, _ in tiles[:2]),
        data=str(settings.get("input_dir", "")),
        model=Path(sidecar["Model"]),
        options=changed_options(settings, "predict"),
        unfinished=unfinished,
        tiles=tiles,
        sentences=_verdicts(folder, sidecar) if tiles else [],
        warnings=list(_warnings(folder, table, sidecar)),
        models=[ADAPTED_MODEL] if is_adapted else [],
        header=list(shown),
        rows=[list(row) for row in zip(*shown.values(), strict=True)],
        pages=[page if page.is_file() else None for page in pages],
    )


def _tiles(folder: Path) -> Iterator[Tile]:
    """The ranking, and then the scores of the model that is to be used: any adapted one."""
    rows = read_frame(folder / METRICS_FILE, ["method"])
    as_is, last = rows.iloc[0], rows.iloc[-1]
    for name in SCORES:
        is_adapted = last["method"].endswith(ADAPTED) and name not in ("auc", "r")
        value, low, high = (
            value_of(last if is_adapted else as_is, name + end) for end in ("", "_low", "_high")
        )
        metric = METRICS[name]
        if pd.notna(value):
            interval = metric.span(low, high)
            label = f"{metric.title}, adapted" if is_adapted else metric.title
            yield label, metric.written(value), interval and f"95% CI {interval}"


def _verdicts(folder: Path, sidecar: PredictionSidecar) -> list[str]:
    """The report's. Earlier versions saved too little for them."""
    if "site_shifts" not in read_json(folder / SUMMARY, dict[str, Any]):
        return []
    text_columns = {"metrics": ["method"], "quality": ["participant_id", "site", "true"]}
    results = read_results(folder, {"text_columns": text_columns, "networks": {}})
    return transfer.verdicts(Findings(results, sidecar["Provenance"]))


def _shown(table: pd.DataFrame, positive: str | None) -> dict[str, list[str]]:
    """The columns that say anything, by their headings."""
    shown = {
        title: list(map(plain, table[name]))
        for name, title in NAMES.items()
        if name == "participant_id" or (name in table and table[name].nunique() > 1)
    }
    by_class = [name for name in table.columns if name.startswith("probability_")]
    is_number = not (positive or by_class or table.filter(regex="^score_").columns.size)
    for name, title in ANSWERS.items():
        if name in table and table[name].notna().any():
            cells = table[name].astype(float).map(number) if is_number else table[name].map(plain)
            shown[title] = list(cells)

    def written(value: float) -> str:
        return number(value) if is_number else percent(value, 0)

    answers = table.reindex(columns=["predicted", "probability", "interval_low", "interval_high"])
    predicted, probability, low, high = (values for _, values in answers.items())
    if positive:  # that of the positive class would read as no confidence beside the other class
        is_other = predicted != positive
        probability = probability.mask(is_other, 1 - probability)
        low, high = low.mask(is_other, 1 - high), high.mask(is_other, 1 - low)
    elif by_class:
        probability = table[by_class].max(axis=1)
    if probability.notna().any():
        shown["Probability of that group"] = list(map(written, probability))
    if low.notna().any():
        shown["95% interval"] = [
            f"{written(a)} to {written(b)}" if pd.notna(a) else plain(a)
            for a, b in zip(low, high, strict=True)
        ]
    for name in by_class:
        heading = f"Probability of {class_name(name.removeprefix('probability_'))}"
        shown[heading] = list(map(written, table[name]))
    if "predicted" in table and table["predicted"].isna().any() and "score" in table:
        heading = f"Score (higher is more like {class_name(positive)})" if positive else "Score"
        shown[heading] = list(map(number, table["score"]))
    for name, title in (("in_training", "Was in training"), ("reference", "Reference person")):
        if name in table and table[name].eq(True).any():
            shown[title] = ["yes" if flag else "" for flag in table[name].eq(True)]
    return shown


def _warnings(folder: Path, table: pd.DataFrame, sidecar: PredictionSidecar) -> Iterator[Concern]:
    facts = table.reindex(columns=["in_training", "reason", "adapted"])
    if refusal := sidecar.get("NotScored"):
        yield Concern("The predictions cannot be scored.", refusal)
    if seen := facts["in_training"].eq(True).sum():
        why = "A prediction for someone whom it has seen says nothing of how well it works."
        yield Concern(f"The model was trained on {seen:,} of these.", why)
    if len(withheld := facts["reason"].dropna()):
        lacking = f"{counted(len(withheld), 'scan')} got a score, but no prediction."
        yield Concern(lacking, withheld.iloc[0])
    is_as_it_came = ~facts["adapted"].eq(True) & ~facts["in_training"].eq(True)
    if (is_as_it_came & facts["reason"].isna()).any() and not (folder / METRICS_FILE).is_file():
        why = "Unless it was trained on this scanner and pipeline, its answers may be far off."
        yield Concern("The model is not adapted to these scans.", why)
    if facts["in_training"].isna().any():
        why = "The record of the training people was not beside the model."
        yield Concern("Overlap with the training people could not be checked.", why)
    if (folder / EXCLUSIONS).is_file():
        left_out = read_frame(folder / EXCLUSIONS, TEXT).reindex(columns=["kind", "reason"])
        if len(refused := left_out[left_out["kind"] != "not_chosen"]):
            why = f"For example: {refused['reason'].iloc[0]} {EXCLUSIONS} lists them all."
            yield Concern(f"{counted(len(refused), 'scan')} got no prediction.", why)
