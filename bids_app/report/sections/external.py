"""What is particular to a saved model's test on new people: the answer, and who was scored."""

from bids_app.report import matching
from bids_app.report.findings import Findings
from bids_app.report.page import Block, Cell, Section, Table, Text, Tiles
from bids_app.report.sections import clinical, cohort, concerns, predictions, quality, scores
from bids_app.report.sections.scores import MINOR, known_metrics
from bids_app.report.words import METRICS, class_name, count_cell, counted, listed


def title(findings: Findings) -> str:
    return f"Predicting {findings.target} in new participants"


def answer(findings: Findings) -> Section:
    tiles = []
    for name in known_metrics(findings.results.metrics):
        if name not in MINOR:
            metric = METRICS[name]
            value, low, high = findings.score(findings.lead, name)
            interval = metric.span(low, high)
            tiles.append((metric.title, metric.written(value), interval and f"95% CI {interval}"))
    sizes = {name: findings.people(name)[0] for name in findings.classes}
    blocks: list[Block] = [Tiles(tiles), Text(_result(findings, sizes))]
    if findings.matched_on:
        blocks.append(Text(matching.explanation(findings)))
    if sizes:
        counts = listed(f"{class_name(name)} (n = {size:,})" for name, size in sizes.items())
        blocks.append(Text(f"The test sample had these classes: {counts}."))
    return Section("answer", "The answer", blocks)


def opening_lines(findings: Findings) -> list[str]:
    """What the terminal says above the table of scores."""
    return [f"On {counted(len(findings.samples), 'scan')} of people not seen in training:"]


def participants(findings: Findings) -> Section:
    section = cohort.section(findings)
    return Section(section.name, section.title, [_status(findings), *section.blocks[1:]])


def _result(findings: Findings, sizes: dict[str, int]) -> str:
    tested = f"{counted(findings.summary['external']['n_scored'], 'participant')} it had not seen"
    if absent := [name for name, size in sizes.items() if not size]:
        return (
            f"The model was tested on {tested}. None belonged to {class_name(absent[0])}, so this "
            "is only a partial test."
        )
    said = f"In {tested}, the model's {findings.metric.name} was {findings.stated(findings.lead)}."
    chance = f"chance ({findings.metric.written(findings.chance)})"
    if findings.beats_chance(findings.lead):
        return f"{said} The whole confidence interval lies above {chance}."
    return f"{said} There is no evidence that this is better than {chance}."


def _status(findings: Findings) -> Table:
    external = findings.summary["external"]
    counts = {
        "Excluded: no usable scan": external["n_not_predicted"],
        "Excluded: already in the training set": external["n_in_training"],
        "Excluded: related to someone in it": external["n_related"],
        "Excluded: no label that the model knows": external["n_unlabelled"],
        "Included in the metrics": external["n_scored"],
    }
    caption = "Every usable scan has a prediction, whether or not it is included."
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
    clinical.subgroups,
)
