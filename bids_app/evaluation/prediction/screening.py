"""Screens labelled new people for confounds, as a study is screened."""

from dataclasses import replace

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.scans import refuse_copies
from bids_app.evaluation.cohort.screening.confounds import UNSHAPED_BY_GAPS, screen_confounds
from bids_app.evaluation.cohort.screening.equalise import equalise
from bids_app.evaluation.models.trained import TrainedModel
from bids_app.evaluation.steps.decision import Polynomial
from bids_app.records.arrays import Indices


def screened(cohort: Cohort, rows: Indices, model: TrainedModel) -> Cohort:
    """These rows face the checks that a study does. Their scans may be cut to one length."""
    scored = cohort.subset(rows)
    if not len(rows):
        return cohort
    if scored.atlases:
        refuse_copies(scored.scans, scored.labels)
    if scored.labels["target"].nunique() < 2:
        return cohort
    if scored.classes:
        present = set(scored.labels["target"])
        scored = replace(scored, classes=[name for name in scored.classes if name in present])
    equalised = equalise(scored, model.target)
    screen_confounds(equalised, model.target, _harmless_figures(model))
    if equalised is scored:
        return cohort
    return cohort.with_samples_of(rows, equalised).noting(*equalised.notices)


def _harmless_figures(model: TrainedModel) -> list[str]:
    uses_plain_edges = all(
        member.network.entry.name in UNSHAPED_BY_GAPS
        and member.parameters["features"] == "edges"
        and all(isinstance(f, Polynomial) and not f.curvature.any() for f in member.steps.rules)
        for member in model.members
    )
    return ["missing-regions"] if uses_plain_edges else []
