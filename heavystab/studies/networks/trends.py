"""What the learning rate does to a sweep's networks, judged by the scatter between seeds.

Seeds are independent, so each comparison is made within a seed and then averaged over the seeds.
That is valid for any sweep, and sharper if the rates of one seed are paired. The images are the
same for every seed, so no interval allows for their choice.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from heavystab import _student

FEWEST_SEEDS = 3  # for an interval
STATUSES = ("converged", "diverged", "stopped")
MEASURES = ("alpha_hat", "test_accuracy", "dead_share")
_MISSES = 0.05
_LEAST_SLOPE_ERROR = 0.0005  # α̂ is capped at 2, so seeds can tie in it as they can in a count


@dataclass(frozen=True)
class Mean:
    """A mean over seeds, with its 95% interval. The ends are NaN if the seeds are too few."""

    value: float
    low: float
    high: float
    seeds: int

    @classmethod
    def of(cls, values: pd.Series, comparisons: int = 1, least_error: float = 0.0) -> Self:
        """Use Student's interval, widened so that this many of them hold together (Bonferroni).

        The standard error is at least ``least_error``, because seeds that tie prove no certainty.
        """
        values = values.dropna()
        mean = float(values.mean())
        if len(values) < FEWEST_SEEDS:
            return cls(mean, math.nan, math.nan, len(values))
        error = max(values.sem(), least_error)
        margin = float(_student.margin(error, len(values) - 1, _MISSES / comparisons))
        return cls(mean, mean - margin, mean + margin, len(values))


@dataclass(frozen=True)
class Trend:
    """The answer to one question, and the change that comes nearest to showing a yes."""

    answer: str = "not resolved"  # or "yes", or "no" if the opposite is resolved
    change: Mean | None = None  # None if the seeds are too few
    rates: tuple[float, float] | None = None  # between which the change is measured


@dataclass(frozen=True)
class Trends:
    """The three things that Figure 2 says of a growing rate."""

    alpha_falls: Trend
    accuracy_rises: Trend
    accuracy_then_falls: Trend


def summary(results: pd.DataFrame, test_images: float = math.inf) -> pd.DataFrame:
    """Return a row for each rate and batch size. The means are over the runs that converged."""
    rows = []
    for (batch_size, lr), runs in results.groupby(["batch_size", "lr"], dropna=False):
        row = {"lr": lr, "batch_size": batch_size, "runs": len(runs)}
        for status in STATUSES:
            row[status] = int((runs["status"] == status).sum())
        converged = runs[runs["status"] == "converged"]
        for name in MEASURES:
            least_error = 1 / test_images if name == "test_accuracy" else 0
            mean = Mean.of(converged[name], least_error=least_error)
            row[name] = mean.value
            row[f"{name}_low"] = mean.low
            row[f"{name}_high"] = mean.high
        rows.append(row)
    return pd.DataFrame(rows)


def trends(results: pd.DataFrame, test_images: float) -> Trends:
    """Judge the runs of one batch size, from those that converged.

    α̂ falls if its slope in log₂ η is negative. Accuracy rises if some rate beats the smallest, and
    falls if some rate beats the largest. Only rates at which enough seeds converged count for that.
    No change in accuracy gets a standard error below one test image.
    """
    converged = results[results["status"] == "converged"]
    alphas = converged.pivot_table(values="alpha_hat", index="seed", columns="lr")
    slopes = pd.Series([_slope(row.dropna()) for _, row in alphas.iterrows()], dtype=float)

    accuracy = converged.pivot_table(values="test_accuracy", index="seed", columns="lr")
    rates = [lr for lr in accuracy if accuracy[lr].count() >= FEWEST_SEEDS]
    from_smallest = {(rates[0], lr): accuracy[lr] - accuracy[rates[0]] for lr in rates[1:]}
    to_largest = {(lr, rates[-1]): accuracy[rates[-1]] - accuracy[lr] for lr in rates[:-1]}
    return Trends(
        alpha_falls=_judge({None: slopes}, sign=-1, least_error=_LEAST_SLOPE_ERROR),
        accuracy_rises=_judge(from_smallest, sign=1, least_error=1 / test_images),
        accuracy_then_falls=_judge(to_largest, sign=-1, least_error=1 / test_images),
    )


def _slope(by_rate: pd.Series) -> float:
    """Return the least-squares change for each doubling of the rate."""
    if len(by_rate) < 2:
        return math.nan
    return float(np.polyfit(np.log2(by_rate.index), by_rate, 1)[0])


def _judge(changes: dict, sign: int, least_error: float) -> Trend:
    """Say whether any of several changes, each given seed by seed, has this sign."""
    means = {rates: Mean.of(values, len(changes), least_error) for rates, values in changes.items()}
    means = {rates: mean for rates, mean in means.items() if mean.seeds >= FEWEST_SEEDS}
    if not means:
        return Trend()
    ends = {rates: (sign * mean.low, sign * mean.high) for rates, mean in means.items()}
    clearest = max(ends, key=lambda rates: min(ends[rates]))
    if min(ends[clearest]) > 0:
        answer = "yes"
    elif all(max(both) < 0 for both in ends.values()):
        answer = "no"
    else:
        answer = "not resolved"
    return Trend(answer, means[clearest], clearest)


def verdict(results: pd.DataFrame, test_images: float) -> str:
    """For each batch size, answer the three questions, count the runs that failed, and conclude."""
    paragraphs = []
    for batch_size, runs in results.groupby("batch_size", dropna=False):
        found = trends(runs, test_images)
        seeds = runs["seed"].nunique()
        rates = found.accuracy_then_falls.rates
        # α̂'s slope also counts the few survivors at greater rates, which the conclusion must not.
        compared = runs[runs["lr"] <= rates[1]] if rates else runs
        opening = "With" if pd.isna(batch_size) else f"Batches of {batch_size}, with"
        lines = [
            f"{opening} {seeds} seed{'s' * (seeds > 1)}:",
            f"Does α̂ fall with the rate? {_in_words(found.alpha_falls)}",
            f"Does accuracy rise? {_in_words(found.accuracy_rises)}",
            f"Does it then fall? {_in_words(found.accuracy_then_falls)}",
            _reach(rates),
            *_failures(summary(runs)),
            _conclusion(trends(compared, test_images)),
        ]
        paragraphs.append("\n".join(lines))
    return "\n\n".join(paragraphs)


def _reach(rates: tuple[float, float] | None) -> str:
    """Say up to which rate the answers hold, or how to get some."""
    if rates is None:
        return (
            f"An answer needs {FEWEST_SEEDS} seeds that all converge at two rates or more. "
            "Run more seeds, or other rates."
        )
    return (
        f"The answers on accuracy hold up to η = {rates[1]:g}, the largest rate at which "
        f"{FEWEST_SEEDS} or more seeds converged."
    )


def _conclusion(found: Trends) -> str:
    """Say in one sentence whether heavier tails went with higher accuracy."""
    rises = found.accuracy_rises.answer
    falls = found.accuracy_then_falls.answer
    if found.alpha_falls.answer == "yes":
        if rises == "yes" and falls == "yes":
            return "In these runs, heavier tails went with higher accuracy, but only up to a point."
        if rises == "yes":
            return "In these runs, heavier tails went with higher accuracy."
        if rises == "no" or falls == "yes":
            return "In these runs, the heaviest tails went with lower accuracy."
    return "These runs do not show that heavier tails go with higher accuracy."


def in_brief(results: pd.DataFrame, test_images: int) -> dict[str, str]:
    """Answer the three questions for one batch size, as a row of a table."""

    def cell(trend: Trend, factor: int, digits: int) -> str:
        if trend.change is None:
            return trend.answer
        value = factor * trend.change.value
        margin = factor * trend.change.high - value
        direction = "down" if value < 0 else "up"
        return f"{trend.answer}: {direction} {abs(value):.{digits}f} ± {margin:.{digits}f}"

    found = trends(results, test_images)
    return {
        "converged": f"{(results['status'] == 'converged').sum()} of {len(results)}",
        "does α̂ fall? (for each doubling of η)": cell(found.alpha_falls, 1, 3),
        "does accuracy rise? (points)": cell(found.accuracy_rises, 100, 1),
        "does it then fall? (points)": cell(found.accuracy_then_falls, 100, 1),
    }


def means_in_brief(means: pd.DataFrame) -> dict[str, list]:
    """Write a ``summary`` as the columns of a table, with each mean's margin if it has one."""

    def cells(column: str, factor: float, digits: int) -> list[str]:
        texts = []
        for mean, high in factor * means[[column, f"{column}_high"]].to_numpy():
            text = "–" if np.isnan(mean) else f"{mean:.{digits}f}"
            texts.append(text if np.isnan(high) else f"{text} ± {high - mean:.{digits}f}")
        return texts

    return {
        "η": means["lr"].tolist(),
        "b": means["batch_size"].tolist(),
        "converged": [f"{row.converged} of {row.runs}" for row in means.itertuples()],
        "α̂": cells("alpha_hat", 1, 3),
        "test accuracy (%)": cells("test_accuracy", 100, 2),
        "dead units (%)": cells("dead_share", 100, 1),
    }


def _in_words(trend: Trend) -> str:
    answer = trend.answer.capitalize()
    change = trend.change
    if change is None:
        return f"{answer}: there are too few runs to compare."
    if trend.rates is None:
        size = f"{change.value:+.3f} (95% interval {change.low:+.3f} to {change.high:+.3f})"
        return f"{answer}.\n  Doubling η changes it by {size}."
    start, end = trend.rates
    interval = f"{100 * change.low:+.2f} to {100 * change.high:+.2f}"
    size = f"{100 * change.value:+.2f} points ({interval}), in {change.seeds} seeds"
    return f"{answer}.\n  From η = {start:g} to {end:g} it changes by {size}."


def _failures(table: pd.DataFrame) -> list[str]:
    """Count the runs that did not converge, at each rate that has any."""
    lines = []
    for status, label in (("diverged", "Diverged"), ("stopped", "Stopped before converging")):
        failed = table[table[status] > 0]
        counts = [
            f"{count} of {runs} at η = {lr:g}"
            for count, runs, lr in zip(failed[status], failed["runs"], failed["lr"], strict=True)
        ]
        if counts:
            lines.append(f"{label}: {', '.join(counts)}.")
    if not lines:
        return ["Every run converged."]
    return [*lines, "The answers describe only the runs that converged."]
