"""What a trained model consists of. It is all arrays and JSON values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self, cast

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import check_prevalence
from bids_app.evaluation.catalogue import ENSEMBLE, MATRICES
from bids_app.evaluation.models.held_out import HeldOutScores
from bids_app.evaluation.models.member import Arrays, Member, flattened, group_of
from bids_app.evaluation.models.norms import Norms
from bids_app.evaluation.models.people import People
from bids_app.evaluation.models.training_data import TrainingData
from bids_app.evaluation.parts import as_tuple
from bids_app.evaluation.search.candidates import Choice
from bids_app.evaluation.steps.calibrate import Calibration, Threshold
from bids_app.evaluation.steps.nuisance import Coding
from bids_app.records.arrays import AnyArray, Floats
from bids_app.records.card import Card
from bids_app.records.model import Accuracy, MemberFacts, ModelFacts, TrainingSample


class Adaptation(NamedTuple):
    """What one site's reference people showed."""

    n_people: int
    offset: Floats  # by column of the scores, from which it is subtracted
    error: Floats  # its standard error
    # Each member's standardised features, end to end: their mean in the reference people.
    mean_features: Floats


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    members: tuple[Member, ...]  # one, but in an ensemble
    calibration: Calibration | None  # None in regression, and where no inner folds were run
    prevalence: float | None
    coding: Coding
    classes: list[str] | None
    share_of_correlations: float | None  # of training matrices that held r or Fisher z
    training: TrainingData
    sample: TrainingSample
    # Formats 1 and 2 have none of the next five.
    accuracy: Accuracy | None = None
    local_accuracy: Accuracy | None = None  # where it was adapted
    norms: Mapping[str, Norms] = field(default_factory=dict)  # by the members' atlas
    held_out: HeldOutScores | None = None
    adaptations: Mapping[str, Adaptation] = field(default_factory=dict)  # by site
    people: tuple[People, ...] = ()  # of training and of each adaptation, as far as they are here
    absent_people: tuple[str, ...] = ()  # the files of those that are not
    checksum: str = ""  # of the folder that it was loaded from

    @property
    def method(self) -> str:
        """Its row in the results."""
        return ENSEMBLE if len(self.members) > 1 else self.members[0].name

    @property
    def target(self) -> str:
        return self.training.record["target"]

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
        """The sites that ComBat was fitted on; none if it was not used."""
        return self.coding.sites

    @property
    def participants(self) -> list[str]:
        """Those whom it has seen, as far as their record is at hand."""
        return sorted({person for people in self.people for person in people.ids.tolist()})

    @property
    def knows_its_people(self) -> bool:
        return bool(self.people) and not self.absent_people

    @property
    def why_unsavable(self) -> str | None:
        parts = dict.fromkeys(part for member in self.members for part in member.users_code)
        if not parts:
            return None
        return (
            f"The model {self.method} cannot be saved: it needs {' and '.join(parts)}, and a saved "
            "model holds only numbers, so that loading one runs no code. It still predicts in this "
            "session, and pickle can keep it for those who trust the file."
        )

    def assuming(self, prevalence: float | None) -> Self:
        """With probabilities for another share of the positive class."""
        if prevalence is None:
            return self
        check_prevalence(prevalence, len(self.classes or ()))
        if not self.calibration:
            raise UsageError(
                "--prevalence would do nothing: this model gives no probabilities.",
                option="prevalence",
            )
        return replace(self, prevalence=prevalence)

    def described(self) -> Card:
        record = self.training.record
        return Card(
            method=self.method,
            analysis=record["analysis"],
            target=self.target,
            classes=self.classes or [],
            prevalence=self.prevalence,
            sample=self.sample,
            accuracy=self.accuracy,
            local_accuracy=self.local_accuracy,
            input=record["input"],
            takes_networks=self.ready_made,
            denoisings=[] if record["ready_made"] else list(as_tuple(record["options"]["denoise"])),
            tasks=record["tasks"],
            atlases={m.atlas or record["atlas"]["name"]: len(m.regions) for m in self.members},
            covariates=self.covariates,
            is_harmonised=bool(self.sites),
            adapted_sites={site: each.n_people for site, each in self.adaptations.items()},
            holds_scans=any(member.holds_scans for member in self.members),
        )

    def state(self) -> tuple[ModelFacts, dict[str, AnyArray]]:
        """All that it needs to predict, as JSON values and named arrays."""
        if self.why_unsavable:
            raise UsageError(self.why_unsavable, kind="unsavable")
        members = [member.state() for member in self.members]
        norms = {atlas: each.state() for atlas, each in self.norms.items()}
        facts: ModelFacts = {
            "members": [member_facts for member_facts, _ in members],
            "coding": {"levels": self.coding.levels, "sites": self.coding.sites},
            "classes": self.classes or [],
            "sample": self.sample,
            "norms": {atlas: norm_facts for atlas, (norm_facts, _) in norms.items()},
            "adapted_sites": {site: each.n_people for site, each in self.adaptations.items()},
            "people_files": [*self.absent_people, *(people.file[0] for people in self.people)],
        }
        if self.accuracy:
            facts["accuracy"] = self.accuracy
        if self.local_accuracy:
            facts["local_accuracy"] = self.local_accuracy
        if self.prevalence is not None:
            facts["prevalence"] = self.prevalence
        if self.share_of_correlations is not None:
            facts["share_of_correlations"] = self.share_of_correlations
        groups = {f"member{place}": arrays for place, (_, arrays) in enumerate(members)}
        groups["curve"] = self.calibration._asdict() if self.calibration else {}
        groups["held_out"] = self.held_out._asdict() if self.held_out else {}
        groups["norms"] = {str(place): mean for place, (_, mean) in enumerate(norms.values())}
        for place, adaptation in enumerate(self.adaptations.values()):
            groups[f"site{place}"] = {
                k: v for k, v in adaptation._asdict().items() if k != "n_people"
            }
        return facts, flattened(groups)

    @classmethod
    def restore(cls, facts: ModelFacts, arrays: Arrays) -> Self:
        """The model that `state` described, in this version or an earlier one."""
        try:
            if "members" not in facts:
                facts, arrays = _from_format_1(facts, arrays)
            members = tuple(
                Member.restore(member_facts, group_of(arrays, f"member{place}"))
                for place, member_facts in enumerate(facts["members"])
            )
            ready_made = members[0].ready_made
            curve = group_of(arrays, "curve")
            held_out = group_of(arrays, "held_out")
            norms = {
                atlas: Norms.restore(norm_facts, arrays[f"norms.{place}"], ready_made)
                for place, (atlas, norm_facts) in enumerate(facts.get("norms", {}).items())
            }
            adaptations = {
                site: Adaptation(n_people, **group_of(arrays, f"site{place}"))
                for place, (site, n_people) in enumerate(facts.get("adapted_sites", {}).items())
            }
            return cls(
                members=members,
                calibration=Calibration(**curve) if curve else None,
                prevalence=facts.get("prevalence"),
                coding=Coding(**facts["coding"]),
                classes=facts["classes"] or None,
                share_of_correlations=facts.get("share_of_correlations"),
                training=TrainingData.unknown(len(members[0].regions), ready_made),
                sample=facts.get("sample") or {"people": len(facts["participants"])},
                accuracy=facts.get("accuracy"),
                local_accuracy=facts.get("local_accuracy"),
                norms=norms,
                held_out=HeldOutScores(**held_out) if held_out else None,
                adaptations=adaptations,
                absent_people=tuple(facts.get("people_files", ())),
            )
        except (KeyError, TypeError) as error:
            raise DataError(f"The model is incomplete or damaged: {error}.") from error


def atlas_in(atlases: Mapping[str, object], name: str) -> str:
    """A member's atlas among a study's. A lone one is the model's, whatever it is called."""
    return name if len(atlases) > 1 else next(iter(atlases))


def _from_format_1(facts: ModelFacts, arrays: Arrays) -> tuple[ModelFacts, Arrays]:
    """Format 1 was one member, with its facts at the top. It cut at zero, with no calibration."""
    member = cast(MemberFacts, dict(facts))
    member |= {"atlas": "", "ready_made": member["method"] == MATRICES}
    n_classes = len(facts["classes"])
    threshold = Threshold.at_zero(n_classes if n_classes > 2 else 1)
    member_arrays = {**arrays, **flattened({"threshold": threshold._asdict()})}
    return facts | {"members": [member]}, flattened({"member0": member_arrays})
