"""Finds the analyses and predictions in, above or below a folder, and keeps their names."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from bids_app.errors import UserError
from bids_app.gui.folders import Folders
from bids_app.inputs.found import is_our_output, subfolders
from bids_app.outputs.analysis import RECORD, SETTINGS
from bids_app.outputs.files import text_bytes, write
from bids_app.outputs.model import DESCRIPTION

PREDICTIONS, NAME_FILE = "predictions.tsv", "name.txt"
LONGEST_NAME = 120
MOST_SEARCHED = 5000  # folders, the nearest first
UNSEARCHED = ("sub-", "sourcedata")  # by how their names start


def is_analysis(folder: Path) -> bool:
    is_in_place = folder.parent.name == "group" or (folder / SETTINGS).is_file()
    return is_in_place and (folder / RECORD).is_file()


def is_result(folder: Path) -> bool:
    """Of an analysis or of predictions. It may have been copied out of its results folder."""
    if is_analysis(folder):
        return True
    return (folder / PREDICTIONS).is_file() and any(folder.glob("sub-*_*.json"))


def results_folder_of(path: Path, folders: Folders) -> Path | None:
    """The one that holds this path, or is it."""
    return next((up for up in (path, *path.parents) if up in folders and is_our_output(up)), None)


def results_near(path: Path, folders: Folders) -> list[Path]:
    """All those of its results folder, if it is in one; or else all those below it."""
    start = results_folder_of(folders.inside(path), folders) or path
    return [folder for folder in islice(_below(start, folders), MOST_SEARCHED) if is_result(folder)]


def models_near(path: Path, folders: Folders) -> list[Path]:
    below = islice(_below(path, folders), MOST_SEARCHED)
    return [folder for folder in below if (folder / DESCRIPTION).is_file()]


def name_of(folder: Path) -> str:
    with suppress(OSError):
        return (folder / NAME_FILE).read_text("utf-8-sig", "replace").strip()[:LONGEST_NAME]
    return ""


def rename(folder: Path, name: str) -> None:
    """The folder keeps its own name, by which the command and any predictions know it."""
    if not is_result(folder):
        raise UserError(f"{folder} holds no results.")
    path, name = folder / NAME_FILE, name.strip()[:LONGEST_NAME]
    write({path: text_bytes(f"{name}\n")} if name else {}, obsolete=[path])


def _below(start: Path, folders: Folders) -> Iterator[Path]:
    waiting, seen = deque([start]), set()
    while waiting:
        folder = waiting.popleft()
        if folder in folders and folder.resolve() not in seen:
            seen.add(folder.resolve())
            with suppress(UserError, OSError):  # it may not be ours to open
                children = subfolders(folder)
                yield folder
                waiting.extend(each for each in children if not each.name.startswith(UNSEARCHED))
