"""The one way from a study to predictions, scores and models. Every front end calls this."""

import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.evaluation import forecast
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import ALL, ENSEMBLE
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.prepare import labelled_cohort, screened_cohort, with_related_scans
from bids_app.evaluation.cohort.scans import refuse_copies
from bids_app.evaluation.final_models import final_models
from bids_app.evaluation.matching import IN_WORDS
from bids_app.evaluation.model import Model
from bids_app.evaluation.outcome import Evaluation
from bids_app.evaluation.results import tuning
from bids_app.evaluation.results.differences import with_edge_tests
from bids_app.evaluation.results.interpretation import with_interpretation
from bids_app.evaluation.results.learning_curve import with_learning_curve
from bids_app.evaluation.results.permutation_test import with_p_values
from bids_app.evaluation.results.predictions import prediction_table, stacked
from bids_app.evaluation.results.score import score
from bids_app.evaluation.results.specifications import with_denoisings, with_specifications
from bids_app.evaluation.results.summary import with_training_summary
from bids_app.evaluation.search.baselines import confound_baselines
from bids_app.evaluation.search.candidates import Candidates
from bids_app.evaluation.search.clinical import clinical_rows
from bids_app.evaluation.search.combine import combined_rows
from bids_app.evaluation.search.method import MethodResult, search_method
from bids_app.evaluation.search.nested import NestedSearch
from bids_app.evaluation.search.planning import plan_validation
from bids_app.evaluation.search.specification import specifications
from bids_app.evaluation.search.trials import Trials
from bids_app.evaluation.splitting import checks
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.plan import split_notices
from bids_app.evaluation.splitting.subsets import Subsets, plan_subsets
from bids_app.evaluation.study import Study
from bids_app.networks.method import Size
from bids_app.records.notice import Notice, Notify, log_notices
from bids_app.records.results import Results
from bids_app.report.words import listed

log = logging.getLogger(__name__)

Methods = dict[str, MethodResult]  # by name, as in the `method` column of the results


@dataclass(frozen=True, eq=False)
class Experiment:
    """An analysis of a study, checked and ready to run."""

    study: Study
    analysis: Analysis
    cohort: Cohort
    cv: CrossValidation
    candidate_sets: list[Candidates]  # one for each specification
    subsets: Subsets = field(default_factory=dict)  # of the training sets, for a learning curve

    @classmethod
    def prepare(
        cls, study: Study, memory: float | None = None, *, with_splits: bool = True
    ) -> Self:
        """Refuse whatever is sure to fail. A job that needs over `memory` bytes is refused too."""
        analysis = study.analysis.for_networks() if study.ready_made else study.analysis
        cohort = labelled_cohort(study, analysis)
        if with_splits:
            refuse_copies(cohort.scans, cohort.labels)
        forecast.check_memory("Any analysis", forecast.size_of(cohort), 0, memory)
        cohort = screened_cohort(cohort, analysis)
        notices: list[Notice] = []
        candidate_sets = list(_suited_candidates(study, cohort, analysis, notices.append))
        cv = plan_validation(cohort, analysis, candidate_sets, with_splits)
        experiment = cls(study, analysis, replace(cohort, groups=cv.groups), cv, candidate_sets)
        checks.check_comparable(cv, analysis.target)
        nested = any(map(experiment.is_nested, candidate_sets))
        if analysis.harmonize:
            checks.check_every_site_trains(
                cv, cohort, in_inner_folds=nested and analysis.is_pipeline
            )
        if analysis.prevalence and not nested:
            raise UsageError(
                "--prevalence needs probabilities, which --threshold inner gives.",
                option="prevalence",
            )
        if analysis.learning_curve and with_splits:
            experiment = replace(experiment, subsets=plan_subsets(cv, cohort, analysis))
        notices = [*split_notices(cv, analysis, nested), *notices]
        return replace(experiment, cohort=experiment.cohort.noting(*notices))

    @property
    def has_ensemble(self) -> bool:
        return self.analysis.combines_methods or len(self.cohort.atlases) > 1

    @property
    def reported(self) -> str:
        """The method whose score to quote."""
        return ENSEMBLE if self.has_ensemble else self.candidate_sets[-1].name

    def is_nested(self, candidates: Candidates) -> bool:
        return self.has_ensemble or candidates.needs_inner_folds(self.analysis)

    def describe(self, memory: float | None = None, extra_seconds: float = 0) -> list[Notice]:
        """The plan. `extra_seconds` is the time that the caller spends on inputs and results."""
        cohort, cv = self.cohort, self.cv
        splits = f"in {len(cv.splits)} outer folds ({cv.kind})"
        if self.analysis.test_set:
            splits = f"with {len(cv.tested)} samples in the test set"
        size = f"{len(cohort)} samples of {len(set(cv.groups.people))} people, {splits}."
        counts = forecast.FoldCounts.of(cv, cohort, self.analysis)
        # A fit to a subset counts as that share of a whole one.
        n_subset_fits = round(sum(share * len(folds) for share, folds in self.subsets.items()))
        estimate = forecast.describe(
            self.candidate_sets,
            self.analysis,
            forecast.size_of(cohort),
            counts._replace(outer=counts.outer + n_subset_fits),
            memory,
            extra_seconds,
        )
        people = cohort.labels["participant_id"]
        tested = people.iloc[cv.tested]
        plan = [
            Notice("cohort", size, people=tuple(people.unique())),
            Notice("tested", self._scoring(), people=tuple(tested.unique())),
        ]
        return [*plan, *cohort.notices, *estimate]

    def _scoring(self) -> str:
        names = [IN_WORDS.get(name, name) for name in self.cohort.matching.names]
        return f"Scores are matched on {listed(names)}." if names else "Scores are not matched."

    def cross_validate(self) -> pd.DataFrame:
        """Each method's held-out predictions, and nothing else."""
        methods = self._search(self.cohort, self.cv.without_final_model())
        log_notices(_unconverged(methods), logging.WARNING)
        return self._predictions(self._winners(methods))

    def fit(self, *, remember_people: bool = True) -> Model:
        """The reported model, and nothing else."""
        needed = (
            self if self.has_ensemble else replace(self, candidate_sets=self.candidate_sets[-1:])
        )
        methods = needed._search(self.cohort, replace(self.cv, splits={}))
        log_notices(_unconverged(methods), logging.WARNING)
        return self._models(methods, self._winners(methods), remember_people)[self.reported]

    def run(self) -> Evaluation:
        """Predictions, their scores, and everything that the report shows."""
        started = time.monotonic()
        cohort, cv, analysis = self.cohort, self.cv, self.analysis
        notices: list[Notice] = []

        # The searches on shuffled labels run here too, while each candidate's features are at hand.
        methods = self._search(cohort, cv, analysis.permutations, explain=True)
        winners = self._winners(methods)
        notices += _left_out_features(methods)
        clinical = clinical_rows(cohort, analysis.clinical_predictors, cv, winners)
        predictions = stacked(
            [self._predictions(winners | clinical), *self._baselines(notices.append)]
        )

        results = score(predictions, cohort, analysis, cv.kind, self.reported, cv.test_to_train)
        results = with_p_values(results, methods, winners, cv, analysis.permutations)
        results = replace(
            results,
            sensitivity=tuning.sensitivity_table(methods),
            robustness=tuning.robustness_table(methods, winners, cv),
            noise=tuning.noise_table(winners, self._with_noise(notices.append), cv),
        )
        results = with_interpretation(results, methods, cohort, analysis)
        results = with_edge_tests(results, methods, cohort, analysis, notices.append)
        results = with_training_summary(results, methods, winners, cv, analysis)
        results = with_specifications(with_denoisings(results, self.study), cohort)
        search_subsets = partial(self._on_subsets, notify=notices.append)
        results = with_learning_curve(results, cohort, cv, self.subsets, winners, search_subsets)
        models = self._models(methods, winners, remember_people=True, results=results)

        log_notices(notices, logging.WARNING)
        results.summary["notices"] += [notice.text for notice in notices]
        results.summary["unsavable"] = [name for name, m in models.items() if m.why_unsavable]
        return Evaluation(
            results=results,
            models=models,
            rows=cohort.rows,
            networks={
                name: method.final.networks.networks
                for name, method in methods.items()
                if method.candidates.method.entry.learns_from_cohort
            },
            notices=(*cohort.notices, *notices),
            about=self.study.provenance(cohort.labels_record, time.monotonic() - started),
            options=self.study.options,
        )

    def _search(
        self, cohort: Cohort, cv: CrossValidation, permutations: int = 0, *, explain: bool = False
    ) -> Methods:
        methods = {}
        for candidates in self.candidate_sets:
            search = NestedSearch(cv, self.is_nested(candidates))
            methods[candidates.name] = search_method(
                candidates,
                cohort,
                search,
                self.analysis,
                permutations=permutations,
                explain=explain,
            )
        return methods

    def _winners(self, methods: Methods) -> dict[str, Trials]:
        """For each method, `best` and `ensemble`, the trial that won in each training set."""
        winners = {name: method.search.winners for name, method in methods.items()}
        return self._with_combinations(winners)

    def _with_combinations(self, winners: dict[str, Trials]) -> dict[str, Trials]:
        if not self.has_ensemble:
            return winners
        return winners | combined_rows(list(winners.values()), self.cv)

    def _predictions(self, winners: Mapping[str, Trials]) -> pd.DataFrame:
        return stacked(
            prediction_table(name, trials, self.cv, self.cohort, self.analysis.prevalence)
            for name, trials in winners.items()
        )

    def _baselines(self, notify: Notify) -> Iterator[pd.DataFrame]:
        cohort, prevalence = self.cohort, self.analysis.prevalence
        for name, rows, search in confound_baselines(cohort, self.cv, self.analysis, notify):
            yield prediction_table(name, search.winners, search.cv, cohort, prevalence, rows)

    def _with_noise(self, notify: Notify) -> dict[float, dict[str, Trials]]:
        """The winners once noise is added, at each signal-to-noise ratio."""
        winners = {}
        for decibels in self.analysis.noise_snr:
            log.info("Repeating with noise at %g dB.", decibels)
            noisy = self.cohort.with_noise(decibels, self.analysis.random_seed)
            methods = self._search(noisy, self.cv.without_final_model())
            winners[decibels] = self._winners(methods)
            for notice in _unconverged(methods):
                notify(notice._replace(text=f"With noise at {decibels:g} dB: {notice.text}"))
        return winners

    def _on_subsets(self, cv: CrossValidation, notify: Notify) -> dict[str, Trials]:
        log.info("Repeating with fewer people, for the learning curve.")
        methods = self._search(self.cohort, cv)
        for notice in _unconverged(methods):
            notify(notice._replace(text=f"In the learning curve: {notice.text}"))
        return self._winners(methods)

    def _models(
        self,
        methods: Methods,
        winners: Mapping[str, Trials],
        remember_people: bool,
        results: Results | None = None,
    ) -> dict[str, Model]:
        return final_models(
            methods,
            winners,
            self.study,
            self.cohort,
            self.cv,
            self.analysis,
            remember_people=remember_people,
            results=results,
        )


def describe_unread(study: Study, regions: pd.DataFrame, size: Size, memory: float) -> list[Notice]:
    """The forecast for a study whose images are still unread. It refuses what is sure to fail."""
    analysis = study.analysis
    cohort = with_related_scans(labelled_cohort(study, analysis), analysis)
    candidate_sets = [
        Candidates.of(specification, analysis, [], regions)
        for specification in specifications(study, analysis)
    ]
    cv = plan_validation(cohort, analysis, candidate_sets, with_splits=True)
    if analysis.harmonize:
        checks.check_every_site_trains(cv, cohort, in_inner_folds=False)
    counts = forecast.FoldCounts.of(cv, cohort, analysis)
    return [*cohort.notices, *forecast.describe(candidate_sets, analysis, size, counts, memory)]


def _suited_candidates(
    study: Study, cohort: Cohort, analysis: Analysis, notify: Notify
) -> Iterator[Candidates]:
    """A method that cannot run on these scans is skipped, if only `all` asked for it."""
    for specification in specifications(study, analysis):
        scans, name = cohort.atlases[specification.atlas], specification.method
        try:
            candidates = Candidates.of(specification, analysis, scans.samples, scans.regions)
            yield candidates.suited_to(scans.samples, analysis, notify)
        except DataError as refusal:
            is_tuned = any(key.startswith(f"{name}.") for key in analysis.params)
            is_named = name in analysis.methods or name in analysis.objects
            if ALL not in analysis.methods or is_named or is_tuned:
                raise
            notify(Notice("skipped_method", f"{refusal} It is skipped."))


def _left_out_features(methods: Methods) -> Iterator[Notice]:
    if names := [name for name, method in methods.items() if method.left_out_features]:
        yield Notice(
            "left_out_features",
            f"Features that are zero in most scans are left out of {', '.join(names)}: adjusting "
            "them would write in a covariate or site that goes with the target.",
        )


def _unconverged(methods: Methods) -> Iterator[Notice]:
    for name, method in methods.items():
        counts = {
            "networks": method.unconverged_networks,
            "classifier fits": method.unconverged_fits,
        }
        for what, count in counts.items():
            if count:
                text = f"{count:,} of {name}'s {what} did not converge, and may be inexact."
                yield Notice("unconverged", text)
