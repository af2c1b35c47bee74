"""The participant level: region series, networks and a report for each person."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace

from bids_app.errors import NoInput, UsageError, counted, flag
from bids_app.outputs.dataset import locked
from bids_app.outputs.files import text_bytes, write
from bids_app.outputs.results import frame_bytes
from bids_app.outputs.sidecars import is_current, sidecar_of
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.exclusions import log_exclusions
from bids_app.records.provenance import Provenance
from bids_app.report.methods import methods_markdown
from bids_app.workflows import networks
from bids_app.workflows.exclusions import exit_code, grouped, left_out_table
from bids_app.workflows.inheritance import NARROWING, inherit, recording_options
from bids_app.workflows.networks import Grids, Network
from bids_app.workflows.participant_report import Person, draw, is_drawn
from bids_app.workflows.reuse import stamp
from bids_app.workflows.series import Recipe, fingerprint, load_sample, saved, series_of
from bids_app.workflows.settings import Settings, as_typed
from bids_app.workflows.stages.extract import StudySeries, extract
from bids_app.workflows.stages.find import find_unlabelled, sample_key
from bids_app.workflows.stages.limits import UsableRuns, keep_usable
from bids_app.workflows.stages.plan import Plan, plan

log = logging.getLogger(__name__)

MEGABYTES_AT_REST = 300
LOGGED_COLUMNS = ["file", "participant_id", "reason", "kind"]


def run(settings: Settings) -> int:
    running = settings.running
    if running.reports_only:
        settings = inherit(settings)
    inventory = find_unlabelled(settings.source, settings.labels)
    if inventory.scans[0].kind == "matrix":
        raise UsageError("Ready-made networks need no participant level. Run the group level.")
    _note_unused(settings)
    plans = plan(inventory, settings.extraction)
    if running.reports_only:
        return max(_finish_all(_already_run(each), {}, settings) for each in plans)
    grids = {each: networks.grids(settings.analysis, each.recipe.atlas) for each in plans}
    if running.dry_run:
        return _dry_run(grids, running.nprocs)
    with recording_options(settings, plans[0]):
        series = extract(plans)
        return max(_finish_all(each, grids[each.plan], settings) for each in series)


def _already_run(planned: Plan) -> StudySeries:
    """The saved series, of whatever version, and the people who were left out altogether."""
    recipe, inventory = planned.recipe, planned.inventory
    runs = {scan: saved(recipe, scan) for scan in inventory.scans}
    listed = {s.participant for s in runs if recipe.names.exclusions(s.participant).is_file()}
    if not (people := listed | {scan.participant for scan, run in runs.items() if run}):
        raise NoInput(
            f"{recipe.names.root} holds no series with these options, so there is nothing to "
            "redraw. Leave out --reports-only."
        )
    scans = tuple(scan for scan in runs if scan.participant in people)
    left_out = tuple(each for each in inventory.left_out if each.participant in people)
    outcomes = [runs[s] or series_of([recipe], s, planned.tables.get(s), False)[0] for s in scans]
    return StudySeries(
        replace(planned, inventory=replace(inventory, scans=scans, left_out=left_out)), outcomes
    )


def _people(usable: UsableRuns) -> Iterator[Person]:
    kept = {run.scan: run for run in usable.runs}
    samples, left_out = defaultdict(list), defaultdict(list)
    for sample in grouped(usable.plan.inventory.scans, sample_key):
        samples[sample[0].participant].append((sample, [kept[s] for s in sample if s in kept]))
    for each in usable.left_out:
        left_out[each.participant].append(each)
    for label in sorted(samples.keys() | left_out.keys()):
        yield Person(label, samples[label], left_out[label])


def _tidy(recipe: Recipe, person: Person) -> None:
    """Clear away results that no longer hold.

    Series that are still current stay, so a limit set too strictly costs no new extraction. So
    do the results of an unreadable file, which may only be out of reach for now.
    """
    failed = {each.path for each in person.left_out if each.kind != "unreadable"}
    for sample, runs in person.samples:
        past_limit = [scan for scan in sample if scan.path in failed]
        for scan in past_limit:
            if not is_current(
                series := recipe.names.series(scan),
                fingerprint(recipe, stamp(scan, recipe.names.root)),
            ):
                write({}, [sidecar_of(series), series, recipe.names.quality(scan)])
        if runs or past_limit:
            networks.remove_outdated(recipe.names, sample, runs)


def _finish_all(series: StudySeries, grids: Grids, settings: Settings) -> int:
    usable = keep_usable([series], settings.exclusion)
    about = usable.provenance(settings.command)
    recipe, running, people, tasks = usable.plan.recipe, settings.running, list(_people(usable)), []
    shared = any(settings.options()[name] for name in (*NARROWING, "space"))
    for person in people:
        with _whole(recipe, person, shared) as whole:
            if not running.reports_only:
                _tidy(recipe, person)
                path, rows = recipe.names.exclusions(person.label), whole.left_out
                write(
                    {path: frame_bytes(left_out_table(rows, recipe.input_dir)[LOGGED_COLUMNS])}
                    if rows
                    else {},
                    [path],
                )
        missing = [
            n for each in person.samples for n in networks.missing(recipe.names, grids, *each)
        ]
        if missing or running.reports_only or not (running.no_reports or is_drawn(recipe, whole)):
            tasks.append((recipe, person, missing, None if running.no_reports else about, shared))
    processes = len(tasks) > 4 * running.nprocs  # unlike threads, they wait for the first task
    with progress("Networks and reports", len(tasks)) as advance:
        for warnings in run_tasks(_finish, tasks, processes=processes, remote=True):
            for warning in warnings:
                log.warning("%s", warning)
            advance(1)
    if not running.reports_only:
        made = networks.describe((name, point) for name, grid in grids.items() for point in grid)
        citation = text_bytes(methods_markdown(about | {"networks": made}))
        write({recipe.names.root / "logs" / "CITATION.md": citation})
        kept, lost = counted(len(usable.runs), "scan"), len(usable.left_out)
        print(f"Series and networks of {kept} ({lost} left out): {recipe.names.root}")
    if not running.no_reports:
        print(f"Report: {recipe.names.report(people[0].label if len(people) == 1 else '*')}")
    return exit_code(usable.left_out)


def _finish(
    recipe: Recipe,
    person: Person,
    missing: Sequence[Network],
    about: Provenance | None,
    shared: bool,
) -> list[str]:
    """Write the missing networks and, given `about`, the report; give any warnings."""
    warnings = []
    for same_sample in grouped(missing, lambda network: network.runs[0]):
        sample = load_sample(same_sample[0].runs)
        warnings += [networks.compute(recipe, network, sample) for network in same_sample]
    if about:
        with _whole(recipe, person, shared) as whole:
            draw(recipe, whole, about)
    return list(filter(None, warnings))


@contextmanager
def _whole(recipe: Recipe, person: Person, shared: bool) -> Iterator[Person]:
    """A person has one report and one list of exclusions, which may be `shared` by several jobs."""
    with locked(recipe.names.root, f"sub-{person.label}") if shared else nullcontext():
        yield person.with_other_scans(recipe) if shared else person


def _note_unused(settings: Settings) -> None:
    """Both levels are often given one list of options, so these are no error."""
    unused = {*settings.options(["analysis"]), "analysis_name", "include"}
    unused -= {"method", "param", "max_mean_fd"}
    if typed := sorted(settings.typed & unused):
        log.info("Only the group level uses %s.", ", ".join(map(flag, typed)))


def _dry_run(plans: Mapping[Plan, Grids], cores: int) -> int:
    first, grids = next(iter(plans.items()))
    root = first.recipe.input_dir
    for each in plans:
        for scan in each.inventory.scans:
            print(f"{scan.path.relative_to(root)} -> {each.recipe.names.series(scan).name}")
    log_exclusions(left_out_table(first.inventory.left_out, root))
    for name, grid in grids.items():
        values = {f"{name}.{key}": sorted({point[key] for point in grid}) for key in grid[0]}
        at = f", at {as_typed({'param': values})}" if values else ""
        print(f"{name}: {counted(len(grid), 'network')} for each sample{at}")
    gigabytes = MEGABYTES_AT_REST * (1 + cores) / 1000
    print(f"Estimated: {gigabytes:.1f} GB of memory on {counted(cores, 'core')}.")
    print("This was a dry run: nothing was written.")
    return 0
