"""Today's results from those that an earlier version stored.

Whatever is added to a stored analysis gets a line here, so that older analyses still open. The
patterns match sentences that released versions wrote, and so never change.
"""

import re
from collections.abc import Mapping
from typing import cast

import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.records.results import TABLES, Results, Summary

_ADDED_COLUMNS = {  # with no values; a table that is missing is read as empty
    "calibration": ["method"],
    "subgroups": ["method"],
    "edge_tests": ["method"],
    "components": ["method"],
    "network_tests": ["method"],
    "cpm_networks": ["method"],
    "demographics": ["column"],
    "flow": ["step", "reason", "people", "scans", "people_left"],
}
_CAUSES = {  # the flow table gave these reasons as they stood
    r"^Its .*?, '(.*)', is not in --classes$": r"Class not studied: \1",
    r"^It does not meet --include '(.*)'$": r"Did not meet \1",
    r"^No label: .*|.*, stands for missing$": "No label",
    r".* has no (?:value for )?'(.*)'.*": r"No value for \1",
    r".* has (no row|rows for this person).*": "Not in the labels table",
}
_EQUALISED = {  # only the notices said so
    "runs": r"only the first (\d+) of each sample's runs",
    "volumes": r"every sample is cut to (\d+) volumes",
}


def migrated(
    summary: Mapping[str, object],
    stored: Mapping[str, pd.DataFrame],
    networks: dict[str, dict[str, Floats]],
) -> Results:
    tables = {name: stored.get(name, pd.DataFrame()) for name in TABLES}
    for name, columns in _ADDED_COLUMNS.items():
        lacking = [column for column in columns if column not in tables[name]]
        tables[name] = tables[name].assign(**dict.fromkeys(lacking))
    exclusions = tables["exclusions"]
    if "kind" not in exclusions:
        reasons = exclusions.get("reason", ())
        kinds = ["not_chosen" if "is not in --classes" in reason else None for reason in reasons]
        tables["exclusions"] = exclusions.assign(kind=pd.Series(kinds, dtype=object))
    if "cause" not in exclusions:
        tables["flow"]["reason"] = list(map(_cause, tables["flow"]["reason"]))
    facts = _summary(summary, has_units="unit" in tables["predictions"])
    return Results(facts, networks=networks).with_tables(tables)


def _summary(stored: Mapping[str, object], has_units: bool) -> Summary:
    summary = cast(Summary, {"scale": "zscore", "threshold": "zero", **stored})
    if "widening" in summary:  # it has all that follows
        return summary
    # Format 1 had no units, and widened every interval alike.
    summary["widening"] = {"test_set": 1, "loo": 2}.get(summary["cv"] if has_units else "", 2**0.5)
    summary.setdefault("reported", "best" if summary["combined"] else list(summary["methods"])[-1])
    for name, method in summary["methods"].items():
        method["network_method"], _, atlas = name.partition("@")
        if atlas:
            method["atlas"] = atlas
    notices = " ".join(summary.get("notices", ()))
    for amount, pattern in _EQUALISED.items():
        if match := re.search(pattern, notices):
            summary.setdefault("equalised", {})[amount] = int(match[1])
    return summary


def _cause(reason: str) -> str:
    for pattern, cause in _CAUSES.items():
        if match := re.fullmatch(pattern, reason):
            return match.expand(cause)
    return reason
