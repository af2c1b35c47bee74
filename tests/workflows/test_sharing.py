"""Results are never stale, and one job or dataset never loses or mixes another's."""

import json
import os
import shutil
import signal
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bids_app.evaluation import Analysis, evaluate
from bids_app.outputs.analysis import AnalysisFolder
from tests.evaluation.cohorts import strangers
from tests.workflows.commands import (
    QUICK,
    exit_code,
    fbnclass,
    only,
    refusal,
    result,
    start,
    table,
    tables_in,
    times,
    write_series,
)
from tests.workflows.test_group import relabel

PARTICIPANT = ("participant", "--no-reports")


def swap(first, second):
    for path in (first, second):
        os.utime(path, (1e9, 1e9))
    spare = first.with_name("spare")
    for old, new in ((first, spare), (second, first), (spare, second)):
        old.rename(new)


def with_sessions(folder, sessions):
    """Tables in BIDS folders. `sessions` gives each person's."""
    data, random = write_series(folder, len(sessions)), np.random.default_rng(0)
    for path, own in zip(sorted(data.glob("*.txt")), sessions, strict=True):
        path.unlink()
        for session in own:
            (func := data / path.stem / f"ses-{session}" / "func").mkdir(parents=True)
            name = f"{path.stem}_ses-{session}_task-rest_timeseries.tsv"
            np.savetxt(func / name, random.normal(size=(60, 8)), "%.5f", "\t")
    return data


def test_swapped_tables_of_one_size_and_date_are_read_again(series, out, tmp_path):
    first, second = series / "sub-001.txt", series / "sub-002.txt"
    for path in (first, second):
        np.savetxt(path, np.loadtxt(path), "%+.6e")
        os.utime(path, (1e9, 1e9))
    for level in ("participant", "group"):
        fbnclass(series, out, level, *QUICK)
    before = tables_in(out)
    swap(first, second)
    for folder in (out, tmp_path / "clean"):
        for level in ("participant", "group"):
            fbnclass(series, folder, level, *QUICK)
    shutil.rmtree(only(out, "group/*_superseded-1"))
    assert tables_in(out) == tables_in(tmp_path / "clean") != before


def test_images_are_read_again_only_when_touched(two_people, out, monkeypatch):
    fbnclass(two_people, out, *PARTICIPANT)
    before, opened, real = times(out, "sub-*"), [], Path.open
    monkeypatch.setattr(Path, "open", lambda p, *a, **k: opened.append(p) or real(p, *a, **k))
    first, second = sorted(two_people.rglob("*bold.nii.gz"))
    os.utime(first, (1e9, 1e9))
    for expected in ([first], []):
        opened.clear()
        fbnclass(two_people, out, *PARTICIPANT)
        assert sorted({path for path in opened if ".nii" in path.name}) == expected
    assert times(out, "sub-*") == before
    swap(first, second)
    assert "Reused" not in fbnclass(two_people, out, *PARTICIPANT).log


def test_a_moved_dataset_keeps_its_series(series, out, tmp_path):
    fbnclass(series, out, *PARTICIPANT)
    moved = series.rename(tmp_path / "moved")
    np.savetxt(moved / "sub-001.txt", np.loadtxt(moved / "sub-001.txt")[::-1])
    fbnclass(moved, out, *PARTICIPANT, "--participant-label", "001")
    assert "series of 18 scans" in fbnclass(moved, out, *PARTICIPANT).log


@pytest.mark.parametrize("same_path", [False, True])
def test_a_second_dataset_does_not_replace_the_firsts_series(series, out, tmp_path, same_path):
    fbnclass(series, out, *PARTICIPANT)
    before = times(out)
    shutil.rmtree(series)
    second = write_series(series if same_path else tmp_path / "second", 12, seed=5)
    for options in ((), ("--participant-label", "003")):
        assert "its own OUTPUT_DIR" in refusal(second, out, *PARTICIPANT, *options, code=64)
    assert {
        p: t for p, t in times(out).items() if p.parent.name != "logs"
    }.items() <= before.items()
    fbnclass(second, out, *PARTICIPANT, "--overwrite")


def test_a_second_dataset_at_the_same_path_keeps_the_firsts_analysis(series, out):
    fbnclass(series, out, "group", *QUICK)
    first = tables_in(only(out, "group/*"))
    shutil.rmtree(series)
    assert "are kept in" in fbnclass(write_series(series, seed=5), out, "group", *QUICK).log
    current, kept = sorted(out.glob("group/*"))
    assert tables_in(kept) == first != tables_in(current)


def test_corrected_labels_keep_the_earlier_analysis_usable(series, out):
    command = (series, out, "group", *QUICK, "--analysis-name", "a")
    folder, kept = out / "group" / "a", out / "group" / "a_superseded-1"
    fbnclass(*command)
    first = tables_in(folder)
    fbnclass(*command, "--overwrite", "--nprocs", 1)
    assert list(folder.parent.iterdir()) == [folder]

    groups = table(series / "participants.tsv")["group"].tolist()
    relabel(series, group=[groups[1], groups[0], *groups[2:]])
    assert str(kept) in fbnclass(*command).log
    fbnclass(*command)
    assert sorted(folder.parent.iterdir()) == [folder, kept]
    assert tables_in(kept) == first != tables_in(folder)
    fbnclass(series, out, "predict", "--model", kept / "model-pc", "--no-reports")
    fbnclass(series, out, "group", "--reports-only", "--analysis-name", kept.name)
    assert (kept / "report.html").is_file()


def die_before_the_report():
    AnalysisFolder.replace_report = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("other_options", [(), ("--select", "none")])
def test_an_analysis_without_its_report_is_not_finished(series, out, other_options):
    command = (series, out, "group", *QUICK, "--nprocs", 1, "--analysis-name", "a")
    folder = AnalysisFolder(out / "group" / "a")
    assert exit_code(start(*command, sabotage=die_before_the_report)) == -signal.SIGKILL
    first = tables_in(folder.path)
    assert first and not folder.is_finished()
    log = fbnclass(*command, *other_options).log
    assert folder.is_finished() and ("completes it" in log) == (not other_options)
    assert tables_in(max(out.glob("group/*"))) == first


def test_saving_from_python_keeps_earlier_results_that_differ(tmp_path):
    scans, labels = strangers(12)
    analysis = Analysis(folds=3, repeats=1)
    first = evaluate(scans, labels, analysis)
    first.save(tmp_path / "a")
    tables = tables_in(tmp_path / "a")
    evaluate(scans, labels, analysis).save(tmp_path / "a", overwrite=True)
    evaluate(scans[::-1], labels, analysis).save(tmp_path / "a", overwrite=True)
    assert tables_in(only(tmp_path, "a_superseded-*")) == tables


def test_another_datasets_options_are_not_inherited(series, out, tmp_path):
    fbnclass(series, out, *PARTICIPANT, "--roi-columns", "1-6")
    fbnclass(write_series(tmp_path / "second", seed=5), out, "group", *QUICK)
    assert len(result(out, "regions")) == 12


@pytest.mark.parametrize("at_once", [False, True])
def test_jobs_for_a_session_each_share_a_report_and_a_list(tmp_path, out, at_once):
    data = with_sessions(tmp_path / "data", ["123", "12"])
    broken = only(data, "sub-001/ses-1/func/*")
    whole = broken.read_text()
    broken.write_text(whole[:-30])
    commands = [(data, out, "participant", "--nprocs", 1, "--session-label", n) for n in "123"]
    if at_once:
        assert [exit_code(job) for job in [start(*each) for each in commands]] == [65, 0, 0]
    else:
        for command, code in zip(commands, (65, 0, 0), strict=True):
            fbnclass(*command, expect=code)
    assert table(only(out, "logs/*exclusions.tsv"))["file"].str.contains("001_ses-1").item()
    page = only(out, "sub-001*.html").read_text()
    assert all(f"sub-001_ses-{n}_task-rest" in page for n in "123") and "excluded" in page
    broken.write_text(whole)
    fbnclass(*commands[0])
    assert not list(out.glob("logs/*exclusions.tsv"))


@pytest.mark.parametrize(
    ("sessions", "jobs", "samples"),
    [
        (["1"] * 8 + ["2"] * 8, [("1", "001")], 16),
        (["12"] * 12, [("1", "001", "002")], 24),
        (["1"] * 10 + ["2"] * 6, [("1",)], 16),
        (["12"] * 12, [("1",)], 12),
        (["123"] * 12, [("1",), ("2",)], 24),
    ],
)
def test_only_a_choice_made_for_the_study_is_inherited(tmp_path, out, sessions, jobs, samples):
    data = with_sessions(tmp_path / "data", sessions)
    for session, *people in jobs:
        chosen = ("--participant-label", *people) if people else ()
        fbnclass(data, out, *PARTICIPANT, "--session-id", session, "--roi-columns", "1-6", *chosen)
    finished = fbnclass(data, out, "group", "--dry-run")
    assert f"{samples} samples" in finished.printed and "--roi-columns 1-6" in finished.log


def test_a_trials_filter_file_is_not_inherited(tmp_path, out):
    data = with_sessions(tmp_path / "data", ["12"] * 12)
    (path := tmp_path / "filter.json").write_text('{"bold": {"session": "1"}}')
    fbnclass(data, out, *PARTICIPANT, "--bids-filter-file", path, "--participant-label", "001")
    assert "24 samples" in fbnclass(data, out, "group", "--dry-run").printed


def methods_in(folder):
    """By the settings, the tables and the models, which must agree."""
    settings = json.loads((folder / "settings.json").read_text())["method"]
    models = {path.name.removeprefix("model-") for path in folder.glob("model-*")}
    assert set(settings) <= models <= set(table(folder / "metrics.tsv")["method"])
    return set(settings)


def test_two_jobs_with_one_name_never_mix(series, out):
    command = (series, out, "group", *QUICK, "--nprocs", 1, "--analysis-name", "a", "--method")
    jobs = {method: start(*command, method) for method in ("thofc", "tangent")}
    codes = {exit_code(job): method for method, job in jobs.items()}
    assert codes.keys() == {0, 64} and methods_in(out / "group" / "a") == {codes[0]}


def die_at_rename(number):
    real, calls = Path.rename, []

    def rename(path, target):
        calls.append(real(path, target))
        if len(calls) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    Path.rename = rename


@pytest.mark.parametrize(("renames", "survivor"), [(1, "tangent"), (2, "thofc")])
def test_a_killed_overwrite_leaves_one_whole_analysis(series, out, renames, survivor):
    folder = out / "group" / "a"
    command = (series, out, "group", *QUICK, "--nprocs", 1, "--analysis-name", "a", "--method")
    fbnclass(*command, "tangent")
    (folder / "notes.txt").write_text("mine")
    job = start(*command, "thofc", "--overwrite", sabotage=partial(die_at_rename, renames))
    assert exit_code(job) == -signal.SIGKILL
    assert not folder.exists() or methods_in(folder) == {survivor}
    outcome = "it stands" if survivor == "tangent" else "completes it"
    assert outcome in fbnclass(*command, survivor).log
    current, *kept = sorted(folder.parent.iterdir())
    assert current == folder and (folder / "notes.txt").exists()
    assert list(map(methods_in, kept)) == ([] if survivor == "tangent" else [{"tangent"}])


@pytest.mark.parametrize(
    "pattern",
    ["networks/tangent/sub-001*.tsv", "model-pc/arrays.npz", "methods.md", "metrics.tsv", "prov*"],
)
def test_any_damaged_part_of_an_analysis_is_remade(series, out, pattern):
    command = (series, out, "group", *QUICK, "--method", "tangent")
    fbnclass(*command)
    path = only(out, f"group/*/{pattern}")
    whole = path.read_bytes()
    path.write_bytes(whole[:-20])
    if pattern == "metrics.tsv":
        assert "has changed" in refusal(series, out, "group", "--reports-only", code=65)
    fbnclass(*command)
    assert json.loads(path.read_text()) if pattern == "prov*" else path.read_bytes() == whole


@pytest.mark.parametrize("pattern", ["*quality.npz", "*dseg.tsv"])
def test_a_damaged_companion_of_the_series_is_remade(two_people, out, pattern):
    fbnclass(two_people, out, *PARTICIPANT)
    path = only(out, f"sub-001/func/{pattern}")
    size = path.stat().st_size
    path.write_bytes(path.read_bytes()[:200])
    fbnclass(two_people, out, *PARTICIPANT)
    assert path.stat().st_size == size


def test_the_group_level_does_not_copy_series_that_it_leaves_unchanged(series, out, tmp_path):
    for path in series.glob("*.txt"):
        np.savetxt(path, np.loadtxt(path) / 3)
    fbnclass(series, out, "group", *QUICK)
    assert not list(out.glob("sub-*"))
    for level in ("participant", "group"):
        fbnclass(series, tmp_path / "both", level, *QUICK)
    assert tables_in(out / "group") == tables_in(tmp_path / "both" / "group")
