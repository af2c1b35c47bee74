"""From a CIFTI dense series to the mean series of its regions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from nibabel.arrayproxy import ArrayProxy
from scipy.sparse import csr_array

from bids_app.errors import DataError
from bids_app.formats.cifti import grayordinates, open_cifti, repetition_time
from bids_app.formats.nifti import reading
from bids_app.parallel import batches
from bids_app.records.arrays import Indices
from bids_app.records.grid import Grayordinates
from bids_app.signals.extraction import Extraction, check_not_blank

VALUES_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class DenseSeries:
    path: Path
    grid: Grayordinates
    n_volumes: int
    tr: float | None  # the header's, where it can be trusted
    data: ArrayProxy  # volumes x grayordinates

    @classmethod
    def open(cls, path: Path) -> Self:
        image = open_cifti(path, "dtseries")
        if image.shape[0] < 2:
            raise DataError(f"{path} holds one volume, not a series. Give one series a run.")
        return cls(
            path, grayordinates(image), image.shape[0], repetition_time(image), image.dataobj
        )

    def extract(self, weights: csr_array, kept: Indices) -> Extraction:
        """Average each region over its grayordinates that are finite and vary while `kept`."""
        columns = weights.tocsc()
        sums = np.zeros((weights.shape[0], self.n_volumes))
        coverage = np.zeros(len(sums))
        # The file holds one grayordinate's whole series after another.
        for part in batches(weights.shape[1], VALUES_AT_ONCE // self.n_volumes):
            with reading(self.path):
                values = self.data[:, part].T
            counted = values[:, kept]
            live = np.isfinite(counted).all(axis=1) & (counted != counted[:, :1]).any(axis=1)
            sums += columns[:, part] @ np.where(live[:, None] & np.isfinite(values), values, 0)
            coverage += columns[:, part] @ live
        check_not_blank(self.path, sums.T, kept)
        means = sums.T / np.where(coverage > 0, coverage, np.nan)
        return Extraction(means, coverage.round(9), None)
