"""A folder of tables, one for each run: which files they are, and whose by their names."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from bids_app.errors import UsageError
from bids_app.inputs.found import Listing, contents, generated_by, is_our_output, sidecar
from bids_app.inputs.layouts import (
    athena,
    cifti,
    cpac,
    dparsf_key,
    giga_connectome,
    halfpipe,
    xcp_d,
)
from bids_app.inputs.layouts.derivatives import RUN, Neighbours
from bids_app.inputs.layouts.dparsf import stage_of
from bids_app.inputs.names import entities, label, listed
from bids_app.records.scan import STEPS, Scan

PIPELINES = {
    "XCP-D": xcp_d.SIGN,
    "giga_connectome": giga_connectome.SIGN,
    "HALFpipe": halfpipe.SIGN,
    "C-PAC": cpac.SIGN,
    "Athena": athena.SIGN,
}
EXTENSIONS = (".txt", ".csv", ".tsv", ".1d", ".mat", ".npy")
OTHER_FOLDERS = re.compile(
    r".*FunImg.*Covs|RealignParameter|sourcedata|code|logs|__MACOSX|lost\+found"
)
# What is kept beside scans, and is none.
OTHER_FILES = re.compile(
    r"(readme|licen[cs]e|changes|participants|demograph|ROI_OrderKey|ROI_CenterOfMass).*"
    r"|(.*_)?(labels?|scans|sessions|dseg|events|motion|outliers|design|confounds|TRInfo)"
    rf"|(.*_)?phenotyp.*|.*desc-confounds.*|{halfpipe.OTHER}",
    re.I,
)
BIDS_SERIES = re.compile(r"sub-.*_timeseries")
NETWORK = re.compile(
    rf"ROICorrelation_.*|.*_(relmat|conmat|connectome)|{halfpipe.NETWORK}|{cpac.NETWORK}"
)
AFFIXES = re.compile(
    r"^(ROISignals|ROICorrelation(_FisherZ)?)_"
    r"|_(rois_[A-Za-z0-9]+|timeseries|relmat|conmat|(?<=-correlation_)matrix|correlations)$"
)
ATLAS = re.compile(r"(?:_rois|^timeseries)_([A-Za-z0-9]+)$")  # as ABIDE and CNI name it
SIDECARS = re.compile(r"_(timeseries|bold)\.json$")
NO_TASK = "unknown"  # in our own names, where BIDS asks for a task
GRID = ("space", "res", "den")
ACQUISITION = (*RUN[3:], "cohort", *GRID)
PROCESSING = ("atlas", "seg", "scale", "stat", "meas", "desc", "feature", "reg")
# In a derivative's name, every other entity is taken to say how the data were processed.
OF_THE_PERSON = ("sub", "ses", "task", "site", "group", "dx", "cond", "condition", "visit")


def find_tables(root: Path, ignore: Collection[Path]) -> list[Path]:
    """Every table below `root` that may be a scan. Our own nested output is passed over."""
    skipped = {os.path.realpath(path) for path in ignore}
    skipped_names = {path.name for path in ignore}
    seen = set()

    def walk(folder: Path) -> Iterator[Path]:
        seen.add(os.path.realpath(folder))  # a link may lead back up
        for name, entry in contents(folder).items():
            path = folder / name
            if entry.is_dir():
                real = os.path.realpath(path)
                if not (real in seen or real in skipped or OTHER_FOLDERS.fullmatch(name)):
                    yield from () if is_our_output(path) else walk(path)
            elif (
                (path.suffix.lower() in EXTENSIONS or cifti.ENDING.search(name))
                and not OTHER_FILES.fullmatch(path.stem)
                and not (name in skipped_names and os.path.realpath(path) in skipped)
            ):
                yield path

    return list(walk(root))


def pipeline_of(name: str) -> str | None:
    return next((pipeline for pipeline, sign in PIPELINES.items() if sign.search(name)), None)


def list_scans(root: Path, files: Sequence[Path], atlas: str | None) -> Listing:
    tables = [path for path in files if not cifti.ENDING.search(path.name)]
    if surfaces := cifti.series(files, atlas):
        # Tables that were made of them are preferred. Others beside them hold motion and the like.
        stems = set(map(cifti.stem, surfaces))
        made = any(BIDS_SERIES.fullmatch(path.stem) or path.stem in stems for path in tables)
        if cifti.is_dense_atlas(atlas) or not made:
            return describe(root, Listing("timeseries"), surfaces, surfaces)
    series = [path for path in tables if not NETWORK.fullmatch(path.stem)]
    derivatives = [path for path in series if BIDS_SERIES.fullmatch(path.stem)]
    if not derivatives and any(pipeline_of(p.name) for p in set(tables).difference(series)):
        series = []  # only what such a pipeline keeps beside its networks
    return describe(
        root, Listing("timeseries"), derivatives or athena.series(series) or series, series
    )


def describe(
    root: Path, listing: Listing, files: Sequence[Path], candidates: Sequence[Path]
) -> Listing:
    """Fill the listing with `files`, and tell of the `candidates` that they were preferred to."""
    matlab = {path.with_suffix("") for path in files if path.suffix == ".mat"}
    for path in files:
        if path.suffix != ".txt" or path.with_suffix("") not in matlab:  # else the same data twice
            listing.scans.append(_scan(root, path, listing.layout))
    folders, people = {path.parent for path in files}, {s.participant for s in listing.scans}
    passed = [
        path.name
        for path in sorted(set(candidates) - set(files))
        if path.parent in folders and _scan(root, path, "").participant not in people
    ]
    if passed:
        listing.notices.append(f"Not read, as their names are of another kind: {listed(passed)}.")
    if files and not is_our_output(root) and (pipeline := pipeline_of(files[0].name)):
        listing.about["pipeline"] = generated_by(root) or pipeline
    return listing


def _is_derivative(path: Path) -> bool:
    return path.name.startswith("sub-") and AFFIXES.search(cifti.stem(path)) is not None


def _scan(root: Path, path: Path, layout: str) -> Scan:
    name = AFFIXES.sub("", cifti.stem(path))
    known: tuple[str, ...] = (*ACQUISITION, *PROCESSING)
    if match := athena.SIGN.match(path.name):
        pairs, name = match.groupdict(), match["sub"]
    elif name.startswith("sub-"):
        pairs = entities(name.replace(".", ""))
        if _is_derivative(path):
            known += tuple(key for key in pairs if key not in OF_THE_PERSON)
        if all("-" in part for part in name.split("_")):  # else other words belong to it: sub-01_EC
            name = pairs.get("sub", name)
    else:
        folders = [part.partition("-") for part in path.parts[len(root.parts) : -1]]
        pairs = {key: value for key, _, value in folders if key in ("sub", "ses") and value}
        pairs = entities(name) | pairs if "sub" in pairs else {}
        name = pairs.get("sub", name)
        if match := ATLAS.search(path.stem):
            pairs["atlas"] = match[1]
    kind: Literal["series", "matrix"] = "matrix" if layout == "matrices" else "series"
    stage = stage_of(path.parent)
    key = (
        dparsf_key.beside(path, AFFIXES.sub("", path.stem)) if path.name.startswith("ROI") else None
    )
    scan = Scan(
        path,
        kind,
        label(pairs.get("sub", name)),
        label(pairs["ses"]) if "ses" in pairs else None,
        None if (task := pairs.get("task", NO_TASK)) == NO_TASK else label(task),
        tuple((k, label(v)) for k, v in pairs.items() if k in known),
        companions=(key,) if key else (),
        done=stage.done if stage and kind == "series" else STEPS,
        layout=layout,
        name=name,
    )
    return replace(scan, kind="image") if scan.is_dense else scan


def one_version(root: Path, scans: Sequence[Scan], atlas: str | None) -> list[Scan]:
    """Each run once: under one atlas and denoising, and not again within a file of joined runs."""
    processing = list(
        dict.fromkeys(k for s in scans for k, _ in s.entities if k not in ACQUISITION)
    )
    spellings = (atlas.lower(), atlas.lower().rstrip("0123456789")) if atlas else ()  # aal: AAL116
    for key in (*processing, *GRID):
        named = (s for s in scans if key in dict(s.entities) or _is_derivative(s.path))
        values = sorted({dict(scan.entities).get(key, "") for scan in named})
        meant = [value for value in values if value and value.lower() in spellings]
        if len(values) > 1 and key in ("atlas", "seg") and len(meant) == 1:
            scans = [scan for scan in scans if (key, meant[0]) in scan.entities]
        elif len(values) > 1:
            found = listed((value or "(none)" for value in values), 20)
            raise UsageError(
                f"The tables in {root} differ in `{key}`: {found}. "
                "Choose one with --bids-filter-file and a file that holds "
                f'{{"bold": {{"{key}": "{values[-1]}"}}}}.'
            )
    by_xcp_d = generated_by(root).lower().startswith("xcp")
    if by_xcp_d or any(xcp_d.SIGN.search(scan.path.name) for scan in scans):
        scans = xcp_d.without_joined_runs(scans)
    return [
        replace(scan, entities=tuple(pair for pair in scan.entities if pair[0] in ACQUISITION))
        for scan in scans
    ]


def with_companions(scans: Sequence[Scan]) -> list[Scan]:
    """Each table with its sidecars, and its run's motion and outliers."""
    neighbours = Neighbours([SIDECARS, xcp_d.OUTLIERS, xcp_d.MOTION, cpac.MOTION])
    found = []
    for scan in scans:
        files = [*sidecar(scan.path), *scan.companions]
        if scan.path.name.startswith("sub-"):
            files += [*neighbours.of(scan.path), *giga_connectome.own_atlas(scan.path)]
        found.append(replace(scan, companions=tuple(dict.fromkeys(files))))
    return found
