"""Divides many fits among the workers."""

from collections.abc import Callable, Iterator
from itertools import product
from math import ceil

import numpy as np

from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance
from bids_app.evaluation.steps.training import LeftOutSamples, Schedule
from bids_app.parallel import batches, run_tasks
from bids_app.records.arrays import Floats

MAX_FITS_PER_TASK = 512

# Returns a row of scores for each left-out entry, and the number of fits that did not converge.
Scorer = Callable[[Dataset, FeatureSums, LeftOutSamples], tuple[Floats, int]]


def score_labellings(
    score: Scorer,
    data: Dataset,
    schedule: Schedule,
    labellings: Floats,
    advance: Advance,
    min_fits_per_task: int = 1,
) -> Iterator[tuple[FeatureSums, Floats, int]]:
    """For each labelling, its sums and what `score` returns for all fits of the schedule.

    The calls of `advance` add up to 1.
    """
    left_out, _ = schedule.fits
    n_fits = left_out.n_fits
    even_share = n_fits * len(labellings) // schedule.tasks + 1
    max_chunks = max(n_fits // min_fits_per_task, 1)
    chunk_size = min(max(even_share, ceil(n_fits / max_chunks)), MAX_FITS_PER_TASK)
    chunks = [left_out.subset(fits) for fits in batches(n_fits, chunk_size)] or [left_out]

    all_sums = list(run_tasks(data.feature_sums, zip(labellings)))
    results = run_tasks(score, product([data], all_sums, chunks), remote=True)
    scores = []
    unconverged = 0
    for (sums, chunk), result in zip(product(all_sums, chunks), results, strict=True):
        chunk_scores, chunk_unconverged = result
        scores.append(chunk_scores)
        unconverged += chunk_unconverged
        advance(1 / len(chunks) / len(all_sums))
        if chunk is chunks[-1]:
            yield sums, np.concatenate(scores), unconverged
            scores = []
            unconverged = 0
