"""The participant level: region series, networks and a report for each person."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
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
from bids_app.records.notice import Notice, log_notices
from bids_app.records.provenance import Provenance
from bids_app.records.scan import Scan
from bids_app.report.methods import methods_markdown
from bids_app.workflows import networks
from bids_app.workflows.exclusions import exit_code, grouped, left_out_table
from bids_app.workflows.inheritance import NARROWING, inherit, recording_options
from bids_app.workflows.networks import Grids, Network
from bids_app.workflows.participant_report import Person, SampleRuns, draw, is_drawn
from bids_app.workflows.reuse import stamp
from bids_app.workflows.series import Recipe, fingerprint, load_sample, saved, series_of
from bids_app.workflows.settings import Settings, as_typed
from bids_app.workflows.stages.describe import describe_regions
from bids_app.workflows.stages.extract import Outcome, StudySeries, extract
from bids_app.workflows.stages.find import find_unlabelled, sample_key
from bids_app.workflows.stages.limits import UsableRuns, keep_usable
from bids_app.workflows.stages.plan import Plan, plan

log = logging.getLogger(__name__)

MEGABYTES_PER_PROCESS = 300
LOGGED_COLUMNS = ["file", "participant_id", "reason", "kind"]


def run(settings: Settings) -> int:
    running = settings.running
    if running.reports_only:
        settings = inherit(settings)
    inventory = find_unlabelled(settings.source, settings.labels)
    if inventory.scans[0].kind == "matrix":
        raise UsageError("Ready-made networks need no participant level. Run the group level.")
    _log_unused_options(settings)
    plans = plan(inventory, settings.extraction)
    if running.reports_only:
        return max(_write_outputs(_saved_series(atlas_plan), {}, settings) for atlas_plan in plans)
    grids = {
        atlas_plan: networks.grids(settings.analysis, atlas_plan.recipe.atlas)
        for atlas_plan in plans
    }
    if running.dry_run:
        _print_dry_run(plans, grids[plans[0]], running.nprocs)
        return 0
    with nullcontext() if running.trial_run else recording_options(settings, plans[0]):
        by_plan = extract(plans)
        describe_regions(by_plan)
        return max(_write_outputs(series, grids[series.plan], settings) for series in by_plan)


def _saved_series(atlas_plan: Plan) -> StudySeries:
    """The series of everyone whom an earlier job processed or left out, whatever its version."""
    recipe = atlas_plan.recipe
    inventory = atlas_plan.inventory
    saved_runs = {scan: saved(recipe, scan) for scan in inventory.scans}
    people = {
        scan.participant
        for scan, run in saved_runs.items()
        if run or recipe.names.exclusions(scan.participant).is_file()
    }
    if not people:
        raise NoInput(
            f"{recipe.names.root} holds no series with these options, so there is nothing to "
            "redraw. Leave out --reports-only."
        )

    def read_again(scan: Scan) -> Outcome:
        (outcome,) = series_of([recipe], scan, atlas_plan.tables.get(scan), save=False)
        return outcome

    inventory = replace(
        inventory,
        scans=tuple(scan for scan in saved_runs if scan.participant in people),
        left_out=tuple(scan for scan in inventory.left_out if scan.participant in people),
    )
    outcomes = [saved_runs[scan] or read_again(scan) for scan in inventory.scans]
    return StudySeries(replace(atlas_plan, inventory=inventory), outcomes)


def _write_outputs(series: StudySeries, grids: Grids, settings: Settings) -> int:
    """Write all that follows from one plan's series, and return the exit code."""
    usable = keep_usable([series], settings.exclusion)
    about = usable.provenance(settings.command)
    recipe = usable.plan.recipe
    people = list(_people(usable))
    _update_people(recipe, people, grids, about, settings)
    if not settings.running.reports_only:
        _write_citation(recipe, grids, about)
        kept = counted(len(usable.runs), "scan")
        n_left_out = len(usable.left_out)
        print(f"Series and networks of {kept} ({n_left_out} left out): {recipe.names.root}")
    if not settings.running.no_reports:
        label = people[0].label if len(people) == 1 else "*"
        print(f"Report: {recipe.names.report(label)}")
        log_notices(_page_notices(recipe, people), logging.DEBUG)
    return exit_code(usable.left_out)


def _page_notices(recipe: Recipe, people: Sequence[Person]) -> Iterator[Notice]:
    """For a front end: where each person's page is, and why any of their scans was left out."""
    for person in people:
        who = (f"sub-{person.label}",)
        yield Notice("page", str(recipe.names.report(person.label)), people=who)
        for scan in person.left_out:
            yield Notice("left_out", scan.reason, people=who)


def _people(usable: UsableRuns) -> Iterator[Person]:
    run_of_scan = {run.scan: run for run in usable.runs}
    samples = defaultdict(list)
    for scans in grouped(usable.plan.inventory.scans, sample_key):
        runs = [run_of_scan[scan] for scan in scans if scan in run_of_scan]
        samples[scans[0].participant].append(SampleRuns(scans, runs))
    left_out = defaultdict(list)
    for scan in usable.left_out:
        left_out[scan.participant].append(scan)
    for label in sorted(samples.keys() | left_out.keys()):
        yield Person(label, samples[label], left_out[label])


def _update_people(
    recipe: Recipe, people: Sequence[Person], grids: Grids, about: Provenance, settings: Settings
) -> None:
    """Bring each person's list of exclusions, networks and report up to date."""
    running = settings.running
    # A job that chooses only some of a person's scans may share that person with other jobs.
    shared = any(settings.options()[name] for name in (*NARROWING, "space"))
    about_for_report = None if running.no_reports else about
    tasks = []
    for person in people:
        with _across_jobs(recipe, person, shared) as whole_person:
            if not running.reports_only:
                _remove_outdated(recipe, person)
                _write_exclusions(recipe, whole_person)
        missing = []
        for sample in person.samples:
            missing += networks.missing(recipe.names, grids, sample.scans, sample.runs)
        must_run = bool(missing) or running.reports_only
        if must_run or (not running.no_reports and not is_drawn(recipe, whole_person)):
            tasks.append((recipe, person, missing, about_for_report, shared))

    # Unlike threads, processes wait for the first task to end, so they need many tasks to pay off.
    use_processes = len(tasks) > 4 * running.nprocs
    with progress("Networks and reports", len(tasks)) as advance:
        for warnings in run_tasks(_write_person, tasks, processes=use_processes, remote=True):
            for warning in warnings:
                log.warning("%s", warning)
            advance(1)


@contextmanager
def _across_jobs(recipe: Recipe, person: Person, shared: bool) -> Iterator[Person]:
    """The person with the scans of other jobs too, which are locked out meanwhile.

    A person has one report and one list of exclusions, however many jobs share their scans.
    """
    if shared:
        with locked(recipe.names.root, f"sub-{person.label}"):
            yield person.with_other_scans(recipe)
    else:
        yield person


def _remove_outdated(recipe: Recipe, person: Person) -> None:
    """Delete results that no longer hold.

    Series that are still current stay, so a limit set too strictly costs no new extraction. So
    do the results of an unreadable file, which may only be out of reach for now.
    """
    names = recipe.names
    excluded_paths = {scan.path for scan in person.left_out if scan.kind != "unreadable"}
    for sample in person.samples:
        excluded = [scan for scan in sample.scans if scan.path in excluded_paths]
        for scan in excluded:
            series_path = names.series(scan)
            if not is_current(series_path, fingerprint(recipe, stamp(scan, names.root))):
                write({}, obsolete=[sidecar_of(series_path), series_path, names.quality(scan)])
        if sample.runs or excluded:
            networks.remove_outdated(names, sample.scans, sample.runs)


def _write_exclusions(recipe: Recipe, person: Person) -> None:
    path = recipe.names.exclusions(person.label)
    files = {}
    if person.left_out:
        table = left_out_table(person.left_out, recipe.input_dir)
        files[path] = frame_bytes(table[LOGGED_COLUMNS])
    write(files, obsolete=[path])


def _write_person(
    recipe: Recipe,
    person: Person,
    missing: Sequence[Network],
    about: Provenance | None,
    shared: bool,
) -> list[str]:
    """Write the missing networks and, given `about`, the report. Return any warnings."""
    warnings = []
    for sample_networks in grouped(missing, lambda network: network.runs[0]):
        sample = load_sample(sample_networks[0].runs)
        for network in sample_networks:
            if warning := networks.compute(recipe, network, sample):
                warnings.append(warning)
    if about:
        with _across_jobs(recipe, person, shared) as whole_person:
            draw(recipe, whole_person, about)
    return warnings


def _write_citation(recipe: Recipe, grids: Grids, about: Provenance) -> None:
    methods = networks.describe((name, point) for name, grid in grids.items() for point in grid)
    text = methods_markdown(about | {"networks": methods})
    write({recipe.names.root / "logs" / "CITATION.md": text_bytes(text)})


def _log_unused_options(settings: Settings) -> None:
    """Both levels are often given one list of options, so the group level's are no error here."""
    group_only = {*settings.options(["analysis"]), "analysis_name", "include"}
    group_only -= {"method", "param", "max_mean_fd", "keep_faulty"}
    if unused := sorted(settings.typed & group_only):
        log.info("Only the group level uses %s.", ", ".join(map(flag, unused)))


def _print_dry_run(plans: Sequence[Plan], grids: Grids, cores: int) -> None:
    input_dir = plans[0].recipe.input_dir
    for atlas_plan in plans:
        for scan in atlas_plan.inventory.scans:
            series_path = atlas_plan.recipe.names.series(scan)
            print(f"{scan.path.relative_to(input_dir)} -> {series_path.name}")
    log_exclusions(left_out_table(plans[0].inventory.left_out, input_dir))
    for method, grid in grids.items():
        line = f"{method}: {counted(len(grid), 'network')} for each sample"
        values = {f"{method}.{key}": sorted({point[key] for point in grid}) for key in grid[0]}
        if values:
            line += f", at {as_typed({'param': values})}"
        print(line)
    gigabytes = MEGABYTES_PER_PROCESS * (1 + cores) / 1000
    print(f"Estimated: {gigabytes:.1f} GB of memory on {counted(cores, 'core')}.")
    print("This was a dry run: nothing was written.")
