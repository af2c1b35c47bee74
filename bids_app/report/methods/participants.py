"""Who was analysed, who was excluded, and what was missing."""

from collections.abc import Iterator

from bids_app.report.findings import Findings
from bids_app.report.words import counted, listed, number

_EQUALISED = {
    "runs": "only the first {} of the runs were used",
    "volumes": "every scan was truncated to {} volumes",
}


def sentences(findings: Findings) -> Iterator[str]:
    if conditions := findings.summary.get("include"):
        yield f"Inclusion criteria: {listed(conditions)}."
    yield from _exclusions(findings)
    yield from _sample(findings)
    if findings.about.get("labels", {}).get("one_person_per_file"):
        yield "The labels did not say which scans came from the same participant."
    yield from _missing(findings)


def _exclusions(findings: Findings) -> Iterator[str]:
    flow = findings.results.flow
    if flow.empty:
        if lost := findings.people()[1]:
            yield f"We excluded {counted(lost, 'participant')}."
        return
    found, steps = flow.iloc[0], flow.iloc[1:-1]
    alike = found["people"] == found["scans"]

    def size(people: float, scans: float) -> str:
        who = counted(people, "participant")
        return who if alike else f"{who} ({counted(scans, 'scan')})"

    if steps.empty:
        yield "No participant with data was excluded."
        return
    lost = steps["people"].sum()
    reasons = "; ".join(
        f"{_lower(reason)} (n = {people:,}" + f", {counted(scans, 'scan')}" * (not alike) + ")"
        for reason, people, scans in steps[["reason", "people", "scans"]].to_numpy()
    )
    yield (
        f"Of {size(found['people'], found['scans'])} with data, "
        f"{lost if alike else size(lost, steps['scans'].sum())} "
        f"{'was' if lost == 1 else 'were'} excluded: {reasons}."
    )


def _lower(reason: str) -> str:
    """As part of a sentence. A name in capitals stays as it is."""
    return reason[0].lower() + reason[1:] if reason[1:2].islower() or reason[1:2] == " " else reason


def _sample(findings: Findings) -> Iterator[str]:
    samples, summary = findings.samples, findings.summary
    scans, people = summary["n_samples"], summary["n_participants"]
    yield f"The analysis included {findings.sample_size}."
    true = samples["true"]
    if findings.regress:
        yield (
            f"The outcome was {findings.target} (mean {number(true.mean())}, SD "
            f"{number(true.std())}, range {number(true.min())} to {number(true.max())})."
        )
        return
    sizes = [
        f"{called} (n = {findings.people(name)[0]:,}"
        + f"; {counted((true == name).sum(), 'scan')}" * (scans != people)
        + ")"
        for name, called in zip(findings.classes, findings.called, strict=True)
    ]
    positive = f"; the positive class was {findings.classes[-1]}" * (len(sizes) == 2)
    yield f"The outcome was {findings.target}: {listed(sizes, 'or')}{positive}."


def _missing(findings: Findings) -> Iterator[str]:
    if dropped := len(findings.summary["dropped_regions"]):
        verb = "was" if dropped == 1 else "were"
        yield f"{counted(dropped, 'region')} missing from many scans {verb} excluded for everyone."
    if lacking := int((findings.results.quality["missing_regions"] > 0).sum()):
        value = "the training scans' mean" if findings.screened else "zero"
        yield (
            f"One or more regions were missing from {counted(lacking, 'scan')}; their edges were "
            f"set to {value}."
        )
    for amount, count in findings.summary.get("equalised", {}).items():
        done = _EQUALISED[amount].format(count)
        yield f"Because the amount of data was associated with the outcome, {done}."
