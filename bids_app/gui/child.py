"""The command as the page runs it: `python -m bids_app.gui.child PROGRAM ARGUMENT ...`.

All that the command would show in a terminal goes to the standard error, for people to read.
The standard output carries events for `Job`, as a JSON object on each line:

    {"event": "message", "level": 20, "kind": "estimate", "text": ..., "people": []}
    {"event": "message", "level": 10, "kind": "result", "text": "<folder>", "people": []}
    {"event": "error", "text": ..., "kind": ..., "option": "folds", "column": ...}
    {"event": "progress", "stage": ..., "share": 0.5}

It stops when its standard input closes, which happens on Cancel and, however the server dies,
with the server.
"""

import json
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module

import psutil

from bids_app.parallel import progress
from bids_app.records import notice

SECONDS_TO_TIDY_UP = 2
STDIN, STDOUT, STDERR = 0, 1, 2


def end_descendants(process: psutil.Process) -> None:
    with suppress(psutil.Error):
        for worker in process.children(recursive=True):
            with suppress(psutil.Error):
                worker.terminate()


class _Events(logging.Handler):
    """Sends the command's log records, and its progress, to the server."""

    def __init__(self, channel: int) -> None:
        super().__init__()
        self._channel = channel

    def send(self, event: str, **details: object) -> None:
        # Unbuffered and in one piece, since threads and forked workers share the channel.
        line = json.dumps({"event": event, **details}) + "\n"
        os.write(self._channel, line.encode())

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.ERROR:
            error = getattr(record, "error", None)
            details = {name: getattr(error, name, None) for name in ("kind", "option", "column")}
            self.send("error", text=text, **details)
        else:
            said = getattr(record, "notice", None) or notice.Notice("", text)
            self.send(
                "message", level=record.levelno, kind=said.kind, text=text, people=said.people
            )


def _listen() -> None:
    """Keep the standard output for events, so that nothing printed can be mistaken for one."""
    events = _Events(os.dup(STDOUT))
    os.dup2(STDERR, STDOUT)
    logging.getLogger("bids_app").addHandler(events)
    notice.log.setLevel(logging.DEBUG)  # the level of what is meant only for a front end
    progress.listeners.append(
        lambda stage, share: events.send("progress", stage=stage, share=share)
    )


def _stop_when_input_closes() -> None:
    def wait_and_stop(lifeline: int) -> None:
        os.read(lifeline, 1)
        end_descendants(psutil.Process())
        signal.raise_signal(signal.SIGINT)  # so that half-written files are removed
        time.sleep(SECONDS_TO_TIDY_UP)
        end_descendants(psutil.Process())
        os._exit(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    # On Windows, loading a library blocks while a thread is reading the standard input itself.
    lifeline = os.dup(STDIN)
    os.dup2(os.open(os.devnull, os.O_RDONLY), STDIN)
    threading.Thread(target=wait_and_stop, args=[lifeline], daemon=True).start()


def _run(program: str, arguments: list[str]) -> int:
    _stop_when_input_closes()
    _listen()
    return int(import_module(f"bids_app.cli.{program}").main(arguments))


if __name__ == "__main__":
    sys.exit(_run(sys.argv[1], sys.argv[2:]))
