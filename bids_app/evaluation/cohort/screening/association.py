"""Whether a figure goes with the target: somewhat, or so closely that it gives it away."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.screening.figures import Figure
from bids_app.evaluation.cohort.screening.rank_tests import (
    Contrast,
    associations,
    category_association,
    contrasts,
    gives_away,
    is_significant,
)
from bids_app.records.arrays import Floats, Indices

# A figure gets a baseline only if at least this share of the samples stands out at each end.
STATED_TAIL = 0.03
ESTIMATED_TAIL = 0.15


@dataclass(frozen=True, eq=False)
class TargetAssociation:
    contrasts: list[Contrast]
    sites: Indices

    @classmethod
    def of(cls, cohort: Cohort, target: str) -> Self:
        sites = pd.factorize(cohort.labels["site"], use_na_sentinel=False)[0]
        return cls(contrasts(cohort.truth, cohort.classes, target), sites)

    def giveaway(self, figure: Figure) -> str | None:
        """A sentence that says how this figure gives the target away, if it does."""
        for contrast in self.contrasts:
            for first, second in self._separating_values(figure, contrast):
                return (
                    f"The scans of {contrast.names[0]} and of {contrast.names[1]} differ in "
                    f"{figure.what}: typically {first} against {second}, with hardly any overlap."
                )
        return None

    def goes_with_target(self, columns: list[Floats]) -> bool:
        n_tests = len(self.contrasts) * len(columns)
        return any(
            is_significant(association, n_tests)
            for contrast in self.contrasts
            for values in columns
            for association in associations(values, contrast, self.sites)
        )

    def needs_baseline(self, figure: Figure) -> bool:
        """An estimate may be biology, so it must both vary beyond that and go with the target."""
        tail = ESTIMATED_TAIL if figure.estimated else STATED_TAIL
        least = max(figure.least_difference, figure.natural_spread)
        columns = [
            values
            for values in figure.varying_columns()
            if np.ptp(np.nanquantile(values, [tail, 1 - tail])) >= least
        ]
        return bool(columns) and (not figure.estimated or self.goes_with_target(columns))

    def _separating_values(self, figure: Figure, contrast: Contrast) -> Iterator[list[str]]:
        """The two sides' typical values, for each way in which the figure tells them apart."""
        columns = figure.varying_columns()
        n_tests = len(self.contrasts)
        if not figure.levels:
            for values in columns:
                if any(
                    association.gap >= figure.least_difference and gives_away(association, n_tests)
                    for association in associations(values, contrast, self.sites)
                ):
                    yield [figure.shown(float(np.nanmedian(s))) for s in contrast.sides(values)]
        levels = figure.categories() if columns else None
        if levels is not None and gives_away(category_association(levels, contrast), n_tests):
            sides = contrast.rows[~contrast.second], contrast.rows[contrast.second]
            yield [figure.value_at(_at_commonest_level(rows, levels)) for rows in sides]


def _at_commonest_level(rows: Indices, levels: Indices) -> int:
    sizes = np.bincount(levels[rows])
    return int(rows[sizes[levels[rows]].argmax()])
