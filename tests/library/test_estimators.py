"""The default model as scikit-learn estimators."""

import pickle

import fbnclass
import numpy as np
import pytest
from fbnclass import NetworkClassifier, NetworkRegressor
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tests.sklearn_checks import parametrize_with_checks

COHORT = fbnclass.simulate_cohort(36, regions=16, volumes=120, sites=1)
X, Y = COHORT.series, COHORT.labels["group"]


@parametrize_with_checks([NetworkClassifier(), NetworkRegressor()])
def test_scikit_learns_checks(check):
    check()


def without_first_volumes(scans):
    return [scan[5:] for scan in scans]


def test_it_is_tuned_in_a_pipeline_and_survives_pickle():
    pipeline = make_pipeline(FunctionTransformer(without_first_volumes), NetworkClassifier())
    grid = {"networkclassifier__method": ["pc", "logeuclid"]}
    search = GridSearchCV(pipeline, grid, cv=3, scoring="roc_auc").fit(X, Y)
    assert search.best_score_ > 0.85
    copy = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(copy.predict_proba(X), search.predict_proba(X))


def test_the_regressor_finds_a_planted_score():
    assert cross_val_score(NetworkRegressor(), X, COHORT.labels["score"], cv=3).mean() > 0.2


def test_each_fit_is_what_an_outer_fold_of_evaluate_does():
    cv = StratifiedKFold(3, shuffle=True, random_state=0)
    scores = cross_val_predict(NetworkClassifier(folds=3), X, Y, cv=cv, method="decision_function")
    table = fbnclass.cross_validate(X, Y.to_numpy(), fbnclass.Analysis(cv=cv, folds=3), n_jobs=1)
    assert scores == pytest.approx(table.query("method == 'logeuclid'")["score"], abs=1e-3)
