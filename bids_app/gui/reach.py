"""Refuses a command that would read or write outside the folders that the page was given."""

from pathlib import Path

from bids_app.errors import UserError
from bids_app.gui.fields import FIELDS
from bids_app.gui.folders import UNSEARCHED, Folders, Outside
from bids_app.gui.form import Form
from bids_app.inputs import label_source
from bids_app.inputs.found import Found, folder_of
from bids_app.labels.options import LabelOptions
from bids_app.workflows.inheritance import inherit
from bids_app.workflows.settings import Source
from bids_app.workflows.stages.find import search


def check_paths(form: Form, folders: Folders, but: str = "") -> None:
    for name, texts in form.values.items():
        if not FIELDS[name].browse or name == but:
            continue
        try:
            for text in texts:
                if Path(text).is_absolute():  # and so no built-in name
                    folders.check_whole(text)
        except Outside as error:
            raise Outside(str(error), option=name) from error


def check_run(form: Form, folders: Folders) -> None:
    check_paths(form, folders)
    settings = inherit(form.settings()) if form.level == "group" else form.settings()
    check_paths(Form.of(settings), folders)
    try:
        search_within(settings.source, settings.labels, folders)
    except Outside:
        raise
    except UserError:
        pass  # the command will say so, unless a saved model settles it


def table_within(scans: Path, options: LabelOptions, folders: Folders) -> Path | None:
    """One that was not named may lie above the scans, or wherever their description says."""
    if path := label_source.locate(folder_of(scans), options):
        folders.check_whole(path)
        for sessions in path.parent.glob("sub-*/*_sessions.tsv"):
            folders.inside(sessions)
    return path


def search_within(source: Source, options: LabelOptions, folders: Folders) -> Found:
    table_within(source.root, options, folders)
    found = search(source, options)
    for path in {path for scan in found.everything for path in scan.files}:
        # A sidecar of the raw dataset, or a file that the labels name where links went unchecked.
        is_unchecked = any(part == UNSEARCHED or part.startswith(".") for part in path.parts)
        if is_unchecked or not path.is_relative_to(found.root):
            folders.inside(path)
    return found
