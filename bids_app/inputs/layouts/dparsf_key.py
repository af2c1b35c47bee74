"""DPARSF's order keys, which list the mask and label of each column in a person's table."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path, PureWindowsPath

import numpy as np

from bids_app.errors import DataError
from bids_app.formats.tables import read_table
from bids_app.inputs.layouts import dpabisurf
from bids_app.inputs.regions import AAL_POSITIONS, MIN_SHARED_REGIONS, Column, as_built_in_atlas
from bids_app.records.scan import Parcels, Scan

ATLAS_FAMILIES = {
    "AAL": re.compile(r"(?<![a-z])aal(90|116)?(?![a-z0-9])", re.I),
    "Dosenbach": re.compile(r"dosenbach", re.I),
}
# When DPARSF reslices or warps its nth mask for one person, it names the copy FCROI_n.
MASK_COPY = re.compile(r"FCROI_\d+(?=_|$)")
SAMPLED_KEYS = 24
AAL_PAIRED_REGIONS = 108  # Left and right alternate. The vermis follows them.
MIN_PAIRS_IN_ORDER = 50


def key_beside(table: Path, person: str) -> tuple[Path, ...]:
    """The order key in a table's folder, as a tuple that is empty if there is none."""
    for name in (f"ROI_OrderKey_{person}.tsv", dpabisurf.ORDER_KEY):
        key = table.with_name(name)
        if key.exists() or key.is_symlink():
            return (key,)
    return ()


def order_key(scan: Scan) -> Path | None:
    """The key of the scan's own table. The key of its tissue signals is in another folder."""
    keys = (path for path in scan.companions if path.name.startswith("ROI_OrderKey"))
    return next((path for path in keys if path.parent == scan.path.parent), None)


def read_key(path: Path) -> Parcels:
    rows = dpabisurf.read_key_rows(path) if path.name == dpabisurf.ORDER_KEY else _read_rows(path)
    parcels = []
    for definition, mask_rows in groupby(rows, key=lambda row: row.mask):
        mask_labels = tuple(row.label.removesuffix(".0") for row in mask_rows)
        parcels.append((_mask_name(definition, _person_of(path)), mask_labels))
    return tuple(parcels)


def _read_rows(path: Path) -> list[dpabisurf.KeyRow]:
    table = read_table(path, expect=("Order", "ROI Definition"))
    definitions = table.columns[table.require("ROI Definition")]
    label_column = table.find("Label in Mask")
    labels = table.columns[label_column] if label_column else [""] * len(table)
    rows = zip(table.columns[table.require("Order")], labels, definitions, strict=True)
    return [dpabisurf.KeyRow(label, mask) for order, label, mask in rows if order[:1].isdigit()]


def _person_of(key: Path) -> str:
    return key.stem.removeprefix("ROI_OrderKey_")


def _mask_name(definition: str, person: str) -> str:
    """A mask's file name without the session and the person, so that it is the same for all."""
    stem = re.sub(r"\.(nii|img|hdr)(\.gz)?$", "", PureWindowsPath(definition).name)
    if copy := MASK_COPY.match(stem):
        return copy[0]
    return re.sub(rf"^S\d+_|(?<![^_]){re.escape(person)}(_|$)", "", stem) or stem


def cohort_parcels(scans: Sequence[Scan], notices: list[str]) -> Parcels:
    """The cohort's usual masks, each with every label that a sample of people have.

    One key would not do, because a small region may vanish from one person's mask.
    """
    sample = _read_sample_of_keys(scans)
    if not sample:
        return ()
    usual = Counter(sample.values()).most_common(1)[0][0]
    usual_key = next(key for key, parcels in sample.items() if parcels == usual)
    people = [dict(parcels) for parcels in sample.values()]
    parcels = []
    for mask, labels in usual:
        all_labels: set[str] = set()
        for labels_by_mask in people:
            if _mostly_shared(labels_by_mask.get(mask, ()), labels):
                all_labels.update(labels_by_mask[mask])
        if len(all_labels) > len(labels) and all(map(str.isdecimal, all_labels)):
            labels = tuple(sorted(all_labels, key=int))
        if MASK_COPY.match(mask) and _is_copy_of_aal(usual_key, mask, labels):
            notices.append(f"The 116 labels of DPARSF's {mask} are taken to be AAL's.")
            mask = "AAL"
        parcels.append((mask, labels))
    return tuple(parcels)


def _read_sample_of_keys(scans: Sequence[Scan]) -> dict[Path, Parcels]:
    keys = list(dict.fromkeys(filter(None, map(order_key, scans))))
    stride = max(math.ceil(len(keys) / SAMPLED_KEYS), 1)
    sample = {}
    for key in keys[::stride]:
        try:
            sample[key] = read_key(key)
        except DataError:
            continue  # The error is reported when the scan is read.
    return sample


def _mostly_shared(labels: Sequence[str], others: Sequence[str]) -> bool:
    return len(set(labels) & set(others)) >= MIN_SHARED_REGIONS * max(len(labels), len(others))


def _is_copy_of_aal(key: Path, mask: str, labels: Sequence[str]) -> bool:
    """DPARSF comes with no other atlas of 116 labels. If the copy is on disk, it is checked too."""
    if [AAL_POSITIONS.get(label, label) for label in labels] != list(AAL_POSITIONS.values()):
        return False
    image = _find_mask_copy(key, mask)
    return image is None or _alternates_left_and_right(image, labels[:AAL_PAIRED_REGIONS])


def _find_mask_copy(key: Path, mask: str) -> Path | None:
    # A key lies in WORKING_FOLDER/Results/STAGE.
    working_folder = key.absolute().parent.parent.parent
    name = f"{mask}_{_person_of(key)}.nii"
    paths = (working_folder / "Masks" / name, working_folder / "Masks" / "WarpedMasks" / name)
    return next((path for path in paths if path.is_file()), None)


def _alternates_left_and_right(image: Path, labels: Sequence[str]) -> bool:
    from bids_app.formats.nifti import read_volume

    values = read_volume(image)[0].round()
    mean_x = {str(int(value)): np.nonzero(values == value)[0].mean() for value in np.unique(values)}
    pairs = zip(labels[::2], labels[1::2], strict=True)
    n_in_order = sum(mean_x.get(left, 0) < mean_x.get(right, 0) for left, right in pairs)
    return n_in_order >= MIN_PAIRS_IN_ORDER


def columns(parcels: Parcels, cohort: Parcels = ()) -> list[Column]:
    """A table's columns, with a gap for each of the cohort's regions that it lacks."""
    if len(cohort) != len(parcels):
        cohort = parcels
    table_columns: list[Column] = []
    start = 0
    for (mask, labels), (cohort_mask, cohort_labels) in zip(parcels, cohort, strict=True):
        block = [Column(source, mask, label) for source, label in enumerate(labels, start)]
        start += len(labels)
        same_mask = mask == cohort_mask or (cohort_mask == "AAL" and MASK_COPY.match(mask))
        if same_mask and _mostly_shared(labels, cohort_labels):
            sources = {column.label: column.source for column in block}
            block = [Column(sources.get(label), cohort_mask, label) for label in cohort_labels]
        table_columns += _as_known_atlas(block) or block
    return table_columns


def _as_known_atlas(block: Sequence[Column]) -> list[Column] | None:
    """One mask's columns as a built-in atlas, if the mask's name and labels show it to be one."""
    mask = block[0].mask
    family = next((name for name, pattern in ATLAS_FAMILIES.items() if pattern.search(mask)), "")
    renumbered = [
        Column(column.source, family, AAL_POSITIONS.get(column.label, column.label))
        for column in block
    ]
    return as_built_in_atlas(renumbered)


def joined_atlases(parcels: Parcels) -> list[str]:
    """Each mask's range of columns, as `1-116 (AAL)`, if an atlas is joined with anything else."""
    masks = []
    ranges = []
    n_columns = 0
    for mask, block in groupby(columns(parcels), key=lambda column: column.mask):
        size = len(list(block))
        masks.append(mask)
        ranges.append(f"{n_columns + 1}-{n_columns + size} ({mask})")
        n_columns += size
    only_seeds = n_columns == len(masks)
    if len(masks) < 2 or only_seeds or dpabisurf.is_one_atlas(masks):
        return []
    return ranges
