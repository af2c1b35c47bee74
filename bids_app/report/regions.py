"""What is known of the atlas's regions, in the forms that figures need."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.report.words import listed

_MOST_MODULES = 22  # more cannot be labelled along a matrix


@dataclass(frozen=True, eq=False)
class Regions:
    names: list[str]
    titles: list[str]  # anatomical names in full; empty where there is none
    modules: list[str] | None  # each region's lobe or network
    coordinates: Floats | None  # MNI mm; NaN for a region that has none

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        known = table.reindex(columns=["name", "title", "network", "x", "y", "z"])
        modules = [str(name) if pd.notna(name) else "other" for name in known["network"]]
        coordinates = known[["x", "y", "z"]].to_numpy(dtype=float, na_value=np.nan)
        return cls(
            [str(name) for name in known["name"]],
            [str(title) if pd.notna(title) else "" for title in known["title"]],
            modules if 1 < len(set(modules)) <= _MOST_MODULES else None,
            coordinates if np.isfinite(coordinates).all(axis=1).any() else None,
        )

    @cached_property
    def labels(self) -> list[str]:
        return [region_label(name) for name in self.names]


def hubs(edges: pd.DataFrame) -> str:
    """The three regions with the most of these edges, and how many each has."""
    degrees = pd.concat([edges["region_a"], edges["region_b"]]).value_counts().head(3)
    return listed(f"{region_label(region)} ({count})" for region, count in degrees.items())


def region_label(name: object) -> str:
    """A name that stands alone: a bare number would read as a value."""
    return f"Region {name}" if str(name).isdigit() else str(name)
