"""Runs the commands as a user would, and reads what they leave."""

import io
import json
import multiprocessing
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_app.cli import simulate as simulator
from bids_app.cli.main import main
from bids_app.simulate.cohort import simulate_cohort

QUICK = ("--folds", 3, "--repeats", 1, "--no-reports")


class Finished(NamedTuple):
    code: int
    printed: str
    log: str


def fbnclass(*arguments, expect=0):
    printed, log = io.StringIO(), io.StringIO()
    with redirect_stdout(printed), redirect_stderr(log):
        code = main([str(argument) for argument in arguments])
    assert code == expect, log.getvalue()
    return Finished(code, printed.getvalue(), log.getvalue())


def refusal(*arguments, code):
    """The one message with which the command stops."""
    log = fbnclass(*arguments, expect=code).log
    assert log.count("Error: ") == 1 and "Traceback" not in log
    return log.partition("Error: ")[2]


def simulate(folder, *options):
    with redirect_stdout(io.StringIO()):
        assert simulator.main([str(folder), *map(str, options)]) == 0
    return folder


def write_series(folder, people=18, regions=12, volumes=90, **options):
    """Bare tables, as BrainNetClass takes them, and a participants.tsv."""
    cohort = simulate_cohort(people, regions=regions, volumes=volumes, **options)
    folder.mkdir(parents=True)
    for person, series in zip(cohort.labels["participant_id"], cohort.series, strict=True):
        np.savetxt(folder / f"{person}.txt", series, "%.6f")
    cohort.labels.drop(columns="session_id").to_csv(
        folder / "participants.tsv", sep="\t", index=False
    )
    return folder


def only(folder, pattern):
    (path,) = folder.glob(pattern)
    return path


def table(path, **options):
    return pd.read_csv(path, sep="\t", keep_default_na=False, na_values=["n/a"], **options)


def result(output, name, **options):
    return table(latest(output, f"group/*/{name}.tsv"), **options)


def sidecar(path):
    return json.loads(path.with_suffix(".json").read_text())


def latest(folder, pattern):
    """The only match that a later run has not superseded."""
    (path,) = (path for path in folder.glob(pattern) if "_superseded-" not in str(path))
    return path


def tables_in(folder):
    """Every table's bytes, by its path within the folder."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.tsv")}


def times(folder, pattern="*"):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern) if path.is_file()}


def start(*arguments, sabotage=None):
    """The command in a process of its own, forked from one that has done the slow imports."""
    context = multiprocessing.get_context("forkserver")
    rooms = ("workflows.participant", "workflows.group", "report.participant", "networks.pairwise")
    context.set_forkserver_preload([f"bids_app.{room}" for room in (*rooms, "signals.extraction")])
    process = context.Process(target=_child, args=([*map(str, arguments)], sabotage))
    process.start()
    return process


def exit_code(process):
    process.join(300)
    return process.exitcode


def _child(arguments, sabotage):
    if sabotage:
        sabotage()
    sys.exit(main(arguments))


def die_at(step):
    """Have this process kill itself at its `step`th change to a file, halfway through a write."""
    steps = count(1)

    def fatal(change):
        def changed(path, *arguments, **options):
            if next(steps) == step:
                if change.__name__ == "write_bytes":
                    change(path, arguments[0][: len(arguments[0]) // 2])
                os.kill(os.getpid(), signal.SIGKILL)
            return change(path, *arguments, **options)

        return changed

    for name in ("write_bytes", "replace", "unlink", "rename"):
        setattr(Path, name, fatal(getattr(Path, name)))
