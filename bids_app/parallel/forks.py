"""Runs tasks in copies of this process, for work that holds the GIL.

A copy starts in milliseconds, with every library, compiled kernel and argument in place. A fresh
interpreter would spend over a second on its imports.
"""

import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")

SECONDS_TO_FORK, SECONDS_TO_TIDY_UP = 0.02, 0.2

_inherited: list[Callable[[], Any]] = []  # in a copy, the calls that it may be asked to make


def can_fork() -> bool:
    """Not on macOS, whose system libraries forbid it, nor while another thread may hold a lock."""
    busy = any(not each.daemon for each in set(threading.enumerate()) - {threading.main_thread()})
    if sys.platform != "linux" or busy or multiprocessing.current_process().daemon:
        return False
    with suppress(OSError):  # a container may have no /dev/shm
        return bool(multiprocessing.get_context("fork").Lock())
    return False


def on_forks(cores: int, calls: deque[Callable[[], Result]]) -> Iterator[Result]:
    """The first calls are made here. They load what all need, and show what forks are worth."""
    deadline, each = time.monotonic() + SECONDS_TO_FORK, 0.0
    while calls:
        # n forks take n * SECONDS_TO_FORK + work / n, which is least at this n.
        count = min(cores, len(calls), int((each * len(calls) / SECONDS_TO_FORK) ** 0.5))
        if count > 1 and time.monotonic() > deadline:
            yield from _shared_out(count, list(calls), int(SECONDS_TO_FORK / each) + 1)
            return
        started, result = time.monotonic(), calls.popleft()()
        each = time.monotonic() - started
        yield result


def _shared_out(count: int, calls: list[Callable[[], Result]], size: int) -> Iterator[Result]:
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _inherit, (calls,))
    interrupted = False
    try:
        # The pool would unpickle in a thread of its own, whose memory this one could never reuse.
        yield from map(pickle.loads, pool.map(_call, range(len(calls)), chunksize=size))
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def _inherit(calls: list[Callable[[], Any]]) -> None:
    _inherited[:] = calls
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent's is the one message
    # A progress bar's thread may have held the streams' locks, and is not here to release them.
    sys.stdout = sys.stderr = open(2, "w", errors="replace", closefd=False)  # noqa: SIM115
    logging.disable()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    signal.raise_signal(signal.SIGINT)  # so that half-written files are removed
    time.sleep(SECONDS_TO_TIDY_UP)
    os._exit(1)


def _call(place: int) -> bytes:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # so that a task tidies up
    try:
        return pickle.dumps(_inherited[place]())
    finally:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
