"""Runs tasks in copies of this process, for work that holds the GIL.

A copy starts in milliseconds, with every library, compiled kernel and argument in place. A fresh
interpreter would spend over a second on its imports.
"""

import io
import logging
import multiprocessing
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

SECONDS_TO_FORK = 0.02

_inherited: list[Callable[[], Any]] = []  # in a copy, the calls that it may be asked to make


def can_fork() -> bool:
    """Not on macOS, whose system libraries forbid it, nor while another thread may hold a lock."""
    busy = any(not each.daemon for each in set(threading.enumerate()) - {threading.main_thread()})
    return sys.platform == "linux" and not (busy or multiprocessing.current_process().daemon)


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
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _start, (calls,))
    interrupted = False
    try:
        yield from pool.map(_call, range(len(calls)), chunksize=size)
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)


def _start(calls: list[Callable[[], Any]]) -> None:
    _inherited[:] = calls
    # A progress bar's thread may have held the terminal's lock, and is not here to release it.
    sys.stdout = sys.stderr = io.StringIO()
    logging.disable()
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
    os._exit(1)


def _call(place: int) -> Any:
    return _inherited[place]()
