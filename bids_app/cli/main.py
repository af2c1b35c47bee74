"""The `fbnclass` command."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from importlib import import_module

from bids_app.cli.arguments import read_settings
from bids_app.errors import UserError
from bids_app.workflows.settings import Settings

log = logging.getLogger("bids_app")

IO_ERROR, OUT_OF_MEMORY, INTERRUPTED, BROKEN_PIPE = 74, 71, 130, 141
SECONDS_TO_TIDY_UP = 0.5
OBJECTS_BETWEEN_COLLECTIONS = 100_000
MEGABYTES_PER_WORKER = 250  # a process with its libraries, or a thread reading an image


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and give its exit code."""
    # Work is spread a task to a core. BLAS would start a thread for each of the host's cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries' many objects last to the end. Searching them for cycles, as they load and
    # again at exit, is a large share of a small study's time.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may lack a letter of a label
        sys.stdout.reconfigure(errors="backslashreplace")
    with _logging():
        try:
            return _run(read_settings(sys.argv[1:] if arguments is None else arguments))
        except UserError as error:
            log.error("%s", error, extra={"error": error})
            return error.exit_code
        except BrokenPipeError:  # the listing went to `head`, which has seen enough
            return BROKEN_PIPE
        except OSError as error:
            log.error("%s. Mend that, then run the same command again.", error)
            return IO_ERROR
        except (MemoryError, BrokenExecutor):
            log.error("Out of memory, or a worker was killed. Lower --nprocs, and run it again.")
            return OUT_OF_MEMORY
        except KeyboardInterrupt:
            log.error("Interrupted. The same command picks up the series that were finished.")
            if arguments is None:  # before it exits, Python would wait for the running tasks
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                deadline = threading.Timer(SECONDS_TO_TIDY_UP, os._exit, [INTERRUPTED])
                deadline.daemon = True
                deadline.start()
            return INTERRUPTED


def _run(settings: Settings) -> int:
    from bids_app.outputs.dataset import check_destination
    from bids_app.parallel import workers

    check_destination(settings.output_dir, settings.input_dir)
    if "FBNCLASS_IMAGE" in os.environ:
        # matplotlib must have a folder to write to, and a container may have no other.
        os.environ.setdefault("MPLCONFIGDIR", str(settings.output_dir / ".matplotlib"))
    running = settings.running
    room = running.mem_mb // MEGABYTES_PER_WORKER - 1  # beside the process that hands out the work
    count = min(running.nprocs, max(1, room))
    if count < running.nprocs:
        log.info(
            "Using %d of %d cores, to stay within %d MB.", count, running.nprocs, running.mem_mb
        )
    level = import_module(f"bids_app.workflows.{settings.level}")
    with workers(count, running.scheduler, (settings.input_dir, settings.output_dir)):
        return int(level.run(settings.adopting({"nprocs": count})))


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        return prefix + record.getMessage()


@contextmanager
def _logging() -> Iterator[None]:
    level = log.level
    handler = logging.StreamHandler()
    handler.setLevel(logging.INFO)
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
