"""REST-meta-MDD: several atlases side by side in one table, with no key to tell them apart."""

import re
from pathlib import Path

from bids_app.errors import UsageError
from bids_app.inputs.regions import Column

WIDTHS = (1568, 1833, 2287)  # Sites differ in how many atlases follow Dosenbach's.
# Each atlas and its number of columns, in the order of the table.
BLOCK_SIZES = {
    "AAL": 116,
    "HarvardOxford": 112,
    "Craddock": 200,
    "Zalesky": 980,
    "Dosenbach": 160,
    "Global": 1,
    "Power": 264,
    "Other": 454,
}
# For each built-in atlas, its block and how many of that block's columns it takes.
BUILT_IN_BLOCKS = {
    "aal116": ("AAL", 116),
    "aal90": ("AAL", 90),
    "dosenbach160": ("Dosenbach", 160),
    "power264": ("Power", 264),
}
ID = re.compile(r"(?P<site>S\d+)-[12]-\d{4}")
_REGIONS = [(name, str(label + 1)) for name, size in BLOCK_SIZES.items() for label in range(size)]
COLUMNS = [Column(source, name, label) for source, (name, label) in enumerate(_REGIONS)]


def choose_atlas(atlas: str | None, n_regions: int | None) -> tuple[str, range]:
    """The atlas to read, and its columns. An atlas given as a file is recognised by its size."""
    atlas = atlas or "AAL116"
    block = BUILT_IN_BLOCKS.get(atlas.lower())
    if not block and Path(atlas).suffix:
        same_size = ((name, size) for name, size in BLOCK_SIZES.items() if size == n_regions)
        block = next(same_size, None)
    if not block:
        raise UsageError(
            f"REST-meta-MDD's tables do not hold --atlas {atlas}. Choose AAL116, AAL90, "
            "Dosenbach160 or Power264, or give --roi-columns 117-228 (Harvard-Oxford), 229-428 "
            "(Craddock) or 429-1408 (Zalesky).",
            option="atlas",
        )
    name, size = block
    first = _REGIONS.index((name, "1"))
    return name, range(first, first + size)
