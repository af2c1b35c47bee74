"""The features of all samples, with the cached sums and products that their training sets share."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bids_app.evaluation.steps.adjust import Adjustment
from bids_app.evaluation.steps.compiled.sums import (
    FeatureSums,
    sum_features,
    transpose_and_pad,
    with_targets,
)
from bids_app.evaluation.steps.kernel import Gram, Kernel
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.records.arrays import Floats, Indices
from bids_app.scoring.headline import confound_basis

MOST_BASIS_ROWS_KEPT = 300_000  # those of a large study's leave-one-out would fill the memory


@dataclass(frozen=True, eq=False)
class Dataset:
    features: Floats  # samples x features
    nuisance: Nuisance  # what has yet to be removed from the features
    regress: bool
    adjustment: Adjustment | None = None  # what has been removed already
    confounds: Floats | None = None  # samples x columns, on which the scores are matched
    # A dataset that differs from this one only in some rows, and those rows.
    changed_from: "tuple[Dataset, Indices] | None" = None

    def with_rows(self, rows: Indices, values: Floats) -> Self:
        """A copy with other features in these rows, which reuses the products of the rest."""
        features = self.features.copy()
        features[rows] = values
        return replace(self, features=features, changed_from=(self, rows))

    def with_features(self, features: Floats) -> Self:
        return replace(self, features=features, changed_from=None)

    def feature_sums(self, targets: Floats) -> FeatureSums:
        """The sums for these targets (targets x samples)."""
        return with_targets(self._sums_without_targets, targets)

    def weighted_sums(self, weights: Floats) -> Floats:
        """`weights @ features` in float64, without a float64 copy of the features."""
        return self.feature_sums(weights).target_products

    def unexplained(self, targets: Floats, rows: Indices) -> Floats:
        """The targets (... x samples) of these rows, less their linear fit on the confounds.

        Their mean stays.
        """
        values = targets[..., rows]
        if self.confounds is None:
            return values
        key = rows.tobytes()
        basis = self._confound_bases.get(key)  # every permutation needs the same one
        if basis is None:
            basis = confound_basis(self.confounds[rows])
            if len(self._confound_bases) * len(rows) < MOST_BASIS_ROWS_KEPT:
                self._confound_bases[key] = basis
        return values - values @ basis @ basis.T

    def harmonised(self, rows: Indices, *, for_inner_folds: bool = False) -> Self:
        """The dataset after ComBat fitted on `rows`, or the same dataset if ComBat is not wanted.

        Inner folds that reuse the result must regress out the sites and covariates again. Each
        sample helped to set its site's mean, which would otherwise bias its inner score.
        """
        covariates, sites = self.nuisance
        if sites is None:
            return self
        adjustment = Adjustment.fit(self.features[rows], *self.nuisance.of(rows))
        features = adjustment.apply(self.features, covariates, sites)
        if for_inner_folds:
            site_indicators = sites[:, None] == adjustment.sites
            remaining = np.hstack([covariates, site_indicators])
        else:
            remaining = np.empty((len(features), 0))
        nuisance = Nuisance(remaining, None)
        return replace(self.with_features(features), nuisance=nuisance, adjustment=adjustment)

    @cached_property
    def kernel(self) -> Kernel:
        return Kernel(self._gram.matrix, self.nuisance.covariates)

    @cached_property
    def _gram(self) -> Gram:
        if self.changed_from is None:
            return Gram.of(self.features)
        original, rows = self.changed_from
        return original._gram.updated(self.features, rows)

    @cached_property
    def _confound_bases(self) -> dict[bytes, Floats]:
        return {}

    @cached_property
    def transposed(self) -> Floats:
        return transpose_and_pad(self.features)

    @cached_property
    def _sums_without_targets(self) -> FeatureSums:
        covariates = self.nuisance.covariates
        centred = covariates - np.median(covariates, axis=0)  # A large offset would cost digits.
        return sum_features(self.features, centred.T, self.regress)
