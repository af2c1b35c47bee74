import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from bids_app.networks.catalogue import METHODS
from bids_app.report import figures
from bids_app.report.edge_weights import AS_GIVEN, meaning_of
from bids_app.report.findings import Findings
from bids_app.report.group import group_report
from bids_app.report.sections import answer, quality
from tests.report import studies
from tests.report.reading import assert_metrics_match, assert_shows, parse, part, table, text

STUDIES = [studies.full, studies.whole, studies.bare, studies.regression, studies.awkward]


def read(study):
    return parse(studies.report(study).html)


def said(section, results):
    """A section's paragraphs, without drawing anything."""
    blocks = section.section(Findings(results, {})).blocks
    return " ".join(getattr(block, "text", "") for block in blocks)


@pytest.fixture(scope="module")
def page():
    return read(studies.full)


@pytest.mark.parametrize("study", STUDIES)
def test_the_metrics_shown_are_those_in_the_table(study):
    assert_metrics_match(read(study), study().metrics)


def test_the_answer_is_the_reported_row_even_when_one_method_scored_higher():
    metrics = studies.full().metrics.set_index("method").copy()
    headline = ["balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high"]
    metrics.loc["ensemble", headline] = 0.612, 0.45, 0.77
    metrics.loc["sr", headline] = 0.999, 0.9, 1
    metrics["p_value"] = np.nan
    shown = said(answer, replace(studies.full(), metrics=metrics.reset_index()))
    assert "balanced accuracy of 61.2% (95% CI 45.0% to 77.0%)" in shown
    assert "The confidence interval includes chance (50.0%)" in shown


@pytest.mark.parametrize(
    ("score", "p", "shuffles", "verdict"),
    [
        (0.8, np.nan, 0, "The whole confidence interval lies above chance"),
        (0.2, np.nan, 0, "worse than chance"),
        (0.8, 0.01, 99, "is significantly better than chance (50.0%): p = 0.010, 99 permutations"),
        (0.8, 0.06, 99, "not significantly better"),
        (0.57, 0.05, 19, "includes chance (50.0%), so the evidence for an effect is weak"),
        (0.45, 0.01, 99, "not above chance"),
        (0.8, 0.1, 9, "too few permutations"),
    ],
)
def test_the_verdict_follows_the_evidence(score, p, shuffles, verdict):
    results = studies.bare()
    ends = {"balanced_accuracy_low": score - 0.1, "balanced_accuracy_high": score + 0.1}
    metrics = results.metrics.assign(balanced_accuracy=score, p_value=p, **ends)
    summary = results.summary | {"permutations": shuffles}
    assert verdict in said(answer, replace(results, metrics=metrics, summary=summary))


def test_one_method_asked_for_is_the_answer_rather_than_the_baseline():
    results = studies.analyse(methods=["thofc"])
    scores = results.metrics.set_index("method")["balanced_accuracy"]
    shown = said(answer, results)
    assert f"balanced accuracy of {scores['thofc']:.1%}" in shown
    assert f"reference, scored {scores['pc']:.1%}" in shown


def test_paired_tests_and_sites_match_their_tables(page):
    results = studies.full()
    pairs = results.comparisons.sort_values("p_value", kind="stable").itertuples()
    for row, saved in zip(table(page, "comparisons"), pairs, strict=True):
        assert (text(row["Method"]), text(row["Compared with"])) == (saved.method, saved.other)
        assert_shows(text(row["Difference"]), [100 * saved.difference])
        assert_shows(text(row["Adjusted p"]), [max(saved.p_holm, 0.001)])
    sites = results.sites.query("method == 'sr'").itertuples()
    for row, saved in zip(table(page, "by_site_sr"), sites, strict=True):
        assert text(row["Site"]) == saved.site
        assert_shows(row["AUC"].text, [saved.auc])


def test_features_match_their_table_and_the_direction_of_the_class_means(page):
    results = studies.full()
    saved = results.features.query("method == 'pc'")
    rows = table(page, "features_pc")
    for row, feature in zip(rows, saved.head(50).itertuples(), strict=True):
        assert (row["Region"].text, row["Connected to"].text) == (
            feature.region_1,
            feature.region_2,
        )
        assert_shows(text(row["Selected"]), [feature.frequency])
        assert_shows(text(row["Pattern"]), [feature.pattern])
    names, means = list(results.regions["name"]), results.networks["pc"]
    first, second = (names.index(name) for name in saved.iloc[0][["region_1", "region_2"]])
    higher = means["patient"][first, second] > means["control"][first, second]
    assert text(rows[0]["Direction"]) == f"{'Higher' if higher else 'Lower'} in patient"


@pytest.mark.parametrize("study", STUDIES)
def test_every_figure_has_a_caption_and_a_valid_file(study):
    report = studies.report(study)
    page = parse(report.html)
    drawn = list(page.iter("figure"))
    assert {f"{figure.get('id')}.svg" for figure in drawn} == set(report.figures)
    assert all(len(text(figure.find("figcaption"))) > 30 for figure in drawn)
    for name, drawing in report.figures.items():
        assert re.fullmatch(r"[a-z0-9_@+]+\.svg", name)
        for element in ElementTree.fromstring(drawing).iter():
            geometry = [value for key, value in element.items() if "href" not in key]
            assert not re.search(r"\b(nan|inf)\b", " ".join(geometry)), name
    assert not re.search(r"\b(nan|None|inf)\b", text(page.find(".//main")))
    names = [element.get("id") for element in page.iter() if element.get("id")]
    assert len(names) == len(set(names))


def test_a_full_analysis_fills_every_section():
    kinds = "roc confusion sites permutations networks glass_brain circle regions sensitivity"
    kinds += " calibration chosen stability noise edges_and_motion"
    expected = {f"{kind}_sr" for kind in kinds.split()} | {"motion", "modularity", "chosen_best"}
    assert {f"{name}.svg" for name in expected} <= set(studies.report(studies.full).figures)


@pytest.mark.parametrize(
    ("section", "reason"),
    [
        ("cohort", "there is one site"),
        ("quality", "no motion estimates"),
        ("scores", "only one method ran"),
        ("predictions", "No permutation test"),
        ("features", "no coordinates"),
        ("sensitivity", "No parameter grid"),
        ("robustness", "noise was not tested"),
    ],
)
def test_a_section_with_nothing_to_show_says_why(page, section, reason):
    assert reason in text(part(read(studies.bare), section))
    assert reason not in text(part(page, section))


@pytest.mark.parametrize(
    "choices",
    [
        {"classifier": ["svm", "bayes"], "params": {"svm.C": [0.1, 1], "ttest.p": [0.01, 0.05]}},
        {"features": ["edges", "graph"], "select": ["none", "ttest"]},
        {"params": {"ttest.p": [1e-300]}},
        {"methods": ["dhofc"], "params": {"dhofc.window": [30], "dhofc.clusters": [5, 8]}},
        {"cv": "site", "folds": None, "covariates": ["age"], "classifier": ["forest"],
         "params": {"forest.trees": [5]}},
    ],
)  # fmt: skip
def test_unusual_searches_are_drawn(choices):
    results = studies.analyse(studies.regions(), **choices)
    page = parse(group_report(results, {}).html)
    assert not re.search(r"\b(nan|None)\b", text(page.find(".//main")))
    name = results.summary["reported"]
    searched = results.summary["methods"][name]["searched"]
    assert (part(page, f"sensitivity_{name}") is not None) == bool(searched)


def test_classes_that_are_bare_codes_do_not_read_as_counts():
    def coded(labels):
        return labels.assign(group=labels["group"].map({"patient": "1", "control": "2"}))

    shown = said(answer, studies.analyse(relabel=coded, positive_class="1"))
    assert "classifying class 1 vs class 2" in shown
    assert "of class 1 scans" in shown and "class 2 (n = 18)" in shown


def test_class_sizes_that_count_scans_say_so():
    def twice(labels):
        pair = labels.groupby("group").cumcount() // 2
        return labels.assign(participant_id=labels["group"] + pair.astype(str))

    assert "patient (n = 18 scans)" in said(answer, studies.analyse(relabel=twice, sites=1))


def test_one_training_set_shows_nothing_of_stability():
    results = studies.analyse(folds=None, test_set="site=site2", classifier=["forest"])
    shown = text(parse(group_report(results, {}).html))
    assert "was trained only once" in shown and "Feature stability" not in shown
    assert "for a forest is its importance" in shown and "mean coefficient" not in shown


def test_every_saved_figure_of_a_method_names_it():
    for name, drawing in studies.report(studies.full).figures.items():
        if found := re.search(r"_(pc|sr|best|ensemble)(_|\.)", name):
            assert f"Method: {found[1]}" in drawing.decode(), name


def test_every_method_says_what_its_edges_are():
    assert all(meaning_of(name) != AS_GIVEN for name in METHODS)
    assert "not anticorrelated" in meaning_of("tangent").sentence


def test_missing_regions_are_disclosed():
    results = studies.bare()
    assert "No region was missing" in said(quality, results)
    dropped = [f"lost{k}" for k in range(30)]
    changed = replace(
        results,
        quality=results.quality.assign(missing_regions=[2, 5, *[0] * 34]),
        summary=results.summary | {"dropped_regions": dropped},
        regions=studies.regions().assign(missing=[0, 2, *[0] * 16]),
    )
    shown = said(quality, changed)
    assert "2 of 36 scans had missing regions (up to 5" in shown and "area0_R (2)" in shown
    assert all(name in shown for name in dropped)


def test_a_page_of_too_many_figures_compresses_them_but_keeps_their_files(monkeypatch):
    usual = studies.report(studies.bare)
    monkeypatch.setattr(figures, "MOST_BYTES", most := int(0.9 * len(usual.html)))
    report = group_report(studies.bare(), studies.ABOUT)
    assert "data:image/webp" in report.html and "data:image/webp" not in usual.html
    assert report.figures == usual.figures and len(report.html) <= most
