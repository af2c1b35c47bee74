"""How well site, motion, the covariates or another figure alone predicts the target."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.matching import LENGTH, MOTION, SITE, Matching
from bids_app.evaluation.search.nested import NestedSearch
from bids_app.evaluation.splitting.checks import check_every_class_trains
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.plan import plan_cross_validation
from bids_app.evaluation.steps.classify import SVM, Ridge
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.nuisance import Nuisance
from bids_app.evaluation.steps.pipeline import Pipeline
from bids_app.records.arrays import Floats, Indices
from bids_app.records.notice import Notice, Notify


class Baseline(NamedTuple):
    name: str
    rows: Indices  # the samples for which its confound is known
    search: NestedSearch  # over those samples alone


def confound_baselines(
    cohort: Cohort, cv: CrossValidation, analysis: Analysis, notify: Notify
) -> Iterator[Baseline]:
    if cv.kind == "loo":  # leaving one out shifts a weak model against the person left out
        analysis = replace(analysis, cv="kfold", folds=None)
    analysis = replace(analysis, inner_cv=None)
    cohort = replace(cohort, groups=cv.groups)
    for name, features in _confounds(cohort, cv, analysis).items():
        rows = np.flatnonzero(np.isfinite(features).all(axis=1))
        known = cohort.subset(rows)
        if f"baseline-{name}" in pooled_baselines(cohort.matching, analysis):
            known = replace(known, matching=Matching.none(len(rows)))
        try:
            own_cv = plan_cross_validation(known, analysis).without_final_model()
            check_every_class_trains(own_cv, known, in_inner_folds=False)
        except (DataError, UsageError):
            text = f"There is no {name} baseline: too few scans have that figure."
            notify(Notice("no_baseline", text))
            continue
        search = NestedSearch(own_cv, nested=own_cv.inner_threshold)
        data = Dataset(features[rows], Nuisance.none(len(rows)), analysis.regress)
        search.try_candidates(0, [_estimator(analysis)], data, list(own_cv.splits))
        if search.unconverged:
            text = f"{search.unconverged:,} fits of the {name} baseline did not converge."
            notify(Notice("unconverged", text))
        yield Baseline(f"baseline-{name}", rows, search)


def pooled_baselines(matching: Matching, analysis: Analysis) -> list[str]:
    """Matched, these would score chance by design. Pooled, they show how strong a confound is."""
    names = [name for name in (SITE, MOTION, LENGTH) if name in matching.names]
    if set(analysis.covariates) & set(matching.names):
        names.append("covariates")
    return [f"baseline-{name}" for name in names]


def _estimator(analysis: Analysis) -> Pipeline:
    """The same whatever the networks' classifier: least squares or, with a cut at 0, an SVM."""
    kind = Ridge if analysis.inner_threshold or analysis.regress else SVM
    classifier = kind({"alpha": 1, "C": 1}, analysis.regress, analysis.balances_classes, seed=0)
    return Pipeline((), True, classifier)


def _confounds(cohort: Cohort, cv: CrossValidation, analysis: Analysis) -> dict[str, Floats]:
    """Samples x columns for each; NaN where it is unknown."""
    confounds = {}
    sites = cv.samples.sites
    tests_seen_sites = any(np.isin(sites[s.test], sites[s.train]).any() for s in cv.splits.values())
    if len(cohort.site_names) > 1 and tests_seen_sites:
        confounds["site"] = pd.get_dummies(cohort.labels["site"]).to_numpy(float)
    if cohort.labels["mean_fd"].notna().any():
        confounds["motion"] = cohort.labels[["mean_fd"]].to_numpy(float)
    if analysis.covariates:
        confounds["covariates"] = cohort.nuisance(analysis).covariates
    return confounds | cohort.confounds
