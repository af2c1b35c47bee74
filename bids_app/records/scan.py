"""One run on disk, as a layout describes it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self, get_args

Step = Literal["detrend", "regress", "filter"]
STEPS: frozenset[Step] = frozenset(get_args(Step))
Parcels = tuple[tuple[str, tuple[str, ...]], ...]  # each mask's name and labels, in order
PART_MARK = "#"


@dataclass(frozen=True)
class Scan:
    """Where a run is and whose it is. Labels are BIDS labels, without `sub-` or `ses-`."""

    # No two scans share it. For a part of a file it is `networks.mat#12`, so open `file` instead.
    path: Path
    kind: Literal["image", "series", "matrix"]
    participant: str
    session: str | None = None
    task: str | None = None
    entities: tuple[tuple[str, str], ...] = ()  # the others (acq, dir, run, space...), in order
    mask: Path | None = None
    companions: tuple[Path, ...] = ()  # sidecars, confounds, keys: all else that shapes a result
    done: frozenset[Step] = frozenset()  # applied already
    layout: str = ""  # as in --input-format
    name: str = ""  # the ID as the file or its folder spells it, whoever the labels say it is
    columns: tuple[int, ...] = ()  # of a table, counted from 0; empty: all of them
    transposed: bool = False  # its table has a region in each row, or its stack has people last
    parcels: Parcels = field(default=(), hash=False)  # the cohort's, where keys list the columns
    part: str = ""  # which of its file's scans it is; empty if the file holds no other
    edge_order: str = ""  # of a row of edges, if --input-format gives it
    label_row: int | None = None  # its row of the labels, where only their order can tell
    tr: float | None = None  # in seconds, if a file that serves the whole cohort states it

    def for_part(self, part: str) -> Self:
        """One of several scans in this file, such as a person or a condition.

        `part` is made of letters and digits. It tells the file's reader what to take.

        Examples
        --------
        >>> scan = Scan(Path("networks.mat"), "matrix", "01").for_part("12")
        >>> scan.path.name, scan.file.name
        ('networks.mat#12', 'networks.mat')
        """
        return replace(self, path=Path(f"{self.file}{PART_MARK}{part}"), part=part)

    @property
    def file(self) -> Path:
        """The file that holds it."""
        return without_part(self.path) if self.part else self.path

    @property
    def files(self) -> tuple[Path, ...]:
        """Every file that shapes this scan's result."""
        return (self.file, *filter(None, [self.mask]), *self.companions)

    @property
    def reading(self) -> tuple[object, ...]:
        """All that shapes this scan's result besides the content of its files."""
        table_format = self.columns, self.transposed, self.parcels, self.part, self.edge_order
        return self.kind, sorted(self.done), self.tr, *table_format

    @property
    def keys(self) -> dict[str, str]:
        """Every BIDS entity that it has, in order: `sub`, `ses`, `task`, then the others."""
        pairs = ("sub", self.participant), ("ses", self.session), ("task", self.task)
        return {key: value for key, value in (*pairs, *self.entities) if value}

    @property
    def is_dense(self) -> bool:
        """Whether it is an image on the surface: a CIFTI dense series."""
        return self.path.name.lower().endswith(".dtseries.nii")

    @property
    def denoised(self) -> bool:
        """Whether no step is left to take."""
        return self.done >= STEPS

    @property
    def sidecar(self) -> Path | None:
        """The JSON file of the same name, among the companions."""
        own = self.file.with_suffix(".json").as_posix().lower()
        return next((path for path in self.companions if path.as_posix().lower() == own), None)


def without_part(path: Path) -> Path:
    """The file that a scan's path leads to. A part follows the extension."""
    return path.with_suffix(path.suffix.partition(PART_MARK)[0])
