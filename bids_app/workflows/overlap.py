"""Whether a model has seen someone. Two studies may share IDs, so an ID alone does not tell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from hashlib import shake_128
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.formats.tables import same_value
from bids_app.outputs.files import checksum
from bids_app.outputs.model import TrainingRecord
from bids_app.records.arrays import AnyArray, Floats
from bids_app.records.sample import Sample
from bids_app.workflows.reuse import content_checksum

BITS = 4096
SURE = 6.0  # standard deviations above the likeness of strangers
ALL_BUT_IDENTICAL = 0.6  # a correlation of 0.8 between edges: one scan, processed in two ways
FEWEST_ALIKE = 5  # people who are most like their namesakes, before that counts for a study
EVIDENCE = ["in_training", "scan_in_training", "id_in_training", "most_like_namesake"]
RELATED = "family_in_training"


def traces_of(sample: Sample, is_network: bool) -> tuple[list[str], Floats]:
    """A hash of each run, which finds the same scan; and a sketch, which finds the same person."""
    runs = (np.nan_to_num(run.astype(np.float32), copy=False).tobytes() for run in sample.runs)
    return [checksum(run)[:16] for run in runs], _sketch(sample, is_network)


def _sketch(sample: Sample, is_network: bool) -> Floats:
    """The sample's edges, summed with random signs into at most `BITS` numbers."""
    network, present = np.full((sample.n_regions,) * 2, np.nan), ~sample.missing
    if is_network:
        network = np.mean(sample.runs, axis=0)
    else:
        # Partial correlations tell people apart far better than full ones do.
        joined = sample.joined().astype(np.float32)
        shrunk = joined.T @ joined + np.eye(joined.shape[1], dtype=np.float32)
        network[np.ix_(present, present)] = np.linalg.inv(shrunk)
    where, signs = _edges(sample.n_regions)
    edges = network.ravel()[where]
    edges = np.nan_to_num((edges - np.nanmean(edges)) / (np.nanstd(edges) or 1))
    return np.bincount(np.arange(len(edges)) % BITS, edges * signs).astype(np.float32)


@cache
def _edges(regions: int) -> tuple[AnyArray, AnyArray]:
    """The signs come from a hash, since NumPy's random streams may change between versions."""
    where = np.flatnonzero(np.tri(regions, k=-1))
    return where, np.frombuffer(shake_128().digest(len(where)), np.uint8) % 2 * 2.0 - 1


def fingerprints(sketches: Sequence[Floats], people: Sequence[str]) -> dict[str, AnyArray]:
    """Arrays for a saved model. Only signs are kept, so no one's network can be read from them."""
    mean = np.mean(sketches, axis=0)
    signs = np.packbits(np.array(sketches) > mean, axis=1)
    return {"seen.mean": mean, "seen.signs": signs, "seen.people": np.array(people, str)}


@dataclass(frozen=True, eq=False)
class Seen:
    """What a saved model knows of its training scans. Format 1 has only their IDs and hashes."""

    training: TrainingRecord
    people: Sequence[str]
    arrays: Mapping[str, AnyArray]
    input_dir: Path
    output_dir: Path

    def evidence(self, person: str, hashes: Sequence[str], own: Floats) -> dict[str, bool]:
        """The columns of `EVIDENCE`, for one sample."""
        same_scan, same_id = not self._hashes.isdisjoint(hashes), person in self.people
        nearest = sure = False
        if "seen.signs" in self.arrays:
            likeness = self._signs @ np.where(own > self.arrays["seen.mean"], 1, -1).astype("f4")
            people = self.arrays["seen.people"]
            closest = people[likeness.argmax()]
            nearest, strangers = bool(closest == person), likeness[people != closest]
            excess = (likeness.max() - strangers.mean()) / max(strangers.std(), self._spread)
            sure = excess > SURE and (nearest or likeness.max() > ALL_BUT_IDENTICAL)
        known = same_scan or sure or (same_id and self._has_training_file(person))
        return dict(zip(EVIDENCE, (bool(known), same_scan, same_id, nearest), strict=True))

    def kinship(self, person: str, family: str) -> dict[str, object]:
        """Someone with no family has their own ID for one, which a namesake may have had too."""
        namesake = family == person and person in self.people
        return {"group_id": family, RELATED: same_value(family) in self._families and not namesake}

    @cached_property
    def _families(self) -> set[str]:
        return (
            set(map(same_value, known["ids"]))
            if (known := self.training.get("families"))
            else set()
        )

    def _has_training_file(self, person: str) -> bool:
        """Whether the input holds the very file that the model was trained on, beside this one."""
        file, was = self.training.get("files", {}).get(person, ("", ""))
        path = self.input_dir / file
        return path.is_file() and content_checksum(path, self.output_dir).startswith(was)

    @cached_property
    def _hashes(self) -> set[str]:
        return set(self.training["runs"])

    @cached_property
    def _signs(self) -> Floats:
        count = len(self.arrays["seen.mean"])
        return (
            np.unpackbits(self.arrays["seen.signs"], axis=1, count=count) * np.float32(2) - 1
        ) / count

    @cached_property
    def _spread(self) -> float:
        """Of the likeness of two strangers. It is at least that of random signs."""
        signs, people = self._signs[:500], self.arrays["seen.people"][:500]
        pairs = (signs @ signs.T)[people[:, None] != people] * signs.shape[1]
        return max(float(pairs.std()), signs.shape[1] ** -0.5)


def in_training(predictions: pd.DataFrame) -> "pd.Series[bool]":
    """For each sample. If most shared IDs prove to be the same people, all are taken to be."""
    people = predictions.groupby("participant_id")[EVIDENCE].any()
    shared = people[people["id_in_training"]]
    alike = (shared["in_training"] | shared["most_like_namesake"]).sum()
    same_study = 2 * max(shared["in_training"].sum(), alike * (alike >= FEWEST_ALIKE)) > len(shared)
    known = people["in_training"] | (people["id_in_training"] & same_study)
    return predictions["participant_id"].map(known).astype(bool)


def related(predictions: pd.DataFrame) -> "pd.Series[bool]":
    """For each sample. A study that gives training IDs to strangers has its own families too."""
    namesakes = predictions["id_in_training"] & ~predictions["in_training"]
    other_study = predictions["participant_id"][namesakes].nunique() >= FEWEST_ALIKE
    return predictions[RELATED].eq(True) & (not other_study)
