"""The report uses the names in the labels' sidecar, and the tables on disk keep the codes."""

import json

import numpy as np
import pandas as pd
import pytest

from bids_app.cli.main import main
from bids_app.formats.tables import Table
from bids_app.inputs.label_sidecar import LabelSidecar
from bids_app.report.names import Names
from bids_app.simulate.cohort import simulate_cohort
from tests.report.reading import parse, part, table, text

SIDECAR = {
    "DX": {"LongName": "Diagnosis", "Levels": {"1": "autism", "2": "ADHD", "3": "control"}},
    "SEX": {"LongName": "Sex", "Levels": {"1": "male", "2": {"Description": "female"}}},
    "AGE_AT_SCAN": {"LongName": "Age", "Units": "years"},
    "SITE_ID": {"LongName": "Centre", "Levels": {"site1": "Leuven"}},
}


@pytest.fixture
def study(tmp_path):
    cohort = simulate_cohort(36, regions=10, volumes=60, classes=3, sites=2)
    (tmp_path / "in").mkdir()
    for person, series in zip(cohort.labels["participant_id"], cohort.series, strict=True):
        np.savetxt(tmp_path / "in" / f"{person}.txt", series)
    labels = cohort.labels[["participant_id"]].assign(
        DX=pd.factorize(cohort.labels["group"])[0] + 1,
        SEX=pd.factorize(cohort.labels["sex"])[0] + 1,
        AGE_AT_SCAN=cohort.labels["age"],
        SITE_ID=cohort.labels["site"],
        func_mean_fd=np.random.default_rng(0).uniform(0.05, 0.2, 36),
    )
    labels.to_csv(tmp_path / "in" / "participants.tsv", sep="\t", index=False)
    (tmp_path / "in" / "participants.json").write_text(json.dumps(SIDECAR))
    folders = [str(tmp_path / "in"), str(tmp_path / "out")]
    return [*folders, "group", "--analysis-name", "a", "--nprocs", "1"]


QUICK = ["--target", "DX", "--method", "pc", "--folds", "2", "--repeats", "1", "--no-reports"]


def test_a_redrawn_report_has_the_names_and_lists_nothing_twice(study, tmp_path):
    options = ["--subgroups", "SEX", "AGE_AT_SCAN", "SITE_ID", "--covariates", "func_mean_fd"]
    assert main([*study, *QUICK, *options, "--motion-column", "func_mean_fd"]) == 0
    (tmp_path / "in" / "participants.json").unlink()
    assert main([*study, "--reports-only"]) == 0
    folder = tmp_path / "out/group/a"
    page = parse((folder / "report.html").read_text(encoding="utf-8"))
    assert [text(row["Characteristic"]) for row in table(page, "demographics")] == [
        *("Participants", "Sex: male", "Sex: female", "Age (years)"),
        *("Site: Leuven", "Site: site2", "Mean FD (mm)", "Volumes"),
    ]
    assert "func_mean_fd" not in text(part(page, "answer"))
    drawn = " ".join(text(figure) for figure in page.iter("figure"))
    assert all(name in drawn for name in ("Sex male (n", "Leuven (n", "ADHD: AUC"))
    assert not any(code in drawn for code in ("SEX", "AGE_AT_SCAN", "class 1", "site1"))
    assert set(pd.read_table(folder / "predictions.tsv")["true"]) == {1, 2, 3}
    assert "AGE_AT_SCAN" in set(pd.read_table(folder / "subgroups.tsv")["column"])


def test_a_merged_class_does_not_take_the_name_of_one_of_its_members(study, tmp_path):
    assert main([*study, *QUICK, "--classes", "1=1,2", "3", "--positive-class", "1"]) == 0
    methods = (tmp_path / "out/group/a/methods.md").read_text(encoding="utf-8")
    assert "The outcome was Diagnosis: control (n = 12) or class 1 (n = 24)" in methods


def test_codes_stay_where_their_names_would_be_alike():
    names = Names({"columns": {"hand": {"levels": {"1": "right", "2": "other", "3": "other"}}}})
    assert names.levels("hand", ["1.0", "2"]) == {"1.0": "right", "2": "other"}
    assert names.levels("hand", ["1", "2", "3"]) == {}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"sex": {"LongName": "Sex", "Levels": {"M": "male", "F": "a " * 40}}}, {"m": "male"}),
        ({"sex": {"LongName": 3, "Levels": ["M"]}}, None),
        (["not a sidecar"], None),
    ],
)
def test_only_what_can_serve_as_a_name_is_taken(tmp_path, content, expected):
    (tmp_path / "labels.json").write_text(json.dumps(content))
    labels = Table(tmp_path / "labels.csv", {}, [])
    assert LabelSidecar(labels).described("SEX").get("levels") == expected
