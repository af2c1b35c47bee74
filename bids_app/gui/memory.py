"""What the page remembers when it is started again: the choices, and recent results folders."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bids_app.cli import values
from bids_app.errors import UserError
from bids_app.gui.choices import Choices
from bids_app.gui.folders import Folders
from bids_app.outputs.files import json_bytes, read_json, write

NAME = ".fbnclass-gui.json"
MOST_RECENT = 12


class Memory:
    """Its file lies within the page's folders, since a container may keep nothing else."""

    def __init__(self, folders: Folders) -> None:
        self._path = folders.writable([values.path("~")]) / NAME
        self.forms = [Choices(), Choices("predict")]  # the one on view comes first
        self.recent: list[Path] = []
        stored = read_json(self._path, dict[str, Any]) if self._path in folders else {}
        with suppress(LookupError, TypeError, AttributeError):  # there is none, or it is damaged
            self.recent = list(map(Path, stored["recent"]))
            self.forms = [Choices.from_json(stored["forms"][place]) for place in (0, 1)]

    def keep_forms(self, forms: Sequence[Choices]) -> None:
        self.forms = list(forms)
        self._save()

    def keep_folder(self, folder: Path) -> None:
        if self.recent[:1] != [folder]:
            self.recent = list(dict.fromkeys([folder, *self.recent]))[:MOST_RECENT]
            self._save()

    def _save(self) -> None:
        stored = {"forms": list(map(asdict, self.forms)), "recent": self.recent}
        with suppress(UserError):  # with no folder to write in, the page still works
            write({self._path: json_bytes(stored)})
