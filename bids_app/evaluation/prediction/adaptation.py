"""Adapts a model to each new site, from reference people whose labels are known.

A model's ranking of people travels between scanners, and its threshold does not. So a site gets one
offset for each column of scores: the mean, over its reference people, of their score less the
training people's mean held-out score for the same label.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from scipy.special import log_softmax

from bids_app.errors import DataError, UsageError, listed
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.models.people import People
from bids_app.evaluation.models.trained import Adaptation, TrainedModel, atlas_in
from bids_app.evaluation.prediction.contributions import standardised_features
from bids_app.evaluation.prediction.sites import adapted_sites, site_names
from bids_app.evaluation.study import Study
from bids_app.formats.conditions import Condition, split_values
from bids_app.formats.tables import fold, same_value
from bids_app.labels.read import Labels
from bids_app.records.arrays import Floats, Mask

FEWEST_REFERENCE = 5  # people at a site

Model = TypeVar("Model", bound=TrainedModel)


class Offsets(NamedTuple):
    """What is subtracted from each scan's scores. The first two are samples x columns."""

    values: Floats
    errors: Floats
    is_adapted: Mask

    @classmethod
    def of(cls, model: TrainedModel, sites: "pd.Series[str]") -> Self:
        """Those that the model has for these scans' sites."""
        names = adapted_sites(model, sites)
        values = np.zeros((len(sites), len(model.members[0].threshold.gain)))
        errors = values.copy()
        for name, adaptation in model.adaptations.items():
            values[names == name] = adaptation.offset
            errors[names == name] = adaptation.error
        return cls(values, errors, names.notna().to_numpy(copy=True))

    def applied_to(self, scores: Floats) -> Floats:
        moved = scores - self.values
        if scores.shape[1] > 1:  # they are log probabilities, measured from chance
            moved[self.is_adapted] = log_softmax(moved[self.is_adapted], axis=1)
            moved[self.is_adapted] += np.log(scores.shape[1])
        return np.asarray(moved)


def check_adaptable(model: TrainedModel) -> None:
    if model.held_out:
        return
    cause = "It was trained without inner folds. Train it again with --threshold inner."
    if not model.norms:
        cause = (
            "An earlier version saved it. Train it again: give the group level --config with the "
            "settings.json of its analysis."
        )
    raise UsageError(
        f"This model cannot be adapted, having no record of its training people's scores. {cause}",
        option="reference",
    )


def meeting(conditions: Sequence[str], model: TrainedModel, labels: Labels, target: str) -> Mask:
    """For each row of the labels, whether it has a target and meets every condition."""
    meets = labels.table["target"].notna()
    for text in conditions:
        condition = Condition.parse(text, "--reference")
        values, elsewhere = _column(condition, model, labels, target)
        cells = [None if pd.isna(value) else value for value in values]
        meets &= np.array(condition.met_by(cells, elsewhere), bool)
    return meets.reindex(range(meets.index.max() + 1), fill_value=False).to_numpy(bool)


def adapt(
    model: Model, study: Study, cohort: Cohort, scores: Floats, is_reference: Mask
) -> tuple[Model, Offsets, Mask]:
    """The adapted model, this cohort's offsets, and the scans that served.

    A reference person's own offset comes from the others, and not from their relatives either.
    """
    assert model.held_out
    sites = site_names(cohort.labels)
    units = Groups.find(cohort.labels, None, cohort.groups.column).units
    counts = pd.Series(units).where(is_reference).groupby(sites).nunique()
    if counts.max() < FEWEST_REFERENCE:
        raise _too_few(counts)
    is_reference = is_reference & (sites.map(counts) >= FEWEST_REFERENCE).to_numpy()

    offsets = Offsets.of(model, sites)
    adaptations = {}
    for site in counts.index[counts >= FEWEST_REFERENCE]:
        at_site = (sites == site).to_numpy()
        rows = np.flatnonzero(at_site & is_reference)
        residuals = model.held_out.residuals(cohort.truth[rows], scores[rows])
        by_unit = pd.DataFrame(residuals).groupby(units[rows]).mean()
        n_units = len(by_unit)
        # A few people's SD is a poor guide, so the training people's is the least that is assumed.
        error = np.maximum(by_unit.std().to_numpy(), model.held_out.sd) / np.sqrt(n_units)
        features, _ = standardised_features(model, cohort, rows)
        adaptations[site] = Adaptation(
            n_people=cohort.labels["participant_id"].iloc[rows].nunique(),
            offset=by_unit.mean().to_numpy(),
            error=error,
            mean_features=features.mean(axis=0),
        )
        of_others = (by_unit.sum() - by_unit) / (n_units - 1)
        offsets.values[at_site] = of_others.reindex(units[at_site]).fillna(by_unit.mean())
        offsets.errors[at_site] = error
        offsets.is_adapted[at_site] = True

    replaced = set(map(same_value, adaptations))
    kept = {k: v for k, v in model.adaptations.items() if same_value(k) not in replaced}
    atlas = atlas_in(cohort.atlases, model.members[0].atlas)
    people = People.of(study, cohort, np.flatnonzero(is_reference), atlas)
    adapted = replace(
        model,
        adaptations=kept | adaptations,
        people=(*model.people, people),
        local_accuracy=None,
        checksum="",
    )
    return adapted, offsets, is_reference


def _column(
    condition: Condition, model: TrainedModel, labels: Labels, target: str
) -> tuple["pd.Series[Any]", set[str]]:
    """Its values, and any others that it may name. The target goes by the model's classes too."""
    classes = set(map(same_value, model.classes or ()))
    names_classes = set(map(same_value, split_values(condition.value, classes))) <= classes
    if fold(condition.column) in (fold(target), fold(model.target)) and names_classes:
        return labels.table["target"], classes
    reader = labels.reader
    values = reader.read(condition.column, "reference").loc[labels.table.index]
    return values, set(reader.source.all_values(condition.column))


def _too_few(counts: "pd.Series[int]") -> DataError:
    found = f"There are {counts.iloc[0]}."
    if len(counts) > 1:
        by_site = (f"{n} at {site or 'no named site'}" for site, n in counts.items())
        found = f"There are {listed(by_site)}."
    return DataError(
        f"--reference needs {FEWEST_REFERENCE} or more unrelated people at a site, each with a "
        f"label and a usable scan, and new to the model. {found}",
        kind="too_few_reference",
        option="reference",
    )
