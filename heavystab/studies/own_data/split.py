"""One split of a user's table into training rows and held-out rows."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from heavystab import _checks
from heavystab._checks import Array
from heavystab.readers.tables import Table, collinear
from heavystab.theory.spectrum import Spectrum

MOST_FEATURES = 1000  # a change in the law takes about 300 matrices of this size
# In a table within both of these limits, every training row is blanked in turn.
_SMALL_ROWS = 500
_SMALL_FEATURES = 50
_SUSPECTS = 4  # rows of a larger table, by each of two measures of influence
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
        test, train = np.split(np.random.default_rng(seed).permutation(n), [math.ceil(n / 5)])
        columns = np.column_stack([table.X, np.zeros(n) if table.y is None else table.y])
        if standardise:
            columns = _standardised(columns, train)
        X = columns[:, :d]
        y = columns[:, d]
        split = cls(
            X=X[train],
            y=y[train],
            row_numbers=table.row_numbers[train],
            X_test=X[test],
            y_test=y[test],
            test_row_numbers=table.row_numbers[test],
            spectrum=Spectrum.of(X[train], y[train]),
            damping=damping,
        )
        if not damping:
            _require_law(split.X, table.names, "The training rows of one split")
            lever = int(split.leverage(split.X).argmax())
            subject = f"Without row {split.row_numbers[lever]}, the training rows of one split"
            _require_law(_without(split.X, [lever], standardise), table.names, subject)
        return split

    @property
    def overlap(self) -> float:
        """The number of held-out rows for each training row."""
        return len(self.X_test) / len(self.X)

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

    def residuals(self) -> Array:
        """Return each training label, less its prediction by the fit without noise."""
        return self.y - self.X @ self.spectrum.with_ridge(self.damping).solution

    def rows_to_blank(self) -> list[int]:
        """Return the index of every training row. In a large table, take only the most influential.

        Rows of great leverage change the spread of the law most. Rows of great Cook's distance
        move its centre most.
        """
        n, d = self.X.shape
        if n + len(self.X_test) <= _SMALL_ROWS and d <= _SMALL_FEATURES:
            return list(range(n))
        leverage = self.leverage(self.X)
        cooks_distance = self.residuals() ** 2 * leverage / np.maximum(1 - leverage, 1e-9) ** 2
        scores = [score for score in (leverage, cooks_distance) if score.any()]
        return np.unique([np.argsort(-score)[:_SUSPECTS] for score in scores]).tolist()

    def blanked(self, index: int) -> tuple[Array, Array]:
        """Return the neighbour in which one training row, with its label, is replaced by zeros."""
        X_hat = self.X.copy()
        y_hat = self.y.copy()
        X_hat[index] = 0
        y_hat[index] = 0
        return X_hat, y_hat

    def test_points(self, index: int) -> tuple[Array, Array]:
        """Return where that neighbour is tested: at the held-out rows, and last at its own row."""
        return np.vstack([self.X_test, self.X[index]]), np.append(self.y_test, self.y[index])


def require_splittable(table: Table, standardise: bool, damping: float) -> None:
    """Refuse a table that is too small or too wide, or in which two rows alone fix a direction.

    Whether a split holds out those two rows is luck, so the results would depend on the seed.
    """
    n, d = table.X.shape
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
    if damping:
        return

    X = _without(table.X, [], standardise)
    _require_law(X, table.names, "The rows")
    pair = _most_needed_pair(np.column_stack([X, np.ones(n)]) if standardise else X)
    for count in range(1, len(pair) + 1):
        rows = " and ".join(f"row {number}" for number in sorted(table.row_numbers[pair[:count]]))
        others = _without(table.X, pair[:count], standardise)
        _require_law(others, table.names, f"Without {rows}, the other rows")


def _without(X: Array, indices: list[int], standardise: bool) -> Array:
    """Return the other rows, centred afresh if need be, so that a constant column shows as zero."""
    others = np.delete(X, indices, axis=0)
    return _standardised(others, np.arange(len(others))) if standardise else others


def _most_needed_pair(X: Array) -> list[int]:
    """Return the two rows without which det XᵀX shrinks most, if it could shrink to zero.

    With the hat matrix H, it shrinks by the factor (1 - Hᵢᵢ)(1 - Hⱼⱼ) - Hᵢⱼ². That can be zero only
    if one of the two leverages is at least a half.
    """
    basis, _ = np.linalg.qr(X)
    slack = 1 - np.vecdot(basis, basis)
    levers = np.flatnonzero(slack < 0.51)
    if not levers.size:
        return []
    factors = np.outer(slack[levers], slack) - (basis[levers] @ basis.T) ** 2
    factors[np.arange(len(levers)), levers] = np.inf  # a row makes no pair with itself
    lever, partner = np.unravel_index(factors.argmin(), factors.shape)
    return sorted([int(levers[lever]), int(partner)], key=lambda index: slack[index])


def _standardised(columns: Array, train: np.ndarray) -> Array:
    """Centre and scale each column by its mean and standard deviation in the training rows."""
    columns = columns - columns[train[0]]  # first, so that a constant becomes exactly zero
    columns -= columns[train].mean(axis=0)
    spread = columns[train].std(axis=0)
    columns /= np.where(spread > 0, spread, 1)
    return columns


def _require_law(X: Array, names: list[str], subject: str) -> None:
    """Refuse rows that leave a direction free, and name the columns that it involves."""
    problem = collinear(X, names)
    if problem:
        raise ValueError(
            f"{subject} have no stationary law. {problem}, or set ridge or a finite horizon"
        )
