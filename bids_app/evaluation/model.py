"""A trained model, as a user meets it: it predicts, adapts to a site, and is saved and loaded."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Self

import pandas as pd

from bids_app.errors import UsageError, counted
from bids_app.evaluation.arrays import Data, LabelData, in_python
from bids_app.evaluation.models.people import People
from bids_app.evaluation.models.trained import TrainedModel
from bids_app.evaluation.models.training_data import TrainingData
from bids_app.evaluation.prediction.new_data import NO_TARGET, study_for
from bids_app.evaluation.prediction.overlap import with_verdicts
from bids_app.evaluation.prediction.pages import person_pages
from bids_app.evaluation.prediction.predict import (
    LABEL_COLUMNS,
    Predicted,
    predict_study,
    without_users_columns,
)
from bids_app.evaluation.prediction.shift import shift_notices
from bids_app.outputs.files import text_bytes, write
from bids_app.outputs.model import CARD, DESCRIPTION, SavedModel, read_model
from bids_app.records.notice import Notice, log_notices
from bids_app.records.provenance import software_and_date
from bids_app.report.card import HOLDS_SCANS, card_text

Conditions = str | Sequence[str]


@dataclass(frozen=True, eq=False, repr=False)
class Model(TrainedModel):
    """A trained model, as `evaluate` gives it and the `predict` level applies it.

    Examples
    --------
    >>> from fbnclass import Model, fit, simulate_cohort
    >>> cohort = simulate_cohort(32, regions=20)
    >>> fit(cohort.series[2:], cohort.labels[2:]).save("model")
    >>> list(Model.load("model").predict(cohort.series[:2])["predicted"])
    ['control', 'patient']
    """

    def __repr__(self) -> str:
        classes = f" ({', '.join(self.classes)})" if self.classes else ""
        people = counted(self.sample["people"], "participant")
        adapted = (
            f", adapted to {counted(len(self.adaptations), 'site')}" if self.adaptations else ""
        )
        return f"Model {self.method} of {self.target}{classes}, trained on {people}{adapted}"

    @property
    def card(self) -> str:
        """What it predicts, in whom, from what data, and how well."""
        return card_text(self.described())

    def predict(
        self, data: Data, labels: LabelData = None, prevalence: float | None = None
    ) -> pd.DataFrame:
        """A row for each sample: its class, score and probability, or the `reason` why it has none.

        Parameters
        ----------
        data : sequence of arrays, or Study
            As for `evaluate`; a mapping by atlas, if the model was trained on several.
        labels : DataFrame, optional
            The covariates and site, if the model uses any, and the head motion. They are read as
            the training labels were. The target never changes a score.
        prevalence : float, optional
            The positive class's share among these people, in place of the one given in training.
        """
        with in_python(None):
            predicted = self.assuming(prevalence)._predicted(data, labels)
        cohort = predicted.cohort
        table = without_users_columns(with_verdicts(predicted.table)).set_axis(cohort.rows)
        table = table.drop(columns=[*LABEL_COLUMNS, "true", "most_like_namesake"], errors="ignore")
        table = table.reindex(range(cohort.n_given))
        refusals = cohort.exclusions.dropna(subset="sample").groupby("sample")["reason"].first()
        return table.assign(reason=table["reason"].astype(object).combine_first(refusals))

    def adapt(self, data: Data, labels: LabelData = None, reference: Conditions = ()) -> Self:
        """A copy that is adapted to each site of these people, as `--reference` does.

        Parameters
        ----------
        data, labels
            As for `evaluate`. Each site needs five or more people whose target is known. They may
            all be controls.
        reference : str or sequence of str, optional
            Conditions that choose among them, such as `"group=control"`. By default, all serve.
        """
        with in_python(None):
            return self._predicted(data, labels, as_conditions(reference)).model

    def save_pages(
        self, folder: str | PathLike[str], data: Data, labels: LabelData = None
    ) -> list[Path]:
        """Predict these people, and write a printable page for each. Gives the pages' paths."""
        paths: list[Path] = []
        with in_python(None):
            predicted = self._predicted(data, labels)
            table = with_verdicts(predicted.table)
            for pages in person_pages(self, table, predicted.cohort, software_and_date()):
                files = {Path(folder).expanduser() / name: page for name, page in pages.items()}
                write(files)
                paths += files
        return paths

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `Model.load` and the `predict` level can read. It names nobody."""
        folder = Path(folder).expanduser()
        if (folder / DESCRIPTION).exists() and not overwrite:
            raise UsageError(f"{folder} holds a model already. To replace it, give overwrite=True.")
        write({folder / name: data for name, data in self.files().items()})

    def files(self, analysis_name: str = "") -> dict[str, bytes]:
        facts, arrays = self.state()
        record = self.training.record
        record = record | {"analysis": analysis_name or record["analysis"]}
        card = replace(self.described(), analysis=record["analysis"])
        if card.holds_scans:
            notice = Notice("holds_scans", f"Saving the model {self.method}. {HOLDS_SCANS}")
            log_notices([notice], logging.WARNING)
        saved = SavedModel(record, facts, arrays, self.training.atlas_files)
        return {CARD: text_bytes(card_text(card)), **saved.files()}

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read a model that this version or an earlier one saved. That runs no code."""
        folder = Path(folder).expanduser()
        saved = read_model(folder)
        model = cls.restore(saved.facts, saved.arrays)
        found = {name: People.find(folder, name) for name in model.absent_people}
        people = [People.inside(saved)] if "participants" in saved.facts else found.values()
        return replace(
            model,
            training=TrainingData.inside(saved),
            people=tuple(filter(None, people)),
            absent_people=tuple(name for name in found if not found[name]),
            checksum=saved.checksum,
        )

    def _predicted(
        self, data: Data, labels: LabelData, reference: Sequence[str] | None = None
    ) -> Predicted[Self]:
        study = study_for(self, data, labels, adapting=reference is not None)
        predicted = predict_study(self, study, reference=reference, for_scoring=False)
        predicted.require_some()
        log_notices(notice for notice in predicted.cohort.notices if notice.kind != NO_TARGET)
        log_notices(shift_notices(self, predicted.table), logging.WARNING)
        return predicted


def as_conditions(reference: Conditions) -> list[str]:
    return [reference] if isinstance(reference, str) else list(reference)
