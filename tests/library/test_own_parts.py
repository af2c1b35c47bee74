"""A user's own transformer, estimator or splitter."""

import fbnclass
import numpy as np
import pandas as pd
import pytest
from fbnclass import Analysis, Model, UserError
from nilearn.connectome import ConnectivityMeasure
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, ShuffleSplit, StratifiedGroupKFold, cross_val_predict
from sklearn.svm import SVC

COHORT = fbnclass.simulate_cohort(36, regions=12, volumes=120, sites=1)
X, LABELS = COHORT.series, COHORT.labels[["participant_id", "group", "score"]]
QUICK = {"folds": 3, "repeats": 1}


def evaluate(labels=LABELS, **options):
    return fbnclass.evaluate(X, labels, Analysis(**QUICK | options), n_jobs=1)


def reported(evaluation):
    predictions = evaluation.results.predictions
    return predictions[predictions["method"] == evaluation.results.summary["reported"]]


def test_the_parts_give_what_a_plain_scikit_learn_loop_gives():
    measure = ConnectivityMeasure(kind="correlation", vectorize=True, discard_diagonal=True)
    ridge, cv = Ridge(alpha=3), KFold(4)
    expected = cross_val_predict(ridge, measure.fit_transform(X), LABELS["score"], cv=cv)
    options = {"methods": [measure], "classifier": ridge, "cv": cv}
    evaluation = evaluate(target="score", regress=True, **options)
    np.testing.assert_allclose(reported(evaluation)["predicted"], expected, atol=1e-3)


def test_an_estimator_gets_the_nested_search_probabilities_and_report(tmp_path):
    evaluation = evaluate(classifier=SVC(), params={"svc.kernel": ["linear", "rbf"]})
    assert evaluation.model.parameters["svc.kernel"] in ("linear", "rbf")
    assert reported(evaluation)["probability"].between(0, 1).all()
    assert evaluation.results.metrics.set_index("method")["auc"]["logeuclid"] > 0.85
    assert "SVC" in evaluation.save(tmp_path / "svc").read_text()


def test_a_model_that_needs_code_predicts_but_says_why_it_cannot_be_saved(tmp_path, caplog):
    evaluation = evaluate(classifier=RandomForestClassifier(10))
    assert len(evaluation.model.predict(X)["predicted"].dropna()) == len(X)
    with pytest.raises(UserError, match="cannot be saved: it needs RandomForestClassifier"):
        evaluation.model.save(tmp_path / "model")
    assert evaluation.save(tmp_path / "forest").exists()
    assert "cannot be saved" in caplog.text
    assert not list(tmp_path.glob("*/model*"))


def test_a_linear_estimator_is_saved_as_its_coefficients(tmp_path):
    model = fbnclass.fit(X, LABELS, Analysis(classifier=LogisticRegression()), n_jobs=1)
    model.save(tmp_path / "model")
    loaded, fitted = Model.load(tmp_path / "model").predict(X), model.predict(X)
    overlap = fitted.filter(like="in_training").columns  # a saved model holds no one's record
    pd.testing.assert_frame_equal(loaded.drop(columns=overlap), fitted.drop(columns=overlap))


def test_one_of_our_methods_as_an_object_keeps_its_settings():
    as_object = evaluate(methods=[fbnclass.networks.SR(0.05)])
    by_name = evaluate(methods=["sr"], params={"sr.lambda": [0.05]})
    np.testing.assert_allclose(reported(as_object)["score"], reported(by_name)["score"])


def test_splits_need_not_cover_everyone(tmp_path):
    cv = ShuffleSplit(5, test_size=0.3, random_state=0)
    by_splitter, by_pairs = evaluate(cv=cv), evaluate(cv=list(cv.split(X)))
    assert len(reported(by_splitter)) == 5 * 11
    pd.testing.assert_frame_equal(reported(by_splitter), reported(by_pairs))
    assert "ShuffleSplit" in by_splitter.save(tmp_path / "splits").read_text()


def test_a_splitter_that_divides_a_person_is_refused():
    twice = LABELS.assign(participant_id=np.arange(36) // 4 * 2 + np.arange(36) % 2)
    twice["session_id"] = np.arange(36) % 4 // 2
    with pytest.raises(UserError, match="both sides") as refusal:
        evaluate(twice, cv=KFold(3, shuffle=True))
    assert (refusal.value.kind, refusal.value.option) == ("divided_person", "cv")
    folds = reported(evaluate(twice, cv=StratifiedGroupKFold(3))).groupby("participant_id")["fold"]
    assert (folds.nunique() == 1).all()
