"""Real minibatch SGD on least squares, with no added noise, beside the paper's proxy for it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from heavystab._checks import Array
from heavystab.tails.index import tail_index
from heavystab.theory.kesten import critical_step, predicted_index
from heavystab.theory.sgd import HeavyTailedSGD
from heavystab.theory.stability import generalization_gap, stability_on

_BURN_IN = 150  # steps before the first draw
_THINNING = 5  # steps between draws
_PIECE = 100  # iterates whose residuals are held at once


@dataclass(frozen=True, eq=False)
class Regression:
    """Standard Gaussian rows, and labels that are pure noise: the true parameter is zero."""

    X: Array
    y: Array

    @classmethod
    def draw(cls, n: int, d: int, rng: np.random.Generator) -> Self:
        """Draw n examples."""
        return cls(rng.standard_normal((n, d)), rng.standard_normal(n))

    def losses(self, thetas: Array) -> Array:
        """Return the mean of |θ·x - y| over the iterates, at each example."""
        examples = np.vstack([self.X.T, -self.y])  # one product then gives the residuals
        extended = np.column_stack([thetas, np.ones(len(thetas))])
        total = np.zeros(len(self.y))
        for first in range(0, len(thetas), _PIECE):
            residuals = extended[first : first + _PIECE] @ examples
            total += np.abs(residuals).sum(axis=0)
        return total / len(thetas)

    @property
    def pair(self) -> tuple[Array, Array]:
        """The rows and the labels, as the theory's functions take them."""
        return self.X, self.y


def iterates(
    data: Regression, eta: float, batch_size: int, chains: int, seed: int
) -> Iterator[Array]:
    """Yield all chains, one in each row, after each step. Equal seeds give equal batches."""
    rng = np.random.default_rng(seed)
    theta = np.zeros((chains, data.X.shape[1]))
    while True:
        batch = rng.integers(len(data.X), size=(chains, batch_size))
        rows = data.X.take(batch, axis=0)
        residuals = np.einsum("cbd,cd->cb", rows, theta) - data.y.take(batch)
        theta = theta - eta / batch_size * np.einsum("cb,cbd->cd", residuals, rows)
        yield theta


def settled(
    data: Regression, eta: float, batch_size: int, chains: int, seed: int, draws: int = 1
) -> Array:
    """Return (chains, draws, d) iterates, a few steps apart, once the start is forgotten."""
    stream = iterates(data, eta, batch_size, chains, seed)
    kept = islice(stream, _BURN_IN, _BURN_IN + draws * _THINNING, _THINNING)
    return np.stack(list(kept), axis=1)


def emerging_tails(
    etas: Array, batch_size: int, d: int, chains: int, seed: int
) -> tuple[pd.DataFrame, list[Array]]:
    """Return a row for each step size, and the distance of each chain from the true parameter.

    The data set is so large that batches are nearly fresh, as the theory assumes.
    """
    data = Regression.draw(200_000, d, np.random.default_rng(seed))
    rows = []
    distances = []
    for eta in map(float, etas):
        predicted = _index_above(0, eta, batch_size, d)
        thetas = settled(data, eta, batch_size, chains, seed)[:, 0]
        hill = tail_index(thetas, "hill")
        distances.append(np.linalg.norm(thetas, axis=1))
        rows.append(
            {
                "eta": eta,
                "predicted": predicted,
                "hill": hill.alpha,
                "low": hill.low,
                "high": hill.high,
                "stable": tail_index(thetas).stable,
            }
        )
    return pd.DataFrame(rows), distances


def against_proxy(
    etas: Array,
    batch_size: int,
    d: int,
    n: int,
    sets: int,
    chains: int,
    seed: int,
    more_columns: Callable[[Regression, Regression, float, int], dict[str, float]] = lambda *_: {},
) -> pd.DataFrame:
    """Measure SGD's stability and gap at p = 1, and compute the proxy's, for each data set and η.

    A neighbour has a fresh first example. The proxy is the stationary SDE with the predicted α,
    capped at 2, and with the noise that gives SGD's median distance from the least-squares
    solution. ``floor`` is the stability that sampling error alone would show.
    ``more_columns`` is given the training set, the test set, the step size and the batch size.
    """
    rng = np.random.default_rng(seed)
    alphas = {eta: min(_index_above(1, eta, batch_size, d), 2) for eta in map(float, etas)}
    rows = []
    for number in range(sets):
        train = Regression.draw(n, d, rng)
        fresh = Regression.draw(1, d, rng)
        test = Regression.draw(500, d, rng)
        neighbour = Regression(np.vstack([fresh.X, train.X[1:]]), np.append(fresh.y, train.y[1:]))
        twin_seed = int(rng.integers(2**32))
        for eta, alpha in alphas.items():
            draws = settled(train, eta, batch_size, chains, twin_seed, draws=40)
            twin_draws = settled(neighbour, eta, batch_size, chains, twin_seed, draws=40)
            losses = _losses_by_half(test, draws)
            change = _losses_by_half(test, twin_draws) - losses
            thetas = draws.reshape(-1, d)
            proxy = _matched_proxy(alpha, train, thetas, twin_seed)
            rows.append(
                {
                    "set": number,
                    "eta": eta,
                    "alpha": alpha,
                    "stability": np.abs(change.mean(axis=0)).max(),
                    "floor": np.abs(change[0] - change[1]).max() / 2,
                    "proxy_stability": stability_on(proxy, train.pair, neighbour.pair, test.pair),
                    "gap": losses.mean() - train.losses(thetas).mean(),
                    "proxy_gap": generalization_gap(proxy, train.pair, test.pair),
                    **more_columns(train, test, eta, batch_size),
                }
            )
    return pd.DataFrame(rows)


def _index_above(least: float, eta: float, batch_size: int, d: int) -> float:
    """Return SGD's tail index. A stationary law needs one above 0, and a mean loss one above 1."""
    index = predicted_index(eta, batch_size, d)
    if index <= least:
        effect = f"SGD's tail index is {index:.2g}, so its loss has no mean"
        raise ValueError(
            f"The step η = {eta:.3g} is too large for b = {batch_size} and d = {d}: "
            f"{effect if index else 'SGD diverges'}. "
            f"Steps up to {critical_step(batch_size, d):.2g} are small enough."
        )
    return index


def _losses_by_half(data: Regression, draws: Array) -> Array:
    """Return the loss at each example, with one row for each half of the chains."""
    d = draws.shape[-1]
    return np.array([data.losses(half.reshape(-1, d)) for half in np.array_split(draws, 2)])


def _matched_proxy(alpha: float, train: Regression, thetas: Array, seed: int) -> HeavyTailedSGD:
    """Return the SDE whose median distance from the least-squares solution is the iterates'."""
    law = HeavyTailedSGD(alpha).law(train.X, train.y)
    distance = np.median(np.linalg.norm(thetas - law.centre, axis=-1))
    at_unit_noise = np.median(np.linalg.norm(law.sample(4000, seed) - law.centre, axis=-1))
    return HeavyTailedSGD(alpha, float(distance / at_unit_noise))
