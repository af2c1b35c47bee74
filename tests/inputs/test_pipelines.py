"""Folders as other pipelines write them."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from bids_app.atlases.load import DATA
from bids_app.errors import DataError, UsageError
from bids_app.inputs.censoring import read_censoring
from bids_app.inputs.confounds import read_confounds, read_repetition_time
from bids_app.inputs.find import find_scans
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.options import Selection
from bids_app.inputs.series import read_series
from bids_app.signals.options import ExclusionOptions, SignalOptions
from bids_app.signals.process import process_series
from tests.inputs.trees import as_text, find, label, names, noise, targets, touch, write

VALUES, RUN = noise(), "sub-1/func/sub-1_task-rest"
NETWORK = np.corrcoef(VALUES.T)


def processed(scan):
    values, censoring = read_series(scan).values, read_censoring(scan, None, 0.5)
    limits = ExclusionOptions(min_time=0)
    return process_series(scan, values, SignalOptions(), limits, censoring=censoring)


def chosen(root, **entities):
    return find(root, filter_file=write(root.parent / "filter.json", {"bold": entities}))


def xcp_d(root, run, fd=0.1):
    outliers = [[int(volume in (0, 7, 29)), 1] for volume in range(30)]
    write(
        root / f"{RUN}{run}_outliers.tsv",
        as_text([["framewise_displacement", "exact_9"], *outliers]),
    )
    header = ["framewise_displacement", "framewise_displacement_filtered"]
    write(root / f"{RUN}{run}_motion.tsv", as_text([header, [0, 0], *[[0.9, fd]] * 29]))
    touch(
        root,
        f"{RUN}{run}_space-MNI_desc-linc_qc.tsv",
        f"{RUN}{run}_space-MNI_desc-denoised_bold.nii.gz",
    )
    write(root / f"{RUN}{run}_space-MNI_desc-denoised_bold.json", {"RepetitionTime": 0.8})
    touch(root, f"{RUN}{run}_space-MNI_atlas-A_stat-coverage_bold.tsv")
    return f"{root}/{RUN}{run}_space-MNI_atlas-A_stat-"


@pytest.mark.parametrize("mode", ["abcd", "linc"])
def test_xcp_d_series_lose_their_outliers_and_keep_their_motion(tmp_path, mode):
    kept = np.setdiff1d(range(30), (0, 7, 29))
    rows = VALUES if mode == "abcd" else VALUES[kept]
    for run, fd in (("_run-1", 0.1), ("_run-2", 0.2), ("", 0.15)):
        write(tmp_path / f"{xcp_d(tmp_path, run, fd)}mean_timeseries.tsv", as_text(rows))
    found = find(tmp_path)
    assert found.about == {"pipeline": "XCP-D"}
    for scan, fd in zip(found.scans, (0.1, 0.2), strict=True):
        run = processed(scan)
        np.testing.assert_array_equal(run.series, VALUES[kept])
        assert (run.kept.tolist(), run.quality["censored_volumes"]) == (kept.tolist(), 3)
        assert read_confounds(scan).table.framewise_displacement[5] == fd
        assert read_repetition_time(scan) == 0.8
    write(scan.path, as_text(VALUES[:20]))
    with pytest.raises(DataError, match="keeps 27 of 30 volumes"):
        processed(scan)


def test_xcp_d_networks_alone(tmp_path):
    write(tmp_path / f"{xcp_d(tmp_path, '')}pearsoncorrelation_relmat.tsv", as_text(NETWORK))
    (scan,) = find(tmp_path).scans
    assert read_matrix(scan).quality == pytest.approx({"mean_fd": 0.1})


def test_halfpipe(tmp_path):
    root = touch(
        tmp_path / "in",
        f"{RUN}_setting-a_bold.nii.gz",
        f"{RUN}_setting-a_desc-confounds_regressors.tsv",
    )
    for feature, fd in (("gsr", 0.2), ("aroma", 0.3)):
        stem = root / f"sub-1/func/task-rest/sub-1_task-rest_feature-{feature}_atlas-A"
        write(root / f"{stem}_timeseries.tsv", as_text(VALUES))
        write(root / f"{stem}_timeseries.json", {"FDMean": fd, "SamplingFrequency": 2.0})
        for kind in ("correlation", "covariance"):
            write(root / f"{stem}_desc-{kind}_matrix.tsv", as_text(NETWORK))
    with pytest.raises(UsageError, match="`feature`: aroma, gsr"):
        find(root)
    (scan,) = chosen(root, feature="gsr").scans
    assert (read_series(scan).quality, read_repetition_time(scan)) == ({"mean_fd": 0.2}, 2)
    for path in root.rglob("*_timeseries.tsv"):
        path.unlink()
    (scan,) = chosen(root, feature="aroma").scans
    assert ("correlation" in scan.path.name, read_matrix(scan).quality) == (True, {"mean_fd": 0.3})


def test_cpac_is_not_taken_for_fmriprep(tmp_path):
    root = touch(tmp_path / "in", f"{RUN}_space-MNI152NLin6ASym_reg-a_desc-preproc_bold.nii.gz")
    write(root / f"{RUN}_desc-FDPower_motion.1D", as_text([[0]] + [[0.25]] * 29))
    write(root / f"{RUN}_desc-FDJenkinson_motion.1D", as_text([[0.1]] * 30))
    header = "#" + ",".join(f"Mean_{label}  " for label in range(1, 7)) + "\n"
    for reg in ("36Parameter", "aCompCor"):
        stem = f"{RUN}_atlas-A_space-MNI152NLin6ASym_reg-{reg}"
        write(root / f"{stem}_desc-Mean_timeseries.1D", header + as_text(VALUES, ","))
        touch(
            root, f"{stem}_desc-PearsonNilearn_correlations.tsv", f"{RUN}_reg-{reg}_regressors.1D"
        )
    (scan,) = chosen(root, reg="aCompCor").scans
    np.testing.assert_array_equal(read_series(scan).values, VALUES)
    assert read_confounds(scan).table.framewise_displacement[1] == 0.25


@pytest.mark.parametrize("entity", ["reg", "filt", "res"])
def test_people_processed_differently_are_never_one_cohort(tmp_path, entity):
    touch(
        tmp_path,
        f"sub-1_site-a_{entity}-1_timeseries.tsv",
        f"sub-2_site-b_{entity}-2_timeseries.tsv",
    )
    with pytest.raises(UsageError, match=f"differ in `{entity}`"):
        find(tmp_path)


def test_real_giga_connectome_and_xcp_d(real_data, tmp_path):
    root = real_data("formats") / "giga_connectome"
    only = write(tmp_path / "f.json", {"bold": {"seg": "Schaefer20187Networks100Parcels"}})
    for layout, read in (("timeseries", read_series), ("matrices", read_matrix)):
        first, _ = find(root, filter_file=only, input_format=layout).scans
        expected = pd.read_csv(first.path, sep="\t").to_numpy()
        expected = expected * (1 - np.eye(100)) if layout == "matrices" else expected
        np.testing.assert_allclose(read(first).values, expected, atol=1e-7)
        assert read(first).quality == {"mean_fd": 0.03, "censored_volumes": 0, "dummy_scans": 5}
        assert read_repetition_time(first) == 2
    (scan,) = find(real_data("formats") / "xcp_d").scans
    expected, series = pd.read_csv(scan.path, sep="\t"), read_series(scan)
    np.testing.assert_allclose(series.values, expected, rtol=1e-14)
    assert series.names == tuple(expected.columns)


def test_giga_connectome_parcels_keep_their_places(tmp_path):
    seg = "seg-Schaefer20187Networks8Parcels"
    write(tmp_path / f"{RUN}_{seg}_desc-denoiseSimple_timeseries.tsv", as_text([range(6), *VALUES]))
    with pytest.raises(DataError, match="6 of 8 parcels"):
        read_series(find(tmp_path).scans[0])
    image = write(tmp_path / f"atlases/sub-1/func/sub-1_{seg}_dseg.nii.gz")
    nib.Nifti1Image(np.int16([0, 0, 1, 3, 4, 5, 6, 8]).reshape(2, 2, 2), np.eye(4)).to_filename(
        image
    )
    values = read_series(find(tmp_path).scans[0]).values
    np.testing.assert_array_equal(values, np.insert(VALUES, [1, 5], np.nan, axis=1))


def test_athena_files_find_their_rows(tmp_path):
    root = touch(tmp_path / "in", "KKI/KKI_phenotypic.csv", "KKI/KKI_motion.csv")
    for person, run in (("0010001", 1), ("0010001", 2), ("2014113", 1)):
        for steps in ("sfnwmrda", "snwmrda"):
            touch(root, f"KKI/{person}/{steps}{person}_session_1_rest_{run}_aal_TCs.1D")
    labels = label(root, "ScanDir ID,DX\n10001,0\n2014113,1\n", target="dx")
    assert targets(labels) == {"sub-0010001": "0", "sub-2014113": "1"}
    assert [scan.keys["run"] for scan in labels.scans] == ["1", "2", "1"]
    assert all(scan.path.name.startswith("sf") for scan in labels.scans)


def test_a_sub_folder_says_whose_a_file_is_and_the_atlas_chooses(tmp_path):
    for person in ("sub-004", "sub-044/ses-2"):
        touch(tmp_path / person, "timeseries_aal.csv", "timeseries_cc200.csv", "phenotypic.csv")
    with pytest.raises(UsageError, match="`atlas`: aal, cc200"):
        find(tmp_path)
    found = find_scans(tmp_path, Selection(), atlas="AAL116")
    assert names(found) == ["timeseries_aal.csv"] * 2
    assert [scan.keys for scan in found.scans] == [{"sub": "004"}, {"sub": "044", "ses": "2"}]


def test_rest_meta_mdd(tmp_path):
    root, table = tmp_path / "in", noise(5, 2287)
    for name, width in (("S1-1-0001", 1833), ("S2-2-0001", 1568), ("S20-2-0001", 2287)):
        savemat(write(root / f"ROISignals_{name}.mat"), {"ROISignals": table[:, :width]})
    for atlas, size, start in ((None, 116, 0), ("Dosenbach160", 160, 1408), ("cc.nii", 200, 228)):
        for scan in find_scans(root, Selection(), atlas=atlas, n_regions=size).scans:
            np.testing.assert_array_equal(read_series(scan).values, table[:, start : start + size])
    assert read_series(find(root).scans[0]).atlas == "AAL116"
    whole, short, _ = find_scans(root, Selection(), atlas="Power264").scans
    np.testing.assert_array_equal(read_series(whole).values, table[:, 1569:1833])
    with pytest.raises(DataError, match="has 1568 columns"):
        read_series(short)
    with pytest.raises(UsageError, match="do not hold"):
        find_scans(root, Selection(), atlas="Schaefer200", n_regions=200)
    labels = label(root, label_pattern="-([12])-", positive_class="1")
    assert labels.table[["site", "target"]].values.tolist() == [
        ["S1", "1"],
        ["S2", "2"],
        ["S20", "2"],
    ]


KEY = ("Order", "Label in Mask", "ROI Definition")


def test_dpabisurf(tmp_path):
    folder = (
        touch(tmp_path, "FunImg/sub-1/a.nii") / "Results/ROISignals_SurfLHSurfRHVolu_FunSurfWCF"
    )
    touch(folder, "ROI_CenterOfMass.mat", "ROICorrelation_sub-1.txt")
    write(folder / "ROISignals_sub-1.txt", as_text(VALUES))
    write(tmp_path / "RealignParameter/sub-1/FD_Power_sub-1.txt", as_text([[0.2]] * 30))
    key = [(n, n, mask) for mask in ("lh.label.gii", "rh.label.gii", "Tian.nii") for n in (1, 2)]
    write(folder / "ROI_OrderKey.tsv", as_text([KEY, *key[:3], KEY, *key]))  # run twice
    for stage in (None, "FunSurfWCF"):
        found = find(tmp_path, stage=stage)
        (scan,) = found.scans
        assert (scan.participant, found.about["pipeline"]) == ("1", "DPABISurf")
    assert read_series(scan).names[1::3] == ("lh.label.gii_2", "Tian_1")
    assert read_confounds(scan).table.framewise_displacement.mean() == pytest.approx(0.2)


@pytest.mark.parametrize("n_runs", [1, 2])
@pytest.mark.parametrize(("mask", "atlas"), [("aal", "AAL116"), ("Schaefer100_Tian16", None)])
def test_dpabisurf_with_volume_regions_alone(tmp_path, n_runs, mask, atlas):
    """Only the left hemisphere's key gives the joined key a header."""
    folder, values = tmp_path / "Results/ROISignals_SurfLHSurfRHVolu_FunSurfWCF", noise(30, 116)
    write(folder / "ROISignals_sub-1.txt", as_text(values))
    key = [(n, n, f"/data/Masks_MNIFunSpace/FCROI_1_sub-1_{mask}.nii") for n in range(1, 117)]
    write(folder / "ROI_OrderKey.tsv", as_text(key * n_runs))
    series = read_series(find(tmp_path).scans[0])
    np.testing.assert_array_equal(series.values, values)
    assert series.atlas == atlas


def test_dpabisurf_with_seeds_on_the_right_and_in_the_volume(tmp_path):
    folder = tmp_path / "Results/ROISignals_SurfLHSurfRHVolu_FunSurfWCF"
    write(folder / "ROISignals_sub-1.txt", as_text(VALUES[:, :3]))
    key = [(1, "/data/rh.gii"), (1, "/data/a.nii"), (2, "/data/b.nii")]
    write(folder / "ROI_OrderKey.tsv", as_text([(1, "/data/earlier.nii"), *key]))
    assert read_series(find(tmp_path).scans[0]).names == ("rh.gii", "a", "b")


def copies(root, size):
    """Each column's mean is its label. The second person lacks label 9, and the third the last."""
    folder = root / "Results/ROISignals_FunImgARCWF"
    for person, absent in (("1", 0), ("2", 9), ("3", size)):
        labels = [each for each in range(1, size + 1) if each != absent]
        write(folder / f"ROISignals_{person}.txt", as_text(noise(9, len(labels)) / 9 + labels))
        key = [(n, each, rf"D:\Masks\FCROI_1_{person}.nii") for n, each in enumerate(labels, 1)]
        write(folder / f"ROI_OrderKey_{person}.tsv", as_text([KEY, *key]))


@pytest.mark.parametrize(("size", "atlas"), [(116, "AAL116"), (20, None)])
def test_dparsf_copies_of_a_mask_line_up(tmp_path, size, atlas):
    copies(tmp_path, size)
    for person, absent in (("1", 0), ("2", 9), ("3", size)):
        series = read_series(find(tmp_path, participants=(person,)).scans[0])
        expected = [np.nan if each == absent else each for each in range(1, size + 1)]
        np.testing.assert_array_equal(series.values.mean(axis=0).round(), expected)
        assert (series.atlas, series.names) == (atlas, None)


def test_the_copy_itself_says_whether_it_is_aal(tmp_path):
    copies(tmp_path, 116)
    aal = nib.load(DATA / "AAL116.nii.gz")
    labels = np.asarray(aal.dataobj)
    for values, atlas in ((labels, "AAL116"), (np.where(labels, 117 - labels, 0), None)):
        nib.Nifti1Image(np.int16(values), aal.affine).to_filename(
            write(tmp_path / "Masks/FCROI_1_1.nii")
        )
        assert read_series(find(tmp_path).scans[0]).atlas == atlas


@pytest.mark.parametrize(
    "masks",
    [
        "Masks/SegmentationMasks/MNIFunSpace_ThrdMask_a_{WM,CSF}.nii",
        "Masks/AllResampled_{WhiteMask_09,CsfMask_07}_91x109x91.nii",
        "T1ImgNewSegment/a/{wc2,wc3}coT1.nii",
    ],
)
@pytest.mark.parametrize("series", [False, True])
def test_dparsf_tissue_signals_come_from_the_images(tmp_path, masks, series):
    data = noise(4**3, 30).reshape(4, 4, 4, 30)
    data[0, 0, 0] = np.nan
    nib.Nifti1Image(data, np.eye(4)).to_filename(write(tmp_path / "FunImgARW/a/bold.nii"))
    before, tissues, after = masks.replace("}", "{").split("{")
    for plane, tissue in enumerate(tissues.split(",")):
        mask = np.full((4, 4, 4), 0.5 if "wc" in masks else 0)
        mask[3 - plane] = 1  # stored from right to left
        flipped = np.diag([-1.0, 1, 1, 1]) + 3 * np.eye(4, k=3)
        nib.Nifti1Image(np.float32(mask), flipped).to_filename(
            write(tmp_path / (before + tissue + after))
        )
    touch(tmp_path, *["Results/ROISignals_FunImgARW/ROISignals_a.txt"] * series)
    table = read_confounds(find(tmp_path).scans[0]).table
    np.testing.assert_allclose(table[["white_matter", "csf"]], np.nanmean(data[:2], axis=(1, 2)).T)
