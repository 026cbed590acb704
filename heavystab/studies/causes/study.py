"""The study of ``10_causes``: vary α alone, at equal noise scale and at equal training loss."""

from dataclasses import replace
from functools import cached_property, partial
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd

from heavystab import _checks
from heavystab.nets.data import Images
from heavystab.nets.sources import small_mnist
from heavystab.runs.settings import (
    Choice,
    Number,
    Positive,
    Several,
    TailIndex,
    Whole,
    by_preset,
    setting,
)
from heavystab.runs.study import ParallelStudy, Report
from heavystab.runs.sweep import Sweep
from heavystab.studies.causes.run import TEST_ROWS, CauseRun, Rows

PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"alphas": (1.4,), "splits": 3, "repeats": 32},
    "laptop": {"alphas": (1.2, 1.4, 1.6, 1.8), "splits": 48, "repeats": 128},
}
_preset = partial(by_preset, PRESETS)


class CauseStudy(ParallelStudy):
    """Both models, on each of several training sets, at each tail index and at α = 2."""

    notebook = "10_causes"
    table_names = ("results", "controls")
    packages = ("mlxtend",)

    preset: Choice[Literal["quick", "laptop"]] = setting(
        "quick", "the size of the study: quick or laptop"
    )
    alphas: Several[TailIndex] = setting(
        _preset("alphas"), "the tail indices to compare with the Gaussian"
    )
    splits: Whole = setting(
        _preset("splits"), "how many training sets to draw, counting up from seed", ge=2, le=10**4
    )
    repeats: Whole = setting(
        _preset("repeats"), "pairs of twins on each training set", ge=2, le=10**4
    )
    seed: Whole = setting(0, "the seed of every random draw", ge=0)
    scale: Positive = setting(0.25, "the scale of the noise, before any calibration")
    n: Whole = setting(100, "images in a training set", ge=2, le=4000)
    width: Whole = setting(16, "hidden units in the network", ge=1, le=256)
    steps: Whole = setting(100, "how many steps to take, each on all n images", ge=1, le=10**5)
    lr: Positive = setting(1.0, "the learning rate")
    # A few images give a singular Hessian, in whose rounding a smaller ridge is lost.
    ridge: Number = setting(0.02, "the weight decay", ge=1e-12)

    def check(self) -> None:
        if self.lr * self.ridge >= 1:
            _checks.refuse("lr × ridge", self.lr * self.ridge, "below 1, for the weights to decay")
        size = self.repeats * self.width * (51 * self.steps + self.n + TEST_ROWS)
        held = "the count of kicks and hidden units that a worker holds"
        _checks.at_most(held, size, 2 * 10**8, "Lower repeats, width or steps, and raise splits")
        runs = self.splits * len(self.alphas)
        _checks.at_most("splits × the number of alphas", runs, 100_000, "Use fewer of them")
        super().check()

    def folder_name(self) -> str:
        return self.preset

    @cached_property
    def images(self) -> Images:
        """mlxtend's 5,000 digits."""
        return small_mnist()

    @cached_property
    def digits(self) -> Rows:
        """Each digit as 7×7 centred averages and a constant, with 1 for odd and −1 for even."""
        images = self.images
        pixels = images.standardised(np.concatenate([images.x_train, images.x_test]))
        X = pixels.reshape(-1, 7, 4, 7, 4).mean(axis=(2, 4)).reshape(-1, 49)
        X = np.pad(X - X.mean(axis=0), [(0, 0), (0, 1)], constant_values=1)
        odd = np.concatenate([images.y_train, images.y_test]) % 2
        return X, (2 * odd - 1).astype(np.float32)

    def runs(self) -> list[CauseRun]:
        """Return a run for each training set, model and tail index."""
        seeds = range(self.seed, self.seed + self.splits)
        alphas = sorted({*self.alphas, 2.0})
        return [
            CauseRun(
                data=self.images.digest,
                width=width,
                alpha=alpha,
                scale=self.scale,
                seed=seed,
                repeats=self.repeats,
                n=self.n,
                steps=self.steps,
                lr=self.lr,
                ridge=self.ridge,
            )
            for seed, width, alpha in product(seeds, (0, self.width), alphas)
        ]

    def controls(self) -> list[CauseRun]:
        """Return the runs at equal median training loss, and then the runs without noise."""
        runs = self.runs()
        at_median = [replace(run, match="median") for run in runs]
        without_noise = [replace(run, scale=0.0) for run in runs if run.alpha == 2]
        return at_median + without_noise

    def run(self, sweep: Sweep) -> Report:
        """Keep the controls apart, so that an average over ``results`` never mixes them in."""
        runs = self.runs() + self.controls()
        results = []
        controls = []
        for run, result in zip(runs, sweep.results(runs, self.digits), strict=True):
            if run.scale == 0:
                controls.append(_row(run, "no noise", result["scale"]) | {"alpha": np.nan})
            elif run.match == "median":
                controls.append(_row(run, "median", result["median"]))
            else:
                results.append(_row(run, "scale", result["scale"]))
                results.append(_row(run, "loss", result["loss"]))
        tables = {"results": _table(results), "controls": _table(controls)}
        data = f"{self.n:,} training and {TEST_ROWS:,} test images of MNIST, pooled to 7×7"
        details = {"departures": {}, "data": data, "runs": {"finished": len(runs)}}
        return Report(tables, verdict=_verdict(tables["controls"]), details=details)


def _verdict(controls: pd.DataFrame) -> str:
    unmatched = controls["scale"].isna().sum()
    if not unmatched:
        return "Every run was matched to the Gaussian's training loss."
    return (
        f"In {unmatched} runs no scale gave the Gaussian's median training loss, so their rows "
        "of controls.csv are empty. Raise repeats, or choose a scale that moves the loss more."
    )


def _row(run: CauseRun, equal: str, columns: dict[str, float]) -> dict[str, Any]:
    model = "network" if run.width else "logistic"
    return {"model": model, "equal": equal, "alpha": run.alpha, "seed": run.seed, **columns}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    table["test_loss"] = table["train_loss"] + table["gap"]
    return table
