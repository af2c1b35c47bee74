"""A paper's Table 1."""

import numpy as np
import pandas as pd

from bids_app.report.findings import Findings
from bids_app.report.page import Block, Cell, Table
from bids_app.report.words import NOT_KNOWN, listed, number, p_cell, percent, plain, value_of

_NAMES = {
    "people": "Participants",
    "site": "Site",
    "mean_fd": "Mean FD (mm)",
    "volumes": "Volumes",
    "seconds": "Scan length (s)",
}


def table_one(findings: Findings) -> list[Block]:
    table = findings.results.demographics
    if table.empty:
        return []
    groups = [None, *findings.classes]
    tests: dict[str, list[str]] = {}
    rows = []
    tested = bool(table["p_value"].notna().any())
    for column, own in table.groupby("column", sort=False):
        if _repeats_ours(findings, plain(column)):
            continue
        name = _title(findings, plain(column))
        levels = findings.names.levels(plain(column), own["level"].dropna())
        p = value_of(own.iloc[0], "p_value")
        if own["test"].notna().any():
            tests.setdefault(own["test"].dropna().iloc[0], []).append(name)
        for place, (_, cells) in enumerate(own.groupby("level", sort=False, dropna=False)):
            level = cells["level"].iloc[0]
            called = levels.get(plain(level), plain(level))
            first = place == 0
            rows.append(
                [
                    Cell(name if pd.isna(level) else f"{name}: {called}"),
                    *(_cell(cells, group, first) for group in groups),
                    *[p_cell(p) if first and pd.notna(p) else Cell("", p)] * tested,
                ]
            )
    how = "; ".join(f"{test} for {listed(names)}" for test, names in tests.items())
    caption = "Values are mean (SD) or n (%), counting participants." + f" p: {how}." * bool(how)
    columns = ["Characteristic", "All", *findings.called, *["p"] * tested]
    return [Table("demographics", "Participant characteristics (Table 1)", caption, columns, rows)]


def _title(findings: Findings, column: str) -> str:
    if column in _NAMES:
        return _NAMES[column]
    name = findings.names.column(column)
    units = findings.names.units(column)
    return f"{name} ({units})" if units else name


def _repeats_ours(findings: Findings, column: str) -> bool:
    """Whether an option names the very column that site or motion was read from."""
    if column in _NAMES:
        return False
    role = findings.names.role(column)
    table = findings.results.demographics
    if role == "site":
        return bool((table["column"] == "site").any())
    # A scan's own motion comes before that of the labels, so the two may really differ.
    theirs, ours = (table["mean"][table["column"] == name] for name in (column, "mean_fd"))
    return role == "motion" and len(theirs) == len(ours) and np.allclose(theirs, ours, rtol=0.01)


def _cell(cells: pd.DataFrame, group: str | None, with_missing: bool) -> Cell:
    own = cells[cells["class"].isna() if group is None else cells["class"].map(plain) == group]
    if own.empty:
        return Cell(NOT_KNOWN, float("nan"))
    n, share, mean, sd, missing = (
        value_of(own.iloc[0], name) for name in ("n", "share", "mean", "sd", "missing")
    )
    detail = f"{missing:,.0f} missing" if missing > 0 and with_missing else ""
    if pd.notna(mean):
        return Cell(f"{number(mean)} ({number(sd)})", mean, detail)
    return Cell(f"{n:,.0f}" + f" ({percent(share, 0)})" * pd.notna(share), n, detail)
