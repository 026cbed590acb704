r"""The paper's formulas exactly as printed, under its own numbers. **Some of them are false.**

They are here to be plotted and tested. For bounds to rely on, use ``heavystab.cf_bound`` and
``heavystab.stability_bound``. ``heavystab.ledger()`` says which of these hold.

Each formula is read in the way most favourable to it: :math:`\sigma_1 + \sigma_2` is
taken as :math:`|\sigma_1| + |\sigma_2|`. An argument means the same in every formula.

:s: A :class:`Symbols`, from ``Symbols.of(X, X_hat)``.
:alpha, alpha0, p: The tail index, the left end of a range of them, and the power of the loss.
:u: A frequency of shape (d,), or m of them in the rows of an (m, d) array.
:norm: The length :math:`\|u\|` of a frequency, or a flat array of lengths. An array with one entry
    for each column of the data in ``s`` is refused, because it could be the vector u.
:A: The drift's d×d matrix. In one dimension it may be a number.
:Sigma: The noise's matrix, or a number that multiplies the identity.
:start: The first iterate, which is 0 if None.
:t, eta, k: The time, the step size and the number of steps.
:lambda_min, lambda_max: The least and the greatest eigenvalue of :math:`\Sigma`.

Each returns a number, or an array with one for each frequency or ``norm``.
"""

import inspect
import math
import numbers
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from heavystab import _checks
from heavystab._checks import Array
from heavystab.theory.spectrum import Neighbours

__all__ = [
    "TABLE_1",
    "Symbols",
    "corollary_11",
    "corollary_16",
    "equation_19",
    "equation_61",
    "equation_85",
    "lemma_3",
    "lemma_7",
    "lemma_9",
    "lemma_10",
    "lemma_12",
    "lemma_13",
    "lemma_15",
    "lemma_17",
    "lemma_19",
    "lemma_20",
    "lemma_21",
    "lemma_21_square",
    "levy_increment",
    "remark_8",
    "remark_14",
    "remark_14_early",
    "remark_14_late",
    "remark_14_stability",
    "theorem_4_i",
    "theorem_4_ii",
    "theorem_5_i",
    "theorem_5_ii",
    "theorem_5_iii",
    "theorem_5_threshold",
    "theorem_6",
    "theorem_18_i",
    "theorem_18_ii",
    "theorem_18_threshold",
]


@dataclass(frozen=True)
class Symbols:
    """The numbers by which the paper describes a pair of neighbours."""

    n: int  #: The number of rows.
    R: float  #: A bound on the norms of the test point and of the two rows that are swapped.
    sigma: float  #: Half of :math:`\|x_i x_i^\top - \tilde x_i \tilde x_i^\top\|_2`.
    sigma_sum: float  #: The paper's :math:`\sigma_1 + \sigma_2`, from that matrix's eigenvalues.
    sigma_min: float  #: The least eigenvalue of A and Â. It is also the σ² of Theorem 4.
    first: float  #: The sum of squares of the first column of X, which in one dimension is ‖X‖².
    first_hat: float  #: The same for X̂.
    d: int = 1  #: The number of columns.

    @classmethod
    def of(cls, X: ArrayLike, X_hat: ArrayLike, R: float | None = None) -> Self:
        """Measure two data sets. R defaults to the larger norm of the rows that are swapped."""
        pair = Neighbours.of(X, X_hat)
        pair.require_invertible("The printed bounds are undefined")
        n, d = pair.X.shape
        if R is None:
            swapped = (pair.X_hat != pair.X).any(axis=1)
            rows = np.vstack([pair.X[swapped], pair.X_hat[swapped]])
            R = float(np.linalg.norm(rows, axis=1).max(initial=0))
        sizes = n * np.abs(np.linalg.eigvalsh(pair.change))
        return cls(
            n=n,
            R=_checks.non_negative("R", R),
            sigma=float(sizes.max()) / 2,
            sigma_sum=float(sizes.sum()),
            sigma_min=pair.m,
            first=float(pair.X[:, 0] @ pair.X[:, 0]),
            first_hat=float(pair.X_hat[:, 0] @ pair.X_hat[:, 0]),
            d=d,
        )


def _converting(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Make a formula read lists and tensors as arrays, and refuse text and NaN."""
    signature = inspect.signature(formula)

    @wraps(formula)
    def converted(*arguments: Any, **keywords: Any) -> Any:
        given = signature.bind(*arguments, **keywords).arguments
        for name, value in given.items():
            given[name] = _converted(signature.parameters[name], value)
        return formula(**given)

    return converted


def _converted(parameter: inspect.Parameter, value: Any) -> Any:
    if parameter.annotation is Symbols:
        if not isinstance(value, Symbols):
            _checks.refuse(parameter.name, value, "Symbols.of(X, X_hat)")
        return value
    is_scalar = parameter.annotation in (float, int)
    if value is parameter.default or (is_scalar and _checks.is_infinity(value)):
        return value
    convert = _checks.real if is_scalar else _checks.array
    converted = convert(parameter.name, value)
    return value if isinstance(value, numbers.Real) else converted  # mpmath's keep their digits


def _require_sizes(**sizes: Any) -> None:
    for name, value in sizes.items():
        if np.any(value < 0):
            _checks.refuse(name, value, "a length, a size or a time, so at least 0")


def _powered(norm: Any, alpha: float, d: int = 1) -> Any:
    """Return ‖u‖^α. Refuse a norm that could be a frequency in d dimensions, or several of them."""
    _checks.tail_index("alpha", alpha)
    _require_sizes(norm=norm)
    remedy = "for a vector u, pass np.linalg.norm(u, axis=-1)"
    if np.ndim(norm) > 1:
        _checks.refuse("the shape of norm", norm.shape, f"flat ({remedy})")
    if d > 1 and np.shape(norm) == (d,):
        raise ValueError(
            f"norm has {d} entries, as many as the data have columns, so it could be a vector: "
            f"{remedy}, and for {d} lengths, call the formula once for each"
        )
    return norm**alpha


def _contraction(s: Symbols, eta: float) -> float:
    """Return 1 - η·σ_min, which is what one step keeps of the slowest direction."""
    if _checks.positive("eta", eta) * s.sigma_min >= 1:
        _checks.refuse("eta", eta, f"below 1/sigma_min = {1 / s.sigma_min:g}")
    return 1 - eta * s.sigma_min


def _elapsed(s: Symbols, alpha: float, t: float) -> float:
    """Return α·σ_min·t, which is the time in the units of Remark 14."""
    _require_sizes(t=t)
    return alpha * s.sigma_min * t


def _require_ordered(lambda_min: float, lambda_max: float) -> None:
    if _checks.non_negative("lambda_min", lambda_min) > _checks.positive("lambda_max", lambda_max):
        _checks.refuse("lambda_min", lambda_min, "at most lambda_max")


# Laws: Section 2 and Appendices A to C. These use plain SciPy, and none of the package's rule.


@_converting
def levy_increment(alpha: float, duration: float, norm: Any) -> Any:
    """Section 2, property (iii): the cf of a Lévy increment, at a frequency of the given norm."""
    _checks.non_negative("duration", duration)
    return np.exp(-_powered(norm, alpha) * duration**alpha)


def _drift(A: ArrayLike) -> Array:
    """Return A as a square matrix. One number is a matrix with one entry."""
    matrix = np.atleast_2d(np.asarray(A, dtype=float))
    if matrix.shape != (len(matrix), len(matrix)):
        _checks.refuse("the shape of A", np.shape(A), "(d, d)")
    return matrix


def _noise(Sigma: ArrayLike, d: int) -> Array:
    """Return Σ as a matrix with d rows. One number multiplies the identity."""
    matrix = np.asarray(Sigma, dtype=float)
    if matrix.ndim < 2 and matrix.size == 1:
        return matrix * np.eye(d)
    if matrix.ndim != 2 or len(matrix) != d:
        _checks.refuse("the shape of Sigma", matrix.shape, f"({d}, {d}), unless it is one number")
    return matrix


def _at_each(cf: Callable[[Array], Any], alpha: float, u: ArrayLike, d: int) -> Any:
    """Return the value at one frequency, or an array of the values at several."""
    _checks.tail_index("alpha", alpha)
    frequencies, single = _checks.points("u", u, d)
    values = [cf(frequency) for frequency in frequencies]
    return values[0] if single else np.array(values)


@_converting
def lemma_9(
    alpha: float, A: ArrayLike, Sigma: ArrayLike, u: ArrayLike, t: float, start: Any = None
) -> Any:
    """The cf of the SDE at time t."""
    from scipy import integrate, linalg

    _require_sizes(t=t)
    drift = _drift(A)
    noise = _noise(Sigma, len(drift))
    first = _checks.vector("start", start, len(drift))
    if math.isinf(t) and np.linalg.eigvals(drift).real.min() <= 0:
        raise ValueError(
            "There is no stationary law, because an eigenvalue of A has a real part of 0 or "
            "less: use lemma_9 with a finite t"
        )
    centre = 0 * first if math.isinf(t) else linalg.expm(-t * drift) @ first

    def cf(frequency: Array) -> complex:
        def integrand(s: float) -> float:
            return np.linalg.norm(noise.T @ linalg.expm(-s * drift) @ frequency) ** alpha

        G = integrate.quad(integrand, 0, t)[0]
        return complex(np.exp(1j * (frequency @ centre) - G))

    return _at_each(cf, alpha, u, len(drift))


@_converting
def lemma_3(alpha: float, A: ArrayLike, Sigma: ArrayLike, u: ArrayLike) -> Any:
    """The stationary cf of the SDE, for a symmetric A."""
    return lemma_9(alpha, A, Sigma, u, math.inf)


@_converting
def lemma_7(alpha: float, A: ArrayLike, Sigma: ArrayLike, u: ArrayLike) -> Any:
    """Equation 26, the stationary cf for any A, with stable noise as the Lévy process."""
    return lemma_3(alpha, _drift(A).T, Sigma, u)


@_converting
def remark_8(alpha: float, Sigma: ArrayLike, u: ArrayLike) -> Any:
    """Equation 33, the stationary cf for A = I. If Σ is a number, a flat u is one frequency."""
    d = np.shape(Sigma)[0] if np.ndim(Sigma) else np.atleast_1d(u).shape[-1]
    noise = _noise(Sigma, d)

    def cf(frequency: Array) -> float:
        return math.exp(-(np.linalg.norm(frequency @ noise) ** alpha) / alpha)

    return _at_each(cf, alpha, u, d)


@_converting
def lemma_10(
    alpha: float, A: Any, Sigma: Any, u: Any, eta: float, k: int, start: Any = None
) -> Any:
    """The cf of the Euler scheme after k steps."""
    if math.isinf(k):
        _checks.refuse("k", k, "finite here: corollary_11 has the stationary law")
    steps = _checks.count("k", k)
    _checks.positive("eta", eta)
    drift = _drift(A)
    noise = _noise(Sigma, len(drift))
    first = _checks.vector("start", start, len(drift))
    step = np.eye(len(drift)) - eta * drift

    def cf(frequency: Array) -> complex:
        shrunk = frequency
        G = 0.0
        for _ in range(steps):
            G += eta * float(np.linalg.norm(shrunk @ noise)) ** alpha
            shrunk = step @ shrunk
        return complex(np.exp(1j * (shrunk @ first) - G))

    return _at_each(cf, alpha, u, len(drift))


@_converting
def corollary_11(alpha: float, A: ArrayLike, Sigma: ArrayLike, u: ArrayLike, eta: float) -> Any:
    """The stationary cf of the Euler scheme, summed until the terms are lost in rounding."""
    _checks.positive("eta", eta)
    drift = _drift(A)
    shrink = float(np.linalg.norm(np.eye(len(drift)) - eta * drift, 2))
    if shrink >= 1:
        _checks.refuse("eta", eta, "such that ‖I - ηA‖ < 1")
    steps = math.ceil(40 / (_checks.tail_index("alpha", alpha) * (1 - shrink)))
    return lemma_10(alpha, A, Sigma, u, eta, steps)


# Bounds on |ψ(u) - ψ̂(u)|: Appendices D to G.


@_converting
def lemma_12(s: Symbols, alpha: float, norm: Any) -> Any:
    """The bound in one dimension, with the absolute value from the last line of its proof."""
    g = _powered(norm, alpha, s.d) * s.n / (alpha * s.first)
    return s.sigma_sum / s.first_hat * g * np.exp(-g)


def _lemma_13_form(s: Symbols, alpha: float, norm: Any, front: float, inside: float) -> Any:
    """Return Lemma 13's bound, with one more factor in front and one inside the exponential."""
    g = _powered(norm, alpha, s.d) / (alpha * s.sigma_min)
    return 2 * s.sigma_sum / (s.n * alpha * s.sigma_min) * front * g * np.exp(-inside * g)


@_converting
def lemma_13(s: Symbols, alpha: float, norm: Any) -> Any:
    """The bound in d dimensions."""
    return _lemma_13_form(s, alpha, norm, 1, 1)


@_converting
def remark_14(s: Symbols, alpha: float, norm: Any, t: float) -> Any:
    """The bound at time t."""
    tau = _elapsed(s, alpha, t)
    return _lemma_13_form(s, alpha, norm, special.gammainc(2, tau), -math.expm1(-tau))


@_converting
def remark_14_late(s: Symbols, alpha: float, norm: Any) -> Any:
    r"""Remark 14's first special case, for t of order :math:`1/(\alpha\sigma_{\min})` or more."""
    return _lemma_13_form(s, alpha, norm, 1, 1 - 1 / math.e)


@_converting
def remark_14_early(s: Symbols, alpha: float, norm: Any, t: float) -> Any:
    """Remark 14's second special case, for small t."""
    tau = _elapsed(s, alpha, t)
    return _lemma_13_form(s, alpha, norm, tau, tau)


@_converting
def lemma_15(s: Symbols, alpha: float, norm: Any, eta: float, k: float) -> Any:
    """The bound after k Euler steps."""
    r = _contraction(s, eta)
    U = _powered(norm, alpha, s.d)
    slope = eta**2 * s.sigma_sum / (s.n * r) * lemma_20(r**alpha, k)
    return slope * U * np.exp(-eta * (1 - r ** (k * alpha)) / (1 - r**alpha) * U)


@_converting
def corollary_16(s: Symbols, alpha: float, norm: Any, eta: float) -> Any:
    """The bound for the stationary Euler scheme."""
    return lemma_15(s, alpha, norm, eta, math.inf)


@_converting
def lemma_17(s: Symbols, alpha: float, norm: Any, lambda_min: float, lambda_max: float) -> Any:
    """The bound for a general Σ, as in the statement."""
    _require_ordered(lambda_min, lambda_max)
    rate = _checks.tail_index("alpha", alpha) * s.sigma_min
    return _lemma_13_form(s, alpha, norm, lambda_max**alpha * rate, lambda_min**alpha / rate)


@_converting
def equation_85(s: Symbols, alpha: float, norm: Any, lambda_min: float, lambda_max: float) -> Any:
    """The bound for a general Σ, as at the end of Lemma 17's proof."""
    _require_ordered(lambda_min, lambda_max)
    return _lemma_13_form(s, alpha, norm, lambda_max**alpha, lambda_min**alpha)


# Stability: Theorems 4, 5, 6 and 18.


def _gammas(s: Symbols, alpha: float, p: float) -> float:
    """Return the factor that all these bounds share, which is infinite from p = α on."""
    if _checks.positive("p", p) >= _checks.tail_index("alpha", alpha):
        return math.inf
    cosine = math.cos((p - 1) * math.pi / 2)
    return s.R**p / math.pi * math.gamma(p + 1) * cosine * math.gamma(1 - p / alpha)


@_converting
def theorem_4_i(s: Symbols) -> float:
    """The bound in one dimension at α = p = 2."""
    return s.R**4 / (math.pi * s.sigma_min**2 * s.n)


@_converting
def theorem_4_ii(s: Symbols, alpha: float, p: float) -> float:
    """The bound c(α) in one dimension."""
    gammas = _gammas(s, alpha, p)
    scale = (alpha * s.sigma_min) ** (-p / alpha)
    return 2 * s.R**2 / (s.sigma_min * s.n * alpha) * scale * gammas


@_converting
def equation_61(s: Symbols, alpha: float, p: float) -> float:
    """The lower bound behind Theorem 4(iii), at ‖x‖ = R. Its cosine makes it negative."""
    gammas = _gammas(s, alpha, p)
    scale = (s.n / (alpha * s.first)) ** (p / alpha)
    return -2 * s.sigma_sum / (alpha * s.first_hat) * scale * gammas


@_converting
def theorem_5_i(s: Symbols) -> float:
    """The bound in d dimensions at α = p = 2."""
    return 2 * s.R**2 * s.sigma / (math.pi * s.n * s.sigma_min**2)


@_converting
def theorem_5_ii(s: Symbols, alpha: float, p: float) -> float:
    """The bound c(α) in d dimensions."""
    gammas = _gammas(s, alpha, p)
    scale = (alpha * s.sigma_min) ** (-p / alpha)
    return 8 * s.sigma / (s.n * alpha**2 * s.sigma_min) * scale * gammas


@_converting
def theorem_5_iii(s: Symbols, alpha: float, p: float) -> float:
    """The lower bound behind Theorem 5(iii), for a change along the first axis. It is negative."""
    return equation_61(s, alpha, p) / alpha


@_converting
def remark_14_stability(s: Symbols, alpha: float, p: float, t: float) -> float:
    """Remark 14's last bound, on the stability at time t."""
    return theorem_5_ii(s, alpha, p) * _elapsed(s, alpha, t) ** (p / alpha)


@_converting
def theorem_6(s: Symbols, alpha: float, p: float, eta: float) -> float:
    """The bound for the stationary Euler scheme."""
    r = _contraction(s, eta)
    gammas = _gammas(s, alpha, p)
    scale = (eta / (1 - r**alpha)) ** (1 + p / alpha)
    return 2 * s.sigma * r ** (alpha - 1) / (s.n * alpha) * scale * gammas


@_converting
def theorem_18_i(s: Symbols, lambda_max: float) -> float:
    """The bound for a general Σ at α = p = 2, as in the statement."""
    return theorem_5_i(s) * _checks.positive("lambda_max", lambda_max) ** 2 * s.sigma_min


@_converting
def theorem_18_ii(
    s: Symbols, alpha: float, p: float, lambda_min: float, lambda_max: float
) -> float:
    """The bound c(α) for a general Σ."""
    _require_ordered(lambda_min, lambda_max)
    kappa = lambda_max / _checks.positive("lambda_min", lambda_min)
    return lambda_min**p * kappa**alpha * theorem_5_ii(s, alpha, p)


@_converting
def equation_19(alpha0: float, p: float) -> float:
    """The variance from which Theorem 4's c(α) rises on [α₀, 2)."""
    if not 0 < p < _checks.tail_index("alpha0", alpha0):
        _checks.refuse("p", p, f"above 0 and below alpha0 = {alpha0:g}")
    with np.errstate(over="ignore"):
        return float(np.exp(1 + 2 / p - math.log(alpha0) - special.digamma(1 - p / alpha0)))


@_converting
def theorem_5_threshold(alpha0: float, p: float) -> float:
    r"""The :math:`\sigma_{\min}` from which Theorem 5's c(α) rises on [α₀, 2)."""
    return equation_19(alpha0, p) * math.exp(2 / p)


@_converting
def theorem_18_threshold(alpha0: float, p: float, lambda_min: float, lambda_max: float) -> float:
    r"""The :math:`\sigma_{\min}` from which Theorem 18's c(α) is said to rise on [α₀, 2)."""
    _require_ordered(lambda_min, lambda_max)
    return theorem_5_threshold(alpha0, p) * (lambda_min / lambda_max) ** (alpha0**2)


TABLE_1 = {  # the parameters of FCN4, FCN6 and the CNN
    "mnist": (14_209_024, 22_597_632, 9_221_696),
    "cifar10": (18_894_848, 27_283_456, 9_222_848),
    "cifar100": (18_899_456, 27_288_064, 9_227_456),
}


# Appendix H. These accept mpmath numbers too.


@_converting
def lemma_19(a: Any, b: Any, alpha: Any) -> Any:
    r"""The bound on :math:`|a^\alpha - b^\alpha|`. It takes an α above 2 too, where it fails."""
    _require_sizes(a=a, b=b)
    _checks.positive("alpha", alpha)
    try:
        np.broadcast_shapes(np.shape(a), np.shape(b))
    except ValueError:
        _checks.refuse("the shape of b", np.shape(b), f"that of a, {np.shape(a)}, or one number")
    return abs(a - b) * (a ** (alpha - 1) + b ** (alpha - 1))


@_converting
def lemma_20(a: Any, k: float) -> Any:
    r"""The sum :math:`\sum_{j<k} j a^j`. It is NaN at a = 1, where the formula is 0/0."""
    _require_sizes(a=a)
    if not math.isinf(k):
        _checks.count("k", k)
    if np.ndim(a):
        return np.reshape([lemma_20(each, k) for each in a.flat], a.shape)
    if math.isinf(k) and a >= 1:
        _checks.refuse("a", a, "below 1 for the infinite sum")
    if a == 1:
        return math.nan
    ends = 0 if math.isinf(k) else (k - 1) * a ** (k + 1) - k * a**k
    return (ends + a) / (a - 1) ** 2


@_converting
def lemma_21(p: float, u: Any) -> Any:
    r"""The Fourier transform of :math:`|\theta|^p` in one dimension, for p < 2."""
    if _checks.positive("p", p) >= 2:
        _checks.refuse("p", p, "below 2: lemma_21_square has the case p = 2")
    _require_no_zero(u)
    return 2 * math.gamma(p + 1) * math.cos((p + 1) * math.pi / 2) / abs(u) ** (p + 1)


@_converting
def lemma_21_square(u: Any) -> Any:
    """The factor in front of δ(u) in the transform of θ², in one dimension."""
    _require_no_zero(u)
    return 4 / u**2


def _require_no_zero(u: Any) -> None:
    if np.any(u == 0):
        _checks.refuse("u", u, "other than 0, where the transform has a pole")
