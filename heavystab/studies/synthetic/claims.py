"""Checks of Figures 1 and 3: their points against our own runs.

The corners and the middle of the row d = 100 are run afresh with the squared loss. The paper's
text says p = 1, which misses its points. Each point is allowed five standard errors of the
difference between the paper's runs and ours.
"""

import math
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np

from heavystab._checks import Array
from heavystab.paper.evidence import Claim, Evidence, equal
from heavystab.paper.figure1 import STATED
from heavystab.paper.points import paper_figure
from heavystab.studies.synthetic.summaries import trimmed_mean
from heavystab.studies.synthetic.training_sets import SampledGaps, sample_here

_D = 100
_CELLS = tuple(product((1.0, 5.0, 9.0), (1.0, 1.5, 1.999)))  # each is a range a and a tail index α
_ALLOWED_ERRORS = 5


def _runs() -> list[SampledGaps]:
    """Return a run for each training set, with the stated settings and the squared loss."""
    return [
        SampledGaps(
            seed=0,
            d=_D,
            repeat=repeat,
            population=STATED["population"],
            n=STATED["n"],
            eta=STATED["eta"],
            steps=STATED["steps"],
            noise=STATED["noise"],
            p=STATED["p"],
            cells=_CELLS,
            loss="squared",
        )
        for repeat in range(STATED["mean_repeats"])
    ]


@cache
def _gaps_and_losses() -> tuple[Array, Array]:
    """Do the runs once, for both figures."""
    return sample_here(_runs())


def _shared_points(number: int, column: str) -> Iterator[tuple[str, float, Array, Array]]:
    """Yield the name and value of each published point that we run, and our gaps and losses."""
    points = paper_figure(number)
    published = points[points["d"] == _D].set_index(["a", "alpha"])[column]
    gaps, losses = _gaps_and_losses()
    for index, (a, alpha) in enumerate(_CELLS):
        if (a, alpha) in published.index:
            case = f"with the loss ½(θ·x)², at d = {_D}, a = {a:g}, α = {alpha:g}"
            yield case, float(published[a, alpha]), gaps[:, index], losses[:, index]


def figure_1() -> Iterator[Evidence]:
    """Test that about half of our gaps lie below each published median."""
    error = math.sqrt(1 / STATED["repeats"] + 1 / STATED["mean_repeats"]) / 2
    for case, published, gaps, _ in _shared_points(1, "median"):
        share_below = float(np.mean(gaps < published))
        holds = abs(share_below - 0.5) <= _ALLOWED_ERRORS * error
        yield Evidence(f"the median gap {case}", float(np.median(gaps)), published, holds)


def figure_3() -> Iterator[Evidence]:
    """Test each published mean against ours, without the runs of greatest population loss."""
    for case, published, gaps, losses in _shared_points(3, "trimmed_mean"):
        mean, low, high = trimmed_mean(gaps, by=losses)
        our_error = (high - low) / (2 * 1.96)  # the interval is at 95%
        error = math.sqrt(2) * our_error  # the paper has as many runs as we do
        yield equal(f"the trimmed mean gap {case}", mean, published, _ALLOWED_ERRORS * error)


CLAIMS = [
    Claim(
        "Figure 1",
        page=12,
        subject="The median gap, with the squared loss",
        chapter="03_synthetic",
        section="the-finding",
        check=figure_1,
    ),
    Claim(
        "Figure 3",
        page=49,
        subject="The trimmed mean, with the squared loss",
        chapter="03_synthetic",
        section="the-finding",
        check=figure_3,
    ),
]
