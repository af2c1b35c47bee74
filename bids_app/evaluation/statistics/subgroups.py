"""For whom the model works: its metrics within each level of a column, and whether they differ.

`p_value` asks whether a column's levels differ in balanced accuracy, or with `--regress` in mean
absolute error. It is an F-test on each person's mean error, with each class's variance pooled over
the levels. It leaves out `(missing)`, and levels with under three people in a class. It is not
corrected for the number of columns. With weights, the means are weighted, and people are counted by
their effective number.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bids_app.evaluation.statistics.metrics import level_rows, metric_names, with_bounds
from bids_app.evaluation.statistics.predictions import Predictions, concatenate, split
from bids_app.records.arrays import AnyArray, Floats
from bids_app.scoring.bootstrap import resample, units_of
from bids_app.scoring.ratios import effective_size

UNKNOWN = "(missing)"
FEWEST_PEOPLE = 3  # in each class, for a level to be tested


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
            p_values = _difference(repeats, levels)
            rows += [
                (method, column, *row_by_level[level], p_values.get(level, np.nan))
                for level in categorical.categories
                if level in row_by_level
            ]
    header = ["method", "column", "level", "n", *with_bounds(metrics), "p_value"]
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


def _difference(repeats: list[Predictions], levels: AnyArray) -> dict[str, float]:
    """The p-value of the F-test that the levels score alike, for each level that took part.

    Variances are pooled over the levels, so a small one that made no error is not taken as certain.
    """
    errors = _unit_errors(repeats, levels)
    if errors.empty:
        return {}
    cells = errors.groupby(["level", "class"]).apply(_describe_cell)
    sizes = cells["size"].unstack(fill_value=0)
    sizes = sizes[(sizes.round(6) >= FEWEST_PEOPLE).all(axis=1)]
    if len(sizes) < 2:
        return {}
    cells = cells.loc[list(sizes.index)]
    counts = sizes.to_numpy()  # levels x classes
    class_df = (counts - 1).sum(axis=0)
    class_variances = cells["squares"].unstack().to_numpy().sum(axis=0) / class_df
    level_errors = cells["mean"].unstack().to_numpy().sum(axis=1)
    precisions = 1 / np.maximum((class_variances / counts).sum(axis=1), 1e-20)
    deviations = level_errors - np.average(level_errors, weights=precisions)
    level_df = len(level_errors) - 1
    f = precisions @ np.square(deviations) / level_df
    return dict.fromkeys(sizes.index, float(fdtrc(level_df, class_df.sum(), f)))


def _describe_cell(units: pd.DataFrame) -> "pd.Series[float]":
    """The effective size, the mean error, and the sum of squares of a sample of that size."""
    errors = units["error"].to_numpy()
    weights = units["weight"].to_numpy()
    size = effective_size(weights)
    mean = np.average(errors, weights=weights)
    squares = size * np.average(np.square(errors - mean), weights=weights)
    return pd.Series({"size": size, "mean": mean, "squares": squares})


def _unit_errors(repeats: list[Predictions], levels: AnyArray) -> pd.DataFrame:
    """The mean error and weight by level, class and unit. Each sample counts once."""
    pooled = concatenate(repeats)
    table = pd.DataFrame(
        {"level": levels[pooled.sample], "unit": pooled.unit, "sample": pooled.sample}
    )
    if pooled.n_classes:
        table["class"] = pooled.truth
        table["error"] = 1 - pooled.credit
    else:
        table["class"] = 0
        table["error"] = np.abs(pooled.truth - pooled.predicted)
    table["weight"] = pooled.weight
    table["error"] *= pooled.weight
    table = table[(table["level"] != UNKNOWN) & (pooled.weight > 0)]
    samples = table.groupby(["level", "class", "unit", "sample"]).mean()
    units = samples.groupby(["level", "class", "unit"]).mean()
    return units.assign(error=units["error"] / units["weight"])
