"""What a model's card says of its study. These are totals, which name nobody."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from bids_app.errors import UserError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.study import Study
from bids_app.formats.conditions import ORDERS, Condition
from bids_app.formats.tables import fold
from bids_app.labels.columns import ColumnReader
from bids_app.records.model import Accuracy, Spread, TrainingSample
from bids_app.records.results import Results
from bids_app.report.names import Names

AGE = re.compile(r"age(atscan|years|yrs)?")
SEX = re.compile(r"sex|gender")
MOST_SEXES = 4  # a column with more values holds something else
METRICS = ("auc", "balanced_accuracy", "sensitivity", "specificity", "r2", "r", "mae")


def training_sample(study: Study, people: Cohort, analysis: Analysis) -> TrainingSample:
    ids = people.labels["participant_id"]
    reader = study.read_labels(analysis.label_options, True).reader
    names = Names(people.labels_record)
    numbers = {
        "volumes": people.quality["volumes"],
        "tr": people.quality.get("tr"),
        "mean_fd": people.labels["mean_fd"],
        "age": users_column(AGE, reader, study, people),
        "target": None if people.classes else pd.Series(people.truth),
    }
    sample: TrainingSample = {
        "people": ids.nunique(),
        "scans": len(people),
        "target_name": names.column(analysis.target),
        "sites": len(people.site_names),
        "conditions": [text for text in analysis.include if Condition.parse(text).sign in ORDERS],
        "spreads": _spreads(numbers),
        "covariates": _spreads(people.covariates(analysis.covariates)),
    }
    if people.classes:
        sample["class_names"] = names.levels(analysis.target, people.classes)
        sample["people_by_class"] = _people_by(people.labels["target"], ids)
    sex = users_column(SEX, reader, study, people)
    if sex is not None and 0 < sex.nunique() <= MOST_SEXES:
        sample["people_by_sex"] = _people_by(sex, ids)
    return sample


def accuracy_of(results: Results, method: str) -> Accuracy:
    row = results.metrics[results.metrics["method"] == method].iloc[0]
    names = ["n", *(name + end for name in METRICS for end in ("", "_low", "_high"))]
    summary = results.summary
    return {
        "validation": summary["cv"],
        "as_published": summary["as_published"],
        "matched_on": summary["matching"]["on"] if "matching" in summary else [],
        "metrics": {str(name): float(v) for name, v in row.reindex(names).dropna().items()},
    }


def users_column(
    pattern: re.Pattern[str], reader: ColumnReader, study: Study, people: Cohort
) -> "pd.Series[Any] | None":
    """The first whose name matches. One that cannot be read must not stop an analysis."""
    first_scans = [study.scan_rows[row][0] for row in people.rows]
    for name in reader.source.names():
        if pattern.fullmatch(fold(name)):
            with suppress(UserError):
                return reader.read(name, "labels").iloc[first_scans].reset_index(drop=True)
    return None


def _spreads(columns: Mapping[str, "pd.Series[Any] | None"]) -> dict[str, Spread]:
    return {
        name: Spread(
            median=float(values.median()), lowest=float(values.min()), highest=float(values.max())
        )
        for name, values in columns.items()
        if values is not None and pd.api.types.is_numeric_dtype(values) and values.notna().any()
    }


def _people_by(levels: "pd.Series[Any]", ids: "pd.Series[str]") -> dict[str, int]:
    counts = ids.groupby(levels, observed=True).nunique()
    return {str(level).removesuffix(".0"): int(count) for level, count in counts.items()}
