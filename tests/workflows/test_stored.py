"""What released versions stored, from simulated data, must open whole in every later one.

Never regenerate them: a new format gets a new folder, and a migration for the old.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from bids_app.outputs.analysis import AnalysisFolder
from bids_app.outputs.results import read_results
from bids_app.records.results import TABLES
from tests.workflows.commands import fbnclass, only, refusal, table, tables_in

STORED = Path(__file__).parent / "stored" / "model_format_1"
SCORES = {"sr": [-0.5337337, 1.1288994], "tangent": [-1.8151978, 0.2225209]}


@pytest.mark.parametrize("method", SCORES)
def test_a_model_of_format_1_predicts_as_it_did(method, out):
    fbnclass(STORED / "scans", out, "predict", "--model", STORED / f"model-{method}")
    files = sorted(out.glob("predict/*/*_predictions.tsv"))
    assert [table(file)["score"].item() for file in files] == pytest.approx(
        SCORES[method], abs=1e-3
    )


TREE = STORED.with_name("tree_format_1")
DATA, FIRST = TREE / "data", TREE / "out" / "group" / "first"


@pytest.fixture
def tree(out):
    """A copy of the output folder. Its input has moved since it was written."""
    return shutil.copytree(TREE / "out", out)


def test_a_stored_analysis_is_read_whole():
    results = read_results(FIRST, AnalysisFolder(FIRST).record()["index"])
    for name in TABLES:
        path = FIRST / f"{name}.tsv"
        assert len(getattr(results, name)) == (len(table(path)) if path.exists() else 0)
    assert results.summary["classes"] == ["control", "patient"]


def test_a_table_that_a_stored_analysis_lacks_is_empty():
    index = AnalysisFolder(FIRST).record()["index"]
    del index["text_columns"]["roc"]
    assert read_results(FIRST, index).roc.empty


def test_a_stored_tree_is_redrawn_and_keeps_its_tables(tree):
    printed = fbnclass(DATA, tree, "group", "--reports-only").printed
    assert "0.400 0.000 to 0.824" in printed
    assert "tangent" in (tree / "group" / "first" / "report.html").read_text()
    fbnclass(DATA, tree, "participant", "--reports-only", expect=65)
    assert "sparse representation" in only(tree, "sub-001*.html").read_text().lower()
    assert "only one row" in only(tree, "sub-011*.html").read_text()
    assert tables_in(tree) == tables_in(TREE / "out")


def test_a_stored_trees_model_predicts_as_it_did(tree):
    model = tree / "group" / "first" / "model-tangent"
    people = ("--participant-label", "001", "002")
    fbnclass(DATA, tree, "predict", "--model", model, "--roi-columns", "1-6", *people)
    for before in tree.glob("predict/first/*_predictions.tsv"):
        after = table(only(tree, f"predict/group-*/{before.name}"))
        assert after["score"].item() == pytest.approx(table(before)["score"].item(), abs=1e-5)
        assert after["scan_in_training"].item()


def test_stored_settings_repeat_the_analysis(out):
    fbnclass(DATA, out, "group", "--no-reports", "--config", FIRST / "settings.json")
    before, after = (
        table(folder / "predictions.tsv").query("method in ('pc', 'sr', 'tangent')")
        for folder in (FIRST, only(out, "group/*"))
    )
    assert after["predicted"].tolist() == before["predicted"].tolist()
    np.testing.assert_allclose(after["score"], before["score"], atol=1e-4)


def test_a_stored_tree_is_added_to_and_its_stale_series_are_remade(tree, tmp_path):
    data = shutil.copytree(DATA, tmp_path / "data")
    np.savetxt(data / "sub-001.txt", changed := np.loadtxt(data / "sub-001.txt")[::-1])
    fbnclass(data, tree, "participant", "--no-reports", "--roi-columns", "1-6", expect=65)
    found = table(only(tree, "sub-001/func/*timeseries.tsv"))
    np.testing.assert_allclose(found, changed[:, :6], rtol=1e-8)
    assert "--roi-columns 1-6" in fbnclass(data, tree, "group", "--no-reports", "--folds", 3).log
    assert "--overwrite" in refusal(data, tree, "group", "--analysis-name", "first", code=64)
    assert tables_in(tree / "group" / "first") == tables_in(FIRST)


def test_a_stored_analysis_that_is_run_again_in_place_is_kept(tree):
    record = tree / "group" / "first" / "provenance.json"
    record.write_text(record.read_text().replace('"/data"', json.dumps(str(DATA))))
    config = ("--config", FIRST / "settings.json", "--analysis-name", "first")
    fbnclass(DATA, tree, "group", "--no-reports", *config)
    assert tables_in(only(tree, "group/first_superseded-1")) == tables_in(FIRST)
    assert json.loads(record.read_text())["format_version"] == 3


def test_stored_predictions_join_the_table_of_new_ones(tree):
    for path in tree.glob("predict/first/*.json"):
        path.write_text(path.read_text().replace('"/data"', json.dumps(str(DATA))))
    model = ("--model", tree / "group" / "first" / "model-tangent", "--analysis-name", "first")
    fbnclass(DATA, tree, "predict", *model, "--roi-columns", "1-6", "--participant-label", "003")
    found = table(tree / "predict" / "first" / "predictions.tsv")
    assert found["participant_id"].tolist() == ["sub-001", "sub-002", "sub-003"]


@pytest.mark.parametrize(
    ("file", "key", "options"),
    [
        ("dataset_description.json", "FormatVersion", ()),
        ("group/first/provenance.json", "format_version", ("--reports-only",)),
        ("group/first/settings.json", "format_version", ("--config", "group/first/settings.json")),
    ],
)
def test_a_later_format_is_refused(tree, monkeypatch, file, key, options):
    monkeypatch.chdir(tree)
    (tree / file).write_text(json.dumps(json.loads((tree / file).read_text()) | {key: 99}))
    assert f"{file} has format version 99" in refusal(DATA, tree, "group", *options, code=65)


SECOND = STORED.with_name("tree_format_2")
IMAGES, SECOND_ANALYSIS = SECOND / "data" / "fmriprep", SECOND / "out" / "group" / "first"
ATLASES = ("--atlas", SECOND / "data" / "Left.tsv", SECOND / "data" / "Right.tsv")


def test_a_tree_of_format_2_is_redrawn_and_keeps_its_tables(out):
    shutil.copytree(SECOND / "out", out)
    printed = fbnclass(IMAGES, out, "group", "--reports-only").printed
    assert "0.740 0.416 to 1.000" in printed
    page = (out / "group" / "first" / "report.html").read_text()
    assert "sparse representation with the Right atlas" in page
    assert "2 samples share a family_id" in page
    assert tables_in(out) == tables_in(SECOND / "out")


def test_a_model_of_format_2_predicts_as_it_did(out):
    fbnclass(IMAGES, out, "predict", "--model", SECOND_ANALYSIS / "model-ensemble")
    before = table(SECOND / "out" / "predict" / "first" / "predictions.tsv")
    after = table(only(out, "predict/*/predictions.tsv"))
    np.testing.assert_allclose(after["score"][:2], before["score"], atol=1e-5)
    assert after["in_training"].all()


def test_settings_of_format_2_repeat_the_analysis(out):
    config = ("--config", SECOND_ANALYSIS / "settings.json")
    fbnclass(IMAGES, out, "group", "--no-reports", *config, *ATLASES)
    before, after = (
        table(folder / "predictions.tsv") for folder in (SECOND_ANALYSIS, only(out, "group/*"))
    )
    assert after["predicted"].tolist() == before["predicted"].tolist()
    assert after["fold"].tolist() == before["fold"].tolist()
    # The dense model's penalties now lie on a fixed grid, which moves its scores slightly.
    assert after["score"].corr(before["score"]) > 0.999


def test_predictions_of_format_2_join_the_table_of_new_ones(out):
    shutil.copytree(SECOND / "out", out)
    for path in out.glob("predict/first/*.json"):
        path.write_text(path.read_text().replace('"/data/fmriprep"', json.dumps(str(IMAGES))))
    model = ("--model", out / "group" / "first" / "model-ensemble", "--analysis-name", "first")
    fbnclass(IMAGES, out, "predict", *model, "--participant-label", "003")
    folder = out / "predict" / "first"
    found = table(folder / "predictions.tsv")
    assert found["participant_id"].tolist() == ["sub-001", "sub-002", "sub-003"]
    assert table(folder / "exclusions.tsv")["participant_id"].tolist() == ["sub-016"]
