import numpy as np
import pytest

from bids_app.errors import DataError, UsageError
from bids_app.inputs.find import find_scans
from bids_app.inputs.options import Selection
from bids_app.inputs.selection import parse_columns
from bids_app.inputs.series import read_series
from tests.inputs.trees import as_text, find, names, noise, touch, write

OURS = "sub-1/func/sub-1_task-unknown_atlas-AAL116"


def our_output(root):
    write(root / "dataset_description.json", {"GeneratedBy": [{"Name": "fbnclass"}]})
    write(root / f"{OURS}_desc-simple_timeseries.tsv", as_text([("a", "b"), *noise(5, 2)]))
    sidecar = {"CensoredVolumes": [0, 3], "Quality": {"mean_fd": 0.2}}
    write(root / f"{OURS}_desc-simple_timeseries.json", sidecar)
    touch(root, f"{OURS}_dseg.tsv", f"{OURS}_meas-pc_desc-simple_relmat.tsv", "group/a/metrics.tsv")
    return touch(root, "group/a/networks/meas-pc_desc-control_relmat.tsv")


def test_ids_come_from_file_names(tmp_path):
    people = {
        "ROISignals_Sub_001.mat": "Sub001",
        "KKI_0050772_rois_aal.1D": "KKI0050772",
        "s060.CSV": "s060",
        "deeper/sub-07_ses-2_task-rest_run-1.npy": "07",
    }
    others = ("README.txt", "label.txt", "sessions.tsv", "._s060.CSV", "a.png", ".git/x.txt")
    touch(tmp_path, *people, *others, "ROISignals_Sub_001.txt", "ROICorrelation_Sub_001.txt")
    (tmp_path / "deeper/up").symlink_to(tmp_path)
    scans = find(tmp_path).scans
    assert {str(s.path.relative_to(tmp_path)): s.participant for s in scans} == people
    assert [(s.session, s.task, s.entities) for s in scans if s.session] == [
        ("2", "rest", (("run", "1"),))
    ]
    assert all(len(scan.done) == 3 for scan in scans)


@pytest.mark.parametrize(
    "files",
    [
        ("a_1.txt", "a-1.txt"),
        ("x/s1.txt", "y/s1.txt"),
        ("s1.csv", "S1.npy"),
        ("sub-1_EC.txt", "sub-1_EO.txt"),
    ],
)
def test_two_files_of_one_name_are_refused(tmp_path, files):
    touch(tmp_path, *files, "other.txt")
    with pytest.raises(DataError, match="would both be named"):
        find(tmp_path, participants=("other",))


def test_output_inside_the_input_is_never_read_back(tmp_path):
    our_output(touch(tmp_path, "a.txt", "b.txt", "regions.txt", "new/c.tsv") / "earlier")
    found = find_scans(tmp_path, Selection(), ignore=[tmp_path / "new", tmp_path / "regions.txt"])
    assert names(found) == ["a.txt", "b.txt"]


def test_our_output_is_input_with_its_censoring_and_quality(tmp_path):
    (scan,) = find(our_output(tmp_path)).scans
    series = read_series(scan)
    assert (scan.task, scan.entities, series.names) == (None, (), ("a", "b"))
    assert (series.kept.tolist(), series.quality) == ([1, 2, 4, 5, 6], {"mean_fd": 0.2})
    assert names(find(tmp_path, input_format="matrices")) == [
        "sub-1_task-unknown_atlas-AAL116_meas-pc_desc-simple_relmat.tsv"
    ]
    write(scan.path.with_suffix(".json"), {"CensoredVolumes": [40]})
    with pytest.raises(DataError, match="does not fit"):
        read_series(scan)


def test_xcp_d_output_gives_each_run_once_under_one_atlas(tmp_path):
    root, person = tmp_path / "xcp_d", "sub-1/func/sub-1_task-rest"
    for run in ("_run-1", "_run-2", ""):
        touch(root, f"{person}{run}_motion.tsv", f"{person}{run}_desc-denoised_bold.nii.gz")
        for atlas in ("Gordon", "Glasser"):
            for kind in ("mean_timeseries", "pearsoncorrelation_relmat", "coverage_bold"):
                touch(root, f"{person}{run}_space-fsLR_seg-{atlas}_stat-{kind}.tsv")
    with pytest.raises(UsageError, match="`seg`: Glasser, Gordon"):
        find(root)
    found = find(root, filter_file=write(tmp_path / "f.json", {"bold": {"seg": "Gordon"}}))
    assert names(found) == [
        f"sub-1_task-rest_run-{run}_space-fsLR_seg-Gordon_stat-mean_timeseries.tsv" for run in "12"
    ]
    assert not found.notices


def test_files_passed_over_for_their_names_are_told(tmp_path):
    found = find(touch(tmp_path, "sub-1_timeseries.tsv", "sub-2.tsv"))
    assert "sub-2.tsv" in found.notices[0]


def test_matrices_are_known_by_name_or_content(tmp_path):
    touch(tmp_path / "named", "ROICorrelation_a.txt", "ROICorrelation_FisherZ_a.txt")
    write(tmp_path / "plain/a.csv", as_text(np.corrcoef(noise().T)))
    for folder in ("named", "plain"):
        found = find(tmp_path / folder)
        assert [(s.participant, s.kind) for s in found.scans] == [("a", "matrix")]
        assert found.layout == "matrices"


def test_roi_columns_as_typed():
    assert parse_columns("1-3, 7 9:10") == (0, 1, 2, 6, 8, 9)
    for text in ("0-5", "5-1", "a", "", "3", "1-4,4", "1-999999999"):
        with pytest.raises(UsageError, match="--roi-columns"):
            parse_columns(text)
