"""Opens NIfTI images, and carries labels and masks from one grid to another."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import nibabel as nib
import numpy as np
from isal.igzip_lib import IsalError
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from scipy.ndimage import affine_transform

from bids_app.errors import DataError
from bids_app.records.arrays import AnyArray
from bids_app.records.grid import Grid
from bids_app.records.limits import MAX_TR, MAX_VOXELS

UNPACKING = (EOFError, zlib.error, cast(type[Exception], IsalError))
# A point midway between two voxels goes to the same one, however the sums were rounded.
TIE_BREAK = 1e-4


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read `path` into a message."""
    if path.is_symlink() and not path.exists():
        raise DataError(f"{path} is a link to a file that is not here. Try `datalad get` on it.")
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        raise DataError(f"{path} cannot be opened: it is missing, or not yours to read.") from error
    except (OSError, ValueError, ImageFileError, HeaderDataError, *UNPACKING) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(
            f"{path} is cut off, damaged or not a NIfTI image ({cause}). Copy or download it again."
        ) from error


def open_image(path: Path) -> tuple[nib.Nifti1Image, Grid]:
    """Read the header alone."""
    with reading(path):
        image = nib.load(path)
    if not isinstance(image, nib.Nifti1Image) or image.ndim < 3 or min(image.shape) < 1:
        raise DataError(f"{path} is not a NIfTI volume. Give a .nii or .nii.gz image of the brain.")
    if image.get_data_dtype().kind not in "iuf":  # type: ignore[no-untyped-call]
        raise DataError(f"{path} holds colours or complex numbers. Give an image of real numbers.")
    grid = Grid.of(image.shape, image.affine)
    oriented = image.header["sform_code"] or image.header["qform_code"]
    if not (oriented and np.isfinite(grid.affine).all() and np.linalg.det(grid.affine)):
        raise DataError(
            f"{path} has no valid orientation (sform or qform), so left cannot be told from right. "
            "Restore its header from the image that it was made from."
        )
    if grid.size > MAX_VOXELS:
        raise DataError(
            f"{path} has {grid.size:,} voxels in a volume; the limit is {MAX_VOXELS:,}. "
            "Resample it to larger voxels."
        )
    return image, grid


def trusted_tr(step: float, seconds_a_unit: float = 1) -> float | None:
    """A header's repetition time. Programs that do not know it write 0 or 1."""
    tr = round(step * seconds_a_unit, 6)
    return tr if step != 1 and 0.05 <= tr <= MAX_TR else None


def read_volume(path: Path) -> tuple[AnyArray, Grid]:
    """A single volume, turned so that its axes run right, forward and up. NaN becomes 0."""
    image, grid = open_image(path)
    if np.prod(image.shape) != grid.size:
        raise DataError(
            f"{path} holds {np.prod(image.shape[3:])} volumes. Give a mask or label image of one."
        )
    with reading(path):
        upright = nib.as_closest_canonical(image)  # type: ignore[no-untyped-call]
        values = np.nan_to_num(np.asarray(upright.dataobj)).reshape(upright.shape[:3])
    return values, Grid.of(upright.shape, upright.affine)


def resample_nearest(values: AnyArray, source: Grid, target: Grid) -> AnyArray:
    """The value of the nearest source voxel at each target voxel, and 0 outside the source."""
    mapping = np.linalg.solve(source.affine, target.affine)
    offset = mapping[:3, 3] + TIE_BREAK
    return np.asarray(
        affine_transform(
            values, mapping[:3, :3], offset, target.shape, order=0, mode="grid-constant"
        )
    )
