"""The ways in which scans can differ before any biology, each as a figure for every sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.records.arrays import Floats, Indices

CHOOSE_ALIKE = "Compare scans that are alike in this: choose them with --include, or add some"


@dataclass(frozen=True, eq=False)
class Figure:
    name: str  # of its baseline
    what: str  # completes "... differ in"
    values: Floats  # samples x columns, NaN where unknown; categories have a column for each
    least_difference: float  # a smaller one does no harm or, if estimated, might be biology
    remedy: str
    shown: Callable[[float], str] = "{:.3g}".format
    levels: Sequence[str] = ()  # of categories
    estimated: bool = False  # from the data, and not stated by a sidecar or known to us
    natural_spread: float = 0  # how far people differ in it anyway

    @classmethod
    def of_ratios(
        cls,
        name: str,
        what: str,
        values: ArrayLike,
        least_ratio: float,
        remedy: str,
        estimated: bool = False,
    ) -> "Figure":
        """For a positive figure whose ratios matter. It is held as its logarithm."""
        positive = as_columns(values)
        logs = np.log(np.where(positive > 0, positive, np.nan))
        return cls(name, what, logs, np.log(least_ratio), remedy, _unlogged, estimated=estimated)

    @classmethod
    def of_categories(cls, name: str, what: str, values: "pd.Series[str]", remedy: str) -> "Figure":
        table = pd.get_dummies(values)
        return cls(name, what, table.to_numpy(float), 0.5, remedy, levels=list(table.columns))

    def varying_columns(self) -> list[Floats]:
        """Those that vary by as much as matters."""
        return [column for column in self.values.T if _range(column) >= self.least_difference]

    def categories(self) -> Indices | None:
        """A setting's values count as categories too: one class may lie between another's two."""
        if self.levels:
            return np.asarray(self.values.argmax(axis=1))
        if self.estimated or np.isnan(self.values).any():
            return None
        steps = np.round(self.values[:, 0] / self.least_difference)
        return np.unique(steps, return_inverse=True)[1]

    def value_at(self, row: int) -> str:
        values = self.values[row]
        return f"'{self.levels[values.argmax()]}'" if self.levels else self.shown(values[0])


def as_columns(values: ArrayLike) -> Floats:
    array = np.asarray(values, float)
    return array.reshape(len(array), -1)


def length(cohort: Cohort) -> Figure:
    volumes = _recorded(cohort, "volumes")
    return Figure.of_ratios("length", "the number of volumes", volumes, np.exp(0.02), CHOOSE_ALIKE)


def runs(cohort: Cohort) -> Figure:
    return Figure("runs", "the number of runs", _recorded(cohort, "runs"), 0.5, CHOOSE_ALIKE)


def missing_regions(counts: ArrayLike) -> Figure:
    remedy = (
        "Most networks are shaped by such gaps. Use --method pc, which is not, or an atlas "
        "or --roi-columns that every scan covers"
    )
    what = "the number of missing regions"
    return Figure("missing-regions", what, as_columns(counts), 0.5, remedy)


def acquisition(cohort: Cohort) -> Iterator[Figure]:
    """What sidecars, file names and our own processing say of each scan."""
    yield Figure(
        "censoring",
        "the share of volumes censored",
        np.nan_to_num(_recorded(cohort, "censored_share")),
        0.1,
        "Censor none, with --fd-thresh 0, and match the classes with --max-mean-fd",
    )
    tr, voxel_size = _recorded(cohort, "tr"), _recorded(cohort, "voxel_size")
    yield Figure.of_ratios("repetition-time", "the repetition time", tr, np.exp(0.05), CHOOSE_ALIKE)
    yield Figure.of_ratios("voxel-size", "the voxel size", voxel_size, np.exp(0.1), CHOOSE_ALIKE)
    yield Figure.of_ratios(
        "degrees-of-freedom",
        "the degrees of freedom for each volume",
        _recorded(cohort, "dof") / _recorded(cohort, "volumes"),
        np.exp(0.2),
        "Use a preset that takes fewer, such as --denoise minimal, or scans of one length",
    )
    remedy = "Process every scan in the same way"
    yield Figure.of_categories("processing", "their processing", _processing(cohort), remedy)


def _recorded(cohort: Cohort, name: str) -> Floats:
    return cohort.quality.reindex(columns=[name]).to_numpy(float)


def _processing(cohort: Cohort) -> "pd.Series[str]":
    """Each sample's steps, without those that all share."""
    steps = [text.split("; ") for text in cohort.labels["processing"].fillna("")]
    ignored = set(steps[0]).intersection(*steps)
    classes_each = cohort.labels.groupby("participant_id")["target"].nunique()
    if classes_each.median() > 1:  # `acq` may then just name the conditions
        ignored |= {step for sample in steps for step in sample if step.startswith("acq ")}
    distinct = ("; ".join(step for step in sample if step not in ignored) for sample in steps)
    return pd.Series(text or "nothing more" for text in distinct)


def _unlogged(value: float) -> str:
    three_digits = float(f"{np.exp(value):.3g}")
    return f"{three_digits:g}"


def _range(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(known)) if len(known) else 0
