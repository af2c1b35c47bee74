"""Covariates and sites as numbers, coded the same way for a cohort and for a new scan."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.formats.tables import same_value
from bids_app.records.arrays import Floats, Indices, Mask

MOST_LEVELS = 100  # of a categorical covariate

Columns = Mapping[str, "pd.Series[Any]"]  # by name: floats or categories


class Nuisance(NamedTuple):
    """What is removed from the features before selection."""

    covariates: Floats  # samples x columns; there may be none
    sites: Indices | None  # None unless they are harmonised

    @classmethod
    def none(cls, n_samples: int) -> Self:
        return cls(np.empty((n_samples, 0)), None)

    def of(self, rows: Indices | Mask) -> "Nuisance":
        return Nuisance(self.covariates[rows], None if self.sites is None else self.sites[rows])


@dataclass(frozen=True)
class Coding:
    levels: dict[str, list[str]]  # of each covariate; none if it is a number
    sites: list[str]  # none unless they are harmonised

    @classmethod
    def learn(cls, covariates: Columns, sites: "pd.Series[str] | None") -> Self:
        """`sites` are given only if they are to be harmonised."""
        site_names = [] if sites is None else sorted(set(sites.dropna()))
        if sites is not None and len(site_names) < 2:
            found = f"every scan is from '{site_names[0]}'" if site_names else "none is given"
            raise DataError(
                f"ComBat needs two sites or more, but {found}. Check --site-column, or drop "
                "--harmonize.",
                option="harmonize",
            )
        return cls({name: _levels(name, values) for name, values in covariates.items()}, site_names)

    def problems(self, covariates: Columns, sites: "pd.Series[str]") -> dict[int, str]:
        """By row, why a sample cannot be adjusted."""
        needed = [(name, covariates[name], levels) for name, levels in self.levels.items()]
        if self.sites:
            needed.append(("site", sites, self.sites))
        problems: dict[int, str] = {}
        for name, values, levels in needed:
            for row in np.flatnonzero(np.isnan(_codes(values, levels))).tolist():
                problems.setdefault(row, _problem(name, values.iloc[row], levels))
        return problems

    def encode(self, covariates: Columns, sites: "pd.Series[str]") -> Nuisance:
        """For samples that have no `problems`."""
        columns: list[Floats] = [np.empty((len(sites), 0))]
        for name, levels in self.levels.items():
            codes = _codes(covariates[name], levels)[:, None]
            # Every level gets a column. Otherwise a level that a fold's training scans lack would
            # be adjusted as the level without one.
            columns.append(codes == np.arange(len(levels)) if levels else codes)
        site_codes = _codes(sites, self.sites).astype(int) if self.sites else None
        return Nuisance(np.hstack(columns), site_codes)


def _levels(name: str, values: "pd.Series[Any]") -> list[str]:
    if not isinstance(values.dtype, pd.CategoricalDtype):
        return []
    levels = sorted(set(values.dropna()))
    if len(levels) > MOST_LEVELS:
        raise DataError(f"Covariate '{name}' has over {MOST_LEVELS} different values.", column=name)
    return levels


def _codes(values: "pd.Series[Any]", levels: list[str]) -> Floats:
    """Each number, or each value's place among the levels; NaN if it has none."""
    if not levels:
        return pd.to_numeric(values.astype(object), errors="coerce").to_numpy(float)
    # A new table may write `f` for `F`, or 1.0 for 1.
    places = {same_value(level): place for place, level in enumerate(levels)}
    return np.array([places.get(same_value(str(value)), np.nan) for value in values], float)


def _problem(name: str, value: Any, levels: list[str]) -> str:
    if pd.isna(value):
        return f"The labels give no '{name}' for it, and the model needs one."
    if not levels:
        return f"Covariate '{name}' must be a number, not '{value}'."
    return (
        f"The model never saw {name} '{str(value).removesuffix('.0')}', so it cannot adjust for "
        f"it. It knows: {', '.join(levels)}."
    )
