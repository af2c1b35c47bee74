"""The record of the people whom a model has seen.

It identifies them, so it is kept beside the model's folder and is not handed over with it.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.models.traces import run_hashes, sketch
from bids_app.evaluation.study import Study
from bids_app.labels.families import LARGEST_FAMILY
from bids_app.outputs.files import arrays_bytes, checksum, parse_arrays
from bids_app.outputs.model import SavedModel
from bids_app.parallel import run_tasks
from bids_app.records.arrays import AnyArray, Floats, Indices

MOST_EDGES = 10_000  # of a fingerprint; more would take room and recognise nobody else
_NONE = np.empty(0, str)


@dataclass(frozen=True, eq=False)
class People:
    """Its fields are all arrays, so that it is saved as they are."""

    ids: AnyArray  # by scan
    sites: Indices  # by scan
    fingerprints: Floats  # scans x edges, divided by `scale`
    scale: Floats  # a single number
    hashes: AnyArray  # by run
    files: AnyArray  # rows of a person, one of their files, and its checksum
    family_column: AnyArray  # its name, unless there is none
    families: AnyArray  # for someone who has none, their own ID
    # A model of format 2 has only the signs of each scan's sketch about this mean.
    mean_sketch: Floats

    @classmethod
    def of(cls, study: Study, cohort: Cohort, rows: Indices, atlas: str) -> Self:
        """These rows of the cohort. `atlas` is the one whose networks will be compared."""
        labels = cohort.labels.iloc[rows]
        ids = labels["participant_id"].to_numpy(str)
        samples = [study.atlases[atlas].samples[row] for row in cohort.rows[rows]]
        first_files = study.origin.first_files
        files = [
            (person, *first_files[row])
            for person, row in zip(ids, cohort.rows[rows], strict=True)
            if first_files
        ]
        family_column = families = _NONE
        if cohort.groups.column:
            sizes = labels.groupby("group_id")["participant_id"].nunique()
            if sizes.median() <= LARGEST_FAMILY:  # larger groups are sites or scanners
                family_column = np.array([cohort.groups.column])
                families = sizes.index.to_numpy(str)
        edges = _thinned(cohort.atlases[atlas].fingerprint_edges)[rows]
        # Ready-made networks may have any units, and half precision has a narrow range.
        scale = np.nanmax(np.abs(edges[0]), initial=0) or 1
        edges /= scale
        return cls(
            ids=ids,
            sites=cohort.sites[rows],
            fingerprints=edges.astype(np.float16),
            scale=np.array(scale),
            hashes=np.array(sorted(chain.from_iterable(run_tasks(run_hashes, zip(samples))))),
            files=np.array(files, str).reshape(-1, 3),
            family_column=family_column,
            families=families,
            mean_sketch=np.empty(0),
        )

    @classmethod
    def inside(cls, saved: SavedModel) -> Self:
        """Those whom a model of format 1 or 2 lists. Format 1 has only their IDs and hashes."""
        record, arrays = saved.training, saved.arrays
        ids = arrays.get("seen.people", np.array(saved.facts["participants"], str))
        mean_sketch = arrays.get("seen.mean", np.empty(0))
        bits = arrays.get("seen.signs", np.empty((len(ids), 0), np.uint8))
        files = [(person, *file) for person, file in record.get("files", {}).items()]
        families = record.get("families")
        return cls(
            ids=ids,
            sites=np.zeros(len(ids), int),
            fingerprints=np.unpackbits(bits, axis=1, count=len(mean_sketch)).astype(np.float16),
            scale=np.array(1.0),
            hashes=np.array(record["runs"], str),
            files=np.array(files, str).reshape(-1, 3),
            family_column=np.array([families["column"]]) if families else _NONE,
            families=np.array(families["ids"], str) if families else _NONE,
            mean_sketch=mean_sketch,
        )

    @classmethod
    def find(cls, model_folder: Path, name: str) -> Self | None:
        """Beside the model or, for an adapted one, in an analysis of the same output folder."""
        beside = model_folder.absolute().parent
        for path in (beside / name, *beside.parent.parent.glob(f"group/*/{name}")):
            if path.is_file():
                data = path.read_bytes()
                if _file_name(data) == name:
                    return cls(**parse_arrays(data))
        return None

    @cached_property
    def file(self) -> tuple[str, bytes]:
        """Its name, which only this content can have, and the content."""
        arrays: Mapping[str, AnyArray] = {f.name: getattr(self, f.name) for f in fields(self)}
        data = arrays_bytes(arrays)
        return _file_name(data), data

    @property
    def has_fingerprints(self) -> bool:
        return bool(self.fingerprints.size)

    def fingerprints_of(self, study: Study, cohort: Cohort, atlas: str) -> Floats:
        """Those of new scans, in the form that these people's have."""
        if not len(self.mean_sketch):
            return np.asarray(_thinned(cohort.atlases[atlas].fingerprint_edges) / self.scale)
        samples = [study.atlases[atlas].samples[row] for row in cohort.rows]
        return np.asarray(list(run_tasks(sketch, zip(samples))) > self.mean_sketch, np.float32)


def _thinned(edges: Floats) -> Floats:
    return edges[:, :: edges.shape[1] // MOST_EDGES + 1]


def _file_name(data: bytes) -> str:
    return f"people-{checksum(data)[:12]}.npz"
