"""A trained model: series in, scores out. It is made of arrays and JSON values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from bids_app.errors import DataError, UsageError, counted
from bids_app.evaluation.analysis import Analysis, check_prevalence
from bids_app.evaluation.arrays import Data, LabelData, as_study, in_python
from bids_app.evaluation.catalogue import ENSEMBLE, MATRICES
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import exclude, gather_cohort
from bids_app.evaluation.methods.ready_made import check_form
from bids_app.evaluation.models.matching import matched_to_model
from bids_app.evaluation.models.member import Arrays, Member, flattened, group_of
from bids_app.evaluation.models.training_data import TrainingData
from bids_app.evaluation.scores import rounded, score_columns
from bids_app.evaluation.search.candidates import Choice
from bids_app.evaluation.steps.calibrate import Calibration, Threshold
from bids_app.evaluation.steps.nuisance import Coding, Nuisance
from bids_app.evaluation.study import Study
from bids_app.labels.options import LabelOptions
from bids_app.labels.read import Labels
from bids_app.outputs.files import write
from bids_app.outputs.model import DESCRIPTION, SavedModel, read_model
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.arrays import AnyArray, Floats
from bids_app.records.exclusions import Exclusion
from bids_app.records.model import MemberFacts, ModelFacts
from bids_app.records.sample import Sample


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, as `evaluate` gives it and the `predict` level applies it.

    Examples
    --------
    >>> from fbnclass import Model, fit, simulate_cohort
    >>> cohort = simulate_cohort(32, regions=20)
    >>> fit(cohort.series[2:], cohort.labels[2:]).save("model")
    >>> list(Model.load("model").predict(cohort.series[:2])["predicted"])
    ['control', 'patient']
    """

    members: tuple[Member, ...]  # one, but in an ensemble
    calibration: Calibration | None  # None in regression, and where no inner folds were run
    prevalence: float | None
    coding: Coding
    classes: list[str] | None
    participants: list[str]
    share_of_correlations: float | None  # of training matrices that held r or Fisher z
    training: TrainingData
    checksum: str = ""  # of the folder that it was loaded from

    def __repr__(self) -> str:
        classes = f" ({', '.join(self.classes)})" if self.classes else ""
        people = counted(len(self.participants), "participant")
        target = self.training.record["target"]
        return f"Model {self.method} of {target}{classes}, trained on {people}"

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

    def predict(
        self, data: Data, labels: LabelData = None, prevalence: float | None = None
    ) -> pd.DataFrame:
        """A row for each sample: its class, score and probability, or the `reason` why it has none.

        Parameters
        ----------
        data : sequence of arrays, or Study
            As for `evaluate`; a mapping by atlas, if the model was trained on several.
        labels : DataFrame, optional
            The covariates and site, if the model used any, and the head motion. They are read as
            the training labels were. The target is never used.
        prevalence : float, optional
            The positive class's share among these people, in place of the one given in training.
        """
        with in_python(None):
            model = self.assuming(prevalence)
            study = model.study_of(data, labels)
            new_labels = study.read_labels(study.analysis.label_options, False)
            cohort, table = model.apply(model.cohort_of(study, new_labels))
        if table.empty:
            reason = cohort.exclusions["reason"].iloc[-1]
            raise DataError(f"No scan could be predicted. The last: {reason}")
        table = table.set_axis(cohort.rows).assign(missing_regions=cohort.scans.missing_counts)
        reasons = cohort.exclusions.dropna(subset="sample").groupby("sample")["reason"].first()
        return table.reindex(range(len(study))).assign(reason=reasons)

    def study_of(self, data: Data, labels: LabelData, **options: Any) -> Study:
        """New data, with the options that read them as in training unless others are given."""
        training, methods = self.training, [MATRICES] if self.ready_made else []
        target = options.get("target", training.record["target"])
        study = as_study(data, labels, Analysis(methods=methods, target=target))
        source = study.read_labels(LabelOptions(), False).reader.source
        usual = training.label_options(source.find, self.covariates, bool(self.sites))
        usual["max_mean_fd"] = training.record["options"].get("max_mean_fd", Analysis.max_mean_fd)
        usual = {f.name: usual[f.name] for f in fields(Analysis) if f.name in usual}
        given = study.analysis.changes() | options
        analysis = Analysis(**{**usual, **given, "regress": not self.classes})
        study = matched_to_model(study, self.members, training.record)
        return replace(study, analysis=replace(analysis, covariates=self.covariates))

    def cohort_of(self, study: Study, labels: Labels) -> Cohort:
        """The study's samples that pass the model's quality limits."""
        dropped = {self._atlas_in(study.atlases, m): m.dropped for m in self.members}
        cohort = gather_cohort(study, labels, dropped)
        if self.share_of_correlations is not None and len(cohort):
            check_form(self.share_of_correlations, cohort.scans.samples)
        return replace(cohort, classes=self.classes)

    def apply(self, cohort: Cohort) -> tuple[Cohort, pd.DataFrame]:
        """Those whom it can predict, and their predictions. Each sample is predicted by itself."""
        if len(cohort):
            problems = self.coding.problems(
                cohort.covariates(self.covariates), cohort.labels["site"]
            )
            cohort = exclude(cohort, {row: _refusal(why) for row, why in problems.items()})
        if not len(cohort):
            return cohort, pd.DataFrame()
        nuisance = self.coding.encode(cohort.covariates(self.covariates), cohort.labels["site"])
        samples = [cohort.atlases[self._atlas_in(cohort.atlases, m)].samples for m in self.members]
        tasks = (
            (self.members, self.share_of_correlations, of_members, nuisance.of(np.array([row])))
            for row, of_members in enumerate(zip(*samples, strict=True))
        )
        scores, refusals = [], {}
        with progress("Predicting", len(cohort)) as advance:
            for row, outcome in enumerate(run_tasks(_scores_of_one, tasks, remote=True)):
                if isinstance(outcome, Exclusion):
                    refusals[row] = outcome
                else:
                    scores.append(outcome)
                advance(1)
        table = self._table(np.concatenate(scores)) if scores else pd.DataFrame()
        return exclude(cohort, refusals), table

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a folder that `Model.load` and the `predict` level can read."""
        folder = Path(folder).expanduser()
        if (folder / DESCRIPTION).exists() and not overwrite:
            raise UsageError(f"{folder} holds a model already. To replace it, give overwrite=True.")
        write({folder / name: data for name, data in self.files().items()})

    def files(self, analysis_name: str = "") -> dict[str, bytes]:
        facts, arrays = self.state()
        training = self.training
        record = training.record | {"analysis": analysis_name or training.record["analysis"]}
        return SavedModel(
            record, facts, {**arrays, **training.sketches}, training.atlas_files
        ).files()

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> Self:
        """Read a model that this version or an earlier one saved. That runs no code."""
        saved = read_model(Path(folder).expanduser())
        sketches = {key: array for key, array in saved.arrays.items() if key.startswith("seen.")}
        training = TrainingData(saved.training, sketches, saved.attachments)
        model = cls.restore(saved.facts, saved.arrays)
        return replace(model, training=training, checksum=saved.checksum)

    def state(self) -> tuple[ModelFacts, dict[str, AnyArray]]:
        """All that it needs to predict, as JSON values and named arrays."""
        if self.why_unsavable:
            raise UsageError(self.why_unsavable, kind="unsavable")
        members = [member.state() for member in self.members]
        facts: ModelFacts = {
            "members": [member_facts for member_facts, _ in members],
            "coding": {"levels": self.coding.levels, "sites": self.coding.sites},
            "classes": self.classes or [],
            "participants": self.participants,
        }
        if self.prevalence is not None:
            facts["prevalence"] = self.prevalence
        if self.share_of_correlations is not None:
            facts["share_of_correlations"] = self.share_of_correlations
        groups = {f"member{place}": arrays for place, (_, arrays) in enumerate(members)}
        groups["curve"] = self.calibration._asdict() if self.calibration else {}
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
            curve = group_of(arrays, "curve")
            return cls(
                members=members,
                calibration=Calibration(**curve) if curve else None,
                prevalence=facts.get("prevalence"),
                coding=Coding(**facts["coding"]),
                classes=facts["classes"] or None,
                participants=facts["participants"],
                share_of_correlations=facts.get("share_of_correlations"),
                training=TrainingData.unknown(len(members[0].regions), members[0].ready_made),
            )
        except (KeyError, TypeError) as error:
            raise DataError(f"The model is incomplete or damaged: {error}.") from error

    @staticmethod
    def _atlas_in(atlases: Mapping[str, object], member: Member) -> str:
        """A lone atlas is the model's, whatever it is called."""
        return member.atlas if len(atlases) > 1 else next(iter(atlases))

    def _table(self, scores: Floats) -> pd.DataFrame:
        scores = rounded(scores, not self.classes)
        probabilities = None
        if self.calibration:
            probabilities = self.calibration.probabilities(scores, self.prevalence)
        table = score_columns(scores, self.classes, probabilities)
        if self.classes and len(self.classes) == 2:
            table[f"score_{self.classes[0]}"] = 0 - table["score"]
            table[f"score_{self.classes[1]}"] = table["score"]
        return table


def _scores_of_one(
    members: Sequence[Member],
    share_of_correlations: float | None,
    samples: Sequence[Sample],
    nuisance: Nuisance,
) -> Floats | Exclusion:
    """`samples` holds one scan, under each member's atlas."""
    try:
        if share_of_correlations == 1:  # a few matrices of Fisher z can hide among correlations
            check_form(share_of_correlations, samples[:1])
        scores = [m.scores(sample, nuisance) for m, sample in zip(members, samples, strict=True)]
    except DataError as error:
        return Exclusion.for_quality(error)
    return np.asarray(np.sum(scores, axis=0))


def _refusal(problem: str) -> Exclusion:
    return Exclusion("quality", problem, "A covariate or site that the model cannot adjust for")


def _from_format_1(facts: ModelFacts, arrays: Arrays) -> tuple[ModelFacts, Arrays]:
    """Format 1 was one member, with its facts at the top. It cut at zero, with no calibration."""
    member = cast(MemberFacts, dict(facts))
    member |= {"atlas": "", "ready_made": member["method"] == MATRICES}
    n_classes = len(facts["classes"])
    threshold = Threshold.at_zero(n_classes if n_classes > 2 else 1)
    member_arrays = {**arrays, **flattened({"threshold": threshold._asdict()})}
    return facts | {"members": [member]}, flattened({"member0": member_arrays})
