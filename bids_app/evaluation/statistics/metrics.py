"""The tables that say how well each method predicted: metrics, classes, sites, confusion, ROC.

A metric is computed on one repeat's pooled predictions, then averaged over the repeats in which it
is defined. `n` counts each sample once, however many repeats tested it. The counts in the confusion
and calibration tables are means over the repeats.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from bids_app.evaluation.statistics import measures
from bids_app.evaluation.statistics.bootstrap import LOO_WIDENING, unseen_share
from bids_app.evaluation.statistics.measures import Values
from bids_app.evaluation.statistics.predictions import (
    Predictions,
    concatenate,
    distinct_samples,
    split,
)
from bids_app.records.arrays import AnyArray, Floats
from bids_app.scoring.bootstrap import WIDENING, interval, resample, units_of
from bids_app.scoring.roc import roc_curve

Row = tuple[object, ...]

CALIBRATION_BINS = 10
RANGES = {"youden": (-1, 1), "r": (-1, 1), "r2": (-np.inf, 1), "mae": (0, np.inf)}  # else 0 to 1


def metric_tables(
    predictions: pd.DataFrame,
    classes: Sequence[str] | None,
    seed: int,
    prevalence: float | None = None,
    *,
    one_model: bool = False,
) -> dict[str, pd.DataFrame]:
    """The tables of `Results`. `classes` has the positive one last, and is None in regression.

    With `one_model`, as on a test set, only the people tested vary, so no interval is widened.
    """
    site_metrics = metric_names(classes)
    pooled_metrics = site_metrics if classes is None else (*site_metrics, "within_site_auc")
    columns = _table_columns(pooled_metrics, site_metrics)
    draws = resample(units_of(predictions).max() + 1, seed)
    observed = draws[:, :1].copy()
    rows: dict[str, list[Row]] = {table: [] for table in columns}
    for method, repeat_by_number in split(predictions, classes).items():
        repeats = list(repeat_by_number.values())
        widening = 1 if one_model else _widening(repeats)
        values = measures.averaged(_pooled_metrics, repeats, draws)
        sites = [repeat.site for repeat in repeats]
        method_rows = {
            "metrics": [_metric_row(values, pooled_metrics, distinct_samples(repeats), widening)],
            "sites": list(level_rows(repeats, sites, site_metrics, draws, widening)),
        }
        if classes is not None:
            method_rows["classes"] = list(_class_rows(repeats, classes, observed))
            method_rows["confusion"] = list(_confusion_rows(repeats, classes, observed))
            method_rows["calibration"] = list(_calibration_rows(repeats, classes, prevalence))
            method_rows["roc"] = list(_roc_rows(repeat_by_number, classes))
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
        yield level, *_metric_row(values, metrics, tested, widening)


def _table_columns(
    pooled_metrics: Sequence[str], site_metrics: Sequence[str]
) -> dict[str, list[str]]:
    """The columns that follow `method`, by table."""
    shares = ["probability", "observed", "observed_reweighted"]
    return {
        "metrics": ["n", *with_bounds(pooled_metrics)],
        "classes": ["class", "n", *measures.PER_CLASS],
        "sites": ["site", "n", *with_bounds(site_metrics)],
        "confusion": ["true", "predicted", "count"],
        "calibration": ["class", "bin_low", "bin_high", "n", *shares],
        "roc": ["class", "repeat", "false_positive_rate", "true_positive_rate"],
    }


def _widening(repeats: list[Predictions]) -> float:
    """Judged from the folds, because a baseline never uses leave-one-out, whatever `--cv` says."""
    leaves_one_out = all(repeat.n_folds == repeat.n_units for repeat in repeats)
    return LOO_WIDENING if leaves_one_out else WIDENING


def _pooled_metrics(predictions: Predictions, draws: Floats) -> Values:
    values = measures.overall(predictions, draws)
    if predictions.n_classes:
        values["within_site_auc"] = measures.within_site_auc(predictions, draws)
    return values


def _metric_row(
    values: Values, metrics: Sequence[str], tested: Predictions, widening: float
) -> Row:
    """`n`, then each metric's estimate and bounds. `tested` holds each sample once."""
    cells: list[float] = []
    for metric in metrics:
        estimate = float(values[metric][0])
        lowest, highest = _range(metric, tested.n_classes)
        if tested.n_classes and estimate in (lowest, highest):
            # No draw can show an error where none was made, so the score would look certain.
            margin = (highest - lowest) * unseen_share(_units_behind(metric, tested))
            bounds = np.array([estimate - margin, estimate + margin])
        else:
            bounds = np.array(interval(values[metric], widening))
        cells += [estimate, *bounds.clip(lowest, highest)]
    return len(tested.sample), *cells


def _range(metric: str, n_classes: int) -> tuple[float, float]:
    if metric == "brier" and n_classes > 2:
        return 0, 2
    return RANGES.get(metric, (0, 1))


def _units_behind(metric: str, tested: Predictions) -> int:
    """How many units a metric rests on: all, those of its own class, or the smallest class's."""
    if metric == "accuracy":
        return tested.n_units
    class_sizes = [tested[tested.truth == index].n_units for index in range(tested.n_classes)]
    if tested.n_classes == 2 and metric == "specificity":
        return class_sizes[0]
    if tested.n_classes == 2 and metric == "sensitivity":
        return class_sizes[1]
    return min(size for size in class_sizes if size)


def _class_rows(
    repeats: list[Predictions], classes: Sequence[str], observed: Floats
) -> Iterator[Row]:
    values = measures.averaged(measures.per_class, repeats, observed)
    truth = distinct_samples(repeats).truth
    for index, name in enumerate(classes):
        n_samples = np.count_nonzero(truth == index)
        yield name, n_samples, *(values[metric][index, 0] for metric in measures.PER_CLASS)


def _confusion_rows(
    repeats: list[Predictions], classes: Sequence[str], observed: Floats
) -> Iterator[Row]:
    counts = np.mean([measures.confusion(repeat, observed) for repeat in repeats], axis=0)
    for (true, predicted), count in zip(product(classes, classes), counts.ravel(), strict=True):
        yield true, predicted, count


def _calibration_rows(
    repeats: list[Predictions], classes: Sequence[str], prevalence: float | None
) -> Iterator[Row]:
    pooled = concatenate(repeats)
    if np.isnan(pooled.probabilities).any():
        return
    # These weights make the classes as common as the probabilities assume that they are.
    priors = np.array([1 - prevalence, prevalence] if prevalence else np.ones(len(classes)))
    weights = priors[pooled.truth] / np.bincount(pooled.truth)[pooled.truth]
    for index in pooled.averaged_classes:
        probabilities = pooled.probabilities[:, index]
        bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        for number in np.unique(bins):
            in_bin = bins == number
            in_class = pooled.truth[in_bin] == index
            yield (
                classes[index],
                number / CALIBRATION_BINS,
                (number + 1) / CALIBRATION_BINS,
                len(in_class) / len(repeats),
                probabilities[in_bin].mean(),
                in_class.mean(),
                np.average(in_class, weights=weights[in_bin]),
            )


def _roc_rows(repeats: dict[int, Predictions], classes: Sequence[str]) -> Iterator[Row]:
    for number, repeat in repeats.items():
        if len(np.unique(repeat.truth)) < 2:
            continue
        for index in repeat.averaged_classes:
            rates = roc_curve(repeat.truth == index, repeat.scores[:, index])
            for point in np.column_stack(rates).tolist():
                yield classes[index], number, *point
