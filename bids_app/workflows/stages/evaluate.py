"""The fourth stage: networks and their classification. It gives arrays and tables, and no files."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import Evaluation, Experiment
from bids_app.parallel import run_tasks
from bids_app.records.provenance import Provenance
from bids_app.records.sample import Sample
from bids_app.workflows.exclusions import log_exclusions
from bids_app.workflows.series import load_sample
from bids_app.workflows.settings import Running
from bids_app.workflows.stages.screen import Cohort

log = logging.getLogger(__name__)

Samples = Mapping[str, Sequence[Sample]]  # keyed as `Cohort.by_atlas` is


@dataclass(frozen=True, eq=False)
class Evaluated:
    cohort: Cohort
    samples: Samples
    evaluation: Evaluation
    seconds: float


def evaluate(cohort: Cohort, analysis: Analysis, running: Running) -> Evaluated:
    started = time.monotonic()
    samples, experiment = _prepare(cohort, analysis, running)
    for line in _describe(experiment, running):
        log.info("%s", line)
    found = experiment.run()
    found = replace(found, results=cohort.with_exclusions(found.results, found.rows))
    return Evaluated(cohort, samples, found, time.monotonic() - started)


def forecast(cohort: Cohort, analysis: Analysis, running: Running) -> list[str]:
    return _describe(_prepare(cohort, analysis, running)[1], running)


def _describe(experiment: Experiment, running: Running) -> list[str]:
    """The estimate runs to the end of the command, so it counts the files and the report."""
    count, size = len(experiment.cohort.samples), (len(experiment.cohort.regions) / 116) ** 2
    saved = sum(each.method.entry.learns_from_cohort for each in experiment.searches)
    writing = size * (0.15 * len(experiment.searches) + count * (5e-4 + 2e-3 * saved))
    drawing = (not running.no_reports) * (2 + 0.3 * len(experiment.searches))
    return experiment.describe(running.nprocs, running.mem_mb * 2**20, writing + drawing)


def _prepare(cohort: Cohort, analysis: Analysis, running: Running) -> tuple[Samples, Experiment]:
    if not cohort.runs:
        raise DataError(f"Every scan was left out. The last: {cohort.left_out[-1].reason}")
    every = cohort.by_atlas.items()
    samples = {name: list(run_tasks(load_sample, zip(each.samples))) for name, each in every}
    regions = {name: each.plan.recipe.atlas.regions for name, each in every}
    labels, analysis = named(cohort.labels, analysis, cohort.about)
    experiment = Experiment.prepare(samples, labels, analysis, regions, running.mem_mb * 2**20)
    log_exclusions(experiment.cohort.exclusions.assign(kind="quality"))
    return samples, experiment


def named(
    labels: pd.DataFrame, analysis: Analysis, about: Provenance
) -> tuple[pd.DataFrame, Analysis]:
    """The target and the groups under the user's own names."""
    labels = labels.assign(**{analysis.target: labels["target"]})
    if column := about.get("labels", {}).get("group_column"):
        column = "group_id" if column in labels else column
        labels[column] = labels["group_id"]
    return labels, replace(analysis, group_column=column)
