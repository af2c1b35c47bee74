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
    tables: Tables  # the input tables that planning had to read
    parcellation: Parcellation | None  # the regions of the input tables; None for images

    @property
    def from_images(self) -> bool:
        return self.parcellation is None

    @property
    def ready_made(self) -> bool:
        return is_ready_made(self.inventory.scans)


def plan(
    inventory: Inventory, options: Extraction, choose_atlas: ChooseAtlas | None = None
) -> list[Plan]:
    """A plan for each atlas. Tables are read here, since they say what the regions are."""
    atlases = options.regions.atlases or (None,)
    # Each atlas has tables of its own, whereas one set of images serves them all.
    inventories = [inventory, *inventory.others] if inventory.others else [inventory] * len(atlases)
    plans = []
    for atlas_inventory, atlas in zip(inventories, atlases, strict=True):
        atlas_options = replace(options, regions=replace(options.regions, atlas=atlas))
        plans.append(_plan_one_atlas(atlas_inventory, atlas_options, choose_atlas or _choose_atlas))
    names = {atlas_plan.recipe.atlas.name for atlas_plan in plans}
    if len(names) < len(plans):
        raise UsageError(f"Two files of --atlas have the same name ({listed(names)}). Rename one.")
    return plans


def _plan_one_atlas(inventory: Inventory, options: Extraction, choose_atlas: ChooseAtlas) -> Plan:
    scans = inventory.scans
    tables: Tables = {}
    parcellation = None
    if scans[0].kind != "image":
        tables, parcellation = _read_tables(scans, options.output_dir)
    regions = options.regions
    if scans[0].is_dense and not regions.atlas:
        regions = replace(regions, atlas=DEFAULT_CIFTI_ATLAS)
    atlas = choose_atlas(parcellation, regions)
    desc = READY_MADE if is_ready_made(scans) else options.signal.denoise
    if options.variant:
        desc += short_hash(options.variant)
    names = Names(options.output_dir, atlas.name, desc)
    recipe = Recipe(inventory.found.root, options, atlas, names)
    return Plan(inventory, recipe, tables, parcellation)


def is_ready_made(scans: Sequence[Scan]) -> bool:
    return all(scan.denoised or scan.kind == "matrix" for scan in scans)


def _choose_atlas(parcellation: Parcellation | None, options: RegionOptions) -> Atlas:
    typed_atlas = next(iter(options.atlases), None)
    if parcellation is not None:
        atlas = _atlas_of_tables(parcellation, typed_atlas, options.region_names)
    elif options.region_names:
        raise UsageError("--region-names is for series. The regions of images come from --atlas.")
    else:
        atlas = load_atlas(typed_atlas or DEFAULT_ATLAS)
    log.info("Regions: %s (%d).", atlas.name, len(atlas.regions))
    return atlas


def _atlas_of_tables(
    parcellation: Parcellation, typed_atlas: str | None, names_file: Path | None
) -> Atlas:
    n_regions = parcellation.shape[1]
    atlas_name = typed_atlas or parcellation.atlas
    if not atlas_name and not names_file:
        for name, entry in ATLASES.items():
            if entry.size == n_regions:
                log.info(
                    "If the %d columns are those of %s, say so: --atlas %s.", n_regions, name, name
                )
    atlas = load_atlas(atlas_name) if atlas_name else None
    return series_atlas(n_regions, atlas=atlas, header=parcellation.names, names_file=names_file)


def _read_tables(scans: Sequence[Scan], output_dir: Path) -> tuple[Tables, Parcellation]:
    """The tables that had to be read, and the cohort's regions. Tables with others are left out."""
    parcellations: dict[Scan, Parcellation | None] = dict.fromkeys(scans)
    if any(output_dir.glob("sub-*")):
        parcellations = {scan: _saved_parcellation(scan, output_dir) for scan in scans}
    unread = [scan for scan in scans if not parcellations[scan]]
    tables: Tables = {}
    with progress("Reading tables", len(unread)) as advance:
        results = run_tasks(_read_or_leave_out, ((scan,) for scan in unread), processes=True)
        for scan, table in zip(unread, results, strict=True):
            tables[scan] = table
            if isinstance(table, Series):
                parcellations[scan] = table.parcellation
            advance(1)

    readable = {scan: regions for scan, regions in parcellations.items() if regions}
    mismatches = mismatched({scan.path: regions for scan, regions in readable.items()})
    matching = []
    for scan, regions in readable.items():
        if scan.path in mismatches:
            tables[scan] = LeftOut(scan.path, scan.participant, mismatches[scan.path])
        else:
            matching.append(regions)
    if not matching:
        reason = next(table.reason for table in tables.values() if isinstance(table, LeftOut))
        raise DataError(f"No table can be read. {reason}")
    named = (regions for regions in matching if regions.names or regions.atlas)
    return tables, next(named, matching[0])


def _saved_parcellation(scan: Scan, output_dir: Path) -> Parcellation | None:
    """A table that is unchanged since its series were saved is not read again."""
    pattern = sidecar_of(Names(output_dir, atlas="*", desc="*").series(scan))
    for path in pattern.parent.glob(pattern.name):
        recorded = read_json(path, SeriesSidecar).get("Input")
        if recorded and recorded["stamp"] == stamp(scan, output_dir)["stamp"]:
            names = recorded.get("names")
            header = tuple(names) if names else None
            return Parcellation(tuple(recorded["shape"]), header, recorded.get("atlas"))
    return None


def _read_or_leave_out(scan: Scan) -> Series | LeftOut:
    try:
        return read_table(scan)
    except (DataError, OSError) as error:
        return LeftOut.because(scan, error)
