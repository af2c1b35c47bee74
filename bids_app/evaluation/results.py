"""From what the searches found to the result tables."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.candidates import Choice
from bids_app.evaluation.catalogue import BEST, TEST_SET
from bids_app.evaluation.cohort import IDENTITY, Cohort
from bids_app.evaluation.differences import GroupDifferences
from bids_app.evaluation.methods import MethodResult
from bids_app.evaluation.people import by_subgroup, table_one
from bids_app.evaluation.scores import score_columns
from bids_app.evaluation.statistics import contributions, metrics
from bids_app.evaluation.statistics.comparisons import compare
from bids_app.evaluation.statistics.networks import describe_networks
from bids_app.evaluation.validation.folds import CrossValidation
from bids_app.evaluation.validation.search import Search, Winners, curve_of, outer_scores
from bids_app.records.results import Results, Summary


@dataclass(frozen=True, eq=False)
class Outcome:
    analysis: Analysis
    cohort: Cohort
    cv: CrossValidation
    methods: dict[str, MethodResult]
    rows: dict[str, list[Winners]]  # true labels first, then each permutation
    noisy: dict[float, dict[str, Winners]]
    baselines: list[tuple[str, Cohort, Search]]
    clinical: dict[str, Winners]
    differences: GroupDifferences


def tabulate(outcome: Outcome, summary: Summary) -> Results:
    cohort, cv, methods = outcome.cohort, outcome.cv, outcome.methods
    analysis = outcome.analysis
    rows = [(name, cohort, cv, each[0]) for name, each in outcome.rows.items()]
    rows += [(name, cohort, cv, each) for name, each in outcome.clinical.items()]
    own_folds = [name for name, *_ in rows]
    rows += [(name, known, each.cv, each.winners) for name, known, each in outcome.baselines]
    predictions = _stack(_predictions(*row, analysis.prevalence) for row in rows)
    tables = metrics.metric_tables(
        predictions, cohort.classes, cv.seed, analysis.prevalence, one_model=cv.kind == TEST_SET
    )
    permutations = _permutations(outcome)
    tables["metrics"]["p_value"] = tables["metrics"]["method"].map(_p_values(permutations))

    weights = [
        contributions.contribution_tables(
            name, list(method.contributions.values()), method.cohort.region_names, cohort.classes
        )
        for name, method in methods.items()
    ]
    described = {
        name: describe_networks(name, f.networks, cohort.quality(), cohort.classes)
        for name, f in methods.items()
    }
    features = _stack(features for features, _ in weights)
    return Results(
        summary,
        **tables,
        predictions=predictions,
        comparisons=compare(predictions, cohort.classes, cv.kind, cv.seed),
        permutations=permutations,
        sensitivity=_sensitivity(methods),
        robustness=_robustness(outcome),
        features=features,
        region_weights=_stack(regions for _, regions in weights),
        modularity=_stack(each.modularity for each in described.values()),
        motion=_stack(each.motion for each in described.values()),
        networks={name: each.means for name, each in described.items()},
        noise=_noise(outcome),
        quality=cohort.quality(),
        exclusions=cohort.exclusions.reset_index(drop=True),
        regions=_regions(methods),
        demographics=table_one(cohort, cv.groups.people, analysis),
        subgroups=by_subgroup(
            predictions[predictions["method"].isin(own_folds)], cohort, cv, analysis
        ),
        **outcome.differences.tables,
        cpm_networks=_cpm_networks(features) if "cpm" in analysis.classifiers else pd.DataFrame(),
    )


def _cpm_networks(features: pd.DataFrame) -> pd.DataFrame:
    """An edge's weight has the sign of its correlation with the target."""
    table = features.rename(columns={"region_1": "region_a", "region_2": "region_b"})
    table["network"] = np.where(table["weight"] > 0, "positive", "negative")
    columns = ["method", "class", "network", "region_a", "region_b", "frequency"]
    return table[columns].sort_values(
        "frequency", ascending=False, kind="stable", ignore_index=True
    )


def _regions(methods: dict[str, MethodResult]) -> pd.DataFrame:
    """With how many analysed samples lack each region, and among several atlases its own."""
    tables = []
    for atlas, cohort in {m.candidates.atlas: m.cohort for m in methods.values()}.items():
        table = cohort.regions.assign(missing=np.sum([s.missing for s in cohort.samples], axis=0))
        tables.append(table.assign(atlas=atlas) if atlas else table)
    return _stack(tables)


def _predictions(
    method: str, cohort: Cohort, cv: CrossValidation, winners: Winners, prevalence: float | None
) -> pd.DataFrame:
    scores, shape = cv.pooled(outer_scores(winners)), (cv.repeats, len(cv.truth))
    folds, chances = np.empty(shape, int), np.full((*shape, cv.n_classes), np.nan)
    for place, fold in enumerate(cv.folds):
        folds[fold.repeat, fold.test] = fold.number
        if curve := curve_of(cv, winners[place], np.delete(cv.truth, fold.held_out)):
            chances[fold.repeat, fold.test] = curve.probabilities(winners[place].test, prevalence)
    folds, chances = folds[:, cv.tested], chances[:, cv.tested]
    who = cohort.labels[IDENTITY[1:]].assign(unit=cv.groups.units, true=cohort.named(cohort.truth))
    who = who.iloc[cv.tested].reset_index(drop=True)
    return _stack(
        pd.DataFrame({"method": method, "repeat": repeat + 1, "fold": folds[repeat] + 1}).join(
            [who, score_columns(scores[repeat], cohort.classes, chances[repeat])]
        )
        for repeat in range(len(scores))
    )


def _score(winners: Winners, cv: CrossValidation) -> float:
    return cv.headline(outer_scores(winners))[0]


def _permutations(outcome: Outcome) -> pd.DataFrame:
    rows, count = [], outcome.analysis.permutations
    for number in range(count and count + 1):
        cv = outcome.cv.permuted(number) if number else outcome.cv
        rows += [(name, number, _score(each[number], cv)) for name, each in outcome.rows.items()]
    table = pd.DataFrame(rows, columns=["method", "permutation", "score"])
    return table.sort_values(["method", "permutation"], ignore_index=True)


def _p_values(permutations: pd.DataFrame) -> dict[Hashable, float]:
    """(1 + b) / (1 + N): the true labels count as one of their own permutations."""
    by_method = permutations.groupby("method")["score"]
    return {name: float((scores >= scores.iloc[0]).mean()) for name, scores in by_method}


def _sensitivity(methods: dict[str, MethodResult]) -> pd.DataFrame:
    rows = [
        {"method": name, "score": score, "suggested": number == method.suggested}
        | _searched(method, number)
        for name, method in methods.items()
        for number, (score, _) in method.sensitivity.items()
    ]
    return _table(rows, ["method", "score", "suggested"])


def _robustness(outcome: Outcome) -> pd.DataFrame:
    options: dict[str, list[Choice]] = {
        name: [_searched(method, number) for number in method.sensitivity]
        for name, method in outcome.methods.items()
    }
    if BEST in outcome.rows:
        options[BEST] = [{"chosen_method": name} for name in outcome.methods]
    rows = []
    for name, choices in options.items():
        wins = Counter(outcome.rows[name][0][i].candidate for i in range(len(outcome.cv.folds)))
        rows += [
            {"method": name, "count": wins[number], "frequency": wins[number] / wins.total()} | each
            for number, each in enumerate(choices)
        ]
    return _table(rows, ["method", "count", "frequency"])


def _noise(outcome: Outcome) -> pd.DataFrame:
    clean = {np.inf: {name: each[0] for name, each in outcome.rows.items()}}
    rows = [
        (name, decibels, _score(winners[name], outcome.cv))
        for name in outcome.rows
        for decibels, winners in (clean | outcome.noisy if outcome.noisy else {}).items()
    ]
    return pd.DataFrame(rows, columns=["method", "snr_db", "score"])


def _searched(method: MethodResult, number: int) -> Choice:
    choice = method.candidates.choices[number]
    return {key: choice.get(key, np.nan) for key in method.candidates.searched}


def _table(rows: Sequence[Mapping[str, object]], columns: list[str]) -> pd.DataFrame:
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns)


def _stack(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
    every = list(tables)
    return pd.concat([table for table in every if len(table)] or every[:1], ignore_index=True)
