"""Whether a saved model's ranking and threshold held at the new sites, in words."""

from collections.abc import Iterator
from math import isfinite

from scipy.special import ndtri

from bids_app.records.external import SiteShift
from bids_app.report.findings import SIGNIFICANT, Findings
from bids_app.report.page import Concern
from bids_app.report.rows import ADAPTED
from bids_app.report.words import METRICS, class_name, counted, fixed, listed, percent

# In SDs. Such a shift moves sensitivity and specificity by about 10 points each, in opposite ways.
NOTABLE_SHIFT = 0.3


def as_is(findings: Findings) -> str:
    """The row of the model as it came."""
    return findings.summary["external"]["method"]


def is_adapted(findings: Findings) -> bool:
    return findings.lead.endswith(ADAPTED)


def _stated(findings: Findings, method: str, name: str) -> str:
    return METRICS[name].stated(*findings.score(method, name))


def verdicts(findings: Findings) -> list[str]:
    """The answer, for the report and the terminal."""
    return list(filter(None, [_ranking(findings), _threshold(findings), _adaptation(findings)]))


def _ranking(findings: Findings) -> str:
    """The AUC, or for a number the correlation, since neither depends on the threshold."""
    external = findings.summary["external"]
    unseen = " it had not seen" if external["overlap_checked"] else ""
    tested = counted(external["n_scored"], "participant") + unseen
    if absent := [name for name in findings.classes if not findings.people(name)[0]]:
        return (
            f"The model was tested on {tested}. None belonged to {class_name(absent[0])}, so this "
            "is only a partial test."
        )
    name, chance = ("r", 0) if findings.regress else ("auc", 0.5)
    method = as_is(findings)
    said = f"In {tested}, the model's {METRICS[name].name} was {_stated(findings, method, name)}"
    if own := external.get("cross_validated", {}).get("metrics", {}).get(name):
        said += f", against {METRICS[name].written(own)} in its own study"
    if findings.score(method, name)[1] > chance:
        return f"{said}. So it ranks these people better than chance."
    return f"{said}. There is no evidence that it ranks these people better than chance."


def _threshold(findings: Findings) -> str:
    shifts = findings.summary["external"]["site_shifts"]
    what = "Its level" if findings.regress else "Its threshold"
    failed = shifted_sites(findings)
    if not shifts:
        verdict = "This model has no record of its training scores to judge its threshold by."
    elif failed and len(shifts) == 1:
        verdict = f"{what} did not hold: the scores lie {shift_in_words(findings, failed[0])}."
    elif failed:
        where = listed(
            (f"{each['site'] or 'n/a'} ({shift_in_words(findings, each)})" for each in failed),
            most=4,
        )
        verdict = f"{what} did not hold at {len(failed)} of {len(shifts)} sites: {where}."
    elif all(abs(each["shift"]) < NOTABLE_SHIFT for each in shifts):
        verdict = f"{what} held: the scores lie about where the training people's did."
    else:
        verdict = f"There are too few people to tell whether {what.lower()} held."
    return f"{verdict} {_performance(findings, as_is(findings), 'As it is')}".strip()


def _adaptation(findings: Findings) -> str:
    shifts = findings.summary["external"]["site_shifts"]
    if not is_adapted(findings):
        remedy = "Adapt it with --reference, from five or more people at each site."
        return remedy if shifted_sites(findings) else ""
    people = counted(
        sum(each["n_reference"] for each in shifts), "reference person", "reference people"
    )
    said = _performance(findings, findings.lead, f"Adapted from {people}")
    said = said or f"The model was adapted from {people}."
    if unadapted := [each["site"] or "n/a" for each in shifts if not each["n_reference"]]:
        said += f" That includes {listed(unadapted, most=4)}, to which it was not adapted."
    return said


def shifted_sites(findings: Findings) -> list[SiteShift]:
    """Those whose shift is both notable and, allowing for their number, significant."""
    shifts = findings.summary["external"]["site_shifts"]
    n_tests = len(shifts) * max(len(findings.classes) - 1, 1)
    return [
        each
        for each in shifts
        if abs(each["shift"])
        > max(NOTABLE_SHIFT, -ndtri(SIGNIFICANT / 2 / n_tests) * each["error"])
    ]


def shift_in_words(findings: Findings, shift: SiteShift) -> str:
    size = f"{fixed(abs(shift['shift']), 1)} SD"
    if "towards" in shift:
        towards = findings.called[findings.class_codes.index(shift["towards"])]
        return f"{size} too far towards {towards}"
    return f"{size} too {'high' if shift['shift'] > 0 else 'low'}"


def concerns(findings: Findings) -> Iterator[Concern]:
    if not findings.is_external:
        return
    if not findings.summary["external"]["overlap_checked"]:
        yield Concern(
            "Overlap with the training people could not be checked.",
            "Their record was not beside the model. If any of them is among these people, the "
            "scores are too high.",
        )
    if unadapted := [each for each in shifted_sites(findings) if not each["n_reference"]]:
        sites = [each["site"] for each in unadapted if each["site"]]
        yield Concern(
            f"The model is not calibrated for {listed(sites, most=4) or 'these scans'}.",
            "Its scores are shifted there, so do not rely on its predictions or probabilities "
            "until it is adapted with --reference.",
        )


def _performance(findings: Findings, method: str, opening: str) -> str:
    headline = _stated(findings, method, findings.headline)
    if not isfinite(findings.score(method)[0]):
        accuracy = percent(findings.score(method, "accuracy")[0])
        return f"{opening}, it was right for {accuracy} of these scans." if findings.classes else ""
    said = f"{opening}, its {findings.metric.name} was {headline}"
    if len(findings.classes) != 2:
        return f"{said}."
    sensitivity, specificity = (
        percent(findings.score(method, name)[0], 0) for name in ("sensitivity", "specificity")
    )
    return f"{said}, with a sensitivity of {sensitivity} and a specificity of {specificity}."
