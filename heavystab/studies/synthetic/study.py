"""The study of ``03_synthetic``: the gap on uniform data, against α (Figures 1 and 3)."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product, zip_longest
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from heavystab import _checks
from heavystab._checks import Array
from heavystab.paper.figure1 import STATED, against_paper
from heavystab.runs.manifest import caption
from heavystab.runs.settings import Choice, Number, Several, Whole, by_preset, setting
from heavystab.runs.store import Result, digest, spec_of
from heavystab.runs.study import ParallelStudy, Report
from heavystab.runs.sweep import Sweep
from heavystab.studies.synthetic.best_alpha import best_tails, map_figure
from heavystab.studies.synthetic.plots import gap_figure
from heavystab.studies.synthetic.summaries import summarise
from heavystab.studies.synthetic.training_sets import Cell, ExactGaps, SampledGaps, as_power
from heavystab.theory.expected_gap import greatest_eigenvalue, limit_gap, limit_gap_quantile
from heavystab.theory.sgd import HeavyTailedSGD

# The text gives no grid for a or α. These ranges double up to the last one that converges.
_PAPER = STATED | {
    "ranges": (1.0, 2.0, 4.0, 8.0),
    "alphas": tuple(k / 10 for k in range(11, 21)),
    "exact_sets": 25,
    "test_points": 2000,
}
_QUICK = {"dims": (100,), "population": 20_000, "mean_repeats": 200, "exact_sets": 10}
# The grid of the figures, and the loss that their points match.
_PUBLISHED = {
    "ranges": (1.0, 3.0, 5.0, 7.0, 9.0),
    "alphas": (1.0, 1.1, 1.2, 1.3, 1.4, 1.5, 1.6, 1.8, 1.85, 1.9, 1.95, 1.999),
    "loss": "squared",
    "exact_sets": 0,  # that loss has no mean at these α
}
PRESETS = {
    "quick": _PAPER | _QUICK,
    "laptop": _PAPER,  # the paper's size fits a laptop
    "paper": _PAPER,
    "published": _PAPER | _PUBLISHED,
}
_preset = partial(by_preset, PRESETS)

Dimension = Annotated[Whole, Field(ge=1, le=4000)]
Range = Annotated[Number, Field(ge=1e-6, le=1e6)]
Alpha = Annotated[Number, Field(ge=0.1, le=2)]


class SyntheticStudy(ParallelStudy):
    """A grid of dimensions, ranges and tail indices. The paper gives no start, so we take zero."""

    notebook = "03_synthetic"
    table_names = ("results", "best_alpha", "v_shape")
    figure_names = ("figure1", "figure3", "figure1_abs", "figure3_abs", "best_alpha", "v_shape")

    preset: Choice[Literal["quick", "laptop", "paper", "published"]] = setting(
        "quick", "the size of the study: quick, laptop, paper or published"
    )
    dims: Several[Dimension] = setting(_preset("dims"), "the dimensions d, each up to 4,000")
    ranges: Several[Range] = setting(
        _preset("ranges"), "the ranges a of the data, from 1e-6 to 1e6"
    )
    alphas: Several[Alpha] = setting(_preset("alphas"), "the tail indices, from 0.1 to 2")
    eta: Number = setting(_preset("eta"), "the step size, from 1e-12 to 1e12", ge=1e-12, le=1e12)
    steps: Whole = setting(
        _preset("steps"), "how many steps SGD takes, up to 1e12", ge=1, le=10**12
    )
    noise: Number = setting(
        _preset("noise"),
        "the number that multiplies I in the noise's Σ, from 1e-12 to 1e12",
        ge=1e-12,
        le=1e12,
    )
    p: Number = setting(
        _preset("p"), "the power p in the power loss, from 0.01 to 10", ge=0.01, le=10
    )
    population: Whole = setting(
        _preset("population"), "rows in the population, up to 1e8", ge=1, le=10**8
    )
    n: Whole = setting(_preset("n"), "rows in a training set, up to 1e7", ge=1, le=10**7)
    repeats: Whole = setting(
        _preset("repeats"), "how many training sets give the quartiles, up to 1e5", ge=1, le=10**5
    )
    mean_repeats: Whole = setting(
        _preset("mean_repeats"),
        "how many training sets give the trimmed means, up to 1e5",
        ge=1,
        le=10**5,
    )
    exact_sets: Whole = setting(
        _preset("exact_sets"),
        "how many training sets give the exact mean; 0 leaves it out",
        ge=0,
        le=10**5,
    )
    test_points: Whole = setting(
        _preset("test_points"),
        "how many population rows serve as test points for the exact mean, up to 1e7",
        ge=1,
        le=10**7,
    )
    seed: Whole = setting(0, "the seed of every random draw", ge=0)
    loss: Choice[Literal["power", "squared"]] = setting(
        _preset("loss"), "the loss: power for abs(θ·x)^p, or squared for ½(θ·x)²"
    )

    @model_validator(mode="before")
    @classmethod
    def _mean_repeats_follow_repeats(cls, given: dict[str, Any]) -> dict[str, Any]:
        if "repeats" in given:
            return {"mean_repeats": given["repeats"]} | given
        return given

    def check(self) -> None:
        if self.loss == "squared" and self.given().get("p", 2) != 2:
            _checks.refuse("p", self.p, "left out with the squared loss: or set loss to power")
        if self.exact_sets == 1:
            _checks.refuse("exact_sets", 1, "0, or at least 2 so that there is a standard error")
        d = max(self.dims)
        cells = len(self.ranges) * len(self.alphas)
        sets = len(self.dims) * max(self.repeats, self.mean_repeats, self.exact_sets)
        for name, size, most in (
            ("population × the greatest of dims", self.population * d, 10**9),
            ("n × the greatest of dims", self.n * d, 10**8),
            ("test_points × the greatest of dims", self.test_points * d, 10**8),
            ("the number of ranges × alphas", cells, 10**4),
            ("the number of dims × repeats", sets, 10**6),
            ("the number of dims × ranges × alphas × repeats", sets * cells, 2 * 10**7),
        ):
            if size > most:
                _checks.refuse(name, size, f"at most {most:,}, its limit, to fit in memory")
        super().check()

    def folder_name(self) -> str:
        return self.preset

    @property
    def cells(self) -> tuple[Cell, ...]:
        """Every pair of a range and a tail index."""
        return tuple(product(self.ranges, self.alphas))

    @property
    def formula(self) -> str:
        """The loss, for a caption."""
        if self.loss == "squared":
            return "½(θ·x)²"
        return "|θ·x|" if self.p == 1 else f"|θ·x|^{self.p:g}"

    def runs(self, kind: type, repeats: int, **extra: Any) -> list[Any]:
        """Return ``SampledGaps`` or ``ExactGaps`` for each dimension and repeat."""
        return [
            kind(
                seed=self.seed,
                d=d,
                repeat=repeat,
                population=self.population,
                n=self.n,
                eta=self.eta,
                steps=self.steps,
                noise=self.noise,
                p=self.p,
                cells=self.cells,
                loss=self.loss,
                **extra,
            )
            for d, repeat in product(self.dims, range(repeats))
        ]

    def results(self, sweep: Sweep) -> pd.DataFrame:
        """Return a row for each d, a and α. One in which any training set diverges has no gap."""
        sampled_runs = self.runs(SampledGaps, max(self.repeats, self.mean_repeats))
        exact_runs = self.runs(ExactGaps, self.exact_sets, test_points=self.test_points)
        gaps, losses = self._gaps_and_losses(sampled_runs, sweep)
        exact_gaps, _ = self._gaps_and_losses(exact_runs, sweep)
        return pd.DataFrame(
            self._row(d, a, alpha, gaps[i, :, j], losses[i, :, j], exact_gaps[i, :, j])
            for i, d in enumerate(self.dims)
            for j, (a, alpha) in enumerate(self.cells)
        )

    def limit_mean(self, d: int, a: float, alpha: float, eta: float) -> float:
        """Return the expected gap in closed form, or NaN if the loss or the recursion diverges."""
        factor, p = as_power(self.loss, self.p)
        variance = a**2 / 12
        has_mean = p < alpha or alpha == 2
        if not has_mean or eta * greatest_eigenvalue(d, self.n, variance) >= 2:
            return math.nan
        sgd = HeavyTailedSGD(alpha, self.noise, eta, self.steps)
        return factor * limit_gap(sgd, d, self.n, variance, p)

    def limit_median(self, d: int, a: float, alpha: float) -> float:
        """Return the squared loss's median gap, or NaN for another loss or a diverging step."""
        factor, p = as_power(self.loss, self.p)
        variance = a**2 / 12
        if p != 2 or self.eta * greatest_eigenvalue(d, self.n, variance) >= 2:
            return math.nan
        sgd = HeavyTailedSGD(alpha, self.noise, self.eta, self.steps)
        return 2 * factor * limit_gap_quantile(sgd, d, self.n, variance)

    def best_alpha(self) -> pd.DataFrame:
        """Return the α with the least ``limit_mean``, over a and η, at the first dimension."""
        _, p = as_power(self.loss, self.p)
        return best_tails(self.limit_mean, self.dims[0], p)

    def run(self, sweep: Sweep) -> Report:
        results = self.results(sweep)
        with_a_v = self.replace(dims=self.dims[0], ranges=80, eta=0.001, mean_repeats=self.repeats)
        tables = {
            "results": results,
            "best_alpha": self.best_alpha(),
            "v_shape": with_a_v.results(sweep),
        }
        details = self._details(results)
        return Report(tables, self._figures(tables), self._verdict(results, details), details)

    def _figures(self, tables: dict[str, pd.DataFrame]) -> dict[str, Figure]:
        results = tables["results"]
        title = f"This run, with the loss {self.formula}"
        beside_paper = self.preset == "published"
        has_losses = not _rows_without_losses(results)
        mean = "loss_trimmed_mean" if has_losses else "trimmed_mean"
        sizes = f"d = {self.dims[0]}, n = {self.n}, {self.steps} steps"
        return {
            "figure1": gap_figure(
                results, "median", f"{title}, {self.repeats} repeats", beside_paper
            ),
            "figure3": gap_figure(
                results, mean, f"{title}, {self.mean_repeats} repeats", beside_paper and has_losses
            ),
            "figure1_abs": gap_figure(results, "abs_median", f"{title}: the size of the gap"),
            "figure3_abs": gap_figure(results, "abs_trimmed_mean", f"{title}: the size of the gap"),
            "best_alpha": map_figure(
                tables["best_alpha"], f"{self.formula}, {sizes}, in the limit"
            ),
            "v_shape": gap_figure(tables["v_shape"], "median", f"{title}, at η = 0.001"),
        }

    def _details(self, results: pd.DataFrame) -> dict[str, Any]:
        """Say what the results rest on. A run is one draw of the last iterate."""
        done = len(results) * max(self.repeats, self.mean_repeats)
        diverged = int(results["diverged"].sum())
        ours = {name: getattr(self, name) for name in STATED}
        return {
            "departures": {name: value for name, value in ours.items() if value != STATED[name]},
            "data": f"{self.population:,} uniform rows, seed {self.seed}",
            "runs": {"converged": done - diverged, "diverged": diverged, "missing": 0},
        }

    def _verdict(self, results: pd.DataFrame, details: dict[str, Any]) -> str:
        """Say what the results rest on, and which of them are missing or cannot be trusted."""
        lines = [f"Preset {self.preset}, with the loss {self.formula}.", caption(details)]
        without_losses = _rows_without_losses(results)
        if without_losses:
            lines.append(
                f"In {without_losses} rows loss_trimmed_mean is empty, because stored runs from an "
                "earlier release hold no losses. Choose another `out` to get it."
            )
            unreliable = results["trimmed_mean_unreliable"].sum()
            if unreliable:
                lines.append(
                    f"Figure 3 shows trimmed_mean in its place. In {unreliable} of {len(results)} "
                    "rows, negative gaps make its interval unreliable."
                )
        if self.preset == "published":
            errors = against_paper(results)
            lines.append(errors.to_string(index=False, float_format="{:.3f}".format))
        return "\n".join(lines)

    def _row(
        self, d: int, a: float, alpha: float, gaps: Array, losses: Array, exact_gaps: Array
    ) -> dict[str, Any]:
        """Summarise one cell over its training sets."""
        diverged = int(np.isnan(gaps).sum())
        # These have no heavy tail. Each set has its own test points, so the error covers both.
        exact = pd.Series([] if diverged else exact_gaps, dtype=float)
        # Trimming by the gap leaves its negative tail in, whose index is α over the power.
        _, power = as_power(self.loss, self.p)
        has_variance = alpha == 2 or alpha > 2 * power
        for_mean = slice(self.mean_repeats)
        return {
            "d": d,
            "a": a,
            "alpha": alpha,
            "eta": self.eta,
            "status": "diverged" if diverged else "converged",
            "diverged": diverged,
            "repeats": self.repeats,
            "mean_repeats": self.mean_repeats,
            **summarise(gaps[: self.repeats], gaps[for_mean], losses[for_mean]),
            "exact_sets": self.exact_sets,
            "exact_mean": exact.mean(skipna=False),
            "exact_se": exact.sem(skipna=False),
            "limit_mean": math.nan if diverged else self.limit_mean(d, a, alpha, self.eta),
            "pooled_median": np.median(gaps),
            "trimmed_mean_unreliable": not has_variance and bool(gaps.min() < 0),
            "limit_median": math.nan if diverged else self.limit_median(d, a, alpha),
        }

    def _gaps_and_losses(self, runs: list[Any], sweep: Sweep) -> tuple[Array, Array]:
        """Collect the stored cells of each training set, and compute only the others.

        Both arrays are indexed by dimension, repeat and cell. NaN marks divergence, or a loss that
        a record does not hold.
        """
        known: dict[str, dict[Cell, tuple[float | None, float | None]]] = defaultdict(dict)

        def training_set(spec: dict[str, Any]) -> str:
            return digest(spec | {"cells": ()})

        def collect(key: str, cells: Sequence[Any], result: Result) -> None:
            pairs = zip_longest(result["gaps"], result.get("losses", ()))
            known[key].update(zip(map(tuple, cells), pairs, strict=True))

        if runs:
            for record in sweep.store.records(runs[0].kind):
                collect(training_set(record["spec"]), record["spec"]["cells"], record["result"])

        grid = self.cells
        keys = [training_set(spec_of(run)) for run in runs]
        unfinished = {}
        for key, run in zip(keys, runs, strict=True):
            missing = tuple(cell for cell in grid if cell not in known[key])
            if missing:
                unfinished[key] = replace(run, cells=missing)
        results = sweep.results(list(unfinished.values()))
        for key, result in zip(unfinished, results, strict=True):
            collect(key, unfinished[key].cells, result)

        pairs = np.array([[known[key][cell] for cell in grid] for key in keys], dtype=float)
        pairs = pairs.reshape(len(self.dims), len(runs) // len(self.dims), len(grid), 2)
        return pairs[..., 0], pairs[..., 1]


def _rows_without_losses(results: pd.DataFrame) -> int:
    """Count the rows that rest on records from a release that stored no losses."""
    return int((results["loss_trimmed_mean"].isna() & results["median"].notna()).sum())
