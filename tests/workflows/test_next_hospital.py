"""A model is handed over, adapted at another site, and gives a patient's page."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest

from bids_app.evaluation import Model, validate
from tests.evaluation.elsewhere import cohort
from tests.workflows.commands import QUICK, fbnclass, only, refusal, table
from tests.workflows.test_stored import IMAGES, SECOND_ANALYSIS

AWAY = cohort(1, 40, noise=0.7, prefix="new")


def write(folder, scans, labels):
    folder.mkdir(parents=True)
    for name, series in zip(labels["participant_id"], scans, strict=True):
        np.savetxt(folder / f"{name}.txt", series)
    labels.to_csv(folder / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    return folder


def text_of(page):
    body = re.sub(r"<(style|script).*?</\1>", "", page.read_text(), flags=re.DOTALL)
    return " ".join(re.sub(r"<[^>]+>", " ", body).split())


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    scans, labels = cohort(0, 50, prefix="secret")
    data = write(folder / "private", scans, labels.assign(family_id=labels["participant_id"] + "f"))
    choice = ("--include", "participant_id!=secret049", "age<30")
    fbnclass(data, folder / "out", "group", *QUICK, *choice, "--labels", data / "participants.tsv")
    return only(folder, "out/group/*/model-logeuclid")


@pytest.fixture(scope="module")
def adapted(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("away")
    data = write(folder / "data", *AWAY)
    (data / "new039.txt").write_text("1 2\n3")
    options = ("--reference", "group=control", "--subgroups", "age", "--include", "age>8.5")
    finished = fbnclass(data, folder / "out", "predict", "--model", model, *options, expect=65)
    return finished, only(folder, "out/predict/*")


def test_a_models_folder_names_nobody_and_has_a_card(model):
    for path in model.iterdir():
        content = path.read_bytes()
        for word in ("secret", "private"):
            assert word.encode() not in content and word.encode("utf-32-le") not in content
    with np.load(model / "arrays.npz") as arrays:
        assert not [name for name in arrays if 49 in arrays[name].shape]
    card = " ".join((model / "card.txt").read_text().split())
    auc = table(model.parent / "metrics.tsv").set_index("method")["auc"]["logeuclid"]
    assert f"AUC was {auc:.3f}" in card and "49 people: 25 control and 24 patient" in card
    assert "age<30" in card and "no person's ID or scan" in card
    assert Model.load(model).card == (model / "card.txt").read_text()


def test_without_its_record_a_model_says_that_overlap_was_not_checked(model, tmp_path, out):
    data = write(tmp_path / "data", *cohort(0, 10, prefix="secret"))
    copy = shutil.copytree(model, tmp_path / "handed" / "model")
    said = fbnclass(data, out, "predict", "--model", copy, "--no-reports")
    assert "could not be checked" in said.log.splitlines()[-1]
    assert "could not be checked" in said.printed and "had not seen" not in said.printed
    assert table(only(out, "predict/*/predictions.tsv"))["in_training"].isna().all()

    shutil.copy(only(model.parent, "people-*.npz"), copy.parent)
    fbnclass(data, tmp_path / "again", "predict", "--model", copy, "--no-reports")
    assert table(only(tmp_path, "again/predict/*/predictions.tsv"))["in_training"].all()


def test_only_ssgsr_says_that_it_holds_scans(tmp_path, out):
    data = write(tmp_path / "data", *cohort(0, 12))
    point = ("ssgsr.lambda1=0.05", "ssgsr.lambda2=0.05")
    log = fbnclass(data, out, "group", *QUICK, "--method", "ssgsr", "--param", *point).log
    assert log.count("holds every training scan's") == 1
    assert "every training scan's" in only(out, "group/*/model-ssgsr/card.txt").read_text()


def test_a_validation_shows_the_model_as_it_is_and_adapted(adapted, model):
    finished, folder = adapted
    rows = table(folder / "metrics.tsv").set_index("method")
    assert list(rows.index) == ["logeuclid", "logeuclid+adapted"]
    as_is, after = rows["balanced_accuracy"]
    assert as_is < 0.6 and after > 0.7
    page = text_of(folder / "report.html")
    own_auc = table(model.parent / "metrics.tsv").set_index("method")["auc"]["logeuclid"]
    for text in (page, finished.printed):
        ranking = text.index(f"AUC was {rows['auc'].iloc[0]:.3f}")
        assert ranking < text.index("threshold did not hold") < text.index("Adapted from")
        assert f"against {own_auc:.3f} in its own study" in text
    assert "new003" not in finished.printed and not list(folder.glob("sub-*.html"))
    assert set(table(folder / "subgroups.tsv")["method"]) == set(rows.index)

    summary = json.loads((folder / "metrics.json").read_text())
    n_young = (AWAY[1]["age"][:39] <= 8.5).sum()
    counts = [summary[f"n_{name}"] for name in ("not_chosen", "not_predicted", "scored")]
    assert counts == [n_young, 1, 39 - n_young] and "40 participants found" in page


def test_python_gives_the_commands_answer(adapted, model):
    options = {"reference": "group=control", "include": ["age>8.5"], "n_jobs": 1}
    evaluation = validate(Model.load(model), AWAY[0][:39], AWAY[1][:39], **options)
    expected = table(adapted[1] / "metrics.tsv")
    pd.testing.assert_frame_equal(evaluation.results.metrics, expected, check_dtype=False)
    assert evaluation.model.card == Model.load(adapted[1] / "model-adapted").card


def test_the_threshold_holds_on_the_same_scanner(model, tmp_path, out):
    data = write(tmp_path / "data", *cohort(2, 80, prefix="n"))
    printed = fbnclass(data, out, "predict", "--model", model, "--no-reports").printed
    assert "did not hold" not in printed and "not calibrated" not in printed


@pytest.fixture(scope="module")
def patient(adapted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("patient")
    scans, labels = cohort(3, 2, noise=0.7, prefix="late")
    labels = labels[1:].assign(participant_id="late", site="<b>St Mary's", age=45)
    data = write(folder / "data", scans[1:], labels.drop(columns="group"))
    finished = fbnclass(data, folder / "out", "predict", "--model", adapted[1] / "model-adapted")
    return finished, only(folder, "out/predict/*")


def test_a_later_patient_gets_a_page_that_agrees_with_the_table(patient):
    finished, folder = patient
    (row,) = table(folder / "predictions.tsv").itertuples()
    assert row.adapted and row.predicted == "patient"
    assert str(folder / "sub-late.html") in finished.printed
    assert "<b>St Mary" not in (folder / "sub-late.html").read_text()
    page = text_of(folder / "sub-late.html")
    assert f"{row.score:.2f} adapted from" in page and f"r = {row.typicality:.2f}" in page
    assert f"95% interval {row.interval_low:.0%} to" in page
    for words in (
        "not a diagnosis",
        "people of other ages",
        "where it was adapted",
        "Towards patient",
    ):
        assert words in page


def test_the_page_prints_on_one_sheet(patient, browser):
    page = browser.new_page()
    page.goto((patient[1] / "sub-late.html").as_uri())
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 1


def test_a_shifted_cohort_is_told_how_to_adapt_whether_in_one_job_or_several(model, tmp_path):
    scans, labels = cohort(5, 8, noise=1.2, prefix="n")
    data = write(tmp_path / "data", scans, labels.rename(columns={"group": "dx"}))
    command = ("predict", "--model", model, "--no-reports")
    log = fbnclass(data, tmp_path / "one", *command).log
    assert "--reference group=control" in log
    assert re.match(r"Warning: .* no column 'group'.* It may be dx\.", log.splitlines()[-1])
    for person in labels["participant_id"]:
        fbnclass(data, tmp_path / "many", *command, "--participant-label", person)
    for jobs in ("one", "many"):
        rows = table(only(tmp_path, f"{jobs}/predict/*/predictions.tsv"))
        assert rows["score"].notna().all() and rows["predicted"].isna().all()


def test_a_network_among_series_gets_no_prediction(model, tmp_path, out):
    scans, labels = cohort(4, 4, prefix="n")
    data = write(tmp_path / "data", [*scans[:3], np.corrcoef(scans[3].T)], labels)
    fbnclass(
        data,
        out,
        "predict",
        "--model",
        model,
        "--no-reports",
        "--input-format",
        "timeseries",
        expect=65,
    )
    assert "square network" in table(only(out, "predict/*/exclusions.tsv"))["reason"].item()


def test_mistakes_in_the_reference_are_found_before_any_work(model, tmp_path, out):
    data = write(tmp_path / "data", AWAY[0][:8], AWAY[1][:8])
    command = (data, out, "predict", "--model", model, "--reference")
    assert "no one's group is 'ctrl'" in refusal(*command, "group=ctrl", code=64)
    assert "role" in refusal(*command, "role=reference", code=64)
    assert "There are 4" in refusal(*command, "group=control", code=65)
    assert "predict level" in refusal(data, out, "group", "--reference", "group=control", code=64)
    old = ("--model", SECOND_ANALYSIS / "model-ensemble", "--reference", "group=control")
    assert "earlier version" in refusal(IMAGES, out, "predict", *old, code=64)
    assert not out.exists()


def test_a_model_of_format_2_is_saved_again_without_its_people(tmp_path):
    old = Model.load(SECOND_ANALYSIS / "model-ensemble")
    assert old.participants[0] == "sub-001"
    old.save(tmp_path)
    assert "sub-0" not in (tmp_path / "model.json").read_text()
    assert Model.load(tmp_path).sample["people"] == len(old.participants)
