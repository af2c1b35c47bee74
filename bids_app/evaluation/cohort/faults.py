"""Leaves out the runs that are frozen, or whose network is unlike the cohort's.

The target is never read.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.errors import listed
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import exclude_runs
from bids_app.evaluation.cohort.typicality import Typicality
from bids_app.records.arrays import Indices, Mask
from bids_app.records.exclusions import Exclusion
from bids_app.records.faults import Faults, fault_error, frozen_faults
from bids_app.records.notice import Notice

FEWEST_RUNS = 8
# Unlike runs are a population, and no accident, if they are most of a site, or if they are this
# share of the cohort and at least this many.
POPULATION_SHARE = 0.2
SMALLEST_POPULATION = 4


def without_faulty_runs(cohort: Cohort) -> Cohort:
    if not cohort.scans.ready_made:
        runs = cohort.scans.single_runs
        cohort = _without(cohort, [frozen_faults(run.runs[0]) for run in runs])
    for atlas in cohort.atlases:
        if len(cohort.atlases[atlas].run_places) >= FEWEST_RUNS:
            cohort = _without_unlike_networks(cohort, atlas)
    return cohort


def _without_unlike_networks(cohort: Cohort, atlas: str) -> Cohort:
    scans = cohort.atlases[atlas]
    rows = [row for row, _ in scans.run_places]
    if len(rows) > len(cohort):
        scans = replace(scans, samples=scans.single_runs)
    usual, r = Typicality.within(scans.fingerprint_edges)
    volumes = np.array([run.n_volumes for run in scans.samples])
    is_unlike = usual.is_unlike(r, volumes / np.median(volumes))
    is_population = _populations(is_unlike, cohort.sites[rows])
    faults: list[Faults] = [{} for _ in rows]
    for run in np.flatnonzero(is_unlike & ~is_population).tolist():
        faults[run]["network"] = usual.why_unlike(r[run], "the others'")
    for run, why in usual.slips_in_order(scans.fingerprint_networks, r, "the others'"):
        is_population[run] = False
        faults[run]["network"] = why
    if is_population.any():
        files = cohort.labels["file"].iloc[rows][is_population].unique()
        text = (
            f"The networks of {listed(files)} are unlike the others'. They are kept, being a large "
            "part of the study or of a site. Check their atlas and the order of their regions."
        )
        cohort = cohort.noting(Notice("unlike_networks", text))
    sound = _without(cohort, faults)
    sound.atlases[atlas].reuse_fingerprints(scans)
    return sound


def _populations(is_unlike: Mask, sites: Indices) -> Mask:
    if is_unlike.sum() >= max(POPULATION_SHARE * len(is_unlike), SMALLEST_POPULATION):
        return is_unlike.copy()
    share_of_site = pd.Series(is_unlike).groupby(sites).transform("mean").to_numpy()
    is_known = sites >= 0
    has_others = np.bincount(sites + 1)[sites + 1] > 1
    return np.asarray(is_unlike & is_known & has_others & (share_of_site > 0.5))


def _without(cohort: Cohort, faults: list[Faults]) -> Cohort:
    """`faults` has an entry for each run, in order."""
    reasons = {
        place: Exclusion.for_quality(fault_error(*fault))
        for place, of_run in zip(cohort.scans.run_places, faults, strict=True)
        for fault in of_run.items()
    }
    return exclude_runs(cohort, reasons)
