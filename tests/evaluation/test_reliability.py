"""Calibration, the tests across sites, and the spread over repeats."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logit
from sklearn.metrics import balanced_accuracy_score, r2_score

from bids_app.evaluation.statistics.calibration import Reliability
from bids_app.evaluation.statistics.heterogeneity import level_tests
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.evaluation.statistics.predictions import split
from tests.evaluation.prediction_tables import THREE, TWO, noisy_scores, table


def repeats_of(rows, classes):
    return list(split(rows, classes)["pc"].values())


def untidy(random, classes, people=150, stretch=1.0, shift=0.0, prevalence=None):
    """Unequal classes, sites and weights, with two scans of each person and two repeats.

    The scores are the true log odds, unless they are stretched or shifted.
    """
    site = random.choice(3, people, p=[0.6, 0.3, 0.1])
    truth = np.where(random.random(people) < 0.15 * site, 0, random.choice(len(classes), people))
    signal = (np.eye(len(classes))[truth] - 0.5)[:, int(len(classes) == 2) :]
    own = random.normal(size=signal.shape)
    weight = random.uniform(0.2, 1.8, people)
    parts = []
    for repeat, scan in np.ndindex(2, 2):
        scores = signal + 0.8 * own + 0.6 * random.normal(size=signal.shape)
        scores = stretch * scores + shift + (logit(prevalence) if prevalence else 0)
        columns = {"site": site, "weight": weight, "sample": np.arange(people) + scan * people}
        parts.append(table(truth, scores, classes, repeat=repeat, **columns))
    return repeats_of(pd.concat(parts, ignore_index=True), classes)


def test_a_bins_interval_is_wilsons_however_often_its_people_are_repeated():
    truth = np.repeat([0, 1, 0, 1], [15, 5, 5, 15])
    once = table(truth, np.repeat([-1.0, 1.0], 20)[:, None], TWO)
    expected = stats.binomtest(15, 20).proportion_ci(method="wilson")
    for rows in (once, pd.concat([once.assign(repeat=k) for k in range(30)])):
        upper_bin = list(Reliability.of(repeats_of(rows, TWO), None, 1).bins(TWO))[-1]
        assert upper_bin[-3:] == pytest.approx((0.75, *expected))


@pytest.mark.parametrize(("classes", "prevalence"), [(TWO, None), (TWO, 0.2), (THREE, None)])
def test_true_probabilities_are_seldom_faulted(classes, prevalence):
    random = np.random.default_rng(0)
    faulted = []
    for _ in range(100):
        found = Reliability.of(untidy(random, classes, prevalence=prevalence), prevalence, 1)
        missed = [
            not low <= row[4] <= high for row in found.bins(classes) for low, high in [row[-2:]]
        ]
        estimates = found.overconfidence(), found.bias(1)
        faulted.append([np.mean(missed), *(not each.low <= 0 <= each.high for each in estimates)])
    assert (np.mean(faulted, axis=0) <= 0.1).all()


def test_planted_faults_are_found_with_their_signs():
    def found(**fault):
        return Reliability.of(untidy(np.random.default_rng(0), TWO, 600, **fault), None, 2**0.5)

    assert found(stretch=4).overconfidence().low > 0 > found(stretch=0.1).overconfidence().high
    assert found(shift=1).bias(1).low > 0 > found(shift=1).bias(0).high
    assert found(stretch=0).overconfidence().value == pytest.approx(0)


def test_a_sample_that_lacks_a_class_has_no_verdict():
    rows = table(np.ones(9, int), np.ones((9, 1)), TWO)
    found = Reliability.of(repeats_of(rows, TWO), None, 1)
    assert np.isnan([*found.overconfidence(), *found.bias(1)]).all()


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_sites_that_are_alike_seldom_differ(classes):
    random = np.random.default_rng(0)
    p_values = []
    for _ in range(200):
        repeats = untidy(random, classes)
        p_values.append(level_tests(repeats, [repeat.site for repeat in repeats])["0"])
    assert (np.mean(np.less(p_values, 0.05), axis=0) <= 0.085).all()


def test_a_site_that_favours_one_class_differs_in_sensitivity_alone():
    truth = np.tile([0, 1], 200)
    site = np.repeat([0, 1], 200)
    scores = noisy_scores(np.random.default_rng(0), truth, TWO) + (site[:, None] - 0.5) * 1.5
    rows = table(truth, scores, TWO, site=site)
    sites = metric_tables(rows, TWO, 0)["sites"]
    assert sites["p_value"][0] > 0.05
    wrong = (rows["true"] != rows["predicted"]).astype(float)
    by_class = [
        stats.f_oneway(*(wrong[(truth == k) & (site == s)] for s in (0, 1))) for k in (0, 1)
    ]
    assert sites["sensitivity_p_value"][0] == pytest.approx(
        2 * min(t.pvalue for t in by_class), rel=1e-6, abs=0
    )


@pytest.mark.parametrize("classes", [TWO, None])
def test_the_spread_over_repeats_is_that_of_scikit_learns_scores(classes):
    random = np.random.default_rng(0)
    truth = np.tile([0, 1], 20) if classes else random.normal(size=40)
    weight = random.random(40)
    repeats = [
        table(truth, noisy_scores(random, truth, classes), classes, repeat=k, weight=weight)
        for k in range(4)
    ]
    scores = [
        balanced_accuracy_score(rows["true"], rows["predicted"], sample_weight=weight)
        if classes
        else r2_score(rows["true"], rows["predicted"])
        for rows in repeats
    ]
    metrics = metric_tables(pd.concat(repeats), classes, 0)["metrics"]
    assert metrics["sd_over_repeats"].item() == pytest.approx(np.std(scores, ddof=1))
    assert metric_tables(repeats[0], classes, 0)["metrics"]["sd_over_repeats"].isna().all()


def held_out_by_site(random, shares, effect, people=150):
    """Sites that are alike, each predicted by the nearest class mean of the others."""
    site = random.choice(len(shares), people, p=shares)
    truth = (random.random(people) < 0.4).astype(int)
    points = random.normal(size=(people, 5)) + effect * truth[:, None]
    scores = np.empty((people, 1))
    for tested in site == np.unique(site)[:, None]:
        other, positive = (points[~tested & (truth == k)].mean(axis=0) for k in (0, 1))
        scores[tested, 0] = (points[tested] - (other + positive) / 2) @ (positive - other)
    return repeats_of(table(truth, scores, TWO, site=site, fold=site), TWO)


@pytest.mark.parametrize("shares", [[0.5, 0.5], [0.7, 0.2, 0.1]])
def test_holding_sites_out_does_not_make_them_differ(shares):
    random = np.random.default_rng(0)
    p_values = []
    for _ in range(200):
        repeats = held_out_by_site(random, shares, effect=0.5)
        p_values.append(level_tests(repeats, [repeats[0].site])["0"])
    assert (np.mean(np.less(p_values, 0.05), axis=0) <= 0.075).all()
