"""Faults that spoil a whole run, and the check for one that needs only its series."""

from itertools import groupby

import numpy as np

from bids_app.errors import Excluded
from bids_app.records.arrays import Floats

Faults = dict[str, str]  # what is wrong and what to check, by the `kind` of the exclusion

STILL = 0.05  # a volume is still if it changes by less than this share of the usual step
# Shorter stretches may be censored volumes that another tool has filled in.
FROZEN_SHARE = 0.25
FEWEST_FROZEN = 15


def fault_error(kind: str, reason: str) -> Excluded:
    return Excluded(f"{reason} To keep such runs, use --keep-faulty.", kind=kind)


def frozen_faults(run: Floats) -> Faults:
    """Whether a long stretch of a volumes x regions run does not change."""
    if len(run) <= FEWEST_FROZEN:
        return {}
    with np.errstate(invalid="ignore", over="ignore"):
        changes = np.abs(np.diff(run, axis=0))
        usual = changes.mean(axis=0)
    present = np.isfinite(usual) & (usual > 0)
    if not present.any():
        return {}
    steps = (changes[:, present] / usual[present]).mean(axis=1)
    is_still = (steps <= STILL * steps.mean()).tolist()
    stretches = [len(list(stretch)) + 1 for still, stretch in groupby(is_still) if still]
    longest = max(stretches, default=0)
    if longest < max(FROZEN_SHARE * len(run), FEWEST_FROZEN):
        return {}
    return {
        "frozen": f"The signal is frozen for {longest} of {len(run)} volumes in a row. "
        "Check how the run was converted and preprocessed."
    }
