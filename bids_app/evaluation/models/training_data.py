"""What a model remembers of its training: how the data were treated, and who was in them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.models.traces import sketch_arrays, traces_of
from bids_app.evaluation.study import Study
from bids_app.formats.tables import fold
from bids_app.labels.families import LARGEST_FAMILY
from bids_app.outputs.model import Families, TrainingRecord
from bids_app.parallel import run_tasks
from bids_app.records.arrays import AnyArray

# Columns of the training table that serve the same end in a new table, if it has them.
REUSED_COLUMNS = [f"{name}_column" for name in ("id", "participant", "motion", "site", "group")]


@dataclass(frozen=True, eq=False)
class TrainingData:
    record: TrainingRecord
    sketches: Mapping[str, AnyArray] = field(default_factory=dict)
    atlas_files: Mapping[str, bytes] = field(default_factory=dict)  # of the user's own atlases

    @classmethod
    def of(cls, study: Study, people: Cohort, atlases: Sequence[str]) -> Self:
        """`people` are those who trained a model of these atlases. Nothing here identifies them."""
        origin = study.origin
        source = origin.about["input"].copy()
        source.pop("path", None)
        first, *others = (study.atlases[name].record for name in atlases)
        classes = people.classes or []
        record: TrainingRecord = {
            "analysis": "",
            "target": study.analysis.target,
            "positive_class": classes[1] if len(classes) == 2 else None,
            "options": study.options,
            "input": source,
            "ready_made": origin.came_denoised,
            "denoising": origin.about.get("signal", {}),
            "tasks": sorted(set(people.labels["task"].dropna())),
            "atlas": first,
            "other_atlases": others,
            "runs": [],
        }
        files = {k: v for name in atlases for k, v in study.atlases[name].files.items()}
        return cls(record, atlas_files=files)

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
            "runs": [],
        }
        return cls(record)

    def with_people(self, study: Study, people: Cohort) -> Self:
        """With what these people's scans, files and families can be recognised by."""
        samples = study.atlases[self.record["atlas"]["name"]].samples
        traces = list(run_tasks(traces_of, ((samples[row],) for row in people.rows)))
        ids = list(people.labels["participant_id"])
        record = self.record.copy()
        record["runs"] = sorted(chain.from_iterable(each.hashes for each in traces))
        record["families"] = _families(people)
        if files := study.origin.first_files:
            record["files"] = {person: files[r] for person, r in zip(ids, people.rows, strict=True)}
        sketches = sketch_arrays([each.sketch for each in traces], ids)
        return replace(self, record=record, sketches=sketches)

    def label_options(
        self, has_column: Callable[[str], object], covariates: Sequence[str], harmonised: bool
    ) -> dict[str, Any]:
        """The options by which a new table is read as the training one was."""
        trained = self.record["options"]
        options = {
            "target": self.record["target"],
            "na_values": trained.get("na_values", ()),
            "covariates": covariates,
        }
        for name in REUSED_COLUMNS:
            if trained.get(name) and has_column(str(trained[name])):
                options[name] = trained[name]
        site = str(trained.get("site_column") or "")
        if site and (harmonised or fold(site) in map(fold, covariates)):
            options["site_column"] = site  # the model needs it, so its absence must be refused
        return options


def _families(people: Cohort) -> Families | None:
    """Groups as large as a site's or a scanner's are no relatives."""
    column = people.groups.column
    if not column:
        return None
    sizes = people.labels.groupby("group_id")["participant_id"].nunique()
    if sizes.median() > LARGEST_FAMILY:
        return None
    return {"column": column, "ids": list(sizes.index)}
