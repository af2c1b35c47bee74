"""The group level: from scans and labels to a cross-validated result, models and a report."""

from bids_app.workflows.destination import Destination
from bids_app.workflows.inheritance import inherit
from bids_app.workflows.preflight import check_before_extracting, dry_run, suited_to_scans
from bids_app.workflows.settings import Settings
from bids_app.workflows.stages.assemble import assemble_study
from bids_app.workflows.stages.describe import describe_regions
from bids_app.workflows.stages.evaluate import evaluate
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import find
from bids_app.workflows.stages.limits import keep_usable
from bids_app.workflows.stages.plan import plan
from bids_app.workflows.stages.report import redraw, report
from bids_app.workflows.stages.write import write


def run(given: Settings) -> int:
    given = inherit(given)
    running, destination = given.running, Destination(given)
    if running.reports_only:
        return redraw(destination.folder, given)

    inventory = find(given.source, given.labels)
    settings = suited_to_scans(given, inventory)
    if running.dry_run:
        return dry_run(plan(inventory, settings.extraction), settings, destination.folder)
    if destination.has_results_for(inventory):
        with destination.claimed():
            if destination.is_current():
                return report(destination.folder, running)

    plans = plan(inventory, settings.extraction)
    check_before_extracting(plans, settings)
    by_plan = extract(plans, copy=False)
    describe_regions(by_plan)
    usable = keep_usable(by_plan, settings.exclusion)
    with destination.claimed():
        if not destination.is_current(usable):
            evaluation = evaluate(assemble_study(usable, settings), running)
            write(evaluation, usable, destination.folder, destination.record, given)
        return report(destination.folder, running)
