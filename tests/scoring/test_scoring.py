import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics as sk

from bids_app.scoring.auc import auc, resampled_auc
from bids_app.scoring.bootstrap import resample
from bids_app.scoring.roc import resampled_roc_curve, roc_curve


def samples(seed):
    """Scores with ties, and weights of which some are 0."""
    generator = np.random.default_rng(seed)
    positive = np.arange(60) % 3 == 0
    scores = (positive + generator.normal(size=60)).round(seed % 3)
    return positive, scores, generator.random(60) * (generator.random(60) > 0.2)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("weighted", [False, True])
def test_the_curve_and_its_area_equal_scikit_learns(seed, weighted):
    positive, scores, weights = samples(seed)
    weights = weights if weighted else None
    area = sk.roc_auc_score(positive, scores, sample_weight=weights)
    assert auc(positive, scores, weights) == pytest.approx(area, abs=1e-12)
    corners = roc_curve(positive, scores, weights)
    assert sk.auc(*corners) == pytest.approx(area, abs=1e-12)
    points = np.column_stack(sk.roc_curve(positive, scores, sample_weight=weights)[:2])
    for corner in np.column_stack(corners):
        assert np.isclose(points, corner).all(axis=1).any()


@pytest.mark.parametrize("seed", range(3))
def test_a_draw_multiplies_each_samples_weight_by_its_units_count(seed):
    positive, scores, weights = samples(seed)
    units = np.arange(60) // 2
    draws = resample(30, seed, n_draws=5)
    expected = [
        sk.roc_auc_score(positive, scores, sample_weight=weights * counts[units])
        for counts in draws.T
    ]
    assert resampled_auc(positive, scores, units, draws, weights) == pytest.approx(expected)
    false_rates, true_rates = resampled_roc_curve(positive, scores, units, draws, weights)
    assert np.trapezoid(true_rates, false_rates, axis=0) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_one_class_has_no_area_and_no_curve():
    positive, scores = np.ones(3, bool), np.arange(3.0)
    assert np.isnan(auc(positive, scores))
    assert np.isnan(roc_curve(positive, scores)[0]).all()


def test_importing_the_plots_does_not_load_numba():
    code = "import sys, bids_app.report.plots; sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
