"""Gives each file its participant, from the labels table or --label-pattern."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.errors import DataError, UsageError, listed
from bids_app.formats.tables import Table
from bids_app.inputs import label_source
from bids_app.inputs.found import BareColumn
from bids_app.inputs.join import EXTENSION, NO_ID, Join, find_entity_columns, id_columns, join
from bids_app.inputs.names import bids_label, canonical
from bids_app.labels.options import LabelOptions
from bids_app.labels.source import PERSON_COLUMNS
from bids_app.records.scan import Scan

SEVERAL_SETS = "several_sets"  # a kind of error


def assign_participants(
    scans: Sequence[Scan], source: Table | BareColumn | None, options: LabelOptions
) -> list[Scan]:
    """The scans, with the participant, session, task and run that the labels give them."""
    from_pattern = _entities_from_pattern(scans, options.label_pattern)
    from_table = {}
    if isinstance(source, Table):
        from_table = _entities_from_table(scans, source, options)
    elif options.participant_column:
        raise UsageError(
            "--participant-column needs a labels table with a header. Give --labels.",
            option="participant_column",
        )

    first_spellings: dict[str, str] = {}
    assigned = []
    for scan in scans:
        given = from_pattern.get(scan.path, {}) | from_table.get(scan.path, {})
        labels = {key: bids_label(text, key) for key, text in given.items()}
        if person := labels.get("sub"):
            # 1, 001 and sub-001 are the same person.
            labels["sub"] = first_spellings.setdefault(canonical(person), person)
        assigned.append(_with_entities(scan, labels))
    return assigned


def _with_entities(scan: Scan, labels: Mapping[str, str]) -> Scan:
    entities = dict(scan.entities)
    if run := labels.get("run"):
        entities["run"] = run
    return replace(
        scan,
        participant=labels.get("sub") or scan.participant,
        session=labels.get("ses") or scan.session,
        task=labels.get("task") or scan.task,
        entities=tuple(entities.items()),
    )


def _entities_from_pattern(
    scans: Sequence[Scan], pattern: str | None
) -> dict[Path, dict[str, str]]:
    """Unless the pattern captures a session, the label tells a person's scans apart."""
    if not pattern:
        return {}
    return {
        path: {"sub": groups["participant"], "ses": groups.get("session", groups.get("label", ""))}
        for path, groups in label_source.search_names(pattern, scans).items()
        if "participant" in groups
    }


def _entities_from_table(
    scans: Sequence[Scan], table: Table, options: LabelOptions
) -> dict[Path, dict[str, str]]:
    joined = join(table, id_columns(table, options, scans[0].layout), scans)
    if not joined:
        return {}
    columns = find_entity_columns(table)
    if person_column := participant_column(joined, options):
        columns["sub"] = person_column
    return {scan.path: _entities_from_rows(joined, columns, scan) for scan in scans}


def _entities_from_rows(joined: Join, columns: Mapping[str, str], scan: Scan) -> dict[str, str]:
    """The entities on which a scan's rows agree, unless its name already gives the same value."""
    table = joined.table
    rows = joined.rows.get(scan.path, [])
    entities = {}
    for key, column in columns.items():
        cells = [table.columns[column][row] for row in rows]
        values = {canonical(cell, key): cell for cell in cells if cell.lower() not in NO_ID}
        if key == "sub" and len(values) > 1:
            raise DataError(
                f"{table.path}, {table.place(*rows)} give "
                f"{scan.path.name} to different people: {listed(values.values())}. "
                "Keep one of these lines."
            )
        # A participant is always taken from the table, so that all of their files spell it alike.
        in_name = "" if key == "sub" else scan.keys.get(key, "")
        if len(values) == 1 and canonical(in_name, key) not in values:
            (entities[key],) = values.values()
    return entities


def participant_column(joined: Join, options: LabelOptions) -> str | None:
    """The column that gives each file's participant, unless it is the column that was matched."""
    column: str | None
    if options.participant_column:
        column = joined.table.require(options.participant_column)
    else:
        column = joined.table.find("participant_id") or _column_grouping_files(joined)
    return None if column == joined.column else column


def _column_grouping_files(joined: Join) -> str | None:
    """A column such as `subject`, if it ties files together. Those files must share a fold."""
    table = joined.table
    first_rows = {rows[0] for rows in joined.rows.values() if rows}
    for column in filter(None, map(table.find, PERSON_COLUMNS)):
        cells = table.columns[column]
        filled_rows = [row for row in first_rows if cells[row].lower() not in NO_ID]
        people = {canonical(cells[row]) for row in filled_rows}
        files = {table.columns[joined.column][row] for row in filled_rows}
        if 1 < len(people) < len(files):
            return column
    return None


def spelt_id(scan: Scan, joined: Join | None, person_column: str | None) -> str:
    """The person's ID as the labels table spells it, or else as the scan's name does."""
    if joined and joined.rows.get(scan.path):
        first_row = joined.rows[scan.path][0]
        cell = joined.table.columns[person_column or joined.column][first_row]
        if cell and not EXTENSION.search(cell):
            return cell
    reassigned = bids_label(scan.name) != scan.participant
    has_bids_name = f"sub-{scan.name}" in scan.path.as_posix()
    return f"sub-{scan.participant}" if reassigned or has_bids_name else scan.name


def check_distinct(scans: Sequence[Scan]) -> None:
    """Refuse two files with the same BIDS name, which would overwrite each other's results."""
    seen: dict[str, Scan] = {}
    for scan in scans:
        name = "_".join(f"{key}-{value}" for key, value in scan.keys.items())
        first = seen.setdefault(name.casefold(), scan)
        if first is scan:
            continue
        advice, kind = "If one is a copy, remove it.", None
        if first.path.parent != scan.path.parent:
            advice = "If these folders hold separate sets of scans, give one of them as INPUT_DIR."
            kind = SEVERAL_SETS
        raise DataError(
            f"{first.path} and {scan.path} would both be named {name}. {advice} Otherwise, give a "
            "labels table with the columns file and participant_id, and session_id or run to tell "
            "one person's scans apart.",
            kind=kind,
        )
