"""How categories are named must never change a result."""

import numpy as np
import pandas as pd
import pytest

from bids_app.errors import DataError
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import prepare, run

COHORT = simulate_cohort(36, regions=12, volumes=90, sites=3)


def scores(labels, **options):
    predictions = run(COHORT.series, labels, **options).results.predictions
    return predictions.query("method == 'pc'")["score"].to_numpy()


def renamed(*names):
    return COHORT.labels["site"].map(dict(zip(("site1", "site2", "site3"), names, strict=True)))


def test_sites_coded_as_numbers_are_categories():
    options = {"covariates": ["site"], "folds": 3, "repeats": 1}
    numbered = COHORT.labels.assign(site=renamed(1, 2, 3))
    assert scores(numbered, **options) == pytest.approx(scores(COHORT.labels, **options), abs=1e-5)


def test_a_categorical_column_is_never_taken_for_numbers():
    labels = COHORT.labels.assign(scanner=pd.Categorical(renamed("1", "2", "other")))
    study = prepare(COHORT.series, labels, covariates=["scanner"])
    coding = study.cohort.coding(study.analysis)
    assert coding.levels == {"scanner": ["1", "2", "other"]}


def test_a_category_that_training_lacks_is_not_taken_for_the_first_in_the_alphabet():
    one, other = (
        scores(COHORT.labels.assign(scanner=renamed(*names)), covariates=["scanner"], cv="site")
        for names in ("abc", "cba")
    )
    assert one == pytest.approx(other, abs=1e-5)


def test_a_new_scan_may_spell_its_category_another_way():
    labels = COHORT.labels.assign(site=renamed(1, 2, 3))
    model = run(COHORT.series, labels, covariates=["sex", "site"], cv="site").models["pc"]
    retyped = labels.assign(sex=labels["sex"].str.lower(), site=labels["site"].astype(float))
    assert model.predict(COHORT.series, retyped).equals(model.predict(COHORT.series, labels))


def test_a_covariate_that_never_varies_changes_nothing():
    labels = COHORT.labels.assign(sex="F")
    assert scores(labels, covariates=["sex"], cv="site") == pytest.approx(
        scores(labels, cv="site"), abs=1e-5
    )


def test_one_site_cannot_be_harmonised():
    with pytest.raises(DataError, match="two sites"):
        prepare(COHORT.series, COHORT.labels.assign(site="here"), harmonize="combat")


def test_classes_keep_the_order_of_a_categorical_target():
    order = ["control", "bipolar", "adhd"]
    groups = pd.Categorical(np.resize(order, 36), [*order, "nobody"])
    assert prepare(COHORT.series, COHORT.labels.assign(group=groups)).cohort.classes == order
