"""What the labels say about which files are scans."""

import os
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bids_app.errors import UserError, counted, listed
from bids_app.formats.tables import Table
from bids_app.inputs import label_source
from bids_app.inputs.found import Listing, Unusable, contents, is_our_output
from bids_app.inputs.join import EXTENSION, NO_ID, id_columns, join, match_files
from bids_app.inputs.layouts import timeseries
from bids_app.inputs.names import bids_label
from bids_app.labels.options import LabelOptions
from bids_app.labels.source import PERSON_COLUMNS
from bids_app.records.scan import Scan

# ABIDE's FILE_ID is not among them, since it holds IDs.
PATH_COLUMNS = ("file", "filename", "path")
# An image is of no use without the files that its pipeline keeps around it.
IMAGE = re.compile(r"(?<!\.ptseries)(?<!\.pconn)\.(nii|nii\.gz|img|hdr|gii)$", re.I)
TEXT_SUFFIXES = (".csv", ".tsv", ".txt")
MOST_SUSPECTS = 8


@dataclass(frozen=True)
class NamedFiles:
    """The tables that a column of the labels names."""

    present: list[Path]
    absent: list[Unusable]
    others: list[Path]  # These look like scans too, but are not named.

    def listing(self, root: Path, input_format: str | None) -> Listing:
        named_as_networks = all(timeseries.NETWORK_STEM.fullmatch(p.stem) for p in self.present)
        layout = input_format or ("matrices" if named_as_networks else "timeseries")
        listing = timeseries.make_listing(root, layout, self.present, self.present)
        if self.others:
            names = listed(path.relative_to(root).as_posix() for path in self.others)
            listing.notices.append(
                "Only the files that the labels name are read. That leaves out "
                f"{counted(len(self.others), 'table')}: {names}."
            )
        if self.absent:
            names = listed(each.path.relative_to(root).as_posix() for each in self.absent)
            listing.notices.append(
                f"The labels name {counted(len(self.absent), 'more file')}, not in {root}: {names}."
            )
        return listing


def named_files(
    root: Path, table: Table, options: LabelOptions, ignore: Collection[Path]
) -> NamedFiles | None:
    """None unless the table has a column of file names, and one of those files is in `root`."""
    column = _path_column(table, options)
    if column is None:
        return None
    cells = {
        row: PurePosixPath(cell.replace("\\", "/"))
        for row, cell in enumerate(table.columns[column])
        if cell.lower() not in NO_ID and cell.strip("./\\")
    }
    if any(IMAGE.search(cell.name) for cell in cells.values()):
        return None
    files = _locate(root, cells, ignore)
    if not files:
        return None
    person_column = table.find(options.participant_column or "", *PERSON_COLUMNS)
    absent = {}
    for row, cell in cells.items():
        if row not in files:
            person = table.columns[person_column][row] if person_column else cell.stem
            path = root / (cell if _is_below(cell) else cell.name)
            reason = f"{table.path.name} names it, but it is not in {root}."
            absent[path] = Unusable(path, bids_label(person), reason)
    present = {path for paths in files.values() for path in paths}
    stems = {path.with_suffix("") for path in present}  # DPARSF saves each table in two formats.
    tables = timeseries.find_tables(root, (*ignore, table.path))
    others = [path for path in tables if path.with_suffix("") not in stems]
    return NamedFiles(sorted(present), list(absent.values()), others)


def _path_column(table: Table, options: LabelOptions) -> str | None:
    """A column that --id-column names takes the place of `file`, if it holds file names."""
    usual = table.find(*PATH_COLUMNS)
    if not options.id_column:
        return usual
    column = table.require(options.id_column)
    return column if column == usual or any(map(EXTENSION.search, table.columns[column])) else None


def _is_below(path: PurePosixPath) -> bool:
    return not path.is_absolute() and ".." not in path.parts


def _locate(
    root: Path, cells: dict[int, PurePosixPath], ignore: Collection[Path]
) -> dict[int, list[Path]]:
    """Each row's files. A path may lack its folders or extension, or be another computer's."""
    exact = {row: root / cell for row, cell in cells.items() if _is_below(cell)}
    files = {
        row: [path] for row, path in exact.items() if os.path.lexists(path) and not path.is_dir()
    }
    if len(files) == len(cells):
        return files

    wanted = {_plain(cell.name) for cell in cells.values()}
    candidates = [path for path in _walk(root, ignore) if _plain(path.name) in wanted]
    rows = list(cells)
    matches = match_files([str(cell) for cell in cells.values()], candidates)
    found: dict[int, list[Path]] = {}
    for path, places in matches.items():
        for place in places:
            found.setdefault(rows[place], []).append(path)
    unclaimed = {_plain(path.name): path for path in candidates if path not in matches}
    for row, cell in cells.items():
        if row in files:
            continue
        if paths := found.get(row):
            files[row] = [path for path in paths if path.name == cell.name] or paths
        elif len(cell.parts) == 1 and _plain(cell.name) in unclaimed:  # It is spelt otherwise.
            files[row] = [unclaimed[_plain(cell.name)]]
    return files


def _plain(name: str) -> str:
    return bids_label(EXTENSION.sub("", name)).casefold()


def _walk(root: Path, ignore: Collection[Path]) -> Iterator[Path]:
    """Every file that is no image, whatever it is called. Our own output is skipped."""
    visited = {os.path.realpath(path) for path in ignore}  # A link may lead back up.
    folders = [root]
    while folders:
        folder = folders.pop()
        visited.add(os.path.realpath(folder))
        for name, entry in contents(folder).items():
            path = folder / name
            if not entry.is_dir():
                if not IMAGE.search(name):
                    yield path
            elif (
                name != "sourcedata"
                and os.path.realpath(path) not in visited
                and not is_our_output(path)
            ):
                folders.append(path)


def drop_spare_labels(listing: Listing, options: LabelOptions) -> None:
    """Take out any table that lists the other scans, and so is a labels table and no scan."""
    patterns = {scan: re.sub(r"\d+", "0", scan.path.name) for scan in listing.scans}
    counts = Counter(patterns.values())
    # Only a few are opened: the smallest of the files that are named like no other.
    suspects = [
        scan
        for scan, pattern in patterns.items()
        if counts[pattern] == 1 and scan.path.suffix.lower() in TEXT_SUFFIXES
        if not scan.path.name.startswith("sub-") and scan.path.is_file()
    ]
    suspects.sort(key=lambda scan: scan.path.stat().st_size)
    for suspect in suspects[:MOST_SUSPECTS]:
        others = [scan for scan in listing.scans if scan is not suspect]
        if others and _lists_scans(suspect.path, others, options):
            listing.scans = others
            listing.notices.append(
                f"{suspect.path.name} is a table of labels, so it is not read as a scan."
            )


def _lists_scans(path: Path, scans: Sequence[Scan], options: LabelOptions) -> bool:
    with suppress(UserError):  # If it is a scan, its faults are reported when it is read.
        table = label_source.read_source(path, options)
        if isinstance(table, Table):
            columns = id_columns(table, LabelOptions(), scans[0].layout)
            if typed := table.find(options.id_column or ""):
                columns.insert(0, typed)
            # The series of one person may have a column that repeats that person's ID.
            varied = [column for column in columns if len(set(table.columns[column])) > 1]
            return join(table, varied, scans) is not None
    return False
