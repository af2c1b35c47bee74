"""Images that another pipeline denoised, such as XCP-D's. Their regions are extracted, no more.

Only the name can vouch for an image: its `desc-` must say denoised, and its `space-` MNI.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from bids_app.errors import InvalidDataset, listed
from bids_app.inputs.found import present
from bids_app.inputs.names import parse_entities
from bids_app.records.grid import is_adult_mni

# A word may follow, as in `denoisedSmoothed`. None may go before: ICA-AROMA's `nonaggrDenoised`
# still holds the tissue signals and drifts.
IMAGE = re.compile(r"^sub-.+_desc-(denoised|clean|cleaned)([A-Z][^_]*)?_bold\.nii(\.gz)?$")
ENDING = re.compile(r"_bold\.nii(\.gz)?$")
UNSMOOTHED, SMOOTHED = "denoised", "denoisedSmoothed"  # XCP-D writes both by default.
ABOUT = "denoised images"


def is_image(path: Path) -> bool:
    return IMAGE.search(path.name) is not None


def is_in_mni_space(image: Path) -> bool:
    return is_adult_mni(parse_entities(image.name).get("space", ""))


def in_mni_space(root: Path, images: Sequence[Path]) -> list[Path]:
    """Those that an atlas fits. Finding none is an error."""
    usable = list(filter(is_in_mni_space, images))
    if not usable:
        spaces = {parse_entities(path.name).get("space", "none named") for path in images}
        raise InvalidDataset(
            f"{root} holds denoised images, but none in adult MNI space, which an atlas needs. "
            f"Spaces found: {listed(sorted(spaces))}. Give images with a name such as "
            "*_space-MNI152NLin2009cAsym_desc-denoised_bold.nii.gz, or series extracted from these."
        )
    return usable


def notices(images: Sequence[Path]) -> list[str]:
    """What was passed over among these images."""
    texts = []
    with_mni = {_run_name(path) for path in images if is_in_mni_space(path)}
    if lacking := {_run_name(path) for path in images} - with_mni:
        texts.append(
            f"These runs have no denoised image in adult MNI space, and are left out: "
            f"{listed(sorted(lacking))}."
        )
    if {parse_entities(path.name)["desc"] for path in images} == {UNSMOOTHED, SMOOTHED}:
        texts.append(f"desc-{UNSMOOTHED} is read, unless you give --denoise {SMOOTHED}.")
    return texts


def _run_name(image: Path) -> str:
    return re.split("_(?:space|res|desc)-", image.name)[0]


def brain_mask(image: Path) -> Path | None:
    """XCP-D writes none: its images are 0 outside the brain, and such voxels never count."""
    stem = image.name.rpartition("_desc-")[0]
    masks = (image.with_name(f"{stem}_desc-brain_mask.nii{ending}") for ending in (".gz", ""))
    return next(iter(present(masks)), None)
