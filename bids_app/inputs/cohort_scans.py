"""A whole cohort in one file: which file that is, and whose each of its networks is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bids_app.errors import DataError, InvalidDataset, NoInput, UsageError, counted, listed
from bids_app.formats.tables import Table, same_value
from bids_app.inputs import edges
from bids_app.inputs.cohort_file import CohortFile, is_id_name
from bids_app.inputs.found import BareColumn, Listing
from bids_app.inputs.join import EXTENSION, NO_ID, id_columns, join
from bids_app.inputs.label_source import FILE_COLUMNS
from bids_app.inputs.layouts import timeseries
from bids_app.inputs.names import bare_id, bids_label, canonical
from bids_app.inputs.options import EDGE_FORMATS
from bids_app.inputs.stack import Stack, has_people_last, open_file, stack_of
from bids_app.labels.options import LabelOptions
from bids_app.records.limits import MAX_REGIONS
from bids_app.records.matrices import is_network
from bids_app.records.scan import STEPS, Scan

MOST_TABLES = 8  # A folder with more has a table for each person.
ONE_PERSONS = ("sub-", "ROISignals_", "ROICorrelation_")  # how the names of their files begin
FEWEST_EDGES = 10  # Beside the networks there may be a design or coordinates, with a few columns.

LabelsFile = Table | BareColumn | None


def choose_file(
    root: Path,
    tables: Sequence[Path],
    input_format: str | None,
    labels: LabelsFile,
    options: LabelOptions,
) -> Path | None:
    """The cohort's file among a folder's tables, if there is one."""
    if input_format == "timeseries" or len(tables) > MOST_TABLES:
        return None
    if any(path.name.startswith(ONE_PERSONS) for path in tables):
        return None
    certain, likely = [], []
    for path in tables:
        if path.suffix.lower() not in timeseries.EXTENSIONS:
            continue
        with suppress(DataError, OSError):  # The error is reported when it is read as a scan.
            file = open_file(path)
            if file.values.ndim == 3 or file.named_edges:
                certain.append(path)
            elif _seems_to_hold_edges(file, input_format, labels):
                likely.append(path)
    # One person's series may have as many regions or volumes as a network has edges.
    if input_format not in EDGE_FORMATS and (
        len(likely) > 1 or _are_listed(root, likely, labels, options)
    ):
        likely = []
    files = certain or likely
    if len(files) > 1:
        raise InvalidDataset(
            f"{root} holds several files with many networks each: {listed(p.name for p in files)}. "
            "Give one of them as INPUT_DIR. To compare their people, first join them in one file."
        )
    return files[0] if files else None


def _seems_to_hold_edges(file: CohortFile, input_format: str | None, labels: LabelsFile) -> bool:
    values = file.values
    if is_network(values):
        return False
    has_ids = any(is_id_name(name) and len(set(ids)) > 1 for name, ids in file.lists.items())
    for table in (values, values.T):
        n_people, n_edges = table.shape
        if n_edges < FEWEST_EDGES or not (edges.triangle_side(n_edges) or edges.from_values(table)):
            continue
        is_too_wide_for_series = table is values and n_edges > MAX_REGIONS
        is_stated = input_format in EDGE_FORMATS
        if has_ids or is_stated or is_too_wide_for_series or n_people == _count(labels):
            return True
    return False


def _are_listed(
    root: Path, paths: Sequence[Path], labels: LabelsFile, options: LabelOptions
) -> bool:
    """Whether the labels have a row for one of these files, which is then one person's."""
    if not (paths and isinstance(labels, Table)):
        return False
    scans = timeseries.make_listing(root, "timeseries", paths, paths).scans
    joined = join(labels, id_columns(labels, options, "timeseries"), scans)
    return joined is not None and not joined.notices  # A notice means: by a number alone.


def _count(labels: LabelsFile) -> int | None:
    if labels is None:
        return None
    return len(labels.values) if isinstance(labels, BareColumn) else len(labels)


def own_labels(path: Path) -> Table:
    """The columns beside a table's edges, for when that table is the labels table too."""
    file = open_file(path)
    n_people = len(stack_of(file, has_people_last(file, None), "").by_person)
    columns = {name: texts for name, texts in file.lists.items() if len(texts) == n_people}
    return Table(path, columns, list(range(2, n_people + 2)))


def list_cohort_file(
    path: Path, input_format: str | None, labels: LabelsFile, options: LabelOptions
) -> tuple[Listing, LabelsFile]:
    """A scan for each network, and the labels in a form that can be matched to them."""
    if path.suffix.lower() not in timeseries.EXTENSIONS:
        raise NoInput(
            f"{path} is a file, not a folder. A file that holds a whole cohort's networks must be "
            "a .mat, .npy, .csv, .tsv or .txt, so save a workbook as CSV. For scans that have a "
            "file each, give their folder.",
            option="input_dir",
        )
    if input_format not in (None, "matrices", *EDGE_FORMATS):
        raise UsageError(
            f"--input-format {input_format} needs a folder, not {path}.", option="input_format"
        )
    file = open_file(path)
    order = input_format if input_format in EDGE_FORMATS else ""
    stack = stack_of(file, has_people_last(file, _count(labels)), order)
    stack.check_size()
    n_people = len(stack.by_person)
    # With their zeros, these sort in the file's order.
    numbers = [str(number).zfill(len(str(n_people))) for number in range(1, n_people + 1)]
    ids = file.ids(n_people, options.id_column) or _ids_of_labels(file, n_people, labels, options)
    listing = Listing("matrices", notices=[_description(stack)])

    has_own_ids = ids is not None and len(set(ids)) == n_people
    if isinstance(labels, BareColumn):  # It is matched to the scans' paths, in their order.
        _check_count(file, n_people, labels, ids)
    elif labels and not has_own_ids:
        _check_count(file, n_people, labels, ids)
        if not id_columns(labels, options, "matrices"):
            paths = [f"{path.name}#{number}" for number in numbers]
            labels = replace(labels, columns=labels.columns | {"file": paths})
        ids = _ids_in_order(file, ids, labels, options) or numbers
    by_order = labels is not None and (isinstance(labels, BareColumn) or not has_own_ids)
    if labels and by_order:
        listing.notices.append(
            f"The {n_people:,} rows of {labels.path.name} are taken to be in the order of the "
            f"networks in {path.name}. Check that they are: no IDs can show it."
        )

    whole = Scan(path, "matrix", "", done=STEPS, layout="matrices", transposed=stack.people_last)
    spellings: dict[str, str] = {}
    for position, (number, name) in enumerate(zip(numbers, ids or numbers, strict=True)):
        if name.lower() in NO_ID:
            raise DataError(f"Network {position + 1} of {path} has no ID. Give it one.")
        # 1, 001 and sub-001 are the same person.
        person = spellings.setdefault(canonical(name), bids_label(name))
        scan = replace(whole.for_part(number), participant=person, name=bare_id(name))
        row = position if by_order else None
        listing.scans.append(replace(scan, edge_order=order, label_row=row))
    # Results depend on the order of the samples, which for separate files is that of their names.
    listing.scans.sort(key=lambda scan: scan.name)
    return listing, labels


def _ids_of_labels(
    file: CohortFile, n_people: int, labels: LabelsFile, options: LabelOptions
) -> list[str] | None:
    """A list of any name holds the IDs if the labels have most of them."""
    if not isinstance(labels, Table):
        return None
    for column in id_columns(labels, options, "matrices"):
        known = set(map(canonical, labels.columns[column]))
        for texts in file.lists.values():
            if len(texts) == n_people and len(known & set(map(canonical, texts))) > n_people / 2:
                return texts
    return None


def _description(stack: Stack) -> str:
    text = (
        f"{stack.file.path.name} holds {counted(len(stack.by_person), 'network')} of "
        f"{stack.n_regions} regions"
    )
    if stack.edges is None:
        return f"{text}, with people on its {'last' if stack.people_last else 'first'} axis."
    order = "their names show" if stack.file.named_edges else "their values show"
    return (
        f"{text}, as a {'column' if stack.people_last else 'row'} of edges each, in the order "
        f"{stack.order or 'that ' + order}."
    )


def _check_count(
    file: CohortFile, n_people: int, labels: Table | BareColumn, ids: list[str] | None
) -> None:
    if _count(labels) == n_people:
        return
    lack = "has no IDs" if ids is None else "repeats some IDs"
    if isinstance(labels, BareColumn) and ids is not None:
        lack = "cannot be matched by ID to a bare column"
    raise DataError(
        f"{file.path} holds {n_people:,} networks, but {labels.path} has {_count(labels):,} rows. "
        f"The file {lack}, so the labels need exactly one row for each network, in the same "
        "order. To leave someone out, keep their row and write n/a as their label.",
        option="labels",
    )


def _ids_in_order(
    file: CohortFile, ids: list[str] | None, table: Table, options: LabelOptions
) -> list[str] | None:
    """Each row's ID. Whatever both the file and the table say of a row must agree."""
    columns = id_columns(table, options, "matrices")
    people = [name for name in columns if name != table.find(*FILE_COLUMNS)] or columns
    cells = [EXTENSION.sub("", cell) for cell in table.columns[people[0]]]
    is_ours = cells[0].startswith(f"{file.path.name}#")
    shared = [
        (column, list(map(same_value, texts)), list(map(same_value, table.columns[column])))
        for name, texts in file.lists.items()
        if len(texts) == len(table) and not is_id_name(name) and (column := table.find(name))
    ]
    # Otherwise a column may be the same in another coding, such as 1 and 2 for the groups.
    shared = [each for each in shared if sorted(each[1]) == sorted(each[2])]
    if ids and not is_ours:
        shared.append((people[0], list(map(canonical, ids)), list(map(canonical, cells))))
    for column, in_file, in_table in shared:
        for row, (one, other) in enumerate(zip(in_file, in_table, strict=True)):
            if one != other:
                raise DataError(
                    f"{table.path}, {table.place(row)} has '{other}' for {column}, but the network "
                    f"in that place in {file.path} has '{one}'. Put the rows in the order of "
                    "the networks.",
                    option="labels",
                )
    return ids or (None if is_ours else cells)
