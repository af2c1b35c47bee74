"""A folder of ready-made networks: which files they are, and how one is read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.errors import DataError
from bids_app.formats.tables import fold
from bids_app.inputs.found import Listing
from bids_app.inputs.layouts.timeseries import BIDS_SERIES_STEM, NETWORK_STEM, make_listing
from bids_app.inputs.text_grid import Grid
from bids_app.records.matrices import symmetrised


def list_scans(root: Path, tables: Sequence[Path]) -> Listing:
    candidates = [path for path in tables if not _named_as_series(path)]
    named_as_networks = [path for path in candidates if NETWORK_STEM.fullmatch(path.stem)]
    # A group mean is named like a person's network, except that it lacks the `sub-`.
    of_people = [path for path in named_as_networks if path.name.startswith("sub-")]
    files = _without_transformed_copies(of_people or named_as_networks or candidates)
    return make_listing(root, "matrices", files, candidates)


def _named_as_series(path: Path) -> bool:
    return bool(BIDS_SERIES_STEM.fullmatch(path.stem)) or path.name.startswith("ROISignals_")


def _without_transformed_copies(files: list[Path]) -> list[Path]:
    """DPARSF also saves correlations as Fisher's z, and we also save their matrix logarithm."""
    not_fisher_z = [path for path in files if not path.name.startswith("ROICorrelation_FisherZ_")]
    files = not_fisher_z or files
    names = {path.name for path in files}

    def is_logarithm_of_another(name: str) -> bool:
        return "_meas-logeuclid_" in name and name.replace("-logeuclid_", "-pc_") in names

    return [path for path in files if not is_logarithm_of_another(path.name)]


def as_network(path: Path, grid: Grid) -> Grid:
    """The table made symmetric, with a zero diagonal. One triangle may stand for both."""
    values = grid.values
    if len(values) != values.shape[1]:
        raise DataError(
            f"{path} has {len(values)} rows and {values.shape[1]} columns, but a network is "
            "square. If it holds series, use --input-format timeseries.",
            option="input_format",
        )
    if grid.header and grid.row_names:
        across, down = (list(map(fold, names)) for names in (grid.header, grid.row_names))
        if sorted(across) != sorted(down) or (across != down and len(set(down)) < len(down)):
            raise DataError(f"{path} names its rows and its columns differently. Correct them.")
        if across != down:
            values = values[:, [across.index(name) for name in down]]
    values = symmetrised(values)
    return replace(grid, values=values, header=grid.row_names or grid.header, row_names=None)
