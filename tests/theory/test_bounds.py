"""Each corrected bound holds on random neighbours, and equals the formula that the book proves."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from project import first_of

import heavystab as hs
from heavystab.paper import examples
from heavystab.paper.montecarlo import cf_gap
from heavystab.theory.bounds import Constants
from heavystab.theory.spectrum import Neighbours

SLACK = 1 + 1e-8  # several bounds are attained
ROUNDING = 1e-13  # of the subtraction here: after one step, the bound and the truth are zero
KINDS = ["stationary", "finite time", "stationary Euler", "finite Euler"]
NOISES = ["scalar", "matrix", "singular"]
PAIR = examples.random_pair(np.random.default_rng(1), 3, 12)
NEIGHBOURS = Neighbours.of(*PAIR)
m, L, delta = NEIGHBOURS.m, NEIGHBOURS.L, NEIGHBOURS.delta
alphas = st.one_of(st.sampled_from([1.0, 2.0]), st.floats(1, 2))
seeds = st.integers(0, 10**6)


def problem(seed, alpha, kind, noise):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(1, 6))
    pair = examples.random_pair(rng, d, d + int(10 ** rng.uniform(0, 2.5)))
    eta = min(1, 10 ** rng.uniform(-3, 0.3)) / Neighbours.of(*pair).L
    steps = int(10 ** rng.uniform(0, 3))
    schemes = [{}, {"horizon": eta * steps}, {"eta": eta}, {"eta": eta, "horizon": steps}]
    noises = [0.7, rng.normal(size=(d, d)), np.outer(*rng.normal(size=(2, d)))]
    sgd = hs.HeavyTailedSGD(alpha, noises[NOISES.index(noise)], **schemes[KINDS.index(kind)])
    return sgd, pair, rng.normal(size=(32, d)) * np.geomspace(0.03, 30, 32)[:, None]


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(seed=seeds, alpha=alphas)
def test_the_bound_on_the_cf_holds(kind, noise, seed, alpha):
    sgd, pair, u = problem(seed, alpha, kind, noise)
    assert np.all(cf_gap(sgd, pair, u) <= SLACK * hs.cf_bound(sgd, *pair, u) + ROUNDING)


@pytest.mark.slow
@pytest.mark.parametrize("noise", first_of(NOISES, 1))
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=25)
@given(seed=seeds, alpha=st.floats(1.02, 2), share=st.floats(0, 0.99))
def test_the_bound_on_stability_holds(kind, noise, seed, alpha, share):
    sgd, pair, _ = problem(seed, alpha, kind, noise)
    p = 2 if alpha == 2 and share > 0.5 else 1 + share * (alpha - 1)
    assert hs.stability(sgd, *pair, p, 1.7) <= SLACK * hs.stability_bound(sgd, *pair, p, 1.7)


@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds, alpha=alphas)
def test_the_comparison_lemma_holds(kind, seed, alpha):
    sgd, pair, u = problem(seed, alpha, kind, "scalar")
    G, G_hat = (sgd.law(X).exponent(u) for X in pair)
    epsilon = Constants(sgd, Neighbours.of(*pair)).relative_change
    assert np.all(np.abs(G - G_hat) <= (SLACK * epsilon + 1e-14) * np.minimum(G, G_hat))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@given(seed=seeds, alpha=st.floats(1.02, 2), share=st.floats(0, 0.99))
def test_labels_and_a_start_add_only_the_terms_of_the_centres(kind, seed, alpha, share):
    sgd, pair, x = problem(seed, alpha, kind, "scalar")
    rng, p = np.random.default_rng(seed), 1 + share * (alpha - 1)
    y, labels, start = rng.normal(size=len(pair[0])), rng.normal(size=len(x)), x[16]
    y_hat = np.append(rng.normal() * 10, y[1:])
    law, law_hat = sgd.law(pair[0], y, start), sgd.law(pair[1], y_hat, start)
    noise_part = np.abs(sgd.law(pair[0]).loss(x, p=p) - sgd.law(pair[1]).loss(x, p=p))
    centres = np.abs(x @ law.centre - labels) ** p - np.abs(x @ law_hat.centre - labels) ** p
    change = np.abs(law.loss(x, labels, p) - law_hat.loss(x, labels, p))
    assert np.all(change <= noise_part + np.abs(centres) + 1e-10 * law.loss(x, labels, p))
    turn = np.abs(x @ (law.centre - law_hat.centre)) * np.maximum(
        abs(law.cf(x)), abs(law_hat.cf(x))
    )
    assert np.all(
        abs(law.cf(x) - law_hat.cf(x)) <= SLACK * (hs.cf_bound(sgd, *pair, x) + turn) + ROUNDING
    )


def test_the_cf_bounds_are_the_formulas_in_the_book():
    a, u, t, eta, k = 1.4, np.array([0.3, -0.2, 0.6]), 0.9, 0.8 / L, 17
    U, tau, r, j = np.linalg.norm(u) ** a, a * m * t, 1 - eta * m, np.arange(k)
    slope = delta * U / (a * m**2)
    formulas = [
        ({}, slope * np.exp(-U / (a * L))),
        (
            {"horizon": t},
            slope * (1 - (tau + 1) * np.exp(-tau)) * np.exp(U * np.expm1(-a * L * t) / (a * L)),
        ),
        (
            {"eta": eta, "horizon": k},
            a
            * eta**2
            * delta
            * U
            * np.sum(j * r ** (a * j - 1))
            * np.exp(-eta * U * np.sum(0.2 ** (a * j))),
        ),
        (
            {"eta": eta},
            a
            * eta**2
            * delta
            * r ** (a - 1)
            * U
            / (1 - r**a) ** 2
            * np.exp(-eta * U / (1 - 0.2**a)),
        ),
        ({"noise": np.diag([0.5, 1, 3])}, 3**a * slope * np.exp(-(0.5**a) * U / (a * L))),
    ]
    for options, expected in formulas:
        assert hs.cf_bound(hs.HeavyTailedSGD(a, **options), *PAIR, u) == pytest.approx(expected)
    g = 2**a / (a * 4)  # Lemma 12, for X = (1) and X̂ = (2) at u = 2
    assert hs.cf_bound(hs.HeavyTailedSGD(a), [1], [2], 2) == pytest.approx(3 * g * np.exp(-g))


def test_the_stability_bound_is_no_larger_than_any_formula_in_the_book():
    a, p, t, eta = 1.6, 1.2, 0.9, 0.8 / L
    q, C, r = p / a, hs.abs_moment(p, a), 1 - eta * m
    B = C * q * delta / m * (a * m) ** -q
    star = C * ((a * m) ** -q - (a * (m + delta)) ** -q)
    assert hs.stability_bound(hs.HeavyTailedSGD(a), *PAIR, p) == pytest.approx(star)
    ceilings = [
        ({}, B),
        ({"horizon": t}, B * (1 - np.exp(-a * m * t)) ** (1 + q)),
        ({"eta": eta}, C * p * delta * eta ** (1 + q) * r ** (a - 1) / (1 - r**a) ** (1 + q)),
        ({"noise": np.diag([1, 1, 1.01])}, 1.01**a * B),
    ]
    for options, ceiling in ceilings:
        assert hs.stability_bound(hs.HeavyTailedSGD(a, **options), *PAIR, p) <= ceiling
    singular = hs.HeavyTailedSGD(a, np.diag([0, 1, 2]))
    minkowski, greatest_loss = math.gamma(1 + a) ** (1 / a) * 2**p * B, 2**p * C * (a * m) ** -q
    assert hs.stability_bound(singular, *PAIR, p) == pytest.approx(min(minkowski, greatest_loss))


@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("copies", [10, 1000])
def test_the_extremal_pair_attains_the_bound(d, copies):
    sgd, pair = hs.HeavyTailedSGD(1.5), examples.extremal(copies, d)
    assert hs.stability(sgd, *pair) == pytest.approx(hs.stability_bound(sgd, *pair), rel=1e-9)
    if (d, copies) == (2, 10):
        assert hs.stability(sgd, *pair) == pytest.approx(0.1503362674, abs=1e-10)


def test_identical_sets_at_the_largest_step_have_a_zero_bound():
    sgd = hs.HeavyTailedSGD(1.5, eta=1)
    assert hs.stability_bound(sgd, [1], [-1]) == hs.cf_bound(sgd, [1], [-1], 2) == 0


@pytest.mark.parametrize(
    ("options", "pair", "message"),
    [
        ({"eta": 0.5}, examples.DOUBLED, r"no stationary law.*below 2/L = 0\.5"),
        ({}, ([1.0], [0.0]), "No proved bound applies.*finite horizon.*column 0 of X_hat"),
    ],
)
def test_without_a_law_both_bounds_refuse(options, pair, message):
    sgd = hs.HeavyTailedSGD(1.5, **options)
    with pytest.raises(ValueError, match=message):
        hs.cf_bound(sgd, *pair, 1.0)
    with pytest.raises(ValueError, match=message):
        hs.stability_bound(sgd, *pair)


@pytest.mark.parametrize(("alpha", "p"), [(1.5, 1.5), (1, 1), (0.5, 1)])
def test_an_infinite_loss_is_refused(alpha, p):
    with pytest.raises(ValueError, match="Choose p below alpha"):
        hs.stability_bound(hs.HeavyTailedSGD(alpha), *examples.DOUBLED, p)


def test_the_bound_is_below_that_of_the_comparison_lemma_for_finite_steps():
    a, p, eta, k = 1.6, 1.2, 0.8 / L, 9
    q, r = p / a, 1 - eta * m
    before, V = eta * np.cumsum(r ** (a * np.arange(k)))[-2:]
    expected = hs.abs_moment(p, a) * V**q * (1 - (1 + a * delta * r ** (a - 1) * before) ** -q)
    sgd = hs.HeavyTailedSGD(a, eta=eta, horizon=k)
    assert hs.stability_bound(sgd, *PAIR, p) < expected
