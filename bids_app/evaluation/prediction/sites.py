"""The sites of new scans, as a model's adjustments and adaptations know them.

ComBat, and a site among the covariates, know only the training sites. A scan from any other is
scored as if from each of those in turn, and the scores are averaged. That leaves a constant error
for its site, so it is predicted only once the model is adapted there.
"""

from typing import Any

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.models.trained import TrainedModel
from bids_app.evaluation.steps.nuisance import Columns, Nuisance
from bids_app.formats.tables import fold, same_value
from bids_app.labels.roles import names_sites
from bids_app.records.arrays import Mask
from bids_app.records.card import UNNAMED_SITE
from bids_app.records.exclusions import Exclusion

CANNOT_ADJUST = "A covariate or site that the model cannot adjust for"


def site_names(table: pd.DataFrame) -> "pd.Series[str]":
    return table["site"].astype(object).fillna(UNNAMED_SITE)


def adapted_sites(model: TrainedModel, sites: "pd.Series[str]") -> "pd.Series[Any]":
    """For each scan, the adaptation that serves it, by name; NaN if there is none."""
    names = list(model.adaptations)
    if len(names) == sites.nunique() == 1 and UNNAMED_SITE in (names[0], sites.iloc[0]):
        return pd.Series(names[0], sites.index)  # one site on each side, and no name to differ
    return sites.map(same_value).map({same_value(name): name for name in names})


def unadjustable(model: TrainedModel, cohort: Cohort) -> dict[int, Exclusion]:
    """By row, why a scan's covariates cannot be used, whatever its site."""
    problems = model.coding.problems(*_as_if_from(model, cohort, _training_sites(model)[0]))
    return {row: Exclusion("quality", why, CANNOT_ADJUST) for row, why in problems.items()}


def unserved(model: TrainedModel, cohort: Cohort, is_adapted: Mask) -> dict[int, Exclusion]:
    """By row, why a scan's site cannot be served."""
    problems = model.coding.problems(cohort.covariates(model.covariates), cohort.labels["site"])
    remedy = "To serve a new site, adapt the model to it with --reference."
    return {
        row: Exclusion("quality", f"{why} {remedy}", CANNOT_ADJUST)
        for row, why in problems.items()
        if not is_adapted[row]
    }


def nuisances(model: TrainedModel, cohort: Cohort) -> list[Nuisance]:
    """For each scan, a single row or, if its site is new, a row for each training site."""
    versions = [
        model.coding.encode(*_as_if_from(model, cohort, site)) for site in _training_sites(model)
    ]
    covariates = np.concatenate([version.covariates for version in versions])
    sites = np.concatenate([version.sites for version in versions]) if model.sites else None
    stacked = Nuisance(covariates, sites)
    return [
        stacked.of(row + len(cohort) * np.arange(len(versions) if is_new else 1))
        for row, is_new in enumerate(_is_from_new_site(model, cohort))
    ]


def _site_covariates(model: TrainedModel) -> list[str]:
    column = fold(str(model.training.record["options"].get("site_column") or "site"))
    return [
        name
        for name, levels in model.coding.levels.items()
        if levels and (names_sites(name) or fold(name) == column)
    ]


def _training_sites(model: TrainedModel) -> list[str]:
    """Those that the model adjusts for or, if there are none, one that stands for any."""
    as_covariate = [model.coding.levels[name] for name in _site_covariates(model)]
    return model.sites or next(iter(as_covariate), [UNNAMED_SITE])


def _is_from_new_site(model: TrainedModel, cohort: Cohort) -> Mask:
    known = set(map(same_value, _training_sites(model)))
    return np.array([same_value(site) not in known for site in site_names(cohort.labels)], bool)


def _as_if_from(model: TrainedModel, cohort: Cohort, site: str) -> tuple[Columns, "pd.Series[str]"]:
    """The covariates and sites, with this site in place of any new one."""
    is_new = _is_from_new_site(model, cohort)
    covariates = cohort.covariates(model.covariates)
    for name in _site_covariates(model)[:1]:
        covariates[name] = covariates[name].astype(object).mask(is_new, site)
    return covariates, site_names(cohort.labels).mask(is_new, site)
