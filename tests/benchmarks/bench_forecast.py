"""The estimate that a run prints, over the time and the peak memory that it then takes.

The costs were fitted on other sizes. Each case runs on one core, in a process of its own.
"""

import re
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from unittest.mock import patch

import numpy as np
import pandas as pd

from bids_app.evaluation import forecast
from bids_app.evaluation.catalogue import CLASSIFIERS, SELECTORS
from bids_app.networks import METHODS
from bids_app.parallel import workers
from bids_app.records.parameter import expand
from bids_app.simulate.cohort import simulate_cohort
from tests.benchmarks.timing import Row, timed
from tests.evaluation.studies import prepare

SIZES = {"methods": ((28, 80), (50, 56)), "steps": ((90, 140), (280, 84))}  # people, regions
ONCE = {"methods": "pc", "repeats": 1}
STEPS = [
    *(ONCE | {"select": name} for name in SELECTORS),
    *(ONCE | {"classifier": name} for name in CLASSIFIERS if name != "forest"),
    ONCE | {"classifier": "forest", "folds": 3},
    *(ONCE | {"select": "none", "classifier": name} for name in ("ridge", "logistic", "bayes")),
    *({"cv": kind} for kind in ("kfold", "site", "loo")),
    {"cv": "loo", "classifier": "svm"},
    {"repeats": 1, "permutations": 50},
    ONCE | {"classifier": "svm", "permutations": 20},
    ONCE | {"harmonize": "combat", "covariates": ["age"]},
    ONCE | {"harmonize": "combat", "classifier": "svm"},
    ONCE | {"features": "graph"},
]


def method_cases():
    """Long grids are thinned to the ends of their first parameter."""
    for name, entry in METHODS.items():
        options = {"methods": name, "folds": 3, "repeats": 1}
        if len(expand(name, entry.parameters, {})) > 10:
            first = entry.parameters[0]
            options["params"] = {f"{name}.{first.name}": [first.default[0], first.default[-1]]}
        yield options


def attempt(people, regions, seed, options):
    cohort = simulate_cohort(people, regions=regions, volumes=150, sites=5, effect=0.3, seed=seed)
    modules = pd.DataFrame({"name": range(regions), "network": np.arange(regions) % 7}).astype(str)
    with workers(1), patch.object(forecast, "duration", "{:.3f} s".format):
        study = prepare(cohort.series, cohort.labels, regions=modules, defaults=True, **options)
        estimate = study.describe()[-1].text
        seconds, _ = timed(study.run)
    expected, _, gigabytes = map(float, re.findall(r"\d[\d.]*", estimate))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    ratios = f"time {expected / seconds:.2f}, memory {1e9 * gigabytes / 2**20 / megabytes:.2f}"
    shown = ", ".join(f"{key} {value}" for key, value in options.items() if key != "params")
    work = f"{people} x {regions}: {shown}"
    return Row(work, seconds, agreement=ratios, target="0.5 to 2", megabytes=megabytes)


def measure(seed):
    for name in ("sr", "sgr", "slr", "gsr", "glasso"):  # loads or compiles the kernels
        attempt(15, 14, seed, {"methods": name, "folds": 2, "repeats": 1, "select": "lasso"})
    attempt(40, 14, seed, {"features": "graph", "harmonize": "combat", "classifier": "auto"} | ONCE)
    for kind, cases in (("steps", STEPS), ("methods", list(method_cases()))):
        for size in SIZES[kind]:
            for options in cases:
                with ProcessPoolExecutor(1, get_context("fork")) as fresh:
                    yield fresh.submit(attempt, *size, seed, options).result()
