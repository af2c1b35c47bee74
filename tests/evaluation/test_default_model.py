"""The dense and sparse models, the threshold and the probabilities."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import logm, polar
from scipy.special import logit
from scipy.stats import norm, pearsonr
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss
from sklearn.svm import SVC

from bids_app.errors import DataError
from bids_app.evaluation import Analysis, Model
from bids_app.evaluation.features import extract
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.evaluation.steps.calibrate import Calibration
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.sparse import sparse
from bids_app.evaluation.steps.training import Schedule
from bids_app.networks import PC, LogEuclid
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.cohorts import strangers
from tests.evaluation.plain_loop import dense_penalties, inner_splits, plain_dense
from tests.evaluation.studies import (
    FIRST,
    as_networks,
    find,
    nuisance_of,
    people,
    prepare,
    run,
    score,
)

ON_FEATURES = {"defaults": True, "methods": "matrices", "folds": 5, "repeats": 1}


def features_of(cohort):
    return extract(LogEuclid().transform(cohort.series), "edges").astype(float)


def planted(seed, patients, controls, shifted, by, width=1225):
    random = np.random.default_rng(seed)
    features = random.normal(size=(patients + controls, width))
    features[:patients, :shifted] += by
    return as_networks(features), people(["patient"] * patients + ["control"] * controls)


@pytest.mark.parametrize(
    ("size", "options"),
    [
        ({}, {"folds": 4}),
        ({"participants": 12}, {"cv": "loo"}),
        ({"participants": 9, "scans": 2}, {"cv": "loo", "covariates": ["age"]}),
        ({}, {"cv": "site", "covariates": ["age", "sex"]}),
        ({"classes": 3}, {"folds": 3}),
        ({}, {"folds": 3, "target": "score", "regress": True, "covariates": ["site", "age"]}),
        ({"participants": 60, "regions": 6}, {"folds": 3}),
    ],
    ids=str,
)
@pytest.mark.parametrize("match", [(), "none"])
def test_the_dense_model_is_a_plain_ridge_loop(size, options, match):
    cohort = simulate_cohort(**{"participants": 33, "regions": 14, "sites": 4} | size)
    options = {
        "methods": "logeuclid",
        "classifier": "dense",
        "repeats": 1,
        "match": match,
    } | options
    study = prepare(cohort.series, cohort.labels, **options)
    cv, winners, features = study.cv, find(study).search.winners, features_of(cohort)
    for place, fold in list(cv.splits.items())[:3]:
        rows, splits = inner_splits(cv, fold)
        targets, trial = cv.targets.T.copy(), winners[place]
        if cv.confounds is not None:
            fit = LinearRegression().fit(cv.confounds[rows], targets[rows])
            targets[rows] -= fit.predict(cv.confounds[rows]) - targets[rows].mean(axis=0)
        covariates = nuisance_of(study).covariates
        inner, test = plain_dense(features, targets, covariates, rows, splits, fold.test)
        if not cv.n_classes:
            test += trial.baseline - targets[rows].mean()
        np.testing.assert_allclose(trial.inner, inner, atol=1e-5)
        np.testing.assert_allclose(trial.test, test, atol=1e-5)


def test_a_covariate_level_that_only_the_held_out_site_has_gets_the_average_adjustment():
    cohort = simulate_cohort(32, regions=14, sites=4)
    options = {"methods": "logeuclid", "classifier": "dense", "covariates": ["site"], "cv": "site"}
    study = prepare(cohort.series, cohort.labels, match="none", **options)
    cv, features, ours = study.cv, features_of(cohort), find(study).search.winners[FIRST].test[:, 0]
    test, sites = cv.samples.sites == 0, nuisance_of(study).covariates
    left = features - LinearRegression().fit(sites[~test], features[~test]).predict(sites)
    path = [
        Ridge(penalty).fit(left[~test], cv.targets[0, ~test]).predict(left[test])
        for penalty in dense_penalties(left[~test])
    ]
    assert min(abs(ours - each).max() for each in path) < 1e-4


def test_the_sparse_model_soft_thresholds_each_features_test():
    cohort = simulate_cohort(40, regions=30)
    study = prepare(cohort.series, cohort.labels, covariates=["age"])
    cv, features = study.cv, features_of(cohort)
    training, age = cv.training_sets(nested=True)[FIRST], nuisance_of(study).covariates
    data, rows = Dataset(features, nuisance_of(study), False), training.rows
    ((ours,),) = sparse(data, Schedule([training]), cv.targets[None], lambda _: None)
    left = features - LinearRegression().fit(age[rows], features[rows]).predict(age)
    z = np.arctanh(pearsonr(left[rows].T, cv.targets[0, rows], axis=1)[0]) * np.sqrt(len(rows) - 3)
    cut = norm.isf(
        min([4, 16, 64, 256], key=lambda k: abs(k / 435 - ours.chosen["sparse.p"])) / 870
    )
    weights = np.sign(z) * np.maximum(abs(z) - cut, 0)
    weights /= np.linalg.norm(weights) * left[rows].std(axis=0, ddof=1)
    np.testing.assert_allclose(ours.weights()[0], weights, atol=1e-4)
    np.testing.assert_allclose(ours.test[:, 0], left[training.held_out] @ weights, atol=1e-4)


@pytest.mark.parametrize(("shifted", "by", "few"), [(3, 1.5, True), (1225, 0.17, False)])
def test_the_default_does_about_as_well_as_the_model_that_suits_the_effect(shifted, by, few):
    gaps, shares = [], []
    for seed in range(6):
        cohort = planted(seed, 30, 30, shifted, by)
        auto = run(*cohort, **ON_FEATURES)
        peer = run(*cohort, **ON_FEATURES, classifier="svm" if few else "dense")
        gaps.append(score(auto, "matrices") - score(peer, "matrices"))
        shares.append(auto.models["matrices"].parameters["sparse.weight"])
    assert np.mean(gaps) > -0.03
    assert (np.mean(shares) > 0.5) == few


@pytest.mark.parametrize("options", [{}, {"classifier": "ridge", "select": "none"}], ids=str)
def test_one_patient_to_three_controls_balances_sensitivity_and_specificity(options):
    runs = [run(*planted(seed, 25, 75, 1225, 0.11), **ON_FEATURES, **options) for seed in range(10)]
    rates = np.mean(
        [score(each, "matrices", ["sensitivity", "specificity"]) for each in runs], axis=0
    )
    assert rates.min() > 0.55
    assert np.ptp(rates) < 0.1


@pytest.mark.parametrize("cv", ["kfold", "loo"])
def test_without_a_signal_the_score_is_chance_and_the_curve_flat(cv):
    runs = [run(*planted(seed, 12, 24, 0, 0, 300), **ON_FEATURES, cv=cv) for seed in range(30)]
    assert np.mean([score(each, "matrices", "auc") for each in runs]) == pytest.approx(
        0.5, abs=0.06
    )
    chances = pd.concat(each.results.predictions["probability"] for each in runs)
    assert (chances == 0.5).mean() > 0.75


@pytest.mark.parametrize(("shifted", "by"), [(5, 0.9), (1225, 0.15)])
def test_probabilities_are_calibrated(shifted, by):
    runs = (run(*planted(seed, 50, 50, shifted, by), **ON_FEATURES) for seed in range(12))
    rows = pd.concat(each.results.predictions for each in runs)
    fitted = LogisticRegression(C=1e6).fit(logit(rows[["probability"]]), rows["true"] == "patient")
    assert 0.8 < fitted.coef_.item() < 1.25


def test_with_many_samples_the_curve_of_three_classes_is_the_true_posterior():
    random = np.random.default_rng(0)
    truth = random.choice(3, 30_000, p=[0.6, 0.3, 0.1])
    scores = 1.5 * np.eye(3)[truth] + random.normal(size=(30_000, 3))
    posterior = np.exp(1.5 * scores) / np.exp(1.5 * scores).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(
        Calibration.through(truth, scores, None, is_cut=False).probabilities(scores),
        posterior,
        atol=0.03,
    )


def test_prevalence_shifts_the_odds_and_the_tables_are_scikit_learns():
    cohort = planted(0, 30, 60, 5, 1)
    even, rare = (run(*cohort, **ON_FEATURES, prevalence=p).results for p in (None, 0.1))
    rows = rare.predictions
    assert list(rows["predicted"]) == list(even.predictions["predicted"])
    np.testing.assert_allclose(
        logit(rows["probability"]), logit(even.predictions["probability"]) + logit(0.1)
    )
    truth = rows["true"] == "patient"
    assert rare.metrics["brier"].item() == pytest.approx(
        brier_score_loss(truth, rows["probability"])
    )
    expected = calibration_curve(truth, rows["probability"], n_bins=10)
    np.testing.assert_allclose(rare.calibration[["observed", "probability"]].T, expected)


def test_unscaled_features_reach_the_classifier_as_they_are():
    cohort = simulate_cohort(36, regions=14, sites=3)
    rows = run(
        cohort.series, cohort.labels, select="none", scale="none", cv="site"
    ).results.predictions
    features, test = (
        extract(PC().transform(cohort.series), "edges"),
        cohort.labels["site"] == "site1",
    )
    oracle = SVC(kernel="linear", tol=1e-8).fit(features[~test], cohort.labels["group"][~test])
    np.testing.assert_allclose(
        rows["score"][:36][test], oracle.decision_function(features[test]), atol=1e-4
    )


@pytest.mark.parametrize(
    ("options", "methods", "classifier", "inner"),
    [
        ({}, ["pc", "logeuclid"], "auto", True),
        ({"methods": "sr"}, ["pc", "sr"], "auto", True),
        ({"select": "ttest"}, ["pc", "logeuclid"], "svm", True),
        ({"params": {"lasso.alpha": [0.1]}}, ["pc", "logeuclid"], "svm", True),
        ({"as_published": True}, ["pc"], "svm", False),
    ],
)
def test_what_runs_by_default(options, methods, classifier, inner):
    analysis = Analysis(**options)
    assert (analysis.run_methods, *analysis.classifiers) == (methods, classifier)
    assert analysis.inner_threshold == inner


@pytest.mark.parametrize("transform", [np.asarray, np.arctanh])
def test_ready_made_correlations_give_the_logeuclid_of_their_series(transform):
    cohort = simulate_cohort(20, regions=30, volumes=40)
    options = {"defaults": True, "folds": 3, "repeats": 1}
    matrices = transform(PC().transform(cohort.series))
    ours = run(matrices, cohort.labels, methods=["matrices", "all"], **options).results
    expected = run(cohort.series, cohort.labels, **options).results
    assert ours.summary["reported"] == "logeuclid"
    scores = (each.predictions.query("method == 'logeuclid'")["score"] for each in (ours, expected))
    np.testing.assert_allclose(*scores, atol=1e-4)


def slightly_indefinite(r):
    noise = np.triu(np.random.default_rng(0).normal(0, 0.08, r.shape), 1)
    return np.clip(r + noise + noise.T, -0.99, 0.99)


@pytest.mark.parametrize("fisher_z", [False, True])
@pytest.mark.parametrize("change", [np.abs, lambda r: r * (r > 0.3), slightly_indefinite])
def test_indefinite_correlations_give_the_logarithm_of_the_nearest_valid_matrix(change, fisher_z):
    scans, labels = strangers(20, volumes=25)
    altered = [change(np.corrcoef(x.T)) * (1 - np.eye(30)) for x in scans]
    matrices = np.arctanh(altered) if fisher_z else altered
    options = {"defaults": True, "folds": 3, "repeats": 1, "methods": ["matrices", "all"]}
    evaluation = run(matrices, labels, **options)
    assert evaluation.results.summary["reported"] == "logeuclid"
    assert "indefinite_matrices" in [notice.kind for notice in evaluation.notices]

    model = Model.restore(*evaluation.model.state())
    assert len(model.predict(matrices)) == 20
    with_diagonal = altered[0] + np.eye(30)
    nearest = (with_diagonal + polar(with_diagonal)[1]) / 2  # Higham (1988)
    expected = logm(0.7 * nearest + 0.3 * np.eye(30))
    (network,) = model.members[0].network.transform([Matrix.of(matrices[0])])
    np.testing.assert_allclose(np.triu(network, 1), np.triu(expected, 1), atol=1e-5)


@pytest.mark.parametrize("change", [lambda r: 1.0 * (r > 0.5), lambda r: 100 * abs(r)])
def test_binary_graphs_and_counts_are_not_taken_for_correlations(change):
    scans, labels = strangers(20)
    matrices = [change(np.corrcoef(x.T)) for x in scans]
    with pytest.raises(DataError, match="needs correlation matrices"):
        run(matrices, labels, defaults=True, methods=["matrices", "logeuclid"])


def test_other_matrices_are_not_taken_for_correlations():
    cohort = planted(0, 6, 6, 0, 0)
    results = run(*cohort, defaults=True, methods=["matrices", "all"]).results
    assert results.summary["reported"] == "matrices"
    with pytest.raises(DataError, match="needs correlation matrices"):
        run(*cohort, defaults=True, methods=["matrices", "logeuclid"])


def test_a_p_value_is_its_scores_own_whatever_else_runs():
    cohort = simulate_cohort(30, regions=12, effect=0.2)
    options = {"defaults": True, "folds": 3, "repeats": 3, "permutations": 9}
    alone, joined = (
        run(cohort.series, cohort.labels, methods=m, **options).results for m in ("pc", "tangent")
    )
    pd.testing.assert_frame_equal(alone.permutations, joined.permutations.query("method == 'pc'"))
    observed = joined.permutations.query("permutation == 0")["score"]
    np.testing.assert_allclose(observed, joined.metrics["balanced_accuracy"][:2])


def test_a_batch_of_permutations_scores_as_each_does_alone():
    cohort = simulate_cohort(24, regions=12, sites=4, effect=0.2)
    study = prepare(cohort.series, cohort.labels, defaults=True, cv="site", permutations=3)
    batched = study.run().results.permutations.query("method == 'logeuclid'")["score"]
    for number in (1, 3):
        labels = cohort.labels.assign(
            group=np.array(study.cohort.classes)[study.cv.shuffled_truth(number)]
        )
        alone = run(cohort.series, labels, defaults=True, cv="site")
        assert batched.iloc[number] == pytest.approx(score(alone, "logeuclid"))


def test_a_baseline_does_not_depend_on_the_classifier():
    cohort = simulate_cohort(24, regions=12)
    runs = (
        run(cohort.series, cohort.labels, defaults=True, folds=3, repeats=3, classifier=c)
        for c in ("auto", "bayes")
    )
    first, second = (each.results.predictions.query("method == 'baseline-motion'") for each in runs)
    pd.testing.assert_frame_equal(first, second)


@pytest.mark.parametrize("options", [{}, {"covariates": ["age", "site"], "cv": "site"}], ids=str)
@pytest.mark.parametrize("classes", [2, 3])
def test_the_pattern_is_each_adjusted_features_correlation_with_the_score(classes, options):
    cohort = simulate_cohort(48, regions=10, sites=4, classes=classes)
    study = prepare(cohort.series, cohort.labels, defaults=True, methods="logeuclid", **options)
    found = find(study)
    rows, fold = found.search.training_sets[FIRST].rows, found.contributions[FIRST]
    values = features_of(cohort)[rows]
    design = np.column_stack([np.ones(len(rows)), nuisance_of(study).covariates[rows]])
    values -= design @ np.linalg.lstsq(design, values)[0]
    scores = values / values.std(axis=0, ddof=1) @ fold.weights.T
    expected = np.corrcoef(scores.T, values.T)[: len(scores.T), len(scores.T) :]
    np.testing.assert_allclose(fold.pattern, expected, atol=1e-6)
