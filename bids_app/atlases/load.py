"""Finds the atlas that the options ask for."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import ATLASES
from bids_app.atlases.custom import XYZ, custom_atlas
from bids_app.atlases.geometry import LabelImage, Spheres, Templates
from bids_app.atlases.region_table import read_regions, tidied
from bids_app.atlases.surface import DenseLabels
from bids_app.errors import DataError, NoInput, UsageError, unknown
from bids_app.formats.region_names import OTHER_ATLAS, disagreement
from bids_app.records.arrays import AnyArray

DATA = Path(__file__).parent / "data"
SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym")


def load_atlas(name_or_path: str | Path) -> Atlas:
    """Load a built-in atlas, or one of your own.

    Parameters
    ----------
    name_or_path : str or Path
        A built-in atlas's name in any letter case, a NIfTI label image, a CIFTI `.dlabel.nii`
        file, or a table of MNI coordinates.

    Returns
    -------
    Atlas

    Raises
    ------
    UserError
        If there is no such atlas, or the file holds none.

    Examples
    --------
    >>> atlas = load_atlas("dosenbach160")
    >>> atlas.name, len(atlas.regions)
    ('Dosenbach160', 160)
    """
    for name in ATLASES:
        if name.lower() == str(name_or_path).lower():
            return _built_in(name)
    if is_bare_name(str(name_or_path)):
        raise unknown("atlas", str(name_or_path), ATLASES)
    path = Path(name_or_path)
    if path.is_dir():
        raise UsageError(f"--atlas {path} is a folder. Give the label image or the table in it.")
    if path.exists() or path.is_symlink():
        return custom_atlas(path)
    raise NoInput(f"The atlas {path} does not exist. Check the path.")


def is_bare_name(name_or_path: str) -> bool:
    """Whether it is neither built in nor a path, and so can only be a name that series carry."""
    path = Path(name_or_path)
    is_built_in = name_or_path.lower() in map(str.lower, ATLASES)
    is_path = path.exists() or path.is_symlink() or path.suffix or len(path.parts) > 1
    return not (is_built_in or is_path)


def series_atlas(
    n_regions: int,
    *,
    atlas: Atlas | None = None,
    header: Sequence[str] | None = None,
    names_file: Path | None = None,
) -> Atlas:
    """Name ready-made series from a file of names, else the atlas, else their header or numbers."""
    given_atlas = atlas
    if atlas is None:
        names = pd.DataFrame({"name": list(header)} if header else {}, index=range(n_regions))
        atlas = Atlas(f"ROI{n_regions}", "The columns of the input", tidied(names))
    elif (size := len(atlas.regions)) != n_regions:
        choose = (
            f", or choose its columns, as in --roi-columns 1-{size}" if size < n_regions else ""
        )
        raise DataError(
            f"The series have {n_regions} regions, but the atlas {atlas.name} has {size}. "
            f"Give the --atlas that they were made with{choose}.",
            kind=OTHER_ATLAS,
        )
    if given_atlas and header:
        _check_atlas_order(header, "the series", given_atlas)
    if names_file:
        named = _read_names(names_file, n_regions)
        regions = atlas.regions.drop(columns="title", errors="ignore").assign(**named)
        atlas = replace(atlas, regions=tidied(regions), files=(*atlas.files, names_file))
        new_names = atlas.regions["name"].tolist()
        if given_atlas:  # it keeps its coordinates, so these must be its own regions
            _check_atlas_order(new_names, str(names_file), given_atlas)
        if header and (index := disagreement(header, new_names)) is not None:
            raise DataError(
                f"Column {index + 1} of the series is headed '{header[index]}', but region "
                f"{index + 1} of {names_file} is '{new_names[index]}'. Put them in the same order, "
                "or let the header name them."
            )
    return atlas


@cache
def _built_in(name: str) -> Atlas:
    entry = ATLASES[name]
    file = DATA / entry.file
    table = DATA / f"{entry.file.partition('.')[0]}.tsv"
    regions = pd.read_csv(table, sep="\t", dtype=dict.fromkeys(XYZ, float))
    regions = regions.iloc[entry.skip : entry.skip + entry.size].reset_index(drop=True)
    labels = regions["index"].to_numpy(copy=True)
    regions["index"] -= entry.skip
    geometry: Spheres | LabelImage | Templates
    files: tuple[Path, ...]
    if file == table:
        geometry = Spheres(regions[XYZ].to_numpy(), regions.pop("radius").to_numpy(float))
        files = (table,)
    elif file.suffix:
        geometry, files = LabelImage(file, labels), (file, table)
    else:
        nlin2009, nlin6 = (LabelImage(DATA / f"{file.name}_{s}.nii.gz", labels) for s in SPACES)
        surface = DenseLabels.shipped(DATA / "fsLR.npz", file.name, labels)
        geometry, files = Templates(nlin2009, nlin6, surface), (nlin2009.path, nlin6.path, table)
    return Atlas(name, entry.title, regions, geometry, files, entry.citation, entry.licence)


def _read_names(path: Path, n_regions: int) -> dict[str, AnyArray]:
    regions = read_regions(path)
    if "name" not in regions:
        raise DataError(f"{path} has no column 'name'. List one name a line, or add that header.")
    if len(regions) == n_regions + 1 and "index" in regions:
        regions = regions[regions["index"] > 0]  # the background
    if len(regions) != n_regions:
        raise DataError(
            f"{path} names {len(regions)} regions, but the series have {n_regions}. "
            "Give one name for each column, in order."
        )
    return {str(column): values.to_numpy() for column, values in tidied(regions).items()}


def _check_atlas_order(names: Sequence[str], source: str, atlas: Atlas) -> None:
    regions = atlas.regions["name"].tolist()
    index = disagreement(names, regions)
    if index is not None:
        raise DataError(
            f"Column {index + 1} is '{names[index]}' in {source}, but '{regions[index]}' in the "
            f"atlas {atlas.name}, so these are other regions or in another order. Leave out "
            "--atlas, or give the one that the series were made with.",
            kind=OTHER_ATLAS,
            option="atlas",
        )
