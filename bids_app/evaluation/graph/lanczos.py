"""The leading eigenvector, by Lanczos's method. LAPACK is slower, and SciPy's holds the GIL."""

import numpy as np

from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats

TOLERANCE = 1e-11  # on the length of the eigenvector's residual
STEPS_PER_CHECK = 16
BISECTIONS = 52  # one for each bit of a float64's fraction


@kernel
def leading_eigenvector(matrix: Floats, start: Floats) -> Floats:
    """The eigenvector of the largest eigenvalue of a symmetric matrix.

    All eigenvalues must lie between -1 and 1. The search begins at `start[: len(matrix)]`.
    """
    n = len(matrix)
    basis = np.empty((n, n))  # orthonormal rows, in which the matrix is tridiagonal
    diagonal = np.empty(n)
    off_diagonal = np.empty(n)
    coordinates = np.empty(n)  # of the eigenvector, in that basis
    vector = np.empty(n)
    squared_length = 0.0
    for i in range(n):
        vector[i] = start[i]
        squared_length += start[i] ** 2
    for step in range(n):
        for i in range(n):
            basis[step, i] = vector[i] / np.sqrt(squared_length)
        for i in range(n):
            vector[i] = _dot(matrix[i], basis[step])
        # Orthogonalise against the last two basis vectors, and then against all to undo rounding.
        diagonal[step] = 0.0
        for first in (max(step - 1, 0), 0):
            for earlier in range(first, step + 1):
                overlap = _dot(vector, basis[earlier])
                if earlier == step:
                    diagonal[step] += overlap
                for i in range(n):
                    vector[i] -= overlap * basis[earlier, i]
        squared_length = _dot(vector, vector)
        off_diagonal[step] = np.sqrt(squared_length)
        exhausted = off_diagonal[step] < TOLERANCE or step == n - 1
        if exhausted or (step + 1) % STEPS_PER_CHECK == 0:
            _tridiagonal_eigenvector(diagonal, off_diagonal, coordinates[: step + 1])
            if off_diagonal[step] * abs(coordinates[step]) < TOLERANCE:
                break
    for i in range(n):
        vector[i] = 0
    for earlier in range(step + 1):
        for i in range(n):
            vector[i] += coordinates[earlier] * basis[earlier, i]
    return vector


@kernel
def _tridiagonal_eigenvector(diagonal: Floats, off_diagonal: Floats, out: Floats) -> None:
    """Fill `out` with the leading unit eigenvector of a tridiagonal matrix T of its size.

    The largest eigenvalue is the least shift for which all pivots of shift I - T are positive.
    Bisection finds that shift, and its pivots give the eigenvector.
    """
    last = len(out) - 1
    pivots = out
    low, high = -1.0, 1.0
    for bisection in range(BISECTIONS + 1):
        # The extra round leaves the pivots of a shift that is known to be large enough.
        shift = high if bisection == BISECTIONS else (low + high) / 2
        i = last
        pivots[i] = shift - diagonal[i]
        while i > 0 and pivots[i] > 0:
            i -= 1
            pivots[i] = shift - diagonal[i] - off_diagonal[i] ** 2 / pivots[i + 1]
        if pivots[i] > 0:
            high = shift
        else:
            low = shift
    out[0] = 1
    for i in range(last):
        out[i + 1] = out[i] * off_diagonal[i] / pivots[i + 1]
    length = np.sqrt(_dot(out, out))
    for i in range(len(out)):
        out[i] /= length


@kernel
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total
