import re
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from bids_app.evaluation import Analysis, evaluate
from bids_app.report.methods import methods_markdown, methods_text
from tests.report import studies


def written(about=studies.ABOUT, **changes):
    results = replace(studies.full(), summary=studies.full().summary | changes)
    return " ".join(methods_text(about, results).paragraphs.values())


@pytest.mark.parametrize(
    "phrase",
    [
        "fbnclass 9.9",
        "preprocessed with fMRIPrep 23.2.0 [1]",
        "band-pass filtered (0.01 to 0.08 Hz)",
        "a mean framewise displacement above 0.3 mm",
        "(lambda = 0.05, 0.1 or 0.2)",
        "lasso.alpha = 0.05 or 0.2",
        "36 participants from 2 sites",
        "control (n = 18) or patient (n = 18); the positive class was patient",
        "midway between",
        "Brier score",
        "a signal-to-noise ratio of 0 dB",
        "3-fold cross-validation, repeated twice",
        "5 permutations of the labels within sites",
        "The primary model was the ensemble",
    ],
)
def test_it_says_what_ran(phrase):
    assert phrase in written()


def test_columns_without_an_atlas_are_not_credited_to_one():
    text = written(studies.ABOUT | {"atlas": {"name": "ROI18", "regions": 18}})
    assert "There were 18 regions." in text and "ROI18" not in text


def test_it_leaves_out_what_did_not_run():
    text = methods_markdown({}, studies.bare())
    for word in (
        "fMRIPrep",
        "filtered",
        "censored",
        "ComBat",
        "permutation",
        "standardised",
        "Holm",
        "best",
    ):
        assert word not in text


def test_groups_of_related_scans_are_described():
    groups = {"count": 20, "largest": 3, "people": 36, "column": "family_id"}
    text = written(groups=groups | {"by_column": 24, "by_name": 0, "by_data": 2})
    assert "shared a value of family_id (24 scans) or had unusually similar" in text
    assert "20 groups of up to 3 scans" in text and "file names" not in text


def test_truncation_and_the_filling_of_missing_regions_are_stated():
    people = studies.cohort()
    ill = people.labels["group"] == "patient"
    series = [
        each[: 60 if short else 90].copy() for each, short in zip(people.series, ill, strict=True)
    ]
    series[0][:, 3] = 0
    analysis = Analysis(methods=["pc"], folds=3, repeats=1, positive_class="patient")
    text = methods_markdown({}, evaluate(series, people.labels, analysis, n_jobs=1).results)
    assert "truncated to 60 volumes" in text
    assert "missing from 1 scan; their edges were set to the training scans' mean" in text


def test_as_published_is_owned_up_to():
    text = written(as_published=True, cv="loo")
    assert "leave-one-scan-out" in text and "optimistic" in text
    assert "same side of every split" not in text


def test_a_one_sided_filter_is_not_called_a_band():
    assert "high-pass filtered (0.01 Hz)" in written({"signal": {"band_pass": [0.01, 0]}})


def test_references_are_numbered_in_order_and_all_cited():
    text = methods_text(studies.ABOUT, studies.full())
    cited = dict.fromkeys(map(int, re.findall(r"\[(\d+)\]", " ".join(text.paragraphs.values()))))
    assert list(cited) == list(range(1, len(text.references) + 1))
    assert text.references[1] == "Atlas reference."


@pytest.mark.parametrize("name", [*studies.AWKWARD, "*a* _b_ `c` [d](e) &amp; \\", "DX_GROUP"])
def test_names_are_text_in_markdown(name):
    results = studies.bare()
    markdown = methods_markdown({}, replace(results, summary=results.summary | {"target": name}))
    tokens = [child for token in MarkdownIt().parse(markdown) for child in token.children or []]
    assert {token.type for token in tokens} == {"text"}
    assert name in "".join(token.content for token in tokens)
    assert not re.search(r"(?<!\\)\$", markdown)
