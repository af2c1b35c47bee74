import pytest

from bids_app.errors import DataError
from bids_app.inputs.options import Selection
from tests.inputs.trees import files, label, people, targets


def test_a_folder_for_each_class(tmp_path):
    labels = label(files(tmp_path, "Controls/a.txt", "ASD/x/b.txt", "c.txt"), labels="folders")
    assert (targets(labels), labels.positive_class) == (
        {"sub-a": "Controls", "sub-b": "ASD"},
        "ASD",
    )
    assert labels.exclusions.file.tolist() == ["c.txt"]


def test_classes_in_the_ids(tmp_path):
    labels = label(people(tmp_path, "control01", "patient01", "07"), label_pattern="^[a-z]+")
    assert targets(labels) == {"sub-control01": "control", "sub-patient01": "patient"}
    root = files(tmp_path / "other", "EC01.txt", "EO01.txt")
    labels = label(root, label_pattern=r"(E[CO])(?P<participant>\d+)", positive_class="EO")
    assert labels.table[["participant_id", "target"]].values.tolist() == [
        ["sub-01", "EC"],
        ["sub-01", "EO"],
    ]


@pytest.mark.parametrize(
    "text", ["0\n1\n0\n", "label\n0\n1\n0", "0 1 0\n", "0,1,0", " 0.0e+00\n 1.0e+00\n 0\n"]
)
def test_a_bare_column_follows_all_the_files(tmp_path, text):
    root = files(tmp_path, "a.txt", "b.txt", "c.txt")
    labels = label(root, text, selection=Selection(participants=("b", "c")))
    assert targets(labels) == {"sub-b": "1", "sub-c": "0"}
    assert "different person" in labels.notices[0]


def test_a_bare_column_must_fit_beyond_doubt(tmp_path):
    root = files(tmp_path, "s1.txt", "s2.txt", "s10.txt")
    with pytest.raises(DataError, match="2 labels, but there are 3 scans"):
        label(root, "0\n1\n")
    with pytest.raises(DataError, match="order of the files is ambiguous"):
        label(root, "0\n0\n1\n")
    assert targets(label(root, "0\n1\n1\n")) == {"sub-s1": "0", "sub-s2": "1", "sub-s10": "1"}


@pytest.mark.parametrize("owner", ["participant_id", "Subject"])
def test_the_table_says_whose_a_file_is(tmp_path, owner):
    root = files(tmp_path, "pre/a.txt", "post/a.txt", "pre/b.txt", "post/c.txt")
    rows = "pre/a.txt,001,1,0\nD:\\data\\post\\a.txt,1,2,1\nb,2,1,0\nc.mat,sub-2,2,1\n"
    labels = label(
        root, f"file,{owner},session,group\n{rows}", selection=Selection(participants=("1",))
    )
    assert targets(labels, "file") == {"pre/a.txt": "0", "post/a.txt": "1"}
    assert len({scan.participant for scan in labels.scans}) == 1
    assert [scan.session for scan in labels.scans] == ["2", "1"]


def test_a_file_never_takes_the_row_of_its_namesake(tmp_path):
    root = files(tmp_path, "hc/1.txt", "hc/2.txt", "hc/3.txt")
    labels = label(root, "file,group\nad/1.txt,AD\nhc/2.txt,HC\nhc/3.txt,AD\n")
    assert labels.table.file.tolist() == ["hc/2.txt", "hc/3.txt"]


def test_one_persons_files_are_told_apart_and_agree(tmp_path):
    root = files(tmp_path, "a.txt", "b.txt", "c.txt")
    labels = label(root, "file,participant_id,group\na,1,0\nb,1,1\n")
    assert labels.table[["participant_id", "target"]].values.tolist() == [
        ["sub-1", "0"],
        ["sub-1", "1"],
    ]
    with pytest.raises(DataError, match=r"a\.txt and b\.txt are runs.*site differs"):
        label(root, "file,participant_id,run,group,site\na,1,1,0,x\nb,1,2,0,y\nc,2,1,1,x\n")
    labels = label(root, "file,who,group\na,1,0\nb,2,1\nc,,1\n", participant_column="who")
    assert labels.exclusions.file.tolist() == ["c.txt"]
