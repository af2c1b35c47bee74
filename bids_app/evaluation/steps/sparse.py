"""The sparse model: each feature is weighted by its soft-thresholded test statistic.

This is the rule of nearest shrunken centroids (Tibshirani et al. 2002, PNAS 99:6567). It needs the
same sums as a t-test and no solver, so it is fast enough to refit in every inner fold. Each fit
scores its left-out samples at several thresholds, and each training set then picks one of them.
"""

from functools import partial

import numpy as np
from scipy.special import ndtri

from bids_app.evaluation.steps.compiled.centroids import shrunken_scores, shrunken_weights
from bids_app.evaluation.steps.compiled.sums import FeatureSums
from bids_app.evaluation.steps.compiled.ttest import plan_fits, select_without
from bids_app.evaluation.steps.dataset import Dataset
from bids_app.evaluation.steps.estimator import Advance, LinearScores
from bids_app.evaluation.steps.training import LeftOutSamples, Schedule, TrainingSet
from bids_app.evaluation.steps.workers import score_labellings
from bids_app.records.arrays import Floats

# The thresholds are set so that this many features would pass each of them by chance.
EXPECTED_FALSE_POSITIVES = np.array([4, 16, 64, 256])


def sparse(
    data: Dataset, schedule: Schedule, labellings: Floats, advance: Advance
) -> list[list[LinearScores]]:
    """For each training set and labelling, the model whose inner scores correlate best with it."""
    _, entries = schedule.fits
    results: list[list[LinearScores]] = [[] for _ in schedule.sets]
    for sums, flat_scores, _ in score_labellings(_score, data, schedule, labellings, advance):
        p_values = _p_values(sums)
        scores = flat_scores.reshape(len(flat_scores), len(p_values), len(sums.targets))
        for index, training in enumerate(schedule.sets):
            inner = scores[entries[index].inner]  # samples x thresholds x targets
            targets = data.unexplained(sums.targets, training.rows).T
            best = int(mean_correlation(inner, targets[:, None]).argmax())
            test = scores[entries[index].test, best]
            weights = partial(_weights, sums, training, best)
            chosen = {"sparse.p": float(f"{p_values[best]:.2g}")}
            results[index].append(LinearScores(inner[:, best], test, weights, chosen))
    return results


def mean_correlation(scores: Floats, targets: Floats) -> Floats:
    """Each model's Pearson correlation with the targets, averaged over them. A constant gives 0.

    `scores` is samples x models x targets, and `targets` is samples x 1 x targets.
    """
    n_samples, _, n_targets = scores.shape
    scores = scores - scores.sum(axis=0) / n_samples
    targets = targets - targets.sum(axis=0) / n_samples
    norms = np.sqrt(np.vecdot(scores.T, scores.T) * np.vecdot(targets.T, targets.T))
    correlations = np.vecdot(scores.T, targets.T) / np.maximum(norms, 1e-12)
    return np.asarray(correlations.sum(axis=0) / n_targets)


def _p_values(sums: FeatureSums) -> Floats:
    """The two-sided p-value of each threshold, strictest first."""
    n_features = sums.features.shape[1]
    return np.asarray(np.minimum(EXPECTED_FALSE_POSITIVES / n_features, 1))


def _z_thresholds(p_values: Floats) -> Floats:
    return np.asarray(-ndtri(p_values / 2))


def _score(data: Dataset, sums: FeatureSums, left_out: LeftOutSamples) -> tuple[Floats, int]:
    """A `Scorer` for all thresholds. Only features that pass the loosest get a weight."""
    p_values = _p_values(sums)
    plan = plan_fits(sums, left_out, p_values[-1])
    return shrunken_scores(sums, plan, _z_thresholds(p_values)), 0


def _weights(sums: FeatureSums, training: TrainingSet, threshold_index: int) -> Floats:
    """Targets x all features: one training set's weights at one of the thresholds."""
    p_values = _p_values(sums)
    selection, in_training = select_without(sums, training.held_out, p_values[-1])
    shrunken = shrunken_weights(sums, selection, in_training, _z_thresholds(p_values))
    by_threshold = shrunken.reshape(len(p_values), len(sums.targets), len(selection.indices))
    weights = np.zeros_like(sums.target_products)
    weights[:, selection.indices] = by_threshold[threshold_index]
    return weights
