"""The dense model of a large cohort: single precision, both solvers, and reused kernels."""

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneGroupOut

from bids_app.evaluation.steps.conjugate_gradients import solve_shifted
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.dense import dense
from bids_app.evaluation.steps.lapack import invert_in_place
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.evaluation.steps.training import Schedule, TrainingSet
from tests.evaluation.plain_loop import plain_dense

PEOPLE, HELD_OUT = 520, 60
TRAINING = TrainingSet(
    np.arange(HELD_OUT, PEOPLE), np.arange(HELD_OUT), np.arange(HELD_OUT, PEOPLE) % 3
)


@pytest.fixture(params=["closed form", "conjugate gradients"])
def solver(request, monkeypatch):
    iterates = request.param == "conjugate gradients"
    monkeypatch.setattr(
        "bids_app.evaluation.steps.dense.is_quicker_to_iterate", lambda *_: iterates
    )


def cohort(n_covariates, width=200):
    """Features with a large mean and a few strong components, covariates, and two targets."""
    random = np.random.default_rng(0)
    sources = random.normal(size=(PEOPLE, 6))
    features = 5 + sources @ random.normal(size=(6, width)) + random.normal(size=(PEOPLE, width))
    targets = features[:, :2] / 3 + random.normal(size=(PEOPLE, 2))
    return features.astype(np.float32), sources[:, :n_covariates], targets


def fit(data, targets):
    """Of `TRAINING`, which is solved beside another training set."""
    everyone = TrainingSet(np.arange(PEOPLE), np.arange(0), np.arange(PEOPLE) % 2)
    _, (scores,) = dense(data, Schedule([everyone, TRAINING]), targets.T[None], lambda _: None)
    return scores


def dataset(features, covariates):
    return Dataset(features, Nuisance(covariates, None), regress=True)


@pytest.mark.parametrize("n_covariates", [0, 2])
@pytest.mark.usefixtures("solver")
def test_both_solvers_give_scikit_learns_ridge(n_covariates):
    features, covariates, targets = cohort(n_covariates)
    rows = TRAINING.rows
    splits = list(LeaveOneGroupOut().split(rows, groups=TRAINING.inner_fold))
    inner, test = plain_dense(
        features.astype(float), targets, covariates, rows, splits, TRAINING.held_out
    )
    ours = fit(dataset(features, covariates), targets)
    intercept = targets[rows].mean(axis=0)
    np.testing.assert_allclose(ours.inner + intercept, inner, atol=1e-4)
    np.testing.assert_allclose(ours.test + intercept, test, atol=1e-4)


@pytest.mark.parametrize("amplitude", [3, 100])
@pytest.mark.usefixtures("solver")
def test_a_held_out_outlier_and_held_out_targets_change_nothing(amplitude):
    features, covariates, targets = cohort(1)
    before = fit(dataset(features, covariates), targets)
    features[0] *= amplitude
    targets[:HELD_OUT] = 100
    after = fit(dataset(features, covariates), targets)
    np.testing.assert_allclose(after.inner, before.inner, atol=1e-4)
    np.testing.assert_allclose(after.test[1:], before.test[1:], atol=1e-4)


@pytest.mark.usefixtures("solver")
def test_features_that_the_covariates_explain_predict_nothing():
    _, covariates, targets = cohort(2)
    for features in (1e4 * covariates[:, [0, 1, 1]], np.ones((PEOPLE, 3))):
        scores = fit(dataset(features.astype(np.float32), covariates), targets)
        np.testing.assert_allclose(scores.test, 0, atol=1e-3)


def test_changing_some_rows_gives_the_model_of_the_changed_features():
    features, covariates, targets = cohort(1)
    rows = np.array([3, 100, 519])
    changed = dataset(features, covariates).with_rows(rows, features[rows - 1] + 1)
    expected = fit(dataset(changed.features, covariates), targets)
    ours = fit(changed, targets)
    np.testing.assert_allclose(ours.inner, expected.inner, atol=1e-4)
    np.testing.assert_allclose(ours.test, expected.test, atol=1e-4)


def test_every_shift_is_solved_even_beside_a_target_of_zeros():
    random = np.random.default_rng(0)
    root = random.normal(size=(40, 25))
    matrix = root @ root.T
    targets = random.normal(size=(3, 40)) * [[1], [0], [1e6]]
    shifts = np.array([30, 2, 0.5])
    expected = [np.linalg.solve(matrix + shift * np.eye(40), targets.T).T for shift in shifts]
    errors = solve_shifted(lambda x: x @ matrix, targets, shifts[:, None, None]) - expected
    assert (np.linalg.norm(errors, axis=2) <= 1e-4 * np.linalg.norm(expected, axis=2)).all()


def test_the_inverse_is_numpys_and_an_indefinite_matrix_is_refused():
    matrix = np.cov(np.random.default_rng(0).normal(size=(150, 400)))
    expected = np.linalg.inv(matrix)
    invert_in_place(matrix)
    np.testing.assert_allclose(matrix, expected, atol=1e-12)
    with pytest.raises(np.linalg.LinAlgError):
        invert_in_place(-matrix)
