"""Where the amount of data gives the target away, every scan is cut to the same amount.

The labels decide only whether to act. What is then done to the scans is the same for all.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.scans import MOST_REGIONS_MISSING
from bids_app.evaluation.cohort.screening import figures
from bids_app.evaluation.cohort.screening.association import TargetAssociation
from bids_app.records.notice import Notice
from bids_app.records.sample import Sample

# A few very short scans must not cost everyone their data. So scans are cut to no less than 80% of
# the length that nine in ten reach.
SHORT_QUANTILE = 0.1
SHORTEST_CUT = 0.8


def equalise(cohort: Cohort, target: str) -> Cohort:
    """Every sample must have a target."""
    if not cohort.atlases:
        return cohort
    association = TargetAssociation.of(cohort, target)
    if not cohort.scans.ready_made:
        cohort = _same_runs(cohort, association)
        cohort = _same_length(cohort, association)
    for atlas in cohort.atlases:
        cohort = _same_regions(cohort, atlas, association)
    return cohort


def _same_runs(cohort: Cohort, association: TargetAssociation) -> Cohort:
    difference = association.giveaway(figures.runs(cohort))
    if not difference:
        return cohort
    count = int(cohort.quality["runs"].min())
    cohort = _changed(cohort, lambda s: replace(s, runs=s.runs[:count], kept=s.kept[:count]))
    text = f"{difference} So only the first {count} of each sample's runs are used."
    cohort = replace(cohort, equalised=cohort.equalised | {"runs": count})
    return cohort.noting(Notice("equalised", text))


def _same_length(cohort: Cohort, association: TargetAssociation) -> Cohort:
    difference = association.giveaway(figures.length(cohort))
    if not difference:
        return cohort
    lengths = cohort.quality["volumes"]
    count = int(max(lengths.min(), SHORTEST_CUT * lengths.quantile(SHORT_QUANTILE)))
    cohort = _changed(cohort, lambda sample: _cut(sample, count))
    cohort = replace(cohort, equalised=cohort.equalised | {"volumes": count})
    text = f"{difference} So every sample is cut to {count} volumes."
    return cohort.noting(Notice("equalised", text))


def _same_regions(cohort: Cohort, atlas: str, association: TargetAssociation) -> Cohort:
    scans = cohort.atlases[atlas]
    difference = association.giveaway(figures.missing_regions(scans.missing_counts))
    if not difference:
        return cohort
    lacking = np.any([sample.missing for sample in scans.samples], axis=0)
    lost = lacking[~scans.dropped]
    if lost.mean() > MOST_REGIONS_MISSING:
        return cohort
    text = f"{difference} So the {lost.sum()} regions that any lacks are left out for everyone."
    cohort = cohort.with_scans(cohort.atlases | {atlas: scans.without(lacking)})
    return cohort.noting(Notice("equalised", text))


def _changed(cohort: Cohort, change: Callable[[Sample], Sample]) -> Cohort:
    return cohort.with_scans(
        {
            name: replace(scans, samples=list(map(change, scans.samples)))
            for name, scans in cohort.atlases.items()
        }
    )


def _cut(sample: Sample, volumes: int) -> Sample:
    """Each run loses the same share, from its end."""
    share = min(volumes / sample.n_volumes, 1)
    ends = np.round(np.cumsum([0, *map(len, sample.runs)]) * share).astype(int)
    sizes = np.maximum(np.diff(ends), 3)
    runs = tuple(run[:size] for run, size in zip(sample.runs, sizes, strict=True))
    kept = tuple(numbers[:size] for numbers, size in zip(sample.kept, sizes, strict=True))
    return replace(sample, runs=runs, kept=kept)
