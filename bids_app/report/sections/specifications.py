"""Whether the conclusion would survive another atlas, denoising or method."""

from typing import Any

import pandas as pd

from bids_app.records.results import CHOICES
from bids_app.report.findings import MOST_SPECIFICATIONS_DRAWN, SIGNIFICANT, Findings
from bids_app.report.page import Block, Cell, Figure, Section, Table, Text
from bids_app.report.plots.specifications import plot_specifications
from bids_app.report.verdicts import specifications_verdict
from bids_app.report.words import listed, metric_cell, p_cell, percent, plain

MOST_UNFOLDED = 12  # rows of a table


def section(findings: Findings) -> Section:
    blocks: list[Block] = []
    if len(findings.results.specifications):
        blocks = [
            Text(specifications_verdict(findings)),
            Text(_explanation(findings)),
            _curve(findings),
            _scores(findings),
            _effects(findings),
        ]
    return Section("specifications", "Other choices", blocks)


def _varied(findings: Findings) -> list[str]:
    return [choice for choice in CHOICES if findings.results.specifications[choice].nunique() > 1]


def _explanation(findings: Findings) -> str:
    scores = findings.results.specifications[findings.headline]
    written = findings.metric.written
    said = (
        f"A specification is one choice of {listed(CHOICES[c] for c in _varied(findings))}. Their "
        f"scores run from {written(scores.min())} to {written(scores.max())}. Quote the ensemble, "
        f"at {findings.stated(findings.lead)}, since the highest of several scores is partly luck. "
        "All were tested on the same participants, so they are not independent replications."
    )
    if set(findings.network_methods) - set(findings.drawn_methods):
        said += (
            f" Only the {MOST_SPECIFICATIONS_DRAWN} with the most weight have figures of their own."
        )
    return said


def _curve(findings: Findings) -> Figure:
    return Figure(
        "specification_curve",
        "Specification curve",
        "Each specification's score and 95% CI, in rising order. The squares below a score show "
        "the choices that gave it. It counts as above chance if its whole interval is.",
        lambda: plot_specifications(
            findings.results.specifications,
            findings.headline,
            chance=findings.chance,
            ensemble=findings.score(findings.lead)[0],
        ),
    )


def _scores(findings: Findings) -> Table:
    varied = _varied(findings)
    rows = [
        [
            *(Cell(plain(row[choice])) for choice in varied),
            metric_cell(row, findings.headline),
            Cell("yes" if row["above_chance"] else "no"),
            Cell(percent(row["ensemble_weight"], 0), row["ensemble_weight"]),
        ]
        for _, row in findings.results.specifications.iterrows()
    ]
    choices = [CHOICES[choice].capitalize() for choice in varied]
    return Table(
        "specification_scores",
        "Every specification",
        "With 95% CIs. The weight is that in the ensemble trained on everyone.",
        [*choices, findings.metric.title, "Above chance", "Weight"],
        rows,
        folded=len(rows) > MOST_UNFOLDED,
    )


def _effects(findings: Findings) -> Table:
    def cells(row: "pd.Series[Any]") -> list[Cell]:
        difference, low, high = map(findings.metric.difference, row[["difference", "low", "high"]])
        return [
            Cell(CHOICES[row["choice"]].capitalize()),
            Cell(plain(row["option"])),
            Cell(plain(row["other"])),
            Cell(difference, row["difference"], f"{low} to {high}"),
            p_cell(row["p_holm"]),
        ]

    rows = [cells(row) for _, row in findings.results.choice_effects.iterrows()]
    unit = ", in percentage points" if findings.metric.percent else ""
    return Table(
        "choice_effects",
        "How much each choice matters",
        f"The mean difference in {findings.metric.name} between specifications that are otherwise "
        f"alike{unit}, with its unadjusted 95% CI. A choice matters beyond noise where p, adjusted "
        f"by Holm's method for every row of this table, is at most {SIGNIFICANT}.",
        ["Choice", "Higher", "Lower", "Difference", "Adjusted p"],
        rows,
        folded=len(rows) > MOST_UNFOLDED,
    )
