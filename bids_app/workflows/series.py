"""One scan's region series: reused if they are current, else made and saved."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.errors import DataError, Excluded
from bids_app.inputs.censoring import read_censoring
from bids_app.inputs.confounds import read_confounds, read_repetition_time
from bids_app.inputs.matrix import read_matrix
from bids_app.inputs.series import Series, read_series
from bids_app.outputs.dataset import output_uri, source_uri
from bids_app.outputs.files import arrays_bytes, checksum, digest, intact, read_json, write
from bids_app.outputs.names import Names
from bids_app.outputs.sidecars import (
    Input,
    SeriesSidecar,
    is_whole,
    read_sealed,
    sidecar_of,
    with_sidecar,
)
from bids_app.outputs.tsv import matrix_bytes, rounded, table_bytes
from bids_app.records.arrays import AnyArray, Floats, Indices
from bids_app.records.sample import Sample
from bids_app.records.scan import Scan
from bids_app.signals.options import ExclusionOptions
from bids_app.signals.process import Readings, process_image, process_series
from bids_app.signals.run import Run
from bids_app.workflows.exclusions import LeftOut, grouped
from bids_app.workflows.reuse import stamp
from bids_app.workflows.settings import Extraction, as_typed

# The sidecar fields in which we, or other pipelines, state how ready-made series were cleaned.
STATED_STEPS = ("Denoising", "SoftwareFilters", "SmoothingFWHM", "FramewiseDisplacementThreshold")


@dataclass(frozen=True, eq=False)
class Recipe:
    """All that a worker needs to turn a scan into saved series."""

    input_dir: Path
    options: Extraction
    atlas: Atlas
    names: Names

    @property
    def region_names(self) -> list[str]:
        return list(self.atlas.regions["name"])

    def source(self, run: "Extracted") -> str:
        """The BIDS URI of these series."""
        if run.path:
            return output_uri(run.path, self.names.root)
        return source_uri(run.scan.path, self.input_dir)

    def refusal(self, scan: Scan, not_applied: Mapping[str, str]) -> LeftOut | None:
        """A scan is left out if an option that the user typed cannot apply to it."""
        refused = self.options.typed.intersection(not_applied)
        if not refused:
            return None
        name = min(refused)
        values = vars(self.options.signal) | vars(self.options.limits)
        option = as_typed({name: values[name]})
        reason = f"{option} cannot apply to it: {not_applied[name]}."
        return LeftOut(scan.path, scan.participant, reason, "option", reason.rstrip("."))


@dataclass(frozen=True, eq=False)
class Extracted:
    """A scan's series and their sidecar."""

    scan: Scan
    path: Path | None
    sidecar: SeriesSidecar
    unwritten: Floats | None = None  # the values, if there is no `path`
    reused: bool = False

    @property
    def short_checksum(self) -> str:
        """The start of the input file's checksum."""
        return self.sidecar["Input"]["checksum"][:12]

    def values(self) -> Floats:
        """Volumes x regions, rounded as saved, so that no result depends on which job made them."""
        return read_sealed(self.path, self.sidecar) if self.path else cast(Floats, self.unwritten)

    def kept(self, n_kept: int) -> Indices:
        """The positions in the scan of the volumes that were not censored."""
        censored = self.sidecar.get("CensoredVolumes", [])
        return np.delete(np.arange(n_kept + len(censored)), np.array(censored, int))


def load_sample(runs: Sequence[Extracted]) -> Sample:
    values = tuple(run.values() for run in runs)
    kept = tuple(run.kept(len(series)) for run, series in zip(runs, values, strict=True))
    return Sample(values, kept)


def saved(recipe: Recipe, scan: Scan) -> Extracted | None:
    """The series on disk, if they are whole, whatever they were made from."""
    path = recipe.names.series(scan)
    sidecar = read_json(sidecar_of(path), SeriesSidecar)
    if not (sidecar.keys() >= {"Quality", "NotApplied", "Summary"} and is_whole(path, sidecar)):
        return None
    regions_file = recipe.names.regions(scan)
    n_lines = regions_file.read_bytes().count(b"\n") if regions_file.is_file() else 0
    if n_lines < 1 + len(recipe.atlas.regions):  # a header, and a line for each region
        return None
    pictures_checksum = sidecar.get("QualitySHA256")
    if pictures_checksum and not intact(recipe.names.quality(scan), pictures_checksum):
        return None
    return Extracted(scan, path, sidecar, reused=True)


def _saved_if_current(recipe: Recipe, scan: Scan, inputs: Input) -> Extracted | None:
    series = saved(recipe, scan)
    if series and series.sidecar.get("Fingerprint") == fingerprint(recipe, inputs):
        return series
    return None


def fingerprint(recipe: Recipe, inputs: Input) -> str:
    """A hash of all that shapes the series.

    Of the limits, only coverage does. The others are checked anew by every command.
    """
    options = vars(recipe.options.signal), recipe.options.limits.min_coverage
    return digest([inputs["stamp"], recipe.atlas.digest, options])


def read_table(scan: Scan) -> Series:
    return read_matrix(scan) if scan.kind == "matrix" else read_series(scan)


def series_of(
    recipes: Sequence[Recipe], scan: Scan, table: Series | LeftOut | None, save: bool
) -> list[Extracted | LeftOut]:
    """The series of each recipe, from one reading. `table` is the scan's own, if it was read."""
    if isinstance(table, LeftOut):
        return [table] * len(recipes)
    readings: Readings = {}
    outcomes: dict[Recipe, Extracted | LeftOut] = {}
    # A run may pass the limits with one denoising and fail with another.
    for alike in grouped(recipes, lambda recipe: recipe.options.signal.denoise):
        outcomes |= zip(alike, _of_one_denoising(alike, scan, table, save, readings), strict=True)
    return [outcomes[recipe] for recipe in recipes]


def _of_one_denoising(
    recipes: Sequence[Recipe], scan: Scan, table: Series | None, save: bool, readings: Readings
) -> list[Extracted | LeftOut]:
    try:
        inputs = stamp(scan, recipes[0].names.root, remember=save)
        extracted = {}
        for recipe in recipes:
            if current := _saved_if_current(recipe, scan, inputs):
                extracted[recipe] = current
        lacking = [recipe for recipe in recipes if recipe not in extracted]
        if lacking and scan.kind != "image":
            table = table or read_table(scan)
            inputs |= {"shape": table.values.shape, "names": table.names, "atlas": table.atlas}
        if table and scan.kind == "matrix":
            return [_ready_made_network(recipe, scan, table, inputs) for recipe in recipes]
        runs = _process(lacking, scan, table, readings) if lacking else []
    except (DataError, Excluded, OSError) as error:
        return [LeftOut.because(scan, error)] * len(recipes)
    for recipe, run in zip(lacking, runs, strict=True):
        extracted[recipe] = _store(recipe, scan, run, inputs, save)
    return [extracted[recipe] for recipe in recipes]


def _ready_made_network(recipe: Recipe, scan: Scan, table: Series, inputs: Input) -> Extracted:
    typed = recipe.options.typed.intersection(vars(recipe.options.signal))
    sidecar: SeriesSidecar = {
        "Fingerprint": fingerprint(recipe, inputs),
        "Input": inputs,
        "NotApplied": dict.fromkeys(typed, "the input is ready-made networks"),
        "Quality": table.quality,
        "Processing": _processing(scan, {}),
    }
    return Extracted(scan, None, sidecar, table.values)


def _store(recipe: Recipe, scan: Scan, run: Run, inputs: Input, save: bool) -> Extracted:
    path = recipe.names.series(scan)
    sidecar = _metadata(recipe, scan, run)
    sidecar |= {"Fingerprint": fingerprint(recipe, inputs), "Input": inputs}
    # Series that lack a typed step must not be saved under its name.
    if not save or recipe.refusal(scan, run.not_applied):
        return Extracted(scan, None, sidecar, rounded(run.series))
    data = matrix_bytes(recipe.region_names, run.series)
    files = {recipe.names.regions(scan): _regions_bytes(recipe, run)}
    if pictures := _pictures(recipe.atlas, run):
        packed = arrays_bytes(pictures, compress=True)
        files[recipe.names.quality(scan)] = packed
        sidecar["QualitySHA256"] = checksum(packed)
    write(files | with_sidecar(path, data, sidecar), obsolete=[recipe.names.quality(scan)])
    return Extracted(scan, path, sidecar | {"SHA256": checksum(data)})


def _process(
    recipes: Sequence[Recipe], scan: Scan, table: Series | None, readings: Readings | None = None
) -> list[Run]:
    """A cleaned run for each recipe. The recipes differ only in their atlas."""
    signal = recipes[0].options.signal
    limits = recipes[0].options.limits
    confounds = read_confounds(scan)
    censoring = read_censoring(scan, confounds, signal.fd_thresh)
    tr = read_repetition_time(scan)
    if censoring:
        tr = tr or censoring.tr
    if table is None:
        atlases = [recipe.atlas.weights for recipe in recipes]
        return process_image(
            scan,
            atlases,
            signal,
            limits,
            tr=tr,
            confounds=confounds,
            censoring=censoring,
            readings=readings,
        )
    values = table.with_blank_rows() if scan.denoised else table.values
    run = process_series(
        scan, values, signal, limits, tr=tr or table.tr, confounds=confounds, censoring=censoring
    )
    # No coverage limit can be applied to a table, so its coverage is not reported as if one was.
    stated = {name: value for name, value in table.quality.items() if name != "mean_coverage"}
    return [replace(run, quality=stated | run.quality)] * len(recipes)


def unscreened(recipe: Recipe, scan: Scan) -> tuple[Run, dict[str, AnyArray]] | None:
    """An excluded scan and its pictures, for its report: not cleaned, and held to no limit."""
    options = recipe.options
    signal = replace(options.signal, denoise="none", smoothing_fwhm=0)
    # Regions below the coverage limit are still blanked, unless that leaves nothing to show.
    for coverage in dict.fromkeys([options.limits.min_coverage, 0]):
        limits = ExclusionOptions(coverage, min_time=0, min_dof=0, max_mean_fd=0)
        lenient = replace(recipe, options=replace(options, signal=signal, limits=limits))
        with suppress(DataError, Excluded, OSError):
            table = None if scan.kind == "image" else read_table(scan)
            (run,) = _process([lenient], scan, table)
            return run, _pictures(recipe.atlas, run)
    return None


def _metadata(recipe: Recipe, scan: Scan, run: Run) -> SeriesSidecar:
    fields = {
        "Sources": [source_uri(path, recipe.input_dir) for path in scan.files],
        "Atlas": recipe.atlas.name,
        **run.metadata,
        "Parameters": run.signal,
        "NotApplied": run.not_applied,
        "Notices": run.notices,
        "Summary": run.facts,
        "Processing": _processing(scan, run.signal),
    }
    if run.grid:
        fields["VoxelSize"] = round(float(run.grid.voxel_sizes.mean()), 3)
    return cast(SeriesSidecar, fields)


def _processing(scan: Scan, applied: Mapping[str, object]) -> str:
    """How a scan was processed, as text that is equal for scans that were treated alike."""
    steps: dict[str, object] = {"layout": scan.layout}
    steps |= {key: value for key, value in scan.entities if key != "run"}
    steps["done before"] = "+".join(sorted(scan.done))
    if scan.sidecar and scan.kind != "image":
        stated = read_json(scan.sidecar, dict[str, object])
        steps |= {key: stated[key] for key in STATED_STEPS if key in stated}
    steps |= {key: value for key, value in applied.items() if key != "confounds"}
    return "; ".join(f"{key} {value}" for key, value in steps.items() if value)


def _regions_bytes(recipe: Recipe, run: Run) -> bytes:
    names = recipe.region_names
    coverage = [None] * len(names) if run.coverage is None else run.coverage.round(4).tolist()
    rows = zip(recipe.atlas.regions["index"].tolist(), names, coverage, strict=True)
    return table_bytes(("index", "name", "coverage"), rows)


def _pictures(atlas: Atlas, run: Run) -> dict[str, AnyArray]:
    """What the participant's report draws besides the series, named as `RunView` names it."""
    arrays: dict[str, AnyArray | None] = {"fd": run.fd, "coverage": run.coverage}
    if run.raw is not None:
        arrays["raw"] = run.raw.astype(np.float32)
    if run.mean_image is not None and run.grid is not None:
        image = np.nan_to_num(run.mean_image, posinf=0, neginf=0)
        # Half precision is plenty for a picture, and a quarter of the size once compressed.
        arrays["mean_image"] = (image / (np.abs(image).max() or 1)).astype(np.float16)
        arrays |= {"labels": atlas.label_image(run.grid), "affine": np.array(run.grid.affine)}
    return {name: array for name, array in arrays.items() if array is not None}
