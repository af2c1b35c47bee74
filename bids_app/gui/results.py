"""Reads a finished analysis back, in the report's own words."""

import csv
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from bids_app.errors import UserError
from bids_app.gui import finding
from bids_app.gui.folders import Folders
from bids_app.gui.phrases import changed_options, methods_in_words
from bids_app.gui.predictions import read_predictions
from bids_app.gui.result import DOWNLOADS, Result, date_of
from bids_app.outputs.analysis import RECORD, AnalysisFolder
from bids_app.outputs.formats import implied_options
from bids_app.outputs.results import read_results
from bids_app.report.findings import Findings
from bids_app.report.page import Text, Tiles
from bids_app.report.sections import answer, concerns, external


def results_in(path: Path, folders: Folders) -> list[Result]:
    """The newest first."""
    found = []
    for folder in finding.results_near(path, folders):
        files = (folder, *(folder / name for name in (RECORD, *DOWNLOADS)))
        versions = tuple(file.stat().st_mtime_ns for file in files if file.exists())
        found.append(_read(folder, versions, folders))
    return sorted(found, key=lambda result: result.written, reverse=True)


@lru_cache(maxsize=256)
def _read(folder: Path, _versions: tuple[int, ...], folders: Folders) -> Result:
    """A run writes its files one after another, so it is read again whenever any has changed."""
    is_analysis = finding.is_analysis(folder)
    mark = folder / (RECORD if is_analysis else finding.PREDICTIONS)
    written = datetime.fromtimestamp(mark.stat().st_mtime)
    try:
        folders.check_whole(folder)
        if is_analysis:
            return _analysis(folder, written, folders)
        return read_predictions(folder, written)
    except (UserError, OSError) as error:
        fault = str(error)
    except (LookupError, ValueError, TypeError, csv.Error):  # it must not hide the others
        fault = f"The files in {folder} were changed, and cannot be read back. Run it again."
    return Result(folder, written, "Results that cannot be read", fault=fault)


def _analysis(folder: Path, written: datetime, folders: Folders) -> Result:
    record = AnalysisFolder(folder).record()
    for name in record["index"]["text_columns"]:
        folders.inside(folder / f"{name}.tsv")
    # The mean networks are large, and only drawn.
    findings = Findings(read_results(folder, record["index"] | {"networks": {}}), record["about"])
    if findings.is_external:  # saved from Python
        title, blocks = external.title(findings), external.answer(findings).blocks
    else:
        title, blocks = answer.title(findings), answer.section(findings).blocks
    lead = findings.summary.get("best_method") if findings.lead == "best" else findings.lead
    models = sorted(each.name for each in folder.glob("model-*"))
    settings = {**implied_options(record), **record["settings"]}
    methods = [findings.details(name)["network_method"] for name in findings.network_methods]
    return Result(
        folder,
        date_of(record["about"], written),
        title,
        score=f"{findings.metric.title} {findings.stated(findings.lead)}",
        data=str(settings.get("input_dir", "")),
        method=methods_in_words(methods if findings.summary["combined"] else methods[:1]),
        options=changed_options(settings),
        unfinished="" if AnalysisFolder(folder).is_finished() else "its report",
        tiles=[tile for block in blocks if isinstance(block, Tiles) for tile in block.tiles],
        sentences=[block.text for block in blocks if isinstance(block, Text)],
        warnings=[concern for concern in concerns.raised(findings) if concern.serious],
        models=sorted(models, key=lambda name: name != f"model-{lead}"),
    )
