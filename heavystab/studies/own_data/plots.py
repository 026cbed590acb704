"""The two figures of a study of a user's table."""

import math

import pandas as pd
from matplotlib.figure import Figure

from heavystab.studies.own_data.comparison import plain_fit, standard_error
from heavystab.style import colour, figure

_LABELS = {
    "stability": "stability (lower is more stable)",
    "gap": "gap",
    "test_loss": "held-out loss",
}


def stability_figure(splits: pd.DataFrame, noise: float, overlap: float) -> Figure:
    """Draw each measure against α, with its standard error, beside the fit without noise."""
    fig, axes = figure(3, height=3)
    for ax, (column, label) in zip(axes, _LABELS.items(), strict=True):
        by_alpha = splits[splits["noise"] == noise].groupby("alpha")[column]
        mean = by_alpha.mean()
        errors = standard_error(by_alpha, overlap)
        baseline = splits.loc[splits["noise"] == 0, column].mean()
        ax.errorbar(mean.index, mean, errors, fmt=".-", color="black", label="with noise")
        ax.axhline(baseline, color="C1", linestyle=":", label="without noise")
        is_wide = mean.max() > 20 * mean.min() > 0 and baseline > 0
        ax.set(xlabel="α", ylabel=label, yscale="log" if is_wide else "linear")
    fig.legend(*ax.get_legend_handles_labels(), loc="outside lower left", ncols=2)
    return fig


def comparison_figure(table: pd.DataFrame, noise: float) -> Figure:
    """Draw stability against held-out loss, as each noise and the ridge grow from the plain fit."""
    fig, ax = figure(height=4.4)
    start = plain_fit(table)
    for alpha, levels in table[table["noise"] > 0].groupby("alpha"):
        curve = pd.concat([start, levels])
        ax.plot(curve["test_loss"], curve["stability"], color=colour(alpha), label=f"α = {alpha:g}")
        own = levels[levels["noise"] == noise]
        ax.plot(own["test_loss"], own["stability"], "o", color=colour(alpha), markersize=5)
    ridges = table[table["noise"] == 0]
    ax.plot(ridges["test_loss"], ridges["stability"], "s-", color="C3", label="ridge, no noise")
    ax.plot(start["test_loss"], start["stability"], "k*", markersize=12, label="neither")

    # Heavy tails and large noises lie far away, so we keep to the losses that a user might accept.
    least_loss = table["test_loss"].min()
    with_noise = table.loc[table["noise"] == noise, "test_loss"].min()
    width = max(0.3 * least_loss, 2 * (with_noise - least_loss))
    if width > 0:
        in_view = table[table["test_loss"] <= least_loss + width]
        ax.set_xlim(least_loss - 0.04 * width, least_loss + width)
        ax.set_ylim(0, 1.15 * in_view["stability"].max() or 1)
    ax.locator_params(axis="x", nbins=6)
    ax.set_xlabel("held-out loss (lower is better)")
    ax.set_ylabel("worst effect of one row\n(lower is more stable)")
    title = f"dots: noise {noise:g}" if noise else None
    columns = math.ceil(len(ax.get_legend_handles_labels()[1]) / 20)
    fig.legend(loc="outside right center", title=title, ncols=columns)
    return fig
