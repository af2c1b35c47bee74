"""Tables of how the result depends on the candidate, on noise and on the labels."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bids_app.evaluation.catalogue import BEST
from bids_app.evaluation.search.candidates import Choice
from bids_app.evaluation.search.method import MethodResult
from bids_app.evaluation.search.trials import Trials, outer_score
from bids_app.evaluation.splitting.cross_validation import CrossValidation


def permutation_table(
    observed: Mapping[str, float], permuted: Mapping[str, Sequence[float]]
) -> pd.DataFrame:
    """Permutation 0 is the true labels. Without permutations there are no rows."""
    rows = [
        (name, number, score)
        for name in sorted(permuted)
        for number, score in enumerate([observed[name], *permuted[name]])
    ]
    return pd.DataFrame(rows, columns=["method", "permutation", "score"])


def sensitivity_table(methods: Mapping[str, MethodResult]) -> pd.DataFrame:
    rows = [
        {"method": name, "score": score, "suggested": candidate == method.suggested}
        | _searched_values(method, candidate)
        for name, method in methods.items()
        for candidate, (score, _) in method.sensitivity.items()
    ]
    return _table(rows, ["method", "score", "suggested"])


def robustness_table(
    methods: Mapping[str, MethodResult], winners: Mapping[str, Trials], cv: CrossValidation
) -> pd.DataFrame:
    """How often each candidate won, over the outer splits."""
    choices: dict[str, dict[int, Choice]] = {
        name: {candidate: _searched_values(method, candidate) for candidate in method.sensitivity}
        for name, method in methods.items()
    }
    if BEST in winners:
        choices[BEST] = {place: {"chosen_method": name} for place, name in enumerate(methods)}
    rows = []
    for name, candidates in choices.items():
        wins = Counter(winners[name][fold].candidate for fold in cv.splits)
        for candidate, values in candidates.items():
            frequency = wins[candidate] / wins.total()
            rows.append({"method": name, "count": wins[candidate], "frequency": frequency} | values)
    return _table(rows, ["method", "count", "frequency"])


def noise_table(
    winners: Mapping[str, Trials], noisy: Mapping[float, Mapping[str, Trials]], cv: CrossValidation
) -> pd.DataFrame:
    """`noisy` holds the winners at each signal-to-noise ratio. Without it there are no rows."""
    levels = {np.inf: winners, **noisy} if noisy else {}
    rows = [
        (name, decibels, outer_score(trials[name], cv)[0])
        for name in winners
        for decibels, trials in levels.items()
    ]
    return pd.DataFrame(rows, columns=["method", "snr_db", "score"])


def _searched_values(method: MethodResult, candidate: int) -> Choice:
    choice = method.candidates.choices[candidate]
    return {key: choice.get(key, np.nan) for key in method.candidates.searched}


def _table(rows: Sequence[Mapping[str, object]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns)
