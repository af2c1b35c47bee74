"""Before extraction: which regions the series will have, and what their files are called."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import DEFAULT_ATLAS, DEFAULT_CIFTI_ATLAS
from bids_app.atlases.load import load_atlas
from bids_app.errors import DataError, Excluded, UsageError, listed, unknown
from bids_app.inputs.names import bids_label
from bids_app.inputs.parcellation import Parcellation, mismatched
from bids_app.inputs.series import Series
from bids_app.inputs.versions import DENOISING_KEYS, carried_name
from bids_app.outputs.files import read_json
from bids_app.outputs.names import Names, short_hash
from bids_app.outputs.sidecars import SeriesSidecar, sidecar_of
from bids_app.parallel import run_tasks
from bids_app.parallel.progress import progress
from bids_app.records.scan import Scan
from bids_app.signals.options import PRESETS
from bids_app.workflows.exclusions import LeftOut
from bids_app.workflows.reuse import stamp
from bids_app.workflows.series import Recipe, read_table
from bids_app.workflows.settings import Extraction, RegionOptions
from bids_app.workflows.stages.find import Inventory
from bids_app.workflows.stages.find import is_ready_made as is_ready_made
from bids_app.workflows.table_atlas import atlas_of_tables, with_sources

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
    denoising: str | None  # None where the data came denoised, and no name chose them
    name: str  # of its series in a Study: `AAL116` or, among several denoisings, `AAL116@36p`

    @property
    def from_images(self) -> bool:
        return self.parcellation is None

    @property
    def ready_made(self) -> bool:
        return is_ready_made(self.inventory.scans)


class _Regions(NamedTuple):
    """What planning learns of one atlas, whatever the denoising."""

    options: RegionOptions
    atlas: Atlas
    tables: Tables
    parcellation: Parcellation | None


def plan(
    inventory: Inventory, options: Extraction, choose_atlas: ChooseAtlas | None = None
) -> list[Plan]:
    """A plan for each denoising and atlas. Tables are read here: they say what the regions are."""
    atlases = options.regions.atlases or (None,)
    plans = []

    @cache
    def regions_of(inventory: Inventory, atlas: str | None) -> _Regions:
        regions = replace(options.regions, atlas=atlas)
        return _find_regions(inventory, regions, options.output_dir, choose_atlas)

    for denoising in options.signal.denoisings:
        inventories = [
            each for each in (inventory, *inventory.others) if each.denoising in (denoising, None)
        ]
        # Each atlas has tables of its own, whereas one set of images serves them all.
        for atlas, of_atlas in zip(atlases, cycle(inventories)):
            _check_denoising(of_atlas, denoising, options)
            regions = regions_of(of_atlas, atlas)
            plans.append(_plan_one(of_atlas, regions, denoising, options))
    if len({each.name for each in plans}) < len(plans):
        names = listed({each.recipe.atlas.name for each in plans})
        raise UsageError(f"Two files of --atlas have the same name ({names}). Rename one.")
    return plans


def _plan_one(inventory: Inventory, regions: _Regions, denoising: str, options: Extraction) -> Plan:
    has_several = len(options.signal.denoisings) > 1
    is_carried = _is_carried(inventory, denoising)
    preset = denoising
    typed = options.typed
    if is_carried or denoising not in PRESETS:  # the name chose the files, and cleans nothing
        preset = "none"
        typed -= {"denoise"}
    elif has_several and denoising == "none":  # filtering and censoring are meant for the others
        typed -= {"band_pass", "fd_thresh"}

    came_denoised = is_ready_made(inventory.scans)
    desc = READY_MADE if came_denoised else denoising
    if is_carried:
        desc += bids_label(denoising).lower()
    if options.variant:
        desc += short_hash(options.variant)
    atlas = regions.atlas
    own_options = replace(
        options,
        regions=regions.options,
        signal=replace(options.signal, denoise=preset),
        typed=typed,
    )
    names = Names(options.output_dir, atlas.name, desc)
    return Plan(
        inventory=inventory,
        recipe=Recipe(inventory.found.root, own_options, atlas, names),
        tables=regions.tables,
        parcellation=regions.parcellation,
        denoising=denoising if is_carried or not came_denoised else None,
        name=f"{atlas.name}@{denoising}" if has_several else atlas.name,
    )


def _is_carried(inventory: Inventory, denoising: str) -> bool:
    return bool(carried_name(inventory.found.processing, DENOISING_KEYS, denoising))


def _check_denoising(inventory: Inventory, denoising: str, options: Extraction) -> None:
    if _is_carried(inventory, denoising):
        return
    if not is_ready_made(inventory.scans):
        if denoising not in PRESETS:
            raise UsageError(str(unknown("--denoise", denoising, PRESETS)), option="denoise")
        return
    found = inventory.found
    carried = [
        f"{key}-{found.processing[key]}" for key in DENOISING_KEYS if key in found.processing
    ]
    problem = (
        f"The data in {found.root} came denoised, and their names carry "
        f"{listed(carried) or 'no feature-, reg- or desc-'}, not '{denoising}'."
    )
    denoisings = options.signal.denoisings
    if "denoise" in options.typed and (len(denoisings) > 1 or denoising not in PRESETS):
        raise UsageError(f"{problem} Leave it out of --denoise.", option="denoise")
    if len(denoisings) > 1:  # they are a saved model's
        raise DataError(
            f"{problem} Each of {listed(denoisings)} is needed. Give data that have them all, or "
            "use the model of a single denoising."
        )
    if denoising not in PRESETS:
        log.warning("%s They are taken to have been cleaned in that way.", problem)


def _find_regions(
    inventory: Inventory, options: RegionOptions, output_dir: Path, choose: ChooseAtlas | None
) -> _Regions:
    scans = inventory.scans
    tables: Tables = {}
    parcellation = None
    if scans[0].kind != "image":
        tables, parcellation = _read_tables(scans, output_dir)
        parcellation = with_sources(parcellation, scans, inventory.found)
    wanted = options
    if scans[0].is_dense and not options.atlas:
        wanted = replace(options, atlas=DEFAULT_CIFTI_ATLAS)
    choose = choose or partial(_choose_atlas, entities=inventory.found.processing)
    return _Regions(options, choose(parcellation, wanted), tables, parcellation)


def _choose_atlas(
    parcellation: Parcellation | None, options: RegionOptions, entities: Mapping[str, str]
) -> Atlas:
    typed_atlas = next(iter(options.atlases), None)
    if parcellation is not None:
        atlas = atlas_of_tables(parcellation, typed_atlas, options.region_names, entities)
    elif options.region_names:
        raise UsageError("--region-names is for series. The regions of images come from --atlas.")
    else:
        atlas = load_atlas(typed_atlas or DEFAULT_ATLAS)
    log.info("Regions: %s (%d).", atlas.name, len(atlas.regions))
    return atlas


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
    except (DataError, Excluded, OSError) as error:
        return LeftOut.because(scan, error)
