"""From samples to the rows of the model that tests group differences."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from bids_app.evaluation.statistics.linear import Design
from bids_app.records.arrays import AnyArray, Floats, Indices


@dataclass(frozen=True, eq=False)
class Observations:
    """An observation is the mean of a person's samples that have one value of the target."""

    members: csr_array  # observations x samples; 1 where the sample belongs to the observation
    design: Design

    @classmethod
    def of(
        cls, truth: AnyArray, people: Indices, groups: Indices, sites: Indices, covariates: Floats
    ) -> Self:
        """Every sample counts. `groups` joins those of one person, and of related people."""
        # The group is the first key, because a design needs its rows in the order of the groups.
        sample_keys = np.column_stack([groups, people, truth])
        _, first_samples, observations = np.unique(
            sample_keys, axis=0, return_index=True, return_inverse=True
        )
        ones = np.ones(len(truth), np.float32)
        members = csr_array((ones, (observations.ravel(), np.arange(len(truth)))))

        site_indicators = sites[:, None] == np.unique(sites)
        nuisance = _mean(members, np.hstack([covariates, site_indicators]))
        group_codes = np.unique(groups[first_samples], return_inverse=True)[1]
        design = Design.of(truth[first_samples], group_codes, people[first_samples], nuisance)
        return cls(members, design)

    def mean(self, values: Floats) -> Floats:
        """From samples x measures to observations x measures."""
        return _mean(self.members, values)


def _mean(members: csr_array, values: Floats) -> Floats:
    """Each observation's mean over its samples that have a value; NaN if none has."""
    one_sample_each = members.nnz == members.shape[0]
    if one_sample_each:
        return values[members.indices]
    known = ~np.isnan(values)
    sums = members @ np.where(known, values, 0)
    counts = members @ known.astype(values.dtype)
    with np.errstate(invalid="ignore"):
        return np.asarray(sums / counts)
