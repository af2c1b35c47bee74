"""A paper's Table 1: who is in each class, and whether the classes differ.

A person counts once in a class, with their mean or first category. Numbers are compared by Welch's
t-test or ANOVA, and categories by the uncorrected chi-squared test, or by Fisher's for a 2 x 2
table that expects under 5 in a cell. If most people are in several classes, numbers get a paired
t-test or repeated-measures ANOVA, and categories no test. With a numeric target, numbers get
Pearson's correlation, and categories Welch's test on the target.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc
from scipy.stats import chi2_contingency, fisher_exact

from bids_app.evaluation.statistics.linear import Design
from bids_app.records.arrays import AnyArray, Floats, Indices

COLUMNS = ["column", "level", "class", "n", "share", "mean", "sd", "missing", "test", "p_value"]
MOST_LEVELS = 100  # a column with more is an identifier, and describes no one
UNTESTED = None, np.nan

Row = dict[str, object]
Test = tuple[str | None, float]


def demographics_table(
    columns: Mapping[str, "pd.Series[Any]"],
    truth: AnyArray,
    people: Indices,
    classes: Sequence[str] | None,
    target_name: str,
) -> pd.DataFrame:
    """A person counts once in each of their classes, with their mean or their first category."""
    own = [people, truth if classes else np.zeros(len(people), int)]
    targets = pd.Series(truth).groupby(own).agg("first" if classes else "mean")
    person, target = targets.index.get_level_values(0).to_numpy(), targets.to_numpy()
    paired = (np.unique(person, return_counts=True)[1] > 1).mean() > 0.5
    rows: list[Row] = [{"column": "people", "n": len(np.unique(person))}]
    rows += [
        {"column": "people", "class": name, "n": np.count_nonzero(target == place)}
        for place, name in enumerate(classes or ())
    ]
    for name, values in columns.items():
        coded = isinstance(values.dtype, pd.CategoricalDtype)
        if values.isna().all() or (coded and values.nunique() > MOST_LEVELS):
            continue
        summary = "first" if coded else "mean"
        each = values.groupby(own).agg(summary)
        known = each.notna().to_numpy()
        numbers = (each.cat.codes if coded else each).to_numpy()[known]
        test, p_value = UNTESTED
        if (
            name != target_name
            and len(np.unique(numbers)) > 1
            and len(np.unique(target[known])) > 1
        ):
            test, p_value = _test(numbers, target[known], person[known] if paired else None)
        parts = {None: values.groupby(people).agg(summary)} | {
            label: each[target == place] for place, label in enumerate(classes or ())
        }
        shared = {"column": name, "test": test if p_value >= 0 else None, "p_value": p_value}
        rows += [
            shared | {"class": label, "missing": part.isna().sum()} | row
            for label, part in parts.items()
            for row in _describe(part.dropna(), coded)
        ]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"missing": "Int64"})


def _describe(values: "pd.Series[Any]", coded: bool) -> Iterator[Row]:
    if not coded:
        yield {"n": len(values), "mean": values.mean(), "sd": values.std()}
        return
    for level, count in values.value_counts(sort=False).items():
        yield {"level": level, "n": count, "share": count / len(values) if len(values) else np.nan}


def _test(values: AnyArray, target: AnyArray, pairs: Indices | None) -> Test:
    """Floats are numbers, and integers stand for categories or classes."""
    numeric, regress = values.dtype.kind == "f", target.dtype.kind == "f"
    if pairs is not None:
        name = "paired t-test" if len(np.unique(target)) == 2 else "repeated-measures ANOVA"
        return (name, _linear(values, target, pairs)) if numeric else UNTESTED
    if numeric and regress:
        return "Pearson correlation", _linear(values, target, np.zeros(len(values), int))
    if numeric or regress:
        return _welch(values, target) if numeric else _welch(target, values)
    return _association(pd.crosstab(values, target).to_numpy())


def _linear(values: Floats, target: AnyArray, blocks: Indices) -> float:
    return float(Design.of(target, blocks, np.empty((len(values), 0))).test(values[:, None]).p[0])


def _welch(values: Floats, groups: Indices) -> Test:
    """Welch's ANOVA, which for two groups is his t-test. A group of one is left out."""
    found = pd.Series(values).groupby(groups).agg(["size", "mean", "var"]).dropna()
    (sizes, means, variances), count = found.to_numpy().T, len(found)
    if count < 2:
        return UNTESTED
    weights = sizes / np.maximum(variances, 1e-12 * values.var())
    between = weights @ np.square(means - np.average(means, weights=weights)) / (count - 1)
    doubt = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (count**2 - 1)
    p_value = fdtrc(count - 1, 1 / (3 * doubt), between / (1 + 2 * (count - 2) * doubt))
    return "Welch's t-test" if count == 2 else "Welch's ANOVA", float(p_value)


def _association(counts: Indices) -> Test:
    test = chi2_contingency(counts, correction=False)
    if counts.size == 4 and test.expected_freq.min() < 5:
        return "Fisher's exact test", float(fisher_exact(counts).pvalue)
    return "chi-squared test", float(test.pvalue)
