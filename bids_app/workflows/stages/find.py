"""The first stage: which scans there are, whose they are, and which have their labels."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import cast

import pandas as pd

from bids_app.atlases.load import is_bare_name, load_atlas
from bids_app.errors import UsageError, counted
from bids_app.inputs.find import find_scans
from bids_app.inputs.found import Found
from bids_app.inputs.labels import read_folder_labels
from bids_app.labels.options import MATCHING_OPTIONS, LabelOptions
from bids_app.labels.read import LabelReader, Labels
from bids_app.outputs.results import frame_bytes
from bids_app.records.notice import log_notices
from bids_app.records.provenance import InputRecord, Provenance
from bids_app.records.scan import Scan
from bids_app.workflows.exclusions import LeftOut
from bids_app.workflows.settings import Source

log = logging.getLogger(__name__)

ABSENT = "Named in the labels, but not in the folder"


@dataclass(frozen=True, eq=False)
class Inventory:
    """The scans to read, before any is opened."""

    found: Found
    scans: tuple[Scan, ...]  # those that go on
    left_out: tuple[LeftOut, ...]
    about: Provenance
    labels: Labels | None = None  # the participant level reads none
    read_labels: LabelReader | None = None  # reads them again, with other options
    # Mean framewise displacement from the labels.
    stated_motion: dict[Scan, float] = field(default_factory=dict)  # replaces a scan's own
    spare_motion: dict[Scan, float] = field(default_factory=dict)  # for scans that have none
    # For each further atlas and denoising, as far as each has files of its own.
    others: tuple["Inventory", ...] = ()
    denoising: str | None = None  # the one that these files serve; None if they serve every one

    @cached_property
    def label_rows(self) -> dict[Scan, int]:
        return {scan: row for row, scan in enumerate(self.found.scans)}

    def listing(self) -> str:
        """The scans and their labels, as tab-separated text."""
        assert self.labels
        table = pd.concat([self.labels.table, self.labels.columns], axis="columns")
        if table["mean_fd"].isna().all():
            table = table.drop(columns="mean_fd")
        return frame_bytes(table.loc[:, ~table.columns.duplicated()]).decode().rstrip("\n")


def search(source: Source, options: LabelOptions) -> Found:
    atlas = next(iter(source.atlases), None)
    found = find_scans(
        source.root,
        source.selection,
        labels=options,
        ignore=source.ignore,
        atlas=atlas,
        n_regions=len(load_atlas(atlas).regions) if atlas and not is_bare_name(atlas) else None,
        denoising=next(iter(source.denoisings), None),
    )
    indexed = tuple(scan for scan in found.scans if scan.path in source.indexed)
    return replace(found, scans=indexed) if indexed else found


def find(source: Source, options: LabelOptions, *, need_target: bool = True) -> Inventory:
    """The scans and their labels."""
    return _for_each_denoising(source, partial(_labelled, options=options, need_target=need_target))


def find_unlabelled(source: Source, options: LabelOptions) -> Inventory:
    """The scans alone. The labels serve only to say whose each file is."""
    return _for_each_denoising(source, partial(_unlabelled, options=options))


def sample_key(scan: Scan) -> tuple[str, str | None, str | None]:
    """Runs that share it are joined into one sample."""
    return scan.participant, scan.session, scan.task


def is_ready_made(scans: Sequence[Scan]) -> bool:
    return all(scan.denoised or scan.kind == "matrix" for scan in scans)


def _for_each_denoising(source: Source, list_scans: Callable[[Source], Inventory]) -> Inventory:
    inventories = _for_each_atlas(source, list_scans)
    # Scans that have yet to be cleaned serve every denoising.
    if len(source.denoisings) > 1 and is_ready_made(inventories[0].scans):
        inventories = [replace(each, denoising=source.denoisings[0]) for each in inventories]
        for name in source.denoisings[1:]:
            by_atlas = _for_each_atlas(replace(source, denoisings=(name,)), list_scans)
            inventories += [replace(each, denoising=name) for each in by_atlas]
    first, *others = inventories
    return replace(first, others=tuple(others))


def _for_each_atlas(source: Source, list_scans: Callable[[Source], Inventory]) -> list[Inventory]:
    first = list_scans(source)
    if first.scans[0].kind == "image":  # every atlas is extracted from the same images
        return [first]
    others = tuple(list_scans(replace(source, atlases=(atlas,))) for atlas in source.atlases[1:])
    tables = {(each.scans[0].path, each.scans[0].columns) for each in (first, *others)}
    if len(tables) < 1 + len(others):
        raise UsageError(
            f"--atlas names several, but the tables in {source.root} are not there for each of "
            "them. Give the one that they were made with, or give images.",
            option="atlas",
        )
    return [first, *others]


def _unlabelled(source: Source, options: LabelOptions) -> Inventory:
    found = search(source, options)
    entities = [f"{key}-{value}" for key, value in found.processing.items()]
    log.info(
        "Found %s of %s in %s (%s).",
        counted(len(found.scans), "scan"),
        counted(len({scan.participant for scan in found.scans}), "participant"),
        found.root,
        ", ".join([found.layout, *found.about.values(), *entities]),
    )
    for notice in found.notices:
        log.info("%s", notice)
    unusable = tuple(LeftOut(each.path, each.participant, each.reason) for each in found.unusable)
    record = cast(InputRecord, {"format": found.layout, "path": str(found.root), **found.about})
    return Inventory(found, found.scans, unusable, {"input": record})


def _labelled(source: Source, options: LabelOptions, need_target: bool) -> Inventory:
    inventory = _unlabelled(source, options)
    found = inventory.found
    read_labels = _label_reader(found, options)
    labels = read_labels(options, need_target)
    if need_target:
        _log(labels)
    unlabelled = [
        LeftOut(scan.path, scan.participant, why["reason"], why["kind"], why["cause"], why["true"])
        for row, why in labels.exclusions.iterrows()
        for scan in [found.scans[cast(int, row)]]
    ]
    # A table may serve many folders of new scans, so only an analysis counts its absent files.
    absent = [
        LeftOut(each.path, each.participant, each.reason, cause=ABSENT)
        for each in (found.absent if need_target else ())
    ]
    motion = labels.table["mean_fd"].dropna() if labels.motion_is_limited else pd.Series()
    motion_by_scan = {found.scans[row]: motion[row] for row in motion.index}
    notices = [*found.notices, *(notice.text for notice in labels.reader.source.notices)]
    return Inventory(
        found=found,
        scans=tuple(found.scans[row] for row in labels.table.index),
        left_out=(*inventory.left_out, *absent, *unlabelled),
        about=inventory.about | {"labels": labels.record, "notices": notices},
        labels=labels,
        read_labels=read_labels,
        stated_motion=motion_by_scan if options.motion_column else {},
        spare_motion={} if options.motion_column else motion_by_scan,
    )


def _label_reader(found: Found, first_options: LabelOptions) -> LabelReader:
    """Whatever a later reading asks for, rows are matched to scans as they were at first."""
    matching = {name: getattr(first_options, name) for name in MATCHING_OPTIONS}
    read = cache(partial(read_folder_labels, found))
    return lambda options, need_target: read(replace(options, **matching), need_target)


def _log(labels: Labels) -> None:
    log_notices([*labels.reader.source.notices, *labels.notices])
    counts = Counter(labels.table["target"])
    sizes = ", ".join(f"{name} ({counts[name]})" for name in labels.classes)
    text = f"Scans with labels: {sizes or len(labels.table)}."
    if len(labels.classes) == 2:
        text += f" The positive class is {labels.positive_class}."
    log.info("%s", text)
