"""The compiled steps against scikit-learn and cvxpy."""

import cvxpy
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.feature_selection import f_classif, f_regression
from sklearn.linear_model import (
    ElasticNet,
    Lasso,
    LinearRegression,
    LogisticRegression,
    RidgeClassifier,
)
from sklearn.svm import SVC, SVR

from bids_app.evaluation.steps.classify import Logistic, Ridge
from bids_app.evaluation.steps.compiled import learners
from bids_app.evaluation.steps.compiled.selection import selected_values
from bids_app.evaluation.steps.compiled.sums import sum_features, transpose_and_pad, with_targets
from bids_app.evaluation.steps.compiled.svm_pipeline import score_left_out
from bids_app.evaluation.steps.compiled.ttest import plan_fits, select_without
from bids_app.evaluation.steps.training import LeftOutSamples

seeds = st.integers(0, 10**6)


def sums_of(features, targets, regress=False, covariates=None):
    covariates = np.empty((len(features), 0)) if covariates is None else covariates
    sums = sum_features(features, covariates.T, regress)
    return with_targets(sums._replace(transposed=transpose_and_pad(features)), targets)


def t_tested(features, targets, left_out, max_p, regress=False, covariates=None):
    sums = sums_of(features, targets, regress, covariates)
    selection, in_training = select_without(sums, left_out, max_p)
    return sums, in_training, selection


def lasso_svm_scores(sums, left_out, max_p):
    plan = plan_fits(sums, left_out, max_p)
    return score_left_out(sums, plan, (0.05, 0.0), True, 1.0, not sums.regress)


@given(seeds)
def test_covariates_come_out_as_by_least_squares_on_the_training_rows(seed):
    random = np.random.default_rng(seed)
    covariates = np.c_[random.normal(1e4, 500, 40), np.eye(3)[np.arange(40) % 3]]
    features = random.normal(size=(40, 50)) + covariates @ random.normal(size=(4, 50)) / 500
    features[:, 0] = covariates[:, 1]  # The covariates explain this feature in full.
    features = features.astype(np.float32)
    target = random.normal(size=40)
    sums, in_training, selection = t_tested(
        features, target[None], np.arange(7), 1, True, covariates
    )
    fitted = LinearRegression(tol=1e-12).fit(covariates[7:], features[7:].astype(float))
    residuals = (features - fitted.predict(covariates))[:, 1:]
    expected = residuals / residuals[7:].std(axis=0, ddof=1)
    np.testing.assert_allclose(selected_values(sums, selection), expected, atol=1e-4)
    np.testing.assert_allclose(
        selection.target_products[0], (in_training * target) @ expected, atol=1e-4
    )


@given(seeds, st.sampled_from([0, 2, 3, 5]))
def test_the_t_test_is_the_f_test_of_the_training_rows(seed, classes):
    random = np.random.default_rng(seed)
    features = (random.normal(size=(40, 200)) + random.normal(size=200) * 5).astype(np.float32)
    truth = np.arange(40) % classes if classes else random.normal(50, 9, size=40)
    targets = truth[None]
    if classes:
        against_rest = np.where(truth == np.arange(classes)[:, None], 1.0, -1.0)
        targets = against_rest[1:] if classes == 2 else against_rest
    left_out = np.sort(random.permutation(40)[:7])
    _, in_training, selection = t_tested(features, targets, left_out, 0.1, not classes)

    rows = features[in_training > 0].astype(float)
    p_values = (f_classif if classes else f_regression)(rows, truth[in_training > 0])[1]
    np.testing.assert_array_equal(selection.indices, np.flatnonzero(p_values < 0.1))
    np.testing.assert_allclose(selection.mean, rows.mean(axis=0)[selection.indices])
    np.testing.assert_allclose(1 / selection.scale, rows.std(axis=0, ddof=1)[selection.indices])


def test_a_huge_held_out_value_neither_revives_a_constant_nor_drowns_a_small_feature():
    features = np.zeros((12, 3), np.float32)
    features[:, 1] = 0.1
    features[:, 2] = 1e-9 * np.arange(12)
    features[0] = 1e9
    targets = np.where(np.arange(12) > 5, 1.0, -1.0)[None]
    *_, selection = t_tested(features, targets, np.array([0]), 1)
    assert list(selection.indices) == [2]
    np.testing.assert_allclose(1 / selection.scale, features[1:, 2].astype(float).std(ddof=1))


@given(seeds, st.sampled_from([0.003, 0.05, 0.3]), st.sampled_from([5, 300]))
def test_the_lasso_is_scikit_learns_from_any_start(seed, alpha, n_features):
    random = np.random.default_rng(seed)
    features = (random.normal(size=(30, n_features)) + random.normal(size=(30, 1))).astype(
        np.float32
    )
    target = np.where(np.arange(30) % 3, 1.0, -1.0)
    sums, in_training, selection = t_tested(features, target[None], np.array([3, 4]), 1)
    start = random.normal(size=(1, n_features))
    chosen, converged = learners.lasso(sums, selection, in_training, (alpha, 0.0), start)

    points = ((features - selection.mean) * selection.scale)[in_training > 0]
    expected = Lasso(alpha, tol=1e-13, max_iter=10**6).fit(points, target[in_training > 0]).coef_
    assert converged
    np.testing.assert_allclose(start[0], expected, atol=1e-4)
    np.testing.assert_array_equal(chosen.indices, np.flatnonzero(expected))


@given(seeds, st.sampled_from([0.02, 0.5, 0.95]))
def test_the_elastic_net_is_scikit_learns_however_many_features_it_keeps(seed, l1_ratio):
    random = np.random.default_rng(seed)
    features = random.normal(size=(20, 400)).astype(np.float32)
    target = np.tile([-1.0, 1.0], 10)
    sums, in_training, selection = t_tested(features, target[None], np.array([3, 4]), 1)
    start = random.normal(size=(1, 400))
    chosen, converged = learners.lasso(
        sums, selection, in_training, (0.1 * l1_ratio, 0.1 - 0.1 * l1_ratio), start
    )
    oracle = ElasticNet(0.1, l1_ratio=l1_ratio, tol=1e-13, max_iter=10**6)
    oracle.fit(
        ((features - selection.mean) * selection.scale)[in_training > 0], target[in_training > 0]
    )
    assert converged
    np.testing.assert_allclose(start[0], oracle.coef_, atol=1e-5)
    np.testing.assert_array_equal(chosen.indices, np.flatnonzero(oracle.coef_))


@given(seeds, st.sampled_from([1, 10, 200]), st.sampled_from([1e-3, 1, 1e3]))
def test_ridge_and_logistic_regression_are_scikit_learns_at_any_width(seed, n_features, cost):
    random = np.random.default_rng(seed)
    target = np.where(np.arange(30) % 3, -1.0, 1.0)
    points = random.normal(size=(40, n_features)).astype(np.float32)
    points[:30] += 0.5 * target[:, None]
    options = {"class_weight": "balanced"}
    for kind, oracle in (
        (Ridge, RidgeClassifier(1 / cost, **options)),
        (Logistic, LogisticRegression(C=cost, tol=1e-12, solver="newton-cholesky", **options)),
    ):
        classifier = kind({"alpha": 1 / cost, "C": cost}, regress=False, balanced=True, seed=0)
        rule, converged = classifier.fit(points[:30], target)
        expected = oracle.fit(points[:30].astype(float), target).decision_function(points)
        assert converged
        np.testing.assert_allclose(rule.score(points), expected, atol=1e-5)


def test_the_lasso_keeps_identical_features_together():
    random = np.random.default_rng(0)
    target = np.where(np.arange(30) % 2, 1.0, -1.0)
    features = random.normal(size=(30, 20))
    features[:, 0] = features[:, 7] = target + random.normal(size=30) / 2
    sums, in_training, selection = t_tested(features, target[None], np.array([0]), 1)
    chosen, _ = learners.lasso(sums, selection, in_training, (0.3, 0.0), np.zeros((1, 20)))
    assert {0, 7} <= set(chosen.indices)


@given(seeds, st.sampled_from([1, 4, 80]), st.sampled_from([0.001, 1.0]), st.booleans())
def test_the_svm_is_libsvms_from_any_start(seed, n_features, cost, balanced):
    random = np.random.default_rng(seed)
    target = np.where(np.arange(45) % 3, -1.0, 1.0)
    points = (random.normal(size=(45, n_features)) + 0.5 * target[:, None]).astype(np.float32)
    in_training = np.r_[np.ones(40), np.zeros(5)]
    start = random.uniform(-1, 1, 45)
    *_, scores, converged = learners.svm(points, target, in_training, cost, False, balanced, start)

    oracle = SVC(kernel="linear", C=cost, tol=1e-9, class_weight="balanced" if balanced else None)
    assert converged
    expected = oracle.fit(points[:40], target[:40]).decision_function(points)
    if balanced and cost < 1:  # With every dual at its bound, a range of intercepts is optimal.
        scores, expected = scores - scores.mean(), expected - expected.mean()
    np.testing.assert_allclose(scores, expected, atol=2e-4)


@given(seeds, st.sampled_from([2, 80]))
def test_svr_is_libsvms_on_the_standardised_target(seed, n_features):
    random = np.random.default_rng(seed)
    points = random.normal(size=(40, n_features)).astype(np.float32)
    target = 300 + 20 * (points[:, 0] + random.normal(size=40))
    *_, scores, converged = learners.svm(points, target, np.ones(40), 1.0, True, False, 0 * target)

    mean, sd = target.mean(), target.std(ddof=1)
    oracle = SVR(kernel="linear", tol=1e-9).fit(points, (target - mean) / sd)
    assert converged
    np.testing.assert_allclose((scores - mean) / sd, oracle.predict(points), atol=2e-4)


@example(129, 12, 1000.0, True)
@given(seeds, st.sampled_from([1, 3, 12]), st.sampled_from([0.01, 1.0, 1000.0]), st.booleans())
def test_the_svm_reaches_the_optimum_where_many_samples_coincide(seed, n_features, cost, balanced):
    random = np.random.default_rng(seed)
    points = (
        np.eye(n_features + 1, dtype=np.float32)[random.integers(n_features + 1, size=120)] * 3 - 1
    )
    target = np.r_[-1.0, 1.0, random.choice([-1.0, 1.0], 118, p=[0.6, 0.4])]
    duals, _, scores, converged = learners.svm(
        points, target, np.ones(120), cost, False, balanced, np.zeros(120)
    )

    costs = 1 / (1 + target.mean() * target) if balanced else np.ones(120)
    weights, offset = cvxpy.Variable(n_features + 1), cvxpy.Variable()
    hinge = costs @ cvxpy.pos(1 - cvxpy.multiply(target, points @ weights + offset))
    optimum = cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(weights) / 2 / cost + hinge)).solve()
    ours = np.sum((duals @ points) ** 2) / 2 / cost + costs @ np.maximum(1 - target * scores, 0)
    assert converged
    assert ours == pytest.approx(optimum, rel=1e-5)


def test_fits_converge_where_the_lasso_uses_as_many_features_as_there_are_samples():
    random = np.random.default_rng(0)
    features = random.normal(size=(48, 6)) @ random.normal(size=(6, 3000)) / 3
    sums = sums_of(features + random.normal(size=(48, 3000)), np.tile([[-1.0, 1.0]], 24), False)
    left_out = np.concatenate([np.sort(random.permutation(48)[:21]) for _ in range(3000)])
    _, unconverged = lasso_svm_scores(sums, LeftOutSamples(left_out, 21 * np.arange(3001)), 0.1)
    assert unconverged == 0


@given(seeds, st.booleans())
def test_warm_starts_change_no_score(seed, regress):
    random = np.random.default_rng(seed)
    target = np.where(np.arange(36) % 2, 1.0, -1.0)
    if regress:
        target += random.normal(size=36)
    features = random.normal(size=(36, 400)) * (random.random((36, 400)) < 0.3)
    sums = sums_of(features, target[None], regress)
    folds = LeftOutSamples(np.arange(36), np.arange(0, 37, 3))
    warm, unconverged = lasso_svm_scores(sums, folds, 0.2)
    cold = [
        lasso_svm_scores(sums, LeftOutSamples.of_one_fit(rows), 0.2)[0] for rows in folds.each()
    ]
    assert unconverged == 0
    np.testing.assert_allclose(warm, np.concatenate(cold), atol=1e-7)


@pytest.mark.parametrize("n_samples", [4, 12, 40])
@pytest.mark.parametrize("noise", [0, 0.2])
def test_svr_learns_from_a_single_strong_feature(n_samples, noise):
    for seed in range(20):
        random = np.random.default_rng(seed)
        points = random.normal(size=(n_samples, 1)).astype(np.float32)
        target = points[:, 0] + noise * random.normal(size=n_samples)
        duals, _, scores, converged = learners.svm(
            points, target, np.ones(n_samples), 1.0, True, False, np.zeros(n_samples)
        )
        sd = target.std(ddof=1)
        peer = SVR(kernel="linear", C=sd, epsilon=0.1 * sd, tol=1e-9).fit(points, target)
        ours, theirs = (
            slope**2 / 2 + sd * np.maximum(abs(target - fitted) - 0.1 * sd, 0).sum()
            for slope, fitted in (
                (duals @ points[:, 0], scores),
                (peer.coef_.item(), peer.predict(points)),
            )
        )
        assert converged and ours <= theirs + 1e-7


@pytest.mark.parametrize("regress", [False, True])
def test_no_duality_gap_is_left_on_thousands_of_awkward_problems(regress):
    for seed in range(3000):
        random = np.random.default_rng(seed)
        n_samples, n_features = random.choice([4, 12, 30, 90]), random.choice([1, 2, 3, 6, 40])
        points = (
            random.normal(size=(n_samples, n_features))
            .round(random.choice([0, 6]))
            .astype(np.float32)
        )
        target = points[:, 0] + random.choice([0.01, 0.3, 3]) * random.normal(size=n_samples)
        if not regress:
            target = np.where(target > np.quantile(target, random.choice([0.2, 0.5])), 1.0, -1.0)
        cost = random.choice([0.01, 1.0, 100.0])
        start = random.integers(-2, 3, n_samples) / 2 if seed % 2 else np.zeros(n_samples)
        duals, _, scores, converged = learners.svm(
            points, target, np.ones(n_samples), cost, regress, False, start
        )
        sd = target.std(ddof=1) if regress else 1
        epsilon = learners.SVR_EPSILON * sd if regress else 0
        losses = abs(target - scores) - epsilon if regress else 1 - target * scores
        norm = np.sum((duals @ points) ** 2)
        primal = norm / 2 + cost * sd * np.maximum(losses, 0).sum()
        dual = duals @ target - norm / 2 - epsilon * abs(duals).sum()
        assert converged, seed
        assert primal == pytest.approx(dual, rel=1e-5, abs=1e-6), seed
