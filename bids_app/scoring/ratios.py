"""Division for metrics, which are undefined where there is nothing to count."""

import numpy as np

from bids_app.records.arrays import AnyArray, Floats


def ratio(part: AnyArray, whole: AnyArray) -> Floats:
    """NaN, with no warning, where `whole` is 0."""
    return np.asarray(part / np.where(whole > 0, whole, np.nan))
