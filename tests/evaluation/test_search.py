"""The nested search against plain scikit-learn loops."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import ElasticNet, LogisticRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from bids_app.evaluation.features import extract
from bids_app.networks import PC, SR
from bids_app.records.results import TABLES
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.plain_loop import PlainSteps, decisions, inner_splits, nested_scores
from tests.evaluation.studies import as_networks, find, people, prepare, run, score


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ({}, {"cv": "kfold", "folds": 3, "repeats": 2}),
        ({"participants": 14}, {"cv": "loo"}),
        ({"participants": 8, "scans": 2}, {"cv": "loo", "as_published": True}),
        ({"scans": 2}, {"cv": "site"}),
        ({}, {"cv": "site", "inner_cv": "kfold", "folds": 3}),
        ({"classes": 3}, {"cv": "kfold", "folds": 3, "repeats": 1}),
    ],
)
def test_nested_search_predicts_as_a_plain_loop_does(size, options):
    cohort = simulate_cohort(**{"participants": 35, "regions": 24, "sites": 4} | size, effect=0.5)
    params = {"sr.lambda": [0.05, 0.3], "lasso.alpha": [0.03, 0.15]}
    study = prepare(
        cohort.series, cohort.labels, methods=["sr"], params=params, match="none", **options
    )
    cv, samples = study.cv, study.cohort.scans.samples
    steps = sorted(
        SR().fit_grid(samples, study.candidate_sets[-1].grid, []), key=lambda step: step.point
    )
    weighted = not options.get("as_published")
    candidates = [
        (extract(step.networks[:], "edges").astype(float), PlainSteps(0.05, alpha, 1, weighted))
        for step in steps
        for alpha in (0.15, 0.03)
    ]
    winners, expected = nested_scores(candidates, cv.truth, cv, cv.splits.values())

    found = find(study).search.winners
    assert [found[fold].candidate for fold in cv.splits] == winners
    assert len(set(winners)) > 1
    for fold, scores in zip(cv.splits, expected, strict=True):
        ours = found[fold].test.reshape(scores.shape)
        np.testing.assert_allclose(ours, scores, atol=1e-4)
        np.testing.assert_array_equal(decisions(ours), decisions(scores))


BALANCED = {"class_weight": "balanced"}


def machine():
    return SVC(kernel="linear", tol=1e-8, **BALANCED)


@pytest.mark.parametrize(
    ("options", "oracle"),
    [
        ({}, machine()),
        ({"classifier": "ridge"}, RidgeClassifier(120 * 23 / 24, **BALANCED)),
        ({"classifier": "logistic"}, LogisticRegression(tol=1e-9, **BALANCED)),
        ({"classifier": "bayes"}, GaussianNB(priors=[0.5, 0.5])),
        ({"classifier": "forest", "as_published": True}, RandomForestClassifier(random_state=0)),
        (
            {"select": "rfe", "params": {"rfe.features": [30]}},
            make_pipeline(
                *(RFE(machine(), n_features_to_select=k, step=k) for k in (60, 30)), machine()
            ),
        ),
        (
            {"select": "elasticnet"},
            make_pipeline(SelectFromModel(ElasticNet(0.1, tol=1e-10), threshold=1e-12), machine()),
        ),
    ],
)
def test_each_step_is_scikit_learns(options, oracle):
    random = np.random.default_rng(1)
    target = np.where(np.arange(36) % 4, -1, 1)
    features = (random.normal(size=(36, 120)) + 0.2 * target[:, None]).astype(np.float32)
    labels = people(np.where(target > 0, "patient", "control"), site=np.arange(36) % 3)
    options = {"select": "none"} | options
    results = run(as_networks(features), labels, methods="matrices", cv="site", **options).results

    test = labels["site"].to_numpy() == 0
    training = features[~test].astype(float)
    points = (features - training.mean(axis=0)) / training.std(axis=0, ddof=1)
    oracle.fit(points[~test], target[~test])
    if isinstance(oracle, GaussianNB):
        expected = np.diff(oracle.predict_joint_log_proba(points[test]))[:, 0]
    elif isinstance(oracle, RandomForestClassifier):
        expected = oracle.predict_proba(points[test])[:, 1] - 0.5
    else:
        expected = oracle.decision_function(points[test])
    np.testing.assert_allclose(results.predictions["score"][test], expected, atol=1e-3)


def test_regression_is_ridge_and_does_not_depend_on_the_targets_unit():
    cohort = simulate_cohort(40, regions=20)
    options = {"target": "score", "regress": True, "cv": "site", "folds": 3}
    scores = run(cohort.series, cohort.labels, select="none", classifier="ridge", **options)
    features = extract(PC().transform(cohort.series), "edges").astype(float)
    test = (cohort.labels["site"] == "site1").to_numpy()
    points = (features - features[~test].mean(axis=0)) / features[~test].std(axis=0, ddof=1)
    oracle = Ridge(np.sum(points[~test] ** 2, axis=1).mean())
    expected = oracle.fit(points[~test], cohort.labels["score"][~test]).predict(points[test])
    np.testing.assert_allclose(scores.results.predictions["score"][:40][test], expected, atol=1e-3)

    rescaled = cohort.labels.assign(score=1000 * cohort.labels["score"] + 5)
    plain, scaled = (
        run(cohort.series, labels, **options).results.predictions["predicted"]
        for labels in (cohort.labels, rescaled)
    )
    np.testing.assert_allclose(scaled, 1000 * plain + 5, rtol=1e-6)


def test_an_empty_selection_predicts_the_first_class_and_is_counted():
    cohort = simulate_cohort(16, regions=12, effect=0)
    evaluation = run(cohort.series, cohort.labels, cv="loo", params={"ttest.p": [1e-12]})
    predictions = evaluation.results.predictions.query("method == 'pc'")
    assert set(predictions["predicted"]) == {"control"}
    assert set(predictions["score"]) == {0}
    assert score(evaluation) == 0.5
    assert evaluation.results.summary["methods"]["pc"]["empty_folds"] == 16


def test_results_depend_neither_on_the_workers_nor_on_the_order_of_the_rows():
    cohort = simulate_cohort(30, regions=20, effect=0.5)
    options = {"methods": ["sr", "tangent"], "folds": 3, "repeats": 2, "permutations": 5}
    one, two = (run(cohort.series, cohort.labels, n, **options).results for n in (1, 2))
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(one, name), getattr(two, name), check_exact=True)

    backwards = run(cohort.series[::-1], cohort.labels[::-1], **options).results
    keys = ["method", "repeat", "participant_id"]
    first, second = (r.predictions.sort_values(keys, ignore_index=True) for r in (one, backwards))
    assert (first.pop("sample") == 29 - second.pop("sample")).all()
    pd.testing.assert_frame_equal(first, second, atol=1e-4)


def test_best_and_ensemble_follow_the_inner_scores():
    cohort = simulate_cohort(36, regions=20, sites=4, effect=0.6)
    study = prepare(
        cohort.series, cohort.labels, methods=["pc", "partial"], cv="site", match="none"
    )
    results = study.run().results
    predictions = results.predictions
    alone = results.metrics.set_index("method")["balanced_accuracy"][["pc", "partial"]]
    assert results.summary["best_method"] == alone.idxmax()  # everyone's inner folds are the outer
    cv, truth = study.cv, study.cv.truth
    scores = {name: rows["score"].to_numpy() for name, rows in predictions.groupby("method")}
    features = {
        each.name: extract(each.method.transform(cohort.series), "edges").astype(float)
        for each in study.candidate_sets
    }
    for fold in cv.splits.values():
        (rows, splits), weights, scaled = inner_splits(cv, fold), [], []
        for name, values in features.items():
            inner = np.zeros(len(truth))
            for training, test in ((rows[a], rows[b]) for a, b in splits):
                steps = PlainSteps().fit(values[training], truth[training])
                inner[test] = steps.decision_function(values[test])
            recalls = [np.mean(decisions(inner[rows])[truth[rows] == c] == c) for c in (0, 1)]
            weights.append(max(np.mean(recalls) - 0.5, 0))
            scaled.append(scores[name][fold.test] / inner[rows].std())
        expected = np.average(scaled, axis=0, weights=weights if any(weights) else None)
        np.testing.assert_allclose(scores["ensemble"][fold.test], expected, atol=1e-3)
        (winner,), _ = nested_scores(
            [(values, PlainSteps()) for values in features.values()], truth, cv, [fold]
        )
        chosen = scores[list(features)[winner]]
        np.testing.assert_array_equal(scores["best"][fold.test], chosen[fold.test])


def test_sensitivity_is_each_candidate_run_alone():
    cohort = simulate_cohort(30, regions=20, effect=0.5)
    values = [0.01, 0.1, 0.3]
    results = run(
        cohort.series, cohort.labels, folds=3, repeats=3, params={"lasso.alpha": values}
    ).results
    alone = [
        score(
            run(cohort.series, cohort.labels, folds=3, repeats=3, params={"lasso.alpha": [alpha]})
        )
        for alpha in values
    ]
    table = results.sensitivity.sort_values("lasso.alpha")
    np.testing.assert_allclose(table["score"], alone)
    assert table["score"][table["suggested"]].item() == pytest.approx(max(alone))
    assert results.robustness["count"].sum() == 9


def test_planted_edges_top_the_features_of_three_classes():
    cohort = simulate_cohort(90, regions=40, classes=3)
    evaluation = run(cohort.series, cohort.labels, folds=5, repeats=1, noise_snr=[20, -15])
    features = evaluation.results.features
    for group, planted in cohort.planted.groupby("group"):
        signs = {(str(a + 1), str(b + 1)): s for _, a, b, s in planted.itertuples(index=False)}
        top = features[features["class"] == group].head(5)
        found = [signs.get(edge) for edge in zip(top["region_1"], top["region_2"], strict=True)]
        assert found == list(np.sign(top["pattern"]))
    clean, mild, drowned = evaluation.results.noise["score"]
    assert clean == pytest.approx(score(evaluation))
    assert mild > 0.7 > 0.5 > drowned


@pytest.mark.parametrize(
    ("options", "accuracy"),
    [
        ({"as_published": True, "params": {"lasso.alpha": [0.1]}}, 68 / 94),
        ({}, 73 / 94),
    ],
)
def test_eyes_scores_as_an_independent_implementation_did(real_data, options, accuracy):
    folder = real_data("eyes")
    labels = pd.read_csv(folder / "scans.tsv", sep="\t")
    series = [np.loadtxt(folder / "ECEO" / name.split("/")[-1]) for name in labels["file"]]
    evaluation = run(series, labels, cv="loo", positive_class="EO", **options)
    assert score(evaluation, metric="accuracy") == pytest.approx(accuracy)


def test_permutations_on_processes_are_those_of_one_core(monkeypatch):
    monkeypatch.setattr("bids_app.parallel.forks.SECONDS_TO_FORK", 1e-6)
    cohort = simulate_cohort(20, regions=10, effect=0.3)
    options = {"defaults": True, "folds": 3, "repeats": 1, "permutations": 4}
    one, two = (run(cohort.series, cohort.labels, n, **options).results for n in (1, 2))
    assert one.permutations["score"].nunique() > 2
    pd.testing.assert_frame_equal(one.permutations, two.permutations, check_exact=True)


def test_faint_noise_changes_nothing_where_regions_are_left_out():
    cohort = simulate_cohort(24, regions=20)
    for series in cohort.series:
        series[:, :6] = np.nan
    clean = prepare(cohort.series, cohort.labels).cohort
    networks = (each.scans.fingerprints.networks[:] for each in (clean, clean.with_noise(200, 0)))
    np.testing.assert_allclose(*networks, atol=1e-6)
