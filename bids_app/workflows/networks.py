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
NEEDS_MODULES = "fbnmr"


@dataclass(frozen=True, eq=False)
class Network:
    """One to be written. `runs` are those of its sample that passed."""

    method: str
    point: Point
    runs: Sequence[Extracted]
    path: Path

    @property
    def fingerprint(self) -> str:
        return digest([_series_digest(self.runs), self.method, self.point])


def grids(analysis: Analysis, atlas: Atlas) -> Grids:
    """Each method at the middle of its default grid, or at the values given."""
    chosen = {}
    named = list(map(str, analysis.methods))
    for name in METHODS if ALL in named else named or analysis.run_methods:
        entry = METHODS[name]
        given: dict[str, tuple[float, ...]]
        given = {f"{name}.{key}": (value,) for key, value in entry.middle.items()}
        given |= {key: tuple(v) for key, v in analysis.params.items() if key.startswith(f"{name}.")}
        if entry.learns_from_cohort:
            log.info("%s learns from a cohort, so the group level writes its networks.", name)
        elif name == NEEDS_MODULES and modules_of(atlas.regions) is None:
            lack = f"{name} needs an atlas, or --region-names, with a `network` for each region."
            if name in analysis.methods:
                raise UsageError(lack)
            log.info("%s It is skipped.", lack)
        elif (count := prod(map(len, given.values()))) > limits.MAX_CANDIDATES:
            raise UsageError(
                f"{name} would write {count:,} networks for each person; the limit is "
                f"{limits.MAX_CANDIDATES:,}. Give --param fewer values."
            )
        else:
            chosen[name] = expand(name, entry.parameters, given)
    return chosen


def missing(
    names: Names, grids: Grids, scans: Sequence[Scan], runs: Sequence[Extracted]
) -> list[Network]:
    """A sample's networks are named after all its `scans`, so that an exclusion renames none."""
    networks = []
    for name, grid in grids.items():
        middle = METHODS[name].middle
        for point in grid:
            unusual = {key: value for key, value in point.items() if value != middle.get(key)}
            networks.append(Network(name, point, runs, names.network(scans, name, unusual)))
    return [each for each in networks if runs and not is_current(each.path, each.fingerprint)]


def remove_outdated(names: Names, scans: Sequence[Scan], runs: Sequence[Extracted]) -> None:
    """Networks of other methods stay, unless the series that they came from have changed."""
    for path in set(names.networks(scans)).difference(on_disk(names, scans, runs)):
        write({}, [sidecar_of(path), path])


def on_disk(
    names: Names, scans: Sequence[Scan], runs: Sequence[Extracted]
) -> dict[Path, NetworkSidecar]:
    """The sample's networks from these very series, whichever job wrote them."""
    sidecars = {path: read_json(sidecar_of(path), NetworkSidecar) for path in names.networks(scans)}
    return {
        path: sidecar
        for path, sidecar in sidecars.items()
        if sidecar.get("SeriesFingerprint") == _series_digest(runs) and is_whole(path, sidecar)
    }


def describe(made: Iterable[tuple[str, Mapping[str, float]]]) -> list[NetworkRecord]:
    """Each method and grid point once, for the methods paragraph."""
    distinct = {digest([name, point]): (METHODS[name], point) for name, point in made}
    return [
        {"title": entry.title, "citation": entry.citation, "parameters": point}
        for entry, point in distinct.values()
    ]


def _series_digest(runs: Sequence[Extracted]) -> str:
    return digest([run.sidecar["Fingerprint"] for run in runs])


def compute(recipe: Recipe, network: Network, sample: Sample) -> str | None:
    """Write the network, or say why this sample cannot have it."""
    entry = METHODS[network.method]
    method = entry.load()().for_regions(modules_of(recipe.atlas.regions))
    if objection := method.objection([sample], network.point):
        return f"{network.path.name} is not written: {objection}"
    # Alone, not along a grid, so that the file does not depend on what else was asked for.
    (step,) = method.fit_grid([sample], [network.point], [np.arange(1)])
    matrix, diagnostics = step.networks[:1][0], dict(*step.diagnostics)
    sources = [recipe.source(run) for run in network.runs]
    metadata = network_metadata(entry.name, entry.title, network.point, sources) | {
        "Diagnostics": diagnostics,
        "SeriesFingerprint": _series_digest(network.runs),
        "Fingerprint": network.fingerprint,
    }
    write(with_sidecar(network.path, matrix_bytes(recipe.region_names, matrix), metadata))
    if not diagnostics.get("converged", True):
        return f"{network.path.name}: the solver stopped short, so it may be inexact."
    return None
