"""Whether a model has seen someone. Two studies may share IDs, so an ID alone does not tell."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.models.traces import Traces, traces_of
from bids_app.evaluation.models.training_data import TrainingData
from bids_app.evaluation.study import Study
from bids_app.formats.tables import same_value
from bids_app.labels.families import same_kind
from bids_app.parallel import run_tasks
from bids_app.records.arrays import Floats

SURE = 6.0  # standard deviations above the likeness of strangers
ALL_BUT_IDENTICAL = 0.6  # a correlation of 0.8 between edges: one scan, processed in two ways
FEWEST_NAMESAKES = 5  # before they say anything about a whole study
EVIDENCE = ["in_training", "scan_in_training", "id_in_training", "most_like_namesake"]
RELATED = "family_in_training"


def overlap_evidence(
    training: TrainingData, trained_ids: Collection[str], study: Study, cohort: Cohort
) -> pd.DataFrame:
    """For each sample alone: the EVIDENCE columns, and RELATED if families can be compared."""
    known = _TrainingPeople(training, set(trained_ids), study)
    samples = next(iter(study.atlases.values())).samples
    traces = run_tasks(traces_of, ((samples[row],) for row in cohort.rows))
    ids = cohort.labels["participant_id"]
    table = pd.DataFrame(list(map(known.evidence, ids, traces)), columns=EVIDENCE, dtype=bool)
    if compares_families(training, cohort):
        table[RELATED] = list(map(known.is_related, ids, cohort.labels["group_id"]))
    return table


def compares_families(training: TrainingData, cohort: Cohort) -> bool:
    """Whether the new labels give families, under a name that means the same as in training."""
    families, column = training.record.get("families"), cohort.groups.column
    return bool(families and column and same_kind(families["column"], column))


def with_verdicts(predictions: pd.DataFrame) -> pd.DataFrame:
    """`in_training` and RELATED, judged by person and in the light of everyone's evidence."""
    table = predictions.copy()
    table[EVIDENCE] = table.reindex(columns=EVIDENCE).eq(True)
    people = table.groupby("participant_id")[EVIDENCE].any()
    seen = people["in_training"]
    if _is_same_study(people[people["id_in_training"]]):
        seen = seen | people["id_in_training"]
    table["in_training"] = table["participant_id"].map(seen).astype(bool)
    if RELATED in table:
        # A study that gives training IDs to strangers numbers its families separately too.
        is_namesake = table["id_in_training"] & ~table["in_training"]
        is_other_study = table["participant_id"][is_namesake].nunique() >= FEWEST_NAMESAKES
        table[RELATED] = table[RELATED].eq(True) & (not is_other_study)
    return table


def _is_same_study(shared_ids: pd.DataFrame) -> bool:
    """Whether most of those who have a training ID prove to be that person."""
    proven = shared_ids["in_training"].sum()
    likely = (shared_ids["in_training"] | shared_ids["most_like_namesake"]).sum()
    matches = likely if likely >= FEWEST_NAMESAKES else proven
    return bool(2 * matches > len(shared_ids))


class _TrainingPeople:
    """A model of format 1 has only their IDs and hashes."""

    def __init__(self, training: TrainingData, ids: set[str], study: Study) -> None:
        self._record = training.record
        self._sketches = training.sketches
        self._ids = ids
        self._hashes = set(training.record["runs"])
        self._holds_file = study.origin.holds_file
        families = training.record.get("families")
        self._families = set(map(same_value, families["ids"])) if families else set()

    def evidence(self, person: str, traces: Traces) -> tuple[bool, bool, bool, bool]:
        same_scan = not self._hashes.isdisjoint(traces.hashes)
        same_id = person in self._ids
        same_person, most_like_namesake = self._compare(person, traces.sketch)
        seen = same_scan or same_person or (same_id and self._beside_training_file(person))
        return seen, same_scan, same_id, most_like_namesake

    def is_related(self, person: str, family: str) -> bool:
        # Someone with no family has their own ID for one, which a namesake may have had too.
        is_namesake = family == person and person in self._ids
        return same_value(family) in self._families and not is_namesake

    def _compare(self, person: str, sketch: Floats) -> tuple[bool, bool]:
        """Whether this is surely a training person, and whether the nearest one has this ID."""
        if "seen.signs" not in self._sketches:
            return False, False
        signs = np.where(sketch > self._sketches["seen.mean"], 1, -1).astype(np.float32)
        likeness = self._signs @ signs
        people = self._sketches["seen.people"]
        nearest = people[likeness.argmax()]
        strangers = likeness[people != nearest]
        excess = (likeness.max() - strangers.mean()) / max(strangers.std(), self._strangers_sd)
        has_its_id = bool(nearest == person)
        is_sure = excess > SURE and (has_its_id or likeness.max() > ALL_BUT_IDENTICAL)
        return bool(is_sure), has_its_id

    def _beside_training_file(self, person: str) -> bool:
        """Whether the input also holds the very file of theirs that the model was trained on."""
        file = self._record.get("files", {}).get(person)
        return bool(file and self._holds_file and self._holds_file(*file))

    @cached_property
    def _signs(self) -> Floats:
        """Training samples x sketch, scaled so that a product with other signs is a correlation."""
        size = len(self._sketches["seen.mean"])
        bits = np.unpackbits(self._sketches["seen.signs"], axis=1, count=size)
        return (bits * np.float32(2) - 1) / size

    @cached_property
    def _strangers_sd(self) -> float:
        """Of the likeness of two training people. It is at least that of random signs."""
        signs, people = self._signs[:500], self._sketches["seen.people"][:500]
        size = signs.shape[1]
        likeness = (signs @ signs.T)[people[:, None] != people] * size
        return max(float(likeness.std()), size**-0.5)
