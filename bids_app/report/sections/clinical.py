"""For whom the model works, and whether it adds to what is known without a scan."""

from bids_app.report import plots, variation
from bids_app.report.findings import Findings, rows_of
from bids_app.report.page import Absent, Block, Figure, Section, Text
from bids_app.report.rows import CLINICAL, with_clinical


def added_value(findings: Findings) -> Section:
    blocks = [findings.switched(_added_value)] if CLINICAL in findings.baselines else []
    return Section("added", "Added value", blocks)


def subgroups(findings: Findings) -> Section:
    blocks = [findings.switched(_subgroups)] if len(findings.results.subgroups) else []
    return Section("subgroups", "Subgroups", blocks)


def _added_value(findings: Findings, method: str) -> list[Block]:
    if (both := with_clinical(method)) not in findings.scores.index:
        return [Absent(f"Does not apply to {method}, which was not combined with clinical data.")]
    rows = findings.scores.loc[[CLINICAL, method, both]].reset_index()
    figure = Figure(
        f"added_value_{method}",
        "Clinical predictors, connectivity, and both",
        "All three models were tested on the same participants. Connectivity adds value if the "
        "combined model beats the clinical predictors alone. Judge that by the paired test above: "
        "the intervals can overlap even when the difference is significant.",
        lambda: plots.plot_scores(rows, findings.headline, chance=findings.chance),
    )
    return [Text(findings.added_value(method)), figure]


def _subgroups(findings: Findings, method: str) -> list[Block]:
    rows = rows_of(findings.results.subgroups, method)
    if rows.empty:
        return [Absent(f"Does not apply to {method}, which was not scored by subgroup.")]
    metric = variation.compared_metric(findings)
    figure = Figure(
        f"subgroups_{method}",
        "Performance by subgroup",
        "The same predictions, scored within each subgroup, with 95% CIs. Numeric variables are "
        "split into tertiles. The tests are not corrected for multiple comparisons, and small "
        "subgroups can hide real differences.",
        lambda: plots.plot_subgroups(
            rows,
            method,
            metric,
            chance=None if findings.regress else findings.chance,
            overall=findings.results.metrics,
        ),
    )
    return [Text(variation.between_subgroups(findings, method)), figure]
