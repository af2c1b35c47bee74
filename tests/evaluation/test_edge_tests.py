"""Edge tests against scipy, statsmodels, plain formulae, null cohorts and planted truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import linalg, stats
from statsmodels.stats.multitest import multipletests

from bids_app.evaluation.statistics.edges import differences
from bids_app.evaluation.statistics.observations import Observations
from bids_app.networks import PC, SR
from bids_app.report.methods import methods_markdown
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.null_designs import DESIGNS, null_study
from tests.evaluation.studies import as_networks, people, run

MATRICES = {"methods": ["matrices"], "folds": 3, "repeats": 1}


def study(truth, regions=6, seed=0):
    """Age and site go with the target, and shift every edge."""
    random, count = np.random.default_rng(seed), len(truth)
    age = 40 + 10 * (truth / truth.std() + random.normal(size=count))
    site = (random.normal(size=count) + truth / truth.std()).argsort().argsort() * 3 // count
    edges = random.normal(size=(count, regions * (regions - 1) // 2))
    return edges + 0.05 * age[:, None] + site[:, None], pd.DataFrame({"age": age, "site": site})


def found(edges, truth, table, permutations=0, person=None, groups=None, networks=None):
    person = np.arange(len(truth)) if person is None else person
    groups = person if groups is None else groups
    who = Observations.of(
        truth, person, groups, table["site"].to_numpy(), table[["age"]].to_numpy()
    )
    stack = np.array(as_networks(edges))
    regions = pd.DataFrame({"name": range(stack.shape[1]), "network": networks})
    return differences(stack, regions, who, permutations, 0)


def unadjusted(count):
    return pd.DataFrame({"age": np.zeros(count), "site": 0})


def test_two_classes_of_strangers_get_welchs_t():
    truth = np.arange(400) // 200
    edges = np.random.default_rng(0).normal(size=(400, 190)) * (1 + 2 * truth[:, None])
    edges[:9, :5] = np.nan
    ours = found(edges, truth, unadjusted(400)).edge_tests
    welch = stats.ttest_ind(edges[200:], edges[:200], equal_var=False, nan_policy="omit")
    np.testing.assert_allclose(ours["t"], welch.statistic)
    assert ours["df"].median() == pytest.approx(np.median(welch.df), rel=0.02)
    np.testing.assert_allclose(ours["p"], welch.pvalue, atol=1e-3)
    np.testing.assert_allclose(ours["q"], multipletests(ours["p"], method="fdr_bh")[1])


def test_complete_pairs_get_the_paired_t():
    truth, person = np.arange(24) % 2, np.arange(24) // 2
    random = np.random.default_rng(0)
    edges = random.normal(size=(24, 15)) + 2 * random.normal(size=(12, 15))[person]
    ours = found(edges, truth, unadjusted(24), person=person).edge_tests
    paired = stats.ttest_rel(edges[1::2], edges[::2])
    np.testing.assert_allclose(
        ours[["t", "df", "p"]].T, [paired.statistic, paired.df, paired.pvalue]
    )


def test_a_slope_equals_statsmodels_on_those_who_have_the_edge():
    truth = np.linspace(0, 9, 60)
    edges, table = study(truth)
    edges[:7, :5] = edges[table["site"] == 2, 9] = np.nan
    for edge, row in found(edges, truth, table).edge_tests.iterrows():
        rows = table.assign(x=truth, y=edges[:, edge]).dropna()
        fit = smf.ols("y ~ age + C(site) + x", rows).fit(cov_type="HC2")
        expected = fit.params["x"], fit.tvalues["x"], fit.nobs
        assert (row["effect"], row["t"], row["n"]) == pytest.approx(expected)


@pytest.mark.parametrize("name", ["only patients return", "dose", "families"])
@pytest.mark.parametrize("edge", range(4))
def test_untidy_designs_equal_the_plain_formulae(name, edge, monkeypatch):
    """Pustejovsky and Tipton (2018), a group at a time and with the whole residual matrix."""
    monkeypatch.setattr("bids_app.evaluation.statistics.linear.SKEWED_T", np.inf)
    edges, who = null_study(name, 0, 10)
    design, values = who.design, who.mean(edges)
    model, size = design.model(values), design.tested.shape[1]
    working = model.covariance
    same_group, same_person = (ids[:, None] == ids for ids in (design.groups, design.people))
    correlations = np.where(same_person, working.within_person, same_group * working.within_group)
    np.fill_diagonal(correlations, 1)
    whiten = linalg.inv(linalg.sqrtm(correlations)) / working.spreads
    x, y = whiten @ np.hstack([design.tested, design.nuisance]), whiten @ values[:, edge]
    weights, residual_maker = linalg.pinv(x)[:size], np.eye(len(x)) - x @ linalg.pinv(x)
    weights = linalg.inv(linalg.sqrtm(weights @ weights.T)) @ weights
    terms = []
    for rows in np.unique(same_group, axis=0):
        correction = linalg.inv(linalg.sqrtm(residual_maker[rows][:, rows]))
        terms.append(weights[:, rows] @ correction @ residual_maker[rows])
    variance = sum(np.outer(term @ y, term @ y) for term in terms)
    blocks = [first @ second.T for first in terms for second in terms]
    eta = size * (size + 1) / sum(np.trace(b @ b) + np.trace(b) ** 2 for b in blocks)
    df = eta - size + 1
    f = weights @ y @ linalg.solve(variance, weights @ y) * df / eta / size
    expected = f, df, stats.f.sf(f, size, df)
    classical = sm.OLS(y, x).fit().f_test(np.eye(size, x.shape[1]))
    if size > 1 and classical.pvalue > expected[2]:
        expected = classical.fvalue, classical.df_denom, classical.pvalue
    ours = model.test(values)
    assert (ours.f[edge], ours.df[edge], ours.p[edge]) == pytest.approx(expected)


def test_an_edge_that_one_member_of_a_class_has_is_not_tested():
    truth = np.arange(40) % 2
    edges, _ = study(truth)
    edges[3::2, 0] = edges[1::2, 1] = edges[:, 2] = np.nan
    tests = found(edges, truth, unadjusted(40), 9).edge_tests
    assert tests["p"].isna().tolist() == tests["p_fwe"].isna().tolist() == [True] * 3 + [False] * 12
    assert tests["n"][:4].tolist() == [21, 20, 0, 40]


@pytest.mark.parametrize("target", [[0, 1], [0.0, 2.0]])
def test_a_small_change_within_people_is_found_when_half_drop_out(target):
    random, person = np.random.default_rng(0), np.r_[:50, :25]
    truth = np.repeat(target, [50, 25])
    edges = random.normal(size=(75, 45)) + 10 * random.normal(size=(50, 45))[person]
    edges[50:] += 2
    tests = found(edges, truth, unadjusted(75), person=person).edge_tests
    assert (tests["q"] < 0.05).all()
    assert tests["effect"].mean() == pytest.approx(2 / target[1], rel=0.1)


def test_a_person_gives_one_value_and_a_constant_edge_no_test():
    truth = np.arange(40) % 2
    edges, table = study(truth)
    edges[:, 3] = 0.3
    rows = np.r_[:40, :10, :10]
    once, again = (
        found(edges, truth, table),
        found(edges[rows], truth[rows], table.iloc[rows], 0, rows),
    )
    pd.testing.assert_frame_equal(once.edge_tests, again.edge_tests)
    assert once.edge_tests["q"].isna().tolist() == [place == 3 for place in range(15)]


def test_network_tests_are_those_of_the_mean_edge():
    truth = np.arange(40) % 2.0
    edges, table = study(truth)
    ours = found(edges, truth, table, 9, networks=list("ababab")).network_tests
    assert ours.iloc[:, :3].to_numpy().tolist() == [["a", "a", 3], ["a", "b", 9], ["b", "b", 3]]
    across = np.sum(np.triu_indices(6, 1), axis=0) % 2 == 1
    rows = table.assign(x=truth, y=edges[:, across].mean(axis=1))
    model = smf.ols("y ~ x + age + C(site)", rows).fit(cov_type="HC2")
    assert ours["t"][1] == pytest.approx(model.tvalues["x"])


def test_lacking_a_strong_edge_does_not_weaken_a_network():
    truth = np.arange(80) % 2
    edges, table = study(truth)
    edges[:, 0] += 100
    edges[1:40:2, 0] = np.nan
    assert abs(found(edges, truth, table, networks=["a"] * 6).network_tests["effect"][0]) < 0.5


def null_cohort(name, seed, regions):
    edges, who = null_study(name, seed, regions * (regions - 1) // 2)
    stack = np.zeros((len(edges), regions, regions))
    stack[:, *np.triu_indices(regions, 1)] = edges
    return differences(stack, pd.DataFrame({"name": range(regions)}), who, 99, seed)


@pytest.mark.parametrize("name", DESIGNS)
def test_false_positives_on_null_cohorts_are_at_the_stated_rate(name):
    tests = [null_cohort(name, seed, 15).edge_tests for seed in range(100)]
    # Where two tests must agree, fewer edges pass.
    lowest = 0.015 if "f" in tests[0] or name.startswith("skewed") else 0.038
    assert lowest < np.mean(pd.concat(tests)["p"] < 0.05) < 0.062
    for corrected in "q", "p_fwe":
        assert np.mean([table[corrected].min() <= 0.05 for table in tests]) <= 0.1


@pytest.mark.parametrize("patients", [12, 30, 60])
def test_sparse_edges_give_no_false_discoveries_with_unequal_classes(patients):
    truth, alarms = (np.arange(120) < patients) * 1, 0
    table = pd.DataFrame({"age": np.zeros(120), "site": 0})
    for seed in range(40):
        random = np.random.default_rng(seed)
        edges = np.maximum(random.normal(np.linspace(-1.5, 2.5, 780), size=(120, 780)), 0)
        q = found(edges, truth, table).edge_tests["q"]
        alarms += q.min() < 0.05
    assert alarms <= 5
    assert q.count() == 780 if patients == 60 else 150 < q.count() < 780


def test_planted_components_are_found_by_sign():
    truth = np.arange(100) % 2
    edges, table = study(truth, 20)
    first, second = np.triu_indices(20, 1)
    stronger, weaker = second < 5, (first == 4) & (second > 13)
    edges += 3 * np.outer(truth, stronger * 1 - weaker)
    tests, components, _ = found(edges, truth, table, 199)
    assert components[:2].to_numpy().tolist() == [
        [1, "positive", 10, 5, pytest.approx(0.005)],
        [2, "negative", 6, 7, pytest.approx(0.005)],
    ]
    assert tests["component"].fillna(0).tolist() == list(stronger + 2 * weaker)
    assert (tests["p_fwe"] < 0.05).tolist() == list(stronger | weaker)


def test_an_analysis_tests_the_middle_of_the_grid_whatever_wins():
    cohort = simulate_cohort(24, regions=10, volumes=80, sites=1)
    options = {"methods": ["sr"], "params": {"sr.lambda": [0.02, 0.1, 0.3]}, "folds": 3}
    results = run(
        cohort.series, cohort.labels.drop(columns="mean_fd"), repeats=1, **options
    ).results
    patient = (cohort.labels["group"] == "patient").to_numpy()
    for name, method in {"pc": PC(), "sr": SR(lambda_=0.1)}.items():
        edges = method.fit_transform(cohort.series)[:, *np.triu_indices(10, 1)]
        ours = results.edge_tests[results.edge_tests["method"] == name]
        np.testing.assert_allclose(
            ours["effect"].fillna(0), edges[patient].mean(0) - edges[~patient].mean(0), atol=1e-3
        )
    assert results.summary["edge_tests"]["parameters"] == {"pc": {}, "sr": {"lambda": 0.1}}


def moving_patients():
    """Patients move more, and motion alone raises the edges."""
    random, truth = np.random.default_rng(0), np.arange(80) % 2
    log_motion = 0.3 * random.normal(size=80) + 0.4 * truth
    edges = 0.05 * random.normal(size=(80, 45)) + 0.15 * log_motion[:, None]
    classes = np.array(["control", "patient"])[truth]
    return as_networks(edges), people(classes, mean_fd=0.1 * np.exp(log_motion))


@pytest.mark.parametrize("as_published", [False, True])
def test_motion_is_adjusted_for_unless_as_published(as_published):
    results = run(*moving_patients(), as_published=as_published, **MATRICES).results
    assert results.summary["edge_tests"]["adjusted_for"] == (
        [] if as_published else ["log_mean_fd"]
    )
    significant = (results.edge_tests["q"] < 0.05).sum()
    assert significant > 30 if as_published else significant == 0


def test_motion_is_not_adjusted_for_where_it_is_the_target():
    networks, labels = moving_patients()
    labels["target"] = labels["mean_fd"]
    results = run(networks, labels, target="target", regress=True, **MATRICES).results
    assert (results.edge_tests["q"] < 0.05).all()


def test_the_methods_text_says_what_was_compared():
    networks, labels = moving_patients()
    labels.loc[1:39:2, "group"] = "treated"
    labels.loc[1:39:2, "participant_id"] = labels["participant_id"][41::2].to_numpy()
    labels["session_id"] = np.where(labels["group"] == "treated", "2", "1")
    labels.loc[:2, "mean_fd"] = np.nan
    written = methods_markdown({}, run(networks, labels, **MATRICES).results)
    for phrase in (
        "(F-test), adjusting for head motion",
        "control (n = 40), patient (n = 20) and treated (n = 20), in 60 participants",
        "20 had scans in more than one class",
        "unknown for 3 scans",
        "clustered by participant",
    ):
        assert phrase in written


def test_a_class_that_has_a_site_to_itself_is_said_not_to_be_compared():
    networks, labels = moving_patients()
    labels.loc[60:, "group"] = "other"
    labels["site"] = np.where(labels["group"] == "other", "B", "A")
    results = run(networks, labels, as_published=True, **MATRICES).results
    assert any("cannot compare all of the classes" in text for text in results.summary["notices"])
    assert "only 1 of the 2 contrasts" in methods_markdown({}, results)


def test_results_do_not_depend_on_the_number_of_cores():
    truth = np.arange(30) % 2
    edges, table = study(truth, 30)
    edges /= np.linalg.norm(edges, axis=1, keepdims=True)  # or their scale would be refused
    labels = people(np.array(["control", "patient"])[truth], **table)
    one, two = (
        run(as_networks(edges), labels, n, permutations=3, **MATRICES).results for n in (1, 2)
    )
    pd.testing.assert_frame_equal(one.edge_tests, two.edge_tests, check_exact=True)
