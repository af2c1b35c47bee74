import os
import signal
import socket
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from bids_app import __version__, parallel
from bids_app.errors import ClusterError, DataError
from bids_app.parallel import cluster, run_tasks, workers
from tests.clusters.loopback import Cluster, Wire, wait_until
from tests.workflows.commands import fbnclass, refusal, simulate, tables_in, write_series

ANALYSIS = (
    *("--folds", 3, "--repeats", 1, "--no-reports", "--permutations", 6),
    *("--method", "sr", "ssgsr", "dhofc", "tangent", "--param", "sr.lambda=0.05,0.2"),
    *("ssgsr.lambda1=0.1", "ssgsr.lambda2=0.1", "dhofc.window=40", "dhofc.clusters=20"),
)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    started = Cluster(tmp_path_factory.mktemp("dask"))
    try:
        # As on a node where nothing has limited BLAS.
        started.add_workers(2, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"})
        yield started
    finally:
        started.close()


@pytest.fixture
def wire(dask):
    wire = Wire(dask.address)
    yield wire
    wire.cut()


@pytest.fixture(autouse=True)
def eager(monkeypatch):
    """Only the first task of each step stays here, however quick the machine is."""
    monkeypatch.setattr(parallel, "SECONDS_BEFORE_SHIPPING", 0)


def on_cluster(function, count):
    return list(run_tasks(function, [()] * (count + 1), remote=True))[1:]


def test_a_group_analysis_is_the_same_even_if_a_worker_is_killed(dask, tmp_path, monkeypatch):
    series = write_series(tmp_path / "series", people=26, regions=30)
    fbnclass(series, tmp_path / "local", "group", *ANALYSIS)
    remote = (*ANALYSIS, "--nprocs", 1, "--scheduler", dask.address)
    assert "2 workers" in fbnclass(series, tmp_path / "whole", "group", *remote).log

    pids, submit, killed = dask.client.run(os.getpid), cluster.Cluster.submit, []

    def kill_a_holder_of_data(*arguments):
        for future in submit(*arguments):
            for key, holders in dask.client.who_has().items() if not killed else ():
                if key.startswith("bytes") and holders and not future.done() and not killed:
                    killed.append(pids[holders[0]])
                    os.kill(killed[0], signal.SIGKILL)
            yield future

    monkeypatch.setattr(cluster.Cluster, "submit", kill_a_holder_of_data)
    fbnclass(series, tmp_path / "wounded", "group", *remote)
    assert killed and len(dask.client.nthreads()) == 1
    dask.add_workers(1)

    expected = tables_in(tmp_path / "local")
    assert any(path.name == "permutations.tsv" for path in expected)
    assert tables_in(tmp_path / "whole") == expected
    assert tables_in(tmp_path / "wounded") == expected


def test_scans_are_read_and_reported_on_by_the_workers(dask, tmp_path):
    images = simulate(tmp_path / "in", "--participants", 4, "--volumes", 150, "--voxel-size", 8)
    fbnclass(images, tmp_path / "local", "participant", "--method", "sr")
    before = dask.client.run(lambda dask_worker: dask_worker.state.executed_count)
    remote = ("--nprocs", 1, "--scheduler", dask.address)
    fbnclass(images, tmp_path / "remote", "participant", "--method", "sr", *remote)
    assert dask.client.run(lambda dask_worker: dask_worker.state.executed_count) != before
    assert tables_in(tmp_path / "remote") == tables_in(tmp_path / "local")
    assert len(list((tmp_path / "remote").glob("sub-*.html"))) == 4


def test_what_tasks_share_is_sent_once_and_then_let_go(dask, wire):
    class Table(NamedTuple):
        parts: list

    array = np.random.default_rng(0).random((1000, 500))
    table = Table([array])

    def sums():
        tasks = ((table, row) for row in range(30))
        return list(run_tasks(lambda table, row: table.parts[0][row].sum(), tasks, remote=True))

    with workers(1, wire.address):
        assert sums() == [row.sum() for row in array[:30]]
        assert array.nbytes < wire.sent < 1.1 * array.nbytes
        array[29] = 1
        assert sums()[29] == 500
        wait_until(lambda: not dask.client.who_has(), 60)


def test_arrays_arrive_as_kernels_were_compiled_for_them(dask):
    arrays = np.ones((100, 100), np.float32), np.asfortranarray(np.ones((100, 100)))

    def kinds():
        return [(a.dtype, a.strides, a.flags.writeable, a.flags.aligned) for a in arrays]

    with workers(1, dask.address):
        assert on_cluster(kinds, 8) == [kinds()] * 8


def test_only_long_work_that_is_marked_leaves_this_process(dask, monkeypatch):
    with workers(1, dask.address):
        assert os.getpid() not in on_cluster(os.getpid, 4)
        assert set(run_tasks(os.getpid, [()] * 4)) == {os.getpid()}
        monkeypatch.setattr(parallel, "SECONDS_BEFORE_SHIPPING", 3600)
        assert set(on_cluster(os.getpid, 4)) == {os.getpid()}


def test_a_worker_uses_one_blas_thread_and_keeps_nested_work(dask):
    def look():
        inner = set(run_tasks(os.getpid, [()] * 3, remote=True))
        return {pool["num_threads"] for pool in threadpool_info()}, inner == {os.getpid()}

    with workers(1, dask.address):
        assert on_cluster(look, 4) == [({1}, True)] * 4


def test_enough_is_queued_for_workers_that_have_yet_to_join(dask, tmp_path):
    gate = tmp_path / "gate"

    def held():
        while not gate.exists():
            time.sleep(0.01)

    def all_are_queued():
        wait_until(lambda: sum(key.startswith("fbnclass") for key in queued(dask)) == 50, 60)

    with ThreadPoolExecutor(1) as watcher, workers(1, dask.address):
        watching = watcher.submit(all_are_queued)
        watching.add_done_callback(lambda _: gate.touch())
        assert len(on_cluster(held, 50)) == 50
        watching.result()


def queued(dask):
    return dask.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.tasks))


def test_an_error_on_a_worker_is_raised_here(dask):
    def check(number):
        if number == 3:
            raise DataError("the third")

    with workers(1, dask.address), pytest.raises(DataError, match="the third"):
        list(run_tasks(check, ((n,) for n in range(9)), remote=True))


def test_a_worker_that_cannot_see_a_folder_says_so(dask, tmp_path, monkeypatch):
    with workers(1, dask.address, [tmp_path]):
        assert on_cluster(int, 2) == [0, 0]
    monkeypatch.chdir(tmp_path)
    own = Path("only-here")  # a relative path is not the same folder in another process
    own.mkdir()
    with workers(1, dask.address, [own]), pytest.raises(ClusterError, match="cannot see only-here"):
        on_cluster(int, 2)


@pytest.mark.parametrize(
    ("source", "has"),
    [("__version__ = '0.0.9'", "fbnclass 0.0.9"), ("raise ModuleNotFoundError", "no fbnclass")],
)
def test_a_worker_with_another_version_or_none_is_named(dask, tmp_path, source, has):
    (tmp_path / "bids_app.py").write_text(source)
    message = f"has {has}, but this command is fbnclass {__version__}"
    with workers(1, dask.address):
        (stranger,) = dask.add_workers(1, cwd=tmp_path)
        try:
            error = refusal(tmp_path, tmp_path / "o", "group", "--scheduler", dask.address, code=69)
            assert error.startswith("The worker tcp://127.0.0.1:") and message in error
            with pytest.raises(ClusterError, match=message):  # it joined after this one began
                on_cluster(lambda: time.sleep(0.05), 60)
        finally:
            dask.kill(stranger)


def test_losing_the_scheduler_is_a_clear_error(wire, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 3)
    with pytest.raises(ClusterError, match="Lost the Dask scheduler"), workers(1, wire.address):
        for place, _ in enumerate(run_tasks(time.sleep, [(0.1,)] * 100, remote=True)):
            if place == 2:
                wire.cut()


def test_a_task_that_dask_never_settles_does_not_hang_the_command(wire, monkeypatch):
    def lost(self, calls, size):
        wire.cut()
        yield Future()

    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 3)
    monkeypatch.setattr(cluster.Cluster, "submit", lost)
    with pytest.raises(ClusterError, match="Lost the Dask scheduler"), workers(1, wire.address):
        list(run_tasks(time.sleep, [(0.2,)] * 2, remote=True))


def test_a_closed_port_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "Client", lambda *_, **__: pytest.fail("Dask would keep trying"))
    series = write_series(tmp_path / "series")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        error = refusal(series, tmp_path / "out", "group", "--scheduler", address, code=69)
    assert f"No Dask scheduler answers at {address}" in error
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:port", "http://127.0.0.1:0"])
def test_a_malformed_address_is_a_usage_error(tmp_path, address):
    error = refusal(tmp_path, tmp_path / "out", "group", "--scheduler", address, code=64)
    assert "tcp://node12:8786" in error
