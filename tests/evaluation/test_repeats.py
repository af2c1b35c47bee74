"""The default number of repeats, and the permutation test beside it."""

import numpy as np
import pandas as pd
import pytest

from bids_app.evaluation import Analysis
from bids_app.evaluation.splitting.repeats import default_repeats
from bids_app.evaluation.splitting.splits import LabelledSamples
from bids_app.simulate.cohort import simulate_cohort
from tests.evaluation.studies import prepare, run


def repeats_for(class_sizes, scans_each=1, **options):
    truth = np.repeat(np.arange(len(class_sizes)), class_sizes).repeat(scans_each)
    units = np.arange(sum(class_sizes)).repeat(scans_each)
    samples = LabelledSamples(truth, len(class_sizes), units, np.zeros_like(units))
    return default_repeats(samples, Analysis(**options))


@pytest.mark.parametrize(
    ("class_sizes", "expected"),
    [((4, 4), 50), ((20, 20), 25), ((50, 50), 10), ((10, 90), 28), ((480, 520), 1), ((9000,), 1)],
)
def test_a_small_cohort_or_class_gets_more_repeats(class_sizes, expected):
    assert repeats_for(class_sizes) == expected
    assert repeats_for(class_sizes, scans_each=3) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"methods": ["pc", "partial"], "covariates": ["age"]}, 25),
        ({"methods": "sr", "params": {"sr.lambda": [0.1]}}, 25),
        ({"methods": "sr"}, 9),
        ({"classifier": "svm"}, 5),
        ({"methods": "tangent"}, 3),
        ({"methods": "all", "classifier": "forest"}, 3),
    ],
    ids=str,
)
def test_a_slow_analysis_gets_fewer_repeats(options, expected):
    assert repeats_for((20, 20), **options) == expected
    assert repeats_for((500, 500), **options) == 1


def test_a_given_number_of_repeats_is_kept_and_permuted_whole():
    cohort = simulate_cohort(20, regions=10)
    cv = prepare(cohort.series, cohort.labels, defaults=True, repeats=2).cv
    assert cv.repeats == cv.shuffled(1).repeats == 2


@pytest.mark.parametrize("options", [{}, {"target": "score", "regress": True}], ids=str)
def test_the_headline_is_compared_with_permutations_of_a_single_repeat(options):
    cohort = simulate_cohort(100, regions=10, volumes=60, effect=0.2)
    options = {"defaults": True, "methods": ["pc", "partial"], "folds": 3, **options}
    many, one = (
        run(cohort.series, cohort.labels, repeats=repeats, permutations=5, **options).results
        for repeats in (None, 1)
    )
    assert many.summary["repeats"] == 10
    pd.testing.assert_frame_equal(*(r.permutations.query("permutation > 0") for r in (many, one)))
    for method in options["methods"]:
        observed, *shuffled = many.permutations.query("method == @method")["score"]
        row = many.metrics.set_index("method").loc[method]
        assert observed == pytest.approx(row[many.summary["headline"]])
        assert row["p_value"] == (1 + sum(score >= observed for score in shuffled)) / 6
