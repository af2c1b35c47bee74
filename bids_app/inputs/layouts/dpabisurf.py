"""DPABISurf: DPARSF's folders, with both hemispheres and the volume in one table under one key."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bids_app.errors import DataError
from bids_app.formats.tables import read_rows

STAGE_BASE = "SurfLHSurfRHVolu_FunSurf"  # It stands where DPARSF's folders have FunImg.
ORDER_KEY = "ROI_OrderKey.tsv"
VOLUME = re.compile(r"\.(nii|nii\.gz|img)$")
RESLICED = re.compile(r"FCROI_\d+_sub-[^_.]+_")  # It goes before the name of a mask's copy.


class KeyRow(NamedTuple):
    label: str
    mask: str


def is_one_atlas(masks: Sequence[str]) -> bool:
    """Whether these are a mask for each hemisphere, and perhaps one for the subcortex."""
    is_surface = [mask.endswith(".gii") for mask in masks]
    whole_brain_atlases = {"AAL", "Dosenbach"}.intersection(masks)
    return is_surface in ([True, True], [True, True, False]) and not whole_brain_atlases


def read_key_rows(path: Path) -> list[KeyRow]:
    """The rows of the joined key that describe the latest run.

    Each run appends the keys of the left hemisphere, the right and the volume, as far as it has
    them. Each counts its rows from 1, and only the left hemisphere's keeps its header.
    """
    blocks: list[list[KeyRow]] = []
    has_header = False
    for line, cells in read_rows(path):
        if cells[0].lower() == "order":
            blocks = []
            has_header = True
        elif cells[0][:1].isdigit():
            if len(cells) < 2:
                raise DataError(f"{path}, line {line} names no mask. Copy it from DPABISurf again.")
            if not blocks or cells[0].removesuffix(".0") == "1":
                blocks.append([])
            # Without DPABISurf's Multiple Labels, there is no column of labels.
            label, mask = cells[1:3] if len(cells) > 2 else ("", cells[1])
            blocks[-1].append(KeyRow(label, mask))
    if not blocks:
        raise DataError(f"{path} lists no regions. Copy it from DPABISurf again.")
    rows = [row for block in _latest_run(blocks) for row in block]
    return rows if has_header else [_under_its_own_name(row) for row in rows]


def _latest_run(blocks: list[list[KeyRow]]) -> list[list[KeyRow]]:
    """The volume's block comes last in a run, so whatever follows it is a later run."""
    ends = [place for place, block in enumerate(blocks[:-1]) if VOLUME.search(block[0].mask)]
    return blocks[max(ends, default=-1) + 1 :]


def _under_its_own_name(row: KeyRow) -> KeyRow:
    """A resliced mask keeps its name, so nothing need be guessed from its number of labels."""
    return row._replace(mask=RESLICED.sub("", row.mask))
