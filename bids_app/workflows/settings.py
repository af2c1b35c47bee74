"""Everything that one command was asked to do. It imports no heavy library."""

import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from bids_app.errors import UsageError, flag
from bids_app.evaluation.analysis import OPTION_NAMES, Analysis
from bids_app.inputs.options import Selection
from bids_app.labels.options import LabelOptions
from bids_app.outputs.formats import settings_file
from bids_app.signals.options import ExclusionOptions, SignalOptions

LEVELS = ("participant", "group", "predict")
Options = dict[str, object]  # values by option name

# The option that sets each field, where their names differ.
_OPTION_OF = {
    "participants": "participant_label",
    "sessions": "session_id",
    "tasks": "task_id",
    "filter_file": "bids_filter_file",
    **OPTION_NAMES,
}
_FOLDER_NAME = re.compile(r"\w[\w.+-]{0,79}(_superseded-\d+)?")


@dataclass(frozen=True)
class RegionOptions:
    # Built-in names or paths. None: the default for images, or the series' own header.
    atlas: str | tuple[str, ...] | None = None
    region_names: Path | None = None

    def __post_init__(self) -> None:
        if len(self.atlases) == 1:  # as format 1 saved it
            object.__setattr__(self, "atlas", self.atlases[0])
        elif self.atlases and self.region_names:
            raise UsageError("--region-names names the regions of one atlas, not of several.")

    @property
    def atlases(self) -> tuple[str, ...]:
        if isinstance(self.atlas, str):
            return (self.atlas,)
        return tuple(dict.fromkeys(self.atlas or ()))


@dataclass(frozen=True)
class Running:
    """How the work is done. Only the model and its reference people change a result."""

    nprocs: int = 1
    mem_mb: int = 4096
    work_dir: Path | None = None
    scheduler: str | None = None
    model: Path | None = None
    reference: tuple[str, ...] = ()  # conditions, such as group=control
    person_pages: bool = False
    analysis_name: str | None = None
    overwrite: bool = False
    dry_run: bool = False
    trial_run: bool = False
    no_reports: bool = False
    reports_only: bool = False
    figure_formats: tuple[str, ...] = ("svg",)

    def __post_init__(self) -> None:
        for name in ("nprocs", "mem_mb"):
            if getattr(self, name) < 1:
                raise UsageError(f"{flag(name)} must be at least 1, not {getattr(self, name)}.")
        if self.analysis_name is not None and not _FOLDER_NAME.fullmatch(self.analysis_name):
            raise UsageError(
                f"--analysis-name '{self.analysis_name}' names a folder: use up to 80 letters, "
                "digits, '_', '-', '+' and '.', and start with a letter or digit."
            )
        if self.reports_only and (self.no_reports or self.dry_run):
            raise UsageError("--reports-only cannot go with --no-reports or --dry-run.")
        if self.no_reports and set(self.figure_formats) != {"svg"}:
            raise UsageError("--figure-formats cannot go with --no-reports, which draws nothing.")

    @property
    def memory_bytes(self) -> int:
        return self.mem_mb * 2**20


@dataclass(frozen=True)
class Source:
    """Where the scans are, and which of them are wanted."""

    root: Path
    selection: Selection
    ignore: tuple[Path, ...]  # our own files, which are never taken for scans
    atlases: tuple[str, ...] = ()  # which to read, where tables come in several atlases
    denoisings: tuple[str, ...] = ()  # likewise
    # The files in a pybids layout. If they include any scan, all other scans are ignored.
    indexed: frozenset[Path] = frozenset()


@dataclass(frozen=True)
class Extraction:
    """How scans become region series, and where those are kept."""

    output_dir: Path
    regions: RegionOptions
    signal: SignalOptions
    limits: ExclusionOptions  # a run that is past one is not read further
    typed: frozenset[str]  # the options that the user gave
    overwrite: bool  # whether even another dataset's series may be replaced
    variant: Options  # non-default options, which set these series apart from their preset's
    keeps_faulty: bool


PROCESSING = ("selection", "regions", "signal", "exclusion")  # all that shapes the series
SCIENCE = (*PROCESSING, "labels", "analysis")  # all that shapes the results


@dataclass(frozen=True)
class Settings:
    input_dir: Path
    output_dir: Path
    level: str
    selection: Selection = field(default_factory=Selection)
    regions: RegionOptions = field(default_factory=RegionOptions)
    signal: SignalOptions = field(default_factory=SignalOptions)
    exclusion: ExclusionOptions = field(default_factory=ExclusionOptions)
    labels: LabelOptions = field(default_factory=LabelOptions)
    analysis: Analysis = field(default_factory=Analysis)
    running: Running = field(default_factory=Running)
    typed: frozenset[str] = frozenset()  # the options that the user gave
    complete: bool = False  # read from a saved settings file, so nothing is left to inherit
    command: str = ""
    indexed: frozenset[Path] = frozenset()

    @property
    def asks_for_scores(self) -> bool:
        """Whether a prediction's options make sense only if there are labels."""
        return bool(self.running.reference or self.typed & {"target", "classes", "subgroups"})

    @property
    def source(self) -> Source:
        not_scans = (
            self.output_dir,
            self.running.work_dir,
            self.running.model,
            *self.regions.atlases,
            self.regions.region_names,
        )
        ignore = tuple(Path(path) for path in not_scans if path)
        return Source(
            root=self.input_dir,
            selection=self.selection,
            ignore=ignore,
            atlases=self.regions.atlases,
            denoisings=self.signal.denoisings,
            indexed=self.indexed,
        )

    @property
    def extraction(self) -> Extraction:
        options = self.options()
        defaults = DEFAULTS.options()
        shaping_series = *vars(self.signal), "min_coverage", "stage", "roi_columns", "region_names"
        variant = {
            name: options[name]
            for name in shaping_series
            if name != "denoise" and options[name] != defaults[name]
        }
        return Extraction(
            output_dir=self.output_dir,
            regions=self.regions,
            signal=self.signal,
            limits=self.exclusion,
            typed=self.typed,
            overwrite=self.running.overwrite,
            variant=variant,
            keeps_faulty=self.analysis.keeps_faulty,
        )

    def adopting(self, options: Mapping[str, object]) -> Self:
        """These settings with other values for some options, which may come from JSON."""
        records = {}
        for part in (*SCIENCE, "running"):
            record = getattr(self, part)
            changes = {}
            for item in fields(record):
                option = _option_name(item.name)
                if option in options:
                    is_path = "Path" in str(item.type)
                    changes[item.name] = _from_json(options[option], is_path)
            records[part] = replace(record, **changes)
        return replace(self, **records)

    def options(self, parts: Iterable[str] = SCIENCE) -> Options:
        records = [getattr(self, part) for part in parts]
        return {
            _option_name(item.name): getattr(record, item.name)
            for record in records
            for item in fields(record)
        }

    def as_config(self, options: Mapping[str, object]) -> Options:
        """The content of a file from which `--config` repeats these options."""
        return settings_file({"input_dir": self.input_dir, **options}, self.typed)


DEFAULTS = Settings(Path(), Path(), LEVELS[0])


def as_typed(options: Mapping[str, object]) -> str:
    """Options as they would be typed in a shell."""
    return " ".join(_typed_option(flag(name), value) for name, value in options.items())


def _typed_option(option_flag: str, value: object) -> str:
    if isinstance(value, Mapping):
        value = [f"{key}={','.join(map(_word, values))}" for key, values in value.items()]
    arguments = value if isinstance(value, list | tuple) else [value]
    if value is None or value is False or not arguments:
        return f"(no {option_flag})"
    if value is True:
        return option_flag
    return shlex.join([option_flag, *map(_word, arguments)])


def _word(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _option_name(field_name: str) -> str:
    return _OPTION_OF.get(field_name, field_name)


def _from_json(value: Any, is_path: bool) -> Any:
    if is_path and value is not None:
        return Path(value)
    return tuple(value) if isinstance(value, list) else value
