"""How many people would make the score precise, and whether more would raise it."""

from typing import Any

import pandas as pd

from bids_app.report.findings import Findings, rows_of
from bids_app.report.page import Block, Cell, Figure, Section, Table, Text
from bids_app.report.plots.specifications import plot_learning_curve
from bids_app.report.verdicts import learning_verdict, precision_verdict
from bids_app.report.words import count_cell, metric_cell


def section(findings: Findings) -> Section:
    return Section("size", "Sample size", _precision(findings))


def learning_curve(findings: Findings) -> Section:
    blocks: list[Block] = []
    if len(findings.results.learning_curve):
        blocks = [Text(learning_verdict(findings)), _curve(findings), _points(findings)]
    return Section("learning", "Learning curve", blocks)


def _precision(findings: Findings) -> list[Block]:
    verdict = precision_verdict(findings)
    if not verdict:
        return []
    caveat = (
        "This is a rough guide. It takes the interval to narrow with the square root of the number "
        "of participants, and assumes people like these, in the same proportions, and the same "
        "score."
    )
    if not (findings.is_external or len(findings.results.learning_curve)):
        caveat += " To see whether more people would also raise the score, add --learning-curve."
    return [Text(verdict), Text(caveat)]


def _curve(findings: Findings) -> Figure:
    caption = (
        "The whole model was trained again on random subsets of each training set, and tested on "
        "the same participants. The subsets keep relatives together, and sites and any classes in "
        "proportion."
    )
    repeats = findings.summary["learning_curve_repeats"]
    if repeats < findings.summary["repeats"]:
        caption += (
            f" Only the first {repeats} of the {findings.summary['repeats']} repeats are used, so "
            "the last point can differ a little from the main result."
        )
    return Figure(
        "learning_curve",
        "Learning curve",
        f"{caption} The curve says nothing of sizes beyond its last point.",
        lambda: plot_learning_curve(
            findings.results.learning_curve,
            findings.lead,
            findings.headline,
            chance=findings.chance,
        ),
    )


def _points(findings: Findings) -> Table:
    def gain_cell(row: "pd.Series[Any]") -> Cell:
        if row["share"] == 1:
            return Cell("")
        gain, low, high = map(findings.metric.difference, row[["gain", "gain_low", "gain_high"]])
        return Cell(gain, row["gain"], f"{low} to {high}")

    rows = [
        [count_cell(row["n_train"]), metric_cell(row, findings.headline), gain_cell(row)]
        for _, row in rows_of(findings.results.learning_curve, findings.lead).iterrows()
    ]
    unit = ", in percentage points" if findings.metric.percent else ""
    return Table(
        "learning_scores",
        "Scores by the size of the training set",
        f"With 95% CIs. The gain is what the whole training set scores above this subset{unit}. "
        "It is paired, so it can be clear even where the scores' intervals overlap.",
        ["Training participants", findings.metric.title, "Gain from the rest"],
        rows,
    )
