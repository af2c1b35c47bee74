"""The labels of the scans in a folder: from a table, a bare column, folder names or the IDs."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from bids_app.errors import DataError, NoInput, UsageError, UserError, flag, listed
from bids_app.formats.conditions import Condition
from bids_app.formats.tables import Table, fold, same_value
from bids_app.inputs import label_source
from bids_app.inputs.found import BareColumn, Found
from bids_app.inputs.join import NO_ID, Join, id_columns, join
from bids_app.inputs.label_cells import JoinedTable
from bids_app.inputs.layouts import rest_meta_mdd
from bids_app.inputs.participants import participant_column, spelt_id
from bids_app.labels.missing import missing_values
from bids_app.labels.options import LabelOptions
from bids_app.labels.read import Labels, read_labels
from bids_app.labels.source import PERSON_COLUMNS, Cell, Cells, LabelSource, Target, no_value
from bids_app.records.exclusions import Exclusion
from bids_app.records.notice import Notice
from bids_app.records.provenance import ColumnRecord

SAMPLE = ["participant_id", "session_id", "task"]  # runs that share these are joined


def read_folder_labels(found: Found, options: LabelOptions, need_target: bool) -> Labels:
    """Their tables are indexed by each scan's place in `found.scans`."""
    if options.label_pattern and options.labels == label_source.FOLDERS:
        raise UsageError(
            "--labels folders and --label-pattern both give the classes. Use one.", option="labels"
        )
    labels = read_labels(FolderSource(found, options), options, need_target)
    _check_runs_agree(labels, options)
    return labels


class FolderSource(LabelSource):
    def __init__(self, found: Found, options: LabelOptions) -> None:
        self._found = found
        self._options = options
        self._missing = missing_values(options.na_values)
        self._path = label_source.locate(found.root, options)
        self._file = found.labels
        if self._file is None and self._path:
            self._file = label_source.read_source(self._path, options)
        joined = None
        if isinstance(self._file, Table):
            joined = join(self._file, self._id_columns(self._file), found.everything)
        self._table = JoinedTable(joined, found, self._missing) if joined else None
        self._person_column = None
        if joined and found.layout != "fmriprep":
            self._person_column = participant_column(joined, options)
        self.name = str(self._path or "")
        self.notices = _matching_notices(joined) if joined else []
        self.identity = pd.DataFrame(
            {
                "file": [scan.path.relative_to(found.root).as_posix() for scan in found.scans],
                "participant_id": [f"sub-{scan.participant}" for scan in found.scans],
                "session_id": [scan.session and f"ses-{scan.session}" for scan in found.scans],
                "task": [scan.task for scan in found.scans],
                "source_id": [spelt_id(scan, joined, self._person_column) for scan in found.scans],
            },
            dtype=str,
        )

    def names(self) -> list[str]:
        return self._table.names() if self._table else []

    def find(self, name: str) -> str | None:
        return self._table.find(name) if self._table else None

    def cells(self, name: str, option: str) -> Cells:
        if self._table is None:
            raise self._no_table(name, option)
        if not self.find(name):
            raise self.no_such_column(name, option)
        return self._table.cells(name)

    def all_values(self, name: str) -> Counter[str]:
        return self._table.all_values(name) if self._table else Counter()

    def examples(self, column: str) -> list[str]:
        return self._table.examples(column) if self._table else []

    def described(self, name: str) -> ColumnRecord:
        return self._table.sidecar.described(name) if self._table and self.find(name) else {}

    def why_missing(self, row: int, name: str) -> Exclusion:
        if self._table is None:
            return no_value("The scan's name", name)
        file = self._table.table.path.name
        table_rows = self._table.joined.rows.get(self._found.scans[row].path)
        if table_rows:
            return no_value(file, name)
        reason = f"{file} has rows for this person, but none for this session, task or run."
        if table_rows is None:
            reason = f"{file} has no row for it."
        return Exclusion("unlabelled", reason, "Not in the labels table")

    def assumes_one_scan_each(self, rows: Sequence[int]) -> bool:
        naming = [name for name in PERSON_COLUMNS if name != "id"]  # `id` may only number the rows
        if self._person_column or (self._table and self._table.table.find(*naming)):
            return False
        scans = self.identity.loc[list(rows)]
        named_as_in_bids = all("/sub-" in f"/{file}" for file in scans["file"])
        return scans["participant_id"].is_unique and not named_as_in_bids

    def implied_sites(self) -> Cells:
        """REST-meta-MDD's IDs begin with the site."""
        matches = [rest_meta_mdd.ID.fullmatch(scan.name) for scan in self._found.scans]
        if not all(matches):
            return super().implied_sites()
        return [Cell(match["site"], "") for match in matches if match]

    def target(self, name: str) -> Target:
        options = self._options
        table_was_named = options.labels not in (None, label_source.FOLDERS)
        if not self._table and (options.id_column or (table_was_named and self._is_table)):
            raise self._no_table(options.id_column or name, "id_column")
        # A file of no known person could be anyone's second scan.
        anonymous = super().target(self._person_column).unlabelled if self._person_column else {}
        target = self._target_outside_table(name) or super().target(name)
        return target._replace(unlabelled=target.unlabelled | anonymous)

    def _target_outside_table(self, name: str) -> Target | None:
        found, pattern = self._found, self._options.label_pattern
        if pattern:
            parts = label_source.search_names(pattern, found.everything)
            texts = {path: part.get("label", "") for path, part in parts.items()}
            return self._target(texts, f"--label-pattern {pattern}", "does not match its name")
        if self._options.labels == label_source.FOLDERS:
            texts = label_source.from_folders(found.root, found.everything)
            lack = "give no class to a file outside the subfolders"
            return self._target(texts, "folder names", lack)
        if isinstance(self._file, BareColumn):
            texts = label_source.in_file_order(self._file, found.everything)
            return self._target(texts, self.name, "has no value for it")
        if fold(name) in ("task", "session", "sessionid") and not self.find(name):
            entity = "task" if fold(name) == "task" else "ses"
            texts = {scan.path: scan.keys.get(entity, "") for scan in found.scans}
            return self._target(texts, "file names", f"give it no {name}")
        return None

    def _target(self, texts: dict[Path, str], origin: str, lack: str) -> Target:
        """From each file's label. `lack` completes the sentence that says why a file has none."""
        values = [texts.get(scan.path, "") for scan in self._found.scans]
        cells = [None if same_value(v) in self._missing else Cell(v, origin) for v in values]
        exclusion = Exclusion("unlabelled", f"No label: {origin} {lack}.", "No label")
        return Target(cells, origin, {row: exclusion for row, c in enumerate(cells) if c is None})

    @property
    def _is_table(self) -> bool:
        return isinstance(self._file, Table)

    def _id_columns(self, table: Table) -> list[str]:
        return id_columns(table, self._options, self._found.layout)

    def _no_table(self, name: str, option: str) -> UserError:
        """Why there is no table to take a column from."""
        if isinstance(self._file, Table):
            return self._unmatched(self._file)
        if self._file:
            return UsageError(
                f"{flag(option)} {name} needs a table, but {self._path} is a bare column.",
                option=option,
            )
        advice = "Give one with --labels FILE"
        if option == "target":
            advice += "; classes may also come from --labels folders or --label-pattern"
        return NoInput(
            f"No table gives '{name}' ({flag(option)}): there is no participants.tsv in "
            f"{self._found.root} or its raw dataset. {advice}.",
            kind="no_labels",
            option="labels",
            column=name,
        )

    def _unmatched(self, table: Table) -> DataError:
        ids = self._id_columns(table)
        scans = listed(dict.fromkeys(scan.name for scan in self._found.scans), 3)
        if not ids:
            return DataError(
                f"{table.path} has no participant_id or file column. Name the one that holds IDs "
                f"such as {scans} with --id-column. Its columns: {listed(table.columns, 40)}.",
                option="id_column",
            )
        return DataError(
            f"No row of {table.path} matches a scan: '{ids[0]}' holds "
            f"{listed(map(repr, table.columns[ids[0]]), 3)}, and the scans are {scans}. "
            "Correct the IDs, or name another column with --id-column.",
            option="id_column",
        )


def _matching_notices(joined: Join) -> list[Notice]:
    texts = [f"Labels are read from {joined.table.path}. {joined.table.notice}".strip()]
    texts += joined.notices
    ids = joined.table.columns[joined.column]
    with_scan = {ids[row] for rows in joined.rows.values() for row in rows}
    without = [i for i in dict.fromkeys(ids) if i not in with_scan and i.lower() not in NO_ID]
    if without:
        texts.append(f"{len(without)} ID(s) in it have no scan: {listed(without)}.")
    return [Notice("matching", text) for text in texts]


def _check_runs_agree(labels: Labels, options: LabelOptions) -> None:
    """A sample's runs are joined into one network, which can have only one of each label."""
    table = labels.table
    decisive = list(options.covariates)
    if options.test_set:
        decisive.append(Condition.parse(options.test_set, "--test-set").column)
    columns = [table[name] for name in ("group_id", "site", "target") if name in table]
    columns += [labels.columns[name] for name in decisive if name in labels.columns]
    for values in columns:
        distinct = table[["file", *SAMPLE]].assign(value=values).drop_duplicates([*SAMPLE, "value"])
        clashes = distinct[distinct.duplicated(SAMPLE, keep=False)].sort_values(SAMPLE)
        if len(clashes):
            first, second = clashes.iloc[0], clashes.iloc[1]
            raise DataError(
                f"{first['file']} and {second['file']} are runs of one session and task, but their "
                f"{values.name} differs: '{first['value']}' and '{second['value']}'. "
                "Correct it, or give each its own session_id.",
                option="labels",
                people=[first["participant_id"]],
            )
