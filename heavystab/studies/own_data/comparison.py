"""Noise and a ridge on a user's table, each compared split by split with neither.

A method is an ``alpha``, a ``noise`` and an added ``ridge``. Without noise, its ``alpha`` is NaN.
The *plain* fit is the method with no noise and no added ridge.
"""

from typing import Any

import numpy as np
import pandas as pd

from heavystab import _student

METHOD = ["alpha", "noise", "ridge"]
_MEASURES = ["stability", "test_loss"]


def standard_error(by_split: Any, overlap: float) -> Any:
    """Return the standard error of a mean over splits, for a Series or for each of its groups.

    The splits share their rows, so more of them cannot bring the error to zero. Nadeau and Bengio
    (2003) allow for that by adding ``overlap``, the held-out rows for each training row.
    """
    return by_split.std() * np.sqrt(1 / by_split.count() + overlap)


def comparison(splits: pd.DataFrame, with_ridges: pd.DataFrame, overlap: float) -> pd.DataFrame:
    """Return each method's means, and its paired differences from the plain fit.

    A ridge counts only if it converged on every split.
    """
    noisy = splits[splits["noise"] > 0].assign(ridge=0.0)
    plain = splits[splits["noise"] == 0].drop_duplicates("split").assign(alpha=np.nan, ridge=0.0)
    on_every_split = with_ridges.groupby("ridge")["split"].transform("size") == len(plain)
    ridged = with_ridges[on_every_split].assign(alpha=np.nan, noise=0.0)
    methods = pd.concat([plain, ridged, noisy], ignore_index=True)

    table = pd.DataFrame()
    for measure in _MEASURES:
        change = methods[measure] - methods["split"].map(plain.set_index("split")[measure])
        by_method = methods.assign(change=change).groupby(METHOD, dropna=False)
        table[measure] = by_method[measure].mean()
        table[f"{measure}_change"] = by_method["change"].mean()
        table[f"{measure}_change_se"] = standard_error(by_method["change"], overlap)
    return table.reset_index().sort_values(["noise", "ridge", "alpha"], ignore_index=True)


def plain_fit(table: pd.DataFrame) -> pd.DataFrame:
    """Return the row of a comparison that has no noise and no added ridge."""
    return table[(table["noise"] == 0) & (table["ridge"] == 0)]


def in_words(table: pd.DataFrame, noise: float, splits: int) -> str:
    """Describe three tail indices and three ridges, chosen by position and not by result."""

    def change(method: pd.Series, measure: str) -> str:
        text = f"{method[f'{measure}_change']:+z.2g}"
        if splits == 1:
            return text
        return f"{text} ± {_student.margin(method[f'{measure}_change_se'], splits - 1):.2g}"

    def effects(method: pd.Series) -> str:
        stability = change(method, "stability")
        loss = change(method, "test_loss")
        return f"changes the worst effect by {stability}, and the loss by {loss}."

    plain = plain_fit(table).iloc[0]
    lines = [
        "With no noise and no added ridge, the worst effect of one row is "
        f"{plain['stability']:.3g}, and the held-out loss is {plain['test_loss']:.3g}."
    ]
    for method in _three_of(table[(table["noise"] == noise) & table["alpha"].notna()]):
        lines.append(f"Noise of scale {noise:g} at α = {method['alpha']:g} {effects(method)}")
    for method in _three_of(table[table["ridge"] > 0]):
        lines.append(f"An added ridge of {method['ridge']:g} {effects(method)}")
    if splits == 1:
        lines.append("One split gives no intervals. comparison.csv has every method.")
    else:
        lines.append("Each ± gives a 95% interval. comparison.csv has every method.")
    return "\n".join(lines)


def _three_of(methods: pd.DataFrame) -> list[pd.Series]:
    last = len(methods) - 1
    return [methods.iloc[k] for k in range(len(methods)) if k in (0, last // 2, last)]
