"""A saved model, tested on new people."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from bids_app.simulate.cohort import simulate_cohort
from tests.workflows.commands import (
    QUICK,
    exit_code,
    fbnclass,
    latest,
    only,
    refusal,
    start,
    table,
    tables_in,
)
from tests.workflows.test_group import relabel

COHORT = simulate_cohort(72, regions=40, volumes=150, scans=2, sites=2, effect=0.6, seed=1)
FIRST, SECOND = (
    COHORT.labels[COHORT.labels["session_id"] == s] for s in COHORT.labels["session_id"].unique()
)
# Each person's own wiring, which shows at every visit.
WIRING = np.eye(40) + 0.05 * np.random.default_rng(0).normal(size=(72, 40, 40))
TRAINED, NEW = FIRST.iloc[:40], FIRST.iloc[40:]


def write(folder, rows, names=None, change=lambda series: series):
    folder.mkdir(exist_ok=True)
    labels = rows.drop(columns=["session_id", "mean_fd"])
    labels["participant_id"] = list(labels["participant_id"] if names is None else names)
    for row, name in labels["participant_id"].items():
        np.savetxt(folder / f"{name}.txt", change(COHORT.series[row] @ WIRING[row // 2]), "%.6f")
    labels.to_csv(folder / "participants.tsv", sep="\t", index=False, na_rep="n/a")
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    fbnclass(write(folder / "data", TRAINED), folder / "out", "group", *QUICK)
    return only(folder, "out/group/*/model-logeuclid")


def predict(data, model, *options, reports=False):
    """What was logged and printed, and the folder."""
    out, quiet = data.with_name("out"), () if reports else ("--no-reports",)
    finished = fbnclass(data, out, "predict", "--model", model, *quiet, *options)
    return finished, latest(out, "predict/*")


def test_new_people_are_scored_as_scikit_learn_scores_them(model, tmp_path):
    names = [f"Pat_{number}-b" for number in range(len(NEW))]
    rows = NEW.assign(group=NEW["group"].str.upper().mask(NEW.index == NEW.index[0]))
    finished, folder = predict(write(tmp_path / "new", rows, names), model, reports=True)
    found = table(folder / "predictions.tsv")
    assert sorted(found["participant_id"]) == sorted(names) and not found["in_training"].any()
    known = found.dropna(subset="true")
    truth = dict(zip(names, NEW["group"], strict=True))
    assert known["true"].tolist() == known["participant_id"].map(truth).tolist()

    (row,) = table(folder / "metrics.tsv").to_dict("records")
    ill = known["true"] == "patient"
    assert row["n"] == len(NEW) - 1 and row["auc_low"] < row["auc"] <= row["auc_high"]
    assert row["auc"] == pytest.approx(reference.roc_auc_score(ill, known["score"]))
    assert row["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(known["true"], known["predicted"])
    )
    assert row["brier"] == pytest.approx(reference.brier_score_loss(ill, known["probability"]))
    assert table(folder / "calibration.tsv")["n"].sum() == row["n"]
    assert table(folder / "sites.tsv").set_index("site")["n"].equals(known.groupby("site").size())
    assert f"{row['auc']:.3f}" in finished.printed
    assert f"{row['auc']:.3f}" in (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("seen", "names", "change"),
    [
        (TRAINED.iloc[:5], "abcde", lambda series: series),
        (TRAINED.iloc[:5], "abcde", lambda series: 100 + series[5:].round(2)),
        (SECOND.iloc[:12], None, lambda series: series),
    ],
    ids=["renamed", "renamed and processed again", "a later visit"],
)
def test_people_who_were_in_training_are_in_no_metric(model, tmp_path, seen, names, change):
    data = write(tmp_path / "new", seen, names, change)
    labels = table(data / "participants.tsv")
    write(data, NEW)
    everyone = pd.concat([labels, table(data / "participants.tsv")])
    everyone.to_csv(data / "participants.tsv", sep="\t", index=False)
    finished, folder = predict(data, model)
    found = table(folder / "predictions.tsv").query("in_training")
    assert set(found["participant_id"]) == set(labels["participant_id"])
    assert table(folder / "metrics.tsv")["n"].item() == len(NEW)
    assert f"{len(seen)} of these people were in training" in finished.log


def test_a_clash_of_ids_between_studies_does_not_count(model, tmp_path):
    rows = pd.concat([TRAINED.iloc[:1], NEW])
    data = write(tmp_path / "new", rows, TRAINED["participant_id"][: len(rows)])
    folder = predict(data, model)[1]
    summary = json.loads((folder / "metrics.json").read_text())
    assert (summary["n_in_training"], summary["n_scored"], summary["n_same_id"]) == (1, 32, 32)


def test_another_session_beside_the_training_file_is_the_same_person(tmp_path):
    data, random = tmp_path / "data", np.random.default_rng(0)
    for person in TRAINED["participant_id"][:12]:
        for session in "12":
            (func := data / person / f"ses-{session}" / "func").mkdir(parents=True)
            name = f"{person}_ses-{session}_task-rest_timeseries.tsv"
            np.savetxt(func / name, random.normal(size=(60, 8)), "%.5f", "\t")
    TRAINED[["participant_id", "group"]].to_csv(data / "participants.tsv", sep="\t", index=False)
    fbnclass(data, tmp_path / "trained", "group", *QUICK, "--session-id", 1)
    folder = predict(data, only(tmp_path, "trained/group/*/model-pc"), "--session-id", 2)[1]
    assert table(folder / "predictions.tsv")["in_training"].all()
    assert not (folder / "metrics.tsv").exists()


def test_array_jobs_end_with_the_tables_of_one_job(model, tmp_path):
    data = write(tmp_path / "new", NEW.iloc[:8])
    alone = predict(data, model)[1]
    command = (data, tmp_path / "array", "predict", "--model", model, "--no-reports", "--nprocs", 1)
    people = NEW["participant_id"][:8].to_numpy().reshape(4, 2)
    jobs = [start(*command, "--participant-label", *pair) for pair in people]
    assert [exit_code(job) for job in jobs] == [0] * 4
    for name in ("predictions.tsv", "metrics.tsv"):
        assert only(tmp_path, f"array/predict/*/{name}").read_text() == (alone / name).read_text()


def test_corrected_labels_keep_one_copy_of_the_earlier_validation(model, tmp_path):
    rows = NEW.iloc[:8]
    data = write(tmp_path / "new", rows)
    folder = predict(data, model)[1]
    first = tables_in(folder)
    predict(data, model)
    assert list(folder.parent.iterdir()) == [folder]

    labels = table(data / "participants.tsv")
    relabel(data, group=labels["group"].map({"control": "patient", "patient": "control"}))
    command = (data, tmp_path / "out", "predict", "--model", model, "--no-reports")
    for people in rows["participant_id"].to_numpy().reshape(2, 4):
        fbnclass(*command, "--participant-label", *people)
    kept = only(folder.parent, "*_superseded-*")
    assert tables_in(kept) == first != tables_in(folder)
    fbnclass(*command[:-1], "--reports-only", "--analysis-name", kept.name)
    assert (kept / "report.html").is_file()


def test_the_table_and_scores_follow_the_input(model, tmp_path):
    data = write(tmp_path / "new", NEW.iloc[:8])
    folder = predict(data, model)[1]
    next(data.glob("*.txt")).unlink()
    (data / "participants.tsv").unlink()
    assert "Scored 7 scans." in predict(data, model)[0].printed
    assert len(table(folder / "predictions.tsv")) == 7 and not (folder / "metrics.tsv").exists()

    first = (folder / "predictions.tsv").read_text()
    shutil.rmtree(data)
    predict(write(data, NEW.iloc[8:16], NEW["participant_id"][:8]), model)
    kept = tmp_path.glob("out/predict/*_superseded-*/predictions.tsv")
    assert first in [path.read_text() for path in kept]


def test_labels_under_another_name_and_code(model, tmp_path):
    coded = NEW.assign(dx=NEW["group"].map({"control": 2, "patient": 1})).drop(columns="group")
    data = write(tmp_path / "new", coded)
    command = (data, tmp_path / "out", "predict", "--model", model)
    assert "dx: " in refusal(*command, "--target", "diagnosis", code=64)
    assert "--classes control=" in refusal(*command, "--target", "dx", code=64)
    assert "control, patient" in refusal(*command, "--target", "dx", "--classes", "a=1", code=64)
    assert not (tmp_path / "out").exists()
    folder = predict(data, model, "--target", "dx", "--classes", "control=2", "patient=1")[1]
    assert table(folder / "predictions.tsv")["true"].tolist() == NEW["group"].tolist()


def test_prevalence_shifts_the_odds(model, tmp_path):
    data, odds = write(tmp_path / "new", NEW.iloc[:4]), []
    for options in ((), ("--prevalence", 0.2)):
        chances = table(predict(data, model, *options)[1] / "predictions.tsv")["probability"]
        odds.append(chances / (1 - chances))
        shutil.rmtree(tmp_path / "out")
    np.testing.assert_allclose(odds[1] / odds[0], 0.25, rtol=1e-2)


def test_patients_alone_give_a_sensitivity_and_no_auc(model, tmp_path):
    folder = predict(write(tmp_path / "new", NEW.query("group == 'patient'")), model, reports=True)[
        1
    ]
    (row,) = table(folder / "metrics.tsv").itertuples()
    hits = table(folder / "predictions.tsv")["predicted"] == "patient"
    assert row.sensitivity == pytest.approx(hits.mean())
    assert np.isnan([row.auc, row.balanced_accuracy]).all()
    assert "partial test" in (folder / "report.html").read_text()


def test_a_regression_is_scored_and_its_report_redrawn(tmp_path):
    options = ("--regress", "--target", "score")
    fbnclass(write(tmp_path / "data", TRAINED), tmp_path / "trained", "group", *QUICK, *options)
    model, data = only(tmp_path, "trained/group/*/model-pc"), write(tmp_path / "new", NEW)
    folder = predict(data, model)[1]
    expected = reference.mean_absolute_error(
        NEW["score"], table(folder / "predictions.tsv")["predicted"]
    )
    assert table(folder / "metrics.tsv")["mae"].item() == pytest.approx(expected)
    predict(data, model, "--reports-only", reports=True)
    assert "Predicted and observed" in (folder / "report.html").read_text()


def test_relatives_of_training_people_are_in_no_metric(tmp_path):
    trained = TRAINED.assign(Family_ID=np.arange(40) // 2 + 1)
    fbnclass(write(tmp_path / "data", trained), tmp_path / "trained", "group", *QUICK)
    model = only(tmp_path, "trained/group/*/model-logeuclid")
    new = NEW.assign(famid=[f"{number}.0" for number in np.arange(32) // 2 + 18])
    finished, folder = predict(write(tmp_path / "new", new), model, reports=True)
    found = table(folder / "predictions.tsv")
    assert found["family_in_training"].tolist() == [True] * 6 + [False] * 26
    assert table(folder / "metrics.tsv")["n"].item() == 26 and "6 share a family" in finished.log
    assert "their relatives (n = 6)" in (folder / "report.html").read_text()

    shutil.rmtree(tmp_path / "out")
    other_study = write(tmp_path / "other", new, TRAINED["participant_id"][:32])
    assert table(predict(other_study, model)[1] / "metrics.tsv")["n"].item() == 32


@pytest.mark.parametrize(
    ("trained", "new", "column", "related"),
    [
        ({"fam": ["sub-001"] * 2 + [None] * 38}, ["sub-001", "sub-005", *[None] * 30], "fam", 2),
        ({"release": np.arange(40) // 10}, np.arange(32) % 4, "release", None),
        ({"scanner": np.arange(40) // 4}, np.arange(32) // 2, "family_id", None),
    ],
    ids=["named after a member", "too large for families", "another column"],
)
def test_which_groups_are_relatives(tmp_path, trained, new, column, related):
    data = write(tmp_path / "data", TRAINED.assign(**trained))
    fbnclass(data, tmp_path / "trained", "group", *QUICK, "--group-column", *trained)
    model = only(tmp_path, "trained/group/*/model-pc")
    finished, folder = predict(write(tmp_path / "new", NEW.assign(**{column: new})), model)
    assert table(folder / "metrics.tsv")["n"].item() == 32 - (related or 0)
    assert ("no column 'scanner'" in finished.log) == ("scanner" in trained)


def write_matrices(folder, rows, form):
    def network(series):
        series[:, 1] += 2 * series[:, 0]  # one strong edge, as real networks have many
        return form(np.corrcoef(series.T) - np.eye(40))

    return write(folder, rows, change=network)


@pytest.mark.parametrize("method", ["matrices", "logeuclid"])
@pytest.mark.parametrize(
    ("form", "other", "remedy"),
    [(np.array, np.arctanh, "tanh(z)"), (np.arctanh, np.array, "atanh(r)")],
)
def test_correlations_and_fisher_z_are_not_confused(tmp_path, method, form, other, remedy):
    matrices = ("--input-format", "matrices")
    data = write_matrices(tmp_path / "data", TRAINED, form)
    fbnclass(data, tmp_path / "trained", "group", *QUICK, *matrices)
    model = only(tmp_path, f"trained/group/*/model-{method}")
    for count in (1, 8):
        wrong = write_matrices(tmp_path / f"wrong{count}", NEW[:count], other)
        said = refusal(wrong, tmp_path / "out", "predict", "--model", model, *matrices, code=65)
        assert str(wrong) in said and remedy in said
    write_matrices(wrong, NEW[:1], form)  # one in the right form does not vouch for the others
    (wrong / "participants.tsv").unlink()
    assert remedy in refusal(
        wrong, tmp_path / "out", "predict", "--model", model, *matrices, code=65
    )
    folder = predict(write_matrices(tmp_path / "new", NEW, form), model, *matrices)[1]
    assert table(folder / "metrics.tsv")["n"].item() == len(NEW)
