"""The labels say which files are scans, and which of one person's files are separate samples."""

import numpy as np
import pytest
from fbnclass import Analysis, evaluate

from bids_app.errors import DataError
from bids_app.inputs.find import find_scans
from bids_app.inputs.options import Selection
from bids_app.labels.options import LabelOptions
from bids_app.workflows.read_study import read_study
from tests.inputs.trees import (
    as_text,
    files,
    find,
    fmriprep_run,
    label,
    names,
    noise,
    targets,
    write,
)


def table(*cells):
    rows = (f"{cell},p{row},{'AD' if row % 2 else 'HC'}\n" for row, cell in enumerate(cells))
    return "file,participant_id,group\n" + "".join(rows)


@pytest.mark.parametrize(
    "spelling",
    [
        "{0}/run/{0}_confounds.csv",
        "{0}_confounds.csv",
        "{0}_confounds",
        "{0}_Confounds.csv",
        r"D:\study\{0}\run\{0}_confounds.csv",
        "../in/{0}/run/{0}_confounds.csv",
    ],
)
def test_exactly_the_named_files_are_read(tmp_path, spelling):
    scans = ["1/run/1_confounds.csv", "2/run/2_confounds.csv"]
    root = files(tmp_path, *scans, "3/run/3_confounds.csv", "sub-1_timeseries.tsv", "notes.txt")
    labels = label(root, table(spelling.format(1), spelling.format(2)))
    assert targets(labels, by="file") == dict(zip(scans, ["HC", "AD"], strict=True))
    assert labels.exclusions.empty


def test_named_files_may_have_any_extension_and_lie_beside_raw_images(tmp_path):
    scans = ["sub-1/func/signals.dat", "sub-2/func/signals.dat"]
    root = files(tmp_path, *scans, "sub-1/func/sub-1_task-rest_bold.nii.gz")
    assert targets(label(root, table(*scans)), by="file") == {scans[0]: "HC", scans[1]: "AD"}


def test_the_named_stage_of_dparsf_is_read(tmp_path):
    stages = [f"Results/ROISignals_FunImgAR{letters}" for letters in ("WC", "WCF")]
    root = files(tmp_path, *(f"{stage}/ROISignals_{n}.txt" for stage in stages for n in "ab"))
    labels = label(root, table(*(f"{stages[0]}/ROISignals_{n}.txt" for n in "ab")))
    assert {(scan.layout, scan.path.parent) for scan in labels.scans} == {
        ("dparsf", root / stages[0])
    }


def test_an_absent_file_is_among_the_exclusions(tmp_path):
    for seed, name in enumerate("abcd"):
        write(tmp_path / f"in/{name}.txt", as_text(noise(60, seed=seed)))
    path = write(tmp_path / "labels.csv", table("a.txt", "b.txt", "gone.txt", "c.txt"))
    study = read_study(tmp_path / "in", labels=path)
    assert len(study) == 3
    assert "leaves out 1 table: d.txt" in study.origin.about["notices"][0]
    assert study.exclusions[["file", "participant_id"]].values.tolist() == [["gone.txt", "sub-p2"]]


@pytest.mark.parametrize(
    "text", ["participant_id,dx\ns1,a\ns2,b\n", "file;age\ns1.csv;30\ns2.csv;41\n"]
)
def test_a_spare_labels_table_is_no_scan(tmp_path, text):
    write(tmp_path / "my_groups.csv", text)
    write(
        tmp_path / "odd.csv",
        as_text([("subject", "a", "b"), *(("s1", *row) for row in noise(9, 2))]),
    )
    for name in ("s1.csv", "s2.csv"):
        write(tmp_path / name, as_text(noise()))
    found = find(tmp_path)
    assert names(found) == ["odd.csv", "s1.csv", "s2.csv"]
    assert "my_groups.csv" in found.notices[0]


@pytest.mark.parametrize(
    ("values", "sessions"), [(("EC", "EO"), ["EC", "EO"]), (("-1", "1"), ["m1", "1"])]
)
def test_one_persons_files_with_different_labels_are_samples(tmp_path, values, sessions):
    root = files(tmp_path, "a.txt", "b.txt", "c.txt")
    text = "file,participant_id,group\na.txt,1,{0}\nb.txt,1,{1}\nc.txt,2,{1}\n".format(*values)
    found = label(root, text, positive_class=values[1]).table
    assert found.session_id.fillna("").tolist() == [*(f"ses-{s}" for s in sessions), ""]
    assert found.target.tolist() == [*values, values[1]]
    assert found.participant_id.tolist() == ["sub-1", "sub-1", "sub-2"]


def test_runs_are_joined_only_with_those_of_the_same_label(tmp_path):
    for run in "123":
        fmriprep_run(tmp_path / "in", "1", f"task-rest_run-{run}")
    labels = label(tmp_path / "in", "participant_id,run,group\n1,1,HC\n1,2,AD\n1,3,hc\n")
    assert [scan.session.upper() for scan in labels.scans] == ["HC", "AD", "HC"]
    assert labels.scans[0].session == labels.scans[2].session


def test_files_are_told_apart_before_a_target_is_chosen(tmp_path):
    path = write(tmp_path / "t.csv", "file,participant_id,age,eyes\na.txt,1,9,EC\nb.txt,1,9,EO\n")
    found = find_scans(
        files(tmp_path, "a.txt", "b.txt"), Selection(), labels=LabelOptions(str(path))
    )
    assert [scan.session for scan in found.scans] == ["EC", "EO"]


def test_namesakes_in_two_groups_folders_are_not_taken_for_one_person(tmp_path):
    with pytest.raises(DataError, match="would both be named"):
        label(files(tmp_path, "HC/s1.txt", "AD/s1.txt"), labels="folders")


def test_a_persons_samples_share_a_fold(tmp_path):
    rows = [(f"{n}_{eyes}.txt", f"p{n}", eyes) for n in range(12) for eyes in ("EC", "EO")]
    for seed, (name, *_) in enumerate(rows):
        write(tmp_path / "in" / name, as_text(noise(80, seed=seed)))
    path = write(tmp_path / "labels.tsv", as_text([("file", "participant_id", "group"), *rows]))
    study = read_study(tmp_path / "in", labels=path, positive_class="EO")
    predictions = evaluate(
        study, analysis=Analysis(methods="pc", folds=3, repeats=1)
    ).results.predictions
    by_person = predictions.groupby("participant_id")
    assert np.all(by_person["fold"].nunique() == 1) and np.all(by_person["true"].nunique() == 2)
