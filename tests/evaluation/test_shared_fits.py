"""Pipelines that are fitted together give the scores that each gives alone."""

import numpy as np
import pytest

from bids_app.evaluation.steps import classify, pipeline
from bids_app.evaluation.steps.auto import Dense
from bids_app.evaluation.steps.classify import SVM, Logistic, Ridge
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.evaluation.steps.pipeline import Pipeline, cross_validate_each
from bids_app.evaluation.steps.select import TTest
from bids_app.evaluation.steps.training import Schedule, TrainingSet

N_SAMPLES = 48
SETTINGS = {"regress": False, "balanced": True, "seed": 0}


def estimators():
    ridges = [Ridge({"alpha": alpha}, **SETTINGS) for alpha in (300, 30, 3)]
    others = [kind({"C": cost}, **SETTINGS) for kind in (SVM, Logistic) for cost in (0.01, 1)]
    yield from (Pipeline((), True, ridge) for ridge in ridges)
    yield Dense({}, **SETTINGS)
    for p in (0.05, 0.3):
        for classifier in ridges + others:
            yield Pipeline((TTest({"p": p}, **SETTINGS),), True, classifier)


@pytest.mark.parametrize("case", ["plain", "wide", "combat"])
def test_each_gets_its_own_scores_and_model(case, monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_CLASSIFIERS_AT_ONCE", 2)
    if case == "wide":
        monkeypatch.setattr(classify, "WIDE_RIDGE_MIN_SAMPLES", 10)
    random = np.random.default_rng(0)
    samples = np.arange(N_SAMPLES)
    classes = random.permutation(np.resize([0, 0, 1, 2], N_SAMPLES))
    labellings = np.where(classes == np.arange(3)[:, None], 1.0, -1.0)[None]
    features = random.normal(size=(N_SAMPLES, 100)) + 0.3 * classes[:, None]
    sites = samples % 2 if case == "combat" else None
    nuisance = Nuisance(random.normal(size=(N_SAMPLES, 1)), sites)
    data = Dataset(features.astype(np.float32), nuisance, regress=False)
    held_out, rows = np.split(samples, [8])
    schedule = Schedule([TrainingSet(rows, held_out, rows % 5)])

    progress = []
    candidates = list(estimators())
    together = cross_validate_each(candidates, data, schedule, labellings, progress.append)
    for candidate, (result,) in zip(candidates, together, strict=True):
        (alone,) = candidate.cross_validate(data, schedule, labellings, lambda _: None)
        (fold,) = result.scores
        np.testing.assert_allclose(fold.inner, alone.scores[0].inner, atol=1e-5)
        np.testing.assert_allclose(fold.test, alone.scores[0].test, atol=1e-5)
        if isinstance(candidate, Pipeline):
            refitted = fold.train().fit.scores(data.features[held_out], nuisance.of(held_out))
            np.testing.assert_allclose(refitted, fold.test, atol=1e-3)
    assert sum(progress) == pytest.approx(len(candidates))
