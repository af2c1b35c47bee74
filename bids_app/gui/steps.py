"""What each step's template needs to know. Nothing here changes a choice."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from bids_app.errors import UserError
from bids_app.evaluation.prediction.overlap import UNCHECKED
from bids_app.gui import finding
from bids_app.gui.choices import Choices
from bids_app.gui.headcount import Headcount
from bids_app.gui.launcher import command_text
from bids_app.gui.problems import Problem, problem_from
from bids_app.gui.result import Result
from bids_app.gui.results import results_in
from bids_app.gui.session import Session
from bids_app.gui.statement import doubts_about, study_in_words
from bids_app.labels.read import ONE_PERSON_PER_FILE, Labels
from bids_app.outputs.tsv import MISSING
from bids_app.records.limits import MAX_CLASSES

Context = dict[str, object]
MOST_VALUES = 2 * MAX_CLASSES  # a column with more is no column of groups
LOG_LINES = 300
STATED_ELSEWHERE = ("estimate", "inherited")  # kinds of the dry run's notes
IN_THE_FILES = ("shifted", "in_training", UNCHECKED)  # kinds of a prediction's warnings


def data(session: Session, _: str) -> Context:
    seen, looking = session.preview()
    simulation, folders = session.simulation, session.folders
    simulating = simulation is not None and simulation.state in ("running", "done")
    scans = Path(session.choices.one("input_dir"))
    is_ours = (
        session.choices["input_dir"]
        and scans in folders
        and (finding.results_folder_of(scans, folders) or finding.is_result(scans))
    )
    has_results = bool(is_ours and finding.results_near(scans, folders))
    problem = None if looking else seen.data_problem
    if problem and problem.field == "input_dir" and not seen.found and (has_results or seen.sets):
        problem = None  # the page offers what the folder does hold
    return {
        "busy": looking or simulating,
        "simulating": simulating,
        "simulation_log": simulation.log if simulation and not simulating else [],
        "has_results": has_results,
        "problem": problem,
    }


def quality(session: Session, _: str) -> Context:
    if not (job := session.quality):
        return {"job": None}
    state = job.state
    pages = {notice.people[0]: Path(notice.text) for notice in job.noted("page")}
    reasons: dict[str, list[str]] = {}
    for notice in job.noted("left_out"):
        reasons.setdefault(notice.people[0], []).append(notice.text)
    people = sorted(pages, key=lambda person: person not in reasons)
    return {
        "job": job,
        "state": state,
        "busy": state == "running",
        "log": job.log[-LOG_LINES:],
        "people": [(person, pages[person], reasons.get(person, [])) for person in people],
        "problem": problem_from(job.error, session.form()) if job.error else None,
    }


def labels(session: Session, _: str) -> Context:
    seen, looking = session.preview()
    groups = session.choices.groups.get(seen.target_key)
    notices = (*seen.labels.reader.source.notices, *seen.labels.notices) if seen.labels else ()
    shown = seen.cells or {"label": seen.bare_column}
    is_number = not seen.training.model.classes if seen.training else session.choices["regress"]
    return {
        "busy": looking,
        "notices": [notice for notice in notices if notice.kind != ONE_PERSON_PER_FILE],
        "header": list(shown),
        "rows": list(zip(*shown.values(), strict=False)),
        "has_groups": seen.levels and not is_number and (len(seen.levels) <= MOST_VALUES or groups),
        "count": seen.labels and Headcount.of(seen.labels, seen.people, ()),
        "problem": None if looking or not seen.found else seen.labels_problem,
    }


def analysis(session: Session, _: str) -> Context:
    return {"busy": session.preview()[1]}


def check(session: Session, _: str) -> Context:
    if not session.choices["input_dir"] or session.choices.are_for_other_scans:
        return {}
    seen, looking = session.preview()
    if looking or session.gap():
        return {"busy": looking, "problem": None if looking else session.gap()}
    form, job = session.form(), session.check()
    context: Context = {
        "busy": job.running,  # read first, so that a finished job's notes are whole
        "command": command_text(form.arguments, session.folders.roots),
        "problem": problem_from(job.error, form) if job.error else None,
    }
    if context["busy"] or job.error:
        return context
    if seen.found and seen.labels:
        usable = next((notice.people for notice in job.noted("cohort")), None)
        count = Headcount.of(seen.labels, seen.people, form["include"], usable)
        tested = next(iter(job.noted("tested")), None)
        context |= {
            "doubts": list(doubts_about(form, seen, count, tested)),
            "is_screened": usable is not None,
            "statement": study_in_words(form, seen, count, tested),
            "listing": _listing(seen.labels),
        }
    return context | {
        "estimates": job.noted("estimate"),
        "warnings": [*job.noted("inherited"), *job.warnings],
        "notes": [notice for notice in job.notes if notice.kind not in STATED_ELSEWHERE],
    }


def run(session: Session, _: str) -> Context:
    if not (job := session.job):
        return {"job": None}
    state = job.state
    return {
        "job": job,
        "state": state,
        "edited": session.form(patience=0) != session.job_form,
        "busy": state == "running",
        "log": job.log[-LOG_LINES:],
        "problem": problem_from(job.error, session.job_form) if job.error else None,
    }


def results(session: Session, chosen: str) -> Context:
    """`chosen` is a result or any folder. Looking at one never changes where a run will write."""
    folders, job = session.folders, session.job
    recent = [path for path in session.memory.recent if path in folders and path.is_dir()]
    own = session.form(patience=0).one("output_dir")
    place = chosen.strip().strip('"') or own or next(map(str, recent), "")
    found: list[Result] = []
    problem = None
    try:
        path = folders.inside(place) if place else None
        found = results_in(path, folders) if path else []
    except (UserError, OSError) as error:
        path, problem = None, Problem(str(error), "results")
    wanted = path if chosen else job and job.result
    around = [r for r in found if wanted and wanted.resolve().is_relative_to(r.folder.resolve())]
    result = next(iter(around or found), None)
    home = path and (finding.results_folder_of(path, folders) or path)
    if home and found:
        session.memory.keep_folder(home)
    # An analysis keeps its warnings in its report. A prediction has only its log.
    just_predicted = job and result and result.model and job.result == result.folder.resolve()
    warnings = job.warnings if job and just_predicted else []
    analyses = [each.options for each in found if not each.model and not each.fault]
    return {
        "home": home,
        "results": found,
        "result": result,
        "recent": [folder for folder in recent if folder != home],
        # Options that every analysis shares do not tell them apart.
        "shared": set.intersection(*({*each.values()} for each in analyses))
        if analyses[1:]
        else (),
        "warnings": [each for each in warnings if each.kind not in IN_THE_FILES],
        "watching": job and job.running and (not result or result.unfinished),
        "problem": problem,
    }


STEPS: dict[str, Callable[[Session, str], Context]] = {
    step.__name__: step for step in (data, quality, labels, analysis, check, run, results)
}


def steps_of(choices: Choices) -> list[str]:
    """Those in the menu. The quality pages are a side trip, and a saved model needs no analysis."""
    unlisted = ("quality", "analysis") if choices.level == "predict" else ("quality",)
    return [name for name in STEPS if name not in unlisted]


def _listing(labels: Labels) -> pd.DataFrame:
    """The scans, with those of their labels that anyone has."""
    table = pd.concat([labels.table, labels.columns], axis="columns")
    table = table.loc[:, ~table.columns.duplicated()].drop(columns="source_id", errors="ignore")
    numbers = table.select_dtypes(float).map("{:.4g}".format, na_action="ignore")
    return (
        table.assign(**numbers).dropna(axis="columns", how="all").astype("string").fillna(MISSING)
    )
