"""Who is in the study, and the count from found to analysed."""

import numpy as np
import pytest

from bids_app.evaluation.engine import Experiment
from tests.workflows.commands import QUICK, fbnclass, only, refusal, result, table, write_series


@pytest.fixture
def study(tmp_path):
    data = write_series(tmp_path / "data", 40, volumes=40)
    labels = table(data / "participants.tsv").assign(
        age=np.arange(40) + 0.5,
        site=np.resize(np.repeat(["NYU", "UM", "Leuven, 1", "7"], 2), 40),
        dose=np.resize([1, 1, 2, 2, 3, 3], 40),
    )
    labels.to_csv(data / "participants.tsv", sep="\t", index=False)
    return data, labels


@pytest.mark.parametrize(
    ("conditions", "query"),
    [
        (["age<18"], "age < 18"),
        (["AGE >= 6.5", "age<=30,5"], "6.5 <= age <= 30.5"),
        (["site!=nyu,UM"], "site not in ('NYU', 'UM')"),
        (["site=Leuven, 1"], "site == 'Leuven, 1'"),
        (["site==7,UM", "age>3"], "site in ('7', 'UM') and age > 3"),
        (["dose=1,2.0"], "dose < 3"),
        (["participant_id!=sub-003"], "participant_id != 'sub-003'"),
    ],
)
def test_conditions_choose_as_pandas_does(study, out, conditions, query):
    data, labels = study
    listed = fbnclass(data, out, "group", "--dry-run", "--include", *conditions).printed
    chosen = [line.split("\t")[1] for line in listed.splitlines() if line.startswith("sub-")]
    assert chosen == labels.query(query)["participant_id"].tolist()


@pytest.mark.parametrize(
    ("condition", "code", "words"),
    [
        ("weight<80", 64, "dose: "),
        ("site!=NY", 64, "Leuven, 1, NYU, UM"),
        ("sex<3", 64, "needs numbers"),
        ("age>99", 18, "No scan meets"),
        *(
            (text, 64, "cannot be read")
            for text in ("age", "6<age<18", "age=<3", "age<", "age<__import__('os')", "age<nan")
        ),
    ],
)
def test_a_bad_condition_is_refused_before_any_work(study, out, condition, code, words):
    assert words in refusal(study[0], out, "group", "--include", condition, code=code)
    assert not out.exists()


def test_a_chosen_subset_is_no_attrition_but_a_loss_is(study, out):
    data, labels = study
    finished = fbnclass(data, out, "group", *QUICK, "--include", "age<18")
    assert "left out" not in finished.printed and "Warning: Left out" not in finished.log
    assert set(result(out, "exclusions")["kind"]) == {"not_chosen"}
    labels.loc[10:17, "age"] = np.nan
    labels.to_csv(data / "participants.tsv", sep="\t", index=False)
    printed = fbnclass(data, out, "group", *QUICK, "--include", "age<18").printed
    assert "8 of 18 were excluded" in printed


def test_the_flow_accounts_for_everyone(study, out):
    data, labels = study
    labels["fd"] = [0.8, 0.9] + [0.1] * 38
    labels.loc[[2, 39], "group"] = None
    labels.to_csv(data / "participants.tsv", sep="\t", index=False)
    (data / "sub-004.txt").write_text("1 2\n3")
    np.savetxt(data / "sub-005.txt", np.loadtxt(data / "sub-005.txt") * (np.arange(12) > 3))
    fbnclass(data, out, "group", *QUICK, "--include", "age<30", "--motion-column", "fd")
    assert result(out, "flow")[["step", "people", "people_left"]].to_numpy().tolist() == [
        ["found", 40, 40],
        ["not_chosen", 10, 30],
        ["unlabelled", 1, 29],
        ["unreadable", 1, 28],
        ["quality", 2, 26],
        ["quality", 1, 25],
        ["analysed", 25, 25],
    ]
    assert set(result(out, "metrics")["n"]) == {25}
    again = out.with_name("again")
    fbnclass(data, again, "group", "--no-reports", "--config", only(out, "group/*/settings.json"))
    assert result(again, "flow").equals(result(out, "flow"))


def test_the_evaluation_is_told_how_each_sample_was_acquired(images, out, monkeypatch):
    seen, prepare = [], Experiment.prepare
    monkeypatch.setattr(Experiment, "prepare", lambda *a: seen.append(a[0]) or prepare(*a))
    fbnclass(images, out, "group", *QUICK)
    (study,) = seen
    quality = study.quality
    np.testing.assert_allclose(quality[["tr", "voxel_size"]].mean(), [2, 6])
    total = quality["volumes"] / (1 - quality["censored_share"])
    np.testing.assert_allclose(total + quality["dummy_scans"], 160)
    (processing,) = set(study.processing)
    assert "fmriprep" in processing and "band_pass [0.01, 0.08]" in processing
