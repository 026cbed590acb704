"""A law works with dynamics of another kind: here, momentum on a schedule of steps."""

import numpy as np
import pytest
from oracle import cf_distance, design, hoeffding

import heavystab as hs
from heavystab.theory.rule import Rule
from heavystab.theory.spectrum import Spectrum

STEPS, MOMENTUM = 0.8 / np.sqrt(np.arange(1, 21)), 0.9
X, Y, START = design([0.3, 1]), np.array([1, -2, 0.5, 0]), np.array([2.0, -1.0])


class HeavyBall:
    def __init__(self, values):
        later, responses = np.zeros(len(values)), [np.ones(len(values))]
        for eta in STEPS[::-1]:
            now = responses[-1]
            responses.append((1 + MOMENTUM - eta * values) * now - MOMENTUM * later)
            later = now
        self.values, self.by_age = values, np.array(responses[:-1])

    def rule(self, alpha, *, signed):
        ages = np.arange(len(STEPS))
        return Rule(ages, STEPS[::-1], ages % 2 == 1)

    def response(self, rule):
        return np.sign(self.by_age[rule.times]), np.log(np.abs(self.by_age[rule.times]))

    def centre(self, spectrum, start):
        progress, basis = STEPS[::-1] @ self.by_age * self.values, spectrum.vectors
        return start + basis @ (progress * ((spectrum.solution - start) @ basis))


def stepped(kicks):
    """Return the last iterates, for kicks indexed by step, chain and coordinate."""
    before = theta = START
    for eta, kick in zip(STEPS, kicks, strict=True):
        gradient = (theta @ X.T - Y) @ X / len(X)
        before, theta = theta, theta - eta * gradient + MOMENTUM * (theta - before) + kick
    return theta


@pytest.mark.parametrize(
    "noise", [0.6, np.array([[1, 0.9], [-0.2, 0.3]])], ids=["scalar", "matrix"]
)
@pytest.mark.parametrize("alpha", [0.7, 1.5])
def test_the_law_of_other_dynamics_matches_their_steps(alpha, noise):
    spectrum, rng, size = Spectrum.of(X, Y), np.random.default_rng(0), 10_000
    law = hs.Law(alpha, noise, spectrum, HeavyBall(spectrum.values), START)
    scaled = STEPS[:, None, None] ** (1 / alpha) * np.dot(noise, np.eye(2)).T
    u = rng.normal(size=(6, 2))
    u /= law.exponent(u)[:, None] ** (1 / alpha)

    centre = stepped(0 * STEPS)
    one_kick = (stepped(scaled * chosen[:, None, None]) - centre for chosen in np.eye(len(STEPS)))
    G = sum(np.linalg.norm(u @ effect.T, axis=1) ** alpha for effect in one_kick)
    assert law.cf(u) == pytest.approx(np.exp(1j * u @ centre - G), rel=1e-10)

    chains = stepped(hs.sample_stable(alpha, (len(STEPS), size), 2, rng=rng) @ scaled)
    for draws in (chains, law.sample(size, rng)):
        assert cf_distance(draws, law, u) < hoeffding(size)
