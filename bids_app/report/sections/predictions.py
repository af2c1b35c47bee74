"""One method's held-out predictions, in detail."""

from collections.abc import Iterator
from math import isfinite

import pandas as pd

from bids_app.report import calibration, plots, variation
from bids_app.report.findings import Findings, rows_of
from bids_app.report.page import Absent, Block, Cell, Figure, Section, Table, Text
from bids_app.report.sections.scores import MINOR, glossary, known_metrics
from bids_app.report.words import (
    METRICS,
    class_name,
    count_cell,
    fixed,
    listed,
    metric_cell,
    number,
    p_is,
    percent,
    plain,
    value_of,
)

NOTABLE_R2 = 0.02  # a gap from the reported R² that would make the scatter plot mislead


def section(findings: Findings) -> Section:
    blocks: list[Block] = [findings.switched(lambda *chosen: list(_panel(*chosen)))]
    if len(findings.sites) < 2:
        blocks.append(Absent("There are no results by site: there is one site, or none was given."))
    if findings.results.permutations.empty and not findings.is_external:
        blocks.append(Absent("No permutation test was run; add one with --permutations 1000."))
    return Section("predictions", "Predictions", blocks)


def _panel(findings: Findings, method: str) -> Iterator[Block]:
    results = findings.results
    yield Text(_errors(findings, method))
    verdicts = [calibration.verdict(findings, method), variation.between_sites(findings, method)]
    yield from map(Text, filter(None, verdicts))
    if findings.regress:
        yield _predicted(findings, method)
    elif not findings.lacks_a_class:
        yield from (_roc(findings, method), _confusion(findings, method))
    if len(rows_of(results.calibration, method)):
        yield _calibration(findings, method)
    if len(sites := rows_of(results.sites, method)) > 1:
        yield _by_site(findings, method, sites)
    if len(results.permutations):
        yield _permutations(findings, method)
    if len(findings.classes) > 2:
        yield _breakdown(method, rows_of(results.classes, method), "class")
    if len(sites) > 1:
        yield _breakdown(method, sites, "site")


def _errors(findings: Findings, method: str) -> str:
    if findings.regress:
        error, r = (findings.score(method, name)[0] for name in ("mae", "r"))
        said = f"Predictions of {findings.target} were off by {number(error)} on average"
        if not isfinite(r):
            return f"{said}."
        after = " after matching" if findings.matched_on else ""
        return f"{said}, and their correlation with the observed values{after} is {fixed(r, 3)}."
    rows = rows_of(findings.results.classes, method).dropna(subset="sensitivity")
    shares = [
        f"{percent(row['sensitivity'])} of {class_name(row['class'])} scans"
        for _, row in rows.iloc[::-1].iterrows()
    ]
    return f"The model correctly identified {listed(shares, most=8)}."


def _roc(findings: Findings, method: str) -> Figure:
    repeats = findings.summary["repeats"]
    curve = f"The curve is the mean of {repeats} repeats, and the" if repeats > 1 else "The"
    return Figure(
        f"roc_{method}",
        "ROC curve",
        "The trade-off between sensitivity and specificity as the threshold changes"
        + ", for each class against the rest" * (len(findings.classes) > 2)
        + f". Closer to the top left is better. {curve} band is an approximate 95% CI at "
        f"each point.{_weighting(findings)}",
        lambda: plots.plot_roc(
            findings.results.predictions,
            findings.classes,
            method,
            widening=findings.summary["widening"],
        ),
    )


def _confusion(findings: Findings, method: str) -> Figure:
    repeats = findings.summary["repeats"]
    averaged = f" Counts are averaged over {repeats} repeats." if repeats > 1 else ""
    return Figure(
        f"confusion_{method}",
        "Confusion matrix",
        "The number of scans, and the percentage of each true class. Correct predictions lie on "
        f"the diagonal.{_weighting(findings)}{averaged}",
        lambda: plots.plot_confusion(findings.results.confusion, method),
    )


def _calibration(findings: Findings, method: str) -> Figure:
    prevalence = findings.summary.get("prevalence")
    assumed = f"a prevalence of {percent(prevalence)}" if prevalence else "equally common classes"
    has_intervals = "observed_reweighted_low" in findings.results.calibration
    bars = ", and the bars are approximate 95% CIs" if has_intervals else ""
    return Figure(
        f"calibration_{method}",
        "Calibration",
        f"Scans are grouped by their predicted probability. Larger dots hold more scans{bars}. "
        "Reliable probabilities lie on the dashed line, and informative ones spread along it. They "
        f"assume {assumed}, and the observed proportions are weighted to match."
        f"{_weighting(findings)}",
        lambda: plots.plot_calibration(findings.results.calibration, method),
    )


def _weighting(findings: Findings) -> str:
    return " Scans are weighted as in the matched scores." if findings.matched_on else ""


def _predicted(findings: Findings, method: str) -> Figure:
    row = findings.row(method)
    pooled = value_of(row, "pooled_r2")
    unmatched = ""
    if abs(pooled - value_of(row, "r2")) > NOTABLE_R2:
        unmatched = f" These are the raw values, whose pooled R² is {fixed(pooled, 3)}."
    return Figure(
        f"predicted_{method}",
        "Predicted and observed values",
        "Each dot is a held-out scan"
        + ", with its predictions averaged over the repeats" * (findings.summary["repeats"] > 1)
        + ". The closer the dots are to the line, the better; a flat cloud means that the model "
        f"learned nothing.{unmatched}",
        lambda: plots.plot_predicted(findings.results.predictions, method, findings.target),
    )


def _by_site(findings: Findings, method: str, sites: pd.DataFrame) -> Figure:
    metric = variation.compared_metric(findings)
    chance = None if findings.regress else findings.chance
    return Figure(
        f"sites_{method}",
        "Performance by site",
        "The score within each site"
        + ", with its 95% CI" * (f"{metric}_low" in sites)
        + ". Estimates from small sites are imprecise. A result that depends on one site may not "
        "generalise."
        + " n/a: the site has no people who can be compared."
        * bool(sites[metric].isna().any()),
        lambda: plots.plot_subgroups(
            sites, method, metric, chance=chance, overall=findings.results.metrics
        ),
    )


def _permutations(findings: Findings, method: str) -> Block:
    rows = rows_of(findings.results.permutations, method).dropna(subset="score")
    observed = rows["score"][rows["permutation"] == 0]
    if observed.empty or not (count := len(rows) - 1):
        return Absent("This method has no permutation test.")
    p = value_of(findings.row(method), "p_value")
    caption = (
        f"The whole analysis was repeated {count:,} times with permuted labels. The further the "
        "observed score lies to the right of those scores, the less likely it is to be due to "
        f"chance{f' ({p_is(p)})' if isfinite(p) else ''}. With this many permutations, the "
        f"smallest possible p is {1 / (1 + count):.2g}."
    )
    if abs(observed.iloc[0] - findings.score(method)[0]) > 1e-6:
        caption += (
            " To save time, the test uses fewer repeats than the reported score does. The observed "
            "score here is from those repeats too, so the two differ."
        )
    return Figure(
        f"permutations_{method}",
        "Permutation test",
        caption,
        lambda: plots.plot_permutations(rows, method, findings.headline),
    )


def _breakdown(method: str, rows: pd.DataFrame, by: str) -> Table:
    names = [name for name in known_metrics(rows) if by == "class" or name not in MINOR]
    return Table(
        f"by_{by}_{method}",
        f"Metrics by {by}",
        "Each class is compared with all the others. " * (by == "class") + glossary(names),
        [by.title(), "n", *(METRICS[name].title for name in names)],
        [
            [Cell(plain(row[by])), count_cell(row["n"]), *(metric_cell(row, n) for n in names)]
            for _, row in rows.iterrows()
        ],
        folded=by == "site",
    )
