"""The tables that say how well each method predicted: metrics, classes, sites, confusion, ROC.

A metric is computed on one repeat's pooled predictions, then averaged over the repeats in which it
is defined. `n` counts each sample once, however many repeats tested it. The counts in the confusion
and calibration tables are means over the repeats, and are weighted as the metrics are.

The `pooled_` metrics ignore weights, strata, confounds and the baseline. `n_effective` is Kish's
effective sample size, summed over the classes. `sd_over_repeats` is the standard deviation of the
headline score from one repeat to the next.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from bids_app.evaluation.statistics import heterogeneity, measures
from bids_app.evaluation.statistics.bootstrap import LOO_WIDENING, unseen_share
from bids_app.evaluation.statistics.calibration import Estimate, Reliability
from bids_app.evaluation.statistics.measures import Values
from bids_app.evaluation.statistics.predictions import (
    Predictions,
    distinct_samples,
    split,
)
from bids_app.records.arrays import AnyArray, Floats
from bids_app.scoring.bootstrap import WIDENING, interval, resample, units_of
from bids_app.scoring.headline import balanced_accuracy, r2
from bids_app.scoring.ratios import effective_size
from bids_app.scoring.roc import mean_roc_curve, roc_curve

Row = tuple[object, ...]

MATCHING_COLUMNS = ["weight", "stratum", "baseline"]
RANGES = {"youden": (-1, 1), "r": (-1, 1), "r2": (-np.inf, 1), "mae": (0, np.inf)}  # else 0 to 1


def metric_tables(
    predictions: pd.DataFrame,
    classes: Sequence[str] | None,
    seed: int,
    prevalence: float | None = None,
    *,
    one_model: bool = False,
    confounds: Floats | None = None,
) -> dict[str, pd.DataFrame]:
    """The tables of `Results`. `classes` has the positive one last, and is None in regression.

    With `one_model`, as on a test set, only the people tested vary, so no interval is widened.
    In regression, `confounds` (the cohort's samples x columns) are taken out of R2 and r.
    """
    site_metrics = metric_names(classes)
    main_metrics = site_metrics if classes is None else (*site_metrics, "within_site_auc")
    pooled_metrics = ("r2", "r") if classes is None else ("balanced_accuracy", "auc")
    columns = _table_columns(main_metrics, pooled_metrics, site_metrics)
    if classes is not None:
        columns["metrics"] += with_bounds(["overconfidence"])
    draws = resample(units_of(predictions).max() + 1, seed)
    observed = draws[:, :1].copy()
    unmatched = {}
    if confounds is not None or predictions.columns.isin(MATCHING_COLUMNS).any():
        unmatched = split(predictions.drop(columns=MATCHING_COLUMNS, errors="ignore"), classes)
    rows: dict[str, list[Row]] = {table: [] for table in columns}
    for method, repeat_by_number in split(predictions, classes, confounds).items():
        repeats = list(repeat_by_number.values())
        widening = interval_widening(repeats, one_model)
        tested = distinct_samples(repeats)
        values = measures.averaged(_main_metrics, repeats, draws)
        main = _metric_cells(values, main_metrics, tested, widening)
        if unmatched:
            pooled = _scored(list(unmatched[method].values()), pooled_metrics, draws, widening)
        else:
            pooled = _metric_cells(values, pooled_metrics, tested, widening)
        overconfidence = Estimate()
        method_rows = {"sites": _site_rows(repeats, site_metrics, draws, widening)}
        if classes is not None:
            reliability = Reliability.of(repeats, prevalence, widening)
            overconfidence = reliability.overconfidence()
            method_rows["classes"] = list(_class_rows(repeats, classes, observed, reliability))
            method_rows["confusion"] = list(_confusion_rows(repeats, classes, observed))
            method_rows["calibration"] = list(reliability.bins(classes))
            method_rows["roc"] = list(_roc_rows(repeat_by_number, classes))
        row = (len(tested.sample), *main, *pooled, _n_effective(tested), _sd_over_repeats(repeats))
        method_rows["metrics"] = [row if classes is None else (*row, *overconfidence)]
        for table, new_rows in method_rows.items():
            rows[table] += [(method, *row) for row in new_rows]
    return {name: pd.DataFrame(rows[name], columns=["method", *columns[name]]) for name in columns}


def metric_names(classes: Sequence[str] | None) -> Sequence[str]:
    return measures.REGRESSION if classes is None else measures.CLASSIFICATION


def with_bounds(metrics: Sequence[str]) -> list[str]:
    return [metric + suffix for metric in metrics for suffix in ("", "_low", "_high")]


def level_rows(
    repeats: list[Predictions],
    levels: Sequence[AnyArray],
    metrics: Sequence[str],
    draws: Floats,
    widening: float,
) -> Iterator[Row]:
    """For each level of a column: the level, its `n`, and its metrics with their bounds.

    `levels` has, for each repeat, the level of each of its samples. The level "" gets no row.
    """
    for level in np.unique(np.concatenate(levels)).tolist():
        if not level:
            continue
        subsets = [
            repeat[repeat_levels == level]
            for repeat, repeat_levels in zip(repeats, levels, strict=True)
            if level in repeat_levels
        ]
        tested = distinct_samples(subsets)
        # Keeping only this level's rows of the draws makes the products with them much smaller.
        units = np.unique(tested.unit)
        subsets = [replace(subset, unit=units.searchsorted(subset.unit)) for subset in subsets]
        values = measures.averaged(measures.overall, subsets, draws[units])
        yield level, len(tested.sample), *_metric_cells(values, metrics, tested, widening)


def _site_rows(
    repeats: list[Predictions], metrics: Sequence[str], draws: Floats, widening: float
) -> list[Row]:
    sites = [repeat.site for repeat in repeats]
    tests = heterogeneity.level_tests(repeats, sites)
    rows = level_rows(repeats, sites, metrics, draws, widening)
    return [(*row, *tests[str(row[0])]) for row in rows]


def _table_columns(
    main_metrics: Sequence[str], pooled_metrics: Sequence[str], site_metrics: Sequence[str]
) -> dict[str, list[str]]:
    """The columns that follow `method`, by table."""
    shares = ["probability", "observed", *with_bounds(["observed_reweighted"])]
    pooled = [f"pooled_{metric}" for metric in pooled_metrics]
    return {
        "metrics": ["n", *with_bounds([*main_metrics, *pooled]), "n_effective", "sd_over_repeats"],
        "classes": ["class", "n", *measures.PER_CLASS, *with_bounds(["probability_bias"])],
        "sites": ["site", "n", *with_bounds(site_metrics), *heterogeneity.COLUMNS],
        "confusion": ["true", "predicted", "count"],
        "calibration": ["class", "bin_low", "bin_high", "n", *shares],
        "roc": ["class", "repeat", "false_positive_rate", "true_positive_rate"],
    }


def interval_widening(repeats: Collection[Predictions], one_model: bool) -> float:
    """Judged from the folds, whatever `--cv` says: ten folds of ten families leave one out."""
    if one_model:
        return 1
    leaves_one_out = all(repeat.n_folds == repeat.n_units for repeat in repeats)
    return LOO_WIDENING if leaves_one_out else WIDENING


def _main_metrics(predictions: Predictions, draws: Floats) -> Values:
    values = measures.overall(predictions, draws)
    if predictions.n_classes:
        values["within_site_auc"] = measures.within_site_auc(predictions, draws)
    return values


def _scored(
    repeats: list[Predictions], metrics: Sequence[str], draws: Floats, widening: float
) -> list[float]:
    values = measures.averaged(measures.overall, repeats, draws)
    return _metric_cells(values, metrics, distinct_samples(repeats), widening)


def _n_effective(tested: Predictions) -> float:
    if not tested.n_classes:
        return float(len(tested.sample))
    return sum(effective_size(tested.weight[tested.truth == k]) for k in range(tested.n_classes))


def _sd_over_repeats(repeats: list[Predictions]) -> float:
    scores = np.array([_headline(repeat) for repeat in repeats])
    scores = scores[np.isfinite(scores)]
    return float(scores.std(ddof=1)) if len(scores) > 1 else np.nan


def _headline(repeat: Predictions) -> float:
    if not repeat.n_classes:
        return r2(*repeat.residuals.T)
    strata = repeat.stratum if repeat.is_stratified else None
    return balanced_accuracy(
        repeat.truth, repeat.predicted, repeat.n_classes, repeat.weight, strata
    )


def _metric_cells(
    values: Values, metrics: Sequence[str], tested: Predictions, widening: float
) -> list[float]:
    """Each metric's estimate and bounds. `tested` holds each sample once."""
    cells: list[float] = []
    for metric in metrics:
        estimate = float(values[metric][0])
        lowest, highest = _range(metric, tested.n_classes)
        # Sums of weights are rounded, so a perfect score can miss its end of the range by a hair.
        if (tested.weight != 1).any() and round(estimate, 12) in (lowest, highest):
            estimate = float(round(estimate))
        if tested.n_classes and estimate in (lowest, highest):
            # No draw can show an error where none was made, so the score would look certain.
            margin = (highest - lowest) * unseen_share(_units_behind(metric, tested))
            bounds = np.array([estimate - margin, estimate + margin])
        elif metric in ("r2", "r"):
            bounds = np.array(interval(values[metric], widening * tested.confound_widening))
        else:
            bounds = np.array(interval(values[metric], widening))
        if metric == "balanced_accuracy" and np.isclose(*bounds):
            # One class was always right and another never, and no draw can show otherwise.
            margin = unseen_share(_units_behind(metric, tested)) / tested.n_classes
            bounds = np.array([estimate - margin, estimate + margin])
        # Within strata, a balanced accuracy far under chance can be negative.
        cells += [estimate, *bounds.clip(min(lowest, estimate), highest)]
    return cells


def _range(metric: str, n_classes: int) -> tuple[float, float]:
    if metric == "brier" and n_classes > 2:
        return 0, 2
    return RANGES.get(metric, (0, 1))


def _units_behind(metric: str, tested: Predictions) -> float:
    """The effective units behind a metric: all, those of its own class, or the smallest class's."""
    if metric == "accuracy":
        return tested.n_effective_units
    class_sizes = [tested[tested.truth == k].n_effective_units for k in range(tested.n_classes)]
    if tested.n_classes == 2 and metric == "specificity":
        return class_sizes[0]
    if tested.n_classes == 2 and metric == "sensitivity":
        return class_sizes[1]
    return min(size for size in class_sizes if size)


def _class_rows(
    repeats: list[Predictions], classes: Sequence[str], observed: Floats, reliability: Reliability
) -> Iterator[Row]:
    values = measures.averaged(measures.per_class, repeats, observed)
    truth = distinct_samples(repeats).truth
    for index, name in enumerate(classes):
        n_samples = np.count_nonzero(truth == index)
        rates = [values[metric][index, 0] for metric in measures.PER_CLASS]
        yield name, n_samples, *rates, *reliability.bias(index)


def _confusion_rows(
    repeats: list[Predictions], classes: Sequence[str], observed: Floats
) -> Iterator[Row]:
    counts = np.mean([measures.confusion(repeat, observed) for repeat in repeats], axis=0)
    for (true, predicted), count in zip(product(classes, classes), counts.ravel(), strict=True):
        yield true, predicted, count


def _roc_rows(repeats: dict[int, Predictions], classes: Sequence[str]) -> Iterator[Row]:
    for number, repeat in repeats.items():
        strata = [stratum for stratum in repeat.by_stratum() if stratum.weight.any()]
        strata = [stratum for stratum in strata if len(stratum.present_classes) > 1]
        for index in repeat.averaged_classes:
            with_class = [stratum for stratum in strata if index in stratum.present_classes]
            if not with_class:
                continue
            curves = [roc_curve(s.truth == index, s.scores[:, index], s.weight) for s in with_class]
            rates = mean_roc_curve(curves, [stratum.weight.sum() for stratum in with_class])
            for point in np.column_stack(rates).tolist():
                yield classes[index], number, *point
