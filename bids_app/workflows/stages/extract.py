"""The second stage: every scan's region series, reused where their inputs are the same."""

import logging
import time
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace

from bids_app.errors import UsageError, counted
from bids_app.outputs.dataset import describe_atlas, describe_dataset
from bids_app.parallel import release_memory, run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.scan import Scan
from bids_app.workflows.exclusions import LeftOut, grouped
from bids_app.workflows.reuse import check_same_dataset
from bids_app.workflows.series import Extracted, series_of
from bids_app.workflows.stages.plan import Plan, is_ready_made

log = logging.getLogger(__name__)

PATIENCE = 4  # scans that a typed option may fail to apply to, before any that it does

Outcome = Extracted | LeftOut


@dataclass(frozen=True, eq=False)
class StudySeries:
    plan: Plan
    outcomes: Sequence[Outcome]  # one for each scan
    seconds: float = 0


def extract(plans: Sequence[Plan], *, save: bool = True, copy: bool = True) -> list[StudySeries]:
    """Without `copy`, tables that need no cleaning are used as they are, and not saved again."""
    started = time.monotonic()
    save_all = save and (copy or plans[0].from_images)
    saving = {
        s for p in plans for s in p.inventory.scans if save_all or (save and not is_ready_made([s]))
    }
    for recipe in (plan.recipe for plan in plans if not plan.recipe.options.overwrite):
        check_same_dataset(recipe.names, recipe.input_dir, {scan.participant for scan in saving})
    for recipe in (plan.recipe for plan in plans if save):
        describe_dataset(recipe.names.root, recipe.input_dir)
        describe_atlas(recipe.names.root, recipe.atlas.name, recipe.atlas.description)
    together = grouped(plans, lambda plan: plan.inventory)  # the atlases of one set of images
    outcomes = [each for same in together for each in _outcomes(same, saving)]
    release_memory()  # of the tables as they were read
    if reused := sum(isinstance(each, Extracted) and each.reused for each in outcomes[0]):
        log.info("Reused the saved series of %s.", counted(reused, "scan"))
    seconds = time.monotonic() - started
    return [StudySeries(*each, seconds) for each in zip(plans, outcomes, strict=True)]


def _outcomes(plans: Sequence[Plan], saving: Container[Scan]) -> list[list[Outcome]]:
    inventory, tables, recipes = (
        plans[0].inventory,
        plans[0].tables,
        [plan.recipe for plan in plans],
    )
    # Where the labels give the motion, `keep_usable` judges that figure in place of the scan's own.
    limits = replace(recipes[0].options.limits, max_mean_fd=0)
    lenient = [replace(each, options=replace(each.options, limits=limits)) for each in recipes]
    tasks = (
        (lenient if s in inventory.stated_motion else recipes, s, tables.pop(s, None), s in saving)
        for s in inventory.scans
    )
    images = plans[0].from_images
    saves_tables = not images and any(scan in saving for scan in inventory.scans)
    outcomes: list[list[Outcome]] = [[] for _ in plans]
    with progress("Region series", len(inventory.scans)) as advance:
        for by_atlas in run_tasks(series_of, tasks, processes=saves_tables, remote=images):
            for own, each in zip(outcomes, by_atlas, strict=True):
                if isinstance(each, Extracted):
                    each = recipes[0].refusal(each.scan, each.sidecar["NotApplied"]) or each
                own.append(each)
            check_options(outcomes[0], PATIENCE)
            advance(1)
    return outcomes


def check_options(outcomes: Sequence[Outcome], patience: int = 1) -> None:
    """A typed option that suits no scan is the user's slip, not the scans'."""
    if not any(isinstance(each, Extracted) for each in outcomes):
        refused = [e for e in outcomes if isinstance(e, LeftOut) and e.kind == "option"]
        if len(refused) >= patience:
            raise UsageError(f"{refused[0].path}: {refused[0].reason} Leave the option out.")
