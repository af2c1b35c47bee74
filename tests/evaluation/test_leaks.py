"""Nothing about a held-out person may shape the model that predicts them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

from bids_app.records.sample import Sample
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import (
    FIRST,
    as_networks,
    find,
    people,
    prepare,
    run,
    score,
    with_samples,
)

GRIDS = {
    "sr": {"sr.lambda": [0.05, 0.2]},
    "gsr": {"gsr.lambda": [0.05, 0.2]},
    "ssgsr": {"ssgsr.lambda1": [0.05, 0.2], "ssgsr.lambda2": [0.05]},
    "dhofc": {"dhofc.window": [40], "dhofc.clusters": [10, 20]},
    "tangent": {"tangent.shrinkage": [0.2, 0.6]},
}
ALPHAS = {"params": {"lasso.alpha": [0.02, 0.1]}}


@pytest.mark.parametrize(
    "options",
    [
        *({"methods": [name], "params": grid} for name, grid in GRIDS.items()),
        *({"features": ["edges", kind]} for kind in ("clustering", "strength", "graph")),
        *({"select": [kind, "none"]} for kind in ("ttest", "lasso", "elasticnet", "rfe")),
        *({"classifier": [kind, "svm"]} for kind in ("ridge", "logistic", "bayes")),
        {"classifier": "forest", "params": {"forest.trees": [3, 6]}},
        {"covariates": ["age", "sex"], **ALPHAS},
        {"harmonize": "combat", "covariates": ["age"], **ALPHAS},
        {"target": "score", "regress": True, **ALPHAS},
        {"cv": "loo", **ALPHAS},
        {"cv": "site", **ALPHAS},
        {"threshold": "inner", "scale": "none"},
        *({"defaults": True, "cv": kind} for kind in ("kfold", "loo", "site")),
        {"defaults": True, "covariates": ["age", "sex"]},
        {"defaults": True, "harmonize": "combat", "covariates": ["age"]},
        {"defaults": True, "target": "score", "regress": True},
        {"defaults": True, "methods": ["tangent"]},
    ],
    ids=str,
)
def test_a_held_out_persons_data_and_label_change_nothing_in_their_fold(options):
    cohort = simulate_cohort(
        32, regions=16, volumes=120, sites=4 if "cv" in options else 2, scans=2
    )
    study = prepare(cohort.series, cohort.labels, **{"folds": 3, "repeats": 1} | options)
    cv, random = study.cv, np.random.default_rng(0)
    test = cv.splits[FIRST].test
    changed, bystander = test[1:], test[0]

    samples, truth = list(study.cohort.scans.samples), cv.truth.copy()
    columns = study.cohort.columns.copy()
    for row in changed:
        samples[row] = Sample.of(random.normal(size=(120, 16)) + 3 * random.normal(size=(120, 1)))
    truth[test] = 1 - truth[test]
    if "age" in columns:
        columns.loc[changed, "age"] += 40
    tampered = replace(
        study,
        cohort=replace(with_samples(study.cohort, samples), columns=columns),
        cv=replace(cv, samples=replace(cv.samples, truth=truth)),
    )

    before, after = find(study), find(tampered)
    first, second = before.search.winners[FIRST], after.search.winners[FIRST]
    assert first.candidate == second.candidate
    np.testing.assert_allclose(first.inner, second.inner, atol=1e-5)
    for before_part, after_part in zip(first.threshold, second.threshold, strict=True):
        np.testing.assert_allclose(before_part, after_part, rtol=1e-4, atol=1e-6)
    if cv.n_classes:
        train = cv.splits[FIRST].train
        curves = (np.hstack(trial.calibration(cv, train)) for trial in (first, second))
        np.testing.assert_allclose(*curves, rtol=1e-4, atol=1e-6)
    np.testing.assert_array_equal(
        before.contributions[FIRST].columns, after.contributions[FIRST].columns
    )
    weights = before.contributions[FIRST].weights, after.contributions[FIRST].weights
    np.testing.assert_allclose(*weights, atol=1e-5)
    assert first.test[0] == pytest.approx(second.test[0], abs=1e-5), bystander
    assert not np.allclose(first.test[1:], second.test[1:])


@pytest.mark.parametrize("method", ["dfcvar", "dhofc"])
def test_a_short_scan_changes_nothing_in_the_fold_that_holds_it_out(method):
    cohort = simulate_cohort(24, regions=16, volumes=160, sites=3)
    params = {"dhofc.clusters": [10]} if method == "dhofc" else {}
    options = {"methods": [method], "cv": "site", "select": "none", "params": params}
    series = cohort.series, [*cohort.series[:-1], cohort.series[-1][:110]]
    long, short = (find(prepare(each, cohort.labels, **options)).search for each in series)
    last_site = FIRST._replace(number=2)
    assert long.cv.splits[last_site].test[-1] == 23
    for candidate in range(8):
        before, after = (each.trials[candidate][last_site].test for each in (long, short))
        np.testing.assert_allclose(after[:-1], before[:-1], atol=1e-5)
    assert sum(FIRST in trials for trials in short.trials.values()) == 5
    assert len(run(series[1], cohort.labels, **options).results.predictions) >= 24


def test_shuffled_labels_score_at_chance_over_many_seeds():
    cohort = simulate_cohort(40, regions=24)
    nested, peaks = [], []
    for seed in range(30):
        groups = np.random.default_rng(seed).permutation(cohort.labels["group"])
        grid = {"lasso.alpha": [0.01, 0.1, 0.2], "ttest.p": [0.01, 0.05, 0.3]}
        labels = cohort.labels[["participant_id"]].assign(group=groups)
        evaluation = run(cohort.series, labels, folds=4, repeats=1, params=grid)
        nested.append(score(evaluation))
        peaks.append(evaluation.results.sensitivity["score"].max())
    assert np.mean(nested) == pytest.approx(0.5, abs=0.045)
    assert np.mean(peaks) > np.mean(nested) + 0.04  # the bias that nesting removes


def test_several_scans_a_person_score_at_chance_unless_split_by_scan():
    honest, by_scan = [], []
    for seed in range(8):
        random = np.random.default_rng(seed)
        features = (
            random.normal(size=(24, 190)).repeat(3, axis=0) + random.normal(size=(72, 190)) / 3
        )
        labels = people(["control", "patient"] * 12).loc[np.arange(24).repeat(3)]
        options = {"methods": "matrices", "folds": 6, "repeats": 1}
        for scores, published in ((honest, False), (by_scan, True)):
            evaluation = run(as_networks(features), labels, as_published=published, **options)
            scores.append(score(evaluation, "matrices"))
    assert np.mean(honest) == pytest.approx(0.5, abs=0.08)
    assert np.mean(by_scan) > 0.9


def test_a_signal_that_is_only_site_is_exposed():
    random = np.random.default_rng(0)
    sites = np.arange(20).repeat(10)
    patient = (np.arange(200) % 10 > 0) == (sites % 2 == 0)
    features = 2 * random.normal(size=(20, 300))[sites] + random.normal(size=(200, 300))
    labels = people(np.where(patient, "patient", "control"), site=sites)
    options = {"methods": "matrices", "select": "none", "classifier": "ridge", "repeats": 1}

    assert score(run(as_networks(features), labels, folds=5, **options), "matrices") < 0.6
    mixed = run(as_networks(features), labels, folds=5, permutations=19, match="none", **options)
    assert score(mixed, "matrices") > 0.8
    assert score(mixed, "baseline-site") >= score(mixed, "matrices")
    assert score(mixed, "matrices", "within_site_auc") < 0.65
    assert mixed.results.permutations["score"].min() > 0.8  # labels move only within a site
    left_out = run(as_networks(features), labels, cv="site", **options)
    assert score(left_out, "matrices") < 0.65
    assert "baseline-site" not in set(left_out.results.metrics["method"])


@pytest.mark.parametrize(
    ("scans", "options"),
    [
        (1, {"folds": 3, "params": {"lasso.alpha": [0.02, 0.2]}}),
        (2, {"cv": "loo"}),
        (1, {"folds": 3, "methods": ["tangent"]}),
        (1, {"folds": 3, "defaults": True, "methods": ["pc"]}),
    ],
    ids=["nested", "two scans each", "cohort method", "default model"],
)
def test_permutation_p_values_are_uniform_without_a_signal(scans, options):
    p_values, random = [], np.random.default_rng(0)
    for seed in range(50):
        cohort = simulate_cohort(24, regions=12, volumes=60, scans=scans, effect=0, seed=seed)
        labels = cohort.labels[["participant_id", "group", "site"]]
        study = prepare(cohort.series, labels, permutations=9, repeats=1, **options)
        table = study.run().results.permutations
        true, *permuted = table["score"][table["method"] == study.candidate_sets[-1].name]
        # Ties are spread at random, which makes a valid discrete p-value exactly uniform.
        above, tied = np.sum(np.array(permuted) > true), np.sum(np.array(permuted) == true)
        p_values.append((above + random.random() * (tied + 1)) / 10)
    assert kstest(p_values, "uniform").pvalue > 0.01


def test_a_real_signal_gets_the_smallest_p_value():
    cohort = simulate_cohort(40, regions=20)
    evaluation = run(cohort.series, cohort.labels, folds=4, permutations=39)
    assert score(evaluation, metric="p_value") == 1 / 40


def test_permuted_labels_score_at_chance_where_sites_differ_strongly():
    """On the true labels' stratified folds, they would score 0.38."""
    means, sites = [], np.arange(4).repeat(12)
    for seed in range(8):
        random = np.random.default_rng(seed)
        features = random.normal(size=(4, 190))[sites] + random.normal(size=(48, 190))
        labels = people(["control", "patient"] * 24, site=sites)
        options = {"methods": "matrices", "classifier": "dense", "folds": 3, "repeats": 1}
        table = run(
            as_networks(features), labels, permutations=19, defaults=True, **options
        ).results.permutations
        means.append(table.query("permutation > 0")["score"].mean())
    assert np.mean(means) == pytest.approx(0.5, abs=0.03)
