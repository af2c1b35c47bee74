"""Holds new data and typed options against what a saved model was trained on."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, cast

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import ATLASES
from bids_app.atlases.load import load_atlas, series_atlas
from bids_app.errors import DataError, UsageError, UserError
from bids_app.evaluation.analysis import check_prevalence
from bids_app.evaluation.model import Model
from bids_app.formats.tables import Table, fold, same_value
from bids_app.inputs import label_source
from bids_app.inputs.families import same_kind
from bids_app.inputs.found import Found
from bids_app.inputs.labels import read_labels
from bids_app.inputs.names import listed
from bids_app.inputs.parcellation import Parcellation
from bids_app.outputs.files import plain, read_json
from bids_app.outputs.model import TrainingAtlas, TrainingRecord, read_model
from bids_app.outputs.sidecars import SeriesSidecar, sidecar_of
from bids_app.records.arrays import AnyArray
from bids_app.records.scan import Scan
from bids_app.workflows.settings import (
    Extraction,
    Options,
    RegionOptions,
    Settings,
    Source,
    as_typed,
    flag,
)
from bids_app.workflows.stages.find import Study, search
from bids_app.workflows.stages.plan import is_ready_made

log = logging.getLogger(__name__)

# These describe the new data, not the way that they are treated.
OF_THE_DATA = ("tr", "random_seed", "prevalence", "target", "include", "group_column")
GROUP_ONLY = ("test_set", "subgroups", "clinical_predictors")
# Columns of the training table that serve the same end in a new table, if it has them.
OPTIONAL_COLUMNS = [f"{name}_column" for name in ("id", "participant", "motion", "site", "group")]


@dataclass(frozen=True, eq=False)
class Training:
    folder: Path
    model: Model
    facts: TrainingRecord
    arrays: Mapping[str, AnyArray]
    tag: str  # the start of the model's checksum
    vouched: bool  # the user says that tables are of the model's atlas, whatever their header

    @classmethod
    def load(cls, settings: Settings) -> Self:
        folder, prevalence = settings.running.model, settings.analysis.prevalence
        assert folder is not None
        saved = read_model(folder)
        model = Model.restore(saved.facts, saved.arrays)
        if prevalence is not None:
            check_prevalence(prevalence, len(model.classes or ()))
            if not model.curve:
                raise UsageError(
                    "--prevalence would do nothing: this model gives no probabilities."
                )
            model = replace(model, prevalence=prevalence)
        vouched = "atlas" in settings.typed
        return cls(folder, model, saved.training, saved.arrays, saved.checksum[:6], vouched)

    @property
    def atlases(self) -> dict[str, TrainingAtlas]:
        return {e["name"]: e for e in (self.facts["atlas"], *self.facts.get("other_atlases", ()))}

    def source(self, settings: Settings) -> Source:
        """Where tables come in several atlases, the model's choose among them."""
        places = (
            self._place(each)
            for name, each in self.atlases.items()
            if "digest" in each or name in ATLASES
        )
        return replace(settings.source, atlases=tuple(places))

    def extraction(self, settings: Settings) -> Extraction:
        return replace(settings.extraction, regions=RegionOptions(tuple(self.atlases)))

    def settle(self, settings: Settings) -> Settings:
        """Every processing setting is the model's. One that was typed must agree with it."""
        trained = dict(self.facts["options"])
        parts = ("signal", "exclusion", "regions", "analysis")
        fixed = {k: v for k, v in settings.options(parts).items() if k not in OF_THE_DATA}
        settled = {
            "method": [self.model.method],
            "atlas": plain(RegionOptions(tuple(self.atlases)).atlas),
            "positive_class": self.facts.get("positive_class"),
        }
        if idle := sorted(settings.typed.intersection(GROUP_ONLY)):
            log.warning("Only the group level uses %s.", ", ".join(map(flag, idle)))
        for name in sorted(settings.typed & (fixed.keys() - GROUP_ONLY)):
            value = settled.get(name, trained.get(name))
            if plain(fixed[name]) not in (value, trained.get(name)):
                raise UsageError(
                    f"{as_typed({name: fixed[name]})} contradicts the model, which was trained "
                    f"with {as_typed({name: value})}. Leave it out: predict takes every processing "
                    "setting from the model."
                )
        taken = {name: trained.get(name) for name in settings.options(parts[:2]) if name in fixed}
        return self._select_alike(settings.adopting(taken | self._label_options(settings)))

    def _label_options(self, settings: Settings) -> Options:
        """A new table is read as the training one was, unless the user says otherwise."""
        trained, covariates = self.facts["options"], self.model.covariates
        usual = {"na_values": trained["na_values"], "target": self.facts["target"]}
        site = cast(str | None, trained.get("site_column"))
        if site and (self.model.sites or fold(site) in map(fold, covariates)):
            usual["site_column"] = site
        named = {name: str(trained[name]) for name in OPTIONAL_COLUMNS if trained.get(name)}
        path = label_source.locate(settings.input_dir, settings.labels) if named else None
        if path:
            table = label_source.read_source(path, settings.adopting(named).labels)
            if isinstance(table, Table):
                usual |= {name: column for name, column in named.items() if table.find(column)}
        if covariates:
            log.info("The model needs each person's %s.", " and ".join(covariates))
        untyped = {name: value for name, value in usual.items() if name not in settings.typed}
        return untyped | {"regress": not self.model.classes, "covariates": covariates}

    def _select_alike(self, settings: Settings) -> Settings:
        """Of several spaces, stages or tasks, take the training data's where the input has them."""
        source, typed = self.facts["input"], self.facts["options"]
        alike = {name: typed.get(name, source.get(name)) for name in ("space", "stage")}
        for name, value in (alike | {"task_id": self.facts["tasks"]}).items():
            if value and name not in settings.typed:
                with suppress(UserError):
                    narrowed = settings.adopting({name: value})
                    search(narrowed.source, narrowed.labels)
                    settings = narrowed
                    log.info("As in training: %s.", as_typed({name: value}))
        return settings

    def with_classes(self, study: Study, settings: Settings) -> Study:
        """The new labels in the model's own classes, merged as in training or by `--classes`."""
        labels, classes, name = study.labels, self.model.classes, settings.labels.target
        typed = settings.typed & {"target", "classes"}
        if "target" not in labels:
            if typed:  # this says what is wrong
                read_labels(study.found, settings.labels)
            log.info("No labels give '%s', so the predictions are not scored.", name)
        if "target" not in labels or not classes:
            return study
        named = {same_value(each): each for each in classes}
        meaning = dict(named)
        for item in settings.labels.classes or cast(list[str], self.facts["options"]["classes"]):
            own, _, members = (item, "", "") if same_value(item) in named else item.partition("=")
            if same_value(own) in named:
                meaning |= {same_value(each): named[same_value(own)] for each in members.split(",")}
            elif "classes" in typed:
                raise UsageError(f"--classes {item}: the model's classes are {listed(classes)}.")
        true = labels["target"].map(lambda text: meaning.get(same_value(text)), na_action="ignore")
        if strangers := sorted(set(labels["target"][true.isna()].dropna())):
            problem = (
                f"'{name}' holds {listed(strangers)}, but the model's classes are "
                f"{listed(classes)}. To match a value to one, give --classes {classes[0]}=VALUE."
            )
            if typed and true.isna().all():
                raise UsageError(problem)
            log.warning("%s Other values are not scored.", problem)
        return replace(study, labels=labels.assign(target=true))

    def shares_families_with(self, study: Study) -> bool:
        """Whether the new labels give families, under a name that means the same as in training."""
        trained, column = self.facts.get("families"), study.about["labels"].get("group_column")
        if trained and column and same_kind(trained["column"], column):
            return True
        if trained and "target" in study.labels:
            log.warning(
                "Relatives of training people cannot be left out of the scores: the new labels "
                "have no column '%s'.",
                trained["column"],
            )
        return False

    def check_input(self, found: Found, any_task: bool) -> None:
        layout, trained = found.layout, self.facts["input"]
        if (layout == "matrices") != self.model.ready_made:
            kinds = ("ready-made networks", "images or region series")
            needed, given = kinds[::-1] if layout == "matrices" else kinds
            raise DataError(f"The model takes {needed}, but {found.root} holds {given}.")
        ready = is_ready_made(found.scans)
        if self.facts["ready_made"] and not ready:
            raise DataError(
                f"The model was trained on data that came denoised, so it cannot say how to clean "
                f"those in {found.root}. Denoise them as the training data were, and give those."
            )
        if ready and not self.facts["ready_made"]:
            self._check_denoising(found.scans)
        new = {"format": layout, **found.about}
        for key in ("stage", "space") if ready else ("format", "stage", "space"):
            if key in new and trained.get(key, new[key]) != new[key]:
                log.warning(
                    "The model was trained on %s %s, not %s. Differences in preprocessing can "
                    "shift its scores.",
                    key,
                    trained.get(key),
                    new[key],
                )
        tasks = [] if any_task else self.facts["tasks"]
        if tasks and (others := {scan.task for scan in found.scans if scan.task} - set(tasks)):
            raise UsageError(
                f"The model was trained on task {', '.join(tasks)}, but these scans are of "
                f"{', '.join(sorted(others))}. To predict them anyway, give --task-id."
            )

    def atlas(self, tables: Parcellation | None, options: RegionOptions) -> Atlas:
        saved = self.atlases[options.atlases[0]]
        return self._table_atlas(tables, saved) if tables else self._image_atlas(saved)

    def _place(self, saved: TrainingAtlas) -> str:
        return str(self.folder / file) if (file := saved.get("file")) else saved["name"]

    def _image_atlas(self, saved: TrainingAtlas) -> Atlas:
        if "digest" not in saved:
            raise DataError(
                "The model was trained on series without an --atlas, so it cannot find its regions "
                "in an image. Give it region series."
            )
        atlas = load_atlas(self._place(saved))
        if atlas.digest != saved["digest"]:
            raise DataError(
                f"The regions of {atlas.name} are not those that the model was trained on. "
                "Give it region series, or train it again."
            )
        return atlas

    def _table_atlas(self, tables: Parcellation, saved: TrainingAtlas) -> Atlas:
        regions = next(m.regions for m in self.model.members if m.atlas in ("", saved["name"]))
        trained = f"The model was trained on the {len(regions)} regions of {saved['name']}"
        advice = "Extract them with the model's atlas, or choose columns with --roi-columns."
        if tables.shape[1] != len(regions):
            raise DataError(f"{trained}, but the tables have {tables.shape[1]}. {advice}")
        names, header = _header(tables.names, tables.atlas), _header(**saved.get("header") or {})
        numbered = not (header or "digest" in saved or "region_names" in self.facts["options"])
        if self.vouched or numbered or not names:
            log.info("%s. The columns of these tables are taken to be the same.", trained)
        elif list(map(fold, names)) not in (list(map(fold, each)) for each in (header, regions)):
            expected = header or regions
            place = next(i for i, name in enumerate(names) if fold(name) != fold(expected[i]))
            raise DataError(
                f"{trained}, but column {place + 1} of the tables is '{names[place]}', "
                f"not '{expected[place]}'. {advice} If only the names differ, give --atlas "
                f"{saved['name']}."
            )
        atlas = replace(series_atlas(len(regions), header=regions), name=saved["name"])
        return series_atlas(len(regions), atlas=atlas, header=names)  # checks their order

    def _check_denoising(self, scans: Sequence[Scan]) -> None:
        """Series that we made say how they were cleaned. Others must be taken on trust."""
        trained, trusted = self.facts.get("denoising", {}), False
        for scan in scans:
            sidecar = read_json(scan.sidecar or sidecar_of(scan.path), SeriesSidecar)
            applied = "Fingerprint" in sidecar and sidecar.get("Parameters")
            trusted |= not applied
            if applied and (
                other := [k for k in trained | applied if trained.get(k) != applied.get(k)]
            ):
                raise DataError(
                    f"{scan.path} was not denoised as the model's training data were: it has "
                    f"{as_typed({other[0]: applied.get(other[0])})}, and they had "
                    f"{as_typed({other[0]: trained.get(other[0])})}. Give predict the images."
                )
        if trusted:
            log.warning(
                "These data came denoised. The predictions hold only if they were cleaned as the "
                "training data were (--denoise %s).",
                self.facts["options"]["denoise"],
            )


def _header(names: Sequence[str] | None = None, atlas: str | None = None) -> list[str]:
    return list(load_atlas(atlas).regions["name"] if atlas else names or ())
