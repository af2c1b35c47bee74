"""Each new scan's scores, worked out from that scan alone, and the table that shows them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.errors import DataError
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import exclude
from bids_app.evaluation.methods.ready_made import check_form
from bids_app.evaluation.models.member import Member
from bids_app.evaluation.models.trained import TrainedModel, atlas_in
from bids_app.evaluation.prediction.sites import nuisances, unadjustable
from bids_app.evaluation.scores import rounded, score_columns
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.arrays import Floats
from bids_app.records.exclusions import Exclusion
from bids_app.records.sample import Sample

INTERVAL = ["interval_low", "interval_high"]


def raw_scores(model: TrainedModel, cohort: Cohort) -> tuple[Cohort, Floats]:
    """Those whom the model can score, and their scores before any adaptation."""
    cohort = exclude(cohort, unadjustable(model, cohort))
    tasks = (
        (model.members, model.share_of_correlations, samples_of(model, cohort, row), nuisance)
        for row, nuisance in enumerate(nuisances(model, cohort))
    )
    scores: list[Floats] = [np.empty((0, len(model.members[0].threshold.gain)))]
    refusals = {}
    with progress("Predicting", len(cohort)) as advance:
        for row, outcome in enumerate(run_tasks(_scores_of_one, tasks, remote=True)):
            if isinstance(outcome, Exclusion):
                refusals[row] = outcome
            else:
                scores.append(outcome)
            advance(1)
    return exclude(cohort, refusals), np.concatenate(scores)


def samples_of(model: TrainedModel, cohort: Cohort, row: int) -> list[Sample]:
    """One scan, under each member's atlas."""
    return [cohort.atlases[atlas_in(cohort.atlases, m.atlas)].samples[row] for m in model.members]


def score_table(model: TrainedModel, scores: Floats) -> pd.DataFrame:
    scores = rounded(scores, not model.classes)
    probabilities = None
    if model.calibration:
        probabilities = model.calibration.probabilities(scores, model.prevalence)
    table = score_columns(scores, model.classes, probabilities)
    if model.classes and len(model.classes) == 2:
        table[f"score_{model.classes[0]}"] = 0 - table["score"]
        table[f"score_{model.classes[1]}"] = table["score"]
    return table


def interval_table(model: TrainedModel, scores: Floats, offset_errors: Floats) -> pd.DataFrame:
    """The 95% interval of each probability, or of each predicted number."""
    bounds = np.full((len(scores), 2), np.nan)
    if model.held_out and not model.classes:
        bounds = model.held_out.number_interval(scores, offset_errors)
    elif model.held_out and model.calibration:
        bounds = model.held_out.probability_interval(
            scores, offset_errors, model.calibration, model.prevalence
        )
    return pd.DataFrame(bounds, columns=INTERVAL)


def score_names(model: TrainedModel, prefix: str = "") -> list[str]:
    """The table's columns that hold the scores, in their order."""
    if len(model.classes or ()) > 2:
        return [f"{prefix}score_{name}" for name in model.classes or ()]
    return [f"{prefix}score"]


def _scores_of_one(
    members: Sequence[Member],
    share_of_correlations: float | None,
    samples: Sequence[Sample],
    nuisance: Nuisance,
) -> Floats | Exclusion:
    try:
        if share_of_correlations == 1:  # a few matrices of Fisher z can hide among correlations
            check_form(share_of_correlations, samples[:1])
        scores = [m.scores(sample, nuisance) for m, sample in zip(members, samples, strict=True)]
    except DataError as error:
        return Exclusion.for_quality(error)
    return np.asarray(np.sum(scores, axis=0))
