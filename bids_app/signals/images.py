"""A 4-D image, read one volume at a time so that memory does not grow with its length."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from isal import igzip
from nibabel.arrayproxy import ArrayProxy

from bids_app.errors import DataError
from bids_app.formats.nifti import open_image, read_volume, reading, resample_nearest, trusted_tr
from bids_app.records.arrays import AnyArray, Mask
from bids_app.records.grid import Grid
from bids_app.records.limits import MAX_VOLUMES

SMALLEST_VOXEL = 0.4  # mm
SMALLEST_HEADER, LARGEST_HEADER = 348, 2**28  # bytes, with its extensions
SECONDS = {16: 1e-3, 24: 1e-6}  # NIfTI's codes for milliseconds and microseconds
TIME_UNIT_BITS = 0x38


@dataclass(frozen=True)
class BoldImage:
    path: Path
    grid: Grid
    n_volumes: int
    tr: float | None  # the header's, where it can be trusted
    dtype: np.dtype[Any]
    offset: int
    slope: float
    intercept: float

    @classmethod
    def open(cls, path: Path) -> Self:
        image, grid = open_image(path)
        if image.ndim != 4 or image.shape[3] < 2:
            shape = " x ".join(map(str, image.shape))
            raise DataError(
                f"{path} is {shape}, not a series of volumes. Give one 4-D image a run."
            )
        if image.shape[3] > MAX_VOLUMES:
            raise DataError(
                f"{path} has {image.shape[3]:,} volumes; the limit is {MAX_VOLUMES:,}. "
                "Split it into runs."
            )
        if grid.voxel_sizes.min() < SMALLEST_VOXEL:
            raise DataError(
                f"{path} has voxels of {grid.voxel_sizes.min():g} mm; the limit is "
                f"{SMALLEST_VOXEL} mm. Check that it is in MNI space, in millimetres."
            )
        step = float(image.header["pixdim"][4])
        tr = trusted_tr(step, SECONDS.get(int(image.header["xyzt_units"]) & TIME_UNIT_BITS, 1))
        data = cast(ArrayProxy, image.dataobj)
        if not SMALLEST_HEADER <= data.offset <= LARGEST_HEADER:
            raise DataError(f"{path} has a damaged header (vox_offset). Convert or copy it again.")
        stored = data.dtype, int(data.offset), float(data.slope), float(data.inter)
        return cls(path, grid, image.shape[3], tr, *stored)

    def stored_volumes(self) -> Iterator[AnyArray]:
        """Each volume, flat and unscaled, in a buffer that the next one overwrites."""
        volume = np.empty(self.grid.size, self.dtype)
        opener: Any = igzip.open if self.path.suffix.lower() == ".gz" else open
        with reading(self.path), opener(self.path, "rb") as file:
            file.read(self.offset)
            for number in range(self.n_volumes):
                if file.readinto(volume.view(np.uint8)) < volume.nbytes:
                    raise EOFError(f"it ends in volume {number + 1} of {self.n_volumes}")
                yield volume
            file.read(1)  # gzip's checksum is tested only at the end


def read_mask(path: Path, grid: Grid) -> Mask:
    """A brain mask of any grid and orientation, flat on this grid."""
    values, source = read_volume(path)
    if not (values > 0).any():
        raise DataError(f"The brain mask {path} is empty. Check this run's preprocessing.")
    inside = resample_nearest((values > 0).view(np.uint8), source, grid)
    return np.asarray(inside.ravel(order="F") > 0)
