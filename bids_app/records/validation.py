"""How a saved model did on new people."""

from dataclasses import dataclass
from typing import TypedDict

import pandas as pd


class ValidationSummary(TypedDict):
    """The counts are of people, and each is in one of the last five."""

    model: str  # its folder
    method: str
    target: str
    classes: list[str]  # the positive one last; none in regression
    prevalence: float | None
    n_training: int
    n_same_id: int  # of those scored: they share an ID with someone else, who was in training
    n_not_predicted: int
    n_in_training: int
    n_related: int  # to someone in training
    n_unlabelled: int
    n_scored: int


@dataclass(frozen=True, eq=False)
class Validation:
    summary: ValidationSummary
    predictions: pd.DataFrame  # those that were scored, as in `Results`
    tables: dict[str, pd.DataFrame]  # metrics, sites, calibration and the like, as in `Results`
    exclusions: pd.DataFrame
