"""What is particular to a saved model's test on new people: the answer, and who was scored."""

import pandas as pd

from bids_app.report import matching, transfer
from bids_app.report.card import VALIDATIONS
from bids_app.report.findings import Findings
from bids_app.report.page import Block, Cell, Section, Table, Text, Tiles
from bids_app.report.sections import (
    clinical,
    cohort,
    concerns,
    predictions,
    quality,
    sample_size,
    scores,
)
from bids_app.report.words import (
    METRICS,
    class_name,
    count_cell,
    counted,
    fixed,
    listed,
    metric_cell,
    value_of,
)


def title(findings: Findings) -> str:
    return f"Predicting {findings.target} in new participants"


def answer(findings: Findings) -> Section:
    ranking, *texts = [*transfer.verdicts(findings), matching.explanation(findings)]
    if findings.classes:
        counts = listed(
            f"{class_name(name)} (n = {findings.people(name)[0]:,})" for name in findings.classes
        )
        texts.append(f"The test sample had these classes: {counts}.")
    blocks: list[Block] = [Text(ranking), _tiles(findings), *map(Text, filter(None, texts))]
    return Section("answer", "The answer", [*blocks, _side_by_side(findings), *_shifts(findings)])


def participants(findings: Findings) -> Section:
    return cohort.section(findings, _status(findings))


def _metric_names(findings: Findings) -> list[str]:
    """The one that does not depend on the threshold comes first."""
    if findings.regress:
        return ["r", "r2", "mae"]
    of_two_classes = ["sensitivity", "specificity"] if len(findings.classes) == 2 else []
    return ["auc", "balanced_accuracy", *of_two_classes]


def _tiles(findings: Findings) -> Tiles:
    first, headline, *others = _metric_names(findings)
    as_is = transfer.as_is(findings)
    shown = [(as_is, first, ""), (as_is, headline, ""), *((as_is, name, "") for name in others)]
    if transfer.is_adapted(findings):
        shown[1:] = [(as_is, headline, ", as it is"), (findings.lead, headline, ", adapted")]
    tiles = []
    for method, name, which in shown:
        metric = METRICS[name]
        value, low, high = findings.score(method, name)
        interval = metric.span(low, high)
        if pd.notna(value):
            tiles.append(
                (metric.title + which, metric.written(value), interval and f"95% CI {interval}")
            )
    return Tiles(tiles)


def _side_by_side(findings: Findings) -> Table:
    rows = {"Here, as it is": findings.row(transfer.as_is(findings))}
    caption = "Each score has its 95% confidence interval below it."
    if transfer.is_adapted(findings):
        rows["Here, adapted"] = findings.row(findings.lead)
        caption += " Each reference person was predicted with an adaptation from the others."
    if own := findings.summary["external"].get("cross_validated"):
        rows = {
            f"{VALIDATIONS[own['validation']]}, in its own study": pd.Series(own["metrics"]),
            **rows,
        }
    names = _metric_names(findings)
    return Table(
        "side_by_side",
        "The model at home and here",
        caption,
        ["Test", "Scans", *(METRICS[name].title for name in names)],
        [
            [Cell(test), count_cell(value_of(row, "n")), *(metric_cell(row, n) for n in names)]
            for test, row in rows.items()
        ],
    )


def _shifts(findings: Findings) -> list[Block]:
    shifts = findings.summary["external"]["site_shifts"]
    if len(shifts) < 2:
        return []
    failed = transfer.shifted_sites(findings)
    rows = [
        [
            Cell(each["site"] or "n/a"),
            count_cell(each["n"]),
            count_cell(each["n_reference"]),
            Cell(
                transfer.shift_in_words(findings, each),
                abs(each["shift"]),
                f"SE {fixed(each['error'], 1)}",
            ),
            Cell("Yes" if each in failed else "No"),
        ]
        for each in shifts
    ]
    caption = (
        "How far the unadapted scores lie from those of training people with the same label, in "
        "standard deviations of the latter."
    )
    columns = ["Site", "Participants", "Reference people", "Shift", "Clearly shifted"]
    return [Table("shifts", "Scores by site", caption, columns, rows)]


def _status(findings: Findings) -> Table:
    external = findings.summary["external"]
    counts = {
        "Excluded: not selected": external["n_not_chosen"],
        "Excluded: no scan that the model can judge": external["n_not_predicted"],
        "Excluded: already in the training set": external["n_in_training"],
        "Excluded: related to someone in it": external["n_related"],
        "Excluded: no label that the model knows": external["n_unlabelled"],
        "Included in the metrics": external["n_scored"],
    }
    caption = "Every selected scan that the model can judge has a score, included or not."
    if external["n_same_id"]:
        caption += (
            f" Of those included, {external['n_same_id']:,} share an ID with someone in the "
            "training set, but their scans do not match."
        )
    return Table(
        "people",
        f"{counted(sum(counts.values()), 'participant')} found",
        caption,
        ["Status", "Participants"],
        [[Cell(status), count_cell(count)] for status, count in counts.items()],
    )


SECTIONS = (
    answer,
    concerns.section,
    participants,
    quality.section,
    scores.section,
    predictions.section,
    sample_size.section,
    clinical.subgroups,
)
