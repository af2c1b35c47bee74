"""The participant level leaves its options behind, so that `group` need not be told them again."""

import logging
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from bids_app.atlases.catalogue import DEFAULT_ATLAS
from bids_app.errors import UsageError, UserError
from bids_app.evaluation.parts import as_tuple
from bids_app.inputs.layouts import denoised
from bids_app.inputs.options import Selection
from bids_app.outputs.files import json_bytes, plain, read_json, write
from bids_app.outputs.names import Names, short_hash
from bids_app.records.notice import Notice, log_notices
from bids_app.records.scan import Scan
from bids_app.workflows.exclusions import grouped
from bids_app.workflows.settings import DEFAULTS, PROCESSING, Options, Settings, as_typed
from bids_app.workflows.stages.find import search
from bids_app.workflows.stages.plan import Plan

log = logging.getLogger(__name__)

PREFIX = "participant_atlas-"
NARROWING = ("session_id", "task_id", "bids_filter_file")  # the options that choose among scans
MIN_SHARE_CHOSEN = 0.9  # a choice of scans that keeps a smaller share of people is not inherited
_DEFAULT_VALUES = plain(DEFAULTS.options(PROCESSING))
_HERITABLE = [name for name in DEFAULTS.options(PROCESSING) if name != "participant_label"]

Records = dict[Path, Options]  # the options of participant jobs, by the file that records them


@contextmanager
def recording_options(settings: Settings, plan: Plan) -> Iterator[None]:
    """Record the options at once, in case the job is killed; withdraw them if they are refused.

    Jobs with the same settings write the same file; a new exclusion limit replaces the old.
    """
    names = plan.recipe.names
    options = {name: settings.options()[name] for name in _HERITABLE}
    # Beside a pipeline's tables, it is --atlas that chooses its denoised images.
    atlas_chose_input = plan.inventory.found.about.get("data") == denoised.ABOUT
    if plan.from_images and not atlas_chose_input and options["atlas"] == DEFAULT_ATLAS:
        options["atlas"] = None
    selection = replace(settings.selection, participants=Selection.participants, input_format=None)
    key = short_hash([settings.input_dir, vars(selection)])
    path = names.root / "logs" / f"{PREFIX}{names.atlas}_desc-{names.desc}_{key}.json"
    previous_file = {path: path.read_bytes()} if path.is_file() else {}
    write({path: json_bytes(settings.as_config(options))})
    try:
        yield
    except UsageError:
        write(previous_file, obsolete=[path])
        raise


def inherit(settings: Settings) -> Settings:
    """Fill in the options that were not typed, from the jobs that best match those that were."""
    if settings.complete:
        return settings
    records = _read_records(settings)
    if not records:
        return settings
    options = settings.options()
    typed = {name: plain(options[name]) for name in _HERITABLE if name in settings.typed}
    candidates = {
        path: _options_to_inherit(records[path], typed) for path in _best_matches(records, typed)
    }
    candidates = _without_trial_runs(settings, candidates)
    if not _all_equal(candidates.values()):
        raise UsageError(_conflict_message(settings, candidates))
    inherited = next(iter(candidates.values()))
    options_text = as_typed(inherited) or "all defaults"
    text = f"Options not given are those of the participant results: {options_text}."
    log_notices([Notice("inherited" if inherited else "plan", text)])
    return settings.adopting(inherited)


def _read_records(settings: Settings) -> Records:
    """The jobs on this input whose series still exist.

    If there are none, the input may have moved, so jobs whose input folder is gone count instead.
    """
    records: Records = {}
    input_dirs = {}
    for path in sorted((settings.output_dir / "logs").glob(f"{PREFIX}*_desc-*_*.json")):
        options = read_json(path, Options)
        if "input_dir" in options and _output_names(path).all_series("*"):
            records[path] = options
            input_dirs[path] = Path(str(options["input_dir"]))
    matching = [path for path in records if input_dirs[path] == settings.input_dir]
    if not matching:
        matching = [path for path in records if not input_dirs[path].exists()]
    return {path: records[path] for path in matching}


def _output_names(record: Path) -> Names:
    """The names of a job's outputs, from the atlas and `desc` in the name of its record."""
    _, atlas, desc, _ = (part.partition("-")[2] for part in record.stem.split("_", 3))
    return Names(record.parents[1], atlas, desc)


def _best_matches(records: Records, typed: Options) -> list[Path]:
    """The records that contradict the fewest typed options."""
    n_differences = {}
    for path, options in records.items():
        recorded = {"atlas": DEFAULT_ATLAS} | options
        n_differences[path] = sum(
            not _agrees(name, value, recorded.get(name)) for name, value in typed.items()
        )
    fewest = min(n_differences.values())
    return [path for path in records if n_differences[path] == fewest]


def _agrees(option: str, typed: object, recorded: object) -> bool:
    """A job with several atlases or denoisings serves any selection of them."""
    if option in ("atlas", "denoise"):
        return set(as_tuple(typed)) <= set(as_tuple(recorded))
    return typed == recorded


def _options_to_inherit(recorded: Options, typed: Options) -> Options:
    return {
        name: value
        for name, value in recorded.items()
        if name in _HERITABLE and name not in typed and value != _DEFAULT_VALUES.get(name)
    }


def _without_trial_runs(settings: Settings, records: Records) -> Records:
    """A job on a small part of the study is a trial run. Its choice of scans is not inherited."""
    full_runs: Records = {}
    trial_runs: Records = {}
    for path, options in _with_sessions_merged(records).items():
        choice = {name: options[name] for name in NARROWING if name in options}
        if not choice or _covers_most_people(settings, options, _output_names(path)):
            full_runs[path] = options
        else:
            log.info(
                "%s is not inherited, since it would leave out much of the study.", as_typed(choice)
            )
            trial_runs[path] = _without_narrowing(options)
    # A trial run adds nothing to a full run that processed its scans in the same way.
    covered = [_without_narrowing(options) for options in full_runs.values()]
    return full_runs | {
        path: options for path, options in trial_runs.items() if options not in covered
    }


def _with_sessions_merged(records: Records) -> Records:
    """Jobs that differ only in their sessions count as one job for all those sessions."""
    merged = {}
    for paths in grouped(records, lambda path: short_hash(records[path] | {"session_id": None})):
        options = dict(records[paths[0]])
        options.pop("session_id", None)
        sessions = [cast(list[str], records[path].get("session_id", [])) for path in paths]
        if all(sessions):  # a job that names no session covers them all
            options["session_id"] = sorted(set().union(*sessions))
        merged[paths[0]] = options
    return merged


def _without_narrowing(options: Options) -> Options:
    return {name: value for name, value in options.items() if name not in NARROWING}


def _covers_most_people(settings: Settings, options: Options, names: Names) -> bool:
    """Whether these options choose nearly everyone, and over half have saved series."""
    try:
        scans = _scans_chosen_by(settings, options)
    except UserError:
        return False
    chosen = {scan.participant for scan in scans}
    processed = {scan.participant for scan in scans if names.series(scan).is_file()}
    try:
        all_scans = _scans_chosen_by(settings, _without_narrowing(options))
    except UserError:  # without its filter, the input may be ambiguous
        all_scans = scans
    n_people = len({scan.participant for scan in all_scans})
    return len(processed) > n_people / 2 and len(chosen) >= MIN_SHARE_CHOSEN * n_people


def _scans_chosen_by(settings: Settings, options: Options) -> Sequence[Scan]:
    for_everyone = settings.adopting(options | {"participant_label": ()})
    return search(for_everyone.source, for_everyone.labels).scans


def _all_equal(values: Iterable[object]) -> bool:
    return len(set(map(short_hash, values))) <= 1


def _conflict_message(settings: Settings, candidates: Records) -> str:
    differing = [
        name
        for name in _HERITABLE
        if not _all_equal(options.get(name) for options in candidates.values())
    ]
    lines = [
        f"The participant results in {settings.output_dir} were made with {len(candidates)} "
        "different settings. Say which to use:"
    ]
    for path, options in candidates.items():
        values = {name: options.get(name, _DEFAULT_VALUES.get(name)) for name in differing}
        lines.append(f"  {as_typed(values)}")
        lines.append(f"      or: --config {shlex.quote(str(path))}")
    return "\n".join(lines)
