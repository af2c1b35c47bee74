"""DPABISurf: DPARSF's folders, with both hemispheres and the volume in one table under one key."""

from collections.abc import Sequence

STAGE_BASE = "SurfLHSurfRHVolu_FunSurf"  # It stands where DPARSF's folders have FunImg.
ORDER_KEY = "ROI_OrderKey.tsv"


def is_one_atlas(masks: Sequence[str]) -> bool:
    """Whether these are a mask for each hemisphere, and perhaps one for the subcortex."""
    is_surface = [mask.endswith(".gii") for mask in masks]
    whole_brain_atlases = {"AAL", "Dosenbach"}.intersection(masks)
    return is_surface in ([True, True], [True, True, False]) and not whole_brain_atlases


def last_section(orders: Sequence[str]) -> list[int]:
    """The rows of a key that are current. Each run of DPABISurf appends a header and new rows."""
    headers = [row for row, order in enumerate(orders) if order.lower() == "order"]
    rows = range(max(headers, default=-1) + 1, len(orders))
    return [row for row in rows if orders[row][:1].isdigit()]
