import numpy as np
import pytest

from bids_app.report.participant import NetworkView, RunView, participant_report
from bids_app.report.plots.matrices import plot_matrix, stencil_matrix
from bids_app.report.plots.runs import stencil_atlas, stencil_run
from bids_app.report.plots.style import Svg
from tests.report import studies
from tests.report.reading import parse, part, pictures, text


def read(*runs, networks=()):
    return parse(participant_report("01", runs, networks, studies.regions(), studies.ABOUT))


def test_a_run_from_an_image_shows_everything():
    network = NetworkView("sr", "sparse representation", np.eye(studies.COUNT), {"lambda": 0.05})
    page = read(studies.run(), networks=[network])
    names = [figure.get("id") for figure in page.iter("figure")]
    assert names == ["atlas1", "series1", "coverage1", "network1"]
    assert all("sub-01" in text(figure.find(".//svg")) for figure in page.iter("figure"))
    for phrase in ("90 of 100, 3.0 minutes", "0.25 mm", "before denoising", "lambda = 0.05", "60%"):
        assert phrase in text(page)


@pytest.mark.parametrize("flipped", [False, True])
def test_the_left_of_the_brain_is_on_the_left_however_the_image_is_stored(flipped):
    run = studies.run()
    if flipped:
        mirror = np.diag([-1.0, 1, 1, 1])
        mirror[0, 3] = len(run.labels) - 1
        run = studies.run(
            mean_image=run.mean_image[::-1], labels=run.labels[::-1], affine=run.affine @ mirror
        )
    figure = part(read(run), "atlas1")
    anatomy, borders = (picture[:150, :180] for picture in pictures(figure))  # the first slice
    for shown in (anatomy[20:, :, 0] > 128, borders[..., 3] > 0):
        assert 0 < np.flatnonzero(shown.any(axis=0)).max() < shown.shape[1] / 2
    assert all(int(t.text[4:]) < 0 for t in figure.iter("text") if t.text.startswith("x = "))


def test_censored_volumes_are_marked_where_they_were():
    run = studies.run()
    after = np.where(run.retained[:, None], run.raw, np.nan)
    drawn = stencil_run({"raw": run.raw, "clean": after}, run.fd, ~run.retained, 0.5, 2, None, "")
    tops = (np.asarray(image.convert("RGBA"))[0, :, :3] for image in drawn.images)
    marks = [np.flatnonzero((top == (0xE6, 0x9F, 0)).all(axis=1)).tolist() for top in tops]
    assert marks == [list(range(40, 50)), [], list(range(40, 50))]
    assert drawn.figure().axes[0].images[0].get_extent()[:2] == [0, 200]


def test_dummy_scans_are_neither_censored_nor_counted_as_motion():
    fd = np.r_[np.nan, np.full(29, 2.0), np.full(70, 0.1)]
    quality = {"dummy_scans": 30, "mean_fd": 0.1, "max_fd": 0.1}
    run = studies.run(
        series=studies.run().series[:70], kept=np.arange(30, 100), fd=fd, quality=quality
    )
    page = read(run)
    assert "0.1 mm limit 0.3 mm; largest single movement 0.1 mm" in text(page)
    assert "(30 dummy)" in text(page) and "Dummy scans" in text(
        part(page, "series1").find(".//svg")
    )
    assert "censored" not in text(part(page, "answer")).lower() + text(part(page, "run1")).lower()
    for picture in pictures(part(page, "series1")):
        assert not (picture[..., :3] == (0xE6, 0x9F, 0)).all(axis=-1).any()


def test_a_spike_of_motion_shows_at_its_height_in_a_long_run():
    fd = np.where(np.arange(2400) == 1201, 1.5, 0.0)
    drawn = stencil_run({}, fd, fd > 9, 0.5, 1, None, "")
    heights = (np.asarray(drawn.images[0].convert("RGBA"))[..., 3] > 0).mean(axis=0)
    assert np.flatnonzero(heights).tolist() == [120]
    assert heights[120] * drawn.figure().axes[0].get_ylim()[1] == pytest.approx(1.5, abs=0.01)


def svg_of(text):
    return parse(f"<main>{text[text.index('<svg') :]}</main>").find(".//svg")


@pytest.mark.parametrize("title", ["sub-01", "<b> & \\1 $x$ " + "a_long_name_" * 9])
def test_a_filled_frame_is_the_figure_that_matplotlib_draws(title):
    run, random = studies.run(), np.random.default_rng(0)
    for _ in range(2):  # the second person takes the first one's frames
        matrix = random.uniform(-0.8, 0.8, (studies.COUNT,) * 2)
        for drawn in (
            stencil_matrix(matrix, ["a", "b", "c"] * (studies.COUNT // 3), title, "r", "Region"),
            stencil_run(
                {"raw": random.permutation(run.raw)}, run.fd, ~run.retained, 0.5, 2, None, title
            ),
            stencil_atlas(random.permutation(run.mean_image), run.labels, run.affine, title),
        ):
            quick, slow = (svg_of(e.text) for e in (drawn.svg("x"), Svg.of(drawn.figure(), "x")))
            assert text(quick) == text(slow)
            np.testing.assert_equal(pictures(quick), pictures(slow))


def test_a_persons_matrix_has_the_colours_of_the_public_plot():
    matrix = np.random.default_rng(0).uniform(-0.8, 0.8, (12, 12))
    matrix[3] = np.nan
    (own,) = stencil_matrix(matrix, None, "", "r", "Region").images
    public = plot_matrix(matrix, limit=0.8).axes[0].images[0]
    np.testing.assert_equal(np.asarray(own.convert("RGBA")), public.to_rgba(matrix, bytes=True))


def test_faults_are_named_in_the_summary():
    series = studies.run().series.copy()
    series[:, 2], series[:, 5] = np.nan, 0
    stopped = NetworkView("slr", "low rank", np.full((studies.COUNT,) * 2, np.nan), converged=False)
    runs = RunView("bad.nii", excluded="the file is cut short"), studies.run(series=series)
    summary = text(part(read(*runs, networks=[stopped]), "answer"))
    for phrase in (
        "1 of 2 runs passed",
        "The file is cut short",
        "area1_L and area2_R",
        "early for slr",
    ):
        assert phrase in summary


def test_series_alone_say_what_is_not_shown():
    shown = text(read(RunView("a.txt", series=studies.run().series)))
    assert "no image was read" in shown and "no motion estimates" in shown
    assert "There are no warnings" in shown


def test_an_excluded_participants_page_shows_why_with_motion_and_coverage():
    page = read(studies.run(series=None, kept=None, excluded="too much motion."))
    assert "This participant was excluded" in text(page) and "Too much motion." in text(page)
    assert [figure.get("id") for figure in page.iter("figure")] == [
        "atlas1",
        "series1",
        "coverage1",
    ]
