"""One analysis, or one folder of predictions, as the page shows it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bids_app.gui.finding import name_of
from bids_app.records.provenance import Provenance
from bids_app.report.page import Concern

METRICS_FILE, EXCLUSIONS = "metrics.tsv", "exclusions.tsv"
DOWNLOADS = ("report.html", METRICS_FILE, "predictions.tsv", EXCLUSIONS, "methods.md")

Tile = tuple[str, str, str]  # a label, a number and a detail


def date_of(about: Provenance, saved: datetime) -> datetime:
    """When it was made, in local time. `saved` is more exact, unless the files were copied."""
    made = datetime.strptime(about["date"], "%Y-%m-%d %H:%M UTC").replace(tzinfo=UTC)
    return min(saved, made.astimezone().replace(tzinfo=None) + timedelta(seconds=59))


@dataclass(frozen=True)
class Result:
    folder: Path
    written: datetime
    title: str
    score: str = ""
    data: str = ""  # the folder of scans
    method: str = ""
    model: Path | None = None  # the one that was applied
    options: Mapping[str, str] = field(default_factory=dict)  # those that were changed, in words
    unfinished: str = ""  # what a run that was cut off left undone
    tiles: list[Tile] = field(default_factory=list)
    sentences: list[str] = field(default_factory=list)
    warnings: list[Concern] = field(default_factory=list)
    models: list[str] = field(default_factory=list)  # their folders, the one to use first
    header: list[str] = field(default_factory=list)  # of the predictions
    rows: list[list[str]] = field(default_factory=list)
    pages: list[Path | None] = field(default_factory=list)  # of each row's person
    fault: str = ""

    @property
    def when(self) -> str:
        return f"{self.written.day} {self.written:%B %Y at %H:%M}"

    def differences(self, shared: Collection[str]) -> list[str]:
        """What tells it from the others in a list, which all have the `shared` options."""
        said = [f"Scans: {Path(*Path(self.data).parts[-2:])}"] if self.data else []
        if self.model:
            analysis = name_of(self.model.parent) or self.model.parent.name
            said.append(f"Model: {self.model.name.removeprefix('model-')} ({analysis})")
        options = [
            text
            for name, text in self.options.items()
            if self.model or name == "atlas" or text not in shared
        ]
        return [*said, *filter(None, [self.method]), *options]

    @property
    def files(self) -> list[Path]:
        return [self.folder / name for name in DOWNLOADS if (self.folder / name).is_file()]

    @property
    def figures(self) -> dict[str, list[Path]]:
        """Each figure's files, one for each format."""
        figures: dict[str, list[Path]] = {}
        for path in sorted(self.folder.glob("figures/[!.]*.*")):
            figures.setdefault(path.stem.replace("_", " ").replace("roc ", "ROC "), []).append(path)
        return figures
