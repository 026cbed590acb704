"""Figure 2: the accuracy of trained networks against their tail index."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from heavystab.notebook.display import figure


def accuracy_panel(ax: Axes, results: pd.DataFrame, small: bool = False) -> Axes:
    """Plot Figure 2: test accuracy against the estimated tail index, coloured by η/b."""
    ratios = results["lr"] / results["batch_size"]
    norm = LogNorm(ratios.min() / 1.1, ratios.max() * 1.1)
    style: dict[str, Any] = {"s": 28 if small else 70, "edgecolors": "black", "linewidths": 0.5}
    for status, marker in (("stopped", "X"), ("converged", "o")):
        runs = results[chosen := results["status"] == status]
        if not small:
            ax.hlines(
                runs["test_accuracy"], runs["alpha_low"], runs["alpha_high"], "0.75", zorder=0
            )
        label = "stopped at the step limit" if status == "stopped" and len(runs) else None
        place = runs["alpha_hat"], runs["test_accuracy"]
        points = ax.scatter(
            *place, c=ratios[chosen], norm=norm, cmap="plasma", marker=marker, label=label, **style
        )
    bar = ax.figure.colorbar(points, ax=ax, label="" if small else "η / b", format="{x:g}")
    bar.locator = LogLocator(subs=(1, 3) if ratios.max() < 1000 * ratios.min() else (1,))
    bar.minorticks_off()
    counts = ", ".join(f"{n} {status}" for status, n in results["status"].value_counts().items())
    if small:
        ax.set_title(counts, size=8)
        ax.xaxis.set_major_locator(MaxNLocator(3))
        for each in (ax, bar.ax):
            each.tick_params(labelsize=8)
        return ax
    if (results["status"] == "stopped").any():
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17))
    ax.set_xlabel(r"estimated tail index $\hat\alpha$, with 95% interval (heavier to the left)")
    ax.set(ylabel="test accuracy", title=f"Runs: {counts}")
    return ax


def panels_figure(panels: dict[str, tuple[pd.DataFrame, dict[str, Any]]]) -> Figure:
    """Draw the nine stored panels, each titled with its true size and stopping rule."""
    fig, axes = figure(3, 3, height=2.75)
    for ax, (title, (results, made)) in zip(axes.flat, panels.items(), strict=False):
        accuracy_panel(ax, results, small=True)
        settings, images = made["settings"], made["data"].split()[0]
        size = f"{images} images, NLL < {settings['target_nll']:g}"
        ax.set_title(f"{title}, width {settings['width']}\n{size}\n{ax.get_title()}", size=8)
    fig.supxlabel(
        r"estimated tail index $\hat\alpha$ (heavier to the left); colour is η / b", size=10
    )
    fig.supylabel("test accuracy", size=10)
    return fig
