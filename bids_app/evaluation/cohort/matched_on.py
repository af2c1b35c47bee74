"""Turns the names of `--match` into a cohort's confounds."""

from typing import Any

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.matching import IN_WORDS, LENGTH, MOTION, SITE, Matching
from bids_app.evaluation.steps.nuisance import MOST_LEVELS
from bids_app.formats.tables import fold
from bids_app.records.arrays import Floats

LEAST_LENGTH_RATIO = 1.02  # scans that differ by less count as equally long
LEAST_MOTION = 1e-3  # mm, so that a simulated head that never moves has a logarithm


def matching_of(cohort: Cohort, analysis: Analysis) -> Matching:
    """A confound that is the same for everyone, or is itself the target, is left out."""
    sites = np.zeros(len(cohort), np.int64)
    columns = {}
    for name in analysis.confounds:
        values = _values(cohort, name)
        if analysis.match and values.isna().all():
            raise DataError(
                f"--match {name}: {IN_WORDS.get(name, name)} is not known for any scan.",
                option="match",
                column=name,
            )
        if name == SITE:
            is_target = is_target_site(cohort, analysis)
        else:
            is_target = bool(values.astype(object).eq(cohort.labels["target"]).all())
        if is_target or values.nunique(dropna=False) < 2:
            continue
        if name == SITE:
            sites = pd.factorize(values, sort=True, use_na_sentinel=False)[0]
        elif name == MOTION:
            columns[name] = _as_columns(name, values.clip(lower=LEAST_MOTION).apply(np.log))
        elif name != LENGTH:
            columns[name] = _as_columns(name, values)
        elif values.max() >= LEAST_LENGTH_RATIO * values.min():
            columns[name] = _as_columns(name, values.apply(np.log))
    return Matching(sites, columns)


def is_target_site(cohort: Cohort, analysis: Analysis) -> bool:
    """Whether the site is predicted on purpose. Two columns that only agree are a confound."""
    column = cohort.labels_record.get("site_column", analysis.target)
    same_values = (cohort.labels["site"] == cohort.labels["target"].astype(str)).all()
    return bool(same_values and fold(column) == fold(analysis.target))


def _values(cohort: Cohort, name: str) -> "pd.Series[Any]":
    if name == SITE:
        return cohort.labels["site"]
    if name == MOTION:
        return cohort.labels["mean_fd"].astype(float)
    if name == LENGTH:
        return cohort.quality.reindex(columns=["volumes"])["volumes"].astype(float)
    return cohort.column(name)


def _as_columns(name: str, values: "pd.Series[Any]") -> Floats:
    """Those who lack a value are matched with each other, through a column that marks them."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        if values.nunique() > MOST_LEVELS:
            message = f"--match '{name}' has over {MOST_LEVELS} different values."
            raise DataError(message, option="match", column=name)
        return pd.get_dummies(values, dummy_na=values.hasnans).to_numpy(float)[:, 1:]
    if not values.hasnans:
        return values.to_numpy(float)[:, None]
    return np.column_stack([values.fillna(values.mean()), values.isna()]).astype(float)
