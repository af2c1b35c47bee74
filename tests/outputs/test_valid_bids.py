"""bids-validator accepts the output of every layout. check_every_level.py tries more."""

import shutil

import pytest

from bids_app.outputs.dataset import IGNORED
from bids_app.workflows.read_study import read_study
from tests.outputs import layouts
from tests.outputs.validating import BRIEF, train, validator_errors
from tests.workflows.commands import QUICK, fbnclass, only, sidecar, table
from tests.workflows.test_stored import IMAGES, SECOND, SECOND_ANALYSIS


@pytest.fixture
def data(tmp_path):
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_all_levels_in_one_folder(layout, data, out):
    for level, options in train(layout, data, out).items():
        fbnclass(data, out, level, *options)
    assert not validator_errors(out)
    if layout not in (layouts.ids_outside_ascii, layouts.runs_that_are_not_numbers):
        assert tuple((out / ".bidsignore").read_text().splitlines()) == IGNORED


def test_the_levels_that_save_no_series(data, out, tmp_path):
    levels = train(layouts.plain_series, data, out)
    fbnclass(data, tmp_path / "predicted", "predict", *levels["predict"])
    assert not validator_errors(out)
    assert not validator_errors(tmp_path / "predicted")


def test_only_names_that_bids_forbids_are_ignored_and_only_once(data, out):
    layouts.runs_that_are_not_numbers(data)
    out.mkdir()
    (out / ".bidsignore").write_text("notes.txt")
    for _ in range(2):
        fbnclass(data, out, "participant", *BRIEF)
    assert (out / ".bidsignore").read_text() == "notes.txt\n*run-LR_*dseg.tsv\n"


def test_the_sidecars_point_to_the_scan_and_to_the_regions(data, out):
    options = layouts.fmriprep_in_a_template_outside_bids(data)
    fbnclass(data, out, "participant", *options, *BRIEF, "--participant-label", "01")
    regions = only(out, "sub-01/func/*_dseg.tsv")
    _, link, image = sidecar(regions)["SpatialReference"].split(":")
    assert sidecar(out / "dataset_description.json")["DatasetLinks"][link] == data.as_uri()
    assert data / image == only(data, "sub-01/func/*_bold.nii")
    assert sidecar(out / "atlas-seeds_description.json")["Name"] == "seeds"

    network = only(out, "sub-01/func/*_meas-pc_*_relmat.tsv")
    assert sidecar(network)["NodeFiles"] == [f"bids::{regions.relative_to(out).as_posix()}"]
    assert list(table(network)) == table(regions)["name"].tolist()


def test_every_network_has_the_fields_that_bep017_requires(data, out):
    layouts.plain_series(data)
    fbnclass(data, out, "participant", *BRIEF)
    fbnclass(data, out, "group", "--method", "tangent", *QUICK)
    for method, folder in (("pc", "sub-01/func"), ("tangent", "group/*/networks/tangent")):
        fields = sidecar(only(out, f"{folder}/sub-01_*_meas-{method}_*_relmat.tsv"))
        assert fields["RelationshipMeasure"] == method
        assert fields["Software"].startswith("fbnclass ")
        assert fields["Weighted"] and not fields["Directed"] and not fields["ValidDiagonal"]


def test_a_folder_that_python_wrote(data, out):
    _, atlas, _, space = layouts.fmriprep_in_a_template_outside_bids(data)
    read_study(data, output_dir=out, atlas=atlas, space=space)
    assert list(out.glob("sub-*")) and not validator_errors(out)


def test_a_run_that_keeps_no_scan(data, out):
    options = layouts.fmriprep_in_a_template_outside_bids(data)
    fbnclass(data, out, "participant", *options, *BRIEF, "--min-time", 9999)
    assert not list(out.glob("sub-*")) and not validator_errors(out)


def test_a_tree_of_format_2_is_made_valid(out):
    """The stored tree is given both faults that such a tree can have."""
    shutil.copytree(SECOND / "out", out)
    for path in list(out.glob("sub-001/func/*")):
        path.rename(path.with_name(path.name.replace("MNI152NLin6Asym", "MNIInfant")))
    for suffix in ("description", "dseg"):
        shutil.copy(out / f"atlas-Left_{suffix}.json", out / f"atlas-Unused_{suffix}.json")
    assert validator_errors(out) == {"SIDECAR_KEY_REQUIRED", "SIDECAR_WITHOUT_DATAFILE"}
    model = ("--model", SECOND_ANALYSIS / "model-ensemble")
    fbnclass(IMAGES, out, "predict", *model, "--participant-label", "003", "--no-reports")
    assert not validator_errors(out)
    assert len(list(out.glob("atlas-*.json"))) == 4
