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


class Accuracy(TypedDict):
    """How well the model did on people whom it had not seen."""

    validation: str  # kfold, loo, site, test_set, custom or external
    as_published: bool
    matched_on: list[str]
    metrics: dict[str, float]  # as in its row of metrics.tsv


class Spread(TypedDict):
    median: float
    lowest: float
    highest: float


class TrainingSample(TypedDict):
    """Who trained the model, in totals alone. Formats 1 and 2 give only their number."""

    people: int
    scans: NotRequired[int]
    sites: NotRequired[int]
    target_name: NotRequired[str]  # as the labels' sidecar has it
    class_names: NotRequired[dict[str, str]]  # likewise, by code
    people_by_class: NotRequired[dict[str, int]]
    people_by_sex: NotRequired[dict[str, int]]
    conditions: NotRequired[list[str]]  # those of --include that set a limit, such as age<18
    # Of `target`, `age`, `volumes`, `tr` and `mean_fd`, where they are known numbers.
    spreads: NotRequired[dict[str, Spread]]
    covariates: NotRequired[dict[str, Spread]]  # the numeric ones


class NormFacts(TypedDict):
    """With a mean network, what the training scans' fingerprints were like."""

    method: str
    arguments: dict[str, object]
    figures: dict[str, float]


class ModelFacts(TypedDict):
    members: list[MemberFacts]
    coding: CodingFacts
    classes: list[str]
    prevalence: NotRequired[float]
    share_of_correlations: NotRequired[float]
    sample: NotRequired[TrainingSample]
    accuracy: NotRequired[Accuracy]
    local_accuracy: NotRequired[Accuracy]
    norms: NotRequired[dict[str, NormFacts]]  # by the members' atlas
    adapted_sites: NotRequired[dict[str, int]]  # each one's number of reference people
    people_files: NotRequired[list[str]]  # the records of its people, which lie beside its folder
    participants: NotRequired[list[str]]  # only in formats 1 and 2
