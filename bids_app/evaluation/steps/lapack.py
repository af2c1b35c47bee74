"""A Cholesky inverse that threads can run side by side.

SciPy's Python wrappers of LAPACK hold the GIL. `ctypes` calls the same routines and releases it.
"""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

from bids_app.parallel import batches
from bids_app.records.arrays import Floats

ROWS_AT_ONCE = 64  # A transposed copy of so few stays in the cache.

# Both routines take pointers to: which triangle, the size, the matrix, its stride, and a status.
_Routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5)


def invert_in_place(matrix: Floats) -> None:
    """`matrix` is symmetric, positive definite, float64 and in C order."""
    assert matrix.dtype == np.float64
    assert matrix.flags.c_contiguous
    size = ctypes.byref(ctypes.c_int(len(matrix)))
    status = ctypes.c_int(0)
    for name in ("dpotrf", "dpotri"):
        routine = _Routine(get_cython_function_address("scipy.linalg.cython_lapack", name))
        routine(b"L", size, matrix.ctypes.data, size, ctypes.byref(status))
        if status.value:
            raise np.linalg.LinAlgError("The matrix is not positive definite.")

    # Fortran's lower triangle is our upper one, and LAPACK leaves the other as it was.
    for rows in batches(len(matrix), ROWS_AT_ONCE):
        corner = matrix[rows, rows]
        np.copyto(corner, corner.T, where=np.tri(len(corner), dtype=bool))
        matrix[rows.stop :, rows] = matrix[rows, rows.stop :].T
