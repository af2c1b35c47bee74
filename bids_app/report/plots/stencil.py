"""Figures that everyone's page has. matplotlib draws the frame once, and each person's goes in it.

Drawing one takes 30 ms or more, and filling a frame about 1 ms.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from io import BytesIO
from typing import NamedTuple

import numpy as np
from markupsafe import escape
from matplotlib.colors import Colormap
from matplotlib.figure import Figure
from PIL import Image

from bids_app.records.arrays import Floats
from bids_app.report.plots import style
from bids_app.report.plots.style import Svg

_LINE = "TITLE-LINE"
_BLANKS = re.compile(rf'(?<=>){_LINE}(?=</text>)|(?<="data:image/png;base64,)[^"]*')
_ROUND = np.array([1, 1.5, 2, 3, 4, 5, 6, 8, 10])

Shape = tuple[int, int]


class Stencilled(NamedTuple):
    """`frame(title, shapes, *layout)` is a `Sheet` with a blank image of each shape."""

    frame: Callable[..., Figure]
    layout: tuple[Hashable, ...]
    title: str
    images: Sequence[Image.Image]
    width: float = style.SINGLE

    def svg(self, name: str) -> Svg:
        lines = self._title.split("\n")
        frame = _frame(self.frame, name, len(lines), self._shapes, self.layout)
        words, pictures = map(escape, lines), map(_encoded, self.images)
        filled = _BLANKS.sub(  # an image after the blanks is a colour bar, and stays
            lambda old: next(words if old[0] == _LINE else pictures, old[0]), frame.text
        )
        return frame._replace(text=filled)

    def figure(self) -> Figure:
        """The same, the slow way."""
        figure = self.frame(self._title, self._shapes, *self.layout)
        blanks = (blank for axes in figure.axes for blank in axes.images)
        for blank, image in zip(blanks, self.images, strict=True):
            blank.set_data(np.asarray(image.convert("RGBA")))
        return figure

    @property
    def _title(self) -> str:
        return style.wrapped(self.title, self.width - 8)

    @property
    def _shapes(self) -> tuple[Shape, ...]:
        return tuple((image.height, image.width) for image in self.images)


def shaded(values: Floats, colours: Colormap, low: float = 0, high: float = 1) -> Image.Image:
    """With a palette, which is far quicker to compress. `colours` has under 256 levels."""
    levels = np.clip((values - low) / (high - low) * colours.N, 0, colours.N - 1)
    image = Image.fromarray(np.fmin(levels, colours.N).astype(np.uint8))  # NaN takes the last
    palette = colours(np.append((np.arange(colours.N) + 0.5) / colours.N, np.nan), bytes=True)
    image.putpalette(np.asarray(palette).tobytes(), "RGBA")
    return image


def rounded_up(limit: float) -> float:
    """The end of a scale. Few values are round, so people share their scales and frames."""
    options = _ROUND * 10 ** np.floor(np.log10(limit))
    return float(f"{options[options >= limit * 0.999][0]:.2g}")


@lru_cache(maxsize=64)
def _frame(
    frame: Callable[..., Figure],
    name: str,
    lines: int,
    shapes: tuple[Shape, ...],
    layout: tuple[Hashable, ...],
) -> Svg:
    return Svg.of(frame("\n".join([_LINE] * lines), shapes, *layout), name)


def _encoded(image: Image.Image) -> str:
    image.save(file := BytesIO(), "png", compress_level=2)
    return b64encode(file.getvalue()).decode()
