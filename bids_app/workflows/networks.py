"""The networks that the participant level writes: one for each sample, method and grid point."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.errors import UsageError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import ALL
from bids_app.networks.catalogue import METHODS
from bids_app.outputs.dataset import output_uri
from bids_app.outputs.files import digest, read_json, write
from bids_app.outputs.names import Names
from bids_app.outputs.sidecars import (
    NetworkSidecar,
    is_current,
    is_whole,
    network_metadata,
    sidecar_of,
    with_sidecar,
)
from bids_app.outputs.tsv import matrix_bytes
from bids_app.records import limits
from bids_app.records.parameter import Point, expand
from bids_app.records.provenance import NetworkRecord
from bids_app.records.regions import modules_of
from bids_app.records.sample import Sample
from bids_app.records.scan import Scan
from bids_app.workflows.series import Extracted, Recipe

log = logging.getLogger(__name__)

Grids = dict[str, list[Point]]  # by method
NEEDS_MODULES = "fbnmr"  # the method that needs each region to belong to a module


@dataclass(frozen=True, eq=False)
class Network:
    """A network to be written. `runs` are those of its sample that passed the quality limits."""

    method: str
    point: Point
    runs: Sequence[Extracted]
    path: Path

    @property
    def fingerprint(self) -> str:
        return digest([_series_digest(self.runs), self.method, self.point])


def grids(analysis: Analysis, atlas: Atlas) -> Grids:
    """The grid points of each method that can run on one person's scans with this atlas."""
    named = list(map(str, analysis.methods)) or analysis.run_methods
    methods = list(METHODS) if ALL in named else named
    by_method = {}
    for name in methods:
        if METHODS[name].learns_from_cohort:
            log.info("%s learns from a cohort, so the group level writes its networks.", name)
        elif name == NEEDS_MODULES and modules_of(atlas.regions) is None:
            problem = f"{name} needs an atlas, or --region-names, with a `network` for each region."
            if name in analysis.methods:
                raise UsageError(problem)
            log.info("%s It is skipped.", problem)
        else:
            by_method[name] = _grid(name, analysis)
    return by_method


def _grid(method: str, analysis: Analysis) -> list[Point]:
    """Each parameter takes the values of --param, or else the middle of its default grid."""
    entry = METHODS[method]
    values: dict[str, tuple[float, ...]] = {
        f"{method}.{parameter}": (middle,) for parameter, middle in entry.middle.items()
    }
    for key, given in analysis.params.items():
        if key.startswith(f"{method}."):
            values[key] = tuple(given)
    n_points = prod(map(len, values.values()))
    if n_points > limits.MAX_CANDIDATES:
        raise UsageError(
            f"{method} would write {n_points:,} networks for each person; the limit is "
            f"{limits.MAX_CANDIDATES:,}. Give --param fewer values."
        )
    return expand(method, entry.parameters, values)


def missing(
    names: Names, grids: Grids, scans: Sequence[Scan], runs: Sequence[Extracted]
) -> list[Network]:
    """The sample's networks that are absent or out of date.

    They are named after all its `scans`, not the `runs` that passed, so an exclusion renames none.
    """
    if not runs:
        return []
    networks = []
    for method, grid in grids.items():
        middle = METHODS[method].middle
        for point in grid:
            non_default = {key: value for key, value in point.items() if value != middle.get(key)}
            network = Network(method, point, runs, names.network(scans, method, non_default))
            if not is_current(network.path, network.fingerprint):
                networks.append(network)
    return networks


def remove_outdated(names: Names, scans: Sequence[Scan], runs: Sequence[Extracted]) -> None:
    """Delete the sample's networks, of any method, whose series have since changed."""
    for path in set(names.networks(scans)).difference(on_disk(names, scans, runs)):
        write({}, obsolete=[sidecar_of(path), path])


def on_disk(
    names: Names, scans: Sequence[Scan], runs: Sequence[Extracted]
) -> dict[Path, NetworkSidecar]:
    """The sample's networks that were made from these series, whichever job wrote them."""
    sidecars = {path: read_json(sidecar_of(path), NetworkSidecar) for path in names.networks(scans)}
    return {
        path: sidecar
        for path, sidecar in sidecars.items()
        if sidecar.get("SeriesFingerprint") == _series_digest(runs) and is_whole(path, sidecar)
    }


def describe(networks: Iterable[tuple[str, Mapping[str, float]]]) -> list[NetworkRecord]:
    """Each method and grid point once, for the methods paragraph."""
    distinct = {digest([name, point]): (METHODS[name], point) for name, point in networks}
    return [
        {"title": entry.title, "citation": entry.citation, "parameters": point}
        for entry, point in distinct.values()
    ]


def _series_digest(runs: Sequence[Extracted]) -> str:
    return digest([run.sidecar["Fingerprint"] for run in runs])


def compute(recipe: Recipe, network: Network, sample: Sample) -> str | None:
    """Write the network. Return a warning if it cannot be made, or may be inexact."""
    entry = METHODS[network.method]
    method = entry.load()().for_regions(modules_of(recipe.atlas.regions))
    if objection := method.objection([sample], network.point):
        return f"{network.path.name} is not written: {objection}"
    # Each point is solved alone, so that the file does not depend on the rest of the grid.
    (step,) = method.fit_grid([sample], [network.point], [np.arange(1)])
    matrix = step.networks[:1][0]
    diagnostics = dict(*step.diagnostics)
    sources = [recipe.source(run) for run in network.runs]
    regions = recipe.names.regions(network.runs[0].scan)
    metadata = network_metadata(entry.name, entry.title, network.point, sources) | {
        "NodeFiles": [output_uri(regions, recipe.names.root)],
        "Diagnostics": diagnostics,
        "SeriesFingerprint": _series_digest(network.runs),
        "Fingerprint": network.fingerprint,
    }
    write(with_sidecar(network.path, matrix_bytes(recipe.region_names, matrix), metadata))
    if not diagnostics.get("converged", True):
        return f"{network.path.name}: the solver stopped short, so it may be inexact."
    return None
