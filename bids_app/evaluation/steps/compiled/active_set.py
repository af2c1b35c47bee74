"""One exact solver for the lasso, the elastic net, and the duals of the SVM and SVR.

    minimise    1/2 ||V'x||^2 - c'x + l1 ||x||_1 + 1/2 l2 ||x||^2
    subject to  low <= x <= high,  and optionally sum(x) = 0

A variable is either *fixed*, usually at a bound or at zero, or *free* on one side of zero. Each
round frees the fixed variables that most violate the optimality conditions, then takes Newton
steps in the free ones. The answer is the optimum up to rounding, so a warm start cannot change a
prediction.
"""

from typing import NamedTuple

import numpy as np

from bids_app.evaluation.steps.compiled import cholesky
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices

TOLERANCE = 1e-10  # on the gradient, relative to the largest entry of c
MAX_FREED_AT_ONCE = 32


class Problem(NamedTuple):
    vectors: Floats  # V: a float32 row for each variable
    linear: Floats  # c
    l1: float
    l2: float
    low: Floats
    high: Floats
    sums_to_zero: bool
    # A variable that satisfies its condition by more than this is ignored until the final check.
    watch_margin: float


class _FreeSet(NamedTuple):
    """The free variables. Their number, `n_free`, is passed alongside, as a tuple cannot change."""

    members: Indices
    sign: Floats  # of every variable: +1 or -1 if it is free, and 0 if it is fixed
    factor: Floats  # the Cholesky factor of the members' Gram matrix
    scratch: Floats  # three rows of working space, with an entry for each member
    vector: Floats  # working space for one row of V


@kernel
def minimise(problem: Problem, x: Floats, gradient: Floats, max_free: int) -> bool:
    """Move `x` to the optimum in place, and return whether it got there.

    `gradient` receives the gradient of the objective without its L1 term. `max_free` bounds the
    number of free variables at the optimum. Without an L2 penalty, the length of a row of V does.
    """
    n_variables, vector_length = problem.vectors.shape
    capacity = min(n_variables, max_free + 1 + MAX_FREED_AT_ONCE)
    free = _FreeSet(
        np.empty(capacity, np.int64),
        np.zeros(n_variables),
        np.empty((capacity, capacity)),
        np.empty((3, capacity)),
        np.empty(vector_length),
    )
    _make_feasible(problem, x)
    n_free = int(0.0)  # With a literal 0, numba would compile each function that receives it twice.
    largest_linear = 1e-300
    for i in range(n_variables):
        largest_linear = max(largest_linear, abs(problem.linear[i]))
        if x[i] != 0 and problem.low[i] < x[i] < problem.high[i] and n_free <= max_free:
            n_free = _free_variable(problem, free, n_free, i, np.sign(x[i]))
    tolerance = TOLERANCE * largest_linear

    watched = np.arange(n_variables)
    n_watched = n_variables
    violations = np.empty(n_variables)  # in the order of `watched`
    previous_x = np.zeros(n_variables)
    combination = np.zeros(vector_length)  # V' previous_x
    max_freed = MAX_FREED_AT_ONCE
    for _ in range(100 + 20 * capacity + 2 * n_variables):
        if n_free == capacity < n_variables:
            if problem.l2:  # `max_free` was too small, and the caller must raise it.
                return False
            # The free set is full of duplicates. Fix them all where they stand, and start again.
            n_free = 0
            free.sign[:] = 0
        _update_gradient(problem, watched[:n_watched], x, previous_x, combination, gradient)
        multiplier, free_error = _multiplier(problem, free, n_free, x, gradient)

        # Measure the violations, and stop watching the variables that are far from having one.
        checked_all = n_watched == n_variables
        n_kept = 0
        for position in range(n_watched):
            i = watched[position]
            up, down = _descent_rates(problem, i, x[i], gradient[i] + multiplier)
            violations[n_kept] = 0 if free.sign[i] else max(up, down)
            watched[n_kept] = i
            n_kept += violations[n_kept] + problem.watch_margin + free_error > 0
        n_watched = n_kept

        # Free the worst violators.
        n_free_before = n_free
        n_to_free = min(4 + n_free // 4, max_freed, capacity - n_free) if n_watched else 0
        for _ in range(n_to_free):
            position = int(np.argmax(violations[:n_watched]))
            if violations[position] <= max(tolerance, 2 * free_error):
                break
            violations[position] = 0
            i = watched[position]
            up, down = _descent_rates(problem, i, x[i], gradient[i] + multiplier)
            sign = np.sign(x[i]) if x[i] else np.sign(up - down)
            n_free = _free_variable(problem, free, n_free, i, sign)

        # Once the watched variables are about optimal, check them all.
        if n_free == n_free_before and free_error <= 1e3 * tolerance:
            if checked_all and free_error <= tolerance:
                return True
            watched = np.arange(n_variables)
            n_watched = n_variables

        n_free_before = n_free
        n_free = _newton_steps(problem, free, n_free, x, gradient, multiplier)
        # Variables that are freed together can block each other for ever, but a single one cannot.
        # So if some were fixed again and nothing moved, free only one in the next round.
        max_freed = 1 if n_free < n_free_before else MAX_FREED_AT_ONCE
        for i in watched[:n_watched]:
            if x[i] != previous_x[i]:
                max_freed = MAX_FREED_AT_ONCE
                break
    return False


@kernel
def intercept(problem: Problem, x: Floats, gradient: Floats) -> float:
    """The multiplier of sum(x) = 0. As in LIBSVM, it is the middle of the optimal range."""
    lowest, highest = -np.inf, np.inf
    for i in range(len(x)):
        value = x[i]
        for corner in (problem.low[i], 0.0, problem.high[i]):
            if abs(value - corner) < 1e-11 * (problem.high[i] - problem.low[i]):
                value = corner
        up, down = _descent_rates(problem, i, value, gradient[i])
        lowest = max(lowest, up)
        highest = min(highest, -down)
    return (lowest + highest) / 2


@kernel
def _make_feasible(problem: Problem, x: Floats) -> None:
    """Clip a warm start to the bounds. If it must sum to zero, shrink the heavier side."""
    excess = 0.0
    for i in range(len(x)):
        x[i] = min(max(x[i], problem.low[i]), problem.high[i])
        excess += x[i]
    if problem.sums_to_zero:
        for i in range(len(x)):
            if x[i] * excess > 0:
                taken = x[i] if abs(x[i]) < abs(excess) else excess
                x[i] -= taken
                excess -= taken


@kernel
def _descent_rates(problem: Problem, i: int, value: float, slope: float) -> tuple[float, float]:
    """How fast the objective falls as variable i moves up, and down. A bound makes it -inf."""
    up = -slope - (problem.l1 if value >= 0 else -problem.l1)
    down = slope - (problem.l1 if value <= 0 else -problem.l1)
    up = up if value < problem.high[i] else -np.inf
    down = down if value > problem.low[i] else -np.inf
    return up, down


@kernel
def _update_gradient(
    problem: Problem,
    watched: Indices,
    x: Floats,
    previous_x: Floats,
    combination: Floats,
    gradient: Floats,
) -> None:
    """Bring `previous_x`, `combination` and the watched entries of `gradient` up to date."""
    vectors = problem.vectors
    for i in watched:
        if x[i] != previous_x[i]:
            change = x[i] - previous_x[i]
            previous_x[i] = x[i]
            for k in range(len(combination)):
                combination[k] += change * vectors[i, k]
    products = np.empty(len(watched))
    _row_products(vectors, watched, combination, products)
    for position, i in enumerate(watched):
        gradient[i] = products[position] - problem.linear[i] + problem.l2 * x[i]


@kernel
def _row_products(vectors: Floats, rows: Indices, other: Floats, out: Floats) -> None:
    """`vectors[rows] @ other`, four rows at a time so that they share each load of `other`."""
    last = len(rows) - 1
    for first in range(0, len(rows), 4):
        second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
        i, j, m, n = rows[first], rows[second], rows[third], rows[fourth]
        a = b = c = d = 0.0
        for k in range(len(other)):
            a += vectors[i, k] * other[k]
            b += vectors[j, k] * other[k]
            c += vectors[m, k] * other[k]
            d += vectors[n, k] * other[k]
        out[first], out[second], out[third], out[fourth] = a, b, c, d


@kernel
def _multiplier(
    problem: Problem, free: _FreeSet, n_free: int, x: Floats, gradient: Floats
) -> tuple[float, float]:
    """The multiplier of sum(x) = 0 that best suits the free variables, and their largest slope.

    That slope is 0 at the optimum. Without the constraint, the multiplier is 0.
    """
    if n_free == 0:
        multiplier = intercept(problem, x, gradient) if problem.sums_to_zero else 0.0
        return multiplier, 0.0
    lowest, highest = np.inf, -np.inf
    for i in free.members[:n_free]:
        slope = gradient[i] + problem.l1 * free.sign[i]
        lowest = min(lowest, slope)
        highest = max(highest, slope)
    multiplier = -(lowest + highest) / 2 if problem.sums_to_zero else 0.0
    return multiplier, max(highest + multiplier, -lowest - multiplier)


@kernel
def _free_variable(problem: Problem, free: _FreeSet, n_free: int, i: int, sign: float) -> int:
    """Add variable i to the free set, and return the set's new size."""
    free.members[n_free] = i
    free.sign[i] = sign
    vector = free.vector
    for k in range(len(vector)):
        vector[k] = problem.vectors[i, k]
    products = free.scratch[0]
    _row_products(problem.vectors, free.members[: n_free + 1], vector, products)
    if problem.sums_to_zero:
        # Adding 1 to the whole Gram matrix raises its rank, and changes no step that sums to zero.
        for position in range(n_free + 1):
            products[position] += 1
    products[n_free] += problem.l2
    cholesky.append(free.factor, n_free, products)
    return n_free + 1


@kernel
def _newton_steps(
    problem: Problem, free: _FreeSet, n_free: int, x: Floats, gradient: Floats, multiplier: float
) -> int:
    """Step to the free variables' optimum, fixing each one that meets a bound or zero on the way.

    Returns how many are still free.
    """
    members = free.members
    n_constraints = int(problem.sums_to_zero)
    step, slopes, ones = free.scratch[0], free.scratch[1], free.scratch[2]
    for position in range(n_free):
        i = members[position]
        slopes[position] = gradient[i] + problem.l1 * free.sign[i] + multiplier
        ones[position] = 1
    # From here on `slopes`, and `ones` if the constraint needs it, are kept multiplied by R'^-1.
    solved = free.scratch[1 : 2 + n_constraints]
    for row in range(len(solved)):
        cholesky.solve_forward(free.factor, n_free, solved[row])

    while n_free > n_constraints:
        # Project out the direction that would change sum(x), then finish solving for the step.
        overlap = 0.0
        squared_length = 1e-300
        if problem.sums_to_zero:
            for position in range(n_free):
                overlap += ones[position] * slopes[position]
                squared_length += ones[position] ** 2
        for position in range(n_free):
            slopes[position] -= overlap / squared_length * ones[position]
            step[position] = -slopes[position]
        cholesky.solve_backward(free.factor, n_free, step)

        # Take as much of the step as the first variable to meet its limit allows.
        fraction = 1.0
        blocked = -1
        blocked_at = 0.0
        for position in range(n_free):
            i = members[position]
            bound = problem.high[i] if step[position] > 0 else problem.low[i]
            limit = bound if step[position] * free.sign[i] > 0 else 0.0
            if abs(limit - x[i]) < fraction * abs(step[position]):
                fraction = abs((limit - x[i]) / step[position])
                blocked = position
                blocked_at = limit
        for position in range(n_free):
            x[members[position]] += fraction * step[position]
            slopes[position] *= 1 - fraction
        if blocked < 0:
            break

        x[members[blocked]] = blocked_at
        free.sign[members[blocked]] = 0
        cholesky.remove(free.factor, n_free, blocked, solved)
        n_free -= 1
        for position in range(blocked, n_free):
            members[position] = members[position + 1]
    return n_free
