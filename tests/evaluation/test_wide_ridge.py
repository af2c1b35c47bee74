"""Conjugate gradients give the scores of a fit for each split."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, Ridge

from bids_app.evaluation.steps import classify, wide_ridge
from bids_app.evaluation.steps.compiled.screen import prepare, retarget, tabulate
from tests.evaluation.studies import as_networks, people, run

COUNT, WIDTH = 60, 190
HELD = np.array_split(np.random.default_rng(0).permutation(COUNT), 7)


def problem(seed, covariates, regress):
    random = np.random.default_rng(seed)
    known = random.normal(size=(COUNT, covariates))
    features = random.normal(3, random.uniform(0.1, 2, WIDTH), (COUNT, WIDTH))
    features += known.sum(axis=1, keepdims=True) + random.normal(size=(COUNT, 1))
    classes = np.where(random.integers(3, size=COUNT) == np.arange(3)[:, None], 1.0, -1.0)
    return features, known, random.normal(50, 10, (1, COUNT)) if regress else classes


def scores_of(features, known, targets, alpha, scaled, regress):
    table = retarget(tabulate(features, known.T, regress), targets)
    batch = prepare(table, np.concatenate(HELD), np.cumsum([0, *map(len, HELD)]), 1)
    return wide_ridge.score_held_out(table, batch, alpha, scaled, not regress)


@pytest.mark.parametrize("regress", [False, True])
@pytest.mark.parametrize("scaled", [False, True])
@pytest.mark.parametrize(("covariates", "alpha"), [(0, None), (2, None), (1, 5.0)])
def test_scores_are_scikit_learns(covariates, alpha, scaled, regress):
    features, known, targets = problem(covariates, covariates, regress)
    expected = []
    for held in HELD:
        rows = np.delete(np.arange(COUNT), held)
        design = np.column_stack([known, np.ones(COUNT)])
        points = features - LinearRegression().fit(design[rows], features[rows]).predict(design)
        points /= points[rows].std(axis=0, ddof=1) if scaled else 1
        ridge, columns = Ridge(alpha or np.square(points[rows]).sum(axis=1).mean()), []
        for target in targets[:, rows]:
            weights = None if regress else 0.5 / (target == target[:, None]).mean(axis=1)
            columns.append(ridge.fit(points[rows], target, weights).predict(points[held]))
        expected.append(np.column_stack(columns))
    found = scores_of(features, known, targets, alpha, scaled, regress)
    np.testing.assert_allclose(found, np.concatenate(expected), atol=2e-5 * targets.std())


def test_it_gives_way_where_it_has_nothing_to_solve_or_does_not_converge(monkeypatch):
    features, known, targets = problem(0, 0, False)
    assert scores_of(0 * features, known, targets, None, True, False) is None
    assert scores_of(features, known, -np.ones_like(targets), None, True, False) is None
    monkeypatch.setattr(wide_ridge, "MOST_STEPS", 3)
    assert scores_of(features, known, targets, None, True, False) is None


def test_an_analysis_predicts_the_same_either_way(monkeypatch):
    features, _, targets = problem(0, 0, False)
    labels = people(np.where(targets[0] > 0, "patient", "control"))
    options = {"methods": "matrices", "select": "none", "classifier": "ridge", "threshold": "inner"}
    used, solve = [], wide_ridge.score_held_out
    monkeypatch.setattr(wide_ridge, "score_held_out", lambda *a: used.append(solve(*a)) or used[-1])
    exact = run(as_networks(features), labels, **options).results.predictions
    assert not used
    monkeypatch.setattr(classify, "MANY_SAMPLES", 10)
    quick = run(as_networks(features), labels, **options).results.predictions
    assert used and all(scores is not None for scores in used)
    np.testing.assert_allclose(quick["score"], exact["score"], atol=1e-4)
