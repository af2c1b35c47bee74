"""The one way from new scans to predictions, for the command and for Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic

import numpy as np
import pandas as pd

from bids_app.errors import DataError, listed
from bids_app.evaluation.cohort.cohort import WHO, Cohort
from bids_app.evaluation.cohort.gather import exclude
from bids_app.evaluation.models.sample_facts import AGE, users_column
from bids_app.evaluation.models.trained import TrainedModel
from bids_app.evaluation.prediction.adaptation import (
    FEWEST_REFERENCE,
    Model,
    Offsets,
    adapt,
    check_adaptable,
    meeting,
)
from bids_app.evaluation.prediction.limits import within_limits
from bids_app.evaluation.prediction.new_data import new_cohort, new_labels
from bids_app.evaluation.prediction.overlap import (
    overlap_evidence,
    overlap_notices,
    unscored,
    with_verdicts,
)
from bids_app.evaluation.prediction.scores import (
    interval_table,
    raw_scores,
    score_names,
    score_table,
)
from bids_app.evaluation.prediction.screening import screened
from bids_app.evaluation.prediction.shift import SHIFTED, has_shifted_networks, with_shift_verdicts
from bids_app.evaluation.prediction.sites import site_names, unserved
from bids_app.evaluation.study import Study
from bids_app.records.notice import Notice

LABEL_COLUMNS = ["file", *WHO, "source_id", "mean_fd", "processing", "group_id"]
NUMBER, CATEGORY = "number:", "category:"  # these prefixes mark the user's columns in the table
UNADAPTED = "unadapted_"  # this one marks the scores of the model as it came
NOT_ADAPTED = "site_not_adapted"  # a kind of notice


@dataclass(frozen=True, eq=False)
class Predicted(Generic[Model]):
    table: pd.DataFrame  # who each sample is, its label, its scores, and the evidence of overlap
    cohort: Cohort  # the same samples, and those that got no prediction
    model: Model  # adapted, if there were reference people
    refusal: DataError | None = None  # why these predictions must not be scored

    def require_some(self) -> None:
        if self.table.empty:
            reason = self.cohort.exclusions["reason"].iloc[-1]
            raise DataError(f"No scan could be predicted. The last: {reason}")


def predict_study(
    model: Model,
    study: Study,
    *,
    reference: Sequence[str] | None = None,
    need_labels: bool = False,
    for_scoring: bool = True,
) -> Predicted[Model]:
    """With `reference`, the labelled people who meet those conditions adapt the model first.

    Predictions `for_scoring` are screened for confounds, which may cut the scans to one length.
    """
    if reference is not None:
        check_adaptable(model)
    labels = new_labels(model, study, need_labels=need_labels or reference is not None)
    cohort = within_limits(model, new_cohort(model, study, labels), study.analysis.keep_faulty)
    if not len(cohort):
        return _nobody(model, cohort)
    cohort = cohort.noting(*_unchecked_notices(model), *overlap_notices(model, cohort))

    ages = users_column(AGE, labels.reader, study, cohort)
    if (
        ages is not None and "age" not in cohort.columns
    ):  # a person's page holds it against training
        cohort = replace(cohort, columns=cohort.columns.assign(age=ages))

    # The final verdicts wait for every job's table, since they also rest on how many IDs recur.
    evidence = overlap_evidence(model, study, cohort)
    verdicts = with_verdicts(_label_columns(cohort).join(evidence))
    is_scored = ~np.isin(np.arange(len(cohort)), list(unscored(verdicts)))
    is_new = ~verdicts["in_training"].eq(True).to_numpy()
    evidence[SHIFTED] = has_shifted_networks(model, cohort, is_new)
    if reference is not None:
        first_scans = [study.scan_rows[row][0] for row in cohort.rows]
        is_chosen = meeting(reference, model, labels, study.analysis.target)[first_scans]
        evidence["reference"] = is_chosen & is_scored
    evidence = evidence.set_axis(cohort.rows)

    refusal = None
    if for_scoring:
        try:
            cohort = screened(cohort, np.flatnonzero(is_scored), model)
        except DataError as error:
            refusal = error  # it forbids a score, but the predictions are still wanted
    return replace(_predicted(model, study, cohort, evidence), refusal=refusal)


def without_users_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table[[name for name in table.columns if not name.startswith((NUMBER, CATEGORY))]]


def _predicted(
    model: Model, study: Study, cohort: Cohort, evidence: pd.DataFrame
) -> Predicted[Model]:
    """`evidence` is indexed by the rows of the study, and says who is a `reference`, if anyone."""
    cohort, raw = raw_scores(model, cohort)
    if not len(cohort):
        return _nobody(model, cohort)
    evidence = evidence.loc[cohort.rows].reset_index(drop=True)
    offsets = Offsets.of(model, site_names(cohort.labels))
    if "reference" in evidence:
        evidence[score_names(model, UNADAPTED)] = offsets.applied_to(raw)
        is_reference = evidence["reference"].to_numpy()
        model, offsets, evidence["reference"] = adapt(model, study, cohort, raw, is_reference)
    if model.adaptations:
        evidence["adapted"] = offsets.is_adapted
        evidence[SHIFTED] &= ~offsets.is_adapted
        cohort = cohort.noting(*_unadapted_notices(model, cohort.labels[~offsets.is_adapted]))

    scores = offsets.applied_to(raw)
    parts = [
        _label_columns(cohort),
        score_table(model, scores),
        interval_table(model, scores, offsets.errors),
        evidence,
        cohort.quality,
        _users_columns(cohort),
    ]
    refusals = unserved(model, cohort, offsets.is_adapted)
    table = pd.concat(parts, axis="columns").drop(list(refusals)).reset_index(drop=True)
    return Predicted(with_shift_verdicts(model, table), exclude(cohort, refusals), model)


def _nobody(model: Model, cohort: Cohort) -> Predicted[Model]:
    return Predicted(pd.DataFrame(columns=LABEL_COLUMNS), cohort, model)


def _label_columns(cohort: Cohort) -> pd.DataFrame:
    labels = cohort.labels.rename(columns={"target": "true"})
    return labels[[name for name in (*LABEL_COLUMNS, "true") if name in labels]]


def _users_columns(cohort: Cohort) -> pd.DataFrame:
    """Those for matching and subgroups. A prefix keeps them apart, and says their type."""
    columns = cohort.columns
    return columns.rename(
        columns=lambda name: (NUMBER if columns[name].dtype == float else CATEGORY) + name
    )


def _unchecked_notices(model: TrainedModel) -> Iterator[Notice]:
    if not model.norms:
        text = (
            "An earlier version saved this model, so it cannot tell a scan or a site that is "
            "unlike its training data. Train it again for those checks."
        )
        yield Notice("earlier_model", text)


def _unadapted_notices(model: TrainedModel, labels: pd.DataFrame) -> Iterator[Notice]:
    if labels.empty:
        return
    sites, adapted = (
        listed(name or "scans with no site" for name in names)
        for names in (site_names(labels).unique(), model.adaptations)
    )
    text = (
        f"The model is adapted for {adapted}, but not for {sites}. Each site needs "
        f"{FEWEST_REFERENCE} or more reference people of its own."
    )
    yield Notice(NOT_ADAPTED, text, people=tuple(labels["participant_id"]))
