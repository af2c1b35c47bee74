"""The edges and regions that the predictions rest on."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from bids_app.report import plots
from bids_app.report.findings import Findings, rows_of
from bids_app.report.page import Absent, Block, Cell, Figure, Section, Table, Text
from bids_app.report.plots.differences import as_matrix
from bids_app.report.regions import Regions, hubs, region_label
from bids_app.report.words import (
    NOT_KNOWN,
    class_name,
    counted,
    listed,
    number_cell,
    percent,
    plain,
    uncapitalised,
    value_of,
)

DRAWN, LISTED = 20, 50


def section(findings: Findings) -> Section:
    caveat = Text("These describe the models, and are not a statistical test of any connection.")
    panels = findings.switched(_panel, lacking="features")
    return Section("features", "Predictive features", [panels, caveat])


def _strongest(findings: Findings, method: str, rows: pd.DataFrame) -> Iterator[str]:
    top = rows.iloc[0]
    feature = f"the {str(top['kind']).replace('_', ' ')} of {region_label(top['region_1'])}"
    if top["kind"] == "edge":
        ends = listed(map(region_label, top[["region_1", "region_2"]]))
        feature = f"the connection between {ends}"
    higher, lower = directions(findings, top["class"])
    direction = uncapitalised(higher if top["pattern"] > 0 else lower)
    yield f"The feature that the model's output followed most closely is {feature} ({direction})."
    regions = rows_of(findings.results.region_weights, method)
    names = regions[regions["pattern"] > 0].nlargest(3, "pattern")["region"]
    if len(names) > 1:
        yield f"The most involved regions are {listed(map(region_label, names))}."
    if not findings.beats_chance(method):
        yield "This method was not clearly above chance, so these may be noise."


def _panel(findings: Findings, method: str) -> list[Block]:
    rows = rows_of(findings.results.features, method)
    if rows.empty:
        return [Absent("No feature was selected in any fold.")]
    blocks: list[Block] = [Text(" ".join(_strongest(findings, method, rows)))]
    blocks += _cpm(findings, method)
    if len(findings.classes) > 2:
        owners = rows["class"].map(plain)
        for place, name in enumerate(findings.classes, 1):
            if len(own := rows[owners == name]):
                tag, suffix = f"{method}_class{place}", f": {class_name(name)} vs the rest"
                blocks += _figures(findings, own, tag, suffix)
                blocks.append(_table(findings, own, tag, suffix))
        return [*blocks, *_regions(findings, method), *_no_brain(findings, method)]
    blocks += [*_figures(findings, rows, method, ""), *_regions(findings, method)]
    return [*blocks, _table(findings, rows, method, ""), *_no_brain(findings, method)]


def _no_brain(findings: Findings, method: str) -> list[Block]:
    if Regions.of(findings.regions(method)).coordinates is not None:
        return []
    reason = "the regions have no coordinates. Name their atlas with --atlas"
    return [Absent(f"There is no glass brain: {reason}.")]


def directions(findings: Findings, name: object) -> tuple[str, str]:
    """What a positive and a negative value mean, for the class so named."""
    if findings.regress:
        return f"Increases with {findings.target}", f"Decreases with {findings.target}"
    return f"Higher in {class_name(name)}", f"Lower in {class_name(name)}"


def region_cells(regions: pd.DataFrame) -> Callable[[object], Cell]:
    """Each region by its anatomical name where it has one, with its label and network below."""
    atlas = Regions.of(regions)
    modules = atlas.modules or [""] * len(atlas.names)
    cells = {}
    for key, *names in zip(atlas.names, atlas.titles, atlas.labels, modules, strict=True):
        name, *details = filter(None, names)
        cells[key] = Cell(name, detail=" · ".join(details))
    return lambda name: cells[plain(name)]


def _figures(findings: Findings, rows: pd.DataFrame, tag: str, suffix: str) -> list[Block]:
    regions, top = findings.regions(rows["method"].iloc[0]), rows.head(DRAWN)
    marks = " ".join(
        "Each line is a connection; thicker lines have a stronger activation pattern."
        if is_edge
        else "Each coloured dot is a measure of one region; larger dots have a stronger pattern."
        for is_edge in (top["kind"] == "edge").unique()
    )
    signs = directions(findings, rows["class"].iloc[0])
    said = f"The top {counted(len(top), 'feature')}"
    located = Regions.of(regions).coordinates is not None
    brain = Figure(
        f"glass_brain_{tag}",
        f"Glass brain{suffix}",
        f"{said}, in axial, sagittal and coronal views. {marks} L and R are the participant's left "
        "and right; P is posterior and A anterior.",
        partial(plots.plot_glass_brain, top, regions, signs=signs),
    )
    circle = Figure(
        f"circle_{tag}",
        f"Connectogram{suffix}",
        f"{said}. {marks}" + " The left hemisphere is on the left." * located,
        partial(plots.plot_circle, top, regions, signs=signs),
    )
    return [brain, circle] if located else [circle]


def _cpm(findings: Findings, method: str) -> Iterator[Block]:
    table, regions = findings.results.cpm_networks, findings.regions(method)
    if table.empty:
        return
    by_class = rows_of(table, method).groupby("class", sort=False, dropna=False)
    for place, (name, rows) in enumerate(by_class, 1):
        signs = dict(zip(("positive", "negative"), directions(findings, name), strict=True))
        said = []
        for network, meaning in signs.items():
            edges = rows[(rows["network"] == network) & (rows["frequency"] > 0.5)]
            said.append(
                f"The {network} network ({uncapitalised(meaning)}) has "
                f"{counted(len(edges), 'edge')} selected in most training sets"
                + (f"; the regions with the most are {hubs(edges)}." if len(edges) else ".")
            )
        signed = rows["frequency"].where(rows["network"] == "positive", -rows["frequency"])
        matrix = as_matrix(rows[["region_a", "region_b"]], signed, Regions.of(regions).names, 0)
        suffix = f": {class_name(name)} vs the rest" * (len(findings.classes) > 2)
        yield Figure(
            f"cpm_{method}" + f"_class{place}" * bool(suffix),
            f"CPM's positive and negative networks{suffix}",
            "Red edges belong to the positive network and blue to the negative; darker ones were "
            f"selected in more training sets. {' '.join(said)} cpm_networks.tsv has the full list.",
            partial(
                plots.plot_matrix,
                matrix,
                regions,
                title=f"Method: {method}{suffix}",
                label="Selection frequency (signed)",
                limit=1,
                signed=True,
            ),
        )


def _regions(findings: Findings, method: str) -> list[Block]:
    rows = rows_of(findings.results.region_weights, method)
    if not (rows["pattern"] > 0).any():
        return []
    caption = (
        "For each region, the absolute activation patterns of all its features, summed. A long bar "
        "marks a region that is involved in many predictive features, or in strong ones."
    )
    draw = partial(plots.plot_regions, rows)
    return [Figure(f"regions_{method}", "Most involved regions", caption, draw)]


def _table(findings: Findings, rows: pd.DataFrame, tag: str, suffix: str) -> Table:
    top, region = rows.head(LISTED), region_cells(findings.regions(rows["method"].iloc[0]))
    higher, lower = directions(findings, rows["class"].iloc[0])
    selects = findings.selects_features(rows["method"].iloc[0])
    selected = selects and bool((rows["frequency"] < 1).any())
    body = []
    for rank, (_, row) in enumerate(top.iterrows(), 1):
        frequency, weight, pattern = (value_of(row, n) for n in ("frequency", "weight", "pattern"))
        kind = str(row["kind"]).replace("_", " ")
        body.append(
            [
                Cell(str(rank), rank),
                region(row["region_1"]),
                region(row["region_2"]) if kind == "edge" else Cell(kind),
                *[Cell(percent(frequency, 0), frequency)] * selected,
                number_cell(weight),
                number_cell(pattern),
                Cell(higher if pattern > 0 else lower if pattern < 0 else NOT_KNOWN),
            ]
        )
    meaning = "coefficient, which may serve only to cancel noise"
    if "forest" in findings.details(rows["method"].iloc[0])["classifier"]:
        meaning = "weight, which for a forest is its importance and has no sign"
    second = "Connected to" if (top["kind"] == "edge").all() else "Feature"
    return Table(
        f"features_{tag}",
        f"Top {len(top)} of " * (len(top) < len(rows)) + counted(len(rows), "feature") + suffix,
        "Selected: the proportion of training sets that kept the feature; it counts as 0 in the "
        "others. " * selected + f"Weight: the feature's mean {meaning}. Pattern: "
        "Haufe's activation pattern, the feature's correlation with the model's output; this is "
        "the one to interpret. features.tsv has the full list.",
        ["Rank", "Region", second, *["Selected"] * selected, "Weight", "Pattern", "Direction"],
        body,
        folded=bool(suffix),
    )
