"""For whom the model works: its metrics within each level of a column, and whether they differ.

`p_value` asks whether a column's levels differ in balanced accuracy, or with `--regress` in mean
absolute error. It is an F-test on each person's mean error, with each class's variance pooled over
the levels. It leaves out `(missing)`, and levels with under three people in a class. It is not
corrected for the number of columns.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from bids_app.evaluation.statistics import metrics
from bids_app.evaluation.statistics.bootstrap import resample
from bids_app.evaluation.statistics.measures import Predictions, split
from bids_app.records.arrays import AnyArray

UNKNOWN = "(missing)"
FEWEST_PEOPLE = 3  # of each class, for a level to be tested


def levels_of(values: "pd.Series[Any]") -> "pd.Categorical[str]":
    """Categories as they are, and numbers in thirds unless they have three values or fewer."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        names, order = values.astype(object), list(values.cat.categories)
    else:
        cuts = (
            values.quantile([1 / 3, 2 / 3], "lower").to_numpy()
            if values.nunique() > 3
            else np.unique(values.dropna())
        )
        part = values.groupby(np.where(values.isna(), np.nan, cuts.searchsorted(values)))
        spans = part.agg(
            lambda each: " to ".join(f"{v:g}" for v in np.unique([each.min(), each.max()]))
        )
        names, order = part.ngroup().map(dict(enumerate(spans))), list(spans)
    return pd.Categorical(
        names.astype(object).fillna(UNKNOWN), list(dict.fromkeys([*order, UNKNOWN]))
    )


def subgroup_table(
    predictions: pd.DataFrame,
    columns: Mapping[str, "pd.Categorical[str]"],
    classes: Sequence[str] | None,
    seed: int,
    widening: float,
) -> pd.DataFrame:
    """The `subgroups` table. A column has the level of each sample, in every repeat's order."""
    names, rows = metrics.metric_names(classes), []
    for method, numbered in split(predictions, classes).items():
        repeats = list(numbered.values())
        weights = resample(repeats[0].person.max() + 1, seed)
        for column, levels in columns.items():
            texts = np.asarray(levels, str)
            found = {r[0]: r for r in metrics.level_rows(repeats, texts, names, weights, widening)}
            p_values = _difference(repeats, texts)
            rows += [
                (method, column, *found[level], p_values.get(level, np.nan))
                for level in levels.categories
                if level in found
            ]
    header = ["method", "column", "level", "n", *metrics.with_bounds(names), "p_value"]
    return pd.DataFrame(rows, columns=header)


def _difference(repeats: list[Predictions], levels: AnyArray) -> dict[str, float]:
    """An F-test of equal balanced accuracy (or mean absolute error), for each level that it covers.

    Variances are pooled over the levels, so a small one that made no error is not taken as certain.
    """
    first = repeats[0]
    errors = [
        r.truth != r.predicted if r.n_classes else abs(r.truth - r.predicted) for r in repeats
    ]
    table = pd.DataFrame(
        {
            "level": levels,
            "class": first.truth if first.n_classes else 0,
            "person": first.person,
            "error": np.mean(errors, axis=0),
        }
    )[levels != UNKNOWN]
    people = table.groupby(["level", "class", "person"])["error"].mean()
    sizes = (
        people.groupby(["level", "class"]).size().unstack(fill_value=0) if len(people) else table
    )
    sizes = sizes[(sizes >= FEWEST_PEOPLE).all(axis=1)] if len(people) else sizes
    if len(sizes) < 2:
        return {}
    cells = people.loc[list(sizes.index)].groupby(["level", "class"])
    means = cells.mean().unstack().to_numpy().sum(axis=1)
    counts = sizes.to_numpy()
    freedom = (counts - 1).sum(axis=0)
    pooled = (cells.var().unstack().to_numpy() * (counts - 1)).sum(axis=0) / freedom
    weights = 1 / np.maximum((pooled / counts).sum(axis=1), 1e-20)
    f = weights @ np.square(means - np.average(means, weights=weights)) / (len(means) - 1)
    return dict.fromkeys(sizes.index, float(fdtrc(len(means) - 1, freedom.sum(), f)))
