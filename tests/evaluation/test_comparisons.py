import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import ShuffleSplit, TimeSeriesSplit

from bids_app.evaluation.statistics.comparisons import compare, holm
from bids_app.evaluation.statistics.metrics import metric_tables
from tests.evaluation.prediction_tables import THREE, TWO, noisy_scores, split_table, table


def methods(classes, effects, n=120, repeats=2, folds=5):
    generator = np.random.default_rng(0)
    truth = generator.normal(size=n) if classes is None else np.arange(n) % len(classes)
    fold = np.arange(n) * folds // n
    return pd.concat(
        table(truth, scores, classes, method=method, repeat=repeat, fold=fold)
        for method, effect in effects.items()
        for repeat in range(repeats)
        for scores in [noisy_scores(generator, truth, classes, effect)]
    )


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_kfold_is_nadeau_and_bengios_test(classes):
    predictions = methods(classes, {"sr": 2, "pc": 1})
    by_fold = predictions.groupby(["method", "repeat", "fold"]).apply(
        lambda rows: balanced_accuracy_score(rows["true"], rows["predicted"])
    )
    differences = by_fold["sr"] - by_fold["pc"]
    mean, error = differences.mean(), np.sqrt((1 / 10 + 24 / 96) * differences.var())
    row = compare(predictions, classes, "kfold", 0).iloc[0]
    assert row[["method", "other", "test"]].tolist() == ["sr", "pc", "corrected resampled t-test"]
    expected = mean, *stats.t.interval(0.95, 9, mean, error), 2 * stats.t.sf(abs(mean) / error, 9)
    assert row[["difference", "low", "high", "p_value"]].tolist() == pytest.approx(expected)


def test_further_repeats_of_the_same_people_do_not_narrow_the_interval():
    predictions = methods(TWO, {"sr": 2, "pc": 1}, repeats=12)
    by_fold = predictions.groupby(["method", "repeat", "fold"]).apply(
        lambda rows: balanced_accuracy_score(rows["true"], rows["predicted"])
    )
    differences = by_fold["sr"] - by_fold["pc"]
    error = np.sqrt((1 / 15 + 24 / 96) * differences.var())  # three repeats of five folds
    row = compare(predictions, TWO, "kfold", 0).iloc[0]
    expected = stats.t.interval(0.95, 14, differences.mean(), error)
    assert row[["low", "high"]].tolist() == pytest.approx(expected)


def two_methods(classes, repeats, n=120):
    generator = np.random.default_rng(0)
    truth = generator.normal(size=n) if classes is None else np.arange(n) % len(classes)
    return pd.concat(
        split_table(truth, classes, repeats, effect, method=method)
        for method, effect in {"sr": 1.4, "pc": 0.8}.items()
    )


def check_nadeau_and_bengio(predictions, classes, test_to_train):
    score = balanced_accuracy_score if classes else r2_score
    by_split = predictions.groupby(["method", "repeat", "fold"]).apply(
        lambda rows: score(rows["true"], rows["predicted"])
    )
    differences = by_split["sr"] - by_split["pc"]
    mean, df = differences.mean(), len(differences) - 1
    error = np.sqrt((1 / len(differences) + test_to_train) * differences.var())
    row = compare(predictions, classes, "custom", 0, test_to_train=test_to_train).iloc[0]
    assert row["test"] == "corrected resampled t-test"
    expected = mean, *stats.t.interval(0.95, df, mean, error), 2 * stats.t.sf(abs(mean) / error, df)
    assert row[["difference", "low", "high", "p_value"]].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("classes", [TWO, THREE, None])
@pytest.mark.parametrize("n_splits", [2, 15])
def test_shuffle_splits_get_nadeau_and_bengios_test(classes, n_splits):
    splits = ShuffleSplit(n_splits, test_size=30, random_state=0).split(range(120))
    predictions = two_methods(classes, [[test] for _, test in splits])
    check_nadeau_and_bengio(predictions, classes, 30 / 90)
    with pytest.raises(ValueError, match="test_to_train"):
        compare(predictions, classes, "custom", 0)


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_folds_that_leave_some_samples_untested_get_nadeau_and_bengios_test(classes):
    folds = [test for _, test in TimeSeriesSplit(4).split(range(120))]
    check_nadeau_and_bengio(two_methods(classes, [folds]), classes, 24 / 60)


def test_custom_splits_that_are_k_fold_are_tested_alike():
    predictions = methods(TWO, {"sr": 2, "pc": 1})
    pd.testing.assert_frame_equal(*(compare(predictions, TWO, cv, 0) for cv in ("custom", "kfold")))


def test_one_custom_split_gets_the_paired_bootstrap():
    predictions = two_methods(TWO, [[np.arange(40, 120)]])
    row = compare(predictions, TWO, "custom", 0, test_to_train=2).iloc[0]
    assert row["test"] == "paired bootstrap"
    assert row["low"] < row["difference"] < row["high"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("classes", [TWO, None])
def test_the_difference_over_uneven_repeats_is_that_of_the_metrics_table(classes):
    one_sample = [[7]]  # has one class, and no R2
    predictions = two_methods(classes, [[range(30), range(30, 50)], one_sample, [range(20, 100)]])
    row = compare(predictions, classes, "custom", 0, test_to_train=0.5).iloc[0]
    scores = metric_tables(predictions, classes, 0)["metrics"][row["metric"]]
    assert row["difference"] == pytest.approx(scores[0] - scores[1])
    assert 0 < row["p_value"] < 1


@pytest.mark.parametrize(("cv", "widening"), [("loo", 2), ("site", 2**0.5), ("test_set", 1)])
def test_the_paired_bootstrap_is_near_the_widened_paired_error(cv, widening):
    predictions = methods(TWO, {"sr": 2, "pc": 1}, n=400, repeats=1)
    right = (predictions["true"] == predictions["predicted"]).to_numpy(float).reshape(2, -1)
    row = compare(predictions, TWO, cv, 0).iloc[0]
    assert row["test"] == "paired bootstrap"
    margin = 1.966 * widening * stats.sem(right[0] - right[1])
    assert row["high"] - row["difference"] == pytest.approx(margin, rel=0.05)


@pytest.mark.parametrize("cv", ["kfold", "site"])
@pytest.mark.parametrize("classes", [TWO, THREE, None])
def test_differences_are_those_of_the_metrics_table(classes, cv):
    effects = {"pc": 0.1, "baseline-site": 0, "sr": 1, "best": 2}
    predictions = methods(classes, effects, n=301, folds=7)
    found = compare(predictions, classes, cv, 0)
    pairs = found[["method", "other"]].to_numpy().tolist()
    assert pairs == [["pc", "sr"], ["pc", "best"], ["sr", "best"]]
    scores = metric_tables(predictions, classes, 0)["metrics"].set_index("method")[
        found["metric"][0]
    ]
    assert found["difference"].tolist() == pytest.approx([scores[a] - scores[b] for a, b in pairs])
    assert found["p_holm"].iloc[2] < 0.05
    assert np.array_equal(found["p_value"] < 0.05, found["low"] * found["high"] > 0)


@pytest.mark.parametrize("cv", ["kfold", "loo"])
def test_agreement_between_folds_is_not_certainty(cv):
    truth, fold = np.arange(8) % 2, np.arange(8) // 4
    perfect = table(truth, truth[:, None] - 0.5, TWO, fold=fold)
    blind = table(truth, np.zeros((8, 1)), TWO, fold=fold, method="blind")
    found = compare(pd.concat([perfect, perfect.assign(method="twin"), blind]), TWO, cv, 0)
    sign_test = stats.binomtest(4, 4).pvalue
    assert found["p_value"].tolist() == pytest.approx([1, sign_test, sign_test])


def test_one_method_gives_columns_and_no_rows():
    found = compare(methods(TWO, {"pc": 1, "baseline-motion": 0}), TWO, "loo", 0)
    assert found.empty
    assert found.columns[-1] == "p_holm"


def test_holm():
    found = holm(np.array([0.04, 0.01, 0.7, 0.012, 0.6]))
    assert found == pytest.approx([0.12, 0.05, 1, 0.05, 1])
