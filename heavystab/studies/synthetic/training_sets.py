"""One training set of the synthetic experiment, and its generalisation gap for each a and α."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from heavystab._checks import Array
from heavystab.runs.store import Result, seed_for
from heavystab.theory.law import Law
from heavystab.theory.sgd import HeavyTailedSGD, decomposed_law
from heavystab.theory.spectrum import Spectrum

Cell = tuple[float, float]  # the range a and the tail index α

# Iterates meet the population in products of one fixed shape, padded if need be. BLAS then
# rounds each iterate's loss in the same way, whatever else is in the grid.
_ITERATES = 48
_ROWS = 1024

# Checking an algorithm's arguments takes a good part of a cell's time.
_algorithm = lru_cache(maxsize=1000)(HeavyTailedSGD)


@lru_cache(maxsize=1)
def population(seed: int, size: int, d: int) -> NDArray[np.float32]:
    """Return rows with entries uniform on (-1/2, 1/2). Every range a is a multiple of these."""
    rows = np.random.default_rng(seed_for("population", seed, d)).random((size, d), np.float32)
    rows -= 0.5
    return rows


def second_moments(rows: NDArray[np.float32]) -> Array:
    """Return the mean of xxᵀ over the rows, in float64. The squared loss needs nothing else."""
    d = rows.shape[1]
    total = np.zeros((d, d))
    for first in range(0, len(rows), _ROWS):
        block = rows[first : first + _ROWS].astype(float)
        total += block.T @ block
    return total / len(rows)


@lru_cache(maxsize=1)
def _population_moments(seed: int, size: int, d: int) -> Array:
    return second_moments(population(seed, size, d))


def as_power(loss: str, p: float) -> tuple[float, float]:
    """Return the factor and the power with which a loss is factor·|θ·x|^power."""
    if loss == "squared":
        return 0.5, 2.0
    return 1.0, p


def _mean_squared_losses(moments: Array, iterates: Array) -> Array:
    """Return the mean of ½(θ·x)² for each iterate θ, over rows with these second moments."""
    return np.array([theta @ moments @ theta / 2 for theta in iterates])


def mean_losses(rows: NDArray[np.float32], iterates: Array, p: float) -> Array:
    """Return the mean of |θ·x|^p over the rows, for each iterate θ.

    The products are in float32, which halves their time. Each iterate is scaled to a largest
    entry of 1 first and the sums are kept in float64, so the relative error is about 1e-7.
    """
    count = len(iterates)
    scales = np.abs(iterates).max(axis=1, initial=np.finfo(float).tiny)
    padded_count = math.ceil(count / _ITERATES) * _ITERATES
    padded = np.zeros((padded_count, rows.shape[1]), np.float32)
    padded[:count] = iterates / scales[:, None]
    totals = np.zeros(padded_count)
    for first_iterate in range(0, padded_count, _ITERATES):
        group = slice(first_iterate, first_iterate + _ITERATES)
        for first_row in range(0, len(rows), _ROWS):
            losses = padded[group] @ rows[first_row : first_row + _ROWS].T
            np.abs(losses, out=losses)
            if p != 1:
                losses = losses**p
            totals[group] += losses.sum(axis=1)
    return scales**p * totals[:count] / len(rows)


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    """The training set numbered ``repeat``, with the cells of the grid to evaluate on it."""

    seed: int
    d: int
    repeat: int
    population: int
    n: int
    eta: float
    steps: int
    noise: float
    p: float
    cells: tuple[Cell, ...]
    loss: str = "power"
    revision: int = 1

    def population_rows(self) -> NDArray[np.float32]:
        """Return the population, at a range of 1."""
        return population(self.seed, self.population, self.d)

    def draw(self, purpose: str, size: int) -> NDArray[np.float32]:
        """Draw rows from the population, with replacement."""
        rng = np.random.default_rng(seed_for(purpose, self.seed, self.d, self.repeat))
        return self.population_rows()[rng.integers(self.population, size=size)]

    def laws(self, X: Array) -> Iterator[tuple[Cell, Law]]:
        """Yield the law in each cell where the recursion converges, from one decomposition."""
        spectrum = Spectrum.of(X)
        spectrum_at = cache(spectrum.scaled)  # many cells have the same range
        start = np.zeros(self.d)
        for a, alpha in self.cells:
            greatest_eigenvalue = spectrum_at(a).values[-1]
            if self.eta * greatest_eigenvalue < 2:
                sgd = _algorithm(alpha, self.noise, self.eta, self.steps)
                yield (a, alpha), decomposed_law(sgd, spectrum_at(a), start)

    def _result(self, test_losses: dict[Cell, float], train_losses: dict[Cell, float]) -> Result:
        """Return the record of each cell's gap and population loss. A missing cell gets None."""
        gaps = {}
        losses = {}
        for (a, alpha), test_loss in test_losses.items():
            train_loss = train_losses[a, alpha]
            if not (0 < test_loss < math.inf and train_loss < math.inf):
                raise ValueError(
                    f"At a = {a:g} and α = {alpha:g} a loss is {test_loss:g}, beyond the range of "
                    "floating point. Raise the least of alphas, or bring p and noise nearer to 1"
                )
            gaps[a, alpha] = float(test_loss - train_loss)
            losses[a, alpha] = float(test_loss)
        return {
            "gaps": [gaps.get(cell) for cell in self.cells],
            "losses": [losses.get(cell) for cell in self.cells],
        }


@dataclass(frozen=True, kw_only=True)
class SampledGaps(TrainingSet):
    """The paper's measurement: population loss minus training loss, at one random iterate."""

    kind: ClassVar[str] = "sampled"

    def execute(self, place: object) -> Result:
        """Return each cell's gap and population loss, or None where the recursion diverges."""
        train = self.draw("train", self.n)
        # Cells share their random numbers, so that differences between them are less noisy.
        seed = np.random.SeedSequence(seed_for("noise", self.seed, self.d, self.repeat))
        cells = []
        scaled_iterates = []
        for (a, alpha), law in self.laws(train.astype(float)):
            theta = law.sample(1, seed)[0]
            cells.append((a, alpha))
            scaled_iterates.append(a * theta)  # the rows have a range of 1, and θ·(ax) = (aθ)·x
        iterates = np.array(scaled_iterates).reshape(-1, self.d)

        with np.errstate(over="ignore", invalid="ignore"):  # _result says what overflowed
            if self.loss == "squared":
                moments = _population_moments(self.seed, self.population, self.d)
                on_population = _mean_squared_losses(moments, iterates)
                on_train = _mean_squared_losses(second_moments(train), iterates)
            else:
                on_population = mean_losses(self.population_rows(), iterates, self.p)
                on_train = mean_losses(train, iterates, self.p)
        test_losses = dict(zip(cells, on_population, strict=True))
        train_losses = dict(zip(cells, on_train, strict=True))
        return self._result(test_losses, train_losses)


@dataclass(frozen=True, kw_only=True)
class ExactGaps(TrainingSet):
    """The same gap with the noise integrated out, on ``test_points`` rows of the population."""

    kind: ClassVar[str] = "exact"
    test_points: int

    def execute(self, place: object) -> Result:
        """Return each cell's expected gap and loss, or None where either does not exist."""
        train = self.draw("train", self.n).astype(float)
        test = self.draw("test", self.test_points).astype(float)
        factor, p = as_power(self.loss, self.p)
        test_losses = {}
        train_losses = {}
        for (a, alpha), law in self.laws(train):
            if p < alpha or alpha == 2:
                test_losses[a, alpha] = factor * a**p * law.loss(test, p=p).mean()
                train_losses[a, alpha] = factor * a**p * law.loss(train, p=p).mean()
        return self._result(test_losses, train_losses)


def sample_here(runs: Sequence[SampledGaps]) -> tuple[Array, Array]:
    """Return the gaps and the population losses, by run and cell, with no store and no worker."""
    with threadpool_limits(1):  # as in a worker; on a busy machine, threads make eigh crawl
        results = [run.execute(None) for run in runs]
    gaps = np.array([result["gaps"] for result in results], dtype=float)
    losses = np.array([result["losses"] for result in results], dtype=float)
    return gaps, losses
