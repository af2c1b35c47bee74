"""A model at another site: whom it refuses, when it withholds, and how it is adapted."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from bids_app.errors import DataError, UsageError
from bids_app.evaluation import Analysis, Model, fit, validate
from bids_app.evaluation.prediction import overlap
from bids_app.evaluation.prediction.contributions import contribution_table, standardised_features
from bids_app.evaluation.prediction.new_data import study_for
from bids_app.evaluation.prediction.predict import predict_study
from tests.evaluation.elsewhere import REGIONS, brain, cohort, joined, scan

HOME = cohort(0, 60)
AWAY = cohort(1, 60, noise=0.7, prefix="new-")
UNLABELLED = AWAY[1].drop(columns=["group", "strength"])


def trained(data=HOME, **options):
    return fit(*data, Analysis(folds=5, **options), n_jobs=1)


@pytest.fixture(scope="module")
def model():
    return trained()


def test_only_the_scans_that_it_cannot_judge_are_refused(model):
    random = np.random.default_rng(2)
    sound, _ = cohort(3, 6)
    frozen = np.vstack([sound[0][:100], sound[0][[100] * 100]])
    faulty = {
        "unlike the training": random.normal(size=(200, REGIONS)),
        "regions in order": sound[1][:, random.permutation(REGIONS)],
        "reverse order": sound[2][:, ::-1],
        "too short": sound[3][:20],
        "frozen": frozen,
    }
    table = model.predict([*sound, *faulty.values()])
    assert table["probability"][:6].notna().all() and table["reason"][:6].isna().all()
    assert table[["predicted", "score", "probability"]][6:].isna().all(axis=None)
    for cause, reason in zip(faulty, table["reason"][6:], strict=True):
        assert cause in reason


def test_matrices_are_fingerprinted_as_the_models_were():
    def matrices(scans):
        return [np.corrcoef(each.T) for each in scans]

    model = trained((matrices(HOME[0]), HOME[1]))
    noise = np.random.default_rng(0).normal(size=(200, REGIONS))
    table = model.predict(matrices([*cohort(3, 8)[0], noise]))
    assert table["predicted"].notna().tolist() == [True] * 8 + [False]
    assert "unlike the training" in table["reason"][8]


def test_a_covariate_far_outside_training_is_refused():
    model = trained(covariates=["age"])
    scans, labels = cohort(3, 4)
    reasons = model.predict(scans, labels.assign(age=[7, 20, 12 * 12, 0.5]))["reason"]
    assert reasons[:2].isna().all()
    assert reasons[2:].str.contains("far outside the training values").all()


def test_a_shifted_cohort_gets_scores_but_no_classes(model, caplog):
    table = model.predict(AWAY[0], UNLABELLED)
    assert table["score"].notna().all() and table["site_shifted"].all()
    assert table[["predicted", "probability", "interval_low"]].isna().all(axis=None)
    assert "--reference group=control" in caplog.text
    known = AWAY[1].assign(group=AWAY[1]["group"].where(AWAY[1].index < 10))
    assert model.predict(AWAY[0], known)["predicted"].notna().tolist() == [True] * 10 + [False] * 50


@pytest.mark.parametrize("strengths", [(1, 0.75), (1,), (0.75,)], ids=str)
@pytest.mark.parametrize("n", [3, 8, 40])
def test_no_mix_of_classes_from_the_same_scanner_is_called_shifted(model, strengths, n):
    scans, _ = cohort(n, n, strengths=strengths)
    assert not model.predict(scans)["site_shifted"].any()


def test_only_the_shifted_site_is_withheld(model):
    scans, labels = joined(cohort(4, 12, site="same"), cohort(5, 12, noise=1, prefix="b", site="b"))
    table = model.predict(scans, labels[["participant_id", "site"]])
    assert table["predicted"].notna().tolist() == [True] * 12 + [False] * 12


def test_the_offset_is_the_reference_peoples_mean_residual(model):
    before = model.predict(*AWAY)
    assert balanced_accuracy_score(AWAY[1]["group"], before["predicted"]) < 0.6
    adapted = model.adapt(AWAY[0][:20], AWAY[1][:20], reference="group=control")
    after = adapted.predict(AWAY[0][20:], UNLABELLED[20:])
    offset = before["score"][:20:2].mean() - model.held_out.means[0, 0]
    np.testing.assert_allclose(after["score"], before["score"][20:] - offset, atol=1e-6)
    assert balanced_accuracy_score(AWAY[1]["group"][20:], after["predicted"]) > 0.7
    assert not model.adaptations


def test_a_reference_persons_own_label_does_not_move_their_score(model):
    scans, labels = AWAY[0][:12], AWAY[1][:12]

    def adapted_scores(labels):
        rows = validate(model, scans, labels, reference="age>0", n_jobs=1).results.predictions
        return rows.query("method == 'logeuclid+adapted'")["score"].to_numpy()

    flipped = labels.assign(group=labels["group"].mask(labels.index == 0, "patient"))
    moved = adapted_scores(flipped) != adapted_scores(labels)
    assert moved.tolist() == [False] + [True] * 11


@pytest.mark.parametrize("reference", ["group=control", "age>0"])
def test_the_adapted_row_scores_chance_on_null_data(model, reference):
    """The model has a real effect to find, but these people's labels are arbitrary."""
    scans, labels = cohort(6, 40, noise=0.7, strengths=(0.9, 0.9), prefix="n")
    scores = []
    for seed in range(12):
        shuffled = labels.assign(group=np.random.default_rng(seed).permutation(labels["group"]))
        study = study_for(model, scans, shuffled)
        table = predict_study(model, study, reference=[reference]).table
        scores.append(balanced_accuracy_score(table["true"], table["predicted"]))
    assert abs(np.mean(scores) - 0.5) < 0.05


def test_each_site_is_adapted_by_its_own_people(model):
    sites = {"quiet": (0, 16), "noisy": (0.7, 16), "small": (0.7, 6)}
    scans, labels = joined(
        *(
            cohort(n + len(name), n, noise=x, prefix=name, site=name)
            for name, (x, n) in sites.items()
        )
    )
    adapted = model.adapt(scans, labels, "group=control")
    assert list(adapted.adaptations) == ["noisy", "quiet"]
    assert abs(adapted.adaptations["quiet"].offset) < 0.5 < adapted.adaptations["noisy"].offset
    later, later_labels = cohort(9, 2, noise=0.7, prefix="later")
    served = adapted.predict(later, later_labels.assign(site=["NOISY", "other"]))
    assert served["adapted"].tolist() == [True, False]


def test_an_adapted_model_keeps_only_its_own_sites_accuracy(model):
    here = cohort(3, 24, noise=0.7, prefix="a", site="here")
    scans, labels = joined(here, cohort(4, 24, noise=0.7, prefix="b", site="there"))
    evaluation = validate(model, scans, labels, reference="site=here", match=["none"], n_jobs=1)
    (adapted,) = (each for each in evaluation.models.values() if each.adaptations)
    rows = evaluation.results.predictions.query("method == 'logeuclid+adapted' and site == 'here'")
    expected = balanced_accuracy_score(rows["true"], rows["predicted"])
    metrics = adapted.local_accuracy["metrics"]
    assert (metrics["n"], metrics["balanced_accuracy"]) == (24, pytest.approx(expected))
    assert "includes there, to which it was not adapted" in repr(evaluation)


def test_too_few_reference_people_are_refused(model):
    with pytest.raises(DataError, match=r"5 or more .* There are 4"):
        model.adapt(AWAY[0][:8], AWAY[1][:8], "group=control")
    with pytest.raises(DataError, match="There are 0"):
        model.adapt(*HOME)  # its own training people's scores are too extreme to serve
    with pytest.raises(UsageError, match="no one's group is 'healthy'"):
        model.adapt(*AWAY, "group=healthy")


@pytest.mark.parametrize("options", [{"harmonize": "combat"}, {"covariates": ["site"]}], ids=str)
def test_a_model_that_adjusts_for_site_serves_a_new_one_once_adapted(options, tmp_path):
    home = joined(cohort(0, 30, site="a"), cohort(2, 30, noise=0.3, prefix="b", site="b"))
    model = trained(home, **options)
    scans, labels = AWAY[0], AWAY[1].assign(site="c")
    with pytest.raises(DataError, match=r"never saw site 'c'.*--reference"):
        model.predict(scans, labels)
    evaluation = validate(model, scans, labels, reference="group=control", n_jobs=1)
    as_is, adapted = evaluation.results.metrics["balanced_accuracy"]
    assert adapted > max(as_is, 0.65)
    evaluation.model.save(tmp_path)
    patients = Model.load(tmp_path).predict(scans[1::2], labels[1::2].drop(columns="group"))
    rows = evaluation.results.predictions.query("method.str.endswith('adapted')")
    np.testing.assert_allclose(patients["score"], rows["score"][1::2], atol=1e-6)


def test_controls_adapt_a_model_of_three_classes():
    strengths = (1.2, 0.8, 0.5)
    model = trained(cohort(0, 75, strengths=strengths))
    scans, labels = cohort(1, 60, noise=0.5, strengths=strengths, prefix="n")
    results = validate(model, scans, labels, reference="group=control", n_jobs=1).results
    as_is, adapted = results.metrics["balanced_accuracy"]
    assert adapted > as_is + 0.1
    probabilities = results.predictions.filter(regex="^probability_")
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_adapting_a_number_removes_its_bias():
    model = trained(target="strength", regress=True)
    truth = AWAY[1]["strength"][20:].to_numpy()
    before = model.predict(AWAY[0][20:], AWAY[1][20:])["predicted"]
    after = model.adapt(AWAY[0][:20], AWAY[1][:20]).predict(AWAY[0][20:])
    assert abs((after["predicted"] - truth).mean()) < 0.3 * abs((before - truth).mean())
    covered = (after["interval_low"] <= truth) & (truth <= after["interval_high"])
    assert covered.mean() >= 0.9


def test_a_probabilitys_interval_narrows_with_more_people():
    weak = (1, 0.9)
    scans, _ = cohort(7, 10, strengths=weak)
    widths = []
    for n in (40, 240):
        table = trained(cohort(0, n, strengths=weak)).predict(scans)
        assert table["probability"].between(table["interval_low"], table["interval_high"]).all()
        widths.append((table["interval_high"] - table["interval_low"]).mean())
    assert widths[1] < 0.7 * widths[0]


@pytest.mark.parametrize(
    "options",
    [{}, {"methods": ["pc", "logeuclid"]}, {"classifier": ["bayes"], "features": ["strength"]}],
    ids=str,
)
def test_the_contributions_add_up_to_the_difference_between_two_scores(options):
    model = trained(**options)
    predicted = predict_study(model, study_for(model, AWAY[0][:2], None))
    (first, second), n_nodes = standardised_features(model, predicted.cohort, np.arange(2))
    table = contribution_table(model, first, second, n_nodes, 0)
    scores = predicted.table["score"]
    assert table["contribution"].sum() == pytest.approx(scores[0] - scores[1], abs=1e-4)


@pytest.mark.parametrize("most_strangers", [500, 20])
@pytest.mark.parametrize("n_returning", [0, 1, 20])
def test_training_people_are_known_at_another_visit(n_returning, most_strangers, monkeypatch):
    monkeypatch.setattr(overlap, "MOST_STRANGERS", most_strangers)
    random = np.random.default_rng(n_returning)
    brains = [brain(random) for _ in range(60)]
    model = trained(([scan(random, each) for each in brains[:40]], HOME[1][:40]))
    visitors = brains[40 - n_returning :]
    labels = pd.DataFrame({"participant_id": [f"other{n}" for n in range(len(visitors))]})
    table = model.predict([scan(random, each) for each in visitors], labels)
    assert table["in_training"].tolist() == [True] * n_returning + [False] * 20


def test_training_scans_under_other_ids_do_not_make_strangers_known():
    random = np.random.default_rng(0)
    scans = [scan(random, brain(random)) for _ in range(60)]
    model = trained((scans[:40], HOME[1][:40]))
    training_ids = HOME[1]["participant_id"][:40].astype(str).tolist()
    ids = [f"other{n}" for n in range(15)] + training_ids + [f"new{n}" for n in range(5)]
    table = model.predict(scans, pd.DataFrame({"participant_id": ids}))
    assert table["in_training"].tolist() == [True] * 40 + [False] * 20


def test_a_model_without_held_out_scores_cannot_be_adapted():
    model = trained(classifier=["svm"], threshold="zero")
    with pytest.raises(UsageError, match="--threshold inner"):
        model.adapt(*AWAY)
