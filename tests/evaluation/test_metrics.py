import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, f_oneway
from sklearn import metrics as sk
from sklearn.model_selection import ShuffleSplit

from bids_app.evaluation.statistics import measures
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.evaluation.statistics.predictions import split
from bids_app.evaluation.statistics.subgroups import subgroup_table
from bids_app.scoring.bootstrap import resample
from tests.benchmarks.coverage import Design, calibrate
from tests.evaluation.prediction_tables import THREE, TWO, noisy_scores, split_table, table


def cohort(classes, n=90, repeats=2, **columns):
    generator = np.random.default_rng(0)
    if classes is None:
        truth = generator.normal(1e6, 2, n)
    else:
        truth = generator.integers(len(classes) + 1, size=n) % len(classes)  # unequal
    columns = {"site": np.array(["A", "B", "C"])[np.arange(n) % 3], **columns}
    return pd.concat(
        table(truth, noisy_scores(generator, truth, classes), classes, repeat=repeat, **columns)
        for repeat in range(1, repeats + 1)
    )


def class_score(rows, classes, name):
    if len(classes) > 2:
        return rows[f"score_{name}"]
    return rows["score"] if name == classes[1] else -rows["score"]


def one_class(rows, classes, name):
    true, called = rows["true"] == name, rows["predicted"] == name
    sensitivity, specificity = sk.recall_score(true, called), sk.recall_score(~true, ~called)
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": sk.precision_score(true, called, zero_division=0),
        "f1": sk.f1_score(true, called),
        "youden": sensitivity + specificity - 1,
        "auc": sk.roc_auc_score(true, class_score(rows, classes, name)),
    }


def brier(rows, classes):
    if len(classes) == 2:
        return sk.brier_score_loss(rows["true"] == classes[1], rows["probability"])
    names = sorted(classes)
    return sk.brier_score_loss(
        rows["true"], rows[[f"probability_{n}" for n in names]], labels=names
    )


def expected(rows, classes):
    pair = rows["true"], rows["predicted"]
    if classes is None:
        r = np.corrcoef(*pair)[0, 1]
        return {"mae": sk.mean_absolute_error(*pair), "r2": sk.r2_score(*pair), "r": r}
    judged = classes[1:] if len(classes) == 2 else classes
    return {
        "accuracy": sk.accuracy_score(*pair),
        "brier": brier(rows, classes),
        "balanced_accuracy": sk.balanced_accuracy_score(*pair),
        **pd.DataFrame(one_class(rows, classes, name) for name in judged).mean(),
    }


def check(row, predictions, measure, *arguments):
    each = pd.DataFrame(measure(rows, *arguments) for _, rows in predictions.groupby("repeat"))
    assert row[each.columns].to_dict() == pytest.approx(each.mean().to_dict(), abs=1e-9)


@pytest.mark.parametrize("classes", [TWO, THREE, None])
def test_metrics_equal_scikit_learns_overall_and_by_site(classes):
    predictions = cohort(classes)
    tables = metric_tables(predictions, classes, 0)
    row = tables["metrics"].iloc[0]
    check(row, predictions, expected, classes)
    assert row["n"] == 90
    for name in tables["sites"].columns[3:-2:3]:
        assert row[f"{name}_low"] < row[name] < row[f"{name}_high"]
    assert tables["sites"][["site", "n"]].to_numpy().tolist() == [["A", 30], ["B", 30], ["C", 30]]
    for _, site in tables["sites"].iterrows():
        check(site, predictions[predictions["site"] == site["site"]], expected, classes)
    if classes:
        assert row["within_site_auc"] == pytest.approx(tables["sites"]["auc"].mean())
    else:
        assert all(tables[name].empty for name in ("classes", "confusion", "roc"))


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_classes_confusion_and_roc_equal_scikit_learns(classes):
    predictions = cohort(classes)
    tables = metric_tables(predictions, classes, 0)
    assert tables["classes"]["class"].tolist() == classes
    for _, row in tables["classes"].iterrows():
        check(row, predictions, one_class, classes, row["class"])
        assert 2 * row["n"] == (predictions["true"] == row["class"]).sum()
    counts = tables["confusion"].pivot(index="true", columns="predicted", values="count")
    both = sk.confusion_matrix(predictions["true"], predictions["predicted"], labels=classes)
    assert np.array_equal(2 * counts.loc[classes, classes], both)
    curves = tables["roc"].groupby(["class", "repeat"])
    assert len(curves) == (2 if classes == TWO else 6)
    for (name, repeat), curve in curves:
        rows = predictions[predictions["repeat"] == repeat]
        x, y, _ = sk.roc_curve(rows["true"] == name, class_score(rows, classes, name))
        ours = curve["false_positive_rate"], curve["true_positive_rate"]
        assert set(zip(*ours, strict=True)) <= set(zip(x, y, strict=True))
        assert sk.auc(*ours) == pytest.approx(sk.auc(x, y))


@pytest.mark.parametrize("classes", [TWO, THREE, None])
def test_a_resample_is_the_table_with_people_repeated(classes):
    predictions = cohort(classes, repeats=1, participant_id=np.arange(90) // 2)
    weights = resample(45, 0)
    values = measures.overall(split(predictions, classes)["pc"][1], weights)
    for draw in 1, 2000:
        times = weights[predictions["participant_id"], draw].astype(int)
        repeated = predictions.iloc[np.repeat(np.arange(90), times)]
        assert len(repeated) == 90
        found = {name: value[draw] for name, value in values.items()}
        if classes is None:  # a draw's own offset counts only to first order
            errors = [table["true"] - table["predicted"] for table in (repeated, predictions)]
            found["r2"] -= (errors[0].mean() - errors[1].mean()) ** 2 / repeated["true"].var(ddof=0)
        assert found == pytest.approx(expected(repeated, classes))


def shuffle_splits(classes, n=150, n_splits=4, test_size=0.4):
    """Repeats of one fold each, which leave some samples untested."""
    truth = np.random.default_rng(0).normal(size=n) if classes is None else np.arange(n) % 7
    if classes:
        truth %= len(classes)
    splits = ShuffleSplit(n_splits, test_size=test_size, random_state=0).split(truth)
    sites = np.array(["A", "B"])[np.arange(n) % 2]
    return split_table(truth, classes, [[test] for _, test in splits], site=sites)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [TWO, THREE, None])
def test_repeats_of_different_samples_equal_scikit_learns(classes):
    predictions = shuffle_splits(classes)
    tables = metric_tables(predictions, classes, 0)
    row = tables["metrics"].iloc[0]
    check(row, predictions, expected, classes)
    assert row["n"] == predictions["sample"].nunique() < 150
    assert len(tables["sites"]) == 2
    for _, site in tables["sites"].iterrows():
        rows = predictions[predictions["site"] == site["site"]]
        check(site, rows, expected, classes)
        assert site["n"] == rows["sample"].nunique()
    for _, row in tables["classes"].iterrows():
        check(row, predictions, one_class, classes, row["class"])
        assert row["n"] == predictions["sample"][predictions["true"] == row["class"]].nunique()
    if classes:
        assert tables["confusion"]["count"].sum() == 60


@pytest.mark.filterwarnings("error")
def test_a_metric_is_the_mean_of_the_repeats_that_define_it():
    truth = np.repeat([0, 1], 20)
    sites = np.where(np.arange(40) % 20 < 10, "A", "B")
    controls_of_a, mixed, everyone = np.arange(10), np.arange(5, 35), np.arange(40)
    predictions = split_table(truth, TWO, [[controls_of_a], [mixed], [everyone]], site=sites)
    tables = metric_tables(predictions, TWO, 0)
    later = predictions[predictions["repeat"] > 0]

    def auc(rows):
        return {"auc": sk.roc_auc_score(rows["true"], rows["score"])}

    def accuracy(rows):
        return {"accuracy": sk.accuracy_score(rows["true"], rows["predicted"])}

    row = tables["metrics"].iloc[0]
    check(row, later, auc)
    check(row, predictions, accuracy)
    assert row["auc_low"] < row["auc"] < row["auc_high"]
    check(tables["sites"].iloc[1], later[later["site"] == "B"], expected, TWO)
    assert tables["sites"]["n"].tolist() == [20, 20]
    assert set(tables["roc"]["repeat"]) == {1, 2}


def test_many_small_test_sets_still_give_intervals():
    """Nearly every draw lacks a class in some repeat, so such draws cannot all be left out."""
    predictions = shuffle_splits(TWO, n=60, n_splits=100, test_size=0.15)
    for _, site in metric_tables(predictions, TWO, 0)["sites"].iterrows():
        assert site["auc_low"] + 0.03 < site["auc"] < site["auc_high"] - 0.03


def test_the_sample_column_changes_nothing_where_every_repeat_tests_everyone():
    plain = cohort(THREE)
    numbered = plain.assign(sample=3 * plain.index + 1)
    for name, expected_table in metric_tables(plain, THREE, 0).items():
        pd.testing.assert_frame_equal(metric_tables(numbered, THREE, 0)[name], expected_table)


@pytest.mark.parametrize("classes", [TWO, None])
def test_subgroups_take_each_repeats_own_samples(classes):
    predictions = shuffle_splits(classes)
    ages = np.array(["young", "middle", "old"])[np.arange(150) // 50]
    subgroups = subgroup_table(predictions, {"age": pd.Categorical(ages)}, classes, 0, 1)
    assert subgroups["level"].tolist() == ["middle", "old", "young"]
    for _, row in subgroups.iterrows():
        rows = predictions[ages[predictions["sample"]] == row["level"]]
        check(row, rows, expected, classes)
        assert row["n"] == rows["sample"].nunique()
    if classes is None:
        errors = (predictions["true"] - predictions["predicted"]).abs()
        errors = errors.groupby(predictions["sample"]).mean()
        anova = f_oneway(*(level for _, level in errors.groupby(ages[errors.index])))
        assert subgroups["p_value"].tolist() == pytest.approx([anova.pvalue] * 3)


def test_copies_of_a_persons_scan_do_not_narrow_the_intervals():
    once = cohort(TWO)
    first, second = (
        metric_tables(rows, TWO, 0)["metrics"] for rows in (once, pd.concat([once] * 3))
    )
    counts = ["n", "n_effective"]
    pd.testing.assert_frame_equal(first.drop(columns=counts), second.drop(columns=counts))


def test_the_seed_alone_decides_the_intervals():
    ours = cohort(TWO)
    partial = ours[ours["site"] != "A"].assign(method="baseline-motion")
    alone = metric_tables(ours, TWO, 0)["metrics"]
    beside = metric_tables(pd.concat([ours[::-1], partial]), TWO, 0)["metrics"]
    pd.testing.assert_frame_equal(beside[:1], alone)
    check(beside.iloc[1], partial, expected, TWO)
    assert not metric_tables(ours, TWO, 1)["metrics"].equals(alone)


def test_prevalence_lifts_the_pooled_auc_but_not_that_within_sites():
    truth = np.repeat([0, 1, 0, 1, 1], [18, 2, 2, 18, 5])
    site = np.repeat([0, 1, 2], [20, 20, 5])
    tables = metric_tables(table(truth, site[:, None] - 0.5, TWO, site=site), TWO, 0)
    assert tables["metrics"]["auc"].item() > 0.9
    assert tables["metrics"]["within_site_auc"].item() == 0.5
    only_patients = tables["sites"].iloc[2]
    assert only_patients["sensitivity"] == 1
    assert only_patients[["auc", "specificity", "youden"]].isna().all()


@pytest.mark.parametrize("site", [None, np.nan, pd.NA, "n/a"])
def test_unknown_sites_give_no_site_figures(site):
    tables = metric_tables(cohort(TWO, site=site), TWO, 0)
    assert tables["sites"].empty
    assert tables["metrics"].filter(like="within_site").isna().all(axis=None)


def test_a_perfect_score_is_not_certain():
    truth = np.repeat([0, 1], [20, 8])
    row = metric_tables(table(truth, truth[:, None] - 0.5, TWO), TWO, 0)["metrics"].iloc[0]
    for name, people in {"accuracy": 28, "specificity": 20, "sensitivity": 8, "auc": 8}.items():
        exact = binomtest(people, people).proportion_ci()
        assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(tuple(exact))


def test_calling_everyone_one_class_is_not_certain_either():
    """The sensitivity of 0 could be up to its exact limit, and the specificity as far below 1."""
    row = metric_tables(table(np.arange(4) % 2, np.full((4, 1), -1), TWO), TWO, 0)["metrics"].iloc[
        0
    ]
    margin = binomtest(0, 2).proportion_ci().high / 2
    bounds = row["balanced_accuracy_low"], row["balanced_accuracy_high"]
    assert bounds == pytest.approx((0.5 - margin, 0.5 + margin))


@pytest.mark.filterwarnings("error")
def test_constant_predictions_are_scored_without_warnings():
    truth = np.arange(12) % 2
    row = metric_tables(table(truth, np.zeros((12, 1)), TWO), TWO, 0)["metrics"].iloc[0]
    assert row[["balanced_accuracy", "auc", "precision", "f1"]].tolist() == [0.5, 0.5, 0, 0]
    flat = table(truth + 0.1, np.full((12, 1), 0.6), None, site=np.arange(12))
    row = metric_tables(flat, None, 0)["metrics"].iloc[0]
    assert row["r2"] == pytest.approx(0)
    assert np.isnan(row["r"])


def test_resamples_that_lack_a_class_do_not_move_a_certain_chance_score():
    truth = np.repeat([0, 1], [30, 2])
    row = metric_tables(table(truth, np.zeros((32, 1)), TWO), TWO, 0)["metrics"].iloc[0]
    assert 0.5 - row["balanced_accuracy_low"] == pytest.approx(row["balanced_accuracy_high"] - 0.5)


def test_intervals_cover_the_truth_and_equal_methods_are_rarely_told_apart():
    found = calibrate(Design(people=50, effect=1), studies=100, seed=0)
    assert found.pop("false alarms") <= 0.15  # 7%, and three standard errors
    for covered, covered_if_unwidened in found.values():
        assert covered_if_unwidened < 0.9 < covered < 0.99
