"""Checks of Section 2: the law of the noise, and the link from stability to generalisation."""

from collections.abc import Iterator
from itertools import product

from heavystab.paper import printed
from heavystab.paper.evidence import Claim, Evidence, at_most, equal
from heavystab.paper.montecarlo import simulated_cf
from heavystab.theory.sgd import HeavyTailedSGD
from heavystab.theory.stability import generalization_gap, stability


def levy_increment() -> Iterator[Evidence]:
    """Simulate a sum of two increments of length 1, where the printed formula is not in doubt."""
    two_steps = HeavyTailedSGD(1.5, eta=1, horizon=2)
    estimate = simulated_cf(two_steps, X=[0.0], u=1, size=200_000, seed=0)
    estimate.require_agreement()
    claimed = printed.levy_increment(alpha=1.5, duration=2, norm=1)
    yield equal("t − s = 2, u = 1, simulated", estimate.value[0], claimed, estimate.margin[0])


def theorem_2() -> Iterator[Evidence]:
    """Average the gap over all training sets of three rows, each 1 or 2 with equal chance."""
    sgd = HeavyTailedSGD(1.5)
    rows = [1.0, 2.0]
    training_sets = [list(X) for X in product(rows, repeat=3)]
    gaps = [generalization_gap(sgd, X, rows) for X in training_sets]
    mean_gap = sum(gaps) / len(gaps)

    stabilities = []
    for X, new_row in product(training_sets, rows):
        X_hat = [new_row, *X[1:]]
        stabilities.append(stability(sgd, X, X_hat, radius=2))
    yield at_most("the mean gap against the uniform stability", abs(mean_gap), max(stabilities))


CLAIMS = [
    Claim(
        "Section 2(iii)",
        page=5,
        subject="The law of a Lévy increment",
        chapter="01_heavy_tails",
        section="lévy-paths",
        check=levy_increment,
    ),
    Claim(
        "Theorem 2",
        page=6,
        subject="Stability bounds the gap",
        chapter="02_fourier_stability",
        section="uniform-stability",
        check=theorem_2,
    ),
]
