"""Draws a page's figures, for the page itself and as files."""

import re
from base64 import b64encode
from collections.abc import Sequence

from markupsafe import Markup

from bids_app.parallel import run_tasks
from bids_app.report import page
from bids_app.report.page import Figure, Picture, Section
from bids_app.report.plots.stencil import Stencilled
from bids_app.report.plots.style import Svg, saved

MOST_BYTES = 9_700_000  # of a page
_FALLBACK_DPI = (170, 120)


def drawn_page(
    title: str,
    subtitle: str,
    sections: Sequence[Section],
    formats: Sequence[str] = (),
    participant: str = "",
) -> tuple[str, dict[str, bytes]]:
    """The HTML, and its figures' files by name."""
    found = page.figures([block for section in sections for block in section.blocks])
    figures, files = sorted(found, key=lambda each: not each[1]), dict[str, bytes]()
    pictures = {figure.name: Picture(Markup(), 0, True) for figure, _ in figures}
    room = MOST_BYTES - len(page.render(title, subtitle, sections, pictures).encode())
    shown = sum(is_shown for _, is_shown in figures)
    drawn = list(run_tasks(_draw, ((figure, formats) for figure, _ in figures), processes=True))
    for place, ((figure, is_shown), (svg, own)) in enumerate(zip(figures, drawn, strict=True)):
        # Those on show at first may take half of the room, however many others there are.
        rivals = min(len(figures) - place, 2 * (shown - place) if is_shown else len(figures))
        markup = _embedded(figure, svg, room / rivals) or _link(next(iter(own), ""))
        room -= len(markup)
        files |= own
        pictures[figure.name] = Picture(Markup(markup), svg.width, markup.startswith("<svg"))
    return page.render(title, subtitle, sections, pictures, participant), files


def _draw(figure: Figure, formats: Sequence[str]) -> tuple[Svg, dict[str, bytes]]:
    if isinstance(drawing := figure.draw(), Stencilled):
        return drawing.svg(figure.name), {}
    svg = Svg.of(drawing, figure.name)
    files = {kind: svg.text.encode() if kind == "svg" else saved(drawing, kind) for kind in formats}
    return svg, {f"{figure.name}.{kind}": data for kind, data in files.items()}


def _embedded(figure: Figure, svg: Svg, room: float) -> str | None:
    """As it is or, if that is too large, drawn again as a compressed image."""
    if len(markup := _inline(svg.text)) <= room:
        return markup
    if isinstance(drawing := figure.draw(), Stencilled):
        drawing = drawing.figure()
    for dpi in _FALLBACK_DPI:
        if len(data := b64encode(saved(drawing, "webp", dpi))) <= room:
            return f'<img src="data:image/webp;base64,{data.decode()}" alt="">'
    return None


def _link(file: str) -> str:
    link = Markup(' Open <a href="figures/{0}">{0}</a>.').format(file) if file else ""
    return f'<p class="absent">This figure is too large for the page.{link}</p>'


def _inline(svg: str) -> str:
    """Without its XML header, its indentation, or the ids that every figure has."""
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return re.sub(r">\s+<", "><", svg).replace('id="borders"', 'class="borders"')
