"""The samples that are analysed, and all that is known of them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.cohort.scans import Scans
from bids_app.evaluation.matching import Matching
from bids_app.evaluation.steps.nuisance import Coding, Nuisance
from bids_app.formats.tables import fold
from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.records.notice import Notice
from bids_app.records.provenance import LabelsRecord
from bids_app.records.sample import Sample

WHO = ["participant_id", "session_id", "task", "site"]  # the columns that most result tables have


@dataclass(frozen=True, eq=False)
class Cohort:
    """Its tables and arrays have a row for each sample, in one order."""

    # Our columns: `file`, those of WHO, `source_id`, `mean_fd`, `processing`, `scans` (how many
    # were joined), `runs` (their records), and where known `group_id` and `target`.
    labels: pd.DataFrame
    columns: pd.DataFrame  # the user's, as far as options name them
    quality: pd.DataFrame  # volumes, missing regions, runs, and whatever else is known
    classes: list[str] | None  # None for a number; of two, the positive one is last
    rows: Indices  # each sample's place in the study
    n_given: int  # how many samples the study has
    groups: Groups
    atlases: dict[str, Scans]  # none before the images are read, or once only predictions remain
    matching: Matching
    exclusions: pd.DataFrame
    labels_record: LabelsRecord  # where the labels came from, and which column is which
    notices: tuple[Notice, ...] = ()
    equalised: dict[str, int] = field(default_factory=dict)  # the `runs` or `volumes` kept of each
    confounds: dict[str, Floats] = field(default_factory=dict)  # figures that deserve a baseline

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def truth(self) -> AnyArray:
        """Indices into `classes`, or the numbers of a regression."""
        if self.classes is None:
            return self.labels["target"].to_numpy(float)
        return pd.Index(self.classes).get_indexer(pd.Index(self.labels["target"]))

    @property
    def is_labelled(self) -> Mask:
        return self.labels.reindex(columns=["target"])["target"].notna().to_numpy()

    @property
    def scans(self) -> Scans:
        """Of the first atlas."""
        return next(iter(self.atlases.values()))

    @property
    def site_names(self) -> list[str]:
        return sorted(set(self.labels["site"].dropna()))

    @property
    def sites(self) -> Indices:
        """Indices into `site_names`; -1 where the site is unknown."""
        return pd.factorize(self.labels["site"], sort=True)[0]

    def column(self, name: str) -> "pd.Series[Any]":
        """A column that an option names, as floats or categories. Site and motion are ours."""
        if name in self.columns:
            values = self.columns[name]
        elif fold(name) == "meanfd":
            return self.labels["mean_fd"]
        else:
            values = self.labels[name].astype("category")
        is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
        return values.cat.remove_unused_categories() if is_categorical else values

    def covariates(self, names: Iterable[str]) -> dict[str, "pd.Series[Any]"]:
        return {name: self.column(name) for name in names}

    def coding(self, analysis: Analysis) -> Coding:
        """How the covariates and sites that this analysis takes out become numbers."""
        sites = self.labels["site"] if analysis.harmonize else None
        return Coding.learn(self.covariates(analysis.covariates), sites)

    def nuisance(self, analysis: Analysis) -> Nuisance:
        coding = self.coding(analysis)
        return coding.encode(self.covariates(analysis.covariates), self.labels["site"])

    def described(self) -> pd.DataFrame:
        """The `quality` table of the results."""
        table = self.labels[["file", *WHO]].assign(
            true=self.labels.get("target"), mean_fd=self.labels["mean_fd"]
        )
        return table.join(self.quality)

    def subset(self, rows: Indices) -> Self:
        return replace(
            self,
            labels=self.labels.iloc[rows].reset_index(drop=True),
            columns=self.columns.iloc[rows].reset_index(drop=True),
            quality=self.quality.iloc[rows].reset_index(drop=True),
            rows=self.rows[rows],
            groups=self.groups.of(rows),
            matching=self.matching.of(rows),
            confounds={name: values[rows] for name, values in self.confounds.items()},
            atlases={name: scans.subset(rows) for name, scans in self.atlases.items()},
        )

    def with_scans(self, atlases: dict[str, Scans]) -> Self:
        """With other series for the same samples, and their sizes brought up to date."""
        scans = next(iter(atlases.values()))
        sizes = pd.DataFrame(
            {
                "volumes": np.nan if scans.ready_made else [s.n_volumes for s in scans.samples],
                "missing_regions": scans.missing_counts,
            }
        )
        quality = sizes.join(self.quality.drop(columns=sizes.columns, errors="ignore"))
        quality["runs"] = [len(sample.runs) for sample in scans.samples]
        if "dof" in quality and "volumes" in self.quality:  # a scan that is cut loses its share
            quality["dof"] *= quality["volumes"] / self.quality["volumes"]
        return replace(self, atlases=atlases, quality=quality)

    def with_samples_of(self, rows: Indices, part: Self) -> Self:
        """With the series of these rows taken from `part`, a changed subset of this cohort."""
        atlases = {}
        for name, scans in self.atlases.items():
            changed = dict(zip(rows.tolist(), part.atlases[name].samples, strict=True))
            samples = [changed.get(row, sample) for row, sample in enumerate(scans.samples)]
            atlases[name] = replace(scans, samples=samples)
        return self.with_scans(atlases)

    def with_noise(self, decibels: float, seed: int) -> Self:
        """White Gaussian noise added to each region of each run, at this signal-to-noise ratio."""
        atlases = {
            name: replace(scans, samples=_noisy(scans.samples, decibels, seed))
            for name, scans in self.atlases.items()
        }
        return replace(self, atlases=atlases)

    def noting(self, *notices: Notice) -> Self:
        return replace(self, notices=tuple(dict.fromkeys([*self.notices, *notices])))


def _noisy(samples: list[Sample], decibels: float, seed: int) -> list[Sample]:
    random = np.random.default_rng(seed)
    level = 10 ** (-decibels / 20)

    def add_noise(run: Floats) -> Floats:
        spread = np.where((run == run[0]).all(axis=0), 0, run.std(axis=0))
        return np.asarray(run + level * spread * random.standard_normal(run.shape))

    return [replace(sample, runs=tuple(map(add_noise, sample.runs))) for sample in samples]
