"""Shares many fits out among the workers."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from bids_app.evaluation.steps.compiled.screen import Table
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance
from bids_app.evaluation.steps.training import Schedule, Splits
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats

MOST_FITS_A_TASK = 512

# Gives a row of scores for each held-out entry, and the number of fits that did not converge.
Scorer = Callable[[Dataset, Table, Splits], tuple[Floats, int]]


def score_labellings(
    score: Scorer,
    data: Dataset,
    schedule: Schedule,
    labellings: Floats,
    advance: Advance,
    fewest: int = 1,
) -> Iterator[tuple[Table, Floats, int]]:
    """Each labelling's table, scores and failures. Advances by 1 in all.

    A task gets about `fewest` fits or more.
    """
    splits, _ = schedule.fits
    count = len(splits.starts) - 1
    size = max(count * len(labellings) // schedule.tasks + 1, -(-count // (count // fewest or 1)))
    size = min(size, MOST_FITS_A_TASK)
    parts = [splits.part(cut) for cut in batches(count, size)] or [splits]
    tables = list(run_tasks(data.table, zip(labellings)))
    results = run_tasks(score, product([data], tables, parts), remote=True)
    scores, failures = [], 0
    for (table, part), (some, failed) in zip(product(tables, parts), results, strict=True):
        scores.append(some)
        failures += failed
        advance(1 / len(parts) / len(tables))
        if part is parts[-1]:
            yield table, np.concatenate(scores), failures
            scores, failures = [], 0
