"""What the group level can refuse or forecast before it does any long work."""

from collections.abc import Sequence
from dataclasses import replace

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import ALL, Analysis
from bids_app.evaluation.catalogue import MATRICES
from bids_app.evaluation.experiment import check_count, describe_unread
from bids_app.networks.method import Size
from bids_app.outputs.analysis import AnalysisFolder
from bids_app.workflows.exclusions import log_exclusions, tabulate
from bids_app.workflows.settings import Running, Settings, flag
from bids_app.workflows.stages.evaluate import forecast, named
from bids_app.workflows.stages.extract import extract
from bids_app.workflows.stages.find import IDENTITY, Study
from bids_app.workflows.stages.plan import Plan
from bids_app.workflows.stages.screen import screen

USUAL_VOLUMES = 200  # for a forecast, where the first image's header cannot be read


def suited_analysis(study: Study, settings: Settings) -> Analysis:
    """The analysis as it suits this study. Options that could do nothing are refused."""
    check_count(len(study.labels.drop_duplicates(IDENTITY)))
    analysis = replace(settings.analysis, positive_class=study.positive_class)
    # Inner folds by site give way to k-fold where there are too few sites.
    no_folds = analysis.cv == "loo" and analysis.inner_cv in (None, "loo")
    for name, idle in (("folds", no_folds), ("repeats", analysis.cv != "kfold")):
        if idle and name in settings.typed:
            raise UsageError(f"{flag(name)} does nothing with --cv {analysis.cv}. Leave it out.")
    if analysis.test_set and "repeats" in settings.typed:
        raise UsageError("--repeats does nothing with --test-set. Leave it out.")
    tasks = sorted({scan.task for scan in study.scans if scan.task})
    by_task = analysis.target.lower() in ("task", "task_id")
    if len(tasks) > 1 and not (settings.selection.tasks or by_task):
        raise UsageError(
            f"The scans are of several tasks: {', '.join(tasks)}. Choose with --task-id "
            f"{tasks[0]}, or tell them apart with --target task."
        )
    if study.scans[0].kind != "matrix":
        return analysis
    if "method" in settings.typed:
        return replace(analysis, methods=(MATRICES, *analysis.methods))
    as_before = analysis.methods or analysis.as_published  # a saved setting names `pc`
    return replace(analysis, methods=(MATRICES,) if as_before else (MATRICES, ALL))


def check_before_extracting(plans: Sequence[Plan], analysis: Analysis, running: Running) -> None:
    """Images take long to read, so folds that fail and too large a search are refused first."""
    if plans[0].from_images:
        _forecast_images(plans, analysis, running)


def dry_run(
    plans: Sequence[Plan], analysis: Analysis, running: Running, folder: AnalysisFolder
) -> int:
    study = plans[0].study
    print(study.listing())
    if plans[0].from_images:
        log_exclusions(tabulate(study.left_out, study.found.root))
        lines = _forecast_images(plans, analysis, running)
    else:
        cohort = screen(extract(plans, save=False), plans[0].recipe.options.limits)
        lines = forecast(cohort, analysis, running)
    print(*lines, sep="\n")
    print(f"This was a dry run: nothing was written. The results would go to {folder.path}")
    return 0


def _forecast_images(plans: Sequence[Plan], analysis: Analysis, running: Running) -> list[str]:
    from bids_app.signals.images import BoldImage

    study, regions = plans[0].study, max((each.recipe.atlas.regions for each in plans), key=len)
    try:
        volumes = BoldImage.open(study.scans[0].path).n_volumes
    except DataError:
        volumes = USUAL_VOLUMES
    table, analysis = named(study.labels.drop_duplicates(IDENTITY), analysis, study.about)
    volumes = volumes * len(study.scans) // len(table)  # a sample's runs are joined
    size = Size(len(table), len(regions), volumes, workers=running.nprocs)
    lines = describe_unread(table, analysis, regions, size, running.mem_mb * 2**20)
    lines += [f"That is for the largest of {len(plans)} atlases."] * (len(plans) > 1)
    return [*lines, "That leaves out reading any images whose series are not yet saved."]
