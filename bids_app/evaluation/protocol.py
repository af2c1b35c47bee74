"""The two protocols: ours, and the one that the methods' papers used."""

from dataclasses import dataclass

from bids_app.evaluation.catalogue import DEFAULT_METHOD


@dataclass(frozen=True)
class Protocol:
    keeps_people_together: bool  # no split divides the scans of a person or a family
    screens_confounds: bool
    finds_faults: bool  # and leaves out those runs
    refits_networks: bool  # a method that learns from a cohort sees only the training scans
    fills_missing_edges: bool  # with the training mean; otherwise they are 0
    balances_classes: bool
    # The defaults of these options:
    matches: bool
    methods: tuple[str, ...]
    classifier: str
    threshold: str


RECOMMENDED = Protocol(
    keeps_people_together=True,
    screens_confounds=True,
    finds_faults=True,
    refits_networks=True,
    fills_missing_edges=True,
    balances_classes=True,
    matches=True,
    methods=(DEFAULT_METHOD,),
    classifier="auto",
    threshold="inner",
)
AS_PUBLISHED = Protocol(
    keeps_people_together=False,
    screens_confounds=False,
    finds_faults=False,
    refits_networks=False,
    fills_missing_edges=False,
    balances_classes=False,
    matches=False,
    methods=(),
    classifier="svm",
    threshold="zero",
)
