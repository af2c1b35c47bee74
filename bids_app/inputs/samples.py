"""Makes separate samples of one person's files, where these have different labels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.errors import UserError
from bids_app.formats.tables import Table, same_value
from bids_app.inputs import label_source
from bids_app.inputs.found import BareColumn
from bids_app.inputs.join import Join, id_columns, join
from bids_app.labels.missing import missing_values
from bids_app.labels.options import LabelOptions
from bids_app.labels.source import PERSON_COLUMNS
from bids_app.records.scan import Scan

# A BIDS label has only letters and digits, yet -1 must not become 1.
SIGNS_IN_WORDS = str.maketrans({"-": "m", "+": "plus", ".": "p", ",": "p"})


def split_by_label(
    root: Path,
    scans: Sequence[Scan],
    everything: Sequence[Scan],
    options: LabelOptions,
    source: Table | BareColumn | None,
) -> tuple[list[Scan], list[str]]:
    """The scans and any notice. Runs that would be joined, but differ in label, get a session each.

    `everything` is each scan as it is named on disk.
    """
    samples: dict[object, list[Scan]] = {}
    for scan in scans:
        samples.setdefault((scan.participant, scan.session, scan.task), []).append(scan)
    with_several = [runs for runs in samples.values() if len(runs) > 1]
    if not with_several:
        return list(scans), []
    try:
        labels = _labels(root, everything, with_several, options, source)
    except UserError:  # It is raised again where the labels are needed.
        return list(scans), []

    names_people = isinstance(source, Table) and source.find(
        options.participant_column or "", *PERSON_COLUMNS
    )
    missing = missing_values(options.na_values)
    sessions = {}
    for runs in with_several:
        # Each group's folder may number its people from 1, so a shared name alone proves nothing.
        if not names_people and len({run.path.parent for run in runs}) > 1:
            continue
        texts = {run: labels.get(run.path, "") for run in runs}
        spellings = {same_value(text): text for text in texts.values()}
        if len(spellings.keys() - missing) > 1:
            for run, text in texts.items():
                if same_value(text) not in missing:
                    sessions[run] = (run.session or "") + _as_bids_label(
                        spellings[same_value(text)]
                    )
    if not sessions:
        return list(scans), []
    example, session = next(iter(sessions.items()))
    notice = (
        "One person's files with different labels are separate samples, which share a fold. Each "
        f"takes its label as its session: {example.path.name} is ses-{session}."
    )
    return [replace(scan, session=sessions.get(scan, scan.session)) for scan in scans], [notice]


def _as_bids_label(text: str) -> str:
    return "".join(filter(str.isalnum, text.translate(SIGNS_IN_WORDS)))


def _labels(
    root: Path,
    everything: Sequence[Scan],
    samples: Sequence[Sequence[Scan]],
    options: LabelOptions,
    source: Table | BareColumn | None,
) -> Mapping[Path, str]:
    if options.label_pattern:
        captured = label_source.search_names(options.label_pattern, everything)
        return {path: groups.get("label", "") for path, groups in captured.items()}
    if options.labels == label_source.FOLDERS:
        return label_source.from_folders(root, everything)
    if isinstance(source, BareColumn):
        return label_source.in_file_order(source, everything)
    joined = source and join(source, id_columns(source, options, everything[0].layout), everything)
    if not joined:
        return {}
    if column := joined.table.find(options.target):
        return _column_by_scan(joined, column)
    return _telling_apart(joined, samples)


def _column_by_scan(joined: Join, column: str) -> dict[Path, str]:
    cells = joined.table.columns[column]
    return {
        path: cells[rows[0]]
        for path, rows in joined.rows.items()
        if len({same_value(cells[row]) for row in rows}) == 1
    }


def _telling_apart(joined: Join, samples: Sequence[Sequence[Scan]]) -> dict[Path, str]:
    """Before a target is chosen: the first column that separates files which nothing else does."""
    clashing = [runs for runs in samples if len({run.entities for run in runs}) < len(runs)]
    for column in joined.table.columns:
        if column == joined.column:
            continue
        texts = _column_by_scan(joined, column)
        if all(len({texts.get(run.path) for run in runs}) == len(runs) for runs in clashing):
            return {run.path: texts.get(run.path, "") for runs in clashing for run in runs}
    return {}
