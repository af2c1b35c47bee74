"""Each section opens with its answer, and that agrees with the tables. Nothing here is drawn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.experiment import evaluate
from bids_app.report import calibration, group, variation
from bids_app.report.findings import Findings
from bids_app.report.page import Absent, Switched, Text, figures
from bids_app.report.rows import ADAPTED
from bids_app.report.sections import (
    answer,
    clinical,
    cohort,
    concerns,
    differences,
    features,
    predictions,
    quality,
    scores,
    tuning,
)
from tests.report import studies
from tests.report.reading import blocks_in, cells, opening, paragraphs

STUDIES = [studies.full, studies.whole, studies.bare, studies.regression, studies.awkward]


def changed(results, **tables):
    """Each table with some columns replaced."""
    return results.with_tables({n: getattr(results, n).assign(**c) for n, c in tables.items()})


def with_method(results, name, **facts):
    methods = results.summary["methods"]
    methods = methods | {name: methods[name] | facts}
    return replace(results, summary=results.summary | {"methods": methods})


def interval(name, value, margin):
    return {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}


@pytest.mark.parametrize("study", STUDIES)
def test_every_section_and_panel_opens_with_a_sentence(study):
    findings = Findings(study(), studies.ABOUT)
    for section in (build(findings) for build in group._SECTIONS):
        for first in section.blocks[:1]:
            assert opening(section).endswith("."), section.name
            for panel in first.panels if isinstance(first, Switched) else ():
                assert isinstance(panel.blocks[0], Text | Absent), section.name


def test_the_reference_is_drawn_only_where_it_is_compared():
    findings = Findings(studies.whole(), {})
    blocks = [block for build in group._SECTIONS for block in build(findings).blocks]
    assert not [figure.name for figure, _ in figures(blocks) if "_pc" in figure.name]
    assert "pc" in [row["Method"] for row in cells(scores.section(findings), "metrics")]
    assert "pc" in Findings(studies.full(), {}).drawn_methods


def test_only_methods_that_have_something_to_show_are_suggested():
    results = studies.full()
    gridless = replace(results, sensitivity=results.sensitivity.query("method == 'sr'"))
    (switched,) = tuning.sensitivity(Findings(gridless, {})).blocks
    advice = {panel.blocks[-1].text for panel in switched.panels if panel.method != "sr"}
    assert advice == {"Choose sr above."}


@pytest.mark.parametrize(
    ("brier", "overconfidence", "bias", "verdict"),
    [
        (0.24, (0, 0.05), 0, "should not be relied on: they are not clearly better than guessing"),
        (0.4, (0.3, 0.05), 0, "worse than guessing. They also overstate the chance of being right"),
        (0.1, (0.02, 0.05), 0, "can be taken at face value"),
        (0.1, (0.02, 0.2), 0, "could be off by up to 22.0 percentage points"),
        (0.1, (-0.2, 0.05), 0, "understate the chance of being right by 20.0 percentage points"),
        (
            0.1,
            (0, 0.05),
            0.2,
            "cannot be taken at face value: they overstate the chance of patient",
        ),
        (0.1, (np.nan, 0), np.nan, "The probabilities beat guessing. Their Brier score is 0.100"),
    ],
)
def test_the_verdict_on_the_probabilities_follows_the_evidence(
    brier, overconfidence, bias, verdict
):
    metrics = interval("brier", brier, 0.02) | interval("overconfidence", *overconfidence)
    metrics |= interval("auc", 0.8, 0.1)
    classes = interval("probability_bias", bias, 0.03)
    findings = Findings(changed(studies.bare(), metrics=metrics, classes=classes), {})
    said = calibration.verdict(findings, "pc")
    assert verdict in said and "guessing scores 0.250" in said


@pytest.mark.parametrize(
    ("brier", "auc", "how"), [(0.245, 0.8, "barely"), (0.2, 0.55, "not clearly")]
)
def test_a_lower_brier_score_alone_does_not_make_probabilities_useful(brier, auc, how):
    metrics = interval("brier", brier, 0.001) | interval("auc", auc, 0.1)
    said = calibration.verdict(Findings(changed(studies.bare(), metrics=metrics), {}), "pc")
    assert f"should not be relied on: they are {how} better than guessing" in said


def test_guessing_is_scored_as_the_model_is():
    results = studies.whole()
    rows = results.predictions.query("method == 'pc'")
    rare = Findings(replace(results, summary=results.summary | {"prevalence": 0.1}), {})
    guess = np.full(len(rows), 0.1)
    expected = brier_score_loss(rows["true"] == "patient", guess, sample_weight=rows["weight"])
    assert calibration.brier_of_guessing(rare, "pc") == pytest.approx(expected)
    three = Findings(studies.awkward(), {})
    assert calibration.brier_of_guessing(three, "pc") == pytest.approx(2 / 3)


def test_a_site_whose_probabilities_say_nothing_is_named():
    flat = {"probability": lambda table: np.where(table["site"] == "site1", 0.5, 0.7)}
    said = calibration.verdict(Findings(changed(studies.full(), predictions=flat), {}), "sr")
    assert (
        "50% of the predictions, including all at site1, the probability is exactly 50.0%" in said
    )


def test_the_sites_are_compared_as_their_table_has_them():
    sites = {
        "sensitivity": lambda table: np.where(table["site"] == "site1", 0.84, 0.26),
        "p_value": 0.3,
        "sensitivity_p_value": 0.004,
    }
    results = changed(studies.full(), sites=sites)
    said = variation.between_sites(Findings(results, {}), "sr")
    assert "do not differ significantly in balanced accuracy (p = 0.300)" in said
    assert "They differ significantly in how often a class is recognised (p = 0.004)" in said
    assert "Sensitivity runs from 26.0% (site2) to 84.0% (site1)" in said
    older = replace(results, sites=results.sites.drop(columns=["p_value", "sensitivity_p_value"]))
    assert "were not compared" in variation.between_sites(Findings(older, {}), "sr")


def test_the_answer_says_how_far_another_seed_would_move_it():
    results = changed(studies.full(), metrics={"sd_over_repeats": 0.04})
    findings = Findings(replace(results, summary=results.summary | {"repeats": 16}), {})
    for said in (paragraphs(answer.section(findings)), opening(tuning.robustness(findings))):
        assert "by about 1.0 percentage points" in said and "SD of 4.0 percentage points" in said
    assert "was not measured" in opening(tuning.robustness(Findings(studies.bare(), {})))


@pytest.mark.parametrize(
    ("facts", "expected"),
    [
        ({"select": ["none"]}, None),
        ({"select": ["ttest"]}, "largely different features"),
        ({"select": ["ttest"], "empty_folds": 2}, "No feature was selected in 2 training sets"),
    ],
)
def test_stability_is_judged_only_where_features_were_selected(facts, expected):
    results = with_method(studies.bare(), "pc", feature_stability=0.01, **facts)
    findings = Findings(changed(results, features={"frequency": 0.9}), {})
    said = paragraphs(tuning.robustness(findings))
    assert expected in said if expected else "selected" not in said
    assert ("Selected" in cells(features.section(findings), "features_pc")[0]) == bool(expected)


def test_every_significant_component_is_named_and_drawn():
    components = pd.DataFrame(
        {
            "method": "logeuclid",
            "component": [1, 2, 3, 4],
            "direction": ["positive", "negative"] * 2,
            "edges": [9, 8, 7, 1],
            "regions": 5,
            "p_fwe": [0.01, 0.02, 0.05, 0.6],
        }
    )
    tests = {"component": lambda table: table.index % 4 + 1}
    results = replace(changed(studies.whole(), edge_tests=tests), components=components)
    section = differences.section(Findings(results, {}))
    drawn = [figure.name for figure, _ in figures(section.blocks) if "component" in figure.name]
    assert drawn == [f"component{place}_logeuclid" for place in (1, 2, 3)]
    assert "finds 3 significant components" in opening(section)
    assert "one of 8 edges (lower in patient; p = 0.020)" in opening(section)
    assert all(
        "area" in row["Most connected regions"] for row in cells(section, "components_logeuclid")
    )


def test_the_comparisons_name_their_families_and_agree_with_the_added_value():
    findings = Findings(changed(studies.whole(), comparisons={"p_value": 0.03, "p_holm": 0.06}), {})
    section = scores.section(findings)
    (table,) = (block for block in section.blocks if getattr(block, "name", "") == "comparisons")
    assert "within each family" in table.caption and "adding connectivity (2)" in table.caption
    (winner,) = (row for row in cells(section, "comparisons") if "better" in row["Conclusion"])
    assert winner["Method"] == "clinical+logeuclid"
    assert "which is a significant" in opening(clinical.added_value(findings))


@pytest.mark.parametrize(("difference", "verdict"), [(0.1, "worse"), (-0.1, "better")])
def test_the_reported_row_is_ranked_from_its_own_side(difference, verdict):
    results = changed(studies.whole(), comparisons={"difference": difference, "p_holm": 0.01})
    assert tuple(results.comparisons.iloc[0][["method", "other"]]) == ("pc", "logeuclid")
    assert f"significantly {verdict} than pc" in opening(scores.section(Findings(results, {})))


def test_the_counts_of_the_excluded_agree_with_the_flow():
    people = studies.cohort(classes=3)
    chosen = {"classes": ["control", "patient"], "include": ["participant_id!=sub-001"]}
    analysis = Analysis(methods=["pc"], folds=2, repeats=1, **chosen)
    results = evaluate(people.series, people.labels, analysis, n_jobs=1).results
    found, *_, analysed = results.flow["people"]
    section = cohort.section(Findings(results, {}))
    *by_class, everyone = (int(row["Excluded"]) for row in cells(section, "counts"))
    assert everyone == sum(by_class) == found - analysed >= 18
    assert f"{analysed} were analysed and {everyone} excluded: all by your" in opening(section)


def validation():
    """Two rows, and as many people again whose class the model does not know."""
    results = studies.full()
    rows = {"pc": "pc", "sr": f"pc{ADAPTED}"}
    tables = {}
    for name in ("metrics", "predictions", "calibration", "classes", "sites", "confusion"):
        table = getattr(results, name).query("method in @rows")
        tables[name] = table.assign(method=table["method"].map(rows))
    pair = results.comparisons.query("method == 'pc' and other == 'sr'")
    strangers = {"participant_id": list(map(str, range(36))), "file": "a", "kind": "unlabelled"}
    tables |= {
        "comparisons": pair.assign(other=rows["sr"], p_holm=0.5),
        "exclusions": pd.DataFrame(strangers),
        "motion": pd.DataFrame(),
        "permutations": pd.DataFrame(),
    }
    external = {"overlap_checked": True, "site_shifts": []}
    facts = {"external": external, "methods": {}, "reported": rows["sr"], "combined": False}
    facts["matching"] = {"on": ["site"], "pooled_rows": []}
    return replace(results, summary=results.summary | facts).with_tables(tables)


def test_a_validation_shows_the_saved_and_the_adapted_model():
    findings = Findings(validation(), {})
    sections = [part.section(findings) for part in (scores, predictions, concerns, cohort, quality)]
    assert "accuracy of the adapted model is" in opening(sections[0])
    assert "does not differ significantly from the saved model" in opening(sections[0])
    panels = sections[1].blocks[0].panels
    assert [panel.title for panel in panels] == ["the adapted model", "the saved model"]
    titles = [getattr(block, "title", "") for block in blocks_in(sections[2].blocks)]
    assert "Many participants were excluded." not in titles


def test_a_rows_title_has_the_denoising_only_where_rows_differ_in_it():
    results = with_method(studies.full(), "pc", denoising="simple")
    for other, title in [("simple", ""), ("gsr", " with simple denoising")]:
        findings = Findings(with_method(results, "sr", denoising=other), {})
        assert findings.title("pc") == f"Pearson correlation{title}"
