"""External validation: how well a saved model predicts new people whose labels are known.

1. `predict_study` needs the scans. It predicts each one, and notes any sign that the model has
   seen that person. Those who can be scored are screened for confounds, as a study is.
2. `score_predictions` needs only the resulting table, so it can cover the work of several jobs. It
   leaves out training people and their relatives, and scores the rest as cross-validation does.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bids_app.errors import DataError, unknown
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.arrays import Data, LabelData, in_python
from bids_app.evaluation.catalogue import EXTERNAL
from bids_app.evaluation.cohort.cohort import WHO, Cohort
from bids_app.evaluation.cohort.gather import exclude
from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.cohort.matched_on import matching_of
from bids_app.evaluation.cohort.scans import refuse_copies
from bids_app.evaluation.cohort.screening.confounds import UNSHAPED_BY_GAPS, screen_confounds
from bids_app.evaluation.cohort.screening.equalise import equalise
from bids_app.evaluation.matching import FEWEST_COMPARABLE, Matching
from bids_app.evaluation.model import Model
from bids_app.evaluation.models.overlap import (
    RELATED,
    compares_families,
    overlap_evidence,
    with_verdicts,
)
from bids_app.evaluation.outcome import Evaluation, log_concerns
from bids_app.evaluation.results.score import score
from bids_app.evaluation.steps.decision import Polynomial
from bids_app.evaluation.study import Study
from bids_app.labels.model_classes import in_model_classes
from bids_app.labels.read import Labels
from bids_app.records.arrays import Indices
from bids_app.records.exclusions import COLUMNS, Exclusion
from bids_app.records.external import ExternalSummary
from bids_app.records.notice import Notice, log_notices
from bids_app.records.results import Results

log = logging.getLogger(__name__)

LABEL_COLUMNS = ["file", *WHO, "source_id", "mean_fd", "processing", "group_id"]
VALIDATION_OPTIONS = (
    *("target", "classes", "positive_class", "include", "na_values", "prevalence"),
    *("site_column", "motion_column", "group_column", "max_mean_fd", "match"),
)
NUMBER, CATEGORY = "number:", "category:"  # these prefixes mark the user's columns in the table
SCREENED_FIGURES = [
    "volumes",
    "missing_regions",
    "runs",
    "censored_share",
    "tr",
    "voxel_size",
    "dof",
]

IN_TRAINING = Exclusion(
    "not_chosen", "The model was trained on this person.", "In the training set"
)
RELATIVE = Exclusion(
    "not_chosen", "The model was trained on a relative.", "Related to someone in the training set"
)
UNLABELLED = Exclusion("unlabelled", "It has no label that the model knows.", "No label")


class Predicted(NamedTuple):
    table: pd.DataFrame  # who each sample is, its label, its scores, and the evidence of overlap
    cohort: Cohort  # the same samples, and those that got no prediction
    refusal: DataError | None  # why these predictions must not be scored


def validate(
    model: Model, data: Data, labels: LabelData = None, *, n_jobs: int | None = -1, **options: Any
) -> Evaluation:
    """Score a trained model on new people, as the `predict` level does where labels are known.

    Parameters
    ----------
    model : Model
    data, labels, n_jobs
        As for `evaluate`.
    **options
        Fields of `Analysis` that say how to read the labels, such as `target`, `classes` and
        `include`; and `prevalence`. The others are as they were in training.

    Returns
    -------
    Evaluation
        Its `predictions` are those that were scored: not of training people or their relatives.
    """
    for name in options.keys() - VALIDATION_OPTIONS:
        raise unknown("option of validate", name, VALIDATION_OPTIONS)
    started = time.monotonic()
    with in_python(n_jobs):
        study = model.study_of(data, labels, **options)
        model = model.assuming(study.analysis.prevalence)
        table, cohort, refusal = predict_study(model, study, need_labels=True)
        if refusal:
            raise refusal
        table = with_verdicts(table)
        results = score_predictions(
            model, table, cohort.exclusions, study.analysis.match, cohort.notices
        )
    if results is None:
        raise DataError("Fewer than two people have a label and are new to the model.")
    evaluation = Evaluation(
        results=results,
        models={model.method: model},
        rows=np.delete(cohort.rows, list(_unscored(table))),
        networks={},
        notices=cohort.notices,
        about=study.provenance(cohort.labels_record, time.monotonic() - started),
        options=study.options,
    )
    log_concerns(evaluation)
    return evaluation


def new_labels(model: Model, study: Study, *, need_labels: bool) -> Labels:
    """With the target in the model's classes. With `need_labels`, a lack of it is refused."""
    options = study.analysis.label_options
    labels = study.read_labels(options, False)  # nobody is left out for lack of a label
    if "target" not in labels.table:
        if need_labels:
            study.read_labels(options, True)  # raises the error that says why there is no target
        text = f"No labels give '{options.target}', so the predictions are not scored."
        return replace(labels, notices=(*labels.notices, Notice("no_target", text, options.target)))
    if not model.classes:
        return labels
    merged_in_training = model.training.record["options"].get("classes", ())
    assert isinstance(merged_in_training, Sequence)
    return in_model_classes(labels, options, model.classes, merged_in_training, need_labels)


def predict_study(model: Model, study: Study, *, need_labels: bool) -> Predicted:
    cohort = model.cohort_of(study, new_labels(model, study, need_labels=need_labels))
    if not len(cohort):
        return Predicted(pd.DataFrame(columns=LABEL_COLUMNS), cohort, None)
    overlap = overlap_evidence(model.training, model.participants, study, cohort)
    cohort = cohort.noting(*_family_notices(model, cohort))
    # The final verdicts wait for every job's table, since they also rest on how many IDs recur.
    provisional = with_verdicts(_label_columns(cohort).join(overlap))
    to_score = np.delete(np.arange(len(cohort)), list(_unscored(provisional)))
    refusal = None
    try:
        cohort = _screened(cohort, to_score, model)
    except DataError as error:
        refusal = error  # it forbids a score, but the predictions are still wanted
    log_notices(cohort.notices)

    predicted, scores = model.apply(cohort)
    overlap = overlap[np.isin(cohort.rows, predicted.rows)].reset_index(drop=True)
    parts = [
        _label_columns(predicted),
        scores,
        overlap,
        predicted.quality,
        _users_columns(predicted),
    ]
    table = pd.concat(parts, axis="columns")
    return Predicted(table, predicted, refusal)


def score_predictions(
    model: Model,
    table: pd.DataFrame,
    exclusions: pd.DataFrame,
    match: Sequence[str],
    notices: Sequence[Notice] = (),
) -> Results | None:
    """`table` has been through `with_verdicts`. None unless two people or more can be scored."""
    unscored = _unscored(table)
    counts = _count_people(model, table, exclusions, unscored)
    _log_overlap(counts)
    if counts["n_scored"] < 2:
        return None
    cohort = exclude(_cohort_from(model, table, exclusions), unscored, quietly=True)
    # Each job screened its own people. Those of several jobs have yet to be screened together.
    cohort = _screened(cohort.noting(*notices), np.arange(len(cohort)), model)
    cohort = replace(cohort, groups=Groups.find(cohort.labels, None, cohort.groups.column))
    predictions = without_users_columns(table).iloc[cohort.rows].reset_index(drop=True)
    predictions = predictions.assign(
        method=model.method, repeat=1, fold=1, unit=cohort.groups.units, sample=predictions.index
    )
    target = model.training.record["target"]
    analysis = Analysis(target=target, regress=not model.classes, prevalence=model.prevalence)
    cohort = _matched(cohort, replace(analysis, match=match), model)
    results = score(predictions, cohort, analysis, EXTERNAL, model.method)
    results.summary["external"] = counts
    if predictions["true"].nunique() < len(model.classes or ()):
        # With a class absent, these would leave out its errors and so flatter the model.
        results.metrics[results.metrics.filter(regex="balanced|^precision|^f1").columns] = np.nan
    return results


def without_users_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table[[name for name in table.columns if not name.startswith((NUMBER, CATEGORY))]]


def _label_columns(cohort: Cohort) -> pd.DataFrame:
    labels = cohort.labels.rename(columns={"target": "true"})
    return labels[[name for name in (*LABEL_COLUMNS, "true") if name in labels]]


def _users_columns(cohort: Cohort) -> pd.DataFrame:
    """Those that the scores may be matched on. A prefix keeps them apart, and says their type."""
    columns = cohort.columns
    return columns.rename(
        columns=lambda name: (NUMBER if columns[name].dtype == float else CATEGORY) + name
    )


def _matched(cohort: Cohort, analysis: Analysis, model: Model) -> Cohort:
    """Predictions that an earlier version stored have none of the user's columns."""
    if cohort.labels["target"].nunique() < 2:
        return cohort
    if len(cohort) < 2 * FEWEST_COMPARABLE:  # a clinic's few patients must not be refused
        text = f"The scores are not matched: that needs {2 * FEWEST_COMPARABLE} scans or more."
        return cohort.noting(Notice("too_few_to_match", text))
    covariates = [name for name in model.covariates if name in cohort.columns]
    matching = matching_of(cohort, replace(analysis, covariates=covariates))
    matching.check(cohort.truth, np.arange(len(cohort)), analysis.target)
    return replace(cohort, matching=matching)


def _unscored(table: pd.DataFrame) -> dict[int, Exclusion]:
    """By row, why a prediction says nothing of how well the model works."""
    optional = table.reindex(columns=["true", RELATED])
    has_relative = optional[RELATED].eq(True).groupby(table["participant_id"]).transform("any")
    reasons: dict[int, Exclusion] = {}
    for applies, reason in (
        (table["in_training"], IN_TRAINING),
        (has_relative, RELATIVE),
        (optional["true"].isna(), UNLABELLED),
    ):
        for row in np.flatnonzero(applies).tolist():
            reasons.setdefault(row, reason)
    return reasons


def _screened(cohort: Cohort, rows: Indices, model: Model) -> Cohort:
    """These rows face the checks that a study does. Their scans may be cut to one length."""
    scored = cohort.subset(rows)
    if not len(rows):
        return cohort
    if scored.atlases:
        refuse_copies(scored.scans, scored.labels)
    if scored.labels["target"].nunique() < 2:
        return cohort
    if scored.classes:
        present = set(scored.labels["target"])
        scored = replace(scored, classes=[name for name in scored.classes if name in present])
    target = model.training.record["target"]
    equalised = equalise(scored, target)
    screen_confounds(equalised, target, _harmless_figures(model))
    if equalised is scored:
        return cohort
    return cohort.with_samples_of(rows, equalised).noting(*equalised.notices)


def _harmless_figures(model: Model) -> list[str]:
    uses_plain_edges = all(
        member.network.entry.name in UNSHAPED_BY_GAPS
        and member.parameters["features"] == "edges"
        and all(isinstance(f, Polynomial) and not f.curvature.any() for f in member.steps.rules)
        for member in model.members
    )
    return ["missing-regions"] if uses_plain_edges else []


def _cohort_from(model: Model, table: pd.DataFrame, exclusions: pd.DataFrame) -> Cohort:
    """What the table records of the samples, whose scans may no longer be at hand."""
    labels = table.reindex(columns=LABEL_COLUMNS).assign(target=table.get("true"), scans=1)
    labels["source_id"] = labels["source_id"].astype(object).fillna(labels["participant_id"])
    labels = labels.astype({"site": str, "processing": str, "mean_fd": float})
    columns = pd.DataFrame(index=table.index)
    for name, values in table.items():
        if str(name).startswith(NUMBER):
            columns[str(name).removeprefix(NUMBER)] = values.astype(float)
        elif str(name).startswith(CATEGORY):
            columns[str(name).removeprefix(CATEGORY)] = values.astype(str).astype("category")
    site_column = model.training.record["options"].get("site_column")
    return Cohort(
        labels=labels,
        columns=columns,
        quality=table.reindex(columns=SCREENED_FIGURES).astype(float),
        classes=model.classes,
        rows=np.arange(len(table)),
        n_given=len(table),
        groups=Groups.by_id(labels, "family"),
        atlases={},
        matching=Matching.none(len(table)),
        exclusions=exclusions.reindex(columns=COLUMNS).assign(scans=1),
        labels_record={"site_column": str(site_column or "site")},
    )


def _count_people(
    model: Model, table: pd.DataFrame, exclusions: pd.DataFrame, unscored: dict[int, Exclusion]
) -> ExternalSummary:
    ids = table["participant_id"]

    def left_out(reason: Exclusion) -> set[str]:
        return {ids.iloc[row] for row, why in unscored.items() if why == reason}

    scored = table.drop(table.index[list(unscored)])
    return {
        "model": "",  # its folder, which only the predict level knows
        "method": model.method,
        "n_training": len(model.participants),
        "n_same_id": scored["participant_id"][scored["id_in_training"]].nunique(),
        "n_not_predicted": len(set(exclusions["participant_id"]) - set(ids)),
        "n_in_training": len(left_out(IN_TRAINING)),
        "n_related": len(left_out(RELATIVE)),
        "n_unlabelled": len(left_out(UNLABELLED) - set(scored["participant_id"])),
        "n_scored": scored["participant_id"].nunique(),
    }


def _log_overlap(counts: ExternalSummary) -> None:
    if counts["n_in_training"]:
        log.warning(
            "%s of these people were in training. Their predictions say nothing of how well the "
            "model works, so they are in no metric.",
            f"{counts['n_in_training']:,}",
        )
    if counts["n_related"]:
        log.warning(
            "%d share a family with someone in training, so they are in no metric. If the two "
            "studies only number their families alike, give --group-column participant_id.",
            counts["n_related"],
        )
    if counts["n_same_id"]:
        log.info(
            "%d share an ID with someone in training, but their scans do not show them to be that "
            "person. If they are, leave them out with --include.",
            counts["n_same_id"],
        )


def _family_notices(model: Model, cohort: Cohort) -> list[Notice]:
    families = model.training.record.get("families")
    if not families or compares_families(model.training, cohort) or not cohort.is_labelled.any():
        return []
    text = (
        "Relatives of training people cannot be left out of the scores: the new labels have no "
        f"column '{families['column']}'."
    )
    return [Notice("families_unchecked", text, families["column"])]
