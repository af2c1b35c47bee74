import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_app.cli.main import main
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import evaluate
from tests.workflows.commands import (
    QUICK,
    fbnclass,
    only,
    refusal,
    result,
    simulate,
    table,
    tables_in,
    times,
    write_series,
)


def relabel(folder, **columns):
    path = folder / "participants.tsv"
    table(path).assign(**columns).to_csv(path, sep="\t", index=False, na_rep="n/a")


def validator_errors(folder):
    program = Path(sys.executable).with_name("bids-validator-deno")
    report = subprocess.run(
        [program, folder, "--json"], capture_output=True, text=True, check=False
    )
    found = json.loads(report.stdout)
    assert found["summary"]["subjects"]
    return [issue for issue in found["issues"]["issues"] if issue["severity"] == "error"]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    data, out = simulate(folder / "fmriprep"), folder / "out"
    return data, out, fbnclass(data, out, "group", "--method", "sr")


def test_the_demo_finds_the_planted_edges(demo):
    data, out, finished = demo
    metrics = result(out, "metrics").set_index("method")
    assert metrics.loc["pc", "balanced_accuracy_low"] > 0.5
    assert f"{metrics.loc['sr', 'balanced_accuracy']:.3f}" in finished.printed
    assert finished.printed.endswith(f"Report: {only(out, 'group/*/report.html')}\n")

    def edges(rows):
        return set(map(frozenset, rows[["region_1", "region_2"]].to_numpy()))

    planted = edges(table(data / "code" / "planted_edges.tsv"))
    for _, features in result(out, "features").groupby("method"):
        # Ten of 6,670 edges are planted, so chance would put 0.015 of them in the top ten.
        assert edges(features.head(1)) <= planted and len(edges(features.head(10)) & planted) >= 4


def test_the_demo_scores_at_chance_without_an_effect(tmp_path, out):
    fbnclass(simulate(tmp_path / "null", "--effect", 0), out, "group", "--no-reports")
    row = result(out, "metrics").set_index("method").loc["pc"]
    assert row["balanced_accuracy_low"] < 0.5 < row["balanced_accuracy_high"]


def test_all_three_levels_pass_the_bids_validator(demo):
    data, out, _ = demo
    one = ("--participant-label", "001")
    fbnclass(data, out, "participant", *one, "--denoise", "simple+gsr", "--atlas", "Dosenbach160")
    fbnclass(data, out, "predict", *one, "--model", only(out, "group/*/model-sr"))
    assert validator_errors(out) == []


def test_output_from_bare_tables_passes_the_bids_validator(series, out):
    fbnclass(series, out, "participant", "--no-reports")
    assert validator_errors(out) == []


def test_files_for_brainnet_viewer(demo):
    folder = only(demo[1], "group/*/networks")
    nodes = pd.read_csv(folder / "pc_features.node", sep=r"\s+", header=None)
    assert nodes.shape == (116, 6) and nodes[5][0] == "Precentral_L" and nodes[0][0] < 0
    control, patient = (table(folder / f"pc_mean-{name}.tsv") for name in ("control", "patient"))
    np.testing.assert_allclose(
        np.loadtxt(folder / "pc_difference.edge"), patient - control, atol=1e-6
    )
    top = result(demo[1], "features").query("method == 'pc'").iloc[0]
    weights = pd.DataFrame(np.loadtxt(folder / "pc_features.edge"), nodes[5], nodes[5])
    assert weights.loc[top["region_2"], top["region_1"]] == pytest.approx(top["weight"])


def test_the_command_gives_what_the_python_function_gives(series, out):
    options = ("--covariates", "age", "sex", "--random-seed", 4, "--param", "ttest.p=0.05,0.2")
    fbnclass(series, out, "group", *QUICK, *options)
    labels = table(series / "participants.tsv")
    analysis = Analysis(
        positive_class="patient",
        folds=3,
        repeats=1,
        covariates=["age", "sex"],
        random_seed=4,
        params={"ttest.p": [0.05, 0.2]},
    )
    data = [np.loadtxt(series / f"{person}.txt") for person in labels["participant_id"]]
    expected = evaluate(data, labels, analysis).results.predictions
    found = result(out, "predictions")
    assert found["predicted"].tolist() == expected["predicted"].tolist()
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-5)


def test_saved_settings_repeat_an_analysis(series, out, tmp_path):
    options = ("--method", "sr", "--param", "sr.lambda=0.1:0.3:0.1", "--cv", "loo", "--tr", 2)
    fbnclass(series, out, "group", "--no-reports", *options, "--classes", "control", "ill=patient")
    again = tmp_path / "again"
    fbnclass(series, again, "participant", "--no-reports", "--roi-columns", "1-6")  # not inherited
    fbnclass(series, again, "group", "--no-reports", "--config", only(out, "group/*/settings.json"))
    assert tables_in(again / "group") == tables_in(out / "group")


def test_a_finished_analysis_is_replaced_only_when_asked(series, out):
    fbnclass(series, out, "group", *QUICK)
    fbnclass(series, out, "group", *QUICK, "--select", "none")
    assert len(list(out.glob("group/group-*"))) == 2

    named, folder = (
        (series, out, "group", *QUICK, "--analysis-name", "mine"),
        out / "group" / "mine",
    )
    fbnclass(*named, "--method", "tangent")
    assert len(list(folder.glob("networks/tangent/sub-*_meas-tangent_*relmat.tsv"))) == 18
    (folder / "networks" / "notes.txt").write_text("keep me")
    before = times(folder)
    assert "(method)" in refusal(*named, code=64) and times(folder) == before
    fbnclass(*named, "--overwrite")
    assert not list(folder.rglob("*tangent*")) and (folder / "networks" / "notes.txt").exists()


def test_reports_are_redrawn_from_the_saved_tables_alone(series, out):
    relabel(series, group=["None", "001"] * 9, site=["=1+1"] * 8 + ["北京 <b>"] * 10)
    command = (series, out, "group", "--folds", 3, "--positive-class", "001")
    assert "no finished analysis" in refusal(*command, "--reports-only", code=66)
    fbnclass(*command, "--no-reports")
    assert only(out, "group/*/methods.md") and not list(out.rglob("*.html"))
    fbnclass(*command)
    report = only(out, "group/*/report.html")
    page = report.read_text()
    report.unlink()
    shutil.rmtree(series)
    printed = fbnclass(series, out, "group", "--reports-only").printed
    assert report.read_text() == page and "The positive class is 001." in printed

    predictions = result(out, "predictions", dtype=str)
    assert set(predictions["true"]) == {"None", "001"}
    assert (
        set(predictions["site"]) == {"'=1+1", "北京 <b>"}
        and "=1+1" in page
        and "&#39;=" not in page
    )


@pytest.mark.parametrize(
    ("classes", "options"),
    [(3, ("--permutations", 3, "--noise-snr", 10)), (2, ("--regress", "--target", "score"))],
)
def test_three_classes_and_regression(tmp_path, out, classes, options):
    data = write_series(tmp_path / "data", classes=classes)
    printed = fbnclass(data, out, "group", *QUICK[:-1], *options).printed
    assert ("p_value" if classes == 3 else "mae") in printed and only(out, "group/*/report.html")
    assert len(list(out.glob("group/*/networks/pc_mean-*.tsv"))) == (3 if classes == 3 else 1)


def test_ready_made_networks_give_the_result_of_their_series(series, out, tmp_path):
    fbnclass(series, out, "participant", "--no-reports")
    fbnclass(series, out, "group", *QUICK)
    second = tmp_path / "second"
    command = (
        out,
        second,
        "group",
        "--input-format",
        "matrices",
        "--labels",
        series / "participants.tsv",
    )
    fbnclass(*command, *QUICK[:-1])
    np.testing.assert_allclose(
        result(second, "predictions")["score"], result(out, "predictions")["score"], atol=1e-5
    )
    assert "needs region series" in refusal(*command, "--method", "sr", code=64)
    assert "--denoise 36p" in refusal(*command, "--denoise", "36p", code=64)
    assert "no participant level" in refusal(out, second, "participant", *command[3:], code=64)


def test_scans_left_out_are_listed_and_the_rest_go_on(series, out):
    (series / "sub-001.txt").write_text((series / "sub-001.txt").read_text()[:-40])
    labels = table(series / "participants.tsv")
    relabel(series, group=labels["group"].mask(labels.index == 1), fd=[0.1, 0.1, 0.9] + [0.2] * 15)
    np.savetxt(series / "sub-004.txt", np.loadtxt(series / "sub-004.txt") * (np.arange(12) > 3))
    log = fbnclass(series, out, "group", *QUICK[:-1], "--motion-column", "fd").log
    reasons = result(out, "exclusions").set_index("participant_id")["reason"]
    assert sorted(reasons.index) == ["sub-001", "sub-002", "sub-003", "sub-004"]
    assert "--max-mean-fd 0.5" in reasons["sub-003"] and "4 of 12" in reasons["sub-004"]
    page = only(out, "group/*/report.html").read_text()
    assert all(f"Left out {person}.txt" in log and person in page for person in reasons.index)
    assert set(result(out, "predictions")["participant_id"]).isdisjoint(reasons.index)
    assert set(result(out, "metrics")["n"]) == {14}


def test_several_tasks_must_be_chosen_from_or_be_the_target(tmp_path, out):
    data = write_series(tmp_path / "data", 16)
    for place, path in enumerate(sorted(data.glob("*.txt"))):
        task = ("rest", "movie")[place // 8]
        path.rename(data / f"sub-{place % 8 + 1:03}_task-{task}_timeseries.txt")
    assert "movie, rest" in refusal(data, out, "group", code=64)
    fbnclass(data, out, "group", *QUICK, "--target", "task", "--positive-class", "movie")
    assert result(out, "predictions").groupby("participant_id")["fold"].nunique().max() == 1
    assert "8 samples" in fbnclass(data, out, "group", "--task-id", "rest", "--dry-run").printed


@pytest.mark.parametrize("kind", ["images", "series"])
def test_a_dry_run_shows_scans_labels_grid_and_memory(kind, request, out):
    printed = fbnclass(
        request.getfixturevalue(kind), out, "group", "--dry-run", "--method", "sgr"
    ).printed
    assert "sub-018" in printed and "patient" in printed and "100 candidates" in printed
    assert "GB of memory" in printed and not out.exists()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (("--participant-label", "nobody"), 18, "nobody"),
        (("--task-id", "movie"), 18, "movie"),
        (("--target", "diagnosis"), 64, "group: control, patient"),
        (("--classes", "control"), 65, "control"),
        (("--cv", "loo", "--folds", 5), 64, "--folds does nothing"),
        (("--cv", "site", "--repeats", 5), 64, "--repeats does nothing"),
        (("--method", "dhofc", "--atlas", "Seitzman300", "--mem-mb", 2000), 64, "GB of memory"),
        (("--method", "sgr", "--param", "sgr.lambda1=0.001:1:0.001"), 64, "limit"),
        (("--region-names", __file__), 64, "for series"),
        (("--atlas", "AAL16"), 64, "Did you mean 'AAL116'"),
    ],
)
def test_what_is_wrong_is_said_before_any_work(images, out, options, code, words):
    assert words in refusal(images, out, "group", *options, code=code)
    assert not out.exists()


def test_a_missing_or_an_empty_folder(tmp_path, out):
    assert str(tmp_path / "absent") in refusal(tmp_path / "absent", out, "group", code=66)
    (tmp_path / "empty").mkdir()
    assert "no scans" in refusal(tmp_path / "empty", out, "group", code=16)
    assert not out.exists()


def test_the_terminal_gives_the_row_to_report_its_model_and_the_warnings(series, out):
    groups = list(table(series / "participants.tsv")["group"])
    relabel(series, site=groups[1::-1] + groups[2:])
    options = ("--method", "pc", "partial", "--match", "none")
    printed = fbnclass(series, out, "group", *options, *QUICK).printed
    summary = json.loads(next(out.glob("group/*/metrics.json")).read_text())
    assert "Report the row 'ensemble'" in printed and "use model-ensemble" in printed
    assert f"'best' is model-{summary['best_method']}." in printed
    assert "- The target is confounded with site." in printed


def test_scans_left_out_for_one_reason_share_a_line(tmp_path, out):
    data = write_series(tmp_path / "data", 30, classes=3)
    log = fbnclass(data, out, "group", "--classes", "control", "patient", *QUICK).log
    assert log.count("Left out") == 1 and "and 2 more: Its group, 'patient2'" in log
    assert len(result(out, "exclusions")) == 10


def test_a_label_that_the_terminal_cannot_show_is_escaped(series, out, monkeypatch):
    relabel(series, site="Zürich")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(shown := io.BytesIO(), "ascii"))
    assert main([str(series), str(out), "group", "--dry-run"]) == 0
    sys.stdout.flush()
    assert rb"Z\xfcrich" in shown.getvalue()
