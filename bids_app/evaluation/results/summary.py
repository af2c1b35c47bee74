"""The facts about how the models were trained and tuned, as JSON values."""

from collections.abc import Mapping
from dataclasses import replace

from bids_app.evaluation.analysis import Analysis
from bids_app.evaluation.catalogue import BEST, CUSTOM
from bids_app.evaluation.parts import describe_splits
from bids_app.evaluation.search.combine import ensemble_weights
from bids_app.evaluation.search.method import MethodResult
from bids_app.evaluation.search.trials import Trials
from bids_app.evaluation.splitting.cross_validation import CrossValidation
from bids_app.evaluation.splitting.splits import FINAL
from bids_app.evaluation.statistics.contributions import stability
from bids_app.records.results import MethodSummary, Results


def with_training_summary(
    results: Results,
    methods: Mapping[str, MethodResult],
    winners: Mapping[str, Trials],
    cv: CrossValidation,
    analysis: Analysis,
) -> Results:
    summary = results.summary.copy()
    first_split = next(iter(cv.splits.values()))
    weighs_classes = not (analysis.tunes_itself or analysis.objects.keys() & analysis.classifiers)
    summary["inner_cv"] = cv.inner.kind_for(cv.samples, first_split.train)
    summary["inner_folds"] = len(set(cv.inner.assign(cv.samples, first_split.train)))
    summary["class_weighted"] = analysis.balances_classes and weighs_classes
    summary["scale"] = "zscore" if analysis.scaled else "none"
    summary["threshold"] = "inner" if cv.inner_threshold else "zero"
    if cv.n_classes > 2:
        summary["discriminant"] = cv.inner_threshold
    summary["methods"] = {name: _method(method, analysis) for name, method in methods.items()}
    if analysis.validation == CUSTOM:
        summary["splitter"] = describe_splits(analysis.cv)
    if analysis.permutations and cv.unpermuted_folds:
        summary["permutes_one_repeat"] = True
    if analysis.harmonize:
        summary["harmonize"] = analysis.harmonize
    if analysis.clinical_predictors:
        summary["clinical_predictors"] = list(analysis.clinical_predictors)
    if analysis.test_set:
        summary["test_set"] = {
            "condition": analysis.test_set,
            "n_training": len(set(cv.groups.people[first_split.train])),
            "n_test": len(set(cv.groups.people[first_split.test])),
        }
    if BEST in winners:
        weights = ensemble_weights([winners[name][FINAL] for name in methods], cv.n_classes)
        summary["combined"] = True
        summary["best_method"] = list(methods)[winners[BEST][FINAL].candidate]
        summary["ensemble_weights"] = dict(zip(methods, weights.round(3).tolist(), strict=True))

    metrics = results.metrics.copy()
    for column in ("network_method", "atlas", "denoising"):
        values = {name: method.get(column) for name, method in summary["methods"].items()}
        metrics[column] = metrics["method"].map(values)
    return replace(results, summary=summary, metrics=metrics)


def _method(method: MethodResult, analysis: Analysis) -> MethodSummary:
    candidates, contributions = method.candidates, list(method.contributions.values())
    specification, entry, values = (
        candidates.specification,
        candidates.method.entry,
        candidates.values,
    )
    summary: MethodSummary = {
        "network_method": specification.method,
        "atlas": specification.atlas_name,
        "title": entry.title,
        "citation": entry.citation,
        "learns_from_cohort": entry.learns_from_cohort,
        "features": list(map(str, values["features"])),
        "select": list(map(str, values["select"])),
        "classifier": list(map(str, values["classifier"])),
        "titles": {name: analysis.classifiers[name].title for name in sorted(analysis.classifiers)},
        "grid": {key: grid for key, grid in values.items() if "." in key},
        "searched": candidates.searched,
        "chosen": method.final.choice,
        "suggested": candidates.choices[method.suggested],
        "unconverged_networks": method.unconverged_networks,
        "unconverged_fits": method.unconverged_fits,
        "empty_folds": sum(not len(fold.columns) for fold in contributions),
        "seconds": round(method.seconds, 2),
    }
    if specification.denoising:
        summary["denoising"] = specification.denoising
    feature_stability = stability(contributions)
    if feature_stability is not None:
        summary["feature_stability"] = feature_stability
    return summary
