"""Figure 2: the accuracy of trained networks against their tail index."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from heavystab.experiments.figure2 import paper_panels, points
from heavystab.notebook.display import figure

_ALPHA = r"estimated tail index $\hat\alpha$ (heavier to the left)"
_BARS: dict[str, Any] = {"fmt": "none", "ecolor": "0.7", "elinewidth": 0.8, "zorder": 0}
_MARKERS = {"converged": "o", "stopped": "X"}


def _colours(*ratios: pd.Series) -> ScalarMappable:
    every = pd.concat(ratios)
    return ScalarMappable(LogNorm(every.min() / 1.1, every.max() * 1.1), "plasma")


def _dots(ax: Axes, runs: pd.DataFrame, colours: ScalarMappable, **style: Any) -> None:
    faces = colours.to_rgba(runs["lr_over_b"].to_numpy()) if len(runs) else None
    ax.scatter(runs["alpha_hat"], runs["test_accuracy"], c=faces, linewidths=0.5, **style)
    ax.xaxis.set_major_locator(MaxNLocator(4))
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))


def _errors(runs: pd.DataFrame, column: str, test_images: int) -> np.ndarray:
    """Return the distances to the ends of a 95% interval."""
    if column == "alpha_hat":
        return runs[["alpha_low", "alpha_high"]].sub(runs[column], axis=0).abs().to_numpy().T
    return (1.96 * np.sqrt(runs[column] * (1 - runs[column]) / test_images)).to_numpy()


def accuracy_panel(
    ax: Axes,
    results: pd.DataFrame,
    small: bool = False,
    test_images: int | None = None,
    colours: ScalarMappable | None = None,
) -> Axes:
    """Plot our runs as Figure 2 does. Given ``test_images``, accuracy has an interval too."""
    runs = results.assign(lr_over_b=results["lr"] / results["batch_size"])
    if colours is None:
        colours = _colours(runs["lr_over_b"])
        ax.figure.colorbar(colours, ax=ax, label="" if small else "η / b")
    for status, marker in _MARKERS.items():
        if len(some := runs[runs["status"] == status]):
            style = {"marker": marker, "s": 28 if small else 60, "edgecolors": "black"}
            _dots(ax, some, colours, label=f"{status}, ours", **style)
    if not small and len(scored := runs.dropna(subset="alpha_hat")):
        across = _errors(scored, "alpha_hat", 0)
        upright = _errors(scored, "test_accuracy", test_images) if test_images else None
        ax.errorbar(scored["alpha_hat"], scored["test_accuracy"], upright, across, **_BARS)
        ax.set(xlabel=_ALPHA, ylabel="test accuracy")
    counts = ", ".join(f"{n} {status}" for status, n in runs["status"].value_counts().items())
    ax.set_title(f"Runs: {counts}".replace("stopped", "stopped (×)"), size=8 if small else 10)
    return ax


def run_figure(results: pd.DataFrame, test_images: int, heading: str, panel: str = "") -> Figure:
    """Draw a user's own runs, beside the paper's panel of that title if there is one."""
    paper = paper_panels().get(panel)
    fig, axes = figure(1 if paper is None else 2, height=4.1, squeeze=False)
    ratios = [results["lr"] / results["batch_size"], *([] if paper is None else [paper.lr_over_b])]
    colours = _colours(*ratios)
    accuracy_panel(axes[0, 0], results, test_images=test_images, colours=colours)
    note = "Bars are 95% intervals."
    if paper is not None:
        _dots(axes[0, 1], paper, colours, s=24)
        axes[0, 1].set(title=f"The paper: {panel}, full size", xlabel=_ALPHA)
        note += " The scales differ. Right: Raj et al. (ALT 2023), CC BY 4.0."
    fig.colorbar(colours, ax=axes, label="η / b")
    fig.suptitle(textwrap.fill(heading, round(12 * fig.get_figwidth())), size=10, parse_math=False)
    fig.supxlabel(note, size=8)
    return fig


def _nine(height: float) -> tuple[Figure, Any]:
    fig, axes = figure(3, 3, height=height)
    fig.supxlabel(_ALPHA, size=10)
    fig.supylabel("test accuracy", size=10)
    return fig, axes


def published_figure() -> Figure:
    """Draw the paper's nine panels."""
    panels, (fig, axes) = paper_panels(), _nine(2.2)
    colours = _colours(*(runs["lr_over_b"] for runs in panels.values()))
    for ax, (title, runs) in zip(axes.flat, panels.items(), strict=True):
        _dots(ax, runs, colours, s=16)
        ax.set_title(title)
    fig.colorbar(colours, ax=axes, label="η / b", shrink=0.6)
    return fig


def panels_figure(panels: dict[str, tuple[pd.DataFrame, dict[str, Any]]]) -> Figure:
    """Draw the nine reduced panels, each titled with its true size and stopping rule."""
    fig, axes = _nine(2.75)
    for ax, (title, (results, manifest)) in zip(axes.flat, panels.items(), strict=False):
        accuracy_panel(ax, results, small=True)
        settings, images = manifest["settings"], manifest["data"].split()[0]
        size = f"{images} images, NLL < {settings['target_nll']:g}"
        ax.set_title(f"{title}, width {settings['width']}\n{size}\n{ax.get_title()}", size=8)
    return fig


def comparison_figure(ours: dict[str, pd.DataFrame], x: str, *ys: str) -> Figure:
    """Lay our full-size runs over the paper's: a column for each panel, and a row for each y."""
    labels = {"alpha_hat": r"$\hat\alpha$", "lr_over_b": "η / b", "test_accuracy": "test accuracy"}
    height = 3.6 if len(ys) == 1 else 2.8
    fig, axes = figure(len(ours), len(ys), height=height, squeeze=False, sharex="col")
    for column, (title, results) in zip(axes.T, ours.items(), strict=False):
        paper, runs = paper_panels()[title], points(results)
        for ax, y in zip(column, ys, strict=True):
            ax.plot(paper[x], paper[y], "o", color="0.55", mfc="none", label="the paper")
            bars = _errors(runs, y, 10_000) if x == "lr_over_b" else None
            ax.errorbar(runs[x], runs[y], bars, fmt="D", color="C1", elinewidth=0.8, label="ours")
            if y == "test_accuracy":
                ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
            ax.set_ylabel(labels[y])
        column[0].set_title(title)
        column[-1].set_xlabel(_ALPHA if x == "alpha_hat" else labels[x])
    axes[-1, 0].legend(loc="lower center")
    return fig
