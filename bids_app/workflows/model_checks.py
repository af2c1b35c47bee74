"""Holds a folder of new scans against what a saved model was trained on."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.load import load_atlas, series_atlas
from bids_app.errors import DataError, UsageError
from bids_app.evaluation.model import Model
from bids_app.formats.region_names import OTHER_ATLAS, disagreement
from bids_app.formats.tables import fold
from bids_app.inputs.found import Found
from bids_app.inputs.parcellation import Parcellation
from bids_app.outputs.files import read_json
from bids_app.outputs.model import TrainingAtlas, TrainingRecord
from bids_app.outputs.sidecars import SeriesSidecar, sidecar_of
from bids_app.records.scan import Scan
from bids_app.workflows.settings import RegionOptions, as_typed
from bids_app.workflows.stages.plan import is_ready_made
from bids_app.workflows.table_atlas import contradiction, doubt, is_halfpipe

log = logging.getLogger(__name__)


def atlases_of(training: TrainingRecord) -> dict[str, TrainingAtlas]:
    return {
        atlas["name"]: atlas for atlas in (training["atlas"], *training.get("other_atlases", ()))
    }


def atlas_location(model_folder: Path, atlas: TrainingAtlas) -> str:
    """As `--atlas` would take it: the model's copy of the user's own, or a built-in name."""
    file = atlas.get("file")
    return str(model_folder / file) if file else atlas["name"]


def check_input(model: Model, found: Found, any_task: bool) -> None:
    training = model.training.record
    if (found.layout == "matrices") != model.ready_made:
        needed, given = "images or region series", "ready-made networks"
        if model.ready_made:
            needed, given = given, needed
        raise DataError(
            f"The model takes {needed}, but {found.root} holds {given}.", kind="wrong_kind"
        )
    came_denoised = is_ready_made(found.scans)
    if training["ready_made"] and not came_denoised:
        raise DataError(
            "The model was trained on data that came denoised, so it cannot say how to clean "
            f"those in {found.root}. Denoise them as the training data were, and give those."
        )
    if came_denoised and not training["ready_made"]:
        _check_denoising(training, found.scans)
    new = {"format": found.layout, **found.about}
    for key in ("stage", "space") if came_denoised else ("format", "stage", "space"):
        trained = training["input"].get(key)
        if trained and key in new and trained != new[key]:
            log.warning(
                "The model was trained on %s %s, not %s. Differences in preprocessing can shift "
                "its scores.",
                key,
                trained,
                new[key],
            )
    other_tasks = {scan.task for scan in found.scans if scan.task} - set(training["tasks"])
    if training["tasks"] and other_tasks and not any_task:
        raise UsageError(
            f"The model was trained on task {', '.join(training['tasks'])}, but these scans are "
            f"of {', '.join(sorted(other_tasks))}. To predict them anyway, give --task-id.",
            option="task_id",
        )


def atlas_for(
    model: Model,
    folder: Path,
    is_vouched: bool,
    tables: Parcellation | None,
    options: RegionOptions,
) -> Atlas:
    """The model's atlas of this name, to extract from images or to name the tables' columns."""
    atlases = atlases_of(model.training.record)
    saved = atlases[options.atlases[0]]
    by_atlas = {member.atlas: member.regions for member in model.members}
    # The members come in the order of the atlases, and then again for any further denoising.
    regions = list(by_atlas.values())[list(atlases).index(saved["name"])]
    if misnaming := _misnaming(saved, regions):
        return _for_training_header(saved, regions, tables, misnaming)
    if tables:
        return _for_tables(model, saved, regions, tables, is_vouched)
    return _for_images(folder, saved)


def _for_images(folder: Path, saved: TrainingAtlas) -> Atlas:
    if "digest" not in saved:
        raise DataError(
            "The model was trained on series without an --atlas, so it cannot find its regions in "
            "an image. Give it region series."
        )
    atlas = load_atlas(atlas_location(folder, saved))
    if atlas.digest != saved["digest"]:
        raise DataError(
            f"The regions of {atlas.name} are not those that the model was trained on. "
            "Give it region series, or train it again."
        )
    return atlas


def _for_tables(
    model: Model,
    saved: TrainingAtlas,
    regions: Sequence[str],
    tables: Parcellation,
    is_vouched: bool,
) -> Atlas:
    trained_on = f"The model was trained on the {len(regions)} regions of {saved['name']}"
    advice = "Extract them with the model's atlas, or choose columns with --roi-columns."
    if tables.shape[1] != len(regions):
        raise DataError(f"{trained_on}, but the tables have {tables.shape[1]}. {advice}")
    header = _header(tables.names, tables.atlas)
    training_header = _header(**saved.get("header") or {})
    problem = _other_regions(model, saved["name"], regions, header, tables)
    if problem:
        raise DataError(f"{trained_on}. {problem} {advice}", kind=OTHER_ATLAS)
    model_has_names = (
        training_header or "digest" in saved or "region_names" in model.training.record["options"]
    )
    if is_vouched or not model_has_names or not header:
        log.info("%s. The columns of these tables are taken to be the same.", trained_on)
    elif _folded(header) not in (_folded(training_header), _folded(regions)):
        expected = training_header or regions
        place = next(i for i, name in enumerate(header) if fold(name) != fold(expected[i]))
        raise DataError(
            f"{trained_on}, but column {place + 1} of the tables is '{header[place]}', not "
            f"'{expected[place]}'. {advice} If only the names differ, give --atlas {saved['name']}."
        )
    return replace(series_atlas(len(regions), header=regions), name=saved["name"])


def _other_regions(
    model: Model, atlas: str, regions: Sequence[str], header: Sequence[str], tables: Parcellation
) -> str | None:
    """A sentence on what shows that the tables' columns are not the model's regions."""
    index = disagreement(header, regions) if header else None
    if index is not None:
        return f"In the tables, column {index + 1} is '{header[index]}', not '{regions[index]}'."
    problem = contradiction(tables, atlas, regions)
    if problem or is_halfpipe(model.training.record["input"].get("pipeline", "")):
        return problem
    return doubt(tables, regions)


def _misnaming(saved: TrainingAtlas, regions: Sequence[str]) -> str | None:
    """Earlier versions gave an atlas's names to tables whose header contradicted them."""
    header = _header(**saved.get("header") or {})
    index = disagreement(header, regions) if header else None
    if index is None:
        return None
    return (
        f"The model calls region {index + 1} '{regions[index]}', but its training tables called "
        f"it '{header[index]}'."
    )


def _for_training_header(
    saved: TrainingAtlas, regions: Sequence[str], tables: Parcellation | None, misnaming: str
) -> Atlas:
    """A model that misnames its regions still predicts rightly from tables like its own."""
    advice = f"Train it again, without --atlas {saved['name']}."
    header = _header(tables.names, tables.atlas) if tables else ()
    if _folded(header) != _folded(_header(**saved.get("header") or {})):
        raise DataError(
            f"{misnaming} So it can take only tables with the header of those. {advice}",
            kind=OTHER_ATLAS,
        )
    log.warning("%s Its predictions hold, but its names of regions do not. %s", misnaming, advice)
    return replace(series_atlas(len(regions), header=regions), name=saved["name"])


def _check_denoising(training: TrainingRecord, scans: Sequence[Scan]) -> None:
    """Series that we made say how they were cleaned. Others must be taken on trust."""
    trained = training.get("denoising", {})
    any_on_trust = False
    for scan in scans:
        sidecar = read_json(scan.sidecar or sidecar_of(scan.path), SeriesSidecar)
        applied = sidecar.get("Parameters") if "Fingerprint" in sidecar else None
        if not applied:
            any_on_trust = True
            continue
        for step in trained | applied:
            if trained.get(step) != applied.get(step):
                raise DataError(
                    f"{scan.path} was not denoised as the model's training data were: it has "
                    f"{as_typed({step: applied.get(step)})}, and they had "
                    f"{as_typed({step: trained.get(step)})}. Give predict the images."
                )
    if any_on_trust:
        log.warning(
            "These data came denoised. The predictions hold only if they were cleaned as the "
            "training data were (--denoise %s).",
            training["options"]["denoise"],
        )


def _header(names: Sequence[str] | None = None, atlas: str | None = None) -> list[str]:
    return list(load_atlas(atlas).regions["name"] if atlas else names or ())


def _folded(names: Sequence[str]) -> list[str]:
    return list(map(fold, names))
