"""The specification curve and the learning curve."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from bids_app.records.results import CHOICES
from bids_app.report.plots import style
from bids_app.report.plots.style import BLUE, FAINT, GREY, ORANGE, PALE, Key, styled

_CURVE_HEIGHT = 105
_LABEL_WIDTH = 70


@styled
def plot_specifications(
    specifications: pd.DataFrame,
    metric: str = "balanced_accuracy",
    *,
    chance: float | None = None,
    ensemble: float | None = None,
) -> Figure:
    """Specification curve: every specification's score in order, above the choices that made it.

    Parameters
    ----------
    specifications : pandas.DataFrame
        ``specifications.tsv``.
    metric : str
        Its column of scores.
    chance, ensemble : float, optional
        Where to draw lines.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows = specifications.sort_values(metric, kind="stable", ignore_index=True)
    options = [
        (choice, option)
        for choice in CHOICES
        if specifications[choice].nunique() > 1
        for option in (None, *specifications[choice].unique())  # None heads a choice's options
    ]
    labels = [
        style.wrapped(option or CHOICES[c].capitalize(), _LABEL_WIDTH) for c, option in options
    ]
    shades = [BLUE if is_above else GREY for is_above in rows["above_chance"]]
    kinds = {BLUE: "Above chance", GREY: "Not shown to be"}
    keys: list[Key] = [(kind, style.dot(shade)) for shade, kind in kinds.items() if shade in shades]
    if len(keys) == 1:
        keys = []
    if ensemble is not None:
        keys.append(("Ensemble", style.line(ORANGE)))
    if chance is not None:
        keys.append(("Chance", style.line(GREY, dashed=True)))

    grid_height = style.rows_height(labels, least=10)
    sheet = style.Sheet(_CURVE_HEIGHT + grid_height + 24, "", keys)
    left = max(34, 8 + max(map(style.text_width, labels)) * 1.1)
    width = sheet.width - left - 4
    curve = sheet.axes(left, 0, width, _CURVE_HEIGHT)
    grid = sheet.axes(left, _CURVE_HEIGHT + 5, width, grid_height)
    dot_area = min(16, (0.8 * width / len(rows)) ** 2)

    curve.vlines(rows.index, rows[f"{metric}_low"], rows[f"{metric}_high"], shades, linewidth=0.8)
    curve.scatter(rows.index, rows[metric], dot_area, shades, zorder=3)
    if ensemble is not None:
        curve.axhline(ensemble, color=ORANGE, linewidth=1)
    _finish(curve, metric, chance)

    style.name_rows(grid, labels)
    for place, (choice, option) in enumerate(options):
        if option is None:
            grid.get_yticklabels()[place].set_fontweight("bold")
            continue
        used = rows.index[rows[choice] == option]
        grid.axhline(place, color=FAINT, linewidth=0.5, zorder=0)
        grid.scatter(used, [place] * len(used), dot_area, [shades[row] for row in used], marker="s")
    grid.spines[["left", "bottom"]].set_visible(False)
    grid.set_xlabel("Specifications, from the lowest score to the highest")
    for axes in (curve, grid):
        axes.set(xticks=[], xlim=(-0.6, len(rows) - 0.4))
    return sheet.figure


@styled
def plot_learning_curve(
    learning_curve: pd.DataFrame,
    method: str | None = None,
    metric: str = "balanced_accuracy",
    *,
    chance: float | None = None,
) -> Figure:
    """The score against the number of training participants, with its 95% band.

    Parameters
    ----------
    learning_curve : pandas.DataFrame
        ``learning_curve.tsv``.
    method : str, optional
        By default, the table's first.
    metric : str
        Its column of scores.
    chance : float, optional
        Where to draw a dashed line.

    Returns
    -------
    matplotlib.figure.Figure
    """
    rows, title = style.one_method(learning_curve, method)
    keys: list[Key] = [("95% CI", Patch(color=PALE, alpha=0.5, linewidth=0))]
    if chance is not None:
        keys.append(("Chance", style.line(GREY, dashed=True)))
    figure, axes = style.chart(140, title, keys)
    sizes = rows["n_train"]
    low, high = rows[f"{metric}_low"], rows[f"{metric}_high"]
    axes.fill_between(sizes, low, high, color=PALE, alpha=0.5, linewidth=0)
    axes.plot(sizes, rows[metric], "o-", color=BLUE)
    axes.set_xlabel("Participants in each training set")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    _finish(axes, metric, chance)
    return figure


def _finish(axes: Axes, metric: str, chance: float | None) -> None:
    style.score_axis(axes.yaxis, metric)
    if chance is not None:
        axes.axhline(chance, color=GREY, linestyle="--", linewidth=0.8)
