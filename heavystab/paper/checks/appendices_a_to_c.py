"""Checks of Appendices A to C: the printed laws of the iterate, against the recursion itself."""

import math
from collections.abc import Iterator

import numpy as np
from scipy import linalg

from heavystab._checks import Array
from heavystab.paper import printed
from heavystab.paper.evidence import Claim, Evidence, equal
from heavystab.paper.montecarlo import simulated_cf
from heavystab.theory.sgd import HeavyTailedSGD

X = np.array([[1.2, 0.3], [-0.4, 1.0], [0.9, 1.1]])
A = X.T @ X / len(X)
SHEAR = np.array([[1.0, 1.0], [0.0, 1.0]])
SIGMA = np.array([[1.0, 0.4], [-0.2, 0.7]])
U = np.array([0.7, -0.4])
START = np.array([1.0, -0.5])

_ALPHAS = (0.8, 1.5, 2.0)
_FOREVER = 60.0  # long enough for these matrices to forget the start
_STEP = 0.004
_STEP_ERROR = 1e-5  # extrapolation leaves an error of the order of the step squared


def sde_cf(alpha: float, A: Array, Sigma: Array, u: Array, t: float, start: Array) -> complex:
    """Return the SDE's cf from its definition, as a limit of Euler schemes, for any matrix A.

    Kick j enters θ·u through the vector uᵀ(I - ηA)ʲΣ, and independent kicks multiply their cfs.
    Two step sizes are extrapolated to zero.
    """

    def log_cf(steps: int) -> complex:
        eta = t / steps
        contraction = np.eye(len(u)) - eta * A
        rows = u[None]  # row j is uᵀ(I - ηA)ʲ, and each pass doubles their number
        while len(rows) <= steps:
            later_rows = rows @ np.linalg.matrix_power(contraction, len(rows))
            rows = np.vstack([rows, later_rows])
        kicks = np.linalg.norm(rows[:steps] @ Sigma, axis=1) ** alpha
        return 1j * (rows[steps] @ start) - eta * kicks.sum()

    steps = math.ceil(t / _STEP)
    return complex(np.exp(2 * log_cf(2 * steps) - log_cf(steps)))


def _against_sde(claimed: complex, alpha: float, A: Array, t: float = _FOREVER) -> Evidence:
    """Compare a printed cf at ``U`` with that of the SDE at time t."""
    exact = sde_cf(alpha, A, SIGMA, U, t, START)
    return equal(f"α = {alpha}", exact, claimed, _STEP_ERROR)


def _against_simulation(claimed: complex, sgd: HeavyTailedSGD) -> Evidence:
    """Compare the real part of a printed cf at ``U`` with a simulation of the Euler scheme."""
    estimate = simulated_cf(sgd, X, U, size=40_000, seed=0, start=START)
    estimate.require_agreement()
    within = estimate.margin[0] + abs(estimate.bias[0])
    return equal(f"α = {sgd.alpha}, simulated", estimate.value[0], claimed.real, within)


# Appendix A: the stationary law.


def lemma_3() -> Iterator[Evidence]:
    """Test the stationary law, for a symmetric A."""
    for alpha in _ALPHAS:
        claimed = printed.lemma_3(alpha, A, SIGMA, U)
        yield _against_sde(claimed, alpha, A)


def lemma_7() -> Iterator[Evidence]:
    """Test equation 26 for an A that is not symmetric, and equation 28 by Lyapunov's equation."""
    for alpha in _ALPHAS:
        claimed = printed.lemma_7(alpha, SHEAR, SIGMA, U)
        yield _against_sde(claimed, alpha, SHEAR)

    half_covariance = linalg.solve_continuous_lyapunov(SHEAR, SIGMA @ SIGMA.T)
    gaussian_cf = math.exp(-U @ half_covariance @ U)
    yield equal("Brownian noise", gaussian_cf, printed.lemma_7(2, SHEAR, SIGMA, U), within=1e-8)


def remark_8() -> Iterator[Evidence]:
    """Test the closed form for A = I."""
    for alpha in _ALPHAS:
        claimed = printed.remark_8(alpha, SIGMA, U)
        yield _against_sde(claimed, alpha, np.eye(2))


def remark_8_gaussian_part() -> Iterator[Evidence]:
    """Test that the law has no Gaussian part. That part's variance is the limit of 2G(u)/u²."""
    u = 1e9
    G = HeavyTailedSGD(2).law([1.0]).exponent(u)
    yield equal("the Gaussian part at α = 2", 2 * G / u**2, 0.0, within=1e-8)


# Appendix B: the law at a finite time.


def lemma_9() -> Iterator[Evidence]:
    """Test the law at a finite time, for a symmetric A."""
    t = 0.8
    for alpha in _ALPHAS:
        claimed = printed.lemma_9(alpha, A, SIGMA, U, t, START)
        yield _against_sde(claimed, alpha, A, t)


def lemma_9_unsymmetric() -> Iterator[Evidence]:
    """Test the law at a finite time for a shear, which the statement does not rule out."""
    Sigma = np.eye(2)
    u = np.array([1.0, 0.0])
    start = np.zeros(2)
    exact = sde_cf(1.5, SHEAR, Sigma, u, t=1.0, start=start)
    claimed = printed.lemma_9(1.5, SHEAR, Sigma, u, t=1.0, start=start)
    yield equal("a shear, u = e₁, t = 1", exact, claimed, _STEP_ERROR)


# Appendix C: the law of the Euler scheme.


def lemma_10() -> Iterator[Evidence]:
    """Test the law of the Euler scheme after four steps."""
    for alpha in _ALPHAS:
        claimed = printed.lemma_10(alpha, A, SIGMA, U, eta=0.5, k=4, start=START)
        yield _against_simulation(claimed, HeavyTailedSGD(alpha, SIGMA, eta=0.5, horizon=4))


def corollary_11() -> Iterator[Evidence]:
    """Test the stationary law of the Euler scheme."""
    for alpha in _ALPHAS:
        claimed = printed.corollary_11(alpha, A, SIGMA, U, eta=0.8)
        yield _against_simulation(claimed, HeavyTailedSGD(alpha, SIGMA, eta=0.8))


CLAIMS = [
    Claim(
        "Lemma 3",
        page=8,
        subject="The stationary law",
        chapter="appendix_a_stationary_law",
        check=lemma_3,
    ),
    Claim(
        "Lemma 7",
        page=19,
        subject="The stationary law for any drift",
        chapter="appendix_a_stationary_law",
        check=lemma_7,
    ),
    Claim(
        "Remark 8",
        page=20,
        subject="The case A = I",
        chapter="appendix_a_stationary_law",
        check=remark_8,
        caveat=remark_8_gaussian_part,
    ),
    Claim(
        "Lemma 9",
        page=20,
        subject="The law at time t",
        chapter="appendix_b_finite_time",
        check=lemma_9,
        caveat=lemma_9_unsymmetric,
    ),
    Claim(
        "Lemma 10",
        page=22,
        subject="The law after k steps",
        chapter="appendix_c_euler_scheme",
        check=lemma_10,
    ),
    Claim(
        "Corollary 11",
        page=22,
        subject="The stationary Euler law",
        chapter="appendix_c_euler_scheme",
        check=corollary_11,
    ),
]
