"""Classes that differ in nothing but how they were scanned score chance, or are refused."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import butter, sosfiltfilt

from bids_app.errors import DataError
from bids_app.evaluation import Analysis, Model
from bids_app.evaluation.arrays import as_study
from bids_app.records.sample import Sample
from tests.evaluation.cohorts import auc, default_run, strangers
from tests.evaluation.studies import FIRST, find, prepare, with_samples

SCANS, LABELS = strangers(60, volumes=200)
SICK = np.arange(60) % 2 == 1
PARTLY = SICK ^ (np.arange(60) % 10 < 2)  # four in five patients, and one in five controls
CHANCE = 0.7  # an AUC that 60 people seldom pass


def band(high):
    return lambda x: sosfiltfilt(butter(5, [0.04, high], "bandpass", output="sos"), x, axis=0)


def without_global(x):
    mean = x.mean(axis=1, keepdims=True)
    return x - mean @ np.linalg.lstsq(mean, x)[0]


def censored(x):
    kept = np.flatnonzero(np.arange(len(x)) % 20 > 5)
    return Sample((x[kept],), (kept,))


def two_runs(x):
    return Sample((x[:100], x[100:]), (np.arange(100),) * 2)


def where(rows, change, data=SCANS):
    return [change(x) if chosen else x for x, chosen in zip(data, rows, strict=True)]


def lacking(rows, count, choices=30):
    """These samples lack regions, which take turns so that none is lacking in many."""
    scans = [x.copy() for x in SCANS]
    for turn, row in enumerate(np.flatnonzero(rows)):
        scans[row][:, (turn * count + np.arange(count)) % choices] = 0
    return scans


def checked(data, labels=LABELS, **options):
    return prepare(data, labels, defaults=True, **options)


def stating(site=None, processing=("",) * 60, **quality):
    """SCANS as a study whose files say how each was made."""
    study = as_study(SCANS, LABELS.assign(site=site), Analysis())
    return replace(study, quality=study.quality.assign(**quality), processing=list(processing))


OF_SERIES = {
    "filter": (band(0.32), "band-pass"),
    "global-signal": (without_global, "global signal"),
    "precision": (lambda x: x.round(0), "more digits"),
    "censoring": (censored, "--fd-thresh 0"),
    "smoothing": (lambda x: x + (np.roll(x, 1, 1) + np.roll(x, -1, 1)) / 6, "Smooth every"),
    "autocorrelation": (lambda x: np.add.accumulate(x) / 4 + x, "band-pass"),
}


@pytest.mark.parametrize("name", OF_SERIES)
def test_what_series_show_is_refused_or_if_partly_tied_gets_a_baseline(name):
    change, remedy = OF_SERIES[name]
    with pytest.raises(DataError, match=f"hardly any overlap.*{remedy}"):
        checked(where(SICK, change))
    assert auc(default_run(where(PARTLY, change), LABELS, match="none"), f"baseline-{name}") > 0.65


@pytest.mark.parametrize(("active", "size", "conditions"), [(18, 1, 1), (30, 1.5, 1), (10, 2, 3)])
def test_a_task_is_no_filter_and_hides_none(active, size, conditions):
    def with_task(x):
        blocks = np.arange(len(x)) // 10 % (conditions + 1)
        condition_of_region = np.arange(30) // active
        is_on = (blocks[:, None] == condition_of_region) & (condition_of_region < conditions)
        return x + 2 * size * x.std(axis=0) * is_on

    scans = where(SICK, with_task)
    checked(scans)
    for rows in SICK, ~SICK:
        with pytest.raises(DataError, match="band-pass"):
            checked(where(rows, band(0.32), scans))


def test_a_task_in_most_regions_is_no_global_signal():
    random = np.random.default_rng(0)
    loadings = random.normal(size=(6, 30))
    rest = [
        random.normal(size=(200, 6)) @ loadings + 2 * random.normal(size=(200, 30)) for _ in SICK
    ]
    response = np.outer(np.arange(200) // 10 % 2, np.arange(30) < 18)
    checked(where(SICK, lambda x: x + 1.5 * x.std(axis=0) * response, rest))
    with pytest.raises(DataError, match="global signal"):
        checked(where(SICK, without_global, rest))


def test_drift_in_one_class_is_refused():
    slopes = np.random.default_rng(0).normal(size=30)
    drift = np.outer(np.linspace(-5, 5, 200), slopes)
    with pytest.raises(DataError, match="detrending"):
        checked(where(SICK, lambda x: x + drift * x.std(axis=0)))


def test_two_filter_bands_are_told_apart():
    with pytest.raises(DataError, match="band-pass"):
        checked(where(SICK, band(0.32), where(~SICK, band(0.45))))


@pytest.mark.parametrize(
    ("column", "values", "name"),
    [
        ("tr", (2.0, 2.5), "repetition-time"),
        ("voxel_size", (3.0, 2.0), "voxel-size"),
        ("dof", (60, 30), "degrees-of-freedom"),
        ("censored_share", (0.01, 0.3), "censoring"),
        ("processing", ("layout a; smoothing 4", "layout a; smoothing 8"), "processing"),
        ("site", ("A", "B"), "site"),
    ],
)
def test_what_is_stated_is_refused_or_if_partly_tied_gets_a_baseline(column, values, name):
    def study(rows):
        return stating(**{column: np.array(values)[rows * 1]})

    with pytest.raises(DataError, match=r"and of class 'patient' differ|confounded with site"):
        checked(study(SICK))
    assert auc(default_run(study(PARTLY), LABELS), f"baseline-{name}") > 0.65
    checked(study(SICK), as_published=True)


def test_a_figure_is_caught_for_a_number_one_class_of_three_and_within_sites():
    order = np.arange(60)
    with pytest.raises(DataError, match="age up to"):
        checked(where(order > 26, band(0.3)), LABELS.assign(age=order), target="age", regress=True)
    three = LABELS.assign(group=np.array(list("abc"))[order % 3])
    with pytest.raises(DataError, match=r"class 'b'.*global signal"):
        checked(where(order % 3 == 1, without_global), three)
    site = order // 10
    with pytest.raises(DataError, match="repetition time"):
        checked(stating(site=site, tr=1 + (site + SICK) / 2))
    with pytest.raises(DataError, match="repetition time"):  # one class between the other's two
        checked(stating(tr=np.where(SICK, 2, 1 + 2 * (order < 30))))


@pytest.mark.parametrize(("change", "volumes"), [(lambda x: x[:60], 60), (two_runs, 100)])
def test_the_amount_of_data_is_evened_out(change, volumes):
    results = default_run(where(SICK, change), LABELS)
    assert set(results.quality["volumes"]) == {volumes}
    assert f"cut to {volumes} volumes" in " ".join(results.summary["notices"])
    assert auc(results) < CHANCE


def test_length_that_is_partly_tied_gets_a_baseline_and_is_kept():
    results = default_run(where(PARTLY, lambda x: x[:100]), LABELS)
    assert set(results.quality["volumes"]) == {100, 200}
    assert auc(results, "baseline-length") > 0.65


def test_a_large_difference_between_the_brains_is_not_refused():
    random = np.random.default_rng(0)

    def coupled(x):
        return x + np.outer(x[:, 0] + random.normal(size=len(x)), np.arange(30) < 10)

    scans = where(SICK, coupled)
    results = default_run(scans, LABELS)
    assert auc(results) > 0.95
    assert list(results.metrics["method"]) == ["pc", "logeuclid"]
    for form in np.asarray, np.arctanh:
        checked([form(correlations(x)) for x in scans], methods="matrices")


def correlations(x):
    return np.corrcoef(x.T) - np.eye(x.shape[1])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (np.arctanh, "Fisher z"),
        (lambda r: 100 * r, "scale"),
        (lambda r: np.where(r > 0.4, r, 0), "not zero"),
        (lambda r: r.round(1), "precision"),
    ],
)
@pytest.mark.parametrize("rows", [SICK, ~SICK])
def test_matrices_in_another_form_for_one_class_are_refused(change, cause, rows):
    matrices = [correlations(x) for x in SCANS]
    with pytest.raises(DataError, match=cause):
        checked(where(rows, change, matrices), methods="matrices")
    checked([change(r) for r in matrices], methods="matrices")


@pytest.mark.parametrize("volumes", [20, 70])
def test_matrices_from_shorter_scans_are_refused(volumes):
    with pytest.raises(DataError, match="as many volumes"):
        checked([correlations(x) for x in where(SICK, lambda x: x[:volumes])], methods="matrices")


def test_absolute_values_are_refused():
    weak = [correlations(without_global(x)) for x in SCANS]
    with pytest.raises(DataError, match="negative"):
        checked(where(SICK, np.abs, weak), methods="matrices")


@pytest.mark.parametrize("options", [{}, {"cv": "loo"}, {"folds": 4}, {"select": "none"}], ids=str)
def test_missing_edges_are_filled_and_say_nothing(options):
    scans = lacking(SICK, 3)
    options = {"methods": ["pc"], "repeats": 2} | options
    assert auc(default_run(scans, LABELS, **options)) < CHANCE
    if "select" in options:  # where they count as 0
        assert auc(default_run(scans, LABELS, as_published=True, **options)) > 0.8


def test_zeros_for_a_missing_region_of_a_matrix_are_filled_too():
    with np.errstate(invalid="ignore"):
        matrices = [np.nan_to_num(correlations(x)) for x in lacking(SICK, 2)]
    results = default_run(matrices, LABELS, methods="matrices")
    assert list(results.quality["missing_regions"]) == list(2 * SICK)
    assert auc(results) < CHANCE


def test_missing_regions_that_give_the_class_are_left_out_or_refused():
    with pytest.raises(DataError, match=r"missing regions.*--method pc"):
        checked(lacking(SICK, 2))
    results = default_run(lacking(SICK, 1, choices=6), LABELS)
    assert len(results.summary["dropped_regions"]) == 6
    assert auc(results) < CHANCE
    assert auc(default_run(lacking(PARTLY, 2), LABELS), "baseline-missing-regions") > 0.65


@pytest.mark.parametrize(
    "options", [{"folds": 3}, {"cv": "loo"}, {"features": "strength"}], ids=str
)
def test_a_held_out_scan_has_no_part_in_the_fill(options):
    study = checked(lacking(np.arange(60) % 3 == 0, 1), methods=["pc"], **options)
    samples = list(study.cohort.scans.samples)
    for row in study.cv.splits[FIRST].test:
        samples[row] = Sample.of(np.random.default_rng(row).normal(size=(200, 30)))
    tampered = replace(study, cohort=with_samples(study.cohort, samples))
    before, after = (find(each).search.winners[FIRST] for each in (study, tampered))
    np.testing.assert_allclose(before.inner, after.inner, atol=1e-4)


@pytest.mark.parametrize("features", ["edges", "clustering"])
def test_a_saved_model_fills_as_its_fold_did(features):
    scans, labels = lacking(np.arange(60) % 3 == 0, 1), LABELS.assign(site=np.arange(60) // 12)
    options = {"methods": ["pc"], "cv": "site", "features": features}
    whole = default_run(scans, labels, **options).predictions.query("method == 'pc'")
    model = checked(scans[:48], labels[:48], **options).run().models["pc"]
    scores = Model.restore(*model.state()).predict(scans[48:])["score"]
    np.testing.assert_allclose(scores, whole["score"][48:], atol=1e-4)


@pytest.mark.parametrize("adjust", [{"covariates": ["age"]}, {"harmonize": "combat"}], ids=str)
def test_a_covariate_is_not_read_from_the_zeros_of_a_sparse_network(adjust):
    age = np.random.default_rng(0).normal(40, 4, 60)
    labels = LABELS.assign(age=age + 12 * SICK, site=SICK ^ (np.arange(60) % 20 < 2))
    sparse = [np.where(r > 0.65, r, 0) for r in map(correlations, SCANS)]
    options = {"methods": "matrices", "folds": 5, "match": "none"} | adjust
    for classifier in "forest", "bayes":
        with pytest.raises(DataError, match="covariate or site"):
            default_run(sparse, labels, classifier=classifier, **options)
    for linear in {}, {"select": "none"}, {"classifier": "svm"}:
        assert auc(default_run(sparse, labels, **linear | options)) < CHANCE
    unrelated = LABELS.assign(age=age, site=np.arange(60) // 30)
    assert auc(default_run(sparse, unrelated, classifier="bayes", **options)) < CHANCE
