"""CIFTI series outside fMRIPrep, and CIFTI networks. Like tables, they are taken as denoised."""

import re
from collections.abc import Sequence
from pathlib import Path

ENDING = re.compile(r"(_bold)?\.([dp])tseries\.nii$", re.I)
NETWORK_ENDING = re.compile(r"(_boldmap|_connectivity)?\.pconn\.nii$", re.I)


def is_network(path: Path) -> bool:
    return NETWORK_ENDING.search(path.name) is not None


def stem(path: Path) -> str:
    """A file's name without its extension. A CIFTI file loses both extensions, and its suffix."""
    for ending in (ENDING, NETWORK_ENDING):
        if ending.search(path.name):
            return ending.sub("", path.name)
    return path.stem


def is_dense_atlas(atlas: str | None) -> bool:
    return atlas is not None and atlas.lower().endswith(".dlabel.nii")


def choose_series(files: Sequence[Path], atlas: str | None) -> list[Path]:
    """The parcellated series, or the dense ones if there are none or the atlas is a dlabel file."""
    dense = [path for path in files if path.name.lower().endswith(".dtseries.nii")]
    parcellated = [path for path in files if path.name.lower().endswith(".ptseries.nii")]
    if dense and is_dense_atlas(atlas):
        return dense
    return parcellated or dense
