"""The dense model: kernel ridge regression on all features, with its folds in closed form.

It exists beside `classify.Ridge` because it leaves the features unscaled, so that one
eigendecomposition of their kernel K serves every fold, penalty and labelling.

Let P project out the intercept and the covariates, which are not penalised, and let

    G = P (P K P + penalty I)^-1 P.

Ridge regression of y on all samples has the dual coefficients d = G y. A fit that leaves out a set
of samples b needs no new inverse:

    its errors on b are   G[b, b]^-1 d[b],
    and its G is          G - G[:, b] G[b, b]^-1 G[b, :].

The second formula removes the samples that an outer fold holds out. The first then gives the
errors of each inner fold. The code works with penalty * G, whose eigenvalues lie between 0 and 1.
That multiplies the duals by the penalty, and leaves the errors as they are.

Where scores are matched, the ridge learns only what the confounds leave of the targets. A number
must still be predicted whole, so the confounds' part of it is fitted too, at the same penalty.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from bids_app.evaluation.steps.covariates import covariate_basis
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, LinearScores
from bids_app.evaluation.steps.kernel import Kernel
from bids_app.evaluation.steps.training import Schedule, TrainingSet
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats, Indices

# The penalties to try, strongest first, as multiples of the training kernel's mean eigenvalue.
PENALTIES = 10 ** np.arange(1.5, -1.1, -0.5)
# G[b, b] is singular if b holds every sample of one level of a covariate. d[b] is zero in that
# direction, so adding this to the diagonal gives the same answer as the pseudo-inverse.
JITTER = 1e-11
# Small inner folds are solved together, in batches that read about this many entries of the
# eigenvectors and so stay in the cache.
ENTRIES_PER_BATCH = 2**16


class _TunedRidge(NamedTuple):
    """One training set's ridge at the best penalty. Arrays are samples x labellings x targets."""

    inner: Floats
    test: Floats
    duals: Floats  # of all samples; 0 for those held out
    best_penalty: Indices  # for each labelling, an index into PENALTIES


def dense(
    data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
) -> list[list[LinearScores]]:
    """For each training set and labelling, the ridge with the least inner squared error."""
    covariates = data.nuisance.covariates
    n_targets = labellings.shape[1]
    tasks = (
        (data.kernel, covariates, _targets(data, labellings, training.rows), n_targets, training)
        for training in schedule.sets
    )
    results = []
    for ridge in run_tasks(_tune_penalty, tasks):
        by_labelling = []
        for k, best in enumerate(ridge.best_penalty):
            inner, test, duals = ridge.inner[:, k], ridge.test[:, k], ridge.duals[:, k]
            from_confounds: Floats | float = 0
            if test.shape[1] > n_targets:
                from_confounds = test[:, 1:]
                inner = inner[:, :1]
                test = test.sum(axis=1, keepdims=True)
                duals = duals.sum(axis=1, keepdims=True)
            weights = partial(data.weighted_sums, duals.T)  # w = X' d
            chosen = {"dense.penalty": round(float(PENALTIES[best]), 3)}
            by_labelling.append(LinearScores(inner, test, weights, chosen, from_confounds))
        results.append(by_labelling)
        advance(1 / len(schedule.sets))
    return results


def _targets(data: Dataset, labellings: Floats, rows: Indices) -> Floats:
    """What the confounds leave of each target and then, for a number, their own part of it."""
    if data.confounds is None:
        return labellings
    unexplained = labellings.copy()
    unexplained[..., rows] = data.unexplained(labellings, rows)
    if data.regress:
        return np.concatenate([unexplained, labellings - unexplained], axis=1)
    return unexplained


def _tune_penalty(
    kernel: Kernel, covariates: Floats, labellings: Floats, n_tuned: int, training: TrainingSet
) -> _TunedRidge:
    """The penalty is chosen by the errors of each labelling's first `n_tuned` targets."""
    n_labellings, n_targets, n_samples = labellings.shape
    shape = (n_samples, n_labellings, n_targets)
    rows, held_out = training.rows, training.held_out
    # Every target of every labelling is a column of y, so that all are solved together.
    y = labellings.reshape(-1, n_samples).T.copy()
    y[held_out] = 0
    basis = covariate_basis(covariates, rows)
    training_basis = basis.copy()
    training_basis[held_out] = 0

    fold_batches = _batch_inner_folds(training, n_samples)
    centred_y = _centre_within_folds(y, fold_batches, len(rows))
    covariate_errors = _covariate_errors(y, training_basis, fold_batches)
    rotated_y = kernel.eigenvectors.T @ y

    least_loss = np.full(n_labellings, np.inf)
    best_penalty = np.zeros(n_labellings, int)
    best_inner = np.zeros(shape)
    best_duals = np.zeros(shape)
    for index, penalty in enumerate(_mean_eigenvalue(kernel, training_basis, rows) * PENALTIES):
        scaled_duals, errors = _solve_ridge(kernel, penalty, rotated_y, held_out, fold_batches)
        # A score is the features' part of the prediction, without the intercept and covariates.
        scores = covariate_errors - errors
        squared_errors = np.square(centred_y - scores).sum(axis=0)
        loss = squared_errors.reshape(n_labellings, n_targets)[:, :n_tuned].sum(axis=1)
        better = loss < least_loss * (1 - 1e-9)  # In a tie, the stronger penalty stays.
        least_loss[better] = loss[better]
        best_penalty[better] = index
        best_inner[:, better] = scores.reshape(shape)[:, better]
        best_duals[:, better] = scaled_duals.reshape(shape)[:, better] / penalty

    # Removing the covariates from K d is the same as removing them from every feature.
    fitted = kernel.times(best_duals.reshape(n_samples, -1))
    test = fitted[held_out] - basis[held_out] @ (training_basis.T @ fitted)
    test = test.reshape(len(held_out), n_labellings, n_targets)
    return _TunedRidge(best_inner[rows], test, best_duals, best_penalty)


def _mean_eigenvalue(kernel: Kernel, training_basis: Floats, rows: Indices) -> float:
    """The mean eigenvalue of the training samples' P K P, or 1 if nothing is left of K."""
    full_trace = kernel.diagonal[rows].sum()
    trace = full_trace - np.vdot(training_basis, kernel.times(training_basis))
    return float(trace / len(rows)) if trace > 1e-9 * full_trace else 1.0


def _batch_inner_folds(training: TrainingSet, n_samples: int) -> list[Indices]:
    """The rows that the inner folds leave out, as arrays of folds x rows."""
    fold_batches = []
    for folds in training.stacked_inner_tests():
        n_folds, fold_size = folds.shape
        folds_per_batch = ENTRIES_PER_BATCH // fold_size // n_samples + 1
        fold_batches += [folds[batch] for batch in batches(n_folds, folds_per_batch)]
    return fold_batches


def _centre_within_folds(y: Floats, fold_batches: list[Indices], n_training: int) -> Floats:
    """Each sample's y, minus the mean of y in the inner fit that leaves the sample out."""
    centred = y.copy()
    total = y.sum(axis=0)
    for folds in fold_batches:
        remaining_total = total - y[folds].sum(axis=1, keepdims=True)
        centred[folds] -= remaining_total / (n_training - folds.shape[1])
    return centred


def _covariate_errors(y: Floats, training_basis: Floats, fold_batches: list[Indices]) -> Floats:
    """The inner folds' errors with only the intercept and covariates, for which G is P."""
    errors = y - training_basis @ (training_basis.T @ y)
    for folds in fold_batches:
        identity = np.eye(folds.shape[1])
        p_blocks = (1 + JITTER) * identity - training_basis[folds] @ training_basis[folds].mT
        errors[folds] = np.linalg.solve(p_blocks, errors[folds])
    return errors


def _solve_ridge(
    kernel: Kernel,
    penalty: float,
    rotated_y: Floats,
    held_out: Indices,
    fold_batches: list[Indices],
) -> tuple[Floats, Floats]:
    """The training set's duals times the penalty, and the errors of its inner folds.

    `rotated_y` is y in the basis of the kernel's eigenvectors. Both results have the shape of y.
    """
    eigenvectors = kernel.eigenvectors
    g_eigenvalues = penalty / (kernel.eigenvalues + penalty)
    duals = eigenvectors @ (rotated_y * g_eigenvalues[:, None])

    # Remove the held-out samples h. With G[h, h] = L L' and downdate = L^-1 G[h, :], the training
    # set's G is G - downdate' downdate.
    downdate: Floats = np.empty((0, len(eigenvectors)))
    if len(held_out):
        g_rows = (eigenvectors[held_out] * g_eigenvalues) @ eigenvectors.T
        lower = np.linalg.cholesky(g_rows[:, held_out] + JITTER * np.eye(len(held_out)))
        solve_lower = partial(solve_triangular, lower, lower=True, check_finite=False)
        downdate = solve_lower(g_rows)
        duals -= downdate.T @ solve_lower(duals[held_out])
        duals[held_out] = 0

    # Each inner fold b needs only its own block, G[b, b], of the training set's G.
    errors = np.zeros_like(duals)
    root_eigenvalues = np.sqrt(g_eigenvalues)
    for folds in fold_batches:
        g_root = eigenvectors[folds]
        g_root *= root_eigenvalues
        removed = downdate.T[folds]
        g_blocks = g_root @ g_root.mT - removed @ removed.mT + JITTER * np.eye(folds.shape[1])
        errors[folds] = np.linalg.solve(g_blocks, duals[folds])
    return duals, errors
