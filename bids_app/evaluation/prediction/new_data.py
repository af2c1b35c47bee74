"""New scans and labels, read as a model's training data were."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from bids_app.errors import DataError, listed
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.arrays import Data, LabelData, as_study
from bids_app.evaluation.catalogue import MATRICES
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.gather import gather_cohort
from bids_app.evaluation.methods.ready_made import Matrix, check_form
from bids_app.evaluation.models.trained import TrainedModel, atlas_in
from bids_app.evaluation.study import AtlasSamples, Study
from bids_app.formats.tables import fold, same_value
from bids_app.labels.model_classes import in_model_classes
from bids_app.labels.options import LabelOptions
from bids_app.labels.read import Labels
from bids_app.labels.source import IDENTITY
from bids_app.networks.names import region_order
from bids_app.outputs.files import plain
from bids_app.records.notice import Notice

NO_TARGET = "no_target"  # a kind of notice


def study_for(
    model: TrainedModel, data: Data, labels: LabelData, *, adapting: bool = False, **options: Any
) -> Study:
    """Data that are given in Python, with the training options unless others are given."""
    training = model.training
    methods = [MATRICES] if model.ready_made else []
    target = options.get("target", model.target)
    study = as_study(data, labels, Analysis(methods=methods, target=target))
    source = study.read_labels(LabelOptions(), False).reader.source
    usual = training.label_options(source.find, model.covariates, needs_site(model, adapting))
    usual["max_mean_fd"] = training.record["options"].get("max_mean_fd", Analysis.max_mean_fd)
    usual = {f.name: usual[f.name] for f in fields(Analysis) if f.name in usual}
    given = study.analysis.changes() | options
    analysis = Analysis(**{**usual, **given, "regress": not model.classes})
    study = _matched_to_model(study, model)
    return replace(study, analysis=replace(analysis, covariates=model.covariates))


def needs_site(model: TrainedModel, adapting: bool) -> bool:
    """ComBat must know each scan's site, unless an adaptation can stand for it."""
    return bool(model.sites) and not (adapting or model.adaptations)


def new_labels(model: TrainedModel, study: Study, *, need_labels: bool) -> Labels:
    """With the target in the model's classes. With `need_labels`, a lack of it is refused."""
    options = study.analysis.label_options
    labels = study.read_labels(options, False)  # nobody is left out for lack of a label
    if "target" not in labels.table:
        if need_labels:
            study.read_labels(options, True)  # raises the error that says why there is no target
        return replace(
            labels, notices=(*labels.notices, *_no_target(model, labels, options.target))
        )
    subgroups = {
        name: labels.reader.read(name, "subgroups")
        for name in options.subgroups
        if labels.reader.source.find(name) or name not in labels.table
    }
    labels = replace(labels, columns=labels.columns.assign(**subgroups).loc[labels.table.index])
    if not model.classes:
        return labels
    merged_in_training = model.training.record["options"].get("classes", ())
    assert isinstance(merged_in_training, Sequence)
    return in_model_classes(labels, options, model.classes, merged_in_training, need_labels)


def new_cohort(model: TrainedModel, study: Study, labels: Labels) -> Cohort:
    """The study's samples that pass the quality limits of training."""
    dropped = {atlas_in(study.atlases, m.atlas): m.dropped for m in model.members}
    cohort = gather_cohort(study, labels, dropped)
    if model.share_of_correlations is not None and len(cohort):
        check_form(model.share_of_correlations, cohort.scans.samples)
    return replace(cohort, classes=model.classes)


def _no_target(model: TrainedModel, labels: Labels, target: str) -> list[Notice]:
    """Whoever gives a table of labels may expect scores."""
    source = labels.reader.source
    columns = [name for name in source.names() if fold(name) not in map(fold, IDENTITY)]
    if not columns:
        return []
    classes = set(map(same_value, model.classes or ()))
    likely = [name for name in columns if classes & set(source.all_values(name))]
    text = (
        f"The predictions are not scored: there is no column '{target}' in {source.name}. To "
        f"score them, name the column with --target. It may be {listed(likely or columns)}."
    )
    return [Notice(NO_TARGET, text, target)]


def _matched_to_model(study: Study, model: TrainedModel) -> Study:
    """With only the model's atlases, and their regions in the model's order."""
    members = model.members
    training = model.training.record
    if study.ready_made != members[0].ready_made:
        needed, given = "region series", "ready-made networks"
        if members[0].ready_made:
            needed, given = given, needed
        raise DataError(f"The model takes {needed}, but these are {given}.", kind="wrong_kind")
    by_atlas = {member.atlas: member for member in members}
    atlases = dict(study.atlases)
    if len(by_atlas) == len(atlases) == 1:
        atlases = dict(zip(by_atlas, atlases.values(), strict=True))
    for name in by_atlas.keys() - atlases.keys():
        if not name:
            raise DataError("The model was trained on one atlas. Give only that one's series.")
        raise DataError(f"The model needs series of the atlas {name} too.")
    matched = {name: _in_order(atlases[name], member.regions) for name, member in by_atlas.items()}
    denoised_here = matched[members[0].atlas].signal
    in_training = training.get("denoising")
    if denoised_here and in_training and plain(denoised_here) != plain(in_training):
        raise DataError(
            "This study was not denoised as the model's training data were. Read it with "
            "read_study(folder, model=...), which takes the model's settings."
        )
    return replace(study, atlases=matched)


def _in_order(atlas: AtlasSamples, expected: list[str]) -> AtlasSamples:
    """Regions are matched by name if both sides have names, and otherwise by position."""
    names = list(atlas.regions["name"].astype(str))
    if len(names) != len(expected):
        raise DataError(f"The model was trained on {len(expected)} regions, not {len(names)}.")
    numbers = [str(number) for number in range(1, len(names) + 1)]
    if names == expected or numbers in (names, expected):
        return atlas
    order = region_order(names, expected, "The new data")
    samples = []
    for sample in atlas.samples:
        cut = np.ix_(order, order) if isinstance(sample, Matrix) else np.s_[:, order]
        samples.append(type(sample)(tuple(run[cut] for run in sample.runs), sample.kept))
    regions = atlas.regions.iloc[order].reset_index(drop=True)
    return replace(atlas, samples=samples, regions=regions)
