"""The command leaves out a faulty run, and keeps the same person's good one."""

import json
import shutil

import nibabel as nib
import numpy as np

from tests.workflows.commands import QUICK, fbnclass, result

FAULTS = {
    "out of place": lambda data: np.roll(data, 3, axis=1),
    "frozen": lambda data: data[..., np.minimum(np.arange(160), 80)],
    "regions are missing": lambda data: data * (np.arange(31) < 15)[:, None],
    "unlike the others": lambda data: (
        data[..., :1] * np.random.default_rng(0).uniform(1, 1.1, data.shape)
    ),
}


def add_second_run(root, person, donor, fault):
    folder = root / person / "func"
    for path in list(folder.iterdir()):
        path.rename(folder / path.name.replace("task-rest", "task-rest_run-1"))
    for path in list((root / donor / "func").iterdir()):
        path.rename(folder / path.name.replace(f"{donor}_task-rest", f"{person}_task-rest_run-2"))
    shutil.rmtree(root / donor)
    path = next(folder.glob("*run-2*bold.nii.gz"))
    image = nib.load(path)
    nib.save(nib.Nifti1Image(fault(image.get_fdata()).astype(np.int16), image.affine), path)


def test_only_the_faulty_run_goes(images, tmp_path, out):
    root = shutil.copytree(images, tmp_path / "fmriprep")
    for number, fault in enumerate(FAULTS.values(), 1):
        add_second_run(root, f"sub-00{number}", f"sub-01{number}", fault)
    log = fbnclass(root, out, "group", *QUICK).log
    exclusions = result(out, "exclusions").sort_values("participant_id")
    for words, (file, reason) in zip(FAULTS, exclusions[["file", "reason"]].values, strict=True):
        assert "run-2" in file and words in reason and f"{file}: {reason}" in log
    quality = result(out, "quality")
    assert len(quality) == 16 and not quality["file"].str.contains("run-2").any()
    assert result(out, "flow")["scans"].iloc[[0, -1]].tolist() == [20, 16]
    first_run = json.loads(next(out.glob("sub-004/func/*run-1*_timeseries.json")).read_text())
    figures = quality.set_index("participant_id").loc["sub-004"]
    for name in ("mean_fd", "volumes", "dof"):
        np.testing.assert_allclose(figures[name], first_run["Quality"][name], rtol=1e-4)

    shutil.rmtree(out / "group")
    assert (
        "Reused the saved series of 20" in fbnclass(root, out, "group", *QUICK, "--keep-faulty").log
    )
    assert result(out, "exclusions")["participant_id"].tolist() == ["sub-003"]
