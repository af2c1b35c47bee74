"""Leaves out the scans that a model cannot judge, since it would give them a confident answer."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from bids_app.errors import Excluded
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import exclude, exclude_failing, exclude_runs
from bids_app.evaluation.cohort.scans import RunPlace
from bids_app.evaluation.cohort.typicality import typicality
from bids_app.evaluation.models.trained import TrainedModel, atlas_in
from bids_app.formats.tables import fold
from bids_app.records.exclusions import Exclusion
from bids_app.records.faults import fault_error, frozen_faults

# A scan is long enough if it has this many volumes, half of the usual number in training, or as
# many as any training scan.
ENOUGH_VOLUMES = 60
COVARIATE_MARGIN = 0.5  # beyond each end of the training values, as a share of their range

WRONG_FORM = Exclusion(
    "quality",
    "The model was trained on correlations, or their Fisher z, and this matrix holds neither.",
    "Not the kind of matrix that the model takes",
)
UNLIKE = "Network unlike the training scans'"


def within_limits(model: TrainedModel, cohort: Cohort, keep_faulty: bool) -> Cohort:
    """Those that remain get their `typicality` among their quality figures."""
    if len(cohort) and model.ready_made:
        cohort = _read_as_in_training(model, cohort)
    elif len(cohort):
        if not keep_faulty:
            cohort = exclude_runs(cohort, _frozen_runs(cohort))
        cohort = exclude_failing(cohort, _length_check(model, cohort))
    cohort = exclude(cohort, _outlying_covariates(model, cohort))
    for atlas in model.norms:
        if len(cohort) and not keep_faulty:
            cohort = _without_unlike_runs(model, cohort, atlas)
    if not (len(cohort) and model.norms):
        return cohort
    atlas, norms = next(iter(model.norms.items()))
    edges = cohort.atlases[atlas_in(cohort.atlases, atlas)].fingerprint_edges
    r = typicality(edges, norms.typicality.mean_edges)
    return replace(cohort, quality=cohort.quality.assign(typicality=r))


def _read_as_in_training(model: TrainedModel, cohort: Cohort) -> Cohort:
    """Left to themselves, a few matrices of Fisher z might be fingerprinted as correlations."""
    for atlas, norms in model.norms.items():
        name = atlas_in(cohort.atlases, atlas)
        scans = replace(cohort.atlases[name], fingerprint_method=norms.method)
        cohort = replace(cohort, atlases=cohort.atlases | {name: scans})
        objections = (norms.method.objection([sample], {}) for sample in scans.samples)
        cohort = exclude(cohort, {row: WRONG_FORM for row, why in enumerate(objections) if why})
    return cohort


def _frozen_runs(cohort: Cohort) -> dict[RunPlace, Exclusion]:
    return {
        place: Exclusion.for_quality(fault_error(*fault))
        for place, run in zip(cohort.scans.run_places, cohort.scans.single_runs, strict=True)
        for fault in frozen_faults(run.runs[0]).items()
    }


def _length_check(model: TrainedModel, cohort: Cohort) -> Callable[[int], None]:
    trained = model.sample.get("spreads", {}).get("volumes")

    def check(row: int) -> None:
        volumes = cohort.scans.samples[row].n_volumes
        if trained and volumes < min(ENOUGH_VOLUMES, trained["median"] / 2, trained["lowest"]):
            raise Excluded(
                f"It has {volumes} volumes, which is too short for this model: the training scans "
                f"had {trained['lowest']:,.0f} or more.",
                kind="length",
            )

    return check


def _outlying_covariates(model: TrainedModel, cohort: Cohort) -> dict[int, Exclusion]:
    reasons: dict[int, Exclusion] = {}
    for name, trained in model.sample.get("covariates", {}).items():
        if fold(name) == "meanfd":  # it is skewed, and has a limit of its own
            continue
        values = pd.to_numeric(cohort.column(name).astype(object), errors="coerce")
        lowest, highest = trained["lowest"], trained["highest"]
        margin = COVARIATE_MARGIN * (highest - lowest)
        for row, value in values[(values < lowest - margin) | (values > highest + margin)].items():
            reason = (
                f"Its {name}, {value:g}, is far outside the training values ({lowest:g} to "
                f"{highest:g}), so the model cannot adjust for it. Check its units and coding."
            )
            cause = f"{name} far outside the training values"
            reasons.setdefault(cast(int, row), Exclusion("quality", reason, cause))
    return reasons


def _without_unlike_runs(model: TrainedModel, cohort: Cohort, atlas: str) -> Cohort:
    usual = model.norms[atlas].typicality
    name = atlas_in(cohort.atlases, atlas)
    scans = cohort.atlases[name]
    places = scans.run_places
    if len(places) > len(cohort):
        scans = replace(scans, samples=scans.single_runs)
    r = typicality(scans.fingerprint_edges, usual.mean_edges)
    volumes = np.array([run.n_volumes for run in scans.samples])
    trained = model.sample.get("spreads", {}).get("volumes")
    lengths = volumes / trained["median"] if trained else np.ones(len(r))

    whose = "the training scans'"
    unlike = np.flatnonzero(usual.is_unlike(r, lengths)).tolist()
    faults = {run: usual.why_unlike(r[run], whose) for run in unlike}
    faults |= usual.slips_in_order(scans.fingerprint_networks, r, whose)
    reasons = {
        places[run]: Exclusion("quality", str(fault_error("network", fault)), UNLIKE)
        for run, fault in faults.items()
    }
    sound = exclude_runs(cohort, reasons)
    if len(sound):
        sound.atlases[name].reuse_fingerprints(scans)
    return sound
