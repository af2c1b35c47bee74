"""How a saved model was tested on new people."""

from collections.abc import Iterator

from bids_app.report import transfer
from bids_app.report.findings import Findings
from bids_app.report.words import counted


def sentences(findings: Findings) -> Iterator[str]:
    summary, external = findings.summary, findings.summary["external"]
    yield (
        f"The {external['method']} model, trained on "
        f"{counted(external['n_training'], 'participant')}, was applied to each new scan without "
        "refitting or recalibration."
    )
    if transfer.is_adapted(findings):
        n_reference = sum(site["n_reference"] for site in external["site_shifts"])
        yield (
            f"It was then adapted to each site from local reference participants (n = "
            f"{n_reference:,}): their mean difference from the held-out scores of training "
            "participants with the same label was subtracted from the site's scores. Each "
            "reference participant was scored with the adaptation from the others."
        )
    relatives = f", as were their relatives (n = {n:,})" if (n := external["n_related"]) else ""
    if external["overlap_checked"]:
        yield (
            "Participants who had been in the training set were identified from their scans and "
            f"excluded (n = {external['n_in_training']:,}){relatives}."
        )
    else:
        yield "Overlap with the training sample could not be checked."
    units = "groups of related scans" if "groups" in summary else "participants"
    yield (
        f"The metrics are based on {counted(external['n_scored'], 'participant')}, with 95% "
        f"confidence intervals from a bootstrap over {units}."
    )
    if len(findings.results.calibration):
        prevalence = summary.get("prevalence")
        assumed = f"a prevalence of {prevalence:g}" if prevalence else "equally common classes"
        yield f"Probabilities assume {assumed}."
