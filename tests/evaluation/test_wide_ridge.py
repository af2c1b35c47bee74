"""Conjugate gradients give the same scores as a separate fit for each fold."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

from bids_app.evaluation.steps import classify, wide_ridge
from bids_app.evaluation.steps.compiled.sums import sum_features, with_targets
from bids_app.evaluation.steps.compiled.ttest import plan_fits
from bids_app.evaluation.steps.training import LeftOutSamples
from tests.evaluation.studies import as_networks, people, run

N_SAMPLES, N_FEATURES = 60, 190
FOLDS = np.array_split(np.random.default_rng(0).permutation(N_SAMPLES), 7)


def problem(seed, n_covariates, regress):
    random = np.random.default_rng(seed)
    covariates = random.normal(size=(N_SAMPLES, n_covariates))
    features = random.normal(3, random.uniform(0.1, 2, N_FEATURES), (N_SAMPLES, N_FEATURES))
    features += covariates.sum(axis=1, keepdims=True) + random.normal(size=(N_SAMPLES, 1))
    classes = np.where(random.integers(3, size=N_SAMPLES) == np.arange(3)[:, None], 1.0, -1.0)
    return features, covariates, random.normal(50, 10, (1, N_SAMPLES)) if regress else classes


def scores_of(features, covariates, targets, alphas, scaled, regress):
    sums = with_targets(sum_features(features, covariates.T, regress), targets)
    left_out = LeftOutSamples(np.concatenate(FOLDS), np.cumsum([0, *map(len, FOLDS)]))
    plan = plan_fits(sums, left_out, 1)
    return wide_ridge.score_left_out(sums, plan, alphas, scaled, not regress)


def scikit_learns(features, covariates, targets, alpha, scaled, regress):
    expected = []
    for fold in FOLDS:
        rows = np.delete(np.arange(N_SAMPLES), fold)
        design = np.column_stack([covariates, np.ones(N_SAMPLES)])
        points = features - LinearRegression().fit(design[rows], features[rows]).predict(design)
        points = points[:, np.ptp(features[rows], axis=0) > 0]
        points /= points[rows].std(axis=0, ddof=1) if scaled else 1
        ridge = Ridge(alpha or np.square(points[rows]).sum(axis=1).mean())
        columns = []
        for target in targets[:, rows]:
            weights = None if regress else 0.5 / (target == target[:, None]).mean(axis=1)
            columns.append(ridge.fit(points[rows], target, weights).predict(points[fold]))
        expected.append(np.column_stack(columns))
    return np.concatenate(expected)


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(("n_covariates", "alpha"), [(0, None), (2, None), (1, 5.0)])
def test_scores_are_scikit_learns(n_covariates, alpha, scaled, regress):
    features, covariates, targets = problem(n_covariates, n_covariates, regress)
    expected = scikit_learns(features, covariates, targets, alpha, scaled, regress)
    scores = scores_of(features, covariates, targets, [1e9, alpha], scaled, regress)[:, 1]
    np.testing.assert_allclose(scores, expected, atol=2e-5 * targets.std())


def test_penalties_that_are_solved_together_get_the_scores_that_each_gets_alone():
    features, covariates, targets = problem(0, 2, False)
    alphas = [1e6, 1e3, None, 30.0]
    together = scores_of(features, covariates, targets, alphas, True, False)
    alone = [scores_of(features, covariates, targets, [alpha], True, False) for alpha in alphas]
    np.testing.assert_allclose(together, np.concatenate(alone, axis=1), atol=1e-5)


@pytest.mark.parametrize("alpha", [1e-3, 10.0, 1e5])
def test_awkward_fits_get_scikit_learns_scores_too(alpha):
    """One fold holds a whole level of a covariate, and all the variance of some features."""
    features, covariates, targets = problem(1, 1, False)
    in_first_fold = np.isin(np.arange(N_SAMPLES), FOLDS[0])
    covariates = np.column_stack([covariates, in_first_fold, ~in_first_fold])
    features[~in_first_fold, :20] = 0
    scores = scores_of(features, covariates, targets, [alpha], True, False)
    expected = scikit_learns(features, covariates, targets, alpha, True, False)
    np.testing.assert_allclose(scores[:, 0], expected, atol=2e-5)


def test_it_returns_none_if_it_has_nothing_to_solve_or_does_not_converge(monkeypatch):
    features, covariates, targets = problem(0, 0, False)
    assert scores_of(0 * features, covariates, targets, [None], True, False) is None
    assert scores_of(features, covariates, -np.ones_like(targets), [None], True, False) is None
    monkeypatch.setattr(wide_ridge, "MAX_STEPS", 3)
    assert scores_of(features, covariates, targets, [None], True, False) is None


def test_an_analysis_predicts_the_same_either_way(monkeypatch):
    features, _, targets = problem(0, 0, False)
    labels = people(np.where(targets[0] > 0, "patient", "control"))
    options = {"methods": "matrices", "select": "none", "classifier": "ridge", "threshold": "inner"}
    solve = wide_ridge.score_left_out
    returned = []

    def solve_and_record(*arguments):
        returned.append(solve(*arguments))
        return returned[-1]

    monkeypatch.setattr(wide_ridge, "score_left_out", solve_and_record)
    exact = run(as_networks(features), labels, **options).results.predictions
    assert not returned
    monkeypatch.setattr(classify, "WIDE_RIDGE_MIN_SAMPLES", 10)
    quick = run(as_networks(features), labels, **options).results.predictions
    assert returned and all(scores is not None for scores in returned)
    np.testing.assert_allclose(quick["score"], exact["score"], atol=1e-4)
