"""What BIDS asks for around each run's table of regions, `*_dseg.tsv`."""

import re
from collections.abc import Mapping
from pathlib import Path

from bids_app.outputs.files import json_bytes, read_json, text_bytes, write
from bids_app.outputs.names import Names, entities_of, scan_of
from bids_app.outputs.sidecars import Sidecar, sidecar_of

IGNORE_FILE = ".bidsignore"
# The values that BIDS allows for an entity. Those that are not listed take any label.
LABEL = "[0-9a-zA-Z+]+"
VALUES = {"run": "[0-9]+", "echo": "[0-9]+", "chunk": "[0-9]+", "part": "mag|phase|real|imag"}


def has_bids_name(table: Path) -> bool:
    return not _unallowed_entities(table)


def _unallowed_entities(table: Path) -> list[str]:
    return [
        f"{key}-{value}"
        for key, value in entities_of(table).items()
        if not re.fullmatch(VALUES.get(key, LABEL), value)
    ]


def describe_tables(root: Path, sources: Mapping[Path, str]) -> None:
    """`sources` gives, for each table, the URI of the scan that it belongs to."""
    sidecars = {}
    for table, source in sources.items():
        # BIDS requires this for a space outside its list of templates, and recommends it for all.
        if "space" in entities_of(table) and has_bids_name(table):
            sidecar = {"SpatialReference": source}
            if read_json(sidecar_of(table), dict[str, str]) != sidecar:
                sidecars[sidecar_of(table)] = json_bytes(sidecar)
    write(sidecars)
    # Users find their files by their own IDs, so `sub-José` and `run-LR` are not respelt.
    unallowed = {entity for table in sources for entity in _unallowed_entities(table)}
    if unallowed:
        _ignore(root, {f"*{entity}_*dseg.tsv" for entity in unallowed})


def _ignore(root: Path, patterns: set[str]) -> None:
    """Lines are appended, so that jobs that run side by side keep each other's."""
    with (root / IGNORE_FILE).open("a+b") as file:
        file.seek(0)
        before = file.read()
        missing = set(map(text_bytes, patterns)).difference(before.splitlines())
        lines = b"".join(line + b"\n" for line in sorted(missing))
        file.write(lines if before.endswith(b"\n") else b"\n" + lines)


def remove_unused_atlas_sidecars(root: Path) -> None:
    """BIDS allows no sidecar without a file that it describes."""
    for columns in root.glob("atlas-*_dseg.json"):
        atlas = columns.name.removesuffix("_dseg.json")
        if not any(map(has_bids_name, root.glob(f"sub-*/**/*_{atlas}_*dseg.tsv"))):
            write({}, obsolete=[root / f"{atlas}_description.json", columns])


def upgrade_tables(root: Path) -> None:
    """Formats 1 and 2 gave no spatial reference, and described atlases that had no table."""
    sources = {}
    for series in sorted(Names(root, atlas="*", desc="*").all_series("*")):
        names = Names(root, atlas=entities_of(series)["atlas"], desc="")
        table = names.regions(scan_of(series, source=series))
        uris = read_json(sidecar_of(series), Sidecar).get("Sources")
        if uris and table.is_file():
            sources[table] = uris[0]
    describe_tables(root, sources)
    remove_unused_atlas_sidecars(root)
