"""Quality control of one run: the atlas on its mean image, its coverage, and its time course."""

from collections.abc import Mapping, Sequence
from math import ceil

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from nibabel import orientations

from bids_app.records.arrays import AnyArray, Floats, Indices, Mask
from bids_app.report.plots import style
from bids_app.report.plots.basic import bars
from bids_app.report.plots.matrices import MISSING, Bands
from bids_app.report.plots.stencil import Shape, Stencilled, rounded_up, shaded
from bids_app.report.plots.style import BLUE, DOUBLE, INK, ORANGE, RED, SINGLE, Key, Sheet, styled
from bids_app.report.words import percent

_SLICES, _TILE = 5, 180  # a tile's side is in pixels
_HEADROOM = 1.4  # keeps the brain grey, so that the borders show on it
_MOST_COLUMNS, _MOST_BARS = 600, 240  # a bar of motion must fill a pixel, even on a phone
_TRACE, _CARPET, _GAP = 42, 84, 16
CARPET_RANGE = 2.5  # SDs from black, or white, to the middle grey
_GREYS = 32
_ANATOMY, _BORDERS = colormaps["gray"].resampled(64), ListedColormap(["none", RED])
_DUMMY = "#cc79a7"
# The colours of nothing, of censored volumes, of dummy scans, and of the displacement.
_MOTION = ListedColormap(["none", (ORANGE, 0.5), (_DUMMY, 0.5), BLUE])
_CARPET_COLOURS = ListedColormap(
    [*map(str, np.linspace(0, 1, _GREYS)), ORANGE, _DUMMY]
).with_extremes(bad=MISSING)


def stencil_atlas(image: Floats, labels: Indices, affine: Floats, title: str) -> Stencilled:
    """Slices along each axis, with the regions' borders over the image.

    They form one picture: nilearn's `plot_roi` takes seconds for as many, and everyone has a page.
    """
    turn = orientations.io_orientation(affine)  # type: ignore[no-untyped-call]
    affine = affine @ orientations.inv_ornt_aff(turn, image.shape)  # type: ignore[no-untyped-call]
    image, labels = (
        orientations.apply_orientation(volume, turn)  # type: ignore[no-untyped-call]
        for volume in (np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0), labels)
    )
    voxel = np.linalg.norm(affine[:3, :3], axis=0)
    pixel = (voxel * image.shape)[:2].max() / _TILE
    # For each axis, the voxel under each pixel.
    under = [
        np.arange(0, n, pixel / mm).astype(int) for n, mm in zip(image.shape, voxel, strict=True)
    ]
    rows, notes, top = [], [], 0
    for axis in (2, 1, 0):
        across, up = (other for other in range(3) if other != axis)
        filled = np.flatnonzero(labels.any(axis=(across, up)))
        first, last = (filled[0], filled[-1]) if len(filled) else (0, image.shape[axis] - 1)
        pixels = np.ix_(under[up][::-1], under[across][:_TILE])
        row = np.zeros((2, len(under[up]) + 18, _SLICES * _TILE), np.float32)
        for k, cut in enumerate(np.linspace(first, last, _SLICES + 2)[1:-1].round().astype(int)):
            tile = np.array([volume.take(cut, axis).T[pixels] for volume in (image, labels)])
            left = k * _TILE + (_TILE - tile.shape[2]) // 2
            row[:, : tile.shape[1], left : left + tile.shape[2]] = tile
            centre = np.append((np.array(image.shape) - 1) / 2, 1)
            centre[axis] = cut
            place = f"{'xyz'[axis]} = {round((affine @ centre)[axis])}"
            notes.append(((k + 0.5) * _TILE, top + row.shape[1] - 10, place))
        notes += [
            (10, top + 12, "L" if axis else "P"),
            (_TILE - 10, top + 12, "R" if axis else "A"),
        ]
        rows.append(row)
        top += row.shape[1]
    anatomy, regions = np.concatenate(rows, axis=1)
    borders = (regions != np.roll(regions, 1, axis=0)) | (regions != np.roll(regions, 1, axis=1))
    bright = image[image != 0] if image.any() else np.ones(1)
    darkest, brightest = np.percentile(bright, [1, 99])
    ends = float(min(0, darkest)), float(_HEADROOM * abs(brightest))
    layers = shaded(anatomy, _ANATOMY, *ends), shaded(borders.astype(np.float32), _BORDERS)
    return Stencilled(_blank_atlas, (tuple(notes),), title, layers, DOUBLE)


@styled
def _blank_atlas(
    title: str, shapes: Sequence[Shape], notes: Sequence[tuple[float, float, str]]
) -> Figure:
    height = DOUBLE * shapes[0][0] / shapes[0][1]
    sheet = Sheet(height, title, width=DOUBLE)
    axes = sheet.axes(0, 0, DOUBLE, height)
    axes.set_axis_off()
    for shape, gid in zip(shapes, (None, "borders"), strict=True):
        axes.imshow(np.zeros((*shape, 4), np.uint8), gid=gid)
    for x, y, note in notes:
        axes.text(x, y, note, color="white", ha="center", va="center")
    return sheet.figure


@styled
def plot_coverage(shares: Mapping[str, float], title: str) -> Figure:
    label = "Coverage: the part of the region with signal"
    return bars(shares, label, lambda share: percent(share, 0), title, longest=1)


def stencil_run(
    carpets: Mapping[str, Floats],
    fd: Floats | None,
    censored: Mask,
    threshold: float | None,
    tr: float | None,
    modules: Sequence[str] | None,
    title: str,
    *,
    n_dummies: int = 0,
) -> Stencilled:
    """Head motion above carpet plots of volumes x regions, all on one time axis."""
    bands = Bands.of(modules)
    is_dummy = np.arange(len(censored)) < n_dummies
    marks = np.where(is_dummy, 2, censored)  # 0 for a volume that was kept
    images = []
    highest = 0.0
    if fd is not None:
        peaks = _worst(np.where(is_dummy, 0, np.nan_to_num(fd, posinf=0)), _MOST_BARS)
        highest = rounded_up(max(peaks.max(), 1.2 * (threshold or 0), 0.1))
        below = np.linspace(highest, 0, 4 * _TRACE, endpoint=False)[:, None] <= peaks
        images.append(shaded(np.where(below, 3, _worst(marks, _MOST_BARS)), _MOTION, 0, 4))
    for series in carpets.values():
        shown = _standardised(series[:, bands.order] if bands else series)
        shown = shown[:: ceil(len(shown) / _MOST_COLUMNS)].T
        greys = np.clip((shown / CARPET_RANGE + 1) * _GREYS / 2, 0, _GREYS - 1)
        if np.isnan(series[marks > 0]).all():  # only the denoised series lack those volumes
            marked = _worst(marks, _MOST_COLUMNS)
            greys = np.where(marked > 0, _GREYS - 1 + marked, greys)
        images.append(shaded(greys, _CARPET_COLOURS, 0, _GREYS + 2))
    names = ("Framewise displacement (mm)",) * (fd is not None) + tuple(carpets)
    motion = highest, threshold if highest else None, bool(censored.any()), bool(n_dummies)
    time = len(censored) * (tr or 1), "Time (s)" if tr else "Volume"
    layout = names, *motion, *time, tuple(modules or ()) if carpets else ()
    return Stencilled(_blank_run, layout, title, images)


@styled
def _blank_run(
    title: str,
    shapes: Sequence[Shape],
    names: Sequence[str],
    highest: float,
    threshold: float | None,
    any_censored: bool,
    any_dummies: bool,
    duration: float,
    unit: str,
    modules: Sequence[str],
) -> Figure:
    """`highest` ends the scale of motion, and is 0 if the first panel is a carpet too."""
    bands, keys = Bands.of(modules), list[Key]()
    if any_dummies:
        keys.append(("Dummy scans", style.dot(_DUMMY, "s")))
    if any_censored:
        keys.append(("Censored", style.dot(ORANGE, "s")))
    if threshold:
        keys.append((f"Threshold, {threshold:g} mm", style.line(INK, dashed=True)))
    left = max(34, bands.margin if bands else 0)
    heights = [max(_CARPET, 8 * len(bands.labels) if bands else 0)] * len(names)
    heights[0] = _TRACE if highest else heights[0]
    tops = np.cumsum([_GAP - 4, *(height + _GAP for height in heights)])
    sheet = Sheet(tops[-1] + 8, title, keys)
    for place, (name, shape) in enumerate(zip(names, shapes, strict=True)):
        sheet.text(left, tops[place] - 3, name, va="baseline")
        axes = sheet.axes(left, tops[place], SINGLE - left - 8, heights[place])
        is_motion = bool(highest) and not place
        bottom, top = (0, highest) if is_motion else (shape[0] + 0.5, 0.5)
        axes.imshow(np.zeros(shape), extent=(0, duration, bottom, top), aspect="auto")
        axes.xaxis.set_visible(place == len(names) - 1)
        axes.locator_params(axis="y", integer=not is_motion, nbins=3)
        if is_motion:
            if threshold:
                axes.axhline(threshold, color=INK, linestyle="--", linewidth=0.7)
        elif bands:
            axes.yaxis.set_visible(False)
            bands.draw(axes)
        else:
            axes.set_ylabel("Region")
    axes.set_xlabel(unit)
    axes.locator_params(axis="x", nbins=5)
    return sheet.figure


def _worst(values: AnyArray, most: int) -> AnyArray:
    """For each of at most so many columns, the largest of its volumes' values."""
    return np.maximum.reduceat(values, np.arange(0, len(values), ceil(len(values) / most)))


def _standardised(series: Floats) -> Floats:
    """Each column in SDs from its mean, over the volumes that it has. Flat columns are NaN."""
    present = np.isfinite(series)
    count = np.maximum(present.sum(axis=0), 1)
    centred = series - np.sum(series, axis=0, where=present) / count
    spread = np.sqrt(np.sum(centred**2, axis=0, where=present) / count)
    return np.asarray(centred / np.where(spread > 0, spread, np.nan))
