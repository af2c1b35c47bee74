"""Whether a conclusion holds across specifications, and which choice matters most."""

from html import unescape

import pytest

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import evaluate
from bids_app.report.findings import Findings
from bids_app.report.group import group_report
from bids_app.report.verdicts import specifications_verdict
from bids_app.simulate.cohort import simulate_cohort


def findings_of(effects, **options):
    cohorts = {
        name: simulate_cohort(60, regions=10 + place, volumes=80, effect=effect, seed=1)
        for place, (name, effect) in enumerate(effects.items())
    }
    series = {name: cohort.series for name, cohort in cohorts.items()}
    analysis = Analysis(folds=4, repeats=1, **options)
    evaluation = evaluate(series, next(iter(cohorts.values())).labels, analysis, n_jobs=1)
    return Findings(evaluation.results, evaluation.about)


@pytest.fixture(scope="module")
def planted():
    return findings_of({"blind": 0, "seeing": 2}, learning_curve=True)


def test_the_atlas_that_holds_the_effect_matters_most(planted):
    assert planted.lead == "ensemble"
    verdict = specifications_verdict(planted)
    assert "is above chance holds in 2 of the 4 specifications" in verdict
    assert "the choice of atlas matters most: on average, seeing scores" in verdict


def test_an_effect_is_the_difference_between_mean_scores(planted):
    effects = planted.results.choice_effects.set_index("choice")
    for choice, row in effects.iterrows():
        means = planted.results.specifications.groupby(choice)["balanced_accuracy"].mean()
        assert row["difference"] == pytest.approx(means[row["option"]] - means[row["other"]])
    assert list(effects.index) == ["atlas", "network_method"]


def test_no_choice_matters_on_null_data():
    assert specifications_verdict(findings_of({"one": 0, "other": 0})) == (
        "The conclusion that the score is not shown to be above chance holds in all 4 "
        "specifications, and no choice changes the score by more than noise could."
    )


def test_the_report_draws_both_curves(planted):
    report = group_report(planted.results, planted.about)
    assert {"specification_curve.svg", "learning_curve.svg"} <= report.figures.keys()
    assert specifications_verdict(planted) in unescape(report.html)
