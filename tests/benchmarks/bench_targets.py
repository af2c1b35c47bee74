"""The first run after an install, and slower options on 1,000 simulated people, by wall time."""

import os
import shutil
import tempfile
from pathlib import Path

import bids_app
from tests.benchmarks.command import run, simulate

COHORT = "--participants 1000 --sites 20 --volumes 150 --effect 0.2 --layout timeseries"
VARIANTS = {
    "--covariates age sex --param lasso.alpha=0.01,0.02,0.05,0.1,0.2": "15 s",
    "--method tangent --select none --classifier ridge": "25 s",
    "--classifier dense --permutations 1000": "60 s",
    "--permutations 1000": "",
}


def measure(seed):
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        small = simulate(root / "small", seed, "--layout timeseries")
        yield first_run(small, root)
        for options in ("", "--select lasso --covariates age"):
            run("Compiling", small, root / "warm", "group", *options.split())

        cohort = simulate(root / "in", seed, COHORT)
        for place, (options, target) in enumerate(VARIANTS.items()):
            work = f"1,000 people at 20 sites, `--cv site --no-reports {options}`"
            arguments = f"group --cv site --no-reports {options} --nprocs 2".split()
            yield run(work, cohort, root / str(place), *arguments, target=target)


def first_run(cohort, root):
    """From a copy of the package that has no compiled code."""
    fresh, caches = root / "install", shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(bids_app.__file__).parent, fresh / "bids_app", ignore=caches)
    env = os.environ | {"PYTHONPATH": str(fresh), "NUMBA_CACHE_DIR": str(root / "cache")}
    work = "The first run after an install: 40 people, with the report"
    row = run(work, cohort, root / "first", "group", target="15 s", env=env)
    assert any((root / "cache").rglob("*.nbc")), "nothing was compiled"
    return row
