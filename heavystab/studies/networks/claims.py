"""Checks of Table 1, and of Figure 2, which takes so long that it is judged from stored runs."""

import math
from collections.abc import Iterator

import pandas as pd

from heavystab.nets.architectures import MODELS
from heavystab.nets.sources import NAMED
from heavystab.paper import printed
from heavystab.paper.evidence import Claim, Evidence, equal
from heavystab.studies.networks import figure2


def table_1() -> Iterator[Evidence]:
    """Count the weights of the networks that we train, at full width."""
    for dataset, printed_counts in printed.TABLE_1.items():
        for model, printed_count in zip(MODELS, printed_counts, strict=True):
            case = f"{model.upper()} on {NAMED[dataset][0]}"
            yield equal(case, figure2.weight_count(dataset, model), printed_count, within=0)


def _same_place(title: str, results: pd.DataFrame, paper: pd.DataFrame) -> Iterator[Evidence]:
    """Test that our points lie as near to the paper's as its own do, over the same rates."""
    distances = figure2.distance(results, paper)
    scatter = figure2.baseline(paper, *figure2.span(results))
    for axis, distance in distances.items():
        case = f"{title}: the RMS distance in {axis} from the paper's points, against their own"
        yield Evidence(case, distance, scatter[axis], distance <= scatter[axis])


def _same_findings(title: str, results: pd.DataFrame, paper: pd.DataFrame) -> Iterator[Evidence]:
    """Test that one rule draws the same three conclusions from our points and from the paper's."""
    ours = figure2.findings(results)
    theirs = figure2.findings(paper)
    yield Evidence(
        case=f"{title}: the rank correlation of α̂ with η/b",
        exact=ours.correlation,
        printed=theirs.correlation,
        holds=ours.falls == theirs.falls,
    )
    yield Evidence(
        case=f"{title}: accuracy in the middle third by α̂, less that in the lightest",
        exact=ours.middle - ours.first,
        printed=theirs.middle - theirs.first,
        holds=ours.gains == theirs.gains,
    )
    yield Evidence(
        case=f"{title}: accuracy in the middle third by α̂, less that in the heaviest",
        exact=ours.middle - ours.last,
        printed=theirs.middle - theirs.last,
        holds=ours.loses == theirs.loses,
    )


def _same_changes(title: str, results: pd.DataFrame, paper: pd.DataFrame) -> Iterator[Evidence]:
    """Test that accuracy changes as the paper's does, on each side of the peak."""
    for side, span in figure2.sides(title, results).items():
        ours = figure2.line(results, *span)
        theirs = figure2.line(paper, *span)
        margin = math.hypot(ours.margin, theirs.margin)
        yield equal(f"{title}: the {side} in accuracy", ours.change, theirs.change, within=margin)


def figure_2() -> Iterator[Evidence]:
    """Compare our full-size panels with the paper's. Smaller networks are no evidence."""
    published = figure2.paper_panels()
    ours = figure2.full_size()
    for title, results in ours.items():
        yield from _same_place(title, results, published[title])
        if len(figure2.points(results)) >= figure2.FEWEST_RUNS:
            yield from _same_findings(title, results, published[title])
        yield from _same_changes(title, results, published[title])
    yield equal("panels that we ran at full size", len(ours), len(published), within=0)


CLAIMS = [
    Claim("Table 1", page=50, subject="Sizes of the networks", chapter="04_nets", check=table_1),
    Claim(
        "Figure 2",
        page=13,
        subject="Accuracy against the tail index",
        chapter="04_nets",
        check=figure_2,
    ),
]
