"""A sample's quality figures, from those of its runs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

AVERAGED = ("mean_", "tr", "voxel_size")  # how the names of such quality figures begin


class RunRecord(NamedTuple):
    file: str
    quality: dict[str, float]


def joined_quality(runs: Sequence[RunRecord]) -> dict[str, float]:
    """Of each figure that all the runs have: the largest, the mean over volumes, or the sum."""
    figures = [run.quality for run in runs]
    volumes = [of_run.get("volumes", 1) for of_run in figures]
    joined = {}
    for name in figures[0]:
        if not all(name in of_run for of_run in figures):
            continue
        values = [of_run[name] for of_run in figures]
        if name.startswith(AVERAGED):
            is_constant = len(set(values)) == 1
            joined[name] = values[0] if is_constant else float(np.average(values, weights=volumes))
        else:
            joined[name] = max(values) if name.startswith("max_") else sum(values)
    if "censored_volumes" in joined:
        censored = joined["censored_volumes"]
        joined["censored_share"] = censored / (censored + joined["volumes"])
    return joined
