"""The second stage: every scan's region series, reused where their inputs are the same."""

import logging
import time
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import starmap

from bids_app.errors import UsageError, counted
from bids_app.inputs.stack import forget_file
from bids_app.outputs.dataset import describe_dataset
from bids_app.parallel import release_memory, run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.scan import Scan
from bids_app.workflows.exclusions import LeftOut, grouped
from bids_app.workflows.reuse import check_same_dataset
from bids_app.workflows.series import Extracted, Recipe, series_of
from bids_app.workflows.stages.plan import Plan, is_ready_made

log = logging.getLogger(__name__)

# The run stops early if a typed option cannot apply to this many scans, and none has passed yet.
PATIENCE = 4

Outcome = Extracted | LeftOut


@dataclass(frozen=True, eq=False)
class StudySeries:
    plan: Plan
    outcomes: Sequence[Outcome]  # one for each scan
    seconds: float = 0


def extract(plans: Sequence[Plan], *, save: bool = True, copy: bool = True) -> list[StudySeries]:
    """Without `copy`, tables that need no cleaning are used as they are, and not saved again."""
    started = time.monotonic()
    to_save: set[Scan] = set()
    if save:
        to_save = _scans_to_save(plans, copy)
        _prepare_output([plan.recipe for plan in plans], to_save)
    outcomes = []
    for plans_of_same_scans in grouped(plans, lambda plan: plan.inventory):
        outcomes += _extract_scans(plans_of_same_scans, to_save)
    forget_file()
    release_memory()  # the input tables are no longer needed
    n_reused = sum(isinstance(outcome, Extracted) and outcome.reused for outcome in outcomes[0])
    if n_reused:
        log.info("Reused the saved series of %s.", counted(n_reused, "scan"))
    seconds = time.monotonic() - started
    return [
        StudySeries(plan, atlas_outcomes, seconds)
        for plan, atlas_outcomes in zip(plans, outcomes, strict=True)
    ]


def _scans_to_save(plans: Sequence[Plan], copy: bool) -> set[Scan]:
    scans = {scan for plan in plans for scan in plan.inventory.scans}
    if copy or plans[0].from_images:
        return scans
    return {scan for scan in scans if not is_ready_made([scan])}


def _prepare_output(recipes: Sequence[Recipe], to_save: set[Scan]) -> None:
    """Nothing is written until every atlas has been checked."""
    people = {scan.participant for scan in to_save}
    for recipe in recipes:
        if not recipe.options.overwrite:
            check_same_dataset(recipe.names, recipe.input_dir, people)
    for recipe in recipes:
        describe_dataset(recipe.names.root, recipe.input_dir)


def _extract_scans(plans: Sequence[Plan], to_save: Container[Scan]) -> list[list[Outcome]]:
    """The outcomes, as atlases x scans. These plans share their scans, so each is read once."""
    inventory = plans[0].inventory
    tables = plans[0].tables
    from_images = plans[0].from_images
    recipes = [plan.recipe for plan in plans]
    # Where the labels give the motion, `keep_usable` judges that figure in place of the scan's own.
    ignoring_motion = [_without_motion_limit(recipe) for recipe in recipes]
    tasks = (
        (
            ignoring_motion if scan in inventory.stated_motion else recipes,
            scan,
            tables.pop(scan, None),  # popped, so that its memory is freed once it is used
            scan in to_save,
        )
        for scan in inventory.scans
    )
    saves_tables = not from_images and any(scan in to_save for scan in inventory.scans)
    results: Iterator[list[Outcome]]
    if plans[0].ready_made and not (from_images or saves_tables):
        # Checking a finished table takes many small steps, over which threads would only contend.
        results = starmap(series_of, tasks)
    else:
        results = run_tasks(series_of, tasks, processes=saves_tables, remote=from_images)
    outcomes: list[list[Outcome]] = [[] for _ in plans]
    with progress("Region series", len(inventory.scans)) as advance:
        for by_atlas in results:
            for recipe, atlas_outcomes, outcome in zip(recipes, outcomes, by_atlas, strict=True):
                refusal = None
                if isinstance(outcome, Extracted):
                    refusal = recipe.refusal(outcome.scan, outcome.sidecar["NotApplied"])
                atlas_outcomes.append(refusal or outcome)
            check_options(outcomes[0], PATIENCE)
            advance(1)
    return outcomes


def _without_motion_limit(recipe: Recipe) -> Recipe:
    limits = replace(recipe.options.limits, max_mean_fd=0)
    return replace(recipe, options=replace(recipe.options, limits=limits))


def check_options(outcomes: Sequence[Outcome], patience: int = 1) -> None:
    """If a typed option suits no scan, refuse the option instead of leaving out every scan."""
    if any(isinstance(outcome, Extracted) for outcome in outcomes):
        return
    refused = [scan for scan in outcomes if isinstance(scan, LeftOut) and scan.kind == "option"]
    if len(refused) >= patience:
        raise UsageError(f"{refused[0].path}: {refused[0].reason} Leave the option out.")
