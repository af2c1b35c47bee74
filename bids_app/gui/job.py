"""One command in a child process. It belongs to the server, so it outlives any tab."""

import json
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import psutil

from bids_app.errors import DataError, UserError
from bids_app.gui.child import SECONDS_TO_TIDY_UP, end_descendants
from bids_app.records.notice import Notice

State = Literal["running", "done", "failed", "cancelled"]
CRASHED = "fbnclass stopped unexpectedly, perhaps for lack of memory. The log may say more."


class Job:
    """`program` is a module of `cli`. `permit` is called first, and may refuse by raising."""

    def __init__(
        self, program: str, arguments: Sequence[str], permit: Callable[[], object] = object
    ) -> None:
        self.arguments = list(arguments)
        self.state: State = "running"
        self.log: list[str] = []  # what a terminal would show
        self.notes: list[Notice] = []
        self.warnings: list[Notice] = []
        self.stages: dict[str, float] = {}  # the share of each that is done
        self.error: Exception | None = None
        self._started = time.monotonic()
        self._ended: float | None = None
        self._process: subprocess.Popen[str] | None = None
        self._cancelled = False
        self._launching = threading.Lock()
        self._thread = threading.Thread(target=self._follow, args=[program, permit], daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self.state == "running"

    @property
    def seconds(self) -> float:
        return (self._ended or time.monotonic()) - self._started

    @property
    def result(self) -> Path | None:
        """The folder of the analysis or predictions."""
        return next((Path(notice.text) for notice in self.noted("result")), None)

    def noted(self, kind: str) -> list[Notice]:
        return [notice for notice in self.notes if notice.kind == kind]

    def cancel(self) -> None:
        """Returns once the process has gone."""
        with self._launching:
            self._cancelled = self.running
        if not self._cancelled:
            return
        if process := self._process:
            assert process.stdin
            process.stdin.close()
            try:
                process.wait(SECONDS_TO_TIDY_UP + 1)
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    end_descendants(psutil.Process(process.pid))
                process.kill()
                process.wait()
        self._thread.join(SECONDS_TO_TIDY_UP)  # it may have finished just before
        if self.running:
            self._end("cancelled")

    def _follow(self, program: str, permit: Callable[[], object]) -> None:
        finished = False
        try:
            permit()
            finished = self._run(program)
        except (UserError, OSError) as error:
            self.error = error
        finally:
            if finished:
                self._end("done")
            elif self._cancelled:
                self._end("cancelled")
            else:
                self.error = self.error or UserError(CRASHED)
                self._end("failed")

    def _run(self, program: str) -> bool:
        with self._launching:
            if self._cancelled:
                return False
            self._process = process = subprocess.Popen(
                # -P: a Python file in the current folder must not stand in for a library.
                [sys.executable, "-P", "-u", "-m", "bids_app.gui.child", program, *self.arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
                start_new_session=True,
            )
        assert process.stdout and process.stderr
        log_reader = threading.Thread(target=self._read_log, args=[process.stderr], daemon=True)
        with process:
            log_reader.start()
            for line in process.stdout:
                with suppress(json.JSONDecodeError):  # a child that is killed may stop mid-line
                    self._record(json.loads(line))
            log_reader.join()
            exit_code = process.wait()
        # A job that left out a damaged scan has this exit code, and results too.
        return exit_code == 0 or (exit_code == DataError.exit_code and self.error is None)

    def _read_log(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.log.append(line.removesuffix("\n"))

    def _record(self, event: dict[str, Any]) -> None:
        """The events are listed in `child`."""
        match event:
            case {"event": "message", "level": level, "kind": kind, "text": text, "people": people}:
                notices = self.warnings if level == logging.WARNING else self.notes
                notices.append(Notice(kind, text, people=tuple(people)))
            case {"event": "error", "text": text, "kind": kind, "option": option, "column": column}:
                if not self._cancelled:  # the command reports being interrupted as an error
                    self.error = UserError(text, kind=kind, option=option, column=column)
            case {"event": "progress", "stage": stage, "share": share}:
                self.stages = self.stages | {stage: share}  # a page may be reading the old one

    def _end(self, state: State) -> None:
        self._ended = self._ended or time.monotonic()
        self.state = state
