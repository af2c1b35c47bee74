"""A connectivity matrix, its regions grouped by lobe or network."""

from collections.abc import Sequence
from functools import cache, lru_cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from bids_app.records.arrays import Floats, Indices
from bids_app.report.plots import style
from bids_app.report.plots.stencil import Shape, Stencilled, rounded_up, shaded
from bids_app.report.plots.style import GREY, INK, SINGLE, SMALL, Sheet, styled
from bids_app.report.regions import Regions

MISSING = "#969696"
_MOST_PIXELS = 450  # along a side; larger matrices are averaged in blocks
_COLOUR_BAR = 46  # its room, with its numbers and label


class Bands(NamedTuple):
    """Regions grouped by lobe or network."""

    order: Indices
    labels: list[str]
    edges: Floats  # where each group starts, and the last one ends, from 0 to 1

    @classmethod
    def of(cls, modules: Sequence[str] | None) -> "Bands | None":
        return cls._of(tuple(modules)) if modules else None

    @classmethod
    @lru_cache(maxsize=8)
    def _of(cls, modules: tuple[str, ...]) -> "Bands":
        codes, names = pd.factorize(pd.Series(modules))
        edges = np.append(0, np.bincount(codes).cumsum()) / len(codes)
        labels = [style.wrapped(name, 76, SMALL) for name in names]
        return cls(np.argsort(codes, kind="stable"), labels, edges)

    @property
    def margin(self) -> float:
        return max(style.text_width(label, SMALL) for label in self.labels) + 10

    def draw(self, axes: Axes, *, columns: bool = False) -> None:
        """Rule off and name the groups, down the rows or along the columns."""
        size = np.array(axes.bbox.size) * 72 / axes.figure.dpi
        across, length = size[::-1] if columns else size
        middles = (self.edges[:-1] + self.edges[1:]) / 2
        room = np.array([0.9 * style.height_of(label) for label in self.labels]) / length
        places, step = _spread(middles, room / max(1, room.sum())), 5 / across
        rules = [[(0, edge), (1, edge)] for edge in self.edges[1:-1]]
        leaders = [[(0, a), (-step, b)] for a, b in zip(middles, places, strict=True)]
        ends = np.array(rules + leaders)
        ends = ends[..., ::-1] if columns else ends * [1, -1] + [0, 1]
        within = axes.transAxes
        lines = LineCollection(list(ends), colors=INK, linewidths=0.3, transform=within)
        axes.add_collection(lines, autolim=False).set_clip_on(False)
        for label, place in zip(self.labels, places, strict=True):
            x, y = (place, -1.3 * step) if columns else (-1.3 * step, 1 - place)
            text = axes.text(x, y, label, transform=within, size=SMALL, ha="right", va="center")
            text.set(rotation=90 * columns, rotation_mode="anchor")


def _spread(places: Floats, room: Floats) -> Floats:
    """Nudge labels apart, until each has its room between 0 and 1."""
    packed = room.cumsum() - room / 2
    shifts = np.maximum.accumulate(places - packed)
    return np.asarray(packed + shifts.clip(0, max(0, 1 - room.sum())))


@styled
def plot_matrix(
    matrix: ArrayLike,
    regions: pd.DataFrame | None = None,
    *,
    title: str = "",
    label: str = "Edge weight",
    limit: float | None = None,
    signed: bool | None = None,
    node: str = "Region",
) -> Figure:
    """A connectivity matrix. Red is positive, blue negative and grey missing.

    Parameters
    ----------
    matrix : array_like of shape (n_regions, n_regions)
        Such as a table in ``networks/``.
    regions : pandas.DataFrame, optional
        ``regions.tsv``. If it has a ``network`` column, the regions are grouped by it.
    title : str, optional
    label : str
        For the colour bar.
    limit : float, optional
        The end of the colour scale. By default, the 99th percentile of the absolute values.
    signed : bool, optional
        Whether the scale extends below 0. By default, if any value does.
    node : str
        What the rows are, where they are numbered.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> plot_matrix([[0, -0.4], [-0.4, 0]]).axes[0].images[0].get_clim()
    (-0.4, 0.4)
    """
    values = np.asarray(matrix, float)
    limit = limit or colour_limit([values])
    modules = Regions.of(regions).modules if regions is not None else None
    signed = bool((values < 0).any()) if signed is None else signed
    return _matrix(
        _as_shown(values, modules), title, len(values), modules, label, limit, signed, node
    )


def stencil_matrix(
    values: Floats, modules: Sequence[str] | None, title: str, label: str, node: str
) -> Stencilled:
    """`plot_matrix`, for a participant's page."""
    limit, signed = rounded_up(colour_limit([values])), bool((values < 0).any())
    image = shaded(_as_shown(values, modules), _colours(signed), -limit * signed, limit)
    layout = len(values), tuple(modules or ()), label, limit, signed, node
    return Stencilled(_blank_matrix, layout, title, [image])


@styled
def _blank_matrix(title: str, shapes: Sequence[Shape], *layout: Any) -> Figure:
    return _matrix(np.zeros(shapes[0]), title, *layout)


def _matrix(
    shown: Floats,
    title: str,
    size: int,
    modules: Sequence[str] | None,
    label: str,
    limit: float,
    signed: bool,
    node: str,
) -> Figure:
    bands = Bands.of(modules)
    margin = bands.margin if bands else 32
    side = SINGLE - margin - _COLOUR_BAR
    sheet = Sheet(side + (margin if bands else 26), title)
    axes = sheet.axes(margin, 0, side, side)
    if bands:
        axes.set(xticks=[], yticks=[])
        bands.draw(axes)
        bands.draw(axes, columns=True)
    else:
        axes.set(xlabel=node, ylabel=node)
        axes.locator_params(integer=True, nbins=4)
    extent = (0.5, size + 0.5, size + 0.5, 0.5)
    image = axes.imshow(shown, _colours(signed), vmin=-limit * signed, vmax=limit, extent=extent)
    axes.spines[:].set(visible=True, color=GREY)
    bar = sheet.figure.colorbar(image, sheet.axes(margin + side + 5, side * 0.15, 5, side * 0.7))
    bar.set_ticks([-limit, 0, limit][not signed :])
    bar.ax.yaxis.set_major_formatter("{x:.2g}")
    sheet.text(SINGLE - 6, side / 2, label, rotation=90, ha="center", va="center")
    return sheet.figure


def colour_limit(matrices: Sequence[Floats]) -> float:
    """The end of the colour scale: a few strong edges must not wash out the rest."""
    sizes = np.abs(np.concatenate([matrix.ravel() for matrix in matrices]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(f"{np.percentile(sizes, 99):.2g}") if len(sizes) else 1


@cache
def _colours(signed: bool) -> Colormap:
    return colormaps["RdBu_r" if signed else "Reds"].resampled(255).with_extremes(bad=MISSING)


def _as_shown(matrix: Floats, modules: Sequence[str] | None) -> Floats:
    if bands := Bands.of(modules):
        matrix = matrix[np.ix_(bands.order, bands.order)]
    block = ceil(len(matrix) / _MOST_PIXELS)
    padded = np.pad(matrix, (0, -len(matrix) % block), mode="edge")
    side = len(padded) // block
    return np.asarray(padded.reshape(side, block, side, block).mean(axis=(1, 3)))
