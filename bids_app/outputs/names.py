"""The BIDS names of the files that are written for each participant."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_app.formats.bids_entities import bold_entity_order
from bids_app.outputs.files import digest
from bids_app.records.scan import Scan

# pybids has no pattern for series or networks, so it does not order these. They follow the
# specification, with `meas` from BEP017. Stored outputs are found by name, so the order is fixed.
DERIVATIVE_ENTITIES = ("space", "atlas", "meas", "seg", "scale", "res", "desc")
# These describe our own processing, so an input's values for them are not carried over.
REPLACED_ENTITIES = ("atlas", "meas", "desc")
ANY_OTHER = "other"  # Marks the position of all entities that have none of their own.


@dataclass(frozen=True)
class Names:
    """Paths in one output folder, for one atlas and one way of denoising."""

    root: Path
    atlas: str
    desc: str

    def series(self, scan: Scan) -> Path:
        return self._func_path(_entities(scan), "timeseries.tsv", desc=self.desc)

    def quality(self, scan: Scan) -> Path:
        return self._func_path(_entities(scan), "quality.npz", desc=self.desc)

    def regions(self, scan: Scan) -> Path:
        """The table of regions. BIDS defines this file, so its name has standard entities only."""
        standard = _entity_order()
        entities = {key: value for key, value in _entities(scan).items() if key in standard}
        return self._func_path(entities, "dseg.tsv")

    def network(self, runs: Sequence[Scan], method: str, parameters: Mapping[str, float]) -> Path:
        """`parameters` are those that differ from the method's defaults."""
        values = "".join(f"{name.title()}At{value:.10g}" for name, value in parameters.items())
        desc = self.desc + values.replace(".", "p").replace("-", "m").replace("+", "")
        return self._func_path(_shared_entities(runs), "relmat.tsv", meas=method, desc=desc)

    def networks(self, runs: Sequence[Scan]) -> list[Path]:
        """Every network on disk that was made from these runs' series."""
        glob = self._func_path(_shared_entities(runs), "relmat.tsv", meas="*", desc=f"{self.desc}*")
        # Parameters begin with a capital. Any other ending belongs to another way of denoising.
        same_denoising = re.compile(rf"_desc-{re.escape(self.desc)}([A-Z][^_]*)?_relmat")
        paths = glob.parent.glob(glob.name)
        return sorted(path for path in paths if same_denoising.search(path.name))

    def report(self, participant: str) -> Path:
        return self.root / f"sub-{participant}_atlas-{self.atlas}_desc-{self.desc}.html"

    def exclusions(self, participant: str) -> Path:
        return self.root / "logs" / f"{self.report(participant).stem}_exclusions.tsv"

    def all_series(self, participant: str) -> list[Path]:
        """A participant's series on disk, of any session or task. `*` stands for everyone."""
        name = f"*_atlas-{self.atlas}_*desc-{self.desc}_timeseries.tsv"
        return sorted(self.root.glob(f"sub-{participant}/**/{name}"))

    def _func_path(self, scan_entities: Mapping[str, str], suffix: str, **added: str) -> Path:
        # pybids' `build_path` would drop the entities that it does not know.
        entities = {**scan_entities, "atlas": self.atlas, **added}
        folders = [f"{key}-{entities[key]}" for key in ("sub", "ses") if key in entities]
        pairs = [f"{key}-{entities[key]}" for key in _in_bids_order(entities)]
        return self.root.joinpath(*folders, "func", "_".join([*pairs, suffix]))


def _entity_order() -> tuple[str, ...]:
    # BIDS allows `chunk` at the end of a BOLD image's name, but pybids' pattern lacks it.
    return (*bold_entity_order(), "chunk", ANY_OTHER, *DERIVATIVE_ENTITIES)


def _in_bids_order(keys: Iterable[str]) -> list[str]:
    order = _entity_order()
    return sorted(keys, key=lambda key: order.index(key if key in order else ANY_OTHER))


def _entities(scan: Scan) -> dict[str, str]:
    kept = {key: value for key, value in scan.keys.items() if key not in REPLACED_ENTITIES}
    # BIDS requires a task in every functional file's name.
    return {"task": "unknown"} | kept


def _shared_entities(runs: Sequence[Scan]) -> dict[str, str]:
    first, *others = map(_entities, runs)
    return {
        key: value
        for key, value in first.items()
        if all(other.get(key) == value for other in others)
    }


def entities_of(path: Path) -> dict[str, str]:
    """The entities in the name of one of our files."""
    parts = (part.partition("-") for part in path.name.split("_")[:-1])
    return {key: value for key, _, value in parts}


def scan_of(series: Path, source: Path) -> Scan:
    """A scan at `source`, with the entities in the name of its `series` file."""
    entities = entities_of(series)
    participant = entities.pop("sub")
    session = entities.pop("ses", None)
    task = entities.pop("task")
    return Scan(source, "series", participant, session, task, tuple(entities.items()))


def slug(text: str) -> str:
    """Any text, made safe for a file name. Texts that differ stay different."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "", text)[:40]
    return safe if safe == text else f"{safe}{short_hash(text)}"


def short_hash(value: object) -> str:
    return digest(value)[:6]
