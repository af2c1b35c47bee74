"""Kernel ridge regression in which one inverse for each penalty serves every fold and labelling.

Let P project out the intercept and the covariates, which are not penalised, and let

    G = P (P K P + penalty I)^-1 P.

Ridge regression of y on all samples has the dual coefficients d = G y. A fit that leaves out a set
of samples b needs no new inverse:

    its errors on b are   G[b, b]^-1 d[b],
    and its G is          G - G[:, b] G[b, b]^-1 G[b, :].

The second formula removes the samples that an outer fold holds out. The first then gives the
errors of each inner fold. The code works with penalty * G, whose eigenvalues lie between 0 and 1.
That multiplies the duals by the penalty, and leaves the errors as they are.
"""

from collections.abc import Sequence

import numpy as np

from bids_app.evaluation.steps.kernel import Kernel
from bids_app.evaluation.steps.ridge_problem import RidgePath, RidgeProblem
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

# G[b, b] is singular if b holds every sample of one level of a covariate. d[b] is zero in that
# direction, so adding this to the diagonal gives the same answer as the pseudo-inverse.
JITTER = 1e-11
SMALL_BLOCK = 64  # Up to this size, calling LAPACK takes longer than solving.


def closed_form(linear_kernel: Kernel, problems: Sequence[RidgeProblem]) -> list[RidgePath]:
    return [_path(linear_kernel.inverses(problem.penalties), problem) for problem in problems]


def _path(inverses: dict[float, Floats], problem: RidgeProblem) -> RidgePath:
    y = problem.y
    errors = np.zeros((len(problem.penalties), *y.shape))
    duals = np.empty_like(errors)
    held_out = problem.training.held_out
    for index, penalty in enumerate(problem.penalties):
        _leave_out(
            inverses[penalty], y, held_out, *problem.inner_folds, duals[index], errors[index]
        )
    duals /= np.array(problem.penalties)[:, None, None]
    covariate_errors = least_squares_errors(y, problem.training_basis, *problem.inner_folds)
    return RidgePath(covariate_errors - errors, duals)


@kernel
def least_squares_errors(y: Floats, basis: Floats, rows: Indices, starts: Indices) -> Floats:
    """The inner folds' errors of a regression on the orthonormal columns of `basis` alone."""
    errors = y.copy()
    _subtract(errors, np.dot(basis, np.dot(basis.T, y)))
    for fold in range(len(starts) - 1):
        left_out = rows[starts[fold] : starts[fold + 1]]
        fold_basis = _take_rows(basis, left_out)
        gram = np.eye(basis.shape[1])
        _subtract(gram, np.dot(fold_basis.T, fold_basis))
        slopes = _solve(gram, np.dot(fold_basis.T, _take_rows(errors, left_out)))
        _add_to_rows(errors, left_out, np.dot(fold_basis, slopes))
    return errors


@kernel
def _leave_out(
    g: Floats,
    y: Floats,
    held_out: Indices,
    rows: Indices,
    starts: Indices,
    duals: Floats,
    errors: Floats,
) -> None:
    """Fill in the training set's duals, and add the errors of its inner folds to `errors`."""
    # The training set's G is G - g_held_out' downdate.
    g_held_out = _take_rows(g, held_out)
    downdate = _solve(_block(g, held_out, held_out), g_held_out.copy())
    np.dot(g, y, duals)
    _subtract(duals, np.dot(g_held_out.T, np.dot(downdate, y)))
    for sample in held_out:
        duals[sample] = 0

    # Each inner fold b needs only its own block, G[b, b], of the training set's G.
    every_row = np.arange(len(held_out))
    for fold in range(len(starts) - 1):
        left_out = rows[starts[fold] : starts[fold + 1]]
        block = _block(g, left_out, left_out)
        left = _block(g_held_out, every_row, left_out)
        _subtract(block, np.dot(left.T, _block(downdate, every_row, left_out)))
        _add_to_rows(errors, left_out, _solve(block, _take_rows(duals, left_out)))


@kernel
def _solve(block: Floats, values: Floats) -> Floats:
    """`block`^-1 `values`, for a positive semi-definite block. Both may be overwritten."""
    size = len(block)
    for row in range(size):
        block[row, row] += JITTER
    if size > SMALL_BLOCK:
        return np.ascontiguousarray(np.linalg.solve(block, values))

    # Gaussian elimination needs no pivoting here. Only the upper triangle is read.
    for pivot in range(size):
        for row in range(pivot + 1, size):
            factor = block[pivot, row] / block[pivot, pivot]
            for column in range(size):
                block[row, column] -= factor * block[pivot, column]
            for column in range(values.shape[1]):
                values[row, column] -= factor * values[pivot, column]
    for row in range(size - 1, -1, -1):
        for solved in range(row + 1, size):
            factor = block[row, solved]
            for column in range(values.shape[1]):
                values[row, column] -= factor * values[solved, column]
        for column in range(values.shape[1]):
            values[row, column] /= block[row, row]
    return values


# These stand for NumPy's expressions, which take numba far longer to compile.


@kernel
def _subtract(matrix: Floats, values: Floats) -> None:
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            matrix[i, j] -= values[i, j]


@kernel
def _block(matrix: Floats, rows: Indices, columns: Indices) -> Floats:
    block = np.empty((len(rows), len(columns)))
    for i in range(len(rows)):
        for j in range(len(columns)):
            block[i, j] = matrix[np.uint64(rows[i]), np.uint64(columns[j])]
    return block


@kernel
def _take_rows(matrix: Floats, rows: Indices) -> Floats:
    taken = np.empty((len(rows), matrix.shape[1]))
    for i in range(len(rows)):
        for j in range(matrix.shape[1]):
            taken[i, j] = matrix[rows[i], j]
    return taken


@kernel
def _add_to_rows(matrix: Floats, rows: Indices, values: Floats) -> None:
    for i in range(len(rows)):
        for j in range(matrix.shape[1]):
            matrix[rows[i], j] += values[i, j]
