import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from bids_app.evaluation.scores import decide, headline, regression_headline


def test_ties_go_to_the_earlier_class():
    assert decide(np.array([[-1.0], [0.0], [-0.0], [1e-30]])).tolist() == [0, 0, 0, 1]
    assert decide(np.array([[0.0, 0, 0], [1, 2, 2], [1, 2, 3]])).tolist() == [0, 1, 2]


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(0, 3))
def test_headline_equals_scikit_learns(seed, n_classes, decimals):
    generator = np.random.default_rng(seed)
    truth = np.append(np.arange(n_classes), generator.integers(n_classes, size=60))
    members = np.eye(n_classes)[truth][:, 1 if n_classes == 2 else 0 :]
    scores = (members + generator.normal(size=members.shape)).round(decimals)
    before = scores.copy()
    expected = (
        metrics.balanced_accuracy_score(truth, decide(scores)),
        metrics.roc_auc_score(members, scores),
    )
    assert headline(truth, scores) == pytest.approx(expected, abs=1e-12)
    assert np.array_equal(scores, before)


def test_equal_scores_are_equal_floats_however_the_errors_fall():
    truth, found = np.repeat([0, 1], 47), set()
    for first in range(20):
        scores = 2.0 * truth[:, None] - 1
        scores[:first] *= -1
        scores[47 : 47 + 19 - first] *= -1
        found.add(headline(truth, scores))
    assert found == {(75 / 94, 75 / 94)}


def test_absent_classes_are_left_out():
    assert headline(np.array([1, 1, 1, 1]), np.array([[1.0], [2], [3], [-1]])) == (0.75, 0.5)
    assert headline(np.array([0, 2]), np.array([[1.0, 0, 0], [0, 2, 1]])) == (0.5, 1)


def test_regression_equals_scikit_learns():
    generator = np.random.default_rng(0)
    truth = generator.normal(50, 10, 80)
    predicted = truth + generator.normal(2, 8, 80)
    expected = metrics.r2_score(truth, predicted), -metrics.mean_absolute_error(truth, predicted)
    assert regression_headline(truth, predicted, None, None) == pytest.approx(expected)
    assert regression_headline(np.full(3, 0.1), np.ones(3), None, None) == pytest.approx((0, -0.9))
