"""The plotting functions, called as in a notebook, and the files that they make."""

from io import BytesIO
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from PIL import Image
from sklearn.metrics import roc_auc_score, roc_curve

from bids_app.errors import UsageError
from bids_app.report import plots
from bids_app.report.plots.style import BLUE, RED, wrapped
from tests.report import studies


def saved(figure, kind):
    plots.save_figure(figure, file := BytesIO(), kind)
    return file.getvalue()


def words(figure):
    return [
        each.text for each in ElementTree.fromstring(saved(figure, "svg")).iterfind(".//{*}text")
    ]


def scored(count=60, repeats=3):
    generator = np.random.default_rng(0)
    ill = np.tile(np.arange(count) % 3 == 0, repeats)
    noise = np.tile(generator.normal(size=count), repeats) + generator.normal(0, 0.3, len(ill))
    return pd.DataFrame(
        {
            "participant_id": np.tile(np.arange(count), repeats),
            "repeat": np.repeat(np.arange(repeats), count),
            "true": np.where(ill, "ill", "well"),
            "score": (ill + noise).round(1),  # with ties
        }
    )


def band_of(figure):
    """Its low and high ends at a false positive rate of 0.25."""
    corners = figure.axes[0].collections[0].get_paths()[0].vertices
    return np.sort(corners[np.isclose(corners[:, 0], 0.25), 1])


def test_the_roc_is_the_mean_of_scikit_learns_curves():
    table = scored()
    figure = plots.plot_roc(table, ["well", "ill"])
    x, y = figure.axes[0].lines[-1].get_data()
    repeats = [(rows["true"] == "ill", rows["score"]) for _, rows in table.groupby("repeat")]
    curves = [np.interp(x[1:], *roc_curve(*each)[:2]) for each in repeats]
    np.testing.assert_allclose(y[1:], np.mean(curves, axis=0))
    assert f"ill: AUC {np.mean([roc_auc_score(*each) for each in repeats]):.3f}" in words(figure)
    low, high = band_of(figure)
    assert low < np.interp(0.25, x, y) < high


@pytest.mark.filterwarnings("error")
def test_the_roc_of_repeats_with_different_people_leaves_out_those_with_one_class():
    table = scored(repeats=30).sample(frac=0.2, random_state=0).sort_index()
    table = table[(table["repeat"] > 0) | (table["true"] == "well")]
    figure = plots.plot_roc(table, ["well", "ill"])
    x, y = figure.axes[0].lines[-1].get_data()
    repeats = [
        (rows["true"] == "ill", rows["score"])
        for _, rows in table.groupby("repeat")
        if rows["true"].nunique() == 2
    ]
    curves = [np.interp(x[1:], *roc_curve(*repeat)[:2]) for repeat in repeats]
    np.testing.assert_allclose(y[1:], np.mean(curves, axis=0))
    area = np.mean([roc_auc_score(*repeat) for repeat in repeats])
    assert f"ill: AUC {area:.3f}" in words(figure)
    low, high = band_of(figure)
    assert low + 0.05 < np.interp(0.25, x, y) < high - 0.05


def test_the_roc_band_narrows_with_more_people_but_not_with_more_scans_of_the_same():
    few = scored(repeats=1)
    widths = [
        np.ptp(band_of(plots.plot_roc(table, ["well", "ill"])))
        for table in (few, pd.concat([few] * 9), scored(540, repeats=1))
    ]
    assert widths[1] == pytest.approx(widths[0])
    assert 2 < widths[0] / widths[2] < 4.5


@pytest.mark.parametrize(
    ("counts", "cells"),
    [
        ([0.4, 19.6, 0, 0.02, 1, 0, 1, 1, 1], ["0.4 (2%)", "19.6 (98%)", "0.0 (0%)", "<0.1 (2%)"]),
        ([1, 499, 0, 3, 1, 0, 1, 1, 1], ["1 (<1%)", "499 (>99%)", "0 (0%)", "3 (75%)"]),
    ],
)
def test_the_confusion_matrixs_counts_agree_with_its_percentages(counts, cells):
    table = pd.DataFrame({"true": list("cccaaabbb"), "predicted": list("cab") * 3, "count": counts})
    axes = plots.plot_confusion(table).axes[0]
    shown = {text.get_position()[::-1]: " ".join(text.get_text().split()) for text in axes.texts}
    assert [shown[place] for place in np.ndindex(3, 3)][:4] == cells
    assert [label.get_text() for label in axes.get_yticklabels()] == list("cab")
    assert axes.get_ylabel() == "True class"


def test_the_forest_has_each_score_and_interval_beside_its_name():
    metrics = studies.full().metrics
    axes = plots.plot_scores(metrics, "auc").axes[0]
    assert axes.get_yticklabels()[1].get_text() == metrics["method"][1]
    for place, row in enumerate(metrics.itertuples()):
        drawn = [line.get_xdata() for line in axes.lines if line.get_ydata()[0] == place]
        assert list(np.concatenate(drawn)) == [row.auc_low, row.auc_high, row.auc]


def test_the_grid_shows_each_score_in_its_cell_and_frames_the_best():
    table = studies.full().sensitivity.query("method == 'sr'")
    axes = plots.plot_sensitivity(table).axes[0]
    columns, rows = ([t.get_text() for t in a.get_ticklabels()] for a in (axes.xaxis, axes.yaxis))
    for _, row in table.iterrows():
        x, y = columns.index(f"{row['sr.lambda']:g}"), rows.index(f"{row['lasso.alpha']:g}")
        assert axes.images[0].get_array()[y, x] == row["score"]
        assert (axes.patches[0].get_xy() == (x - 0.5, y - 0.5)) == row["suggested"]


def test_a_matrix_is_grouped_by_network_and_its_labels_follow():
    regions = studies.regions()
    middle = (regions["network"] == "middle").to_numpy(float)
    axes = plots.plot_matrix(np.outer(middle, middle), regions).axes[0]
    assert list(np.flatnonzero(axes.images[0].get_array().any(axis=0))) == list(range(6, 12))
    assert [text.get_text() for text in axes.texts[:3]] == ["front", "middle", "back"]


EDGES = pd.DataFrame(
    {"region_1": ["area0_L", "area1_L"], "region_2": ["area2_R", "area3_R"], "pattern": [-0.2, 0.5]}
)


def test_the_glass_brain_joins_the_right_places_and_names_them_in_print():
    regions = studies.regions()
    figure, places = plots.plot_glass_brain(EDGES, regions), regions.set_index("name")
    for axes, view in zip(figure.axes, ("xy", "yz", "xz"), strict=True):
        lines = axes.collections[0]
        strongest = places.loc[["area1_L", "area3_R"], list(view)]
        np.testing.assert_allclose(lines.get_segments()[-1], strongest.to_numpy(float))
        assert [to_hex(colour) for colour in lines.get_colors()] == [BLUE, RED]
        assert not axes.xaxis_inverted()
    outline = np.concatenate([patch.get_path().vertices for patch in figure.axes[0].patches])
    np.testing.assert_allclose([outline.min(0), outline.max(0)], [[-71, -107], [71, 73]], atol=6)
    key = [text.get_text() for text in figure.texts]
    for number in (text for text in figure.axes[0].texts if text.get_text().isdigit()):
        name = key[key.index(number.get_text()) + 1]
        assert np.linalg.norm(places.loc[name, ["x", "y"]] - list(number.get_position())) < 7


@pytest.mark.parametrize("prefix", ["", "7Networks_LH_SalVentAttn_FrOperIns_"])
def test_the_circle_has_names_in_full_and_the_left_on_the_left(prefix):
    regions = studies.regions().assign(name=lambda table: prefix + table["name"])
    edges = EDGES.assign(region_1=prefix + EDGES["region_1"], region_2=prefix + EDGES["region_2"])
    texts = plots.plot_circle(edges, regions).axes[0].texts
    sides = {text.get_text().replace("\n", ""): text.get_position()[0] < 0 for text in texts}
    assert sides == {name: name.endswith("L") for name in [*edges["region_1"], *edges["region_2"]]}


def test_a_figure_names_its_method_and_refuses_one_that_did_not_run():
    confusion = studies.full().confusion
    assert "Method: sr" in words(plots.plot_confusion(confusion, "sr"))
    with pytest.raises(UsageError, match="Unknown method 'glasso'"):
        plots.plot_confusion(confusion, "glasso")


@pytest.mark.parametrize("name", [*studies.AWKWARD, r"$\frac{$", "_hidden", "50% & <b>"])
def test_names_stay_text(name):
    quality = pd.DataFrame({"site": [name, "other"], "true": [name, "other"]})
    assert "".join(words(plots.plot_classes_by_site(quality))).count(name) == 2


def test_control_characters_cannot_break_the_svg():
    assert "a b" in words(plots.plot_matrix(np.eye(2), title="a\x08b"))


def test_long_names_are_wrapped_whole():
    name = "7Networks_LH_DorsAttn_Post_10"
    assert "\n" in wrapped(name, 60) and wrapped(name, 60).replace("\n", "") == name


def test_files_suit_a_journal():
    figure = plots.plot_confusion(studies.full().confusion)
    for kind in ("png", "tiff"):
        image = Image.open(BytesIO(saved(figure, kind)))
        assert image.format.lower() == kind and image.info["dpi"][0] >= 300
        assert image.width / float(image.info["dpi"][0]) * 25.4 == pytest.approx(89, abs=0.1)
    pdf = saved(figure, "pdf")
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    assert "True class" in words(figure)


def test_the_users_matplotlib_settings_neither_change_nor_matter():
    def drawn():
        return saved(plots.plot_confusion(studies.full().confusion), "svg")

    usual = drawn()
    with matplotlib.rc_context({"font.size": 30, "savefig.bbox": "tight", "text.usetex": True}):
        before = dict(matplotlib.rcParams)
        assert drawn() == usual
        assert dict(matplotlib.rcParams) == before
