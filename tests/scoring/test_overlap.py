import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression

from bids_app.scoring.overlap import overlap_weights


def confounded(seed, n_classes, n=300):
    random = np.random.default_rng(seed)
    sites, confounds = np.arange(n) % 3, random.normal(size=(n, 2))
    liability = 0.5 * sites + 0.6 * confounds[:, 0] + random.normal(size=n)
    cuts = np.quantile(liability, np.arange(1, n_classes) / (n_classes + 0.5))
    return cuts.searchsorted(liability), sites, confounds * [1, 1000]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_weights_are_those_of_scikit_learns_logistic_regression(n_classes):
    truth, sites, confounds = confounded(0, n_classes)
    design = np.hstack([np.eye(3)[sites], confounds / confounds.std(axis=0)])
    p = LogisticRegression(C=1e6, tol=1e-8).fit(design, truth).predict_proba(design)
    expected = 1 / p[np.arange(len(truth)), truth] / (1 / p).sum(axis=1)
    expected *= (np.bincount(truth) / np.bincount(truth, expected))[truth]
    weights = overlap_weights(truth, sites, confounds).weights
    np.testing.assert_allclose(weights, expected, rtol=0.02)


@given(st.integers(0, 1000))
def test_two_classes_get_the_same_sites_and_means(seed):
    truth, sites, confounds = confounded(seed, 2)
    weights = overlap_weights(truth, sites, confounds).weights
    columns = np.hstack([np.eye(3)[sites], confounds / confounds.std(axis=0)])
    means = [np.average(columns, axis=0, weights=weights * (truth == k)) for k in (0, 1)]
    np.testing.assert_allclose(means[0][:3], means[1][:3], atol=1e-6)
    np.testing.assert_allclose(means[0][3:], means[1][3:], atol=0.005)


def test_without_a_confound_the_weights_are_equal():
    truth, sites = np.tile([0, 0, 0, 1], 6), np.arange(24) // 8
    np.testing.assert_allclose(overlap_weights(truth, sites, np.ones((24, 1))).weights, 1)


def test_a_site_of_one_class_has_no_weight_but_a_site_of_two_in_three_has():
    truth, sites = np.array([0, 1, 2, 0, 1, 2, 0, 1, 1, 0, 0]), np.repeat([0, 1, 2], [6, 3, 2])
    overlap = overlap_weights(truth, sites, np.empty((11, 0)))
    assert (overlap.weights > 0).tolist() == [True] * 9 + [False] * 2
    assert len(set(overlap.strata[:9])) == 2
