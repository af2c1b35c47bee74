"""How a model's training data were treated. Nothing here says who was in them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.study import Study
from bids_app.formats.tables import fold
from bids_app.outputs.files import plain
from bids_app.outputs.model import PERSONAL_KEYS, SavedModel, TrainingRecord

# Columns of the training table that serve the same end in a new table, if it has them.
REUSED_COLUMNS = [f"{name}_column" for name in ("id", "participant", "motion", "site", "group")]
# These options may name people, or say where their data are.
PRIVATE_OPTIONS = (
    *("participant_label", "include", "test_set", "label_pattern", "sheet"),
    *("labels", "bids_filter_file"),
)


@dataclass(frozen=True, eq=False)
class TrainingData:
    record: TrainingRecord
    atlas_files: Mapping[str, bytes] = field(default_factory=dict)  # of the user's own atlases

    @classmethod
    def of(cls, study: Study, people: Cohort, atlases: Sequence[str]) -> Self:
        """`people` are those who trained a model of these atlases."""
        study = study.only(atlases)
        origin = study.origin
        source = origin.about["input"].copy()
        source.pop("path", None)
        records = {atlas.record["name"]: atlas.record for atlas in study.atlases.values()}
        first, *others = records.values()
        classes = people.classes or []
        record: TrainingRecord = {
            "analysis": "",
            "target": study.analysis.target,
            "positive_class": classes[1] if len(classes) == 2 else None,
            "options": shareable(study.options),
            "input": source,
            "ready_made": origin.came_denoised,
            "denoising": origin.about.get("signal", {}),
            "tasks": sorted(set(people.labels["task"].dropna())),
            "atlas": first,
            "other_atlases": others,
        }
        files = {k: v for name in atlases for k, v in study.atlases[name].files.items()}
        return cls(record, files)

    @classmethod
    def inside(cls, saved: SavedModel) -> Self:
        """Without what formats 1 and 2 held of people, so that it is safe to save again."""
        record = {key: value for key, value in saved.training.items() if key not in PERSONAL_KEYS}
        record["options"] = shareable(saved.training["options"])
        return cls(cast(TrainingRecord, record), saved.attachments)

    @classmethod
    def unknown(cls, n_regions: int, ready_made: bool) -> Self:
        record: TrainingRecord = {
            "analysis": "",
            "target": "group",
            "options": {},
            "input": {"format": "matrices" if ready_made else "timeseries"},
            "ready_made": True,
            "tasks": [],
            "atlas": {"name": f"ROI{n_regions}"},
        }
        return cls(record)

    def label_options(
        self, has_column: Callable[[str], object], covariates: Sequence[str], needs_site: bool
    ) -> dict[str, Any]:
        """The options by which a new table is read as the training one was."""
        trained = self.record["options"]
        subgroups = cast(Sequence[str], trained.get("subgroups", ()))
        options = {
            "target": self.record["target"],
            "na_values": trained.get("na_values", ()),
            "covariates": covariates,
            "subgroups": [name for name in subgroups if has_column(name)],
        }
        for name in REUSED_COLUMNS:
            if trained.get(name) and has_column(str(trained[name])):
                options[name] = trained[name]
        site = str(trained.get("site_column") or "")
        if site and (needs_site or fold(site) in map(fold, covariates)):
            options["site_column"] = site  # so that its absence is refused
        return options


def shareable(options: Mapping[str, object]) -> dict[str, object]:
    """Without the private options, and with files known by their names alone."""
    kept: dict[str, Any] = plain({k: v for k, v in options.items() if k not in PRIVATE_OPTIONS})
    for name in kept.keys() & {"atlas", "region_names"}:
        value = kept[name]
        kept[name] = [Path(v).name for v in value] if isinstance(value, list) else Path(value).name
    return kept
