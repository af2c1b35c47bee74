"""The learning curve, and how many people would make the score precise."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import StratifiedKFold, learning_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.arrays import as_study
from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.experiment import evaluate
from bids_app.evaluation.splitting.subsets import MOST_REPEATS
from bids_app.report.findings import Findings
from bids_app.report.verdicts import learning_verdict, people_needed, precision_verdict
from bids_app.simulate.cohort import simulate_cohort


def findings_of(cohort, **options):
    evaluation = evaluate(cohort.series, cohort.labels, Analysis(**options), n_jobs=1)
    return Findings(evaluation.results, evaluation.about)


def test_it_equals_scikit_learns_on_the_same_splits():
    cohort = simulate_cohort(60, regions=16, volumes=60, sites=1, effect=0.5, seed=1)
    classes = cohort.labels["group"].to_numpy(str)
    pipeline = make_pipeline(StandardScaler(), RidgeClassifier())
    analysis = Analysis(
        methods=["pc"],
        classifier=pipeline,
        cv=list(StratifiedKFold(3).split(classes, classes)),
        threshold="zero",
        match="none",
        learning_curve=True,
    )
    experiment = Experiment.prepare(as_study(cohort.series, cohort.labels, analysis))
    assert len(set(experiment.cv.samples.units)) == 60  # no two were taken for relatives
    ours = experiment.run().results.learning_curve

    # scikit-learn trains on the first rows of each training set, so the smaller subsets go first.
    splits = []
    for fold, (train, test) in experiment.cv.splits.items():
        nested = [subset[fold].train for subset in experiment.subsets.values()]
        splits.append((np.array(list(dict.fromkeys(np.concatenate([*nested, train])))), test))
    edges = np.array([np.corrcoef(scan.T)[np.triu_indices(16, 1)] for scan in cohort.series])
    sizes, _, theirs = learning_curve(
        pipeline,
        edges,
        classes,
        train_sizes=[8, 14, 20, 30, 40],
        cv=splits,
        scoring="balanced_accuracy",
    )
    assert list(ours["n_train"]) == list(sizes) and ours["balanced_accuracy"].nunique() > 2
    np.testing.assert_allclose(ours["balanced_accuracy"], theirs.mean(axis=1))


def test_subsets_keep_families_whole_and_classes_and_sites_in_proportion():
    cohort = simulate_cohort(120, regions=8, volumes=40, sites=3, scans=2)
    labels = cohort.labels
    number = labels["participant_id"].str[4:].astype(int)
    labels = labels.assign(
        family_id=number // 2, group=np.where(number // 2 % 4, "control", "patient")
    )
    analysis = Analysis(learning_curve=True, folds=5, repeats=8, harmonize="combat", match="none")
    experiment = Experiment.prepare(as_study(cohort.series, labels, analysis))
    samples = experiment.cv.samples
    assert len(experiment.subsets) >= 3
    for share, splits in experiment.subsets.items():
        assert len(splits) == 5 * MOST_REPEATS
        for fold, (train, test) in splits.items():
            whole = experiment.cv.splits[fold]
            assert np.array_equal(test, whole.test) and set(train) < set(whole.train)
            assert not set(samples.units[train]) & set(np.delete(samples.units, train))
            assert set(samples.sites[train]) == {0, 1, 2}
            for kind in (0, 1):
                some, all_of = (
                    len(set(samples.units[rows][samples.truth[rows] == kind]))
                    for rows in (train, whole.train)
                )
                assert abs(some - share * all_of) <= 0.5 + 1e-9


@pytest.mark.parametrize("options", [{}, {"target": "score", "regress": True}])
def test_the_last_point_is_the_main_result(options):
    cohort = simulate_cohort(40, regions=10, volumes=60, effect=0.5)
    findings = findings_of(cohort, learning_curve=True, folds=4, repeats=2, **options)
    last = findings.results.learning_curve.query("method == 'logeuclid'").iloc[-1]
    bounded = [findings.headline + end for end in ("", "_low", "_high")]
    np.testing.assert_allclose(last[bounded].astype(float), findings.score("logeuclid"), atol=1e-6)
    assert (last["n_train"], last["gain"]) == (30, 0)


def test_only_a_curve_that_rises_is_said_to():
    def verdict(effect):
        cohort = simulate_cohort(120, regions=30, volumes=60, effect=effect)
        options = {"target": "score", "regress": True, "folds": 4, "repeats": 2}
        return learning_verdict(findings_of(cohort, learning_curve=True, **options))

    assert verdict(0.5).startswith("The score is still rising: going from 45 to 90")
    assert verdict(0).startswith("These data do not show")


def test_a_cohort_too_small_for_any_subset_is_refused():
    with pytest.raises(DataError, match="too few people for --learning-curve"):
        findings_of(simulate_cohort(6, regions=8, sites=1), learning_curve=True)


def test_the_people_needed_match_the_binomial_formula():
    margin = 1.96 * np.sqrt(0.7 * 0.3 / 40)
    assert people_needed(40, 0.7, 0.7 - margin, 0.7 + margin) == 330  # 323, rounded up


def test_a_test_set_counts_only_those_tested():
    findings = findings_of(simulate_cohort(60, regions=8, effect=0.2), test_set="site=site1")
    assert "test participants in all" in precision_verdict(findings)
    assert "with the present 30," in precision_verdict(findings)
