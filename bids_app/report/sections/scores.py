"""The methods side by side."""

from collections.abc import Iterable, Iterator

import pandas as pd

from bids_app.report import plots
from bids_app.report.findings import SIGNIFICANT, Findings
from bids_app.report.matching import confounds
from bids_app.report.page import Absent, Block, Cell, Figure, Section, Table
from bids_app.report.rows import label
from bids_app.report.words import (
    METRICS,
    capital,
    count_cell,
    listed,
    metric_cell,
    p_cell,
    plain,
    value_of,
)

POOLED = ("pooled_balanced_accuracy", "pooled_auc", "pooled_r2")
MINOR = ("accuracy", "within_site_auc", "precision", "f1", "youden")


def section(findings: Findings) -> Section:
    if findings.is_external:
        return Section("scores", "Performance", list(_tables(findings)))
    blocks: list[Block] = [_side_by_side(findings), *_tables(findings), _comparisons(findings)]
    return Section("scores", "Performance", blocks)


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


def _comparisons(findings: Findings) -> Block:
    table = findings.results.comparisons
    if table.empty:
        return Absent("There are no paired comparisons: only one method ran.")
    rows = []
    for _, row in table.sort_values("p_value", kind="stable").iterrows():
        metric = METRICS[row["metric"]]
        difference, low, high, p, holm = (
            value_of(row, name) for name in ("difference", "low", "high", "p_value", "p_holm")
        )
        first, second = label(row["method"]), label(row["other"])
        winner = first if difference > 0 else second
        written = [metric.difference(value) for value in (difference, low, high)]
        rows.append(
            [
                Cell(first),
                Cell(second),
                Cell(written[0], difference),
                Cell(f"{written[1]} to {written[2]}", low),
                p_cell(p),
                p_cell(holm),
                Cell(f"{winner} is better" if holm <= SIGNIFICANT else "no significant difference"),
            ]
        )
    measures = [METRICS[name] for name in table["metric"].unique()]
    unit = ", in percentage points" if all(metric.percent for metric in measures) else ""
    clear = int((table["p_holm"] <= SIGNIFICANT).sum())
    return Table(
        "comparisons",
        f"Paired comparisons: {clear} of {len(table)} significant",
        f"The first method's {listed(metric.name for metric in measures)} minus the second's, on "
        f"the same test sets{unit}. {capital(listed(map(plain, table['test'].unique())))}. The "
        "adjusted p (Holm) corrects for the number of comparisons. A difference that is not "
        "significant does not show that two methods are equivalent.",
        ["Method", "Compared with", "Difference", "95% CI", "p", "Adjusted p", "Conclusion"],
        rows,
        folded=len(rows) > 21,
    )
