"""The chapters' plots. Exact values are lines, simulations are points, and bounds are dashes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from heavystab._checks import Array
from heavystab.paper.montecarlo import Estimate
from heavystab.tails.cf_check import LEVEL
from heavystab.theory.law import Law

PRINTED: dict[str, Any] = {"color": "#D55E00", "linestyle": "--", "label": "printed bound"}
CORRECTED: dict[str, Any] = {"color": "#009E73", "linestyle": "-.", "label": "corrected bound"}


def density(law: Law, z: Array) -> Array:
    """Return the density of a centred law on the line, by inverting its characteristic function."""
    scale = law.exponent([1.0]) ** (1 / law.alpha)
    highest = 25 ** (1 / law.alpha) / scale  # the characteristic function is exp(-25) here
    u = np.linspace(0, highest, 4000)
    return np.trapezoid(np.cos(np.outer(z, u)) * law.cf(u).real, u) / np.pi


def histogram(ax: Axes, draws: Array, **style: Any) -> Axes:
    """Plot the density of the bulk of heavy-tailed draws, and say how many lie outside it."""
    low, high = np.quantile(draws, [0.25, 0.75])
    reach = 3 * (high - low) if high > low else 1.0
    counts, edges = np.histogram(draws, bins=45, range=(low - reach, high + reach))
    centres = (edges[:-1] + edges[1:]) / 2
    ax.plot(centres, counts / np.diff(edges) / len(draws), "o", **style)
    ax.set_xlim(edges[0], edges[-1])
    _count_outside(ax, len(draws) - counts.sum(), len(draws))
    return ax


def cloud(ax: Axes, points: Array, reach: float, **style: Any) -> Axes:
    """Scatter the points within a square, and say how many lie outside it."""
    inside = (np.abs(points) <= reach).all(axis=1)
    ax.scatter(points[inside, 0], points[inside, 1], s=3, linewidths=0, **style)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    _count_outside(ax, int(np.sum(~inside)), len(points))
    return ax


def simulation(
    ax: Axes, x: Array, estimate: Estimate, color: Any = "black", label: str = ""
) -> Axes:
    """Plot an exact curve, with its simulation and the simulation's band."""
    low = estimate.value - estimate.margin
    high = estimate.value + estimate.margin
    ax.plot(x, estimate.exact, color=color, label=label or "exact")
    ax.fill_between(x, low, high, color=color, alpha=0.18, linewidth=0)
    points_label = None if label else f"simulated, with {LEVEL:.1%} band"
    ax.plot(x, estimate.value, "o", color=color, markersize=3, label=points_label)
    return ax


def bound_panel(
    ax: Axes, x: Any, exact: Any, printed: Any, corrected: Any, label: str = "exact"
) -> Axes:
    """Plot a quantity with its bounds, on a logarithmic axis. A bound of None is left out."""
    ax.semilogy(x, exact, color="black", label=label)
    _plot_bounds(ax, x, exact, printed, corrected)
    return ax


def lemma_panel(ax: Axes, norms: Array, estimate: Estimate, printed: Any, corrected: Any) -> Axes:
    """Plot |ψ - ψ̂|, simulated and exact, with both bounds, and print what the simulation says."""
    simulation(ax, norms, estimate)
    _plot_bounds(ax, norms, estimate.exact, printed, corrected)
    ax.set(xlabel="‖u‖", ylabel=r"$|\psi(u) - \hat\psi(u)|$", ylim=(0, None))
    highest_bound = max(corrected.max(), printed.max())
    if highest_bound > 4 * estimate.exact.max():
        ax.set(ylim=(estimate.exact.max() / 50, 1.3 * highest_bound), yscale="log")

    print(estimate.summary())
    for name, bound in (("Printed", printed), ("Corrected", corrected)):
        verdicts = estimate.verdicts(bound).tolist()
        words = ("violated", "respected", "inconclusive")
        counts = ", ".join(f"{word} at {verdicts.count(word)}" for word in words)
        print(f"{name} bound, over {len(norms)} points: {counts}")
    return ax


def legend_below(ax: Axes) -> None:
    """Put the legend for all panels under the figure, with each label once.

    A phone shows one panel at a time, from the left. So the legend stands on the left, except
    that what only the last panel has stands on the right.
    """
    figure: Any = ax.get_figure(root=True)
    left: dict[str, Any] = {}
    right: dict[str, Any] = {}
    for panel in figure.axes:
        for handle, label in zip(*panel.get_legend_handles_labels(), strict=True):
            is_last = len(figure.axes) > 1 and panel is figure.axes[-1]
            (right if is_last and label not in left else left)[label] = handle
    for side, entries in (("left", left), ("right", right)):
        if entries:
            figure.legend(entries.values(), entries.keys(), loc=f"outside lower {side}", ncols=2)


def _count_outside(ax: Axes, outside: int, total: int) -> None:
    ax.text(0.02, 0.98, f"{outside:,} of {total:,} outside", transform=ax.transAxes, va="top")


def _plot_bounds(ax: Axes, x: Any, exact: Any, printed: Any, corrected: Any) -> None:
    """Plot each bound that is given, and shade where the printed one fails."""
    if corrected is not None:
        ax.plot(x, corrected, **CORRECTED)
    if printed is None:
        return
    ax.plot(x, printed, **PRINTED)
    fails = np.multiply(printed, 1 + 1e-8) < exact  # by more than rounding
    if fails.any():
        ax.fill_between(
            x,
            0,
            1,
            where=fails,
            transform=ax.get_xaxis_transform(),  # so 0 to 1 is the panel's whole height
            label="printed bound fails",
            color=PRINTED["color"],
            alpha=0.08,
            linewidth=0,
        )
