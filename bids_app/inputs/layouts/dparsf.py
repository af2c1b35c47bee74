"""DPARSF's working folder: which stage to read, and each person's files in it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bids_app.errors import InvalidDataset, UsageError, unknown
from bids_app.inputs.found import Listing, contents, present, subfolders
from bids_app.inputs.layouts import dpabisurf, dparsf_key
from bids_app.inputs.names import bids_label
from bids_app.records.scan import Scan, Step

# A stage's folder, such as S2_FunImgARW. The session may come before or after `ROISignals_`.
STAGE_FOLDER = re.compile(
    r"(?:S(?P<session>\d+)_)?(?P<series>ROISignals_)?(?:S(?P<inner_session>\d+)_)?"
    rf"(?P<base>FunImg|{dpabisurf.STAGE_BASE})(?P<letters>(?:global|sym|[A-Z])*)"
)
RESULTS_FOLDER = re.compile(r"(?:S(?P<session>\d+)_)?Results")
SERIES_FILE = re.compile(r"ROISignals_(?P<id>.+)\.(?:mat|txt)")
MEAN_IMAGE = re.compile(r"s?w?mean")
STEP_LETTERS: dict[str, Step] = {"D": "detrend", "C": "regress", "F": "filter"}
# Tissue masks in MNI space: the person's own, DPARSF's standard ones, or SPM's probability maps.
TISSUE_MASKS = {
    "white_matter": re.compile(
        r"(MNIFunSpace_ThrdMask_.+_WM|AllResampled_WhiteMask.+|wc2.+)\.nii(\.gz)?"
    ),
    "csf": re.compile(r"(MNIFunSpace_ThrdMask_.+_CSF|AllResampled_CsfMask.+|wc3.+)\.nii(\.gz)?"),
    "global_signal": re.compile(r"AllResampled_BrainMask.+\.nii(\.gz)?"),
}


@dataclass(frozen=True)
class Stage:
    """One session's folder of series or images. DPARSF adds a letter to its name for each step."""

    folder: Path
    kind: Literal["image", "series"]
    base: str  # `FunImg`, or DPABISurf's equivalent.
    letters: str
    session: int

    @property
    def name(self) -> str:
        """The name that --stage takes, which is the same for every session."""
        name = self.base + self.letters
        return f"ROISignals_{name}" if self.kind == "series" else name

    @property
    def steps_done(self) -> frozenset[Step]:
        return frozenset(step for letter, step in STEP_LETTERS.items() if letter in self.letters)

    @property
    def is_regressed(self) -> bool:
        return "C" in self.letters

    @property
    def is_scrubbed(self) -> bool:
        return "B" in self.letters

    @property
    def is_symmetric(self) -> bool:
        """Whether it was warped to a symmetric template, which no atlas fits."""
        return "sym" in self.letters

    @property
    def in_mni_space(self) -> bool:
        return "W" in self.letters and not self.is_symmetric

    @property
    def session_prefix(self) -> str:
        return f"S{self.session}_" if self.session > 1 else ""

    @property
    def working_folder(self) -> Path:
        parent = self.folder.parent
        return parent.parent if RESULTS_FOLDER.fullmatch(parent.name) else parent


def stage_of(folder: Path) -> Stage | None:
    match = STAGE_FOLDER.fullmatch(folder.name)
    if not match:
        return None
    session = match["session"] or match["inner_session"]
    results = RESULTS_FOLDER.fullmatch(folder.parent.name)
    if results and not session:
        session = results["session"]
    kind: Literal["image", "series"] = "series" if match["series"] else "image"
    return Stage(folder, kind, match["base"], match["letters"], int(session or 1))


def find_stages(root: Path) -> list[Stage]:
    """The stages with data. `root` is a working folder, its Results, or one stage's folder."""
    children = subfolders(root)
    folders = [root, *children]
    for child in children:
        if RESULTS_FOLDER.fullmatch(child.name):
            folders += subfolders(child)
    return [stage for stage in map(stage_of, folders) if stage and _has_data(stage)]


def _has_data(stage: Stage) -> bool:
    if stage.kind == "series":
        return any(map(SERIES_FILE.fullmatch, contents(stage.folder)))
    return bool(subfolders(stage.folder))


def list_scans(root: Path, requested_stage: str | None) -> Listing:
    stages = find_stages(root)
    if not stages:
        raise InvalidDataset(
            f"{root} holds no Results/ROISignals_FunImg* or FunImg* folder with data in it. "
            "Give DPARSF's working folder."
        )
    by_name = {stage.name: stage for stage in stages}
    if requested_stage:
        chosen = _named_stage(requested_stage, by_name)
    else:
        chosen = _furthest_stage(root, by_name)
    pipeline = "DPABISurf" if chosen.base == dpabisurf.STAGE_BASE else "DPARSF"
    listing = Listing(
        "dparsf",
        notices=_notices(pipeline, chosen, stages),
        about={"stage": chosen.name, "pipeline": pipeline},
    )
    has_sessions = any(stage.session > 1 for stage in stages)
    chosen_stages = [stage for stage in stages if stage.name == chosen.name]
    for stage in sorted(chosen_stages, key=lambda stage: stage.session):
        standard_masks = _standard_masks(stage)
        if stage.kind == "series":
            files = _series_files(stage)
        else:
            files = _image_files(stage, listing.faults)
        for person, path in files.items():
            scan = Scan(
                path,
                stage.kind,
                participant=bids_label(person),
                session=str(stage.session) if has_sessions else None,
                companions=_companions(stage, path, person, standard_masks),
                done=stage.steps_done,
                layout="dparsf",
                name=person,
            )
            listing.scans.append(scan)
    return listing


def _notices(pipeline: str, chosen: Stage, stages: list[Stage]) -> list[str]:
    choice = f"Reading {pipeline}'s {chosen.name}."
    if other_names := {stage.name for stage in stages} - {chosen.name}:
        choice += f" Use --stage to read another: {', '.join(sorted(other_names))}."
    notices = [choice]
    if chosen.is_scrubbed:
        notices.append(
            f"{chosen.name} is scrubbed, so the motion files no longer describe its volumes and "
            "are not used. Use --motion-column to take mean FD from the labels table."
        )
    all_sessions = {stage.session for stage in stages}
    read_sessions = {stage.session for stage in stages if stage.name == chosen.name}
    for session in sorted(all_sessions - read_sessions):
        notices.append(f"Session {session} has no {chosen.name}, and is left out.")
    return notices


def _named_stage(requested: str, stages: dict[str, Stage]) -> Stage:
    """--stage may give a folder's path, its name, or only the end of its name."""
    by_lower_name = {name.lower(): stage for name, stage in stages.items()}
    text = re.sub(r"^s\d+_", "", Path(requested).name.lower())
    spellings = (
        text,
        f"roisignals_{text}",
        f"roisignals_funimg{text}",
        f"funimg{text}",
        f"roisignals_{dpabisurf.STAGE_BASE.lower()}{text.removeprefix('funsurf')}",
    )
    stage = next((by_lower_name[name] for name in spellings if name in by_lower_name), None)
    if stage is None:
        raise unknown("--stage", requested, sorted(stages))
    if stage.kind == "image" and not stage.in_mni_space:
        raise UsageError(
            f"--stage {requested}: an atlas does not fit these images. Choose a stage with "
            f"W (normalised to MNI space) and without sym. "
            f"Stages found: {', '.join(sorted(stages))}.",
            option="stage",
        )
    return stage


def _furthest_stage(root: Path, by_name: dict[str, Stage]) -> Stage:
    """The stage that no other usable one continues. Series are preferred to images."""
    stages = by_name.values()
    series = [stage for stage in stages if stage.kind == "series" and not stage.is_symmetric]
    images = [stage for stage in stages if stage.kind == "image" and stage.in_mni_space]
    usable = series or images
    if not usable:
        raise InvalidDataset(
            f"{root} holds no region series, and no images in MNI space (a stage with W and "
            f"without sym). Stages found: {', '.join(sorted(by_name))}. Run DPARSF's Normalize."
        )
    furthest = [
        stage
        for stage in usable
        if not any(other.letters.startswith(stage.letters) for other in usable if other != stage)
    ]
    if len(furthest) > 1:
        raise UsageError(
            f"{root} holds the results of several DPARSF pipelines. Choose one with --stage: "
            f"{', '.join(sorted(stage.name for stage in furthest))}.",
            option="stage",
        )
    return furthest[0]


def _series_files(stage: Stage) -> dict[str, Path]:
    """Each person's table, by DPARSF's ID."""
    files: dict[str, Path] = {}
    # In name order the .mat comes before its .txt copy. It is the faster one to read.
    for name in contents(stage.folder):
        if match := SERIES_FILE.fullmatch(name):
            files.setdefault(match["id"], stage.folder / name)
    return dict(sorted(files.items()))


def _image_files(stage: Stage, faults: dict[Path, str]) -> dict[str, Path]:
    """Each person's image, by DPARSF's ID. Without exactly one, their folder joins `faults`."""
    files = {}
    for folder in subfolders(stage.folder):
        images = _images_in(folder)
        if len(images) == 1:
            files[folder.name] = images[0]
        else:
            files[folder.name] = folder
            faults[folder] = (
                f"{folder} holds {len(images)} .nii images, but exactly one 4D image is needed. "
                "Remove any others, or join 3D volumes into one file."
            )
    return files


def _images_in(folder: Path) -> list[Path]:
    """The images other than mean images. An image and its gzipped copy count once."""
    images = {
        name.removesuffix(".gz"): folder / name
        for name in contents(folder)
        if name.endswith((".nii", ".nii.gz")) and not MEAN_IMAGE.match(name)
    }
    return list(images.values())


def _standard_masks(stage: Stage) -> list[Path]:
    if stage.is_regressed:
        return []
    folder = stage.working_folder / "Masks"
    return [folder / name for name in contents(folder) if name.startswith("AllResampled_")]


def _companions(
    stage: Stage, path: Path, person: str, standard_masks: list[Path]
) -> tuple[Path, ...]:
    files = [stage.working_folder / "TRInfo.tsv"]
    if stage.kind == "series":
        files += dparsf_key.key_beside(path, person)
    if not stage.is_scrubbed:
        files += _motion_files(stage, person)
        if stage.base == "FunImg" and not stage.is_regressed:
            files += _tissue_files(stage, person, standard_masks)
    return present(files)


def _motion_files(stage: Stage, person: str) -> list[Path]:
    folder = stage.working_folder / "RealignParameter" / person
    realignment = re.compile(rf"{stage.session_prefix}rp_.*\.txt")
    return [
        folder / f"{stage.session_prefix}FD_Power_{person}.txt",
        *(folder / name for name in contents(folder) if realignment.fullmatch(name)),
    ]


def _tissue_files(stage: Stage, person: str, standard_masks: list[Path]) -> list[Path]:
    """The tissue signals that DPARSF saved for this stage, or else the files to compute them from.

    Those are the masks. For series, the image that they were extracted from comes first.
    """
    image_stage = f"{stage.session_prefix}FunImg{stage.letters}"
    covariates = stage.working_folder / f"{image_stage}Covs"
    saved = [covariates / f"ROISignals_{person}.txt", covariates / f"ROI_OrderKey_{person}.tsv"]
    if all(map(os.path.lexists, saved)):
        return saved
    if not stage.in_mni_space:
        return []
    masks = _tissue_masks(stage.working_folder, person, standard_masks)
    if stage.kind == "image" or not masks:
        return masks
    images = _images_in(stage.working_folder / image_stage / person)
    return images + masks if len(images) == 1 else []


def _tissue_masks(working_folder: Path, person: str, standard_masks: list[Path]) -> list[Path]:
    """The best mask of each tissue that has one."""
    personal = working_folder / "Masks" / "SegmentationMasks"
    personal_masks = present(
        personal / f"MNIFunSpace_ThrdMask_{person}_{tissue}.nii" for tissue in ("WM", "CSF")
    )
    candidates = [*personal_masks, *standard_masks]
    for segmentation in ("T1ImgNewSegment", "T1ImgSegment"):
        folder = working_folder / segmentation / person
        candidates += [folder / name for name in contents(folder)]
    masks = []
    for pattern in TISSUE_MASKS.values():
        matching = [path for path in candidates if pattern.fullmatch(path.name)]
        masks += matching[:1]
    return masks
