"""Several denoisings in one run, from images and from ready-made series."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import evaluate
from bids_app.evaluation.model import Model
from bids_app.signals.images import BoldImage
from bids_app.simulate.cohort import simulate_cohort
from bids_app.workflows.read_study import read_study
from tests.workflows.commands import QUICK, fbnclass, only, refusal, result, table, tables_in


def scores(predictions, method):
    return predictions.loc[predictions["method"] == method, "score"].to_numpy()


def predicted(data, model, out):
    fbnclass(data, out, "predict", "--model", model, "--no-reports")
    return table(only(out, "predict/*/predictions.tsv"))


@pytest.fixture(scope="module")
def together(images, tmp_path_factory):
    out = tmp_path_factory.mktemp("together")
    fbnclass(images, out, "group", *QUICK, "--atlas", "AAL90", "--denoise", "simple", "minimal")
    return out


def test_each_denoising_scores_and_predicts_as_it_does_alone(together, images, out, tmp_path):
    fbnclass(images, out, "group", *QUICK, "--atlas", "AAL90", "--denoise", "minimal")
    joint, alone = result(together, "predictions"), result(out, "predictions")
    np.testing.assert_allclose(scores(joint, "pc@minimal"), scores(alone, "pc"), atol=1e-5)
    assert not np.allclose(scores(joint, "pc@simple"), scores(alone, "pc"), atol=1e-3)

    own = predicted(images, only(together, "group/*/model-pc@minimal"), tmp_path / "a")
    single = predicted(images, only(out, "group/*/model-pc"), tmp_path / "b")
    np.testing.assert_allclose(own["score"], single["score"], atol=1e-5)
    assert own["scan_in_training"].all()


def test_the_tables_and_methods_name_each_denoising(together):
    rows = result(together, "specifications")
    assert list(rows["denoising"]) == ["simple", "simple", "minimal", "minimal"]
    assert set(rows["atlas"]) == {"AAL90"} and len(result(together, "regions")) == 90
    methods = only(together, "group/*/methods.md").read_text()
    assert "24 motion terms, white matter and CSF (simple)" in methods and "(minimal)" in methods


def test_the_saved_ensemble_adds_up_its_members(together, images, tmp_path):
    folder = only(together, "group/*/model-ensemble")
    by_command = predicted(images, folder, tmp_path / "out")["score"]
    study = read_study(images, model=folder, output_dir=together, n_jobs=1)
    np.testing.assert_allclose(Model.load(folder).predict(study)["score"], by_command, atol=1e-5)
    members = {}
    for path in together.glob("group/*/model-*@*"):
        members[path.name] = Model.load(path).predict(study)["score"]
    weights = np.linalg.lstsq(pd.DataFrame(members), by_command)[0]
    np.testing.assert_allclose(pd.DataFrame(members) @ weights, by_command, atol=1e-4)
    assert len(weights) == 4 and weights.min() > -1e-3


def test_an_ensemble_refuses_series_of_one_denoising(together, series, out):
    folder = only(together, "group/*/model-ensemble")
    message = refusal(series, out, "predict", "--model", folder, code=65)
    assert "the model of a single denoising" in message


def test_each_image_is_read_once_and_reused(two_people, out, monkeypatch):
    apart = out.with_name("apart")
    for name in ("minimal", "simple+gsr"):
        fbnclass(two_people, apart, "participant", "--no-reports", "--denoise", name)
    reads, real = [], BoldImage.stored_volumes
    monkeypatch.setattr(BoldImage, "stored_volumes", lambda self: reads.append(1) or real(self))
    both = ("--no-reports", "--denoise", "minimal", "simple+gsr")
    fbnclass(two_people, out, "participant", *both)
    assert len(reads) == 2 and tables_in(out) == tables_in(apart)
    fbnclass(two_people, apart, "participant", *both)
    assert len(reads) == 2


def test_group_inherits_every_denoising_or_takes_one(images, out):
    one = ("--participant-label", "001", "--no-reports", "--fd-thresh", 0.6)
    fbnclass(images, out, "participant", *one, "--denoise", "minimal", "simple")
    assert "--denoise minimal simple" in fbnclass(images, out, "group", "--dry-run").log
    fbnclass(images, out, "participant", *one[:3], "--denoise", "acompcor")
    log = fbnclass(images, out, "group", "--dry-run", "--denoise", "simple").log
    assert "participant results: --fd-thresh 0.6." in log


def test_a_scan_that_one_denoising_loses_is_left_out_of_all(images, together):
    options = {"atlas": "AAL90", "output_dir": together, "n_jobs": 1}
    dof = read_study(images, denoise="simple", **options).quality["dof"]
    limit = dof.max()
    assert 0 < (dof < limit).sum() < len(dof)
    for names in (["minimal", "simple"], ["simple", "minimal"]):
        study = read_study(images, denoise=names, min_dof=limit, **options)
        assert [len(each) for each in study.series.values()] == [(dof >= limit).sum()] * 2
        assert study.exclusions["reason"].str.startswith("With the denoising simple: Only").all()
        assert len(study.exclusions) == (dof < limit).sum()


def test_a_filter_applies_to_the_denoisings_that_filter(two_people):
    study = read_study(two_people, denoise=["none", "minimal"], band_pass=(0.01, 0.1), n_jobs=1)
    assert list(study.series) == ["AAL116@minimal", "AAL116@none"] and len(study) == 2


def test_images_take_only_presets(two_people, out):
    message = refusal(two_people, out, "participant", "--denoise", "simple", "minimul", code=64)
    assert "Did you mean 'minimal'?" in message


@pytest.fixture
def variants(tmp_path):
    """Two atlases by two features, as HALFpipe names them. Only `Clean` holds the effect."""
    root = tmp_path / "halfpipe"
    for seed, (atlas, size) in enumerate({"harvard12": 12, "schaefer400": 14}.items()):
        for feature, effect in {"Clean": 2, "Noisy": 0}.items():
            cohort = simulate_cohort(18, regions=size, volumes=90, effect=effect, seed=seed)
            for person, series in zip(cohort.labels["participant_id"], cohort.series, strict=True):
                (folder := root / person / "func").mkdir(parents=True, exist_ok=True)
                name = f"{person}_task-rest_feature-{feature}_atlas-{atlas}_timeseries.tsv"
                np.savetxt(folder / name, series, "%.5f", "\t")
    labels = cohort.labels[["participant_id", "group"]]
    labels.to_csv(root / "participants.tsv", sep="\t", index=False)
    return root


def test_ready_made_series_are_chosen_by_the_names_that_they_carry(variants, out, tmp_path):
    choices = ("--atlas", "atlas-harvard12", "schaefer400", "--denoise", "feature-Clean", "Noisy")
    log = fbnclass(variants, out, "group", *QUICK, *choices).log
    assert "not those of the built-in Schaefer400" in log
    rows = result(out, "specifications")
    assert len(rows) == 8 and set(rows["atlas"]) == {"harvard12", "schaefer400"}

    study = read_study(variants, atlas="harvard12", denoise="noisy", n_jobs=1)
    alone = evaluate(study, analysis=Analysis(folds=3, repeats=1), n_jobs=1).results.predictions
    joint = result(out, "predictions")
    np.testing.assert_allclose(scores(joint, "pc@harvard12@Noisy"), scores(alone, "pc"), atol=1e-5)
    for name in ("ensemble", "pc@schaefer400@Noisy"):
        model = only(out, f"group/*/model-{name}")
        assert predicted(variants, model, tmp_path / name)["scan_in_training"].all()

    settings = only(out, "group/*/settings.json")
    assert json.loads(settings.read_text())["denoise"] == ["Clean", "Noisy"]
    assert "stands" in fbnclass(variants, out, "group", "--config", settings, "--no-reports").log


def test_a_run_that_one_version_lacks_is_left_out_of_all(variants):
    for feature in ("Clean", "Noisy"):
        for person in ("sub-001", "sub-002"):
            path = only(variants, f"{person}/func/*{feature}_atlas-harvard12*")
            first = path.rename(str(path).replace("_feature", "_run-1_feature"))
            if (feature, person) not in (("Clean", "sub-001"), ("Noisy", "sub-002")):
                np.savetxt(str(first).replace("run-1", "run-2"), np.loadtxt(first)[::-1])
    study = read_study(variants, atlas="harvard12", denoise=["Clean", "Noisy"], n_jobs=1)
    assert {len(scan) for scans in study.series.values() for scan in scans} == {90}
    assert sorted(study.exclusions["reason"]) == [
        "With the denoising Clean: It has no table.",
        "With the denoising Noisy: It has no table.",
    ]


def test_the_participant_level_keeps_ready_made_versions_apart(variants, out):
    choices = ("--atlas", "harvard12", "--denoise", "Clean", "Noisy", "--no-reports")
    fbnclass(variants, out, "participant", *choices, "--participant-label", "001")
    first, second = out.glob("sub-001/func/*_timeseries.tsv")
    assert first.read_bytes() != second.read_bytes()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--atlas", "harvard12"), "Clean, Noisy. Choose one or several with --denoise"),
        (("--atlas", "harvard12", "--denoise", "Clean", "other"), "differ in `feature`"),
        (("--atlas", "glasser", "--denoise", "Clean"), "harvard12, schaefer400"),
        (("--denoise", "../up"), "is not a name"),
    ],
)
def test_a_name_that_the_files_lack_is_refused(variants, out, options, words):
    assert words in refusal(variants, out, "group", *options, code=64)


def test_bare_tables_have_no_names_to_choose(series, out):
    assert "came denoised" in refusal(series, out, "group", "--denoise", "simple", "36p", code=64)
    assert "Unknown atlas 'glasser'" in refusal(series, out, "group", "--atlas", "glasser", code=64)
