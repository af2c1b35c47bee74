"""The sections for a whole study, against the tables that they show."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_app.outputs.migration import migrated
from bids_app.report import plots
from bids_app.report.findings import Findings
from bids_app.report.methods import methods_markdown
from bids_app.report.sections import concerns, differences
from tests.report import studies
from tests.report.reading import assert_shows, parse, part, table, text


@pytest.fixture(scope="module")
def page():
    return parse(studies.report(studies.whole).html)


def test_table_one_has_each_classs_mean_and_counts(page):
    rows = {text(row["Characteristic"]): row for row in table(page, "demographics")}
    labels = studies.cohort().labels.query("participant_id != 'sub-001'")
    for name, people in labels.groupby("group"):
        assert_shows(text(rows["age"][name]), [people["age"].mean(), people["age"].std()])
        women = people["sex"] == "F"
        assert text(rows["sex: F"][name]) == f"{women.sum()} ({women.mean():.0%})"


def test_added_value_quotes_the_test_against_the_clinical_predictors(page):
    results = studies.whole()
    pairs = results.comparisons.set_index(["method", "other"])
    test = pairs.loc["clinical+logeuclid", "baseline-clinical"]
    low, high = 100 * test["low"], 100 * test["high"]
    said = f"{100 * test['difference']:.1f} percentage points (95% CI {low:.1f} to {high:.1f};"
    assert said in text(part(page, "answer")) and said in text(part(page, "added"))


def test_clinical_predictors_that_work_are_no_confound():
    metrics = studies.whole().metrics.assign(balanced_accuracy_low=0.6)
    summary = studies.whole().summary | {"matching": {"on": [], "pooled_rows": []}}
    results = replace(studies.whole(), metrics=metrics, summary=summary)
    titles = [concern.title for concern in concerns.raised(Findings(results, {}))]
    assert "motion alone" in str(titles) and "clinical" not in str(titles)


def test_the_subgroups_are_listed_under_their_columns(page):
    shown = text(part(page, "subgroups_logeuclid"))
    rows = studies.whole().subgroups.query("method == 'logeuclid' and column == 'sex'")
    assert f"sex F (n = {rows['n'].iloc[0]}) M (n = {rows['n'].iloc[1]}) age" in shown


def test_the_edges_listed_are_the_most_significant(page):
    tests = studies.whole().edge_tests.query("method == 'logeuclid'")
    top = tests.sort_values("p").head(5).itertuples()
    for row, saved in zip(table(page, "edge_table_logeuclid"), top, strict=False):
        assert (row["Region"].text, row["Connected to"].text) == (saved.region_a, saved.region_b)
        assert_shows(text(row["t"]), [saved.t])
    assert f"{(tests['q'] <= 0.05).sum()} of the 153 edges" in text(part(page, "differences"))
    assert part(page, "significant_logeuclid") is not None


def test_only_significant_edges_are_above_the_diagonal_once_regions_are_grouped():
    tests = studies.whole().edge_tests.query("method == 'pc'")
    shown = plots.plot_edge_tests(tests, studies.regions()).axes[0].images[0].get_array()
    above, below = shown[np.triu_indices(18, 1)], shown[np.tril_indices(18, -1)]
    assert sorted(below) == sorted(tests["t"])
    assert sorted(above[above != 0]) == sorted(tests.query("q <= 0.05")["t"]) != []


@pytest.mark.parametrize(
    ("adjusted", "warned"), [([], True), (["mean_fd"], False), (["log_mean_fd"], False)]
)
def test_edge_tests_warn_of_motion_that_differs_unless_adjusted_for_it(adjusted, warned):
    results = studies.whole()
    tests = results.summary["edge_tests"] | {"adjusted_for": adjusted}
    quality = results.quality.assign(mean_fd=0.1 + 0.1 * (results.quality["true"] == "patient"))
    results = replace(results, quality=quality, summary=results.summary | {"edge_tests": tests})
    shown = str(differences.section(Findings(results, {})))
    assert ("These tests are not adjusted for head motion." in shown) == warned


def test_older_edge_tests_are_described_as_they_were_done():
    results = studies.whole()
    tests = results.summary["edge_tests"] | {"unit": "group"}
    del tests["sample"]
    older = replace(results, summary=results.summary | {"edge_tests": tests})
    written = methods_markdown({}, older)
    assert "one value per group of related participants and class" in written
    assert "Freedman-Lane" in written and "CR2" not in written and "sign flips" not in written


def test_cpms_networks_are_counted(page):
    edges = studies.whole().cpm_networks.query("method == 'logeuclid' and frequency > 0.5")
    count = (edges["network"] == "positive").sum()
    assert f"positive network (higher in patient) has {count} edge" in text(
        part(page, "cpm_logeuclid")
    )


def test_a_test_set_is_not_called_cross_validation(page):
    split = studies.whole().summary["test_set"]
    said = f"trained on {split['n_training']} of them, and tested once on the {split['n_test']}"
    assert said in text(part(page, "answer")) and "fold" not in text(part(page, "answer"))


def test_the_methods_text_has_each_part_of_the_study():
    written = methods_markdown({}, studies.whole())
    for phrase in (
        "Of 36 participants with data, 1 was excluded: did not meet participant_id!=sub-001 (n = "
        "1)",
        "held-out test set",
        "Shen X",
        "subgroups of sex and age",
        "clinical predictors (age and sex;",
        "false discovery rate",
        "network-based statistic",
    ):
        assert phrase in written
    assert "√2" not in written and "fitted on the full sample" not in written


def test_the_flow_accounts_for_everyone_however_many_reasons_there_are():
    reasons = [(f"Reason {k}", 2, 2) for k in range(15)]
    flow = pd.DataFrame(
        [("Found", 50, 50), *reasons, ("Analysed", 20, 20)], columns=["reason", "people", "scans"]
    )
    total, *lines = plots.plot_flow(flow).axes[0].texts[1].get_text().splitlines()
    assert (
        total == "Excluded: 30 participants" and lines[-1] == "Other (n = 12)" and len(lines) == 10
    )


@pytest.mark.parametrize(
    ("reason", "prose"),
    [
        ("Its group, 'autism', is not in --classes", "Class not studied: autism"),
        ("No label: /home/me/labels.tsv has no 'group' for it", "No label"),
        ("/home/me/labels.tsv has no 'age' for it", "No value for age"),
        ("Too little data", "Too little data"),
    ],
)
def test_stored_reasons_for_exclusion_become_fit_for_a_paper(reason, prose):
    flow = pd.DataFrame({"reason": [reason]})
    assert migrated({"widening": 1}, {"flow": flow}, {}).flow["reason"].item() == prose
