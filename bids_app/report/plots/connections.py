"""Edges and regions, on a glass brain and around a circle."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from math import ceil, degrees, pi
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Arc, Circle, PathPatch
from matplotlib.path import Path
from matplotlib.transforms import IdentityTransform

from bids_app.records.arrays import Floats
from bids_app.report.plots import style
from bids_app.report.plots.style import (
    BLUE,
    DOUBLE,
    GREY,
    INK,
    PALE,
    RED,
    SINGLE,
    SMALL,
    Key,
    Sheet,
    styled,
)
from bids_app.report.regions import Regions
from bids_app.report.words import plain

_LEAST_RADIUS = 44  # of the circle; with longer names than that allows, the figure is wider


class Link(NamedTuple):
    """An edge between two regions, by their row numbers, or one region given twice."""

    first: int
    second: int
    size: float  # 0 to 1
    colour: str

    @property
    def width(self) -> float:
        return 0.4 + 1.6 * self.size


class View(NamedTuple):
    axes: tuple[int, int]  # of MNI space
    limits: tuple[float, float, float, float]  # mm
    box: tuple[float, float, float, float]  # on the sheet
    ends: tuple[str, str]


_VIEWS = {
    "z": View((0, 1), (-78, 78, -112, 78), (0, 0, 160, 195), ("L", "R")),
    "x": View((1, 2), (-112, 78, -76, 88), (160, 12, 90, 78), ("P", "A")),
    "y": View((0, 2), (-95, 95, -76, 88), (160, 104, 90, 78), ("L", "R")),
}


@styled
def plot_glass_brain(
    edges: pd.DataFrame,
    regions: pd.DataFrame,
    method: str | None = None,
    *,
    value: str = "pattern",
    top: int = 20,
    signs: tuple[str, str] = ("Positive", "Negative"),
) -> Figure:
    """The strongest edges or regions on nilearn's glass brain, with a numbered key of names.

    Parameters
    ----------
    edges : pandas.DataFrame
        ``features.tsv`` or ``edge_tests.tsv``.
    regions : pandas.DataFrame
        ``regions.tsv``. Regions without ``x``, ``y`` and ``z`` are not drawn.
    method : str, optional
        By default, the table's first.
    value : str
        The column that ranks the edges, and gives their width and colour.
    top : int
        How many to draw.
    signs : (str, str)
        What positive and negative values mean, for the legend.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> regions = pd.DataFrame({"name": ["Insula_L", "Insula_R"], "x": [-36, 38], "y": 6, "z": 3})
    >>> edges = pd.DataFrame({"region_1": ["Insula_L"], "region_2": "Insula_R", "pattern": 0.3})
    >>> [text.get_text() for text in plot_glass_brain(edges, regions).texts]
    ['1', 'Insula_L', '2', 'Insula_R']
    """
    atlas, (rows, title) = Regions.of(regions), style.one_method(edges, method)
    places = regions.reindex(columns=["x", "y", "z"]).to_numpy(float, na_value=np.nan)
    links = _links(rows, atlas, value, top)
    links = [link for link in links if np.isfinite(places[[link.first, link.second]]).all()]
    # Left hemisphere first, from front to back, so that a number is easy to find.
    nodes = sorted(_ends(links), key=lambda node: (places[node, 0] >= 0, -places[node, 1]))
    names = [style.wrapped(atlas.labels[node], SINGLE / 2 - 20, SMALL) for node in nodes]
    half = ceil(len(names) / 2)
    height = max(sum(map(style.height_of, column)) for column in (names[:half], names[half:]))
    sheet = Sheet(200 + height, title, _keys(links, signs))
    for direction, view in _VIEWS.items():
        axes = sheet.axes(*view.box)
        _draw_view(axes, direction, links, places[:, view.axes], 1 if direction == "z" else 0.6)
        if direction == "z":
            _number(axes, places[nodes][:, view.axes])
    for k, name in enumerate(names):
        left, first = (SINGLE / 2, half) if k >= half else (0, 0)
        down = 200 + SMALL + sum(map(style.height_of, names[first:k]))
        sheet.text(left + 13, down, str(k + 1), ha="right", va="baseline", size=SMALL, color=GREY)
        sheet.text(
            left + 17, down + style.height_of(name) - style.LINE, name, va="baseline", size=SMALL
        )
    return sheet.figure


@cache
def outlines() -> dict[str, dict[float, Path]]:
    """nilearn's 800 strokes for the three views, joined by width. Drawn singly they take 0.2 s."""
    # Slow to import, and most figures do without it.
    from nilearn.plotting.glass_brain import plot_brain_schematics

    found = {}
    for direction in _VIEWS:
        patches, strokes = list[PathPatch](), defaultdict(list)
        # Real axes would work out the extent of every stroke.
        axes = SimpleNamespace(
            add_patch=patches.append, transData=IdentityTransform(), get_facecolor=lambda: "white"
        )
        plot_brain_schematics(axes, direction)
        for patch in patches:
            in_mm = patch.get_transform().transform_path(patch.get_path())
            strokes[patch.get_linewidth()].append(in_mm)
        found[direction] = {w: Path.make_compound_path(*paths) for w, paths in strokes.items()}
    return found


def _draw_view(
    axes: Axes, direction: str, links: Sequence[Link], places: Floats, scale: float
) -> None:
    view = _VIEWS[direction]
    axes.set(xlim=view.limits[:2], ylim=view.limits[2:], aspect="equal")
    axes.set_axis_off()
    for width, path in outlines()[direction].items():
        axes.add_artist(PathPatch(path, fill=False, color=PALE, linewidth=0.4 * scale * width))
    for x, end in zip((0.07, 0.93), view.ends, strict=True):
        axes.text(x, 0.96, end, transform=axes.transAxes, ha="center", va="top", color=GREY)
    edges = [link for link in links if link.first != link.second]
    lines = LineCollection(
        [places[[link.first, link.second]] for link in edges],
        colors=[link.colour for link in edges],
        linewidths=[scale * link.width for link in edges],
        alpha=0.85,
    )
    axes.add_collection(lines)
    axes.plot(*places[_ends(edges)].T, "o", color=INK, markersize=3.2 * scale, mew=0)
    for link in links:
        if link.first == link.second:
            _spot(axes, link, places[link.first], scale)


def _spot(axes: Axes, link: Link, place: Floats, scale: float = 1) -> None:
    size = scale * (3 + 4 * link.size)
    axes.plot(*place, "o", color=link.colour, markersize=size, mec="white", mew=0.4)


def _number(axes: Axes, places: Floats) -> None:
    """Each number goes beside its dot, where it is furthest from other dots and numbers."""
    around = 6.5 * np.exp(2j * pi * np.arange(12) / 12)
    taken = list(places @ [1, 1j])
    for k in range(len(places)):
        options = taken[k] + around
        others = np.array([*taken[:k], *taken[k + 1 :], np.inf])
        crowding = np.exp(-np.abs(options[:, None] - others) / 2.5) @ np.where(
            np.arange(len(others)) < len(places) - 1, 1, 4
        )
        taken.append(best := options[crowding.argmin()])
        backing = {"boxstyle": "round,pad=0.05", "color": "white", "alpha": 0.75, "linewidth": 0}
        text = axes.text(best.real, best.imag, str(k + 1), size=SMALL, bbox=backing)
        text.set(ha="center", va="center_baseline")


@styled
def plot_circle(
    edges: pd.DataFrame,
    regions: pd.DataFrame,
    method: str | None = None,
    *,
    value: str = "pattern",
    top: int = 20,
    signs: tuple[str, str] = ("Positive", "Negative"),
) -> Figure:
    """The strongest edges or regions as a connectogram, each hemisphere on its own side.

    Parameters
    ----------
    edges, regions, method, value, top, signs
        As for `plot_glass_brain`, but the regions need no coordinates.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> regions = pd.DataFrame({"name": ["Insula_L", "Insula_R"]})
    >>> edges = pd.DataFrame({"region_1": ["Insula_L"], "region_2": "Insula_R", "pattern": 0.3})
    >>> [text.get_text() for text in plot_circle(edges, regions).axes[0].texts]
    ['Insula_L', 'Insula_R']
    """
    atlas, (rows, title) = Regions.of(regions), style.one_method(edges, method)
    links = _links(rows, atlas, value, top)
    modules = atlas.modules or [""] * len(atlas.names)
    rank = {name: place for place, name in enumerate(dict.fromkeys(modules))}
    nodes = sorted(_ends(links), key=lambda node: rank[modules[node]])
    shades = {modules[node]: style.colour(6 + rank[modules[node]]) for node in nodes}
    names = {node: style.wrapped(atlas.labels[node], 170, SMALL) for node in nodes}
    margin = max((style.text_width(name, SMALL) for name in names.values()), default=0) + 6
    angles = _angles(nodes, atlas.coordinates)
    closest = np.diff(sorted(angles.values())).min(initial=pi)
    width = SINGLE if SINGLE / 2 - margin >= max(_LEAST_RADIUS, SMALL / closest) else DOUBLE
    radius = min(width / 2 - margin, 100)
    reach = radius + margin
    ring: list[Key] = [(name, style.dot(shade, "s")) for name, shade in shades.items() if name]
    sheet = Sheet(2 * reach, title, _keys(links, signs) + ring, width)
    axes = sheet.axes(width / 2 - reach, 0, 2 * reach, 2 * reach)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))
    axes.set_axis_off()
    axes.add_artist(Circle((0, 0), radius, fill=False, color=PALE, linewidth=0.5))
    outward = {node: np.array([np.cos(angle), np.sin(angle)]) for node, angle in angles.items()}
    for link in links:
        start, end = ((radius - 2) * outward[node] for node in (link.first, link.second))
        if link.first == link.second:
            _spot(axes, link, start * (1 - 6 / radius))
            continue
        curve = Path([start, (start + end) / 5, end], [Path.MOVETO, Path.CURVE3, Path.CURVE3])
        axes.add_artist(PathPatch(curve, fill=False, color=link.colour, lw=link.width, alpha=0.85))
    for node, angle in angles.items():
        turn, half, left = degrees(angle), min(5, 0.4 * degrees(closest)), outward[node][0] < 0
        arc = Arc((0, 0), 2 * radius, 2 * radius, theta1=turn - half, theta2=turn + half, lw=4)
        axes.add_artist(arc).set(color=shades[modules[node]])
        x, y = (radius + 4) * outward[node]
        text = axes.text(x, y, names[node], size=SMALL, ha="right" if left else "left")
        text.set(va="center_baseline", rotation=turn + 180 * left, rotation_mode="anchor")
    return sheet.figure


def _angles(nodes: Sequence[int], coordinates: Floats | None) -> dict[int, float]:
    """Each hemisphere from the top down its own side, or else everything clockwise."""
    left = [node for node in nodes if coordinates is not None and coordinates[node, 0] < 0]
    right = [node for node in nodes if node not in left]
    sweep = 2 * pi if coordinates is None else pi
    return {
        node: pi / 2 + sign * sweep * (k + 0.5) / len(side)
        for sign, side in ((-1, right), (1, left))
        for k, node in enumerate(side)
    }


def _links(rows: pd.DataFrame, atlas: Regions, value: str, top: int) -> list[Link]:
    """The weakest first, so that the strongest lie on top."""
    columns = ["region_1", "region_2"] if "region_1" in rows else ["region_a", "region_b"]
    values = np.nan_to_num(rows[value].to_numpy(float, na_value=np.nan))
    strongest = np.argsort(-np.abs(values), kind="stable")[:top][::-1]
    place = {name: index for index, name in enumerate(atlas.names)}
    largest = np.abs(values).max(initial=0) or 1
    return [
        Link(
            place[plain(first)],
            place[plain(first if pd.isna(second) else second)],
            abs(number) / largest,
            RED if number > 0 else BLUE if number < 0 else GREY,
        )
        for (first, second), number in zip(
            rows[columns].iloc[strongest].to_numpy(), values[strongest], strict=True
        )
    ]


def _ends(links: Sequence[Link]) -> list[int]:
    return sorted({end for link in links for end in (link.first, link.second)})


def _keys(links: Sequence[Link], signs: tuple[str, str]) -> list[Key]:
    mark = style.dot if all(link.first == link.second for link in links) else style.line
    used = {link.colour for link in links}
    return [(sign, mark(c)) for sign, c in zip(signs, (RED, BLUE), strict=True) if c in used]
