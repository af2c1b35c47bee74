"""The methods side by side."""

from collections import Counter
from collections.abc import Iterable, Iterator
from math import isfinite

import pandas as pd

from bids_app.report import plots
from bids_app.report.findings import SIGNIFICANT, Findings
from bids_app.report.matching import confounds
from bids_app.report.page import Absent, Block, Cell, Figure, Section, Table, Text
from bids_app.report.rows import CLINICAL, has_clinical, label
from bids_app.report.words import (
    METRICS,
    capital,
    count_cell,
    listed,
    metric_cell,
    p_cell,
    p_value,
    plain,
    value_of,
)

POOLED = ("pooled_balanced_accuracy", "pooled_auc", "pooled_r2")
MINOR = ("accuracy", "within_site_auc", "precision", "f1", "youden")


def section(findings: Findings) -> Section:
    blocks: list[Block] = [Text(" ".join(_ranking(findings)))]
    if not findings.is_external:
        blocks.append(_side_by_side(findings))
    blocks += _tables(findings)
    if len(findings.results.comparisons):
        blocks.append(_comparisons(findings))
    elif not findings.is_external:
        blocks.append(Absent("There are no paired comparisons: only one method ran."))
    return Section("scores", "Performance", blocks)


def _ranking(findings: Findings) -> Iterator[str]:
    """The reported row's score, and what the paired tests make of the other methods'."""
    lead = findings.lead
    metric = findings.metric
    if not isfinite(findings.score(lead)[0]):
        yield f"This sample gives no {metric.name}; the table has what could be measured."
        return
    called = findings.title(lead) if findings.is_external else lead
    yield f"The {metric.name} of {called} is {findings.stated(lead)}."
    by_verdict: dict[str, list[str]] = {}
    for _, test in findings.results.comparisons.iterrows():
        pair = {test["method"], test["other"]}
        if lead not in pair or not pair <= set(findings.methods):
            continue
        (other,) = pair - {lead}
        verdict = "does not differ significantly from"
        if findings.deciding_p(test) <= SIGNIFICANT:
            is_ahead = (test["difference"] > 0) == (test["method"] == lead)
            verdict = f"is significantly {'better' if is_ahead else 'worse'} than"
        called = findings.title(other) if findings.is_external else other
        score = metric.written(findings.score(other)[0])
        by_verdict.setdefault(verdict, []).append(f"{called} ({score})")
    for verdict, others in by_verdict.items():
        yield f"It {verdict} {listed(others, 'or' if 'not' in verdict else 'and', most=5)}."
    if findings.baselines:
        strongest = max(findings.baselines, key=lambda name: findings.score(name)[0])
        score = metric.written(findings.score(strongest)[0])
        kind = "matched score" if findings.matched_on else "score"
        yield f"The best {kind} without connectivity is {score}, from {label(strongest)}."


def known_metrics(table: pd.DataFrame) -> list[str]:
    return [
        name
        for name in METRICS
        if name in table and table[name].notna().any() and name not in POOLED
    ]


def glossary(names: Iterable[str]) -> str:
    return " ".join(f"{METRICS[name].title}: {METRICS[name].meaning}." for name in names)


def _side_by_side(findings: Findings) -> Figure:
    rows = findings.scores.loc[
        [*findings.methods, *findings.with_clinical, *findings.baselines]
    ].reset_index()
    return Figure(
        "scores_by_method",
        "All methods and baselines",
        "Each dot is the score on held-out scans, with its approximate 95% confidence interval "
        "(CI). Further right is better. There is evidence of an effect when the whole interval "
        f"lies above chance{' and above the grey baselines' if findings.baselines else ''}.",
        lambda: plots.plot_scores(rows, findings.headline, chance=findings.chance),
    )


def _tables(findings: Findings) -> Iterator[Table]:
    """In two, so that each fits the page."""
    known = known_metrics(findings.scores)
    main = [name for name in known if name not in MINOR]
    tested = "p_value" in findings.scores and bool(findings.scores["p_value"].notna().any())

    def rows(names: list[str], tested: bool) -> Iterator[list[Cell]]:
        for method in [*findings.methods, *findings.with_clinical, *findings.baselines]:
            row = findings.row(method)
            p = value_of(row, "p_value")
            cells = [Cell(label(method)), count_cell(value_of(row, "n"))]
            yield cells + [metric_cell(row, n) for n in names] + [p_cell(p)] * tested

    classes = ""
    if len(findings.classes) == 2:
        classes = f" The positive class is {findings.classes[1]}."
    elif findings.classes:
        classes = " Per-class metrics are averaged over the classes (macro average)."
    titles = "; ".join(f"{name}, {findings.title(name)}" for name in findings.methods)
    yield Table(
        "metrics",
        "Main metrics",
        f"95% CIs are in small type.{classes} {glossary(main)} "
        f"{'p: from the permutation test. ' * tested}Methods: {titles}.",
        ["Method", "n", *(METRICS[name].title for name in main), *["p"] * tested],
        list(rows(main, tested)),
    )
    if findings.matched_on:
        yield _pooled_table(findings)
    if minor := [name for name in known if name in MINOR]:
        columns = ["Method", "n", *(METRICS[name].title for name in minor)]
        body = list(rows(minor, False))
        yield Table("more_metrics", "Other metrics", glossary(minor), columns, body, folded=True)


def _pooled_table(findings: Findings) -> Table:
    names = [name for name in POOLED if name in findings.scores]
    rows = [
        [Cell(label(method)), *(metric_cell(findings.row(method), name) for name in names)]
        for method in [*findings.methods, *findings.with_clinical, *findings.pooled_baselines]
    ]
    caption = (
        f"Every scan counts equally here, so these scores may owe something to "
        f"{confounds(findings)}. Use them only to compare with papers that report them."
    )
    columns = ["Method", *(METRICS[name].title for name in names)]
    return Table("pooled_metrics", "Pooled scores", caption, columns, rows)


def _comparisons(findings: Findings) -> Table:
    table = findings.results.comparisons.sort_values("p_value", kind="stable")
    families = Counter(map(_family, table["method"], table["other"]))
    rows = []
    n_significant = 0
    for _, row in table.iterrows():
        metric = METRICS[row["metric"]]
        difference, low, high, p, holm = (
            value_of(row, name) for name in ("difference", "low", "high", "p_value", "p_holm")
        )
        first, second = label(row["method"]), label(row["other"])
        conclusion = "no significant difference"
        if findings.deciding_p(row) <= SIGNIFICANT:
            conclusion = f"{first if difference > 0 else second} is better"
            n_significant += 1
        family_size = families[_family(row["method"], row["other"])]
        rows.append(
            [
                Cell(first),
                Cell(second),
                Cell(metric.difference(difference), difference),
                Cell(f"{metric.difference(low)} to {metric.difference(high)}", low),
                p_cell(p),
                Cell(p_value(holm), holm, f"family of {family_size}" if len(families) > 1 else ""),
                Cell(conclusion, detail="planned: judged by p" if findings.is_planned(row) else ""),
            ]
        )
    measures = [METRICS[name] for name in table["metric"].unique()]
    unit = ", in percentage points" if all(metric.percent for metric in measures) else ""
    correction = "for the number of comparisons"
    if len(families) > 1:
        each = "; ".join(f"{family} ({size})" for family, size in sorted(families.items()))
        correction = f"within each family of comparisons, and not across the whole table: {each}"
    return Table(
        "comparisons",
        f"Paired comparisons: {n_significant} of {len(table)} significant",
        f"The first method's {listed(metric.name for metric in measures)} minus the second's, on "
        f"the same test sets{unit}. {capital(listed(map(plain, table['test'].unique())))}. The "
        f"adjusted p (Holm) corrects {correction}. A difference that is not significant does not "
        "show that two methods are equivalent.",
        ["Method", "Compared with", "Difference", "95% CI", "p", "Adjusted p", "Conclusion"],
        rows,
        folded=len(rows) > 21,
    )


def _family(method: str, other: str) -> str:
    """The comparisons that Holm's correction took together with this one."""
    if has_clinical(method):
        return "adding connectivity" if other == CLINICAL else "adding the clinical predictors"
    return "connectivity against the clinical predictors" if other == CLINICAL else "method pairs"
