"""The fifth stage: the engine's work. It gives tables and models, and writes no file."""

from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.outcome import Evaluation
from bids_app.evaluation.study import Study
from bids_app.records.notice import Notice, log_notices
from bids_app.workflows.settings import Running


def evaluate(study: Study, running: Running) -> Evaluation:
    experiment = Experiment.prepare(study, running.memory_bytes)
    log_notices(describe(experiment, running))
    return experiment.run()


def describe(experiment: Experiment, running: Running) -> list[Notice]:
    """The plan, with an estimate that runs to the end of the command."""
    n_samples, n_methods = len(experiment.cohort), len(experiment.candidate_sets)
    size = (len(experiment.cohort.scans.regions) / 116) ** 2
    n_saving_networks = sum(
        each.method.entry.learns_from_cohort for each in experiment.candidate_sets
    )
    writing = size * (0.15 * n_methods + n_samples * (5e-4 + 2e-3 * n_saving_networks))
    drawing = 0 if running.no_reports else 2 + 0.3 * n_methods
    notices = experiment.describe(running.memory_bytes, extra_seconds=writing + drawing)
    return without_label_notices(notices, experiment.study)


def without_label_notices(notices: list[Notice], study: Study) -> list[Notice]:
    """Those were shown as soon as the labels were read."""
    shown = study.read_labels(study.analysis.label_options, True).notices
    return [notice for notice in notices if notice not in shown]
