"""What the labels table says must reach the analysis, and a saved model, unchanged."""

import json

import numpy as np
import pytest

from tests.workflows.commands import (
    QUICK,
    fbnclass,
    only,
    refusal,
    result,
    simulate,
    table,
    write_series,
)


def edit_labels(folder, **columns):
    path = folder / "participants.tsv"
    table(path).assign(**columns).to_csv(path, sep="\t", index=False)


def coding(out):
    return json.loads(only(out, "group/*/model-pc/model.json").read_text())["model"]["coding"]


def test_a_site_column_of_numbers_is_a_category_in_training_and_in_predict(series, out):
    edit_labels(series, SITE_ID=np.resize([1, 1, 2, 2, 7, 7], 18))
    fbnclass(series, out, "group", *QUICK, "--site-column", "SITE_ID", "--covariates", "SITE_ID")
    assert coding(out)["levels"] == {"SITE_ID": ["1", "2", "7"]}
    fbnclass(series, out, "predict", "--model", only(out, "group/*/model-pc"))
    assert len(list(out.glob("predict/*/*_predictions.tsv"))) == 18


def test_a_model_that_adjusts_for_group_can_predict(series, out):
    fbnclass(
        series, out, "group", *QUICK, "--target", "score", "--regress", "--covariates", "group"
    )
    fbnclass(series, out, "predict", "--model", only(out, "group/*/model-pc"))
    assert len(list(out.glob("predict/*/*_predictions.tsv"))) == 18


def test_naming_a_missing_value_does_not_make_numbers_of_the_usual_ones(series, out):
    edit_labels(series, age=["?!", "-9999", "n/a", *range(20, 35)])
    fbnclass(series, out, "group", *QUICK, "--covariates", "age", "--na-values", "?!")
    assert list(result(out, "exclusions")["participant_id"]) == ["sub-001", "sub-002", "sub-003"]


def test_controls_come_first_among_several_classes(tmp_path, out):
    series = write_series(tmp_path / "series", classes=3)
    edit_labels(series, group=np.resize(["control", "adhd", "bipolar"], 18))
    fbnclass(series, out, "group", *QUICK)
    summary = json.loads(only(out, "group/*/metrics.json").read_text())
    assert summary["classes"] == ["control", "adhd", "bipolar"]


def test_averages_over_three_classes_are_not_put_down_to_one(tmp_path, out):
    series = write_series(tmp_path / "series", classes=3)
    finished = fbnclass(series, out, "group", *QUICK, "--positive-class", "patient")
    assert "positive class is" not in finished.printed + finished.log
    assert "averaged over them all" in finished.log


def test_a_target_called_site_does_not_replace_another_site_column(series, out):
    options = ("--target", "site", "--positive-class", "site2", "--site-column", "sex")
    fbnclass(series, out, "group", *QUICK, *options)
    predictions = result(out, "predictions")
    assert set(predictions["true"]) == {"site1", "site2"}
    assert set(predictions["site"]) == {"F", "M"}


def test_the_site_can_be_classified_on_purpose(series, out):
    people = table(series / "participants.tsv")
    edit_labels(series, site=people["group"].map({"control": "A", "patient": "B"}))
    options = ("--target", "site", "--positive-class", "B", "--permutations", 9)
    fbnclass(series, out, "group", *QUICK, *options)
    metrics = result(out, "metrics").set_index("method")
    assert "baseline-site" not in metrics.index
    assert metrics["p_value"]["pc"] < 1  # shuffled within sites, it would be 1
    harmonised = (*options, "--harmonize", "combat")
    assert "cannot test the site" in refusal(series, out, "group", *QUICK, *harmonised, code=64)


def test_stated_motion_is_averaged_over_a_samples_runs(series, out):
    people = table(series / "participants.tsv").assign(run=1, fd=0.1)
    people["file"] = people["participant_id"] + ".txt"
    people.loc[2, ["participant_id", "run", "fd"]] = "sub-001", 2, 0.3
    people.to_csv(series / "participants.tsv", sep="\t", index=False)
    fbnclass(series, out, "group", *QUICK, "--motion-column", "fd")
    assert result(out, "quality")["mean_fd"][0] == pytest.approx(0.2)


def test_stated_motion_decides_whatever_the_scan_itself_shows(tmp_path, out):
    study = simulate(tmp_path / "study", "--layout", "dparsf", "--participants", 8)
    edit_labels(study, fd=[0.3] + [0.01] * 7)
    fbnclass(study, out, "group", *QUICK, "--motion-column", "fd", "--max-mean-fd", 0.02)
    assert list(result(out, "exclusions")["participant_id"]) == ["sub-001"]


@pytest.mark.parametrize(("column", "left_out"), [("mean_fd", ["sub-001"]), ("func_mean_fd", [])])
def test_a_motion_column_is_found(series, out, column, left_out):
    people = table(series / "participants.tsv").drop(columns="mean_fd", errors="ignore")
    people[column] = [0.6, *np.linspace(0.1, 0.3, len(people) - 1)]
    people.to_csv(series / "participants.tsv", sep="\t", index=False)
    log = fbnclass(series, out, "group", *QUICK).log
    assert list(result(out, "exclusions")["participant_id"]) == left_out
    assert ("none from --motion-column" in log) == (column == "func_mean_fd")
    np.testing.assert_allclose(
        result(out, "quality")["mean_fd"], people[column][len(left_out) :], 1e-5
    )


def test_a_motion_column_that_was_not_named_yields_to_the_scans_own(tmp_path, out):
    study = simulate(tmp_path / "study", "--layout", "dparsf", "--participants", 8)
    edit_labels(study, mean_fd=0.9)
    fbnclass(study, out, "group", *QUICK)
    assert result(out, "exclusions").empty and result(out, "quality")["mean_fd"].max() < 0.5


def test_a_models_missing_values_hold_for_new_scans(series, out):
    edit_labels(series, age=[-1, *range(20, 37)])
    fbnclass(series, out, "group", *QUICK, "--covariates", "age", "--na-values", -1)
    fbnclass(series, out, "predict", "--model", only(out, "group/*/model-pc"))
    assert only(out, "predict/*/*_exclusions.tsv").name == "sub-001_exclusions.tsv"


def test_folds_that_cannot_be_drawn_are_refused_before_any_image_is_read(images, out):
    assert "too few for --folds 11" in refusal(images, out, "group", "--folds", 11, code=65)
    assert not out.exists()


def test_a_dry_run_lists_categories(series, out):
    listed = fbnclass(series, out, "group", "--covariates", "sex", "--dry-run").printed
    assert listed.count("\tpatient\t") == 9


def test_sidecars_are_read_whatever_the_case_of_their_ending(series, out):
    (series / "sub-001.JSON").write_text('{"MeanFramewiseDisplacement": 0.123}')
    labels = table(series / "participants.tsv").drop(columns="mean_fd")
    labels.loc[1, "group"] = "X"
    labels.to_csv(series / "participants.tsv", sep="\t", index=False)
    (series / "participants.JSON").write_text('{"group": {"Levels": {"X": "unknown"}}}')
    fbnclass(series, out, "group", *QUICK)
    assert result(out, "quality")["mean_fd"].dropna().tolist() == [0.123]
    assert result(out, "exclusions")["participant_id"].tolist() == ["sub-002"]
