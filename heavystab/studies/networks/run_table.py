"""Figure 2 and its verdict, from a table of anyone's runs."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from heavystab import _checks
from heavystab.studies.networks import trends
from heavystab.studies.networks.plots import run_figure

_NEEDED = ["lr", "seed", "alpha_hat", "test_accuracy"]
_NUMBERS = [*_NEEDED, "batch_size", "dead_share"]
_ROUNDING = 1e-6  # accuracies that are closer than this are one count, rounded in two ways


@dataclass(frozen=True, eq=False)
class RateTrends:
    """What the learning rate did to some runs. Get one from :func:`rate_trends`.

    Attributes
    ----------
    verdict : str
        Whether α̂ falls as the rate grows, whether accuracy rises, and whether it then falls.
    summary : pandas.DataFrame
        A row for each rate and batch size, with the columns of chapter 4's ``summary.csv``.
    """

    verdict: str
    summary: pd.DataFrame
    runs: pd.DataFrame = field(repr=False)

    @cached_property
    def figure(self) -> Figure:
        """Test accuracy against α̂, and how the runs ended. Save it with ``savefig``."""
        return run_figure(self.runs, self.summary)


def rate_trends(runs: Any, *, test_images: int | None = None) -> RateTrends:
    """Return Figure 2 and its verdict for your own runs, by the tests of chapter 4.

    Rates are compared within each seed, so use the same seeds at every rate. An answer needs three
    seeds that converged at two rates or more. Each batch size is judged by itself.

    Parameters
    ----------
    runs : DataFrame, or a list of dicts
        A row for each run, with the columns ``lr``, ``seed``, ``alpha_hat`` and ``test_accuracy``,
        which is a share from 0 to 1. It may also have ``batch_size``, ``dead_share`` and
        ``status``, which is "converged", "diverged" or "stopped". Without ``status``, a run with
        no accuracy has diverged, and any other has converged. Other columns are ignored.
    test_images : int, optional
        The size of the test set. Seeds can tie by chance, so no standard error of an accuracy is
        taken to be less than one test image. By default, the least gap between two accuracies in
        the table stands for one image, which can only widen an interval.

    Examples
    --------
    >>> runs = [
    ...     {"lr": lr, "seed": seed, "alpha_hat": 2 - lr, "test_accuracy": 0.5 + lr + seed / 1000}
    ...     for lr in (0.1, 0.2)
    ...     for seed in range(3)
    ... ]
    >>> print(rate_trends(runs).verdict.splitlines()[-1])
    In these runs, heavier tails went with higher accuracy.
    """
    table = _checked(runs)
    if test_images is None:
        images = 1 / _least_gap(table["test_accuracy"])
    else:
        images = _checks.count("test_images", test_images, least=1)
    return RateTrends(trends.verdict(table, images), trends.summary(table, images), table)


def _least_gap(accuracies: pd.Series) -> float:
    """Return the least difference between two accuracies, which is one test image or more."""
    gaps = np.diff(np.sort(accuracies.dropna()))
    gaps = gaps[gaps > _ROUNDING]
    return float(gaps.min()) if len(gaps) else _ROUNDING


def _checked(runs: Any) -> pd.DataFrame:
    """Return a copy that has every column. An optional number that was not given is NaN."""
    if not isinstance(runs, pd.DataFrame | list | dict) or len(runs) == 0:
        _checks.refuse("runs", runs, "a DataFrame or a list of dicts, with a row for each run")
    given = pd.DataFrame(runs).reset_index(drop=True)
    names = list(given.columns)
    for name in [*_NUMBERS, "status"]:
        count = names.count(name)
        if count > 1 or (count == 0 and name in _NEEDED):
            raise ValueError(f"runs needs one column named {name}, but its columns are {names}")

    table = pd.DataFrame({name: _numbers(given, name) for name in _NUMBERS})
    has_accuracy = table["test_accuracy"].notna()
    table["status"] = given.get("status", np.where(has_accuracy, "converged", "diverged"))
    _require_ranges(table, has_batch_size="batch_size" in given)

    identity = [name for name in ("lr", "batch_size", "seed") if name in given]
    is_repeat = table.duplicated(identity)
    if is_repeat.any():
        row = is_repeat.idxmax()
        run = ", ".join(f"{name} = {table.at[row, name]:g}" for name in identity)
        raise ValueError(
            f"Row {row} of runs repeats the run with {run}. Keep one row for each run, and "
            "judge each model or data set in a call of its own"
        )
    return table.astype({"batch_size": int}) if "batch_size" in given else table


def _numbers(given: pd.DataFrame, name: str) -> pd.Series:
    """Return a column of numbers, with NaN for an empty cell. A large seed keeps its digits."""
    numbers = {}
    for row, value in given.get(name, pd.Series()).dropna().items():
        try:
            numbers[row] = int(value) if isinstance(value, Integral) else float(value)
        except (TypeError, ValueError, RuntimeError):  # the last is for a tensor of many numbers
            _checks.refuse(f"{name} in row {row} of runs", value, "a number")
    return pd.Series([numbers.get(row, math.nan) for row in given.index])


def _require_ranges(table: pd.DataFrame, has_batch_size: bool) -> None:
    """Refuse the first value that no run can have. Only a run that converged needs its scores."""

    def require(name: str, is_right: pd.Series, allowed: str) -> None:
        if not is_right.all():
            row = is_right.idxmin()
            _checks.refuse(f"{name} in row {row} of runs", table[name].tolist()[row], allowed)

    def is_positive(name: str) -> pd.Series:
        return table[name].between(0, math.inf, inclusive="neither")

    require("lr", is_positive("lr"), "a positive number")
    require("seed", table["seed"].notna(), "a number")
    if has_batch_size:
        is_whole = table["batch_size"] % 1 == 0
        require("batch_size", is_positive("batch_size") & is_whole, "a positive whole number")
    require("status", table["status"].isin(trends.STATUSES), f"one of {', '.join(trends.STATUSES)}")

    has_failed = table["status"] != "converged"
    unless = "unless the run failed (then give its status, or no accuracy and no status)"
    require("alpha_hat", has_failed | is_positive("alpha_hat"), f"a positive number, {unless}")
    share = "a share from 0 to 1, and not a percentage"
    require("test_accuracy", has_failed | table["test_accuracy"].notna(), f"given, {unless}")
    for name in ("test_accuracy", "dead_share"):
        require(name, table[name].isna() | table[name].between(0, 1), share)
