"""The third stage: which runs pass the quality limits, and what was applied to those that do."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from bids_app.errors import Excluded, counted
from bids_app.inputs.layouts.timeseries import GRID_ENTITIES
from bids_app.records.exclusions import log_exclusions
from bids_app.records.faults import fault_error
from bids_app.records.provenance import AtlasRecord, Provenance, software_and_date
from bids_app.records.scan import Scan
from bids_app.signals.exclusion import apply_limits
from bids_app.signals.options import ExclusionOptions
from bids_app.workflows.exclusions import LeftOut, grouped, left_out_table
from bids_app.workflows.series import Extracted
from bids_app.workflows.settings import Extraction, Options, as_typed
from bids_app.workflows.stages.extract import Outcome, StudySeries, check_options
from bids_app.workflows.stages.find import sample_key
from bids_app.workflows.stages.plan import Plan

log = logging.getLogger(__name__)

RunKey = tuple[tuple[str, str], ...]


@dataclass(frozen=True, eq=False)
class UsableRuns:
    plan: Plan
    runs: Sequence[Extracted]
    left_out: Sequence[LeftOut]  # at any stage so far
    about: Provenance
    # The same runs in the same order, with further atlases and denoisings.
    others: tuple["UsableRuns", ...] = ()

    @property
    def by_name(self) -> dict[str, "UsableRuns"]:
        return {each.plan.name: each for each in (self, *self.others)}

    @cached_property
    def samples(self) -> list[list[Extracted]]:
        """The runs that are joined into each network."""
        return grouped(self.runs, lambda run: sample_key(run.scan))

    @cached_property
    def exclusions(self) -> pd.DataFrame:
        """With each scan's class, where that is known."""
        target_of: dict[Path, object] = {}
        for each in self.by_name.values():
            inventory = each.plan.inventory
            targets = inventory.labels.table.get("target", ()) if inventory.labels else ()
            target_of |= zip((scan.path for scan in inventory.scans), targets, strict=False)
        left_out = (replace(s, true=target_of.get(s.path, s.true)) for s in self.left_out)
        return left_out_table(left_out, inventory.found.root)

    def provenance(self, command: str) -> Provenance:
        about = software_and_date() | self.about
        return about | {"command": command} if command else about


def keep_usable(series: Sequence[StudySeries], limits: ExclusionOptions) -> UsableRuns:
    """With several atlases or denoisings, a run is kept only if it passes with all of them."""
    versions = [_within_limits(each, limits) for each in series]
    usable = _with_shared_runs(versions) if len(versions) > 1 else versions[0]
    if usable.about["not_applied"]:
        log.info("Not applied: %s.", "; ".join(usable.about["not_applied"]))
    log_exclusions(usable.exclusions)
    return usable


def describe_processing(runs: Sequence[Extracted], options: Extraction) -> Provenance:
    """What really ran, for the log and the report."""
    about: Provenance = {"signal": {}, "exclusion": {}}
    skipped: Counter[tuple[str, str]] = Counter()  # runs, by option and reason
    for run in runs:
        met, unjudged = apply_limits(run.sidecar["Quality"], options.limits)
        about["signal"] |= run.sidecar.get("Parameters", {})
        about["exclusion"] |= met
        skipped.update((run.sidecar["NotApplied"] | unjudged).items())
    values = vars(options.signal) | vars(options.limits)
    options_by_reason: dict[str, Options] = {}
    for (option, reason), count in skipped.items():
        share = "" if count == len(runs) else f", in {count} of {len(runs)} scans"
        options_by_reason.setdefault(reason + share, {})[option] = values[option]
    about["not_applied"] = [
        f"{as_typed(names)} ({why})" for why, names in options_by_reason.items()
    ]
    notices = (notice for run in runs for notice in run.sidecar.get("Notices", ()))
    about["notices"] = list(dict.fromkeys(notices))
    return about


def _within_limits(series: StudySeries, limits: ExclusionOptions) -> UsableRuns:
    plan, inventory = series.plan, series.plan.inventory
    outcomes = [
        _judged(outcome, plan, limits) if isinstance(outcome, Extracted) else outcome
        for outcome in series.outcomes
    ]
    check_options(outcomes)
    runs = [outcome for outcome in outcomes if isinstance(outcome, Extracted)]
    left_out = [outcome for outcome in outcomes if isinstance(outcome, LeftOut)]
    unchecked = [run for run in runs if run.scan.kind == "image" and "Faults" not in run.sidecar]
    if unchecked and not plan.recipe.options.keeps_faulty:
        log.info(
            "An earlier version saved the series of %s, without checking whether they are frozen "
            "or misplaced. To check them, use a new OUTPUT_DIR.",
            counted(len(unchecked), "image"),
        )

    applied = describe_processing(runs, plan.recipe.options)
    for notice in applied["notices"]:
        log.info("%s", notice)
    atlas = plan.recipe.atlas
    atlas_record: AtlasRecord = {"name": atlas.name, "regions": len(atlas.regions)}
    if atlas.citation:
        atlas_record["citation"] = atlas.citation
    about = inventory.about | applied | {"atlas": atlas_record}
    about["notices"] = [*inventory.about.get("notices", ()), *applied["notices"]]
    about["timings"] = {"Region series": round(series.seconds, 2)}
    return UsableRuns(plan, runs, [*inventory.left_out, *left_out], about)


def _judged(run: Extracted, plan: Plan, limits: ExclusionOptions) -> Outcome:
    """The run with the motion that the labels give it, or why it is left out."""
    inventory, quality = plan.inventory, run.sidecar["Quality"]
    if run.scan in inventory.spare_motion:
        quality = {"mean_fd": inventory.spare_motion[run.scan]} | quality
    if run.scan in inventory.stated_motion:
        quality = quality | {"mean_fd": inventory.stated_motion[run.scan]}
    faults = {} if plan.recipe.options.keeps_faulty else run.sidecar.get("Faults", {})
    for kind, reason in faults.items():
        return LeftOut.because(run.scan, fault_error(kind, reason))
    try:
        _, unjudged = apply_limits(quality, limits)
    except Excluded as error:
        return LeftOut.because(run.scan, error)
    refusal = plan.recipe.refusal(run.scan, unjudged)
    return refusal or replace(run, sidecar=run.sidecar | {"Quality": quality})


def _with_shared_runs(versions: Sequence[UsableRuns]) -> UsableRuns:
    """The first, with the others beside it, each cut to the runs that all of them have."""
    runs_by_key = [{_run_key(run.scan): run for run in each.runs} for each in versions]
    shared = [key for key in runs_by_key[0] if all(key in runs for runs in runs_by_key)]
    # A run that is not shared is listed under the file of the first version that could use it.
    unshared = {key: run.scan for runs in runs_by_key[::-1] for key, run in runs.items()}
    for key in shared:
        del unshared[key]

    failures = [_failures(each) for each in versions]
    lost = []
    for key, scan in unshared.items():
        place = next(place for place, runs in enumerate(runs_by_key) if key not in runs)
        no_table = LeftOut(scan.path, scan.participant, "It has no table.")
        failure = failures[place].get(key, no_table)
        reason = f"With {_described(versions[place].plan, versions)}: {failure.reason}"
        lost.append(replace(failure, path=scan.path, reason=reason))

    first, *others = (
        replace(each, runs=[runs[key] for key in shared])
        for each, runs in zip(versions, runs_by_key, strict=True)
    )
    relisted = {failure for key, failure in failures[0].items() if key in unshared}
    left_out = [scan for scan in first.left_out if scan not in relisted]
    atlases = {each.about["atlas"]["name"]: each.about["atlas"] for each in versions}
    about = first.about | {"atlases": list(atlases.values())}
    if lost:
        notice = (
            f"{counted(len(lost), 'scan')} could be used with only some of the atlases and "
            "denoisings. No specification uses such a scan, so that all are tested alike."
        )
        log.info("%s", notice)
        about["notices"] = [*about["notices"], notice]
    return replace(first, left_out=[*left_out, *lost], about=about, others=tuple(others))


def _run_key(scan: Scan) -> RunKey:
    """The same in every version of a run."""
    return tuple(pair for pair in scan.keys.items() if pair[0] not in GRID_ENTITIES)


def _failures(usable: UsableRuns) -> dict[RunKey, LeftOut]:
    by_path = {failure.path: failure for failure in usable.left_out}
    scans = usable.plan.inventory.found.scans
    return {_run_key(scan): by_path[scan.path] for scan in scans if scan.path in by_path}


def _described(plan: Plan, versions: Sequence[UsableRuns]) -> str:
    """By whatever sets it apart from the other versions."""
    choices = []
    if len({each.plan.recipe.atlas.name for each in versions}) > 1:
        choices.append(f"the atlas {plan.recipe.atlas.name}")
    if len({each.plan.denoising for each in versions}) > 1:
        choices.append(f"the denoising {plan.denoising}")
    return " and ".join(choices)
