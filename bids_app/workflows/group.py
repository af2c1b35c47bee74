"""The group level: from scans and labels to a cross-validated result, models and a report."""

from bids_app.workflows.destination import Destination
from bids_app.workflows.inheritance import inherit
from bids_app.workflows.preflight import check_before_extracting, dry_run, suited_analysis
from bids_app.workflows.settings import Settings
from bids_app.workflows.stages.evaluate import evaluate
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import find
from bids_app.workflows.stages.plan import plan
from bids_app.workflows.stages.report import prepare_report, redraw, report
from bids_app.workflows.stages.screen import screen
from bids_app.workflows.stages.write import write


def run(settings: Settings) -> int:
    settings = inherit(settings)
    running, destination = settings.running, Destination(settings)
    if running.reports_only:
        return redraw(destination.folder, settings)

    study = find(settings.source, settings.labels)
    analysis = suited_analysis(study, settings)
    if running.dry_run:
        return dry_run(plan(study, settings.extraction), analysis, running, destination.folder)
    if destination.has_results_for(study):
        with destination.claimed():
            if destination.stands():
                return report(destination.folder, running)

    prepare_report(running, brains=True)
    plans = plan(study, settings.extraction)
    check_before_extracting(plans, analysis, running)
    series = extract(plans, copy=False)
    cohort = screen(series, settings.exclusion)
    with destination.claimed():
        if not destination.stands(cohort):
            results = evaluate(cohort, analysis, running)
            write(results, destination.folder, destination.record, settings)
        return report(destination.folder, running)
