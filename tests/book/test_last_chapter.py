"""The numbers in "When do heavy tails help?", against values computed without heavystab."""

from itertools import pairwise

import numpy as np
import pytest
from chapters import functions_of
from scipy import optimize, special

import heavystab as hs

chapter = functions_of("11")


@pytest.mark.parametrize(
    ("variance", "Y", "no_noise", "values", "best"),
    [
        (0.01, 0, 0, [0.118836, 0.018851, 0.004020], 2),
        (0.01, 1, 0.010101, [0.119739, 0.021377, 0.010185], 2),
        (1000, 0, 0, [0.002560, 0.002767, 0.004020], 1.28),
        (1000, 0.1, 0.001010, [0.002923, 0.002943, 0.004100], 1.32),
        (1000, 0.3, 0.003030, [0.004552, 0.004129, 0.004726], 1.48),
        (1000, 1, 0.010101, [0.011289, 0.010634, 0.010185], 2),
    ],
)
def test_the_stability_when_a_row_is_blanked(variance, Y, no_noise, values, best):
    found = [chapter.with_labels(alpha, variance, Y) for alpha in (1.2, 1.5, 2)]
    assert found == pytest.approx(values, abs=6e-7)
    assert chapter.with_labels(1.5, variance, Y, noise=0) == pytest.approx(no_noise, abs=6e-7)
    least = hs.best_alpha(lambda alpha: chapter.with_labels(alpha, variance, Y))
    assert least == pytest.approx(best, abs=0.006)


@pytest.mark.parametrize(("variance", "Y"), [(100, 0.28), (1000, 0.68), (10_000, 0.84)])
def test_the_size_of_the_labels_at_which_heavy_tails_stop_helping(variance, Y):
    def gain(Y):
        heavy = min(chapter.with_labels(a, variance, Y) for a in np.linspace(1.3, 1.999, 8))
        return chapter.with_labels(2, variance, Y) - heavy

    assert optimize.brentq(gain, 0.05, 2, xtol=1e-4) == pytest.approx(Y, abs=0.006)


@pytest.mark.parametrize(("alpha", "value"), [(1.2, 3.210273), (1.5, 1.223515), (2, 0.924884)])
def test_the_uniform_stability_with_labels_is_attained(alpha, value):
    assert chapter.uniform_with_labels(alpha, 12, 0.2) == pytest.approx(value, abs=1e-6)
    assert chapter.at_the_worst_pair(alpha, 12, 0.2) == pytest.approx(value, abs=1e-6)


def test_no_other_pair_exceeds_the_uniform_stability_with_labels():
    rng = np.random.default_rng(0)
    sde = hs.HeavyTailedSGD(1.5)
    tried = 0
    for _ in range(60):
        rows = rng.normal(size=(12, 3))
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
        labels = rng.choice([-1, 1], 12)
        blanked = np.vstack([np.zeros(3), rows[1:]])
        m = min(np.linalg.eigvalsh(blanked.T @ blanked / 12)[0], 11 / 48)
        if m >= 1 / 12:
            tried += 1
            change = hs.stability_on(sde, (rows, labels), (blanked, labels), rows, worst_label=True)
            assert change <= chapter.uniform_with_labels(1.5, 12, m)
    assert tried > 40


@pytest.mark.parametrize(("alpha", "ratio"), [(2, 1.30), (1.2, 1.62)])
def test_the_ratio_of_the_bounds_when_a_row_is_replaced(alpha, ratio):
    C = 2 / np.pi * special.gamma(1 - 1 / alpha)
    assert chapter.mean_size(1, 1 / C, alpha) == pytest.approx(ratio, abs=0.005)


def density(r, L, turn, alpha=1.5):
    """The stationary density at r·e₁, for diag(1, L) after a turn, by inverting its cf.

    In polar coordinates, the radial integral is taken along a ray of the complex plane, where it
    does not oscillate. The angles crowd about the direction across e₁, and about the cusp of G.
    """
    nodes, weights = np.polynomial.legendre.leggauss(30)
    steps = np.append(0, np.geomspace(1e-7, 1, 29))
    ends = [-np.pi / 2, *sorted({0, turn}), np.pi / 2]
    edges = [a + (b - a) / 2 * steps for a, b in pairwise(ends)]
    edges += [b - (b - a) / 2 * steps for a, b in pairwise(ends)]
    edges = np.unique(np.concatenate(edges))
    halves = np.diff(edges)[:, None] / 2
    angles = (edges[:-1, None] + halves * (1 + nodes)).reshape(-1, 1)  # from e₂

    ages = np.exp(np.arange(-35, 4, 0.04))
    slow = np.sin(angles - turn) * np.exp(-ages)
    fast = np.cos(angles - turn) * np.exp(-L * ages)
    G = 0.04 * np.hypot(slow, fast) ** alpha @ ages
    radii = np.exp(np.arange(-25, 5, 0.08) + 1j * np.pi / 6)
    waves = np.exp(1j * r * np.abs(np.sin(angles)) * radii - G[:, None] * radii**alpha)
    radial = 0.08 * (waves @ radii**2).real
    return (halves * weights).ravel() @ radial / (2 * np.pi**2)


@pytest.mark.slow
@pytest.mark.parametrize(("L", "ratios"), [(2, [0.165, 0.416, 0.489]), (4, [1.013, 2.482, 3.672])])
def test_the_ratio_of_two_densities_is_bounded_only_under_the_condition(L, ratios):
    found = [np.log(density(r, L, 0) / density(r, L, 0.1)) for r in (10, 100, 1000)]
    assert found == pytest.approx(ratios, abs=0.002)
    limit = chapter.far_log_ratio(L, 40)
    assert found[-1] < limit
    assert (limit - found[-1] < 0.05) == (L < 2.5)


@pytest.mark.parametrize(("variance", "t"), [(0.2, 0.01), (50, 0.05), (3000, np.inf)])
def test_the_map_of_the_best_tail_is_drawn_from_the_exact_stability(variance, t):
    delta = 1e-7 * variance
    rows = np.sqrt([[variance], [variance + delta]])
    exact = hs.stability(hs.HeavyTailedSGD(1.3, horizon=t), *rows)
    formula = delta * chapter.stability_per_delta(1.3, variance, t)
    assert formula / exact == pytest.approx(1)


@pytest.mark.parametrize("alpha", [1.2, 2])
def test_heavy_tails_win_on_uneven_rows_as_the_scales_along_the_axes_say(alpha):
    kinds = np.array([[1, 0], [0, 1000]])
    rows = np.repeat(kinds, [990, 10], axis=0)
    sgd = chapter.at_training_loss(1, alpha, rows)
    losses = np.array([1, 1000]) * np.array([0.99, 1e4]) ** (-1 / alpha)
    rare_loss = losses[1] / (losses @ [0.99, 0.01])
    change = hs.stability_on(sgd, rows, np.repeat(kinds, [991, 9], axis=0), kinds)
    assert change == pytest.approx(rare_loss * (0.9 ** (-1 / alpha) - 1))


def test_the_gaussians_change_that_the_third_solution_quotes():
    rows = np.full((100, 1), 0.1)
    train = (rows, np.tile([1, -1], 50))
    flipped = (rows, np.append(-1, train[1][1:]))
    change = hs.stability_on(hs.HeavyTailedSGD(2), train, flipped, train)
    assert change == pytest.approx(0.0137, abs=5e-5)
