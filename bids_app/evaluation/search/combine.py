"""The rows that join several methods, from the trials that won in each."""

from collections.abc import Sequence

import numpy as np

from bids_app.evaluation.catalogue import BEST, ENSEMBLE
from bids_app.evaluation.search.trials import Trial, Trials
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.records.arrays import Floats


def combined_rows(methods: Sequence[Trials], cv: CrossValidation) -> dict[str, Trials]:
    return {BEST: best(methods), ENSEMBLE: ensemble(methods, cv)}


def best(methods: Sequence[Trials]) -> Trials:
    """In each training set, the method with the best inner score. `candidate` is its place."""
    winners: Trials = {}
    for place, trials in enumerate(methods):
        for fold, trial in trials.items():
            entrant = trial._replace(candidate=place)
            if entrant.beats(winners.get(fold)):
                winners[fold] = entrant
    return winners


def ensemble(methods: Sequence[Trials], cv: CrossValidation) -> Trials:
    """In each training set, a weighted sum of the methods' scores."""
    sums = {}
    for fold in methods[0]:
        trials = [method[fold] for method in methods]
        factors = ensemble_factors(trials, cv)
        sums[fold] = trials[0]._replace(
            inner=np.tensordot(factors, [trial.inner for trial in trials], 1),
            test=np.tensordot(factors, [trial.test for trial in trials], 1),
            baseline=np.tensordot(factors, [trial.baseline for trial in trials], 1),
        )
    return sums


def ensemble_weights(trials: Sequence[Trial], n_classes: int) -> Floats:
    """Each method counts by how far it beat chance in the inner folds; if none did, all alike."""
    chance = 1 / n_classes if n_classes else 0
    weights = np.array([max(trial.merit[0] - chance, 0) for trial in trials])
    return weights / weights.sum() if weights.any() else np.full(len(trials), 1 / len(trials))


def ensemble_factors(trials: Sequence[Trial], cv: CrossValidation) -> Floats:
    """What each method's scores are multiplied by, before they are added up."""
    factors = ensemble_weights(trials, cv.n_classes)
    if cv.n_classes:
        factors /= [trial.inner_sd or 1 for trial in trials]
    if cv.inner_threshold and len(trials[0].inner):
        # The sum is centred already, since its parts are. Give it an SD of 1, as they have.
        factors /= np.tensordot(factors, [trial.inner for trial in trials], 1).std() or 1
    return factors
