"""What a reader is told of a model, and of one scan that it predicted."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.records.model import Accuracy, TrainingSample
from bids_app.records.provenance import InputRecord

UNNAMED_SITE = ""  # where the labels give none
QUANTILES = tuple(percent / 100 for percent in range(5, 100, 5))


@dataclass(frozen=True)
class Card:
    method: str
    analysis: str  # the name of the one that trained it, if it was saved
    target: str
    classes: list[str]  # none for a number; of two, the positive one is last
    prevalence: float | None
    sample: TrainingSample
    accuracy: Accuracy | None  # in its own study
    local_accuracy: Accuracy | None  # where it was adapted, if every class was scored there
    input: InputRecord
    takes_networks: bool
    denoisings: list[str]  # the presets that it applies to images; none if its data came denoised
    tasks: list[str]
    atlases: dict[str, int]  # each one's number of regions
    covariates: list[str]
    is_harmonised: bool
    adapted_sites: dict[str, int]  # each one's number of reference people
    holds_scans: bool  # whether each training scan's network is part of the model

    @property
    def target_name(self) -> str:
        return self.sample.get("target_name", self.target)


class ScanFindings(NamedTuple):
    row: "pd.Series[Any]"  # of the table of predictions
    n_reference: int  # the people from whom the model was adapted to its site, if it was
    adapted_site: str  # by name, if it has one. A scan of no stated site is taken to be from there.
    # Classes x QUANTILES: the held-out scores of the training people, in this scan's `score`
    # column. For a number, one row of their targets.
    training_quantiles: Floats | None
    usual_typicality: float
    age: float  # NaN if the labels give none
    # Columns: kind, region_1, region_2, deviation (in SDs) and contribution. The largest come
    # first. None if the model is not a sum over its features.
    contributions: pd.DataFrame | None
