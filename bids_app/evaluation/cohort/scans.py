"""A cohort's series under one atlas, and the rules for missing regions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Self

import numpy as np
import pandas as pd

from bids_app.errors import DataError, Excluded
from bids_app.evaluation.catalogue import DEFAULT_METHOD
from bids_app.evaluation.methods.ready_made import Matrix, ReadyMade, method_for
from bids_app.networks.method import GridStep, NetworkMethod
from bids_app.networks.packed import PackedNetworks
from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.records.sample import Sample

MOST_SAMPLES_MISSING = 0.1  # a region that more samples lack is left out for everyone
MOST_REGIONS_MISSING = 0.2  # a sample that lacks more of the other regions is excluded
# Scans of a larger atlas are recognised by fewer, evenly spaced regions.
MOST_FINGERPRINT_REGIONS = 450
ENOUGH_FINGERPRINT_REGIONS = 200

RunPlace = tuple[int, int]  # a sample's row, and the run's place in that sample


@dataclass(frozen=True, eq=False)
class Scans:
    samples: list[Sample]
    regions: pd.DataFrame
    dropped: Mask  # the regions that are left out for everyone
    fingerprint_method: NetworkMethod | None = None  # a saved model's, in place of what suits these

    @property
    def ready_made(self) -> bool:
        return isinstance(self.samples[0], Matrix)

    @property
    def region_names(self) -> list[str]:
        return list(self.regions["name"].astype(str))

    @property
    def dropped_names(self) -> list[str]:
        return list(self.regions["name"][self.dropped].astype(str))

    @property
    def missing_counts(self) -> Indices:
        """How many of the regions that are analysed each sample lacks."""
        return np.array([sample.missing[~self.dropped].sum() for sample in self.samples], int)

    @property
    def run_places(self) -> list[RunPlace]:
        counts = (len(sample.runs) for sample in self.samples)
        return [(row, run) for row, count in enumerate(counts) for run in range(count)]

    @cached_property
    def single_runs(self) -> list[Sample]:
        """Every run as a sample of its own, in the order of `run_places`."""
        return [with_runs(self.samples[row], [run]) for row, run in self.run_places]

    def subset(self, rows: Indices) -> Self:
        return replace(self, samples=[self.samples[row] for row in rows])

    def without(self, regions: Mask) -> Self:
        if not regions.any():
            return self
        samples = [sample.without(regions) for sample in self.samples]
        return replace(self, samples=samples, dropped=regions)

    @cached_property
    def fingerprints(self) -> GridStep:
        """The networks by which scans are recognised. The default method reuses them."""
        samples = self.samples
        if len(self.regions) > MOST_FINGERPRINT_REGIONS:
            some = np.linspace(0, len(self.regions) - 1, ENOUGH_FINGERPRINT_REGIONS).astype(int)
            cut = np.ix_(some, some) if self.ready_made else np.s_[:, some]
            samples = [type(s)(tuple(run[cut] for run in s.runs), s.kept) for s in samples]
        method = self.fingerprint_method or method_for(DEFAULT_METHOD, samples, self.ready_made)
        if method.objection(samples, method.point):
            method = ReadyMade()
        (step,) = method.fit_grid(samples, [method.point], [np.arange(len(samples))])
        return step

    @property
    def fingerprint_networks(self) -> PackedNetworks:
        networks = self.fingerprints.networks
        assert isinstance(networks, PackedNetworks)
        return networks

    @property
    def fingerprint_edges(self) -> Floats:
        """Samples x edges, with NaN where a region is missing. They must not be changed."""
        return self.fingerprint_networks.edges

    def reuse_fingerprints(self, earlier: "Scans") -> None:
        """Take them from `earlier`, if it has all of these samples."""
        row_of = {sample: row for row, sample in enumerate(earlier.samples)}
        # The form in which matrices are read depends on all of them, so it may have changed.
        if self is earlier or self.ready_made or not row_of.keys() >= set(self.samples):
            return
        rows = [row_of[sample] for sample in self.samples]
        networks = replace(earlier.fingerprint_networks, edges=earlier.fingerprint_edges[rows])
        diagnostics = [earlier.fingerprints.diagnostics[row] for row in rows]
        step = replace(earlier.fingerprints, networks=networks, diagnostics=diagnostics)
        vars(self)["fingerprints"] = step  # where `cached_property` keeps them


def with_runs(sample: Sample, places: Sequence[int]) -> Sample:
    if len(places) == len(sample.runs):
        return sample
    runs = tuple(sample.runs[place] for place in places)
    return replace(sample, runs=runs, kept=tuple(sample.kept[place] for place in places))


def cut_off_runs(scans: Scans) -> dict[RunPlace, Excluded]:
    """The runs that lack too many regions, in samples that have a run that does not.

    A region that one run lacks is missing from its whole sample, so it would spoil the others.
    """
    missing_by_run: list[list[Mask]] = [[] for _ in scans.samples]
    for (row, _), run in zip(scans.run_places, scans.single_runs, strict=True):
        missing_by_run[row].append(run.missing)
    never_seen = [np.all(missing, axis=0) for missing in missing_by_run]
    ignored = scans.dropped | (np.mean(never_seen, axis=0) > MOST_SAMPLES_MISSING)
    if ignored.all():
        return {}
    errors = {}
    for place, run in zip(scans.run_places, scans.single_runs, strict=True):
        try:
            check_regions(run, ignored)
        except Excluded as error:
            errors[place] = error
    rows_with_good_run = {row for row, run in scans.run_places if (row, run) not in errors}
    return {place: error for place, error in errors.items() if place[0] in rows_with_good_run}


def often_missing(samples: Sequence[Sample]) -> Mask:
    """The regions to leave out for everyone."""
    dropped = np.mean([sample.missing for sample in samples], axis=0) > MOST_SAMPLES_MISSING
    if (~dropped).sum() < 2:
        raise DataError("Nearly every region is constant or n/a in over 10% of the scans.")
    return np.asarray(dropped)


def check_regions(sample: Sample, dropped: Mask) -> None:
    """Exclude a sample that lacks too many of the regions that are analysed."""
    missing = sample.missing[~dropped]
    if missing.mean() > MOST_REGIONS_MISSING:
        raise Excluded(
            f"{missing.sum()} of {len(missing)} regions are missing "
            f"(over {MOST_REGIONS_MISSING:.0%})",
            kind="regions",
        )


def refuse_copies(scans: Scans, labels: pd.DataFrame) -> None:
    """A scan that is there twice would be tested on a model that has seen it, or count double."""
    first_with: dict[bytes, int] = {}
    for row, sample in enumerate(scans.samples):
        for run in sample.runs:
            values = run.astype(np.float32, order="C")
            values[np.isnan(values)] = 0
            digest = sha256(values.data).digest()
            first = first_with.setdefault(digest, row)
            if first != row:
                pair = labels.iloc[[first, row]]
                raise DataError(
                    f"{' and '.join(pair['file'])} hold identical data, so they cannot count as "
                    "two independent scans. Remove one of them.",
                    kind="copies",
                    people=pair["participant_id"],
                )
