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
from scipy.special import betainc, fdtrc
from scipy.stats import chi2_contingency, fisher_exact

from bids_app.records.arrays import AnyArray, Floats, Indices

Row = dict[str, object]
Test = tuple[str | None, float]  # its name and its p-value

COLUMNS = ["column", "level", "class", "n", "share", "mean", "sd", "missing", "test", "p_value"]
MOST_LEVELS = 100  # a column with more is an identifier, and is left out
UNTESTED: Test = None, np.nan


def demographics_table(
    columns: Mapping[str, "pd.Series[Any]"],
    truth: AnyArray,
    people: Indices,
    classes: Sequence[str] | None,
    target_name: str,
) -> pd.DataFrame:
    """The `demographics` table. `columns`, `truth` and `people` have a value for each sample."""
    # An entry is one person in one class. With a numeric target, it is one person.
    entry_keys = [people, truth if classes else np.zeros(len(people), int)]
    targets = pd.Series(truth).groupby(entry_keys).agg("first" if classes else "mean")
    entry_people = targets.index.get_level_values(0).to_numpy()
    entry_targets = targets.to_numpy()
    entries_per_person = np.unique(entry_people, return_counts=True)[1]
    paired = (entries_per_person > 1).mean() > 0.5
    in_class = {name: entry_targets == index for index, name in enumerate(classes or ())}

    rows: list[Row] = [{"column": "people", "n": len(entries_per_person)}]
    for name, members in in_class.items():
        rows.append({"column": "people", "class": name, "n": np.count_nonzero(members)})
    for column, values in columns.items():
        if values.isna().all() or (_is_categorical(values) and values.nunique() > MOST_LEVELS):
            continue
        aggregate = "first" if _is_categorical(values) else "mean"
        entries = values.groupby(entry_keys).agg(aggregate)
        test, p_value = UNTESTED
        if column != target_name:
            test, p_value = _test(entries, entry_targets, entry_people if paired else None)
        tested = {"column": column, "test": None if np.isnan(p_value) else test, "p_value": p_value}
        everyone = values.groupby(people).agg(aggregate)
        rows += [tested | {"class": None} | row for row in _describe(everyone)]
        for name, members in in_class.items():
            rows += [tested | {"class": name} | row for row in _describe(entries[members])]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"missing": "Int64"})


def _is_categorical(values: "pd.Series[Any]") -> bool:
    return isinstance(values.dtype, pd.CategoricalDtype)


def _describe(values: "pd.Series[Any]") -> Iterator[Row]:
    """One row for numbers, or one for each category."""
    known = values.dropna()
    missing = len(values) - len(known)
    if not _is_categorical(values):
        yield {"n": len(known), "mean": known.mean(), "sd": known.std(), "missing": missing}
        return
    for level, count in known.value_counts(sort=False).items():
        share = count / len(known) if len(known) else np.nan
        yield {"level": level, "n": count, "share": share, "missing": missing}


def _test(entries: "pd.Series[Any]", target: AnyArray, paired_by: Indices | None) -> Test:
    """The test that suits a column and the target. `paired_by` is each entry's person."""
    known = entries.notna().to_numpy()
    numbers = entries.cat.codes if _is_categorical(entries) else entries
    values: AnyArray = numbers.to_numpy()[known]
    target = target[known]
    if len(np.unique(values)) < 2 or len(np.unique(target)) < 2:
        return UNTESTED
    numeric_values = values.dtype.kind == "f"
    numeric_target = target.dtype.kind == "f"
    if paired_by is not None:
        if not numeric_values:
            return UNTESTED
        name = "paired t-test" if len(np.unique(target)) == 2 else "repeated-measures ANOVA"
        return name, _linear_p_value(values, target, paired_by[known])
    if numeric_values and numeric_target:
        return "Pearson correlation", _linear_p_value(values, target, np.zeros(len(values), int))
    if numeric_values:
        return _welch(values, groups=target)
    if numeric_target:
        return _welch(target, groups=values)
    return _association(pd.crosstab(values, target).to_numpy())


def _linear_p_value(values: Floats, target: AnyArray, blocks: Indices) -> float:
    """The F-test of a slope or of classes by least squares, with an intercept for each block."""
    tested = target[:, None] if target.dtype.kind == "f" else target[:, None] == np.unique(target)
    table = pd.DataFrame(np.column_stack([values, tested]))
    centred = (table - table.groupby(blocks).transform("mean")).to_numpy()
    slopes, _, tested_df, _ = np.linalg.lstsq(centred[:, 1:], centred[:, 0], rcond=1e-9)
    df = len(values) - len(np.unique(blocks)) - tested_df
    total = np.square(centred[:, 0]).sum()
    if min(tested_df, df) < 1 or total <= 1e-13 * np.square(values).sum():
        return np.nan
    unexplained = np.square(centred[:, 0] - centred[:, 1:] @ slopes).sum() / total
    return float(betainc(df / 2, tested_df / 2, min(unexplained, 1)))


def _welch(values: Floats, groups: Indices) -> Test:
    """Welch's ANOVA, which for two groups is his t-test. A group of one is left out."""
    moments = pd.Series(values).groupby(groups).agg(["size", "mean", "var"]).dropna()
    n_groups = len(moments)
    if n_groups < 2:
        return UNTESTED
    sizes, means, variances = moments.to_numpy().T
    weights = sizes / np.maximum(variances, 1e-12 * values.var())
    between = weights @ np.square(means - np.average(means, weights=weights)) / (n_groups - 1)
    correction = np.sum((1 - weights / weights.sum()) ** 2 / (sizes - 1)) / (n_groups**2 - 1)
    f = between / (1 + 2 * (n_groups - 2) * correction)
    p_value = fdtrc(n_groups - 1, 1 / (3 * correction), f)
    name = "Welch's t-test" if n_groups == 2 else "Welch's ANOVA"
    return name, float(p_value)


def _association(counts: Indices) -> Test:
    chi_squared = chi2_contingency(counts, correction=False)
    if counts.size == 4 and chi_squared.expected_freq.min() < 5:
        return "Fisher's exact test", float(fisher_exact(counts).pvalue)
    return "chi-squared test", float(chi_squared.pvalue)
