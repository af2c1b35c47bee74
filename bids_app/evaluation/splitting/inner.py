"""The inner folds, which tune a model within one training set."""

from dataclasses import dataclass

import numpy as np

from bids_app.evaluation.splitting.splits import LabelledSamples
from bids_app.records.arrays import Indices

FEWEST_SITES = 3


@dataclass(frozen=True)
class InnerFolds:
    """They depend only on the training samples and the seed."""

    kind: str  # kfold, loo or site
    n_folds: int
    seed: int

    def assign(self, samples: LabelledSamples, rows: Indices) -> Indices:
        """The inner fold of each of these training samples."""
        kind = self.kind_for(samples, rows)
        if kind == "loo":
            return samples.units[rows]
        if kind == "site":
            return _home_sites(samples)[rows]
        count = max(min(self.n_folds, samples.smallest_class(rows)), 2)
        return samples.stratified_folds(rows, count, np.random.default_rng([self.seed, 0]))

    def kind_for(self, samples: LabelledSamples, rows: Indices) -> str:
        """Sites give way to k-fold where too few can be left out, or one holds a whole class."""
        if self.kind != "site":
            return self.kind
        homes = _home_sites(samples)[rows]
        has_class = np.zeros((homes.max() + 1, max(samples.n_classes, 1)), bool)
        has_class[homes, samples.strata[rows]] = True
        n_sites = has_class.any(axis=1).sum()
        loses_a_class = has_class.sum(axis=0).min() < 2
        return "kfold" if loses_a_class or n_sites < FEWEST_SITES else "site"


def _home_sites(samples: LabelledSamples) -> Indices:
    """The site of each unit's first sample, so that a unit at two sites is not divided."""
    _, first, unit = np.unique(samples.units, return_index=True, return_inverse=True)
    return samples.sites[first][unit]
