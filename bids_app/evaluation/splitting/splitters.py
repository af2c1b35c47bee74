"""The ways to draw outer splits. Each is a function from the labelled samples to their splits."""

import warnings
from collections.abc import Callable, Iterable
from copy import deepcopy
from typing import Any

import numpy as np

from bids_app.errors import UsageError
from bids_app.evaluation.parts import SklearnSplitter, describe_part
from bids_app.evaluation.splitting.splits import Fold, LabelledSamples, Split, Splits, in_repeats
from bids_app.records import limits
from bids_app.records.arrays import Indices

Splitter = Callable[[LabelledSamples], Splits]


def repeated_kfold(samples: LabelledSamples, n_folds: int, repeats: int, seed: int) -> Splits:
    splits: Splits = {}
    for repeat in range(repeats):
        random = np.random.default_rng([seed, repeat])
        folds = samples.stratified_folds(np.arange(len(samples)), n_folds, random)
        splits |= samples.each_in_turn(folds, repeat)
    return splits


def leave_one_out(samples: LabelledSamples) -> Splits:
    return samples.each_in_turn(samples.units)


def leave_site_out(samples: LabelledSamples) -> Splits:
    return samples.each_in_turn(samples.sites)


def single_test_set(samples: LabelledSamples, test: Indices) -> Splits:
    return {Fold(0, 0): samples.holding_out(test)}


def users_splitter(samples: LabelledSamples, splitter: SklearnSplitter, seed: int) -> Splits:
    """A copy is used, and seeded if the user has not, so that it always draws alike."""
    splitter = deepcopy(splitter)
    if getattr(splitter, "random_state", 0) is None:
        vars(splitter)["random_state"] = seed
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")
        try:
            pairs = list(splitter.split(np.zeros((len(samples), 1)), samples.truth, samples.units))
        except ValueError as error:
            message = f"{describe_part(splitter)} cannot split these samples: {error}"
            raise UsageError(message, option="cv") from error
    return users_pairs(samples, pairs, np.arange(len(samples)), len(samples))


def users_pairs(
    samples: LabelledSamples, pairs: Iterable[tuple[Any, Any]], rows: Indices, n_given: int
) -> Splits:
    """The pairs count `n_given` rows, of which the samples are these `rows`."""
    splits = []
    for number, (train, test) in enumerate(pairs, 1):
        train, test = (np.flatnonzero(np.isin(rows, _indices(s, n_given))) for s in (train, test))
        if np.intersect1d(train, test).size or not train.size:
            fault = "tests a sample that it trains on" if train.size else "has no training sample"
            raise UsageError(f"Split {number} of cv {fault}.", option="cv")
        if test.size:  # exclusions may have emptied it
            splits.append(Split(train, test))
    if not 0 < len(splits) <= limits.MAX_SAMPLES:
        raise UsageError(
            f"cv must give from 1 to {limits.MAX_SAMPLES:,} splits that test someone, "
            f"not {len(splits):,}.",
            option="cv",
        )
    return in_repeats(splits)


def _indices(side: Any, count: int) -> Indices:
    """Rows as numbers, from numbers or a mask."""
    try:
        return np.arange(count)[np.asarray(side)] if len(side) else np.empty(0, int)
    except IndexError as error:
        message = f"The splits of cv do not fit {count} samples: {error}."
        raise UsageError(message, option="cv") from error
