"""One pass over an image, which gives the raw series of several atlases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array, vstack

from bids_app.records.arrays import Floats, Indices
from bids_app.records.faults import Faults
from bids_app.records.grid import Grayordinates, Grid
from bids_app.records.scan import Scan
from bids_app.signals import extraction
from bids_app.signals.dense import DenseSeries
from bids_app.signals.images import BoldImage, read_mask
from bids_app.signals.placement import placement_faults

UNNAMED_SPACE = "MNI"  # as SPM, and so DPARSF, has it


@dataclass(frozen=True, eq=False)
class Reading:
    series: list[Floats]  # for each atlas, all volumes x regions
    coverage: list[Floats]  # for each atlas
    mean_image: Floats | None
    grid: Grid | None  # None on the surface
    faults: Faults


def read_regions(
    scan: Scan,
    image: BoldImage | DenseSeries,
    atlases: Sequence[Callable[[Grid | Grayordinates], csr_array]],
    kept: Indices,
    fwhm: float,
) -> Reading:
    grid = None
    faults: Faults = {}
    if isinstance(image, DenseSeries):
        parts = [weights(image.grid) for weights in atlases]
        found = image.extract(csr_array(vstack(parts)), kept)
    else:
        grid = replace(image.grid, space=scan.keys.get("space", UNNAMED_SPACE))
        parts = [weights(grid) for weights in atlases]
        mask = read_mask(scan.mask, grid) if scan.mask else None
        joined = csr_array(vstack(parts))
        found = extraction.extract(image, joined, mask=mask, kept=kept, fwhm=fwhm)
        faults = placement_faults(found.mean_image, mask, joined, grid)
    ends = np.cumsum([part.shape[0] for part in parts])[:-1]
    return Reading(
        np.hsplit(found.series, ends),
        np.split(found.coverage, ends),
        found.mean_image,
        grid,
        faults,
    )
