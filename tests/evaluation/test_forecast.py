"""The forecast counts the work that an analysis will really do."""

from bids_app.evaluation.forecast import FoldCounts, forecast, size_of
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import prepare


def seconds(**options):
    cohort = simulate_cohort(60, regions=30, volumes=80, seed=0)
    study = prepare(cohort.series, cohort.labels, defaults=True, methods="pc", **options)
    counts = FoldCounts.of(study.cv, study.cohort, study.analysis)
    cost = forecast(study.candidate_sets[-1], study.analysis, size_of(study.cohort), counts)
    return cost.seconds + cost.serial


def test_permutations_run_on_one_repeat_of_the_default_folds():
    assert seconds(permutations=1000) < 1.5 * seconds(permutations=1000, repeats=1)


def test_penalties_that_share_their_fits_count_the_selection_once():
    options = {"select": "rfe", "classifier": "ridge", "threshold": "inner", "repeats": 1}
    five = seconds(params={"ridge.alpha": [1, 10, 100, 1e3, 1e4]}, **options)
    assert five < 3 * seconds(**options)
