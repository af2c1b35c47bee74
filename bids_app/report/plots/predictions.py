"""How one method's predictions compare with the truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bids_app.records.arrays import Floats, Indices, Mask
from bids_app.report.plots import style
from bids_app.report.plots.basic import heat_map, scatter
from bids_app.report.plots.style import BLUE, GREY, PALE, RED, Key, styled
from bids_app.report.words import METRICS, class_name, percent, plain
from bids_app.scoring import bootstrap
from bids_app.scoring.ratios import mean_where_defined
from bids_app.scoring.roc import resampled_roc_curve, roc_curve

# A band that is only looked at needs less precision than the metrics' intervals.
_BAND_DRAWS = 400
_MOST_BAND_REPEATS = 10
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)


class _MeanRoc(NamedTuple):
    """True positive rates at `_FALSE_POSITIVE_RATES`, and the area under them."""

    curve: Floats
    low: Floats
    high: Floats
    auc: float


class _Stratum(NamedTuple):
    """The scans of one repeat that are ranked together."""

    positive: Mask
    scores: Floats
    units: Indices
    weights: Floats


@styled
def plot_roc(
    predictions: pd.DataFrame,
    classes: Sequence[str],
    method: str | None = None,
    *,
    widening: float = bootstrap.WIDENING,
) -> Figure:
    """Mean ROC curve over the repeats, with a pointwise 95% band from resampling participants.

    Parameters
    ----------
    predictions : pandas.DataFrame
        ``predictions.tsv``. As in the AUC, scans count by their ``weight``, and are ranked within
        their ``stratum``.
    classes : sequence of str
        As in ``metrics.json``: of two, the positive class comes last. Of more, each is drawn
        against the rest.
    method : str, optional
        By default, the table's first.
    widening : float
        Of the band. As for the metrics' intervals, the default allows for variation between
        training sets. Give 1 for a model that was trained once.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> predictions = pd.DataFrame(
    ...     {"participant_id": range(4), "true": list("aabb"), "score": [0, 2, 1, 3]}
    ... )
    >>> plot_roc(predictions, ["a", "b"]).legends[0].get_texts()[0].get_text()
    'b: AUC 0.750'
    """
    rows, title = style.one_method(predictions, method)
    defaults = {"repeat": 0, "stratum": 0, "weight": 1.0}
    scans = pd.DataFrame(
        {name: rows.get(name, value) for name, value in defaults.items()}, rows.index
    )
    scans["unit"] = bootstrap.units_of(rows)
    true = rows["true"].map(plain).to_numpy()
    shown_classes = classes[-1:] if len(classes) == 2 else classes
    curves = []
    keys: list[Key] = []
    for index, name in enumerate(map(plain, shown_classes)):
        scores = rows["score" if len(classes) == 2 else f"score_{name}"].to_numpy(float)
        roc = _mean_roc(scans.assign(positive=true == name, score=scores), widening)
        if roc is not None:
            colour = style.colour(index)
            curves.append((roc, colour))
            keys.append((f"{class_name(name)}: AUC {roc.auc:.3f}", style.line(colour)))
    figure, axes = style.chart(215, title, [*keys, ("Chance", style.line(GREY, dashed=True))])
    _unit_square(axes, "1 \N{MINUS SIGN} specificity (%)", "Sensitivity (%)")
    for roc, colour in curves:
        axes.fill_between(
            _FALSE_POSITIVE_RATES, roc.low, roc.high, color=colour, alpha=0.18, linewidth=0
        )
        axes.plot(np.r_[0, _FALSE_POSITIVE_RATES], np.r_[0, roc.curve], color=colour)
    return figure


def _mean_roc(scans: pd.DataFrame, widening: float) -> _MeanRoc | None:
    """The mean over the repeats that tested both positives and negatives, or None if none did."""
    repeats = [_strata(repeat) for _, repeat in scans.groupby("repeat")]
    repeats = [strata for strata in repeats if strata]
    if not repeats:
        return None
    units = [np.concatenate([stratum.units for stratum in strata]) for strata in repeats]

    def mean_curves(n_repeats: int, draws: Floats) -> Floats:
        curves = [_roc_of_repeat(strata, draws) for strata in repeats[:n_repeats]]
        return bootstrap.mean_over_repeats(curves, units[:n_repeats])

    draws = bootstrap.resample(scans["unit"].max() + 1, seed=0, n_draws=_BAND_DRAWS)
    curve = mean_curves(len(repeats), draws[:, :1])[:, 0]
    # A few repeats can stand for all only if they test the same people.
    same_people = bootstrap.same_in_every_repeat(units)
    resampled = mean_curves(_MOST_BAND_REPEATS if same_people else len(repeats), draws)
    resampled[:, 0] = curve
    low, high = np.clip(bootstrap.interval(resampled, widening), 0, 1)
    area = np.mean([_auc_of_repeat(strata) for strata in repeats])
    return _MeanRoc(curve, low, high, float(area))


def _strata(repeat: pd.DataFrame) -> list[_Stratum]:
    """Those in which both positives and negatives have weight."""
    return [
        _Stratum(*(scans[name].to_numpy() for name in ("positive", "score", "unit", "weight")))
        for _, scans in repeat[repeat["weight"] > 0].groupby("stratum")
        if scans["positive"].nunique() == 2
    ]


def _auc_of_repeat(strata: list[_Stratum]) -> float:
    """From the exact curves, since `scoring.auc` would spend half a second loading numba."""
    curves = [roc_curve(stratum.positive, stratum.scores, stratum.weights) for stratum in strata]
    areas = [np.trapezoid(true_rates, false_rates) for false_rates, true_rates in curves]
    return float(np.average(areas, weights=[stratum.weights.sum() for stratum in strata]))


def _roc_of_repeat(strata: list[_Stratum], draws: Floats) -> Floats:
    curves = np.array([_roc_on_grid(stratum, draws) for stratum in strata])
    weights = np.array([stratum.weights @ draws[stratum.units] for stratum in strata])
    return mean_where_defined(curves, weights[:, None])


def _roc_on_grid(stratum: _Stratum, draws: Floats) -> Floats:
    """True positive rates, `_FALSE_POSITIVE_RATES` x draws. NaN in a draw that lacks a class."""
    positive, scores, units, weights = stratum
    false_rates, true_rates = resampled_roc_curve(positive, scores, units, draws, weights)
    curves = np.full((len(_FALSE_POSITIVE_RATES), draws.shape[1]), np.nan)
    for draw in np.flatnonzero(np.isfinite(false_rates[-1] + true_rates[-1])):
        curves[:, draw] = np.interp(
            _FALSE_POSITIVE_RATES, false_rates[:, draw], true_rates[:, draw]
        )
    return curves


def _unit_square(axes: Axes, xlabel: str, ylabel: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.8)
    axes.set(xlabel=xlabel, ylabel=ylabel, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), box_aspect=1)
    style.as_percent(axes.xaxis)
    style.as_percent(axes.yaxis)


@styled
def plot_calibration(
    calibration: pd.DataFrame, method: str | None = None, *, observed: str = "observed_reweighted"
) -> Figure:
    """Observed proportions against predicted probabilities. A dot's area shows its count of scans.

    Bars show the 95% intervals, where the table has them.

    Parameters
    ----------
    calibration : pandas.DataFrame
        ``calibration.tsv``.
    method : str, optional
        By default, the table's first.
    observed : {"observed_reweighted", "observed"}
        The proportions at the prevalence that the probabilities assume, or in the sample itself.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> bins = pd.DataFrame({"class": "ill", "n": 20, "probability": [0.2, 0.8], "observed": 0.5})
    >>> plot_calibration(bins, observed="observed").axes[0].get_xlabel()
    'Predicted probability (%)'
    """
    rows, title = style.one_method(calibration, method)
    by_class = list(rows.groupby("class", sort=False))
    keys: list[Key] = [
        (class_name(name), style.dot(style.colour(index)))
        for index, (name, _) in enumerate(by_class)
    ]
    keys.append(("Perfect calibration", style.line(GREY, dashed=True)))
    figure, axes = style.chart(215, title, keys)
    _unit_square(axes, "Predicted probability (%)", "Observed proportion (%)")
    for index, (_, bins) in enumerate(by_class):
        if f"{observed}_low" in bins:
            ends = bins[f"{observed}_low"], bins[f"{observed}_high"]
            axes.vlines(bins["probability"], *ends, style.colour(index), linewidth=0.7, alpha=0.6)
        axes.scatter(
            bins["probability"],
            bins[observed],
            s=3 + 70 * bins["n"] / rows["n"].max(),
            color=style.colour(index),
            alpha=0.8,
            linewidths=0,
            clip_on=False,
            zorder=3,
        )
    return figure


@styled
def plot_confusion(confusion: pd.DataFrame, method: str | None = None) -> Figure:
    """Confusion matrix. Counts that are weighted, or averaged over repeats, keep a decimal.

    Parameters
    ----------
    confusion : pandas.DataFrame
        ``confusion.tsv``.
    method : str, optional
        By default, the table's first.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> confusion = pd.DataFrame(
    ...     {"true": list("aabb"), "predicted": list("abab"), "count": [93.7, 6.3, 20, 80]}
    ... )
    >>> plot_confusion(confusion).axes[0].texts[0].get_text().split()
    ['93.7', '(94%)']
    """
    rows, title = style.one_method(confusion, method)
    classes = list(rows["true"].unique())
    table = rows.pivot_table("count", "true", "predicted")
    means = table.reindex(index=classes, columns=classes).fillna(0).to_numpy(float)
    shares = means / np.maximum(means.sum(axis=1, keepdims=True), 1e-9)
    places = 0 if np.allclose(means, means.round()) else 1

    def cell_text(row: int, column: int) -> str:
        """The more classes there are, the less fits in a cell."""
        count = f"{means[row, column]:,.{places}f}"
        if 1e-9 < means[row, column] < 0.05:
            count = "<0.1"
        if len(classes) < 7:
            return f"{count}\n({percent(shares[row, column], 0)})"
        return count if len(classes) < (11 if places else 15) else ""

    figure, axes = style.chart(215, title)
    heat_map(axes, shares, classes, classes, cell_text, (0, 1))
    axes.set(xlabel="Predicted class", ylabel="True class")
    return figure


@styled
def plot_predicted(
    predictions: pd.DataFrame, method: str | None = None, target: str = "value"
) -> Figure:
    """Predicted against observed values in a regression, averaged over the repeats.

    Parameters
    ----------
    predictions : pandas.DataFrame
        ``predictions.tsv``.
    method : str, optional
        By default, the table's first.
    target : str
        What was predicted, for the axes' labels.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> predictions = pd.DataFrame({"participant_id": [1, 2], "true": [5, 9], "predicted": [6, 8]})
    >>> plot_predicted(predictions, target="age").axes[0].get_ylabel()
    'Predicted age'
    """
    rows, title = style.one_method(predictions, method)
    scan = [rows[key].map(plain) for key in ("participant_id", "session_id", "task") if key in rows]
    means = rows[["true", "predicted"]].astype(float).groupby(scan).mean()
    figure, axes = style.chart(215, title, [("Perfect prediction", style.line(GREY, dashed=True))])
    limits = np.array([means.min(axis=None), means.max(axis=None)])
    axes.plot(limits, limits, color=GREY, linestyle="--", linewidth=0.8)
    scatter(axes, means["true"].to_numpy(), means["predicted"].to_numpy(), BLUE)
    axes.set(
        xlabel=style.wrapped(f"Observed {target}", 170),
        ylabel=style.wrapped(f"Predicted {target}", 170),
        box_aspect=1,
    )
    return figure


@styled
def plot_permutations(
    permutations: pd.DataFrame, method: str | None = None, metric: str = "balanced_accuracy"
) -> Figure:
    """The permutation test's null distribution, and the observed score.

    Parameters
    ----------
    permutations : pandas.DataFrame
        ``permutations.tsv``.
    method : str, optional
        By default, the table's first.
    metric : str
        What the scores are: ``r2`` in a regression.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> permutations = pd.DataFrame({"permutation": range(4), "score": [0.7, 0.5, 0.45, 0.55]})
    >>> plot_permutations(permutations).legends[0].get_texts()[0].get_text()
    'Observed: 70.0%'
    """
    rows, title = style.one_method(permutations, method)
    observed = float(rows["score"][rows["permutation"] == 0].iloc[0])
    null = rows["score"][rows["permutation"] > 0].dropna().to_numpy(float)
    keys: list[Key] = [
        (f"Observed: {METRICS[metric].written(observed)}", style.line(RED)),
        ("Permuted labels", style.dot(PALE, "s")),
    ]
    figure, axes = style.chart(130, title, keys)
    counts, edges = np.histogram(null, np.histogram_bin_edges(np.append(null, observed), 30))
    axes.stairs(counts, edges, fill=True, color=PALE)
    axes.axvline(observed, color=RED)
    axes.set_ylabel("Permutations")
    axes.locator_params(axis="y", integer=True, nbins=5)
    style.score_axis(axes.xaxis, metric)
    return figure
