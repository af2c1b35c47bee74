"""Division and weighing for metrics, which are undefined where there is nothing to count."""

import numpy as np

from bids_app.records.arrays import AnyArray, Floats


def ratio(part: AnyArray, whole: AnyArray) -> Floats:
    """NaN, with no warning, where `whole` is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def mean_where_defined(values: Floats, weights: Floats) -> Floats:
    """The weighted mean along the first axis, leaving out NaN."""
    defined_weights = np.where(np.isnan(values), 0, weights)
    return ratio(np.nansum(values * defined_weights, axis=0), defined_weights.sum(axis=0))


def effective_size(weights: Floats) -> float:
    """Kish's: how many equally weighted samples would give as precise a mean."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0
