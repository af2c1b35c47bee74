"""What a results folder holds, in the report's own words."""

import csv
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from bids_app.errors import UserError
from bids_app.gui.folders import Folders
from bids_app.outputs.analysis import RECORD, AnalysisFolder
from bids_app.outputs.predictions import PredictionFolder
from bids_app.outputs.results import read_results
from bids_app.outputs.tsv import MISSING, restore
from bids_app.report.findings import Findings
from bids_app.report.page import Concern, Text, Tiles
from bids_app.report.rows import ADAPTED
from bids_app.report.sections import answer, concerns
from bids_app.report.words import METRICS, counted, percent

METRICS_FILE, PREDICTIONS, EXCLUSIONS = "metrics.tsv", "predictions.tsv", "exclusions.tsv"
DOWNLOADS = ("report.html", METRICS_FILE, PREDICTIONS, EXCLUSIONS, "methods.md")
# Of a prediction: its columns, by how they start, and its scores.
SHOWN = ("participant_id", "session_id", "true", "predicted", "probability", "in_training")
SCORES = ("balanced_accuracy", "auc", "sensitivity", "specificity", "r2", "mae")


@dataclass(frozen=True)
class Result:
    folder: Path
    finished: datetime
    title: str
    score: str = ""
    tiles: list[tuple[str, str, str]] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    warnings: list[Concern] = field(default_factory=list)
    models: list[str] = field(default_factory=list)  # their folders, the one to use first
    table: list[list[str]] = field(default_factory=list)  # of predictions, the header first
    fault: str = ""

    @property
    def when(self) -> str:
        return f"{self.finished.day} {self.finished:%B %Y at %H:%M}"

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in DOWNLOADS if (self.folder / name).is_file()]


def results_in(output_dir: Path, folders: Folders) -> list[Result]:
    """Finished analyses and predictions, the newest first."""
    root, found = folders.inside(output_dir), []
    for mark in (*root.glob(f"group/*/{RECORD}"), *root.glob(f"predict/*/{PREDICTIONS}")):
        if mark in folders and mark.is_file():
            found.append(_read(mark, datetime.fromtimestamp(mark.stat().st_mtime), folders))
    return sorted(found, key=lambda result: result.finished, reverse=True)


@lru_cache(maxsize=256)
def _read(mark: Path, finished: datetime, folders: Folders) -> Result:
    try:
        folders.check_whole(mark.parent)
        if mark.name == RECORD:
            return _analysis(mark.parent, finished, folders)
        return _predictions(mark, finished)
    except (UserError, OSError) as error:
        fault = str(error)
    except (LookupError, ValueError, TypeError, csv.Error):  # it must not hide the others
        fault = f"The files in {mark.parent} were changed, and cannot be read back. Run it again."
    return Result(mark.parent, finished, "Results that cannot be read", fault=fault)


def _analysis(folder: Path, finished: datetime, folders: Folders) -> Result:
    record = AnalysisFolder(folder).record()
    if record and not AnalysisFolder(folder).is_finished():
        raise UserError(f"{folder} has no report yet. If its run was cut off, run it again.")
    for name in record["index"]["text_columns"]:
        folders.inside(folder / f"{name}.tsv")
    # The mean networks are large, and only drawn.
    findings = Findings(read_results(folder, record["index"] | {"networks": {}}), record["about"])
    blocks = answer.section(findings).blocks
    first = (
        f"model-{findings.summary.get('best_method') if findings.lead == 'best' else findings.lead}"
    )
    models = sorted((each.name for each in folder.glob("model-*")), key=lambda n: (n != first, n))
    return Result(
        folder,
        finished,
        answer.title(findings),
        f"{findings.metric.title} {findings.stated(findings.lead)}",
        [tile for block in blocks if isinstance(block, Tiles) for tile in block.tiles],
        [block.text for block in blocks if isinstance(block, Text)],
        [concern for concern in concerns.raised(findings) if concern.serious],
        models,
    )


def _predictions(path: Path, finished: datetime) -> Result:
    folder, rows = path.parent, _rows(path)
    columns = [
        name
        for name in (rows[0] if rows else ())
        if name.startswith(SHOWN) and any(row[name] != _blank(name) for row in rows)
    ]
    table = [columns, *([_cell(name, row[name]) for name in columns] for row in rows)]
    sidecar = next(iter(PredictionFolder(folder).sidecars().values()), None)
    sentences, tiles, warnings = [], [], []
    if (folder / METRICS_FILE).is_file():
        scores = _rows(folder / METRICS_FILE)[-1]  # an adapted model's row comes last
        tiles = [_tile(scores, name) for name in SCORES if scores.get(name, MISSING) != MISSING]
        which = "adapted model" if scores["method"].endswith(ADAPTED) else "model"
        sentences.append(f"The scores are for {scores['n']} scans that the {which} had not seen.")
    if "probability" in columns and sidecar and (positive := sidecar.get("PositiveClass")):
        sentences.append(f"The probability is that of “{positive}”.")
    if seen := sum(row.get("in_training", "").lower() == "true" for row in rows):
        why = "A prediction for someone whom it has seen says nothing of how well it works."
        warnings.append(Concern(f"The model was trained on {seen:,} of these.", why))
    if withheld := [row["reason"] for row in rows if row.get("reason", MISSING) != MISSING]:
        lacking = f"{counted(len(withheld), 'scan')} got a score, but no prediction."
        warnings.append(Concern(lacking, withheld[0]))
    if any(row.get("in_training") == MISSING for row in rows):
        why = "The record of the training people was not beside the model."
        warnings.append(Concern("Overlap with the training people could not be checked.", why))
    if (folder / EXCLUSIONS).is_file() and (left_out := _rows(folder / EXCLUSIONS)):
        lacking = f"{counted(len(left_out), 'scan')} got no prediction."
        warnings.append(Concern(lacking, f"{EXCLUSIONS} says why."))
    title = f"Predictions for {counted(len(rows), 'scan')}"
    return Result(folder, finished, title, "", tiles, sentences, warnings, table=table)


def _rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", restval=MISSING))


def _blank(column: str) -> str:
    return "False" if column == "in_training" else MISSING


def _cell(column: str, text: str) -> str:
    known_share = column.startswith("probability") and text != MISSING
    return percent(float(text), 0) if known_share else restore(text)


def _tile(scores: dict[str, str], name: str) -> tuple[str, str, str]:
    texts = (scores.get(name + end, MISSING) for end in ("", "_low", "_high"))
    value, low, high = (float(text.replace(MISSING, "nan")) for text in texts)
    interval = METRICS[name].span(low, high)
    return METRICS[name].title, METRICS[name].written(value), interval and f"95% CI {interval}"
