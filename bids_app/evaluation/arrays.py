"""From the arrays and tables that are given in Python to a Study."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_app.errors import DataError, UsageError, UserError, flag
from bids_app.evaluation.analysis import OPTION_NAMES, Analysis
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.evaluation.study import AtlasSamples, Origin, Study
from bids_app.formats.region_names import OTHER_ATLAS, disagreement
from bids_app.labels.frame import as_frame, read_frame_labels
from bids_app.networks.scans import Scans, as_list, as_samples, region_names
from bids_app.parallel import workers
from bids_app.records import limits
from bids_app.records.matrices import is_network, symmetrised
from bids_app.records.provenance import Provenance
from bids_app.records.sample import Sample
from bids_app.records.transposed import evidence_of_region_rows

Data = Study | Scans | Mapping[str, Scans]  # a mapping holds several atlases
LabelData = pd.DataFrame | ArrayLike | None
Regions = pd.DataFrame | Mapping[str, pd.DataFrame] | None

SAMPLED = 6  # scans that are checked for being transposed; fewer would be weak evidence


@contextmanager
def in_python(n_jobs: int | None) -> Iterator[None]:
    """Use so many cores or, with None, the caller's. An error says how its option is spelt here."""
    try:
        with nullcontext() if n_jobs is None else workers(n_jobs):
            yield
    except UserError as error:
        if error.option and flag(error.option) in str(error):
            keyword = {name: field for field, name in OPTION_NAMES.items()}.get(error.option)
            error.add_note(f"In Python, {flag(error.option)} is {keyword or error.option}=.")
        raise


def as_study(data: Data, labels: LabelData, analysis: Analysis, regions: Regions = None) -> Study:
    """With `analysis` as its options. A Study keeps its own where those are at their defaults."""
    if isinstance(data, Study):
        if labels is not None or regions is not None:
            raise UsageError(
                "A study has its own labels and regions. Give the analysis by name: "
                "evaluate(study, analysis=Analysis(...))."
            )
        changes: dict[str, Any] = analysis.changes()
        return replace(data, analysis=replace(data.analysis, **changes))

    atlases = {}
    for name, scans in data.items() if isinstance(data, Mapping) else [("", data)]:
        table = regions.get(name) if isinstance(regions, Mapping) else regions
        atlas = _atlas_samples(str(name), scans, table, analysis.ready_made)
        atlases[atlas.record["name"]] = atlas
    frames = [as_frame(labels, len(a.samples), analysis.target) for a in atlases.values()]
    count = len(frames[0])
    if any(len(frame) != count for frame in frames):
        raise DataError("Every atlas needs the same scans, but their numbers differ.")
    return Study(
        atlases=atlases,
        scan_rows=[[row] for row in range(count)],
        read_labels=cache(partial(read_frame_labels, frames[0])),
        origin=Origin(_provenance(atlases)),
        analysis=analysis,
        quality=pd.DataFrame(index=range(count)),
        processing=[""] * count,
    )


def _atlas_samples(
    name: str, scans: Scans, regions: pd.DataFrame | None, ready_made: bool
) -> AtlasSamples:
    scans = as_list(scans)
    header = region_names(scans)
    if header and regions is not None and set(header) == set(regions.get("name", ())):
        header = list(regions["name"])  # the table's order decides
    samples = as_samples(scans, names=header, allow_networks=True)
    count = samples[0].n_regions
    if count > limits.MAX_REGIONS:
        raise DataError(f"There are {count:,} regions; the limit is {limits.MAX_REGIONS:,}.")
    if regions is None:
        numbers = np.arange(1, count + 1)
        regions = pd.DataFrame({"index": numbers, "name": header or numbers.astype(str)})
    elif len(regions) != count or "name" not in regions:
        raise DataError(f"The regions table needs a `name` for each of the {count} regions.")
    else:
        names = list(regions["name"].astype(str))
        if header:
            _check_same_regions(header, names)
        header = header or names
    return AtlasSamples(
        _as_one_kind(samples, ready_made),
        regions.reset_index(drop=True),
        {"name": name or f"ROI{count}", "header": {"names": tuple(header)} if header else None},
    )


def _check_same_regions(header: list[str], names: list[str]) -> None:
    index = disagreement(header, names)
    if index is not None:
        raise DataError(
            f"Column {index + 1} of the scans is '{header[index]}', but row {index + 1} of the "
            f"regions table is '{names[index]}', so these are other regions or in another order. "
            "Leave out `regions`, or give the table of the atlas that the scans were made with.",
            kind=OTHER_ATLAS,
        )


def _as_one_kind(samples: list[Sample], ready_made: bool) -> list[Sample]:
    """All series or, if the first is a network or the user says so, all networks."""
    ready_made = ready_made or is_network(samples[0].runs[0])
    for number, sample in enumerate(samples, 1):
        shape = sample.runs[0].shape
        if ready_made and shape[0] != shape[1]:
            raise DataError(f"A ready-made network must be square, but scan {number} is {shape}.")
        if not ready_made and is_network(sample.runs[0]):
            raise DataError(f"Scan {number} is a square network, but the first holds series.")
    if not ready_made:
        _refuse_transposed(samples)
        return samples
    return [Matrix(tuple(map(symmetrised, sample.runs)), sample.kept) for sample in samples]


def _refuse_transposed(samples: list[Sample]) -> None:
    tables = [np.nan_to_num(sample.runs[0], posinf=0, neginf=0) for sample in samples[:SAMPLED]]
    if len(tables) == SAMPLED and (evidence := evidence_of_region_rows(tables)):
        raise DataError(
            f"The scans seem to be regions x volumes, since {evidence}. Each must be volumes x "
            "regions: give [scan.T for scan in scans].",
            kind="transposed",
        )


def _provenance(atlases: Mapping[str, AtlasSamples]) -> Provenance:
    first = next(iter(atlases.values()))
    about: Provenance = {
        "input": {"format": "matrices" if isinstance(first.samples[0], Matrix) else "timeseries"},
        "atlases": [{"name": name, "regions": len(a.regions)} for name, a in atlases.items()],
    }
    about["atlas"] = about["atlases"][0]
    return about
