"""Samples that are not independent stay on one side of every split."""

import numpy as np
import pandas as pd
import pytest

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.cohort import names
from tests.evaluation.cohorts import auc, brain, default_run, repeated, scan, strangers
from tests.evaluation.studies import people, prepare


def folds_of(data, labels, **options):
    return prepare(data, labels, defaults=True, **options).cv


def assert_together(cv, who):
    for each in cv.training_sets(nested=True).values():
        assert not set(who[each.rows]) & set(who[each.held_out][each.tested])
        assert (pd.Series(each.inner_fold).groupby(who[each.rows]).nunique() == 1).all()


@pytest.mark.parametrize(("count", "each"), [(30, 2), (20, 3), (16, 4), (10, 10), (8, 2)])
@pytest.mark.parametrize("kind", ["kfold", "loo", "site"])
def test_repeat_scans_are_found_by_their_networks(count, each, kind):
    scans, labels, who = repeated(count, each)
    if kind == "site":  # drawn for each scan, so that people span sites
        labels["site"] = (
            np.arange(len(who)) % 4 if each < 10 else who // 2 + np.eye(100, dtype=int)[0]
        )
    assert_together(folds_of(scans, labels, cv=kind), who)


@pytest.mark.parametrize("kind", ["kfold", "site"])
def test_undeclared_relatives_score_at_chance(kind):
    scans, labels, who = repeated(40, 3, spread=0.1)
    labels["site"] = np.arange(len(who)) % 4
    results = default_run(scans, labels, cv=kind, permutations=3)
    assert auc(results) < 0.7
    assert results.summary["groups"]["by_data"] == len(who)
    assert results.summary["n_participants"] == len(who)  # likeness alone makes no one person
    assert "one side of every split" in " ".join(results.summary["notices"])
    assert auc(default_run(scans, labels, as_published=True, select="none")) > 0.85


def test_ready_made_networks_are_recognised_too():
    scans, labels, who = repeated(20, 2)
    for form in np.corrcoef, np.cov:
        assert_together(folds_of([form(x.T) for x in scans], labels, methods="matrices"), who)


def test_intervals_resample_whole_groups():
    scans, labels, who = repeated(16, 4)
    found = default_run(scans, labels).metrics
    declared = default_run(scans, labels.assign(participant_id=who)).metrics
    widths = [(m["auc_high"] - m["auc_low"]).mean() for m in (found, declared)]
    assert widths[0] == pytest.approx(widths[1], rel=0.2)


def test_a_family_trades_its_labels_whole_and_each_member_keeps_one():
    scans, labels = strangers(48)
    family, person = np.arange(48) // 4, np.arange(48) // 2
    sick = np.where(family < 8, family % 2, person % 2)
    labels = people(np.where(sick, "patient", "control"), family_id=family)
    cv = folds_of(scans, labels.assign(participant_id=person))
    for number in range(1, 6):
        truth = pd.Series(cv.shuffled_truth(number))
        assert (truth.groupby(person).nunique() == 1).all()
        assert (truth.groupby(family).nunique() == 1).sum() == 8


@pytest.mark.parametrize("column", ["family_id", "household"])
def test_a_column_ties_people_who_look_nothing_alike(column):
    scans, labels = strangers(40)
    labels[column] = [f"F{row // 4}" if row < 32 else "n/a" for row in range(40)]
    cv = folds_of(scans, labels, group_column=None if column == "family_id" else column)
    assert_together(cv, np.r_[np.arange(32) // 4, 10:18])
    assert (cv.groups.summary()["count"], cv.groups.summary()["column"]) == (16, column)


def test_too_few_families_are_refused():
    scans, labels = strangers(20)
    with pytest.raises(DataError, match="only 2 independent groups"):
        folds_of(scans, labels.assign(family_id=np.arange(20) // 10 + 1))
    with pytest.raises(UsageError, match="no column 'kin'"):
        folds_of(scans, labels, group_column="kin")


@pytest.mark.parametrize(
    "spelt",
    [
        ("P01_run1", "P01_run2"),
        ("P01", "P01_visit2"),
        ("sub-P01run1", "sub-P01run2"),
        ("pre_007", "post_007"),
        ("12_scanA", "12_scanB", "12-retest"),
    ],
)
def test_a_mark_of_repetition_ties_names(spelt):
    (found,) = names.repeats([*spelt, "P02_run1"])
    assert found.tolist() == list(range(len(spelt)))


@pytest.mark.parametrize(
    "pattern", ["sub-{1:02}{0}", "site{0}_{1:03}", "scan{1}{0}", "S{0}_scan{1}"]
)
def test_strangers_with_like_names_stay_apart(pattern):
    scans, labels = strangers(60)
    labels["participant_id"] = [pattern.format(row % 2, row // 2) for row in range(60)]
    assert folds_of(scans, labels).groups.summary() is None


@pytest.mark.parametrize("pattern", ["site{0}_rest_{1:03}", "S{0}scan{2}", "{0}-session-{1}-pre"])
@pytest.mark.parametrize("per_site", [6, 15, 30])
def test_a_number_after_a_mark_may_be_the_persons(pattern, per_site):
    scans, labels = strangers(90)
    spelt = [pattern.format(row // per_site, row, row % per_site) for row in range(90)]
    assert folds_of(scans, labels.assign(participant_id=spelt)).groups.summary() is None


def test_runs_stay_tied_where_another_mark_numbers_people():
    scans, labels = strangers(60)  # so that only the names can tie them
    spelt = [f"site{row // 10}_rest_{row // 2}_run{row % 2}" for row in range(60)]
    units = folds_of(scans, labels.assign(participant_id=spelt)).samples.units
    assert len(set(units)) == 30 and (units[::2] == units[1::2]).all()


@pytest.mark.parametrize(("count", "each", "spread"), [(6, 15, 0.3), (10, 6, 0.5)])
def test_many_repeat_scans_are_tied_even_if_faintly_alike(count, each, spread):
    scans, labels, who = repeated(count, each, spread=spread)
    labels["participant_id"] = [f"P{person}_scan_{row}" for row, person in enumerate(who)]
    assert_together(folds_of(scans, labels), who)


def test_a_stem_that_the_data_bear_out_ties_pairs_too_faint_to_find_one_by_one():
    scans, labels, who = repeated(40, 2, spread=0.5)
    assert len(set(folds_of(scans, labels).samples.units)) > 60
    second = pd.Series(who).duplicated()
    labels["participant_id"] = [
        f"{'EO' if b else 'EC'}{a}" for a, b in zip(who, second, strict=True)
    ]
    assert_together(folds_of(scans, labels), who)


def test_scans_are_one_person_only_if_name_and_network_agree():
    scans, labels, who = repeated(20, 2)
    run = pd.Series(who).duplicated() + 1
    labels["participant_id"] = [f"P{a}_run{b}" for a, b in zip(who, run, strict=True)]
    assert folds_of(scans, labels).groups.summary()["people"] == 20
    summary = folds_of(strangers(40)[0], labels).groups.summary()
    assert (summary["count"], summary["people"]) == (20, 40)


@pytest.mark.parametrize(("scanners", "declared"), [(3, False), (6, False), (6, True)])
def test_a_scanner_is_no_group_but_its_repeat_scans_are(scanners, declared):
    random, who = np.random.default_rng(0), np.r_[:90, :6]
    brains = [brain(random) for _ in range(90)]
    marks = random.normal(0, 0.4, (scanners, *brains[0].shape))
    scans = [scan(random, brains[k] + marks[k % scanners]) for k in who]
    labels = people(np.where(who // 6 % 2, "patient", "control"))
    cv = folds_of(scans, labels.assign(site=who % scanners) if declared else labels)
    assert_together(cv, who)
    assert np.bincount(cv.samples.units).max() <= 4


def test_a_small_class_that_looks_alike_still_runs_with_the_folds_that_were_typed():
    scans, labels = strangers(44)
    random = np.random.default_rng(5)
    shared = brain(random)
    scans[:4] = [scan(random, shared) for _ in range(4)]
    labels["group"] = ["patient"] * 4 + ["control"] * 40
    assert len(folds_of(scans, labels, folds=4, repeats=1).splits) == 4
    labels["group"] = ["patient"] * 10 + ["control"] * 34
    assert len(folds_of(scans, labels, folds=10, repeats=1).splits) == 10


def test_the_labels_play_no_part():
    scans, labels, _ = repeated(20, 3)
    shuffled = labels.assign(group=np.random.default_rng(0).permutation(labels["group"]))
    np.testing.assert_array_equal(
        folds_of(scans, labels).samples.units, folds_of(scans, shuffled).samples.units
    )


def test_declared_repeat_scans_do_not_loosen_the_search_for_others():
    scans, labels, who = repeated(60, 2, spread=0.2)
    assert folds_of(scans, labels.assign(participant_id=who)).groups.summary() is None
