"""The page for one person whom a saved model predicted, made to be printed and filed."""

from collections.abc import Iterator, Sequence
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.records.card import QUANTILES, Card, ScanFindings
from bids_app.records.provenance import Provenance
from bids_app.report import card as card_words
from bids_app.report.card import called
from bids_app.report.figures import drawn_page
from bids_app.report.page import (
    Absent,
    Block,
    Cell,
    Concern,
    Facts,
    Figure,
    Section,
    Table,
    Text,
    Tiles,
)
from bids_app.report.plots.patient import plot_among_training
from bids_app.report.regions import region_label
from bids_app.report.words import (
    counted,
    fixed,
    listed,
    number,
    percent,
    plain,
    value_of,
)

FEATURES_SHOWN = 6
AGE_MARGIN = 2  # years beyond the training people's


def patient_page(card: Card, scans: Sequence[ScanFindings], about: Provenance) -> str:
    first = scans[0].row
    person = plain(first["source_id"] if pd.notna(first["source_id"]) else first["participant_id"])
    sections = []
    for place, scan in enumerate(scans, 1):
        which = f": {_scan_name(scan)}" if len(scans) > 1 else ""
        sections += [
            Section(f"result{place}", f"Result{which}", list(_result(card, scan, place))),
            Section(f"quality{place}", f"Scan quality{which}", _quality(card, scan)),
            Section(f"drivers{place}", f"What drove the score{which}", _drivers(card, scan, place)),
        ]
    model = [card_words.how_well(card), card_words.in_whom(card)]
    sections.append(Section("model", "The model", [Text(" ".join(model))]))
    version = about.get("versions", {}).get("fbnclass", "")
    origin = f" of analysis {card.analysis}" if card.analysis else ""
    site = None if pd.isna(first["site"]) else f"Site {first['site']}"
    subtitle = [site, f"Model {card.method}{origin}", f"fbnclass {version}", about.get("date")]
    title = f"{person}: connectivity-based prediction"
    return drawn_page(title, " \N{MIDDLE DOT} ".join(filter(None, subtitle)), sections)[0]


def _scan_name(scan: ScanFindings) -> str:
    labels = {"session": scan.row["session_id"], "task": scan.row["task"]}
    known = [f"{name} {value}" for name, value in labels.items() if pd.notna(value)]
    return ", ".join(known) or plain(scan.row["file"])


def _result(card: Card, scan: ScanFindings, place: int) -> Iterator[Block]:
    if pd.isna(scan.row["predicted"]):
        yield Tiles([("Prediction", "None", "see below"), _score_tile(scan)])
        yield Text("This scan has a score, but the model cannot say what it means at this site.")
    elif card.classes:
        yield from _class_result(card, scan)
    else:
        yield from _number_result(card, scan)
    yield Concern("This is not a diagnosis.", card_words.RESEARCH_ONLY, serious=False)
    yield from _warnings(card, scan)
    if scan.training_quantiles is not None:
        yield _among_training(card, scan, scan.training_quantiles, place)


def _class_result(card: Card, scan: ScanFindings) -> Iterator[Block]:
    row = scan.row
    predicted = called(card, row["predicted"])
    probability = value_of(row, "probability")
    others = [called(card, name) for name in card.classes if name != row["predicted"]]
    leaning = ("The score leans towards", predicted, f"rather than {listed(others, 'or', most=3)}")
    if not isfinite(probability):
        yield Tiles([leaning, _score_tile(scan)])
        yield Text(f"The score leans towards {predicted}. This model gives no probabilities.")
        return
    shown = _scored_class(card, scan)
    low, high = value_of(row, "interval_low"), value_of(row, "interval_high")
    interval = f"95% interval {percent(low, 0)} to {percent(high, 0)}" if isfinite(low) else ""
    yield Tiles(
        [(f"Probability of {shown}", percent(probability, 0), interval), leaning, _score_tile(scan)]
    )
    said = f"The model puts the probability of {shown} at {percent(probability, 0)}"
    said += f" ({interval})." if interval else "."
    undecided = card.prevalence or 1 / len(card.classes)
    if low <= undecided + 0.005 and undecided - 0.005 <= high:
        said += f" That interval includes {percent(undecided, 0)}, so the result is inconclusive."
    yield Text(f"{said} {card_words.assumption(card)}")


def _number_result(card: Card, scan: ScanFindings) -> Iterator[Block]:
    value, low, high = (
        value_of(scan.row, n) for n in ("predicted", "interval_low", "interval_high")
    )
    interval = f"95% prediction interval {number(low)} to {number(high)}" if isfinite(low) else ""
    yield Tiles([(f"Estimated {card.target_name}", number(value), interval)])
    said = f"The model estimates {card.target_name} at {number(value)}."
    if interval:
        said += (
            " To judge by its errors in training, the true value is likely to lie between "
            f"{number(low)} and {number(high)}."
        )
    yield Text(said)


def _score_tile(scan: ScanFindings) -> tuple[str, str, str]:
    adapted = f"adapted from {scan.n_reference:,} people at {scan.adapted_site or 'this site'}"
    detail = adapted if scan.n_reference else "not adapted to this site"
    return "Score", fixed(value_of(scan.row, "score"), 2), detail


def _scored_class(card: Card, scan: ScanFindings) -> str:
    """The class that the scan's `score` and `probability` refer to."""
    if len(card.classes) == 2:
        return called(card, card.classes[1])
    return called(card, max(card.classes, key=lambda name: value_of(scan.row, f"score_{name}")))


def _warnings(card: Card, scan: ScanFindings) -> Iterator[Concern]:
    row = scan.row
    if pd.notna(row["in_training"]) and row["in_training"]:
        yield Concern(
            "The model has seen this person.",
            "It was trained or adapted on them, so the result repeats what it was told.",
        )
    if row["site_shifted"]:
        yield Concern(
            "This site's scans differ from the training scans.",
            "The score is likely to be too high or too low until the model is adapted to the site.",
        )
    elif not scan.n_reference:
        yield Concern(
            "The model is not adapted to this site.",
            "Unless it was trained on this scanner and pipeline, the result may be far off.",
            serious=False,
        )
    elif scan.adapted_site and pd.isna(row["site"]):
        yield Concern(
            f"This scan was taken to be from {scan.adapted_site}.",
            "The model is adapted to that site. For a scan from elsewhere, it may be far off.",
            serious=False,
        )
    ages = card.sample.get("spreads", {}).get("age")
    if ages and max(ages["lowest"] - scan.age, scan.age - ages["highest"]) > AGE_MARGIN:
        yield Concern(
            "The model was trained on people of other ages.",
            f"This person is {number(scan.age)}, and they were {card_words.range_of(ages)}.",
        )
    accuracy = card.local_accuracy if scan.n_reference and card.local_accuracy else card.accuracy
    if accuracy and not card_words.beats_chance(accuracy):
        yield Concern("The model is not clearly better than chance.", "See its accuracy below.")


def _among_training(card: Card, scan: ScanFindings, quantiles: Floats, place: int) -> Figure:
    value = value_of(scan.row, "score")
    boxes = "Boxes hold the middle half of the people, and lines the middle 90%."
    cut = None
    if card.classes:
        names = [called(card, name) for name in card.classes]
        ranks = listed(
            f"{_rank(value, q)} of {n} scans" for n, q in zip(names, quantiles, strict=True)
        )
        caption = f"In training, {ranks} scored lower than this when they were held out. {boxes}"
        title = "Among the training classes"
        label = f"Score (higher is more like {_scored_class(card, scan)})"
        if len(names) == 2:
            cut = 0
            caption += " The dashed line is the threshold."
    else:
        names = ["Training people"]
        rank = _rank(value, quantiles[0])
        caption = f"The estimate is higher than the true value in {rank} of them. {boxes}"
        title = "Among the training people"
        label = card.target_name
    return Figure(
        f"among_training{place}",
        title,
        caption,
        lambda: plot_among_training(value, quantiles, names, label, cut),
    )


def _rank(value: float, quantiles: Floats) -> str:
    if value < quantiles[0]:
        return f"under {percent(QUANTILES[0], 0)}"
    if value > quantiles[-1]:
        return f"over {percent(QUANTILES[-1], 0)}"
    return percent(float(np.interp(value, quantiles, QUANTILES)), 0)


def _quality(card: Card, scan: ScanFindings) -> list[Block]:
    row = scan.row
    spreads = card.sample.get("spreads", {})
    facts = {}
    beyond = []
    for name, title, unit in (
        ("volumes", "Volumes used", ""),
        ("mean_fd", "Head motion (mean FD)", " mm"),
    ):
        value = value_of(row, name)
        facts[title] = f"{number(value)}{unit}" if isfinite(value) else "Not known"
        if usual := spreads.get(name):
            facts[title] += f" (training scans: {card_words.range_of(usual)}{unit})"
            if name == "volumes" and value < usual["lowest"]:
                beyond.append("is shorter")
            if name == "mean_fd" and value > usual["highest"]:
                beyond.append("has more head motion")
    facts["Regions without signal"] = number(value_of(row, "missing_regions"))
    if isfinite(r := value_of(row, "typicality")):
        usual_r = fixed(scan.usual_typicality, 2)
        facts["Likeness to the mean network"] = f"r = {fixed(r, 2)} (training median: {usual_r})"
    facts["File"] = plain(row["file"])
    said = "The scan passed the model's quality checks"
    said += f", but it {listed(beyond)} than any training scan." if beyond else "."
    return [Text(said), Facts("", facts)]


def _drivers(card: Card, scan: ScanFindings, place: int) -> list[Block]:
    table = scan.contributions
    if table is None:
        return [Absent("This model is not a sum over connections, so its score cannot be divided.")]
    sizes = table["contribution"].abs()
    if not sizes.any():
        return [Absent("No connection moved the score.")]
    shown = table[sizes > 0].head(FEATURES_SHOWN)
    noun = "connection" if (table["kind"] == "edge").all() else "feature"
    usual = "this site's reference people" if scan.n_reference else "the training scans"
    said = (
        f"The score rests on {counted((sizes > 0).sum(), noun)}. The {len(shown)} below moved it "
        f"most, and account for {percent(sizes[shown.index].sum() / sizes.sum())} of the movement."
    )
    rows = [
        [
            Cell(_feature_name(feature)),
            Cell(f"{feature['deviation']:+.1f} SD", feature["deviation"]),
            Cell(f"{feature['contribution']:+#.2g}", feature["contribution"]),
            Cell(_direction(card, scan, feature["contribution"])),
        ]
        for _, feature in shown.iterrows()
    ]
    caption = (
        f"Each is compared with its mean in {usual}. One connection is noisy in a single scan, so "
        "these explain the score, and are not findings about the brain."
    )
    columns = [noun.capitalize(), "In this scan", "Effect on the score", "Direction"]
    return [Text(said), Table(f"drivers_table{place}", "Largest effects", caption, columns, rows)]


def _feature_name(feature: "pd.Series[Any]") -> str:
    first = region_label(feature["region_1"])
    if feature["kind"] == "edge":
        return f"{first} \N{EN DASH} {region_label(feature['region_2'])}"
    return f"{first} ({feature['kind'].replace('_', ' ')})"


def _direction(card: Card, scan: ScanFindings, contribution: float) -> str:
    if not card.classes:
        return "Higher" if contribution > 0 else "Lower"
    if contribution > 0:
        return f"Towards {_scored_class(card, scan)}"
    if len(card.classes) == 2:
        return f"Towards {called(card, card.classes[0])}"
    return f"Away from {_scored_class(card, scan)}"
