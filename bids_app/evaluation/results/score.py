"""Scores a table of predictions, whether they come from cross-validation or from a saved model."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import CLINICAL, TEST_SET
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.results.predictions import stacked
from bids_app.evaluation.search.baselines import pooled_baselines
from bids_app.evaluation.statistics.comparisons import compare
from bids_app.evaluation.statistics.demographics import demographics_table
from bids_app.evaluation.statistics.metrics import interval_widening, metric_tables
from bids_app.evaluation.statistics.predictions import split
from bids_app.evaluation.statistics.subgroups import levels_of, subgroup_table
from bids_app.formats.conditions import Condition
from bids_app.formats.tables import fold
from bids_app.labels.read import ONE_PERSON_PER_FILE
from bids_app.records.arrays import Floats
from bids_app.records.exclusions import COLUMNS, count_flow
from bids_app.records.results import Results, Summary


def score(
    predictions: pd.DataFrame,
    cohort: Cohort,
    analysis: Analysis,
    kind: str,
    reported: str,
    test_to_train: float | None = None,
) -> Results:
    """Metrics with their intervals, comparisons and subgroups, and who was analysed.

    `kind` is the kind of validation, and `reported` the row of the results to quote.
    """
    classes, seed = cohort.classes, analysis.random_seed
    splits = predictions.loc[
        predictions["method"] == reported, ["repeat", "fold"]
    ].drop_duplicates()
    # One split judges one fixed model, so only the people who were tested vary.
    one_model = len(splits) == 1
    sampling = TEST_SET if one_model else kind
    repeats = split(predictions[predictions["method"] == reported], classes)[reported]
    widening = interval_widening(repeats.values(), one_model)
    summary = _summary(cohort, analysis, kind, reported, splits, widening)
    is_pooled = predictions["method"].isin(pooled_baselines(cohort.matching, analysis))
    if cohort.matching.names:
        if classes:
            predictions = with_weights(predictions, cohort, reported)
            predictions["weight"] = predictions["weight"].mask(is_pooled, 1)
        pooled_rows = predictions["method"][is_pooled].unique().tolist()
        summary["matching"] = {"on": cohort.matching.names, "pooled_rows": pooled_rows}
    confounds = cohort.matching.confounds if cohort.matching.names and not classes else None

    results = Results(
        summary,
        predictions=predictions.assign(weight=predictions.get("weight", 1.0)),
        comparisons=compare(
            predictions, classes, sampling, seed, test_to_train=test_to_train, confounds=confounds
        ),
        subgroups=_subgroups(predictions, cohort, analysis, summary["widening"], confounds),
        demographics=_table_one(cohort, analysis),
        quality=cohort.described(),
        exclusions=cohort.exclusions[COLUMNS],
        flow=count_flow(cohort.exclusions, cohort.labels),
    )
    tables_of = partial(
        metric_tables,
        classes=classes,
        seed=seed,
        prevalence=analysis.prevalence,
        one_model=one_model,
    )
    tables = tables_of(predictions[~is_pooled], confounds=confounds)
    if is_pooled.any():
        unmatched = predictions[is_pooled].drop(columns=["weight", "stratum"], errors="ignore")
        for name, table in tables_of(unmatched).items():
            tables[name] = stacked([tables[name], table])
    return results.with_tables(tables)


def with_weights(predictions: pd.DataFrame, cohort: Cohort, reported: str) -> pd.DataFrame:
    """With the weights that match the classes among those who were tested."""
    samples = predictions["sample"]
    tested = np.unique(samples[predictions["method"] == reported])
    overlap = cohort.matching.overlap(cohort.truth, tested)
    weights = samples.map(pd.Series(overlap.weights, tested)).fillna(0)
    predictions = predictions.assign(weight=weights)
    if overlap.strata is None:
        return predictions
    strata = samples.map(pd.Series(overlap.strata, tested)).fillna(0)
    return predictions.assign(stratum=strata.astype(int))


def _summary(
    cohort: Cohort,
    analysis: Analysis,
    kind: str,
    reported: str,
    splits: pd.DataFrame,
    widening: float,
) -> Summary:
    classes = cohort.classes
    summary: Summary = {
        "target": analysis.target,
        "regress": analysis.regress,
        "n_samples": len(cohort),
        "n_participants": len(set(cohort.groups.people)),
        "sites": cohort.site_names,
        "cv": kind,
        "folds": int(splits["fold"].max()),
        "repeats": splits["repeat"].nunique(),
        "widening": widening,
        "as_published": analysis.as_published,
        "covariates": list(analysis.covariates),
        "combined": False,
        "reported": reported,
        "permutations": analysis.permutations,
        "random_seed": analysis.random_seed,
        "chance": 1 / len(classes) if classes else 0,
        "headline": "balanced_accuracy" if classes else "r2",
        "dropped_regions": cohort.scans.dropped_names if cohort.atlases else [],
        # The report has a concern of its own for the one that is left out here.
        "notices": [each.text for each in cohort.notices if each.kind != ONE_PERSON_PER_FILE],
        "methods": {},
    }
    if groups := cohort.groups.summary():
        summary["groups"] = groups
    if classes:
        summary["classes"] = classes
    if classes and len(classes) == 2:
        summary["positive_class"] = classes[1]
    if cohort.equalised:
        summary["equalised"] = cohort.equalised
    if analysis.prevalence:
        summary["prevalence"] = analysis.prevalence
    if analysis.include:
        summary["include"] = list(analysis.include)
    if analysis.subgroups:
        summary["subgroups"] = list(analysis.subgroups)
    return summary


def _table_one(cohort: Cohort, analysis: Analysis) -> pd.DataFrame:
    """The columns that options name, then site, motion and scan length."""
    columns = {analysis.target: pd.Series(cohort.truth)} if analysis.regress else {}
    seen = {fold(analysis.target)}
    for name in (*_named_columns(analysis), "site", "mean_fd"):
        if fold(name) in seen:
            continue
        seen.add(fold(name))
        values = cohort.column(name)
        if values.dtype == float and values.nunique() == 2 and not (values % 1).any():
            codes = pd.Series(levels_of(values)).mask(values.isna())  # such as 1 and 2 for sex
            values = codes.cat.remove_unused_categories()
        columns[name] = values
    volumes = "scan volumes" if "volumes" in columns else "volumes"
    columns[volumes] = cohort.quality["volumes"].astype(float)
    people = cohort.groups.people
    return demographics_table(columns, cohort.truth, people, cohort.classes, analysis.target)


def _named_columns(analysis: Analysis) -> Sequence[str]:
    conditions = filter(None, [*analysis.include, analysis.test_set])
    in_conditions = [Condition.parse(text).column for text in conditions]
    return [
        *analysis.covariates,
        *analysis.label_options.match_columns,
        *analysis.clinical_predictors,
        *analysis.subgroups,
        *in_conditions,
    ]


def _subgroups(
    predictions: pd.DataFrame,
    cohort: Cohort,
    analysis: Analysis,
    widening: float,
    confounds: Floats | None,
) -> pd.DataFrame:
    if not analysis.subgroups:
        return pd.DataFrame()
    methods = predictions["method"]
    predictions = predictions[(methods == CLINICAL) | ~methods.str.startswith("baseline-")]
    # A number is cut into thirds among those who were tested.
    tested = np.isin(np.arange(len(cohort)), predictions["sample"])
    levels = {name: levels_of(cohort.column(name).where(tested)) for name in analysis.subgroups}
    return subgroup_table(
        predictions, levels, cohort.classes, analysis.random_seed, widening, confounds=confounds
    )
