"""The score against the number of people who trained the model, on the same test folds."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from bids_app.evaluation.cohort.cohort import Cohort
from bids_app.evaluation.results.paired import PairedScores
from bids_app.evaluation.results.predictions import prediction_table, stacked
from bids_app.evaluation.results.score import with_weights
from bids_app.evaluation.search.trials import Trials
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import Fold, Splits
from bids_app.evaluation.splitting.subsets import Subsets
from bids_app.records.results import Results
from bids_app.scoring.bootstrap import interval

Winners = Mapping[str, Trials]  # by row of the results


def with_learning_curve(
    results: Results,
    cohort: Cohort,
    cv: CrossValidation,
    subsets: Subsets,
    winners: Winners,
    search: Callable[[CrossValidation], Winners],
) -> Results:
    """`winners` are those of the whole training sets, and `search` finds them for other splits."""
    if not subsets:
        return results
    folds = next(iter(subsets.values())).keys()
    splits = {**subsets, 1.0: {fold: cv.splits[fold] for fold in folds}}
    winners_at = {**_search_subsets(cv, subsets, search), 1.0: winners}
    paired = {
        share: _scored(winners_at[share], replace(cv, splits=splits[share]), cohort, results)
        for share in splits
    }

    rows = []
    whole = paired[1.0]
    for name in winners:
        for share in splits:
            scores = paired[share].scores[name]
            low, high = map(float, interval(scores, whole.widening))
            if cv.n_classes:
                low = max(low, min(scores[0], 0))
            gain = whole.tested(whole.scores[name] - scores)
            size = _mean_people(cv, splits[share])
            rows.append((name, share, size, scores[0], low, min(high, 1), *gain[:3]))
    headline = results.summary["headline"]
    bounded = (name + end for name in (headline, "gain") for end in ("", "_low", "_high"))
    table = pd.DataFrame(rows, columns=["method", "share", "n_train", *bounded])
    summary = results.summary | {"learning_curve_repeats": len({fold.repeat for fold in folds})}
    return replace(results, summary=summary, learning_curve=table)


def _search_subsets(
    cv: CrossValidation, subsets: Subsets, search: Callable[[CrossValidation], Winners]
) -> dict[float, Winners]:
    """One search serves all sizes, so that the networks are built only once more."""
    places = [(share, fold) for share, splits in subsets.items() for fold in splits]
    # Folds of one repeat may share what their common samples teach, and subsets have few in common.
    own_repeat = {place: Fold(repeat, 0) for repeat, place in enumerate(places)}
    splits = {own_repeat[share, fold]: subsets[share][fold] for share, fold in places}
    winners = search(replace(cv, splits=splits, final_rows=None))
    return {
        share: {
            name: {fold: trials[own_repeat[share, fold]] for fold in subsets[share]}
            for name, trials in winners.items()
        }
        for share in subsets
    }


def _scored(
    winners: Winners, cv: CrossValidation, cohort: Cohort, results: Results
) -> PairedScores:
    predictions = stacked(
        prediction_table(name, trials, cv, cohort, None) for name, trials in winners.items()
    )
    if cohort.classes and cohort.matching.names:
        predictions = with_weights(predictions, cohort, results.summary["reported"])
    return PairedScores.of(predictions, cohort, results.summary)


def _mean_people(cv: CrossValidation, splits: Splits) -> int:
    return round(np.mean([len(set(cv.groups.people[train])) for train, _ in splits.values()]))
