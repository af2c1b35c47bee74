"""Decides, once for a cohort, which columns of its tables are read and which way round."""

from collections.abc import Sequence
from dataclasses import replace

from bids_app.errors import DataError, UsageError, listed
from bids_app.inputs.found import Listing
from bids_app.inputs.grid import read_grid
from bids_app.inputs.layouts import cifti, dparsf_key, rest_meta_mdd
from bids_app.inputs.options import Selection
from bids_app.inputs.orientation import why_transposed
from bids_app.inputs.selection import parse_columns
from bids_app.records.scan import Parcels, Scan

TABLES_TRIED = 5  # The first tables may be unreadable.


def with_table_format(
    cohort: Sequence[Scan],
    selection: Selection,
    listing: Listing,
    atlas: str | None,
    n_regions: int | None,
) -> list[Scan]:
    """The scans with `columns`, `transposed` and `parcels` set. Guesses join the notices."""
    first = cohort[0]
    columns = parse_columns(selection.roi_columns)
    if first.kind == "image" and columns:
        raise UsageError(
            "--roi-columns does not apply to images. Choose regions with --atlas.",
            option="roi_columns",
        )
    if first.kind != "series" and selection.rows:
        raise UsageError("--rows applies only to tables of series. Leave it out.", option="rows")
    if first.kind == "image":
        return list(cohort)

    parcels = dparsf_key.cohort_parcels(cohort, listing.notices)
    if not columns:
        _check_one_atlas(first, parcels)
        if not (parcels or first.part) and _is_rest_meta_mdd(cohort):
            columns = _rest_meta_mdd_columns(atlas, n_regions, listing.notices)

    transposed = first.transposed or selection.rows == "regions"
    # Every known pipeline writes a volume in each row.
    from_pipeline = bool(listing.about or parcels) or _named_by_pipeline(first)
    if first.kind == "series" and not selection.rows and not from_pipeline:
        paths = [scan.path for scan in cohort]
        evidence = why_transposed(paths, None if columns else n_regions)
        if evidence:
            transposed = True
            listing.notices.append(
                f"Each row is read as a region, since {evidence}. Use --rows to override this."
            )
    return [
        replace(scan, columns=columns or scan.columns, transposed=transposed, parcels=parcels)
        for scan in cohort
    ]


def _check_one_atlas(scan: Scan, parcels: Parcels) -> None:
    if column_ranges := dparsf_key.joined_atlases(parcels):
        raise UsageError(
            f"{scan.path} joins several masks: columns {listed(column_ranges, 20)}. "
            "Choose one range, or all of them, with --roi-columns.",
            option="roi_columns",
        )


def _named_by_pipeline(scan: Scan) -> bool:
    name = scan.path.name
    return name.startswith("ROISignals_") or cifti.ENDING.search(name) is not None


def _is_rest_meta_mdd(cohort: Sequence[Scan]) -> bool:
    for scan in cohort[:TABLES_TRIED]:
        try:
            grid = read_grid(scan.path)
        except DataError:
            continue  # The error is reported when the scan is read.
        return not grid.header and grid.values.shape[1] in rest_meta_mdd.WIDTHS
    return False


def _rest_meta_mdd_columns(
    atlas: str | None, n_regions: int | None, notices: list[str]
) -> tuple[int, ...]:
    name, columns = rest_meta_mdd.choose_atlas(atlas, n_regions)
    notices.append(
        f"These are REST-meta-MDD's tables. Reading {name}, columns {columns[0] + 1}-"
        f"{columns[-1] + 1}. Use --atlas or --roi-columns to read others."
    )
    return tuple(columns)
