"""Figure 2: the accuracy of trained networks against their tail index."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from heavystab.studies.networks.figure2 import line, paper_panels, points, sides
from heavystab.studies.networks.trends import FEWEST_SEEDS, STATUSES, summary
from heavystab.style import figure

_ALPHA = r"estimated tail index $\hat\alpha$ (heavier to the left)"
_RATE = "learning rate η"
_MARKERS = {"converged": "o", "stopped": "X"}
_STATUS_COLOURS = {"converged": "0.75", "diverged": "C1", "stopped": "C0"}
_ROUND_STEPS = [1, 2, 5]  # between ticks, times a power of ten
_MOST_LABELS = 6  # of rates, under the bars


def _colours(ratios: pd.Series, palette: str = "plasma") -> ScalarMappable:
    return ScalarMappable(LogNorm(ratios.min() / 1.1, ratios.max() * 1.1), palette)


def _dots(ax: Axes, runs: pd.DataFrame, colours: ScalarMappable, **style: Any) -> None:
    faces = colours.to_rgba(runs["lr_over_b"].to_numpy()) if len(runs) else None
    ax.scatter(runs["alpha_hat"], runs["test_accuracy"], c=faces, linewidths=0.5, **style)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))


def _ratios(rows: pd.DataFrame) -> pd.Series:
    """Return η/b, or η if the batch size is not known."""
    return rows["lr"] / rows["batch_size"].fillna(1)


def _colour_of(colours: ScalarMappable, rows: pd.DataFrame) -> np.ndarray:
    return colours.to_rgba(_ratios(rows).to_numpy())


def _means(ax: Axes, table: pd.DataFrame, x: str, y: str, colours: ScalarMappable) -> None:
    """Join the means of each batch size in the order of their rates, with their intervals."""
    for _, means in table.query("converged > 0").groupby("batch_size", dropna=False):
        across = means[f"{x}_high"] - means[x] if f"{x}_high" in means else None
        up = means[f"{y}_high"] - means[y]
        ax.plot(means[x], means[y], color="black", linewidth=1.2)
        ax.errorbar(means[x], means[y], up, across, "none", ecolor="0.6", elinewidth=0.9)
        sizes = np.where(means["converged"] >= FEWEST_SEEDS, 75, 28)
        ax.scatter(means[x], means[y], sizes, _colour_of(colours, means), edgecolors="k", zorder=3)


def _accuracy_panel(
    ax: Axes, results: pd.DataFrame, means: pd.DataFrame, colours: ScalarMappable
) -> None:
    """Plot each run faintly, and over them the mean for each rate."""
    runs = results.assign(lr_over_b=_ratios(results))
    for status, marker in _MARKERS.items():
        _dots(ax, runs[runs["status"] == status], colours, marker=marker, s=20, alpha=0.4)
    _means(ax, means, "alpha_hat", "test_accuracy", colours)
    ax.set(title="These runs", xlabel=_ALPHA, ylabel="test accuracy")


def _dead_panel(
    ax: Axes, results: pd.DataFrame, means: pd.DataFrame, colours: ScalarMappable
) -> None:
    """Plot the share of dead units in each run that converged, and the mean for each rate."""
    runs = points(results)
    ax.scatter(runs["lr"], runs["dead_share"], s=20, c=_colour_of(colours, runs), alpha=0.4)
    _means(ax, means, "lr", "dead_share", colours)
    ax.set(title="Dead units in the runs that converged", xlabel=_RATE, ylabel="share of units")
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _status_panel(ax: Axes, means: pd.DataFrame) -> None:
    """Count how the runs at each rate ended."""
    counts = means.groupby("lr")[list(STATUSES)].sum()
    places = np.arange(len(counts))
    below = np.zeros(len(counts))
    for status, colour in _STATUS_COLOURS.items():
        if counts[status].any():
            ax.bar(places, counts[status], bottom=below, color=colour, label=status)
            below = below + counts[status].to_numpy()
    labelled = slice(None, None, math.ceil(len(counts) / _MOST_LABELS))
    ax.set_xticks(places[labelled], [f"{lr:g}" for lr in counts.index[labelled]])
    ax.set(title="How the runs ended", xlabel=_RATE, ylabel="runs", ylim=(0, 1.25 * below.max()))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.legend(loc="upper center", ncols=3, borderaxespad=0, columnspacing=0.8, handlelength=0.8)


def _colour_bar(
    fig: Figure, ax: Axes, colours: ScalarMappable, ratios: pd.Series, title: str = "η / b"
) -> None:
    """Mark the ends and the middle of a panel's range of η/b, which may hold no power of ten."""
    ticks = np.geomspace(ratios.min(), ratios.max(), 3 if ratios.nunique() > 1 else 1)
    bar = fig.colorbar(colours, ax=ax, ticks=ticks, format="{x:.2g}")
    bar.ax.set_title(title, size=10)
    bar.minorticks_off()


def _widen_first(row: np.ndarray) -> None:
    """Give the first of a row's two axes the place of both."""
    place = row[0].get_subplotspec()
    row[1].remove()
    row[0].set_subplotspec(place.get_gridspec()[place.rowspan.start, :])


def run_figure(
    results: pd.DataFrame, means: pd.DataFrame, heading: str = "", panel: str = ""
) -> Figure:
    """Draw runs and their ``summary``, beside the paper's panel of that title if there is one."""
    fig, (top, bottom) = figure(2, 2, height=3.3, height_ratios=[3, 2])
    note = (
        "Faint marks are single runs, with a cross for one that stopped before it converged. "
        "Ringed dots are means over the runs that converged. Each rate has one colour throughout. "
        f"Bars are 95% intervals from the seeds. A small dot has under {FEWEST_SEEDS} runs, and so "
        "no interval."
    )
    paper = paper_panels().get(panel)
    if paper is None:
        _widen_first(top)
    else:
        theirs = _colours(paper["lr_over_b"])
        _dots(top[1], paper, theirs, s=24)
        top[1].set(title=f"The paper: {panel}, full size", xlabel=_ALPHA)
        _colour_bar(fig, top[1], theirs, paper["lr_over_b"])
        note += " The paper's panel has its own scales. It is from Raj et al. (2023), CC BY 4.0."

    ours = _colours(_ratios(results), "viridis")
    _accuracy_panel(top[0], results, means, ours)
    has_batch_size = results["batch_size"].notna().all()
    _colour_bar(fig, top[0], ours, _ratios(results), "η / b" if has_batch_size else "η")
    if means["dead_share"].notna().any():
        _dead_panel(bottom[0], results, means, ours)
        _status_panel(bottom[1], means)
    else:
        _widen_first(bottom)
        _status_panel(bottom[0], means)
    fig.suptitle(textwrap.fill(heading, 100), size=10, parse_math=False)
    fig.supxlabel(textwrap.fill(note, 130), size=8)
    return fig


def published_figure() -> Figure:
    """Draw the paper's nine panels."""
    panels = paper_panels()
    fig, axes = figure(3, 3, height=2.2)
    fig.supxlabel(_ALPHA, size=10)
    fig.supylabel("test accuracy", size=10)
    colours = _colours(pd.concat(panels.values())["lr_over_b"])
    for ax, (title, runs) in zip(axes.flat, panels.items(), strict=True):
        _dots(ax, runs, colours, s=16)
        ax.set_title(title)
    fig.colorbar(colours, ax=axes, label="η / b", shrink=0.6)
    return fig


def nine_panels_figure(ours: dict[str, pd.DataFrame]) -> Figure:
    """Lay the means of our reduced panels over the paper's points, each about its own median."""
    fig, axes = figure(3, 3, height=2.3)
    for ax, (title, paper) in zip(axes.flat, paper_panels().items(), strict=True):
        theirs = 100 * (paper["test_accuracy"] - paper["test_accuracy"].median())
        ax.plot(paper["alpha_hat"], theirs, "o", color="0.6", mfc="none", ms=3, label="the paper")
        means = summary(ours[title]).query("converged > 0")
        accuracy = 100 * (means["test_accuracy"] - points(ours[title])["test_accuracy"].median())
        up = 100 * (means["test_accuracy_high"] - means["test_accuracy"])
        across = means["alpha_hat_high"] - means["alpha_hat"]
        style = {"color": "C1", "elinewidth": 0.7, "label": "ours, with 95% intervals"}
        ax.errorbar(means["alpha_hat"], accuracy, up, across, "o-", **style)
        ax.set_title(title)
        ax.xaxis.set_major_locator(MaxNLocator(4))
    for ax in axes[-1]:
        ax.set_xlabel(r"$\hat\alpha$ (heavier to the left)")
    fig.supylabel("test accuracy less its median, in points", size=10)
    fig.legend(*ax.get_legend_handles_labels(), loc="outside lower left", ncols=2)
    return fig


def _overlay(ax: Axes, x: str, results: pd.DataFrame, paper: pd.DataFrame) -> None:
    """Plot the accuracy of our runs over that of the paper's panel, against one column."""
    runs = points(results)
    ax.plot(paper[x], paper["test_accuracy"], "o", color="0.55", mfc="none", label="the paper")
    ax.plot(runs[x], runs["test_accuracy"], "D", color="C1", label="ours")


def comparison_figure(ours: dict[str, pd.DataFrame]) -> Figure:
    """Lay our full-size runs over the paper's, against α̂ and against η/b."""
    fig, axes = figure(2, len(ours), height=2.3, sharey="row")
    paper = paper_panels()
    for (left, right), (title, results) in zip(axes, ours.items(), strict=True):
        _overlay(left, "alpha_hat", results, paper[title])
        left.set(title=title, ylabel="test accuracy")
        left.locator_params(nbins=6, steps=_ROUND_STEPS)
        left.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))

        _overlay(right, "lr_over_b", results, paper[title])
        right.set_xscale("log")
        for span in sides(title, results).values():
            for runs, colour in ((paper[title], "0.35"), (results, "C1")):
                fitted = line(runs, *span)
                right.plot(span, [fitted.start, fitted.end], color=colour, linewidth=1.2)
    left.set_xlabel(_ALPHA)
    right.set_xlabel("η / b")
    fig.legend(*left.get_legend_handles_labels(), loc="outside lower left", ncols=2)
    return fig
