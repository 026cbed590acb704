"""What a panel of Figure 2 shows, judged by one fixed rule."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd
from scipy import stats

from heavystab.nets.architectures import MODELS
from heavystab.nets.sources import NAMED
from heavystab.runs.manifest import stored_results


@dataclass(frozen=True)
class Findings:
    """Of the converged runs, with seeds averaged. Accuracies are in the order of η/b."""

    correlation: float  # Spearman's, between η/b and α̂
    falls: bool  # whether that is negative, at the one-sided 5% level
    first: float
    best: float
    last: float
    error: float  # the binomial standard error of one accuracy

    @property
    def peak(self) -> str:
        """Say whether the best accuracy is inside the range, two standard errors above each end."""
        margin = self.best - max(self.first, self.last)
        return "yes" if margin > 2 * self.error else "within noise" if margin > 0 else "no"


def findings(results: pd.DataFrame, test_images: int) -> Findings:
    """Judge a table of results with at least three converged values of η/b."""
    done = results[results["status"] == "converged"]
    means = done.groupby(done["lr"] / done["batch_size"])[["alpha_hat", "test_accuracy"]].mean()
    trend = stats.spearmanr(means.index, means["alpha_hat"], alternative="less")
    accuracy = means["test_accuracy"].tolist()
    best = max(accuracy)
    error = math.sqrt(best * (1 - best) / test_images)
    return Findings(
        float(trend.statistic), bool(trend.pvalue < 0.05), accuracy[0], best, accuracy[-1], error
    )


def stored_panels() -> dict[str, tuple[pd.DataFrame, dict[str, Any]]]:
    """Return the results and the manifest of each panel that is stored with the book, by title."""
    return {
        f"{NAMED[name][0]}, {model.upper()}": stored
        for name, model in product(NAMED, MODELS)
        if (stored := stored_results(f"nets_{name}_{model}"))
    }
