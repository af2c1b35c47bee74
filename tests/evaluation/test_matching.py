"""Scores that compare people who are otherwise alike."""

import fbnclass
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from bids_app.errors import UserError
from bids_app.report.methods import methods_markdown
from tests.benchmarks.bench_null import cohort
from tests.evaluation.studies import as_networks, people, prepare, run


def analysed(scans, labels, **options):
    options = {"methods": ["pc"], "repeats": 1, "max_mean_fd": 0} | options
    return run(scans, labels, defaults=True, **options)


def row_of(evaluation, method="pc"):
    return evaluation.results.metrics.set_index("method").loc[method]


def rows_of(evaluation):
    return evaluation.results.predictions.query("method == 'pc'")


@pytest.mark.parametrize("classifier", ["auto", "svm"])
def test_site_and_motion_alone_score_chance(classifier):
    studies = [cohort("both", seed) for seed in range(6)]
    matched = [row_of(analysed(*study, classifier=classifier)).auc for study in studies]
    pooled = [
        row_of(analysed(*study, classifier=classifier, match="none")).auc for study in studies
    ]
    assert abs(np.mean(matched) - 0.5) < 0.07 and np.mean(pooled) > 0.62


def test_the_scores_follow_from_the_weights_and_the_report_says_so():
    evaluation = analysed(*cohort("both", 0, effect=0.1), permutations=2)
    row, rows = row_of(evaluation), rows_of(evaluation)
    ill, weights = rows["true"] == "patient", rows["weight"]
    expected = balanced_accuracy_score(rows["true"], rows["predicted"], sample_weight=weights)
    assert row.balanced_accuracy == pytest.approx(expected)
    assert evaluation.results.permutations["score"].iloc[0] == pytest.approx(expected)
    assert row.auc == pytest.approx(roc_auc_score(ill, rows["score"], sample_weight=weights))
    assert row.pooled_auc == pytest.approx(roc_auc_score(ill, rows["score"]))
    assert "matched on site and head motion" in repr(evaluation)
    assert "overlap weights" in methods_markdown(evaluation.about, evaluation.results)


@pytest.mark.parametrize("design", ["both", "three classes", "number"])
def test_a_tested_persons_label_and_motion_do_not_shape_their_model(design):
    scans, labels = cohort(design, 0, effect=0.1)
    labels["release"] = np.where(np.arange(80) < 56, "train", "test")
    changed = labels.copy()
    changed.loc[56:, ["group", "mean_fd"]] = labels.loc[56:, ["group", "mean_fd"]][::-1].to_numpy()
    options = {"test_set": "release=test", "regress": design == "number"}
    first, second = (rows_of(analysed(scans, table, **options)) for table in (labels, changed))
    columns = first.filter(regex="score|probability").columns
    pd.testing.assert_frame_equal(first[columns], second[columns])


def test_a_number_is_predicted_whole_but_scored_beyond_its_confounds():
    random = np.random.default_rng(0)
    site = np.arange(90) % 3
    age = 10 + 20 * site + random.normal(0, 3, 90)
    edges = random.normal(size=(90, 190)) + 3 * random.normal(size=(3, 190))[site]
    labels = people(age, site=np.array(list("ABC"))[site])
    evaluation = run(as_networks(edges), labels, defaults=True, regress=True)
    row = row_of(evaluation, "matrices")
    assert abs(row.r2) < 0.03 and row.r2_low < 0 < row.r2_high and row.pooled_r2 > 0.5


def test_shuffled_labels_keep_their_association_with_motion():
    scans, labels = cohort("motion", 0)
    cv = prepare(scans, labels.drop(columns="site"), defaults=True, max_mean_fd=0).cv
    shuffled = [roc_auc_score(cv.shuffled_truth(n), labels["mean_fd"]) for n in range(1, 21)]
    assert np.mean(shuffled) == pytest.approx(roc_auc_score(cv.truth, labels["mean_fd"]), abs=0.03)
    assert np.mean(cv.shuffled_truth(1) != cv.truth) > 0.2


@pytest.mark.parametrize(
    ("column", "options", "name"),
    [
        ("site", {}, "site"),
        ("site", {"cv": "site", "harmonize": None}, "site"),
        ("mean_fd", {}, "motion"),
        ("age", {"covariates": ["age"]}, "age"),
        ("age", {"match": ["Site", "age"]}, "age"),
    ],
)
def test_a_confound_that_leaves_nobody_comparable_is_refused_by_name(column, options, name):
    scans, labels = cohort("site", 0)
    ill = labels["group"] == "patient"
    values = {
        "site": labels["group"] + np.where(np.arange(80) % 2, "1", "2"),
        "mean_fd": labels["mean_fd"] / 10 + 0.2 * ill,
        "age": labels["age"] / 10 + 40 * ill,
    }
    labels[column] = values[column]
    with pytest.raises(UserError, match="--match") as refusal:
        analysed(scans, labels, **options)
    assert (refusal.value.kind, refusal.value.column) == ("confounded", name)
    assert (rows_of(analysed(scans, labels, match="none"))["weight"] == 1).all()


@pytest.mark.parametrize("seed", range(8))
def test_a_very_small_study_is_not_refused_for_a_chance_imbalance(seed):
    scans, labels = cohort("site", seed)
    labels = labels[:10].assign(group=["control", "patient"] * 5, site="A")
    assert np.isfinite(row_of(analysed(scans[:10], labels, covariates=["age"])).auc)


def test_people_without_a_value_are_matched_with_each_other():
    scans, labels = cohort("both", 0)
    labels.loc[::4, "age"] = np.nan
    rows = rows_of(analysed(scans, labels, match=["age"]))
    shares = (rows["weight"] * labels["age"].isna()).groupby(rows["true"]).mean()
    assert shares["control"] == pytest.approx(shares["patient"], abs=0.01)


def test_motion_may_be_the_target():
    scans, labels = cohort("site", 0)
    evaluation = analysed(scans, labels.drop(columns="group"), target="mean_fd", regress=True)
    assert evaluation.results.summary["matching"]["on"] == ["site"]
    assert row_of(evaluation).r > 0.5


def test_an_external_validation_is_matched_on_the_models_covariates_too():
    scans, labels = cohort("both", 0, effect=0.1)
    analysis = fbnclass.Analysis(covariates=["age"], max_mean_fd=0)
    model = fbnclass.fit(scans[:32], labels[:32], analysis, n_jobs=1)
    scans, labels = scans[32:], labels[32:].reset_index(drop=True)
    results = fbnclass.validate(model, scans, labels, n_jobs=1).results
    assert results.summary["matching"]["on"] == ["site", "motion", "age"]
    rows = results.predictions
    ages = (rows["weight"] * labels["age"]).groupby(rows["true"]).mean()
    assert ages["control"] == pytest.approx(ages["patient"], abs=0.1)


def test_the_stated_widening_is_the_one_used():
    scans, labels = cohort("site", 0)
    labels = labels.drop(columns=["site", "mean_fd"]).assign(family_id=1 + np.arange(80) % 10)
    assert analysed(scans, labels, folds=10).results.summary["widening"] == 2
