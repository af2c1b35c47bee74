"""The dense model: kernel ridge regression on all features, tuned in each training set.

It exists beside `classify.Ridge` because it leaves the features unscaled, so that one kernel serves
every fold, penalty and labelling.

Where scores are matched, the ridge learns only what the confounds leave of the targets. A number
must still be predicted whole, so the confounds' part of it is fitted too, at the same penalty.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.steps.closed_form import closed_form, least_squares_errors
from bids_app.evaluation.steps.conjugate_gradients import conjugate_gradients
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, LinearScores
from bids_app.evaluation.steps.kernel import LARGE_COHORT, Kernel
from bids_app.evaluation.steps.ridge_problem import PENALTY_STEPS, RidgePath, RidgeProblem, on_grid
from bids_app.evaluation.steps.training import Schedule
from bids_app.parallel import Task, batches, run_tasks
from bids_app.records.arrays import Floats, Indices

# The inverses take about as long as iterating one fit for every so many samples.
SAMPLES_PER_ITERATED_FIT = 15
SETS_PER_TASK = 3

Solver = Callable[[Kernel, list[RidgeProblem]], list[RidgePath]]


class _TunedRidge(NamedTuple):
    """One training set's ridge at the best penalty. Arrays are samples x labellings x targets."""

    inner: Floats
    test: Floats
    duals: Floats  # of all samples; 0 for those held out
    best_penalty: Indices  # for each labelling, an index into PENALTY_STEPS


def dense(
    data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
) -> list[list[LinearScores]]:
    """For each training set and labelling, the ridge with the least inner squared error."""
    n_targets = labellings.shape[1]
    results = []
    for ridge in chain.from_iterable(
        run_tasks(_solve_and_tune, _tasks(data, schedule, labellings))
    ):
        by_labelling = []
        for k, best in enumerate(ridge.best_penalty.tolist()):
            inner, test, duals = ridge.inner[:, k], ridge.test[:, k], ridge.duals[:, k]
            from_confounds: Floats | float = 0
            if test.shape[1] > n_targets:
                from_confounds = test[:, 1:]
                inner = inner[:, :1]
                test = test.sum(axis=1, keepdims=True)
                duals = duals.sum(axis=1, keepdims=True)
            weights = partial(data.weighted_sums, duals.T)  # w = X' d
            chosen = {"dense.penalty": round(on_grid(PENALTY_STEPS[best]), 3)}
            by_labelling.append(LinearScores(inner, test, weights, chosen, from_confounds))
        results.append(by_labelling)
        advance(1 / len(schedule.sets))
    return results


def is_quicker_to_iterate(n_samples: int, n_fits: float) -> bool:
    """`n_fits` counts every target of every fit that shares one kernel."""
    return n_samples >= max(LARGE_COHORT, SAMPLES_PER_ITERATED_FIT * n_fits)


def _tasks(data: Dataset, schedule: Schedule, labellings: Floats) -> Iterator[Task]:
    """The arguments of `_solve_and_tune`, for a few training sets at a time."""
    kernel = data.kernel
    n_labellings, n_targets, n_samples = labellings.shape
    n_fits = len(schedule.sets) * (1 + schedule.sets[0].inner_folds().n_fits)
    iterates = is_quicker_to_iterate(n_samples, n_fits * n_labellings * n_targets)
    solver = conjugate_gradients if iterates else closed_form
    for batch in batches(len(schedule.sets), SETS_PER_TASK):
        problems = [
            RidgeProblem.of(kernel, training, _targets(data, labellings, training.rows))
            for training in schedule.sets[batch]
        ]
        if not iterates:  # The workers share out the inverses first, since all tasks need them.
            kernel.inverses(penalty for problem in problems for penalty in problem.penalties)
        yield solver, kernel, problems, n_labellings, n_targets


def _targets(data: Dataset, labellings: Floats, rows: Indices) -> Floats:
    """What the confounds leave of each target and then, for a number, their own part of it."""
    if data.confounds is None:
        return labellings
    unexplained = labellings.copy()
    unexplained[..., rows] = data.unexplained(labellings, rows)
    if data.regress:
        return np.concatenate([unexplained, labellings - unexplained], axis=1)
    return unexplained


def _solve_and_tune(
    solver: Solver, kernel: Kernel, problems: list[RidgeProblem], n_labellings: int, n_tuned: int
) -> list[_TunedRidge]:
    return [
        _tune_penalty(kernel, problem, path, n_labellings, n_tuned)
        for problem, path in zip(problems, solver(kernel, problems), strict=True)
    ]


def _tune_penalty(
    kernel: Kernel, problem: RidgeProblem, path: RidgePath, n_labellings: int, n_tuned: int
) -> _TunedRidge:
    """The penalty is chosen by the errors of each labelling's first `n_tuned` targets."""
    y = problem.y
    n_targets = y.shape[1] // n_labellings
    rows, held_out = problem.training.rows, problem.training.held_out

    # A score has no intercept, so it is compared with y less the mean of its inner fit.
    intercept = problem.training_basis[:, :1].copy()
    centred_y = least_squares_errors(y, intercept, *problem.inner_folds)
    squared_errors = np.square(centred_y - path.inner_scores).sum(axis=1)
    losses = squared_errors.reshape(-1, n_labellings, n_targets)[..., :n_tuned].sum(axis=2)
    # In a tie, the stronger penalty wins.
    best_penalty = (losses <= losses.min(axis=0) * (1 + 1e-9)).argmax(axis=0)
    best_of_column = best_penalty.repeat(n_targets)
    columns = np.arange(y.shape[1])
    inner = path.inner_scores[best_of_column, :, columns].T
    duals = path.duals[best_of_column, :, columns].T

    # Removing the covariates from K d is the same as removing them from every feature.
    fitted = kernel.times(duals)
    test = fitted[held_out] - problem.basis[held_out] @ (problem.training_basis.T @ fitted)
    shape = (-1, n_labellings, n_targets)
    return _TunedRidge(
        inner[rows].reshape(shape), test.reshape(shape), duals.reshape(shape), best_penalty
    )
