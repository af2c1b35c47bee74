"""Stages of a disease, of which the middle one lies between the others."""

import numpy as np
import pytest

from bids_app.evaluation import Model
from tests.evaluation.studies import as_networks, people, run, score

STAGES = np.array(["control", "mci", "ad", "late"])


def staged(n_stages, step, seed=0, each=30):
    stage = np.arange(n_stages * each) % n_stages
    edges = np.random.default_rng(seed).normal(size=(len(stage), 105))
    edges[:, :20] += step * stage[:, None]
    edges += 3 * np.sin(np.arange(105))
    return as_networks(edges), people(STAGES[stage])


@pytest.mark.parametrize("classifier", ["auto", "dense", "svm", "ridge", "logistic", "cpm"])
def test_a_middle_stage_is_found(classifier):
    options = {"classifier": classifier, "folds": 5, "repeats": 1}
    evaluation = run(*staged(3, 1.5), defaults=True, **options)
    assert score(evaluation, "matrices") > 0.9
    assert evaluation.results.classes["auc"].min() > 0.95
    assert score(evaluation, "matrices", "brier") < 0.15


def test_a_saved_model_of_four_stages_gives_probabilities_that_agree_with_its_classes(tmp_path):
    run(*staged(4, 1.5), defaults=True, folds=5, repeats=1).model.save(tmp_path)
    networks, labels = staged(4, 1.5, seed=1)
    table = Model.load(tmp_path).predict(networks)
    assert (table["predicted"] == labels["group"]).mean() > 0.9
    likeliest = table.filter(like="probability_").idxmax(axis=1)
    assert (likeliest == "probability_" + table["predicted"]).all()


@pytest.mark.parametrize("classifier", ["auto", "svm"])
def test_the_bias_of_leaving_one_out_is_not_turned_into_a_score(classifier):
    options = {"classifier": classifier, "cv": "loo", "inner_cv": "loo"}
    studies = [run(*staged(3, 0, seed, each=10), defaults=True, **options) for seed in range(4)]
    assert np.mean([score(study, "matrices") for study in studies]) < 0.42
