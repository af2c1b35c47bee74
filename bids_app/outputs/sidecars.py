"""A table of numbers and its JSON sidecar, which vouches for it and says what it was made from."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NotRequired, TypedDict

from bids_app import __version__
from bids_app.errors import DataError
from bids_app.outputs.files import checksum, intact, json_bytes, read_json
from bids_app.outputs.tsv import parse_matrix
from bids_app.records.arrays import Floats
from bids_app.records.provenance import SignalRecord

SOFTWARE = f"fbnclass {__version__}"
NON_NEGATIVE = ("lslrsr", "dfcvar")  # methods that never give a negative edge


class Sidecar(TypedDict, total=False):
    """The fields that are read back."""

    Fingerprint: str  # a hash of the inputs, settings and version that gave the table
    SHA256: str
    Sources: Sequence[str]


class Input(TypedDict):
    """What a scan's files held. It spares a later job from reading its table."""

    stamp: str
    checksum: NotRequired[str]  # of the image or table alone
    shape: NotRequired[tuple[int, ...]]
    names: NotRequired[tuple[str, ...] | None]
    atlas: NotRequired[str | None]


class SeriesSidecar(Sidecar, total=False):
    Input: Input
    RepetitionTime: float
    CensoredVolumes: list[int]
    Quality: dict[str, float]
    Faults: dict[str, str]  # by kind; absent from series that were saved before they were sought
    Parameters: SignalRecord
    NotApplied: dict[str, str]  # options, and why
    Notices: Sequence[str]
    Processing: str  # how it was acquired and processed, in a line
    VoxelSize: float  # mm
    QualitySHA256: str  # of the file that the report draws from
    Summary: dict[str, str | float]


class NetworkSidecar(Sidecar, total=False):
    Measure: str
    MeasureDescription: str
    Parameters: dict[str, float]
    Diagnostics: dict[str, object]
    SeriesFingerprint: str


def sidecar_of(table: Path) -> Path:
    return table.with_suffix(".json")


def with_sidecar(table: Path, data: bytes, metadata: Mapping[str, object]) -> dict[Path, bytes]:
    seal = {"Software": SOFTWARE, "SHA256": checksum(data)}
    return {table: data, sidecar_of(table): json_bytes({**metadata, **seal})}


def is_whole(table: Path, sidecar: Sidecar) -> bool:
    return intact(table, sidecar.get("SHA256", "none"))


def is_current(table: Path, fingerprint: str) -> bool:
    """Whether the table is whole, and would come out the same if it were made again."""
    sidecar = read_json(sidecar_of(table), Sidecar)
    return sidecar.get("Fingerprint") == fingerprint and is_whole(table, sidecar)


def read_sealed(table: Path, sidecar: Sidecar) -> Floats:
    data = table.read_bytes()
    if checksum(data) != sidecar["SHA256"]:
        raise DataError(f"{table} changed while this job was running. Run the command again.")
    return parse_matrix(data)


def network_metadata(
    method: str, title: str, parameters: Mapping[str, float], sources: Sequence[str]
) -> dict[str, object]:
    """The fields of BEP017's draft, and how the network was made."""
    return {
        "RelationshipMeasure": method,
        "Measure": method,  # the name in earlier drafts, which stored networks and scripts use
        "MeasureDescription": title,
        "Weighted": True,
        "Directed": False,
        "ValidDiagonal": False,
        "StorageFormat": "Full",
        "NonNegative": method in NON_NEGATIVE,
        "Software": SOFTWARE,
        "Sources": sources,
        "Parameters": parameters,
    }
