"""Checks of Appendix H, in mpmath, and of Appendix I: the tail-index estimator."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Any

import mpmath as mp

from heavystab.paper import printed
from heavystab.paper.evidence import Claim, Evidence, at_most, equal
from heavystab.tails.mohammadi import inverse_index
from heavystab.theory.stable import sample_stable

_DIGITS = 40

# Appendix H: useful results.


def lemma_19() -> Iterator[Evidence]:
    """Test the bound for a/b from nearly 1 to a million. Both sides scale alike, so b = 1."""
    alphas = (0.1, 0.5, 1, 1.5, 2)
    log_ratios = (1e-9, 0.01, 1, 5, 14)
    for alpha, log_ratio in product(alphas, log_ratios):
        with mp.workdps(_DIGITS):
            a = mp.exp(log_ratio)
            exact = a ** mp.mpf(alpha) - 1
            bound = printed.lemma_19(a, 1, mp.mpf(alpha))
        yield at_most(f"a^α − 1 at log a = {log_ratio}, α = {alpha}", exact, bound)


def _lemma_20_at(base: float) -> Iterator[Evidence]:
    """Test the formula against sums of several lengths, one of them infinite if that converges."""
    last_k = mp.inf if base < 1 else 3
    for k in (10, 1, 2, 200, last_k):
        with mp.workdps(_DIGITS):
            a = mp.mpf(base)
            exact = mp.fsum(j * a**j for j in range(min(k, 1000)))  # 0.9¹⁰⁰⁰ is below 1e-45
            claimed = printed.lemma_20(a, k)
        yield equal(f"the sum at a = {base}, k = {k}", exact, claimed, within=1e-12 * (1 + exact))


def lemma_20() -> Iterator[Evidence]:
    """Test the formula on both sides of a = 1."""
    for base in (0.1, 0.9, 1.001, 3):
        yield from _lemma_20_at(base)


def lemma_20_at_one() -> Iterator[Evidence]:
    """Test the formula at a = 1, which the statement does not rule out."""
    yield from _lemma_20_at(1)


def _gaussian_moment_by_transform(p: float) -> Any:
    """Return E|θ|^p for a standard Gaussian, from its cf ψ and the printed transform of |θ|^p.

    For p < 2 this is a finite-part integral. Subtracting ψ(0) = 1 removes exactly the term that
    diverges at u = 0. For p = 2 the printed transform has its mass at u = 0.
    """

    def cf_less_one(u: Any) -> Any:
        return mp.expm1(-(u**2) / 2)

    def per_log_u(log_u: Any) -> Any:
        u = mp.exp(log_u)
        return cf_less_one(u) * printed.lemma_21(p, u) * u

    if p == 2:
        at_zero = mp.limit(lambda u: cf_less_one(u) * printed.lemma_21_square(u), 0)
        return at_zero / (2 * mp.pi)
    return mp.quad(per_log_u, [-3000, -300, -30, -5, 0, 2, 5, 60]) / mp.pi


def _gaussian_moment_by_density(p: float) -> Any:
    """Return E|θ|^p for a standard Gaussian, from its density."""
    return 2 * mp.quad(lambda z: z**p * mp.npdf(z), [0, 1, 5, 40])


def lemma_21() -> Iterator[Evidence]:
    """Test the printed transform on the moments of a standard Gaussian."""
    for p in (1, 1.5, 1.9, 2):
        exact = _gaussian_moment_by_density(p)
        claimed = _gaussian_moment_by_transform(p)
        yield equal(f"E|θ|^{p} for a standard Gaussian", exact, claimed, within=1e-9)


# Appendix I: the tail index of a network.


def theorem_22() -> Iterator[Evidence]:
    """Test equation 92 on 200,000 stable samples, to within five standard errors.

    The logarithm of a stable size has a variance of at most π²(1/α² + 1/2)/6, which scalars attain.
    """
    n = 200_000
    alphas = (0.7, 1.5, 2.0)
    dims = (1, 5)
    blocks = (2, 20)
    for alpha, dim, block in product(alphas, dims, blocks):
        estimate = inverse_index(sample_stable(alpha, n, dim, rng=22), block)
        spread = math.pi * math.sqrt((alpha**-2 + 0.5) / 6)
        error = spread * (math.sqrt(block / n) + math.sqrt(1 / n)) / math.log(block)
        yield equal(f"α = {alpha}, d = {dim}, K₁ = {block}", estimate, 1 / alpha, within=5 * error)


CLAIMS = [
    Claim(
        "Lemma 19",
        page=46,
        subject="A difference of powers",
        chapter="appendix_h_useful_results",
        check=lemma_19,
    ),
    Claim(
        "Lemma 20",
        page=47,
        subject="A weighted geometric sum",
        chapter="appendix_h_useful_results",
        check=lemma_20,
        caveat=lemma_20_at_one,
    ),
    Claim(
        "Lemma 21",
        page=47,
        subject="The Fourier transform of the loss",
        chapter="appendix_h_useful_results",
        check=lemma_21,
    ),
    Claim(
        "Theorem 22",
        page=50,
        subject="The tail-index estimator",
        chapter="appendix_i_tail_index",
        check=theorem_22,
    ),
]
