"""From samples to the independent values that a test of group differences may count."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from bids_app.evaluation.statistics.linear import Design
from bids_app.records.arrays import AnyArray, Floats, Indices


@dataclass(frozen=True, eq=False)
class Observations:
    """An observation is the mean of the samples in one class of a person, or of related people."""

    members: csr_array  # observations x samples; 1 where the sample belongs to the observation
    design: Design
    paired: bool

    @classmethod
    def of(
        cls, truth: AnyArray, people: Indices, groups: Indices, sites: Indices, covariates: Floats
    ) -> Self:
        """The test is paired if most people are in several classes, and then only they count.

        Otherwise anyone who is in several classes counts in their first.
        """
        regress = truth.dtype.kind == "f"
        classes = pd.Series(np.zeros(len(truth), int) if regress else truth)
        classes_by_person = classes.groupby(people)
        paired = bool((classes_by_person.nunique() > 1).mean() > 0.5)
        if paired:
            counted = classes_by_person.transform("nunique") > 1
            blocks = groups
        else:
            counted = classes == classes_by_person.transform("first")
            blocks = pd.Series(sites).groupby([groups, classes]).transform("first").to_numpy()
        samples = np.flatnonzero(counted)

        # The block is the first key, because a design needs its rows in the order of the blocks.
        sample_keys = np.column_stack([blocks, groups, classes])[samples]
        keys, observations = np.unique(sample_keys, axis=0, return_inverse=True)
        observation_blocks, _, observation_classes = keys.T
        ones = np.ones(len(samples), np.float32)
        members = csr_array((ones, (observations.ravel(), samples)), (len(keys), len(truth)))

        # The blocks account for site, except in people who were scanned at several.
        site_indicators = sites[:, None] == np.unique(sites)
        nuisance = _mean(members, np.hstack([covariates, site_indicators]))
        target = _mean(members, truth[:, None])[:, 0] if regress else observation_classes
        return cls(members, Design.of(target, observation_blocks, nuisance), paired)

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
