"""Before extraction: which regions the series will have, and what their files are called."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import ATLASES, DEFAULT_ATLAS, DEFAULT_CIFTI_ATLAS
from bids_app.atlases.load import load_atlas, series_atlas
from bids_app.errors import DataError, UsageError, listed
from bids_app.inputs.parcellation import Parcellation, mismatched
from bids_app.inputs.series import Series
from bids_app.outputs.files import read_json
from bids_app.outputs.names import Names, short_hash
from bids_app.outputs.sidecars import SeriesSidecar, sidecar_of
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.scan import Scan
from bids_app.workflows.exclusions import LeftOut
from bids_app.workflows.reuse import stamp
from bids_app.workflows.series import Recipe, read_table
from bids_app.workflows.settings import Extraction, RegionOptions
from bids_app.workflows.stages.find import Inventory

log = logging.getLogger(__name__)

READY_MADE = "input"  # the `desc-` of series that came denoised

Tables = dict[Scan, Series | LeftOut]
ChooseAtlas = Callable[[Parcellation | None, RegionOptions], Atlas]


@dataclass(frozen=True, eq=False)
class Plan:
    inventory: Inventory
    recipe: Recipe
    tables: Tables  # those that had to be read
    parcellation: Parcellation | None  # that of the tables

    @property
    def from_images(self) -> bool:
        return self.parcellation is None

    @property
    def ready_made(self) -> bool:
        return is_ready_made(self.inventory.scans)


def plan(
    inventory: Inventory, options: Extraction, choose_atlas: ChooseAtlas | None = None
) -> list[Plan]:
    """One for each atlas. Tables are read here, as they say what the regions are."""
    atlases = options.regions.atlases or (None,)
    inventories = (inventory, *inventory.others) if inventory.others else [inventory] * len(atlases)
    plans = [
        _plan(each, replace(options, regions=replace(options.regions, atlas=atlas)), choose_atlas)
        for each, atlas in zip(inventories, atlases, strict=True)
    ]
    if len(names := {each.recipe.atlas.name for each in plans}) < len(plans):
        raise UsageError(f"Two files of --atlas have the same name ({listed(names)}). Rename one.")
    return plans


def _plan(inventory: Inventory, options: Extraction, choose_atlas: ChooseAtlas | None) -> Plan:
    scans = inventory.scans
    tables, parcellation = (
        ({}, None) if scans[0].kind == "image" else _read_tables(scans, options.output_dir)
    )
    regions = options.regions
    if scans[0].is_dense and not regions.atlas:
        regions = replace(regions, atlas=DEFAULT_CIFTI_ATLAS)
    atlas = (choose_atlas or _atlas)(parcellation, regions)
    preset = READY_MADE if is_ready_made(scans) else options.signal.denoise
    desc = preset + (short_hash(options.variant) if options.variant else "")
    names = Names(options.output_dir, atlas.name, desc)
    return Plan(
        inventory, Recipe(inventory.found.root, options, atlas, names), tables, parcellation
    )


def is_ready_made(scans: Sequence[Scan]) -> bool:
    return all(scan.denoised or scan.kind == "matrix" for scan in scans)


def _atlas(tables: Parcellation | None, options: RegionOptions) -> Atlas:
    typed, names_file = next(iter(options.atlases), None), options.region_names
    if tables is None:
        if names_file:
            raise UsageError(
                "--region-names is for series. The regions of images come from --atlas."
            )
        atlas = load_atlas(typed or DEFAULT_ATLAS)
    else:
        count, named = tables.shape[1], typed or tables.atlas
        for name, entry in ATLASES.items():
            if entry.size == count and not (named or names_file):
                log.info(
                    "If the %d columns are those of %s, say so: --atlas %s.", count, name, name
                )
        known = load_atlas(named) if named else None
        atlas = series_atlas(count, atlas=known, header=tables.names, names_file=names_file)
    log.info("Regions: %s (%d).", atlas.name, len(atlas.regions))
    return atlas


def _read_tables(scans: Sequence[Scan], output_dir: Path) -> tuple[Tables, Parcellation]:
    """Those whose regions are not the cohort's are left out."""
    any_saved = any(output_dir.glob("sub-*"))
    known = {scan: _saved_parcellation(scan, output_dir) if any_saved else None for scan in scans}
    unread = [scan for scan in scans if not known[scan]]
    tables: Tables = {}
    with progress("Reading tables", len(unread)) as advance:
        for scan, table in zip(unread, run_tasks(_read, zip(unread), processes=True), strict=True):
            tables[scan] = table
            known[scan] = table.parcellation if isinstance(table, Series) else None
            advance(1)
    read = {scan: each for scan, each in known.items() if each}
    odd = mismatched({scan.path: each for scan, each in read.items()})
    tables |= {s: LeftOut(s.path, s.participant, odd[s.path]) for s in read if s.path in odd}
    if not (usual := [each for scan, each in read.items() if scan.path not in odd]):
        reason = next(each.reason for each in tables.values() if isinstance(each, LeftOut))
        raise DataError(f"No table can be read. {reason}")
    return tables, next((each for each in usual if each.names or each.atlas), usual[0])


def _saved_parcellation(scan: Scan, output_dir: Path) -> Parcellation | None:
    """A table that is unchanged since its series were saved is not read again."""
    pattern = sidecar_of(Names(output_dir, atlas="*", desc="*").series(scan))
    for path in pattern.parent.glob(pattern.name):
        was = read_json(path, SeriesSidecar).get("Input")
        if was and was["stamp"] == stamp(scan, output_dir)["stamp"]:
            names = tuple(was.get("names") or ()) or None
            return Parcellation(tuple(was["shape"]), names, was.get("atlas"))
    return None


def _read(scan: Scan) -> Series | LeftOut:
    try:
        return read_table(scan)
    except (DataError, OSError) as error:
        return LeftOut.because(scan, error)
