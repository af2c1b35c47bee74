"""Applies the Selection options: participants, sessions, tasks, filters and columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bids_app.errors import NothingSelected, UsageError, listed, unknown
from bids_app.formats.bids_entities import entity_keys
from bids_app.formats.tables import read_json
from bids_app.inputs.names import bids_label, canonical
from bids_app.inputs.options import Selection
from bids_app.records.limits import MAX_REGIONS
from bids_app.records.scan import Scan

# Filter files name entities as pybids does. These names are accepted too, though pybids lacks them.
EXTRA_ENTITY_KEYS = {
    "resolution": "res",
    "density": "den",
    "statistic": "stat",
    "measure": "meas",
    "cohort": "cohort",
}
SET_BY_LAYOUT = ("datatype", "suffix", "extension")
ANY = "*"
ABSENT = ""

Filters = dict[str, set[str]]  # the values allowed for each entity's key


def read_filters(path: Path, keys_in_use: Collection[str]) -> Filters:
    """The `bold` query of a BIDS filter file.

    Besides BIDS's own entities, it may name any key that the scans' names use.
    """
    content = read_json(path)
    query = content.get("bold", content)
    if not isinstance(query, dict) or any(isinstance(value, dict) for value in query.values()):
        raise UsageError(
            f'{path} has no "bold" query. Write one like {{"bold": {{"run": 1}}}}.',
            option="bids_filter_file",
        )
    filters = {}
    for name, wanted in query.items():
        if name in SET_BY_LAYOUT:
            continue
        key = _entity_key(path, name, keys_in_use)
        values = wanted if isinstance(wanted, list) else [wanted]
        filters[key] = {_allowed_value(value, key) for value in values}
    return filters


def _entity_key(path: Path, name: str, keys_in_use: Collection[str]) -> str:
    """The key in file names that a filter file means by `name`."""
    known = {**entity_keys(), **EXTRA_ENTITY_KEYS}
    key = known.get(name, name)
    if key in keys_in_use:
        return key
    if name in keys_in_use:  # Some pipelines spell an entity out, as in `modality-bold`.
        return name
    if key in known.values():
        return key
    raise unknown(f"entity in {path}:", name, [*known, *sorted(keys_in_use)])


def _allowed_value(value: object, key: str) -> str:
    if value is None:
        return ABSENT
    return ANY if value == ANY else canonical(str(value), key)


def pick_participants(requested: Sequence[str], spellings: Mapping[str, str]) -> set[str]:
    """The participants that were requested, or all of them if none was.

    `spellings` gives the participant for each name that the user may type.
    """
    everyone = set(spellings.values())
    if not requested:
        return everyone
    by_canonical_name: dict[str, set[str]] = {}
    for spelling, participant in spellings.items():
        by_canonical_name.setdefault(canonical(spelling), set()).add(participant)
    picked = set()
    for text in requested:
        exact = spellings.get(bids_label(text))
        matches = {exact} if exact else by_canonical_name.get(canonical(text), set())
        if len(matches) != 1:
            raise NothingSelected(
                f"--participant-label {text} matches {'several' if matches else 'no'} "
                f"participants. Choose from: {listed(sorted(matches or everyone))}.",
                option="participant_label",
            )
        picked |= matches
    return picked


def select(scans: Sequence[Scan], selection: Selection) -> list[Scan]:
    """The scans of the requested sessions, tasks, space and filters. Finding none is an error."""
    for option, filters in _filters_by_option(scans, selection).items():
        kept = [scan for scan in scans if _passes(scan, filters)]
        if not kept:
            raise NothingSelected(
                f"No scan matches {option}. Found: {_describe_values(scans, filters)}."
            )
        scans = kept
    return list(scans)


def _filters_by_option(scans: Sequence[Scan], selection: Selection) -> dict[str, Filters]:
    """Each option that was given, as the user typed it, with the filters that it stands for."""
    by_option = {}
    for option, key, values in (
        ("--session-id", "ses", selection.sessions),
        ("--task-id", "task", selection.tasks),
        ("--space", "space", (selection.space,) if selection.space else ()),
    ):
        if values:
            allowed = {canonical(value, key) for value in values}
            by_option[f"{option} {' '.join(values)}"] = {key: allowed}
    if selection.filter_file:
        keys_in_use = {key for scan in scans for key in scan.keys}
        if filters := read_filters(Path(selection.filter_file), keys_in_use):
            by_option[f"--bids-filter-file {selection.filter_file}"] = filters
    return by_option


def _passes(scan: Scan, filters: Filters) -> bool:
    entities = scan.keys
    if scan.layout == "fmriprep":
        # Every image that is read has this in its name, but scans do not record it.
        entities = entities | {"desc": "preproc"}
    return all(_is_allowed(key, entities.get(key), allowed) for key, allowed in filters.items())


def _is_allowed(key: str, value: str | None, allowed: set[str]) -> bool:
    if not value:
        return ABSENT in allowed
    return ANY in allowed or canonical(value, key) in allowed


def _describe_values(scans: Sequence[Scan], keys: Collection[str]) -> str:
    pairs = {f"{key}-{value}" for scan in scans for key, value in scan.keys.items() if key in keys}
    return listed(sorted(pairs), 20) or f"no {' or '.join(keys)} in the names"


def parse_columns(text: str | None) -> tuple[int, ...]:
    """A value of --roi-columns, such as `1-90,95`, as indices from 0."""
    if text is None:
        return ()
    with_plain_dashes = re.sub(r"\s*[-:]\s*", "-", text.strip())
    columns: list[int] = []
    for part in re.split(r"[,\s]+", with_plain_dashes):
        span = _parse_span(part)
        if not span:
            raise UsageError(
                f"--roi-columns {text}: write columns, counted from 1, as in 1-116 or 1-90,95.",
                option="roi_columns",
            )
        if len(columns) + len(span) > MAX_REGIONS:
            raise UsageError(
                f"--roi-columns {text}: the limit is {MAX_REGIONS:,} regions.", option="roi_columns"
            )
        columns += span
    if len(columns) < 2 or len(set(columns)) < len(columns):
        raise UsageError(
            f"--roi-columns {text}: choose at least two columns, and none twice.",
            option="roi_columns",
        )
    return tuple(columns)


def _parse_span(text: str) -> range | None:
    """`3-5` or `3` as indices from 0, or None if it is not a valid span."""
    match = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", text)
    if not match:
        return None
    first = int(match[1])
    last = int(match[2] or match[1])
    return range(first - 1, last) if 1 <= first <= last else None
