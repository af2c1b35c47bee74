import json

import nibabel as nib
import numpy as np
import pytest
from nilearn.maskers import NiftiLabelsMasker
from numpy.testing import assert_allclose, assert_array_equal

from bids_app.atlases.load import load_atlas
from bids_app.errors import DataError, Excluded, UsageError
from bids_app.records.censoring import Censoring
from bids_app.records.grid import Grid
from bids_app.records.scan import Scan
from bids_app.signals.denoising import Band, denoise
from bids_app.signals.exclusion import apply_limits
from bids_app.signals.images import BoldImage
from bids_app.signals.options import PRESETS, ExclusionOptions, SignalOptions
from bids_app.signals.process import process_image, process_series
from bids_app.simulate.painting import mni_grid, paint
from tests.signals.runs import (
    AFFINE,
    EVERYTHING,
    LABELS,
    cleaned,
    confounds_of,
    noise,
    save,
    still_table,
    toy_atlas,
)

SERIES = np.random.default_rng(5).normal(size=(200, 4))


def from_image(path, atlas, table=None, *, stated=2.0, limits=None, mask=None, **signal):
    scan = Scan(path, "image", "01", mask=mask, layout="fmriprep")
    confounds = None if table is None else confounds_of(table)
    options = SignalOptions(**signal), ExclusionOptions(**(limits or {}))
    return process_image(scan, [atlas.weights], *options, tr=stated, confounds=confounds)[0]


@pytest.mark.parametrize("fill", [1e30, np.nan, 0])
@pytest.mark.parametrize("censored", [(0, 199), (40, 159), (1, 2, 3)])
def test_what_censored_images_hold_changes_nothing(tmp_path, censored, fill):
    atlas, data, table = toy_atlas(tmp_path), noise(200), still_table(jerks=censored)
    data[0] = 0  # beyond the field of view, except perhaps in the censored volumes
    expected = from_image(save(tmp_path / "a.nii", data), atlas, table)
    data[..., list(censored)] = fill
    found = from_image(save(tmp_path / "b.nii", data), atlas, table)
    for part in ("series", "coverage", "mean_image"):
        assert_array_equal(getattr(found, part), getattr(expected, part))


@pytest.mark.parametrize(
    ("step", "unit", "stated", "typed", "expected"),
    [
        *[(step, "sec", 2.5, None, 2.5) for step in (0, 1, 2000, 3)],
        (0.8, "sec", None, None, 0.8),
        (2000, "msec", None, None, 2),
        (1000, "msec", None, None, 1),
        (2, "unknown", None, None, 2),
        (0, "sec", None, 1.5, 1.5),
        (2, "sec", 2, 3, 3),
        *[(step, "sec", None, None, None) for step in (0, 1, 2000)],
        (2, "msec", None, None, None),
    ],
)
def test_repetition_time(tmp_path, step, unit, stated, typed, expected):
    image = nib.Nifti1Image(noise(200), AFFINE)
    image.header["pixdim"][4] = step
    image.header.set_xyzt_units("mm", unit)
    image.to_filename(path := tmp_path / "bold.nii")

    def run():
        options = {"stated": stated, "tr": typed, "denoise": "minimal"}
        return from_image(path, toy_atlas(tmp_path), still_table(), **options)

    if expected is None:
        with pytest.raises(DataError, match="Give --tr"):
            run()
    else:
        assert run().metadata["RepetitionTime"] == expected
        assert bool(run().notices) == bool(stated and typed)


def test_a_field_of_view_without_the_cerebellum(tmp_path):
    aal, grid = load_atlas("AAL116"), mni_grid(6)
    series = 100 + np.random.default_rng(0).normal(size=(70, 116))
    paint(series, aal.weights(grid), grid).slicer[:, :, 7:].to_filename(tmp_path / "bold.nii")
    run = from_image(tmp_path / "bold.nii", aal, denoise="none")
    labels = aal.label_image(grid)
    share = np.bincount(labels[:, :, 7:].ravel())[1:] / np.bincount(labels.ravel())[1:]
    assert_allclose(run.coverage, share, atol=1e-8)
    assert_allclose(run.series, np.where(share >= 0.5, series, np.nan), rtol=1e-6)
    assert {"Cerebelum_8_L", "Cerebelum_9_R"} < set(aal.regions["name"][share < 0.5])


def test_coverage_limit(tmp_path):
    atlas, path = toy_atlas(tmp_path), save(tmp_path / "bold.nii", noise(70))
    inside = (LABELS > 0).astype(np.uint8)
    inside[:3] = 0  # leaves 40% of region 1
    options = {"denoise": "none", "mask": save(tmp_path / "mask.nii", inside)}
    for limit, missing in [(0.5, 1), (0.4, 0), (0, 0)]:
        run = from_image(path, atlas, limits={"min_coverage": limit}, **options)
        assert np.isnan(run.series).any(axis=0).tolist() == [missing, 0, 0]


@pytest.mark.parametrize("fwhm", [0, 6])
def test_an_image_that_misses_the_atlas_is_excluded(tmp_path, fwhm):
    path = save(tmp_path / "bold.nii", noise(70), np.diag([3, 3, 3, 1]) + 300 * np.eye(4, k=3))
    with pytest.raises(Excluded, match=r"Only 0 of 3 regions.*same MNI space"):
        from_image(path, toy_atlas(tmp_path), denoise="none", smoothing_fwhm=fwhm)


@pytest.mark.parametrize(
    ("name", "file"),
    [("AAL116", "AAL_61x73x61_YCG"), ("Dosenbach160", "Dosenbach_Science_160ROIs_Radius5_Mask")],
)
def test_real_series_painted_into_dparsf_s_masks_come_back_in_order(
    tmp_path, real_data, name, file
):
    scans = sorted((real_data("eyes") / "ECEO").glob("*.txt"))[:2]
    atlas, mask = load_atlas(name), nib.load(real_data("dparsf_masks") / f"{file}.nii")
    series = np.hstack([np.loadtxt(scan)[:60] for scan in scans])[:, : len(atlas.regions)]
    labels = np.asarray(mask.dataobj)
    lookup = np.vstack([np.zeros(60), series.T]).astype(np.float32)
    run = from_image(
        save(tmp_path / "bold.nii", lookup[labels], mask.affine), atlas, denoise="none"
    )
    r = np.array([np.corrcoef(a, b)[0, 1] for a, b in zip(run.series.T, series.T, strict=True)])
    # DPARSF's mask moves spheres to voxel centres, and gives a shared voxel to one region alone.
    ours = atlas.weights(Grid.of(mask.shape, mask.affine)).tocoo()
    theirs = labels.ravel(order="F")[ours.col]
    shared = np.unique(ours.row[(theirs > 0) & (theirs != ours.row + 1)])
    assert len(shared) <= (0 if name == "AAL116" else 2)
    assert np.delete(r, shared).min() > 0.999
    assert r.min() > 0.99


@pytest.mark.parametrize("preset", [name for name in PRESETS if name != "none"])
def test_each_preset_removes_its_confounds(preset):
    table = still_table(300, jerks=[50])
    series = np.random.default_rng(1).normal(size=(300, 4))
    run = cleaned(series, table, denoise=preset)
    added = run.regressors.to_numpy() @ np.ones((run.regressors.shape[1], 4))
    assert_allclose(cleaned(series + added, table, denoise=preset).series, run.series, atol=1e-7)
    assert run.quality["dof"] == pytest.approx(2 * 0.07 * 299 * 2 - run.regressors.shape[1])
    assert "null" not in json.dumps([run.metadata, run.signal, run.facts], allow_nan=False)


def test_none_only_drops_dummy_scans():
    table = still_table(jerks=[9]).assign(non_steady_state_outlier00=np.arange(200) == 0)
    run = cleaned(SERIES, table, denoise="none")
    assert_array_equal(run.series, SERIES[1:])
    assert run.signal == {"denoise": "none", "dummy_scans": "auto"}
    assert {"band_pass", "fd_thresh"} <= run.not_applied.keys()


@pytest.mark.parametrize(("asked", "applied"), [((0.01, 0.4), [0.01, 0]), ((0, 0.25), None)])
def test_an_edge_beyond_nyquist_is_not_recorded_as_a_filter(asked, applied):
    run = cleaned(SERIES, still_table(), band_pass=asked)
    assert run.signal.get("band_pass") == applied
    assert_allclose(run.series, cleaned(SERIES, still_table(), band_pass=(asked[0], 0)).series)


def test_dummy_scans_are_as_if_never_acquired():
    table = still_table(jerks=[2])
    run = cleaned(SERIES, table, dummy_scans=5, denoise="minimal")
    shorter = cleaned(SERIES[5:], table[5:].reset_index(drop=True), denoise="minimal")
    assert_allclose(run.series, shorter.series)
    assert (run.kept[0], run.quality["censored_volumes"]) == (5, 0)
    assert run.quality["mean_fd"] == pytest.approx(0.1)


def test_only_the_steps_that_a_stage_lacks_are_taken():
    table, band, everyone = still_table(), Band(0.01, 0.08, 2), np.arange(200)
    filtered = denoise(SERIES, everyone, np.empty(0), band)
    late = cleaned(filtered, table, done={"detrend", "filter"})
    assert_allclose(late.series, cleaned(SERIES, table).series, atol=1e-9)
    assert "band_pass" not in late.signal

    regressed = cleaned(SERIES, None, done={"regress"})
    assert_allclose(regressed.series, filtered)
    assert regressed.metadata["Confounds"] == []
    assert {"denoise", "fd_thresh"} <= regressed.not_applied.keys()


def test_ready_made_series_are_untouched_but_held_to_the_motion_limits():
    table = still_table(jerks=[9])
    run = cleaned(SERIES, table, done=EVERYTHING, stated=None)
    assert_array_equal(run.series, SERIES)
    met, skipped = apply_limits(run.quality, ExclusionOptions())
    assert (run.signal, met, run.raw) == ({}, {"max_mean_fd": 0.5}, None)
    assert skipped["min_time"] == "no repetition time"
    with pytest.raises(Excluded, match="--max-mean-fd"):
        cleaned(SERIES, table, done=EVERYTHING, limits={"max_mean_fd": 0.1})


def test_a_censored_ready_made_series_keeps_its_volume_numbers(tmp_path):
    scan = Scan(tmp_path, "series", "01", done=EVERYTHING)
    values = np.insert(SERIES, [0, 6, 200], np.nan, axis=0)
    run = process_series(scan, values, SignalOptions(), ExclusionOptions())
    assert_array_equal(run.series, SERIES)
    assert run.metadata["CensoredVolumes"] == [0, 7, 202]


@pytest.mark.parametrize("lacking", [[], [0, 1], [0, 1, 50, 199]])
def test_a_pipelines_censoring_applies_whichever_volumes_the_file_lacks(tmp_path, lacking):
    scan, volumes = Scan(tmp_path, "series", "01", done=EVERYTHING), np.arange(200)
    censoring = Censoring(tmp_path, np.isin(volumes, [0, 1, 50, 199]), volumes < 2, dummy_scans=2)
    options = SignalOptions(), ExclusionOptions()
    run = process_series(scan, np.delete(SERIES, lacking, 0), *options, tr=2, censoring=censoring)
    assert_array_equal(run.series, np.delete(SERIES, [0, 1, 50, 199], 0))
    assert run.metadata["CensoredVolumes"] == [0, 1, 50, 199]
    assert run.quality == {"censored_volumes": 2, "volumes": 196, "seconds": 392}
    with pytest.raises(DataError, match=r"keeps 196 of 200 volumes, but .* has 190"):
        process_series(scan, SERIES[:190], *options, censoring=censoring)


@pytest.mark.parametrize(
    ("jerks", "limits", "signal", "message"),
    [
        (range(120), {}, {}, r"displacement is 0.578 mm, above --max-mean-fd 0.5"),
        (
            range(200),
            {"max_mean_fd": 0, "min_time": 0},
            {},
            "Only 0 volumes remain after censoring",
        ),
        (range(141), {"max_mean_fd": 0}, {}, "118 s, below --min-time 120"),
        (range(80), {}, {}, r"Only 7.6 degrees of freedom.*below --min-dof 10"),
        (range(120), {"max_mean_fd": 0, "min_dof": 0}, {}, "Only 0.0 degrees of freedom"),
        ((), {}, {"dummy_scans": 500}, "Only 0 volumes remain after dropping 200"),
    ],
)
def test_limits(jerks, limits, signal, message):
    with pytest.raises(Excluded, match=message):
        cleaned(SERIES, still_table(jerks=jerks), limits=limits, **signal)


@pytest.mark.parametrize(
    ("column", "size", "message"),
    [("trans_z", -3.1, "translation reaches 3.1 mm"), ("rot_x", 0.06, "reaches 3.44 degrees")],
)
def test_largest_motion(column, size, message):
    table = still_table().assign(**{column: 7 + np.linspace(0, size, 200)})
    assert cleaned(SERIES, table, limits={"max_motion": 3.5}).series.shape == SERIES.shape
    with pytest.raises(Excluded, match=message):
        cleaned(SERIES, table, limits={"max_motion": 3})


def test_limits_apply_to_a_lone_figure():
    applied, skipped = apply_limits({"mean_fd": 0.5}, ExclusionOptions())
    assert applied == {"max_mean_fd": 0.5}
    assert skipped.keys() == {"min_coverage", "min_time", "min_dof"}


@pytest.mark.parametrize(
    ("table", "signal", "message"),
    [
        (None, {}, r"series.txt has no confounds.*--denoise none"),
        (still_table(199), {}, "199 rows, but series.txt has 200 volumes"),
        (still_table(201), {"denoise": "none"}, "201 rows"),
        (still_table(), {"band_pass": (0.3, 0.5)}, "nothing above 0.25 Hz"),
    ],
)
def test_data_that_cannot_be_denoised(table, signal, message):
    with pytest.raises(DataError, match=message):
        cleaned(SERIES, table, **signal)


@pytest.mark.parametrize(
    ("record", "given"),
    [
        *[(SignalOptions, {"band_pass": band}) for band in [(0.1, 0.01), (-1, 1), (0, np.nan)]],
        *[(SignalOptions, {"tr": tr}) for tr in (0, 2000, np.nan)],
        (SignalOptions, {"denoise": "no/name"}),
        (SignalOptions, {"dummy_scans": -1}),
        (SignalOptions, {"smoothing_fwhm": 600}),
        (ExclusionOptions, {"min_coverage": 50}),
        (ExclusionOptions, {"max_motion": -1}),
    ],
)
def test_impossible_options(record, given):
    with pytest.raises(UsageError, match=next(iter(given)).replace("_", "-")[:6]):
        record(**given)


@pytest.mark.parametrize("space", ["MNI152NLin2009cAsym", "MNI152NLin6Asym", None])
def test_schaefer_series_are_nilearn_s_in_the_scan_s_own_template(tmp_path, space):
    atlas = load_atlas("Schaefer200Tian")
    (labels,) = (path for path in atlas.files if (space or "NLin6") in path.name)
    template = nib.load(labels)
    data = np.random.default_rng(0).random((*template.shape, 3), np.float32)
    path = save(tmp_path / "bold.nii", data, template.affine)
    scan = Scan(path, "image", "01", entities=(("space", space),) if space else (), done=EVERYTHING)
    (run,) = process_image(scan, [atlas.weights], SignalOptions(), ExclusionOptions())
    expected = NiftiLabelsMasker(labels, standardize=None).fit_transform(path)
    assert_allclose(run.series, expected, atol=1e-5)


@pytest.mark.parametrize("fwhm", [0, 6])
def test_several_atlases_share_one_reading_and_change_nothing(tmp_path, monkeypatch, fwhm):
    (tmp_path / "seeds.csv").write_text("x,y,z\n0,0,0\n-9,-8,-5\n9,8,10\n60,0,0")
    atlases = [toy_atlas(tmp_path), load_atlas(tmp_path / "seeds.csv")]
    path, table = save(tmp_path / "bold.nii", noise(200)), still_table(jerks=[50])
    alone = [from_image(path, atlas, table, smoothing_fwhm=fwhm) for atlas in atlases]
    read, readings = BoldImage.stored_volumes, []
    monkeypatch.setattr(BoldImage, "stored_volumes", lambda self: readings.append(1) or read(self))
    together = process_image(
        Scan(path, "image", "01", layout="fmriprep"),
        [atlas.weights for atlas in atlases],
        SignalOptions(smoothing_fwhm=fwhm),
        ExclusionOptions(),
        tr=2.0,
        confounds=confounds_of(table),
    )
    assert len(readings) == 1
    for found, expected in zip(together, alone, strict=True):
        assert_array_equal(found.series, expected.series)
        assert found.quality == expected.quality
