"""The models to apply to new scans, from the searches' final training set."""

from collections.abc import Mapping
from functools import cache

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import ENSEMBLE
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.methods.ready_made import share_of_correlations
from bids_app.evaluation.model import Model
from bids_app.evaluation.models.member import Member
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
    assert cv.final_rows is not None
    trained_on = cohort.subset(cv.final_rows)
    members = {name: [_member(method, cohort, analysis)] for name, method in methods.items()}
    atlases: dict[str, tuple[str, ...]] = {
        name: (m.candidates.specification.atlas,) for name, m in methods.items()
    }
    if ENSEMBLE in winners:
        factors = ensemble_factors([winners[name][FINAL] for name in methods], cv)
        members[ENSEMBLE] = [
            members[name][0].weighted(factor) for name, factor in zip(methods, factors, strict=True)
        ]
        atlases[ENSEMBLE] = tuple(cohort.atlases)

    @cache
    def training_data(atlases: tuple[str, ...]) -> TrainingData:
        data = TrainingData.of(study, trained_on, atlases)
        return data.with_people(study, trained_on) if remember_people else data

    share = share_of_correlations(trained_on.scans.samples) if analysis.ready_made else None
    return {
        name: Model(
            members=tuple(members[name]),
            calibration=winners[name][FINAL].calibration(cv, cv.final_rows),
            prevalence=analysis.prevalence,
            coding=cohort.coding(analysis),
            classes=cohort.classes,
            participants=sorted(set(trained_on.labels["participant_id"])),
            share_of_correlations=share,
            training=training_data(atlases[name]),
        )
        for name in members
    }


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
