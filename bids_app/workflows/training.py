"""Has new scans found and processed as a saved model's training scans were."""

import logging
import re
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

from bids_app.errors import UsageError, UserError, flag
from bids_app.evaluation.model import Model
from bids_app.evaluation.models.training_data import REUSED_COLUMNS, shareable
from bids_app.evaluation.prediction.new_data import needs_site
from bids_app.formats.tables import Table
from bids_app.inputs.listing import read_labels_file
from bids_app.outputs.files import plain
from bids_app.outputs.model import TrainingRecord
from bids_app.workflows import model_checks
from bids_app.workflows.settings import DEFAULTS, Options, RegionOptions, Settings, Source, as_typed
from bids_app.workflows.stages.find import Inventory, find, search
from bids_app.workflows.stages.plan import Plan, plan

log = logging.getLogger(__name__)

# These describe the new data, not the way that they are treated.
OF_THE_DATA = (
    *("tr", "random_seed", "prevalence", "target", "include", "classes", "na_values"),
    *("site_column", "motion_column", "group_column", "keep_faulty", "match", "subgroups"),
)
GROUP_ONLY = ("test_set", "clinical_predictors", "learning_curve")


@dataclass(frozen=True, eq=False)
class Training:
    folder: Path
    model: Model

    @classmethod
    def load(cls, settings: Settings) -> Self:
        folder = settings.running.model
        assert folder is not None
        return cls(folder, Model.load(folder).assuming(settings.analysis.prevalence))

    @property
    def record(self) -> TrainingRecord:
        return self.model.training.record

    @property
    def tag(self) -> str:
        """Tells this model's predictions from another's."""
        return self.model.checksum[:6]

    def settle(self, settings: Settings) -> Settings:
        """Every processing setting is the model's. One that was typed must agree with it."""
        self._refuse_contradictions(settings)
        # A model that was trained on arrays has no such settings, and gets the defaults.
        trained = DEFAULTS.options() | dict(self.record["options"])
        names = settings.options(["signal", "exclusion"]).keys() - OF_THE_DATA
        settings = settings.adopting({name: trained[name] for name in names})
        return self._select_alike(settings.adopting(self._label_options(settings)))

    def source(self, settings: Settings) -> Source:
        """Where tables come in several atlases, the model's choose among them."""
        locations = tuple(
            model_checks.atlas_location(self.folder, atlas)
            for name, atlas in model_checks.atlases_of(self.record).items()
            if "digest" in atlas or not re.fullmatch(r"ROI\d+", name)  # our name for bare columns
        )
        return replace(settings.source, atlases=locations)

    def find(self, settings: Settings) -> Inventory:
        inventory = find(self.source(settings), settings.labels, need_target=False)
        model_checks.check_input(
            self.model, inventory.found, any_task=bool(settings.selection.tasks)
        )
        return inventory

    def plan(self, inventory: Inventory, settings: Settings) -> list[Plan]:
        regions = RegionOptions(tuple(model_checks.atlases_of(self.record)))
        # By naming the atlas, the user vouches for tables that spell its regions otherwise.
        is_vouched = "atlas" in settings.typed
        choose_atlas = partial(model_checks.atlas_for, self.model, self.folder, is_vouched)
        return plan(inventory, replace(settings.extraction, regions=regions), choose_atlas)

    def _refuse_contradictions(self, settings: Settings) -> None:
        trained = plain(DEFAULTS.options()) | dict(self.record["options"])
        resolved = {  # what the model has, where training left these to their defaults
            "method": [self.model.method],
            "atlas": plain(RegionOptions(tuple(model_checks.atlases_of(self.record))).atlas),
            "positive_class": self.record.get("positive_class"),
        }
        if unused := sorted(settings.typed.intersection(GROUP_ONLY)):
            log.warning("Only the group level uses %s.", ", ".join(map(flag, unused)))
        given = settings.options(["signal", "exclusion", "regions", "analysis"])
        for name in sorted(settings.typed & given.keys() - {*OF_THE_DATA, *GROUP_ONLY}):
            value = resolved.get(name, trained.get(name))
            if shareable({name: given[name]}).get(name) not in (value, trained.get(name)):
                raise UsageError(
                    f"{as_typed({name: given[name]})} contradicts the model, which was trained "
                    f"with {as_typed({name: value})}. Leave it out: predict takes every processing "
                    "setting from the model.",
                    option=name,
                )

    def _label_options(self, settings: Settings) -> Options:
        """A new table is read as the training one was, unless the user says otherwise."""
        model, table = self.model, self._new_table(settings)
        as_in_training = model.training.label_options(
            lambda name: table and table.find(name),
            model.covariates,
            needs_site(model, adapting=bool(settings.running.reference)),
        )
        if model.covariates:
            log.info("The model needs each person's %s.", " and ".join(model.covariates))
        untyped = {k: v for k, v in as_in_training.items() if k not in settings.typed}
        return untyped | {"regress": not model.classes, "covariates": model.covariates}

    def _new_table(self, settings: Settings) -> Table | None:
        """It is read only if training named columns that it may have too."""
        trained = self.record["options"]
        named = {name: trained[name] for name in REUSED_COLUMNS if trained.get(name)}
        is_needed = named or trained.get("subgroups")
        table = (
            read_labels_file(settings.input_dir, settings.adopting(named).labels)
            if is_needed
            else None
        )
        return table if isinstance(table, Table) else None

    def _select_alike(self, settings: Settings) -> Settings:
        """Of several spaces, stages or tasks, take the training data's where the input has them."""
        found, typed = self.record["input"], self.record["options"]
        in_training = {name: typed.get(name, found.get(name)) for name in ("space", "stage")}
        in_training["task_id"] = self.record["tasks"]
        for name, value in in_training.items():
            if not value or name in settings.typed:
                continue
            narrowed = settings.adopting({name: value})
            try:
                search(narrowed.source, narrowed.labels)
            except UserError:
                continue
            settings = narrowed
            log.info("As in training: %s.", as_typed({name: value}))
        return settings
