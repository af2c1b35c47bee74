"""Lists the scans in a folder of tables, with the help of its labels."""

from collections.abc import Sequence
from pathlib import Path

from bids_app.errors import InvalidDataset, UserError, listed
from bids_app.formats.tables import Table
from bids_app.inputs import cohort_scans, label_source
from bids_app.inputs.cohort_scans import LabelsFile
from bids_app.inputs.found import Listing, contents, folder_of
from bids_app.inputs.join import id_columns
from bids_app.inputs.layouts import conn, conn_people, matrices, timeseries
from bids_app.inputs.named_files import NamedFiles, drop_spare_labels, named_files
from bids_app.inputs.options import EDGE_FORMATS
from bids_app.labels.options import LabelOptions


def read_labels_file(input_path: Path, options: LabelOptions) -> LabelsFile:
    """A cohort's file may hold its own labels, beside thousands of edges that are none."""
    path = label_source.locate(folder_of(input_path), options)
    if path is None:
        return None
    if path.is_file() and input_path.is_file() and path.samefile(input_path):
        return cohort_scans.own_labels(input_path)
    return label_source.read_source(path, options)


def labels_and_named_files(
    input_path: Path, options: LabelOptions, ignore: Sequence[Path]
) -> tuple[LabelsFile, NamedFiles | None]:
    """Some levels need no labels, so a fault in them waits until they are read again."""
    try:
        labels = read_labels_file(input_path, options)
        if isinstance(labels, Table) and input_path.is_dir():
            return labels, named_files(input_path, labels, options, ignore)
    except UserError:
        return None, None
    return labels, None


def list_tables(
    root: Path,
    input_format: str | None,
    ignore: Sequence[Path],
    atlas: str | None,
    labels: LabelsFile,
    options: LabelOptions,
) -> tuple[Listing, LabelsFile]:
    """The scans, and the labels in a form that can be matched to them."""
    tables = timeseries.find_tables(root, (*ignore, labels.path) if labels else ignore)
    if listing := list_conn(root, tables, input_format, atlas, labels, options):
        return listing, labels
    # If the labels are the only table there, they may hold the edges too.
    candidates = tables or timeseries.find_tables(root, ignore)
    path = cohort_scans.choose_file(root, candidates, input_format, labels, options)
    if path is None:
        listing = _table_for_each_scan(root, tables, input_format, atlas)
        drop_spare_labels(listing, options)
        return listing, labels
    if not tables:
        labels = cohort_scans.own_labels(path)
    listing, labels = cohort_scans.list_cohort_file(path, input_format, labels, options)
    if others := [other.name for other in tables if other != path]:
        listing.notices.append(f"These files beside it were not read: {listed(others)}.")
    return listing, labels


def list_conn(
    root: Path,
    files: Sequence[Path],
    input_format: str | None,
    atlas: str | None,
    labels: LabelsFile,
    options: LabelOptions,
) -> Listing | None:
    """None if CONN wrote none of the files."""
    listing = conn.list_scans(root, files, input_format, atlas)
    if listing is None:
        return None
    table = labels if isinstance(labels, Table) else None
    columns = id_columns(table, options, listing.layout) if table else []
    return conn_people.with_people(listing, table, next(iter(columns), None))


def _table_for_each_scan(
    root: Path, tables: Sequence[Path], input_format: str | None, atlas: str | None
) -> Listing:
    """The tables of series, or else those of networks, as far as `input_format` allows."""
    if input_format in EDGE_FORMATS:
        raise InvalidDataset(
            f"--input-format {input_format} is for one table with everyone's edges, and none "
            f"stands out in {root}. Give that file as INPUT_DIR.",
            option="input_format",
        )
    if input_format != "matrices":
        listing = timeseries.list_scans(root, tables, atlas)
        if listing.scans:
            return listing
    if input_format != "timeseries":
        listing = matrices.list_scans(root, tables)
        if listing.scans:
            return listing
    wanted = "networks" if input_format == "matrices" else "region series"
    raise InvalidDataset(
        f"{root} holds no scans: no fMRIPrep or DPARSF output, and no tables of {wanted} "
        f"({', '.join(timeseries.EXTENSIONS)}). It holds: {listed(contents(root)) or 'nothing'}."
    )
