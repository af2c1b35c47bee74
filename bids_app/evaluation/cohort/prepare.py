"""The one way from a study to a cohort that a model can be trained and scored on."""

from dataclasses import replace

import pandas as pd

from bids_app.errors import DataError, UsageError
from bids_app.evaluation.analysis import Analysis, check_prevalence
from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.cohort.faults import without_faulty_runs
from bids_app.evaluation.cohort.gather import dropped_region_notices, gather_cohort, require_someone
from bids_app.evaluation.cohort.groups import Groups
from bids_app.evaluation.cohort.matched_on import is_target_site, matching_of
from bids_app.evaluation.cohort.screening.confounds import harmless_figures, screen_confounds
from bids_app.evaluation.cohort.screening.equalise import equalise
from bids_app.evaluation.steps.nuisance import MOST_LEVELS
from bids_app.evaluation.study import Study
from bids_app.formats.tables import fold


def labelled_cohort(study: Study, analysis: Analysis) -> Cohort:
    """Those who have their labels and pass the quality limits. This takes no long work."""
    cohort = gather_cohort(study, study.read_labels(analysis.label_options, True))
    cohort = _checked(cohort, analysis)
    return _without_target_site(cohort, analysis).noting(*dropped_region_notices(cohort))


def screened_cohort(cohort: Cohort, analysis: Analysis) -> Cohort:
    """Without faulty runs, with confounds evened out, refused or matched, and relatives found."""
    if not analysis.keeps_faulty:
        sound = without_faulty_runs(cohort)
        cohort = _checked(sound, analysis) if len(sound) < len(cohort) else sound
    if analysis.protocol.screens_confounds:
        cohort = equalise(cohort, analysis.target)
        confounds = screen_confounds(cohort, analysis.target, harmless_figures(analysis))
        cohort = replace(cohort, confounds=confounds)
    cohort = replace(cohort, matching=matching_of(cohort, analysis))
    return with_related_scans(cohort, analysis)


def with_related_scans(cohort: Cohort, analysis: Analysis) -> Cohort:
    if not analysis.protocol.keeps_people_together:
        return cohort
    scans = cohort.scans if cohort.atlases else None
    return replace(cohort, groups=Groups.find(cohort.labels, scans, cohort.groups.column))


def _checked(cohort: Cohort, analysis: Analysis) -> Cohort:
    """Refuse a cohort that the exclusions have left unfit for this analysis."""
    require_someone(cohort)
    cohort = _with_present_classes(cohort, analysis)
    _check_named_columns(cohort, analysis)
    if cohort.atlases:  # images that have yet to be read may give the motion
        _check_adjustable(cohort, analysis)
    return cohort


def _with_present_classes(cohort: Cohort, analysis: Analysis) -> Cohort:
    """The exclusions may have taken a whole class."""
    values = set(cohort.labels["target"])
    if len(values) < 2:
        raise DataError(
            f"'{analysis.target}' is {values.pop()} for every usable scan, so there is nothing to "
            "predict.",
            option="target",
            column=analysis.target,
        )
    if cohort.classes is None:
        return cohort
    classes = [name for name in cohort.classes if name in values]
    if len(classes) == 2 < len(cohort.classes) and analysis.positive_class is None:
        raise UsageError(
            f"Only '{classes[0]}' and '{classes[1]}' have usable scans. Name the class to detect "
            "with --positive-class.",
            option="positive_class",
        )
    check_prevalence(analysis.prevalence, len(classes))
    return replace(cohort, classes=classes)


def _check_named_columns(cohort: Cohort, analysis: Analysis) -> None:
    """Refuse a subgroup or a clinical predictor that cannot serve."""
    if fold(analysis.target) in map(fold, analysis.clinical_predictors):
        raise UsageError(
            f"--clinical-predictors cannot hold the target, '{analysis.target}'.",
            option="clinical_predictors",
        )
    named = dict.fromkeys(analysis.subgroups, "--subgroups")
    named |= dict.fromkeys(analysis.clinical_predictors, "--clinical-predictors")
    for name, option in named.items():
        if fold(name) == "meanfd" and not cohort.atlases:
            continue  # images that have yet to be read will give it
        values = cohort.column(name)
        count = values.nunique()
        if count < 2:
            held = f"is {values.dropna().iloc[0]} for everyone" if count else "has no values"
            message = f"{option} '{name}' {held} among those analysed. Leave it out."
            raise DataError(message, column=name)
        if count > MOST_LEVELS and isinstance(values.dtype, pd.CategoricalDtype):
            message = f"{option} '{name}' has over {MOST_LEVELS} different values."
            raise DataError(message, column=name)


def _check_adjustable(cohort: Cohort, analysis: Analysis) -> None:
    """Those who lack a covariate are excluded by now, but not those who lack a site or motion."""
    covariates = cohort.covariates(analysis.covariates)
    problems = cohort.coding(analysis).problems(covariates, cohort.labels["site"])
    for row, problem in problems.items():
        people = cohort.labels["participant_id"].iloc[list(problems)]
        raise DataError(f"{cohort.labels['file'][row]}: {problem}", people=people)


def _without_target_site(cohort: Cohort, analysis: Analysis) -> Cohort:
    """A site that is classified on purpose is no confound. It stays if an option needs it."""
    labels = cohort.labels
    if not is_target_site(cohort, analysis):
        return cohort
    if analysis.harmonize and analysis.permutations:
        raise UsageError(
            "With --harmonize, labels are shuffled within sites, which cannot test the site as a "
            "target. Leave out --permutations.",
            option="permutations",
        )
    if analysis.harmonize or "site" in (analysis.cv, analysis.inner_cv):
        return cohort
    return replace(cohort, labels=labels.assign(site=pd.Series(index=labels.index, dtype=str)))
