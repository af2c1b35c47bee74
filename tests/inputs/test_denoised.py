"""Images that came denoised, and CIFTI networks."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bids_app.atlases.load import load_atlas
from bids_app.errors import DataError, InvalidDataset, UsageError
from bids_app.inputs.find import find_scans
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.options import Selection
from bids_app.simulate.painting import as_image, mni_grid, paint
from tests.inputs.trees import MNI, as_text, find, names, noise, save_parcels, touch, write
from tests.signals import runs
from tests.workflows.commands import fbnclass, only, sidecar, table

RUN = "sub-1/func/sub-1_task-rest"
IMAGE = f"{RUN}_{MNI}_res-2_desc-denoised_bold.nii.gz"
SMOOTHED = IMAGE.replace("denoised", "denoisedSmoothed")
TABLE = f"{RUN}_{MNI}_seg-Glasser_stat-mean_timeseries.tsv"
NETWORK = np.corrcoef(noise().T)


def read(root, **options):
    scans = find_scans(root, Selection(), **options).scans
    return [str(scan.path.relative_to(root)) for scan in scans]


@pytest.mark.parametrize("interpolated", [True, False])
def test_xcp_d_images_are_extracted_without_their_outliers_and_no_more(tmp_path, interpolated):
    root = touch(tmp_path / "in", SMOOTHED, f"{RUN}_{MNI}_desc-linc_qc.tsv", f"{RUN}_design.tsv")
    grid, series = mni_grid(6), noise(100, 116)
    outlier = np.isin(np.arange(100), [3, 99])
    saved = series if interpolated else series[~outlier]
    paint(saved, load_atlas("AAL116").weights(grid), grid, tr=1).to_filename(root / IMAGE)
    write(root / IMAGE.replace(".nii.gz", ".json"), {"RepetitionTime": 2})
    for name, column in (("outliers", 1 * outlier), ("motion", 0.1 + outlier)):
        text = pd.DataFrame({"framewise_displacement": column}).to_csv(index=False)
        write(root / f"{RUN}_{name}.tsv", text)
    log = fbnclass(root, tmp_path / "out", "participant").log
    path = only(tmp_path / "out", "sub-1/func/*_atlas-AAL116_*_timeseries.tsv")
    assert_allclose(table(path), series[~outlier], atol=1e-4)
    facts = sidecar(path)
    assert (facts["CensoredVolumes"], facts["Confounds"], facts["Faults"]) == ([3, 99], [], {})
    assert (facts["Quality"]["seconds"], facts["Quality"]["max_fd"]) == (196, 1.1)
    assert "--denoise denoisedSmoothed" in log
    assert "consisted of denoised images" in only(tmp_path / "out", "sub-1*.html").read_text()


def test_an_image_that_only_claims_to_be_in_mni_space_is_left_out(tmp_path):
    grid = mni_grid(6)
    voxels = np.unique(load_atlas("AAL116").weights(grid).indices)
    image = as_image(np.float32(noise(70, len(voxels))), voxels, grid)
    for shift in (0, 30):
        path = write(tmp_path / f"in{shift}" / IMAGE)
        runs.save(path, image.get_fdata(), grid.affine + shift * np.eye(4, k=3))
        output = tmp_path / f"out{shift}"
        log = fbnclass(path.parents[2], output, "participant", "--no-reports").log
        assert ("out of place" in log) == bool(shift)


def test_a_brain_mask_beside_the_image_is_used(tmp_path):
    root, data = tmp_path / "in", runs.noise(40)
    inside = np.indices(runs.SHAPE)[2] != 2
    runs.save(write(root / IMAGE), data)
    runs.save(root / IMAGE.replace("denoised_bold", "brain_mask"), np.uint8(inside))
    atlas = runs.save(tmp_path / "toy.nii.gz", runs.LABELS)
    fbnclass(root, tmp_path / "out", "participant", "--no-reports", "--atlas", atlas)
    path = only(tmp_path / "out", "sub-1/func/*_timeseries.tsv")
    assert_allclose(table(path), runs.means(data, inside), rtol=1e-6)


def test_tables_are_read_unless_the_atlas_is_none_of_theirs(tmp_path):
    touch(tmp_path, IMAGE, SMOOTHED, TABLE)
    for atlas in (None, "Glasser", "seg-glasser"):
        assert read(tmp_path, atlas=atlas) == [TABLE]
    assert read(tmp_path, atlas="AAL116") == [IMAGE]
    assert read(tmp_path, atlas="AAL116", denoising="denoisedSmoothed") == [SMOOTHED]
    assert "images are read" in find_scans(tmp_path, Selection(), atlas="AAL116").notices[-1]
    (tmp_path / TABLE).rename(tmp_path / f"{RUN}_timeseries.tsv")
    assert read(tmp_path, atlas="AAL116") == [f"{RUN}_timeseries.tsv"]


def test_the_group_level_inherits_the_choice_of_images(tmp_path):
    root, output, grid = tmp_path / "in", tmp_path / "out", mni_grid(8)
    write(root / TABLE, as_text(noise()))
    paint(noise(70, 116), load_atlas("AAL116").weights(grid), grid).to_filename(root / IMAGE)
    fbnclass(root, output, "participant", "--no-reports", "--atlas", "AAL116")
    assert "denoised images" in fbnclass(root, output, "group", expect=66).log


def test_joined_runs_count_once_and_other_variants_must_be_chosen(tmp_path):
    apart = [IMAGE.replace("rest", f"rest_run-{run}") for run in (1, 2)]
    assert read(touch(tmp_path, IMAGE, *apart)) == apart
    touch(tmp_path, *(name.replace("denoised", "cleaned") for name in apart))
    with pytest.raises(UsageError, match="cleaned, denoised"):
        read(tmp_path)
    touch(tmp_path, apart[0].replace(MNI, "space-MNI152NLin6Asym"))
    with pytest.raises(UsageError, match="differ in `space`"):
        read(tmp_path, denoising="denoised")


@pytest.mark.parametrize("space", ["", "_space-T1w", "_space-MNIInfant_cohort-2"])
def test_images_outside_mni_space_are_never_read(tmp_path, space):
    touch(tmp_path, f"sub-2/func/sub-2_task-rest{space}_desc-denoised_bold.nii.gz")
    with pytest.raises(InvalidDataset, match="none in adult MNI space"):
        find(tmp_path)
    assert read(touch(tmp_path, IMAGE)) == [IMAGE]
    assert "left out: sub-2_task-rest" in find(tmp_path).notices[0]


@pytest.mark.parametrize("desc", ["", "_desc-smoothed", "_desc-undenoised", "_desc-aggrDenoised"])
def test_images_that_are_not_called_denoised_are_never_read(tmp_path, desc):
    touch(tmp_path, f"{RUN}_{MNI}{desc}_bold.nii.gz")
    for input_format in (None, "timeseries"):
        with pytest.raises(InvalidDataset):
            find(tmp_path, input_format=input_format)


def test_fmripreps_own_images_come_first(tmp_path):
    touch(tmp_path, IMAGE, f"{RUN}_{MNI}_desc-preproc_bold.nii.gz")
    assert find(tmp_path).layout == "fmriprep"


@pytest.mark.parametrize(
    ("name", "participant"),
    [
        ("100307.pconn.nii", "100307"),
        (f"{RUN}_space-fsLR_atlas-A_stat-pearsoncorrelation_boldmap.pconn.nii", "1"),
        (f"{RUN}_bold_atlas-A_desc-filtered_timeseries_censor-5min_connectivity.pconn.nii", "1"),
    ],
)
def test_a_cifti_network_is_read_with_its_names(tmp_path, name, participant):
    with np.errstate(divide="ignore"):
        fisher_z = np.arctanh(NETWORK)
    save_parcels(tmp_path / name, fisher_z)
    touch(tmp_path, f"{RUN}_censor.txt", f"{RUN}_desc-filtered_motion_mask.mat")
    (scan,) = find(tmp_path).scans
    assert (scan.kind, scan.participant, scan.name) == ("matrix", participant, participant)
    network = read_matrix(scan)
    assert_allclose(network.values, np.where(np.eye(6), 0, fisher_z))
    assert network.names == ("P0", "P1", "P2", "P3", "P4", "P5")


def test_a_cifti_network_yields_to_its_text_copy_and_to_series(tmp_path):
    stem = f"{RUN}_atlas-A_stat-pearsoncorrelation"
    save_parcels(tmp_path / f"{stem}_boldmap.pconn.nii", NETWORK)
    text = write(tmp_path / f"{stem}_relmat.tsv", as_text(NETWORK))
    assert names(find(tmp_path)) == [text.name]
    series = save_parcels(tmp_path / f"{RUN}_atlas-A_timeseries.ptseries.nii", noise(), step=2)
    assert names(find(tmp_path)) == [series.name]


def test_a_cifti_file_that_is_no_network_is_refused(tmp_path):
    path = save_parcels(tmp_path / "a.pconn.nii", NETWORK, names=list("abcdef"))
    with pytest.raises(DataError, match="other parcels in its rows"):
        read_matrix(find(tmp_path).scans[0])
    save_parcels(path, NETWORK, step=2)
    with pytest.raises(DataError, match="not the CIFTI-2 pconn"):
        read_matrix(find(tmp_path).scans[0])
