"""Small real analyses of simulated cohorts, and a participant's run, to draw reports from."""

from functools import cache

import numpy as np
import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import evaluate
from bids_app.report.group import group_report
from bids_app.report.participant import RunView
from bids_app.simulate.cohort import simulate_cohort

COUNT = 18
SCRIPT, MATHS, FORMULA, CHINESE = "<script>alert(1)</script>", "$x_1$ & co", "=1+1", "对照组"
AWKWARD = (SCRIPT, MATHS, FORMULA, CHINESE)

ABOUT = {
    "command": "fbnclass in out group --method pc sr",
    "versions": {"fbnclass": "9.9"},
    "timings": {"Classification": 1.5},
    "input": {"format": "fmriprep", "pipeline": "fMRIPrep 23.2.0"},
    "atlas": {"name": "Toy18", "citation": "Atlas reference.", "regions": COUNT},
    "signal": {"band_pass": [0.01, 0.08], "fd_thresh": 0.5, "confounds": "24 motion terms"},
    "exclusion": {"min_coverage": 0.5, "max_mean_fd": 0.3},
}


def regions(names=None):
    places = np.random.default_rng(0).uniform(10, 45, (COUNT, 3))
    places[::2, 0] *= -1
    return pd.DataFrame(
        {
            "index": np.arange(1, COUNT + 1),
            "name": names or [f"area{k // 2}_{'LR'[k % 2]}" for k in range(COUNT)],
            "network": ["front", "middle", "back"] * (COUNT // 3),
        }
        | dict(zip("xyz", places.T, strict=True))
    )


def cohort(classes=2, sites=2):
    return simulate_cohort(18 * classes, regions=COUNT, volumes=90, sites=sites, classes=classes)


def analyse(table=None, relabel=lambda labels: labels, *, classes=2, sites=2, **choices):
    people = cohort(classes, sites)
    if classes == 2 and not choices.get("regress"):
        choices.setdefault("positive_class", "patient")
    analysis = Analysis(**{"folds": 3, "repeats": 1} | choices)
    labels = relabel(people.labels)
    return evaluate(people.series, labels, analysis, regions=table, n_jobs=1).results


@cache
def full():
    """Something for every section."""
    grids = {"sr.lambda": [0.05, 0.1, 0.2], "lasso.alpha": [0.05, 0.2]}
    return analyse(
        regions(), methods=["pc", "sr"], params=grids, repeats=2, permutations=5, noise_snr=[0]
    )


@cache
def whole():
    """What a clinical paper adds."""
    return analyse(
        regions(),
        folds=None,
        include=["participant_id!=sub-001"],
        test_set="site=site2",
        subgroups=["sex", "age"],
        clinical_predictors=["age", "sex"],
        classifier=["cpm"],
        permutations=20,
    )


@cache
def bare():
    """One method, and no grid, site, motion or atlas."""
    return analyse(relabel=lambda labels: labels[["participant_id", "group"]], methods=["pc"])


@cache
def regression():
    return analyse(regions(), target="score", regress=True, features=["strength"])


@cache
def awkward():
    """Three classes, with markup in the name of every class, site, region and network."""

    def relabel(labels):
        classes = dict(zip(sorted(set(labels["group"])), AWKWARD[:2] + AWKWARD[3:], strict=True))
        sites = dict(zip(sorted(set(labels["site"])), AWKWARD, strict=True))
        return labels.assign(group=labels["group"].map(classes), site=labels["site"].map(sites))

    table = regions([f"{AWKWARD[k % 4]}{k}" for k in range(COUNT)])
    table["network"] = [AWKWARD[k % 4] for k in range(COUNT)]
    return analyse(table, relabel, classes=3, sites=4)


@cache
def report(study):
    """Drawing takes seconds, so the tests share each study's report."""
    return group_report(study(), ABOUT)


def run(name="sub-01_task-rest_bold.nii.gz", **changes):
    """100 volumes, of which 40 to 49 are censored. Only region 1 is drawn: left of the midline."""
    generator = np.random.default_rng(0)
    kept = np.setdiff1d(np.arange(100), np.arange(40, 50))
    labels = np.zeros((20, 24, 20), int)
    labels[2:8, 4:20, 4:16] = 1
    affine = np.diag([8.0, 8, 8, 1])
    affine[:3, 3] = -76, -92, -76
    parts = {
        "series": generator.normal(size=(90, COUNT)),
        "kept": kept,
        "raw": generator.normal(size=(100, COUNT)),
        "fd": np.r_[np.nan, np.full(99, 0.25)],
        "tr": 2.0,
        "coverage": np.linspace(0.6, 1, COUNT),
        "mean_image": 1 + labels * 100.0,
        "labels": labels,
        "affine": affine,
        "quality": {"mean_fd": 0.25, "max_fd": 0.25},
        "limits": {"fd_thresh": 0.5, "max_mean_fd": 0.3, "min_coverage": 0.5},
        "facts": {"Degrees of freedom": 41.0},
    }
    return RunView(name, **parts | changes)
