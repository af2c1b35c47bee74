"""A model, saved and restored, predicts as the fold that it equals."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from bids_app.errors import DataError
from bids_app.evaluation import Model, evaluate
from bids_app.networks import METHODS, PC
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import analysis_of, run

COHORT = simulate_cohort(32, regions=18, volumes=150, sites=4)
REGIONS = pd.DataFrame({"name": list("abcdefghijklmnopqr"), "network": list("xyz") * 6})
NEW = (COHORT.labels["site"] == "site4").to_numpy()


def stored(model):
    facts, arrays = model.state()
    file = io.BytesIO()
    np.savez(file, **arrays)
    file.seek(0)
    return Model.restore(json.loads(json.dumps(facts)), dict(np.load(file, allow_pickle=False)))


def small_grid(name):
    grid = {f"{name}.{p.name}": p.default[:2] for p in METHODS[name].parameters if p.default}
    return grid | ({"dhofc.clusters": [10, 20]} if name == "dhofc" else {})


@pytest.mark.parametrize(
    "options",
    [
        *({"methods": [name], "params": small_grid(name)} for name in METHODS),
        {"methods": ["matrices"]},
        {"methods": ["matrices", "logeuclid"], "classifier": "auto", "threshold": "inner"},
        {"methods": ["logeuclid", "tangent"], "classifier": "auto", "threshold": "inner"},
        {"covariates": ["age", "sex"], "prevalence": 0.2, "defaults": True},
        {"target": "score", "regress": True, "defaults": True},
        {"scale": "none", "threshold": "inner"},
        {"classifier": ["forest"], "features": ["graph"], "params": {"forest.trees": [9]}},
        {"classifier": ["bayes"], "covariates": ["age", "sex"]},
        {"target": "score", "regress": True},
        {"inner_cv": "kfold", "folds": 4, "params": {"lasso.alpha": [0.01, 0.1, 0.3]}},
    ],
    ids=lambda options: str(next(iter(options.values()))),
)
def test_a_model_of_three_sites_predicts_the_fourth_as_its_fold_did(options):
    analysis = analysis_of(COHORT.labels, cv="site", **options)
    data = list(PC().transform(COHORT.series)) if analysis.ready_made else COHORT.series
    whole = evaluate(data, COHORT.labels, analysis, regions=REGIONS, n_jobs=1).results
    name = whole.summary["reported"]
    known = [data[row] for row in np.flatnonzero(~NEW)]
    trained = evaluate(known, COHORT.labels[~NEW], analysis, regions=REGIONS, n_jobs=1)

    model = stored(trained.models[name])
    alone = pd.concat(
        model.predict([data[r]], COHORT.labels.iloc[[r]]) for r in np.flatnonzero(NEW)
    )
    expected = whole.predictions.query("method == @name and site == 'site4'")
    assert expected["score"].nunique() > 1
    columns = alone.columns.intersection(["score", "probability"])
    np.testing.assert_allclose(alone[columns], expected[columns], atol=2e-5)


def test_a_harmonised_default_model_scores_as_its_fold_did():
    options = {"harmonize": "combat", "covariates": ["age"], "folds": 3, "repeats": 1}
    rows = run(COHORT.series, COHORT.labels, defaults=True, **options).results.predictions
    rows = rows.query("method == 'logeuclid'")
    new = (rows["fold"] == 1).to_numpy()
    series = np.array(COHORT.series)
    trained = run(series[~new], COHORT.labels[~new], defaults=True, **options)
    scores = stored(trained.models["logeuclid"]).predict(series[new], COHORT.labels[new])["score"]
    np.testing.assert_allclose(scores, rows["score"][new], atol=2e-5)


def test_several_atlases_are_scored_as_alone_and_joined_in_a_saved_ensemble():
    series = np.array(COHORT.series)
    atlases, options = (
        {"a": series[..., :10], "b": series[..., 6:]},
        {"defaults": True, "cv": "site"},
    )
    rows = run(atlases, COHORT.labels, **options).results.predictions
    alone = run(atlases["b"], COHORT.labels, **options).results.predictions
    np.testing.assert_array_equal(
        rows.query("method == 'logeuclid@b'")["score"],
        alone.query("method == 'logeuclid'")["score"],
    )
    trained = run({k: v[~NEW] for k, v in atlases.items()}, COHORT.labels[~NEW], **options)
    model = stored(trained.models[trained.results.summary["reported"]])
    scores = model.predict({k: v[NEW] for k, v in atlases.items()})["score"]
    np.testing.assert_allclose(scores, rows.query("method == 'ensemble'")["score"][NEW], atol=2e-5)
    with pytest.raises(DataError, match="atlas b too"):
        model.predict({"a": atlases["a"]})


def test_a_model_refuses_what_it_cannot_serve():
    model = stored(run(COHORT.series, COHORT.labels, harmonize="combat", folds=3).models["pc"])
    scan, labels = COHORT.series[0], COHORT.labels[:1]
    assert model.predict([scan], labels)["predicted"].item() == labels["group"].item()
    with pytest.raises(DataError, match="18 regions, not 17"):
        model.predict([scan[:, 1:]], labels)
    with pytest.raises(DataError, match="never saw site 'elsewhere'"):
        model.predict([scan], labels.assign(site="elsewhere"))
    with pytest.raises(DataError, match="give no 'site'"):
        model.predict([scan])
    with pytest.raises(DataError, match="6 of 18 regions"):
        model.predict([np.where(np.arange(18) < 6, 0, scan)], labels)
    with pytest.raises(DataError, match="damaged"):
        Model.restore(model.state()[0], {})
