"""Each selector and classifier, nested 10 x 10 on 200 people, beside a scikit-learn pipeline.

scikit-learn makes a few of the inner fits, and its time is scaled up to all of them.
"""

from itertools import product

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import RFE, SelectFpr, SelectFromModel, f_regression
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, SVR

from bids_app.evaluation.features import extract
from bids_app.networks import PC
from bids_app.simulate.cohort import simulate_cohort
from tests.benchmarks.timing import Row, timed
from tests.evaluation.plain_loop import PlainSteps
from tests.evaluation.studies import FIRST, find, nuisance_of, prepare

SAMPLED = 4
LEAST_CORRELATION = 0.95  # the peer stops at its default tolerances, and forests are random


def keep(model):
    return SelectFromModel(model, threshold=1e-12)


SVM = SVC(kernel="linear", class_weight="balanced")
EXACT = clone(SVM).set_params(tol=1e-7)  # elimination magnifies small errors in the weights
DEFAULT = (SelectFpr(), keep(Lasso(0.05)))
HALVING = [
    RFE(EXACT, n_features_to_select=k, step=10**6) for k in (3335, 1667, 833, 416, 208, 104, 100)
]
CASES = {
    "`ttest+lasso`, `svm`": ({}, (*DEFAULT, SVM)),
    "`ttest`, `svm`": ({"select": "ttest"}, (SelectFpr(), SVM)),
    "`lasso`, `svm`": ({"select": "lasso"}, (keep(Lasso(0.05)), SVM)),
    "`elasticnet`, `svm`": ({"select": "elasticnet"}, (keep(ElasticNet(0.1)), SVM)),
    "`rfe`, `svm`": ({"select": "rfe"}, (*HALVING, SVM)),
    "`none`, `svm`": ({"select": "none"}, (SVM,)),
    "`none`, `ridge`": ({"select": "none", "classifier": "ridge"}, (Ridge(6670 * 179 / 180),)),
    "`ttest+lasso`, `logistic`": ({"classifier": "logistic"}, (*DEFAULT, LogisticRegression())),
    "`ttest+lasso`, `forest`": (
        {"classifier": "forest"},
        (*DEFAULT, RandomForestClassifier(random_state=0)),
    ),
    "`ttest+lasso`, `bayes`": ({"classifier": "bayes"}, (*DEFAULT, GaussianNB())),
    "`none`, `logistic`": ({"select": "none", "classifier": "logistic"}, (LogisticRegression(),)),
    "`none`, `bayes`": ({"select": "none", "classifier": "bayes"}, (GaussianNB(),)),
    "`ttest+lasso`, `ridge`": ({"classifier": "ridge"}, (*DEFAULT, Ridge(60))),
    "Regression": (
        {"target": "score", "regress": True},
        (SelectFpr(f_regression), keep(Lasso(0.05)), SVR(kernel="linear")),
    ),
    "Three classes": ({}, (PlainSteps(tight=False),)),
}


def measure(seed):
    for (work, (options, steps)), covariates in product(CASES.items(), ([], ["age", "mean_fd"])):
        classes = 3 if work == "Three classes" else 2
        cohort = simulate_cohort(200, volumes=150, classes=classes, effect=0.5, seed=seed)
        networks = PC().transform(cohort.series)
        options = options | {"methods": "matrices", "repeats": 1, "covariates": covariates}
        study = prepare(list(networks), cohort.labels, **options)
        features = extract(networks, "edges").astype(float)
        yield compare(
            work + ", covariates" * bool(covariates), study, features, make_pipeline(*steps)
        )


def compare(work, study, features, pipeline):
    seconds, found = timed(lambda: find(study, nested=True), repeats=1 if "forest" in work else 2)
    first = found.search.training_sets[FIRST]
    tests = first.inner_tests()[:SAMPLED]
    peer_seconds, expected = timed(
        lambda: [plain(pipeline, features, study, np.setdiff1d(first.rows, t), t) for t in tests]
    )
    inner = found.search.winners[FIRST].inner[first.rows.searchsorted(np.concatenate(tests))]
    r = np.corrcoef(inner.ravel(), np.concatenate(expected).ravel())[0, 1]
    assert r > LEAST_CORRELATION, (work, r)
    fits = sum(1 + len(each.inner_tests()) for each in found.search.training_sets.values())
    peer = "scikit-learn", peer_seconds * fits / SAMPLED
    return Row(
        work, seconds, *peer, f"scores correlate at {r:.4f}", "" if "forest" in work else "10x"
    )


def plain(pipeline, features, study, rows, held_out):
    cv, covariates = study.cv, nuisance_of(study).covariates
    if covariates.size:
        nuisance = LinearRegression().fit(covariates[rows], features[rows])
        features = features - nuisance.predict(covariates)
    points = (features - features[rows].mean(axis=0)) / features[rows].std(axis=0, ddof=1)
    target = (cv.truth if cv.n_classes > 2 else cv.targets[0])[rows]
    mean, sd = (0, 1) if cv.n_classes else (target.mean(), target.std(ddof=1))
    fitted, test = clone(pipeline).fit(points[rows], (target - mean) / sd), points[held_out]
    if isinstance(fitted[-1], GaussianNB):
        return np.diff(fitted.predict_log_proba(test))[:, 0]
    if isinstance(fitted[-1], RandomForestClassifier):
        return fitted.predict_proba(test)[:, 1]
    return mean + sd * getattr(fitted, "decision_function", fitted.predict)(test)
