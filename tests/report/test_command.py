"""The report that the command writes, from tables that have been to disk and back."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from bids_app.cli.main import main
from bids_app.simulate.cohort import simulate_cohort
from tests.report import studies
from tests.report.reading import assert_metrics_match, parse, part, table, text


def analyse(folder, classes, *options, prepare=lambda series: series):
    cohort = simulate_cohort(18, regions=12, volumes=80, classes=3)
    (folder / "in").mkdir()
    for person, series in zip(cohort.labels["participant_id"], cohort.series, strict=True):
        np.savetxt(folder / "in" / f"{person}.txt", prepare(series))
    names = dict(zip(sorted(set(cohort.labels["group"])), classes, strict=True))
    labels = cohort.labels[["participant_id", "site"]].assign(
        group=cohort.labels["group"].map(names)
    )
    labels.to_csv(folder / "labels.tsv", sep="\t", index=False)
    quick = ["--labels", str(folder / "labels.tsv"), "--folds", "2", "--nprocs", "1"]
    assert main([str(folder / "in"), str(folder / "out"), "group", *quick, *options]) == 0
    (report,) = folder.glob("out/group/*/report.html")
    return parse(report.read_text(encoding="utf-8")), report.parent


@pytest.mark.parametrize("classes", [("0", "1", "2"), studies.AWKWARD[1:]])
def test_the_page_agrees_with_the_saved_table(tmp_path, classes):
    page, saved = analyse(tmp_path, classes)
    assert_metrics_match(page, pd.read_csv(saved / "metrics.tsv", sep="\t"))
    assert {text(row["Class"]) for row in table(page, "by_class_logeuclid")} == set(classes)
    assert [text(row["Participants"]) for row in table(page, "counts")] == ["6", "6", "6", "18"]
    drawn = {f"{figure.get('id')}.svg" for figure in page.iter("figure")}
    assert drawn == {path.name for path in (saved / "figures").iterdir()}


def test_a_class_that_was_not_asked_for_is_no_loss(tmp_path):
    page, _ = analyse(tmp_path, ("control", "a", "b"), "--classes", "control", "a")
    assert len(table(page, "exclusions")) == 6
    assert "excluded" not in text(part(page, "concerns"))


def test_ready_made_networks_are_not_said_to_be_estimated(tmp_path):
    options = "--input-format", "matrices"
    page, _ = analyse(tmp_path, "abc", *options, prepare=lambda series: 9 * np.cov(series.T))
    assert "used as supplied" in text(part(page, "answer"))
    assert "networks were estimated" not in text(part(page, "methods"))


def test_a_rerun_adds_the_formats_asked_for_and_a_plain_one_keeps_them(tmp_path):
    _, saved = analyse(tmp_path, ["control", "a", "a"], "--analysis-name", "x")
    names = {path.stem for path in (saved / "figures").iterdir()}
    command = [str(tmp_path / "in"), str(tmp_path / "out"), "group", "--analysis-name", "x"]
    command += ["--config", str(saved / "settings.json")]
    for more in (["--figure-formats", "PDF", "svg"], []):
        assert main([*command, *more]) == 0
        files = {path.name for path in (saved / "figures").iterdir()}
        assert files == {f"{name}.{kind}" for name in names for kind in ("pdf", "svg")}
    assert main([*command, "--figure-formats", "jpg"]) == 64
    assert main([*command, "--figure-formats", "pdf", "--no-reports"]) == 64


def run_python(code, **environment):
    command, environment = [sys.executable, "-c", code], os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, check=True, env=environment)


def test_no_reports_never_imports_matplotlib(tmp_path):
    analyse(tmp_path, ["control", "a", "a"])
    folders, labels = [str(tmp_path / "in"), str(tmp_path / "bare")], str(tmp_path / "labels.tsv")
    levels = [["participant"], ["group", "--labels", labels, "--folds", "2"]]
    commands = [[*folders, *level, "--no-reports", "--nprocs", "1"] for level in levels]
    code = "import sys; from bids_app.cli.main import main; "
    code += f"print(*map(main, {commands}), 'matplotlib' in sys.modules)"
    assert run_python(code).stdout.endswith("0 0 False\n")


def test_a_home_folder_that_cannot_be_written_raises_no_warning():
    nowhere = dict.fromkeys(["HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"], os.devnull)
    assert run_python("import bids_app.report.plots", **nowhere).stderr == ""
