"""A model trained on everyone: series in, scores out. It is made of arrays and JSON values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self, cast

import numpy as np
import pandas as pd

from bids_app.errors import DataError, Excluded, UsageError
from bids_app.evaluation.analysis import check_prevalence
from bids_app.evaluation.candidates import Choice
from bids_app.evaluation.catalogue import ENSEMBLE, MATRICES, row_name
from bids_app.evaluation.cohort import Data, by_atlas, shortfall
from bids_app.evaluation.features import extract
from bids_app.evaluation.ready_made import ON_MATRICES, as_sample, check_form, method_class
from bids_app.evaluation.scores import rounded, score_columns
from bids_app.evaluation.steps.adjust import Adjustment
from bids_app.evaluation.steps.calibrate import Calibration, Threshold
from bids_app.evaluation.steps.decision import Forest, Polynomial
from bids_app.evaluation.steps.estimator import FittedSteps
from bids_app.evaluation.steps.nuisance import Coding, Nuisance
from bids_app.networks.method import NetworkMethod
from bids_app.parallel import batches
from bids_app.records.arrays import AnyArray, Floats, Mask
from bids_app.records.model import MemberFacts, ModelFacts
from bids_app.records.sample import Sample

SAMPLES_AT_ONCE = 64

Arrays = Mapping[str, AnyArray]


@dataclass(frozen=True, eq=False)
class Member:
    """One network method on one atlas, and its classifier. A model adds up its members' scores."""

    network: NetworkMethod
    parameters: Choice  # what the inner search chose on everyone
    fit: FittedSteps
    threshold: Threshold
    atlas: str  # empty unless there are several
    regions: list[str]
    dropped: Mask  # regions that were left out for everyone
    fill: (
        Floats | None
    )  # the training mean, for missing edges; None (0) in format 1 or as published

    @property
    def name(self) -> str:
        return row_name(self.network.entry.name, self.atlas)

    @property
    def ready_made(self) -> bool:
        return isinstance(self.network, tuple(ON_MATRICES.values()))

    def weighted(self, factor: float) -> Self:
        return replace(self, threshold=self.threshold._replace(gain=self.threshold.gain * factor))

    def usable(self, data: Sample | Floats) -> Sample:
        sample = as_sample(data, self.ready_made)
        if sample.n_regions != len(self.regions):
            raise DataError(
                f"The model was trained on {len(self.regions)} regions, not {sample.n_regions}."
            )
        if reason := shortfall(sample, self.dropped):
            raise Excluded(reason)
        return sample.without(self.dropped) if self.dropped.any() else sample

    def scores(self, samples: Sequence[Sample], nuisance: Nuisance) -> Floats:
        kind, cuts = str(self.parameters["features"]), batches(len(samples), SAMPLES_AT_ONCE)
        rows = np.concatenate(
            [extract(self.network.transform(samples[c]), kind, self.fill) for c in cuts]
        )
        return self.threshold.apply(self.fit.scores(rows, nuisance))

    def state(self) -> tuple[MemberFacts, Arrays]:
        arguments, fit = self.network.get_params(), self.fit
        facts: MemberFacts = {
            "method": self.network.entry.name,
            "ready_made": self.ready_made,
            "arguments": {name: value for name, value in arguments.items() if value is not None},
            "parameters": self.parameters,
            "atlas": self.atlas,
            "regions": self.regions,
        }
        groups: dict[str, Arrays] = {
            "network": self.network.state_,
            "regions": {"dropped": self.dropped}
            | ({} if self.fill is None else {"fill": self.fill}),
            "selection": {"features": fit.features, "mean": fit.mean, "scale": fit.scale},
            "adjustment": _fields(fit.adjustment) if fit.adjustment else {},
            "threshold": self.threshold._asdict(),
        }
        return facts, _joined(groups | {f"rule{i}": _fields(r) for i, r in enumerate(fit.rules)})

    @classmethod
    def restore(cls, facts: MemberFacts, arrays: Arrays) -> Self:
        threshold, adjustment = (
            Threshold(**_group(arrays, "threshold")),
            _group(arrays, "adjustment"),
        )
        rules = [_group(arrays, f"rule{place}") for place in range(len(threshold.gain))]
        fit = FittedSteps(
            Adjustment(**adjustment) if adjustment else None,
            **_group(arrays, "selection"),
            rules=tuple((Forest if "roots" in rule else Polynomial)(**rule) for rule in rules),
        )
        network = method_class(facts["method"], facts["ready_made"])(**facts["arguments"])
        fitted, dropped = network.at({}, _group(arrays, "network")), arrays["regions.dropped"]
        return cls(
            fitted,
            facts["parameters"],
            fit,
            threshold,
            facts["atlas"],
            facts["regions"],
            dropped,
            arrays.get("regions.fill"),
        )


@dataclass(frozen=True, eq=False)
class Model:
    """A model trained on everyone, as `evaluate` gives it and `predict` applies it.

    Examples
    --------
    >>> from bids_app.evaluation import Analysis, Model, evaluate
    >>> from bids_app.simulate.cohort import simulate_cohort
    >>> cohort = simulate_cohort(32, regions=20)
    >>> analysis = Analysis(positive_class="patient")
    >>> model = evaluate(cohort.series[2:], cohort.labels[2:], analysis).models["logeuclid"]
    >>> list(Model.restore(*model.state()).predict(cohort.series[:2])["predicted"])
    ['control', 'patient']
    """

    members: tuple[Member, ...]  # one, but in an ensemble
    curve: Calibration | None  # None in regression, and where no inner folds were run
    prevalence: float | None
    coding: Coding
    classes: list[str] | None
    participants: list[str]
    share_of_correlations: float | None = None  # of training matrices that held r or Fisher z

    @property
    def method(self) -> str:
        """Its row in the results."""
        return ENSEMBLE if len(self.members) > 1 else self.members[0].name

    @property
    def parameters(self) -> Choice:
        """What the inner search chose. In an ensemble, each key starts with its member's name."""
        if len(self.members) == 1:
            return self.members[0].parameters
        return {f"{m.name}:{key}": v for m in self.members for key, v in m.parameters.items()}

    @property
    def regions(self) -> list[str]:
        """Of the first atlas."""
        return self.members[0].regions

    @property
    def ready_made(self) -> bool:
        """Whether it takes networks, not series."""
        return self.members[0].ready_made

    @property
    def covariates(self) -> list[str]:
        return list(self.coding.levels)

    @property
    def sites(self) -> list[str]:
        """The sites that ComBat can adjust; none if it was not used."""
        return self.coding.sites

    def vetted(self, data: Sequence[Sample | Floats]) -> Self:
        """Judge the form of new matrices together, and give a model that takes them singly."""
        if self.share_of_correlations is None:
            return self
        check_form(self.share_of_correlations, [as_sample(each, True) for each in data])
        return (
            self if self.share_of_correlations == 1 else replace(self, share_of_correlations=None)
        )

    def predict(
        self, data: Data, labels: pd.DataFrame | None = None, prevalence: float | None = None
    ) -> pd.DataFrame:
        """A row for each sample: its class, score and probability.

        Parameters
        ----------
        data : sequence of arrays or of Sample
            As for `evaluate`; a mapping by atlas, if the model was trained on several.
        labels : DataFrame, optional
            The covariates and site, if the model used any. The target is never read.
        prevalence : float, optional
            The positive class's share among these people, in place of the one given in training.
        """
        given = by_atlas(data)
        if len(given) == 1 == len({member.atlas for member in self.members}):
            given = {self.members[0].atlas: next(iter(given.values()))}
        if lacking := sorted({member.atlas for member in self.members} - set(given)):
            raise DataError(f"The model needs series of the atlas {lacking[0]} too.")
        samples = [list(map(member.usable, given[member.atlas])) for member in self.members]
        labels = pd.DataFrame(index=range(len(samples[0]))) if labels is None else labels
        if {len(each) for each in samples} != {len(labels)} or not len(labels):
            raise DataError(
                f"There are {len(samples[0])} samples and {len(labels)} rows of labels."
            )
        if self.share_of_correlations is not None:
            check_form(self.share_of_correlations, samples[0])
        check_prevalence(prevalence, len(self.classes or ()))
        if prevalence is not None and not self.curve:
            raise UsageError("--prevalence would do nothing: this model gives no probabilities.")
        nuisance = self.coding.encode(labels)
        each = [m.scores(own, nuisance) for m, own in zip(self.members, samples, strict=True)]
        scores = rounded(np.sum(each, axis=0), not self.classes)
        chances = (
            self.curve.probabilities(scores, prevalence or self.prevalence) if self.curve else None
        )
        table = score_columns(scores, self.classes, chances)
        if self.classes and len(self.classes) == 2:
            table[f"score_{self.classes[0]}"] = 0 - table["score"]
            table[f"score_{self.classes[1]}"] = table["score"]
        kept = ~self.members[0].dropped
        return table.assign(missing_regions=[sample.missing[kept].sum() for sample in samples[0]])

    def state(self) -> tuple[ModelFacts, dict[str, AnyArray]]:
        """The model as JSON values and named arrays."""
        members = [member.state() for member in self.members]
        facts: ModelFacts = {
            "members": [own for own, _ in members],
            "coding": {"levels": self.coding.levels, "sites": self.coding.sites},
            "classes": self.classes or [],
            "participants": self.participants,
        }
        if self.prevalence is not None:
            facts["prevalence"] = self.prevalence
        if self.share_of_correlations is not None:
            facts["share_of_correlations"] = self.share_of_correlations
        groups = {f"member{place}": arrays for place, (_, arrays) in enumerate(members)}
        return facts, _joined(groups | {"curve": self.curve._asdict() if self.curve else {}})

    @classmethod
    def restore(cls, facts: ModelFacts, arrays: Arrays) -> Self:
        """The model that `state` described, in this version or an earlier one."""
        try:
            if "members" not in facts:
                facts, arrays = _from_format_1(facts, arrays)
            curve, members = _group(arrays, "curve"), enumerate(facts["members"])
            return cls(
                tuple(Member.restore(own, _group(arrays, f"member{i}")) for i, own in members),
                Calibration(**curve) if curve else None,
                facts.get("prevalence"),
                Coding(**facts["coding"]),
                facts["classes"] or None,
                facts["participants"],
                facts.get("share_of_correlations"),
            )
        except (KeyError, TypeError) as error:
            raise DataError(f"The model is incomplete or damaged: {error}.") from error


def _from_format_1(facts: ModelFacts, arrays: Arrays) -> tuple[ModelFacts, Arrays]:
    """Format 1 was one member, with its facts at the top. It cut at zero, and had no curve."""
    member, classes = cast(MemberFacts, dict(facts)), len(facts["classes"])
    member |= {"atlas": "", "ready_made": member["method"] == MATRICES}
    threshold = Threshold.at_zero(classes if classes > 2 else 1)
    own = {**arrays, **_joined({"threshold": threshold._asdict()})}
    return facts | {"members": [member]}, _joined({"member0": own})


def _joined(groups: Mapping[str, Arrays]) -> dict[str, AnyArray]:
    return {f"{name}.{key}": v for name, arrays in groups.items() for key, v in arrays.items()}


def _group(arrays: Arrays, name: str) -> dict[str, AnyArray]:
    return {k.partition(".")[2]: v for k, v in arrays.items() if k.startswith(f"{name}.")}


def _fields(record: Adjustment | Polynomial | Forest) -> dict[str, AnyArray]:
    return {each.name: getattr(record, each.name) for each in fields(record)}
