"""A run's nuisance signals."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd


@dataclass(frozen=True, eq=False)
class Confounds:
    path: Path
    table: pd.DataFrame  # volumes x signals, under fMRIPrep's names; NaN where the file has n/a
    masks: dict[str, str] = field(default_factory=dict)  # by CompCor column: WM, CSF or combined
    notices: tuple[str, ...] = ()
