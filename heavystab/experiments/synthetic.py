"""The experiment of Figures 1 and 3: the generalisation gap on uniform data, against α."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from heavystab import _checks
from heavystab._checks import Array
from heavystab.experiments.gaps import Cell, ExactGaps, SampledGaps
from heavystab.experiments.summaries import summarise
from heavystab.runs import typed
from heavystab.runs.settings import Launch, Settings, by_preset, setting
from heavystab.runs.store import Store, digest, spec_of
from heavystab.runs.sweep import EVERY_CORE, Progress, Workers, sweep

Maker = Callable[..., SampledGaps | ExactGaps]

# The settings that the paper gives.
STATED = ("dims", "eta", "steps", "noise", "p", "population", "n", "repeats", "mean_repeats")
_LEAST_ALPHA = 0.1  # below this, an iterate can overflow
_PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"dims": (100,), "population": 20_000, "mean_repeats": 200, "exact_sets": 10},
    "laptop": {},  # the paper's size fits a laptop
    "paper": {},
}


@dataclass(frozen=True)
class SyntheticLaunch(Launch):
    """What ``03_synthetic`` takes besides the study's own settings."""

    preset: str = setting("quick", typed.one_of(*_PRESETS), "quick, laptop or paper")


@dataclass(frozen=True)
class SyntheticStudy(Settings):
    """A grid of dimensions, ranges and tail indices. The defaults are the paper's settings.

    The paper gives no grid for a or α, and no start. These ranges double up to the last one that
    converges at its step size, and the start is zero.
    """

    dims: tuple[int, ...] = by_preset(
        (100, 250), typed.several(typed.whole(1, 4000)), "the dimensions d, such as 100,250"
    )
    ranges: tuple[float, ...] = by_preset(
        (1.0, 2.0, 4.0, 8.0), typed.several(typed.positive), "the ranges a of the entries"
    )
    alphas: tuple[float, ...] = by_preset(
        tuple(k / 10 for k in range(11, 21)), typed.several(typed.tail_index), "the tail indices"
    )
    eta: float = by_preset(0.1, typed.positive, "the step size")
    steps: int = by_preset(3000, typed.whole(1), "steps of the recursion")
    noise: float = by_preset(0.1, typed.positive, "the multiple of the identity that is Σ")
    p: float = by_preset(1.0, typed.positive, "the power in the loss")
    population: int = by_preset(100_000, typed.whole(1), "rows in the population")
    n: int = by_preset(1000, typed.whole(1), "rows in a training set")
    repeats: int = by_preset(200, typed.whole(1, 10**5), "training sets behind the quartiles")
    mean_repeats: int = by_preset(500, typed.whole(1, 10**5), "those behind the trimmed mean")
    exact_sets: int = by_preset(25, typed.whole(0), "those behind the exact mean; 0 leaves it out")
    test_points: int = by_preset(2000, typed.whole(1), "population rows for each exact gap")
    seed: int = setting(0, typed.whole(0), "decides every random draw")

    def __post_init__(self) -> None:
        super().__post_init__()
        if min(self.alphas) < _LEAST_ALPHA:
            _checks.refuse("alphas", min(self.alphas), f"between {_LEAST_ALPHA} and 2")
        if self.exact_sets == 1:
            _checks.refuse("exact_sets", 1, "0, or at least 2 so that there is a standard error")

    @classmethod
    def from_preset(cls, preset: str, **changes: Any) -> Self:
        """Return a preset, with each change that is not None. ``repeats`` sets both counts."""
        changes = {name: value for name, value in changes.items() if value is not None}
        if "repeats" in changes:
            changes.setdefault("mean_repeats", changes["repeats"])
        return cls(**_PRESETS[preset] | changes)

    @property
    def cells(self) -> tuple[Cell, ...]:
        """Every pair of a range and a tail index."""
        return tuple(product(map(float, self.ranges), map(float, self.alphas)))

    def run(
        self, store: Store, workers: Workers = EVERY_CORE, progress: Progress | None = None
    ) -> pd.DataFrame:
        """Return a row for each d, a and α. One in which any training set diverges has no gap."""
        sampled = self.sampled_gaps(store, workers, progress)
        exact = self.exact_gaps(store, workers, progress)
        rows = []
        for (i, d), (j, (a, alpha)) in product(enumerate(self.dims), enumerate(self.cells)):
            gaps = sampled[i, :, j]
            diverged = int(np.isnan(gaps).sum())
            mean, error = mean_and_error(exact[i, :, j]) if not diverged else (math.nan, math.nan)
            rows.append(
                {"d": d, "a": a, "alpha": alpha, "eta": self.eta}
                | {"status": "diverged" if diverged else "converged", "diverged": diverged}
                | {"repeats": self.repeats, "mean_repeats": self.mean_repeats}
                | summarise(gaps[: self.repeats], gaps[: self.mean_repeats])
                | {"exact_sets": self.exact_sets, "exact_mean": mean, "exact_se": error}
            )
        return pd.DataFrame(rows)

    def sampled_gaps(
        self, store: Store, workers: Workers = EVERY_CORE, progress: Progress | None = None
    ) -> Array:
        """Return the paper's gaps, indexed by dimension, repeat and cell. NaN marks divergence."""
        repeats = max(self.repeats, self.mean_repeats)
        return self._gaps(SampledGaps, repeats, store, workers, progress)

    def exact_gaps(
        self, store: Store, workers: Workers = EVERY_CORE, progress: Progress | None = None
    ) -> Array:
        """Return the expected gaps of the first ``exact_sets`` training sets, indexed likewise."""
        make = partial(ExactGaps, test_points=self.test_points)
        return self._gaps(make, self.exact_sets, store, workers, progress)

    def training_sets(
        self, make: Maker, repeats: int, cells: tuple[Cell, ...] = ()
    ) -> list[SampledGaps | ExactGaps]:
        """Return a run for each dimension and repeat."""
        settings = self.population, self.n, self.eta, self.steps, self.noise, self.p
        return [make(self.seed, d, k, *settings, cells) for d in self.dims for k in range(repeats)]

    def describe(self, results: pd.DataFrame) -> dict[str, Any]:
        """Return what a manifest says of these results. A run is one draw of the last iterate."""
        stated = SyntheticStudy()
        planned = len(self.dims) * len(self.cells) * max(self.repeats, self.mean_repeats)
        done = int(results[["repeats", "mean_repeats"]].max(axis=1).sum())
        diverged = int(results["diverged"].sum())
        return {
            "settings": asdict(self),
            "departures": {
                name: getattr(self, name)
                for name in STATED
                if getattr(self, name) != getattr(stated, name)
            },
            "data": f"{self.population:,} uniform rows, seed {self.seed}",
            "runs": {"converged": done - diverged, "diverged": diverged, "missing": planned - done},
        }

    def _gaps(
        self,
        make: Maker,
        repeats: int,
        store: Store,
        workers: Workers,
        progress: Progress | None,
    ) -> Array:
        """Collect the stored cells of each training set, and compute only the others."""
        sets = self.training_sets(make, repeats)
        keys = [digest(spec_of(each)) for each in sets]
        known: dict[str, dict[Cell, float | None]] = defaultdict(dict)
        for record in store.records(sets[0].kind) if sets else ():
            cells = map(tuple, record["spec"]["cells"])
            key = digest(record["spec"] | {"cells": ()})
            known[key].update(zip(cells, record["result"]["gaps"], strict=True))

        grid = self.cells
        runs = {
            key: replace(each, cells=missing)
            for key, each in zip(keys, sets, strict=True)
            if (missing := tuple(cell for cell in grid if cell not in known[key]))
        }
        results = sweep(list(runs.values()), store, workers=workers, progress=progress)
        for (key, run), result in zip(runs.items(), results, strict=True):
            known[key].update(zip(run.cells, result["gaps"], strict=True))
        gaps = np.array([[known[key][cell] for cell in grid] for key in keys], dtype=float)
        return gaps.reshape(len(self.dims), repeats, len(grid))


PARAMETERS = (SyntheticLaunch, SyntheticStudy)


def mean_and_error(gaps: Array) -> tuple[float, float]:
    """Return the mean of exact gaps over training sets, and its standard error.

    Each set has test points of its own, so the error covers both. No heavy tail is left in it.
    """
    if len(gaps) < 2:
        return math.nan, math.nan
    return float(gaps.mean()), float(gaps.std(ddof=1) / math.sqrt(len(gaps)))
