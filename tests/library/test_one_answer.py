"""The command, `read_study` and plain arrays give one answer."""

import subprocess
import sys

import fbnclass
import numpy as np
import pandas as pd
import pytest
from bids import BIDSLayout, BIDSLayoutIndexer
from fbnclass import Analysis, Model, UserError

from tests.workflows import commands
from tests.workflows.commands import QUICK, only, result, table, write_series

OPTIONS = {"folds": 3, "repeats": 1}


@pytest.fixture
def untidy(tmp_path):
    """A folder, and its table as someone might have typed it."""
    folder = write_series(tmp_path / "series", people=36)
    people = table(folder / "participants.tsv", dtype=str)
    people = people.rename(columns={"group": "Group", "site": "SITE_ID", "age": "Age"})
    people.loc[[0, 1], "Group"] = people["Group"].str.upper() + " "
    people.loc[2, "Group"] = "n/a"
    people.loc[3, "Age"] = "-999"
    people.loc[4, "mean_fd"] = "0.9"
    people.loc[5, "sex"] = people["sex"].str.lower()[5]
    people.loc[[6, 8], "family_id"] = "F1"
    people.loc[[7, 9], "family_id"] = "F2"
    people.to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder, pd.read_csv(folder / "participants.tsv", sep="\t")


def series_in(folder):
    return [np.loadtxt(path) for path in sorted(folder.glob("*.txt"))]


def test_an_untidy_table_gives_the_same_people_notices_and_scores(untidy, tmp_path):
    folder, labels = untidy
    printed = commands.fbnclass(
        folder, tmp_path / "out", "group", *QUICK, "--covariates", "age", "sex"
    )
    analysis = Analysis(covariates=["age", "sex"], **OPTIONS)
    from_folder = fbnclass.evaluate(fbnclass.read_study(folder), analysis=analysis, n_jobs=1)
    from_arrays = fbnclass.evaluate(series_in(folder), labels, analysis, n_jobs=1)
    predictions, metrics = (result(tmp_path / "out", name) for name in ("predictions", "metrics"))
    for evaluation in (from_folder, from_arrays):
        results = evaluation.results
        assert set(results.exclusions["participant_id"]) == set(labels["participant_id"][2:5])
        assert list(results.predictions["participant_id"]) == list(predictions["participant_id"])
        np.testing.assert_allclose(results.predictions["score"], predictions["score"], atol=1e-4)
        np.testing.assert_allclose(results.metrics["auc"], metrics["auc"], atol=1e-5)
        assert all(notice.text in printed.log for notice in evaluation.notices)
    only_of_folder = set(from_folder.notices) - set(from_arrays.notices)
    assert len(from_arrays.notices) > 2
    assert all(notice.text.startswith("Labels are read from") for notice in only_of_folder)


def test_a_studys_own_series_and_labels_give_its_answer(untidy):
    study, analysis = fbnclass.read_study(untidy[0]), Analysis(covariates=["age"], **OPTIONS)
    whole = fbnclass.cross_validate(study, analysis=analysis, n_jobs=1)
    apart = fbnclass.cross_validate(study.series, study.labels, analysis, n_jobs=1)
    columns = ["participant_id", "fold", "true", "score"]
    pd.testing.assert_frame_equal(whole[columns], apart[columns], atol=1e-5)


def test_a_layout_reads_as_its_folder_does(tmp_path):
    folder = commands.simulate(tmp_path / "fmriprep", "--participants", 4, "--volumes", 160)
    indexer = BIDSLayoutIndexer(validate=False, ignore=["sub-004"])
    layout = BIDSLayout(folder, validate=False, is_derivative=True, indexer=indexer)
    from_layout = fbnclass.read_study(layout, atlas="AAL90", n_jobs=1)
    from_folder = fbnclass.read_study(folder, atlas="AAL90", output_dir=tmp_path / "out", n_jobs=1)
    pd.testing.assert_frame_equal(from_layout.labels, from_folder.labels[:3])
    np.testing.assert_allclose(from_layout.series[0], from_folder.series[0], atol=1e-4)
    assert len(list(tmp_path.glob("out/sub-*/func/*timeseries.tsv"))) == 4


def test_square_symmetric_tables_are_networks_and_columns_name_the_regions():
    cohort = fbnclass.simulate_cohort(20, regions=8)
    networks = [pd.DataFrame(x, columns=list("abcdefgh")).corr() for x in cohort.series]
    model = fbnclass.fit(networks, cohort.labels["group"].to_numpy(), n_jobs=1)
    assert model.ready_made and model.regions == list("abcdefgh")


def test_a_model_from_python_predicts_and_validates_as_the_command_does(tmp_path):
    first, second = (write_series(tmp_path / name, 24, seed=n) for n, name in enumerate("ab"))
    evaluation = fbnclass.evaluate(fbnclass.read_study(first), analysis=Analysis(**OPTIONS))
    assert len(repr(evaluation)) < 2000 and "logeuclid" in repr(evaluation)
    assert evaluation.save(tmp_path / "saved").exists()
    with pytest.raises(UserError, match="overwrite=True"):
        evaluation.save(tmp_path / "saved")

    saved = tmp_path / "saved" / "model-logeuclid"
    commands.fbnclass(second, tmp_path / "out", "predict", "--model", saved, "--no-reports")
    predictions, metrics = (
        table(only(tmp_path, f"out/predict/*/{name}.tsv")) for name in ("predictions", "metrics")
    )
    study, model = fbnclass.read_study(second, model=saved), Model.load(saved)
    np.testing.assert_allclose(model.predict(study)["score"], predictions["score"], atol=1e-4)
    validation = fbnclass.validate(model, study, n_jobs=1).results.metrics
    columns = ["n", "auc", "auc_low", "balanced_accuracy"]
    np.testing.assert_allclose(validation[columns], metrics[columns], atol=1e-5)


def test_a_cohort_that_group_refuses_is_predicted_but_not_scored(tmp_path):
    first, second = (write_series(tmp_path / name, 24, seed=n) for n, name in enumerate("ab"))
    fbnclass.fit(fbnclass.read_study(first), n_jobs=1).save(tmp_path / "model")
    people = table(second / "participants.tsv")
    people = people.assign(site=people["group"].map({"control": "campus", "patient": "clinic"}))
    people.to_csv(second / "participants.tsv", sep="\t", index=False)
    out, model = tmp_path / "out", ("--model", tmp_path / "model")
    assert "site" in commands.refusal(second, out, "group", *QUICK, code=65)
    assert "site" in commands.refusal(second, out, "predict", *model, code=65)
    assert len(table(only(out, "predict/*/predictions.tsv"))) == 24
    assert not list(out.glob("predict/*/metrics.tsv"))
    with pytest.raises(UserError, match="site"):
        fbnclass.validate(Model.load(tmp_path / "model"), series_in(second), people, n_jobs=1)


@pytest.mark.parametrize("name", ["processing", "file", "volumes", "target", "scans", "true"])
def test_a_target_may_have_the_name_of_one_of_our_columns(name):
    cohort = fbnclass.simulate_cohort(20, regions=8)
    usual, renamed = (
        fbnclass.evaluate(
            cohort.series,
            cohort.labels.rename(columns={"group": target}),
            Analysis(target=target, **OPTIONS),
            n_jobs=1,
        ).results.metrics
        for target in ("group", name)
    )
    pd.testing.assert_frame_equal(usual, renamed)


def test_the_import_loads_no_heavy_library():
    script = "import sys, fbnclass; print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "fbnclass" in run.stdout.split()
    assert not {"numpy", "pandas", "sklearn"} & set(run.stdout.split())


def test_transposed_arrays_are_refused():
    cohort = fbnclass.simulate_cohort(20, regions=30, volumes=100)
    with pytest.raises(UserError, match="regions x volumes"):
        fbnclass.evaluate([scan.T for scan in cohort.series], cohort.labels)


def test_validate_refuses_copies_and_options_that_it_would_ignore():
    cohort = fbnclass.simulate_cohort(20, regions=8)
    model = fbnclass.fit(cohort.series, cohort.labels, n_jobs=1)
    with pytest.raises(UserError, match="Did you mean 'target'"):
        fbnclass.validate(model, cohort.series, cohort.labels, targt="sex")
    with pytest.raises(UserError) as refusal:
        fbnclass.validate(
            model, [fbnclass.simulate_cohort(4, regions=8, seed=9).series[0]] * 4, ["control"] * 4
        )
    assert refusal.value.kind == "copies"
