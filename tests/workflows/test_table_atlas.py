"""What tables say of their own regions counts for more than --atlas, or a saved model."""

import numpy as np
import pandas as pd
import pytest
from fbnclass import evaluate
from scipy.io import savemat

from bids_app.atlases.load import load_atlas
from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.workflows.read_study import read_study
from tests.workflows.commands import QUICK, fbnclass, only, refusal, table

SEVEN = list(load_atlas("Schaefer100").regions["name"])
SEVENTEEN = [f"17Networks_{side}H_VisCent_ExStr_{n}" for side in "LR" for n in range(1, 51)]
BIDS = "{0}/func/{0}_task-rest_atlas-%s_timeseries.tsv"
HALFPIPE = "{0}/func/task-rest/{0}_task-rest_feature-corr_atlas-%s_timeseries.tsv"


def write(root, pattern, header=None, width=100, people=2, networks=False):
    ids = [f"sub-{n:02}" for n in range(people)]
    for seed, person in enumerate(ids):
        frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(130, width)), columns=header)
        (path := root / pattern.format(person)).parent.mkdir(parents=True, exist_ok=True)
        frame = frame.corr() if networks else frame
        frame.to_csv(path, sep="\t", index=False, header=bool(header), float_format="%.4f")
    groups = ["control", "patient"] * (people // 2)
    labels = pd.DataFrame({"file": [pattern.format(person) for person in ids], "group": groups})
    labels.to_csv(root / "participants.tsv", sep="\t", index=False)
    return root


def regions_of(root, **options):
    (atlas,) = read_study(root, n_jobs=1, **options).atlases.values()
    return atlas.regions


def refused(root, **options):
    with pytest.raises(DataError) as error:
        regions_of(root, **options)
    assert error.value.kind == "other_atlas"
    return str(error.value)


def names_file(folder, names):
    (folder / "names.txt").write_text("\n".join(names))
    return folder / "names.txt"


@pytest.mark.parametrize(
    "pattern",
    [
        BIDS % "Schaefer2018p100n17",
        BIDS % "Schaefer117",
        BIDS % "schaefer100x17",
        BIDS % "Schaefer2018_desc-100Parcels17Networks",
        "{0}/func/{0}_task-rest_seg-Schaefer201817Networks100Parcels_timeseries.tsv",
        "Schaefer2018_100Parcels_17Networks_order/{0}.txt",
        "{0}_schaefer_17net.txt",
    ],
)
def test_a_name_that_states_17_networks_is_refused(tmp_path, pattern):
    assert "17-network order" in refused(write(tmp_path / "in", pattern), atlas="Schaefer100")


@pytest.mark.parametrize(
    "pattern",
    [
        BIDS % "Schaefer100",
        BIDS % "Mine",
        "{0}/func/{0}_task-rest_seg-Schaefer20187Networks100Parcels_timeseries.tsv",
        "schaefer100/{0}_scan17.txt",
        "power_analysis/{0}17_network.txt",
        "aal/{0}_schaefer100.txt",
    ],
)
def test_other_names_leave_the_atlas_its_regions(tmp_path, pattern):
    regions = regions_of(write(tmp_path / "in", pattern), atlas="Schaefer100")
    assert list(regions["name"]) == SEVEN and "x" in regions


@pytest.mark.parametrize(
    ("pattern", "width", "atlas", "columns"),
    [
        ("{0}_rois_cc200.1D", 200, "Schaefer200", None),
        ("{0}_rois_ez.1D", 116, "AAL116", None),
        ("{0}_rois_aal.1D", 116, "Schaefer100Tian", None),
        (BIDS % "Dosenbach160", 160, "AAL116", "1-116"),
        (BIDS % "AAL3", 166, "AAL116", "1-116"),
        (BIDS % "Schaefer200", 200, "Schaefer100", "1-100"),
    ],
)
def test_a_name_that_states_another_atlas_is_refused(tmp_path, pattern, width, atlas, columns):
    root = write(tmp_path / "in", pattern, width=width)
    assert pattern.format("sub-00") in refused(root, atlas=atlas, roi_columns=columns)


@pytest.mark.parametrize("networks", [False, True])
def test_a_header_of_other_regions_is_refused(tmp_path, networks):
    root = write(tmp_path / "in", "{0}.tsv", SEVENTEEN, networks=networks)
    assert SEVENTEEN[0] in refused(root, atlas="Schaefer100")
    assert list(regions_of(root)["name"]) == SEVENTEEN


@pytest.mark.parametrize("pattern", ["Schaefer_lab/{0}.txt", "AAL3mm/{0}.txt", "{0}_CC200061.txt"])
def test_a_name_that_only_resembles_an_atlass_is_no_contradiction(tmp_path, pattern):
    assert "x" in regions_of(write(tmp_path / "in", pattern, width=116), atlas="AAL116")


def test_one_file_among_many_does_not_speak_for_the_cohort(tmp_path):
    root = write(tmp_path / "in", "{0}.txt", width=116, people=4)
    (root / "sub-00.txt").rename(root / "CC200.txt")
    (root / "participants.tsv").unlink()
    assert "x" in regions_of(root, atlas="AAL116")


def test_the_header_wins_where_the_atlas_only_chose_the_files(tmp_path):
    regions = regions_of(
        write(tmp_path / "in", BIDS % "Schaefer100", SEVENTEEN), atlas="Schaefer100"
    )
    assert list(regions["name"]) == SEVENTEEN and "x" not in regions


def test_a_header_that_names_every_region_outweighs_the_folder(tmp_path):
    root = write(tmp_path / "aal", "{0}.tsv", [name.removeprefix("7Networks_") for name in SEVEN])
    assert list(regions_of(root, atlas="Schaefer100")["name"]) == SEVEN


def test_region_names_must_fit_the_atlas_and_the_files(tmp_path):
    plain = write(tmp_path / "plain", "{0}.txt")
    names = names_file(tmp_path, SEVENTEEN)
    assert "names.txt" in refused(plain, atlas="Schaefer100", region_names=names)
    with pytest.raises(DataError, match="17-network order") as error:
        root = write(tmp_path / "in", BIDS % "Schaefer117")
        regions_of(root, region_names=names_file(tmp_path, SEVEN))
    assert error.value.option == "region_names"


def test_halfpipe_must_be_shown_to_have_the_7_network_order(tmp_path):
    options = {"atlas": "Schaefer100", "roi_columns": "1-100"}
    root = write(tmp_path / "a", HALFPIPE % "schaefer100", width=134)
    assert list(regions_of(root, **options)) == ["index", "name"]
    assert "x" in regions_of(root, region_names=names_file(tmp_path, SEVEN), **options)
    combined = write(tmp_path / "b", HALFPIPE % "schaefer2018combined", width=134)
    assert "HALFpipe" in refused(combined, **options)


def test_the_mask_in_dparsfs_key_counts(tmp_path):
    (folder := tmp_path / "in/Results/ROISignals_FunImgARCWF").mkdir(parents=True)
    mask = "Schaefer2018_100Parcels_17Networks_order_FSLMNI152_1mm"
    rows = "".join(f"{n}\t{n}\t/masks/{mask}.nii\n" for n in range(1, 101))
    (folder / "ROI_OrderKey_a.tsv").write_text(f"Order\tLabel in Mask\tROI Definition\n{rows}")
    savemat(
        folder / "ROISignals_a.mat", {"ROISignals": np.random.default_rng(0).random((130, 100))}
    )
    command = (tmp_path / "in", tmp_path / "out", "participant", "--atlas", "Schaefer100")
    assert mask in refusal(*command, code=65)


def test_a_model_takes_no_tables_in_the_other_order(tmp_path, out):
    training = write(tmp_path / "training", "{0}.txt", people=12)
    log = fbnclass(training, out, "group", *QUICK, "--atlas", "Schaefer100").log
    assert "taken to be in Schaefer's 7-network order" in log
    predict = ("predict", "--model", only(out, "group/*/model-pc"), "--atlas", "Schaefer100")
    for folder, pattern, header, cause in (
        ("a", BIDS % "Schaefer2018p100n17", None, "17-network order"),
        ("b", "{0}.tsv", SEVENTEEN, SEVENTEEN[0]),
        ("c", HALFPIPE % "schaefer100", None, "HALFpipe"),
    ):
        assert cause in refusal(write(tmp_path / folder, pattern, header), out, *predict, code=65)
    fbnclass(write(tmp_path / "d", BIDS % "schaefer100x7"), out, *predict, "--no-reports")
    assert len(table(only(out, "predict/*/predictions.tsv"))) == 2


def test_an_older_model_that_misnames_its_regions_still_predicts(tmp_path, out, monkeypatch):
    training = write(tmp_path / "training", "{0}.tsv", SEVENTEEN, people=12)
    with monkeypatch.context() as unchecked:  # as version 0.2.0 trained it
        unchecked.setattr("bids_app.atlases.load.disagreement", lambda *names: None)
        unchecked.setattr("bids_app.workflows.table_atlas.contradiction", lambda *tables: None)
        fbnclass(training, out, "group", *QUICK, "--atlas", "Schaefer100")
    predict = (out, "predict", "--no-reports", "--model", only(out, "group/*/model-pc"))
    assert "only tables with" in refusal(write(tmp_path / "a", "{0}.tsv", SEVEN), *predict, code=65)
    log = fbnclass(write(tmp_path / "b", "{0}.tsv", SEVENTEEN), *predict).log
    assert "Its predictions hold" in log
    assert table(only(out, "predict/*/predictions.tsv"))["score"].notna().sum() == 2


def test_in_python_the_columns_must_fit_the_regions_table():
    random = np.random.default_rng(0)
    scans = [pd.DataFrame(random.normal(size=(130, 100)), columns=SEVENTEEN) for _ in range(12)]
    regions = load_atlas("Schaefer100").regions
    with pytest.raises(DataError, match=SEVENTEEN[0]):
        evaluate(scans, [0, 1] * 6, regions=regions, analysis=Analysis(folds=3, repeats=1))
