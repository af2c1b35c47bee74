"""All that the server holds, and what each button does. Every tab shows this one session."""

import json
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bids_app.atlases.catalogue import DEFAULT_ATLAS
from bids_app.cli.arguments import read_settings
from bids_app.errors import UserError
from bids_app.gui import finding
from bids_app.gui.choices import Choices
from bids_app.gui.fields import FIELDS, ON
from bids_app.gui.folders import Folders
from bids_app.gui.form import FOLDERS, Form
from bids_app.gui.groups import Groups, Row
from bids_app.gui.job import Job
from bids_app.gui.memory import Memory
from bids_app.gui.preview import OF_LABELS, Look, Preview
from bids_app.gui.problems import Problem, problem_from
from bids_app.gui.reach import check_run
from bids_app.gui.rules import SIGNS, Rule
from bids_app.labels.options import MATCHING_OPTIONS
from bids_app.outputs.analysis import SETTINGS
from bids_app.workflows.settings import DEFAULTS, PROCESSING

PATIENCE = 0.4  # seconds that a page waits for a preview, before it shows that one is coming
EXAMPLE, EXAMPLE_PEOPLE = "fbnclass-example", 40
FEW_VALUES = 12  # a column of numbers with more is compared with a limit
OF_QUALITY = (*DEFAULTS.options(PROCESSING), *MATCHING_OPTIONS, "keep_faulty", "nprocs", "mem_mb")

Posted = Mapping[str, Sequence[str]]  # the inputs of one field, by name


class Replacement(NamedTuple):
    """All the choices were replaced at once. It can be undone until the next edit."""

    message: str
    before: list[Choices]


class Session:
    """An action takes the value of its button, and gives the step to go to, if any."""

    def __init__(self, folders: Folders) -> None:
        self.folders = folders
        self.memory = Memory(folders)
        self.replacement: Replacement | None = None
        self.simulation: Job | None = None
        self.dry_run: Job | None = None
        self.quality: Job | None = None
        self.job: Job | None = None
        self.job_form = Form()
        self.lock = threading.RLock()
        self.last_seen = Preview()
        self._looking: tuple[tuple[Form, Groups], Future[Preview]] | None = None
        if self.choices["input_dir"]:
            message = "These are your choices from last time."
            self.replacement = Replacement(message, [])

    @property
    def choices(self) -> Choices:
        return self.memory.forms[0]

    @property
    def results_folder(self) -> str:
        """The default one: beside the scans if that is allowed, and else apart from them."""
        if not self.choices["input_dir"]:
            return ""
        scans = Path(self.choices.one("input_dir"))
        apart = [root for root in self.folders.roots if not root.is_relative_to(scans)]
        home = self.folders.writable([scans.parent, *apart])
        if scans.is_file():
            return str(home / f"{scans.stem}-results")
        if home.is_relative_to(scans):
            return str(scans / "derivatives" / "fbnclass")
        return str(home / f"{scans.name}-results")

    def form(self, patience: float | None = None) -> Form:
        """The command that the choices stand for. It rests on the table, so it waits for that."""
        seen, _ = self.preview(patience)
        return self.choices.form(seen.levels, self.results_folder).spelt_alike()

    def change(self, changes: Posted) -> None:
        self._choose(self.choices.changed(changes))

    def edit_rule(self, posted: Posted) -> None:
        one = {name: "".join(texts[:1]) for name, texts in posted.items()}
        name, place, sign = (one.get(key, "") for key in ("field", "place", "sign"))
        if _takes_rules(name) and place.isdecimal() and sign in SIGNS:
            limit, values = one.get("limit", "").strip(), list(posted.get("values", ()))
            rule = Rule(one.get("column", ""), sign, values, limit, "is_on" in posted)
            self._choose(self.choices.with_rule(name, int(place), rule))

    def edit_groups(self, posted: Posted) -> None:
        kept = posted.get("keep", ())
        rows = []
        for value, name in zip(posted.get("value", ()), posted.get("name", ()), strict=False):
            # A model's groups are picked from a list, in which no name means none of them.
            is_kept = value in kept if self.choices.level == "group" else bool(name)
            rows.append(Row(value, 0, name.strip(), is_kept))
        target, positive = ("".join(posted.get(key, ())) for key in ("target_key", "positive"))
        groups = self.choices.groups.get(target, Groups()).edited(rows, positive)
        self._choose(self.choices.with_groups(target, groups))

    def preview(self, patience: float | None = PATIENCE) -> tuple[Preview, bool]:
        """What was last seen, and whether a newer look is still under way."""
        with self.lock:
            self._adopt_example()
            choices = self.choices
            if not choices["input_dir"]:
                return Preview(), False
            subject = choices.form().only(OF_LABELS), choices.groups_of_target
            if self._looking is None or self._looking[0] != subject:
                if self._looking and self._looking[0][0].only(()) != subject[0].only(()):
                    self.last_seen = Preview()
                look = Look(choices, self.results_folder, self.folders)
                self._looking = subject, _in_background(look)
            future = self._looking[1]
        if is_done := bool(wait([future], patience).done):
            self.last_seen = future.result()
        return self.last_seen, not is_done

    def forget_files(self, step: str) -> None:
        """A page is being loaded, perhaps because the user has mended a file."""
        with self.lock:
            if self._looking and self._looking[1].done():
                look = Look(self.choices, self.results_folder, self.folders)
                self._looking = self._looking[0], _in_background(look)
            if step == "check" and self.dry_run and not self.dry_run.running:
                self.dry_run = None

    def check(self) -> Job:
        """The dry run of the choices as they stand."""
        with self.lock:
            form = self.form().changed({"reports_only": []})
            arguments = [*form.arguments, "--dry-run"]
            if not (self.dry_run and self.dry_run.arguments == arguments):
                self._drop_dry_run()
                self.dry_run = Job("main", arguments, partial(check_run, form, self.folders))
            return self.dry_run

    def gap(self) -> Problem | None:
        """The first choice that is half made."""
        gaps = self.choices.gaps(self.last_seen.levels)
        return next((Problem(str(gap), gap.option) for gap in gaps), None)

    def problem(self) -> Problem | None:
        """From the command's own reading of the form, and from any run of this very form."""
        form = self.form(patience=0)
        if not form["input_dir"]:
            return None
        try:
            form.settings()
        except UserError as error:
            return problem_from(error, form)
        same_form = (form.arguments, [*form.arguments, "--dry-run"])
        for job in (self.job, self.dry_run):
            if job and job.error and job.arguments in same_form:
                return problem_from(job.error, form)
        return None

    def close(self) -> None:
        for job in filter(None, [self.job, self.dry_run, self.quality, self.simulation]):
            job.cancel()

    def do_example(self, _: str) -> None:
        if self.simulation and self.simulation.running:
            return
        names = (EXAMPLE if number == 1 else f"{EXAMPLE}-{number}" for number in count(1))
        places = (self.folders.writable() / name for name in names)
        folder = next(p for p in places if not os.path.lexists(p) or self._is_example(p))
        if folder.exists():
            self._show_example(str(folder))
        else:
            options = ["--layout=timeseries", f"--participants={EXAMPLE_PEOPLE}"]
            self.simulation = Job("simulate", [str(folder), *options])

    def do_protocol(self, name: str) -> None:
        self.change({"as_published": ON if name == "published" else []})

    def do_add_rule(self, field_and_column: str) -> None:
        name, _, column = field_and_column.partition(" ")
        if _takes_rules(name) and (known := self.last_seen.columns.get(column)):
            is_measure = known.is_numeric and len(known.counts) > FEW_VALUES
            rule = Rule(column, "<" if is_measure else "=", [])
            place = len(self.choices.rules.get(name, ())) if FIELDS[name].count is None else 0
            self._choose(self.choices.with_rule(name, place, rule))

    def do_remove_rule(self, field_and_place: str) -> None:
        name, _, place = field_and_place.partition(" ")
        if _takes_rules(name) and place.isdecimal():
            self._choose(self.choices.with_rule(name, int(place), None))

    def do_keep_choices(self, table: str) -> None:
        """For other scans than they were made for; with "own", with those scans' own table."""
        self._choose(self.choices.changed({"labels": []} if table == "own" else {}).confirmed())

    def do_new_study(self, scans: str) -> str:
        """Given scans, it keeps them and any model that is being applied."""
        fresh = Choices()
        if scans:
            kept = ("model", "output_dir") if self.choices.level == "predict" else ()
            changes = {"input_dir": [scans], **{name: self.choices[name] for name in kept}}
            fresh = Choices(self.choices.level).changed(changes)
        self._replace(fresh, "This is a new study. Earlier results stay in their folders.")
        if not scans:
            self.memory.keep_forms([fresh, Choices("predict")])
        return "data"

    def do_undo(self, _: str) -> None:
        if self.replacement and self.replacement.before:
            self.memory.keep_forms(self.replacement.before)
        self.replacement = None

    def do_run(self, _: str) -> str:
        if not self.choices["input_dir"] or (self.job and self.job.running):
            return "run"
        form = self.form()
        if self.choices.are_for_other_scans or self.gap():
            return "check"
        self._drop_dry_run()
        self.job_form = form
        self.job = Job("main", form.arguments, partial(check_run, form, self.folders))
        self.memory.keep_folder(Path(form.one("output_dir")))
        return "run"

    def do_cancel(self, which: str) -> None:
        if job := self.quality if which == "quality" else self.job:
            job.cancel()

    def do_quality(self, _: str) -> str:
        """The series that it saves serve the analysis too, but its options are not passed on."""
        if self.choices.level != "group" or self.choices.are_for_other_scans:
            return "data"
        self.do_cancel("quality")
        form = replace(self.form().only(OF_QUALITY), level="participant")
        arguments = [*form.arguments, "--trial-run"]
        self.quality = Job("main", arguments, partial(check_run, form, self.folders))
        return "quality"

    def do_apply(self, model: str) -> str:
        self._show_level("predict")
        if model:
            results = finding.results_folder_of(Path(model), self.folders)
            self.change({"model": [model], "output_dir": [str(results or "")]})
        return "data"

    def do_leave_model(self, _: str) -> str:
        self._show_level("group")
        return "results" if self.choices["input_dir"] else "data"

    def do_load(self, text: str) -> None:
        """The content of a `--config` file, which the browser has read."""
        choices = _read_choices(text)
        message = f"The settings were loaded, with their scans: {choices.one('input_dir')}."
        if not choices["input_dir"]:
            message = "The settings were loaded. They name no scans, so the folders are as before."
            training = next(each for each in self.memory.forms if each.level == "group")
            choices = choices.changed({name: training[name] for name in FOLDERS}).confirmed()
        self._replace(choices, message)

    def do_reuse(self, analysis: str) -> str:
        folder = self.folders.inside(analysis)
        text = self.folders.inside(folder / SETTINGS).read_text(encoding="utf-8")
        results = finding.results_folder_of(folder, self.folders)
        choices = _read_choices(text).changed({"output_dir": [str(results or "")]})
        name = finding.name_of(folder) or "the analysis that you were looking at"
        self._replace(choices, f"These are the settings of {name}.")
        return "analysis"

    def do_finish(self, analysis: str) -> str:
        """Draw the report of an analysis that was cut off."""
        folder = self.folders.inside(analysis)
        if not (self.job and self.job.running):
            results = str(folder.parents[1])
            values = {"output_dir": [results], "analysis_name": [folder.name], "reports_only": ON}
            # The command insists on an input folder, though it reads none for this.
            self.job_form = form = Form({"input_dir": [str(Path(results, "unused"))], **values})
            self.job = Job("main", form.arguments, partial(self.folders.check_whole, results))
        return "run"

    def do_name(self, folder_and_name: str) -> None:
        folder, _, name = folder_and_name.rpartition("\n")
        finding.rename(self.folders.inside(folder), name)

    def _choose(self, choices: Choices) -> None:
        self.replacement = None
        self.memory.keep_forms([choices, self.memory.forms[1]])

    def _show_level(self, level: str) -> None:
        """An analysis and the applying of a model each keep their own choices."""
        self.replacement = None
        self.memory.keep_forms(sorted(self.memory.forms, key=lambda each: each.level != level))

    def _replace(self, choices: Choices, message: str) -> None:
        before = self.memory.forms
        self._show_level(choices.level)
        self._choose(choices)
        self.replacement = Replacement(message, before)

    def _is_example(self, folder: Path) -> bool:
        """One that was simulated before, to its end."""
        simulated = folder in self.folders and (folder / "code" / "planted_edges.tsv").is_file()
        return simulated and len(list(folder.rglob("sub-*_timeseries.tsv"))) == EXAMPLE_PEOPLE

    def _adopt_example(self) -> None:
        if self.simulation and self.simulation.state == "done":
            self._show_example(self.simulation.arguments[0])

    def _show_example(self, folder: str) -> None:
        self.simulation = None
        choices = Choices().changed({"input_dir": [folder], "atlas": [DEFAULT_ATLAS]})
        self._replace(choices, "This is the example.")

    def _drop_dry_run(self) -> None:
        if self.dry_run:
            threading.Thread(target=self.dry_run.cancel, daemon=True).start()
        self.dry_run = None


def _takes_rules(name: str) -> bool:
    return name in FIELDS and FIELDS[name].kind == "rules"


def _read_choices(text: str) -> Choices:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, SETTINGS)
        path.write_text(text, encoding="utf-8", errors="replace")
        try:
            settings = read_settings(["in", "out", "group", "--config", str(path)])
        except UserError as error:
            message = str(error).replace(f"--config {path}", "that file")
            raise UserError(message[0].upper() + message[1:]) from error
    # The command leaves the folders in the file aside, since it is always given its own.
    content = json.loads(text.removeprefix("\N{BYTE ORDER MARK}"))
    folders = {name: [content[name]] for name in FOLDERS if isinstance(content.get(name), str)}
    return Choices.of(Form.of(settings)).changed(folders).confirmed()


def _in_background(look: Look) -> Future[Preview]:
    """Not in a pool: the search of a huge folder must hold up neither the next one nor Quit."""
    future: Future[Preview] = Future()

    def work() -> None:
        try:
            future.set_result(look.take())
        except Exception as error:
            failure = f"This folder could not be read ({error!r})."
            future.set_result(Preview(data_problem=Problem(failure, "input_dir")))
            raise

    threading.Thread(target=work, daemon=True).start()
    return future
