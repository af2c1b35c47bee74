"""Where an image's voxels, or a CIFTI file's vertices and voxels, lie."""

import re
from dataclasses import dataclass
from math import prod
from typing import Self

import numpy as np

from bids_app.records.arrays import Floats, Indices


def is_adult_mni(space: str) -> bool:
    return re.match(r"mni(?!pediatric|infant)", space, re.I) is not None


@dataclass(frozen=True)
class Grid:
    """Hashable, so that work can be cached per grid. Voxels are numbered as NIfTI stores them."""

    shape: tuple[int, ...]
    entries: tuple[float, ...]  # of the affine, row by row
    space: str = ""  # the template, as BIDS names it, where that is known

    @classmethod
    def of(cls, shape: tuple[int, ...], affine: Floats) -> Self:
        return cls(tuple(int(size) for size in shape[:3]), tuple(np.ravel(affine).tolist()))

    @property
    def affine(self) -> Floats:
        """From voxel indices to millimetres."""
        return np.reshape(self.entries, (4, 4))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def voxel_sizes(self) -> Floats:
        return np.asarray(np.linalg.norm(self.affine[:3, :3], axis=0))


@dataclass(frozen=True, eq=False)
class Grayordinates:
    """The columns of a dense CIFTI file."""

    keys: Indices  # a number for each, which is the same for that vertex or voxel in any file
    sizes: dict[str, float]  # each surface's vertices, and the voxels' width in mm
