"""Finds a table's companion files, for the pipelines that give their tables BIDS names."""

import re
from collections.abc import Iterable
from pathlib import Path

from bids_app.inputs.found import contents
from bids_app.inputs.names import parse_entities

WITHIN_TASK_ENTITIES = ("acq", "ce", "rec", "dir", "run", "echo", "part")
RUN_ENTITIES = ("sub", "ses", "task", *WITHIN_TASK_ENTITIES)

RunId = tuple[str | None, ...]  # A value for each of RUN_ENTITIES.


class CompanionFinder:
    """Finds the files of a table's run that have certain endings. Each folder is listed once."""

    def __init__(self, endings: Iterable[re.Pattern[str]]) -> None:
        self._endings = re.compile("|".join(ending.pattern for ending in endings))
        self._listed_folders: dict[Path, dict[RunId, list[str]]] = {}

    def companions_of(self, table: Path) -> list[Path]:
        """The files with no entity that the table lacks, the most specific first."""
        table_entities = parse_entities(table.name)
        matches = []
        for name in self._names_by_run(table.parent).get(_run_id(table_entities), []):
            entities = _companion_entities(name)
            if entities.items() <= table_entities.items():
                matches.append((-len(entities), name))
        return [table.parent / name for _, name in sorted(matches)]

    def _names_by_run(self, folder: Path) -> dict[RunId, list[str]]:
        if folder not in self._listed_folders:
            by_run: dict[RunId, list[str]] = {}
            for name in filter(self._endings.search, contents(folder)):
                by_run.setdefault(_run_id(parse_entities(name)), []).append(name)
            self._listed_folders[folder] = by_run
        return self._listed_folders[folder]


def _run_id(entities: dict[str, str]) -> RunId:
    return tuple(map(entities.get, RUN_ENTITIES))


def _companion_entities(name: str) -> dict[str, str]:
    """The entities that say which tables a file belongs to, and not what kind of file it is."""
    # C-PAC's older motion files have a suffix that looks like an entity.
    entities = parse_entities(re.sub("_(framewise-displacement|movement)-", "_", name))
    if not name.endswith("_timeseries.json"):
        entities.pop("desc", None)
    return entities
