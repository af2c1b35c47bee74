"""The facts of a saved model's test on new people."""

from typing import TypedDict


class ExternalSummary(TypedDict):
    """Of a saved model's test on new people. Each person is in one of the last five counts."""

    model: str  # its folder
    method: str
    n_training: int
    n_same_id: int  # of those scored: they share an ID with someone else, who was in training
    n_not_predicted: int
    n_in_training: int
    n_related: int  # to someone in training
    n_unlabelled: int
    n_scored: int
