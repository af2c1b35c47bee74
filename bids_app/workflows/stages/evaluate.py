"""The fifth stage: the engine's work. It gives tables and models, and writes no file."""

from bids_app.evaluation.engine import Experiment
from bids_app.evaluation.forecast import size_of
from bids_app.evaluation.outcome import Evaluation
from bids_app.evaluation.study import Study
from bids_app.records.notice import Notice, log_notices
from bids_app.workflows.settings import Running

STARTING_SECONDS = 2.5  # for loading the libraries and the compiled code


def evaluate(study: Study, running: Running) -> Evaluation:
    experiment = Experiment.prepare(study, running.memory_bytes)
    log_notices(describe(experiment, running))
    return experiment.run()


def describe(experiment: Experiment, running: Running) -> list[Notice]:
    """The plan, with an estimate for the whole command, apart from extracting series."""
    size = size_of(experiment.cohort)
    n_methods = len(experiment.candidate_sets)
    n_saving_networks = sum(
        each.method.entry.learns_from_cohort for each in experiment.candidate_sets
    )
    reading = 1.4e-7 * size.samples * size.regions * size.volumes / size.workers
    writing = (size.regions / 116) ** 2 * (
        0.1 * n_methods + 2e-3 * size.samples * n_saving_networks
    )
    drawing = 0 if running.no_reports else 1.5 + 0.3 * n_methods
    extra_seconds = STARTING_SECONDS + reading + writing + drawing
    notices = experiment.describe(running.memory_bytes, extra_seconds)
    return without_label_notices(notices, experiment.study)


def without_label_notices(notices: list[Notice], study: Study) -> list[Notice]:
    """Those were shown as soon as the labels were read."""
    shown = study.read_labels(study.analysis.label_options, True).notices
    return [notice for notice in notices if notice not in shown]
