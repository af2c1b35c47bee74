"""Refuses a cohort in which the way that scans were made gives the target away."""

from collections.abc import Collection, Iterator

import numpy as np

from bids_app.errors import DataError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import BASELINE, MATRICES
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.scans import Scans
from bids_app.evaluation.cohort.screening import estimated_figures, estimates, figures
from bids_app.evaluation.cohort.screening.association import TargetAssociation
from bids_app.evaluation.cohort.screening.estimated_figures import SAME_FORM
from bids_app.evaluation.cohort.screening.figures import Figure, as_columns
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.records.arrays import Floats

UNFAIR = "A model would score well by that alone, whether or not the brains differ."
UNSHAPED_BY_GAPS = {BASELINE, MATRICES}  # a missing region changes none of their other edges


def screen_confounds(cohort: Cohort, target: str, harmless: Collection[str]) -> dict[str, Floats]:
    """Refuse any figure that gives the target away, unless it is `harmless` to this analysis.

    Gives the figures that do not go so far, but vary enough to deserve a baseline.
    """
    association = TargetAssociation.of(cohort, target)
    baselines: dict[str, Floats] = {}
    for figure in _figures(cohort, association):
        # `_matrix_form` has judged the form, which also differs if one class has strong edges.
        is_harmless = figure.name in (*harmless, "matrix-form")
        difference = None if is_harmless else association.giveaway(figure)
        if difference:
            raise DataError(f"{difference} {UNFAIR} {figure.remedy}.", kind="confounded")
        if association.needs_baseline(figure):
            baselines.setdefault(figure.name, figure.values)
    return baselines


def harmless_figures(analysis: Analysis) -> list[str]:
    uses_plain_edges = set(analysis.run_methods) <= UNSHAPED_BY_GAPS and set(analysis.features) <= {
        "edges"
    }
    if uses_plain_edges and all(entry.linear for entry in analysis.classifiers.values()):
        return ["missing-regions"]
    return []


def _figures(cohort: Cohort, association: TargetAssociation) -> Iterator[Figure]:
    """Without the scans, only those that the tables record."""
    yield figures.length(cohort)
    yield figures.runs(cohort)
    yield figures.missing_regions(cohort.quality.reindex(columns=["missing_regions"]))
    yield from figures.acquisition(cohort)
    for place, scans in enumerate(cohort.atlases.values()):
        if place:  # the quality table describes the first atlas
            yield figures.missing_regions(scans.missing_counts)
        yield from _estimated(scans, association)


def _estimated(scans: Scans, association: TargetAssociation) -> Iterator[Figure]:
    matrices = [sample for sample in scans.samples if isinstance(sample, Matrix)]
    if matrices:
        edges = estimated_figures.some_edges(matrices)
        yield from estimated_figures.of_matrices(edges)
        yield _matrix_form(matrices, edges, association)
    else:
        yield from estimated_figures.of_series(scans)
    yield from estimated_figures.of_correlations(scans)


def _matrix_form(matrices: list[Matrix], edges: Floats, association: TargetAssociation) -> Figure:
    """Which matrices cannot be correlations. One class's r beside another's z is refused."""
    not_r = np.array([not matrix.could_be_r for matrix in matrices])
    filled = np.where(np.isnan(edges), np.nanmean(edges, axis=0), edges)
    for contrast in association.contrasts:
        sides = contrast.rows[~contrast.second], contrast.rows[contrast.second]
        for r, z in (0, 1), (1, 0):
            if not_r[sides[r]].mean() > 0.1:
                continue
            if estimates.is_fisher_z_of(filled[sides[r]], filled[sides[z]], not_r[sides[z]]):
                raise DataError(
                    f"The matrices of {contrast.names[r]} seem to hold correlations, and those of "
                    f"{contrast.names[z]} their Fisher z. {UNFAIR} {SAME_FORM}: r is tanh(z).",
                    kind="confounded",
                )
    return Figure("matrix-form", "", as_columns(not_r), 0.5, SAME_FORM, estimated=True)
