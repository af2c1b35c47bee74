"""A fixed test set, Table 1, subgroups, clinical predictors and CPM, through the Python API."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bids_app.errors import UserError
from bids_app.evaluation.statistics import subgroups
from bids_app.evaluation.statistics.heterogeneity import level_tests
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.evaluation.steps.clinical import clinical_scores
from bids_app.evaluation.steps.training import TrainingSet
from tests.evaluation.prediction_tables import TWO, table
from tests.evaluation.studies import as_networks, people, prepare, run, score

AUTO = {"defaults": True, "methods": ["matrices"], "folds": 5}


def study(count=90, networks=0.3, clinical=1.0, seed=0):
    random, truth = np.random.default_rng(seed), np.arange(count) % 2
    edges = random.normal(size=(count, 45)) + networks * truth[:, None]
    labels = people(
        np.array(["control", "patient"])[truth],
        score=random.normal(size=count) + clinical * truth,
        method=random.choice(["F", "M"], count),
        site=np.array(["A", "B", "C"])[np.arange(count) // 2 % 3],
    )
    return edges, labels


def analyse(edges, labels, **options):
    repeats = {} if "test_set" in options else {"repeats": 1}
    return run(as_networks(edges), labels, **AUTO | repeats | options)


def rows_of(frame, method):
    return frame[frame["method"] == method].reset_index(drop=True)


@pytest.mark.parametrize("options", [{}, {"classifier": ["svm"]}, {"classifier": ["cpm"]}])
def test_a_test_set_is_scored_by_a_model_of_the_rest_alone(options):
    edges, labels = study()
    tested = (labels["site"] == "C").to_numpy()
    split = analyse(edges, labels, test_set="Site=c", permutations=9, **options)
    alone = analyse(edges[~tested], labels[~tested], **options).models["matrices"]
    ours = rows_of(split.results.predictions, "matrices")
    assert list(ours["participant_id"]) == list(labels["participant_id"][tested])
    for model in (alone, split.models["matrices"]):
        theirs = model.predict(as_networks(edges[tested]))
        np.testing.assert_allclose(
            ours[["score", "probability"]], theirs[["score", "probability"]], atol=1e-4
        )
    assert split.models["matrices"].participants == alone.participants
    assert split.results.summary["test_set"] == {
        "condition": "Site=c",
        "n_training": 60,
        "n_test": 30,
    }
    assert "baseline-site" not in set(split.results.metrics["method"])


def test_no_one_trains_a_model_that_tests_them_or_a_relative():
    edges, labels = study()
    labels["family"] = np.where(labels.index == 0, 4, labels.index)  # 4 and 5 are at site C
    labels.loc[1, "participant_id"] = labels["participant_id"][5]
    found = analyse(edges, labels, test_set="site=C", group_column="family")
    assert found.models["matrices"].participants == list(
        labels.query("site != 'C'")["participant_id"][2:]
    )
    assert set(found.results.metrics["n"]) == {30}
    assert any(
        each.startswith("2 samples do not train") for each in found.results.summary["notices"]
    )
    with pytest.raises(UserError, match="no one to train on"):
        analyse(
            edges, labels.assign(family=labels.index // 6), test_set="site=C", group_column="family"
        )


def test_a_test_sets_interval_is_binomial():
    truth, predicted = np.arange(400) % 2, np.arange(400) % 2 ^ (np.arange(400) < 120)
    found = metric_tables(table(truth, predicted[:, None] - 0.5, TWO), TWO, 0, one_model=True)
    exact = stats.binomtest(280, 400).proportion_ci()
    assert list(found["metrics"].iloc[0][["accuracy_low", "accuracy_high"]]) == pytest.approx(
        exact, abs=0.008
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_set": "site=D"}, "--test-set.*holds: A, B, C"),
        ({"test_set": "site"}, "--test-set 'site' cannot be read"),
        ({"test_set": "site=A,B,C"}, "no one to train on"),
        ({"test_set": "group=patient"}, "no one of class 'control' in the test set"),
        ({"test_set": "site=A", "harmonize": "combat"}, "only in the test set"),
        ({"subgroups": ["scor"]}, "(?s)no column 'scor'.*--subgroups.*Did you mean score"),
        ({"clinical_predictors": ["Group"]}, "cannot hold the target"),
        ({"clinical_predictors": ["mean_fd"]}, "has no values"),
    ],
)
def test_bad_columns_and_conditions_are_refused_before_any_work(options, message):
    edges, labels = study()
    with pytest.raises(UserError, match=message):
        prepare(as_networks(edges), labels, **AUTO | options)


def test_include_equals_selecting_by_hand_and_is_counted():
    edges, labels = study()
    labels.loc[0, "score"] = np.nan
    kept = ((labels["site"] != "B") & (labels["score"] < 2)).to_numpy()
    chosen = analyse(edges, labels, include=["site!=B", "score<2"])
    by_hand = analyse(edges[kept], labels[kept])
    pd.testing.assert_frame_equal(chosen.results.predictions, by_hand.results.predictions)
    assert list(chosen.rows) == list(np.flatnonzero(kept))
    assert list(chosen.results.flow["people"]) == [90, 30, 59 - kept.sum(), 1, kept.sum()]


def test_table_one_equals_scipys_tests_and_counts_people():
    edges, labels = study()
    labels.loc[:4, "score"] = np.nan
    labels["rare"] = (np.arange(90) % 16 == 1) + 1
    twice = pd.concat([labels, labels[:20]])
    more = np.vstack([edges, study(20, seed=1)[0]])
    found = analyse(more, twice, subgroups=["score", "method", "rare"]).results.demographics
    assert list(found[found["column"] == "people"]["n"]) == [90, 45, 45]
    control, patient = (own["score"].dropna() for _, own in labels.groupby("group"))
    row = found[(found["column"] == "score") & (found["class"] == "patient")].iloc[0]
    assert list(row[["n", "missing", "mean", "sd"]]) == pytest.approx(
        [43, 2, patient.mean(), patient.std()]
    )
    assert found.groupby("column")["p_value"].first().dropna().to_dict() == pytest.approx(
        {
            "score": stats.ttest_ind(control, patient, equal_var=False).pvalue,
            "method": stats.chi2_contingency(
                pd.crosstab(labels["method"], labels["group"]), False
            ).pvalue,
            "rare": stats.fisher_exact(pd.crosstab(labels["rare"], labels["group"])).pvalue,
            "site": 1,
        }
    )


def test_table_one_for_pairs_more_classes_and_a_number():
    from statsmodels.stats.oneway import anova_oneway

    def p_value(labels, name="score", **options):
        found = analyse(edges, labels, subgroups=[name], **options).results.demographics
        return found[found["column"] == name]["p_value"].iloc[0]

    edges, labels = study()
    pairs, three = (
        labels.assign(participant_id=np.arange(90) // 2),
        labels.assign(group=np.arange(90) % 3),
    )
    values, three["site"] = labels["score"].to_numpy(), "A"
    assert p_value(pairs) == pytest.approx(stats.ttest_rel(values[::2], values[1::2]).pvalue)
    assert p_value(three) == pytest.approx(anova_oneway(values, three["group"]).pvalue)
    number = p_value(labels.assign(y=edges[:, 0]), target="y", regress=True)
    assert number == pytest.approx(stats.pearsonr(values, edges[:, 0]).pvalue)


def test_subgroups_show_for_whom_the_model_fails():
    edges, labels = study(240, networks=0)
    edges += 1.0 * ((labels["group"] == "patient") & (labels["method"] == "F")).to_numpy()[:, None]
    labels.loc[:5, "score"] = np.nan
    results = analyse(edges, labels, subgroups=["method", "score"]).results
    found, predictions = (rows_of(t, "matrices") for t in (results.subgroups, results.predictions))
    for _, row in found[:2].iterrows():
        own = predictions[labels["method"] == row["level"]]
        assert row["balanced_accuracy"] == pytest.approx(
            balanced_accuracy_score(own["true"], own["predicted"])
        )
        assert (
            row["balanced_accuracy_low"] < row["balanced_accuracy"] <= row["balanced_accuracy_high"]
        )
    assert found["p_value"][0] < 0.001
    assert list(found["n"][2:]) == [78, 78, 78, 6]


def test_the_subgroup_test_holds_its_rate_where_class_shares_differ():
    random, p_values = np.random.default_rng(0), []
    for _ in range(150):
        level = random.integers(2, size=120)
        truth = (random.random(120) < 0.25 + 0.4 * level).astype(int)
        scores = random.normal(size=120) + 1.5 * truth - 0.2  # more sensitive than specific
        repeats = subgroups.split(table(truth, scores[:, None], TWO), TWO).popitem()[1]
        p_values.append(level_tests(list(repeats.values()), [level.astype(str)])["0"][0])
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_the_clinical_model_equals_scikit_learns():
    random = np.random.default_rng(0)
    columns, target = random.normal(size=(50, 3)) * [1, 10, 100], random.normal(size=50)
    columns[::7, 1] = np.nan
    rows, fold = np.arange(41), np.arange(41) % 4
    inner, test = clinical_scores(columns, target[None], TrainingSet(rows, np.arange(41, 50), fold))
    points = make_pipeline(StandardScaler(), SimpleImputer()).fit(columns[rows]).transform(columns)
    np.testing.assert_allclose(
        test[:, 0], Ridge(3).fit(points[rows], target[rows]).predict(points[41:])
    )
    slopes = Ridge(3).fit(points[rows[fold > 0]], target[rows[fold > 0]]).coef_
    np.testing.assert_allclose(
        inner[fold == 0, 0], target[rows].mean() + points[rows[fold == 0]] @ slopes
    )


def test_nothing_about_one_held_out_person_shapes_anothers_clinical_score():
    edges, labels = study()
    labels.loc[::5, "score"] = np.nan
    options = {"test_set": "site=C", "clinical_predictors": ["score", "method"]}
    changed, altered = labels.copy(), labels.index.isin(labels.index[labels["site"] == "C"][:9])
    changed.loc[altered, ["score", "method", "group"]] = 500, "X", "patient"
    first, second = (
        analyse(*each, **options).results.predictions
        for each in ((edges, labels), (edges + 5 * altered[:, None], changed))
    )
    same = ~first["participant_id"].isin(labels["participant_id"][altered])
    assert set(first["method"]) == {"matrices", "baseline-clinical", "clinical+matrices"}
    pd.testing.assert_frame_equal(first[same], second[same], atol=1e-4)


@pytest.mark.parametrize(("networks", "clinical"), [(0, 1.5), (0.3, 0), (0.3, 1.5)])
@pytest.mark.parametrize("regress", [False, True])
def test_both_together_do_as_well_as_the_better_part(networks, clinical, regress):
    edges, labels = study(300, networks, clinical)
    options = {"target": "y", "regress": True} if regress else {}
    found = analyse(
        edges, labels.assign(y=np.arange(300) % 2), clinical_predictors=["score"], **options
    )
    both, *parts = (
        score(found, name, "r2" if regress else "auc")
        for name in ("clinical+matrices", "matrices", "baseline-clinical")
    )
    assert both > max(parts) + (0.02 if networks and clinical else -0.02)
    test = found.results.comparisons.set_index(["method", "other"])["p_holm"]
    assert (test["clinical+matrices", "baseline-clinical"] < 0.05) == bool(networks)


def test_cpm_equals_a_plain_loop_and_finds_its_networks():
    edges, labels = study(60, networks=0)
    target = labels["score"].to_numpy()
    edges[:, :6] += np.outer(target, [1, 1, 1, 1, -1, -1])
    edges /= 10
    results = analyse(
        edges, labels, target="score", regress=True, classifier=["cpm"], cv="loo", folds=None
    ).results
    for person, ours in enumerate(rows_of(results.predictions, "matrices")["predicted"]):
        rest = np.arange(60) != person
        r, p = stats.pearsonr(edges[rest], target[rest, None])
        strength = edges @ (np.sign(r) * (p < 0.01))
        line = np.polyfit(strength[rest], target[rest], 1)
        assert ours == pytest.approx(np.polyval(line, strength[person]), abs=1e-4)
    always = results.cpm_networks.query("frequency == 1").groupby("network")["region_b"].agg(set)
    assert always["positive"] >= set("2345")
    assert always["negative"] >= set("67")
    assert results.features["pattern"].abs().max() > 0.7  # a correlation, though nothing is scaled
