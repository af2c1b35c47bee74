"""Leaves out the runs that are frozen, or whose network is unlike the cohort's.

The target is never read.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.errors import listed
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import exclude_runs
from bids_app.evaluation.cohort.typicality import lowest_typicality, typicality, typicality_within
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.exclusions import Exclusion
from bids_app.records.faults import Faults, fault_error, frozen_faults
from bids_app.records.notice import Notice

FEWEST_RUNS = 8
# Unlike runs are a population, and no accident, if they are this share of the cohort or most of a
# site, and at least this many.
POPULATION_SHARE = 0.2
SMALLEST_POPULATION = 4
# Neighbouring regions of an atlas are alike, so a network that is reversed or off by one region
# keeps up to half of the median typicality. It is known by the gain from putting it back in order.
SUSPECT_SHARE = 0.6
REORDERED_GAIN = 1.5
REORDERINGS: dict[str, Callable[[Indices], Indices]] = {
    "in reverse order": np.flip,
    "one column too late": lambda regions: np.roll(regions, -1),
    "one column too early": lambda regions: np.roll(regions, 1),
}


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
    networks = scans.fingerprints.networks
    r, mean_edges = typicality_within(scans.fingerprint_edges)
    median = float(np.median(r))
    n_edges = max(int(np.isfinite(mean_edges).sum()), 1)
    limit = lowest_typicality(r, n_edges)
    if limit == -np.inf:
        return cohort

    # A short run's network is noisy, so less is asked of it.
    volumes = np.array([run.n_volumes for run in scans.samples])
    is_unlike = r < limit * np.sqrt(np.minimum(volumes / np.median(volumes), 1))
    is_population = _populations(is_unlike, cohort.sites[rows])
    faults: list[Faults] = [{} for _ in rows]
    for run in np.flatnonzero(is_unlike & ~is_population):
        faults[run]["network"] = (
            f"Its network is unlike the others': it correlates {r[run]:.2f} with their mean, where "
            f"{median:.2f} is usual. Check that it holds brain signal, with its regions in order."
        )
    for run in np.flatnonzero(r < lowest_typicality(r, n_edges, SUSPECT_SHARE)):
        for order, reordered_r in _reordered(networks[run : run + 1][0], mean_edges):
            if reordered_r > max(REORDERED_GAIN * r[run], SUSPECT_SHARE * median):
                is_population[run] = False
                faults[run]["network"] = (
                    f"Its regions seem to be {order}: its network correlates {r[run]:.2f} with the "
                    f"others' mean, but {reordered_r:.2f} once they are put back. Check the table."
                )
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


def _reordered(network: Floats, mean_edges: Floats) -> Iterator[tuple[str, float]]:
    """The network's typicality once each common slip in the order of its regions is undone."""
    first, second = np.triu_indices(len(network), 1)
    for name, undo in REORDERINGS.items():
        regions = undo(np.arange(len(network)))
        yield name, typicality(network[None, regions[first], regions[second]], mean_edges)[0]


def _without(cohort: Cohort, faults: list[Faults]) -> Cohort:
    """`faults` has an entry for each run, in order."""
    reasons = {
        place: Exclusion.for_quality(fault_error(*fault))
        for place, of_run in zip(cohort.scans.run_places, faults, strict=True)
        for fault in of_run.items()
    }
    return exclude_runs(cohort, reasons)
