"""DPARSF's repetition times, motion files and tissue signals."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.formats.tables import read_table
from bids_app.inputs.layouts.dparsf import TISSUE_MASKS, stage_of
from bids_app.inputs.text_grid import read_text_grid
from bids_app.records.arrays import Floats
from bids_app.records.confounds import Confounds
from bids_app.records.motion import MOTION
from bids_app.records.scan import Scan

# The words by which a mask in an order key is recognised.
TISSUE_WORDS = {
    "csf": re.compile(r"csf", re.I),
    "white_matter": re.compile(r"white|(?<![a-z])wm(?![a-z])", re.I),
    "global_signal": re.compile(r"brain_?mask|global|automask", re.I),
}
TISSUE_THRESHOLD = 0.99  # DPARSF applies the same threshold to a probability map.

Signals = dict[str, Floats]  # Each has the shape (volumes,).


def repetition_time(path: Path, scan: Scan) -> float | None:
    """The scan's repetition time in DPARSF's TRInfo.tsv, which is at `path`."""
    stage = stage_of(scan.path.parent) or stage_of(scan.path.parent.parent)
    column = f"{stage.session_prefix}TR" if stage else "TR"
    return _read_repetition_times(path, column, _file_version(path)).get(scan.name)


def _file_version(path: Path) -> tuple[int, int] | None:
    if not path.exists():
        return None
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=8)
def _read_repetition_times(path: Path, heading: str, file_version: object) -> dict[str, float]:
    """One table serves the whole cohort, so it is cached until `file_version` changes."""
    table = read_table(path, expect=("Subject ID", "TR"))
    column = table.find(heading)
    if not column:
        return {}
    id_column = table.find("Subject ID") or next(iter(table.columns))
    pairs = zip(table.columns[id_column], table.numbers(column).tolist(), strict=True)
    return {person: seconds for person, seconds in pairs if np.isfinite(seconds)}


def read_confounds(scan: Scan) -> Confounds | None:
    motion_file = _realignment_file(scan)
    by_file: dict[Path, Signals] = {}
    for path in scan.companions:
        if path == motion_file:
            by_file[path] = _read_signals(path, MOTION)
        elif "FD_Power_" in path.name:
            by_file[path] = _read_signals(path, ("framewise_displacement",))
            # DPARSF writes 0 for the first volume, where there is nothing to measure.
            by_file[path]["framewise_displacement"][0] = np.nan
        elif path.parent.name.endswith("Covs") and path.suffix == ".tsv":
            by_file |= _saved_tissue_signals(path, scan)
    by_file |= _computed_tissue_signals(scan)

    columns: Signals = {}
    lengths = {}
    for path, signals in by_file.items():
        for name, signal in signals.items():
            columns[name] = signal
            lengths[path] = len(signal)
    if not columns:
        return None
    if len(set(lengths.values())) > 1:
        sizes = ", ".join(f"{path} has {length} rows" for path, length in lengths.items())
        raise DataError(f"{sizes}. One is cut off, or they come from different runs.")
    return Confounds(motion_file or next(iter(lengths)), pd.DataFrame(columns))


def _realignment_file(scan: Scan) -> Path | None:
    paths = [path for path in scan.companions if re.match(r"(S\d+_)?rp_", path.name)]
    if len(paths) > 1:
        raise DataError(
            f"{paths[0].parent} holds several motion files for one session: "
            f"{', '.join(path.name for path in paths)}. Remove those of earlier runs."
        )
    return paths[0] if paths else None


def _read_signals(path: Path, names: tuple[str, ...]) -> Signals:
    values = read_text_grid(path).values
    if values.shape[1] != len(names):
        raise DataError(
            f"{path} has {values.shape[1]} columns, but should have {len(names)}. "
            "Copy it from DPARSF again."
        )
    return dict(zip(names, values.T, strict=True))


def _saved_tissue_signals(key: Path, scan: Scan) -> dict[Path, Signals]:
    """The nuisance signals that DPARSF saved, each named after its mask in the order key."""
    path = key.with_name(f"ROISignals_{scan.name}.txt")
    if path not in scan.companions:
        return {}
    table = read_table(key, expect=("Order", "ROI Definition"))
    names = []
    for number, definition in enumerate(table.columns[table.require("ROI Definition")], 1):
        # The person's ID is removed, because it could hold a word such as `WM`.
        mask = re.split(r"[\\/]", definition)[-1].replace(scan.name, "")
        tissue = next((name for name, words in TISSUE_WORDS.items() if words.search(mask)), None)
        names.append(tissue if tissue and tissue not in names else f"covariate_{number}")
    return {path: _read_signals(path, tuple(names))}


def _computed_tissue_signals(scan: Scan) -> dict[Path, Signals]:
    """The image's mean signal in each tissue's mask, as DPARSF would have computed it."""
    images = [path for path in scan.companions if path.name.endswith((".nii", ".nii.gz"))]
    masks = {
        tissue: path
        for tissue, pattern in TISSUE_MASKS.items()
        for path in images
        if pattern.fullmatch(path.name)
    }
    if not masks:
        return {}
    from bids_app.formats.nifti import open_image, read_volume, reading, resample_nearest

    path = scan.path if scan.kind == "image" else images[0]
    image, grid = open_image(path)
    voxel_indices = {}
    for tissue, mask in masks.items():
        probabilities, mask_grid = read_volume(mask)
        in_tissue = (probabilities > TISSUE_THRESHOLD).view(np.uint8)
        resampled = resample_nearest(in_tissue, mask_grid, grid)
        voxel_indices[tissue] = np.flatnonzero(resampled.ravel(order="F"))
    with reading(path):
        # Unscaled values are memory-mapped and not copied. Regression ignores the scale.
        unscaled = cast(Any, image.dataobj).get_unscaled()
        volumes = unscaled.reshape(grid.size, -1, order="F").T  # (volumes, voxels)
        by_tissue = {tissue: volumes[:, indices] for tissue, indices in voxel_indices.items()}
    signals = {}
    for tissue, voxels in by_tissue.items():
        usable = np.isfinite(voxels).all(axis=0) & (voxels != voxels[0]).any(axis=0)
        if usable.any():
            signals[tissue] = voxels[:, usable].mean(axis=1, dtype=float)
    return {path: signals}
