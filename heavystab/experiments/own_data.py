"""Exact stability and generalisation on a user's own regression table."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from heavystab import _checks
from heavystab._checks import Array
from heavystab.readers.tables import Table, collinear
from heavystab.runs import typed
from heavystab.runs.settings import Settings, setting
from heavystab.runs.sweep import Progress
from heavystab.theory.bounds import unit_bound
from heavystab.theory.moments import alphas_above
from heavystab.theory.neighbours import Neighbours
from heavystab.theory.sgd import HeavyTailedSGD, decomposed_law
from heavystab.theory.spectrum import Spectrum
from heavystab.theory.stability import greatest_change

MOST_FEATURES = 1000  # a change in the law takes about 300 matrices of this size
_SUSPECTS = 4  # rows by each of two measures of influence


@dataclass(frozen=True)
class TableSettings(Settings):
    """The parameters of ``05_your_data``."""

    data: Path | None = setting(
        None, typed.file, "a CSV, TSV, .xlsx or .npy file; None is the diabetes data"
    )
    target: str | None = setting(
        None, typed.column, "the column of labels; None gives a file zero labels, as in the paper"
    )
    standardise: bool = setting(True, typed.switch, "whether to centre and scale each column")


PARAMETERS = (TableSettings,)


def diabetes(target: str | None = None) -> Table:
    """Return scikit-learn's diabetes data (Efron, Hastie, Johnstone and Tibshirani, 2004)."""
    from sklearn.datasets import load_diabetes

    if target is not None:
        _checks.refuse("target", target, "left out, unless data names a file")
    data = load_diabetes(scaled=False)
    rows = np.arange(1, len(data.data) + 1)
    return Table(data.data, data.target, data.feature_names, "progression", rows, [])


@dataclass(frozen=True, eq=False)
class Split:
    """Training rows, held-out rows, and the number that each training row has in its file."""

    X: Array
    y: Array
    X_test: Array
    y_test: Array
    row_numbers: np.ndarray
    spectrum: Spectrum

    @classmethod
    def of(cls, table: Table, seed: int, standardise: bool = True) -> Self:
        """Hold out a random fifth. Means and standard deviations come from the training rows."""
        n, d = table.X.shape
        if d > MOST_FEATURES:
            _checks.refuse("the number of features", d, f"at most {MOST_FEATURES} here")
        if n - math.ceil(n / 5) < d + 2:
            allowed = f"at least {math.ceil(1.25 * (d + 2))} for {d} features and a held-out fifth"
            _checks.refuse("the number of rows", n, allowed)
        test, train = np.split(np.random.default_rng(seed).permutation(n), [math.ceil(n / 5)])
        both = np.column_stack([table.X, np.zeros(n) if table.y is None else table.y])
        if standardise:
            both -= both[train[0]].copy()  # first, so that a constant column becomes exactly zero
            both -= both[train].mean(axis=0)
            both /= np.where((spread := both[train].std(axis=0)) > 0, spread, 1)
        X, y = both[train, :d], both[train, d]
        if problem := collinear(X, table.names):
            raise ValueError(f"The training rows have no stationary law. {problem}")
        return cls(X, y, both[test, :d], both[test, d], table.row_numbers[train], Spectrum.of(X, y))

    @property
    def largest_step(self) -> float:
        """The step 2/L, from which on the Euler scheme diverges."""
        return 2 / float(self.spectrum.values[-1])

    def suspects(self) -> pd.DataFrame:
        """Return the training rows of greatest leverage, and those of greatest Cook's distance.

        The first kind changes the spread of the law most, and the second its centre.
        """
        spectrum = self.spectrum
        leverage = (self.X @ spectrum.vectors) ** 2 @ (1 / spectrum.values) / len(self.X)
        residual = self.y - self.X @ spectrum.solution
        if leverage.max() > 1 - 1e-9:
            raise ValueError(
                f"Row {self.row_numbers[leverage.argmax()]} alone fixes one direction, as when a "
                "column differs in just that row. Its neighbour has no stationary law: delete that "
                "column, or add rows"
            )
        scores = [leverage, residual**2 * leverage / (1 - leverage) ** 2]
        chosen = np.unique([np.argsort(-s)[:_SUSPECTS] for s in scores if s.any()])
        columns = {"row": self.row_numbers, "leverage": leverage, "residual": residual}
        return pd.DataFrame(columns).iloc[chosen]

    def without(self, index: int) -> Neighbours:
        """Return the pair in which one training row, with its label, is replaced by zeros."""
        X_hat, y_hat = self.X.copy(), self.y.copy()
        X_hat[index] = y_hat[index] = 0
        return Neighbours.of(self.X, X_hat, self.y, y_hat)


def study(
    split: Split,
    alphas: tuple[float, ...] | None,
    p: float,
    noise: float,
    eta: float | None,
    progress: Progress = lambda done, total: None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each α, and a row for each suspect with its greatest effect at any α."""
    alphas = alphas or alphas_above(p)
    if min(alphas) < 2 and min(alphas) <= p:
        _checks.refuse("alphas", min(alphas), f"above p = {p:g}, or 2, for the loss to be finite")
    algorithms = [HeavyTailedSGD(alpha, noise, eta) for alpha in sorted(alphas)]
    laws = [decomposed_law(sgd, split.spectrum, np.zeros(split.X.shape[1])) for sgd in algorithms]
    train = np.array([law.loss(split.X, split.y, p).mean() for law in laws])
    test = np.array([law.loss(split.X_test, split.y_test, p).mean() for law in laws])

    rows, changes, bounds = split.suspects(), [], []
    for done, index in enumerate(rows.index):
        progress(done, len(rows))
        pair = split.without(index)
        changes.append(
            [greatest_change(a, pair, split.X_test, split.y_test, p) for a in algorithms]
        )
        bounds.append([_bound(sgd, pair, split, p) for sgd in algorithms])
    progress(len(rows), len(rows))
    results = pd.DataFrame(
        {"alpha": sorted(alphas), "stability": np.max(changes, 0), "bound": np.max(bounds, 0)}
        | {"gap": test - train, "train_loss": train, "test_loss": test}
        | {"worst_row": rows["row"].to_numpy()[np.argmax(changes, 0)]}
    )
    rows = rows.assign(change=np.max(changes, 1))
    return results, rows.sort_values("change", ascending=False, ignore_index=True)


def _bound(sgd: HeavyTailedSGD, pair: Neighbours, split: Split, p: float) -> float:
    """Add the term for labels (Appendix E) to the bound for zero labels. NaN if none is proved."""
    if not 1 <= p <= 2 or (sgd.eta or 0) * pair.L > 1:
        return math.nan
    spread = np.linalg.norm(split.X_test, axis=1).max() ** p * unit_bound(sgd, pair, p)
    before, after = (
        np.abs(split.X_test @ spectrum.solution - split.y_test) ** p
        for spectrum in (pair.spectrum, pair.spectrum_hat)
    )
    return float(spread + np.abs(after - before).max())
