"""For whom the model works: its metrics within each level of a column, and whether they differ.

The tests are those of `heterogeneity`. They leave out `(missing)`.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bids_app.evaluation.statistics import heterogeneity
from bids_app.evaluation.statistics.metrics import level_rows, metric_names, with_bounds
from bids_app.evaluation.statistics.predictions import split
from bids_app.records.arrays import Floats
from bids_app.scoring.bootstrap import resample, units_of

UNKNOWN = "(missing)"


def levels_of(values: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Categories as they are, and numbers in thirds unless they have three values or fewer."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        levels = values
        order = list(values.cat.categories)
    else:
        levels, order = _in_thirds(values)
    categories = list(dict.fromkeys([*order, UNKNOWN]))
    return pd.Categorical(levels.astype(object).fillna(UNKNOWN), categories)


def subgroup_table(
    predictions: pd.DataFrame,
    columns: Mapping[str, "pd.Categorical[str]"],
    classes: Sequence[str] | None,
    seed: int,
    widening: float,
    *,
    confounds: Floats | None = None,
) -> pd.DataFrame:
    """The `subgroups` table. Each of `columns` holds the level of every sample.

    They are indexed by the predictions' `sample`, or without it by position within a repeat.
    In regression, `confounds` (the cohort's samples x columns) are taken out of R2 and r.
    """
    metrics = metric_names(classes)
    draws = resample(units_of(predictions).max() + 1, seed)
    rows = []
    for method, repeat_by_number in split(predictions, classes, confounds).items():
        repeats = list(repeat_by_number.values())
        for column, categorical in columns.items():
            levels = np.asarray(categorical, str)
            levels_by_repeat = [levels[repeat.sample] for repeat in repeats]
            scored = level_rows(repeats, levels_by_repeat, metrics, draws, widening)
            row_by_level = {row[0]: row for row in scored}
            known = [np.where(each == UNKNOWN, "", each) for each in levels_by_repeat]
            tests = heterogeneity.level_tests(repeats, known)
            rows += [
                (method, column, *row_by_level[level], *tests.get(level, (np.nan, np.nan)))
                for level in categorical.categories
                if level in row_by_level
            ]
    header = ["method", "column", "level", "n", *with_bounds(metrics), *heterogeneity.COLUMNS]
    return pd.DataFrame(rows, columns=header)


def _in_thirds(values: "pd.Series[float]") -> tuple["pd.Series[Any]", list[str]]:
    """The name of each value's range, such as "8 to 10.5", and those names in ascending order."""
    if values.nunique() > 3:
        cuts = values.quantile([1 / 3, 2 / 3], "lower").to_numpy()
    else:
        cuts = np.unique(values.dropna())
    thirds = values.groupby(np.where(values.isna(), np.nan, cuts.searchsorted(values)))
    names = [_range_name(third) for _, third in thirds]
    return thirds.ngroup().map(dict(enumerate(names))), names


def _range_name(values: "pd.Series[float]") -> str:
    return " to ".join(f"{end:g}" for end in np.unique([values.min(), values.max()]))
