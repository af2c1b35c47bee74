"""A model's card: what it predicts, in whom, from what data, and how well."""

from collections.abc import Iterator
from math import nan
from textwrap import fill

from bids_app.records.card import Card
from bids_app.records.model import Accuracy, Spread
from bids_app.report.rows import predictors
from bids_app.report.words import METRICS, class_name, counted, listed, number, percent

RESEARCH_ONLY = (
    "It comes from a research model that is not approved for clinical use, and must not be the "
    "basis of a decision about care."
)
HOLDS_SCANS = (
    "It holds every training scan's correlations and network, without IDs, because ssgsr needs "
    "them to predict. Share it only where those may be shared."
)
VALIDATIONS = {
    "kfold": "In cross-validation",
    "loo": "In leave-one-out cross-validation",
    "site": "In leave-one-site-out cross-validation",
    "test_set": "On a held-out test set",
    "custom": "On the study's own splits",
    "external": "In the people where it was adapted",
}
WIDTH = 80


def card_text(card: Card) -> str:
    origin = f", from the analysis '{card.analysis}'" if card.analysis else ""
    parts = {
        "What it predicts": what(card),
        "In whom": in_whom(card),
        "From what data": " ".join(_data(card)),
        "How well": how_well(card),
        "At another site": _elsewhere(card),
        "Sharing": HOLDS_SCANS if card.holds_scans else "It holds no person's ID or scan.",
    }
    paragraphs = [f"{title}\n{fill(text, WIDTH)}" for title, text in parts.items()]
    title = f"fbnclass model: {card.method}{origin}"
    return (
        "\n\n".join(
            [title, *paragraphs, fill(f"Its output is not a diagnosis. {RESEARCH_ONLY}", WIDTH)]
        )
        + "\n"
    )


def what(card: Card) -> str:
    if not card.classes:
        spread = card.sample.get("spreads", {}).get("target")
        trained = f", which ran from {range_of(spread)} in training" if spread else ""
        return f"It estimates {card.target_name}{trained}."
    names = [called(card, name) for name in card.classes]
    task = (
        f"tells {names[1]} from {names[0]}" if len(names) == 2 else f"chooses among {listed(names)}"
    )
    return f"It {task} ({card.target_name}). {assumption(card)}"


def called(card: Card, code: object) -> str:
    """A class, as a sentence names it."""
    return class_name(card.sample.get("class_names", {}).get(str(code), code))


def assumption(card: Card) -> str:
    if card.prevalence:
        share = (
            f"{percent(card.prevalence)} of those tested belong to {called(card, card.classes[1])}"
        )
        return f"Probabilities assume that {share}."
    return "Probabilities assume that the classes are equally common."


def in_whom(card: Card) -> str:
    sample = card.sample
    said = f"It was trained on {counted(sample['people'], 'person', 'people')}"
    if sample.get("sites", 0) > 1:
        said += f" at {sample['sites']} sites"
    if sizes := sample.get("people_by_class"):
        said += ": " + listed(f"{size:,} {called(card, name)}" for name, size in sizes.items())
    sentences = [f"{said}."]
    if age := sample.get("spreads", {}).get("age"):
        sentences.append(f"Their ages ran from {range_of(age)} (median {number(age['median'])}).")
    if sexes := sample.get("people_by_sex"):
        counts = listed(f"{name} (n = {size:,})" for name, size in sexes.items())
        sentences.append(f"Their sex was recorded as {counts}.")
    if conditions := sample.get("conditions"):
        sentences.append(f"They had to meet {listed(conditions)}.")
    return " ".join(sentences)


def how_well(card: Card) -> str:
    tests = [_test(card, each) for each in (card.accuracy, card.local_accuracy) if each]
    return " ".join(tests) or "No record of its accuracy was saved with it."


def beats_chance(accuracy: Accuracy) -> bool:
    metrics = accuracy["metrics"]
    return metrics.get("auc_low", 0) > 0.5 or metrics.get("r2_low", 0) > 0


def _test(card: Card, accuracy: Accuracy) -> str:
    names = ("auc", "balanced_accuracy") if card.classes else ("r2", "mae")
    scores = listed(f"its {METRICS[name].name} was {_stated(accuracy, name)}" for name in names)
    matched = ""
    if confounds := accuracy["matched_on"]:
        words = (predictors(name) if name in ("motion", "length") else name for name in confounds)
        matched = f" (matched on {listed(words)})"
    sentences = [f"{VALIDATIONS[accuracy['validation']]}{matched}, {scores}."]
    if not beats_chance(accuracy):
        sentences.append("That is not clearly better than chance.")
    elif len(card.classes) == 2:
        other, positive = (called(card, name) for name in card.classes)
        sensitivity, specificity = (
            percent(accuracy["metrics"].get(name, nan), 0)
            for name in ("sensitivity", "specificity")
        )
        sentences.append(
            f"It correctly identified {sensitivity} of {positive} scans and {specificity} of "
            f"{other} scans."
        )
    if accuracy["as_published"]:
        sentences.append("These scores come from --as-published, and may be too high.")
    return " ".join(sentences)


def _stated(accuracy: Accuracy, name: str) -> str:
    bounds = (accuracy["metrics"].get(name + end, nan) for end in ("", "_low", "_high"))
    return METRICS[name].stated(*bounds)


def _data(card: Card) -> Iterator[str]:
    atlases = listed(f"{name} ({count} regions)" for name, count in card.atlases.items())
    kind = "ready-made networks" if card.takes_networks else "fMRI region series"
    task = f", from task {listed(card.tasks, 'or')}" if card.tasks else ""
    yield f"It takes {kind} of {atlases}{task}."
    if source := card.input.get("pipeline") or card.input.get("stage"):
        yield f"The training data came from {source}."
    if card.denoisings:
        yield f"It denoises new scans as in training, by --denoise {' '.join(card.denoisings)}."
    else:
        yield "The training data came denoised, and new data must be processed in the same way."
    spreads = card.sample.get("spreads", {})
    if volumes := spreads.get("volumes"):
        tr = (
            f", at a median repetition time of {number(spreads['tr']['median'])} s"
            if "tr" in spreads
            else ""
        )
        yield f"The training scans had {range_of(volumes)} volumes{tr}."
    if card.covariates:
        ranges = card.sample.get("covariates", {})
        needed = (f"{n} ({range_of(ranges[n])})" if n in ranges else n for n in card.covariates)
        yield f"It needs each person's {listed(needed)}."


def _elsewhere(card: Card) -> str:
    said = (
        "Its threshold and probabilities may not hold on another scanner or pipeline. Adapt it "
        "there with --reference, from five or more people whose labels are known."
    )
    if card.is_harmonised:
        said += " It uses ComBat, so it predicts nobody at a new site until then."
    sites = [
        f"{site or 'one site'} ({count:,} reference people)"
        for site, count in card.adapted_sites.items()
    ]
    return f"It has been adapted to {listed(sites)}. {said}" if sites else said


def range_of(spread: Spread) -> str:
    lowest, highest = number(spread["lowest"]), number(spread["highest"])
    return lowest if lowest == highest else f"{lowest} to {highest}"
