"""The look of every figure, in the book and in a study's folder."""

from typing import Any

import matplotlib as mpl
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

_STYLE: dict[Any, Any] = {
    "font.family": "DejaVu Sans",  # which comes with Matplotlib, and has Greek letters
    "axes.prop_cycle": cycler(color=["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"]),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.markersize": 4,
}
# The Gaussian is black, and the colour moves fastest beside it. Both hue and lightness change from
# stop to stop, so that colour-blind readers tell them apart, and all are dark enough for white.
_STOPS = {
    0: "#5c1030",
    0.5: "#8f1245",
    1.1: "#dd7500",
    1.5: "#0f8f74",
    1.7: "#3a97e0",
    1.9: "#3444dd",
    2: "#000000",
}
_TAIL_COLOURS = LinearSegmentedColormap.from_list(
    "tails", [(alpha / 2, stop) for alpha, stop in _STOPS.items()], N=201
)


def figure(columns: int = 1, rows: int = 1, *, height: float = 3.4, **options: Any) -> Any:
    """Return a figure in the book's style, with its axes, as ``plt.subplots`` does."""
    mpl.rcParams.update(_STYLE)
    fig = Figure(figsize=(6.2 if columns == 1 else 8.4, height * rows), layout="constrained")
    return fig, fig.subplots(rows, columns, **options)


def colour(alpha: float) -> tuple[float, float, float, float]:
    """Return the colour that a tail index has throughout the book."""
    return _TAIL_COLOURS(alpha / 2)
