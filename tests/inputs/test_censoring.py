"""The motion and censoring of C-PAC, HALFpipe and ABCD-BIDS, from a folder to the saved series."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from bids_app.errors import InvalidDataset, UsageError
from bids_app.inputs.confounds import read_confounds
from bids_app.inputs.find import find_scans
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.options import Selection
from tests.inputs.trees import as_text, find, names, noise, save_parcels, touch, write
from tests.workflows.commands import fbnclass, only, sidecar, table

VALUES = noise(200)
VOLUMES = np.arange(200)


def extract(root, *options):
    """The saved series, their sidecar and the log."""
    output = root.parent / "out"
    shutil.rmtree(output, ignore_errors=True)
    log = fbnclass(root, output, "participant", "--no-reports", *options).log
    path = only(output, "sub-*/**/*_timeseries.tsv")
    return table(path).to_numpy(), sidecar(path), log


def refused(root, *options):
    return fbnclass(root, root.parent / "no", "participant", *options, expect=65).log


CPAC_RUN = "sub-1/ses-1/func/sub-1_ses-1_task-rest"
CPAC_ATLAS = "atlas-A_space-MNI152NLin6ASym"
POWER = np.where(np.isin(VOLUMES, [50, 199]), 0.9, 0.1) * (VOLUMES > 0)
JENKINSON = np.where(VOLUMES == 80, 0.4, 0.05) * (VOLUMES > 0)
DVARS = np.where(VOLUMES == 120, 90, 20) * (VOLUMES > 0)


def cpac_motion(root, fork="", scale=1):
    """As `get_allmotion` writes them."""
    columns = "Framewise displacement Jenkinson", "Framewise displacement power", "DVARS"
    header = "\t".join([*columns, "Max Displacement"])
    measures = np.column_stack([JENKINSON, scale * POWER, DVARS, POWER])
    path = write(root / f"{CPAC_RUN}{fork}_motion.tsv")
    np.savetxt(path, measures, delimiter="\t", header=header, comments="")
    summary = [("Parameters", "Values"), ("Max Relative_Roll", 0.1), ("MeanFD_Power", 0.1)]
    summary_fork = (
        fork.replace("desc-", "desc-summary") if "desc" in fork else f"{fork}_desc-summary"
    )
    write(root / f"{CPAC_RUN}{summary_fork}_motion.tsv", as_text(summary))
    return path


def cpac_series(root, values=VALUES, fork="reg-a_desc-Mean", censor=None):
    stem = f"{CPAC_RUN}_{CPAC_ATLAS}_{fork}_timeseries"
    header = "#" + ",".join(f"Mean_{label}  " for label in range(1, 7)) + "\n"
    write(root / f"{stem}.1D", header + as_text(values, ","))
    strategies = [{"Name": "b"}, {"Name": "a", "Censor": censor}]
    regression = {"2-nuisance_regression": {"run": [True], "Regressors": strategies}}
    write(root / f"{stem}.json", {"CpacConfig": {"nuisance_corrections": regression}})
    return root


def test_cpac_gives_powers_displacement_and_the_largest_movements(tmp_path):
    root = cpac_series(tmp_path / "in")
    cpac_motion(root)
    parameters = np.outer(VOLUMES == 9, [0, 2, 0, 0, 0, 1.5])
    write(root / f"{CPAC_RUN}_desc-movementParameters_motion.1D", as_text(parameters, " "))
    touch(root, f"{CPAC_RUN}_reg-a_desc-confounds_timeseries.1D")
    values, facts, _ = extract(root)
    assert_allclose(values, VALUES)
    expected = {"mean_fd": POWER[1:].mean(), "max_translation": 1.5, "max_rotation": 2}
    assert facts["Quality"] == pytest.approx(expected | {"max_fd": 0.9, "volumes": 200})


@pytest.mark.parametrize(
    ("method", "lacking"),
    [
        ("Kill", [49, 50, 51, 52, 198, 199]),
        ("Zero", []),
        ("Interpolate", []),
        ("SpikeRegression", [50, 199]),
    ],
)
def test_cpac_censoring_is_worked_out_from_its_settings(tmp_path, method, lacking):
    censor = {
        "method": method,
        "thresholds": [{"type": "FD_P", "value": 0.5}],
        "number_of_previous_trs_to_censor": 1,
        "number_of_subsequent_trs_to_censor": 2,
    }
    root = cpac_series(tmp_path / "in", np.delete(VALUES, lacking, 0), censor=censor)
    cpac_series(root, fork="reg-b_desc-Mean", censor=censor)
    motion = cpac_motion(root)
    values, facts, _ = extract(root, "--denoise", "a")
    assert facts["CensoredVolumes"] == [49, 50, 51, 52, 198, 199]
    assert_allclose(values, np.delete(VALUES, facts["CensoredVolumes"], 0))
    assert len(extract(root, "--denoise", "b")[0]) == 200
    motion.unlink()
    if method == "Kill":
        assert_allclose(extract(root, "--denoise", "a")[0], values)
    else:
        assert "--fd-thresh 0" in refused(root, "--denoise", "a")


def test_cpac_censors_by_any_of_several_measures(tmp_path):
    limits = [{"type": "FD_J", "value": 0.2}, {"type": "DVARS", "value": "1.5SD"}]
    root = cpac_series(tmp_path / "in", censor={"method": "Zero", "thresholds": limits})
    cpac_motion(root)
    assert extract(root)[1]["CensoredVolumes"] == [80, 120]
    cpac_series(root, censor={"method": "Zero", "thresholds": [{"type": "FD_P", "value": "x"}]})
    assert "Censor settings cannot be understood" in refused(root)


def test_each_cpac_filter_has_its_own_motion(tmp_path):
    root = tmp_path / "in"
    for name, scale in (("none", 1), ("notch", 0.5)):
        cpac_motion(root, f"_filt-{name}", scale)
        cpac_series(root, fork=f"filt-{name}_reg-a_desc-Mean")
    with pytest.raises(UsageError, match="differ in `filt`: none, notch"):
        find(root)
    (scan,) = find(root, filter_file=write(tmp_path / "f.json", {"bold": {"filt": "notch"}})).scans
    assert_allclose(read_confounds(scan).table.framewise_displacement, POWER / 2)


@pytest.mark.parametrize("mean", ["Mean", "Mean-"])
def test_cpac_forks_with_numbers(tmp_path, mean):
    root = touch(tmp_path / "in", f"{CPAC_RUN}_desc-preproc1_bold.nii.gz")
    for fork in (1, 2):
        cpac_motion(root, f"_desc-{fork}", fork)
        cpac_series(root, fork * VALUES, f"desc-{mean}{fork}")
    with pytest.raises(UsageError, match="Mean1, Mean2"):
        find(root)
    values, facts, log = extract(root, "--denoise", f"{mean}2")
    assert_allclose(values, 2 * VALUES)
    assert facts["Quality"]["max_fd"] == 0.9
    assert "C-PAC" in log and "Its first estimate is used" in log


def test_cpac_networks_that_differ_twice_need_a_filter(tmp_path):
    root = tmp_path / "in"
    cpac_motion(root)
    for fork in ("a_desc-Pearson", "a_desc-Partial", "b_desc-Pearson", "b_desc-Partial"):
        name = f"{CPAC_RUN}_{CPAC_ATLAS}_reg-{fork}Nilearn_correlations.tsv"
        write(root / name, as_text(np.corrcoef(VALUES.T)))
    with pytest.raises(UsageError, match="differ in `desc`") as caught:
        find_scans(root, Selection(), denoising="a")
    assert caught.value.option == "bids_filter_file"
    pearson = write(tmp_path / "f.json", {"bold": {"desc": "PearsonNilearn"}})
    (scan,) = find_scans(root, Selection(filter_file=pearson), denoising="a").scans
    assert read_matrix(scan).quality == pytest.approx({"mean_fd": POWER[1:].mean()})


SCRUBBING = ["(trans|rot)_[xyz]", "motion_outlier[0-9]+"]


def halfpipe(tmp_path, regressors=SCRUBBING, dummies=0):
    derivatives = tmp_path / "work/derivatives"
    stem = "sub-1/func/task-rest/sub-1_task-rest_run-1_feature-a_atlas-A_timeseries"
    write(derivatives / f"halfpipe/{stem}.tsv", as_text(VALUES[dummies:]))
    settings = {"RepetitionTime": 2, "Setting": {"ConfoundsRemoval": regressors}}
    write(derivatives / f"halfpipe/{stem}.json", settings | {"DummyScans": dummies})
    for run, spikes in (("01", (1, 50, 199)), ("02", (7,))):
        flags = {f"motion_outlier{n:02}": 1 * (at == VOLUMES) for n, at in enumerate(spikes)}
        confounds = pd.DataFrame(flags | {"trans_x": VALUES[:, 0], "framewise_displacement": POWER})
        name = f"sub-1_task-rest_acq-x_run-{run}_desc-confounds_timeseries.tsv"
        write(derivatives / "fmriprep/sub-1/func" / name, confounds.to_csv(sep="\t", index=False))
    return derivatives / "halfpipe"


@pytest.mark.parametrize(
    ("regressors", "dummies", "lost", "n_censored"),
    [
        (SCRUBBING, 0, [1, 50, 199], 3),
        (SCRUBBING, 3, [0, 1, 2, 50, 199], 2),
        (SCRUBBING[:1], 3, [0, 1, 2], 0),
        (SCRUBBING[:1], 0, [], 0),
    ],
)
def test_halfpipe_loses_what_it_scrubbed(tmp_path, regressors, dummies, lost, n_censored):
    values, facts, _ = extract(halfpipe(tmp_path, regressors, dummies))
    assert_allclose(values, np.delete(VALUES, lost, 0))
    assert facts["CensoredVolumes"] == lost
    assert facts["Quality"].get("censored_volumes", 0) == n_censored
    assert facts["Quality"]["seconds"] == 2 * (200 - len(lost))


def test_halfpipe_without_its_confounds(tmp_path):
    root = halfpipe(tmp_path)
    shutil.rmtree(root.with_name("fmriprep"))
    assert "not in the fmriprep folder" in refused(root)
    assert len(extract(root, "--fd-thresh", 0)[0]) == 200
    halfpipe(tmp_path, SCRUBBING[:1])
    shutil.rmtree(root.with_name("fmriprep"))
    assert len(extract(root)[0]) == 200


def test_halfpipes_working_folder_leads_to_its_series(tmp_path):
    root = halfpipe(tmp_path)
    for folder in root.parents[:2]:
        with pytest.raises(InvalidDataset, match=f"Give {root} instead"):
            find(folder)


@pytest.mark.parametrize("feature", ["corrMatrix2", "corrMatrix3"])
def test_real_halfpipe_loses_the_volumes_that_it_flattened(real_data, tmp_path, feature):
    root = real_data("halfpipe") / "derivatives/halfpipe"
    fbnclass(root, tmp_path, "participant", "--no-reports", "--denoise", feature)
    for person, count in (("sub-10159", 3), ("sub-10171", 32)):
        source = only(root, f"{person}/func/*/*{feature}*.tsv")
        values = pd.read_csv(source, sep="\t", header=None).dropna(axis="columns")
        distance = (((values - values.mean()) / values.std()) ** 2).mean(axis="columns")
        facts = sidecar(only(tmp_path, f"{person}/func/*_timeseries.tsv"))
        assert facts["CensoredVolumes"] == sorted(distance.nsmallest(count).index)


ABCD_TASK = "sub-X1/ses-base/func/sub-X1_ses-base_task-rest"
STEPS = np.select([VOLUMES == 20, VOLUMES == 60, VOLUMES == 150], [0.25, 0.4, 0.8], 0.1)


def abcd(root, hdf5=False):
    name = f"{ABCD_TASK}_bold_atlas-Gordon_desc-filtered_timeseries.ptseries.nii"
    save_parcels(root / name, VALUES, step=1)
    touch(root, f"{ABCD_TASK}_run-1_bold_timeseries.dtseries.nii")
    masks = [
        {
            "FD_threshold": threshold,
            "epi_TR": 0.8,
            "frame_removal": 1.0 * ((threshold < STEPS) | (VOLUMES < 7))[:, None],
            "remaining_frame_mean_FD": threshold / 4,
        }
        for threshold in 0.01 * np.arange(51)
    ]
    path = root / f"{ABCD_TASK}_desc-filtered_motion_mask.mat"
    if not hdf5:
        savemat(path, {"motion_data": np.array(masks, dtype=object)})
        return path
    with h5py.File(path, "w", userblock_size=512) as hdf:
        cells = hdf.create_dataset("motion_data", (51, 1), h5py.ref_dtype)
        for number, mask in enumerate(masks):
            struct = hdf.create_group(f"#refs#/{number}")
            struct.update({name: np.atleast_2d(value).T for name, value in mask.items()})
            cells[number, 0] = struct.ref
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


@pytest.mark.parametrize(
    ("options", "hdf5", "threshold", "moved"),
    [
        ((), False, 0.3, [60, 150]),
        ((), True, 0.3, [60, 150]),
        (("--fd-thresh", 0.2), False, 0.2, [20, 60, 150]),
        (("--fd-thresh", 0.295), False, 0.29, [60, 150]),
        (("--fd-thresh", 0.45), False, 0.3, [60, 150]),
    ],
)
def test_abcd_is_censored_by_its_mask(tmp_path, options, hdf5, threshold, moved):
    abcd(tmp_path / "in", hdf5)
    values, facts, log = extract(tmp_path / "in", *options)
    assert facts["CensoredVolumes"] == [*range(7), *moved]
    assert_allclose(values, np.delete(VALUES, facts["CensoredVolumes"], 0))
    assert (facts["RepetitionTime"], facts["FramewiseDisplacementThreshold"]) == (0.8, threshold)
    assert f"at {threshold} mm" in log
    assert facts["Quality"]["mean_fd"] == 0.125 and "understates" in log


def test_abcd_motion_is_measured_within_each_run(tmp_path):
    root = tmp_path / "in"
    abcd(root)
    header = "\t".join(f"motion_{column}" for column in range(12)) + "\n"
    for run, start in ((2, 0), (10, 30)):
        parameters = np.zeros((100, 12))
        parameters[:, 0] = start + 0.01 * run * np.arange(100)
        parameters[50:, 3] = np.degrees(0.01)
        name = f"{ABCD_TASK}_run-{run}_desc-filtered_motion.tsv"
        write(root / name, header + as_text(parameters, "   "))
        write(root / name.replace("_desc-filtered", ""), header + as_text(3 * parameters, "   "))
    (scan,) = find(root).scans
    displacement = read_confounds(scan).table.framewise_displacement
    assert_allclose(displacement[[1, 50, 100, 101]], [0.02, 0.52, np.nan, 0.1])
    _, facts, log = extract(root)
    assert facts["Quality"]["mean_fd"] == pytest.approx(0.06 + 1 / 198)
    assert scan.name == "X1" and "understates" not in log


def test_abcd_motion_columns_are_found_by_name(tmp_path):
    abcd(tmp_path)
    rows = [("RotX", "RotY", "RotZ", "X", "Y", "Z"), [0.0] * 6, [0, 0, 0, 0.5, 0, 0]]
    write(tmp_path / f"{ABCD_TASK}_run-1_motion.tsv", as_text(rows))
    assert read_confounds(find(tmp_path).scans[0]).table.framewise_displacement[1] == 0.5


def test_abcd_without_a_usable_mask(tmp_path):
    root = tmp_path / "in"
    mask = abcd(root)
    assert len(extract(root, "--fd-thresh", 0)[0]) == 200
    savemat(mask, {"other": 1})
    assert "cannot be read as ABCD-BIDS's motion masks" in refused(root)
    mask.unlink()
    assert "_motion_mask.mat is not beside it" in refused(root)
    assert len(extract(root, "--fd-thresh", 0)[0]) == 200


def test_abcd_runs_that_are_not_denoised_are_never_read(tmp_path):
    touch(tmp_path, f"{ABCD_TASK}_run-1_bold_timeseries.dtseries.nii")
    with pytest.raises(InvalidDataset, match="not yet denoised"):
        find(tmp_path)
    dense = f"{ABCD_TASK}_bold_desc-filtered_timeseries.dtseries.nii"
    assert names(find(touch(tmp_path, dense))) == [dense.rpartition("/")[2]]


def test_a_parcellated_series_gives_its_repetition_time(tmp_path):
    path = save_parcels(tmp_path / "in/sub-1_timeseries.ptseries.nii", VALUES, step=0.72)
    assert extract(path.parent)[1]["RepetitionTime"] == 0.72
