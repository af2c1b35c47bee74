import os
import subprocess
import sys
from pathlib import Path

import pytest

from bids_app.errors import DataError, InvalidDataset, NoInput, NothingSelected, UsageError
from bids_app.inputs.confounds import read_repetition_time
from tests.inputs.trees import MNI, find, fmriprep_run, names, touch, write


def from_listing(real_data, root, name):
    lines = (real_data("fmriprep") / "listings" / f"{name}.txt").read_text().split()
    people = sorted({line.split("/")[0] for line in lines if "/func/" in line})[:12]
    kept = [line for line in lines if "/func/" in line and line.split("/")[0] in people]
    return touch(root, *kept), kept


@pytest.mark.parametrize(
    ("listing", "space"),
    [
        ("ds000001-fmriprep", f"{MNI}_res-2"),
        ("ds000114-fmriprep", f"{MNI}_res-2"),
        ("ds000228-fmriprep", f"{MNI}_res-2"),
        ("ds006185", "space-MNI152NLin6Asym_res-2"),
    ],
)
def test_each_real_run_is_found_once_with_its_own_files(real_data, tmp_path, listing, space):
    root, files = from_listing(real_data, tmp_path, listing)
    suffix = "_desc-confounds_timeseries"
    runs = sorted(name.removesuffix(f"{suffix}.tsv") for name in files if f"{suffix}.tsv" in name)
    found = find(root)
    assert not found.unusable
    assert sorted((s.path, s.mask, *s.companions) for s in found.scans) == sorted(
        (
            root / f"{run}_{space}_desc-preproc_bold.nii.gz",
            root / f"{run}_{space}_desc-brain_mask.nii.gz",
            root / f"{run}_{space}_desc-preproc_bold.json",
            root / f"{run}{suffix}.tsv",
            root / f"{run}{suffix}.json",
        )
        for run in runs
    )


def test_a_real_tree_without_bold_says_so(real_data, tmp_path):
    with pytest.raises(NothingSelected, match="Spaces found: none"):
        find(from_listing(real_data, tmp_path, "ds003752-fmriprep")[0])


@pytest.mark.parametrize(
    ("ending", "listed"),
    [
        ("hemi-L_space-fsaverage5_bold.func.gii", r"fsaverage5 \(surface\)"),
        ("desc-preproc_bold.nii.gz", "native"),
        ("space-T1w_desc-preproc_bold.nii.gz", "T1w"),
        ("space-MNIPediatricAsym_cohort-2_desc-preproc_bold.nii.gz", "MNIPediatricAsym:cohort-2"),
        ("space-MNIInfant_cohort-1_desc-preproc_bold.nii.gz", "MNIInfant"),
    ],
)
def test_trees_without_adult_mni_volumes_list_their_spaces(tmp_path, ending, listed):
    run = "sub-1/func/sub-1_task-rest"
    touch(tmp_path, f"{run}_{ending}", f"{run}_desc-confounds_timeseries.tsv")
    with pytest.raises(NothingSelected, match=f"Spaces found: {listed}"):
        find(tmp_path)


def test_one_space_and_resolution_is_chosen(tmp_path):
    other = "space-MNI152NLin6Asym"
    for space in (f"{MNI}_res-1", f"{MNI}_res-2", f"{other}_res-02", f"{other}_res-1", "space-T1w"):
        fmriprep_run(tmp_path, "1", space=space)
    for typed, expected in (
        (None, f"{MNI}_res-2"),
        ("MNI152NLin6Asym", f"{other}_res-02"),
        ("mni152nlin6asym:res-1", f"{other}_res-1"),
    ):
        (scan,) = find(tmp_path, space=typed).scans
        assert expected in scan.path.name
        assert expected in scan.mask.name
    with pytest.raises(UsageError, match="template"):
        find(tmp_path, space="T1w")
    with pytest.raises(NothingSelected, match="MNI152NLin6Asym:res-02"):
        find(tmp_path, space="MNI305")


def test_a_paediatric_space_is_used_only_when_named(tmp_path):
    fmriprep_run(tmp_path, "1", space="space-MNIPediatricAsym_cohort-2")
    assert "not adult MNI" in find(tmp_path, space="MNIPediatricAsym:cohort-2").notices[0]


def test_a_run_in_another_space_or_without_an_image_is_reported(tmp_path):
    for person in "123":
        image = fmriprep_run(tmp_path, person)
    image.unlink()
    fmriprep_run(tmp_path, "4", space="space-MNI152NLin6Asym")
    found = find(tmp_path)
    assert [scan.participant for scan in found.scans] == ["1", "2"]
    assert [file.participant for file in found.unusable] == ["3", "4"]
    assert "MNI152NLin6Asym" in found.unusable[1].reason


def test_a_run_never_borrows_the_confounds_of_another(tmp_path):
    for run in ("task-rest", "task-rest_run-1", "task-rest_run-10", "task-rest_acq-b_run-1"):
        fmriprep_run(tmp_path, "1", run)
    (tmp_path / "sub-1/func/sub-1_task-rest_run-1_desc-confounds_timeseries.tsv").unlink()
    tables = {
        scan.path.name.split("_space")[0]: [p.name.split("_desc")[0] for p in scan.companions[1:]]
        for scan in find(tmp_path).scans
    }
    assert tables.pop("sub-1_task-rest_run-1") == []
    assert len(tables) == 3
    assert all(own == [run] for run, own in tables.items())


def test_echoes_phase_and_unzipped_copies_are_not_further_runs(tmp_path):
    image = fmriprep_run(tmp_path, "1", "task-rest_part-mag")
    write(image.with_suffix(""))
    for rest in ("part-phase", "echo-1_part-mag", "echo-2_part-mag"):
        fmriprep_run(tmp_path, "1", f"task-rest_{rest}")
    for echo in "12":
        fmriprep_run(tmp_path, "2", f"task-rest_echo-{echo}")
    found = find(tmp_path)
    assert names(found) == [image.with_suffix("").name]
    assert "echoes" in found.unusable[0].reason


def test_names_from_before_version_1_2(tmp_path):
    run = "sub-1/func/sub-1_task-rest_bold"
    touch(tmp_path, f"{run}_{MNI}_preproc.nii.gz", f"{run}_{MNI}_brainmask.nii.gz")
    touch(
        tmp_path, f"{run}_confounds.tsv", f"{run}_{MNI}_variant-smoothAROMAnonaggr_preproc.nii.gz"
    )
    (scan,) = find(tmp_path).scans
    assert scan.mask == tmp_path / f"{run}_{MNI}_brainmask.nii.gz"
    assert scan.companions == (tmp_path / f"{run}_confounds.tsv",)


@pytest.mark.parametrize("pattern", ["*bold.nii.gz", "*mask.nii.gz", "*.tsv"])
def test_a_dangling_link_suggests_datalad_get(tmp_path, pattern):
    fmriprep_run(tmp_path, "1")
    (path,) = fmriprep_run(tmp_path, "2").parent.glob(pattern)
    path.unlink()
    path.symlink_to("../../.git/annex/objects/absent")
    found = find(tmp_path)
    assert len(found.scans) == 1
    assert f"{path} is a link" in found.unusable[0].reason
    with pytest.raises(DataError, match="datalad get"):
        find(tmp_path, participants=("2",))


def test_one_job_looks_into_no_one_elses_folder(tmp_path, monkeypatch):
    write(fmriprep_run(tmp_path, "1").with_suffix("").with_suffix(".json"))  # empty JSON
    image = fmriprep_run(tmp_path, "2", tr=0.72)
    write(image.with_name(f"._{image.name}"))
    visited, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda path: visited.append(path) or scandir(path))
    (scan,) = find(tmp_path, participants=("sub-2",)).scans
    assert read_repetition_time(scan) == 0.72
    assert image.parent in visited
    assert not any("sub-1" in Path(path).parts for path in visited)
    with pytest.raises(DataError, match=r"sub-1.*\.json"):
        read_repetition_time(find(tmp_path).scans[0])


def test_the_repetition_time_is_inherited_and_checked(tmp_path):
    sidecar = fmriprep_run(tmp_path, "1", tr=2000).with_suffix("").with_suffix(".json")
    with pytest.raises(DataError, match=r"2000.*seconds"):
        read_repetition_time(find(tmp_path).scans[0])
    sidecar.unlink()
    write(tmp_path / "task-other_bold.json", {"RepetitionTime": 1})
    assert read_repetition_time(find(tmp_path).scans[0]) is None
    write(tmp_path / "task-rest_bold.json", {"RepetitionTime": 3})
    assert read_repetition_time(find(tmp_path).scans[0]) == 3


@pytest.fixture
def cohort(tmp_path):
    for person in ("01", "s060"):
        for session in ("1", "2"):
            for rest in ("task-rest_run-01", "task-rest_acq-mb_run-02", "task-motor"):
                fmriprep_run(tmp_path / "in", person, rest, session)
    return tmp_path / "in"


@pytest.mark.parametrize(
    ("selection", "count"),
    [
        ({}, 12),
        ({"participants": ("sub-s060",)}, 6),
        ({"participants": ("1",), "sessions": ("ses-02",)}, 3),
        ({"tasks": ("task-Rest",)}, 8),
    ],
)
def test_selection(cohort, selection, count):
    assert len(find(cohort, **selection).scans) == count


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ({"acquisition": None, "task": "rest", "suffix": "bold", "desc": "preproc"}, 4),
        ({"run": [1, 2], "session": "2"}, 4),
        ({"acq": "*"}, 4),
    ],
)
def test_filter_file(cohort, query, count):
    path = write(cohort.parent / "filter.json", {"t1w": {"run": 9}, "bold": query})
    assert len(find(cohort, filter_file=path).scans) == count


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("acquisition", "acq"),
        ("ceagent", "ce"),
        ("reconstruction", "rec"),
        ("direction", "dir"),
        ("resolution", "res"),
        ("density", "den"),
        ("segmentation", "seg"),
        ("statistic", "stat"),
        ("measure", "meas"),
        ("tracer", "trc"),
        *((key, key) for key in ("run", "echo", "cohort", "atlas")),
    ],
)
def test_a_filter_file_takes_an_entitys_name_or_its_key(tmp_path, name, key):
    def people(query):
        path = write(tmp_path / "filter.json", {"bold": query})
        return [scan.participant for scan in find(tmp_path / "in", filter_file=path).scans]

    fmriprep_run(tmp_path / "in", "1")
    assert people({name: None}) == people({key: None}) == ["1"]
    fmriprep_run(tmp_path / "in", "2", f"task-rest_{key}-7")
    assert people({name: 7}) == people({key: 7}) == ["2"]


def test_a_filter_file_finds_an_entity_that_file_names_spell_out(tmp_path):
    for person in "12":
        fmriprep_run(tmp_path / "in", person, f"task-rest_modality-{person}")
    path = write(tmp_path / "filter.json", {"bold": {"modality": 2}})
    assert [scan.participant for scan in find(tmp_path / "in", filter_file=path).scans] == ["2"]


def test_wrong_selections_say_what_there_is(cohort):
    with pytest.raises(NothingSelected, match=r"060 matches no participants.*01, s060"):
        find(cohort, participants=("01", "060"))
    with pytest.raises(NothingSelected, match="task-motor, task-rest"):
        find(cohort, tasks=("nback",))
    with pytest.raises(UsageError, match="Did you mean 'session'"):
        find(cohort, filter_file=write(cohort.parent / "f.json", {"bold": {"sesion": 1}}))
    with pytest.raises(UsageError, match="--stage does not apply"):
        find(cohort, stage="FunImgARW")


def test_the_wrong_folder(tmp_path):
    with pytest.raises(NoInput, match="does not exist"):
        find(tmp_path / "absent")
    with pytest.raises(InvalidDataset, match="holds no scans"):
        find(tmp_path)
    touch(tmp_path, "sub-1/func/sub-1_task-rest_bold.nii.gz")
    with pytest.raises(InvalidDataset, match="has not preprocessed"):
        find(tmp_path)
    fmriprep_run(tmp_path / "derivatives/fmriprep", "1")
    with pytest.raises(InvalidDataset, match="derivatives/fmriprep instead"):
        find(tmp_path)


def test_the_options_load_no_heavy_library():
    code = "import sys, bids_app.inputs.options; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
