"""What the dense model's two solvers are given, and what they return."""

from typing import NamedTuple, Self

import numpy as np

from bids_app.evaluation.steps.covariates import covariate_basis
from bids_app.evaluation.steps.kernel import Kernel
from bids_app.evaluation.steps.training import LeftOutSamples, TrainingSet
from bids_app.records.arrays import Floats

STEPS_PER_DECADE = 2
# The penalties to try, strongest first, in steps from the training kernel's mean eigenvalue.
PENALTY_STEPS = range(3, -3, -1)


class RidgeProblem(NamedTuple):
    """One training set's ridge regressions: at each penalty, without each inner fold and whole."""

    training: TrainingSet
    inner_folds: LeftOutSamples
    y: Floats  # all samples x targets; 0 for the samples that are held out
    basis: Floats  # all samples x the intercept and covariates, orthonormal in training
    training_basis: Floats  # the same, but 0 for the samples that are held out
    penalties: list[float]  # strongest first

    @classmethod
    def of(cls, kernel: Kernel, training: TrainingSet, labellings: Floats) -> Self:
        """The penalties are rounded to a fixed grid, so that training sets can share inverses."""
        # Every target of every labelling is a column of y, so that all are solved together.
        y = labellings.reshape(-1, len(kernel)).T.copy()
        y[training.held_out] = 0
        basis = covariate_basis(kernel.covariates, training.rows)
        training_basis = basis.copy()
        training_basis[training.held_out] = 0
        mean_eigenvalue = kernel.mean_eigenvalue(training_basis, training.rows)
        nearest = round(STEPS_PER_DECADE * np.log10(mean_eigenvalue))
        penalties = [on_grid(nearest + step) for step in PENALTY_STEPS]
        return cls(training, training.inner_folds(), y, basis, training_basis, penalties)


class RidgePath(NamedTuple):
    """Arrays are penalties x all samples x targets, and 0 for the samples that are held out.

    A score is the features' part of a prediction, without the intercept and covariates.
    """

    inner_scores: Floats
    duals: Floats  # of the fit on the whole training set


def on_grid(steps: int) -> float:
    return float(10 ** (steps / STEPS_PER_DECADE))
