"""Chooses the outer and inner folds that suit what an analysis has to search."""

from collections.abc import Sequence
from dataclasses import replace

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.search.candidates import Candidates
from bids_app.evaluation.splitting import checks
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.plan import plan_cross_validation, plan_training


def plan_validation(
    cohort: Cohort, analysis: Analysis, candidate_sets: Sequence[Candidates], with_splits: bool
) -> CrossValidation:
    has_choice = analysis.combines_methods or any(
        len(candidates) > 1 for candidates in candidate_sets
    )
    needs_inner_scores = analysis.inner_threshold or analysis.clinical_predictors
    is_tuned = has_choice or analysis.tunes_itself
    if analysis.cv == "loo" and needs_inner_scores and not is_tuned:
        # Nested leave-one-out takes a fit for every pair of people. That is too many for inner
        # scores that only set the threshold, or weigh the networks against the clinical model.
        analysis = replace(analysis, inner_cv=analysis.inner_cv or "kfold")
    cv = (plan_cross_validation if with_splits else plan_training)(cohort, analysis)
    checks.check_every_class_trains(cv, cohort, in_inner_folds=has_choice)
    return cv
