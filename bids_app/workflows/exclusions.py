"""The scans that are left out while a folder is read, and why."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import pandas as pd

from bids_app.errors import DataError, UserError
from bids_app.records.exclusions import COLUMNS, UNREADABLE, Exclusion, Kind
from bids_app.records.scan import Scan

Item = TypeVar("Item")


@dataclass(frozen=True)
class LeftOut:
    path: Path
    participant: str
    reason: str
    kind: Kind = "unreadable"
    cause: str = UNREADABLE
    true: object = None  # its class, if that is known

    @classmethod
    def because(cls, scan: Scan, error: UserError | OSError) -> Self:
        if isinstance(error, DataError | OSError):
            return cls(scan.path, scan.participant, str(error))
        kind, reason, cause = Exclusion.for_quality(error)
        return cls(scan.path, scan.participant, reason, kind, cause)


def left_out_table(left_out: Iterable[LeftOut], root: Path) -> pd.DataFrame:
    rows = [
        {
            **vars(scan),
            "file": scan.path.relative_to(root).as_posix(),
            "participant_id": f"sub-{scan.participant}",
        }
        for scan in left_out
    ]
    return pd.DataFrame(rows, columns=COLUMNS, dtype=object)


def exit_code(left_out: Iterable[LeftOut]) -> int:
    return DataError.exit_code if any(scan.kind == "unreadable" for scan in left_out) else 0


def grouped(items: Iterable[Item], key: Callable[[Item], object]) -> list[list[Item]]:
    """The items that share a key, in the order in which each key first appears."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
