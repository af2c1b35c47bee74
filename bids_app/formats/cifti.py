"""Opens CIFTI-2 files: dense series, parcel series, parcel networks and dense labels."""

from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError
from zlib import crc32

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine, voxel_sizes
from nibabel.cifti2.cifti2 import Cifti2HeaderError

from bids_app.errors import DataError
from bids_app.formats.nifti import reading, trusted_tr
from bids_app.records.arrays import Floats, Indices
from bids_app.records.grid import Grayordinates
from bids_app.records.limits import MAX_REGIONS, MAX_VOLUMES

AXES = {
    "dtseries": ["CIFTI_INDEX_TYPE_SERIES", "CIFTI_INDEX_TYPE_BRAIN_MODELS"],
    "ptseries": ["CIFTI_INDEX_TYPE_SERIES", "CIFTI_INDEX_TYPE_PARCELS"],
    "pconn": ["CIFTI_INDEX_TYPE_PARCELS", "CIFTI_INDEX_TYPE_PARCELS"],
    "dlabel": ["CIFTI_INDEX_TYPE_LABELS", "CIFTI_INDEX_TYPE_BRAIN_MODELS"],
}
UNLABELLED = "???"  # Workbench's name for the background
VOXELS = "voxel width (mm)"


def open_cifti(path: Path, kind: str) -> Any:
    """Read the header alone. `kind` is a key of `AXES`."""
    with reading(path):
        try:
            image: Any = nib.load(path)
        except (ExpatError, Cifti2HeaderError) as error:
            raise ValueError(error) from error
    is_table = isinstance(image, nib.Cifti2Image) and image.ndim == 2
    if not is_table or AXES[kind] != [_map(image, i).indices_map_to_data_type for i in (0, 1)]:
        raise DataError(
            f"{path} is not the CIFTI-2 {kind} file that its name says. "
            "`wb_command -file-information` tells what it holds."
        )
    if image.shape[0] > MAX_VOLUMES:
        raise DataError(f"{path} has {image.shape[0]:,} volumes; the limit is {MAX_VOLUMES:,}.")
    return image


def repetition_time(image: Any) -> float | None:
    """That of a series' header, where it can be trusted."""
    series = image.header.get_axis(0)
    return trusted_tr(float(series.step)) if series.unit == "SECOND" else None


def grayordinates(image: Any) -> Grayordinates:
    """A vertex's key is from its surface and number; a voxel's is negative, from its position."""
    columns, keys, sizes = _map(image, 1), np.zeros(image.shape[1], np.int64), {}
    for model in columns.brain_models:
        part = slice(model.index_offset, model.index_offset + model.index_count)
        if model.model_type == "CIFTI_MODEL_TYPE_SURFACE":
            name = model.brain_structure.removeprefix("CIFTI_STRUCTURE_")
            keys[part] = (crc32(name.encode()) << 24) + np.array(list(model.vertex_indices))
            sizes[f"vertices in {name}"] = model.surface_number_of_vertices
        else:
            affine = columns.volume.transformation_matrix_voxel_indices_ijk_to_xyz.matrix
            mm = apply_affine(affine, list(model.voxel_indices_ijk))  # type: ignore[no-untyped-call]
            keys[part] = -((10 * mm).round().astype(np.int64) + 2**15) @ [1, 2**16, 2**32]
            sizes[VOXELS] = round(float(voxel_sizes(affine).max()), 2)  # type: ignore[no-untyped-call]
    return Grayordinates(keys, sizes)


def read_parcels(path: Path) -> tuple[Floats, tuple[str, ...]]:
    """Volumes x parcels or, of a `.pconn.nii` network, parcels x parcels; and their names."""
    if not path.name.lower().endswith(".pconn.nii"):
        return _values_and_names(path, open_cifti(path, "ptseries"))
    image = open_cifti(path, "pconn")
    if _parcel_names(image, 0) != _parcel_names(image, 1):
        raise DataError(
            f"{path} has other parcels in its rows than in its columns, so it is not a network. "
            "Correlate one parcellated series with itself."
        )
    return _values_and_names(path, image)


def read_parcel_series(path: Path) -> tuple[Floats, tuple[str, ...], float | None]:
    """Volumes x parcels, the parcels' names, and the repetition time."""
    image = open_cifti(path, "ptseries")
    return *_values_and_names(path, image), repetition_time(image)


def _values_and_names(path: Path, image: Any) -> tuple[Floats, tuple[str, ...]]:
    if image.shape[1] > MAX_REGIONS:
        raise DataError(f"{path} has {image.shape[1]:,} parcels; the limit is {MAX_REGIONS:,}.")
    with reading(path):
        values = np.ascontiguousarray(image.get_fdata())
    return values, _parcel_names(image, 1)


def _parcel_names(image: Any, axis: int) -> tuple[str, ...]:
    return tuple(parcel.name for parcel in _map(image, axis).parcels)


def read_dense_labels(path: Path) -> tuple[Indices, Grayordinates, dict[int, str]]:
    """The first map's label at each grayordinate, and the name of each label that it uses."""
    image = open_cifti(path, "dlabel")
    with reading(path):
        values = np.nan_to_num(image.dataobj[0]).round().astype(np.int64)
    table = next(iter(_map(image, 0).named_maps)).label_table
    used = {key: table[key].label if key in table else "" for key in np.unique(values).tolist()}
    names = {key: name for key, name in used.items() if key > 0 and name != UNLABELLED}
    return values, grayordinates(image), names


def _map(image: Any, axis: int) -> Any:
    return image.header.get_index_map(axis)
