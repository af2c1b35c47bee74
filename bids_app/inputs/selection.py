"""Which scans the Selection options ask for."""

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from bids_app.errors import NothingSelected, UsageError, unknown
from bids_app.formats.bids_entities import entity_keys
from bids_app.formats.tables import read_json
from bids_app.inputs.names import label, listed, loose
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
        raise UsageError(f'{path} has no "bold" query. Write one like {{"bold": {{"run": 1}}}}.')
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
    return ANY if value == ANY else loose(str(value), key)


def passes(scan: Scan, filters: Filters) -> bool:
    has = scan.keys | ({"desc": "preproc"} if scan.layout == "fmriprep" else {})
    return all(
        (ANY in allowed or loose(value, key) in allowed)
        if (value := has.get(key))
        else ABSENT in allowed
        for key, allowed in filters.items()
    )


def pick_participants(typed: Sequence[str], spellings: Mapping[str, str]) -> set[str]:
    """The participants meant. `spellings` gives the participant for each name that may be typed."""
    if not typed:
        return set(spellings.values())
    alike: dict[str, set[str]] = {}
    for spelling, participant in spellings.items():
        alike.setdefault(loose(spelling), set()).add(participant)
    picked = set()
    for text in typed:
        exact = spellings.get(label(text))
        matches = {exact} if exact else alike.get(loose(text), set())
        if len(matches) != 1:
            choices = listed(sorted(matches or set(spellings.values())))
            raise NothingSelected(
                f"--participant-label {text} matches {'several' if matches else 'no'} "
                f"participants. Choose from: {choices}."
            )
        picked |= matches
    return picked


def select(scans: Sequence[Scan], selection: Selection) -> list[Scan]:
    """The scans of the sessions, tasks and filters asked for. Choosing none is an error."""
    steps: list[tuple[str, Filters]] = [
        (f"--{option}-id {' '.join(typed)}", {key: {loose(text, key) for text in typed}})
        for option, key, typed in (
            ("session", "ses", selection.sessions),
            ("task", "task", selection.tasks),
        )
        if typed
    ]
    if selection.space:
        steps.append((f"--space {selection.space}", {"space": {loose(selection.space, "space")}}))
    if selection.filter_file:
        keys_in_use = {key for scan in scans for key in scan.keys}
        filters = read_filters(Path(selection.filter_file), keys_in_use)
        if filters:
            steps.append((f"--bids-filter-file {selection.filter_file}", filters))
    for option, allowed in steps:
        if not (kept := [scan for scan in scans if passes(scan, allowed)]):
            raise NothingSelected(f"No scan matches {option}. Found: {_values(scans, allowed)}.")
        scans = kept
    return list(scans)


def _values(scans: Sequence[Scan], keys: Collection[str]) -> str:
    found = {f"{key}-{value}" for scan in scans for key, value in scan.keys.items() if key in keys}
    return listed(sorted(found), 20) or f"no {' or '.join(keys)} in the names"


def parse_columns(text: str | None) -> tuple[int, ...]:
    """`1-90,95` as column numbers from 0."""
    if text is None:
        return ()
    columns: list[int] = []
    for part in re.split(r"[,\s]+", re.sub(r"\s*[-:]\s*", "-", text.strip())):
        span = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", part)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 1 <= first <= last:
            raise UsageError(
                f"--roi-columns {text}: write columns, counted from 1, as in 1-116 or 1-90,95."
            )
        if len(columns) + last - first >= MAX_REGIONS:
            raise UsageError(f"--roi-columns {text}: the limit is {MAX_REGIONS:,} regions.")
        columns += range(first - 1, last)
    if len(set(columns)) < max(len(columns), 2):
        raise UsageError(f"--roi-columns {text}: choose two columns or more, each of them once.")
    return tuple(columns)
