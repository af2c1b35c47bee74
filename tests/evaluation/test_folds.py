"""Folds, permuted labels, and the cohorts and options that are refused."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.errors import DataError, UsageError
from bids_app.evaluation import Analysis, evaluate
from bids_app.evaluation.splitting.shuffling import shuffle_labels
from bids_app.evaluation.steps.training import Schedule
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import people, prepare, run

COHORT = simulate_cohort(24, regions=20, volumes=130, sites=3)


@given(st.integers(0, 999), st.sampled_from(["kfold", "loo", "site"]), st.integers(1, 3))
def test_folds_cover_everyone_once_and_never_part_a_person(seed, cv, scans):
    cohort = simulate_cohort(25, regions=12, volumes=40, sites=4, scans=scans, seed=seed)
    cv = prepare(cohort.series, cohort.labels, cv=cv, folds=4, random_seed=seed).cv
    everyone, person = np.arange(25 * scans), cv.groups.ids
    for repeat in range(cv.repeats):
        tests = [split.test for fold, split in cv.splits.items() if fold.repeat == repeat]
        np.testing.assert_array_equal(np.sort(np.concatenate(tests)), everyone)
    for each in cv.training_sets(nested=True).values():
        inner = each.inner_tests()
        np.testing.assert_array_equal(np.sort(np.concatenate([*inner, each.held_out])), everyone)
        for test in (each.held_out, *inner):
            assert not set(person[test]) & set(np.delete(person, test))


def test_kfold_is_stratified_by_class_and_site_and_repeats_differ():
    cohort = simulate_cohort(61, regions=12, volumes=40, sites=3)
    cv = prepare(cohort.series, cohort.labels, folds=5, repeats=3).cv
    strata = cv.truth * 3 + cv.samples.sites
    counts = np.array(
        [np.bincount(strata[f.test], minlength=6) for f in list(cv.splits.values())[:5]]
    )
    assert np.ptp(counts, axis=0).max() <= 1
    assert len({fold.test.tobytes() for fold in cv.splits.values()}) == 15


def test_nested_leave_one_out_fits_each_pair_once():
    cv = prepare(COHORT.series, COHORT.labels, cv="loo").cv
    assert (
        len(list(Schedule(list(cv.training_sets(nested=True).values())).fits[0].each()))
        == 24 + 24 * 23 / 2
    )


@given(st.integers(0, 999))
def test_labels_move_between_people_in_a_site_or_within_a_person(seed):
    people, sites = np.arange(12).repeat(2), np.arange(2).repeat(12)
    truth = np.array([0, 0, 0, 0, 1, 1, 0, 1, 1, 0, 0, 0] + [1, 1] * 5 + [0, 0])
    shuffled = shuffle_labels(truth, people, sites, np.random.default_rng(seed)).reshape(12, 2)
    assert list(np.flatnonzero(shuffled[:, 0] != shuffled[:, 1])) == [3, 4]
    assert (shuffled[:6].sum(), shuffled[6:].sum()) == (4, 10)


@pytest.mark.parametrize("seed", range(5))
def test_a_target_that_drifts_within_people_still_moves_between_them(seed):
    random = np.random.default_rng(seed)
    people = random.permutation(np.arange(40).repeat([1, 2, 2, 3] * 10))
    age, sites = people + random.random(len(people)) / 2, people % 2
    shuffled = shuffle_labels(age, people, sites, random)
    donors = shuffled.astype(int)
    assert sorted(shuffled) == sorted(age)
    assert len(set(zip(people, donors, strict=True))) == 40
    assert (donors % 2 == sites).all() and (donors != people).mean() > 0.6


def test_missing_regions_drop_the_region_or_the_sample():
    series = [each.copy() for each in COHORT.series]
    for each in series[:3]:
        each[:, 0] = 0
    series[5][:, 1:6] = np.nan
    series[6][:, 1:3] = 7
    evaluation = run(series, COHORT.labels)
    results = evaluation.results
    assert results.summary["dropped_regions"] == ["1"]
    assert list(results.exclusions["participant_id"]) == [COHORT.labels["participant_id"][5]]
    assert "5 of 19 regions" in results.exclusions["reason"].item()
    assert list(evaluation.rows) == [row for row in range(24) if row != 5]
    assert list(results.quality["missing_regions"][:6]) == [0, 0, 0, 0, 0, 2]
    assert np.isnan(results.networks["pc"]["patient"][0, 1:]).all()
    assert np.isfinite(results.networks["pc"]["patient"][1:, 1:]).all()
    assert np.isfinite(results.predictions["score"]).all()


def kinds(study):
    return {notice.kind for notice in study.cohort.notices}


def test_default_folds_shrink_and_default_windows_drop_with_a_notice():
    study = prepare(COHORT.series[:14], COHORT.labels[:14], methods=["dfcvar"])
    assert study.cv.inner.n_folds == COHORT.labels["group"][:14].value_counts().min()
    assert study.candidate_sets[-1].values["dfcvar.window"] == [50, 60, 70, 80, 90, 100, 110]
    assert {"fewer_folds", "smaller_grid"} <= kinds(study)


def test_inner_folds_that_nothing_needs_are_pointed_out():
    assert "unused_option" in kinds(prepare(COHORT.series, COHORT.labels, inner_cv="loo"))
    searching = prepare(COHORT.series, COHORT.labels, inner_cv="loo", methods="sr")
    assert "unused_option" not in kinds(searching)


def test_all_skips_a_method_that_needs_modules():
    study = prepare(COHORT.series, COHORT.labels, methods="all")
    assert len(study.candidate_sets) == 18
    assert any("fbnmr" in notice.text for notice in study.cohort.notices)


def changed(column, rows, value):
    labels = COHORT.labels.astype({column: object})
    labels.loc[rows, column] = value
    return labels


PATIENTS = COHORT.labels.index[COHORT.labels["group"] == "patient"]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (changed("group", PATIENTS, "control"), {}, "of one class"),
        (changed("group", PATIENTS[2:], "control"), {}, "'patient' has only 2 people"),
        (changed("participant_id", 3, None), {}, "Row 4 .* no 'participant_id'"),
        (COHORT.labels, {"folds": 13}, "too few for --folds 13"),
        (COHORT.labels.drop(columns="site"), {"cv": "site"}, "--site-column"),
        (changed("site", 0, "n/a"), {"cv": "site"}, "sub-001 has none"),
        (changed("site", PATIENTS, "clinic"), {"cv": "site"}, "no one of class 'patient'"),
        (changed("participant_id", slice(0, 12), "sub-x"), {"cv": "site"}, "several sites"),
        (
            COHORT.labels.assign(family_id=COHORT.labels.groupby("site").cumcount()),
            {"cv": "site", "target": "age", "regress": True},
            "site 'site1' leaves no one to train on",
        ),
        (changed("site", 0, "tiny"), {"harmonize": "combat"}, "'tiny' has too few people"),
        (changed("age", 2, "89+"), {"covariates": ["age"]}, "Row 3 .*'89.' is not a number"),
        (COHORT.labels, {"regress": True}, "is not a number"),
        (COHORT.labels[:5], {}, "24 samples but 5 rows"),
        (COHORT.labels, {"methods": "fbnmr"}, "fbnmr cannot run"),
        (COHORT.labels, {"methods": "dfcvar", "params": {"dfcvar.window": [50, 125]}}, "125"),
    ],
)
def test_a_cohort_that_cannot_be_analysed_is_refused(labels, options, message):
    with pytest.raises(DataError, match=message):
        prepare(COHORT.series, labels, **options)


def test_identical_series_under_two_names_are_refused():
    with pytest.raises(DataError, match="sub-002 and sub-024 hold identical"):
        prepare([*COHORT.series[:-1], COHORT.series[1].copy()], COHORT.labels)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["sgrr"]}, "Did you mean 'sgr'"),
        ({"methods": ["sr"], "params": {"sr.lamda": [0.1]}}, "Did you mean 'sr.lambda'"),
        ({"methods": ["sr"], "params": {"sr.lambda": [2]}}, "above 0 and at most 1"),
        ({"params": {"sr.lambda": [0.1]}}, "does not use sr"),
        ({"cv": "site", "harmonize": "combat"}, "cannot serve a site"),
        ({"regress": True, "classifier": "bayes"}, "Choose from: auto, dense, svm, ridge"),
        ({"classifier": "auto", "select": "ttest"}, "runs alone"),
        ({"classifier": ["dense", "svm"]}, "runs alone"),
        ({"prevalence": 10}, "between 0 and 1"),
        ({"prevalence": 0.1}, "needs probabilities"),
        ({"permutations": 10**6}, "from 0 to 100,000"),
        ({"covariates": ["group"]}, "is the target"),
        ({"positive_class": "sick"}, "from: control, patient"),
        ({"methods": "sgr", "params": {"svm.C": range(1, 30)}}, "2,900 candidates"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        prepare(COHORT.series, COHORT.labels, **options)


def test_a_job_too_large_for_memory_is_refused_with_the_estimate():
    cohort = simulate_cohort(8, regions=400)
    analysis = Analysis(methods=["dhofc"], positive_class="patient")
    with pytest.raises(UsageError, match=r"dhofc .* 400 regions needs about \d+\.\d GB"):
        evaluate(cohort.series, cohort.labels, analysis, memory=16e9)


def test_too_many_samples_or_too_little_memory_is_refused_before_any_network(monkeypatch):
    monkeypatch.setattr("bids_app.evaluation.cohort.scans.Scans.fingerprints", None)
    cohort, analysis = simulate_cohort(30, regions=12), Analysis(positive_class="patient")
    with pytest.raises(UsageError, match="GB of memory"):
        evaluate(cohort.series, cohort.labels, analysis, memory=1e8)
    with pytest.raises(DataError, match="30,030 samples; the limit is 30,000"):
        evaluate(cohort.series[:1] * 30_030, people(["patient", "control"] * 15_015), analysis)
