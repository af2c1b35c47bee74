"""Who is in the study, and for whom the model works."""

import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort import Cohort
from bids_app.evaluation.columns import column
from bids_app.evaluation.statistics import demographics, subgroups
from bids_app.evaluation.statistics.bootstrap import widening_of
from bids_app.evaluation.validation.folds import CrossValidation
from bids_app.formats.conditions import Condition
from bids_app.formats.tables import fold
from bids_app.records.arrays import Indices


def table_one(cohort: Cohort, people: Indices, analysis: Analysis) -> pd.DataFrame:
    """The columns that options name, then site, motion and scan length."""
    conditions = filter(None, [*analysis.include, analysis.test_set])
    named = [*analysis.covariates, *analysis.clinical_predictors, *analysis.subgroups]
    named += [Condition.parse(text).column for text in conditions]
    columns = {analysis.target: pd.Series(cohort.truth)} if analysis.regress else {}
    seen = {fold(analysis.target)}
    for name in (*named, "site", "mean_fd"):
        if fold(name) not in seen:
            seen.add(fold(name))
            values = column(cohort.labels, name, "")
            if values.dtype == float and values.nunique() == 2 and not (values % 1).any():
                values = pd.Series(subgroups.levels_of(values)).mask(values.isna())  # codes
                values = values.cat.remove_unused_categories()
            columns[name] = values
    columns["scan volumes" if "volumes" in columns else "volumes"] = cohort.quality()[
        "volumes"
    ].astype(float)
    return demographics.demographics_table(
        columns, cohort.truth, people, cohort.classes, analysis.target
    )


def by_subgroup(
    predictions: pd.DataFrame, cohort: Cohort, cv: CrossValidation, analysis: Analysis
) -> pd.DataFrame:
    if not analysis.subgroups:
        return pd.DataFrame()
    columns = {
        name: subgroups.levels_of(column(cohort.labels, name, "--subgroups").iloc[cv.tested])
        for name in analysis.subgroups
    }
    return subgroups.subgroup_table(
        predictions, columns, cohort.classes, cv.seed, widening_of(cv.kind)
    )
