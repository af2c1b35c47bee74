"""What the group level can refuse or forecast before it does any long work."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from bids_app.errors import DataError, UsageError, flag
from bids_app.evaluation.catalogue import MATRICES
from bids_app.evaluation.cohort.gather import check_count
from bids_app.evaluation.engine import Experiment, describe_unread
from bids_app.networks.method import Size
from bids_app.outputs.analysis import AnalysisFolder
from bids_app.records.exclusions import log_exclusions
from bids_app.records.notice import Notice, log_notices
from bids_app.workflows.exclusions import left_out_table
from bids_app.workflows.settings import Settings
from bids_app.workflows.stages.assemble import assemble_study, unread_study
from bids_app.workflows.stages.evaluate import describe, without_label_notices
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import Inventory, sample_key
from bids_app.workflows.stages.limits import keep_usable
from bids_app.workflows.stages.plan import Plan

USUAL_VOLUMES = 200  # for a forecast, where the first image's header cannot be read


def suited_to_scans(settings: Settings, inventory: Inventory) -> Settings:
    """The settings as they suit these scans. Options that could do nothing are refused."""
    check_count(len(set(map(sample_key, inventory.scans))))
    _refuse_idle_options(settings)
    refuse_mixed_tasks(settings, inventory)
    analysis = settings.analysis
    if inventory.scans[0].kind != "matrix":
        return settings
    if analysis.methods and "method" not in settings.typed:  # format 1 saved its default, `pc`
        return replace(settings, analysis=replace(analysis, methods=(MATRICES,)))
    return replace(settings, analysis=analysis.for_networks())


def refuse_mixed_tasks(settings: Settings, inventory: Inventory) -> None:
    tasks = sorted({scan.task for scan in inventory.scans if scan.task})
    predicts_task = settings.analysis.target.lower() in ("task", "task_id")
    if len(tasks) > 1 and not (settings.selection.tasks or predicts_task):
        raise UsageError(
            f"The scans are of several tasks: {', '.join(tasks)}. Choose with --task-id "
            f"{tasks[0]}, or tell them apart with --target task.",
            option="task_id",
        )


def check_before_extracting(plans: Sequence[Plan], settings: Settings) -> None:
    """Images take long to read, so folds that fail and too large a search are refused first."""
    if plans[0].from_images:
        _forecast_for_images(plans, settings)


def dry_run(plans: Sequence[Plan], settings: Settings, folder: AnalysisFolder) -> int:
    inventory = plans[0].inventory
    print(inventory.listing())
    if plans[0].from_images:
        log_exclusions(left_out_table(inventory.left_out, inventory.found.root))
        notices = _forecast_for_images(plans, settings)
    else:
        usable = keep_usable(extract(plans, save=False), settings.exclusion)
        study = assemble_study(usable, settings)
        notices = describe(
            Experiment.prepare(study, settings.running.memory_bytes), settings.running
        )
    for notice in notices:
        print(notice.text)
    log_notices(notices, logging.DEBUG)  # for a front end; a terminal has just shown them
    print(f"This was a dry run: nothing was written. The results would go to {folder.path}")
    return 0


def _refuse_idle_options(settings: Settings) -> None:
    analysis = settings.analysis
    idle = {}
    # Inner folds by site may give way to k-fold, so only leave-one-out never has folds.
    if analysis.cv == analysis.inner_validation == "loo":
        idle["folds"] = "--cv loo"
    if analysis.validation != "kfold":
        idle["repeats"] = "--test-set" if analysis.cv == "kfold" else f"--cv {analysis.cv}"
    for option, reason in idle.items():
        if option in settings.typed:
            message = f"{flag(option)} does nothing with {reason}. Leave it out."
            raise UsageError(message, option=option)


def _forecast_for_images(plans: Sequence[Plan], settings: Settings) -> list[Notice]:
    from bids_app.signals.images import BoldImage

    inventory, running = plans[0].inventory, settings.running
    regions = max((plan.recipe.atlas.regions for plan in plans), key=len)
    try:
        volumes_per_run = BoldImage.open(inventory.scans[0].path).n_volumes
    except DataError:
        volumes_per_run = USUAL_VOLUMES
    study = unread_study(inventory, settings)
    volumes = volumes_per_run * len(inventory.scans) // len(study)  # a sample's runs are joined
    size = Size(len(study), len(regions), volumes, workers=running.nprocs)
    notices = without_label_notices(
        describe_unread(study, regions, size, running.memory_bytes), study
    )
    n_atlases, n_denoisings = len(settings.regions.atlases), len(settings.signal.denoisings)
    if n_atlases > 1:
        notices.append(Notice("plan", f"That is for the largest of {n_atlases} atlases."))
    if n_denoisings > 1:
        notices.append(Notice("plan", f"That is for each of {n_denoisings} denoisings."))
    text = "That leaves out reading any images whose series are not yet saved."
    return [*notices, Notice("plan", text)]
