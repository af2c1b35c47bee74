"""Many fits of the t-test, lasso and SVM in one call, each starting from an earlier one."""

import numpy as np

from bids_app.evaluation.steps.compiled.learners import lasso, svm
from bids_app.evaluation.steps.compiled.screen import Batch, Table, moments, screen, standardise
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats


@kernel
def score_held_out(
    table: Table,
    batch: Batch,
    penalties: tuple[float, float],
    scaled: bool,
    cost: float,
    weighted: bool,
) -> tuple[Floats, int]:
    """FoldScores for each held-out entry, and the number of fits that did not converge.

    An L1 penalty of 0 skips the lasso.
    """
    held, starts = batch.held, batch.starts
    targets, samples = table.targets.shape
    coefficients, duals = np.zeros((targets, len(table.columns))), np.zeros((targets, samples))
    scores, failures = np.zeros((len(held), targets)), 0
    parent, parent_size = (coefficients, duals), samples
    for fit in range(len(starts) - 1):
        out = held[starts[fit] : starts[fit + 1]]
        # An inner fit is nearer to its outer fit, which holds out half as many, than to a sibling.
        if 2 * len(out) > 3 * parent_size:
            coefficients, duals = parent[0].copy(), parent[1].copy()
        else:
            parent, parent_size = (coefficients, duals), len(out)
        (chosen, training), converged = screen(table, batch, fit), True
        if penalties[0]:
            chosen, converged = lasso(table, chosen, training, penalties, coefficients)
        for place in range(0 if scaled else len(chosen.scale)):
            chosen.scale[place] = 1
        points = standardise(table, chosen)
        for score, target in enumerate(table.targets):
            if len(chosen.features) and moments(target, training)[1] > 0:
                _, _, values, solved = svm(
                    points, target, training, cost, table.regress, weighted, duals[score]
                )
                converged &= solved
            else:
                values = np.full(samples, moments(target, training)[0] * table.regress)
            for place, i in enumerate(out):
                scores[starts[fit] + place, score] = values[i]
        failures += not converged
    return scores, failures
