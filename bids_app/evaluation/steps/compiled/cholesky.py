"""An upper Cholesky factor R that gains and loses one variable at a time.

R is the top left `size` x `size` corner of `factor`. Indices are unsigned, which spares numba's
check for negative ones and lets the loops vectorise.
"""

import numpy as np

from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats

ONE = np.uint64(1)
# This share is added to the diagonal, so that linearly dependent variables can still be solved for.
# Their step is then long, and ends at the first bound. The test of optimality does not use it.
JITTER = 1e-11


@kernel
def solve_forward(factor: Floats, size: int, values: Floats) -> None:
    """Replace `values` with R'^-1 `values`."""
    for row in range(np.uint64(size)):
        solved = values[row] = values[row] / factor[row, row]
        for column in range(np.uint64(row) + ONE, np.uint64(size)):
            values[column] -= solved * factor[row, column]


@kernel
def solve_backward(factor: Floats, size: int, values: Floats) -> None:
    """Replace `values` with R^-1 `values`."""
    for n_solved in range(size):
        row = np.uint64(size - 1 - n_solved)
        known = 0.0
        for column in range(row + ONE, np.uint64(size)):
            known += factor[row, column] * values[column]
        values[row] = (values[row] - known) / factor[row, row]


@kernel
def append(factor: Floats, size: int, products: Floats) -> None:
    """Add a variable, given its products with the `size` others and then with itself."""
    solve_forward(factor, size, products)
    pivot = (1 + JITTER) * products[size]
    for row in range(np.uint64(size)):
        factor[row, size] = products[row]
        pivot -= products[row] ** 2
    factor[size, size] = np.sqrt(max(pivot, JITTER * products[size]))


@kernel
def remove(factor: Floats, size: int, position: int, solved: Floats) -> None:
    """Drop a variable's column, and make R triangular again by Givens rotations.

    Each row of `solved` is a result of `solve_forward`, and is rotated so that it stays one.
    """
    last = np.uint64(size - 1)
    for row in range(size):
        for column in range(np.uint64(max(position, row - 1)), last):
            factor[row, column] = factor[row, column + ONE]
    for row in range(np.uint64(position), last):
        below = np.uint64(row) + ONE
        length = np.sqrt(factor[row, row] ** 2 + factor[below, row] ** 2)
        cosine, sine = factor[row, row] / length, factor[below, row] / length
        for column in range(np.uint64(row), last):
            upper, lower = factor[row, column], factor[below, column]
            factor[row, column] = cosine * upper + sine * lower
            factor[below, column] = cosine * lower - sine * upper
        for vector in range(len(solved)):
            upper, lower = solved[vector, row], solved[vector, below]
            solved[vector, row] = cosine * upper + sine * lower
            solved[vector, below] = cosine * lower - sine * upper
