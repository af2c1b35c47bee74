"""What an analysis gives, and how it is shown and saved."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from bids_app.errors import UsageError
from bids_app.evaluation.model import Model
from bids_app.networks.method import Networks
from bids_app.outputs.analysis import SETTINGS, AnalysisFolder, Record
from bids_app.outputs.files import json_bytes, plain
from bids_app.outputs.formats import settings_file
from bids_app.outputs.model import ADAPTED_MODEL
from bids_app.outputs.results import Index, result_files
from bids_app.records.arrays import Indices
from bids_app.records.notice import Notice
from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report.files import report_files
from bids_app.report.rows import ADAPTED
from bids_app.report.terminal import serious_concerns, summary_text

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` and `validate` give. It prints as the command's summary.

    Attributes
    ----------
    results : Results
        The result tables.
    models : dict of Model
        Each method's model and the ensemble's, trained on all but a test set.
    rows : array of int
        The rows of the data that were analysed.
    networks : dict
        The networks of those rows, for methods that learn from a cohort.
    notices : tuple of Notice
        What was decided on your behalf. Each has a `kind` and a `text`.
    """

    results: Results
    models: dict[str, Model]
    rows: Indices
    networks: dict[str, Networks]
    notices: tuple[Notice, ...]
    about: Provenance
    options: Mapping[str, object] = field(default_factory=dict)

    def __repr__(self) -> str:
        return summary_text(self.results, self.about)

    @property
    def model(self) -> Model:
        """The model of the row to report."""
        return self.models[self.results.summary["reported"]]

    def save(
        self,
        folder: str | PathLike[str],
        *,
        figure_formats: Sequence[str] = ("svg",),
        overwrite: bool = False,
    ) -> Path:
        """Write an analysis folder, with the tables, models and report. Gives the report's path.

        A model that needs your own transformer or estimator is left out, with a warning. With
        `overwrite`, earlier results that differ are kept in ``<folder>_superseded-<n>``.
        """
        target = AnalysisFolder(Path(folder).expanduser().absolute())
        target.recover()
        _check_free(target, overwrite)
        about = self.about | {"analysis": target.path.name}
        files, index = self.files(target.path.name)
        files[SETTINGS] = json_bytes(settings_file(self.options, typed=()))
        record: Record = {"settings": plain(self.options), "about": about, "index": index}
        target.replace(files, record)
        target.replace_report(report_files(target.results(), about, figure_formats))
        return target.path / "report.html"

    def files(self, analysis_name: str) -> tuple[dict[str, bytes], Index]:
        """The tables and models, by file name, and the index by which the tables are read back."""
        files, index = result_files(self.results)
        for method, model in self.models.items():
            if "external" not in self.results.summary:
                files |= model_files(model, f"model-{method}", analysis_name)
            elif method.endswith(ADAPTED):
                files |= model_files(model, ADAPTED_MODEL)
        return files, index


def model_files(model: Model, folder: str, analysis_name: str = "") -> dict[str, bytes]:
    """The model's folder and, beside it, the record of the people whom it saw last."""
    if model.why_unsavable:
        log.warning("%s", model.why_unsavable)
        return {}
    files = {f"{folder}/{name}": data for name, data in model.files(analysis_name).items()}
    return files | dict(people.file for people in model.people[-1:])


def log_concerns(evaluation: Evaluation) -> None:
    """They must reach someone who takes a score from the tables, and never prints the summary."""
    for concern in serious_concerns(evaluation.results, evaluation.about):
        log.warning("%s", concern)


def _check_free(folder: AnalysisFolder, overwrite: bool) -> None:
    path = folder.path
    if folder.record():
        if folder.is_finished() and not overwrite:
            raise UsageError(f"{path} holds an analysis. To replace it, give overwrite=True.")
    elif path.is_file() or any(path.glob("*")):
        raise UsageError(f"{path} holds other files. Give a new or empty folder.")
