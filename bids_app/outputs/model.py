"""A saved model: JSON beside plain arrays. Nothing in it is code, so loading one runs none."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from bids_app import __version__
from bids_app.errors import DataError, NoInput
from bids_app.outputs.files import arrays_bytes, checksum, digest, json_bytes, parse_arrays
from bids_app.records.arrays import AnyArray
from bids_app.records.model import ModelFacts
from bids_app.records.provenance import InputRecord, SignalRecord

FORMAT_VERSION = 3  # `TrainedModel.restore` migrates the earlier ones
DESCRIPTION = "model.json"
ARRAYS = "arrays.npz"
ADAPTED_MODEL = "model-adapted"  # the folder of one, among predictions
CARD = "card.txt"  # for people to read. It is not read back, so they may add to it.
PERSONAL_KEYS = ("runs", "families", "files")  # of a TrainingRecord, in formats 1 and 2 alone


class TrainingAtlas(TypedDict):
    name: str
    digest: NotRequired[str | None]  # if it locates its regions
    file: NotRequired[str | None]  # the user's own, among the attachments
    header: NotRequired["TableHeader | None"]


class TableHeader(TypedDict, total=False):
    names: tuple[str, ...] | None
    atlas: str | None


class Families(TypedDict):
    column: str
    ids: list[str]  # for someone who has none, their own


class TrainingRecord(TypedDict):
    """All that `predict` needs to treat new data as the training data were treated."""

    analysis: str
    target: str
    positive_class: NotRequired[str | None]
    options: Mapping[str, object]
    input: InputRecord
    ready_made: bool
    denoising: NotRequired[SignalRecord]
    tasks: list[str]
    atlas: TrainingAtlas
    other_atlases: NotRequired[list[TrainingAtlas]]  # of an ensemble
    runs: NotRequired[list[str]]  # a hash of each
    families: NotRequired[Families | None]
    files: NotRequired[dict[str, tuple[str, str]]]  # for each person, one file and its checksum


@dataclass(frozen=True, eq=False)
class SavedModel:
    training: TrainingRecord
    facts: ModelFacts  # with the arrays, the model's own state
    arrays: Mapping[str, AnyArray]
    attachments: Mapping[str, bytes]  # the user's own atlas, so that the folder is all one needs
    checksum: str = ""  # of one that was read

    def files(self) -> dict[str, bytes]:
        """The folder's content, by file name."""
        parts = {ARRAYS: arrays_bytes(self.arrays), **self.attachments}
        content = {
            "format_version": FORMAT_VERSION,
            "fbnclass_version": __version__,
            "training": self.training,
            "model": self.facts,
            "files": {name: checksum(data) for name, data in parts.items()},
        }
        return {**parts, DESCRIPTION: json_bytes({**content, "checksum": digest(content)})}


def read_model(folder: Path) -> SavedModel:
    if not (folder / DESCRIPTION).is_file():
        # It may be the analysis's folder, a model that was not saved, or a file of a model.
        places = [*folder.glob("model-*"), *folder.parent.glob("model-*"), folder.parent]
        near = sorted(str(place) for place in places if (place / DESCRIPTION).is_file())
        raise NoInput(
            f"{folder} is not a saved model: it has no {DESCRIPTION}. Give --model "
            + (f"one of: {', '.join(near)}" if near else "a group/<analysis>/model-<method>")
            + "."
        )
    try:
        content = json.loads(_read(folder, DESCRIPTION))
        version, expected = content["format_version"], content.pop("checksum")
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder, f"{DESCRIPTION} cannot be read") from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"The model in {folder} has format version {version}, and fbnclass {__version__} reads "
            f"up to {FORMAT_VERSION}. Use fbnclass {content.get('fbnclass_version')}, which "
            "saved it, or train it again."
        )
    if digest(content) != expected:
        raise _damaged(folder, f"{DESCRIPTION} was changed after it was saved")
    parts = {name: _read(folder, Path(name).name) for name in content["files"]}
    for name, data in parts.items():
        if checksum(data) != content["files"][name]:
            raise _damaged(folder, f"{name} is cut off, changed, or from another model")
    arrays = parse_arrays(parts.pop(ARRAYS))
    return SavedModel(content["training"], content["model"], arrays, parts, expected)


def _read(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise _damaged(folder, f"{name} cannot be read ({error.strerror})") from error


def _damaged(folder: Path, cause: str) -> DataError:
    return DataError(
        f"The model in {folder} is damaged: {cause}. Copy the whole folder again, or retrain it."
    )
