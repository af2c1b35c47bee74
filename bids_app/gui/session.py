"""All that the server remembers, and what each button does. Every tab shows this one session."""

import json
import os
import tempfile
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, wait
from functools import partial
from itertools import count
from pathlib import Path

from bids_app.atlases.catalogue import DEFAULT_ATLAS
from bids_app.cli.arguments import read_settings
from bids_app.errors import UserError
from bids_app.gui.fields import FIELDS
from bids_app.gui.folders import Folders
from bids_app.gui.form import ON, Form
from bids_app.gui.job import Job
from bids_app.gui.preview import OF_LABELS, Preview, check_run, look
from bids_app.gui.problems import Problem, problem_from
from bids_app.outputs.analysis import SETTINGS

PATIENCE = 0.4  # seconds that a page waits for a preview, before it shows that one is coming
EXAMPLE, EXAMPLE_PEOPLE = "fbnclass-example", 40


class Session:
    """An action takes the value of its button, and gives the step to go to, if any."""

    def __init__(self, folders: Folders) -> None:
        self.folders, self.form = folders, Form()
        self.set_aside: Form | None = None  # the analysis's form, while a model is being applied
        self.simulation: Job | None = None
        self.dry_run: Job | None = None
        self.job: Job | None = None
        self.job_form = self.form
        self.lock = threading.RLock()
        self.last_seen = Preview()
        self._looking: tuple[Form, Future[Preview]] | None = None
        self._suggested = ""  # the results folder, while the user has chosen none

    def change(self, changes: Mapping[str, Sequence[str]]) -> None:
        before = self.form
        form = before.changed({k: v for k, v in changes.items() if k in FIELDS})
        # These are values of the target's column, and mean nothing in another.
        if any(form[name] != before[name] for name in ("target", "regress", "labels")):
            form = form.changed({k: [] for k in ("classes", "positive_class") if k not in changes})
        if form["input_dir"] and form.one("output_dir") in ("", self._suggested):
            self._suggested = str(self._results_folder(Path(form.one("input_dir"))))
            form = form.changed({"output_dir": [self._suggested]})
        self.form = form

    def preview(self) -> tuple[Preview, bool]:
        """What was last seen, and whether a newer look is still under way."""
        with self.lock:
            self._adopt_example()
            form = self.form.only(OF_LABELS)
            if not form["input_dir"]:
                return Preview(), False
            if self._looking is None or self._looking[0] != form:
                if self._looking and self._looking[0]["input_dir"] != form["input_dir"]:
                    self.last_seen = Preview()
                self._looking = form, _in_background(form, self.folders)
            future = self._looking[1]
        if wait([future], PATIENCE).done:
            self.last_seen = future.result()
        return self.last_seen, not future.done()

    def forget_files(self, step: str) -> None:
        """A page is being loaded, perhaps because the user has mended a file."""
        if self._looking and self._looking[1].done():
            self._looking = self._looking[0], _in_background(self._looking[0], self.folders)
        if step == "check" and self.dry_run and not self.dry_run.running:
            self.dry_run = None

    def check(self) -> Job:
        """The dry run of the form as it stands."""
        with self.lock:
            form = self.form.changed({"reports_only": []})
            arguments = [*form.arguments, "--dry-run"]
            if not (self.dry_run and self.dry_run.arguments == arguments):
                self._drop_dry_run()
                self.dry_run = Job("main", arguments, partial(check_run, form, self.folders))
            return self.dry_run

    def problem(self) -> Problem | None:
        """From the command's own reading of the form, and from any run of this very form."""
        form = self.form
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
        for job in filter(None, [self.job, self.dry_run, self.simulation]):
            job.cancel()

    def do_example(self, _: str) -> None:
        if self.simulation and self.simulation.running:
            return
        names = (f"{EXAMPLE}{f'-{number}' * (number > 1)}" for number in count(1))
        places = (self.folders.writable() / name for name in names)
        folder = next(p for p in places if not os.path.lexists(p) or self._is_example(p))
        if folder.exists():
            self._show_example(str(folder))
        else:
            options = ["--layout=timeseries", f"--participants={EXAMPLE_PEOPLE}"]
            self.simulation = Job("simulate", [str(folder), *options])

    def do_protocol(self, name: str) -> None:
        published = name == "published"
        self.change({"as_published": ON * published, "cv": ["loo"] * published})
        if published:
            self.change({"folds": [], "repeats": []})

    def do_run(self, _: str) -> str:
        if self.form["input_dir"] and not (self.job and self.job.running):
            self._drop_dry_run()
            self.job_form = form = self.form
            self.job = Job("main", form.arguments, partial(check_run, form, self.folders))
        return "run"

    def do_cancel(self, _: str) -> None:
        if self.job:
            self.job.cancel()

    def do_apply(self, model: str) -> str:
        self.set_aside = self.set_aside or self.form
        results = self.form["output_dir"]
        self.form = Form(level="predict").changed({"model": [model], "output_dir": results})
        self._suggested = ""
        return "data"

    def do_leave_model(self, _: str) -> str:
        self.form, self.set_aside = self.set_aside or self.form, None
        return "results"

    def do_load(self, text: str) -> None:
        """The content of a `--config` file, which the browser has read."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, SETTINGS)
            path.write_text(text, encoding="utf-8", errors="replace")
            try:
                settings = read_settings(["in", "out", "group", "--config", str(path)])
            except UserError as error:
                message = str(error).replace(f"--config {path}", "that file")
                raise UserError(message[0].upper() + message[1:]) from error
        if self.form.level == "predict":
            self.do_leave_model("")
        self.form = self.form.adopting(settings)
        # The command leaves the folder in the file aside. So does the page, once it has one.
        if not self.form["input_dir"] and isinstance(its := json.loads(text).get("input_dir"), str):
            self.change({"input_dir": [its]})

    def do_reuse(self, analysis: str) -> str:
        text = self.folders.inside(Path(analysis, SETTINGS)).read_text(encoding="utf-8")
        self.do_leave_model("")
        self._suggested, self.form = "", self.form.changed({"input_dir": []})
        self.do_load(text)
        return "analysis"

    def _is_example(self, folder: Path) -> bool:
        """One that was simulated before, to its end."""
        simulated = folder in self.folders and (folder / "code" / "planted_edges.tsv").is_file()
        return simulated and len(list(folder.rglob("sub-*_timeseries.tsv"))) == EXAMPLE_PEOPLE

    def _adopt_example(self) -> None:
        if self.simulation and self.simulation.state == "done":
            self._show_example(self.simulation.arguments[0])

    def _show_example(self, folder: str) -> None:
        self.simulation, self.set_aside, self.form = None, None, Form()
        self.change({"input_dir": [folder], "atlas": [DEFAULT_ATLAS]})

    def _drop_dry_run(self) -> None:
        if self.dry_run:
            threading.Thread(target=self.dry_run.cancel, daemon=True).start()
        self.dry_run = None

    def _results_folder(self, scans: Path) -> Path:
        """Beside the scans if that is allowed, and else apart from them if at all possible."""
        apart = [root for root in self.folders.roots if not root.is_relative_to(scans)]
        home = self.folders.writable([scans.parent, *apart])
        if home.is_relative_to(scans):
            return scans / "derivatives" / "fbnclass"
        return home / f"{scans.name}-results"


def _in_background(form: Form, folders: Folders) -> Future[Preview]:
    """Not in a pool: the search of a huge folder must hold up neither the next one nor Quit."""
    future: Future[Preview] = Future()

    def work() -> None:
        try:
            future.set_result(look(form, folders))
        except Exception as error:
            failure = f"This folder could not be read ({error!r})."
            future.set_result(Preview(data_problem=Problem(failure, "input_dir")))
            raise

    threading.Thread(target=work, daemon=True).start()
    return future
