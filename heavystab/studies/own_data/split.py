"""One split of a user's table, and the exact stability and losses on it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from heavystab import _checks
from heavystab._checks import Array
from heavystab.readers.tables import Table, collinear
from heavystab.theory.bounds import unit_bound
from heavystab.theory.law import Law
from heavystab.theory.sgd import HeavyTailedSGD, decomposed_law, dynamics_of
from heavystab.theory.spectrum import Neighbours, Spectrum
from heavystab.theory.stability import greatest_change
from heavystab.theory.stable import shifted_moment

MOST_FEATURES = 1000  # a change in the law takes about 300 matrices of this size
# The multiples of the noise that are tried, with the user's own first.
_NOISE_FACTORS = (1, 0, 0.1, 10, 0.03, 0.3, 0.5, 2, 4)
_SUSPECTS = 4  # rows by each of two measures of influence
_TINY_CHANGE = 1e-3  # below this share of a loss, subtracting two losses keeps too few digits
_FAR = 5  # a held-out row with this many times the leverage of any training row is named


@dataclass(frozen=True, eq=False)
class Split:
    """Training rows, held-out rows, and the number that each row has in its file."""

    X: Array
    y: Array
    row_numbers: np.ndarray
    X_test: Array
    y_test: Array
    test_row_numbers: np.ndarray
    spectrum: Spectrum
    damping: float  # the ridge plus 1/time: the curvature below which little is learnt

    @classmethod
    def of(cls, table: Table, seed: Any, standardise: bool = True, damping: float = 0.0) -> Self:
        """Hold out a random fifth. Means and standard deviations come from the training rows."""
        n, d = table.X.shape
        _check_size(n, d, damping)
        test, train = np.split(np.random.default_rng(seed).permutation(n), [math.ceil(n / 5)])
        columns = np.column_stack([table.X, np.zeros(n) if table.y is None else table.y])
        if standardise:
            columns -= columns[train[0]].copy()  # first, so that a constant becomes exactly zero
            columns -= columns[train].mean(axis=0)
            spread = columns[train].std(axis=0)
            columns /= np.where(spread > 0, spread, 1)
        X = columns[:, :d]
        y = columns[:, d]
        if not damping:
            _check_rank(table, X, train, test)
        return cls(
            X=X[train],
            y=y[train],
            row_numbers=table.row_numbers[train],
            X_test=X[test],
            y_test=y[test],
            test_row_numbers=table.row_numbers[test],
            spectrum=Spectrum.of(X[train], y[train]),
            damping=damping,
        )

    def leverage(self, rows: Array) -> Array:
        """Return x·(XᵀX + n·damping·I)⁻¹x for each of the rows."""
        weights = 1 / (self.spectrum.values + self.damping) / len(self.X)
        return (rows @ self.spectrum.vectors) ** 2 @ weights

    def far_rows(self) -> list[int]:
        """Return the numbers of the held-out rows that lie far outside the training rows."""
        held_out = self.leverage(self.X_test)
        usual = self.leverage(self.X).max()
        if self.X.shape[1] >= len(self.X) / 2:  # with so many columns, every new row lies outside
            usual = max(usual, np.quantile(held_out, 0.5, method="lower"))
        return self.test_row_numbers[held_out > _FAR * usual].tolist()

    def suspects(self) -> pd.DataFrame:
        """Return the training rows of greatest leverage, and those of greatest Cook's distance.

        The first kind changes the spread of the law most, and the second its centre.
        """
        leverage = self.leverage(self.X)
        if leverage.max() > 1 - 1e-9 and not self.damping:
            raise ValueError(
                f"Row {self.row_numbers[leverage.argmax()]} alone fixes one direction, as when a "
                "column differs in just that row. Its neighbour has no stationary law: name that "
                "column in drop, or set ridge or a finite horizon"
            )
        residual = self.y - self.X @ self.spectrum.with_ridge(self.damping).solution
        cooks_distance = residual**2 * leverage / np.maximum(1 - leverage, 1e-9) ** 2
        scores = [score for score in (leverage, cooks_distance) if score.any()]
        chosen = np.unique([np.argsort(-score)[:_SUSPECTS] for score in scores])
        columns = {"row": self.row_numbers, "leverage": leverage, "residual": residual}
        return pd.DataFrame(columns).iloc[chosen]

    def laws(self, algorithms: Sequence[HeavyTailedSGD], spectrum: Spectrum) -> list[Law]:
        """Return each algorithm's law, on the training rows or on a neighbour's spectrum."""
        start = np.zeros(self.X.shape[1])
        return [decomposed_law(sgd, spectrum, start) for sgd in algorithms]

    def without(self, index: int) -> Neighbours:
        """Return the pair in which one training row, with its label, is replaced by zeros."""
        X_hat = self.X.copy()
        y_hat = self.y.copy()
        X_hat[index] = 0
        y_hat[index] = 0
        return Neighbours.of(self.X, X_hat, self.y, y_hat)


def _check_size(n: int, d: int, damping: float) -> None:
    if d > MOST_FEATURES:
        _checks.refuse("the number of features", d, f"at most {MOST_FEATURES} here")
    needed = 4 if damping else math.ceil(1.25 * (d + 2))
    if n < needed:
        remedy = "add rows"
        if not damping:
            remedy += ", name columns in drop, or set ridge or a finite horizon"
        raise ValueError(
            f"{d} features and a held-out fifth need at least {needed} rows, and the table has "
            f"{n}: {remedy}"
        )


def _check_rank(table: Table, X: Array, train: np.ndarray, test: np.ndarray) -> None:
    """Refuse training rows that leave a direction free, and name a held-out row that fixes it."""
    problem = collinear(X[train], table.names)
    if not problem:
        return
    message = (
        f"The training rows have no stationary law. {problem}, or set ridge or a finite horizon"
    )
    if not collinear(X, table.names):
        _, directions = np.linalg.eigh(X[train].T @ X[train])
        culprit = test[np.abs(X[test] @ directions[:, 0]).argmax()]
        message += f". Row {table.row_numbers[culprit]} breaks that pattern, but it is held out"
    raise ValueError(message)


def measure(
    split: Split,
    algorithms: Sequence[HeavyTailedSGD],
    p: float,
    *,
    with_bound: bool,
    progress: Callable[[float], None],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each noise factor and algorithm, and each suspect's greatest effect.

    ``with_bound`` adds the bound at the first noise factor, and gives its stability in full
    precision. ``progress`` is called with the share of the work that is done.
    """
    X_test = split.X_test
    y_test = split.y_test
    noise = algorithms[0].noise
    factors = _NOISE_FACTORS if noise else (1,)
    suspects = split.suspects()
    progress(0)
    alphas = np.array([sgd.alpha for sgd in algorithms])
    # From α = 1 on, the law of the least α gives the exponents of all the others.
    needed = [algorithms[int(alphas.argmin())]] if alphas.min() >= 1 else algorithms
    laws = split.laws(needed, split.spectrum)
    train_loss = _losses(laws, alphas, factors, p, split.X, split.y).mean(axis=2)
    before = _losses(laws, alphas, factors, p, X_test, y_test)

    shape = (len(suspects), *train_loss.shape)  # by suspect, noise factor and algorithm
    changes = np.zeros(shape)
    places = np.zeros(shape, dtype=int)
    bounds = np.full(shape, math.nan)
    for i, index in enumerate(suspects.index):
        pair = split.without(index)
        laws_hat = split.laws(needed, pair.spectrum_hat)
        change = np.abs(_losses(laws_hat, alphas, factors, p, X_test, y_test) - before)
        changes[i] = change.max(axis=2)
        places[i] = change.argmax(axis=2)
        if with_bound:
            bounds[i, 0] = _bounds(algorithms, pair, split, p, laws[0], laws_hat[0])
            greatest_losses = before[0].max(axis=1)
            for k in np.flatnonzero(changes[i, 0] < _TINY_CHANGE * greatest_losses).tolist():
                near = change[0, k] >= changes[i, 0, k] - 1e-7 * greatest_losses[k]
                sgd = algorithms[k]
                changes[i, 0, k] = greatest_change(sgd, pair, X_test[near], y_test[near], p)
        progress((i + 1) / len(suspects))

    worst = changes.argmax(axis=0)
    worst_place = np.take_along_axis(places, worst[None], axis=0)[0]
    test_loss = before.mean(axis=2)
    columns = {
        "alpha": np.tile([sgd.alpha for sgd in algorithms], len(factors)),
        "stability": changes.max(axis=0),
        "bound": bounds.max(axis=0),
        "gap": test_loss - train_loss,
        "train_loss": train_loss,
        "test_loss": test_loss,
        "worst_row": suspects["row"].to_numpy()[worst],
        "worst_test_row": split.test_row_numbers[worst_place],
        "noise": noise * np.repeat(factors, len(algorithms)),
    }
    curves = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    suspects = suspects.assign(change=changes[:, 0].max(axis=1))
    return curves, suspects.sort_values("change", ascending=False, ignore_index=True)


def measure_ridges(
    split: Split, sgd: HeavyTailedSGD, ridges: Sequence[float], p: float
) -> pd.DataFrame:
    """Return a row for each added ridge at which the algorithm converges, without noise.

    A ridge changes which rows matter most, so trying only the usual suspects would flatter it. We
    blank those, and also the suspects that each ridge picks.
    """
    L = split.spectrum.values[-1] + sgd.ridge
    ridges = [ridge for ridge in ridges if (sgd.eta or 0) * (L + ridge) < 2 * (1 + sgd.momentum)]
    algorithms = [replace(sgd, noise=0, ridge=sgd.ridge + ridge) for ridge in ridges]
    suspects = set(split.suspects().index)
    for ridge in ridges:
        suspects.update(replace(split, damping=split.damping + ridge).suspects().index)

    def losses(spectrum: Spectrum) -> Array:
        start = np.zeros(split.X.shape[1])
        centres = np.empty((len(algorithms), len(start)))
        for k, algorithm in enumerate(algorithms):
            ridged = spectrum.with_ridge(algorithm.ridge)
            centres[k] = dynamics_of(algorithm, ridged.values).centre(ridged, start)
        predictions = centres @ split.X_test.T
        return np.abs(predictions - split.y_test) ** p

    before = losses(split.spectrum)
    changes = [np.abs(losses(split.without(i).spectrum_hat) - before) for i in suspects]
    stability = np.max(changes, axis=(0, 2))
    return pd.DataFrame({"ridge": ridges, "stability": stability, "test_loss": before.mean(axis=1)})


def _losses(
    laws: Sequence[Law], alphas: Array, factors: Sequence[float], p: float, X: Array, y: Array
) -> Array:
    """Return expected losses by noise factor, α and row. The noise only scales G."""
    if alphas.min() >= 1:
        exponents = laws[0].exponents_at(X, alphas)
    else:
        exponents = np.array([law.exponent(X) for law in laws])
    shifts = np.tile(X @ laws[0].centre - y, len(factors))
    losses = np.empty((len(factors), len(alphas), len(X)))
    for k, alpha in enumerate(alphas.tolist()):
        G = np.outer(np.power(factors, alpha), exponents[k])
        losses[:, k] = shifted_moment(p, alpha, shifts, G.ravel()).reshape(G.shape)
    return losses


def _bounds(
    algorithms: Sequence[HeavyTailedSGD],
    pair: Neighbours,
    split: Split,
    p: float,
    law: Law,
    law_hat: Law,
) -> Array:
    """Add the term for labels (Appendix E) to each bound for zero labels. NaN if none is proved.

    That term needs only the two centres, which are the same for every α.
    """
    if not 1 <= p <= 2:
        return np.full(len(algorithms), math.nan)
    before = np.abs(split.X_test @ law.centre - split.y_test) ** p
    after = np.abs(split.X_test @ law_hat.centre - split.y_test) ** p
    radius = np.linalg.norm(split.X_test, axis=1).max()
    for_zero_labels = radius**p * np.array([unit_bound(sgd, pair, p) for sgd in algorithms])
    return for_zero_labels + np.abs(after - before).max()
