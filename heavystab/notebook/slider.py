"""Sliders that need no kernel and no network: SVG lines, computed here, over a fixed picture."""

import json
from collections.abc import Callable, Sequence
from html import escape
from importlib.resources import files

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from heavystab.notebook.display import png, show

_UNITS = 216  # SVG units to the inch, so that whole numbers are fine enough
_DASHES = {"--": (3.7, 1.6), "-.": (6.4, 1.6, 1, 1.6), ":": (1, 1.65)}


def slider(
    fig: Figure,
    update: Callable[[float], str],
    label: str,
    values: Sequence[float] | np.ndarray,
    start: float,
    alt: str,
) -> None:
    """Display a figure whose lines follow a slider.

    ``update(value)`` sets the lines' data and returns a caption. The axes keep their limits. Where
    scripts do not run, the reader gets the figure at the value nearest to ``start``.
    """
    values = np.asarray(values, dtype=float).tolist()
    position = int(np.argmin(np.abs(np.subtract(values, start))))
    for ax in fig.axes:  # a phone shrinks a slider, and cannot enlarge it as it can a picture
        ax.tick_params(labelsize=12)
    fig.draw_without_rendering()
    fig.set_layout_engine("none")
    lines = [line for ax in fig.axes for line in ax.lines]
    frames = []
    numbers = []
    for place, value in enumerate(values):
        caption = update(value)
        if place in (0, position, len(values) - 1):
            numbers.append(" ".join([caption, *map(_height, lines)]))
        paths = [_path(fig, line) for line in lines]
        frames.append([caption, *paths])

    for line in lines:
        line.set_visible(False)
    background = png(fig)
    for line in lines:
        line.set_visible(True)
    caption = update(values[position])

    width, height = (_UNITS * fig.get_size_inches()).round()
    elements = "".join(_element(fig, line) for line in lines)
    script = files(__package__).joinpath("slider.js").read_text()
    live = (
        f'<svg viewBox="0 0 {width:.0f} {height:.0f}" role="img" aria-label="{escape(alt)}">'
        f'<image href="data:image/png;base64,{background}" width="100%" height="100%"/>'
        f"{elements}</svg>"
        f'<label style="display:flex;gap:1em;align-items:center">{escape(label)}'
        f'<input type="range" max="{len(values) - 1}" value="{position}" style="flex:1" '
        'autocomplete="off"></label>'  # or the Back button restores the handle and not the lines
        '<output style="display:block;min-height:3em;text-align:center"></output>'
    )
    html = (
        f'<div class="hs-slider" style="max-width:{88 * fig.get_figwidth():.0f}px;margin:auto" '
        f'data-frames="{escape(json.dumps(frames))}" data-live="{escape(live)}">'
        f'<img src="data:image/png;base64,{png(fig)}" alt="{escape(alt)}" style="width:100%">'
        f"<p>{escape(caption)}</p></div>"
        f"<script>{script}</script>"
    )
    show(fig, f"{alt} {caption}", html, "\n".join(numbers))


def _height(line: Line2D) -> str:
    """Return the mean size of a line's finite heights, to so few digits that any machine agrees."""
    heights = np.abs(np.asarray(line.get_ydata(), dtype=float))
    finite = heights[np.isfinite(heights)]
    return f"{finite.mean():.3g}" if finite.size else "none"


def _in_svg(fig: Figure, pixels: np.ndarray) -> np.ndarray:
    """Convert Matplotlib's pixels to SVG units, whose y axis points down."""
    return (pixels * [1, -1] + [0, fig.bbox.height]) * _UNITS / fig.dpi


def _path(fig: Figure, line: Line2D) -> str:
    """Return a line's outline. A marker is a stroke of no length, with round ends."""
    pixels = line.get_transform().transform(np.asarray(line.get_xydata()))
    points = _in_svg(fig, pixels)
    points = points[np.isfinite(points).all(axis=1)].clip(-1e5, 1e5)
    pairs = [f"{x:.0f} {y:.0f}" for x, y in points]
    if line.get_linestyle() == "None":
        return "".join(f"M{pair}h0" for pair in pairs)
    return "M" + " ".join(pairs) if pairs else ""


def _element(fig: Figure, line: Line2D) -> str:
    """Return an empty path in the line's style, inside a frame that clips it to its axes."""
    assert line.axes is not None
    (left, bottom), (right, top) = _in_svg(fig, line.axes.bbox.get_points()).round().tolist()
    width = right - left
    height = bottom - top
    style = str(line.get_linestyle())
    if style == "None":  # markers alone
        points = line.get_markersize()
        cap = "round"
    else:
        points = line.get_linewidth()
        cap = "butt"
    stroke = points * _UNITS / 72
    dashes = " ".join(f"{stroke * dash:.1f}" for dash in _DASHES.get(style, ()))
    return (
        f'<svg x="{left}" y="{top}" width="{width}" height="{height}" '
        f'viewBox="{left} {top} {width} {height}">'
        f'<path fill="none" stroke="{to_hex(line.get_color())}" stroke-width="{stroke:.1f}" '
        f'stroke-dasharray="{dashes or "none"}" stroke-linejoin="round" '
        f'stroke-linecap="{cap}"/></svg>'
    )
