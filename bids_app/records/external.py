"""The facts of a saved model's test on new people."""

from typing import NotRequired, TypedDict

from bids_app.records.model import Accuracy


class SiteShift(TypedDict):
    """How far a site's scores lie from those of training people with the same labels."""

    site: str
    n: int  # people
    shift: float  # in SDs of the training people's scores; positive is towards `towards`
    error: float  # its standard error
    towards: NotRequired[str]  # a class
    n_reference: int  # 0 unless the model was adapted to the site here


class ExternalSummary(TypedDict):
    """Each person who was found is in one of the last six counts."""

    model: str  # its folder
    method: str
    n_training: int
    cross_validated: NotRequired[Accuracy]
    overlap_checked: bool  # whether the record of the training people was at hand
    site_shifts: list[SiteShift]
    n_same_id: int  # of those scored: they share an ID with someone else, who was in training
    n_not_chosen: int
    n_not_predicted: int
    n_in_training: int
    n_related: int  # to someone in training
    n_unlabelled: int
    n_scored: int
