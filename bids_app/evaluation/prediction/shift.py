"""Notices a site whose scans, as a group, are unlike the training scans. It needs no labels.

The model's threshold means little there. So people whose labels are unknown keep their score, which
still ranks them, but get no class or probability.
"""

import shlex
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_app.errors import counted, listed
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.models.norms import FEWEST_PEOPLE
from bids_app.evaluation.models.trained import TrainedModel, atlas_in
from bids_app.evaluation.prediction.adaptation import FEWEST_REFERENCE, Offsets
from bids_app.evaluation.prediction.scores import INTERVAL, score_names
from bids_app.evaluation.prediction.sites import site_names
from bids_app.records.arrays import Mask
from bids_app.records.notice import Notice

SHIFTED = "site_shifted"  # a column
WITHHELD = (
    "This site's scans differ from the training scans, so the model's threshold does not apply. "
    "Adapt the model with --reference."
)


def has_shifted_networks(model: TrainedModel, cohort: Cohort, is_new: Mask) -> Mask:
    """For each scan, whether its site's mean network is. Only those who are new to it count."""
    sites = site_names(cohort.labels)
    people = cohort.labels["participant_id"].to_numpy()
    is_shifted = np.zeros(len(cohort), bool)
    for atlas, norms in model.norms.items():
        edges = cohort.atlases[atlas_in(cohort.atlases, atlas)].fingerprint_edges
        for site in sites.unique():
            at_site = (sites == site).to_numpy()
            rows = at_site & is_new
            is_shifted[at_site] |= norms.is_shifted(edges[rows], people[rows])
    return is_shifted


def with_shift_verdicts(model: TrainedModel, predictions: pd.DataFrame) -> pd.DataFrame:
    """Adds the evidence of the scores to SHIFTED, and withholds what it rules out.

    It needs only the table, so it can cover the work of several jobs.
    """
    table = predictions.copy()
    optional = table.reindex(columns=["true", "reference", SHIFTED])
    is_shifted = optional[SHIFTED].eq(True)
    for _, rows in table.groupby(site_names(table)):
        was_just_adapted = optional["reference"][rows.index].eq(True).any()
        was_flagged = is_shifted[rows.index].any()
        if not was_just_adapted and (was_flagged or _has_shifted_scores(model, rows)):
            is_shifted[rows.index] = True
    is_withheld = is_shifted & optional["true"].isna()
    probabilities = [name for name in table.columns if name.startswith("probability")]
    answers = table.columns.intersection(["predicted", *probabilities, *INTERVAL])
    table[answers] = table[answers].mask(is_withheld)
    return table.assign(
        **{SHIFTED: is_shifted}, reason=pd.Series(WITHHELD, table.index)[is_withheld]
    )


def shift_notices(model: TrainedModel, table: pd.DataFrame) -> Iterator[Notice]:
    shifted = table[table[SHIFTED]]
    if shifted.empty:
        return
    sites = [site for site in site_names(shifted).unique() if site]
    where = f"The scans from {listed(sites)}" if sites else "These scans"
    withheld = shifted[shifted["reason"].notna()]
    answer = "class or probability" if model.classes else "predicted value"
    consequence = "Its scores may still rank people, but are likely to be too high or too low."
    if len(withheld):
        consequence = f"A score, but no {answer}, is given for {counted(len(withheld), 'scan')}."
    condition = f"{model.target}={model.classes[0]}" if model.classes else "role=reference"
    text = (
        f"{where} differ, as a group, from those that the model was trained on. {consequence} To "
        f"adapt the model, give the labels of {FEWEST_REFERENCE} or more people from each site (20 "
        f"is better), and say who they are: --reference {shlex.quote(condition)}"
    )
    yield Notice("shifted", text, people=tuple(withheld["participant_id"]))


def _has_shifted_scores(model: TrainedModel, rows: pd.DataFrame) -> bool:
    """Training people's scores are more extreme than others', so they do not count."""
    new = rows[~rows["in_training"].eq(True)]
    by_person = new.groupby("participant_id")[score_names(model)].mean()
    if not model.held_out or len(by_person) < FEWEST_PEOPLE:
        return False
    offset_error = Offsets.of(model, site_names(new)).errors[0]
    return model.held_out.no_mix_explains(by_person.to_numpy(float), offset_error)
