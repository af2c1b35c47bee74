"""Scores from predictions with weights, strata, confounds or a baseline."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn import metrics as sk
from sklearn.linear_model import LinearRegression

from bids_app.evaluation.statistics import measures
from bids_app.evaluation.statistics.comparisons import compare
from bids_app.evaluation.statistics.metrics import metric_tables
from bids_app.evaluation.statistics.predictions import split
from bids_app.evaluation.statistics.subgroups import subgroup_table
from bids_app.report.plots import plot_roc
from bids_app.scoring import headline
from bids_app.scoring.bootstrap import interval, resample
from tests.evaluation.prediction_tables import THREE, TWO, noisy_scores, table

pytestmark = pytest.mark.filterwarnings("error")

N = 120
SITE = np.arange(N) // 40
# Site 0 has all three classes, site 1 lacks the last, and site 2 lacks the first.
STAGES = np.repeat([0, 1, 2, 0, 1, 1, 2], [20, 12, 8, 30, 10, 15, 25])


def weighted(classes, seed=0, **columns):
    generator = np.random.default_rng(0)
    truth = generator.integers(len(classes), size=N)
    weight = generator.lognormal(size=N) * (np.arange(N) % 11 > 0)
    scores = noisy_scores(np.random.default_rng(seed), truth, classes)
    return table(truth, scores, classes, **{"weight": weight, "site": SITE, **columns})


def stratified(scores, **columns):
    weight = np.random.default_rng(0).lognormal(size=N)
    return table(STAGES, scores, THREE, weight=weight, stratum=SITE, site=SITE, **columns)


def scikit_learns(rows, classes):
    weights = {"sample_weight": rows["weight"]}
    pair = rows["true"], rows["predicted"]
    judged = classes[1:] if classes == TWO else classes
    macro = {"labels": judged, "average": "macro", **weights}
    columns = {name: "" if classes == TWO else f"_{name}" for name in judged}
    areas = [
        sk.roc_auc_score(rows["true"] == name, rows[f"score{end}"], **weights)
        for name, end in columns.items()
    ]
    briers = [
        sk.brier_score_loss(rows["true"] == name, rows[f"probability{end}"], **weights)
        for name, end in columns.items()
    ]
    return {
        "accuracy": sk.accuracy_score(*pair, **weights),
        "balanced_accuracy": sk.balanced_accuracy_score(*pair, **weights),
        "sensitivity": sk.recall_score(*pair, **macro),
        "precision": sk.precision_score(*pair, **macro),
        "f1": sk.f1_score(*pair, **macro),
        "auc": np.mean(areas),
        "brier": np.sum(briers),
    }


def assert_has(row, expected):
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def kish(weights):
    return weights.sum() ** 2 / (weights**2).sum()


@pytest.mark.parametrize("classes", [TWO, THREE])
@pytest.mark.parametrize("scale", [1, 0.01])
def test_weighted_metrics_equal_scikit_learns(classes, scale):
    rows = weighted(classes)
    rows["weight"] *= scale
    tables = metric_tables(rows, classes, 0)
    row = tables["metrics"].iloc[0]
    assert_has(row, scikit_learns(rows, classes))
    assert row["n"] == N
    assert row["n_effective"] == pytest.approx(rows.groupby("true")["weight"].agg(kish).sum())
    subgroups = subgroup_table(rows, {"site": pd.Categorical(SITE.astype(str))}, classes, 0, 1)
    for site in range(3):
        expected = scikit_learns(rows[site == SITE], classes)
        assert_has(tables["sites"].iloc[site], expected)
        assert_has(subgroups.iloc[site], expected)
    counts = sk.confusion_matrix(
        rows["true"], rows["predicted"], labels=classes, sample_weight=rows["weight"]
    )
    assert tables["confusion"]["count"].tolist() == pytest.approx(counts.ravel())


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_whole_weights_act_as_copies_in_calibration_and_roc(classes):
    rows = weighted(classes, weight=np.arange(N) % 4)
    copies = rows.loc[rows.index.repeat(rows["weight"])].drop(columns="weight")
    ours, expected = (metric_tables(each, classes, 0) for each in (rows, copies))
    for name in "calibration", "roc":
        pd.testing.assert_frame_equal(ours[name], expected[name])


def test_a_weighted_resample_is_the_table_with_people_repeated():
    rows = weighted(THREE, participant_id=np.arange(N) // 2)
    draws = resample(N // 2, 0)
    values = measures.overall(split(rows, THREE)["pc"][0], draws)
    drawn = rows.assign(weight=rows["weight"] * draws[rows["participant_id"], 7])
    assert_has({name: value[7] for name, value in values.items()}, scikit_learns(drawn, THREE))


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_pooled_metrics_are_those_without_weights(classes):
    rows = weighted(classes, stratum=SITE)
    matched = metric_tables(rows, classes, 0)["metrics"].iloc[0]
    plain = metric_tables(rows.drop(columns=["weight", "stratum"]), classes, 0)["metrics"].iloc[0]
    assert plain["n_effective"] == N
    for name in plain.filter(regex="^(balanced_accuracy|auc)").index:
        assert matched[f"pooled_{name}"] == plain[f"pooled_{name}"] == plain[name] != matched[name]


@pytest.mark.parametrize("classes", [TWO, THREE])
def test_a_site_or_level_without_weight_has_no_metrics(classes):
    rows = weighted(classes)
    rows.loc[SITE == 2, "weight"] = 0
    sites = metric_tables(rows, classes, 0)["sites"]
    subgroups = subgroup_table(rows, {"site": pd.Categorical(SITE.astype(str))}, classes, 0, 1)
    for scores in sites.loc[:, "accuracy":], subgroups.loc[:, "accuracy":]:
        assert scores.iloc[2].isna().all()
        assert scores.iloc[:2].notna().all(axis=None)


def test_a_perfect_score_rests_on_the_effective_number_of_people():
    truth = np.repeat([0, 1], [40, 10])
    weight = np.r_[np.random.default_rng(0).random(40), 0.1, [0.1 / 3] * 9]  # 8 effective patients
    rows = table(truth, truth[:, None] - 0.5 + weight[:, None] / 9, TWO, weight=weight)
    row = metric_tables(rows, TWO, 0)["metrics"].iloc[0]
    for name in "sensitivity", "auc", "balanced_accuracy":
        assert row[name] == 1
        assert row[f"{name}_low"] == pytest.approx(binomtest(8, 8).proportion_ci().low)


def test_the_sign_test_floor_counts_effective_people():
    truth = np.arange(40) % 2
    weight = np.r_[3, np.ones(39)]
    right = truth[:, None] - 0.5
    wrong = np.where(np.arange(40)[:, None] < 10, -right, right)
    columns = {"weight": weight, "fold": np.arange(40) % 10}
    rows = pd.concat(
        [table(truth, right, TWO, **columns), table(truth, wrong, TWO, method="sr", **columns)]
    )
    assert compare(rows, TWO, "kfold", 0)["p_value"].item() == pytest.approx(2.0 ** (1 - 8))


@pytest.mark.parametrize("guesses", [(0, 0, 2), (1, 1, 1), (2, 2, 0)])
def test_knowing_only_the_site_scores_chance_where_sites_lack_a_class(guesses):
    tables = metric_tables(stratified(np.eye(3)[np.array(guesses)[SITE]]), THREE, 0)
    for row in tables["metrics"].iloc[0], *(site for _, site in tables["sites"].iterrows()):
        assert_has(row, {"balanced_accuracy": 1 / 3, "auc": 0.5})
    assert tables["classes"]["auc"].tolist() == pytest.approx([0.5] * 3)


def test_strata_are_averaged_by_their_weight():
    rows = stratified(noisy_scores(np.random.default_rng(0), STAGES, THREE))
    by_stratum = []
    for _, stratum in rows.groupby("stratum"):
        present = stratum["true"].unique()
        correct = stratum["true"] == stratum["predicted"]
        skill = (correct - stratum["predicted"].isin(present) / len(present)) / (
            1 - 1 / len(present)
        )
        credit = 1 / 3 + 2 / 3 * skill
        weight = stratum["weight"]
        scores = [
            (
                np.average(credit, weights=weight * (stratum["true"] == name)),
                sk.roc_auc_score(
                    stratum["true"] == name, stratum[f"score_{name}"], sample_weight=weight
                ),
            )
            for name in present
        ]
        by_stratum.append(np.mean(scores, axis=0))
    accuracy, auc = np.average(by_stratum, axis=0, weights=rows.groupby("stratum")["weight"].sum())
    assert_has(
        metric_tables(rows, THREE, 0)["metrics"].iloc[0],
        {"balanced_accuracy": accuracy, "auc": auc},
    )


def test_the_roc_table_and_plot_agree_with_each_classes_auc():
    rows = stratified(noisy_scores(np.random.default_rng(0), STAGES, THREE))
    tables = metric_tables(rows, THREE, 0)
    figure = plot_roc(rows, THREE)
    for index, auc in enumerate(tables["classes"]["auc"]):
        curve = tables["roc"][tables["roc"]["class"] == THREE[index]]
        assert sk.auc(curve["false_positive_rate"], curve["true_positive_rate"]) == pytest.approx(
            auc
        )
        assert figure.legends[0].get_texts()[index].get_text().endswith(f"{auc:.3f}")
        drawn = figure.axes[0].lines[1 + index]
        assert sk.auc(*drawn.get_data()) == pytest.approx(auc, abs=0.005)


@pytest.mark.parametrize("cv", ["kfold", "site"])
@pytest.mark.parametrize("has_strata", [False, True])
def test_the_headline_and_comparisons_agree_with_the_table(cv, has_strata):
    generator = np.random.default_rng(0)
    methods = [
        stratified(noisy_scores(generator, STAGES, THREE), method=name, fold=np.arange(N) % 5)
        for name in ("pc", "sr")
    ]
    rows = pd.concat(methods).drop(columns=[] if has_strata else "stratum")
    scores = metric_tables(rows, THREE, 0)["metrics"]["balanced_accuracy"]
    assert compare(rows, THREE, cv, 0)["difference"].item() == pytest.approx(scores[0] - scores[1])
    predicted = pd.Index(THREE).get_indexer(methods[0]["predicted"])
    weights = methods[0]["weight"].to_numpy()
    quick = headline.balanced_accuracy(STAGES, predicted, 3, weights, SITE if has_strata else None)
    assert quick == pytest.approx(scores[0], abs=1e-12)


def test_null_tests_and_intervals_hold_with_very_unequal_weights():
    generator = np.random.default_rng(0)
    truth = np.arange(N) % 2
    rows = pd.concat(
        table(
            truth,
            generator.normal(size=(N, 1)),
            TWO,
            weight=generator.lognormal(size=N),
            method=study,
        )
        for study in map(str, range(150))
    )
    draws = resample(N, 0, 500)
    areas = [measures.overall(study[0], draws)["auc"] for study in split(rows, TWO).values()]
    low, high = interval(np.array(areas), widening=1)
    subgroups = subgroup_table(
        rows, {"half": pd.Categorical(np.repeat(["a", "b"], N // 2))}, TWO, 0, 1
    )
    assert np.mean((low > 0.5) | (high < 0.5)) <= 0.11  # 5%, and three standard errors
    assert 0.01 < np.mean(subgroups["p_value"] < 0.05) <= 0.11


def confounded(seed=0, **columns):
    generator = np.random.default_rng(0)
    age = generator.normal(40, 10, N)
    confounds = np.column_stack([np.eye(3)[SITE], 1e6 * age, np.ones(N)])  # of rank 3, once centred
    signal = generator.normal(size=N)
    truth = age / 5 + SITE + signal
    predicted = age / 6 + signal / 2 + np.random.default_rng(seed + 1).normal(size=N)
    rows = table(truth, predicted[:, None], None, site=SITE, sample=np.arange(N), **columns)
    return rows, confounds


def test_confounds_give_the_partial_r_and_the_r2_beyond_them():
    rows, confounds = confounded()
    rows = rows.sample(100, random_state=0)
    values = rows[["true", "predicted"]].to_numpy()
    design = confounds[rows["sample"]] / confounds.max(axis=0)
    residuals = values - LinearRegression().fit(design, values).predict(design)
    tables = metric_tables(rows, None, 0, confounds=confounds)
    expected = {
        "r": np.corrcoef(residuals.T)[0, 1],
        "r2": sk.r2_score(*residuals.T),
        "mae": sk.mean_absolute_error(*values.T),
        "pooled_r": np.corrcoef(values.T)[0, 1],
        "pooled_r2": sk.r2_score(*values.T),
        "n_effective": 100,
    }
    assert_has(tables["metrics"].iloc[0], expected)
    levels = {"site": pd.Categorical(SITE.astype(str))}
    subgroups = subgroup_table(rows, levels, None, 0, 1, confounds=confounds)
    for first_site in tables["sites"].iloc[0], subgroups.iloc[0]:
        assert first_site["r2"] == pytest.approx(sk.r2_score(*residuals[rows["site"] == 0].T))


def test_many_confounds_do_not_narrow_the_interval_of_a_null_r():
    generator = np.random.default_rng(0)
    rows = pd.concat(
        table(generator.normal(size=60), generator.normal(size=(60, 1)), None, method=str(study))
        for study in range(150)
    )
    confounds = generator.normal(size=(60, 30))
    scores = metric_tables(rows, None, 0, one_model=True, confounds=confounds)["metrics"]
    assert np.mean((scores["r_low"] > 0) | (scores["r_high"] < 0)) <= 0.11


def test_the_regression_headline_and_comparisons_agree_with_the_table():
    columns = {"fold": np.arange(N) % 5, "baseline": 9 + np.arange(N) % 5 / 10}
    first, confounds = confounded(0, **columns)
    rows = pd.concat([first, confounded(1, method="sr", **columns)[0]])
    scores = metric_tables(rows, None, 0, confounds=confounds)["metrics"]["r2"]
    difference = compare(rows, None, "kfold", 0, confounds=confounds)["difference"].item()
    assert difference == pytest.approx(scores[0] - scores[1])
    quick = headline.r2(*first[["true", "predicted", "baseline"]].to_numpy().T, confounds)
    assert quick == pytest.approx(scores[0], abs=1e-12)


def test_what_the_confounds_explain_wholly_is_not_scored():
    rows, confounds = confounded()
    by_site = 0.3 + SITE / 7
    row = metric_tables(rows.assign(predicted=by_site), None, 0, confounds=confounds)["metrics"]
    assert row["r2"].item() == pytest.approx(0)
    assert np.isnan(row["r"].item())
    rows = rows.assign(true=by_site, baseline=np.arange(N) % 5)
    assert np.isnan(metric_tables(rows, None, 0, confounds=confounds)["metrics"]["r2"].item())
    assert metric_tables(rows, None, 0)["sites"][["r2", "r"]].isna().all(axis=None)


@pytest.mark.parametrize("folds", [np.arange(N) % 10, np.arange(N), SITE])
def test_a_null_regression_scores_zero_from_its_baseline(folds):
    generator = np.random.default_rng(0)
    in_training = folds[:, None] != folds
    rows = []
    for study in range(60):
        truth = generator.normal(size=N) + generator.normal(size=3)[SITE]
        baseline = in_training @ truth / in_training.sum(axis=1)
        predicted = baseline + 0.02 * generator.normal(size=N)
        columns = {"baseline": baseline, "fold": folds, "method": f"study{study}"}
        rows.append(table(truth, predicted[:, None], None, **columns))
    means = metric_tables(pd.concat(rows), None, 0)["metrics"][["r", "r2", "pooled_r"]].mean()
    assert means["pooled_r"] < -0.15
    assert abs(means["r"]) < 0.035  # three standard errors
    assert abs(means["r2"]) < 0.005
