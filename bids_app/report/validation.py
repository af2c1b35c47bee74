"""The report of a saved model's test on new people."""

from collections.abc import Iterator, Sequence

from bids_app.records.provenance import Provenance
from bids_app.records.validation import Validation
from bids_app.report import page, plots
from bids_app.report.figures import drawn_page
from bids_app.report.group import GroupReport
from bids_app.report.page import Block, Cell, Facts, Figure, Section, Table, Text, Tiles
from bids_app.report.provenance import subtitle
from bids_app.report.sections.scores import MINOR, glossary, known_metrics
from bids_app.report.words import (
    METRICS,
    class_name,
    count_cell,
    counted,
    listed,
    metric_cell,
    plain,
    value_of,
)

FEW_PEOPLE = 20  # in a class, or twice as many in a regression


def validation_report(found: Validation, about: Provenance, formats: Sequence[str]) -> GroupReport:
    summary = found.summary
    facts = {
        "Model": summary["model"],
        "Input": about.get("input", {}).get("path"),
        "Labels": about.get("labels", {}).get("source"),
        "Command": about.get("command"),
        "Versions": [f"{name} {version}" for name, version in about.get("versions", {}).items()],
    }
    run = Facts("", {name: plain(value) for name, value in facts.items() if value})
    sections = [
        Section("answer", "The answer", list(_result(found))),
        Section("cohort", "Participants", list(_people(found))),
        Section("predictions", "Performance", list(_performance(found))),
        Section("methods", "Methods", [Text(_methods(found))]),
        Section("run", "Command and versions", [run]),
    ]
    title = f"Predicting {summary['target']} in new participants"
    return GroupReport(
        *drawn_page(title, subtitle("External validation", about), sections, formats)
    )


def _headline(found: Validation) -> tuple[str, float]:
    """The main metric, and its value at chance."""
    classes = found.summary["classes"]
    return ("balanced_accuracy", 1 / len(classes)) if classes else ("r2", 0)


def _result(found: Validation) -> Iterator[Block]:
    summary, metrics = found.summary, found.tables["metrics"]
    row, (headline, chance) = metrics.iloc[0], _headline(found)
    tiles = []
    for name in (name for name in known_metrics(metrics) if name not in MINOR):
        value, low, high = (value_of(row, name + end) for end in ("", "_low", "_high"))
        interval = METRICS[name].span(low, high)
        tiles.append(
            (METRICS[name].title, METRICS[name].written(value), interval and f"95% CI {interval}")
        )
    people = found.predictions.groupby("true")["participant_id"].nunique()
    sizes = {name: int(people.get(name, 0)) for name in summary["classes"]}
    value, low, high = (value_of(row, headline + end) for end in ("", "_low", "_high"))
    metric, tested = METRICS[headline], f"{_count(summary['n_scored'])} it had not seen"
    said = (
        f"In {tested}, the model's {metric.name} was {metric.written(value)} (95% CI "
        f"{metric.interval(low, high) or 'unknown'})."
    )
    if absent := [name for name, size in sizes.items() if not size]:
        said = (
            f"The model was tested on {tested}. None belonged to {class_name(absent[0])}, so this "
            "is only a partial test."
        )
    elif low > chance:
        said += f" The whole confidence interval lies above chance ({metric.written(chance)})."
    else:
        said += f" There is no evidence that this is better than chance ({metric.written(chance)})."
    yield from (Tiles(tiles), Text(said))
    if sizes:
        counts = listed(f"{class_name(name)} (n = {size:,})" for name, size in sizes.items())
        yield Text(f"The test sample had these classes: {counts}.")
    if min(sizes.values(), default=summary["n_scored"] // 2) < FEW_PEOPLE:
        yield page.Concern(
            "The sample is small.", "The scores are imprecise: rely on the confidence intervals."
        )


def _people(found: Validation) -> Iterator[Block]:
    summary = found.summary
    counts = {
        "Excluded: no usable scan": summary["n_not_predicted"],
        "Excluded: already in the training set": summary["n_in_training"],
        **({"Excluded: related to someone in it": n} if (n := summary["n_related"]) else {}),
        "Excluded: no label that the model knows": summary["n_unlabelled"],
        "Included in the metrics": summary["n_scored"],
    }
    rows = [[Cell(name), count_cell(count)] for name, count in counts.items()]
    caption = "predictions.tsv has a prediction for every usable scan, included or not."
    if summary["n_same_id"]:
        caption += (
            f" Of those included, {summary['n_same_id']:,} share an ID with someone in the "
            "training set, but their scans do not match."
        )
    yield Table(
        "people", f"{_count(sum(counts.values()))} found", caption, ["Status", "Participants"], rows
    )
    if len(found.exclusions):
        cells = found.exclusions[["file", "reason"]].map(lambda value: Cell(plain(value)))
        caption, rows = "The same list is in exclusions.tsv.", cells.to_numpy().tolist()
        yield Table("exclusions", "Excluded scans", caption, ["File", "Reason"], rows, folded=True)


def _performance(found: Validation) -> Iterator[Block]:
    tables, classes = found.tables, found.summary["classes"]
    headline, chance = _headline(found)
    if not classes:
        yield Figure(
            "validation_predicted",
            "Predicted and observed values",
            "Each dot is a scan. The closer the dots are to the line, the better.",
            lambda: plots.plot_predicted(found.predictions, target=found.summary["target"]),
        )
    elif found.predictions["true"].nunique() == len(classes):
        yield Figure(
            "validation_roc",
            "ROC curve",
            "Closer to the top left is better. The band is a 95% CI at each point.",
            lambda: plots.plot_roc(found.predictions, classes, widening=1),
        )
        yield Figure(
            "validation_confusion",
            "Confusion matrix",
            "The number of scans, and the percentage of each true class.",
            lambda: plots.plot_confusion(tables["confusion"]),
        )
    if len(tables["calibration"]):
        yield Figure(
            "validation_calibration",
            "Calibration",
            "Scans are grouped by their predicted probability; larger dots hold more scans. The "
            "observed proportions are weighted to the prevalence that the model assumes. A model "
            "can rank new participants well and still be poorly calibrated.",
            lambda: plots.plot_calibration(tables["calibration"]),
        )
    several = len(tables["sites"]) > 1
    if several and tables["sites"][headline].notna().any():
        yield Figure(
            "validation_sites",
            "Performance by site",
            "The score within each site. Estimates from small sites are imprecise.",
            lambda: plots.plot_subgroups(
                tables["sites"], None, headline, chance=chance, overall=tables["metrics"]
            ),
        )
    if classes:  # the main ones are in the answer
        yield _metrics(found, "metrics", "method", "Other metrics")
    if several:
        yield _metrics(found, "sites", "site", "Metrics by site")
    if len(classes) > 2:
        yield _metrics(found, "classes", "class", "Metrics by class")


def _metrics(found: Validation, name: str, by: str, title: str) -> Table:
    table = found.tables[name]
    names = [
        each
        for each in known_metrics(table)
        if by == "class" or (each in MINOR) == (by == "method")
    ]
    rows = [
        [Cell(plain(row[by])), count_cell(row["n"]), *(metric_cell(row, n) for n in names)]
        for _, row in table.iterrows()
    ]
    columns = [by.title(), "Scans", *(METRICS[each].title for each in names)]
    return Table(name, title, glossary(names), columns, rows)


def _methods(found: Validation) -> str:
    summary, classes = found.summary, found.summary["classes"]
    assumed = "that the classes are equally common"
    if prevalence := summary["prevalence"]:
        assumed = f"a prevalence of {prevalence:g}"
    relatives = f", as were their relatives (n = {summary['n_related']:,})"
    return (
        f"The {summary['method']} model, trained on {_count(summary['n_training'])}, was applied "
        "to each new scan without refitting or recalibration. Participants who had been in the "
        "training set were identified from their scans and excluded (n = "
        f"{summary['n_in_training']:,}){relatives * bool(summary['n_related'])}. The metrics are "
        f"based on {_count(summary['n_scored'])}, with 95% confidence intervals from a bootstrap "
        f"over {'families' if 'unit' in found.predictions else 'participants'}."
        + (f" The positive class was {classes[1]}." if len(classes) == 2 else "")
        + f" Probabilities assume {assumed}." * bool(len(found.tables["calibration"]))
    )


def _count(people: int) -> str:
    return counted(people, "participant")
