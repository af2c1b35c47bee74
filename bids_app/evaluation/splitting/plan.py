"""Draws the splits that an analysis asks for, and refuses those that cannot be trusted."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from bids_app.errors import UsageError, listed
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import CUSTOM, DEFAULT_FOLDS, TEST_SET
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.splitting import checks, splitters
from bids_app.evaluation.splitting.checks import FEWEST_PEOPLE
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.inner import InnerFolds
from bids_app.evaluation.splitting.repeats import default_repeats
from bids_app.evaluation.splitting.splits import LabelledSamples, Split, Splits
from bids_app.evaluation.splitting.splitters import Splitter
from bids_app.formats.conditions import Condition
from bids_app.records.arrays import Indices
from bids_app.records.notice import Notice


def plan_training(cohort: Cohort, analysis: Analysis) -> CrossValidation:
    """For a model alone: who trains it, and their inner folds. There are no outer splits."""
    everyone = np.arange(len(cohort))
    groups = cohort.groups
    samples = LabelledSamples(cohort.truth, len(cohort.classes or ()), groups.units, cohort.sites)
    if samples.smallest_class(everyone) < FEWEST_PEOPLE:  # a small class may just look alike
        groups = groups.without_likeness()
    units = groups.units if analysis.protocol.keeps_people_together else everyone
    samples = replace(samples, units=units)

    train: Indices = everyone
    if analysis.test_set:
        train = checks.checked_test_set(cohort, samples, _test_rows(cohort, analysis), analysis)
    if analysis.folds:
        n_folds = min(analysis.folds, len(set(units[train])))
    else:
        n_folds = min(DEFAULT_FOLDS, samples.smallest_class(train))
    cv = CrossValidation(
        kind=analysis.validation,
        samples=samples,
        groups=groups,
        matching=cohort.matching,
        splits={},
        final_rows=train,
        inner=InnerFolds(analysis.inner_validation, n_folds, analysis.random_seed),
        inner_threshold=analysis.inner_threshold,
        seed=analysis.random_seed,
    )
    checks.check_class_sizes(cv, cohort, train, analysis)
    if "site" in (analysis.cv, analysis.inner_cv):
        checks.check_sites(cohort, analysis)
    return cv


def plan_cross_validation(cohort: Cohort, analysis: Analysis) -> CrossValidation:
    cv = plan_training(cohort, analysis)
    splitter = _splitter(cohort, analysis, cv)
    splits = splitter(cv.samples)
    if cv.kind == CUSTOM:
        if analysis.protocol.keeps_people_together:
            _refuse_divided_people(cohort, cv.groups.people, splits)
        splitter = partial(_without_relatives, splitter=splitter)
        splits = splitter(cv.samples)
    checks.check_someone_trains(cohort, splits)
    # As published, even the inner folds of fixed outer splits are drawn again for each shuffle.
    redraws = _follows_labels(analysis) or not analysis.protocol.keeps_people_together
    kind = "loo" if cv.kind == CUSTOM and _leaves_one_out(cv.samples, splits) else cv.kind
    permuted_splits = splits
    if cv.kind == "kfold" and analysis.repeats is None:
        # The repeats that we chose only steady the headline. Without them the permutations' scores
        # vary a little more, which errs on the safe side.
        splitter = _splitter(cohort, replace(analysis, repeats=1), cv)
        permuted_splits = splitter(cv.samples)
    return replace(
        cv,
        kind=kind,
        splits=splits,
        redraw=splitter if redraws else None,
        unpermuted_folds=frozenset(splits.keys() - permuted_splits.keys()),
    )


def split_notices(cv: CrossValidation, analysis: Analysis, nested: bool) -> Iterator[Notice]:
    yield from cv.groups.notices()
    if analysis.validation == CUSTOM:
        if len(set(cv.samples.units)) < len(set(cv.groups.people)):
            text = "Scans that may be related to a split's test scans do not train its model."
            yield Notice("relatives_withheld", text)
    elif withheld := sum(len(cv.samples) - len(s.train) - len(s.test) for s in cv.splits.values()):
        who = "1 sample does" if withheld == 1 else f"{withheld:,} samples do"
        text = f"{who} not train the fold that tests others of their group."
        yield Notice("relatives_withheld", text)
    uses_kfold = "kfold" in (cv.kind, cv.inner.kind)
    if uses_kfold and analysis.folds is None and cv.inner.n_folds < DEFAULT_FOLDS:
        text = (
            f"There are too few people for {DEFAULT_FOLDS} folds, so {cv.inner.n_folds} are used."
        )
        yield Notice("fewer_folds", text)
    kinds = {cv.inner.kind_for(cv.samples, s.rows) for s in cv.training_sets(False).values()}
    if nested and kinds != {cv.inner.kind}:
        text = "Inner folds are k-fold where too few training sites could be left out."
        yield Notice("inner_kfold", text)
    if analysis.inner_cv and not nested:
        yield Notice("unused_option", "There is nothing to tune, so --inner-cv is not used.")


def _splitter(cohort: Cohort, analysis: Analysis, cv: CrossValidation) -> Splitter:
    if cv.kind == TEST_SET:
        return partial(splitters.single_test_set, test=_test_rows(cohort, analysis))
    if isinstance(analysis.cv, list):
        return partial(
            splitters.users_pairs, pairs=analysis.cv, rows=cohort.rows, n_given=cohort.n_given
        )
    if not isinstance(analysis.cv, str):
        assert hasattr(analysis.cv, "split")
        return partial(splitters.users_splitter, splitter=analysis.cv, seed=cv.seed)
    if cv.kind == "kfold":
        return partial(
            splitters.repeated_kfold,
            n_folds=cv.inner.n_folds,
            repeats=analysis.repeats or default_repeats(cv.samples, analysis),
            seed=cv.seed,
        )
    return splitters.leave_one_out if cv.kind == "loo" else splitters.leave_site_out


def _leaves_one_out(samples: LabelledSamples, splits: Splits) -> bool:
    """Such splits need wider intervals, and other folds for the baselines."""
    one_each = all(len(set(samples.units[split.test])) == 1 for split in splits.values())
    return one_each and len(splits) >= len(set(samples.units))


def _follows_labels(analysis: Analysis) -> bool:
    """Whether the splits may be stratified by class."""
    if analysis.regress:
        return False
    if analysis.validation == CUSTOM:
        return not isinstance(analysis.cv, list)
    return analysis.validation == "kfold"


def _test_rows(cohort: Cohort, analysis: Analysis) -> Indices:
    condition = Condition.parse(str(analysis.test_set), "--test-set")
    cells = [None if pd.isna(value) else value for value in cohort.column(condition.column)]
    return np.flatnonzero([bool(met) for met in condition.met_by(cells, ())])


def _refuse_divided_people(cohort: Cohort, people: Indices, splits: Splits) -> None:
    for train, test in splits.values():
        divided = test[np.isin(people[test], people[train])]
        if len(divided):
            names = sorted(set(cohort.labels["participant_id"].iloc[divided]))
            raise UsageError(
                f"cv puts scans of one person on both sides of a split ({listed(names, 3)}), so a "
                "model could score well by recognising them. Use a splitter that takes groups, "
                "such as StratifiedGroupKFold.",
                kind="divided_person",
                option="cv",
                people=names,
            )


def _without_relatives(samples: LabelledSamples, splitter: Splitter) -> Splits:
    """The user's splits, in which no relative of a test sample trains."""
    return {
        fold: Split(np.intersect1d(train, samples.holding_out(test).train), test)
        for fold, (train, test) in splitter(samples).items()
    }
