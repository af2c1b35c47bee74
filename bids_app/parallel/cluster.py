"""Sends tasks to a Dask cluster, and explains what goes wrong there."""

import logging
import pickle
import pkgutil
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import cloudpickle
import dask
import scipy.linalg  # noqa: F401  SciPy's own BLAS can be limited only once it is loaded.
from distributed import Client, KilledWorker
from distributed.comm import get_address_host_port
from threadpoolctl import threadpool_limits

from bids_app import __version__
from bids_app.errors import ClusterError, UsageError

log = logging.getLogger(__name__)

Result = TypeVar("Result")

SECONDS_TO_CONNECT, SECONDS_BETWEEN_CHECKS = 10, 1
FEWEST_QUEUED = 128  # so that workers that join during a long step find work
LARGE_BYTES = 16_384
# Data travels inside the task graph on purpose: unlike scattered data, it outlives a worker.
DASK_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 PB"}


@contextmanager
def connect(address: str, folders: Sequence[Path]) -> Iterator["Cluster"]:
    """`folders` are those that the workers must see too."""
    with dask.config.set(DASK_SETTINGS), ExitStack() as stack:
        stack.callback(_close, client := _client(address))
        cluster = Cluster(client, folders)
        cluster.check_versions()
        threads = client.nthreads()
        log.info("Cluster: %d workers, %d threads in all.", len(threads), sum(threads.values()))
        cluster.queue_length = max(2 * sum(threads.values()), FEWEST_QUEUED)
        yield cluster


def _close(client: Client) -> None:
    """Dask can trip over a lost scheduler, and would raise that here in place of our message."""
    with suppress(RuntimeError, TimeoutError):
        client.close()


def _client(address: str) -> Client:
    try:
        host, port = get_address_host_port(address)
        if not host or not 0 < port < 2**16:
            raise ValueError(address)
    except (ValueError, TypeError, NotImplementedError):
        raise UsageError(
            f"--scheduler '{address}' is not an address such as tcp://node12:8786."
        ) from None
    try:
        # Dask would go on knocking at a closed port until its time ran out.
        socket.create_connection((host, port), SECONDS_TO_CONNECT).close()
        return Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, RuntimeError, TypeError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address} ({error}). Check the address and that the "
            "scheduler is running, or leave out --scheduler."
        ) from error


class Cluster:
    queue_length = FEWEST_QUEUED

    def __init__(self, client: Client, folders: Sequence[Path]) -> None:
        self.client, self.address, self.folders = client, client.scheduler.address, folders

    def submit(self, calls: Iterator[Sequence[object]], size: int) -> Iterator[Future[list[Any]]]:
        """A future for each batch of `size` calls. A call is a function, then its arguments.

        What a batch shares with the one before is not sent again.
        """
        if not self.client.nthreads():
            log.info("Waiting for a worker to join %s.", self.address)
        folders = [str(folder) for folder in self.folders if folder.exists()]
        executor = self.client.get_executor(pure=False)
        sent: dict[int, tuple[object, object]] = {}  # a value is held so that its id stays its own
        while batch := list(islice(calls, size)):
            values = {id(value): value for call in batch for value in call}
            sent = {key: sent.get(key) or (v, self._send(v)) for key, v in values.items()}
            packed = [[sent[id(value)][1] for value in call] for call in batch]
            yield executor.submit(_entry(), folders, packed)

    def result(self, future: Future[Result]) -> Result:
        """Dask never settles a task that is submitted just as the scheduler is lost."""
        while True:
            with suppress(TimeoutError):
                future.exception(SECONDS_BETWEEN_CHECKS)
                break
            if self.client.status != "running":
                raise CancelledError
        return future.result()

    def _send(self, value: object) -> object:
        """As bytes, since Dask would hand over arrays read-only or unaligned, unfit for kernels."""
        content = cloudpickle.dumps(value)
        large = len(content) >= LARGE_BYTES
        return self.client.submit(bytes, content, pure=False) if large else content

    def check_versions(self) -> None:
        """Asks through the standard library, which a process without fbnclass has too."""
        answers = self.client.run(pkgutil.resolve_name, "bids_app:__version__", on_error="return")
        for worker, answer in answers.items():
            if answer != __version__ and not isinstance(answer, OSError):  # it has just died
                has = f"fbnclass {answer}" if isinstance(answer, str) else "no fbnclass"
                raise ClusterError(
                    f"The worker {worker} has {has}, but this command is fbnclass {__version__}. "
                    "Start the workers from the same environment or image as the command."
                )

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                "One task ended several workers in turn, most likely for want of memory. Give "
                "each worker more, or fewer threads, then run the same command again."
            ) from error
        except Exception as error:
            if isinstance(error, CancelledError) or self.client.status != "running":
                raise ClusterError(
                    f"Lost the Dask scheduler at {self.address}. Start it, then run the same "
                    "command again: it picks up the series that were finished."
                ) from error
            self.check_versions()  # a worker that joined late may be the cause
            raise


@cache
def _entry() -> Callable[..., object]:
    """An inner function is sent whole. One that a worker could not import would crash it."""

    def fbnclass(*arguments: object) -> object:
        if pkgutil.resolve_name("bids_app:__version__") != __version__:
            raise ImportError(f"This worker does not have fbnclass {__version__}.")
        return pkgutil.resolve_name("bids_app.parallel.cluster:run_batch")(*arguments)

    return fbnclass


def run_batch(folders: Sequence[str], calls: Sequence[Sequence[bytes]]) -> list[object]:
    for folder in folders:
        if not Path(folder).exists():
            raise ClusterError(
                f"The worker on {socket.gethostname()} cannot see {folder}. Workers need the "
                "input and output folders at the same paths: keep both on a shared file system, "
                "and bind them into any container."
            )
    _limit_threads(1)
    load = cache(pickle.loads)
    return [load(function)(*map(load, arguments)) for function, *arguments in calls]


_limit_threads = cache(threadpool_limits)  # for good: a worker's threads cannot each restore it
