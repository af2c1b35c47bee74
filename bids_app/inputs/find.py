"""Finds the scans that a run works on, from an input folder and the Selection options."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.errors import (
    DataError,
    NoInput,
    NothingSelected,
    UsageError,
    listed,
    unknown,
)
from bids_app.formats.tables import DANGLING
from bids_app.inputs.cohort_scans import list_cohort_file
from bids_app.inputs.detect import detect_layout, holds_network
from bids_app.inputs.found import Found, Listing, Unusable, folder_of
from bids_app.inputs.layouts import cifti, dparsf, fmriprep, timeseries
from bids_app.inputs.listing import labels_and_named_files, list_conn, list_tables, read_labels_file
from bids_app.inputs.named_files import NamedFiles
from bids_app.inputs.names import bids_label
from bids_app.inputs.options import EDGE_FORMATS, INPUT_FORMATS, Selection
from bids_app.inputs.participants import assign_participants, check_distinct
from bids_app.inputs.samples import split_by_label
from bids_app.inputs.selection import pick_participants, select
from bids_app.inputs.table_format import with_table_format
from bids_app.inputs.versions import one_version_per_run
from bids_app.labels.options import LabelOptions
from bids_app.records.scan import Scan

NO_LABELS = LabelOptions()


def find_scans(
    root: Path,
    selection: Selection,
    *,
    labels: LabelOptions = NO_LABELS,
    ignore: Iterable[Path] = (),
    atlas: str | None = None,
    n_regions: int | None = None,
    denoising: str | None = None,
) -> Found:
    """Find the selected scans. Files and folders in `ignore` are never taken for input.

    `root` is a folder, or one file that holds a whole cohort.
    `atlas` is the value of --atlas and `n_regions` is its size. Where tables were extracted with
    several atlases, they choose among them. `denoising` likewise chooses among denoisings.
    """
    if not root.exists():
        raise NoInput(f"The input {root} does not exist. Check the path.", option="input_dir")
    if selection.input_format not in (None, *INPUT_FORMATS):
        raise unknown("--input-format", str(selection.input_format), INPUT_FORMATS)
    ignore = tuple(ignore)
    cohort_file = root if root.is_file() else None
    source, named = labels_and_named_files(root, labels, ignore)
    if cohort_file or selection.input_format in EDGE_FORMATS:
        layout = "matrices"
    elif named:
        layout, selection = _layout_of_named(root, named, selection)
    else:
        layout = selection.input_format or detect_layout(root, selection)
    _check_options_apply(layout, selection, labels)
    if layout == "fmriprep":
        found = _find_fmriprep_scans(root, selection, atlas)
        scans, notices = split_by_label(root, found.scans, found.everything, labels, source)
        return replace(found, scans=tuple(scans), notices=(*found.notices, *notices))

    source = source or read_labels_file(root, labels)
    root = folder_of(root)
    given_files = [cohort_file] if cohort_file else named.present if named else []
    if of_conn := list_conn(root, given_files, selection.input_format, atlas, source, labels):
        listing = of_conn
    elif cohort_file:
        listing, source = list_cohort_file(cohort_file, selection.input_format, source, labels)
    elif layout == "dparsf":
        listing = dparsf.list_scans(root, selection.stage)
    elif named and selection.input_format not in EDGE_FORMATS:
        listing = named.listing(root, selection.input_format)
    else:
        listing, source = list_tables(root, selection.input_format, ignore, atlas, source, labels)
    assigned = assign_participants(listing.scans, source, labels)
    participants = _requested_participants(assigned, selection)

    # The checks and the table format rest on all participants, so that they are the same for
    # every job, whichever participants it was given.
    cohort = select(assigned, selection)
    processing: dict[str, str] = {}
    if layout != "dparsf":
        cohort, processing = one_version_per_run(root, cohort, atlas, denoising)
    cohort, notices = split_by_label(root, cohort, listing.scans, labels, source)
    listing.notices += notices
    _check_ids(cohort)
    if not selection.input_format and listing.layout == "timeseries" and holds_network(cohort[0]):
        as_networks = replace(selection, input_format="matrices")
        return find_scans(
            root, as_networks, labels=labels, ignore=ignore, atlas=atlas, denoising=denoising
        )
    cohort = with_table_format(cohort, selection, listing, atlas, n_regions)

    scans = [scan for scan in cohort if scan.participant in participants]
    if not scans:
        raise NothingSelected(
            f"No scan of {listed(sorted(participants))} matches the other selection options.",
            option="participant_label",
        )
    if layout != "dparsf":
        scans = timeseries.with_companions(scans)
    found = _sort_out_unusable(root, listing, scans, listing.scans)
    # Nothing tells whether an absent file would have been selected.
    absent = named.absent if named and len(scans) == len(listing.scans) else ()
    return replace(found, absent=tuple(absent), labels=source, processing=processing)


def _layout_of_named(root: Path, named: NamedFiles, selection: Selection) -> tuple[str, Selection]:
    """DPARSF's series are still read with its motion files, from the stage that the labels name."""
    if selection.input_format:
        return selection.input_format, selection
    stages = {stage.folder: stage.name for stage in dparsf.find_stages(root)}
    if not all(
        path.parent in stages and path.name.startswith("ROISignals_") for path in named.present
    ):
        return "timeseries", selection
    names = {stages[path.parent] for path in named.present}
    if len(names) == 1 and not selection.stage:
        selection = replace(selection, stage=names.pop())
    return "dparsf", selection


def _check_options_apply(layout: str, selection: Selection, labels: LabelOptions) -> None:
    table_layouts = ("dparsf", "timeseries", "matrices")
    for option, value, layouts in (
        ("--space", selection.space, ("fmriprep", "timeseries", "matrices")),
        ("--stage", selection.stage, ("dparsf",)),
        ("--roi-columns", selection.roi_columns, table_layouts),
        ("--rows", selection.rows, table_layouts),
        ("--participant-column", labels.participant_column, table_layouts),
    ):
        if value and layout not in layouts:
            message = f"{option} does not apply to {layout} input. Leave it out."
            if option == "--participant-column":
                message += " To name the column of IDs, use --id-column."
            raise UsageError(message, option=option.removeprefix("--").replace("-", "_"))


def _find_fmriprep_scans(root: Path, selection: Selection, atlas: str | None) -> Found:
    if cifti.is_dense_atlas(atlas) and not selection.space:
        selection = replace(selection, space=fmriprep.CIFTI_SPACE)
    listing, placeholders = fmriprep.list_scans(root, selection)
    return _sort_out_unusable(root, listing, listing.scans, listing.scans + placeholders)


def _requested_participants(scans: Sequence[Scan], selection: Selection) -> set[str]:
    """--participant-label may give the ID in a file's name, or the one in the labels table."""
    spellings = {bids_label(scan.name): scan.participant for scan in scans}
    spellings |= {scan.participant: scan.participant for scan in scans}
    return pick_participants(selection.participants, spellings)


def _check_ids(scans: Sequence[Scan]) -> None:
    for scan in scans:
        if not scan.participant:
            raise DataError(
                f"The name of {scan.path} holds no ID. Rename it, using letters or digits."
            )
    check_distinct(scans)


def _sort_out_unusable(
    root: Path, listing: Listing, scans: Sequence[Scan], everything: Sequence[Scan]
) -> Found:
    usable = []
    unusable = []
    for scan in scans:
        reason = listing.faults.get(scan.path) or _dangling_link(scan)
        if reason:
            unusable.append(Unusable(scan.path, scan.participant, reason))
        else:
            usable.append(scan)
    if not usable:
        raise DataError(
            f"None of the {len(unusable)} scan(s) found can be used. {unusable[0].reason}"
        )
    return Found(
        root,
        listing.layout,
        scans=tuple(usable),
        notices=tuple(listing.notices),
        unusable=tuple(unusable),
        everything=tuple(everything),
        about=listing.about,
    )


def _dangling_link(scan: Scan) -> str | None:
    return next((f"{path} {DANGLING}" for path in scan.files if not path.exists()), None)
