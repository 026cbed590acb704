"""The corrected bounds. The book proves each of them; ``printed`` has the paper's own."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab.theory.moments import abs_moment, rescale
from heavystab.theory.neighbours import Neighbours
from heavystab.theory.rule import Rule
from heavystab.theory.sgd import HeavyTailedSGD, dynamics_of, noise_of, require_algorithm

_NO_BOUND = "No proved bound applies"


class Constants:
    """All that the bounds need to know of an algorithm and a pair of data sets."""

    def __init__(self, sgd: HeavyTailedSGD, pair: Neighbours) -> None:
        """Collect the constants, and refuse a setting in which the bounds can fail."""
        require_algorithm(sgd, len(pair.change))
        if sgd.alpha < 1:
            raise ValueError(f"{_NO_BOUND} at alpha = {sgd.alpha:g}: the proofs need alpha ≥ 1")
        pair.require_invertible(_NO_BOUND)
        if sgd.eta is not None and sgd.eta * pair.L > 1 + 1e-12:
            raise ValueError(
                f"{_NO_BOUND} at eta = {sgd.eta:g}: the proofs need eta ≤ 1/L = {1 / pair.L:.6g}. "
                "The exact stability needs no such limit"
            )
        self.sgd, self.m, self.delta = sgd, pair.m, pair.delta
        singular = np.linalg.svd(np.atleast_2d(noise_of(sgd)), compute_uv=False)
        self.noise_min, self.noise_max = float(singular[-1]), float(singular[0])
        self._slowest, fastest = dynamics_of(sgd, np.array([pair.m, pair.L])).rates.tolist()
        # The least and the greatest value of G or Ĝ on the unit sphere, for Σ = I.
        self.least, self.most = (self._exponent(r, sgd.horizon) for r in (fastest, self._slowest))

    def _exponent(self, decay_rate: float, horizon: float) -> float:
        """Return G at a unit eigenvector that decays at this rate, for Σ = I."""
        rate = self.sgd.alpha * decay_rate
        per_unit = rate if self.sgd.eta is None else -math.expm1(-rate) / self.sgd.eta
        return -math.expm1(-rate * horizon) / per_unit

    @property
    def relative_change(self) -> float:
        """The ε for which |G - Ĝ| ≤ ε·min(G, Ĝ), for Σ = I."""
        alpha, eta, horizon = self.sgd.alpha, self.sgd.eta, self.sgd.horizon
        if eta is None:
            return alpha * self.delta * self.most
        shrink = max(1 - eta * self.m, 0) ** (alpha - 1)
        return alpha * self.delta * shrink * self._exponent(self._slowest, max(horizon - 1, 0))

    def drift_sum(self, power: float) -> float:
        """Sum drift^power · size^(α - power) over time.

        size bounds ‖D‖, and drift bounds ‖D̂ - D‖: it is δ·s·exp(-sm), or δ·ηj·(1 - ηm)^(j-1).
        """
        alpha, eta = self.sgd.alpha, self.sgd.eta
        lag = 0 if eta is None else power

        def summand(rule: Rule) -> np.ndarray:
            decay = np.where(rule.times > 0, alpha * rule.times - lag, 0) * self._slowest
            return ((self.delta * (eta or 1) * rule.times) ** power * np.exp(-decay))[None]

        # The summand peaks later than D does, so it needs the rule of a slower direction.
        slower = dynamics_of(self.sgd, np.array([self.m / 2]))
        return float(slower.rule(alpha, signed=False).integrate(summand)[0])


def cf_bound(sgd: HeavyTailedSGD, X: ArrayLike, X_hat: ArrayLike, u: ArrayLike) -> Any:
    """Return a proved bound on abs(ψ(u) - ψ̂(u)), for zero labels and a zero start.

    This is the corrected form of Lemmas 12, 13, 15 and 17, Remark 14 and Corollary 16, whichever
    fits ``sgd``. For the stationary SDE with Σ = I it is δU/(αm²)·exp(-U/(αL)), where U = ‖u‖^α.
    ``u`` has shape (d,), which gives a float, or (m, d), which gives m of them.

    Raises
    ------
    ValueError
        Where no proved bound applies: α < 1, a singular A or Â, or η > 1/L.

    Examples
    --------
    >>> round(cf_bound(HeavyTailedSGD(alpha=1.5), [[1.0]], [[2.0]], u=[1.0]), 6)
    0.423241
    """
    pair = Neighbours.of(X, X_hat)
    constants = Constants(sgd, pair)
    _checks.same_order("u", u, _checks.column_names(X))
    rows, single = _checks.points("u", u, len(pair.change))
    slope = sgd.alpha * constants.drift_sum(1)
    if len(pair.change) == 1:  # the smaller of G and Ĝ is known exactly
        slope = min(slope, constants.relative_change * constants.least)
    with np.errstate(over="ignore", divide="ignore"):  # in logarithms, which suit any size of u
        log_norms = np.log(np.hypot.reduce(np.abs(rows), axis=1))
        most, least = (
            sgd.alpha * (np.log(s) + log_norms) for s in (constants.noise_max, constants.noise_min)
        )
        bounds = np.exp(np.log(slope) + most - np.exp(np.log(constants.least) + least))
    return float(bounds[0]) if single else bounds


def stability_bound(
    sgd: HeavyTailedSGD, X: ArrayLike, X_hat: ArrayLike, p: float = 1.0, radius: float = 1.0
) -> float:
    """Return the tightest bound on :func:`stability` among those that the book proves.

    These are the corrected forms of Theorems 4, 5, 6 and 18 and of Remark 14. For the stationary
    SDE with Σ = I the bound is C·R^p·[(αm)^(-p/α) - (α(m + δ))^(-p/α)], which some pairs attain.

    Raises
    ------
    ValueError
        Where no proved bound applies. The proofs need 1 ≤ p < α, or α = 2 and 1 ≤ p ≤ 2;
        invertible A and Â; and η ≤ 1/L.

    Examples
    --------
    >>> round(stability_bound(HeavyTailedSGD(alpha=1.5), [[1.0]], [[2.0]]), 6)
    0.785008
    """
    p, radius = _checks.positive("p", p), _checks.non_negative("radius", radius)
    return float(rescale(unit_bound(sgd, Neighbours.of(X, X_hat), p), np.array(radius), p))


def unit_bound(sgd: HeavyTailedSGD, pair: Neighbours, p: float) -> float:
    """Do the work of :func:`stability_bound` at radius 1, for a pair that is already decomposed."""
    constants = Constants(sgd, pair)
    alpha, q = sgd.alpha, p / sgd.alpha
    if not (1 <= p < alpha or (alpha == 2 and 1 <= p <= 2)):
        raise ValueError(
            f"{_NO_BOUND} at p = {p:g} and alpha = {alpha:g}: the proofs need 1 ≤ p < alpha, or "
            "alpha = 2 and 1 ≤ p ≤ 2. From p = alpha on, heavy tails make the stability infinite"
        )
    low, high, most = constants.noise_min, constants.noise_max, constants.most
    # Minkowski's inequality, which also covers a singular Σ.
    candidates = [p * high**p * most ** (q - 1 / alpha) * constants.drift_sum(alpha) ** (1 / alpha)]
    if low > 1e-100 * high:
        growth = q * math.log1p((high / low) ** alpha * constants.relative_change)
        candidates += [
            -(high**p) * most**q * math.expm1(-growth),  # from the larger of G and Ĝ
            low**p * most**q * math.expm1(growth),  # from the smaller
        ]
    return abs_moment(p, alpha) * min(candidates)
