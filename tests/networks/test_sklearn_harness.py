"""The harness of scikit-learn's checks finds planted faults, and serves predictors too."""

import pytest
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks
from sklearn.utils.validation import check_is_fitted

from bids_app.evaluation.features import Features
from bids_app.networks import PC
from tests import sklearn_checks
from tests.sklearn_checks import checks_for


class Predictor(BaseEstimator):
    def fit(self, X, y):
        pipeline = make_pipeline(PC(), Features(), StandardScaler(), self.last_step())
        self.pipeline_ = pipeline.fit(X, y)
        self.n_features_in_ = pipeline.n_features_in_
        if hasattr(pipeline, "classes_"):
            self.classes_ = pipeline.classes_
        return self

    def predict(self, X):
        check_is_fitted(self)
        return self.pipeline_.predict(X)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, Predictor):
    last_step = LogisticRegression


class Regressor(RegressorMixin, Predictor):
    last_step = Ridge


@pytest.mark.parametrize(
    ("estimator", "name"),
    [(Classifier(), "check_classifiers_train"), (Regressor(), "check_regressors_train")],
)
def test_a_predictor_can_learn_from_the_scans(estimator, name):
    dict(checks_for(estimator))[name]()


class CentresEachBatch(PC):
    def transform_samples(self, samples):
        networks = super().transform_samples(samples)
        return networks - networks.mean(axis=0)


class CountsItsCalls(PC):
    def transform_samples(self, samples):
        self.calls_ = getattr(self, "calls_", 0) + 1
        return super().transform_samples(samples)


class CountsVolumes(PC):
    def fit(self, X, y=None):
        self.n_features_in_ = len(X[0])
        return self


class OverwritesItsInput(PC):
    def fit(self, X, y=None):
        X[0] -= X[0].mean(axis=0)
        return self


class FitsOtherwise(PC):
    def fit_transform(self, X, y=None):
        return 2 * super().fit_transform(X)


@pytest.mark.parametrize(
    ("faulty", "name", "message"),
    [
        (CentresEachBatch(), "check_methods_subset_invariance", "not invariant"),
        (CountsItsCalls(), "check_dict_unchanged", "changes __dict__"),
        (CountsVolumes(), "check_n_features_in", None),
        (OverwritesItsInput(), "check_readonly_memmap_input", "read-only"),
        (FitsOtherwise(), "check_transformer_general", "not consistent"),
    ],
)
def test_a_planted_fault_fails_its_check(faulty, name, message):
    with pytest.raises((AssertionError, ValueError), match=message):
        dict(checks_for(faulty))[name]()


def test_a_check_that_asserts_nothing_fails(monkeypatch):
    monkeypatch.setattr(sklearn_checks, "NEED_ATTRIBUTES", {})
    with pytest.raises(AssertionError, match="without giving the estimator any data"):
        dict(checks_for(PC()))["check_transformer_n_iter"]()


def test_the_checks_that_are_left_out_exist():
    left_out = [*sklearn_checks.CANNOT_APPLY, *sklearn_checks.NEED_ATTRIBUTES]
    assert [name for name in left_out if not hasattr(estimator_checks, name)] == []
