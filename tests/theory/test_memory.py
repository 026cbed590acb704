"""When heavy tails help, and why: chapter 2's last two sections, on the exact stability."""

import math

import numpy as np
import pytest
from scipy import special

import heavystab as hs


def stability(alpha, variance, t, p=1.0, nudge=1e-6):
    rows = np.sqrt([variance]), np.sqrt([variance * (1 + nudge)])
    return hs.stability(hs.HeavyTailedSGD(alpha, horizon=t), *rows, p=p)


def heavy_tails_help(variance, t):
    return stability(1.999, variance, t) < stability(2, variance, t)


@pytest.mark.parametrize(("alpha", "p"), [(1.2, 1), (1.8, 1.5), (2, 1)])
def test_at_an_early_time_only_the_change_in_variance_counts(alpha, p):
    t, delta = 1e-5, 0.01
    expected = hs.abs_moment(p, alpha) * p * delta * t ** (1 + p / alpha) / 2
    for variance in (0.1, 10):  # the next term is smaller by a factor of the order of λt
        actual = stability(alpha, variance, t, p, nudge=delta / variance)
        assert actual / expected == pytest.approx(1, abs=2 * (variance + delta) * t)


def test_at_a_small_variance_the_gaussian_loses_before_exp_digamma_of_a_half():
    t = math.exp(special.digamma(0.5))
    assert heavy_tails_help(1e-3, 0.99 * t) and not heavy_tails_help(1e-3, 1.01 * t)


def test_the_time_that_serves_every_variance_is_shorter():
    assert all(heavy_tails_help(variance, 0.048) for variance in (0.01, 1, 30, 50, 60, 70, 1e4))
    assert not heavy_tails_help(50, 0.049) and not heavy_tails_help(10, 0.1)


def test_in_a_long_run_it_takes_a_large_variance():
    threshold = hs.variance_threshold(2)
    assert not heavy_tails_help(0.99 * threshold, math.inf)
    assert all(heavy_tails_help(1.01 * threshold, t) for t in (1e-3, 0.05, 0.1, 1, math.inf))


@pytest.mark.parametrize(("t", "best"), [(math.inf, 2), (0.1, 1.814), (0.01, 1.298), (1e-3, 1.18)])
def test_the_earlier_the_stop_the_heavier_the_best_tail(t, best):
    def by_hand(alpha):
        scales = [(-math.expm1(-alpha * v * t) / (alpha * v)) ** (1 / alpha) for v in (1, 1.21)]
        return math.gamma(1 - 1 / alpha) * (scales[0] - scales[1])

    exact = hs.best_alpha(lambda alpha: stability(alpha, 1, t, nudge=0.21))
    assert exact == pytest.approx(hs.best_alpha(by_hand), abs=1e-4)
    assert exact == pytest.approx(best, abs=5e-4)


@pytest.mark.parametrize("t", [0.01, 1, math.inf])
@pytest.mark.parametrize("variance", [0.1, 1000])
def test_as_a_share_of_the_loss_the_change_is_least_for_the_gaussian(variance, t):
    alphas = np.linspace(1.1, 2, 5)
    losses = [hs.HeavyTailedSGD(a, horizon=t).law([variance**0.5]).loss([1]) for a in alphas]
    shares = np.divide([stability(a, variance, t, nudge=1) for a in alphas], losses)
    assert np.all(np.diff(shares) < 0)
    if t == math.inf:
        assert shares == pytest.approx(1 - 0.5 ** (1 / alphas))
