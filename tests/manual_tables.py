"""Refreshes the generated parts of the manual: python -m tests.manual_tables

A page marks such a part with `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import re
from inspect import getdoc
from itertools import pairwise
from pathlib import Path

from bids_app.atlases.catalogue import ATLASES
from bids_app.evaluation.catalogue import CLASSIFIERS, SELECTORS
from bids_app.networks.catalogue import METHODS
from bids_app.records import limits
from bids_app.records.results import TABLES, Results
from bids_app.signals.options import PRESETS

DOCS = Path(__file__).parents[1] / "docs"
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
LIMITS = {
    "MAX_SAMPLES": "Samples in one analysis",
    "MAX_REGIONS": "Regions",
    "MAX_VOLUMES": "Volumes in a run",
    "MAX_VOXELS": "Voxels in a volume",
    "MAX_TR": "Repetition time, in seconds",
    "MAX_TABLE_BYTES": "Bytes in a table, unpacked",
    "MAX_COHORT_BYTES": "Bytes in a cohort's `.mat` file",
    "MAX_CLASSES": "Classes",
    "MAX_CANDIDATES": "Candidates in one method's search",
    "MAX_REPEATS": "`--repeats`",
    "MAX_PERMUTATIONS": "`--permutations`",
}


def table(header, rows):
    head, *body = (f"| {' | '.join(cells)} |\n" for cells in [header, *rows])
    return head + "|---" * len(header) + "|\n" + "".join(body)


def grid(parameters):
    """Default values, as --param takes them."""

    def values(numbers):
        steps = {round(b - a, 10) for a, b in pairwise(numbers)}
        if len(numbers) > 2 and len(steps) == 1:
            return f"{numbers[0]:g}:{numbers[-1]:g}:{steps.pop():g}"
        return ",".join(f"{number:g}" for number in numbers)

    return " ".join(f"`{each.name}={values(each.default)}`" for each in parameters if each.default)


def sources(citation):
    return " and ".join(
        f"{author} {year}"
        for author, year in re.findall(r"(?:^|\d\. )([A-Z][\w-]+) [^()]*\((\d{4})\)", citation)
    )


def methods():
    rows = [
        (f"`{name}`", each.title, grid(each.parameters), sources(each.citation))
        for name, each in METHODS.items()
    ]
    return table(("`--method`", "Network", "Default grid", "First author"), rows)


def steps():
    selectors = [chain[0] for chain in SELECTORS.values() if len(chain) == 1]
    rows = [
        (f"`{option} {each.name}`", each.title, grid(each.parameters))
        for option, entries in (("--select", selectors), ("--classifier", CLASSIFIERS.values()))
        for each in entries
    ]
    return table(("Option", "Step", "Default parameters"), rows)


def atlases():
    rows = [(f"`{name}`", str(each.size), sources(each.citation)) for name, each in ATLASES.items()]
    return table(("`--atlas`", "Regions", "First author"), rows)


def presets():
    rows = [(f"`{name}`", each.words) for name, each in PRESETS.items()]
    return table(("`--denoise`", "Regressors"), rows)


def sizes():
    rows = [
        (LIMITS[name], f"{value:,.0f}")
        for name, value in vars(limits).items()
        if name.startswith("MAX_")
    ]
    return table(("Quantity", "At most"), rows)


def outputs():
    holds = dict(re.findall(r"^(\w+) : DataFrame\n +(.*?)\.\s", getdoc(Results), re.MULTILINE))
    return table(("Table", "Holds"), [(f"`{name}.tsv`", holds[name]) for name in TABLES])


def classes():
    return "\n".join(f"::: bids_app.networks.{each.location}\n" for each in METHODS.values())


PARTS = {f.__name__: f for f in (methods, steps, atlases, presets, sizes, outputs, classes)}


def refreshed(text):
    return PART.sub(lambda part: f"{part[1]}\n{PARTS[part[2]]()}\n{part[3]}", text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
