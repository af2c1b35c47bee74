"""Smaller training sets for the same test folds, from which a learning curve is drawn."""

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.random import Generator

from bids_app.errors import DataError, UserError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.splitting import checks
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import LabelledSamples, Split, Splits
from bids_app.records.arrays import Floats, Indices

SHARES = (0.2, 0.35, 0.5, 0.75)  # of each training set
MOST_REPEATS = 5  # each size costs nearly as much as the analysis, so later repeats are left out

Subsets = dict[float, Splits]  # by share


def plan_subsets(cv: CrossValidation, cohort: Cohort, analysis: Analysis) -> Subsets:
    """The splits at each share that leaves enough people to train on."""
    subsets = {
        share: splits
        for share, splits in _nested_subsets(cv).items()
        if _can_train(replace(cv, splits=splits, final_rows=None), cohort, analysis)
    }
    if not subsets:
        raise DataError(
            f"There are too few people for --learning-curve: even {SHARES[-1]:.0%} of a training "
            "set would be too small to train on. Leave it out.",
            kind="too_few",
            option="learning_curve",
        )
    return subsets


def _nested_subsets(cv: CrossValidation) -> Subsets:
    """A fold's subset holds those of all smaller shares."""
    subsets: Subsets = {share: {} for share in SHARES}
    for fold, (train, test) in cv.splits.items():
        if fold.repeat < MOST_REPEATS:
            joins_at = _joining_shares(
                cv.samples, train, np.random.default_rng([cv.seed, *fold, 2])
            )
            for share, splits in subsets.items():
                splits[fold] = Split(train[joins_at <= share], test)
    return subsets


def _joining_shares(samples: LabelledSamples, rows: Indices, random: Generator) -> Floats:
    """The share at which each row joins. Units join whole; classes and sites stay in proportion."""
    _, first, unit = np.unique(samples.units[rows], return_index=True, return_inverse=True)
    classes_held = np.zeros(len(first), np.int64)  # a bit for each class that a unit has
    np.bitwise_or.at(classes_held, unit, 1 << samples.strata[rows])
    units = pd.DataFrame({"classes": classes_held, "site": samples.sites[rows][first]})
    units = units.iloc[random.permutation(len(units))]
    # Every site gives one unit before any gives a second, since ComBat needs them all.
    by_site = units.groupby(["classes", "site"])["site"]
    units["turn"] = by_site.cumcount() / by_site.transform("size")
    by_class = units.groupby("classes")["turn"]
    shares = (by_class.rank(method="first") - 0.5) / by_class.transform("size")
    return shares.sort_index().to_numpy(float)[unit]


def _can_train(cv: CrossValidation, cohort: Cohort, analysis: Analysis) -> bool:
    for train, _ in cv.splits.values():
        if not len(train) or cv.samples.smallest_class(train) < checks.FEWEST_PEOPLE:
            return False
    try:
        checks.check_every_class_trains(cv, cohort, in_inner_folds=True)
        if analysis.harmonize:
            checks.check_every_site_trains(cv, cohort, in_inner_folds=analysis.is_pipeline)
    except UserError:
        return False
    return True
