"""The figures of one patient's page."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from bids_app.records.arrays import Floats
from bids_app.records.card import QUANTILES
from bids_app.report.plots import style
from bids_app.report.plots.style import DOUBLE, GREY, INK, Sheet, styled

ROW = 22  # points
BOX = [QUANTILES.index(share) for share in (0.05, 0.25, 0.5, 0.75, 0.95)]


@styled
def plot_among_training(
    value: float, quantiles: Floats, names: Sequence[str], axis_label: str, cut: float | None
) -> Figure:
    """One value, across a box for each row of `quantiles`. `cut` is the model's threshold."""
    labels = [style.wrapped(name, 90) for name in names]
    left = max(map(style.text_width, labels)) + 12
    height = style.rows_height(labels, ROW)
    sheet = Sheet(height + 38, "", width=DOUBLE)
    axes = sheet.axes(left, 10, DOUBLE - left - 30, height)
    for row, (low, first, median, third, high) in enumerate(quantiles[:, BOX]):
        colour = style.colour(row)
        axes.plot([low, high], [row, row], color=colour)
        axes.barh(row, third - first, 0.5, first, color=colour, zorder=2)
        axes.plot([median, median], [row - 0.25, row + 0.25], color="white")
    above = axes.get_xaxis_transform()
    axes.axvline(value, color=INK, linewidth=1.6, zorder=3)
    axes.text(value, 1.03, "This scan", transform=above, ha="center", va="bottom", weight="bold")
    if cut is not None:
        axes.axvline(cut, color=GREY, linewidth=0.7, linestyle="--")
    ends = np.append(quantiles, value)
    margin = 0.05 * np.ptp(ends) or 1
    axes.set(xlim=(ends.min() - margin, ends.max() + margin), xlabel=style.wrapped(axis_label, 400))
    style.name_rows(axes, labels)
    axes.spines["left"].set_visible(False)
    return sheet.figure
