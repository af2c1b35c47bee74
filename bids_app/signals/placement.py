"""Whether an image's brain lies where the MNI template's does.

Masks may be tight, loose or cut off by the field of view, so a poor overlap proves nothing. A brain
is misplaced only if it sticks out of the template, and a shift or a flip puts it back inside.
"""

from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_closing, binary_dilation, binary_fill_holes, distance_transform_edt
from scipy.sparse import csr_array

from bids_app.formats.nifti import open_image
from bids_app.records.arrays import Floats, Mask
from bids_app.records.faults import Faults
from bids_app.records.grid import Grid, is_adult_mni

# nilearn ships this skull-stripped template. Its own loader would take a second to import and run.
TEMPLATE = "datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
TEMPLATE_STEP = 4  # in its voxels of 1 mm
BRAIN_LEVEL = 0.2  # of its brightest voxel
POINT_SPACING_MM = 8
FEWEST_POINTS = 100
# An overhang is the root mean square distance, in mm, of a brain's points beyond the template.
MOST_OVERHANG = 1.0
FARTHEST_MM = 12  # no point counts for more, so that eyes or a neck in a mask decide nothing
REPAIRED = 0.35  # a repair must leave less than this share of the overhang
SMALLEST_SHIFT_MM = 10
SHIFT_STEPS = 6
FLIPS = {"back to front": (1, -1, 1), "upside down": (1, 1, -1)}
# Sizes are widths, lengths and heights as shares of the template's.
SMALLEST_SIZE, LARGEST_SIZE = 0.85, 1.19
LOOSEST = 1.08
SAME_SHAPE = 1.25  # a scaled brain's three sizes agree to this factor, and a slab's do not
THINNEST = 0.65  # a thinner slab would fit in many places


class _Template(NamedTuple):
    grid: Grid
    centre: Floats
    extents: Floats
    ways_in: Floats  # for each voxel, the step in mm that takes it to within a voxel of the brain


def placement_faults(
    mean_image: Floats | None, mask: Mask | None, atlas_weights: csr_array, grid: Grid
) -> Faults:
    """The image is judged as well as its mask, since either may have the wrong header."""
    if mean_image is None or not is_adult_mni(grid.space):
        return {}
    brains = {"brain mask": mask, "brain": bright_voxels(mean_image)}
    for name, brain in brains.items():
        problem = None if brain is None else misplacement(brain, grid)
        if not problem:
            continue
        # Such an atlas is of another template, whatever the files call their space.
        if misplacement(atlas_weights.sum(axis=0) > 0, grid):
            return {}
        return {
            "placement": f"Against the MNI template, its {name} is {problem}. "
            "Check the image's header and its normalisation."
        }
    return {}


def misplacement(brain: Mask, grid: Grid) -> str | None:
    """What is wrong with a brain, such as "back to front". The mask is flat, as NIfTI stores it."""
    points = _points(brain, grid)
    if len(points) < FEWEST_POINTS:
        return None
    sizes = _extents(points) / _template().extents
    size = sizes[:2].mean()  # the height depends on how much of the brainstem is in view
    is_scaled = not SMALLEST_SIZE < size < LARGEST_SIZE and sizes.max() < SAME_SHAPE * sizes.min()
    if is_scaled and _overhang(_fitted(points / size)) < 2 * MOST_OVERHANG:
        return f"{size:.0%} of the right size"

    # A loose mask sticks out all round, which would hide how much a repair gains.
    centre = points.mean(axis=0)
    points = centre + (points - centre) / np.clip(sizes[0], 1, LOOSEST)
    overhang = _overhang(points)
    if overhang < MOST_OVERHANG or sizes.min() < THINNEST:
        return None
    repairs = {name: _overhang(_fitted(points * signs)) for name, signs in FLIPS.items()}
    shifted = _fitted(points)
    shift = np.linalg.norm(shifted[0] - points[0])
    if shift > SMALLEST_SHIFT_MM:
        repairs = {f"over {SMALLEST_SHIFT_MM} mm out of place": _overhang(shifted)} | repairs
    best = min(repairs, key=lambda name: repairs[name])
    return best if repairs[best] < REPAIRED * overhang else None


def bright_voxels(mean_image: Floats) -> Mask:
    """A rough, flat brain mask."""
    values = np.abs(mean_image.ravel(order="F"))
    sample = values[::7]
    return np.asarray(values > sample[sample >= sample.mean()].mean() / 2)


@cache
def _template() -> _Template:
    nilearn = find_spec("nilearn")
    assert nilearn and nilearn.origin
    image, _ = open_image(Path(nilearn.origin).parent / TEMPLATE)
    coarse = image.slicer[::TEMPLATE_STEP, ::TEMPLATE_STEP, ::TEMPLATE_STEP]
    values, grid = coarse.get_fdata(), Grid.of(coarse.shape, coarse.affine)
    tissue = values > BRAIN_LEVEL * values.max()
    brain = binary_fill_holes(tissue | binary_closing(tissue))
    points = _points(brain.ravel(order="F"), grid)
    outside = ~binary_dilation(brain)
    nearest = distance_transform_edt(outside, return_distances=False, return_indices=True)
    ways_in = np.moveaxis(nearest - np.indices(grid.shape), 0, -1) * grid.voxel_sizes
    return _Template(grid, points.mean(axis=0), _extents(points), ways_in)


def _points(brain: Mask, grid: Grid) -> Floats:
    """Points x 3, in mm: an even sample of the brain's voxels."""
    steps = np.maximum(POINT_SPACING_MM // grid.voxel_sizes, 1).astype(int)
    sampled = brain.reshape(grid.shape, order="F")[:: steps[0], :: steps[1], :: steps[2]]
    return np.asarray(np.argwhere(sampled) * steps @ grid.affine[:3, :3].T + grid.affine[:3, 3])


def _extents(points: Floats) -> Floats:
    low, high = np.percentile(points, [0.5, 99.5], axis=0)
    return np.asarray(high - low)


def _ways_in(points: Floats) -> Floats:
    template = _template()
    grid = template.grid
    voxels = np.rint((points - grid.affine[:3, 3]) / grid.voxel_sizes).astype(int)
    x, y, z = np.clip(voxels, 0, np.subtract(grid.shape, 1)).T
    return np.asarray(template.ways_in[x, y, z])


def _overhang(points: Floats) -> float:
    squares = np.square(_ways_in(points)).sum(axis=1)
    return float(np.sqrt(np.minimum(squares, FARTHEST_MM**2).mean()))


def _fitted(points: Floats) -> Floats:
    """The points, shifted to where they stick out least."""
    points = points - points.mean(axis=0) + _template().centre
    for _ in range(SHIFT_STEPS):
        ways_in = _ways_in(points)
        n_outside = ways_in.any(axis=1).sum()
        points = points + ways_in.sum(axis=0) / max(n_outside, 1)
    return np.asarray(points)
