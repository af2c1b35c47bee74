"""The ways in which scans can differ before any biology, each as a figure for every sample."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort import Cohort, quality_figures
from bids_app.evaluation.fingerprints import MOST_REGIONS
from bids_app.evaluation.ready_made import LogOfMatrix
from bids_app.evaluation.screening import estimates
from bids_app.networks.logeuclid import LogEuclid
from bids_app.parallel import run_tasks
from bids_app.records.arrays import Floats, Indices
from bids_app.records.sample import Sample

ALIKE = "Process every scan in the same way"
MATCHED = "Compare scans that are alike in this: choose them with --include, or add some"
SAME_KIND = "Give every matrix in the same form, or give the region series"
FEWEST_REGIONS = 10  # for their mean to be a global signal


@dataclass(frozen=True, eq=False)
class Figure:
    name: str  # of its baseline
    what: str
    values: Floats  # samples x columns, NaN where unknown; categories have a column for each
    gap: float  # a smaller difference does no harm; or if estimated, might be biology
    remedy: str
    shown: Callable[[float], str] = "{:.3g}".format
    levels: Sequence[str] = ()  # of categories
    estimated: bool = False
    natural: float = 0  # how far people differ in it anyway, if by more than `gap`

    def columns(self) -> list[Floats]:
        """Those that vary by as much as matters."""
        return [each for each in self.values.T if _spread(each) >= self.gap]

    def categories(self) -> Indices | None:
        """A setting's values count as categories too: one class may lie between another's two."""
        if self.levels:
            return np.asarray(self.values.argmax(axis=1))
        if self.estimated or np.isnan(self.values).any():
            return None
        return np.unique(np.round(self.values[:, 0] / self.gap), return_inverse=True)[1]


def length(cohort: Cohort) -> Figure:
    volumes = _column([sample.n_volumes for sample in cohort.samples])
    return Figure("length", "the number of volumes", np.log(volumes), 0.02, MATCHED, _unlogged)


def runs(cohort: Cohort) -> Figure:
    counts = _column([len(sample.runs) for sample in cohort.samples])
    return Figure("runs", "the number of runs", counts, 0.5, MATCHED)


def missing_regions(cohort: Cohort) -> Figure:
    counts = _column([sample.missing[~cohort.dropped].sum() for sample in cohort.samples])
    remedy = (
        "Most networks are shaped by such gaps. Use --method pc, which is not, or an atlas "
        "or --roi-columns that every scan covers"
    )
    return Figure("missing-regions", "the number of missing regions", counts, 0.5, remedy)


def site(cohort: Cohort) -> Figure:
    remedy = "Add scans of each kind from one site; or, if each has several sites, use --cv site"
    return _categories("site", "the site", cohort.labels["site"].fillna("n/a"), remedy)


def stated(cohort: Cohort) -> Iterator[Figure]:
    """From sidecars, names and our own processing."""
    known = quality_figures(cohort.labels).apply(pd.to_numeric, errors="coerce")
    known = known.reindex(columns=["tr", "voxel_size", "dof", "volumes", "censored_share"])
    gaps = [1 - s.n_volumes / sum(np.ptp(kept) + 1 for kept in s.kept) for s in cohort.samples]
    yield Figure(
        "censoring",
        "the share of volumes censored",
        _column(known["censored_share"].fillna(pd.Series(gaps))),
        0.1,
        "Censor none, with --fd-thresh 0, and match the classes with --max-mean-fd",
    )
    spared = "Use a preset that takes fewer, such as --denoise minimal, or scans of one length"
    share = known["dof"] / known["volumes"]
    for name, what, values, gap, remedy in (
        ("repetition-time", "the repetition time", known["tr"], 0.05, MATCHED),
        ("voxel-size", "the voxel size", known["voxel_size"], 0.1, MATCHED),
        ("degrees-of-freedom", "the degrees of freedom for each volume", share, 0.2, spared),
    ):
        yield Figure(name, what, np.log(_column(values.where(values > 0))), gap, remedy, _unlogged)
    if "processing" in cohort.labels:
        yield _categories("processing", "the processing", _treatments(cohort), ALIKE)


def of_series(cohort: Cohort) -> Iterator[Figure]:
    """Estimated, for series that come with no word of what was done to them."""
    bands, memory = estimates.spectra(cohort.samples)
    yield Figure(
        "filter",
        "the relative power in a band of frequencies, as a filter or repetition time sets it,",
        np.log(bands),
        np.log(8),
        "Give every scan the same band-pass filter and repetition time",
        _unlogged,
        estimated=True,
    )
    yield Figure(
        "autocorrelation",
        "the number of volumes to a degree of freedom (autocorrelation)",
        np.log(memory[:, None]),
        np.log(1.35),
        "Give every scan the same band-pass filter, detrending and repetition time",
        _unlogged,
        estimated=True,
    )
    yield from _global_signal(cohort, [estimates.global_signal(s) for s in cohort.samples])
    yield _precision([estimates.rounding(s.runs[0][:, s.missing.argmin()]) for s in cohort.samples])


def of_matrices(edges: Floats) -> Iterator[Figure]:
    """`edges` is samples x edges, as they were given."""
    size = np.sqrt(np.nanmean(np.square(edges), axis=1)) + 1e-30
    known = np.isfinite(edges).sum(axis=1)
    zeros, negative = ((test.sum(axis=1) / known) for test in (edges == 0, edges < 0))
    for name, what, values, gap in (
        ("matrix-scale", "the scale of the matrices", size, 2),
        ("matrix-density", "the share of edges that are not zero", 1.001 - zeros, 1.25),
        ("matrix-sign", "the share of negative edges", negative + 0.001, 100),
    ):
        logs = np.log(_column(values))
        yield Figure(name, what, logs, np.log(gap), SAME_KIND, _unlogged, estimated=True)
    yield _precision([estimates.rounding(row[:1_000]) for row in edges])


def of_correlations(cohort: Cohort) -> Iterator[Figure]:
    """From the default method's networks, if the data allow those and have enough regions."""
    method, count = cohort.fingerprints.method, len(cohort.regions)
    if not isinstance(method, LogEuclid) or not FEWEST_REGIONS <= count <= MOST_REGIONS:
        return
    places = cohort.regions.reindex(columns=["x", "y", "z"]).to_numpy(float)
    # Atlases tend to list neighbours together, and many tables come with no coordinates.
    layouts = [np.arange(count)[:, None] * 1.0, *[places] * bool(np.isfinite(places).all())]
    blur = [estimates.blur(cohort.fingerprints.networks[:], each) for each in layouts]
    what = "the signal that neighbouring regions share, as smoothing sets it,"
    remedy = "Smooth every scan alike, or none"
    yield Figure(
        "smoothing", what, np.column_stack(blur), 0.025, remedy, estimated=True, natural=0.06
    )
    if isinstance(method, LogOfMatrix):
        tasks = ((method, sample) for sample in cohort.samples)
        sizes, marks = zip(*run_tasks(_of_one_matrix, tasks), strict=True)
        yield from _global_signal(cohort, sizes)
        what = "the rank or noise of the matrices, as the length of a scan or its filter sets it,"
        remedy = "Make every matrix from as many volumes, filtered alike, or give the region series"
        for name, values in zip(("rank", "noise"), np.log(np.add(marks, 1e-9)).T, strict=True):
            yield Figure(
                f"matrix-{name}",
                what,
                values[:, None],
                np.log(1.25),
                remedy,
                _unlogged,
                estimated=True,
            )


def _of_one_matrix(method: LogOfMatrix, sample: Sample) -> tuple[float, tuple[float, float]]:
    correlations = method.correlations(sample)
    return estimates.global_size(correlations.sum(axis=0)), estimates.sampling(correlations)


def _global_signal(cohort: Cohort, sizes: Sequence[float] | Floats) -> Iterator[Figure]:
    if (~cohort.dropped).sum() >= FEWEST_REGIONS:
        yield Figure(
            "global-signal",
            "the size of the global signal, as global signal regression sets it,",
            np.log(np.maximum(_column(sizes), 0.01)),
            np.log(5),
            "Regress the global signal out of every scan, or of none",
            _unlogged,
            estimated=True,
        )


def _precision(shares: Sequence[float]) -> Figure:
    what = "the share of variance that is rounding (precision)"
    return Figure(
        "precision", what, _column(shares), 0.002, "Save the files with more digits", estimated=True
    )


def _treatments(cohort: Cohort) -> "pd.Series[str]":
    """Without what all share. Where people have several classes, `acq` may just name them."""
    parts = [str(text).split("; ") for text in cohort.labels["processing"]]
    shared = set(parts[0]).intersection(*parts)
    within = pd.Series(cohort.truth).groupby(cohort.labels["participant_id"]).nunique().median() > 1
    return pd.Series(
        "; ".join(p for p in own if p not in shared and not (within and p.startswith("acq ")))
        or "nothing more"
        for own in parts
    )


def _categories(name: str, what: str, values: "pd.Series[str]", remedy: str) -> Figure:
    table = pd.get_dummies(values)
    return Figure(name, what, table.to_numpy(float), 0.5, remedy, levels=list(table.columns))


def _column(values: "Sequence[float] | Floats | pd.Series[float]") -> Floats:
    return np.asarray(values, float)[:, None]


def _unlogged(value: float) -> str:
    return f"{float(f'{np.exp(value):.3g}'):g}"


def _spread(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(np.ptp(known)) if len(known) else 0
