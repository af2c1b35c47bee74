"""A folder with a table for each run: which files are scans, and what their names say."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from bids_app.errors import listed
from bids_app.inputs.found import Listing, contents, generated_by, is_our_output, sidecar
from bids_app.inputs.layouts import (
    abcd,
    athena,
    cifti,
    cpac,
    denoised,
    dparsf_key,
    giga_connectome,
    halfpipe,
    xcp_d,
)
from bids_app.inputs.layouts.derivatives import WITHIN_TASK_ENTITIES, CompanionFinder
from bids_app.inputs.layouts.dparsf import stage_of
from bids_app.inputs.names import bids_label, parse_entities
from bids_app.records.scan import STEPS, Scan

PIPELINE_SIGNATURES = {
    "XCP-D": xcp_d.SIGNATURE,
    "giga_connectome": giga_connectome.SIGNATURE,
    "HALFpipe": halfpipe.SIGNATURE,
    "C-PAC": cpac.SIGNATURE,
    "ABCD-BIDS": abcd.SIGNATURE,
    "Athena": athena.SIGNATURE,
}
EXTENSIONS = (".txt", ".csv", ".tsv", ".1d", ".mat", ".npy")
# These folders and files are often kept beside scans, but hold none.
IGNORED_FOLDERS = re.compile(
    r".*FunImg.*Covs|RealignParameter|sourcedata|code|logs|__MACOSX|lost\+found"
)
IGNORED_STEMS = re.compile(
    r"(readme|licen[cs]e|changes|participants|demograph|ROI_OrderKey|ROI_CenterOfMass).*"
    r"|(.*_)?(labels?|scans|sessions|dseg|events|motion(_mask)?|outliers|design|confounds|TRInfo)"
    rf"|(.*_)?phenotyp.*|.*desc-confounds.*|{halfpipe.COVARIANCE_STEM}",
    re.I,
)
BIDS_SERIES_STEM = re.compile(r"sub-.*_timeseries")
NETWORK_STEM = re.compile(
    r"ROICorrelation_.*|.*_(relmat|conmat|connectome)|.*\.(?i:pconn)"
    rf"|{halfpipe.NETWORK_STEM}|{cpac.NETWORK_STEM}"
)
# What pipelines put before or after the ID in a file's name.
AFFIXES = re.compile(
    r"^(ROISignals|ROICorrelation(_FisherZ)?)_"
    r"|_(rois_[A-Za-z0-9]+|timeseries|relmat|conmat|(?<=-correlation_)matrix|correlations)$"
)
ATLAS_SUFFIX = re.compile(r"(?:_rois|^timeseries)_([A-Za-z0-9]+)$")  # ABIDE and CNI name it so.
SIDECARS = re.compile(r"_(timeseries|bold)\.json$")
COMPANIONS = (SIDECARS, xcp_d.OUTLIERS, xcp_d.MOTION, cpac.DISPLACEMENT, cpac.PARAMETERS, abcd.MASK)
NO_TASK = "unknown"  # Our own output has this where BIDS requires a task and there is none.

GRID_ENTITIES = ("space", "res", "den")
ACQUISITION_ENTITIES = (*WITHIN_TASK_ENTITIES, "cohort", *GRID_ENTITIES)
PROCESSING_ENTITIES = ("atlas", "seg", "scale", "stat", "meas", "desc", "feature", "reg")
# In a derivative's name, any entity but these is taken to say how the data were processed.
PERSON_ENTITIES = ("sub", "ses", "task", "site", "group", "dx", "cond", "condition", "visit")


def find_tables(root: Path, ignore: Collection[Path]) -> list[Path]:
    """Every file below `root` that may be a scan. Our own output within it is skipped."""
    ignored_paths = {os.path.realpath(path) for path in ignore}
    ignored_names = {path.name for path in ignore}
    visited = set()  # A link may lead back to a folder above it.

    def should_enter(folder: Path) -> bool:
        real_path = os.path.realpath(folder)
        if real_path in visited or real_path in ignored_paths:
            return False
        return not IGNORED_FOLDERS.fullmatch(folder.name) and not is_our_output(folder)

    def is_ignored(file: Path) -> bool:
        # The name is compared first, because resolving every path would be slow.
        return file.name in ignored_names and os.path.realpath(file) in ignored_paths

    def walk(folder: Path) -> Iterator[Path]:
        visited.add(os.path.realpath(folder))
        for name, entry in contents(folder).items():
            path = folder / name
            if entry.is_dir():
                if should_enter(path):
                    yield from walk(path)
            elif _may_be_scan(path) and not is_ignored(path):
                yield path

    return list(walk(root))


def _may_be_scan(path: Path) -> bool:
    is_cifti = cifti.ENDING.search(path.name) or cifti.is_network(path)
    readable = path.suffix.lower() in EXTENSIONS or is_cifti or denoised.is_image(path)
    return bool(readable) and not IGNORED_STEMS.fullmatch(path.stem)


def pipeline_of(file_name: str) -> str | None:
    for pipeline, signature in PIPELINE_SIGNATURES.items():
        if signature.search(file_name):
            return pipeline
    return None


def list_scans(root: Path, files: Sequence[Path], atlas: str | None) -> Listing:
    images = list(filter(denoised.is_image, files))
    files = [path for path in files if not denoised.is_image(path)]
    if images and _images_serve_better(images, files, atlas):
        return _list_images(root, images, files)
    tables = [path for path in files if not cifti.ENDING.search(path.name)]
    cifti_files = cifti.choose_series(abcd.without_raw_runs(files), atlas)
    if cifti_files and (cifti.is_dense_atlas(atlas) or not _extracted_from(cifti_files, tables)):
        return make_listing(root, "timeseries", cifti_files, candidates=cifti_files)
    candidates = [path for path in tables if not NETWORK_STEM.fullmatch(path.stem)]
    bids_series = [path for path in candidates if BIDS_SERIES_STEM.fullmatch(path.stem)]
    networks = set(tables).difference(candidates)
    if not bids_series and any(pipeline_of(path.name) for path in networks):
        # A known pipeline saved only networks, so the other tables beside them are not series.
        return Listing("timeseries")
    cifti_networks = list(filter(cifti.is_network, networks))
    if cifti_networks and not _extracted_from(cifti_networks, candidates):
        return Listing("timeseries")
    series = bids_series or athena.choose_series(candidates) or candidates
    return make_listing(root, "timeseries", series, candidates)


def _images_serve_better(images: Sequence[Path], others: Sequence[Path], atlas: str | None) -> bool:
    """Denoised images are read if they are alone, or if --atlas is none of the tables' atlases."""
    tables = [path for path in others if is_derivative(path) or cifti.ENDING.search(path.name)]
    if not tables:
        return True
    if not atlas or cifti.is_dense_atlas(atlas):
        return False
    names = [parse_entities(path.name) for path in tables]
    carried = {bids_label(name.get("atlas") or name.get("seg", "")).lower() for name in names}
    typed = bids_label(atlas.removeprefix("seg-"), "atlas").lower()
    # Where the tables name no atlas, --atlas may be saying which they have.
    if not any(carried) or {typed, typed.rstrip("0123456789")} & carried:
        return False
    return any(denoised.is_in_mni_space(path) and path.exists() for path in images)


def _list_images(root: Path, images: Sequence[Path], others: Sequence[Path]) -> Listing:
    usable = denoised.in_mni_space(root, images)
    listing = make_listing(root, "timeseries", usable, candidates=usable)
    listing.notices += denoised.notices(images)
    if any(map(is_derivative, others)):
        listing.notices.append(
            "No table here carries the name of --atlas, so the denoised images are read."
        )
    if pipeline := generated_by(root):
        listing.about["pipeline"] = pipeline
    listing.about["data"] = denoised.ABOUT
    return listing


def _extracted_from(cifti_files: Sequence[Path], tables: Sequence[Path]) -> bool:
    """Whether any table holds the CIFTI files' series, and not just motion and the like."""
    stems = set(map(cifti.stem, cifti_files))
    return any(BIDS_SERIES_STEM.fullmatch(path.stem) or path.stem in stems for path in tables)


def make_listing(
    root: Path, layout: str, files: Sequence[Path], candidates: Sequence[Path]
) -> Listing:
    """A listing of `files`, with a notice of other `candidates` whose participants it lacks."""
    listing = Listing(layout)
    if layout == "matrices":
        files = [path for path in files if not denoised.is_image(path)]
        # XCP-D saves each CIFTI network as text too.
        files = [path for path in files if not cifti.is_network(path)] or files
    matlab_stems = {path.with_suffix("") for path in files if path.suffix == ".mat"}
    for path in files:
        is_text_copy = path.suffix == ".txt" and path.with_suffix("") in matlab_stems
        if not is_text_copy:
            listing.scans.append(_scan_from_name(root, path, layout))
    folders = {path.parent for path in files}
    people = {scan.participant for scan in listing.scans}
    skipped = [
        path.name
        for path in sorted(set(candidates) - set(files))
        if path.parent in folders and _scan_from_name(root, path, layout).participant not in people
    ]
    if skipped:
        listing.notices.append(
            "These files were not read, because they are not named like the others: "
            f"{listed(skipped)}."
        )
    pipeline = pipeline_of(files[0].name) if files else None
    if pipeline and not is_our_output(root):
        listing.about["pipeline"] = generated_by(root) or pipeline
    return listing


def is_derivative(path: Path) -> bool:
    has_suffix = AFFIXES.search(cifti.stem(path)) or cifti.is_network(path)
    return path.name.startswith("sub-") and bool(has_suffix or denoised.is_image(path))


def _scan_from_name(root: Path, path: Path, layout: str) -> Scan:
    scan_id, entities = _parse_name(root, path)
    kept_keys = {*ACQUISITION_ENTITIES, *PROCESSING_ENTITIES}
    if is_derivative(path):
        kept_keys.update(key for key in entities if key not in PERSON_ENTITIES)
    task = entities.get("task", NO_TASK)
    kind: Literal["series", "matrix"] = "matrix" if layout == "matrices" else "series"
    stage = stage_of(path.parent)
    companions: tuple[Path, ...] = ()
    if path.name.startswith("ROI"):
        companions = dparsf_key.key_beside(path, AFFIXES.sub("", path.stem))
    scan = Scan(
        path,
        kind,
        participant=bids_label(entities.get("sub", scan_id)),
        session=bids_label(entities["ses"]) if "ses" in entities else None,
        task=None if task == NO_TASK else bids_label(task),
        entities=tuple((key, bids_label(entities[key])) for key in entities if key in kept_keys),
        companions=companions,
        done=stage.steps_done if stage and kind == "series" else STEPS,
        layout=layout,
        name=scan_id,
    )
    if denoised.is_image(path) and denoised.is_in_mni_space(path):
        return replace(scan, kind="image", mask=denoised.brain_mask(path))
    return replace(scan, kind="image") if scan.is_dense else scan


def _parse_name(root: Path, path: Path) -> tuple[str, dict[str, str]]:
    """The ID as the file or its folder spells it, and the entities that they give."""
    if match := athena.SIGNATURE.match(path.name):
        return match["sub"], match.groupdict()
    stem = denoised.ENDING.sub("", path.name) if denoised.is_image(path) else cifti.stem(path)
    name = AFFIXES.sub("", stem)
    if name.startswith("sub-"):
        if path.suffix == ".nii":
            name = re.sub(r"_(bold|timeseries)(?=_|$)", "", name)  # ABCD-BIDS has them midway.
        entities = parse_entities(name.replace(".", ""))
        # A word that is no entity belongs to the ID, as in sub-01_EC.
        only_entities = all("-" in part for part in name.split("_"))
        scan_id = entities.get("sub", name) if only_entities else name
        return scan_id, entities
    folders = [part.partition("-") for part in path.parts[len(root.parts) : -1]]
    from_folders = {key: value for key, _, value in folders if key in ("sub", "ses") and value}
    entities = (parse_entities(name) | from_folders) if "sub" in from_folders else {}
    if match := ATLAS_SUFFIX.search(path.stem):
        entities["atlas"] = match[1]
    return entities.get("sub", name), entities


def with_companions(scans: Sequence[Scan]) -> list[Scan]:
    """Each table with its sidecars, and the files that give its run's motion and censoring."""
    finder = CompanionFinder(COMPANIONS)
    completed = []
    for scan in scans:
        files = [*sidecar(scan.file), *scan.companions]
        if scan.path.name.startswith("sub-"):
            files += filter(_is_wanted, finder.companions_of(scan.path))
            files += giga_connectome.personal_atlas(scan.path)
            files += halfpipe.fmriprep_confounds(scan.path)
            files += abcd.motion_files(scan.path)
        completed.append(replace(scan, companions=tuple(dict.fromkeys(files))))
    return completed


def _is_wanted(companion: Path) -> bool:
    if cpac.PARAMETERS.search(companion.name):
        return companion.exists()  # Only --max-motion needs it, so DataLad need not have it.
    return not cpac.SUMMARY.search(companion.name)
