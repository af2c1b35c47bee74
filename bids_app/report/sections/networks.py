"""What the networks look like, and how modular they are."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from bids_app.records.arrays import Floats
from bids_app.report import plots
from bids_app.report.edge_weights import meaning_of
from bids_app.report.findings import Findings
from bids_app.report.page import Absent, Block, Figure, Section, Text
from bids_app.report.plots.matrices import colour_limit
from bids_app.report.regions import Regions
from bids_app.report.sections.cohort import BOXES
from bids_app.report.words import class_name, number

_SCALE = "The colour scale stops at the 99th percentile; missing edges are grey."


def section(findings: Findings) -> Section:
    means = findings.switched(lambda *chosen: list(_means(*chosen)), lacking="network")
    return Section("networks", "Networks", [means, _modularity(findings)])


def _means(findings: Findings, method: str) -> Iterator[Block]:
    means = {str(name): mean for name, mean in findings.results.networks.get(method, {}).items()}
    if not means:
        yield Absent("No mean network was saved for this method.")
        return
    network_method = findings.details(method)["network_method"]
    meaning = meaning_of(network_method)
    final = findings.final_parameters(method, prefix=f"{network_method}.")
    regions = findings.regions(method) if meaning.node == "Region" else None
    yield Text(_largest(findings, list(means.values()), regions))
    yield Text(meaning.sentence + f" Shown at the saved model's settings: {final}." * bool(final))
    plot = partial(plots.plot_matrix, regions=regions, node=meaning.node)
    limit = colour_limit(list(means.values()))
    for place, name in enumerate(findings.classes or means, 1):
        who = "all scans" if findings.regress else class_name(name)
        scans = who if findings.regress else f"the scans of {who}, on one scale for all classes"
        title = f"Method: {method}; mean of {who}"
        yield Figure(
            f"networks_{method}" + f"_class{place}" * (not findings.regress),
            f"Mean network: {who}",
            f"The average over {scans}. {_SCALE}",
            partial(plot, means[name], title=title, label=meaning.label, limit=limit),
        )
    for place, name in enumerate(findings.classes[1:], 2):
        difference = means[name] - means[findings.classes[0]]
        name, first = class_name(name), findings.called[0]
        title = f"Method: {method}; {name} minus {first}"
        yield Figure(
            f"networks_{method}" + f"_difference{place}" * (len(findings.classes) > 2),
            f"Difference: {name} minus {first}",
            f"Red is higher in {name}, and blue is higher in {first}. The difference has its own "
            "colour scale. It is descriptive, not a statistical test.",
            partial(plot, difference, title=title, label="Difference in means"),
        )


def _largest(findings: Findings, means: list[Floats], regions: pd.DataFrame | None) -> str:
    """The strongest edge of one mean network, or the edge in which several differ most."""
    first, second = np.triu_indices(len(means[0]), 1)
    edges = np.array([mean[first, second] for mean in means])
    values = edges[0] if findings.regress else np.ptp(edges, axis=0)
    if not np.nan_to_num(values).any():
        return "The mean network is empty." if findings.regress else "The mean networks are equal."
    top = np.nanargmax(np.abs(values))
    where = f"clusters {first[top] + 1} and {second[top] + 1}"
    if regions is not None:
        labels = Regions.of(regions).labels
        where = f"{labels[first[top]]} and {labels[second[top]]}"
    typical = number(float(np.nanmean(np.abs(values))))
    if findings.regress:
        return (
            f"The mean network's strongest edge ({number(values[top])}) is between {where}; the "
            f"average edge has a size of {typical}."
        )
    return (
        f"The classes' mean networks differ by {typical} in the average edge, and by at most "
        f"{number(values[top])}, between {where}."
    )


def _modularity(findings: Findings) -> Block:
    table = findings.results.modularity
    if table["modularity"].isna().all():
        return Absent("Modularity could not be measured for these networks.")
    table = findings.in_order(table)
    table = table.assign(method=pd.Categorical(table["method"], findings.network_methods))
    hue = None if findings.regress else "true"
    return Figure(
        "modularity",
        "Modularity, for all methods",
        f"How clearly each scan's network divides into communities; 0 means not at all. {BOXES} "
        "Sparse networks tend to score higher, so a higher Q does not mean a better method.",
        lambda: plots.plot_distribution(
            table, "modularity", "method", hue=hue, label="Modularity (Q)"
        ),
    )
