"""The models to apply to new scans, from the searches' final training set."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import ENSEMBLE
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.methods.ready_made import share_of_correlations
from bids_app.evaluation.model import Model
from bids_app.evaluation.models.held_out import HeldOutScores
from bids_app.evaluation.models.member import Member
from bids_app.evaluation.models.norms import Norms
from bids_app.evaluation.models.people import People
from bids_app.evaluation.models.sample_facts import accuracy_of, training_sample
from bids_app.evaluation.models.trained import atlas_in
from bids_app.evaluation.models.training_data import TrainingData
from bids_app.evaluation.search.combine import ensemble_factors
from bids_app.evaluation.search.method import MethodResult
from bids_app.evaluation.search.missing_edges import mean_network
from bids_app.evaluation.search.trials import Trials
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import FINAL
from bids_app.evaluation.study import Study
from bids_app.records.results import Results


def final_models(
    methods: Mapping[str, MethodResult],
    winners: Mapping[str, Trials],
    study: Study,
    cohort: Cohort,
    cv: CrossValidation,
    analysis: Analysis,
    *,
    remember_people: bool,
    results: Results | None,
) -> dict[str, Model]:
    """Each method's and the ensemble's. One that remembers its people can recognise them later."""
    rows = cv.final_rows
    assert rows is not None
    trained_on = cohort.subset(rows)
    members = {name: [_member(method, cohort, analysis)] for name, method in methods.items()}
    if ENSEMBLE in winners:
        factors = ensemble_factors([winners[name][FINAL] for name in methods], cv)
        members[ENSEMBLE] = [
            members[name][0].weighted(factor) for name, factor in zip(methods, factors, strict=True)
        ]

    # The models of one atlas share these.
    norms_of = cache(lambda atlas: Norms.of(cohort, rows, atlas))
    people_of = cache(lambda atlas: People.of(study, cohort, rows, atlas))
    sample = training_sample(study, trained_on, analysis)
    share = share_of_correlations(trained_on.scans.samples) if analysis.ready_made else None
    models = {}
    for name, of_model in members.items():
        atlases = {m.atlas: atlas_in(cohort.atlases, m.atlas) for m in of_model}
        first_atlas = atlases[of_model[0].atlas]
        models[name] = Model(
            members=tuple(of_model),
            calibration=winners[name][FINAL].calibration(cv, rows),
            prevalence=analysis.prevalence,
            coding=cohort.coding(analysis),
            classes=cohort.classes,
            share_of_correlations=share,
            training=TrainingData.of(study, trained_on, list(atlases.values())),
            sample=sample,
            accuracy=accuracy_of(results, name) if results else None,
            norms={key: norms_of(atlas) for key, atlas in atlases.items()},
            held_out=_held_out_scores(winners[name], cv, sample["people"]),
            people=(people_of(first_atlas),) if remember_people else (),
        )
    return models


def _held_out_scores(trials: Trials, cv: CrossValidation, n_people: int) -> HeldOutScores | None:
    """From the final model's inner folds or, if none were run, from the outer ones."""
    rows = cv.final_rows
    assert rows is not None
    scores = trials[FINAL].inner
    if not len(scores):
        outer = [trial for fold, trial in trials.items() if fold != FINAL and not fold.repeat]
        tested = np.concatenate([rows[:0], *(trial.test_rows for trial in outer)])
        if not np.array_equal(np.sort(tested), rows):  # a test set must not shape the model
            return None
        scores = np.concatenate([trial.test for trial in outer])[tested.argsort()]
    if not cv.n_classes:
        return HeldOutScores.of_number(cv.truth[rows], scores, n_people)
    return HeldOutScores.of_classes(cv.truth[rows], scores, cv.weights(rows), n_people)


def _member(method: MethodResult, cohort: Cohort, analysis: Analysis) -> Member:
    specification, final = method.candidates.specification, method.final
    scans = cohort.atlases[specification.atlas]
    mean = None
    if analysis.protocol.fills_missing_edges:
        mean = mean_network(final.networks.networks, method.search.training_sets[FINAL].rows)
    return Member(
        name=specification.name,
        network=final.networks.method,
        parameters=final.choice,
        steps=final.steps,
        threshold=method.search.winners[FINAL].threshold,
        atlas=specification.atlas if len(cohort.atlases) > 1 else "",
        regions=scans.region_names,
        dropped=scans.dropped,
        mean_network=mean,
    )
