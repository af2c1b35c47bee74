"""Holds data that are given in Python against what a model was trained on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bids_app.errors import DataError
from bids_app.evaluation.methods.ready_made import Matrix
from bids_app.evaluation.models.member import Member
from bids_app.evaluation.study import AtlasSamples, Study
from bids_app.networks.names import region_order
from bids_app.outputs.files import plain
from bids_app.outputs.model import TrainingRecord


def matched_to_model(study: Study, members: Sequence[Member], training: TrainingRecord) -> Study:
    """With only the model's atlases, and their regions in the model's order."""
    if study.ready_made != members[0].ready_made:
        needed, given = "region series", "ready-made networks"
        if members[0].ready_made:
            needed, given = given, needed
        raise DataError(f"The model takes {needed}, but these are {given}.", kind="wrong_kind")
    denoised_here, in_training = study.origin.about.get("signal"), training.get("denoising")
    if denoised_here and in_training and plain(denoised_here) != plain(in_training):
        raise DataError(
            "This study was not denoised as the model's training data were. Read it with "
            "read_study(folder, model=...), which takes the model's settings."
        )
    by_atlas = {member.atlas: member for member in members}
    atlases = dict(study.atlases)
    if len(by_atlas) == len(atlases) == 1:
        atlases = dict(zip(by_atlas, atlases.values(), strict=True))
    for name in by_atlas.keys() - atlases.keys():
        if not name:
            raise DataError("The model was trained on one atlas. Give only that one's series.")
        raise DataError(f"The model needs series of the atlas {name} too.")
    matched = {name: _in_order(atlases[name], member.regions) for name, member in by_atlas.items()}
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
