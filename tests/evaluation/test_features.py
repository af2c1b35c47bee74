import igraph
import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.catalogue import FEATURES
from bids_app.evaluation.features import Features, describe, extract
from bids_app.networks import DHOFC, LogEuclid
from tests.sklearn_checks import parametrize_with_checks


def random_networks(count, n, seed=0):
    generator = np.random.default_rng(seed)
    series = generator.normal(size=(count, n, 12))
    return np.array([np.corrcoef(one) for one in series]) * (1 - np.eye(n))


def plain_clustering(network):
    roots = np.cbrt(np.maximum(network, 0).astype(float))
    degree = (roots > 0).sum(axis=1)
    return np.diag(roots @ roots @ roots) / np.maximum(degree * (degree - 1), 1)


def graph_measures(network):
    values = extract(network[None], "graph")[0]
    kinds = describe("graph", len(network))["kind"]
    return {kind: values[kinds == kind] for kind in kinds.unique()}


def test_edges_are_where_describe_says():
    networks = random_networks(3, 7)
    table = describe("edges", 7)
    assert np.array_equal(table[["node_1", "node_2"]].T, np.triu_indices(7, 1))
    expected = networks[:, table["node_1"], table["node_2"]].astype(np.float32)
    assert np.array_equal(extract(networks, "edges"), expected)


def test_clustering_equals_the_toolboxes(real_data):
    toolbox = np.load(real_data("brainnetclass_networks.npz"))
    found = extract(toolbox["pc"], "clustering")
    assert np.abs(found - toolbox["pc_clustering"].reshape(found.shape)).max() < 1e-6


@pytest.mark.parametrize("n", [2, 3, 64, 65, 116, 301, 600])
def test_clustering_equals_its_formula_at_any_size(n):
    networks = random_networks(2, n)
    expected = [plain_clustering(network) for network in networks]
    np.testing.assert_allclose(extract(networks, "clustering"), expected, rtol=3e-6)


def test_a_triangle_of_any_weight_has_that_clustering():
    weights = np.logspace(-25, 25, 5001)
    found = extract(weights[:, None, None] * (1 - np.eye(3)), "clustering")
    np.testing.assert_allclose(found[:, 0], weights, rtol=2e-6)


@pytest.mark.parametrize("shape", ["dense", "sparse", "tied"])
def test_graph_measures_equal_igraphs(shape):
    n = 40
    network = random_networks(1, n)[0]
    if shape != "dense":
        network[network < 0.45] = 0
        network[:5, 5:] = network[5:, :5] = network[9] = network[:, 9] = 0  # apart, and alone
    if shape == "tied":
        network = 0.3 * (network > 0)
    weights = np.maximum(network, 0)
    graph = igraph.Graph.Weighted_Adjacency(weights, mode="upper")
    lengths = 1 / np.array(graph.es["weight"])
    distances = np.array(graph.distances(weights=lengths))
    reached = np.isfinite(distances) & (distances > 0)
    expected = {
        "strength": graph.strength(weights="weight"),
        "clustering": plain_clustering(network),
        "path_length": distances.sum(axis=1, where=reached) / np.maximum(reached.sum(axis=1), 1),
        "betweenness": np.array(graph.betweenness(weights=lengths)) / ((n - 1) * (n - 2) / 2),
    }
    found = graph_measures(network)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, rtol=1e-5, atol=1e-9, err_msg=name)
    assert np.array_equal(found["strength"], extract(network[None], "strength")[0])


def test_only_a_bridge_between_modules_has_participation():
    network = np.kron(np.eye(2), 1 - np.eye(5))
    network[0, 9] = network[9, 0] = 1
    bridge = 1 - 0.8**2 - 0.2**2
    assert graph_measures(network)["participation"] == pytest.approx([bridge, *[0] * 8, bridge])


@pytest.mark.parametrize("kind", FEATURES)
def test_features_depend_on_neither_batch_nor_diagonal(kind):
    networks = random_networks(25, 116).astype(np.float32)
    together = extract(networks, kind)
    assert together.dtype == np.float32
    assert together.flags.c_contiguous
    assert together.shape == (25, len(describe(kind, 116)))
    for index in 0, 7, 24:
        alone = np.asfortranarray(networks[index] + np.eye(116))
        assert np.array_equal(extract(alone[None], kind)[0], together[index])
    assert extract(networks[:0], kind).shape == (0, together.shape[1])


@pytest.mark.parametrize("kind", FEATURES)
def test_missing_edges_count_as_zero_and_the_input_is_kept(kind):
    networks = random_networks(2, 20).astype(np.float32)
    networks[0, 3] = networks[0, :, 3] = networks[1] = np.nan
    networks.flags.writeable = False
    found = extract(networks, kind)
    assert np.array_equal(found, extract(np.nan_to_num(networks), kind))
    assert not found[1].any()


def test_features_serve_in_a_pipeline():
    networks, labels = random_networks(40, 10), np.arange(40) % 2
    networks[:, 0, 1] = networks[:, 1, 0] = 10 * labels
    model = clone(make_pipeline(Features("strength"), SVC(kernel="linear")))
    assert model.fit(networks[:30], labels[:30]).score(networks[30:], labels[30:]) == 1


def test_bad_requests_are_named():
    with pytest.raises(UsageError, match="Did you mean 'clustering'"):
        extract(random_networks(1, 5), "clusterng")
    with pytest.raises(DataError, match=r"samples x nodes x nodes, not \(5, 5\)"):
        extract(np.eye(5), "edges")


@parametrize_with_checks([Features(kind) for kind in FEATURES], takes_networks=True)
def test_scikit_learns_checks(check):
    check()


@pytest.fixture
def frames():
    """Twenty scans, of which the odd ones link the first region with the last."""
    scans = np.random.default_rng(0).normal(size=(20, 60, 3))
    scans[1::2, :, 2] += 2 * scans[1::2, :, 0]
    return [pd.DataFrame(scan, columns=["L-PCC", "R-PCC", "V1"]) for scan in scans]


EDGE_NAMES = ["L-PCC -- R-PCC", "L-PCC -- V1", "R-PCC -- V1"]


def test_a_pipeline_names_its_features_after_the_regions(frames):
    def names(kind, scans):
        pipeline = make_pipeline(LogEuclid(), Features(kind)).fit(scans)
        return pipeline.get_feature_names_out().tolist()

    assert names("edges", frames) == EDGE_NAMES
    assert names("edges", np.array(frames)) == ["1 -- 2", "1 -- 3", "2 -- 3"]
    assert names("strength", frames) == ["strength(L-PCC)", "strength(R-PCC)", "strength(V1)"]
    assert names("graph", frames)[2:4] == ["strength(V1)", "clustering(L-PCC)"]


def test_a_pipeline_gives_dataframes_whose_columns_name_the_edges(frames):
    pipeline = make_pipeline(LogEuclid(), Features(), StandardScaler())
    expected = pipeline.fit_transform(frames)
    with config_context(transform_output="pandas"):
        tables = [clone(pipeline).fit_transform(frames)]
    pipeline = clone(pipeline.set_output(transform="pandas"))
    tables += [pipeline.fit_transform(frames), pipeline.transform(np.array(frames))]
    for table in tables:
        assert table.columns.tolist() == EDGE_NAMES
        np.testing.assert_allclose(table, expected, atol=1e-5)
    assert pipeline.get_feature_names_out().tolist() == EDGE_NAMES


def test_the_features_of_dhofc_are_named_after_its_clusters(frames):
    pipeline = make_pipeline(DHOFC(window=20, clusters=3), Features("strength"))
    table = pipeline.set_output(transform="pandas").fit_transform(frames)
    assert table.columns.tolist() == [f"strength(cluster_{number})" for number in (1, 2, 3)]
    assert pipeline.get_feature_names_out().tolist() == table.columns.tolist()


def test_named_networks_are_matched_by_name(frames):
    reversed_frames = [frame.iloc[:, ::-1] for frame in frames]
    for build in LogEuclid().transform, lambda scans: [scan.corr() for scan in scans]:
        features = Features().fit(build(frames))
        assert features.get_feature_names_out().tolist() == EDGE_NAMES
        expected = features.transform(build(frames))
        np.testing.assert_allclose(features.transform(build(reversed_frames)), expected, atol=1e-6)
        with pytest.raises(DataError, match="has the region 'V2' where 'V1' is expected"):
            features.transform(build([frames[0].rename(columns={"V1": "V2"})]))


def test_inverse_transform_undoes_transform():
    networks = random_networks(3, 7).astype(np.float32)
    networks = (networks + networks.transpose(0, 2, 1)) / 2
    edges = Features().transform(networks)
    assert np.array_equal(Features().inverse_transform(edges), networks)
    assert np.array_equal(Features().fit(networks).inverse_transform(edges[0]), networks[0])


def test_a_classifiers_weights_go_back_to_the_planted_edge(frames):
    pipeline = make_pipeline(LogEuclid(), Features(), SVC(kernel="linear"))
    pipeline.fit(frames, np.arange(20) % 2)
    (weights,) = pipeline["features"].inverse_transform(pipeline["svc"].coef_)
    assert np.argwhere(weights == weights.max()).tolist() == [[0, 2], [2, 0]]


def test_what_cannot_be_inverted_is_refused():
    with pytest.raises(UsageError, match="cannot be rebuilt from 'strength' features"):
        Features("strength").inverse_transform(np.ones(6))
    with pytest.raises(DataError, match="No network has 7 edges"):
        Features().inverse_transform(np.ones(7))
    with pytest.raises(DataError, match=r"samples x edges, not \(2, 3, 3\)"):
        Features().inverse_transform(np.ones((2, 3, 3)))
    with pytest.raises(DataError, match="fitted on networks of 5 nodes, but these have 4"):
        Features().fit(random_networks(2, 5)).inverse_transform(np.ones(6))


@pytest.mark.parametrize(
    ("networks", "message"),
    [
        (np.ones((2, 4, 4)), "fitted on networks of 5 nodes, but these have 4"),
        (np.ones((2, 60, 5)), "samples x nodes x nodes"),
        (np.eye(5), r"list of networks.* pass \[X\]"),
        ([np.eye(5), np.eye(4)], r"networks of \[4, 5\] nodes"),
        ([], "got none"),
    ],
)
def test_networks_of_the_wrong_shape_are_refused(networks, message):
    with pytest.raises(DataError, match=message):
        Features().fit(random_networks(2, 5)).transform(networks)
