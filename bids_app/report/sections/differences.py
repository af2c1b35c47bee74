"""Where connectivity differs between the classes, or varies with the target."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bids_app.records.results import LOG_MOTION
from bids_app.report import plots
from bids_app.report.confounding import motion_p
from bids_app.report.edge_tests import adjustments, compared
from bids_app.report.findings import SIGNIFICANT, Findings, rows_of
from bids_app.report.page import Absent, Block, Cell, Concern, Figure, Section, Table, Text
from bids_app.report.plots.differences import statistic_of
from bids_app.report.regions import Regions, hubs
from bids_app.report.sections.features import DRAWN, LISTED, directions, region_cells
from bids_app.report.words import (
    count_cell,
    counted,
    listed,
    number_cell,
    p_cell,
    p_is,
    plain,
    uncapitalised,
    value_of,
)

_LISTED_COMPONENTS = 10  # or all that are significant, if there are more
_DRAWN_COMPONENTS = 8


def section(findings: Findings) -> Section:
    title = "Edge-wise associations" if findings.regress else "Group differences"
    if not (tests := findings.summary.get("edge_tests")) or findings.results.edge_tests.empty:
        return Section("differences", title, [])
    what = f"an association with {findings.target}" if findings.regress else "a group difference"
    if tests["paired"] and "sample" not in tests:
        what += " within participants"
    how = [
        f"Each edge was tested for {what}{adjustments(tests)}.",
        *compared(tests, findings.target),
        "The tests do not depend on the prediction model. Each method's are corrected separately.",
    ]
    warnings = []
    adjusts_for_motion = {"mean_fd", LOG_MOTION} & set(tests["adjusted_for"])
    if not adjusts_for_motion and motion_p(findings) < SIGNIFICANT:
        text = (
            "Head motion is related to the target, and can cause differences by itself. To see "
            "which remain, run again with --covariates mean_fd."
        )
        warnings.append(Concern("These tests are not adjusted for head motion.", text))
    panels = findings.switched(
        lambda *chosen: list(_panel(*chosen, warnings=warnings)), lacking="edges"
    )
    blocks: list[Block] = [panels, Text(" ".join(how))]
    if "component_p" not in tests:
        more = "family-wise error correction and the network-based statistic"
        blocks.append(Absent(f"For {more}, add --permutations 1000."))
    return Section("differences", title, blocks)


def _panel(findings: Findings, method: str, *, warnings: list[Concern]) -> Iterator[Block]:
    rows, regions = rows_of(findings.results.edge_tests, method), findings.regions(method)
    if rows.empty or rows["p"].isna().all():
        yield Absent("The edges of this method were not tested.")
        return
    passed = rows[rows["q"] <= SIGNIFICANT]
    yield Text(" ".join(_counts(findings, method, rows, passed)))
    yield from warnings
    colours = "Darker means a larger difference between the classes."
    if len(findings.classes) <= 2:
        higher, lower = map(uncapitalised, _signs(findings))
        colours = f"Red: {higher}. Blue: {lower}."
    yield Figure(
        f"edge_tests_{method}",
        "Edge-wise tests",
        "Below the diagonal, the test statistic of every edge. Above it, only the edges that are "
        f"significant after FDR correction (q ≤ 0.05). {colours}",
        lambda: plots.plot_edge_tests(rows, regions),
    )
    if len(networks := rows_of(findings.results.network_tests, method)):
        yield Figure(
            f"network_tests_{method}",
            "Tests within and between networks",
            "The same test on the mean edge weight within and between the atlas's networks or "
            f"lobes. A star marks q ≤ 0.05. {colours}",
            lambda: plots.plot_network_tests(networks),
        )
    if len(passed):
        yield _edges(findings, passed, f"significant_{method}", "Significant edges")
    for _, component in _significant_components(findings, method)[:_DRAWN_COMPONENTS].iterrows():
        place = int(component["component"])
        title = f"Network-based statistic: component {place} ({p_is(component['p_fwe'])})"
        edges = rows[rows["component"] == place]
        yield _edges(findings, edges, f"component{place}_{method}", title)
    if len(components := rows_of(findings.results.components, method)):
        yield _components(findings, method, components, rows)
    yield _table(findings, method, rows)


def _significant_components(findings: Findings, method: str) -> pd.DataFrame:
    components = rows_of(findings.results.components, method)
    return components[components["p_fwe"] <= SIGNIFICANT] if len(components) else components


def _direction(findings: Findings, component: "pd.Series[Any]") -> str:
    higher, lower = _signs(findings)
    return lower if plain(component["direction"]) == "negative" else higher


def _signs(findings: Findings) -> tuple[str, str]:
    if len(findings.classes) > 2:
        return "Differs between classes", ""
    return directions(findings, findings.summary.get("positive_class"))


def _counts(
    findings: Findings, method: str, rows: pd.DataFrame, passed: pd.DataFrame
) -> Iterator[str]:
    tested = counted(rows["p"].notna().sum(), "edge")
    some = f"{len(passed):,}" if len(passed) else "None"
    verb = "are" if len(passed) > 1 else "is"
    yield f"{some} of the {tested} {verb} significant after FDR correction (q ≤ 0.05)."
    if "p_fwe" in rows and rows["p_fwe"].notna().any():
        surviving = _some((rows["p_fwe"] <= SIGNIFICANT).sum(), "edge")
        yield f"Family-wise error correction leaves {surviving}."
        components = _significant_components(findings, method)
        found = _some(len(components), "significant component")
        each = [
            f"one of {counted(row['edges'], 'edge')} "
            f"({uncapitalised(_direction(findings, row))}; {p_is(row['p_fwe'])})"
            for _, row in components.iterrows()
        ]
        if each:
            found += f": {listed(each, most=_DRAWN_COMPONENTS)}"
        yield f"The network-based statistic finds {found}."
    if not len(passed) and findings.beats_chance(method):
        yield "A model can still predict well, by combining many small differences."


def _some(count: int, noun: str) -> str:
    return counted(count, noun) if count else f"no {noun}s"


def _edges(findings: Findings, rows: pd.DataFrame, name: str, title: str) -> Figure:
    regions = findings.regions(rows["method"].iloc[0])
    located = Regions.of(regions).coordinates is not None
    plot = plots.plot_glass_brain if located else plots.plot_circle
    which = f"The {DRAWN} strongest of " * (len(rows) > DRAWN) + counted(len(rows), "edge")
    return Figure(
        name,
        title,
        f"{which}; thicker lines have a larger test statistic.",
        lambda: plot(rows, regions, value=statistic_of(rows), top=DRAWN, signs=_signs(findings)),
    )


def _components(findings: Findings, method: str, rows: pd.DataFrame, edges: pd.DataFrame) -> Table:
    n_listed = max(_LISTED_COMPONENTS, len(_significant_components(findings, method)))
    threshold = findings.summary["edge_tests"].get("component_p")
    return Table(
        f"components_{method}",
        "Network-based statistic: the largest components",
        f"A component is a connected set of edges with uncorrected p < {threshold:g}. Its p-value "
        "is corrected for family-wise error, and applies to the component as a whole, not to any "
        f"one edge. Significant ones are drawn above, up to {_DRAWN_COMPONENTS}. In brackets: a "
        "region's edges in the component. components.tsv has the full list.",
        ["Component", "Direction", "Edges", "Regions", "p (FWE)", "Most connected regions"],
        [
            [
                count_cell(row["component"]),
                Cell(_direction(findings, row)),
                count_cell(row["edges"]),
                count_cell(row["regions"]),
                p_cell(row["p_fwe"]),
                Cell(hubs(edges[edges["component"] == row["component"]])),
            ]
            for _, row in rows.head(n_listed).iterrows()
        ],
        folded=bool(rows["p_fwe"].min() > SIGNIFICANT),
    )


def _table(findings: Findings, method: str, rows: pd.DataFrame) -> Table:
    top, region = rows.nsmallest(LISTED, "p"), region_cells(findings.regions(method))
    column = statistic_of(rows)
    corrected = {"q": "q (FDR)", "p_fwe": "p (FWE)"}
    corrected = {
        name: t for name, t in corrected.items() if name in rows and top[name].notna().any()
    }
    if findings.regress:
        effect = f"the change in edge weight for each unit of {findings.target}"
    elif column == "t":
        effect = f"the difference in edge weight, {' minus '.join(findings.called[::-1])}"
    else:
        effect = "partial eta squared"
    return Table(
        f"edge_table_{method}",
        f"The {counted(len(top), 'edge')} with the smallest p-values",
        f"Effect: {effect}. edge_tests.tsv has the full list.",
        [
            "Region",
            "Connected to",
            "Effect",
            "t" if column == "t" else "F",
            "p",
            *corrected.values(),
        ],
        [
            [
                region(row["region_a"]),
                region(row["region_b"]),
                *(number_cell(value_of(row, name)) for name in ("effect", column)),
                *(p_cell(value_of(row, name)) for name in ("p", *corrected)),
            ]
            for _, row in top.iterrows()
        ],
        folded=not (top["q"] <= SIGNIFICANT).any(),
    )
