"""The synthetic experiment's figures, each drawn from a table of results."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from heavystab.paper.figure1 import published_points
from heavystab.style import figure


def gap_panel(
    ax: Axes, cell: pd.DataFrame, summary: str, paper: pd.DataFrame | None = None
) -> Axes:
    """Plot one summary of the gap against α, for one d and one a, beside the paper's points."""
    cell = cell.sort_values("alpha")
    alphas = cell["alpha"]
    first = cell.iloc[0]
    ax.set_title(f"d = {first['d']:.0f}, a = {first['a']:g}")
    if first["diverged"]:
        sets = max(first["repeats"], first["mean_repeats"])
        message = f"diverges on\n{first['diverged']:.0f} of {sets:.0f}\ntraining sets"
        ax.text(0.5, 0.5, message, transform=ax.transAxes, ha="center", va="center")
        ax.set_yticks([])
        return ax
    if summary.endswith("median"):
        q25 = cell[summary.replace("median", "q25")]
        q75 = cell[summary.replace("median", "q75")]
        ax.fill_between(alphas, q25, q75, color="C0", alpha=0.2, lw=0, label="our quartiles")
    name = summary.removeprefix("abs_").replace("loss_", "loss-").replace("_", " ")
    ax.plot(alphas, cell[summary], "o", color="C0", ms=3, label=f"our {name}, with 95% interval")
    ax.vlines(alphas, cell[f"{summary}_low"], cell[f"{summary}_high"], color="C0", linewidth=1)
    if paper is not None:
        paper = paper[(paper["d"] == first["d"]) & (paper["a"] == first["a"])]
    if paper is not None and len(paper):
        ax.plot(paper["alpha"], paper[summary], color="black", lw=1.2, label="the paper")
        if summary == "median":
            quartiles = ax.plot(paper["alpha"], paper[["q25", "q75"]], color="0.45", lw=0.7)
            quartiles[0].set_label("its quartiles")
    mean = cell["exact_mean"]
    if not summary.startswith("abs_") and mean.count():
        margin = 2 * cell["exact_se"]
        style = "-" if mean.count() > 1 else "_"
        ax.plot(alphas, mean, style, color="C1", ms=12, label="exact mean ± 2 standard errors")
        ax.fill_between(alphas, mean - margin, mean + margin, color="C1", alpha=0.3, linewidth=0)
    if summary == "median" and cell["limit_median"].count():
        ax.plot(alphas, cell["limit_median"], color="C2", label="the median in closed form")
    if 0 < ax.dataLim.ymin < np.inf:  # otherwise the axis would hide gaps below zero
        _logarithmic(ax)
    return ax


def _logarithmic(ax: Axes) -> None:
    """Use a logarithmic axis with plain ticks, wide enough that a flat curve looks flat."""
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    widen = max(1, np.sqrt(4 * low / high))
    ax.set_ylim(low / widen, high * widen)
    if high > 300 * low:
        ticks = [1]
    elif high > 15 * low:
        ticks = [1, 3]
    else:
        ticks = [1, 2, 3, 5]
    ax.yaxis.set_major_locator(LogLocator(subs=ticks, numticks=10))
    ax.yaxis.set_major_formatter("{x:g}")
    ax.minorticks_off()


def gap_figure(results: pd.DataFrame, summary: str, title: str, paper: bool = False) -> Figure:
    """Draw a panel for each d and a. A summary that starts with ``abs_`` is of the gap's size.

    ``paper`` adds the curves of Figure 1 to the ``median``, or of Figure 3 to the
    ``loss_trimmed_mean``, and starts at the same α as that figure.
    """
    points = published_points(summary) if paper else None
    if points is not None and results["alpha"].max() >= points["alpha"].min():
        results = results[results["alpha"] >= points["alpha"].min()]
    panels = [cell for _, cell in results.groupby(["d", "a"])]
    columns = min(results["a"].nunique(), 5)
    rows = math.ceil(len(panels) / columns)
    fig, axes = figure(columns, rows, height=2.1 + 0.9 / rows, sharex=True, squeeze=False)
    for ax, cell in zip(axes.flat, panels, strict=False):
        gap_panel(ax, cell, summary, points)
    for ax in axes.flat[len(panels) :]:
        ax.remove()
    for ax in axes[-1]:
        ax.set_xlabel("α")
        ax.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2.5, 5, 10]))
    fig.supylabel("|gap|" if summary.startswith("abs_") else "population − training loss", size=10)
    fig.suptitle(title, size=10)
    legends = [ax.get_legend_handles_labels() for ax in fig.axes]
    handles, labels = max(legends, key=lambda legend: len(legend[0]))
    if handles:
        fig.legend(handles, labels, loc="outside lower left", ncols=2, fontsize=10)
    fig.get_layout_engine().execute(fig)  # once, and not again for each format that is saved
    fig.set_layout_engine(None)
    return fig
