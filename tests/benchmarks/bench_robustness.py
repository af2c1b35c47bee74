"""Whether the report's sentences on other choices and on more people can be trusted."""

import time

import numpy as np

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import evaluate
from bids_app.report.findings import SIGNIFICANT, Findings
from bids_app.report.verdicts import WANTED_MARGIN, interval_margin, learning_verdict, people_needed
from bids_app.simulate.cohort import simulate_cohort
from tests.benchmarks.timing import Row

NUMBER = {"target": "score", "regress": True}
# By name: the options of the simulation, and those of the analysis.
NULL_DESIGNS = {
    "two classes at two sites": ({}, {}),
    "three classes at three sites": ({"classes": 3, "sites": 3, "participants": 54}, {}),
    "two visits each": ({"scans": 2}, {}),
    "a number": ({}, NUMBER),
}
EFFECTS = {
    **{f"two classes, effect {size}": ({"effect": size}, {}) for size in (0.1, 0.25, 0.45, 0.8)},
    **{f"a number, effect {size}": ({"effect": size}, NUMBER) for size in (0.1, 0.4, 1)},
}


def measure(seed):
    for name, (design, options) in NULL_DESIGNS.items():
        yield false_alarms(name, design, options, seed)
    for name, (design, options) in EFFECTS.items():
        for people in (40, 120):
            yield precision(name, people, design, options, seed)


def findings_of(series, labels, **options):
    evaluation = evaluate(series, labels, Analysis(**options), n_jobs=1)
    return Findings(evaluation.results, evaluation.about)


def false_alarms(name, design, options, seed, cohorts=100):
    """Two atlases that share no region, and hold no effect."""
    started = time.perf_counter()
    n_matter = n_rising = 0
    for number in range(cohorts):
        cohort = simulate_cohort(regions=20, volumes=60, effect=0, seed=seed + number, **design)
        series = {"first": [], "second": []}
        for scan in cohort.series:
            series["first"].append(scan[:, :10])
            series["second"].append(scan[:, 10:])
        findings = findings_of(
            series, cohort.labels, learning_curve=True, folds=5, repeats=2, **options
        )
        n_matter += findings.results.choice_effects["p_holm"].min() <= SIGNIFICANT
        n_rising += learning_verdict(findings).startswith("The score is still rising")
    found = f"of {cohorts}, a choice matters in {n_matter} and the curve rises in {n_rising}"
    return Row(f"No effect: {name}", time.perf_counter() - started, agreement=found, target="5%")


def precision(name, people, design, options, seed, pilots=10):
    """The figure that pilot studies give, against the size at which the margin is reached."""
    started = time.perf_counter()

    def score_of(size, number):
        cohort = simulate_cohort(size, regions=16, volumes=60, seed=seed + number, **design)
        findings = findings_of(cohort.series, cohort.labels, **options)
        return findings.summary["n_participants"], *findings.score(findings.lead)

    pilot_scores = [score_of(people, number) for number in range(pilots)]
    figures = [people_needed(*score) for score in pilot_scores]
    told = int(np.median(figures))
    large_scores = [score_of(told, pilots + number) for number in range(2)]
    margin = np.mean([interval_margin(*score[1:]) for score in large_scores])
    needed = large_scores[0][0] * (margin / WANTED_MARGIN) ** 2  # a short step from what was run
    found = (
        f"told {told} ({min(figures)} to {max(figures)}), which gave ±{margin:.3f}, so "
        f"{needed:.0f} are needed; the score went from {np.mean(pilot_scores, axis=0)[1]:.2f} to "
        f"{np.mean(large_scores, axis=0)[1]:.2f}"
    )
    work = f"People for ±0.05, from {people}: {name}"
    return Row(work, time.perf_counter() - started, agreement=found, target="within 30%")
