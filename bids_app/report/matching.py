"""What the scores were matched on, in words."""

from bids_app.report.findings import Findings
from bids_app.report.rows import predictors
from bids_app.report.words import listed, value_of


def confounds(findings: Findings) -> str:
    """Empty if the scores are not matched."""
    names = findings.matched_on
    return listed(predictors(name) if name in ("motion", "length") else name for name in names)


def pooled_score(findings: Findings) -> float:
    return findings.score(findings.lead, f"pooled_{findings.headline}")[0]


def explanation(findings: Findings) -> str:
    """For the answer, and the terminal."""
    if not findings.matched_on:
        return ""
    what = confounds(findings)
    pooled = findings.metric.written(pooled_score(findings))
    unmatched = f"Pooled, as most papers report it, the {findings.metric.name} is {pooled}."
    if findings.regress:
        return (
            f"The score is matched on {what}: it counts only what the networks predict beyond "
            f"that. {unmatched}"
        )
    row = findings.row(findings.lead)
    return (
        f"The score is matched on {what}: scans are weighted to make the classes comparable, "
        f"which leaves an effective sample of {value_of(row, 'n_effective'):,.0f} out of "
        f"{value_of(row, 'n'):,.0f}. {unmatched}"
    )
