import nibabel as nib
import numpy as np
import pytest
from nibabel.cifti2 import BrainModelAxis, LabelAxis, SeriesAxis
from numpy.testing import assert_allclose, assert_array_equal

from bids_app.atlases.load import load_atlas
from bids_app.errors import DataError, UsageError
from bids_app.formats.cifti import read_parcels
from bids_app.records.scan import Scan
from bids_app.signals import dense
from bids_app.signals.dense import DenseSeries
from bids_app.signals.options import ExclusionOptions, SignalOptions
from bids_app.signals.process import process_image
from bids_app.simulate.painting import mni_grid
from tests.signals.runs import AFFINE, EVERYTHING, cleaned, confounds_of, still_table

LEFT, RIGHT = (
    BrainModelAxis.from_surface(np.arange(10), 12, f"cortex_{s}") for s in ("left", "right")
)
DEEP = BrainModelAxis.from_mask(np.ones((2, 2, 1)), "thalamus_left", AFFINE)
BRAIN = LEFT + RIGHT + DEEP
LABELS = np.array([0, 0, *[5] * 8, *[2] * 6, *[7] * 4, *[9] * 4])
NAMES = {0: "???", 2: "right", 3: "unused", 5: "left", 7: "corner", 9: "deep"}


def save_dense(path, values, brain=BRAIN, step=2.0):
    nib.Cifti2Image(values, (SeriesAxis(0, step, len(values)), brain)).to_filename(path)
    return path


def save_labels(path, labels=LABELS, brain=BRAIN):
    table = {key: (name, (0, 0, 0, 1)) for key, name in NAMES.items()}
    nib.Cifti2Image(np.float32([labels]), (LabelAxis(["a"], [table]), brain)).to_filename(path)
    return path


def noise(volumes=200):
    return np.random.default_rng(0).normal(1000, 50, (volumes, len(BRAIN))).astype(np.float32)


def means(values):
    return np.column_stack([values[:, key == LABELS].mean(1, float) for key in (2, 5, 7, 9)])


def run_of(path, atlas, table=None, **signal):
    scan = Scan(path, "image", "01", done=EVERYTHING if table is None else frozenset())
    confounds = None if table is None else confounds_of(table)
    options = SignalOptions(**signal), ExclusionOptions()
    return process_image(scan, [atlas.weights], *options, confounds=confounds)[0]


@pytest.fixture
def atlas(tmp_path):
    return load_atlas(save_labels(tmp_path / "toy.dlabel.nii"))


def test_means_are_workbench_s(real_data):
    folder, stem = real_data("formats") / "cifti", "Conte69.MyelinAndCorrThickness.32k_fs_LR"
    atlas = load_atlas(folder / "Conte69.parcellations_VGD11b.32k_fs_LR.dlabel.nii")
    series = DenseSeries.open(folder / f"{stem}.dtseries.nii")
    expected, names = read_parcels(folder / f"{stem}.ptseries.nii")
    assert names == tuple(atlas.regions["name"])
    found = series.extract(atlas.weights(series.grid), np.arange(2))
    assert_allclose(found.series, expected, rtol=1e-5)


def test_a_dense_series_is_denoised_as_any_other(tmp_path, atlas, monkeypatch):
    monkeypatch.setattr(dense, "VALUES_AT_ONCE", 1000)
    values, table = noise(), still_table(jerks=[30, 31])
    expected = cleaned(means(values), table)
    values[30] = np.nan
    run = run_of(save_dense(tmp_path / "a.dtseries.nii", values), atlas, table, smoothing_fwhm=4)
    assert atlas.regions["name"].tolist() == ["right", "left", "corner", "deep"]
    assert run.tr == 2 and "smoothing_fwhm" in run.not_applied
    assert_allclose(run.series, expected.series, atol=1e-8)


def test_grayordinates_are_matched_by_place_and_not_by_column(tmp_path, atlas):
    values, flip = noise(), np.diag([-1.0, 1, 1, 1])
    flip[0, 3] = 1
    mirrored = BrainModelAxis.from_mask(np.ones((2, 2, 1)), "thalamus_left", AFFINE @ flip)
    columns = [22, 23, 20, 21, *range(10, 20), *range(1, 10)]
    path = save_dense(tmp_path / "a.dtseries.nii", values[:, columns], mirrored + RIGHT + LEFT[1:])
    assert_allclose(run_of(path, atlas).series, means(values))


def test_places_without_signal_count_against_coverage(tmp_path, atlas):
    values = noise()
    values[:, 2], values[7, 3], values[:, 16:19] = 0, np.nan, 5
    run = run_of(save_dense(tmp_path / "a.dtseries.nii", values[:, :20], LEFT + RIGHT), atlas)
    assert_array_equal(run.coverage, [1, 0.75, 0.25, 0])
    assert_allclose(run.series[:, 1], values[:, 4:10].mean(1, float))
    assert np.isnan(run.series[:, 2:]).all()


def test_an_atlas_of_another_kind_or_density_is_refused(tmp_path, atlas):
    path = save_dense(tmp_path / "a.dtseries.nii", noise())
    with pytest.raises(UsageError, match="AAL116 exists only as a volume"):
        run_of(path, load_atlas("AAL116"))
    with pytest.raises(DataError, match="vertices in CORTEX_LEFT: 12 against 32,492"):
        run_of(path, load_atlas("Schaefer100"))
    with pytest.raises(UsageError, match="--space fsLR"):
        atlas.weights(mni_grid(8))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-100],
        lambda data: data[:700],
        lambda data: b"",
        lambda data: data.replace(b"<Matrix>", b"<Matrix "),
        lambda data: data.replace(b'IndexCount="10"', b'IndexCount="11"'),
    ],
)
@pytest.mark.filterwarnings("ignore:Dataobj shape")
def test_a_damaged_file_is_named(tmp_path, atlas, damage):
    path = save_dense(tmp_path / "a.dtseries.nii", noise())
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(DataError, match=r"a\.dtseries\.nii is cut off, damaged"):
        run_of(path, atlas)


def test_a_file_of_another_kind_is_named(tmp_path, atlas):
    with pytest.raises(DataError, match="not the CIFTI-2 dtseries"):
        run_of(save_labels(tmp_path / "a.dtseries.nii"), atlas)
    with pytest.raises(DataError, match="not the CIFTI-2 dlabel"):
        load_atlas(save_dense(tmp_path / "a.dlabel.nii", noise()))
