"""How a saved model was tested on new people."""

from collections.abc import Iterator

from bids_app.report.findings import Findings
from bids_app.report.words import counted


def sentences(findings: Findings) -> Iterator[str]:
    summary, external = findings.summary, findings.summary["external"]
    yield (
        f"The {external['method']} model, trained on "
        f"{counted(external['n_training'], 'participant')}, was applied to each new scan without "
        "refitting or recalibration."
    )
    relatives = f", as were their relatives (n = {n:,})" if (n := external["n_related"]) else ""
    yield (
        "Participants who had been in the training set were identified from their scans and "
        f"excluded (n = {external['n_in_training']:,}){relatives}."
    )
    units = "groups of related scans" if "groups" in summary else "participants"
    yield (
        f"The metrics are based on {counted(external['n_scored'], 'participant')}, with 95% "
        f"confidence intervals from a bootstrap over {units}."
    )
    if len(findings.results.calibration):
        prevalence = summary.get("prevalence")
        assumed = f"a prevalence of {prevalence:g}" if prevalence else "equally common classes"
        yield f"Probabilities assume {assumed}."
