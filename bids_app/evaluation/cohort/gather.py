"""From a study to the samples that have their labels and pass the quality limits."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.errors import DataError, Excluded
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.cohort.scans import (
    RunPlace,
    Scans,
    check_regions,
    cut_off_runs,
    often_missing,
    with_runs,
)
from bids_app.evaluation.matching import Matching
from bids_app.evaluation.study import Study
from bids_app.labels.read import Labels
from bids_app.records import limits
from bids_app.records.arrays import Mask
from bids_app.records.exclusions import Exclusion, exclusion_table, log_exclusions
from bids_app.records.motion import check_mean_fd
from bids_app.records.notice import Notice
from bids_app.records.quality import joined_quality
from bids_app.records.sample import Sample


def gather_cohort(
    study: Study, labels: Labels, dropped: Mapping[str, Mask] | None = None
) -> Cohort:
    """`dropped` gives the regions that a model leaves out of each atlas, in place of our rule."""
    cohort = _labelled(study, labels)
    check_count(len(cohort))
    if labels.motion_is_limited:
        motion, limit = cohort.labels["mean_fd"], study.analysis.max_mean_fd
        cohort = exclude_failing(cohort, lambda row: check_mean_fd(motion[row], limit))
    if not (study.atlases and len(cohort)):
        return cohort

    atlases = {}
    for name, atlas in study.atlases.items():
        unused = dropped[name] if dropped else np.zeros(len(atlas.regions), bool)
        atlases[name] = Scans(atlas.samples, atlas.regions, unused).subset(cohort.rows)
    cohort = replace(cohort, atlases=atlases)
    if study.analysis.protocol.finds_faults:
        cohort = _without_cut_off_runs(cohort)
    if dropped is None:
        dropped = {name: often_missing(scans.samples) for name, scans in cohort.atlases.items()}
    atlases = {name: scans.without(dropped[name]) for name, scans in cohort.atlases.items()}
    cohort = _with_censoring(cohort.with_scans(atlases))

    def check_every_atlas(row: int) -> None:
        for scans in atlases.values():
            check_regions(scans.samples[row], scans.dropped)

    return exclude_failing(cohort, check_every_atlas)


def check_count(samples: int) -> None:
    if samples > limits.MAX_SAMPLES:
        raise DataError(
            f"There are {samples:,} samples; the limit is {limits.MAX_SAMPLES:,}. "
            "Choose fewer with --include."
        )


def exclude_failing(cohort: Cohort, check: Callable[[int], object]) -> Cohort:
    """Without the samples for whose row `check` raises `Excluded`."""
    failed = {}
    for row in range(len(cohort)):
        try:
            check(row)
        except Excluded as error:
            failed[row] = Exclusion.for_quality(error)
    return exclude(cohort, failed)


def exclude(cohort: Cohort, reasons: dict[int, Exclusion], *, quietly: bool = False) -> Cohort:
    if not reasons:
        return cohort
    lost = exclusion_table(cohort.labels, reasons)
    if not quietly:
        log_exclusions(lost)
    lost = lost.join(cohort.labels["scans"]).assign(sample=cohort.rows[lost.index])
    kept = cohort.subset(np.delete(np.arange(len(cohort)), lost.index))
    return replace(kept, exclusions=pd.concat([cohort.exclusions, lost], ignore_index=True))


def exclude_runs(cohort: Cohort, reasons: Mapping[RunPlace, Exclusion]) -> Cohort:
    """A sample keeps its other runs, and goes only if it has none."""
    emptied = {}
    for row in sorted({row for row, _ in reasons}):
        places = range(len(cohort.scans.samples[row].runs))
        lost = {place: reasons[row, place] for place in places if (row, place) in reasons}
        if len(lost) == len(places):
            emptied[row] = lost.pop(0)
        if lost:
            cohort = _without_runs(cohort, row, lost)
    return exclude(cohort, emptied)


def require_someone(cohort: Cohort) -> None:
    if not len(cohort):
        raise DataError(
            f"Every scan was left out. The last: {cohort.exclusions['reason'].iloc[-1]}"
        )


def dropped_region_notices(cohort: Cohort) -> list[Notice]:
    return [
        Notice(
            "dropped_regions",
            "Left out for everyone, being missing in over 10% of samples: "
            f"{', '.join(scans.dropped_names)}.",
        )
        for scans in cohort.atlases.values()
        if scans.dropped.any()
    ]


def _without_cut_off_runs(cohort: Cohort) -> Cohort:
    for name in cohort.atlases:
        scans = cohort.atlases[name]
        if len(scans.run_places) > len(cohort):
            errors = cut_off_runs(scans).items()
            cohort = exclude_runs(cohort, {run: Exclusion.for_quality(why) for run, why in errors})
    return cohort


def _without_runs(cohort: Cohort, row: int, reasons: dict[int, Exclusion]) -> Cohort:
    """Without some runs of one sample, whose name and figures become those of its other runs."""
    labels, quality = cohort.labels.copy(), cohort.quality.copy()
    records = labels["runs"][row]
    places = range(len(cohort.scans.samples[row].runs))
    kept = [place for place in places if place not in reasons]
    files = [run.file for run in records] or [f"{labels['file'][row]}, run {n + 1}" for n in places]
    runs = labels.iloc[[row] * len(files)].reset_index(drop=True).assign(file=files)
    lost = exclusion_table(runs, reasons).assign(scans=1)
    log_exclusions(lost)

    if records:
        records = [records[place] for place in kept]
        labels["runs"] = [
            records if i == row else others for i, others in enumerate(labels["runs"])
        ]
        labels.loc[row, "file"] = ", ".join(run.file for run in records)
        labels.loc[row, "scans"] = len(records)
        for name, value in joined_quality(records).items():
            table = labels if name == "mean_fd" else quality
            if name in table:
                table[name] = table[name].mask(table.index == row, value)
    atlases = {}
    for name, scans in cohort.atlases.items():
        samples = list(scans.samples)
        samples[row] = with_runs(samples[row], kept)
        atlases[name] = replace(scans, samples=samples)
    exclusions = pd.concat([cohort.exclusions, lost], ignore_index=True)
    return replace(cohort, labels=labels, quality=quality, exclusions=exclusions).with_scans(
        atlases
    )


def _labelled(study: Study, labels: Labels) -> Cohort:
    table = study.sample_labels(labels)
    rows = table.index.to_numpy()
    first_scans = [study.scan_rows[row][0] for row in rows]
    quality = study.quality.iloc[rows].reset_index(drop=True)
    table = table.assign(processing=[study.processing[row] for row in rows]).reset_index(drop=True)
    table["runs"] = [study.runs[row] if study.runs else [] for row in rows]
    if "mean_fd" in quality:  # a scan's own figure comes before that of the labels
        table["mean_fd"] = quality.pop("mean_fd").fillna(table["mean_fd"])

    # Scans that were left out as the study was read are listed there already.
    sample_of = {row: sample for sample, rows in enumerate(study.scan_rows) for row in rows}
    unlabelled = labels.exclusions[labels.exclusions.index.isin(sample_of)]
    log_exclusions(unlabelled)
    unlabelled = unlabelled.assign(sample=unlabelled.index.map(sample_of))
    exclusions = pd.concat([study.exclusions, unlabelled], ignore_index=True).assign(scans=1)
    return Cohort(
        labels=table,
        columns=labels.columns.loc[first_scans].reset_index(drop=True),
        quality=quality,
        classes=list(labels.classes) or None,
        rows=rows,
        n_given=len(study),
        matching=Matching.none(len(table)),
        groups=Groups.by_id(table, labels.record.get("group_column")),
        atlases={},
        exclusions=exclusions,
        labels_record=labels.record,
        notices=labels.notices,
    )


def _with_censoring(cohort: Cohort) -> Cohort:
    """Where nothing states the share of volumes censored, the gaps in the series give it."""
    shares = _gap_shares(cohort.scans.samples)
    if not shares.any():
        return cohort
    stated = cohort.quality.get("censored_share", shares)
    return replace(cohort, quality=cohort.quality.assign(censored_share=stated.fillna(shares)))


def _gap_shares(samples: Sequence[Sample]) -> "pd.Series[float]":
    spans = [sum(np.ptp(kept) + 1 for kept in sample.kept) for sample in samples]
    return 1 - pd.Series([sample.n_volumes for sample in samples]) / spans
