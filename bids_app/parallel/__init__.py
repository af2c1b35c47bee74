"""Spreads pure functions over cores or a cluster.

Callers cut their work into tasks that do not depend on the number of workers, and BLAS keeps to
one thread, so results are the same however they are run.
"""

import ctypes
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from itertools import chain, islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from threadpoolctl import threadpool_limits

from bids_app.errors import UsageError
from bids_app.parallel.forks import can_fork, on_forks

if TYPE_CHECKING:
    from bids_app.parallel.cluster import Cluster

Result = TypeVar("Result")
Task = tuple[object, ...]

TASKS_AHEAD = 4  # for each thread: enough to ride out a slow task, few enough to bound memory
SECONDS_BEFORE_SHIPPING = 0.1  # about what a round trip to a cluster costs


@dataclass
class _Pool:
    cores: int
    threads: ThreadPoolExecutor  # one for the run: joblib would start and poll one for each step
    cluster: "Cluster | None"

    def ready_to_fork(self) -> bool:
        if self.cores == 1 or self.cluster:
            return False
        self.threads.shutdown()  # a copy would have none of them, but any lock that they held
        self.threads = ThreadPoolExecutor(self.cores)
        return can_fork()


class _Current(threading.local):
    """Only the thread that set it up has a pool, so a task that spreads more does it in place."""

    pool: _Pool | None = None


_current = _Current()


@contextmanager
def workers(
    count: int, scheduler: str | None = None, folders: Sequence[Path] = ()
) -> Iterator[None]:
    """Spread the work that is done inside this context. Results do not depend on it.

    Parameters
    ----------
    count : int
        Local cores; -1 for all that this process may use.
    scheduler : str, optional
        The address of a Dask cluster, for the long steps.
    folders : sequence of Path
        What the cluster's workers must be able to see.

    Examples
    --------
    >>> with workers(2):
    ...     list(run_tasks(pow, [(2, 3), (3, 2)]))
    [8, 9]
    """
    import scipy.linalg  # noqa: F401  SciPy's own BLAS can be limited only once it is loaded.

    if count < 1:
        from joblib import effective_n_jobs

        count = effective_n_jobs(count)
    with threadpool_limits(1), ExitStack() as stack:
        cluster = None
        if scheduler is not None:
            if find_spec("distributed") is None:
                raise UsageError(
                    '--scheduler needs Dask. In the source folder: pip install ".[dask]"'
                )
            from bids_app.parallel.cluster import connect

            cluster = stack.enter_context(connect(scheduler, folders))
        before, interrupted = _current.pool, False
        _current.pool = pool = _Pool(count, ThreadPoolExecutor(count), cluster)
        try:
            yield
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            _current.pool = before
            pool.threads.shutdown(wait=not interrupted, cancel_futures=True)


def local_cores() -> int:
    """How many tasks `run_tasks` runs at once on this machine."""
    return _current.pool.cores if _current.pool else 1


def run_tasks(
    function: Callable[..., Result],
    tasks: Iterable[Task],
    *,
    processes: bool = False,
    remote: bool = False,
) -> Iterator[Result]:
    """Yield `function(*task)` for each task, in order.

    Threads share memory, which suits compiled code. Ask for `processes` where the work holds the
    GIL; they are used on Linux. Mark work as `remote` where it takes far longer than sending its
    data, and it goes to the cluster if there is one. For both, results are pickled, and the
    function must change nothing in place and log nothing. An argument that is the same object in
    successive tasks goes to a cluster once.
    """
    pool, rest = _current.pool, iter(tasks)
    first = list(islice(rest, 2))
    tasks = chain(first, rest)
    if pool is None or len(first) < 2:  # run in place, a lone task may spread its own work
        yield from starmap(function, tasks)
    elif pool.cluster and remote:
        with pool.cluster.explained():
            futures = _here_then_there(pool, pool.cluster, function, tasks)
            done = _in_order(futures, pool.cluster.queue_length, pool.cluster.result)
            yield from chain.from_iterable(done)
    elif pool.cores == 1:
        yield from starmap(function, tasks)
    elif processes and pool.ready_to_fork():
        yield from on_forks(pool.cores, deque(partial(_alone, function, task) for task in tasks))
    else:
        submitted = (pool.threads.submit(function, *task) for task in tasks)
        yield from _in_order(submitted, TASKS_AHEAD * pool.cores)


def _in_order(
    futures: Iterable[Future[Result]],
    ahead: int,
    result: Callable[[Future[Result]], Result] = Future.result,
) -> Iterator[Result]:
    """`Executor.map` would draw every task at once, and hold all their results."""
    pending: deque[Future[Result]] = deque()
    try:
        for future in futures:
            pending.append(future)
            while pending and (len(pending) >= ahead or pending[0].done()):
                yield result(pending.popleft())
        while pending:
            yield result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()


def _alone(function: Callable[..., Result], task: Task) -> Result:
    pool, _current.pool = _current.pool, None
    try:
        return function(*task)
    finally:
        _current.pool = pool


def _here_then_there(
    pool: _Pool, cluster: "Cluster", function: Callable[..., Result], tasks: Iterator[Task]
) -> Iterator[Future[list[Result]]]:
    """One step is quick for 40 people and slow for 1,000, so only what outlasts a try is sent.

    It goes in batches of as many tasks as one core got through in that try.
    """
    deadline, size = time.monotonic() + SECONDS_BEFORE_SHIPPING, 0
    while wave := list(islice(tasks, pool.cores)):
        futures = [pool.threads.submit(lambda each: [function(*each)], task) for task in wave]
        wait(futures, deadline - time.monotonic())
        yield from futures
        size += 1
        if time.monotonic() >= deadline:
            calls = ((function, *task) for task in tasks)
            yield from cluster.submit(calls, size)


def release_memory() -> None:
    """Hand back what one thread has freed: glibc keeps it from the others, and from the system."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)


def batches(count: int, size: int) -> list[slice]:
    """Consecutive slices of at most `size` that cover `count` items."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
