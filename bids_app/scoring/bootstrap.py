"""The bootstrap over units: participants, or groups of them that are not independent.

A statistic is computed under every column of `resample` at once. So the last axis of its values
holds the estimate from the observed data, followed by its value in each draw.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats, Indices
from bids_app.scoring.ratios import ratio

RESAMPLES = 2_000
TAIL = 0.025  # on each side of a 95% interval
# Resampling predictions misses that the training sets vary too, and that folds share them.
WIDENING = 2**0.5


def units_of(predictions: pd.DataFrame) -> Indices:
    """Each row's unit, numbered from 0: its group where all are known, else its participant."""
    has_groups = "unit" in predictions and predictions["unit"].notna().all()
    return pd.factorize(predictions["unit" if has_groups else "participant_id"], sort=True)[0]


@lru_cache(maxsize=1)  # Every table of scores takes the same draws, and none changes them.
def resample(n_units: int, seed: int, n_draws: int = RESAMPLES) -> Floats:
    """Units x (1 + n_draws): a column of ones, then how often each draw took each unit."""
    chances = np.full(n_units, 1 / n_units)
    draws = np.ones((n_units, 1 + n_draws), np.float32)
    draws[:, 1:] = np.random.default_rng(seed).multinomial(n_units, chances, n_draws).T
    return draws


def same_in_every_repeat(units: Sequence[Indices]) -> bool:
    return all(np.array_equal(repeat, units[0]) for repeat in units[1:])


def mean_over_repeats(values: Sequence[Floats], units: Sequence[Indices]) -> Floats:
    """A statistic's mean over the repeats in which the observed data define it.

    `values` and `units` have an item for each repeat. Where all repeats test the same units, a draw
    that leaves one of them undefined is NaN. Where they test different units, nearly every draw may
    do that to some repeat, so a draw is averaged over the repeats that it leaves defined.
    """
    stacked = np.array(values)
    defined = ~np.isnan(stacked)
    counted = defined[..., :1]
    if not same_in_every_repeat(units):
        counted = counted & defined
    return ratio(np.where(counted, stacked, 0).sum(axis=0), counted.sum(axis=0))


def interval(values: Floats, widening: float = WIDENING) -> tuple[Floats, Floats]:
    """The widened percentile interval, which always holds the estimate.

    `values` belongs to one statistic, or has a row for each point of a curve. Draws with a NaN are
    left out.
    """
    estimate = values[..., 0]
    resampled = values[..., 1:]
    defined = ~np.isnan(np.atleast_2d(resampled)).any(axis=0)
    if not defined.any():
        return np.full_like(estimate, np.nan), np.full_like(estimate, np.nan)
    percentiles = np.quantile(resampled[..., defined], [TAIL, 1 - TAIL], axis=-1)
    low, high = estimate + widening * (percentiles - estimate)
    return np.minimum(low, estimate), np.maximum(high, estimate)
