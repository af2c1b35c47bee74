"""A whole analysis: from series (or networks) and labels to result tables and models."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.evaluation import forecast
from bids_app.evaluation.analysis import ALL, Analysis
from bids_app.evaluation.baselines import confound_baselines
from bids_app.evaluation.candidates import Candidates, needs_inner_folds
from bids_app.evaluation.catalogue import BEST, ENSEMBLE
from bids_app.evaluation.clinical import clinical_rows
from bids_app.evaluation.cohort import Cohort, Data, Regions, gather_atlases
from bids_app.evaluation.columns import check_columns
from bids_app.evaluation.differences import group_differences
from bids_app.evaluation.gaps import incomplete
from bids_app.evaluation.inclusion import Inclusion
from bids_app.evaluation.methods import MethodResult, run_method
from bids_app.evaluation.model import Model
from bids_app.evaluation.notices import design_notices, unconverged
from bids_app.evaluation.ready_made import share_of_correlations
from bids_app.evaluation.results import Outcome, tabulate
from bids_app.evaluation.screening.confounds import screen
from bids_app.evaluation.screening.groups import Groups
from bids_app.evaluation.summary import summarise
from bids_app.evaluation.validation.ensemble import best, ensemble, ensemble_factors
from bids_app.evaluation.validation.folds import CrossValidation, check_trainable
from bids_app.evaluation.validation.search import Search, Winners, curve_of
from bids_app.networks.method import Networks, Size
from bids_app.parallel import local_cores, workers
from bids_app.records.arrays import Floats, Indices
from bids_app.records.limits import MAX_SAMPLES
from bids_app.records.results import Results

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` gives: the result tables, and the models to apply to new scans.

    Attributes
    ----------
    results : Results
        The result tables.
    models : dict of Model
        Each method's model and the ensemble's, trained on all but a test set.
    rows : array of int
        The rows of the data that were analysed.
    networks : dict
        The networks of those rows, for methods that learn from a cohort.
    """

    results: Results
    models: dict[str, Model]
    rows: Indices
    networks: dict[str, Networks]


def evaluate(
    data: Data,
    labels: pd.DataFrame,
    analysis: Analysis | None = None,
    *,
    regions: Regions = None,
    n_jobs: int | None = -1,
    memory: float | None = None,
) -> Evaluation:
    """Build networks and classify them with nested cross-validation.

    Parameters
    ----------
    data : sequence of arrays or of Sample
        Volumes x regions for each row of `labels`; with `methods=["matrices"]`, a network.
        For several atlases, a mapping from each one's name to such a sequence.
    labels : DataFrame
        `participant_id`, the target and any column named. It may have `file`, `session_id`, `task`,
        `site`, `mean_fd` and `family_id`.
    analysis : Analysis, optional
    regions : DataFrame, optional
        A row for each region: `name`, and perhaps `network`, `x`, `y` and `z`. For several
        atlases, a mapping of such tables.
    n_jobs : int or None
        Cores to use: all by default, and with None those of the caller's `workers`.
    memory : float, optional
        Bytes allowed. A job forecast to need more is refused before it starts.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from bids_app.simulate.cohort import simulate_cohort
    >>> cohort = simulate_cohort(40, regions=20)
    >>> evaluation = evaluate(cohort.series, cohort.labels, Analysis(positive_class="patient"))
    >>> bool(evaluation.results.metrics.set_index("method")["auc"]["logeuclid"] > 0.9)
    True
    """
    analysis = analysis or Analysis()
    chosen = Inclusion.of(labels, analysis)
    with nullcontext() if n_jobs is None else workers(n_jobs):
        experiment = Experiment.prepare(*chosen.apply(data), analysis, regions, memory)
        for line in experiment.describe(local_cores(), memory):
            log.info("%s", line)
        found = experiment.run()
    return replace(found, results=chosen.counted(found.results), rows=chosen.rows[found.rows])


def check_count(samples: int) -> None:
    if samples > MAX_SAMPLES:
        raise DataError(
            f"There are {samples:,} samples; the limit is {MAX_SAMPLES:,}. "
            "Choose fewer with --include."
        )


def describe_unread(
    labels: pd.DataFrame, analysis: Analysis, regions: pd.DataFrame, size: Size, memory: float
) -> list[str]:
    """The forecast for series that have yet to be extracted. It refuses what is sure to fail."""
    cohort = Cohort.unread(labels, analysis, regions)
    check_columns(cohort.labels, analysis, unread=True)
    searches = [Candidates.of(name, analysis, cohort) for name in analysis.run_methods]
    cv = _folds(cohort, analysis, searches)
    check_trainable(cv, cohort)
    return forecast.describe(searches, analysis, size, forecast.Shape.of(cv), memory)


@dataclass(frozen=True, eq=False)
class Experiment:
    """An analysis of a cohort, checked and ready to run."""

    analysis: Analysis
    cohorts: dict[str, Cohort]  # the same people, by atlas
    cv: CrossValidation
    searches: list[Candidates]
    figures: dict[str, Floats]  # of the scans, each for a baseline
    notices: list[str]

    @classmethod
    def prepare(
        cls,
        data: Data,
        labels: pd.DataFrame,
        analysis: Analysis,
        regions: Regions = None,
        memory: float | None = None,
    ) -> Self:
        check_count(len(labels))
        given, notices = gather_atlases(data, labels, analysis, regions), list[str]()
        check_columns(next(iter(given.values())).labels, analysis)
        forecast.check_memory("Any analysis", _size(given, 1), 0, memory)
        screened = {atlas: screen(each, analysis, notices.append) for atlas, each in given.items()}
        cohorts = {atlas: cohort for atlas, (cohort, _) in screened.items()}
        notices[:] = dict.fromkeys(notices)
        searches = [
            candidates
            for atlas, cohort in cohorts.items()
            for candidates in _suited(analysis, cohort, atlas, notices.append)
        ]
        cv = _folds(next(iter(cohorts.values())), analysis, searches)
        experiment = cls(analysis, cohorts, cv, searches, next(iter(screened.values()))[1], notices)
        nested = any(map(experiment.is_nested, searches))
        check_trainable(
            cv, experiment.cohort, _searching(analysis, searches), nested and analysis.is_pipeline
        )
        if analysis.prevalence and not nested:
            raise UsageError("--prevalence needs probabilities, which --threshold inner gives.")
        notices[:0] = design_notices(analysis, given, cv, nested)
        return experiment

    @property
    def cohort(self) -> Cohort:
        return next(iter(self.cohorts.values()))

    @property
    def combines(self) -> bool:
        return self.analysis.combines_methods or len(self.cohorts) > 1

    def is_nested(self, candidates: Candidates) -> bool:
        return self.combines or needs_inner_folds(candidates, self.analysis)

    def describe(
        self, workers: int, memory: float | None = None, afterwards: float = 0
    ) -> list[str]:
        """The plan in sentences. A job forecast to need more than `memory` bytes is refused."""
        size, baselines = _size(self.cohorts, workers), 2 + len(self.figures)
        shape = forecast.Shape.of(self.cv, bool(len(incomplete(self.cohort))), baselines)
        people = len(set(self.cv.groups.people))
        split = f"in {shape.outer} outer folds ({self.cv.kind})"
        if self.analysis.test_set:
            split = f"with {len(self.cv.tested)} samples in the test set"
        return [
            f"{size.samples} samples of {people} people, {split}.",
            *self.notices,
            *forecast.describe(self.searches, self.analysis, size, shape, memory, afterwards),
        ]

    def run(self) -> Evaluation:
        analysis, cohort = self.analysis, self.cohort
        methods = self._search(self.cohorts, analysis.permutations)
        for shortfall in unconverged(methods):
            log.warning("%s", shortfall)
        noisy, notices = {}, list(self.notices)
        if thinned := [name for name, method in methods.items() if method.thinned]:
            notices.append(
                f"Features that are zero in most scans are left out of {', '.join(thinned)}: "
                "adjusting them would write in a covariate or site that goes with the target."
            )
        for decibels in analysis.noise_snr:
            log.info("Repeating with noise at %g dB.", decibels)
            seed = analysis.random_seed
            again = self._search({a: c.with_noise(decibels, seed) for a, c in self.cohorts.items()})
            noisy[decibels] = {name: each[0] for name, each in self._rows(again).items()}
            notices += [f"With noise at {decibels:g} dB: {each}" for each in unconverged(again)]
        baselines = list(
            confound_baselines(cohort, analysis, self.cv.groups, self.figures, notices.append)
        )
        rows = self._rows(methods)
        winners = {name: each[0] for name, each in rows.items()}
        clinical = clinical_rows(cohort.labels, analysis.clinical_predictors, self.cv, winners)
        differences = group_differences(methods, self.cv, analysis, notices.append)
        outcome = Outcome(
            analysis, cohort, self.cv, methods, rows, noisy, baselines, clinical, differences
        )
        training = next(iter(methods.values())).search.sets[-1].rows
        for notice in notices[len(self.notices) :]:
            log.warning("%s", notice)
        return Evaluation(
            tabulate(outcome, summarise(outcome, notices)),
            self._models(outcome, training),
            cohort.rows,
            {
                name: method.networks
                for name, method in methods.items()
                if method.member.network.entry.learns_from_cohort
            },
        )

    def _search(self, cohorts: dict[str, Cohort], permutations: int = 0) -> dict[str, MethodResult]:
        results = {}
        for each in self.searches:
            search = Search(self.cv, self.is_nested(each), permutations)
            results[each.row] = run_method(each, cohorts[each.atlas], search, self.analysis)
        return results

    def _rows(self, methods: dict[str, MethodResult]) -> dict[str, list[Winners]]:
        """For each row of the results, the winners under the true labels and each permutation."""
        rows = {name: [m.search.winners, *m.search.permuted] for name, m in methods.items()}
        if self.combines:
            labellings = list(zip(*rows.values(), strict=True))
            rows[BEST] = [best(each) for each in labellings]
            rows[ENSEMBLE] = [ensemble(each, self.cv) for each in labellings]
        return rows

    def _models(self, outcome: Outcome, training: Indices) -> dict[str, Model]:
        cohort, everyone = self.cohort, len(self.cv.folds)
        members = {name: [method.member] for name, method in outcome.methods.items()}
        if self.combines:
            factors = ensemble_factors(
                [outcome.rows[name][0][everyone] for name in members], self.cv
            )
            members[ENSEMBLE] = [
                m.weighted(factor) for (m,), factor in zip(members.values(), factors, strict=True)
            ]
        people = sorted(set(cohort.labels["participant_id"].iloc[training]))
        matrices = [cohort.samples[row] for row in training if self.analysis.ready_made]
        share = share_of_correlations(matrices) if matrices else None
        return {
            name: Model(
                tuple(own),
                curve_of(self.cv, outcome.rows[name][0][everyone], self.cv.truth[training]),
                self.analysis.prevalence,
                cohort.coding,
                cohort.classes,
                people,
                share,
            )
            for name, own in members.items()
        }


def _suited(
    analysis: Analysis, cohort: Cohort, atlas: str, notify: Callable[[str], None]
) -> Iterator[Candidates]:
    """Each method's candidates. One that cannot run is skipped, if only `all` asked for it."""
    for name in analysis.run_methods:
        try:
            yield Candidates.of(name, analysis, cohort, atlas).suited_to(
                cohort.samples, analysis, notify
            )
        except DataError as refusal:
            typed = any(key.startswith(f"{name}.") for key in analysis.params)
            if ALL not in analysis.methods or name in analysis.methods or typed:
                raise
            notify(f"{refusal} It is skipped.")


def _size(cohorts: dict[str, Cohort], workers: int) -> Size:
    samples = next(iter(cohorts.values())).samples
    volumes = int(np.mean([sample.n_volumes for sample in samples]))
    return Size(len(samples), max(len(c.regions) for c in cohorts.values()), volumes, 1, workers)


def _searching(analysis: Analysis, searches: Sequence[Candidates]) -> bool:
    return analysis.combines_methods or any(len(each) > 1 for each in searches)


def _folds(cohort: Cohort, analysis: Analysis, searches: Sequence[Candidates]) -> CrossValidation:
    searching = _searching(analysis, searches)
    needed = analysis.inner_threshold or analysis.clinical_predictors
    if analysis.cv == "loo" and needed and not (analysis.tunes_itself or searching):
        # A threshold or two weights are not worth a fit for every pair of people.
        analysis = replace(analysis, inner_cv=analysis.inner_cv or "kfold")
    return CrossValidation.of(cohort, analysis, Groups.find(cohort, analysis))
