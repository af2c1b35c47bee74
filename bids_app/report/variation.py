"""How a method's score varies between sites, subgroups and repeats, in sentences."""

from math import isfinite, sqrt

import pandas as pd

from bids_app.report.findings import SIGNIFICANT, Findings, rows_of
from bids_app.report.words import METRICS, listed, p_is, plain, points


def compared_metric(findings: Findings) -> str:
    """The one that sites and subgroups are tested on."""
    return "mae" if findings.regress else findings.headline


def between_sites(findings: Findings, method: str) -> str:
    """Empty unless two sites or more were scored."""
    metric = compared_metric(findings)
    sites = rows_of(findings.results.sites, method)
    if len(sites) < 2 or sites[metric].count() < 2:
        return ""
    name = METRICS[metric].name
    p = _p_value(sites, "p_value")
    spread = f"runs from {_extremes(sites, metric)}"
    if not isfinite(p):
        said = f"The sites were not compared by a test. Their {name} {spread}."
    else:
        said = f"The sites {_differ(p)} in {name} ({p_is(p)}), which {spread}."
        if untested := sites["site"][sites["p_value"].isna()].map(plain).tolist():
            said += f" Too few people at {listed(untested, most=6)} could be compared to take part."
    return f"{said} {_by_class_between_sites(findings, sites)}".strip()


def between_subgroups(findings: Findings, method: str) -> str:
    rows = rows_of(findings.results.subgroups, method)
    by_verdict: dict[str, list[str]] = {}
    uneven = []
    for column, own in rows.groupby("column", sort=False):
        p = _p_value(own, "p_value")
        if not isfinite(p):
            by_verdict.setdefault("could not be compared", []).append(plain(column))
        else:
            verdict = "differs" if p <= SIGNIFICANT else "does not differ"
            by_verdict.setdefault(f"{verdict} significantly", []).append(f"{column} ({p_is(p)})")
        p = _p_value(own, "sensitivity_p_value")
        if p <= SIGNIFICANT:
            uneven.append(f"{column} ({p_is(p)})")
    title = METRICS[compared_metric(findings)].title
    sentences = [
        f"{title} {verdict} by {listed(columns, 'or' if 'not' in verdict else 'and')}."
        for verdict, columns in by_verdict.items()
    ]
    if uneven:
        sentences.append(f"How often a class is recognised differs by {listed(uneven)}.")
    return " ".join(sentences)


def between_repeats(findings: Findings, method: str) -> str:
    """Empty unless there were several."""
    sd = findings.score(method, "sd_over_repeats")[0]
    if not isfinite(sd):
        return ""
    repeats = findings.summary["repeats"]
    written = points if findings.metric.percent else findings.metric.written
    spread = f"Across the {repeats} repeats, the {findings.metric.name} had an SD of {written(sd)}"
    if findings.summary["cv"] != "kfold":  # the seed does not draw the user's own splits
        return f"{spread}."
    return (
        f"Another random seed would move the score by about {written(sd / sqrt(repeats))}. "
        f"{spread}, and the score is their mean."
    )


def _by_class_between_sites(findings: Findings, sites: pd.DataFrame) -> str:
    """A site can favour one class, and still have the usual balanced accuracy."""
    sentences = []
    p = _p_value(sites, "sensitivity_p_value")
    if isfinite(p):
        sentences.append(f"They {_differ(p)} in how often a class is recognised ({p_is(p)}).")
    if len(findings.classes) == 2 and sites[["sensitivity", "specificity"]].count().min() > 1:
        sentences.append(
            f"Sensitivity runs from {_extremes(sites, 'sensitivity')}, and specificity from "
            f"{_extremes(sites, 'specificity')}."
        )
    return " ".join(sentences)


def _differ(p: float) -> str:
    return "differ significantly" if p <= SIGNIFICANT else "do not differ significantly"


def _extremes(sites: pd.DataFrame, metric: str) -> str:
    ends = sites.dropna(subset=metric).sort_values(metric, kind="stable").iloc[[0, -1]]
    return " to ".join(
        f"{METRICS[metric].written(row[metric])} ({plain(row['site'])})"
        for _, row in ends.iterrows()
    )


def _p_value(levels: pd.DataFrame, column: str) -> float:
    """Every level that took part has the same one. Earlier versions lack some columns."""
    return float(levels.reindex(columns=[column])[column].astype(float).min())
