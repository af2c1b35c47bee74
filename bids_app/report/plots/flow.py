"""The flow of participants, from those found to those analysed."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from bids_app.report.plots import style
from bids_app.report.plots.style import GREY, SINGLE, Sheet, styled
from bids_app.report.words import class_name, counted

_MOST_REASONS = 10
_STEM, _INDENT, _PAD, _GAP = 30, 52, 6, 12


@styled
def plot_flow(flow: pd.DataFrame, classes: Mapping[str, int] | None = None) -> Figure:
    """Flow diagram of participants, with the reasons for exclusion.

    Parameters
    ----------
    flow : pandas.DataFrame
        ``flow.tsv``.
    classes : mapping, optional
        The number of participants analysed in each class.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> flow = pd.DataFrame(
    ...     {"reason": ["Found", "Motion", "Analysed"], "people": [9, 2, 7], "scans": [9, 2, 7]}
    ... )
    >>> plot_flow(flow).axes[0].texts[1].get_text().splitlines()
    ['Excluded: 2 participants', 'Motion (n = 2)']
    """
    rows = flow[["reason", "people", "scans"]]
    found, *steps, analysed = rows.to_numpy().tolist()
    if len(steps) > _MOST_REASONS:
        others = rows.iloc[_MOST_REASONS:-1]
        steps[_MOST_REASONS - 1 :] = [["Other", others["people"].sum(), others["scans"].sum()]]

    def size(people: int, scans: int, short: bool = False) -> str:
        if found[1] == found[2]:
            return f"n = {people:,}" if short else counted(people, "participant")
        return f"{counted(people, 'participant')}, {counted(scans, 'scan')}"

    sizes = [f"{class_name(name)} (n = {count:,})" for name, count in (classes or {}).items()]
    lost = [f"Excluded: {size(found[1] - analysed[1], found[2] - analysed[2])}"]
    lost += [f"{reason} ({size(people, scans, short=True)})" for reason, people, scans in steps]
    boxes = [
        (2, [f"With data: {size(*found[1:])}"]),
        (_INDENT, lost),
        (2, [f"Analysed: {size(*analysed[1:])}", *sizes]),
    ]
    texts = [
        "\n".join(style.wrapped(line, SINGLE - left - 2 - 2 * _PAD) for line in lines)
        for left, lines in boxes
    ]
    heights = [1.12 * style.height_of(text) + 2 * _PAD for text in texts]
    tops = [sum(heights[:k]) + k * _GAP + 1 for k in range(3)]
    total = tops[2] + heights[2] + 3
    sheet = Sheet(total, "")
    axes = sheet.axes(0, 0, SINGLE, total)
    axes.set(xlim=(0, SINGLE), ylim=(total, 0))
    axes.set_axis_off()
    for (left, _), text, top, height in zip(boxes, texts, tops, heights, strict=True):
        fill = "white" if left == _INDENT else "#e2f0f9"
        axes.add_artist(Rectangle((left, top), SINGLE - left - 2, height, fc=fill, ec=GREY, lw=0.6))
        axes.text(left + _PAD, top + height / 2, text, va="center", linespacing=1.35)
    arrow = {"arrowstyle": "-|>", "color": GREY, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0}
    middle = tops[1] + heights[1] / 2
    axes.annotate("", (_STEM, tops[2]), (_STEM, tops[0] + heights[0]), arrowprops=arrow)
    axes.annotate("", (_INDENT, middle), (_STEM, middle), arrowprops=arrow)
    return sheet.figure
