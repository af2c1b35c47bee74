"""Why scans are left out, and the count of people from found to analysed."""

import logging
from collections import Counter
from typing import Literal, NamedTuple, Self, get_args

import pandas as pd

from bids_app.errors import UserError, counted, listed

log = logging.getLogger(__name__)

# The steps at which a scan can be left out, in order.
Kind = Literal["not_chosen", "unlabelled", "unreadable", "option", "quality"]
UNREADABLE = "The scan cannot be read or used"
QUALITY_CAUSES = {  # by the `kind` of the error
    "mean_fd": "Mean framewise displacement above the limit",
    "max_motion": "Head movement above the limit",
    "dof": "Too few degrees of freedom after denoising",
    "length": "Too little data",
    "regions": "Too many regions missing",
    "windows": "Too short for the model's windows",
    "frozen": "Signal frozen for much of the run",
    "placement": "Image not aligned with the template",
    "network": "Network unlike the cohort's",
}
MOST_FAULTS_LOGGED = 8
COLUMNS = ["file", "participant_id", "reason", "true", "kind", "cause"]


class Exclusion(NamedTuple):
    kind: Kind
    reason: str  # for this scan, with its own figures and the remedy
    cause: str  # the same for all scans that are left out alike, as a flow diagram would say it

    @classmethod
    def for_quality(cls, error: UserError) -> Self:
        reason = str(error)
        return cls("quality", reason, QUALITY_CAUSES.get(error.kind or "", reason.rstrip(".")))


def exclusion_table(scans: pd.DataFrame, exclusions: dict[int, Exclusion]) -> pd.DataFrame:
    """The `COLUMNS` of these rows of `scans`, which has `file`, `participant_id` and `target`."""
    rows = sorted(exclusions)
    who = scans.reindex(index=rows, columns=["file", "participant_id", "target"])
    why = pd.DataFrame([exclusions[row] for row in rows], index=rows, columns=Exclusion._fields)
    return who.rename(columns={"target": "true"}).join(why)[COLUMNS].astype(object)


def log_exclusions(table: pd.DataFrame) -> None:
    """One line for each cause, so that hundreds of unwanted scans do not bury a damaged one."""
    for (kind, cause), alike in table.groupby(["kind", "cause"], sort=False, dropna=False):
        level = logging.INFO if kind == "not_chosen" else logging.WARNING
        by_reason = alike.groupby("reason", sort=False)["file"]
        # Each damaged file needs its own remedy, so a few of them keep their own lines.
        if len(by_reason) <= (MOST_FAULTS_LOGGED if kind == "unreadable" else 1):
            for reason, files in by_reason:
                log.log(level, "Left out %s: %s", listed(files), reason)
            continue
        files = alike["file"]
        example = f"For example, {files.iloc[0]}: {alike['reason'].iloc[0]}"
        n_scans = counted(len(files), "scan")
        log.log(level, "Left out %s (%s): %s. %s", n_scans, listed(files, 3), cause, example)


def count_flow(exclusions: pd.DataFrame, analysed: pd.DataFrame) -> pd.DataFrame:
    """People and scans from found to analysed. A person leaves with their last scan.

    Both tables have `participant_id`, and the number of `scans` in each row.
    """
    remaining = _scans_by_person(exclusions) + _scans_by_person(analysed)
    rows = [("found", "Found in the input", len(remaining), remaining.total(), len(remaining))]
    for kind in get_args(Kind):
        for cause, lost in exclusions[exclusions["kind"] == kind].groupby("cause", sort=False):
            people_before = len(remaining)
            remaining -= _scans_by_person(lost)
            people_lost = people_before - len(remaining)
            rows.append((kind, str(cause), people_lost, lost["scans"].sum(), len(remaining)))
    rows.append(("analysed", "Analysed", len(remaining), remaining.total(), len(remaining)))
    return pd.DataFrame(rows, columns=["step", "reason", "people", "scans", "people_left"])


def _scans_by_person(table: pd.DataFrame) -> Counter[str]:
    return Counter(table["participant_id"].repeat(list(map(int, table["scans"]))))
