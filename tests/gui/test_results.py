"""Finding results again, and telling them apart."""

import json
import shutil

import pandas as pd
import pytest

from bids_app.gui.folders import Folders
from bids_app.gui.session import Session
from tests.gui.pages import add_rule, finished, post_groups, ran, text, view
from tests.workflows.commands import QUICK, fbnclass, only, write_series


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two analyses of 30 people. Eighteen others, whose table has codes, are at another site."""
    home = tmp_path_factory.mktemp("made")
    series = write_series(home / "series", people=48)
    (home / "new").mkdir()
    table = pd.read_csv(series / "participants.tsv", sep="\t")[30:]
    for person in table["participant_id"]:
        (series / f"{person}.txt").rename(home / "new" / f"{person}.txt")
    codes = table["group"].map({"patient": 1, "control": 2})
    table[["participant_id"]].assign(dx=codes).to_csv(home / "new.csv", index=False)
    out = home / "study" / "out"
    for name, options in (("plain", []), ("adjusted", ["--covariates", "age", "--method", "pc"])):
        fbnclass(series, out, "group", *QUICK, "--analysis-name", name, *options)
    return home


@pytest.fixture
def session(made, home):
    shutil.copytree(made, home, dirs_exist_ok=True)
    return Session(Folders([home]))


@pytest.mark.parametrize(
    "place", ["", "study", "study/out/group", "study/out/group/plain/networks"]
)
def test_results_are_found_from_above_and_within(session, home, place):
    page = text(session, "results", home / place)
    assert "plain ·" in page and "adjusted ·" in page and not session.choices.values


def test_the_list_says_what_differs_and_keeps_a_name_and_the_folder(session, home):
    session.do_name(f"{home / 'study/out/group/plain'}\nFirst <b>try")
    listed = text(session, "results", home / "study").partition("All the results")[2]
    assert listed.count("Covariates: age") == 1 and "Folds" not in listed
    assert "Pearson correlation" in listed and "Log-Euclidean" in listed and "/series" in listed
    assert "First <b>try" in text(Session(session.folders), "results")


def test_a_results_folder_is_not_taken_for_missing_scans(session, home):
    session.change({"input_dir": [str(home / "study/out")]})
    page = text(session, "data")
    assert "This is a results folder" in page and "holds no scans" not in page


def test_an_analysis_that_was_cut_off_says_so_and_can_be_finished(session, home):
    folder = home / "study/out/group/plain"
    record = json.loads((folder / "provenance.json").read_text())
    del record["report"]
    (folder / "provenance.json").write_text(json.dumps(record))
    page = text(session, "results", folder)
    assert "Cut off before its report" in page and "Finished" not in page
    session.do_finish(str(folder))
    assert finished(session.job).result == folder
    page = view(session, "results", folder)
    assert "Finished on" in page and "Open the full report" in page
    assert all(f"figures/{path.name}?save" in page for path in (folder / "figures").iterdir())


def test_a_model_is_adapted_and_validated_with_pickers_alone(session, home):
    session.do_apply(str(home / "study"))
    session.change({"input_dir": [str(home / "new")], "labels": [str(home / "new.csv")]})
    assert "out/group/plain/model-logeuclid" in text(session, "data")
    session.do_apply(str(home / "study/out/group/plain/model-logeuclid"))
    assert "choose that column as “What to predict”" in text(session, "labels")
    session.change({"target": ["dx"]})
    assert "which group each one is" in text(session, "labels")
    post_groups(session, names={"1": "patient", "2": "control"})
    add_rule(session, "reference", "dx", values=["2"])
    assert "9 people will serve as the reference" in text(session, "labels")
    assert "From the 9 people whose dx is 2" in text(session, "check")
    folder = ran(session)

    scores = pd.read_csv(folder / "metrics.tsv", sep="\t").iloc[-1]
    page = text(session, "results", folder)
    assert f"Balanced accuracy, adapted {scores['balanced_accuracy']:.1%}" in page
    assert "Model: logeuclid (plain)" in page and "Adapted from 9 reference people" in page
    assert "Use the adapted model" in page and "--" not in page
    rows = pd.read_csv(folder / "predictions.tsv", sep="\t")
    row = rows[rows["probability"].between(0.01, 0.4)].iloc[0]
    assert f"{row['participant_id']} {row['true']} control {1 - row['probability']:.0%}" in page
    assert f"/{row['bids_id']}.html" in view(session, "results", folder)

    # As it is between the writing of the predictions and of their scores.
    (folder / "metrics.tsv").rename(kept := home / "metrics.tsv")
    assert "Cut off before its scores" in text(session, "results", folder)
    kept.rename(folder / "metrics.tsv")
    assert "Validation on 18 scans" in text(session, "results", folder)
    session.do_new_study("")
    session.do_apply("")
    assert not session.choices.values and not session.choices.rules


def test_quality_pages_need_no_labels_and_leave_no_option_behind(session, home):
    (home / "new" / "sub-099.txt").write_text("damaged\n")
    session.change({"input_dir": [str(home / "new")], "roi_columns": ["1-6"]})
    session.do_quality("")
    assert finished(session.quality).state == "done"
    page = view(session, "quality")
    assert page.count('.html" target') >= 18 and "Left out." in page and only(home, "new-results")
    session.change({"roi_columns": [], "labels": [str(home / "new.csv")], "target": ["dx"]})
    post_groups(session, positive="1")
    session.change({"no_reports": ["on"], "repeats": ["1"]})
    assert len(pd.read_csv(ran(session) / "regions.tsv", sep="\t")) == 12


def test_a_folder_of_several_sets_offers_them_and_the_table_beside_them(session, home):
    for atlas in ("aal", "cc200"):
        shutil.copytree(home / "new", home / "sets" / atlas)
    shutil.copy(home / "new.csv", home / "sets")
    session.change({"input_dir": [str(home / "sets")]})
    page = text(session, "data")
    assert "aal 18 scans cc200 18 scans" in page and "remove" not in page
    session.change({"input_dir": [str(home / "sets" / "aal")]})
    assert "Use new.csv" in text(session, "labels")
