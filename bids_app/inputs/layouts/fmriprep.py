"""fMRIPrep's layout: one image for each run, with its own mask, sidecars and confounds.

Only the folders of the requested participants are listed, and none of their files is opened.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bids_app.errors import NothingSelected, UsageError, listed
from bids_app.inputs.found import Listing, contents, generated_by, subfolders
from bids_app.inputs.names import parse_entities
from bids_app.inputs.options import Selection
from bids_app.inputs.selection import pick_participants, select
from bids_app.records.grid import is_adult_mni
from bids_app.records.scan import Scan

# In these three, the last alternative is the name that fMRIPrep used before version 1.2.
VOLUME_BOLD = re.compile(r"(_desc-preproc_bold|_bold_space-[^_]+_preproc)\.nii(\.gz)?$")
MASK = re.compile(r"(_desc-brain_mask|_bold_space-[^_]+_brainmask)\.nii(\.gz)?$")
CONFOUNDS = re.compile(r"(_desc-confounds_(timeseries|regressors)|_bold_confounds)\.tsv$")

CIFTI_BOLD = re.compile(r"_bold\.dtseries\.nii$")
SURFACE_BOLD = re.compile(r"_bold.*\.(func\.gii|dtseries\.nii)$")
# The entities in which the files of one run differ.
VERSION_ENTITIES = ("space", "cohort", "res", "den", "hemi", "desc")
CIFTI_SPACE = "fsLR"
NATIVE_SPACE = "native"
PREFERRED_SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym")
UNUSABLE_SPACES = re.compile(
    r"native|t1w|t2w|anat|func|run|boldref|sbref|individual|fs(?!LR$).*", re.I
)

Entities = tuple[tuple[str, str], ...]


def func_folders(person: Path) -> list[Path]:
    return [folder / "func" for folder in (person, *subfolders(person, "ses-"))]


def requested_folder_names(selection: Selection) -> set[str]:
    return {f"sub-{text.removeprefix('sub-')}" for text in selection.participants}


def recognises(root: Path, selection: Selection) -> bool:
    """Whether fMRIPrep wrote this folder, judged by the first file that settles it."""
    requested = requested_folder_names(selection)
    people = sorted(subfolders(root, "sub-"), key=lambda person: person.name not in requested)
    folders = (folder for person in people for folder in func_folders(person))
    has_other_outputs = False
    for folder in folders:
        for name in contents(folder):
            if VOLUME_BOLD.search(name):
                return True
            if CIFTI_BOLD.search(name) and "fmriprep" in generated_by(root).lower():
                return True
            if CONFOUNDS.search(name) or "_boldref." in name:
                has_other_outputs = True
            elif name.endswith(("_timeseries.tsv", "_relmat.tsv")):
                return False
    return has_other_outputs


def list_scans(root: Path, selection: Selection) -> tuple[Listing, list[Scan]]:
    """The selected runs, and a placeholder scan for every participant's folder."""
    people = {folder.name.removeprefix("sub-"): folder for folder in subfolders(root, "sub-")}
    picked = sorted(pick_participants(selection.participants, {name: name for name in people}))
    files = [
        scan
        for participant in picked
        for folder in func_folders(people[participant])
        for scan in _run_files(root, folder, participant)
    ]
    if not files:
        for_whom = f" for {listed(picked)}" if selection.participants else ""
        raise NothingSelected(
            f"{root} holds no preprocessed BOLD image{for_whom}. Spaces found: none. "
            "Run fMRIPrep with --output-spaces MNI152NLin2009cAsym and --level full."
        )
    # The space is chosen last, so that a run that lacks it is reported and not silently dropped.
    runs = _group_by_run(select(files, replace(selection, space=None)))
    listing = Listing("fmriprep")
    if selection.space:
        wanted = _requested_space(root, runs, selection.space, listing.notices)
    else:
        wanted = {"space": _default_space(root, runs, listing.notices)}
    listing.about = {"space": wanted["space"], "pipeline": generated_by(root) or "fMRIPrep"}
    for run_files in runs:
        scan, fault = _choose_image(run_files, wanted)
        listing.scans.append(scan)
        if fault:
            listing.faults[scan.path] = fault
    placeholders = [Scan(folder, "image", name, name=name) for name, folder in people.items()]
    return listing, placeholders


def _group_by_run(files: Sequence[Scan]) -> list[list[Scan]]:
    runs: dict[tuple[object, ...], list[Scan]] = {}
    for scan in files:
        run_entities = _without(scan.entities, *VERSION_ENTITIES, "echo", "part")
        runs.setdefault((scan.participant, scan.session, scan.task, run_entities), []).append(scan)
    return list(runs.values())


def _without(entities: Entities, *keys: str) -> Entities:
    return tuple(pair for pair in entities if pair[0] not in keys)


def _run_files(root: Path, folder: Path, participant: str) -> Iterator[Scan]:
    """A scan for every file that shows a run to exist: its images in any space, its confounds."""
    files = {
        name: _without(tuple(parse_entities(name).items()), "desc")
        for name in contents(folder)
        if name.startswith(f"sub-{participant}_")
    }
    masks = {files[name]: folder / name for name in files if MASK.search(name)}
    # If a run has several tables of confounds, the first in name order is used.
    tables = {files[name]: folder / name for name in reversed(files) if CONFOUNDS.search(name)}
    for name, entities in files.items():
        is_bold = VOLUME_BOLD.search(name) or CIFTI_BOLD.search(name)
        if not (is_bold or SURFACE_BOLD.search(name) or CONFOUNDS.search(name)):
            continue
        values = dict(entities)
        if values.get("part", "mag") != "mag":
            continue
        mask = None
        companions = []
        if is_bold:
            mask = _file_of_run(entities, masks)
            companions += _sidecars(root, folder, name, values, files)
            companions += _confounds_files(entities, tables, files)
        yield Scan(
            folder / name,
            "image",
            participant,
            session=values.get("ses"),
            task=values.get("task"),
            entities=_without(entities, "sub", "ses", "task"),
            mask=mask,
            companions=tuple(companions),
            layout="fmriprep",
            name=participant,
        )


def _file_of_run(entities: Entities, files: dict[Entities, Path]) -> Path | None:
    """The file with exactly these entities. Echoes and parts may share one."""
    keys = (entities, _without(entities, "echo"), _without(entities, "echo", "part"))
    return next((files[key] for key in keys if key in files), None)


def _confounds_files(
    entities: Entities, tables: dict[Entities, Path], names_in_folder: Collection[str]
) -> list[Path]:
    table = _file_of_run(_without(entities, *VERSION_ENTITIES), tables)
    if table is None:
        return []
    if f"{table.stem}.json" in names_in_folder:
        return [table, table.with_suffix(".json")]
    return [table]


def _sidecars(
    root: Path,
    folder: Path,
    image_name: str,
    entities: dict[str, str],
    names_in_folder: Collection[str],
) -> list[Path]:
    """An image's own sidecar, or else those that it inherits, the nearest first."""
    sidecar_name = image_name.partition(".")[0] + ".json"
    if sidecar_name in names_in_folder:
        return [folder / sidecar_name]
    depth = len(folder.relative_to(root).parts)
    return [
        level / name
        for level in (folder, *folder.parents[:depth])
        for name, sidecar_entities in _bold_sidecars(level, level.stat().st_mtime_ns)
        if sidecar_entities.items() <= entities.items()
    ]


@lru_cache(maxsize=8)
def _bold_sidecars(folder: Path, modified: int) -> list[tuple[str, dict[str, str]]]:
    """The names and entities of a folder's BOLD sidecars, the most specific first.

    Every run asks for the top folder, which is large, so it is cached until `modified` changes.
    """
    names = [name for name in contents(folder) if name.endswith("_bold.json")]
    sidecars = [(name, parse_entities(name.replace("_desc-preproc", ""))) for name in names]
    return sorted(sidecars, key=lambda sidecar: -len(sidecar[1]))


def _space_of(scan: Scan) -> str:
    return dict(scan.entities).get("space", NATIVE_SPACE)


def _describe_spaces(scans: Sequence[Scan]) -> str:
    """The images' spaces, spelt as --space takes them."""
    spaces = set()
    for scan in scans:
        if CONFOUNDS.search(scan.path.name):
            continue
        details = [f"{key}-{value}" for key, value in scan.entities if key in ("cohort", "res")]
        space = ":".join([_space_of(scan), *details])
        spaces.add(space if VOLUME_BOLD.search(scan.path.name) else f"{space} (surface)")
    return ", ".join(sorted(spaces)) or "none"


def _is_image_in(scan: Scan, wanted: dict[str, str]) -> bool:
    """Whether this is a readable image with the wanted entities. Case and zeros are ignored."""
    entities = {key: value.lower().lstrip("0") for key, value in scan.entities}
    readable = CIFTI_BOLD if entities.get("space") == CIFTI_SPACE.lower() else VOLUME_BOLD
    if not readable.search(scan.path.name):
        return False
    return all(entities.get(key) == value.lower().lstrip("0") for key, value in wanted.items())


def _requested_space(
    root: Path, runs: list[list[Scan]], requested: str, notices: list[str]
) -> dict[str, str]:
    """The entities that a value of --space, such as `MNI152NLin6Asym:res-2`, stands for."""
    scans = [scan for run in runs for scan in run]
    wanted = parse_entities("space-" + requested.removeprefix("space-").replace(":", "_"))
    space = wanted.get("space", NATIVE_SPACE)
    if UNUSABLE_SPACES.fullmatch(space):
        raise UsageError(
            f"--space {requested}: an atlas needs volumes in a template's space, or CIFTI series. "
            f"Spaces found: {_describe_spaces(scans)}.",
            option="space",
        )
    if not any(_is_image_in(scan, wanted) for scan in scans):
        raise NothingSelected(
            f"No image in {root} is in --space {requested}. "
            f"Spaces found: {_describe_spaces(scans)}.",
            option="space",
        )
    if not is_adult_mni(space) and space.lower() != CIFTI_SPACE.lower():
        notices.append(f"{space} is not adult MNI space, which the built-in atlases are in.")
    return wanted


def _default_space(root: Path, runs: list[list[Scan]], notices: list[str]) -> str:
    """The adult MNI space that the most runs have, or else CIFTI's."""
    run_counts: Counter[str] = Counter()
    for run in runs:
        spaces = {_space_of(scan) for scan in run if VOLUME_BOLD.search(scan.path.name)}
        run_counts.update(filter(is_adult_mni, spaces))
    if not run_counts:
        scans = [scan for run in runs for scan in run]
        if any(_is_image_in(scan, {"space": CIFTI_SPACE}) for scan in scans):
            return CIFTI_SPACE
        raise NothingSelected(
            f"{root} holds no BOLD volume in adult MNI space. Spaces found: "
            f"{_describe_spaces(scans)}. Run fMRIPrep with --output-spaces MNI152NLin2009cAsym, "
            "or name another template with --space and give an --atlas in that space.",
            option="space",
        )
    available = sorted(run_counts)
    space = max([*PREFERRED_SPACES, *available], key=lambda space: run_counts[space])
    if len(available) > 1:
        notices.append(f"Using space {space}. Use --space to choose from {', '.join(available)}.")
    return space


def _choose_image(run_files: list[Scan], wanted: dict[str, str]) -> tuple[Scan, str | None]:
    """The image to read for one run. If none will do, any of its files and the reason."""
    images = [scan for scan in run_files if _is_image_in(scan, wanted)]
    if not images:
        fault = (
            f"This run has no image in space {':'.join(wanted.values())}. "
            f"Spaces found: {_describe_spaces(run_files)}."
        )
        return replace(run_files[0], mask=None, companions=()), fault
    combined = [scan for scan in images if "echo" not in dict(scan.entities)]
    if not combined and len({dict(scan.entities)["echo"] for scan in images}) > 1:
        return images[0], "This run's echoes were not combined. Choose one with --bids-filter-file."
    return min(combined or images, key=_resolution_rank), None


def _resolution_rank(scan: Scan) -> tuple[bool, bool, str]:
    """Sorts the usual grids first: 91k grayordinates, and `res-2`."""
    entities = dict(scan.entities)
    resolution = entities.get("res", "")
    return entities.get("den") != "91k", resolution.lstrip("0") != "2", resolution
