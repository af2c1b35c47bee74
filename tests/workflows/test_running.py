"""Jobs that share a folder, are killed, run out of space, or meet results from before."""

import errno
import os
import resource
import shutil
import signal
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from tests.workflows.commands import (
    QUICK,
    die_at,
    exit_code,
    fbnclass,
    only,
    refusal,
    result,
    sidecar,
    start,
    table,
    tables_in,
    times,
    write_series,
)


def replace_scan(path, seed=1):
    np.savetxt(path, np.random.default_rng(seed).normal(size=np.loadtxt(path).shape), "%.6f")


def test_twenty_jobs_at_once_then_group_without_their_options(images, out, tmp_path):
    options = ("--atlas", "AAL90", "--denoise", "minimal", "--fd-thresh", 0.6, "--min-dof", 12)
    jobs = [
        start(images, out, "participant", "--participant_label", f"{n:03}", "--n_cpus", 1, *options)
        for n in range(1, 21)
    ]
    assert [exit_code(job) for job in jobs] == [0] * 20
    assert len(list(out.glob("sub-*.html"))) == 20
    assert not list(out.rglob("*.tmp"))
    before = times(out, "*_timeseries.tsv")

    log = fbnclass(images, out, "group", *QUICK).log
    assert "--atlas AAL90 --denoise minimal --fd-thresh 0.6 --min-dof 12" in log
    assert times(out, "*_timeseries.tsv") == before
    fbnclass(images, tmp_path / "alone", "group", *QUICK, *options)
    assert tables_in(out / "group") == tables_in(tmp_path / "alone" / "group")


def test_two_presets_in_one_folder(images, out):
    two_people = ("--participant-label", "001", "002")
    for options in (["--denoise", "minimal"], [], ["--band-pass", 0.01, 0.1]):
        fbnclass(images, out, "participant", "--no-reports", *two_people, *options)
    files = {p.name.split("_")[-2]: p.read_bytes() for p in out.glob("sub-001/*/*_timeseries.tsv")}
    assert len(set(files.values())) == 3
    assert sorted(desc[:12] for desc in files)[:2] == ["desc-minimal", "desc-simple"]

    dry = (images, out, "group", "--dry-run")
    message = refusal(*dry, code=64)
    assert "3 different" in message and "--denoise minimal --band-pass 0.01 0.08" in message
    assert "2 different" in refusal(*dry, "--denoise", "simple", code=64)
    assert "all defaults" in fbnclass(*dry, "--denoise", "minimal").log
    fbnclass(*dry, "--config", only(out, "logs/participant_*desc-simple_*.json"))

    for path in out.glob("sub-*/func/*desc-simple*"):
        path.unlink()
    assert "--denoise minimal" in fbnclass(*dry).log


@pytest.mark.parametrize(("level", "people", "stride"), [("participant", 2, 1), ("group", 8, 7)])
def test_a_kill_at_any_moment_then_a_rerun(tmp_path, level, people, stride):
    """The killed job was replacing the results of an input that has since changed."""
    data = write_series(tmp_path / "data", people, sites=1)
    options = (level, "--nprocs", 1, *QUICK)
    fbnclass(data, tmp_path / "old", *options)
    replace_scan(data / "sub-001.txt")
    fbnclass(data, tmp_path / "clean", *options)
    assert tables_in(tmp_path / "clean") != tables_in(tmp_path / "old")
    for step in count(1, stride):
        out = shutil.copytree(tmp_path / "old", tmp_path / f"killed{step}")
        code = exit_code(start(data, out, *options, sabotage=partial(die_at, step)))
        fbnclass(data, out, *options)
        if level == "group":
            kept = only(out, "group/*_superseded-*")
            assert tables_in(kept) == tables_in(only(tmp_path, "old/group/*"))
            shutil.rmtree(kept)
        assert tables_in(out) == tables_in(tmp_path / "clean")
        if code != -signal.SIGKILL:
            break
    assert code == 0 and step > 15


def test_a_file_that_the_system_refuses_to_finish(series, out):
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (8000, 8000))
    assert exit_code(start(series, out, "participant", "--nprocs", 1, sabotage=limit)) == 73
    assert not list(out.rglob("*.tmp")) and not list(out.rglob("*_timeseries.*"))


def test_a_full_disk_leaves_the_earlier_analysis_whole(series, out, monkeypatch):
    command = (series, out, "group", *QUICK, "--analysis-name", "a", "--overwrite")
    fbnclass(*command)
    before, write_bytes = tables_in(out), Path.write_bytes

    def filling(path, data):
        if path.parent.name.startswith("model-"):
            write_bytes(path, data[:10])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write_bytes(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        assert "No space left" in refusal(*command, "--select", "none", code=73)
    assert tables_in(out) == before and not list(out.rglob("*.tmp"))
    fbnclass(*command, "--select", "none")
    assert tables_in(out) != before


def test_an_unchanged_rerun_reads_no_input_and_rewrites_no_result(series, out, monkeypatch):
    fbnclass(series, out, "participant")
    first = fbnclass(series, out, "group", *QUICK)
    before = times(out, "sub-*") | times(out / "group")
    monkeypatch.setattr("bids_app.workflows.series.read_series", None)
    fbnclass(series, out, "participant")
    assert fbnclass(series, out, "group", *QUICK).printed == first.printed
    after = times(out, "sub-*") | times(out / "group")
    assert after == before


@pytest.mark.parametrize(
    "changed", ["*bold.nii.gz", "*bold.json", "*mask.nii.gz", "*confounds*.tsv"]
)
def test_any_changed_input_file_redoes_that_scan_alone(two_people, out, changed):
    fbnclass(two_people, out, "participant", "--no-reports")
    before, path = times(out, "*_timeseries.tsv"), only(two_people, f"sub-001/func/{changed}")
    data, status = bytearray(path.read_bytes()), path.stat()
    if path.suffix == ".gz":
        data[4] ^= 1  # the date in its header
    else:
        data[data.index(b" " if path.suffix == ".json" else b"5")] = 9 if b"{" in data else ord("6")
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    fbnclass(two_people, out, "participant", "--no-reports")
    redone = [path for path, time in times(out, "*_timeseries.tsv").items() if before[path] != time]
    assert [path.name[:7] for path in redone] == ["sub-001"]


def test_a_changed_scan_renews_its_networks_and_report_and_drops_the_stale(series, out):
    one = (series, out, "participant", "--participant-label", "001")
    fbnclass(*one, "--method", "pc", "thofc")
    page = only(out, "*.html").read_text()
    replace_scan(series / "sub-001.txt")
    fbnclass(*one)
    expected = np.corrcoef(np.loadtxt(series / "sub-001.txt").T) - np.eye(12)
    np.testing.assert_allclose(
        table(only(out, "sub-001/func/*meas-pc*relmat.tsv")), expected, atol=1e-6
    )
    assert "topographical" in page and "topographical" not in only(out, "*.html").read_text()


def test_a_changed_atlas_of_the_same_name_is_not_reused(two_people, out, tmp_path):
    atlas, found = tmp_path / "mine.csv", []
    for x in (-40, 40):
        atlas.write_text(f"name,x,y,z,radius\na,{x},-6,50,8\nb,0,-60,30,8\nc,30,20,0,8\n")
        fbnclass(two_people, out, "participant", "--no-reports", "--atlas", atlas)
        found.append(table(only(out, "sub-001/func/*timeseries.tsv")))
    assert not found[0]["a"].equals(found[1]["a"]) and found[0]["b"].equals(found[1]["b"])


def test_another_version_or_a_damaged_result_is_not_reused(series, out, monkeypatch):
    fbnclass(series, out, "participant", "--no-reports")
    fbnclass(series, out, "group", *QUICK)
    good = tables_in(out)
    for path in (only(out, "sub-001/func/*timeseries.tsv"), only(out, "group/*/predictions.tsv")):
        path.write_bytes(path.read_bytes().replace(b"1", b"7"))
    only(out, "sub-002/func/*timeseries.json").write_text("{")
    assert "series of 16 scans" in fbnclass(series, out, "participant", "--no-reports").log
    fbnclass(series, out, "group", *QUICK)
    assert tables_in(out) == good
    monkeypatch.setattr("bids_app.workflows.reuse.__version__", "99")
    log = fbnclass(series, out, "group", *QUICK).log
    assert "Reused" not in log and "it stands" not in log


def test_changed_labels_redo_the_analysis(series, out):
    fbnclass(series, out, "group", *QUICK)
    labels = table(series / "participants.tsv")
    labels["group"] = labels["group"].to_numpy()[np.random.default_rng(0).permutation(18)]
    labels.to_csv(series / "participants.tsv", sep="\t", index=False)
    fbnclass(series, out, "group", *QUICK)
    found = result(out, "quality").set_index("participant_id")["true"]
    assert found.to_dict() == labels.set_index("participant_id")["group"].to_dict()


def test_a_new_limit_is_applied_to_saved_series_without_losing_them(two_people, out):
    command = (two_people, out, "participant", "--no-reports")
    fbnclass(*command)
    before = times(out, "*_timeseries.tsv")
    motion = {path: sidecar(path)["Quality"]["mean_fd"] for path in before}
    worse = max(motion, key=motion.get).name[:7]
    fbnclass(*command, "--max-mean-fd", np.mean(list(motion.values())))
    assert table(only(out, "logs/*exclusions.tsv"))["participant_id"].tolist() == [worse]
    assert not list(out.glob(f"{worse}/func/*relmat*"))
    fbnclass(*command)
    assert times(out, "*_timeseries.tsv") == before
    assert len(list(out.rglob("*meas-pc*relmat.tsv"))) == 2 and not list(
        out.glob("logs/*exclusions.tsv")
    )


def test_output_inside_the_input_is_never_read_back(series):
    given = times(series)
    for name in ("derivatives/first", "derivatives/first", "second"):
        assert (
            "Found 18 scans" in fbnclass(series, series / name, "participant", "--no-reports").log
        )
        assert "Found 18 scans" in fbnclass(series, series / name, "group", *QUICK).log
    assert given.items() <= times(series).items()


def test_folders_that_are_not_ours_are_not_written_to(two_people, series, tmp_path):
    before = times(tmp_path)
    assert "would change the input" in refusal(series, series, "participant", code=64)
    assert "another dataset" in refusal(series, two_people, "participant", code=64)
    assert "is a file" in refusal(series, series / "sub-001.txt", "participant", code=73)
    assert "Cannot write" in refusal(series, series / "sub-001.txt" / "x", "participant", code=73)
    assert times(tmp_path) == before


def test_results_do_not_depend_on_workers_threads_or_processes(series, tmp_path, monkeypatch):
    def results(name, *options):
        for level in ("participant", "group"):
            fbnclass(series, tmp_path / name, level, *QUICK, *options)
        return tables_in(tmp_path / name)

    alone = results("one", "--nprocs", 1)
    monkeypatch.setattr("bids_app.parallel.forks.SECONDS_TO_FORK", 1e-6)
    assert results("processes", "--nprocs", 2) == alone
    monkeypatch.setattr("bids_app.parallel.can_fork", lambda: False)
    assert results("threads", "--nprocs", 3) == alone
