"""External validation: how well a saved model predicts new people whose labels are known.

1. `predict_study` needs the scans. It predicts each one, and notes any sign that the model has
   seen that person. Those who can be scored are screened for confounds, as a study is.
2. `score_predictions` needs only the resulting table, so it can cover the work of several jobs. It
   leaves out training people and their relatives, and scores the rest as cross-validation does.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_app.errors import DataError, unknown
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.arrays import Data, LabelData, in_python
from bids_app.evaluation.catalogue import EXTERNAL
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import exclude
from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.cohort.matched_on import matching_of
from bids_app.evaluation.matching import FEWEST_COMPARABLE, Matching
from bids_app.evaluation.model import Conditions, Model, as_conditions
from bids_app.evaluation.models.sample_facts import accuracy_of
from bids_app.evaluation.outcome import Evaluation, log_concerns
from bids_app.evaluation.prediction.new_data import study_for
from bids_app.evaluation.prediction.overlap import (
    IN_TRAINING,
    RELATIVE,
    UNLABELLED,
    unscored,
    with_verdicts,
)
from bids_app.evaluation.prediction.predict import (
    CATEGORY,
    LABEL_COLUMNS,
    NUMBER,
    UNADAPTED,
    predict_study,
    without_users_columns,
)
from bids_app.evaluation.prediction.scores import INTERVAL, score_names, score_table
from bids_app.evaluation.prediction.screening import screened
from bids_app.evaluation.prediction.sites import site_names
from bids_app.evaluation.results.predictions import stacked
from bids_app.evaluation.results.score import score
from bids_app.records.exclusions import COLUMNS, Exclusion
from bids_app.records.external import ExternalSummary, SiteShift
from bids_app.records.notice import Notice, log_notices
from bids_app.records.results import Results
from bids_app.report.rows import ADAPTED

log = logging.getLogger(__name__)

VALIDATION_OPTIONS = (
    *("target", "classes", "positive_class", "include", "na_values", "prevalence"),
    *("site_column", "motion_column", "group_column", "max_mean_fd", "match"),
    *("subgroups", "keep_faulty"),
)
SCREENED_FIGURES = [
    "volumes",
    "missing_regions",
    "runs",
    "censored_share",
    "tr",
    "voxel_size",
    "dof",
]


def validate(
    model: Model,
    data: Data,
    labels: LabelData = None,
    *,
    reference: Conditions | None = None,
    n_jobs: int | None = -1,
    **options: Any,
) -> Evaluation:
    """Score a trained model on new people, as the `predict` level does where labels are known.

    Parameters
    ----------
    model : Model
    data, labels, n_jobs
        As for `evaluate`.
    reference : str or sequence of str, optional
        Conditions that choose people to adapt the model with, such as `"group=control"`. The
        results then have a row `<method>+adapted` too, and their `model` is the adapted one.
    **options
        Fields of `Analysis` that say how to read and score the labels, such as `target`, `classes`,
        `include` and `subgroups`; and `prevalence`. The others are as they were in training.

    Returns
    -------
    Evaluation
        Its `predictions` are those that were scored: not of training people or their relatives.
    """
    for name in options.keys() - VALIDATION_OPTIONS:
        raise unknown("option of validate", name, VALIDATION_OPTIONS)
    started = time.monotonic()
    conditions = None if reference is None else as_conditions(reference)
    with in_python(n_jobs):
        study = study_for(model, data, labels, adapting=conditions is not None, **options)
        analysis = study.analysis
        model = model.assuming(analysis.prevalence)
        predicted = predict_study(model, study, reference=conditions, need_labels=True)
        predicted.require_some()
        if predicted.refusal:
            raise predicted.refusal
        cohort = predicted.cohort
        log_notices(cohort.notices)
        table = with_verdicts(predicted.table)
        results = score_predictions(model, table, cohort.exclusions, analysis, cohort.notices)
    if results is None:
        raise DataError(
            "Fewer than two people have a usable scan, have a label and are new to the model."
        )
    evaluation = Evaluation(
        results=results,
        models={
            model.method: model,
            results.summary["reported"]: with_local_accuracy(predicted.model, results),
        },
        rows=np.delete(cohort.rows, list(unscored(table))),
        networks={},
        notices=cohort.notices,
        about=study.provenance(cohort.labels_record, time.monotonic() - started),
        options=study.options,
    )
    log_concerns(evaluation)
    return evaluation


def score_predictions(
    model: Model,
    table: pd.DataFrame,
    exclusions: pd.DataFrame,
    options: Analysis,
    notices: Sequence[Notice] = (),
) -> Results | None:
    """`table` has been through `with_verdicts`. None unless two people or more can be scored.

    Of the `options`, only `match` and `subgroups` are used.
    """
    reasons = unscored(table)
    external = _count_people(model, table, exclusions, reasons)
    _log_overlap(external)
    if external["n_scored"] < 2:
        return None
    cohort = exclude(_cohort_from(model, table, exclusions), reasons, quietly=True)
    # Each job screened its own people. Those of several jobs have yet to be screened together.
    cohort = screened(cohort.noting(*notices), np.arange(len(cohort)), model)
    cohort = replace(cohort, groups=Groups.find(cohort.labels, None, cohort.groups.column))
    analysis = Analysis(
        target=model.target,
        regress=not model.classes,
        prevalence=model.prevalence,
        subgroups=options.subgroups,
    )
    cohort = _matched(cohort, replace(analysis, match=options.match), model)

    scored = without_users_columns(table).iloc[cohort.rows].reset_index(drop=True)
    scored = scored.assign(repeat=1, fold=1, unit=cohort.groups.units, sample=scored.index)
    rows = _as_is_and_adapted(model, scored)
    predictions = stacked(of_row.assign(method=name) for name, of_row in rows.items())
    results = score(predictions, cohort, analysis, EXTERNAL, list(rows)[-1])
    external["site_shifts"] = list(_site_shifts(model, rows[model.method], cohort))
    results.summary["external"] = external
    if scored["true"].nunique() < len(model.classes or ()):
        # With a class absent, these would leave out its errors and so flatter the model.
        results.metrics[results.metrics.filter(regex="balanced|^precision|^f1").columns] = np.nan
    return results


def with_local_accuracy(model: Model, results: Results | None) -> Model:
    """A model that was just adapted keeps its score there, for its card and its patients' pages."""
    if not (results and results.summary["reported"].endswith(ADAPTED)):
        return model
    shifts = results.summary["external"]["site_shifts"]
    adapted = [each["site"] for each in shifts if each["n_reference"]]
    if len(adapted) < len(shifts):  # the row for everyone includes sites that it does not serve
        if len(adapted) != 1:
            return model
        results = replace(results, metrics=results.sites[results.sites["site"] == adapted[0]])
    accuracy = accuracy_of(results, results.summary["reported"])
    has_every_class = results.summary["headline"] in accuracy["metrics"]
    return replace(model, local_accuracy=accuracy) if has_every_class else model


def _as_is_and_adapted(model: Model, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The predictions by the name of their row in the results."""
    unadapted = score_names(model, UNADAPTED)
    if unadapted[0] not in table:
        return {model.method: table}
    adapted = table.drop(columns=unadapted)
    scores = score_table(model, table[unadapted].to_numpy(float))
    as_is = adapted.assign(**{str(name): values for name, values in scores.items()})
    return {
        model.method: as_is.drop(columns=[*INTERVAL, "adapted"]),
        model.method + ADAPTED: adapted,
    }


def _site_shifts(model: Model, as_is: pd.DataFrame, cohort: Cohort) -> Iterator[SiteShift]:
    """Each class counts equally, since a model that fails to rank people moves them oppositely."""
    held_out = model.held_out
    if not held_out:
        return
    residuals = held_out.residuals(cohort.truth, as_is[score_names(model)].to_numpy(float))
    unit = np.where(held_out.sd > 0, held_out.sd, 1)
    levels = cohort.truth if model.classes else np.zeros(len(cohort))
    is_reference = as_is.reindex(columns=["reference"])["reference"].eq(True)
    for site, rows in as_is.groupby(site_names(as_is)):
        keys = [levels[rows.index], rows["unit"].to_numpy()]
        by_level = pd.DataFrame(residuals[rows.index] / unit).groupby(keys).mean().groupby(level=0)
        shifts = by_level.mean().mean().to_numpy()
        column = int(np.abs(shifts).argmax() if len(shifts) == 1 else shifts.argmax())
        variances = by_level.var()[column].fillna(1).clip(lower=1) / by_level.size()
        error = np.hypot(variances.sum() ** 0.5 / len(variances), (held_out.error / unit)[column])
        shift: SiteShift = {
            "site": str(site),
            "n": rows["participant_id"].nunique(),
            "shift": float(shifts[column]),
            "error": float(error),
            "n_reference": rows["participant_id"][is_reference].nunique(),
        }
        if model.classes:
            shift["towards"] = model.classes[column if len(shifts) > 1 else int(shifts[0] > 0)]
        yield shift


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
    model: Model, table: pd.DataFrame, exclusions: pd.DataFrame, reasons: dict[int, Exclusion]
) -> ExternalSummary:
    """Someone with several scans is counted by the one that went furthest."""
    ids = table["participant_id"]
    scored = table.drop(table.index[list(reasons)])
    counted = set(scored["participant_id"])

    def count_rest(people: "pd.Series[str] | list[str]") -> int:
        new = set(people) - counted
        counted.update(new)
        return len(new)

    def left_out(reason: Exclusion) -> list[str]:
        return [ids.iloc[row] for row, why in reasons.items() if why == reason]

    is_unchosen = exclusions["kind"] == "not_chosen"
    summary: ExternalSummary = {
        "model": "",  # its folder, which only the predict level knows
        "method": model.method,
        "n_training": model.sample["people"],
        "overlap_checked": bool(table["in_training"].notna().all()),
        "site_shifts": [],
        "n_same_id": scored["participant_id"][scored["id_in_training"].eq(True)].nunique(),
        "n_scored": len(counted),
        "n_in_training": count_rest(left_out(IN_TRAINING)),
        "n_related": count_rest(left_out(RELATIVE)),
        "n_unlabelled": count_rest(left_out(UNLABELLED)),
        "n_not_predicted": count_rest(exclusions["participant_id"][~is_unchosen]),
        "n_not_chosen": count_rest(exclusions["participant_id"]),
    }
    if model.accuracy:
        summary["cross_validated"] = model.accuracy
    return summary


def _log_overlap(counts: ExternalSummary) -> None:
    if counts["n_in_training"]:
        text = (
            f"{counts['n_in_training']:,} of these people were in training. Their predictions say "
            "nothing of how well the model works, so they are in no metric."
        )
        log_notices([Notice("in_training", text)], logging.WARNING)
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
