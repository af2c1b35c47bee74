"""Features, modularity, scores and intervals, each beside the usual way to get them."""

import igraph
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from bids_app.evaluation.features import extract
from bids_app.evaluation.scores import decide, headline
from bids_app.evaluation.statistics.description import modularity
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.evaluation.steps.adjust import Adjustment
from tests.benchmarks.timing import Row, timed
from tests.evaluation.prediction_tables import TWO, noisy_scores, table
from tests.evaluation.test_adjustment import cohort, plain_combat, plain_residuals
from tests.evaluation.test_features import plain_clustering, random_networks


def race(work, ours, peer, theirs, tolerance, items=1):
    """A row of time per item. Raises unless the answers agree."""
    seconds, found = timed(ours, repeats=5)
    peer_seconds, expected = timed(theirs, repeats=2)
    gap = np.abs(np.subtract(found, expected)).max()
    if not gap <= tolerance:
        raise AssertionError(f"{work}: differs from {peer} by {gap:.1e}")
    return Row(work, seconds / items, peer, peer_seconds / items, f"within {gap:.0e}")


def graph_of(network):
    return igraph.Graph.Weighted_Adjacency(np.maximum(network, 0), mode="upper")


def igraph_measures(network):
    graph, n = graph_of(network), len(network)
    weights = np.array(graph.es["weight"])
    modules = graph.community_leading_eigenvector(weights="weight").membership
    strength = np.array(graph.strength(weights="weight"))
    shares = np.maximum(network, 0) @ np.eye(max(modules) + 1)[modules] / strength[:, None]
    return np.concatenate(
        [
            strength,
            plain_clustering(network),
            np.sum(graph.distances(weights=1 / weights), axis=1) / (n - 1),
            np.array(graph.betweenness(weights=1 / weights)) / ((n - 1) * (n - 2) / 2),
            1 - np.square(shares).sum(axis=1),
        ]
    )


def network_rows(n, seed):
    networks = random_networks(4, n, seed)
    single = networks.astype(np.float32)
    yield race(
        f"Clustering coefficients, {n} nodes",
        lambda: extract(single, "clustering"),
        "NumPy, diag(A^3)",
        lambda: [plain_clustering(network) for network in networks],
        1e-6,
        items=4,
    )
    yield race(
        f"Modularity, {n} nodes",
        lambda: modularity(networks[:1]),
        "igraph",
        lambda: graph_of(networks[0]).community_leading_eigenvector(weights="weight").modularity,
        1e-6,
    )
    if n < 200:
        yield race(
            f"All five graph measures, {n} nodes",
            lambda: extract(networks, "graph"),
            "igraph",
            lambda: [igraph_measures(network) for network in networks],
            1e-5,
            items=4,
        )


def adjustment_rows(seed):
    features, covariates, sites, _ = cohort([50] * 20, 2, 6670, seed)
    yield race(
        "ComBat and 2 covariates, 1,000 people at 20 sites, 6,670 edges",
        lambda: Adjustment.fit(features, covariates, sites).apply(features, covariates, sites),
        "NumPy, the paper's equations",
        lambda: plain_residuals(
            plain_combat(features.astype(float), covariates, sites, rounds=6), covariates
        ),
        1e-3,
    )
    yield race(
        "2 covariates, 1,000 people, 6,670 edges",
        lambda: Adjustment.fit(features, covariates, None).apply(features, covariates, None),
        "scikit-learn",
        lambda: (
            features
            - LinearRegression().fit(covariates, features).predict(covariates)
            + features.mean(axis=0, dtype=float)
        ),
        1e-3,
    )


def score_rows(generator):
    truth = np.arange(2000) % 2
    scores = noisy_scores(generator, truth[:200], TWO)
    yield race(
        "Balanced accuracy and AUC, 200 predictions",
        lambda: [headline(truth[:200], scores) for _ in range(50)],
        "scikit-learn",
        lambda: [
            (
                balanced_accuracy_score(truth[:200], decide(scores)),
                roc_auc_score(truth[:200], scores),
            )
            for _ in range(50)
        ],
        1e-12,
        items=50,
    )
    site = np.arange(2000) // 100
    predictions = pd.concat(
        table(truth, noisy_scores(generator, truth, TWO), TWO, method=name, repeat=k, site=site)
        for name in map(str, range(20))
        for k in range(3)
    )
    seconds, _ = timed(lambda: metric_tables(predictions, TWO, 0), repeats=2)
    yield Row("Metrics and intervals, 20 methods x 2,000 people x 3 repeats, 20 sites", seconds)


def measure(seed):
    for n in 116, 400, 800:
        yield from network_rows(n, seed)
    yield from adjustment_rows(seed)
    yield from score_rows(np.random.default_rng(seed))
