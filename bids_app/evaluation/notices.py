"""What the user is told of how an analysis was set up, and of fits that fell short."""

from collections.abc import Iterator

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import DEFAULT_FOLDS
from bids_app.evaluation.cohort import Cohort
from bids_app.evaluation.methods import MethodResult
from bids_app.evaluation.validation.folds import CrossValidation


def unconverged(methods: dict[str, MethodResult]) -> list[str]:
    return [
        f"{count:,} of {name}'s {kind} did not converge, and may be inexact."
        for name, method in methods.items()
        for kind, count in (
            ("networks", method.unconverged_networks),
            ("classifier fits", method.search.unconverged),
        )
        if count
    ]


def design_notices(
    analysis: Analysis, cohorts: dict[str, Cohort], cv: CrossValidation, nested: bool
) -> Iterator[str]:
    for cohort in cohorts.values():
        if cohort.dropped.any():
            names = ", ".join(cohort.regions["name"][cohort.dropped].astype(str))
            yield f"Left out for everyone, being missing in over 10% of samples: {names}."
    yield from cv.groups.notices()
    if purged := sum(len(fold.held_out) - len(fold.test) for fold in cv.folds):
        who = "1 sample does" if purged == 1 else f"{purged:,} samples do"
        yield f"{who} not train the fold that tests others of their group."
    shrunk = analysis.folds is None and cv.n_folds < DEFAULT_FOLDS
    if shrunk and "kfold" in (cv.kind, cv.inner_kind):
        yield f"There are too few people for 10 folds, so {cv.n_folds} are used."
    if nested and any(cv.inner_kind_for(s.rows) != cv.inner_kind for s in cv.training_sets(False)):
        yield "Inner folds are k-fold where too few training sites could be left out."
    if analysis.inner_cv and not nested:
        yield "There is nothing to tune, so --inner-cv is not used."
