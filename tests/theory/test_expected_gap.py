import math

import numpy as np
import pytest
from project import stored_results
from scipy import integrate

import heavystab as hs

SGD = hs.HeavyTailedSGD


def expectation(function, ratio):
    """Integrate against the Marchenko–Pastur density, with its atom, by adaptive quadrature."""
    low, high = (1 - ratio**0.5) ** 2, (1 + ratio**0.5) ** 2

    def integrand(angle):
        value = low + (high - low) * math.sin(angle) ** 2
        density = (high - low) ** 2 * math.sin(2 * angle) ** 2 / (4 * math.pi * ratio * value)
        return function(value) * density

    bulk = integrate.quad_vec(integrand, 0, math.pi / 2, epsabs=1e-14, epsrel=1e-12)[0]
    return bulk + max(0, 1 - 1 / ratio) * function(0.0)


@pytest.mark.parametrize(
    ("d", "n", "eta", "steps", "alpha", "p"),
    [
        (100, 1000, 0.01, 3000, 1.5, 1),
        (100, 1000, 0.576, 2000, 1.1, 1),  # ηL = 1.996
        (90, 100, 0.1, 129, 0.4, 0.2),
        (100, 100, 0.2, 500, 1.8, 1.5),
        (300, 100, 0.05, 40, 2, 3),
    ],
)
def test_the_limit_is_the_formula_summed_term_by_term(d, n, eta, steps, alpha, p):
    v, j = 2, np.arange(steps)
    a = expectation(lambda x: v * (1 - eta * v * x) ** (2 * j), d / n)
    b = expectation(lambda x: v * x * (1 - eta * v * x) ** (2 * j), d / n)
    test, train = ((eta * (each ** (alpha / 2)).sum()) ** (p / alpha) for each in (a, b))
    expected = d ** (p / 2) * hs.abs_moment(p, alpha) * 0.3**p * (test - train)
    assert hs.limit_gap(SGD(alpha, 0.3, eta, steps), d, n, v, p) == pytest.approx(expected, 1e-7)


@pytest.mark.parametrize("d", [1, 100, 990])
def test_the_stationary_gaussian_has_the_gap_of_the_inverse_wishart_mean(d):
    """θ has covariance A⁻¹, so the squared loss has the gap v tr A⁻¹ - d."""
    ratio = d / 1000
    assert hs.limit_gap(SGD(2), d, 1000, 3.0, p=2) == pytest.approx(d * ratio / (1 - ratio), 1e-10)


@pytest.mark.parametrize("horizon", [0.3, math.inf])
def test_the_sde_is_the_limit_of_small_steps(horizon):
    steps = horizon if math.isinf(horizon) else round(horizon / 1e-9)
    euler = hs.limit_gap(SGD(1.3, eta=1e-9, horizon=steps), 25, 100, 2)
    assert hs.limit_gap(SGD(1.3, horizon=horizon), 25, 100, 2) == pytest.approx(euler, 1e-7)


def test_a_short_time_loses_no_digits():
    """To first order in t, the gap is the loss times p γ v t / 2."""
    t = 1e-14
    loss = hs.abs_moment(1, 1.5) * 10 * t ** (1 / 1.5)
    gap = hs.limit_gap(SGD(1.5, horizon=t), 100, 1000, 1)
    assert gap == pytest.approx(loss * 0.1 * t / 2, rel=1e-9, abs=0)
    assert [hs.limit_gap(SGD(1.5, eta=0.1, horizon=k), 5, 50, 1) for k in (0, 1)] == [0, 0]


def test_the_limit_is_within_one_percent_of_the_stored_exact_means():
    stored, _ = stored_results("03_synthetic/paper")
    limits = [
        hs.limit_gap(SGD(row.alpha, 0.1, 0.1, 3000), row.d, 1000, row.a**2 / 12)
        for row in stored.itertuples()
    ]
    assert len(limits) == 80 and limits == pytest.approx(stored["exact_mean"].tolist(), rel=0.01)


def test_the_limit_holds_with_more_columns_than_rows():
    rows, sgd = np.random.default_rng(0).choice([-1.0, 1.0], (700, 400)), SGD(1.5, 1, 0.1, 200)
    exact = hs.generalization_gap(sgd, rows[:200], rows[200:])
    assert hs.limit_gap(sgd, 400, 200, 1) == pytest.approx(exact, rel=400**-0.5)


def test_a_multiple_of_the_identity_is_a_number():
    assert hs.limit_gap(SGD(1.5, 2 * np.eye(3)), 3, 9, 1) == hs.limit_gap(SGD(1.5, 2), 3, 9, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1.5, 10, 100, 1), "sgd must be a HeavyTailedSGD"),
        ((SGD(1.5), 10, 100, 1, 1.5), "p must be below alpha = 1.5"),
        ((SGD(1.5), 100, 100, 1), "n must be above d = 100"),
        ((SGD(1.5), 10, 100, 0), "variance must be"),
        ((SGD(1.5), 10, 100, 1e-320), "variance must be between"),
        ((SGD(1.5, eta=1, horizon=5), 25, 100, 1), "eta must be below 2/L = 0.888889"),
        ((SGD(1.5, np.diag([1, 2])), 2, 100, 1), "noise must be a number, or a multiple"),
    ],
)
def test_what_the_formula_does_not_cover_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        hs.limit_gap(*arguments)
