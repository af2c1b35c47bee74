import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import BrokenExecutor
from itertools import count, islice

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from bids_app.parallel import TASKS_AHEAD, batches, local_cores, run_tasks, workers


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("tasks", [0, 1, 2, 50])
def test_results_come_in_order(cores, tasks):
    def slow_if_even(number):
        time.sleep(0.002 * (number % 2 == 0))
        return number

    with workers(cores):
        assert list(run_tasks(slow_if_even, zip(range(tasks)))) == list(range(tasks))


def test_tasks_run_side_by_side_on_threads_that_last():
    meeting, before = threading.Barrier(3, timeout=60), threading.active_count()

    def meet():
        meeting.wait()
        return threading.current_thread()

    with workers(3):
        assert local_cores() == 3
        assert set(run_tasks(meet, [()] * 3)) == set(run_tasks(meet, [()] * 3))
    assert (local_cores(), threading.active_count()) == (1, before)


def test_tasks_are_drawn_only_a_little_ahead():
    numbers = count()
    with workers(2):
        assert list(islice(run_tasks(abs, zip(numbers)), 5)) == [0, 1, 2, 3, 4]
    assert next(numbers) <= 5 + 2 * TASKS_AHEAD


def test_idle_threads_hold_no_arrays():
    with workers(2):
        held = [weakref.ref(array) for array in run_tasks(np.ones, [(5,)] * 20)]
        for _ in range(6000):
            if all(array() is None for array in held):
                return
            time.sleep(0.01)
        pytest.fail("an array is still alive")


def test_the_first_error_is_raised_and_the_rest_is_dropped():
    ran = []

    def invert(number):
        ran.append(number)
        return 1 / (number - 3)

    with workers(2):
        with pytest.raises(ZeroDivisionError):
            list(run_tasks(invert, zip(range(1000))))
        assert list(run_tasks(abs, [(-1,), (-2,)])) == [1, 2]
    assert len(ran) <= 4 + 2 * TASKS_AHEAD


def test_nested_work_stays_on_its_thread_unless_its_task_is_alone():
    def inner_is_here():
        return set(run_tasks(threading.get_ident, [()] * 4)) == {threading.get_ident()}

    with workers(2):
        assert all(run_tasks(inner_is_here, [()] * 20))
        assert not any(run_tasks(inner_is_here, [()]))


def test_tasks_may_come_from_another_spread():
    with workers(2):
        assert sum(run_tasks(abs, zip(run_tasks(lambda n: -n, zip(range(100)))))) == 4950


def test_ctrl_c_does_not_wait_for_running_tasks():
    release, finished = threading.Event(), []

    def hang(interrupt):
        if interrupt:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        finished.append(release.wait(60))

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt), workers(2):
            list(run_tasks(hang, [(False,), (True,)]))
        assert not finished
    finally:
        release.set()
        signal.signal(signal.SIGINT, usual)


def test_after_ctrl_c_the_command_exits_though_its_tasks_never_end(tmp_path):
    script = """
import signal, threading
from bids_app.cli import main
from bids_app.parallel import run_tasks, workers

def hang(interrupt):
    if interrupt:
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
    threading.Event().wait()

def run(settings):
    with workers(2):
        list(run_tasks(hang, [(False,), (True,)]))

signal.signal(signal.SIGINT, signal.default_int_handler)
main._run = run
raise SystemExit(main.main())
"""
    command = [sys.executable, "-c", script, tmp_path, tmp_path / "out", "group"]
    ended = subprocess.run(command, timeout=120, capture_output=True, text=True)
    assert ended.returncode == 130 and "Interrupted" in ended.stderr


def slowly(function):
    return lambda *arguments: (time.sleep(0.03), function(*arguments))[1]


def test_processes_are_copies_with_one_blas_thread_that_keep_the_order():
    unpicklable = threading.Lock()

    def look(number, lock):
        threads = {pool["num_threads"] for pool in threadpool_info()}
        return number, os.getpid(), threads, local_cores()

    with workers(2):
        tasks = [(number, unpicklable) for number in range(8)]
        numbers, pids, threads, cores = zip(
            *run_tasks(slowly(look), tasks, processes=True), strict=True
        )
        assert list(run_tasks(abs, [(-1,), (-2,)])) == [1, 2]
    assert numbers == tuple(range(8)) and set(cores) == {1} and all(each == {1} for each in threads)
    assert pids[0] == os.getpid() not in pids[1:]


def test_a_process_that_fails_or_dies_stops_the_work():
    def die(number):
        return os._exit(1) if number == 5 else number

    with workers(2):
        with pytest.raises(ZeroDivisionError):
            list(run_tasks(slowly(lambda n: 1 / (n - 5)), zip(range(8)), processes=True))
        with pytest.raises(BrokenExecutor):
            list(run_tasks(slowly(die), zip(range(8)), processes=True))
    assert not multiprocessing.active_children()


def test_nothing_is_forked_beside_a_busy_thread():
    done = threading.Event()
    (busy := threading.Thread(target=done.wait)).start()
    with workers(2):
        pids = set(run_tasks(slowly(os.getpid), [()] * 8, processes=True))
    done.set()
    busy.join()
    assert pids == {os.getpid()}


def test_processes_end_with_a_parent_that_is_killed():
    script = """
import os, time
from bids_app.parallel import run_tasks, workers

def work(number):
    if number:
        os.write(1, b"%d\\n" % os.getpid())
    time.sleep(600 if number else 0.1)

with workers(2):
    list(run_tasks(work, zip(range(9)), processes=True))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert len({int(parent.stdout.readline()) for _ in range(2)} - {parent.pid}) == 2
        parent.kill()
        parent.communicate(timeout=60)  # the pipe closes once no one is left to write to it


def test_processes_need_no_temporary_folder(monkeypatch):
    def nowhere():
        raise FileNotFoundError("No usable temporary directory")

    monkeypatch.setattr("tempfile.gettempdir", nowhere)
    with workers(2):
        assert len(list(run_tasks(slowly(np.ones), [(10**6,)] * 8, processes=True))) == 8


def test_batches_cover_everything_once():
    assert [list(range(7))[part] for part in batches(7, 3)] == [[0, 1, 2], [3, 4, 5], [6]]
