"""One training set of the synthetic experiment, and its generalisation gap for each a and α."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from heavystab._checks import Array
from heavystab.runs.store import Result, seed_for
from heavystab.theory.law import Law
from heavystab.theory.sgd import HeavyTailedSGD, decomposed_law
from heavystab.theory.spectrum import Spectrum

Cell = tuple[float, float]  # the range a and the tail index α

# Iterates meet the population in products of one fixed shape, padded if need be. BLAS then
# rounds each iterate's loss in the same way, whatever else is in the grid.
_ITERATES, _ROWS = 48, 1024


@lru_cache(maxsize=1)
def population(seed: int, size: int, d: int) -> NDArray[np.float32]:
    """Return rows with entries uniform on (-1/2, 1/2). Every range a is a multiple of these."""
    rows = np.random.default_rng(seed_for("population", seed, d)).random((size, d), np.float32)
    rows -= 0.5
    return rows


def mean_losses(rows: NDArray[np.float32], iterates: Array, p: float) -> Array:
    """Return the mean of |θ·x|^p over the rows, for each iterate θ.

    The products are in float32, which halves their time. Each iterate is scaled to a largest
    entry of 1 first and the sums are kept in float64, so the relative error is about 1e-7.
    """
    scales = np.abs(iterates).max(axis=1, initial=np.finfo(float).tiny)
    padded = np.zeros((len(iterates) + -len(iterates) % _ITERATES, rows.shape[1]), np.float32)
    padded[: len(iterates)] = iterates / scales[:, None]
    totals = np.zeros(len(padded))
    for first in range(0, len(padded), _ITERATES):
        group = slice(first, first + _ITERATES)
        for row in range(0, len(rows), _ROWS):
            losses = padded[group] @ rows[row : row + _ROWS].T
            np.abs(losses, out=losses)
            totals[group] += (losses if p == 1 else losses**p).sum(axis=1)
    return scales**p * totals[: len(iterates)] / len(rows)


@dataclass(frozen=True)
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

    def everyone(self) -> NDArray[np.float32]:
        """Return the population."""
        return population(self.seed, self.population, self.d)

    def draw(self, purpose: str, size: int) -> NDArray[np.float32]:
        """Draw rows from the population, with replacement."""
        rng = np.random.default_rng(seed_for(purpose, self.seed, self.d, self.repeat))
        return self.everyone()[rng.integers(self.population, size=size)]

    def laws(self, X: Array) -> Iterator[tuple[Cell, Law]]:
        """Yield the law in each cell where the recursion converges, from one decomposition."""
        spectrum = Spectrum.of(X)
        for a, alpha in self.cells:
            scaled = spectrum.scaled(a)
            if self.eta * scaled.values[-1] < 2:
                sgd = HeavyTailedSGD(alpha, self.noise, self.eta, self.steps)
                yield (a, alpha), decomposed_law(sgd, scaled, np.zeros(self.d))

    def _result(self, gaps: dict[Cell, float]) -> Result:
        return {"gaps": [gaps.get(cell) for cell in self.cells]}


@dataclass(frozen=True)
class SampledGaps(TrainingSet):
    """The paper's measurement: population loss minus training loss, at one random iterate."""

    kind: ClassVar[str] = "sampled"

    def execute(self, place: object) -> Result:
        """Return a gap for each cell, or None where the recursion diverges."""
        train = self.draw("train", self.n)
        # Cells share their random numbers, so that differences between them are less noisy.
        seed = np.random.SeedSequence(seed_for("noise", self.seed, self.d, self.repeat))
        draws = {cell: law.sample(1, seed)[0] for cell, law in self.laws(train.astype(float))}
        scaled = np.array([a * theta for (a, _), theta in draws.items()]).reshape(-1, self.d)
        gaps = mean_losses(self.everyone(), scaled, self.p) - mean_losses(train, scaled, self.p)
        return self._result(dict(zip(draws, gaps.tolist(), strict=True)))


@dataclass(frozen=True)
class ExactGaps(TrainingSet):
    """The same gap with the noise integrated out, on ``test_points`` rows of the population."""

    kind: ClassVar[str] = "exact"
    test_points: int

    def execute(self, place: object) -> Result:
        """Return a gap for each cell, or None where the recursion or the expected loss diverges."""
        train = self.draw("train", self.n).astype(float)
        test = self.draw("test", self.test_points).astype(float)
        gaps = {}
        for (a, alpha), law in self.laws(train):
            if self.p < alpha or alpha == 2:
                gap = law.loss(test, p=self.p).mean() - law.loss(train, p=self.p).mean()
                gaps[a, alpha] = float(a**self.p * gap)
        return self._result(gaps)
