"""giga_connectome: one sidecar for all of a run's atlases, and an atlas cut to each person."""

import re
from pathlib import Path

import numpy as np

from bids_app.errors import DataError
from bids_app.inputs.found import contents
from bids_app.inputs.regions import Column
from bids_app.records.scan import Scan

SIGNATURE = re.compile(r"_meas-PearsonCorrelation_|_desc-denoise[A-Z]")
SCHAEFER_ATLAS = re.compile(r"_seg-(?P<name>[^_]*Networks(?P<size>\d+)Parcels)_")
QUALITY_FIELDS = {
    "MeanFramewiseDisplacement": "mean_fd",
    "NumberOfVolumesDiscardedByMotionScrubbing": "censored_volumes",
    "NumberOfVolumesDiscardedByNonsteadyStatesDetector": "dummy_scans",
}


def personal_atlas(table: Path) -> list[Path]:
    """The label image that this person's series were extracted with, or an empty list."""
    person = table.name.partition("_")[0]
    person_folder = next((folder for folder in table.parents if folder.name == person), None)
    atlas = SCHAEFER_ATLAS.search(table.name)
    if not (person_folder and atlas):
        return []
    folder = person_folder.parent / "atlases" / person / "func"
    ending = f"_seg-{atlas['name']}_dseg.nii"
    return [folder / name for name in contents(folder) if ending in name][:1]


def columns(scan: Scan, width: int) -> list[Column] | None:
    """A column for every parcel of the atlas, or None unless this table lacks some.

    giga_connectome leaves out the parcels outside a person's mask, and renumbers the rest.
    """
    atlas = SCHAEFER_ATLAS.search(scan.path.name)
    if not (atlas and SIGNATURE.search(scan.path.name)):
        return None
    n_parcels = int(atlas["size"])
    if width >= n_parcels:
        return None
    labels = _labels_in_personal_atlas(scan)
    if len(labels) != width:
        raise DataError(
            f"{scan.path} has {width} of {n_parcels} parcels, and giga_connectome's atlases folder "
            "has no label image that shows which ones. Restore that folder."
        )
    sources = {label: source for source, label in enumerate(labels)}
    return [Column(sources.get(label), "", "") for label in range(1, n_parcels + 1)]


def _labels_in_personal_atlas(scan: Scan) -> list[float]:
    from bids_app.formats.nifti import read_volume

    image = next((path for path in scan.companions if "_dseg.nii" in path.name), None)
    if image is None:
        return []
    values, _ = read_volume(image)
    return [float(label) for label in np.setdiff1d(values.round(), 0)]
