"""What a panel of Figure 2 shows, judged by one rule for the paper's points and for ours."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from heavystab import _student
from heavystab.nets.architectures import FULL_WIDTH, MODELS
from heavystab.nets.sources import NAMED
from heavystab.paper.points import paper_figure
from heavystab.studies.networks.presets import RATIOS

FEWEST_RUNS = 6  # two in each third, so that it has a spread
# The η/b at which the paper's accuracy stops climbing, in the panels that we ran on both sides.
PEAKS = {"MNIST, FCN4": 0.002, "CIFAR-10, FCN4": 0.0005}
FULL_SIZE = Path(__file__).parent / "full_size"  # our runs, each table beside its manifest
_AXES = ["alpha_hat", "test_accuracy"]


@dataclass(frozen=True)
class Findings:
    """A panel read from right to left: the mean accuracy in each third of its runs, by α̂."""

    runs: int
    correlation: float  # Spearman's, between η/b and α̂
    falls: bool  # whether that is significantly negative
    first: float  # the third with the lightest tails
    middle: float
    last: float  # the third with the heaviest
    gains: bool  # whether the middle is significantly above the first
    loses: bool  # and above the last


@dataclass(frozen=True)
class Line:
    """A least-squares line against the logarithm of η/b, by its height at each end of a span."""

    start: float
    end: float
    margin: float  # half the width of a 95% interval for its change

    @property
    def change(self) -> float:
        """The change from the least η/b to the greatest."""
        return self.end - self.start


def points(results: pd.DataFrame) -> pd.DataFrame:
    """Return the paper's points, or our converged runs with its column ``lr_over_b``."""
    if "lr_over_b" in results:
        return results
    converged = results[results["status"] == "converged"]
    ratios = converged["lr"] / converged["batch_size"]
    return converged.assign(lr_over_b=ratios.round(12))  # so that 0.135/50 is the paper's 0.0027


def findings(results: pd.DataFrame) -> Findings:
    """Read a panel along α̂, from the lightest tails to the heaviest."""
    runs = points(results).sort_values("alpha_hat", ascending=False, kind="stable")
    if len(runs) < FEWEST_RUNS:
        raise ValueError(f"The rule needs {FEWEST_RUNS} converged runs, but there are {len(runs)}")
    third = round(len(runs) / 3)
    light, middle, heavy = np.split(runs["test_accuracy"].to_numpy(), [third, len(runs) - third])
    trend = stats.spearmanr(runs["lr_over_b"], runs["alpha_hat"], alternative="less")

    def p_value(end: np.ndarray) -> float:
        return float(stats.ttest_ind(middle, end, equal_var=False, alternative="greater").pvalue)

    return Findings(
        runs=len(runs),
        correlation=float(trend.statistic),
        falls=bool(trend.pvalue < 0.05),
        first=float(light.mean()),
        middle=float(middle.mean()),
        last=float(heavy.mean()),
        gains=p_value(light) < 0.05,
        loses=p_value(heavy) < 0.05,
    )


def span(results: pd.DataFrame) -> tuple[float, float]:
    """Return the least and the greatest η/b."""
    ratios = points(results)["lr_over_b"]
    return float(ratios.min()), float(ratios.max())


def sides(title: str, results: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """Cut the span of a panel's runs at its peak. Each side keeps the peak."""
    if title not in PEAKS:
        return {}
    least, greatest = span(results)
    return {"rise": (least, PEAKS[title]), "fall": (PEAKS[title], greatest)}


def line(
    results: pd.DataFrame, least: float, greatest: float, column: str = "test_accuracy"
) -> Line:
    """Fit the runs whose η/b is within a span. The margin takes them to be independent."""
    runs = points(results)
    inside = runs[runs["lr_over_b"].between(least, greatest)]
    place = np.log(inside["lr_over_b"] / least) / np.log(greatest / least)  # from 0 to 1
    fit = stats.linregress(place, inside[column])
    return Line(
        start=float(fit.intercept),
        end=float(fit.intercept + fit.slope),
        margin=float(_student.margin(fit.stderr, len(inside) - 2)),
    )


def distance(runs: pd.DataFrame, paper: pd.DataFrame) -> pd.Series:
    """Return how far runs lie from the paper's points, in α̂ and in accuracy.

    Each run is compared with the median of the paper's four points that are nearest in η/b.
    The result is the root mean square of those differences.
    """
    return _root_mean_square([_offset(run, paper) for _, run in points(runs).iterrows()])


def baseline(paper: pd.DataFrame, least: float, greatest: float) -> pd.Series:
    """Return the ``distance`` of the paper's points within a span of η/b from its other points.

    Their scatter changes with the rate, so it is a fair baseline only over the rates that we ran.
    """
    inside = paper[paper["lr_over_b"].between(least, greatest)]
    offsets = [_offset(run, paper.drop(index=label)) for label, run in inside.iterrows()]
    return _root_mean_square(offsets)


def _offset(run: pd.Series, others: pd.DataFrame) -> pd.Series:
    distances = np.abs(np.log(others["lr_over_b"] / run["lr_over_b"]))
    nearest = others.loc[distances.nsmallest(4).index, _AXES]
    return run[_AXES] - nearest.median()


def _root_mean_square(offsets: list[pd.Series]) -> pd.Series:
    return pd.DataFrame(offsets, dtype=float).pow(2).mean().pow(0.5)


def weight_count(dataset: str, model: str) -> int:
    """Count the weights of one of our networks at the paper's width, for Table 1."""
    image = (1, 28, 28) if dataset == "mnist" else (3, 32, 32)
    classes = 100 if dataset == "cifar100" else 10
    shapes, _ = MODELS[model].shapes(FULL_WIDTH, image, classes)
    return sum(math.prod(shape) for shape in shapes)


def title(dataset: str, model: str) -> str:
    """Name a panel."""
    return f"{NAMED[dataset][0]}, {model.upper()}"


def paper_panels() -> dict[str, pd.DataFrame]:
    """Return the points of each of the paper's nine panels, by title."""
    panels = paper_figure(2).groupby(["dataset", "model"])
    return {title(*key): panels.get_group(key) for key in product(RATIOS, MODELS)}


def full_size() -> dict[str, pd.DataFrame]:
    """Return our runs at the paper's size, by title."""
    return stored_panels(FULL_SIZE)


def stored_panels(folder: Path) -> dict[str, pd.DataFrame]:
    """Return the runs in a folder's files ``DATASET_MODEL*.csv``, by title."""
    panels = {}
    for dataset, model in product(RATIOS, MODELS):
        tables = [pd.read_csv(path) for path in sorted(folder.glob(f"{dataset}_{model}*.csv"))]
        if tables:
            panels[title(dataset, model)] = pd.concat(tables, ignore_index=True)
    return panels
