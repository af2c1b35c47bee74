"""The samples that are analysed and their labels, after the quality rules that need no labels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import Analysis, check_prevalence
from bids_app.evaluation.fingerprints import fingerprints
from bids_app.evaluation.ready_made import Matrix, as_sample
from bids_app.evaluation.steps.nuisance import Coding, blank
from bids_app.networks.method import GridStep, as_samples
from bids_app.records import limits
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.records.sample import Sample

MOST_SAMPLES_MISSING = 0.1  # past this share, a region is left out for everyone
MOST_REGIONS_MISSING = 0.2  # past this share of the others, a sample is excluded
IDENTITY = ["file", "participant_id", "session_id", "task", "site"]

Data = Sequence[Sample | Floats] | Mapping[str, Sequence[Sample | Floats]]  # perhaps by atlas
Regions = pd.DataFrame | Mapping[str, pd.DataFrame] | None


@dataclass(frozen=True, eq=False)
class Cohort:
    samples: list[Sample]
    rows: Indices  # where each sample stood in what was given
    labels: pd.DataFrame  # as given, with every column of IDENTITY
    truth: AnyArray  # indices into `classes`, or the numbers of a regression
    classes: list[str] | None  # with two, the positive one is last
    coding: Coding
    regions: pd.DataFrame
    dropped: Mask  # regions left out for everyone
    exclusions: pd.DataFrame

    @classmethod
    def gather(
        cls,
        data: Sequence[Sample | Floats],
        labels: pd.DataFrame,
        analysis: Analysis,
        regions: pd.DataFrame | None,
    ) -> Self:
        labels = _identified(labels, len(data), analysis.target)
        samples = as_samples(as_sample(item, analysis.ready_made) for item in data)
        regions = _region_table(regions, samples[0].n_regions)
        missing = np.array([sample.missing for sample in samples])
        dropped = missing.mean(axis=0) > MOST_SAMPLES_MISSING
        if (~dropped).sum() < 2:
            raise DataError("Nearly every region is constant or n/a in over 10% of the scans.")

        reasons = pd.Series([shortfall(sample, dropped) for sample in samples], dtype=object)
        exclusions = labels[["file", "participant_id"]].assign(
            reason=reasons, true=labels[analysis.target]
        )[reasons.notna()]
        rows = np.flatnonzero(reasons.isna())
        labels = labels.iloc[rows].reset_index(drop=True)
        _refuse_twins([samples[row] for row in rows], list(labels["file"]))
        kept = [samples[row].without(dropped) if dropped.any() else samples[row] for row in rows]
        coding = Coding.learn(labels, analysis.covariates, analysis.harmonize is not None)
        truth, classes = _truth(labels, analysis)
        labels = _without_target_site(labels, analysis)
        return cls(kept, rows, labels, truth, classes, coding, regions, dropped, exclusions)

    @classmethod
    def unread(cls, labels: pd.DataFrame, analysis: Analysis, regions: pd.DataFrame) -> Self:
        """A cohort with no samples yet: enough to draw the folds, and refuse those that fail."""
        labels = _identified(labels, len(labels), analysis.target)
        coding = Coding.learn(labels, analysis.covariates, analysis.harmonize is not None)
        truth, classes = _truth(labels, analysis)
        labels = _without_target_site(labels, analysis)
        rows, dropped = np.arange(len(labels)), np.zeros(len(regions), bool)
        return cls([], rows, labels, truth, classes, coding, regions, dropped, pd.DataFrame())

    @cached_property
    def fingerprints(self) -> GridStep:
        return fingerprints(self.samples)

    @property
    def site_names(self) -> list[str]:
        return sorted(set(self.labels["site"].dropna()))

    @property
    def region_names(self) -> list[str]:
        return list(self.regions["name"].astype(str))

    def named(self, values: AnyArray) -> AnyArray:
        """Class indices as names; a regression's numbers as they are."""
        return values if self.classes is None else np.array(self.classes, dtype=object)[values]

    def subset(self, rows: Indices) -> Self:
        return replace(
            self,
            samples=[self.samples[row] for row in rows],
            rows=self.rows[rows],
            labels=self.labels.iloc[rows].reset_index(drop=True),
            truth=self.truth[rows],
        )

    def with_noise(self, decibels: float, seed: int) -> Self:
        """White Gaussian noise added to each region of each run, at this signal-to-noise ratio."""
        random, level = np.random.default_rng(seed), 10 ** (-decibels / 20)

        def noisy(run: Floats) -> Floats:
            spread = np.where((run == run[0]).all(axis=0), 0, run.std(axis=0))
            return np.asarray(run + level * spread * random.standard_normal(run.shape))

        samples = [replace(sample, runs=tuple(map(noisy, sample.runs))) for sample in self.samples]
        return replace(self, samples=samples)

    def quality(self) -> pd.DataFrame:
        figures = quality_figures(self.labels)
        table = self.labels[IDENTITY].assign(
            true=self.named(self.truth),
            mean_fd=self.labels["mean_fd"],
            volumes=[np.nan if isinstance(s, Matrix) else s.n_volumes for s in self.samples],
            missing_regions=[int(sample.missing[~self.dropped].sum()) for sample in self.samples],
        )
        return table.join(figures.drop(columns=table.columns, errors="ignore"))


def by_atlas(data: Data) -> Mapping[str, Sequence[Sample | Floats]]:
    return data if isinstance(data, Mapping) else {"": data}


def gather_atlases(
    data: Data, labels: pd.DataFrame, analysis: Analysis, regions: Regions
) -> dict[str, Cohort]:
    """The same people under each atlas. A lone atlas has an empty name."""
    cohorts = {
        atlas if len(by_atlas(data)) > 1 else "": Cohort.gather(
            own, labels, analysis, regions.get(atlas) if isinstance(regions, Mapping) else regions
        )
        for atlas, own in by_atlas(data).items()
    }
    if len(cohorts) == 1:
        return cohorts
    rows = reduce(np.intersect1d, (cohort.rows for cohort in cohorts.values()))
    exclusions = pd.concat(cohort.exclusions for cohort in cohorts.values())
    exclusions = exclusions[~exclusions.index.duplicated()]
    return {
        atlas: replace(cohort.subset(cohort.rows.searchsorted(rows)), exclusions=exclusions)
        for atlas, cohort in cohorts.items()
    }


def quality_figures(labels: pd.DataFrame) -> pd.DataFrame:
    """The labels' `quality_*` columns, without that prefix."""
    return labels.filter(regex="^quality_").rename(columns=lambda n: n.removeprefix("quality_"))


def shortfall(sample: Sample, dropped: Mask) -> str | None:
    """Why this sample lacks too many regions, if it does."""
    missing = sample.missing[~dropped]
    if missing.mean() <= MOST_REGIONS_MISSING:
        return None
    return (
        f"{missing.sum()} of {len(missing)} regions are missing (over {MOST_REGIONS_MISSING:.0%})"
    )


def _identified(labels: pd.DataFrame, count: int, target: str) -> pd.DataFrame:
    if len(labels) != count:
        raise DataError(f"There are {count} samples but {len(labels)} rows of labels.")
    labels = labels.reset_index(drop=True)
    for name in ("participant_id", target):
        if name not in labels:
            found = ", ".join(map(str, labels.columns))
            raise DataError(f"The labels have no column '{name}'. They have: {found}.")
        if (absent := blank(labels[name])).any():
            raise DataError(f"Row {absent.argmax() + 1} of the labels has no '{name}'.")
    text = labels.reindex(columns=IDENTITY).astype(str)
    text = text.mask(text.apply(blank))
    text["file"] = text["file"].fillna(text["participant_id"])
    motion = pd.to_numeric(labels.reindex(columns=["mean_fd"])["mean_fd"], errors="coerce")
    return labels.assign(**{name: text[name] for name in IDENTITY}, mean_fd=motion)


def _without_target_site(labels: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """A site that is classified on purpose is no confound. It stays if an option needs it."""
    if (labels["site"] != labels[analysis.target].astype(str)).any():
        return labels
    if analysis.harmonize and analysis.permutations:
        raise UsageError(
            "With --harmonize, labels are shuffled within sites, which cannot test the site as a "
            "target. Leave out --permutations."
        )
    if analysis.harmonize or "site" in (analysis.cv, analysis.inner_cv):
        return labels
    return labels.assign(site=labels["site"].mask(labels["site"].notna()))


def _region_table(regions: pd.DataFrame | None, count: int) -> pd.DataFrame:
    if count > limits.MAX_REGIONS:
        raise DataError(f"There are {count:,} regions; the limit is {limits.MAX_REGIONS:,}.")
    if regions is None:
        numbers = np.arange(1, count + 1)
        return pd.DataFrame({"index": numbers, "name": numbers.astype(str)})
    if len(regions) != count or "name" not in regions:
        raise DataError(f"The regions table needs a `name` for each of the {count} regions.")
    return regions.reset_index(drop=True)


def _refuse_twins(samples: Sequence[Sample], names: Sequence[str]) -> None:
    seen: dict[bytes, int] = {}
    for row, sample in enumerate(samples):
        for run in sample.runs:
            digest = blake2b(np.nan_to_num(run.astype(np.float32)).tobytes()).digest()
            if (first := seen.setdefault(digest, row)) != row:
                raise DataError(
                    f"{names[first]} and {names[row]} hold identical data, so one could be "
                    "tested on a model that was trained on the other. Remove one of them."
                )


def _truth(labels: pd.DataFrame, analysis: Analysis) -> tuple[AnyArray, list[str] | None]:
    name, values = analysis.target, labels[analysis.target]
    if analysis.regress:
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
        if not np.isfinite(numbers).all():
            odd = values[~np.isfinite(numbers)].iloc[0]
            raise DataError(f"--regress needs numbers, but '{name}' holds '{odd}'.")
        if len(set(numbers)) < 2:
            raise DataError(f"'{name}' is the same for everyone, so there is nothing to predict.")
        return numbers, None

    # In alphabetical order, unless a categorical column has its own.
    classes = sorted(set(values.astype(str)))
    if isinstance(values.dtype, pd.CategoricalDtype):
        classes.sort(key=list(values.cat.categories.astype(str)).index)
    if len(classes) < 2:
        raise DataError(f"'{name}' has a single class among the usable scans: {''.join(classes)}.")
    if len(classes) > limits.MAX_CLASSES:
        raise DataError(
            f"'{name}' has {len(classes)} classes; the limit is {limits.MAX_CLASSES}. "
            "For a number, use --regress."
        )
    positive = None if analysis.positive_class is None else str(analysis.positive_class)
    if positive not in classes and (positive is not None or len(classes) == 2):
        raise UsageError(f"--positive-class must name one of: {', '.join(classes)}.")
    check_prevalence(analysis.prevalence, len(classes))
    classes.sort(key=lambda each: each == positive)
    return np.array([classes.index(value) for value in values.astype(str)]), classes
