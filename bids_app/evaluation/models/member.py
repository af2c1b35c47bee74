"""One network method on one atlas, with its fitted classifier."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from bids_app.evaluation.features import extract
from bids_app.evaluation.methods.ready_made import ON_MATRICES, method_class
from bids_app.evaluation.parts import describe_part
from bids_app.evaluation.search.candidates import Choice
from bids_app.evaluation.steps.adjust import Adjustment
from bids_app.evaluation.steps.calibrate import Threshold
from bids_app.evaluation.steps.decision import DecisionFunction, FittedEstimator, Forest, Polynomial
from bids_app.evaluation.steps.estimator import FittedSteps
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.networks.catalogue import METHODS
from bids_app.networks.method import NetworkMethod
from bids_app.records.arrays import AnyArray, Floats, Mask
from bids_app.records.model import MemberFacts
from bids_app.records.sample import Sample

Arrays = Mapping[str, AnyArray]


@dataclass(frozen=True, eq=False)
class Member:
    """A model adds up its members' scores. It has one, unless it is an ensemble."""

    name: str  # of its row in the results
    network: NetworkMethod
    parameters: Choice  # what the inner search chose
    steps: FittedSteps
    threshold: Threshold
    atlas: str  # empty unless the analysis had several
    regions: list[str]
    dropped: Mask  # the regions that were left out for everyone
    mean_network: Floats | None  # of the training scans, for missing edges; if None they are 0

    @property
    def ready_made(self) -> bool:
        return isinstance(self.network, tuple(ON_MATRICES.values()))

    @property
    def users_code(self) -> list[str]:
        """The parts that only the user's own code can apply."""
        parts: list[object] = [
            rule.estimator for rule in self.steps.rules if isinstance(rule, FittedEstimator)
        ]
        entry = METHODS.get(self.network.entry.name)
        if not self.ready_made and not (entry and type(self.network) is entry.load()):
            parts.append(getattr(self.network, "transformer", self.network))
        return list(dict.fromkeys(map(describe_part, parts)))

    @property
    def holds_scans(self) -> bool:
        """Whether it keeps each training scan's network, to which `ssgsr` links a new one."""
        return self.network.entry.name == "ssgsr"

    def weighted(self, factor: float) -> Self:
        return replace(self, threshold=self.threshold._replace(gain=self.threshold.gain * factor))

    def scores(self, sample: Sample, nuisance: Nuisance) -> Floats:
        """1 x columns of scores, cut at 0. They are averaged over the rows of `nuisance`."""
        features, _ = self._features(sample, nuisance)
        return self.threshold.apply(self.steps.scores(features, nuisance).mean(0, keepdims=True))

    def standardised(self, sample: Sample, nuisance: Nuisance) -> tuple[Floats, int]:
        """The selected features as the classifier gets them, and the network's number of nodes."""
        features, n_nodes = self._features(sample, nuisance)
        return self.steps.standardised(features, nuisance).mean(axis=0, dtype=float), n_nodes

    def _features(self, sample: Sample, nuisance: Nuisance) -> tuple[Floats, int]:
        if sample.n_dropped != self.dropped.sum():
            sample = sample.without(self.dropped)
        network = self.network.transform([sample])
        features = extract(network, str(self.parameters["features"]), self.mean_network)
        return features.repeat(len(nuisance.covariates), axis=0), network.shape[1]

    def state(self) -> tuple[MemberFacts, Arrays]:
        arguments = {k: v for k, v in self.network.get_params().items() if v is not None}
        facts: MemberFacts = {
            "name": self.name,
            "method": self.network.entry.name,
            "ready_made": self.ready_made,
            "arguments": arguments,
            "parameters": self.parameters,
            "atlas": self.atlas,
            "regions": self.regions,
        }
        steps = self.steps
        regions: dict[str, AnyArray] = {"dropped": self.dropped}
        if self.mean_network is not None:
            regions["fill"] = self.mean_network
        groups: dict[str, Arrays] = {
            "network": self.network.state_,
            "regions": regions,
            "selection": {"features": steps.features, "mean": steps.mean, "scale": steps.scale},
            "adjustment": _fields(steps.adjustment) if steps.adjustment else {},
            "threshold": self.threshold._asdict(),
        }
        groups |= {f"rule{column}": _fields(rule) for column, rule in enumerate(steps.rules)}
        return facts, flattened(groups)

    @classmethod
    def restore(cls, facts: MemberFacts, arrays: Arrays) -> Self:
        threshold = Threshold(**group_of(arrays, "threshold"))
        adjustment = group_of(arrays, "adjustment")
        rules = [group_of(arrays, f"rule{column}") for column in range(len(threshold.gain))]
        steps = FittedSteps(
            Adjustment(**adjustment) if adjustment else None,
            **group_of(arrays, "selection"),
            rules=tuple(
                Forest(**rule) if "roots" in rule else Polynomial(**rule) for rule in rules
            ),
        )
        method, atlas = facts["method"], facts["atlas"]
        network = method_class(method, facts["ready_made"])(**facts["arguments"])
        return cls(
            name=facts.get("name", f"{method}@{atlas}" if atlas else method),
            network=network.at({}, group_of(arrays, "network")),
            parameters=facts["parameters"],
            steps=steps,
            threshold=threshold,
            atlas=atlas,
            regions=facts["regions"],
            dropped=arrays["regions.dropped"],
            mean_network=arrays.get("regions.fill"),
        )


def flattened(groups: Mapping[str, Arrays]) -> dict[str, AnyArray]:
    """Groups of arrays under names such as `group.array`."""
    return {f"{name}.{key}": v for name, arrays in groups.items() for key, v in arrays.items()}


def group_of(arrays: Arrays, name: str) -> dict[str, AnyArray]:
    return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{name}.")}


def _fields(record: Adjustment | DecisionFunction) -> dict[str, AnyArray]:
    return {each.name: np.asarray(getattr(record, each.name)) for each in fields(record)}
