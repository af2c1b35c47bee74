"""What each step's template needs to know. Nothing here changes the form."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from bids_app.errors import UsageError, UserError
from bids_app.formats.tables import same_value
from bids_app.gui.form import Form
from bids_app.gui.problems import Problem, problem_from
from bids_app.gui.results import Result, results_in
from bids_app.gui.session import Session
from bids_app.labels.classes import name_classes
from bids_app.labels.read import ONE_PERSON_PER_FILE, Labels
from bids_app.outputs.tsv import MISSING
from bids_app.records.limits import MAX_CLASSES

Context = dict[str, object]
MOST_VALUES = 2 * MAX_CLASSES  # a column with more is no column of groups
LOG_LINES = 300


def data(session: Session, _: str) -> Context:
    seen, looking = session.preview()
    simulation = session.simulation
    simulating = simulation is not None and simulation.state in ("running", "done")
    return {
        "seen": seen,
        "busy": looking or simulating,
        "simulating": simulating,
        "simulation_log": simulation.log if simulation and not simulating else [],
        "problem": None if looking else seen.data_problem,
    }


def labels(session: Session, _: str) -> Context:
    seen, looking = session.preview()
    counts = seen.counts if len(seen.counts) <= MOST_VALUES else {}
    notices = (*seen.labels.reader.source.notices, *seen.labels.notices) if seen.labels else ()
    shown = seen.columns or {"label": seen.bare_column}
    return {
        "seen": seen,
        "busy": looking,
        "notices": [notice.text for notice in notices if notice.kind != ONE_PERSON_PER_FILE],
        "header": list(shown),
        "rows": list(zip(*shown.values(), strict=False)),
        "groups": _groups(counts, session.form["classes"]),
        "problem": None if looking or not seen.found else seen.labels_problem,
    }


def analysis(session: Session, _: str) -> Context:
    seen, looking = session.preview()
    return {"seen": seen, "busy": looking}


def check(session: Session, _: str) -> Context:
    if not session.form["input_dir"]:
        return {}
    job = session.check()
    seen, looking = session.preview()
    return {
        "seen": seen,
        "busy": job.running or looking,  # read first, so that a finished job's notes are whole
        "estimate": job.estimate,
        "warnings": job.warnings,
        "notes": job.notes,
        "listing": _listing(seen.labels) if seen.labels else None,
        "problem": problem_from(job.error, session.form) if job.error else None,
    }


def run(session: Session, _: str) -> Context:
    if not (job := session.job):
        return {"job": None}
    state = job.state
    return {
        "job": job,
        "state": state,
        "edited": session.form != session.job_form,
        "seen": session.last_seen,
        "busy": state == "running",
        "log": job.log[-LOG_LINES:],
        "problem": problem_from(job.error, session.job_form) if job.error else None,
    }


def results(session: Session, chosen: str) -> Context:
    found: list[Result] = []
    problem = None
    if folder := session.form.one("output_dir"):
        try:
            found = results_in(Path(folder), session.folders)
        except (UserError, OSError) as error:
            problem = Problem(str(error), "output_dir")
    wanted = Path(chosen) if chosen else session.job.result if session.job else None
    shown = [each for each in found if wanted and each.folder.parts[-2:] == wanted.parts[-2:]]
    result, job = next(iter(shown or found), None), session.job
    # An analysis keeps its warnings in its report. A prediction has only its log.
    just_predicted = job and result and result.table and job.result == result.folder.resolve()
    warnings = job.warnings if job and just_predicted else []
    return {"results": found, "result": result, "warnings": warnings, "problem": problem}


STEPS: dict[str, Callable[[Session, str], Context]] = {
    step.__name__: step for step in (data, labels, analysis, check, run, results)
}


def steps_of(form: Form) -> list[str]:
    """A saved model has settled the analysis."""
    return [name for name in STEPS if name != "analysis" or form.level == "group"]


def _listing(labels: Labels) -> pd.DataFrame:
    """The scans, with those of their labels that anyone has."""
    table = pd.concat([labels.table, labels.columns], axis="columns")
    table = table.loc[:, ~table.columns.duplicated()]
    return table.dropna(axis="columns", how="all").astype("string").fillna(MISSING)


def _groups(counts: Mapping[str, int], typed: Sequence[str]) -> list[tuple[str, int, str | None]]:
    """Each value of the target, its count, and its class; None where it is left out."""
    names: Mapping[str, str] = {same_value(value): value for value in counts}
    if typed:
        with suppress(UserError):  # the preview has this error
            names = name_classes(list(counts), typed, "")
    return [(value, count, names.get(same_value(value))) for value, count in counts.items()]


def classes_of(posted: Mapping[str, Sequence[str]], form: Form) -> dict[str, list[str]]:
    """The table of groups, as options. Untouched, it needs no `--classes`.

    Examples
    --------
    >>> table = {"value": ["0", "1", "2"], "name": ["", "ill", "ill"], "keep": ["0", "1", "2"]}
    >>> classes_of(table, Form({"positive_class": ["1"]}))
    {'classes': ['0', 'ill=1,2'], 'positive_class': ['ill']}
    """
    values = list(posted.get("value", ()))
    pairs = zip(values, posted.get("name", ()), strict=False)
    names = {v: name.strip() or v for v, name in pairs if v in posted.get("keep", ())}
    words = []
    for name in dict.fromkeys(names.values()):
        members = [value for value in names if names[value] == name]
        if members != [name] and "=" in name:
            raise UsageError(f"A group cannot be called {name}: choose a name without '='.")
        words.append(name if members == [name] else f"{name}={','.join(members)}")
    if values and not words:
        raise UsageError("Keep at least two groups ticked.")
    positive = [names.get(name, name) for name in form["positive_class"]]
    return {
        "classes": [] if words == values else words,
        "positive_class": [name for name in positive if name in names.values()],
    }
