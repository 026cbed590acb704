"""The proved bounds: the paper's after correction, and ours. ``printed`` has the originals."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array
from heavystab.theory.difference import power_change
from heavystab.theory.dynamics import Decay, Dynamics
from heavystab.theory.quadrature import Rule, doubling_rule
from heavystab.theory.sgd import OPTIONS, HeavyTailedSGD, dynamics_of, noise_of, require_algorithm
from heavystab.theory.spectrum import Neighbours
from heavystab.theory.stable import abs_moment, rescale

_NO_BOUND = "No proved bound applies"
_MOST_GROWTH = 200.0  # the logarithm of the largest summand that is worth trying


class Constants:
    """What the bounds need to know about an algorithm and a pair of data sets.

    Attributes
    ----------
    noise_min, noise_max, kappa
        The least and the greatest singular value of Σ, and their ratio.
    least, most
        Lower and upper bounds on G and Ĝ over the unit sphere, for Σ = I.
    is_plain
        Whether the algorithm has no momentum, average or schedule.
    slowest, fastest
        The extreme rates of decay. Only a plain algorithm has them.
    rounding
        The relative error in G that comes from rounding the eigenvalues.
    """

    def __init__(self, sgd: HeavyTailedSGD, pair: Neighbours) -> None:
        """Collect the constants, and refuse a setting that has no law."""
        require_algorithm(sgd, len(pair.change), serves=OPTIONS)
        pair = pair.with_ridge(sgd.ridge)
        if math.isinf(sgd.horizon):
            pair.require_invertible(f"{_NO_BOUND} without a ridge or a finite horizon")
        self.sgd = sgd
        self.pair = pair
        self.delta = pair.delta

        singular_values = np.linalg.svd(np.atleast_2d(noise_of(sgd)), compute_uv=False)
        self.noise_min = float(singular_values[-1])
        self.noise_max = float(singular_values[0])
        is_invertible = self.noise_min > 1e-100 * self.noise_max
        self.kappa = self.noise_max / self.noise_min if is_invertible else math.inf

        both = dynamics_of(sgd, np.append(pair.spectrum.values, pair.spectrum_hat.values))
        self.rule = both.rule(sgd.alpha, signed=True)
        self.rounding = 1e-12 + 1e-15 * pair.L * self.rule.weights.sum() / (1 - sgd.momentum)
        self.is_plain = isinstance(both, Decay)
        if isinstance(both, Decay):
            self.fastest = float(both.rates.max())
            self.slowest = float(both.rates.min())
            self.least = memory(sgd, self.fastest, sgd.horizon)
            self.most = memory(sgd, self.slowest, sgd.horizon)
        else:
            self.least, self.most = self.rule.integrate(self._extreme_terms)

    @cached_property
    def _dynamics(self) -> list[Dynamics]:
        spectra = [self.pair.spectrum, self.pair.spectrum_hat]
        return [dynamics_of(self.sgd, spectrum.values) for spectrum in spectra]

    def responses(self, rule: Rule) -> Array:
        """Return the eigenvalues of D and of D̂, each by node and direction."""
        responses = []
        for dynamics in self._dynamics:
            signs, logs = dynamics.response(rule)
            responses.append(signs * np.exp(logs))
        return np.array(responses)

    def _extreme_terms(self, rule: Rule) -> Array:
        """Return the least and the greatest that ‖Dx‖^α or ‖D̂x‖^α can be, at each node."""
        logs = np.vstack([dynamics.response(rule)[1].T for dynamics in self._dynamics])
        return np.exp(self.sgd.alpha * np.array([logs.min(axis=0), logs.max(axis=0)]))

    def _drifts(self, D: Array, D_hat: Array) -> Array:
        """Return the Frobenius norm of D̂ - D, whose square is Σ (vᵢ·v̂ₖ)² (D̂ₖ - Dᵢ)²."""
        overlaps = (self.pair.spectrum.vectors.T @ self.pair.spectrum_hat.vectors) ** 2
        # The terms with i ≠ k are expanded, for speed. Those with i = k would then cancel.
        diagonal = (D_hat - D) ** 2 @ overlaps.diagonal()
        np.fill_diagonal(overlaps, 0)
        squares = D**2 @ overlaps.sum(axis=1) + D_hat**2 @ overlaps.sum(axis=0)
        off_diagonal = squares - 2 * np.vecdot(D @ overlaps, D_hat)
        rounding = 1e-15 * len(overlaps) * squares
        return np.sqrt(diagonal + rounding + off_diagonal)

    @property
    def relative_change(self) -> float:
        """An ε with |G - Ĝ| ≤ ε·min(G, Ĝ) if Σ = I and α ≥ 1: the tangent to `_ratio_bound`."""
        sgd = self.sgd
        alpha = sgd.alpha
        if sgd.eta is None:
            return alpha * self.delta * self.most
        shrink = math.exp((1 - alpha) * self.slowest)
        return alpha * self.delta * shrink * memory(sgd, self.slowest, max(sgd.horizon - 1, 0))

    def drift_sum(self, powers: Array | float) -> Array:
        """Bound the sum over time of ‖(D̂ - D)x‖^β · ‖Dx‖^(α - β) at a unit x, for each power β.

        ‖D̂ - D‖ is at most δ·s·exp(-sm) for the SDE, and δ·ηj·ρ^(j-1) for the Euler scheme. With
        momentum, an average or a schedule, the result is a bound only for β ≤ α.
        """
        eta = self.sgd.eta
        powers = np.reshape(powers, (-1, 1))

        def tabulated_summand(rule: Rule) -> Array:
            responses = self.responses(rule)
            greatest = np.abs(responses).max(axis=0).max(axis=1)
            return self._drifts(*responses) ** powers * greatest ** (self.sgd.alpha - powers)

        if not self.is_plain:
            return self.rule.integrate(tabulated_summand)
        rates = self.net_rates(powers)
        lag = 0 if eta is None else powers * self.slowest

        def summand(rule: Rule) -> Array:
            decay = np.where(rule.times > 0, rates * rule.times - lag, 0)
            return (self.delta * (eta or 1) * rule.times) ** powers * np.exp(-decay)

        # The summand peaks later than its exponential does, so the rule must run for longer.
        slowest = min(rates.min(), math.inf if eta is None else 1) / 2
        rule = doubling_rule(1, slowest, np.abs(rates).max(), eta, self.sgd.horizon, zigzags=False)
        return rule.integrate(summand)

    def net_rates(self, powers: Array) -> Array:
        """Return the rate at which each summand of :meth:`drift_sum` decays."""
        alpha = self.sgd.alpha
        spread = self.fastest - self.slowest
        return alpha * self.slowest - np.maximum(powers - alpha, 0) * spread


def memory(sgd: HeavyTailedSGD, decay_rate: float, horizon: float) -> float:
    """Return V, which is G at a unit eigenvector that decays at this rate, for Σ = I."""
    rate = sgd.alpha * decay_rate
    if rate == 0:
        return horizon * (sgd.eta or 1)
    per_unit = rate if sgd.eta is None else -math.expm1(-rate) / sgd.eta
    return -math.expm1(-rate * horizon) / per_unit


def _memory_change(sgd: HeavyTailedSGD, slowest: float, delta: float) -> float:
    """Return V/V' - 1 of chapter 9's theorem, for an eigenvalue that moves by δ.

    V is the memory at the rate ``slowest``, and V' is the memory after the move. Their difference
    is summed term by term, because subtracting them would lose the digits of a small δ.
    """
    if math.isinf(sgd.horizon):
        return _ratio_bound(sgd, slowest, delta)
    if sgd.eta is None:
        speed_up = delta
    else:  # ρ' = ρ(1 - ηδ/ρ), but not below 0
        rho = max(math.exp(-slowest), sgd.eta * delta)
        speed_up = float(Decay(np.array([delta / rho]), sgd.eta, 1).rates[0])

    def summand(rule: Rule) -> Array:
        times = sgd.alpha * rule.times[None]
        return -np.exp(-slowest * times) * np.expm1(-speed_up * times)

    fastest = abs(slowest) + speed_up
    rule = doubling_rule(sgd.alpha, slowest, fastest, sgd.eta, sgd.horizon, zigzags=False)
    return float(rule.integrate(summand)[0]) / memory(sgd, slowest + speed_up, sgd.horizon)


def _ratio_bound(sgd: HeavyTailedSGD, slowest: float, delta: float) -> float:
    """Bound G/Ĝ - 1 for Σ = I and α ≥ 1, as in chapter 9's exercise on powers below 1."""
    if sgd.eta is None:
        return sgd.alpha * delta * memory(sgd, slowest, sgd.horizon)
    rho = np.exp(-slowest)
    move = np.array(sgd.eta * delta)
    drop = -float(power_change(rho, rho - move, -move, sgd.alpha))
    return drop / sgd.eta * memory(sgd, slowest, max(sgd.horizon - 1, 0))


def cf_bound(sgd: HeavyTailedSGD, X: ArrayLike, X_hat: ArrayLike, u: ArrayLike) -> Any:
    r"""Return a proved bound on :math:`|\psi(u) - \hat\psi(u)|`, for zero labels and a zero start.

    This is the corrected form of Lemmas 12, 13, 15 and 17, Remark 14 and Corollary 16, whichever
    fits ``sgd``. For the stationary SDE with Σ = I and α ≥ 1 it is
    :math:`\delta U e^{-U/(\alpha L)}/(\alpha m^2)`, where :math:`U = \|u\|^\alpha`. In one
    dimension it is Lemma 12's sharper bound, with :math:`mL` in place of :math:`m^2`. The same
    argument extends it to every algorithm that has a law.

    Parameters
    ----------
    sgd, X, X_hat
        As for :func:`stability`.
    u : array_like
        One frequency, of shape (d,), or m of them, of shape (m, d).

    Returns
    -------
    float or numpy.ndarray
        The bound at each frequency.

    Examples
    --------
    >>> round(cf_bound(HeavyTailedSGD(alpha=1.5), [[1.0]], [[2.0]], u=[1.0]), 6)
    0.423241
    >>> m, L, delta = 1, 4, 3
    >>> round(delta * math.exp(-1 / (1.5 * L)) / (1.5 * m * L), 6)
    0.423241
    """
    pair = Neighbours.of(X, X_hat)
    constants = Constants(sgd, pair)
    _checks.same_order("u", u, _checks.column_names(X))
    rows, single = _checks.points("u", u, len(pair.change))
    slope = max(sgd.alpha, 1) * constants.drift_sum(min(sgd.alpha, 1))[0]
    if constants.is_plain and len(pair.change) == 1 and sgd.alpha >= 1:  # min(G, Ĝ) is known
        slope = min(slope, constants.relative_change * constants.least)
    # The bound is slope·(noise_max‖u‖)^α·exp(-least·(noise_min‖u‖)^α). Logarithms suit any u.
    with np.errstate(over="ignore", divide="ignore"):
        log_norms = np.log(np.hypot.reduce(np.abs(rows), axis=1))
        log_upper = sgd.alpha * (np.log(constants.noise_max) + log_norms)
        log_lower = sgd.alpha * (np.log(constants.noise_min) + log_norms)
        least_G = np.exp(np.log(constants.least) + log_lower)
        bounds = np.exp(np.log(slope) + log_upper - least_G)
    return float(bounds[0]) if single else bounds


def stability_bound(
    sgd: HeavyTailedSGD, X: ArrayLike, X_hat: ArrayLike, p: float = 1.0, radius: float = 1.0
) -> float:
    r"""Return the least of the bounds on :func:`stability` that we have proved.

    They are the corrected forms of Theorems 4, 5, 6 and 18 and of Remark 14, those of chapter 9,
    and one from Minkowski's inequality, which applies to every algorithm that has a law and a
    finite loss.

    For plain SGD with Σ = I and p ≥ 1, some pairs attain the bound at every horizon. For the SDE
    at time t it is :math:`C R^p [V(m)^q - V(m + \delta)^q]`, where q = p/α and
    :math:`V(\lambda) = (1 - e^{-\alpha\lambda t})/(\alpha\lambda)`.

    Parameters
    ----------
    sgd, X, X_hat, p, radius
        As for :func:`stability`, with p below α unless α = 2.

    Returns
    -------
    float
        A bound on the change in loss at every test point, for zero labels and a zero start.

    Examples
    --------
    >>> round(stability_bound(HeavyTailedSGD(alpha=1.5), [[1.0]], [[2.0]]), 6)
    0.785008
    """
    p = _checks.positive("p", p)
    radius = _checks.non_negative("radius", radius)
    at_radius_one = unit_bound(sgd, Neighbours.of(X, X_hat), p)
    return float(rescale(at_radius_one, np.array(radius), p))


def unit_bound(sgd: HeavyTailedSGD, pair: Neighbours, p: float) -> float:
    """Do the work of :func:`stability_bound` at radius 1, for a pair that is already decomposed."""
    constants = Constants(sgd, pair)
    greatest = greatest_loss(constants, p)
    if greatest == 0 or pair.delta == 0:
        return 0.0
    shares = [1.0, _minkowski(constants, p)]  # each bound, as a share of the greatest loss
    if not constants.is_plain:
        return greatest * min(shares)
    if sgd.alpha >= 1:
        shares += _comparison(constants, p, _ratio_bound(sgd, constants.slowest, pair.delta))
    if p >= 1 and constants.kappa == 1:
        shares.append(sharp_share(sgd, constants.slowest, pair.delta, p))
    if sgd.alpha <= 1 and constants.kappa < math.inf:
        shares.append(_very_heavy(constants, p))
    return float(greatest * min(shares))


def greatest_loss(constants: Constants, p: float) -> float:
    """Bound the loss at a unit test point, and refuse if it is infinite."""
    alpha = constants.sgd.alpha
    if p >= alpha and alpha < 2:
        raise ValueError(
            f"{_NO_BOUND} at p = {p:g} and alpha = {alpha:g}: from p = alpha on, heavy tails make "
            "the stability infinite. Choose p below alpha"
        )
    exponent = np.float64(constants.noise_max**alpha * constants.most)
    return float(abs_moment(p, alpha) * exponent ** (p / alpha))


# Each function below returns bounds on the stability, as shares of `greatest_loss`.


def sharp_share(sgd: HeavyTailedSGD, slowest: float, delta: float, p: float) -> float:
    """Return 1 - (V'/V)^q, the share in chapter 9's theorem, which some pair attains."""
    return -math.expm1(-p / sgd.alpha * math.log1p(_memory_change(sgd, slowest, delta)))


def _minkowski(constants: Constants, p: float) -> float:
    """Return the share by Minkowski's inequality, which holds for any α and any Σ.

    Kick j reaches the output through a matrix Dⱼ, so G(x) = Σⱼ ηⱼ‖ΣᵀDⱼx‖^α. Take ‖x‖ = ‖Σ‖ = 1,
    let S bound both scales G^(1/α), and put Δ^α = Σⱼ ηⱼ‖D̂ⱼ - Dⱼ‖^α. For α ≥ 1 the scales differ
    by at most Δ. So their powers p differ by at most pS^(p-1)Δ if p ≥ 1, and by Δ^p if p < 1.
    For α < 1 the powers α and p/α are both subadditive, which gives Δ^p again.
    """
    alpha = constants.sgd.alpha
    drift = constants.drift_sum(alpha)[0] / (constants.most or 1)
    return float(max(p, 1) * drift ** (min(p, 1) / alpha))


def _comparison(constants: Constants, p: float, epsilon: float) -> list[float]:
    """Return the comparison lemma's shares, relative to the larger and the smaller of G and Ĝ."""
    alpha = constants.sgd.alpha
    kappa = constants.kappa
    if math.isinf(kappa):
        return []
    growth = p / alpha * math.log1p(kappa**alpha * epsilon)
    shares = [-math.expm1(-growth)]
    if p <= alpha:
        shares.append(math.expm1(growth) / kappa**p)
    return shares


def _very_heavy(constants: Constants, p: float) -> float:
    """Return the share for α ≤ 1, at the best of the powers β whose sums converge."""
    alpha = constants.sgd.alpha
    q = p / alpha
    spread = constants.fastest - constants.slowest
    limit = np.clip(alpha * constants.fastest / spread, alpha, 1) if spread else 1  # β*
    powers = np.append(np.linspace(alpha, limit, 64, endpoint=False), 1)
    rates = constants.net_rates(powers)
    powers = powers[(powers == alpha) | (rates > -_MOST_GROWTH / constants.sgd.horizon)]
    sums = constants.kappa ** (powers - p) * alpha / powers * constants.drift_sum(powers)
    return float(q * (constants.least / constants.most) ** q * sums.min() / constants.least)
