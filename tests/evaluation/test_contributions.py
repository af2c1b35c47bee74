import numpy as np
import pytest
from scipy.stats import zscore
from sklearn.linear_model import RidgeClassifier

from bids_app.evaluation.statistics.contributions import (
    Contribution,
    contribution_tables,
    stability,
)
from bids_app.evaluation.steps.pattern import haufe

REGIONS = ["a", "b", "c", "d"]  # edges: ab ac ad bc bd cd
TWO = ["control", "patient"]


def fold(columns, weights=None, kind="edges", n_nodes=4, node_edges=None):
    weights = np.array([np.ones(len(columns)) if weights is None else weights], float)
    return Contribution(kind, n_nodes, np.array(columns, int), weights, weights / 10, node_edges)


def by_name(features, column):
    names = features["region_1"] + features["region_2"].fillna(" " + features["kind"])
    return dict(zip(names, features[column], strict=True))


def test_the_pattern_finds_the_signal_where_weights_also_cancel_noise():
    generator = np.random.default_rng(0)
    labels, noise = np.arange(2000) % 2, generator.normal(size=2000)
    features = zscore(np.column_stack([labels + noise, noise]), ddof=1)
    model = RidgeClassifier().fit(features, labels)
    scores = model.decision_function(features)
    pattern = haufe(features, np.column_stack([scores, np.full(2000, 0.1)]))
    assert pattern[0] == pytest.approx(np.corrcoef(scores, features.T)[0, 1:])
    assert abs(model.coef_.ravel()[1]) > 1
    assert abs(pattern[0, 1]) < 0.05 < 0.4 < pattern[0, 0]
    assert not pattern[1].any()


def test_unselected_features_count_as_zero():
    folds = [fold([0, 4], [1, -9]), fold([4], [-3]), fold([])]
    features, regions = contribution_tables("pc", folds, REGIONS, TWO)
    assert features.to_numpy().tolist() == [
        ["pc", "patient", "edge", "b", "d", 2 / 3, -4, pytest.approx(-0.4)],
        ["pc", "patient", "edge", "a", "b", 1 / 3, 1 / 3, pytest.approx(0.1 / 3)],
    ]
    assert regions["region"].tolist() == ["b", "d", "a", "c"]
    assert regions["weight"].tolist() == pytest.approx([13 / 3, 4, 1 / 3, 0])
    assert regions["frequency"].tolist() == pytest.approx([1, 2 / 3, 1 / 3, 0])


def test_folds_of_different_kinds_share_what_they_have_in_common():
    folds = [fold([1], [2], "clustering"), fold([5, 8], [4, 1], "graph"), fold([0], [3])]
    features, _ = contribution_tables("pc", folds, REGIONS, None)
    assert by_name(features, "weight") == {"b clustering": 2, "ab": 1, "a path_length": 1 / 3}
    assert features["class"].isna().all()


def test_clusters_map_back_to_their_edges_however_they_are_numbered():
    first = fold([0], [2], "clustering", 3, np.array([0, 0, 1, 1, 2, 2]))
    second = fold([2], [4], "clustering", 3, np.array([2, 2, 0, 0, 1, 1]))
    features, _ = contribution_tables("dhofc", [first, second], REGIONS, TWO)
    assert by_name(features, "weight") == {"ab": 3, "ac": 3}
    assert stability([first, second]) == 1
    pairs = fold([0, 1], [1, 2], "edges", 3, first.node_edges)  # clusters 0-1 and 0-2
    features, _ = contribution_tables("dhofc", [pairs], REGIONS, TWO)
    assert by_name(features, "weight") == {"ab": 3, "ac": 3, "ad": 1, "bc": 1, "bd": 2, "cd": 2}
    assert set(features["frequency"]) == {1}


def test_each_of_three_classes_has_its_planted_edge_on_top():
    generator = np.random.default_rng(0)
    labels = np.arange(300) % 3
    x = generator.normal(size=(300, 6))
    x[np.arange(300), np.array([1, 3, 5])[labels]] += 2
    x = zscore(x, ddof=1)
    model = RidgeClassifier().fit(x, labels)
    found = Contribution(
        "edges", 4, np.arange(6), model.coef_, haufe(x, model.decision_function(x))
    )
    features, _ = contribution_tables("pc", [found], REGIONS, ["x", "y", "z"])
    assert len(features) == 18
    assert by_name(features[:3], "class") == {"ac": "x", "bc": "y", "cd": "z"}


@pytest.mark.parametrize("folds", [[], [fold([])], [fold([], None, "graph", 2, np.arange(6) % 2)]])
def test_nothing_selected_gives_columns_and_no_rows(folds):
    features, regions = contribution_tables("pc", folds, REGIONS, TWO)
    full = contribution_tables("pc", [fold([0])], REGIONS, TWO)
    assert features.empty
    assert [list(features), list(regions)] == [list(table) for table in full]


def test_stability_is_kunchevas_index_for_sets_of_one_size():
    generator = np.random.default_rng(0)
    sets = [generator.choice(60, 20, replace=False) for _ in range(6)]
    shared = np.mean([len(np.intersect1d(a, b)) for i, a in enumerate(sets) for b in sets[:i]])
    chance = 20**2 / 190
    found = stability([fold(columns, n_nodes=20) for columns in sets])
    assert found == pytest.approx((shared - chance) / (20 - chance))


def test_stability_is_zero_by_chance_and_none_where_undefined():
    generator = np.random.default_rng(0)
    chance = [fold(np.flatnonzero(generator.random(780) < 0.6), n_nodes=40) for _ in range(30)]
    assert abs(stability(chance)) < 0.01
    for folds in [], [fold([1])], [fold([])] * 3, [fold(range(6))] * 3:
        assert stability(folds) is None
