"""The atlas of ready-made tables, held against all that the tables say of their own regions."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import ATLASES
from bids_app.atlases.load import is_bare_name, load_atlas, series_atlas
from bids_app.atlases.stated import Stated, stated_by
from bids_app.errors import DataError, unknown
from bids_app.formats.region_names import OTHER_ATLAS, are_numbers, spell_out
from bids_app.inputs.found import Found
from bids_app.inputs.layouts import conn, dparsf_key
from bids_app.inputs.parcellation import Parcellation
from bids_app.inputs.versions import ATLAS_KEYS, carried_name
from bids_app.records.scan import Scan

log = logging.getLogger(__name__)

SEVEN_NETWORKS = frozenset({"7"})


def with_sources(tables: Parcellation, scans: Sequence[Scan], found: Found) -> Parcellation:
    """With the names of the tables' masks if DPARSF lists them, and otherwise of their files."""
    first = scans[0]
    if first.parcels:
        masks = [column.mask for column in dparsf_key.columns(first.parcels)]
        sources = [mask for i, mask in enumerate(masks) if not first.columns or i in first.columns]
    else:
        sources = [scan.path.relative_to(found.root.parent).as_posix() for scan in scans]
    pipeline = found.about.get("pipeline", "")
    if pipeline == conn.PIPELINE:
        tables = replace(tables, centres=conn.centres(found.everything, tables.names or ()))
    return replace(tables, sources=tuple(dict.fromkeys(sources)), pipeline=pipeline)


def atlas_of_tables(
    tables: Parcellation, typed: str | None, names_file: Path | None, entities: Mapping[str, str]
) -> Atlas:
    """`entities` are those in the files' names, which --atlas may have served only to choose by."""
    carried = carried_name(entities, ATLAS_KEYS, typed) if typed else None
    if typed and is_bare_name(typed):
        if not carried:
            names = [entities[key] for key in ATLAS_KEYS if key in entities]
            raise unknown("atlas", typed, [*names, *ATLASES])
        return replace(_named(tables, None, names_file), name=carried)
    name = typed or tables.atlas
    if not name:
        if not names_file:
            _suggest_atlases(tables)
        return _named(tables, None, names_file)
    atlas = load_atlas(name)
    try:
        return _named(tables, atlas, names_file)
    except DataError as error:
        if error.kind != OTHER_ATLAS or not carried or Path(name).suffix:
            raise
    # A pipeline may have its own atlas under a built-in name, as HALFpipe has with 434 regions.
    log.warning(
        "The %d regions of these tables are not those of the built-in %s, or not surely in its "
        "order. They have no coordinates, and are named by their header, by --region-names or by "
        "number.",
        tables.shape[1],
        atlas.name,
    )
    return replace(_named(tables, None, names_file), name=carried)


def contradiction(tables: Parcellation, atlas: str, regions: Sequence[str]) -> str | None:
    """A sentence on the name of a file or mask that shows the tables to be of another atlas."""
    if _header_confirms(tables, regions):
        return None
    expected = _stated_of(atlas, regions)
    if not any(expected):
        return None
    sources = _sources(tables)
    against = [source for source in sources if stated_by(source).rules_out(expected)]
    if not against:
        return None
    is_in_header = bool(tables.names and against[0] == tables.names[0])
    n_files = len(sources) - 1 if tables.names else len(sources)
    # One file's name may look like an atlas's by chance, as CC200.csv does in a numbered cohort.
    if not is_in_header and len(against) < n_files / 2:
        return None
    evidence = "Their header or key" if tables.atlas else f"The name '{against[0]}'"
    return (
        f"{evidence} says that the tables hold {_describe(stated_by(against[0]))}, and not "
        f"{_describe(expected)}."
    )


def doubt(tables: Parcellation, regions: Sequence[str]) -> str | None:
    """A sentence on why the tables cannot be trusted to be in Schaefer's 7-network order."""
    if is_halfpipe(tables.pipeline) and _order_is_unstated(tables, regions):
        return (
            "HALFpipe's tables do not say in which order Schaefer's parcels are, and its usual "
            "atlas has the 17-network order."
        )
    return None


def is_halfpipe(pipeline: str) -> bool:
    return pipeline.lower().startswith("halfpipe")


def _named(tables: Parcellation, atlas: Atlas | None, names_file: Path | None) -> Atlas:
    named = series_atlas(tables.shape[1], atlas=atlas, header=tables.names, names_file=names_file)
    names = list(named.regions["name"])
    if atlas:
        _check_atlas(tables, atlas, names if names_file else None)
    if names_file and (problem := contradiction(tables, "", names)):
        raise DataError(f"{problem} Give --region-names their own names.", option="region_names")
    if tables.centres and "x" not in named.regions:
        x, y, z = zip(*tables.centres, strict=True)
        named = replace(named, regions=named.regions.assign(x=x, y=y, z=z))
    return named


def _check_atlas(tables: Parcellation, atlas: Atlas, given_names: Sequence[str] | None) -> None:
    regions = list(atlas.regions["name"])
    is_vouched = given_names is not None and spell_out(given_names, regions)
    problem = contradiction(tables, atlas.name, regions)
    advice = "Leave out --atlas, or give it the label image that the tables were made with."
    if problem and not tables.atlas:
        advice += " If the name misleads, change it."
    if not problem and not is_vouched:
        problem = doubt(tables, regions)
        advice += " If they are in the 7-network order, list their names with --region-names."
    if problem:
        raise DataError(
            f"--atlas {atlas.name} would misname the regions. {problem} {advice}",
            kind=OTHER_ATLAS,
            option="atlas",
        )
    if is_vouched or _header_confirms(tables, regions):
        return
    if _order_is_unstated(tables, regions):
        log.warning(
            "The tables are taken to be in Schaefer's 7-network order, as %s is. If they are in "
            "the 17-network order, give --atlas their own label image.",
            atlas.name,
        )
    elif tables.names and not given_names and not are_numbers(tables.names):
        log.warning(
            "The header is taken to list the regions of %s in their order: '%s' for '%s', and so "
            "on. If it does not, leave out --atlas.",
            atlas.name,
            tables.names[0],
            regions[0],
        )


def _suggest_atlases(tables: Parcellation) -> None:
    size = tables.shape[1]
    for name in (name for name, entry in ATLASES.items() if entry.size == size):
        regions = list(load_atlas(name).regions["name"])
        if not contradiction(tables, name, regions) and not doubt(tables, regions):
            log.info("If the %d columns are those of %s, say so: --atlas %s.", size, name, name)


def _sources(tables: Parcellation) -> list[str]:
    """A header may name its atlas too, as in `Schaefer2018_17Networks_LH_VisCent_ExStr_1`."""
    if tables.atlas:  # its codes or DPARSF's key have settled it
        return [tables.atlas]
    return [*(tables.names or ())[:1], *tables.sources]


def _stated_of(atlas: str, regions: Sequence[str]) -> Stated:
    # Subcortical regions come before Schaefer's parcels or after them.
    return stated_by(f"{atlas} {regions[len(regions) // 2]}")


def _header_confirms(tables: Parcellation, regions: Sequence[str]) -> bool:
    return bool(tables.names and not are_numbers(regions) and spell_out(tables.names, regions))


def _order_is_unstated(tables: Parcellation, regions: Sequence[str]) -> bool:
    """Whether the regions are in the 7-network order, and nothing says that the tables are."""
    if _stated_of("", regions).orders != SEVEN_NETWORKS or _header_confirms(tables, regions):
        return False
    return not any(stated_by(source).orders for source in _sources(tables))


def _describe(stated: Stated) -> str:
    words = " or ".join(sorted(stated.families)) or "Schaefer"
    words += "".join(f"{hundreds}00" for hundreds in sorted(stated.hundreds)[:1])
    return words + "".join(f" in the {order}-network order" for order in sorted(stated.orders)[:1])
