"""How one candidate did in one training set."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from bids_app.evaluation.scores import headline, matched_headline, regression_headline, rounded
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import FINAL, Fold
from bids_app.evaluation.steps.calibrate import Calibration, Threshold
from bids_app.evaluation.steps.estimator import FoldScores
from bids_app.evaluation.steps.training import TrainingSet
from bids_app.records.arrays import Floats, Indices


class Trial(NamedTuple):
    """Its scores are samples x columns, after the threshold."""

    candidate: int  # candidates are numbered strongest penalty first
    merit: tuple[float, float]  # the inner score, and what breaks its ties
    threshold: Threshold
    inner: Floats  # of the training samples, from the inner folds; not kept for permutations
    inner_sd: float
    test: Floats
    test_rows: Indices
    # In a regression, the part of `test` that comes from the training targets' mean and confounds.
    baseline: Floats

    def beats(self, other: "Trial | None") -> bool:
        """A tie goes to the stronger penalty."""
        return other is None or (self.merit, -self.candidate) > (other.merit, -other.candidate)

    def calibration(self, cv: CrossValidation, train: Indices) -> Calibration | None:
        """Scores give probabilities only where there are classes, and inner folds were run."""
        if not (cv.n_classes and len(self.inner)):
            return None
        truth, weights = cv.truth[train], cv.weights(train)
        return Calibration.through(truth, self.inner, weights, is_cut=cv.inner_threshold)


Trials = dict[Fold, Trial]  # one for each training set


def judge_fold(
    candidate: int, cv: CrossValidation, training: TrainingSet, scores: FoldScores
) -> Trial:
    """`judge`, for the scores that an estimator gives all who were held out."""
    baseline = np.zeros_like(scores.test)
    if not cv.n_classes:
        baseline += cv.truth[training.rows].mean() + scores.from_confounds
    tested = training.tested
    return judge(candidate, cv, training, scores.inner, scores.test[tested], baseline[tested])


def judge(
    candidate: int,
    cv: CrossValidation,
    training: TrainingSet,
    inner: Floats,
    test: Floats,
    baseline: Floats,
) -> Trial:
    """Set the threshold and rate the candidate, from its inner scores alone."""
    rows = training.rows
    threshold = Threshold.at_zero(test.shape[1])
    if cv.inner_threshold:
        threshold = Threshold.between_classes(cv.truth[rows], inner, cv.weights(rows))
        inner = threshold.apply(inner)
        test = threshold.apply(test)
    inner = rounded(inner, not cv.n_classes)
    test = rounded(test, not cv.n_classes)
    test_rows = training.held_out[training.tested]
    if not len(inner):
        return Trial(candidate, (0, 0), threshold, inner, 0, test, test_rows, baseline)
    merit = _headline(cv, rows, inner, weighted_as=rows)
    return Trial(candidate, merit, threshold, inner, float(inner.std()), test, test_rows, baseline)


class OuterScore(NamedTuple):
    score: float
    tie_break: float


def outer_score(trials: Trials, cv: CrossValidation) -> OuterScore:
    """The headline score and its tie-break: on each repeat's pooled test samples, then averaged."""
    repeats = defaultdict(list)
    for fold, trial in sorted(trials.items()):
        if fold != FINAL:
            repeats[fold.repeat].append(trial)
    tested = np.unique(np.concatenate([t.test_rows for folds in repeats.values() for t in folds]))
    by_repeat = []
    for folds in repeats.values():
        rows = np.concatenate([trial.test_rows for trial in folds])
        scores = np.concatenate([trial.test for trial in folds])
        baseline = np.concatenate([trial.baseline[:, 0] for trial in folds])
        by_repeat.append(_headline(cv, rows, scores, tested, baseline))
    # Rounded, so that the order of the sums cannot break a tie.
    score, tie_break = np.mean(by_repeat, axis=0).round(12)
    return OuterScore(float(score), float(tie_break))


def _headline(
    cv: CrossValidation,
    rows: Indices,
    scores: Floats,
    weighted_as: Indices,
    baseline: Floats | None = None,
) -> tuple[float, float]:
    """Of these rows. Their weights are those that match the classes among `weighted_as`."""
    truth = cv.truth[rows]
    if not cv.n_classes:
        confounds = None if cv.confounds is None else cv.confounds[rows]
        return regression_headline(truth, scores[:, 0], baseline, confounds)
    overlap = cv.overlap(weighted_as)
    if overlap is None:
        return headline(truth, scores)
    places = weighted_as.searchsorted(rows)
    strata = None if overlap.strata is None else overlap.strata[places]
    return matched_headline(truth, scores, overlap.weights[places], strata)
