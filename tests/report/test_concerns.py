from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bids_app.report.confounding import motion_p, site_p
from bids_app.report.findings import Findings
from bids_app.report.sections import concerns
from tests.report import studies


def calm():
    """A full analysis with nothing to worry about."""
    results = studies.full()
    counts = {"unconverged_networks": 0, "unconverged_fits": 0, "empty_folds": 0}
    methods = {name: method | counts for name, method in results.summary["methods"].items()}
    metrics = results.metrics.assign(within_site_auc=results.metrics["auc"])
    metrics.loc[metrics["method"].str.startswith("baseline"), "balanced_accuracy_low"] = 0.3
    unmatched = {"on": [], "pooled_rows": []}
    return replace(
        results,
        summary=results.summary | {"methods": methods, "notices": [], "matching": unmatched},
        metrics=metrics,
        quality=results.quality.assign(mean_fd=0.1),
        sensitivity=results.sensitivity.assign(score=0.7),
    )


def warnings(results, about=None):
    blocks = concerns.section(Findings(results, about or {})).blocks
    return " ".join(f"{b.title} {b.text}" for b in blocks if getattr(b, "serious", False))


def summary(**facts):
    return lambda results: replace(results, summary=results.summary | facts)


def of_sr(**facts):
    def change(results):
        methods = results.summary["methods"]
        return summary(methods=methods | {"sr": methods["sr"] | facts})(results)

    return change


def changed(name, **columns):
    return lambda results: replace(results, **{name: getattr(results, name).assign(**columns)})


def peak_at(value):
    def at_peak(table):
        return (table["sr.lambda"] == value) & (table["lasso.alpha"] == 0.05)

    return changed("sensitivity", suggested=at_peak, score=lambda t: 0.6 + 0.2 * at_peak(t))


def excluding(count, file="scan.nii"):
    rows = [(file, f"sub-9{k}", "moved too much", "patient") for k in range(count)]
    table = pd.DataFrame(rows, columns=["file", "participant_id", "reason", "true"])
    return lambda results: replace(results, exclusions=table)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (summary(as_published=True), "--as-published"),
        (changed("quality", site=lambda t: t["true"]), "confounded with site"),
        (changed("quality", mean_fd=lambda t: 0.1 + 0.2 * (t["true"] == "patient")), "0.3 mm in p"),
        (changed("metrics", balanced_accuracy_low=0.6), "predicted from head motion alone"),
        (changed("metrics", auc=0.8, within_site_auc=0.6), "0.800 overall but 0.600"),
        (excluding(6), "6 of 42 were excluded. That is 25% of patient"),
        (lambda results: replace(results, quality=results.quality[:20]), "sample is small"),
        (of_sr(unconverged_networks=7), "networks did not converge. Number affected: 7 for sr"),
        (of_sr(unconverged_fits=2), "fits did not converge"),
        (of_sr(empty_folds=3), "no feature was selected"),
        (peak_at(0.2), "sr.lambda = 0.2 (the highest tried)"),
        (peak_at(0.05), "sr.lambda = 0.05 (the lowest tried)"),
    ],
)
def test_each_fault_raises_its_warning(change, warning):
    assert warning in warnings(change(calm()))


@pytest.mark.parametrize("change", [summary(), peak_at(0.1), excluding(1), excluding(99, np.nan)])
def test_a_sound_analysis_raises_none(change):
    assert warnings(change(calm())) == ""


def test_losing_one_of_a_persons_runs_is_not_losing_the_person():
    patients = calm().quality.query("true == 'patient'")
    exclusions = patients[["participant_id", "true"]].assign(file="run-2.nii", reason="too short")
    assert warnings(replace(calm(), exclusions=exclusions)) == ""


def test_what_the_labels_leave_unchecked_is_said():
    labels = {"likely_site_columns": ["SITE_ID"], "one_person_per_file": True}
    results, doubt = studies.bare(), "Each file was taken to be a different person"
    said = warnings(results, {"labels": labels})
    assert "Likely columns: SITE_ID" in said and doubt not in said
    groups = {"count": 20, "largest": 2, "people": 36, "by_column": 0, "by_name": 0, "by_data": 32}
    assert "can miss some" in warnings(summary(groups=groups)(results), {"labels": labels})
    unscreened = replace(results, predictions=results.predictions.drop(columns="unit"))
    assert "biases the scores" in warnings(unscreened, {"labels": labels})


@pytest.mark.parametrize(("spread", "noted"), [(1, False), (2, True)])
def test_edges_that_follow_motion_are_noted(spread, noted):
    r = np.arange(-0.975, 1, 0.05)
    edges = 1000 * stats.norm.pdf(r, scale=spread / np.sqrt(len(calm().quality) - 1))
    results = replace(calm(), motion=pd.DataFrame({"method": "pc", "r": r, "edges": edges.round()}))
    assert ("related to head motion" in str(concerns.section(Findings(results, {})))) == noted


def test_confounding_agrees_with_scipy():
    generator = np.random.default_rng(0)
    for results in (studies.awkward(), studies.regression()):
        count = len(results.quality)
        quality = results.quality.assign(
            site=generator.choice(list("abc"), count), mean_fd=generator.random(count).round(1)
        )
        study = Findings(replace(results, quality=quality), {})
        if study.regress:
            site = stats.kruskal(*(group for _, group in quality.groupby("site")["true"]))
            motion = stats.pearsonr(quality["true"].rank(), quality["mean_fd"].rank()).pvalue
        else:
            site = stats.chi2_contingency(pd.crosstab(quality["site"], quality["true"]))
            motion = stats.kruskal(*(fd for _, fd in quality.groupby("true")["mean_fd"])).pvalue
        assert site_p(study) == pytest.approx(site.pvalue)
        assert motion_p(study) == pytest.approx(motion)


@pytest.mark.parametrize(
    ("score", "verdict"),
    [(0.55, "do worse"), (0.75, "are not clearly better"), (0.85, "do better")],
)
def test_the_networks_are_held_against_a_baseline_that_beats_chance(score, verdict):
    metrics = calm().metrics.set_index("method")
    headline = ["balanced_accuracy", "balanced_accuracy_low", "balanced_accuracy_high"]
    metrics.loc["baseline-site", headline] = 0.7, 0.6, 0.8
    metrics.loc["ensemble", headline] = score, score - 0.1, score + 0.1
    raised = concerns.raised(Findings(replace(calm(), metrics=metrics.reset_index()), {}))
    (concern,) = (each for each in raised if "site alone" in each.title)
    assert concern.text.endswith(f"the networks {verdict}.")
