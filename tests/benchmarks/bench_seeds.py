"""How far the seed moves the headline, with the default number of repeats."""

import logging
import time

import numpy as np

from bids_app.evaluation import Analysis, evaluate
from bids_app.simulate.cohort import simulate_cohort
from tests.benchmarks.timing import Row

SEEDS = 10
REGIONS = 30
# People, effect, and whether the target is a number. The effects give scores of 70% to 80%.
COHORTS = [(40, 0.2, False)] * 3 + [(100, 0.17, False), (250, 0.15, False), (40, 0.3, True)]


def measure(seed):
    logging.disable(logging.WARNING)
    for number, (people, effect, regress) in enumerate(COHORTS):
        cohort = simulate_cohort(people, regions=REGIONS, effect=effect, seed=seed + number)
        target = "score" if regress else "group"
        started = time.process_time()
        points = []
        for random_seed in range(SEEDS):
            analysis = Analysis(target=target, regress=regress, random_seed=random_seed)
            results = evaluate(cohort.series, cohort.labels, analysis, n_jobs=1).results
            summary = results.summary
            metrics = results.metrics.set_index("method")
            points.append(100 * metrics.loc[summary["reported"], summary["headline"]])
        yield Row(
            f"{people} people, {summary['headline']}, {summary['repeats']} repeats",
            (time.process_time() - started) / SEEDS,
            agreement=f"{SEEDS} seeds: mean {np.mean(points):.1f}, SD {np.std(points, ddof=1):.2f}",
            target="SD of at most 1.2 points",
        )
