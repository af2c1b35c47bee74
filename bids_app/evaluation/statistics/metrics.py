"""The tables that say how well each method predicted: metrics, classes, sites, confusion, ROC.

Every figure is computed on one repeat's pooled predictions, then averaged over the repeats.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from bids_app.evaluation.statistics import measures
from bids_app.evaluation.statistics.bootstrap import (
    LOO_WIDENING,
    WIDENING,
    interval,
    resample,
    unseen_share,
)
from bids_app.evaluation.statistics.measures import Predictions, Values
from bids_app.records.arrays import AnyArray, Floats, Mask

Row = tuple[object, ...]
Measure = Callable[[Predictions, Floats], Values]

BINS = 10  # of probability, in the calibration table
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
    plain = metric_names(classes)
    names = plain if classes is None else (*plain, "within_site_auc")
    columns = {
        "metrics": ["n", *with_bounds(names)],
        "classes": ["class", "n", *measures.PER_CLASS],
        "sites": ["site", "n", *with_bounds(plain)],
        "confusion": ["true", "predicted", "count"],
        "calibration": [
            "class",
            "bin_low",
            "bin_high",
            "n",
            "probability",
            "observed",
            "observed_reweighted",
        ],
        "roc": ["class", "repeat", "false_positive_rate", "true_positive_rate"],
    }
    weights = resample(len(set(measures.units(predictions))), seed)
    ones = weights[:, :1].copy()
    rows: dict[str, list[Row]] = {table: [] for table in columns}
    for method, numbered in measures.split(predictions, classes).items():
        repeats = list(numbered.values())
        widening = 1 if one_model else LOO_WIDENING if _one_by_one(repeats[0]) else WIDENING
        found = {
            "metrics": iter([_metric_row(_pooled, repeats, names, weights, widening)]),
            "sites": level_rows(repeats, repeats[0].site, plain, weights, widening),
        }
        if classes is not None:
            found["classes"] = _class_rows(repeats, classes, ones)
            found["confusion"] = _confusion_rows(repeats, classes, ones)
            found["calibration"] = _calibration_rows(repeats, classes, prevalence)
            found["roc"] = _roc_rows(numbered, classes)
        for table, new in found.items():
            rows[table] += [(method, *row) for row in new]
    return {name: pd.DataFrame(rows[name], columns=["method", *columns[name]]) for name in columns}


def metric_names(classes: Sequence[str] | None) -> Sequence[str]:
    return measures.REGRESSION if classes is None else measures.CLASSIFICATION


def with_bounds(names: Sequence[str]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def level_rows(
    repeats: list[Predictions],
    levels: AnyArray,
    names: Sequence[str],
    weights: Floats,
    widening: float,
) -> Iterator[Row]:
    """The metrics within each level of a column. Samples whose level is "" are in none."""
    for level in filter(None, np.unique(levels).tolist()):
        inside = levels == level
        people, person = np.unique(repeats[0].person[inside], return_inverse=True)
        own = [replace(repeat[inside], person=person) for repeat in repeats]
        yield level, *_metric_row(measures.overall, own, names, weights[people], widening)


def _one_by_one(found: Predictions) -> bool:
    """Whether these come from leave-one-out. A baseline's never do, whatever `--cv` says."""
    return len(np.unique(found.fold)) == len(np.unique(found.person))


def _mean(measure: Measure, repeats: list[Predictions], weights: Floats) -> Values:
    each = [measure(repeat, weights) for repeat in repeats]
    return {name: np.mean([values[name] for values in each], axis=0) for name in each[0]}


def _pooled(found: Predictions, weights: Floats) -> Values:
    values = measures.overall(found, weights)
    if found.n_classes:
        values["within_site_auc"] = measures.within_site_auc(found, weights)
    return values


def _metric_row(
    measure: Measure,
    repeats: list[Predictions],
    names: Sequence[str],
    weights: Floats,
    widening: float,
) -> Row:
    values, first = _mean(measure, repeats, weights), repeats[0]
    cells: list[float] = []
    for name in names:
        estimate, (low, high) = float(values[name][0]), interval(values[name], widening)
        least, most = RANGES.get(name, (0, 2 if name == "brier" and first.n_classes > 2 else 1))
        # No resample can show an error where none was made, so a perfect score would look certain.
        if first.n_classes and estimate in (least, most):
            doubt = (most - least) * unseen_share(_people_behind(name, first))
            low, high = estimate - doubt, estimate + doubt
        cells += [estimate, *np.clip([low, high], least, most)]
    return len(first.truth), *cells


def _people_behind(metric: str, found: Predictions) -> int:
    """How many people a metric rests on: everyone, its own class, or else the smallest class."""
    if metric == "accuracy":
        return len(np.unique(found.person))
    sizes = [len(np.unique(found.person[found.truth == k])) for k in range(found.n_classes)]
    if found.n_classes == 2 and metric in ("specificity", "sensitivity"):
        return sizes[metric == "sensitivity"]
    return min(size for size in sizes if size)


def _class_rows(repeats: list[Predictions], classes: Sequence[str], ones: Floats) -> Iterator[Row]:
    values = _mean(measures.per_class, repeats, ones)
    for index, name in enumerate(classes):
        size = np.count_nonzero(repeats[0].truth == index)
        yield name, size, *(values[metric][index, 0] for metric in measures.PER_CLASS)


def _confusion_rows(
    repeats: list[Predictions], classes: Sequence[str], ones: Floats
) -> Iterator[Row]:
    counts = np.mean([measures.confusion(repeat, ones) for repeat in repeats], axis=0)
    for pair, count in zip(product(classes, classes), counts.ravel(), strict=True):
        yield *pair, count


def _calibration_rows(
    repeats: list[Predictions], classes: Sequence[str], prevalence: float | None
) -> Iterator[Row]:
    truth = np.concatenate([repeat.truth for repeat in repeats])
    chances = np.concatenate([repeat.probabilities for repeat in repeats])
    assumed = np.array([1 - prevalence, prevalence] if prevalence else np.ones(len(classes)))
    weights = assumed[truth] / np.bincount(truth)[truth]
    for index in () if np.isnan(chances).any() else repeats[0].judged:
        bins = np.minimum(chances[:, index] * BINS, BINS - 1).astype(int)
        for number in np.unique(bins):
            inside = bins == number
            hits, edges = truth[inside] == index, (number / BINS, (number + 1) / BINS)
            shares = (
                chances[inside, index].mean(),
                hits.mean(),
                np.average(hits, None, weights[inside]),
            )
            yield classes[index], *edges, len(hits) / len(repeats), *shares


def _roc_rows(repeats: dict[int, Predictions], classes: Sequence[str]) -> Iterator[Row]:
    for number, found in repeats.items():
        for index in found.judged if np.ptp(found.truth) else ():
            for point in _corners(found.truth == index, found.scores[:, index]).tolist():
                yield classes[index], number, *point


def _corners(positive: Mask, score: Floats) -> Floats:
    """The points (false, true positive rate) at which the ROC curve starts, turns and ends."""
    _, level = np.unique(-score, return_inverse=True)
    steps = np.bincount(2 * level + positive, minlength=2 * level.max() + 2).reshape(-1, 2)
    turns = steps[:-1, 0] * steps[1:, 1] != steps[:-1, 1] * steps[1:, 0]
    points = steps.cumsum(axis=0)[np.append(turns, True)]
    return np.asarray(np.vstack([(0, 0), points]) / points[-1])
