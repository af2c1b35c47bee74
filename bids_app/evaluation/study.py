"""Scans and their labels, as they were given. The command and Python both start from this."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd

from bids_app.errors import UserError, counted
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.formats.tables import fold
from bids_app.labels.columns import as_names
from bids_app.labels.read import LabelReader, Labels
from bids_app.labels.source import IDENTITY
from bids_app.outputs.model import TrainingAtlas
from bids_app.records.arrays import Floats
from bids_app.records.exclusions import COLUMNS
from bids_app.records.provenance import LabelsRecord, Provenance, SignalRecord, software_and_date
from bids_app.records.quality import RunRecord
from bids_app.records.sample import Sample


@dataclass(frozen=True, eq=False)
class AtlasSamples:
    """Every sample's series, or ready-made network, under one atlas and one denoising."""

    samples: list[Sample]
    regions: pd.DataFrame
    record: TrainingAtlas  # what a model needs, to find these regions in new data
    files: Mapping[str, bytes] = field(default_factory=dict)  # of the user's own atlas
    denoising: str | None = None  # a preset, or the name by which ready-made series were chosen
    signal: SignalRecord = field(default_factory=SignalRecord)  # the cleaning that took effect


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a study came from, for its report and its models."""

    about: Provenance
    options: Mapping[str, object] = field(default_factory=dict)  # with which it was read
    came_denoised: bool = True
    first_files: list[tuple[str, str]] = field(default_factory=list)  # name and checksum, by sample
    # Whether the folder that was read has a file of this name and checksum.
    holds_file: Callable[[str, str], bool] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """What `read_study` gives. Pass it whole to `evaluate`, or take its parts elsewhere.

    Attributes
    ----------
    series : list of arrays
        Volumes x regions for each sample: a person's runs of one session and task, end to end and
        without censored volumes. Ready-made networks are square. With several atlases, this is a
        mapping from each one's name to such a list. With several denoisings, its keys are like
        `AAL116@36p`.
    labels : DataFrame
        A row for each sample: who it is, its site and motion, and every column of your table.
    regions : DataFrame
        A row for each region; or a mapping of such tables, with the keys of `series`.
    exclusions : DataFrame
        The scans that were left out, and why.
    analysis : Analysis
        The options that were given, which `evaluate` starts from.
    """

    atlases: dict[str, AtlasSamples]  # an entry for each atlas and denoising
    scan_rows: list[list[int]]  # for each sample, the rows of its runs in the labels
    read_labels: LabelReader
    origin: Origin
    analysis: Analysis
    quality: pd.DataFrame  # by sample: motion, repetition time and whatever else is known
    processing: list[str]  # by sample: the same text unless two were processed differently
    exclusions: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=COLUMNS))
    runs: list[list[RunRecord]] = field(default_factory=list)  # by sample; none for arrays

    def __len__(self) -> int:
        return len(self.scan_rows)

    def __repr__(self) -> str:
        atlases = ", ".join(
            f"{name} ({len(atlas.regions)} regions)" for name, atlas in self.atlases.items()
        )
        left_out = counted(len(self.exclusions), "scan")
        return f"Study of {counted(len(self), 'sample')} in {atlases}; {left_out} left out"

    @property
    def ready_made(self) -> bool:
        """Whether the samples are networks, and not series."""
        samples = next(iter(self.atlases.values())).samples
        return any(isinstance(sample, Matrix) for sample in samples[:1])

    @property
    def series(self) -> list[Floats] | dict[str, list[Floats]]:
        series = {
            name: [sample.as_array() for sample in atlas.samples]
            for name, atlas in self.atlases.items()
        }
        return series if len(series) > 1 else next(iter(series.values()))

    @property
    def regions(self) -> pd.DataFrame | dict[str, pd.DataFrame]:
        regions = {name: atlas.regions for name, atlas in self.atlases.items()}
        return regions if len(regions) > 1 else next(iter(regions.values()))

    @property
    def labels(self) -> pd.DataFrame:
        options = self.analysis.label_options
        try:
            labels = self.read_labels(options, True)
        except UserError:  # `read_study` lets this pass unless a target was asked for
            labels = self.read_labels(options, False)
        table = self.sample_labels(labels)
        shown = table[[*IDENTITY, "site"]].assign(mean_fd=self.quality.get("mean_fd"))
        shown = shown.dropna(axis="columns", how="all")
        if "target" in table:
            shown[options.target] = table["target"]
        if labels.classes:
            shown[options.target] = pd.Categorical(table["target"], labels.classes, ordered=True)
        first_rows = [rows[0] for rows in self.scan_rows]
        for name in labels.reader.source.names():
            if fold(name) not in map(fold, shown.columns):
                shown[name] = _any_column(labels, name).iloc[first_rows].set_axis(shown.index)
        return shown

    @property
    def options(self) -> dict[str, object]:
        """Every option, as a settings file holds it."""
        return {**self.origin.options, **self.analysis.options()}

    def only(self, names: Sequence[str]) -> Self:
        """With these entries of `atlases`, as if no other denoising had been asked for."""
        atlases = {name: self.atlases[name] for name in names}
        denoisings = list(dict.fromkeys(atlas.denoising for atlas in atlases.values()))
        origin = self.origin
        if len(denoisings) == 1 and denoisings[0]:
            options = {**origin.options, "denoise": denoisings[0]}
            about = origin.about | {"signal": atlases[names[0]].signal}
            origin = replace(origin, options=options, about=about)
        return replace(self, atlases=atlases, origin=origin)

    def provenance(self, labels: LabelsRecord, seconds: float) -> Provenance:
        """With where the labels came from, and how long the analysis took."""
        about = software_and_date() | self.origin.about
        timings = {**about.get("timings", {}), "Networks and classification": round(seconds, 2)}
        return about | {"labels": labels, "timings": timings}

    def sample_labels(self, labels: Labels) -> pd.DataFrame:
        """Our columns for each sample that has labels, indexed by its place in the study."""
        files = labels.table["file"].to_dict()
        runs = {place: rows for place, rows in enumerate(self.scan_rows) if rows[0] in files}
        table = labels.table.loc[[rows[0] for rows in runs.values()]].set_axis(list(runs))
        names = ([files[row] for row in rows if row in files] for rows in runs.values())
        return table.assign(file=list(map(", ".join, names)), scans=list(map(len, runs.values())))


def _any_column(labels: Labels, name: str) -> "pd.Series[Any]":
    """As an analysis would read it. One that it would refuse stays text, and is refused if used."""
    with suppress(UserError):
        return labels.reader.read(name, "labels")
    with suppress(UserError):
        return as_names(labels.reader.source.cells(name, "labels"))
    return pd.Series(index=labels.reader.source.identity.index, dtype=str)
