"""The JSON half of a model."""

from typing import NotRequired, TypedDict


class CodingFacts(TypedDict):
    levels: dict[str, list[str]]
    sites: list[str]


class MemberFacts(TypedDict):
    name: NotRequired[str]  # of its row in the results
    method: str
    ready_made: bool  # whether it takes networks, not series
    arguments: dict[str, object]  # of the method's class
    parameters: dict[str, float | str]
    atlas: str
    regions: list[str]


class ModelFacts(TypedDict):
    members: list[MemberFacts]
    coding: CodingFacts
    classes: list[str]
    participants: list[str]
    prevalence: NotRequired[float]
    share_of_correlations: NotRequired[float]
