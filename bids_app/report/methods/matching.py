"""How the scores were matched on confounds."""

from collections.abc import Iterator

from bids_app.report.findings import Findings
from bids_app.report.matching import confounds
from bids_app.report.methods.references import Bibliography
from bids_app.report.words import listed, value_of

_LOGGED = {"motion": "mean framewise displacement", "length": "the number of volumes"}


def sentences(findings: Findings, cite: Bibliography) -> Iterator[str]:
    if not findings.matched_on:
        return
    if findings.regress:
        yield (
            f"To control for {confounds(findings)}, both the observed and the predicted values "
            "were residualised by linear regression. This gave a partial correlation and a partial "
            "R², whose intervals allow for the degrees of freedom used."
        )
    else:
        generalised = cite("generalised_overlap") if len(findings.classes) > 2 else ""
        n_effective = value_of(findings.row(findings.lead), "n_effective")
        yield (
            f"The classes were balanced on {confounds(findings)} by overlap weights from a "
            f"logistic regression{cite('overlap')}{generalised}, and all metrics were weighted "
            f"(effective sample size {n_effective:,.0f})."
        )
    if logged := [text for name, text in _LOGGED.items() if name in findings.matched_on]:
        yield f"That regression used the logarithm of {listed(logged)}."
    if "stratum" in findings.results.predictions:
        yield (
            "Since some sites lacked a class, the AUC and the chance-corrected balanced accuracy "
            "were computed among sites with the same classes, and then averaged."
        )
    if not findings.is_external:
        yield "Tuning used the same adjustment, estimated from the training set alone."
    yield "Unadjusted (pooled) scores are also reported."
