"""The generalisation gap in closed form, as the dimension and the rows grow together."""

import math

import numpy as np
from scipy import special

from heavystab import _checks
from heavystab._checks import Array
from heavystab.theory.quadrature import doubling_rule
from heavystab.theory.sgd import HeavyTailedSGD, require_algorithm
from heavystab.theory.skewed import sum_quantile
from heavystab.theory.stable import abs_moment

_VARIANCE_ORDERS = 100


def limit_gap(sgd: HeavyTailedSGD, d: int, n: int, variance: float, p: float = 1.0) -> float:
    r"""Return the expected generalisation gap on random data, in the limit of large d and n.

    The n training rows have d independent, bounded, centred entries of variance v. The labels and
    the start are zero, Σ = sI, and the loss is :math:`|\theta^\top x|^p`. Let λ be v times a
    Marchenko–Pastur variable of ratio d/n. Over k steps,

    .. math::
        \text{gap} &= d^{p/2} C s^p\,[F(v) - F(\lambda)], \\
        F(z) &= \Big(\eta \sum_{j<k} [E\,z(1 - \eta\lambda)^{2j}]^{\alpha/2}\Big)^{p/\alpha}.

    A ridge is added to λ inside the powers. For the SDE, the sum is an integral over time. This is
    a mean over training sets and noise. It is only a rough guide when d is small.

    Parameters
    ----------
    sgd : HeavyTailedSGD
        The SDE, or the Euler scheme with one step size and no momentum or average. Its noise is a
        multiple of the identity.
    d, n : int
        The dimension, and the number of training rows.
    variance : float
        The variance of one entry.
    p : float
        The power in the loss. It must be below α, unless α = 2.

    Raises
    ------
    ValueError
        If the loss has no mean, the step diverges, or there is no stationary law.

    Examples
    --------
    >>> sgd = HeavyTailedSGD(alpha=1.5, noise=0.1, eta=0.1, horizon=3000)
    >>> round(limit_gap(sgd, d=100, n=1000, variance=1 / 12), 6)
    0.14554
    """
    require_algorithm(sgd, serves=["ridge"], caller="limit_gap")
    p = _checks.positive("p", p)
    alpha = sgd.alpha
    if p >= alpha and alpha < 2:
        _checks.refuse("p", p, f"below alpha = {alpha:g}, for the loss to have a mean")
    scale, terms, log_ratio = _kicks(sgd, d, n, variance)
    if not terms.size:
        return 0.0
    relative_change = terms @ np.expm1(alpha / 2 * log_ratio) / terms.sum()
    test_loss = abs_moment(p, alpha, scale) * terms.sum() ** (p / alpha)
    train_minus_test = float(test_loss * np.expm1(p / alpha * np.log1p(relative_change)))
    return 0.0 - train_minus_test  # a plain minus sign would turn 0.0 into -0.0


def limit_gap_quantile(
    sgd: HeavyTailedSGD, d: int, n: int, variance: float, q: float = 0.5
) -> float:
    r"""Return a quantile of the squared loss's gap on random data, in the limit of large d and n.

    The median is what the paper's Figure 1 plots. The data are as for :func:`limit_gap`, and the
    loss is :math:`\frac12(\theta^\top x)^2`. Over k steps, the gap has the law of

    .. math::
        d\,s^2 \Big(\eta \sum_{j<k} c_j^{\alpha/2}\Big)^{2/\alpha} W, \qquad
        c_j = E\,(v - \lambda)(1 - \eta\lambda)^{2j},

    where :math:`E\,e^{-tW} = e^{-t^{\alpha/2}}`. At a step close to divergence some cⱼ are
    negative, and their part is subtracted, with an independent W. At α = 2 the limit is a constant.

    The limit leaves out the scatter that a finite d adds, so its quantiles lie too close together,
    above all near α = 2. Chapter 3 measures how well they match the paper's points.

    Parameters
    ----------
    sgd, d, n, variance
        As for :func:`limit_gap`.
    q : float
        The level of the quantile, from 10⁻⁹ to 1 - 10⁻⁹.

    Raises
    ------
    ValueError
        If the step diverges, or there is no stationary law.

    Examples
    --------
    >>> sgd = HeavyTailedSGD(alpha=1.2, noise=0.1, eta=0.1, horizon=3000)
    >>> round(limit_gap_quantile(sgd, d=100, n=1000, variance=1 / 12), 6)
    0.674385
    """
    require_algorithm(sgd, serves=["ridge"], caller="limit_gap_quantile")
    q = _checks.positive("q", q)
    if not 1e-9 <= q <= 1 - 1e-9:
        _checks.refuse("q", q, "from 1e-9 to 1 - 1e-9, such as 0.5 for the median")
    scale, terms, log_ratio = _kicks(sgd, d, n, variance)
    if scale == 0:
        return 0.0
    share = -np.expm1(log_ratio)  # cⱼ, as a share of the test row's term
    sizes = terms * np.abs(share) ** (sgd.alpha / 2)
    positive = max(float(sizes[share > 0].sum()), 0)
    negative = max(float(sizes[share < 0].sum()), 0)
    return scale**2 * sum_quantile(sgd.alpha / 2, positive, negative, q)


def _kicks(sgd: HeavyTailedSGD, d: int, n: int, variance: float) -> tuple[float, Array, Array]:
    """Return s√(dv), and two numbers for each age of a kick, in the notation of chapter 3.

    The first is η(aⱼ/v)^(α/2), times the number of steps that this age stands for. The second is
    log(bⱼ/aⱼ), which compares a training row with a test row.
    """
    d = _checks.count("d", d, least=1)
    n = _checks.count("n", n, least=1)
    variance = _checks.positive("variance", variance)
    _checks.moderate("variance", variance, _VARIANCE_ORDERS)
    scale = _scalar_noise(sgd, d) * math.sqrt(d * variance)
    if d >= n and math.isinf(sgd.horizon) and not sgd.ridge:
        _checks.refuse("n", n, f"above d = {d} for a stationary law: or set a ridge or a horizon")

    values, masses = _marchenko_pastur(d / n)
    rates = variance * values + sgd.ridge
    if sgd.eta is not None:
        L = greatest_eigenvalue(d, n, variance) + sgd.ridge
        if sgd.eta * L >= 2:
            _checks.refuse("eta", sgd.eta, f"below 2/L = {2 / L:.6g}, or the recursion diverges")
        lost = np.minimum(sgd.eta * rates, 2 - sgd.eta * rates)  # 1 - |1 - ηλ|
        rates = -np.log1p(np.maximum(-lost, 1e-16 - 1))
    if sgd.horizon == 0:
        return scale, np.empty(0), np.empty(0)
    slowest = float(rates.min())
    # cⱼ^(α/2) has an infinite slope at the age 0, so the first interval is tiny. Near divergence it
    # has a kink where cⱼ changes sign, so every interval is cut in four.
    fastest = 1.0 if sgd.eta else 1e6 * max(float(rates.max()), 1 / sgd.horizon)
    rule = doubling_rule(sgd.alpha, slowest, fastest, sgd.eta, sgd.horizon, zigzags=False)
    rule = rule.halved().halved()

    # The slowest decay is factored out of each squared response, so that nothing underflows.
    exponents = -2 * rule.times[:, None] * (rates - slowest)
    on_test, log_ratio = _mean_squares(exponents, values, masses)
    terms = rule.weights * np.exp(-sgd.alpha * slowest * rule.times) * on_test ** (sgd.alpha / 2)
    return scale, terms, log_ratio


def _mean_squares(exponents: Array, values: Array, masses: Array) -> tuple[Array, Array]:
    """Return, at each time, E D² and the logarithm of E (λ/v)D² / E D², where D² = exp(exponents).

    The first mean belongs to a test row, and the second to a training row.
    """
    means = np.exp(exponents) @ np.column_stack([masses, masses * values])
    on_test, on_train = means.T
    with np.errstate(divide="ignore"):  # on_train decays to 0 if d > n
        log_ratio = np.log(on_train / on_test)
    # At early times the two nearly cancel. Because E λ = v, expm1 gives their difference exactly.
    early = exponents.min(axis=1) > -1
    difference = np.expm1(exponents[early]) @ (masses * (values - 1))
    log_ratio[early] = np.log1p(difference / on_test[early])
    return on_test, log_ratio


def greatest_eigenvalue(d: int, n: int, variance: float) -> float:
    """Return the limit of the greatest eigenvalue of A."""
    return variance * (1 + math.sqrt(d / n)) ** 2


def _scalar_noise(sgd: HeavyTailedSGD, d: int) -> float:
    """Return s, where Σ = sI, and refuse any other noise."""
    noise = np.asarray(sgd.noise, dtype=float)
    if noise.ndim and not (len(noise) == d and np.array_equal(noise, noise[0, 0] * np.eye(d))):
        _checks.refuse("noise", noise, f"a number, or a multiple of the {d}×{d} identity")
    return abs(float(noise.flat[0]))


def _marchenko_pastur(ratio: float) -> tuple[Array, Array]:
    """Return nodes and masses for the Marchenko–Pastur law of mean 1.

    The nodes crowd at both edges of its support, because the edges decay the slowest.
    """
    u = np.linspace(-60, 40, 301)
    values = (1 - math.sqrt(ratio)) ** 2 + 4 * math.sqrt(ratio) * special.expit(u)
    masses = (special.expit(u) * special.expit(-u)) ** 1.5 / values
    masses /= masses.sum()
    if ratio <= 1:
        return values, masses
    return np.append(values, 0), np.append(masses / ratio, 1 - 1 / ratio)
