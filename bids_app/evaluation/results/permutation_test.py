"""Each method's p-value, from the searches that were run on shuffled labels."""

from collections.abc import Mapping
from dataclasses import replace

from bids_app.evaluation.catalogue import ENSEMBLE
from bids_app.evaluation.results.tuning import permutation_table
from bids_app.evaluation.search.combine import combined_rows
from bids_app.evaluation.search.method import MethodResult
from bids_app.evaluation.search.permutations import p_value, permuted_scores
from bids_app.evaluation.search.trials import Trials, outer_score
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.records.results import Results


def with_p_values(
    results: Results,
    methods: Mapping[str, MethodResult],
    winners: Mapping[str, Trials],
    cv: CrossValidation,
    n_permutations: int,
) -> Results:
    def shuffled_winners(place: int) -> dict[str, Trials]:
        by_method = {name: method.permuted.winners[place] for name, method in methods.items()}
        if ENSEMBLE not in winners:
            return by_method
        return by_method | combined_rows(list(by_method.values()), cv)

    observed = {name: outer_score(trials, cv).score for name, trials in winners.items()}
    permuted = permuted_scores(cv, map(shuffled_winners, range(n_permutations)))
    p_values = {name: p_value(observed[name], scores) for name, scores in permuted.items()}
    return replace(
        results,
        metrics=results.metrics.assign(p_value=results.metrics["method"].map(p_values)),
        permutations=permutation_table(observed, permuted),
    )
