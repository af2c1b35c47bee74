"""Refuses splits on which a model could not be trained, before any long work."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import CUSTOM, TEST_SET
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import LabelledSamples, Splits
from bids_app.records.arrays import Indices

FEWEST_PEOPLE = 3  # in a class: one to test, one to validate, one to learn from


def checked_test_set(
    cohort: Cohort, samples: LabelledSamples, test: Indices, analysis: Analysis
) -> Indices:
    """The rows that train, once both sides are known to have every class."""
    option = f"--test-set '{analysis.test_set}'"
    if len(test) in (0, len(samples)):
        lack = "no one to train on" if len(test) else "no one to test"
        raise UsageError(f"{option} leaves {lack}.", option="test_set")
    train = samples.holding_out(test).train
    if not len(train):
        raise DataError(
            f"{option} leaves no one to train on: every other scan is of a tested person or a "
            "relative. Choose a split between people.",
            option="test_set",
        )
    for side, rows in {"test": test, "training": train}.items():
        for absent in samples.absent_classes(rows):
            raise DataError(
                f"{option} leaves no one of class '{_class_name(cohort, absent)}' in the {side} "
                "set. Choose another split, or leave that class out with --classes.",
                option="test_set",
            )
    return train


def check_class_sizes(
    cv: CrossValidation, cohort: Cohort, train: Indices, analysis: Analysis
) -> None:
    def smallest_class(units: Indices) -> tuple[int, str]:
        """Its number of these units, and the start of a sentence that says so."""
        counts = pd.Series(units[train]).groupby(cv.samples.strata[train]).nunique()
        subject = "the cohort"
        if cohort.classes:
            subject = f"class '{_class_name(cohort, counts.index[int(counts.argmin())])}'"
        if cv.kind == TEST_SET:
            subject = f"outside --test-set, {subject}"
        return int(counts.min()), f"{subject[0].upper()}{subject[1:]} has only {counts.min()}"

    # A relation that is merely suspected must not stop a number of folds that the user typed.
    people = cv.groups.ids if analysis.protocol.keeps_people_together else cv.samples.units
    count, has_only = smallest_class(people)
    if count < FEWEST_PEOPLE:
        noun = "person" if count == 1 else "people"
        raise DataError(
            f"{has_only} {noun}; cross-validation needs at least {FEWEST_PEOPLE}.", kind="too_few"
        )
    if (analysis.folds or 0) > count and "kfold" in (cv.kind, cv.inner.kind):
        raise DataError(
            f"{has_only} people, too few for --folds {analysis.folds}. "
            f"Use --folds {count} or fewer, or --cv loo.",
            option="folds",
        )
    count, has_only = smallest_class(cv.samples.units)
    if count < FEWEST_PEOPLE:
        raise DataError(
            f"{has_only} independent groups, once the same person's scans and relatives are kept "
            f"together; cross-validation needs at least {FEWEST_PEOPLE}. Check --group-column, "
            "and whether IDs that differ only in a run or visit are one person's.",
            kind="too_few",
            option="group_column",
        )


def check_comparable(cv: CrossValidation, target: str) -> None:
    """Enough people must be alike in the confounds, among those who train and those tested."""
    assert cv.final_rows is not None
    where = " outside the test set" if cv.kind == TEST_SET else ""
    cv.matching.check(cv.truth, cv.final_rows, target, where)
    if cv.splits and not np.array_equal(cv.tested, cv.final_rows):
        cv.matching.check(cv.truth, cv.tested, target, " among those who are tested")


def check_sites(cohort: Cohort, analysis: Analysis) -> None:
    """Whether sites can be left out in turn."""
    people, sites = cohort.labels["participant_id"], cohort.labels["site"]
    if len(cohort.site_names) < 2:
        raise DataError(
            "Leaving a site out needs two sites or more. Name them with --site-column.",
            option="site_column",
        )
    lacking = people[sites.isna()]
    if len(lacking):
        raise DataError(
            f"Leaving a site out needs everyone's site, and {lacking.iloc[0]} has none.",
            option="site_column",
            people=lacking,
        )
    travelled = people[sites.groupby(people).transform("nunique") > 1]
    if len(travelled) and analysis.cv == "site" and analysis.protocol.keeps_people_together:
        raise DataError(
            f"{travelled.iloc[0]} was scanned at several sites, so leaving a site out would train "
            "on a tested person. Keep one site for each person.",
            option="cv",
            people=travelled.unique(),
        )


def check_someone_trains(cohort: Cohort, splits: Splits) -> None:
    for train, test in splits.values():
        if not len(train):
            sites = cohort.labels["site"].iloc[test].dropna().unique()
            what = f"site '{sites[0]}'" if len(sites) == 1 else "a test set"
            raise DataError(
                f"Leaving out {what} leaves no one to train on: everyone else is in a group with "
                "someone there. Check --group-column, or use k-fold.",
                option="group_column",
            )


def check_every_class_trains(cv: CrossValidation, cohort: Cohort, *, in_inner_folds: bool) -> None:
    """Inner folds need every class only if they choose a candidate."""
    # With three people in each class, leaving two out is always safe.
    in_inner_folds &= not cv.kind == cv.inner.kind == "loo"
    option = {TEST_SET: "--test-set", CUSTOM: "these splits"}.get(cv.kind, f"--cv {cv.kind}")
    for rows in _training_rows(cv, in_inner_folds):
        for absent in cv.samples.absent_classes(rows):
            raise DataError(
                f"With {option}, a fold has no one of class '{_class_name(cohort, absent)}' to "
                "learn from. Use other folds, or leave that class out with --classes.",
                option="cv",
            )


def check_every_site_trains(cv: CrossValidation, cohort: Cohort, *, in_inner_folds: bool) -> None:
    """ComBat can adjust only the sites that it was fitted on."""
    sites = cv.samples.sites
    if cv.kind == TEST_SET:
        for unseen in np.setdiff1d(sites, sites[cv.final_rows]):
            raise DataError(
                f"--harmonize cannot adjust site '{cohort.site_names[unseen]}', which is only in "
                "the test set. Drop it, or choose another --test-set.",
                option="harmonize",
            )
    for rows in _training_rows(cv, in_inner_folds):
        for unseen in np.setdiff1d(sites, sites[rows]):
            raise DataError(
                f"Site '{cohort.site_names[unseen]}' has too few people for ComBat: a fold has "
                "none of them to learn from. Leave that site out, or drop --harmonize.",
                option="harmonize",
            )


def _training_rows(cv: CrossValidation, with_inner_folds: bool) -> Iterator[Indices]:
    for training in cv.training_sets(with_inner_folds).values():
        yield training.rows
        for test in training.inner_tests():
            yield np.setdiff1d(training.rows, test)


def _class_name(cohort: Cohort, index: int) -> str:
    assert cohort.classes
    return cohort.classes[index]
