"""Many fits of the t-test, lasso and SVM in one call, each warm-started from an earlier one."""

import numpy as np

from bids_app.evaluation.steps.compiled.learners import lasso, svm
from bids_app.evaluation.steps.compiled.selection import padded_values
from bids_app.evaluation.steps.compiled.sums import FeatureSums, mean_and_squares
from bids_app.evaluation.steps.compiled.ttest import FitPlan, select_by_t_test
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats


@kernel
def score_left_out(
    sums: FeatureSums,
    plan: FitPlan,
    penalties: tuple[float, float],
    scaled: bool,
    cost: float,
    balanced: bool,
) -> tuple[Floats, int]:
    """The scores (entries of `plan.left_out` x targets), and how many fits did not converge.

    `penalties` are the lasso's L1 and L2; an L1 of 0 skips the lasso. `cost` is the SVM's C.
    """
    n_samples, n_features = sums.features.shape
    n_targets = len(sums.targets)
    scores = np.zeros((len(plan.left_out), n_targets))
    unconverged = 0
    lasso_start = np.zeros((n_targets, n_features))
    svm_start = np.zeros((n_targets, n_samples))
    outer_starts = (lasso_start, svm_start)
    outer_n_left_out = n_samples
    for fit in range(len(plan.starts) - 1):
        first_entry = plan.starts[fit]
        left_out = plan.left_out[first_entry : plan.starts[fit + 1]]
        # An inner fit leaves out about twice as many samples as its outer fit. It starts from
        # the outer fit's solution, which is closer to its own than another inner fit's is.
        if 2 * len(left_out) > 3 * outer_n_left_out:
            lasso_start = outer_starts[0].copy()
            svm_start = outer_starts[1].copy()
        else:
            outer_starts = (lasso_start, svm_start)
            outer_n_left_out = len(left_out)

        selection, in_training = select_by_t_test(sums, plan, fit)
        converged = True
        if penalties[0]:
            selection, converged = lasso(sums, selection, in_training, penalties, lasso_start)
        if not scaled:
            for position in range(len(selection.scale)):
                selection.scale[position] = 1
        points = padded_values(sums, selection)
        for column, target in enumerate(sums.targets):
            target_mean, target_squares = mean_and_squares(target, in_training)
            if len(selection.indices) and target_squares > 0:
                _, _, all_scores, solved = svm(
                    points, target, in_training, cost, sums.regress, balanced, svm_start[column]
                )
                converged &= solved
            else:
                all_scores = np.full(n_samples, target_mean if sums.regress else 0.0)
            for entry, sample in enumerate(left_out):
                scores[first_entry + entry, column] = all_scores[sample]
        if not converged:
            unconverged += 1
    return scores, unconverged
