"""What else a folder offers: other sets of scans, other versions of them, and tables nearby."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from bids_app.errors import UserError
from bids_app.gui.folders import Folders
from bids_app.gui.reach import search_within
from bids_app.inputs.found import Found, contents, subfolders
from bids_app.inputs.options import Selection
from bids_app.inputs.versions import SEVERAL_VERSIONS
from bids_app.labels.options import LABEL_SUFFIXES, LabelOptions
from bids_app.workflows.settings import Source

MOST_SUBFOLDERS = 12  # more are likely to be a folder for each person or site
MOST_TABLES = 8
# A .txt file is more often a scan than a table of labels.
_LABEL_ENDINGS = (r"label.*\.txt" if each == ".txt" else re.escape(each) for each in LABEL_SUFFIXES)
MAY_HOLD_LABELS = re.compile(f"({'|'.join(_LABEL_ENDINGS)})$", re.I)


class ScanSet(NamedTuple):
    folder: Path
    scans: int | None  # None until one of its versions is chosen


def sets_of_scans(source: Source, found: Found | None, folders: Folders) -> list[ScanSet]:
    """The subfolders that could be analysed alone, unless the scans are plainly one set."""
    if found and found.layout not in ("timeseries", "matrices"):
        return []
    children = [*subfolders(source.root), *subfolders(source.root / "derivatives")]
    children = [each for each in children if not each.name.startswith(("sub-", "derivatives"))]
    sets = []
    for folder in children if len(children) <= MOST_SUBFOLDERS else ():
        if found and not any(scan.path.is_relative_to(folder) for scan in found.everything):
            continue
        try:
            inside = search_within(
                Source(folder, Selection(), source.ignore), LabelOptions(), folders
            )
            sets.append(ScanSet(folder, len(inside.scans)))
        except UserError as error:
            if error.kind == SEVERAL_VERSIONS:
                sets.append(ScanSet(folder, None))
    return sets if not found or len(sets) > 1 else []


def versions_of(source: Source, options: LabelOptions, folders: Folders) -> dict[str, list[str]]:
    """The atlases and denoisings that the files' names carry, by option, if there are several."""
    versions: dict[str, list[str]] = {}
    for unchosen in (replace(source, atlases=()), replace(source, denoisings=())):
        try:
            search_within(unchosen, options, folders)
        except UserError as error:
            if error.option and error.choices:
                versions[error.option] = list(error.choices)
    return versions


def tables_near(scans: Path, found: Found | None, folders: Folders) -> list[Path]:
    """Those that may hold the labels, among the scans or beside their folder."""
    not_labels = {path for scan in found.everything for path in scan.files} if found else set()
    tables = []
    for folder in (scans, scans.parent):
        with suppress(UserError):
            paths = (folder / name for name in contents(folders.inside(folder)))
            tables += [p for p in paths if MAY_HOLD_LABELS.search(p.name) and p not in not_labels]
    return [path for path in tables if path in folders] if len(tables) <= MOST_TABLES else []
