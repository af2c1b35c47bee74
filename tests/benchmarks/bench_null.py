"""Null cohorts with confounds: the mean score, and how often an interval or a test errs.

python -m tests.benchmarks.bench_null [--cohorts 200] [--planted]

The labels go with site, head motion or both, and so do the scans, but given those nothing in a scan
tells its label.
With --planted there is a real effect and no confound, to show what matching costs.
"""

import argparse
import logging
import os
from concurrent.futures import ProcessPoolExecutor
from itertools import product

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation import Analysis, evaluate

DESIGNS = ("site", "motion", "both", "three classes", "number", "repeated scans")
FOLDS = ("kfold", "loo", "site")
PEOPLE, SITES, REGIONS, VOLUMES = 80, 4, 16, 100
PERMUTATIONS = 19  # so that p = 0.05 has a chance of exactly 5%


def cohort(design, seed, effect=0.0):
    """With an `effect`, scans still show their site and motion, but the labels go with neither."""
    random = np.random.default_rng([DESIGNS.index(design), seed])
    site = np.arange(PEOPLE) % SITES
    restlessness = random.normal(size=PEOPLE)
    liability = random.normal(size=PEOPLE)
    if design != "motion" and not effect:
        liability += np.linspace(-1, 1, SITES)[site]
    if design != "site" and not effect:
        liability += 0.7 * restlessness
    target = liability
    if design != "number":
        cuts = np.quantile(liability, [1 / 3, 2 / 3] if design == "three classes" else [0.6])
        target = np.array(["control", "patient", "severe"])[cuts.searchsorted(liability)]

    shape = REGIONS, REGIONS
    usual, disease = np.eye(REGIONS) + 0.2 * random.normal(size=(2, *shape))
    scanners = 0.1 * random.normal(size=(SITES, *shape))
    brains = usual + scanners[site] + 0.1 * random.normal(size=(PEOPLE, *shape))
    brains += effect * liability[:, None, None] * (disease - np.eye(REGIONS))
    person = np.arange(PEOPLE)
    if design == "repeated scans":
        person = person.repeat(random.integers(1, 4, PEOPLE))
    mean_fd = 0.12 * np.exp(0.35 * restlessness[person] + 0.1 * random.normal(size=len(person)))
    scans = [
        random.normal(size=(VOLUMES, REGIONS)) @ brains[who]
        + 5 * fd * random.normal(size=(VOLUMES, 1))
        for who, fd in zip(person, mean_fd, strict=True)
    ]
    labels = pd.DataFrame({"participant_id": person, "group": target[person]})
    labels["session_id"] = labels.groupby("participant_id").cumcount()
    labels["site"] = np.array(list("ABCDEFGH"))[site[person]]
    labels["mean_fd"] = mean_fd
    # The added-value test needs a clinical predictor. This one is unrelated to everything else.
    labels["age"] = random.normal(40, 10, PEOPLE)[person]
    return scans, labels


def analyse(design, cv, seed, effect=0.0, **options):
    logging.disable(logging.WARNING)
    regress = design == "number"
    analysis = Analysis(methods=["pc"], cv=cv, regress=regress, max_mean_fd=0, **options)
    return evaluate(*cohort(design, seed, effect), analysis, n_jobs=1).results


def interval_misses(row, metric, value):
    return not row[f"{metric}_low"] <= value <= row[f"{metric}_high"]


def null_trial(design, cv, seed, permutations):
    options = {"repeats": 1, "clinical_predictors": ["age"], "permutations": permutations}
    try:
        results = analyse(design, cv, seed, **options)
    except DataError as error:
        if error.kind != "confounded":
            raise
        return {"design": design, "cv": cv, "refused": 1.0}
    row, summary = results.metrics.set_index("method").loc["pc"], results.summary
    headline, chance = summary["headline"], summary["chance"]
    secondary, secondary_chance = ("r", 0) if summary["regress"] else ("auc", 0.5)
    added = results.comparisons.query("other == 'baseline-clinical' and method == 'clinical+pc'")
    return {
        "design": design,
        "cv": cv,
        "refused": 0.0,
        "score - chance": row[headline] - chance,
        "AUC or r - chance": row[secondary] - secondary_chance,
        "score's interval": interval_misses(row, headline, chance),
        "AUC or r's interval": interval_misses(row, secondary, secondary_chance),
        "permutation test": row["p_value"] <= 0.05 if permutations else np.nan,
        "added value": added["p_value"].item() <= 0.05,
        "edge tests": (results.edge_tests["q"] < 0.05).any(),
    }


def planted_trial(design, cv, seed, _):
    scores = {}
    for name, match in {"matched": (), "--match none": ["none"]}.items():
        results = analyse(design, cv, seed, effect=0.08, repeats=1, match=match)
        scores[name] = results.metrics.set_index("method").loc["pc", results.summary["headline"]]
    return {
        "design": design,
        "cv": cv,
        **scores,
        "cost": scores["--match none"] - scores["matched"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=200)
    parser.add_argument("--designs", nargs="+", default=DESIGNS)
    parser.add_argument("--folds", nargs="+", default=FOLDS)
    parser.add_argument("--permutations", type=int, default=PERMUTATIONS)
    parser.add_argument("--planted", action="store_true")
    parser.add_argument("--nprocs", type=int)
    given = parser.parse_args()
    tasks = product(given.designs, given.folds, range(given.cohorts), [given.permutations])
    trial = planted_trial if given.planted else null_trial
    with ProcessPoolExecutor(given.nprocs) as pool:
        table = pd.DataFrame(pool.map(trial, *zip(*tasks, strict=True), chunksize=5))
    means = 100 * table.set_index(["design", "cv"]).astype(float).groupby(level=[0, 1]).mean()
    means.loc[("mean", ""), :] = means.mean()
    print(f"In points, or per cent of {given.cohorts} cohorts:\n{means.round(1).to_string()}")


if __name__ == "__main__":
    main()
