"""Which features moved one scan's score, and by how much."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.features import describe
from bids_app.evaluation.models.member import Member
from bids_app.evaluation.models.trained import TrainedModel
from bids_app.evaluation.prediction.scores import samples_of
from bids_app.evaluation.prediction.sites import nuisances
from bids_app.evaluation.steps.decision import Polynomial
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.outputs.results import node_names
from bids_app.parallel import run_tasks
from bids_app.records.arrays import Floats, Indices
from bids_app.records.sample import Sample

FEATURE = ["kind", "region_1", "region_2"]


def standardised_features(
    model: TrainedModel, cohort: Cohort, rows: Indices
) -> tuple[Floats, list[int]]:
    """These scans x every member's selected features, and each member's number of nodes."""
    by_row = nuisances(model, cohort)
    tasks = ((model.members, samples_of(model, cohort, row), by_row[row]) for row in rows)
    features, n_nodes = zip(*run_tasks(_of_one_scan, tasks, remote=True), strict=True)
    return np.array(features), n_nodes[0]


def contribution_table(
    model: TrainedModel, features: Floats, usual: Floats, n_nodes: Sequence[int], column: int
) -> pd.DataFrame | None:
    """Each feature's part in the difference between this scan's score and that of `usual` features.

    `column` is the score's. None if the score is not a sum over the features.
    """
    rules = [rule for member in model.members for rule in member.steps.rules]
    if not all(isinstance(rule, Polynomial) for rule in rules):
        return None
    tables = []
    start = 0
    for member, size in zip(model.members, n_nodes, strict=True):
        part = slice(start, start + len(member.steps.features))
        start = part.stop
        terms = _terms(member, features[part]) - _terms(member, usual[part])
        tables.append(
            _named_features(member, size).assign(
                deviation=features[part] - usual[part],
                contribution=_slopes(member)[column] @ terms,
            )
        )
    table = pd.concat(tables).groupby(FEATURE, dropna=False, sort=False)
    joined = table.agg({"deviation": "mean", "contribution": "sum"}).reset_index()
    return joined.sort_values("contribution", key=np.abs, ascending=False, ignore_index=True)


def _of_one_scan(
    members: Sequence[Member], samples: Sequence[Sample], nuisance: Nuisance
) -> tuple[Floats, list[int]]:
    parts = [m.standardised(sample, nuisance) for m, sample in zip(members, samples, strict=True)]
    return np.concatenate([features for features, _ in parts]), [size for _, size in parts]


def _terms(member: Member, features: Floats) -> Floats:
    """Decision functions x features."""
    rules = [rule for rule in member.steps.rules if isinstance(rule, Polynomial)]
    return np.array([rule.weights * features + rule.curvature * features**2 for rule in rules])


def _slopes(member: Member) -> Floats:
    """Scores x decision functions. Of three classes or more, a score counts from their mean."""
    threshold = member.threshold
    slopes = np.diag(threshold.gain)
    if threshold.discriminant.size:
        slopes = slopes @ threshold.discriminant[:-1].T
    return np.asarray(slopes - slopes.mean(axis=0) if len(slopes) > 1 else slopes)


def _named_features(member: Member, n_nodes: int) -> pd.DataFrame:
    features = describe(str(member.parameters["features"]), n_nodes).iloc[member.steps.features]
    # Node -1 means that there is no second region, and indexes the final None.
    names = np.array([*node_names(member.network.entry.name, member.regions, n_nodes), None])
    return pd.DataFrame(
        {
            "kind": features["kind"].to_numpy(),
            "region_1": names[features["node_1"]],
            "region_2": names[features["node_2"]],
        }
    )
