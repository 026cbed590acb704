"""The exact losses on one split, and the effect of blanking each training row."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from heavystab._checks import Array
from heavystab.studies.own_data.split import Split
from heavystab.theory.bounds import unit_bound
from heavystab.theory.sgd import HeavyTailedSGD, decomposed_law, dynamics_of
from heavystab.theory.spectrum import Neighbours, Spectrum
from heavystab.theory.stability import greatest_change
from heavystab.theory.stable import shifted_moment

# The multiples of the noise that are tried, with the user's own first.
_NOISE_FACTORS = (1, 0, 0.1, 10, 0.03, 0.3, 0.5, 2, 4)
_POINTS_AT_ONCE = 10_000  # the losses of many neighbours cost far less together than one by one
_TINY_CHANGE = 1e-3  # below this share of a loss, subtracting two losses keeps too few digits
_ROWS_LISTED = 8

Problem = tuple[Spectrum, Array, Array]  # the training rows' spectrum, test points and labels


def measure(
    split: Split, algorithms: Sequence[HeavyTailedSGD], p: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each noise factor and algorithm, and the training rows that matter most.

    The algorithms differ only in α.
    """
    noise = algorithms[0].noise
    factors = _NOISE_FACTORS if noise else (1,)
    train_losses = _losses([(split.spectrum, split.X, split.y)], algorithms, factors, p)
    test_losses = _losses([(split.spectrum, split.X_test, split.y_test)], algorithms, factors, p)

    blanked = split.rows_to_blank()
    at_once = math.ceil(_POINTS_AT_ONCE / len(split.X_test))
    changes = []  # each by noise factor and algorithm
    places = []
    for first in range(0, len(blanked), at_once):
        indices = blanked[first : first + at_once]
        after = _losses([_neighbour(split, index) for index in indices], algorithms, factors, p)
        for index, losses in zip(indices, np.split(after, len(indices), axis=2), strict=True):
            change = np.abs(losses - np.dstack([test_losses, train_losses[:, :, index]]))
            changes.append(change.max(axis=2))
            places.append(change.argmax(axis=2))

    worst = np.argmax(changes, axis=0)
    worst_row = split.row_numbers[blanked][worst]
    place = np.take_along_axis(np.array(places), worst[None], axis=0)[0]
    held_out = np.append(split.test_row_numbers, 0)[place]
    train_loss = train_losses.mean(axis=2)
    test_loss = test_losses.mean(axis=2)
    columns = {
        "alpha": np.tile([sgd.alpha for sgd in algorithms], len(factors)),
        "stability": np.max(changes, axis=0),
        "gap": test_loss - train_loss,
        "train_loss": train_loss,
        "test_loss": test_loss,
        "worst_row": worst_row,
        "worst_test_row": np.where(place == len(split.X_test), worst_row, held_out),
        "noise": noise * np.repeat(factors, len(algorithms)),
    }
    curves = pd.DataFrame({name: values.ravel() for name, values in columns.items()})
    rows = pd.DataFrame(
        {
            "row": split.row_numbers[blanked],
            "leverage": split.leverage(split.X[blanked]),
            "residual": split.residuals()[blanked],
            "change": np.max(changes, axis=2)[:, 0],
        }
    )
    return curves, rows.nlargest(_ROWS_LISTED, "change").reset_index(drop=True)


def with_bounds(
    results: pd.DataFrame, split: Split, algorithms: Sequence[HeavyTailedSGD], p: float
) -> pd.DataFrame:
    """Add the bound for each algorithm's worst neighbour, and give a tiny stability in full."""
    stabilities = []
    bounds = []
    for sgd, row in zip(algorithms, results.itertuples(), strict=True):
        index = int(np.argmax(split.row_numbers == row.worst_row))
        X_hat, y_hat = split.blanked(index)
        pair = Neighbours.of(split.X, X_hat, split.y, y_hat)
        X, y = split.test_points(index)
        is_tiny = row.stability < _TINY_CHANGE * row.test_loss
        stabilities.append(greatest_change(sgd, pair, X, y, p) if is_tiny else row.stability)
        bounds.append(_bound(sgd, pair, X, y, p))
    results = results.assign(stability=stabilities)
    results.insert(2, "bound", bounds)
    return results


def measure_ridges(
    split: Split, sgd: HeavyTailedSGD, ridges: Sequence[float], p: float
) -> pd.DataFrame:
    """Return a row for each added ridge at which the algorithm converges, without noise.

    A ridge changes which rows of a large table matter most, so trying only the usual ones would
    flatter it. We blank those, and also the rows that each ridge picks.
    """
    L = split.spectrum.values[-1] + sgd.ridge
    ridges = [ridge for ridge in ridges if (sgd.eta or 0) * (L + ridge) < 2 * (1 + sgd.momentum)]
    algorithms = [replace(sgd, noise=0, ridge=sgd.ridge + ridge) for ridge in ridges]
    blanked = set(split.rows_to_blank())
    for ridge in ridges:
        blanked.update(replace(split, damping=split.damping + ridge).rows_to_blank())

    def centres(spectrum: Spectrum) -> Array:
        return np.reshape([_centre(each, spectrum) for each in algorithms], (-1, split.X.shape[1]))

    whole = centres(split.spectrum)
    stability = np.zeros(len(ridges))
    for index in blanked:
        spectrum, X, y = _neighbour(split, index)
        before = np.abs(whole @ X.T - y) ** p
        after = np.abs(centres(spectrum) @ X.T - y) ** p
        stability = np.maximum(stability, np.abs(after - before).max(axis=1))
    test_loss = np.mean(np.abs(whole @ split.X_test.T - split.y_test) ** p, axis=1)
    return pd.DataFrame({"ridge": ridges, "stability": stability, "test_loss": test_loss})


def _neighbour(split: Split, index: int) -> Problem:
    return Spectrum.of(*split.blanked(index)), *split.test_points(index)


def _centre(sgd: HeavyTailedSGD, spectrum: Spectrum) -> Array:
    """Return the output without noise, from a start at zero."""
    ridged = spectrum.with_ridge(sgd.ridge)
    return dynamics_of(sgd, ridged.values).centre(ridged, np.zeros_like(ridged.values))


def _losses(
    problems: Sequence[Problem],
    algorithms: Sequence[HeavyTailedSGD],
    factors: Sequence[float],
    p: float,
) -> Array:
    """Return expected losses by noise factor, α and point, with the problems' points in a row."""
    alphas = np.array([sgd.alpha for sgd in algorithms])
    residuals = []
    exponents = []
    for spectrum, X, y in problems:
        start = np.zeros(X.shape[1])
        law = decomposed_law(algorithms[int(alphas.argmin())], spectrum, start)
        residuals.append(X @ law.centre - y)
        if alphas.min() >= 1:  # then the law of the least α gives the exponents of all the others
            exponents.append(law.exponents_at(X, alphas))
        else:
            laws = [decomposed_law(sgd, spectrum, start) for sgd in algorithms]
            exponents.append(np.array([each.exponent(X) for each in laws]))

    shifts = np.tile(np.concatenate(residuals), len(factors))
    losses = []
    for alpha, exponent in zip(alphas.tolist(), np.hstack(exponents), strict=True):
        G = np.outer(np.power(factors, alpha), exponent)  # the noise only scales G
        losses.append(shifted_moment(p, alpha, shifts, G.ravel()).reshape(G.shape))
    return np.stack(losses, axis=1)


def _bound(sgd: HeavyTailedSGD, pair: Neighbours, X: Array, y: Array, p: float) -> float:
    """Add the term for labels (Appendix E) to the bound for zero labels. NaN if none is proved."""
    if not 1 <= p <= 2:
        return math.nan
    before = np.abs(X @ _centre(sgd, pair.spectrum) - y) ** p
    after = np.abs(X @ _centre(sgd, pair.spectrum_hat) - y) ** p
    radius = np.linalg.norm(X, axis=1).max()
    return float(radius**p * unit_bound(sgd, pair, p) + np.abs(after - before).max())
