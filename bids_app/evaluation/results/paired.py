"""The headline scores of several rows in the same bootstrap draws, so that they can be subtracted.

The standard error of a difference is its SD over the draws, widened as the intervals are. The
interval and the two-sided p-value come from Student's t, with one degree of freedom fewer than the
effective number of participants.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.statistics import measures
from bids_app.evaluation.statistics.predictions import distinct_samples, split
from bids_app.records.arrays import Floats
from bids_app.records.results import Summary
from bids_app.scoring.bootstrap import RESAMPLES, TAIL, resample, units_of


class Difference(NamedTuple):
    difference: float
    low: float
    high: float
    p_value: float


@dataclass(frozen=True, eq=False)
class PairedScores:
    scores: dict[str, Floats]  # by row: the estimate, then its value in each draw
    widening: float
    df: float

    @classmethod
    def of(
        cls, predictions: pd.DataFrame, cohort: Cohort, summary: Summary, n_draws: int = RESAMPLES
    ) -> Self:
        """Every row must have been tested on the same splits."""
        confounds = cohort.matching.confounds if cohort.matching.names else None
        draws = resample(units_of(predictions).max() + 1, summary["random_seed"], n_draws)
        scores = {}
        for name, by_number in split(predictions, cohort.classes, confounds).items():
            repeats = list(by_number.values())
            scores[name] = measures.averaged(measures.overall, repeats, draws)[summary["headline"]]
        tested = distinct_samples(repeats)
        widening = summary["widening"] * tested.confound_widening
        return cls(scores, widening, tested.n_effective_units - 1)

    def tested(self, differences: Floats) -> Difference:
        """`differences` is some of the `scores`, or their mean, less others."""
        estimate = float(differences[0])
        standard_error = self.widening * float(np.nanstd(differences[1:]))
        if not standard_error:
            return Difference(estimate, estimate, estimate, float(estimate == 0))
        margin = standard_error * float(stdtrit(self.df, 1 - TAIL))
        p_value = 2 * float(stdtr(self.df, -abs(estimate) / standard_error))
        return Difference(estimate, estimate - margin, estimate + margin, p_value)
