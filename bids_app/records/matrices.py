"""Tells a ready-made network from a table of series, and puts it in the usual form."""

import numpy as np

from bids_app.records.arrays import Floats


def is_network(values: Floats) -> bool:
    """Whether a table is square, and symmetric or even along its diagonal, as no series is."""
    if len(values) != values.shape[1]:
        return False
    even = np.allclose(np.diagonal(values), values[0, 0], rtol=1e-6, atol=0, equal_nan=True)
    return even or np.allclose(values, values.T, rtol=1e-3, atol=0, equal_nan=True)


def symmetrised(matrix: Floats) -> Floats:
    """A symmetric copy with a zero diagonal. One triangle may stand for both."""
    values = matrix.copy()
    np.fill_diagonal(values, 0)  # Fisher's z is infinite there
    upper = np.triu(values)
    lower = np.tril(values)
    if not np.nan_to_num(upper).any():
        return lower + lower.T
    if not np.nan_to_num(lower).any():
        return upper + upper.T
    return (values + values.T) / 2
