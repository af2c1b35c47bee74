"""The metrics of one set of predictions, in many bootstrap draws of its participants at once.

`draws` is participants x draws: a column of ones gives the metric itself, and a column of bootstrap
counts gives a resample's. A metric that a draw leaves undefined is NaN.

Each metric is computed on the pooled held-out predictions of one repeat, then averaged over the
repeats in which it is defined. With two classes, a score above 0 predicts the positive class; with
more, the highest score wins. A tie goes to the earlier class.

- `accuracy`: the share predicted correctly.
- `balanced_accuracy`: the mean of the classes' sensitivities.
- `auc`: the chance that a positive sample outscores a negative one. A tie counts half.
- `sensitivity`: TP / (TP + FN). `specificity`: TN / (TN + FP). `youden`: their sum less 1.
- `precision`: TP / (TP + FP), or 0 if the class is never predicted.
- `f1`: 2 TP / (2 TP + FP + FN).
- `brier`: the mean squared error of the probability; with over two classes, summed over them.
- `within_site_auc`: the unweighted mean of the sites' AUCs. It needs two sites or more.
- `r2`: 1 - mean squared error / variance of the target.
- `mae`: the mean absolute error, in the target's units.
- `r`: Pearson's correlation of prediction and target; n/a if either is constant.

With over two classes, `auc` to `f1` are macro averages: each class is taken against the rest, and
the classes weigh equally. A site with only one class has no AUC, and its balanced accuracy is that
class's sensitivity.

Every metric of classes counts a sample by its `weight`. Where some sites lack a class, `auc` and
`balanced_accuracy` are computed within each `stratum`, and the strata are averaged by their weight.
A guess among a stratum's classes is then credited with chance, 1 / the number of all classes.

`r2` and `r` measure each prediction from its `baseline`, and take any confounds out of both the
target and the prediction. So `r` is a partial correlation, and `r2` the share of the variance that
the confounds leave. `mae` uses the predictions as they are.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from bids_app.evaluation.statistics.predictions import Predictions
from bids_app.parallel.jit import kernel
from bids_app.records.arrays import Floats, Indices
from bids_app.scoring.auc import resampled_auc
from bids_app.scoring.bootstrap import mean_over_repeats
from bids_app.scoring.ratios import mean_where_defined, ratio

RATES = ("sensitivity", "specificity", "precision", "f1", "youden")
PER_CLASS = (*RATES, "auc")
CLASSIFICATION = ("accuracy", "balanced_accuracy", "auc", *RATES, "brier")
REGRESSION = ("mae", "r2", "r")

Values = dict[str, Floats]  # by metric: its value in each column of the draws
Measure = Callable[[Predictions, Floats], Values]


def averaged(measure: Measure, repeats: Sequence[Predictions], draws: Floats) -> Values:
    """Each metric's mean over the repeats in which it is defined."""
    by_repeat = [measure(repeat, draws) for repeat in repeats]
    units = [repeat.unit for repeat in repeats]
    return {
        metric: mean_over_repeats([values[metric] for values in by_repeat], units)
        for metric in by_repeat[0]
    }


def overall(predictions: Predictions, draws: Floats) -> Values:
    """The metrics of `CLASSIFICATION` or of `REGRESSION`."""
    if not predictions.n_classes:
        return _regression(predictions, draws)
    counts = confusion(predictions, draws)
    rates = _class_rates(counts)
    if predictions.is_stratified:
        balanced_accuracy = _within_strata(_balanced_credit, predictions, draws)
    else:
        balanced_accuracy = rates["sensitivity"][predictions.present_classes].mean(axis=0)
    return {
        "accuracy": ratio(np.trace(counts), counts.sum(axis=(0, 1))),
        "balanced_accuracy": balanced_accuracy,
        "auc": _within_strata(_macro_auc, predictions, draws),
        "brier": _brier(predictions, draws),
        **{name: rates[name][predictions.averaged_classes].mean(axis=0) for name in RATES},
    }


def per_class(predictions: Predictions, draws: Floats) -> Values:
    """The metrics of `PER_CLASS`, classes x draws, with each class taken against the others."""
    areas = [
        _within_strata(partial(_class_auc, index), predictions, draws)
        for index in range(predictions.n_classes)
    ]
    return {**_class_rates(confusion(predictions, draws)), "auc": np.array(areas)}


def within_site_auc(predictions: Predictions, draws: Floats) -> Floats:
    """The mean AUC of the sites that have one. NaN unless there are several sites."""
    areas = np.array([_macro_auc(site, draws) for site in predictions.by_site().values()])
    if len(areas) < 2:
        return np.full(draws.shape[1], np.nan)
    return ratio(np.nansum(areas, axis=0), np.isfinite(areas).sum(axis=0))


def confusion(predictions: Predictions, draws: Floats) -> Floats:
    """Weighted counts of samples: true class x predicted class x draws."""
    n_classes = predictions.n_classes
    cells = predictions.truth * n_classes + predictions.predicted
    counts = np.zeros((n_classes**2, draws.shape[1]))
    _count_cells(draws, predictions.unit, cells, predictions.weight, counts)
    return counts.reshape(n_classes, n_classes, -1)


def _within_strata(
    metric: Callable[[Predictions, Floats], Floats], predictions: Predictions, draws: Floats
) -> Floats:
    """A metric's mean over the strata in which it is defined, by their weight in each draw."""
    strata = predictions.by_stratum()
    if len(strata) == 1:
        return metric(predictions, draws)
    values = [metric(stratum, draws) for stratum in strata]
    weights = [_class_sums(stratum.weight, stratum, draws).sum(axis=0) for stratum in strata]
    return mean_where_defined(np.array(values), np.array(weights))


def _balanced_credit(stratum: Predictions, draws: Floats) -> Floats:
    earned = _class_sums(stratum.weight * stratum.credit, stratum, draws)
    by_class = ratio(earned, _class_sums(stratum.weight, stratum, draws))
    return np.asarray(by_class[stratum.present_classes].mean(axis=0))


def _class_sums(values: Floats, predictions: Predictions, draws: Floats) -> Floats:
    """The sum of the samples' values: true class x draws."""
    sums = np.zeros((predictions.n_classes, draws.shape[1]))
    _count_cells(draws, predictions.unit, predictions.truth, values, sums)
    return sums


def _class_rates(counts: Floats) -> Values:
    """The metrics of `RATES`, classes x draws, from the confusion matrix."""
    true_positives = counts.diagonal().T
    positives = counts.sum(axis=1)
    negatives = positives.sum(axis=0) - positives
    predicted_positives = counts.sum(axis=0)
    false_positives = predicted_positives - true_positives
    sensitivity = ratio(true_positives, positives)
    specificity = ratio(negatives - false_positives, negatives)
    # A class that is never predicted has precision 0, as in scikit-learn.
    precision = true_positives / np.where(predicted_positives > 0, predicted_positives, 1)
    f1 = ratio(2 * true_positives, positives + predicted_positives)
    return {
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": np.where(positives > 0, precision, np.nan),
        "f1": np.where(positives > 0, f1, np.nan),
        "youden": sensitivity + specificity - 1,
    }


def _class_auc(index: int, predictions: Predictions, draws: Floats) -> Floats:
    positive = predictions.truth == index
    scores = predictions.scores[:, index]
    return resampled_auc(positive, scores, predictions.unit, draws, predictions.weight)


def _macro_auc(predictions: Predictions, draws: Floats) -> Floats:
    areas = [_class_auc(index, predictions, draws) for index in predictions.averaged_classes]
    return np.asarray(np.mean(areas, axis=0))


def _brier(predictions: Predictions, draws: Floats) -> Floats:
    one_hot = np.eye(predictions.n_classes)[predictions.truth]
    squares = np.square(predictions.probabilities - one_hot)
    errors = squares[:, 1] if predictions.n_classes == 2 else squares.sum(axis=1)
    return np.asarray(_means([errors], predictions, draws)[0])


def _regression(predictions: Predictions, draws: Floats) -> Values:
    errors = predictions.truth - predictions.predicted
    target, prediction = predictions.residuals.T
    # Subtracting the first value makes a constant exactly 0, and keeps the digits of large values.
    x = target - target[0]
    y = prediction - prediction[0]
    raw = predictions.truth - predictions.truth[0]
    terms = [np.abs(errors), (target - prediction) ** 2, x, y, x * x, y * y, x * y, raw, raw * raw]
    means = _means(terms, predictions, draws)
    mae, mse, mean_x, mean_y, mean_xx, mean_yy, mean_xy, mean_raw, mean_raw_square = means
    # A constant target has no variance to explain, even if its baseline varies.
    is_constant = np.isnan(_variance(mean_raw, mean_raw_square))
    variance_x = np.where(is_constant, np.nan, _variance(mean_x, mean_xx))
    variance_y = _variance(mean_y, mean_yy)
    # The square of the mean error is larger in a draw than in the data, even for a perfect offset.
    # That would hold a weak model's whole interval below 0, so only its linear change is kept.
    mean_error = mean_x - mean_y
    mse = mse - np.square(mean_error - mean_error[0])
    r = (mean_xy - mean_x * mean_y) / np.sqrt(variance_x * variance_y)
    return {"mae": mae, "r2": 1 - mse / variance_x, "r": np.clip(r, -1, 1)}


def _means(terms: Sequence[Floats], predictions: Predictions, draws: Floats) -> Floats:
    """The weighted mean of each term over the samples in each draw: terms x draws."""
    weighted = [predictions.weight, *(predictions.weight * term for term in terms)]
    unit_sums = [np.bincount(predictions.unit, term, minlength=len(draws)) for term in weighted]
    sums = np.array(unit_sums) @ draws
    return ratio(sums[1:], sums[0])


def _variance(mean: Floats, mean_square: Floats) -> Floats:
    """NaN where it is no more than rounding error."""
    variance = mean_square - mean**2
    return np.where(variance > 1e-12 * mean_square, variance, np.nan)


@kernel
def _count_cells(
    draws: Floats, units: Indices, cells: Indices, weights: Floats, counts: Floats
) -> None:
    """Add each sample's weight to its row of `counts`, as often as its unit was drawn."""
    for sample in range(len(units)):
        count = counts[cells[sample]]
        times_drawn = draws[units[sample]]
        weight = weights[sample]
        for draw in range(len(times_drawn)):
            count[draw] += weight * times_drawn[draw]
