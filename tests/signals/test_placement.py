"""Misplaced brains are found, and masks that are only tight, loose or partial are not."""

from dataclasses import replace

import numpy as np
import pytest
from nibabel.affines import apply_affine, from_matvec
from scipy.ndimage import binary_dilation, binary_erosion

from bids_app.atlases.catalogue import ATLASES
from bids_app.atlases.load import load_atlas
from bids_app.formats.nifti import read_volume
from bids_app.records.grid import Grid
from bids_app.signals.placement import misplacement, placement_faults
from bids_app.simulate.layouts import Brain
from bids_app.simulate.painting import mni_grid

FAULTS = [
    *((from_matvec(np.eye(3), 18 * way), "out of place") for way in (*np.eye(3), *-np.eye(3))),
    (from_matvec(np.diag([1, -1, 1]), [0, -36, 0]), "back to front"),
    (from_matvec(np.diag([1, 1, -1]), [0, 0, 18]), "upside down"),
    *((from_matvec(scale * np.eye(3)), "size") for scale in (0.5, 0.75, 1.25, 2)),
]


def simulated(atlas="AAL116", voxel_mm=4, space=""):
    grid = replace(mni_grid(voxel_mm), space=space)
    mask = np.zeros(grid.size, bool)
    mask[Brain(load_atlas(atlas).weights(grid), grid).voxels] = True
    return mask.reshape(grid.shape, order="F"), grid.affine


def judged(mask, affine):
    return misplacement(mask.ravel(order="F"), Grid.of(mask.shape, affine))


@pytest.fixture(scope="module", params=["simulated", "real"])
def brain(request, real_data):
    if request.param == "simulated":
        return simulated()
    values, grid = read_volume(next(real_data("formats").rglob("*label-GM_mask.nii.gz")))
    return values[::2, ::2, ::2] > 0, grid.affine @ np.diag([2, 2, 2, 1])


@pytest.mark.parametrize("change, words", FAULTS)
def test_a_fault_is_named(brain, change, words):
    mask, affine = brain
    assert words in judged(mask, change @ affine)


def test_tight_loose_and_partial_masks_pass(brain):
    mask, affine = brain
    _, y, z = apply_affine(affine, np.indices(mask.shape).T).T
    for outline in mask, binary_erosion(mask), binary_dilation(mask, iterations=2):
        for view in True, z < 45, z > -25, z > 10, abs(z - 0.4 * y - 15) < 40, y < -35:
            assert judged(outline & view, affine) is None


@pytest.mark.parametrize("atlas", ATLASES)
@pytest.mark.parametrize("voxel_mm, space", [(4, "MNI152NLin6Asym"), (8, "MNI152NLin2009cAsym")])
def test_simulated_masks_pass(atlas, voxel_mm, space):
    assert judged(*simulated(atlas, voxel_mm, space)) is None


@pytest.mark.parametrize(
    "space, atlas_is_small, is_faulty",
    [("MNI", False, True), ("MNIInfant", False, False), ("MNI", True, False)],
)
def test_a_small_brain_passes_in_a_small_template(space, atlas_is_small, is_faulty):
    mask, affine = simulated()
    small = np.zeros_like(mask)
    small[11:34, 14:42, 11:34] = mask[::2, ::2, ::2]
    atlas = (small if atlas_is_small else mask).reshape(1, -1, order="F")
    grid = replace(Grid.of(mask.shape, affine), space=space)
    assert bool(placement_faults(1000.0 * small, None, atlas, grid)) == is_faulty
