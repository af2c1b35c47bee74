"""Whether a method's probabilities can be trusted, in sentences."""

from collections.abc import Iterator
from math import isfinite

import numpy as np

from bids_app.records.arrays import Floats
from bids_app.report.findings import Findings, rows_of
from bids_app.report.words import METRICS, class_name, listed, percent, plain, points, value_of

LEAST_SKILL = 0.05  # the share of guessing's Brier score that useful probabilities save
NOTABLE_ERROR = 0.05  # in a probability; a smaller one is not called a fault, however certain
TOLERABLE_ERROR = 0.1  # probabilities are trusted if the intervals rule out an error this large


def verdict(findings: Findings, method: str) -> str:
    """Empty if the method gave no probabilities."""
    brier, low, high = findings.score(method, "brier")
    if not isfinite(brier) or findings.lacks_a_class:
        return ""
    guessing = brier_of_guessing(findings, method)
    faults = listed(_faults(findings, method))
    if how := _shortfall(findings, method, guessing):
        said = f"The probabilities should not be relied on: they are {how} guessing."
        if faults:
            said += f" They also {faults}."
    elif faults:
        said = f"The probabilities beat guessing, but cannot be taken at face value: they {faults}."
    else:
        said = _without_faults(findings, method)
    written = METRICS["brier"].written
    scores = (
        f"Their Brier score is {written(brier)} (95% CI {written(low)} to {written(high)}), where "
        f"guessing scores {written(guessing)} and lower is better."
    )
    return " ".join(filter(None, [said, scores, _uninformative(findings, method)]))


def brier_of_guessing(findings: Findings, method: str) -> float:
    """That of giving everyone the assumed prevalence, with the scans weighted as in the score."""
    counts = findings.in_order(rows_of(findings.results.confusion, method))
    class_weights = counts.groupby("true", observed=False)["count"].sum()
    priors = _priors(findings)
    squares = np.square(np.eye(len(priors)) - priors)
    errors = squares[:, 1] if len(priors) == 2 else squares.sum(axis=1)
    return float(np.average(errors, weights=class_weights))


def _shortfall(findings: Findings, method: str, guessing: float) -> str:
    """How the probabilities compare with guessing, unless they are usefully better."""
    brier, low, high = findings.score(method, "brier")
    rounding = 1e-9
    if low > guessing + rounding:
        return "worse than"
    # Leaning towards the larger class lowers the Brier score too, without telling anyone apart.
    tells_classes_apart = findings.score(method, "auc")[1] > 0.5
    if not (high < guessing - rounding and tells_classes_apart):
        return "not clearly better than"
    return "barely better than" if brier > (1 - LEAST_SKILL) * guessing else ""


def _priors(findings: Findings) -> Floats:
    if prevalence := findings.summary.get("prevalence"):
        return np.array([1 - prevalence, prevalence])
    return np.full(len(findings.classes), 1 / len(findings.classes))


def _biases(findings: Findings, method: str) -> dict[str, tuple[float, ...]]:
    """By class, the estimate and its bounds. Of two classes, each bias mirrors the other."""
    rows = rows_of(findings.results.classes, method)
    return {
        plain(row["class"]): tuple(
            value_of(row, f"probability_bias{end}") for end in ("", "_low", "_high")
        )
        for _, row in (rows.tail(1) if len(findings.classes) == 2 else rows).iterrows()
    }


def _faults(findings: Findings, method: str) -> Iterator[str]:
    errors = {"the chance of being right": findings.score(method, "overconfidence")}
    for name, bias in _biases(findings, method).items():
        errors[f"the chance of {class_name(name)}"] = (bias[0], bias[1], bias[2])
    for what, (error, low, high) in errors.items():
        if abs(error) >= NOTABLE_ERROR and (low > 0 or high < 0):
            least, most = sorted([abs(low), abs(high)])
            yield (
                f"{'overstate' if error > 0 else 'understate'} {what} by {points(abs(error))} on "
                f"average (95% CI {100 * least:.1f} to {100 * most:.1f})"
            )


def _without_faults(findings: Findings, method: str) -> str:
    errors = [findings.score(method, "overconfidence"), *_biases(findings, method).values()]
    largest = np.abs(errors).max()
    if not isfinite(largest):  # earlier versions did not measure them
        return "The probabilities beat guessing."
    if largest <= TOLERABLE_ERROR:
        return (
            "The probabilities can be taken at face value: they beat guessing, and on average are "
            f"off by at most {points(largest)}."
        )
    return (
        "The probabilities beat guessing and show no clear bias, but treat them as rough: with "
        f"this sample, they could be off by up to {points(largest)} on average."
    )


def _uninformative(findings: Findings, method: str) -> str:
    """A training set that shows no clear effect gives everyone the assumed prevalence."""
    rows = rows_of(findings.results.predictions, method)
    priors = _priors(findings)
    columns = [f"probability_{name}" for name in findings.classes]
    if len(priors) == 2:
        columns, priors = ["probability"], priors[1:]
    is_flat = np.isclose(rows[columns].to_numpy(float), priors, rtol=0, atol=1e-9).all(axis=1)
    if not is_flat.any():
        return ""
    whose = f"{is_flat.sum():,} of the {len(rows):,} scans"
    if findings.summary["repeats"] > 1:
        whose = f"{percent(is_flat.mean(), 0)} of the predictions"
    sites = rows["site"].map(plain)
    if is_flat.all():
        whose = "every scan"
    elif whole_sites := sorted(set(sites[is_flat]) - set(sites[~is_flat])):
        whose += f", including all at {listed(whole_sites, most=6)}"
    return (
        f"For {whose}, the probability is exactly {percent(priors[0])}, because the training data "
        "showed too little evidence of an effect. Those scans were still classified, by their "
        "scores."
    )
