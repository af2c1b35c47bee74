"""The fourth stage: from usable runs to the Study that the engine takes."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.atlases.catalogue import ATLASES
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.evaluation.study import AtlasSamples, Origin, Study
from bids_app.outputs.model import TrainingAtlas
from bids_app.parallel import run_tasks
from bids_app.records.quality import RunRecord, joined_quality
from bids_app.workflows.exclusions import grouped, left_out_table
from bids_app.workflows.reuse import content_checksum
from bids_app.workflows.series import Extracted, load_sample
from bids_app.workflows.settings import Settings
from bids_app.workflows.stages.find import Inventory, sample_key
from bids_app.workflows.stages.limits import UsableRuns


def assemble_study(usable: UsableRuns, settings: Settings) -> Study:
    inventory, samples = usable.plan.inventory, usable.samples
    assert inventory.read_labels

    def file_of(run: Extracted) -> str:
        return run.scan.path.relative_to(inventory.found.root).as_posix()

    first_files = [(file_of(run), run.short_checksum) for run, *_ in samples]
    versions = zip(*(each.runs for each in usable.by_name.values()), strict=True)
    quality = {runs[0]: _run_quality(runs) for runs in versions}
    records = [[RunRecord(file_of(run), quality[run]) for run in runs] for runs in samples]
    found = inventory.found
    parts = {s.path.relative_to(found.root).as_posix(): s.file for s in found.everything if s.part}
    return Study(
        atlases={name: _atlas_samples(runs) for name, runs in usable.by_name.items()},
        scan_rows=[[inventory.label_rows[run.scan] for run in runs] for runs in samples],
        read_labels=inventory.read_labels,
        origin=Origin(
            about=usable.provenance(settings.command),
            options=settings.options(),
            came_denoised=usable.plan.ready_made,
            first_files=first_files,
            holds_file=partial(_holds_file, settings.input_dir, parts, settings.output_dir),
        ),
        analysis=settings.analysis,
        quality=_quality(records, usable),
        processing=[_processing(runs, inventory) for runs in samples],
        exclusions=usable.exclusions,
        runs=records,
    )


def unread_study(inventory: Inventory, settings: Settings) -> Study:
    """With no series yet. That is enough to check the labels and to draw the folds."""
    assert inventory.read_labels
    samples = grouped(inventory.scans, sample_key)
    return Study(
        atlases={},
        scan_rows=[[inventory.label_rows[scan] for scan in scans] for scans in samples],
        read_labels=inventory.read_labels,
        origin=Origin(inventory.about),
        analysis=settings.analysis,
        quality=pd.DataFrame(index=range(len(samples))),
        processing=[""] * len(samples),
        exclusions=left_out_table(inventory.left_out, inventory.found.root),
    )


def _atlas_samples(usable: UsableRuns) -> AtlasSamples:
    atlas, tables = usable.plan.recipe.atlas, usable.plan.parcellation
    samples = list(run_tasks(load_sample, zip(usable.samples)))
    if usable.plan.inventory.scans[0].kind == "matrix":
        samples = [Matrix(sample.runs, sample.kept) for sample in samples]
    # A model keeps a copy of the user's own atlas, so that its folder is all that one needs.
    own_files = atlas.files if atlas.geometry and atlas.name not in ATLASES else ()
    record: TrainingAtlas = {
        "name": atlas.name,
        "digest": atlas.digest if atlas.geometry else None,
        "file": own_files[0].name if own_files else None,
        "header": {"names": tables.names, "atlas": tables.atlas} if tables else None,
    }
    files = {path.name: path.read_bytes() for path in own_files}
    signal = usable.about["signal"]
    return AtlasSamples(samples, atlas.regions, record, files, usable.plan.denoising, signal)


def _holds_file(
    input_dir: Path, parts: Mapping[str, Path], output_dir: Path, name: str, checksum: str
) -> bool:
    """`parts` gives the file of each scan that shares one, by the scan's name."""
    path = parts.get(name, input_dir / name)
    return path.is_file() and content_checksum(path, output_dir).startswith(checksum)


def _processing(runs: Sequence[Extracted], inventory: Inventory) -> str:
    about = inventory.found.about
    source = [about[key] for key in ("stage", "space") if key in about]
    treatments = sorted({run.sidecar.get("Processing", "") for run in runs})
    return "; ".join([*source, " | ".join(treatments)])


def _quality(records: Sequence[Sequence[RunRecord]], usable: UsableRuns) -> pd.DataFrame:
    table = pd.DataFrame(map(joined_quality, records))
    was_censored = "fd_thresh" in usable.about["signal"] or np.any(table.get("censored_volumes"))
    # Otherwise an earlier tool may have censored volumes, and a count of 0 would be a guess.
    return table if was_censored else table.drop(columns=table.filter(like="censored").columns)


def _run_quality(versions: Sequence[Extracted]) -> dict[str, float]:
    """Of one run's first version, but with the fewest degrees of freedom that any leaves."""
    sidecar = versions[0].sidecar
    figures = dict(sidecar["Quality"])
    if "dof" in figures:
        figures["dof"] = min(run.sidecar["Quality"]["dof"] for run in versions)
    if "RepetitionTime" in sidecar:
        figures["tr"] = sidecar["RepetitionTime"]
    if "VoxelSize" in sidecar:
        figures["voxel_size"] = sidecar["VoxelSize"]
    if "CensoredVolumes" in sidecar:  # these include any that an earlier tool censored
        listed = len(sidecar["CensoredVolumes"]) - figures.get("dummy_scans", 0)
        # A pipeline may state how many volumes it dropped, and not which.
        figures["censored_volumes"] = max(listed, figures.get("censored_volumes", 0))
    return {name: value for name, value in figures.items() if value is not None}
