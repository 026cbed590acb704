"""Characteristic functions from step-by-step simulation, with margins that are proved."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array
from heavystab.paper.examples import Pair
from heavystab.tails.cf_check import margin
from heavystab.theory.sgd import HeavyTailedSGD


@dataclass(frozen=True, eq=False)
class Estimate:
    """A simulated curve beside the exact one.

    With probability 99.9%, ``value`` is within ``margin`` of its mean at all points at once.
    That mean is ``exact + bias``: the bias comes from the step size and the finite run, and is
    computed from the exact law of the scheme that was simulated.
    """

    value: Array
    margin: Array
    bias: Array
    exact: Array

    @property
    def agrees(self) -> bool:
        """Whether sampling error and bias explain the distance from the exact curve."""
        return bool(np.all(np.abs(self.value - self.bias - self.exact) <= self.margin))

    def require_agreement(self) -> None:
        """Raise unless it agrees, so that a fault in heavystab is never laid to the paper."""
        if not self.agrees:
            raise RuntimeError(
                "heavystab's simulation disagrees with its own exact law, so it cannot judge the "
                "paper. Undo any change to heavystab, or report this as a bug in it"
            )

    def verdicts(self, bound: Array) -> np.ndarray:
        """Say at each point whether the simulation is above a bound, below it, or too close."""
        slack = self.margin + np.abs(self.bias)
        above = self.value - slack > bound
        below = self.value + slack <= bound
        return np.select([above, below], ["violated", "respected"], default="inconclusive")

    def summary(self) -> str:
        """Return a report that keeps the two kinds of error apart."""
        outcome = "agrees" if self.agrees else "DISAGREES"
        error = np.abs(self.value - self.exact).max()
        bias = np.abs(self.bias).max()
        return (
            f"The simulation {outcome} with the exact curve. At most:\n"
            f"error {error:.4f}, sampling margin {self.margin.max():.4f}, step bias {bias:.4f}"
        )


def simulated_cf(
    sgd: HeavyTailedSGD,
    X: ArrayLike,
    u: ArrayLike,
    *,
    size: int,
    seed: int,
    start: ArrayLike | None = None,
    step: float | None = None,
) -> Estimate:
    """Estimate the real part of ψ at each row of ``u``."""
    size = _checks.count("size", size, least=2)
    scheme = sgd.discretised(X, step=step)
    draws = scheme.simulate(X, start=start, size=size, rng=seed)
    frequencies, _ = _checks.points("u", u, draws.shape[1])
    terms = np.cos(draws @ frequencies.T)
    exact = sgd.law(X, start=start).cf(frequencies).real
    of_scheme = scheme.law(X, start=start).cf(frequencies).real
    return Estimate(
        value=terms.mean(axis=0),
        margin=margin(terms, span=2),
        bias=of_scheme - exact,
        exact=exact,
    )


def cf_gap(sgd: HeavyTailedSGD, pair: Pair, u: Any) -> Any:
    """Return the exact |ψ(u) - ψ̂(u)|, which :func:`simulated_cf_gap` estimates."""
    X, X_hat = pair
    return np.abs(sgd.law(X).cf(u) - sgd.law(X_hat).cf(u))


def _shared_scheme(sgd: HeavyTailedSGD, pair: Pair, step: float | None) -> HeavyTailedSGD:
    """Return one Euler scheme that is fine enough and long enough for both data sets."""
    if sgd.eta is None and step is None:
        step = min(sgd.discretised(data).eta or math.inf for data in pair)
    schemes = [sgd.discretised(data, step=step) for data in pair]
    longest = max(scheme.horizon for scheme in schemes)
    return replace(schemes[0], horizon=longest)


def simulated_cf_gap(
    sgd: HeavyTailedSGD,
    X: Any,
    X_hat: Any,
    u: ArrayLike,
    *,
    size: int,
    seed: int,
    step: float | None = None,
) -> Estimate:
    """Estimate |ψ - ψ̂| at each row of ``u``, driving both data sets with the same noise."""
    size = _checks.count("size", size, least=2)
    pair = (X, X_hat)
    scheme = _shared_scheme(sgd, pair, step)
    draws = scheme.simulate(X, size=size, rng=seed)
    draws_hat = scheme.simulate(X_hat, size=size, rng=seed)
    frequencies, _ = _checks.points("u", u, draws.shape[1])
    terms = np.cos(draws @ frequencies.T) - np.cos(draws_hat @ frequencies.T)
    exact = cf_gap(sgd, pair, frequencies)
    of_scheme = cf_gap(scheme, pair, frequencies)
    return Estimate(
        value=np.abs(terms.mean(axis=0)),
        margin=margin(terms, span=4),
        bias=of_scheme - exact,
        exact=exact,
    )
