"""The α with the smallest expected gap, over the range of the data and the step size."""

from collections.abc import Callable
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from heavystab._checks import Array
from heavystab.style import colour, figure
from heavystab.theory.stable import alphas_above

# a = 10^(k/8) and η = 10^(j/4), so that ηa² takes few distinct values, 10^((k + j)/4).
_RANGE_POWERS = range(21)
_STEP_POWERS = range(-16, 1)
_GREYS = {"diverged": ("0.55", "the recursion diverges"), "unresolved": ("0.9", "the gap is 0")}


def best_tails(gap: Callable[[int, float, float, float], float], d: int, p: float) -> pd.DataFrame:
    """Return a row for each a and η, from the expected ``gap(d, a, alpha, eta)`` in a power p.

    The contraction I - ηA depends on a and η only through h = ηa². Given h, the iterate scales
    with η^(1/α) and a data point with a. So one computation at η = 1 serves each value of h.

    ``status`` is "diverged" if the recursion diverges, and "unresolved" if the gap is zero, as it
    is after one step. Neither has a ``best_alpha``.
    """
    alphas = np.array(alphas_above(p))

    @cache
    def at_unit_step(power: int) -> Array:
        return np.array([gap(d, 10 ** (power / 8), alpha, 1.0) for alpha in alphas])

    rows = []
    for k, j in product(_RANGE_POWERS, _STEP_POWERS):
        eta = 10 ** (j / 4)
        row: dict[str, object] = {"d": d, "a": 10 ** (k / 8), "eta": eta}
        gaps = at_unit_step(k + j) * (eta ** (1 / alphas - 1 / 2)) ** p
        if np.isnan(gaps).any():
            row["status"] = "diverged"
        elif not gaps.any():
            row["status"] = "unresolved"
        else:
            best = np.abs(gaps).argmin()
            row["status"] = "converged"
            row["best_alpha"] = alphas[best]
            row["best_gap"] = gaps[best]
            row["gaussian_gap"] = gaps[-1]
        rows.append(row)
    columns = ["d", "a", "eta", "status", "best_alpha", "best_gap", "gaussian_gap"]
    return pd.DataFrame(rows, columns=columns)


def map_figure(best: pd.DataFrame, title: str) -> Figure:
    """Draw the best α over the range a and the step η. Cells with no answer are grey."""
    fig, ax = figure(height=4.4)
    status = best.pivot(index="eta", columns="a", values="status")
    alphas = best.pivot(index="eta", columns="a", values="best_alpha")
    grid = [_edges(status.columns), _edges(status.index)]
    patches = []
    for name, (grey, label) in _GREYS.items():
        if (best["status"] == name).any():
            ax.pcolormesh(*grid, np.where(status == name, 1, np.nan), cmap=ListedColormap([grey]))
            patches.append(Patch(fc=grey, ec="black", label=label))
    levels = np.unique(best["best_alpha"].dropna())
    if len(levels):
        bounds = np.concatenate([[levels[0] - 0.05], (levels[1:] + levels[:-1]) / 2, [2.05]])
        colours = ListedColormap([colour(level) for level in levels])
        cells = ax.pcolormesh(*grid, alphas, cmap=colours, norm=BoundaryNorm(bounds, len(levels)))
        fig.colorbar(cells, ax=ax, ticks=levels, label="α with the smallest expected gap")
    ax.legend(handles=patches, loc="upper right", frameon=True)
    ax.set(xscale="log", yscale="log", xlabel="range a of the data", ylabel="step size η")
    ax.set_title(title)
    return fig


def _edges(centres: pd.Index) -> Array:
    """Return the borders between cells that are evenly spaced on a logarithmic axis."""
    half = np.sqrt(centres[1] / centres[0])
    return np.append(centres / half, centres[-1] * half)
