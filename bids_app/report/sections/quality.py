"""Missing regions and head motion."""

from collections.abc import Iterator

import numpy as np

from bids_app.report import plots
from bids_app.report.findings import SIGNIFICANT, Findings, rows_of
from bids_app.report.page import Absent, Block, Figure, Section, Text
from bids_app.report.regions import region_label
from bids_app.report.sections.cohort import BOXES
from bids_app.report.words import counted, fixed, listed, number, p_is, value_of


def section(findings: Findings) -> Section:
    blocks: list[Block] = [
        Text(_motion_verdict(findings)),
        Text(" ".join(_missing_regions(findings))),
    ]
    if findings.samples["mean_fd"].notna().any():
        blocks.append(_motion(findings))
        if len(findings.results.motion):
            blocks.append(findings.switched(_edges_and_motion, lacking="edges"))
    return Section("quality", "Data quality", blocks)


def _motion_verdict(findings: Findings) -> str:
    """With the figures and the test of Table 1, which the earliest analyses lack."""
    if findings.samples["mean_fd"].isna().all():
        return "Head motion could not be checked: the data came with no motion estimates."
    table = findings.results.demographics
    rows = table[table["column"] == "mean_fd"]
    mean = findings.samples["mean_fd"].mean() if rows.empty else rows["mean"].iloc[0]
    said = f"Head motion (mean FD) averaged {number(mean)} mm"
    if rows.empty or rows["p_value"].isna().all():
        return f"{said}."
    p = value_of(rows.iloc[0], "p_value")
    verdict = "varies" if p <= SIGNIFICANT else "does not vary"
    how = f"with {findings.target}" if findings.regress else "between the classes"
    said += f", and {verdict} significantly {how} ({rows['test'].iloc[0]}, {p_is(p)})."
    if p <= SIGNIFICANT and "motion" in findings.matched_on:
        said += " The scores are matched on it."
    return said


def _missing_regions(findings: Findings) -> Iterator[str]:
    missing, regions = findings.results.quality["missing_regions"], findings.results.regions
    dropped = findings.summary["dropped_regions"]
    if not dropped and not missing.any():
        yield "No region was missing from any of the scans analysed."
    if missing.any():
        yield (
            f"{(missing > 0).sum():,} of {counted(len(missing), 'scan')} had missing regions "
            f"(up to {missing.max():,.0f} in one scan); see the list of scans under Participants."
        )
    if dropped:
        yield (
            f"{counted(len(dropped), 'region')} {'was' if len(dropped) == 1 else 'were'} missing "
            f"from too many scans, and excluded for everyone: {_named(dropped)}."
        )
    if "missing" in regions:
        kept = regions[(regions["missing"] > 0) & ~regions["name"].map(str).isin(dropped)]
        counts = kept.sort_values("missing", ascending=False)[["name", "missing"]].to_numpy()
        if named := [f"{region_label(name)} ({count:,.0f})" for name, count in counts]:
            yield (
                "These regions were missing from a few scans (the number is in brackets), and were "
                f"kept: {listed(named, most=500)}."
            )


def _named(regions: list[str]) -> str:
    return listed(map(region_label, regions), most=500)


def _motion(findings: Findings) -> Figure:
    samples = findings.samples
    meaning = (
        "Framewise displacement (FD) is how far the head moved from one volume to the next. Each "
        "dot is a scan."
    )
    if findings.regress:
        return Figure(
            "motion",
            f"Head motion and {findings.target}",
            f"{meaning} A trend means that motion alone predicts the target.",
            lambda: plots.plot_motion_by_target(samples, findings.target),
        )
    return Figure(
        "motion",
        "Head motion by class",
        f"{meaning} {BOXES} Ideally, the classes look alike.",
        lambda: plots.plot_distribution(samples, "mean_fd", "true"),
    )


def _edges_and_motion(findings: Findings, method: str) -> list[Block]:
    rows = rows_of(findings.results.motion, method)
    scans = int(findings.samples["mean_fd"].notna().sum())
    if len(rows) < 2 or not rows["edges"].sum() or scans < 4:
        return [Absent("The effect of motion on connectivity could not be measured.")]
    mean = fixed(float(np.average(rows["r"], weights=rows["edges"])), 2)
    figure = Figure(
        f"edges_and_motion_{method}",
        "Connectivity and head motion (QC-FC)",
        "Each edge (a connection between two regions) was correlated with mean FD across scans; "
        f"the mean r is {mean}. A histogram that is shifted from the curve, or wider than it, "
        "suggests that motion still affects the networks.",
        lambda: plots.plot_edge_motion(rows, scans),
    )
    return [figure]
