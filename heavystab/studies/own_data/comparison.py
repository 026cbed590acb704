"""Noise against a ridge on a user's table, compared split by split.

The table ``contenders`` has a row for each split and method, with its ``stability`` and its
``test_loss``. A method is an ``alpha``, a ``noise`` and an added ``ridge``. Without noise, its
``alpha`` is NaN. The *plain* fit is the method with no noise and no added ridge.
"""

import math

import pandas as pd
from matplotlib.figure import Figure

from heavystab import _student
from heavystab.style import colour, figure

METHOD = ["alpha", "noise", "ridge"]
_MEASURES = ["stability", "test_loss"]


def comparison(contenders: pd.DataFrame) -> pd.DataFrame:
    """Return each method's means, and its paired differences from the plain fit."""
    plain = _plain(contenders).set_index("split")
    table = pd.DataFrame()
    for measure in _MEASURES:
        change = contenders[measure] - contenders["split"].map(plain[measure])
        by_method = contenders.assign(change=change).groupby(METHOD, dropna=False)
        table[measure] = by_method[measure].mean()
        table[f"{measure}_change"] = by_method["change"].mean()
        table[f"{measure}_change_se"] = by_method["change"].sem()
    return table.reset_index().sort_values(["noise", "ridge", "alpha"], ignore_index=True)


def recommendation(contenders: pd.DataFrame, noise: float) -> str:
    """Say whether to add this much noise, at which α, and whether a ridge does better."""
    plain = _plain(contenders)
    if not plain["stability"].any():
        return (
            "Do not add noise. Without it, no row that we tried changes a held-out loss at all, as "
            "happens when the labels are zero. Name a target to get a real comparison."
        )
    if len(plain) < 2:
        return "One split cannot tell the methods apart. Raise splits to get a recommendation."

    ridges = [splits for ridge, splits in contenders.groupby("ridge") if ridge > 0]
    ridges = [ridge for ridge in ridges if _is_clearly_lower(ridge, plain, "stability")]
    if noise == 0:
        return f"No noise was tried. {_cheapest_ridge(ridges, plain)}"

    noisy = _best_tail(contenders[contenders["noise"] == noise])
    alpha = noisy["alpha"].iloc[0]
    effects = f"{_effects(noisy, plain)} (95% intervals)"
    at_best = f"Noise of scale {noise:g} is best at α = {alpha:g}, where it {effects}."
    cheaper = [ridge for ridge in ridges if _is_clearly_lower(ridge, noisy, "test_loss")]
    rivals = [ridge for ridge in cheaper if _difference(ridge, noisy, "stability").mean() <= 0]
    if rivals:
        return f"Use a ridge in place of noise. {at_best} {_cheapest_ridge(rivals, plain)}"
    if _is_clearly_lower(noisy, plain, "stability"):
        no_rival = "No ridge that we tried is as stable at a clearly lower loss."
        return f"Add noise if stability is worth its price to you. {at_best} {no_rival}"
    verdict = "Do not add this much noise, since it is not clearly more stable than none."
    return f"{verdict} {at_best} {_cheapest_ridge(ridges, plain)}"


def comparison_figure(table: pd.DataFrame, noise: float) -> Figure:
    """Draw stability against held-out loss, as each noise and the ridge grow from the plain fit."""
    fig, ax = figure(height=4.4)
    start = _plain(table)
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


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the fit with no noise and no added ridge."""
    return table[(table["noise"] == 0) & (table["ridge"] == 0)]


def _difference(first: pd.DataFrame, second: pd.DataFrame, measure: str) -> pd.Series:
    """Subtract one method's measure from another's, on each split."""
    return first.set_index("split")[measure] - second.set_index("split")[measure]


def _margin(differences: pd.Series) -> float:
    """Return half the width of Student's 95% interval for the mean."""
    return float(_student.margin(differences.sem(), len(differences) - 1))


def _is_clearly_lower(first: pd.DataFrame, second: pd.DataFrame, measure: str) -> bool:
    differences = _difference(first, second, measure)
    return bool(differences.mean() + _margin(differences) < 0)


def _least(methods: list[pd.DataFrame], measure: str) -> pd.DataFrame:
    return min(methods, key=lambda splits: splits[measure].mean())


def _best_tail(at_one_noise: pd.DataFrame) -> pd.DataFrame:
    """Return the α of least loss, among those that the most stable does not clearly beat."""
    tails = [splits for _, splits in at_one_noise.groupby("alpha")]
    most_stable = _least(tails, "stability")
    tied = [tail for tail in tails if not _is_clearly_lower(most_stable, tail, "stability")]
    return _least(tied, "test_loss")


def _cheapest_ridge(ridges: list[pd.DataFrame], plain: pd.DataFrame) -> str:
    """Describe the one of least loss, among some ridges that are clearly more stable than none."""
    if not ridges:
        return "No ridge that we tried is clearly more stable than none."
    ridge = _least(ridges, "test_loss")
    return f"An added ridge of {ridge['ridge'].iloc[0]:g}, with no noise, {_effects(ridge, plain)}."


def _effects(method: pd.DataFrame, plain: pd.DataFrame) -> str:
    def percent(measure: str) -> str:
        changes = 100 * _difference(method, plain, measure) / plain[measure].mean()
        return f"{changes.mean():+,.1f}% ± {_margin(changes):,.1f}"

    stability = percent("stability")
    loss = percent("test_loss")
    return f"changes the worst effect of one row by {stability}, and the held-out loss by {loss}"
