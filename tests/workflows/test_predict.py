import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_app.networks import METHODS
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


def predictions(out):
    paths = sorted(out.glob("predict/*/*_predictions.tsv"))
    current = [path for path in paths if "_superseded-" not in path.parent.name]
    return pd.concat(map(table, current)).set_index("participant_id")


def assert_predicts_as_the_site_fold(data, labels, site, options, label_options, folder):
    """`labels` has participant_id and site, for each scan in `data`."""
    common = ("group", "--no-reports", "--cv", "site", *options, *label_options)
    fbnclass(data, folder / "all", *common)
    others = labels.loc[labels["site"] != site, "participant_id"]
    fbnclass(data, folder / "others", *common, "--participant-label", *others)
    folds = result(folder / "all", "predictions").query("site == @site")
    for model in (folder / "others").glob("group/*/model-*"):
        out = folder / model.name
        for person in labels.loc[labels["site"] == site, "participant_id"]:
            fbnclass(data, out, "predict", "--model", model, "--participant-label", person)
        found = predictions(out)
        expected = (
            folds[folds["method"] == model.name[6:]].set_index("participant_id").loc[found.index]
        )
        assert len(found) == (labels["site"] == site).sum() and not found["in_training"].any()
        assert found["predicted"].tolist() == expected["predicted"].tolist()
        np.testing.assert_allclose(found["score"], expected["score"], atol=1e-5)


def test_a_model_of_five_sites_predicts_the_sixth_as_its_fold_did(tmp_path):
    data = write_series(tmp_path / "data", 36, regions=14, volumes=110, sites=6)
    labels = table(data / "participants.tsv")
    options = (
        "--method",
        "sr",
        "tangent",
        "gsr",
        "dhofc",
        "--param",
        "sr.lambda=0.05,0.2",
        "gsr.lambda=0.1",
        "dhofc.window=50",
        "dhofc.clusters=10,20",
    )
    assert_predicts_as_the_site_fold(data, labels, labels["site"][0], options, (), tmp_path)


def test_a_model_of_five_abide_sites_predicts_the_sixth_as_its_fold_did(real_data, tmp_path):
    data, phenotypes = real_data("abide6") / "rois_aal", only(real_data("abide6"), "*.csv")
    rows = pd.read_csv(phenotypes)
    rows = rows[(rows["FILE_ID"] + "_rois_aal.1D").isin(path.name for path in data.iterdir())]
    labels = pd.DataFrame(
        {"participant_id": rows["FILE_ID"].str.replace("_", ""), "site": rows["SITE_ID"]}
    )
    columns = ("--id-column", "FILE_ID", "--target", "DX_GROUP", "--site-column", "SITE_ID")
    label_options = ("--labels", phenotypes, *columns, "--positive-class", 1)
    options = ("--param", "lasso.alpha=0.05,0.1")
    assert_predicts_as_the_site_fold(data, labels, "CALTECH", options, label_options, tmp_path)
    assert result(tmp_path / "all", "metrics")["n"][0] == 237
    assert result(tmp_path / "all", "regions")["name"][0] == "Precentral_L"


@pytest.fixture(scope="module")
def image_model(images, tmp_path_factory):
    """Trained with the user's own atlas, which is then deleted, and moved elsewhere."""
    folder = tmp_path_factory.mktemp("trained")
    points = [(x, y, 30) for x in (-40, -10, 10, 40) for y in (-60, -20, 20)]
    atlas = folder / "spheres.tsv"
    pd.DataFrame(points, columns=list("xyz")).assign(radius=8).to_csv(atlas, sep="\t", index=False)
    options = ("--atlas", atlas, "--denoise", "minimal", "--band-pass", 0.01, 0.1)
    fbnclass(images, folder / "out", "group", *QUICK, *options, "--select", "none")
    atlas.unlink()
    shutil.copy(only(folder, "out/group/*/people-*.npz"), folder)
    return shutil.move(only(folder, "out/group/*/model-pc"), folder / "model"), folder / "out"


def test_images_are_treated_as_the_models_were(image_model, two_people, out):
    model, trained = image_model
    (two_people / "participants.tsv").unlink()
    printed = fbnclass(two_people, out, "predict", "--model", model, "--denoise", "minimal").printed
    found = predictions(out)
    assert found["scan_in_training"].all()  # so the series came out the very same
    assert {"score_control", "score_patient", "mean_fd", "dof"} <= set(found)
    assert "Scored 2 scans." in printed and not list(out.glob("sub-*"))

    from_series = out.with_name("from_series")
    fbnclass(trained, from_series, "predict", "--model", model, "--participant-label", "001", "002")
    assert predictions(from_series)["score"].tolist() == found["score"].tolist()


@pytest.mark.parametrize(
    "option",
    [
        ("--denoise", "simple"),
        ("--atlas", "AAL116"),
        ("--method", "sr"),
        ("--min-time", 10),
        ("--classifier", "ridge"),
    ],
)
def test_options_that_contradict_the_model_are_refused(image_model, images, out, option):
    message = refusal(images, out, "predict", "--model", image_model[0], *option, code=64)
    assert f"{option[0]} {option[1]} contradicts the model" in message and not out.exists()


def test_the_models_own_task_is_read(image_model, two_people, out):
    command = (two_people, out, "predict", "--model", image_model[0])
    for path in list(two_people.glob("sub-*/func/*")):
        shutil.copy(path, str(path).replace("task-rest", "task-movie"))
    fbnclass(*command)
    assert predictions(out)["task"].tolist() == ["rest", "rest"]
    for path in list(two_people.glob("sub-*/func/*task-rest*")):
        path.unlink()
    assert "trained on task rest" in refusal(*command, code=64)
    fbnclass(*command, "--task-id", "movie")


def test_the_models_own_stage_is_read(tmp_path, out):
    data = simulate(tmp_path / "dparsf", "--layout", "dparsf", "--participants", 8)
    fbnclass(data, out, "group", *QUICK)
    stage = only(data, "Results/ROISignals_*")
    shutil.copytree(stage, f"{stage}B")
    fbnclass(data, out, "predict", "--model", only(out, "group/*/model-pc"))
    assert {Path(file).parent.name for file in predictions(out)["file"]} == {stage.name}


def test_series_that_we_denoised_otherwise_are_refused(image_model, two_people, out, tmp_path):
    model = image_model[0]
    fbnclass(
        two_people,
        tmp_path / "other",
        "participant",
        "--no-reports",
        "--atlas",
        model / "spheres.tsv",
    )
    assert "--denoise minimal" in refusal(
        tmp_path / "other", out, "predict", "--model", model, code=65
    )


@pytest.fixture
def model(series, tmp_path):
    names = tmp_path / "names.txt"
    names.write_text("".join(f"area{letter}\n" for letter in "ABCDEFGHIJKL"))
    fbnclass(series, tmp_path / "trained", "group", *QUICK, "--region-names", names)
    return only(tmp_path, "trained/group/*/model-pc")


def test_data_that_cannot_match_are_refused(model, series, images, out, tmp_path):
    wider = write_series(tmp_path / "wider", 2, regions=13)
    assert "12 regions" in refusal(wider, out, "predict", "--model", model, code=65)
    assert "came denoised" in refusal(images, out, "predict", "--model", model, code=65)
    (swapped := tmp_path / "swapped").mkdir()
    columns = [f"area{letter}" for letter in "ABDCEFGHIJKL"]
    pd.DataFrame(np.loadtxt(series / "sub-001.txt"), columns=columns).to_csv(
        swapped / "a.csv", index=False
    )
    command = (swapped, out, "predict", "--model", model)
    assert "column 3" in refusal(*command, code=65)
    assert "column 3" in refusal(*command, "--atlas", "ROI12", code=65)
    (swapped / "a.csv").write_text((swapped / "a.csv").read_text().replace("area", "zone"))
    assert "--atlas ROI12" in refusal(*command, code=65)
    assert not out.exists()
    fbnclass(*command, "--atlas", "ROI12")


def test_a_damaged_model_is_refused(model, series, out):
    command = (series, out, "predict", "--model", model)
    description, arrays = model / "model.json", model / "arrays.npz"
    text, data = description.read_text(), arrays.read_bytes()
    for path, damaged in (
        (arrays, data[:-9]),
        (description, text[:200].encode()),
        (description, text.replace('"patient"', '"healthy"').encode()),
    ):
        whole = path.read_bytes()
        path.write_bytes(damaged)
        assert "damaged" in refusal(*command, code=65)
        path.write_bytes(whole)
    description.write_text(json.dumps(json.loads(text) | {"format_version": 99}))
    assert "format version 99" in refusal(*command, code=65)
    assert str(model) in refusal(series, out, "predict", "--model", model.parent, code=66)


def test_a_training_scan_is_known_under_another_name(model, series, out, tmp_path):
    new = write_series(tmp_path / "new", 2, seed=9)
    (new / "sub-002.txt").rename(new / "sub-stranger.txt")
    shutil.copy(series / "sub-005.txt", new / "sub-alias.txt")
    (new / "sub-broken.txt").write_text("1 2\n3")
    assert (
        "Left out sub-broken.txt" in fbnclass(new, out, "predict", "--model", model, expect=65).log
    )
    columns = ["in_training", "scan_in_training", "id_in_training"]
    assert predictions(out)[columns].T.to_dict("list") == {
        "sub-001": [False, False, True],
        "sub-alias": [True, True, False],
        "sub-stranger": [False, False, False],
    }
    assert only(out, "predict/*/sub-broken_exclusions.tsv")


def test_predictions_of_other_data_are_not_replaced(model, series, out, tmp_path):
    named = ("predict", "--model", model, "--analysis-name", "clinic")
    fbnclass(series, out, *named, "--dry-run")
    assert not out.exists()
    fbnclass(series, out, *named)
    new = write_series(tmp_path / "new", 2, seed=9)
    assert "--overwrite" in refusal(new, out, *named, code=64)
    fbnclass(new, out, *named, "--overwrite")
    assert predictions(out)["scan_in_training"].tolist() == [False, False]
    assert len(table(only(out, "predict/clinic_superseded-1/predictions.tsv"))) == 18


def test_covariates_and_sites_come_from_the_new_labels(series, out, tmp_path):
    labels = table(series / "participants.tsv").rename(columns={"site": "centre"})
    labels.to_csv(series / "participants.tsv", sep="\t", index=False)
    options = ("--covariates", "age", "--harmonize", "combat", "--site-column", "centre")
    fbnclass(series, out, "group", *QUICK, *options)
    command = (series, out, "predict", "--model", only(out, "group/*/model-pc"))
    fbnclass(*command)
    before = predictions(out)["score"]
    labels.loc[0, "age"], labels.loc[1, "centre"] = 300, "elsewhere"
    labels.drop(columns="group").to_csv(series / "participants.tsv", sep="\t", index=False)
    assert "never saw site 'elsewhere'" in fbnclass(*command).log
    changed = predictions(out)["score"].reindex(before.index) != before
    assert list(changed.index[changed]) == ["sub-001", "sub-002"]


def test_every_method_saves_a_model_that_predicts(tmp_path, out):
    data = write_series(tmp_path / "data", 10, volumes=100, sites=1)
    names = tmp_path / "names.csv"
    names.write_text("name,network\n" + "".join(f"r{n},net{n // 4}\n" for n in range(12)))
    point = {
        f"{m}.{key}": value for m, entry in METHODS.items() for key, value in entry.middle.items()
    }
    point |= {"dhofc.window": 50, "dhofc.clusters": 8, "dfcvar.window": 50}
    options = ("--method", "all", "--region-names", names, "--select", "none", "--param")
    fbnclass(data, out, "group", *QUICK, *options, *(f"{key}={v}" for key, v in point.items()))
    for method in METHODS:
        model = only(out, f"group/*/model-{method}")
        fbnclass(
            data,
            tmp_path / method,
            "predict",
            "--model",
            model,
            "--participant-label",
            "001",
            "002",
        )
        assert np.isfinite(predictions(tmp_path / method)["score"]).sum() == 2


def test_a_wrong_path_near_a_model_leads_to_it(model, series, out):
    for path in (model.parent, model.with_name("model-best"), model / "model.json"):
        said = refusal(series, out, "predict", "--model", path, code=66)
        assert str(model) in said.partition("one of: ")[2]


def test_the_training_tables_columns_serve_again_where_a_new_one_has_them(series, out, tmp_path):
    labels = table(series / "participants.tsv").rename(columns={"participant_id": "code"})
    labels["movement"] = [0.9] + [0.1] * (len(labels) - 1)
    labels.to_csv(path := tmp_path / "labels.csv", index=False)
    columns = ("--id-column", "code", "--motion-column", "movement")
    fbnclass(series, tmp_path / "trained", "group", "--labels", path, *columns, *QUICK)
    model = only(tmp_path / "trained", "group/*/model-pc")
    log = fbnclass(series, out, "predict", "--model", model, "--labels", path).log
    assert "0.9 mm, above --max-mean-fd" in log and "train it again" in log
    assert predictions(out).index.tolist() == labels["code"][1:].tolist()

    fbnclass(series, tmp_path / "plain", "predict", "--model", model)
    assert len(predictions(tmp_path / "plain")) == len(labels)
