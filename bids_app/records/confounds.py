"""A run's nuisance signals."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.records.motion import HEAD_RADIUS


@dataclass(frozen=True, eq=False)
class Confounds:
    path: Path
    table: pd.DataFrame  # volumes x signals, under fMRIPrep's names; NaN where the file has n/a
    masks: dict[str, str] = field(default_factory=dict)  # by CompCor column: WM, CSF or combined
    notices: tuple[str, ...] = ()


def displacement(parameters: Floats) -> Floats:
    """Power's framewise displacement in mm, from volumes x MOTION. The first volume has none."""
    steps = np.abs(np.diff(parameters, axis=0, prepend=np.nan))
    return np.asarray(steps[:, :3].sum(axis=1) + HEAD_RADIUS * steps[:, 3:].sum(axis=1))
