"""The law of the iterate: its characteristic function, its expected loss and its sampler."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array, Seed
from heavystab.theory.dynamics import Dynamics
from heavystab.theory.moments import shifted_moment
from heavystab.theory.rule import Rule
from heavystab.theory.spectrum import Spectrum
from heavystab.theory.stable import log_mixing

Noise = float | Array  # Σ, as a float whenever it is a multiple of the identity

_BLOCK = 1024  # rows that go through a fixed rule at once, few enough to stay in the cache
ADAPTIVE_BLOCK = 32  # rows that share one refinement of the rule


def by_blocks(function: Callable[[Array], Array], rows: Array, block: int) -> Array:
    """Apply a function that gives one number a row to ``block`` rows at a time."""
    results = np.empty(len(rows))
    for first in range(0, len(rows), block):
        results[first : first + block] = function(rows[first : first + block])
    return results


def times_noise(vectors: Array, noise: Noise) -> Array:
    """Multiply row vectors by Σ."""
    return vectors @ noise if np.ndim(noise) else vectors * noise


def is_smooth(alpha: float, noise: Noise) -> bool:
    """Return whether one fixed rule serves every u.

    A matrix Σ can put a near-kink anywhere in the summand, and a small α magnifies the bends
    where one direction overtakes another.
    """
    return isinstance(noise, float) and alpha >= 1


class Law:
    """The exact distribution of the iterate θ. Get one from :meth:`HeavyTailedSGD.law`.

    Its characteristic function is exp(i u·centre - G(u)), with G(u) = Σⱼ wⱼ ‖Σᵀ Dⱼ u‖^α. In the
    Euler scheme Dⱼ = (I - ηA)ʲ and wⱼ = η (Lemma 10). In the SDE the sum is an integral over
    D = exp(-sA) (Lemmas 3 and 9).

    Attributes
    ----------
    alpha : float
        The tail index.
    centre : numpy.ndarray
        The point about which the law is symmetric: where gradient descent without noise would be.
    """

    def __init__(
        self, alpha: float, noise: Noise, spectrum: Spectrum, dynamics: Dynamics, start: Array
    ) -> None:
        self.alpha, self.centre = alpha, dynamics.centre(spectrum, start)
        self._basis, self._dynamics = spectrum.vectors, dynamics
        self._noise = noise if isinstance(noise, float) else self._basis.T @ noise
        self._rule = dynamics.rule(alpha, signed=not isinstance(noise, float))
        self._smooth = is_smooth(alpha, noise)

    def __repr__(self) -> str:
        return f"<Law of a {self.alpha:g}-stable iterate in {len(self.centre)} dimensions>"

    def cf(self, u: ArrayLike) -> Any:
        """Return the characteristic function E exp(i u·θ).

        ``u`` has shape (d,), which gives a complex number, or (m, d), which gives m of them.

        Examples
        --------
        >>> from heavystab import HeavyTailedSGD
        >>> law = HeavyTailedSGD(alpha=1.5).law([[1.0]])
        >>> round(law.cf([1.0]).real, 6)  # exp(-1/α), by Remark 8
        0.513417
        """
        rows, single = _checks.points("u", u, len(self.centre))
        values = np.exp(1j * (rows @ self.centre) - self._exponent(rows))
        return complex(values[0]) if single else values

    def exponent(self, u: ArrayLike) -> Any:
        """Return G(u), which is minus the logarithm of the modulus of :meth:`cf`.

        θ·u is a scalar stable variable of scale G(u)^(1/α). ``u`` has shape (d,) or (m, d).
        """
        rows, single = _checks.points("u", u, len(self.centre))
        values = self._exponent(rows)
        return float(values[0]) if single else values

    def loss(self, x: ArrayLike, y: ArrayLike = 0.0, p: float = 1.0) -> Any:
        """Return the expected surrogate loss E|θ·x - y|^p of equation 12, without sampling.

        ``x`` has shape (d,), which gives a float, or (m, d), which gives m of them. ``y`` is one
        label, or one for each row. The loss is infinite if p ≥ α, α < 2 and any noise reaches θ·x.

        Examples
        --------
        >>> from heavystab import HeavyTailedSGD
        >>> law = HeavyTailedSGD(alpha=1.5).law([[1.0]])
        >>> round(law.loss([1.0]), 6), law.loss([1.0], p=2)
        (1.301514, inf)
        """
        rows, single = _checks.points("x", x, len(self.centre))
        labels = _checks.vector("y", y, len(rows))
        p = _checks.positive("p", p)
        losses = shifted_moment(p, self.alpha, rows @ self.centre - labels, self._exponent(rows))
        return float(losses[0]) if single else losses

    def sample(self, size: int, rng: Seed = None) -> Array:
        """Return ``size`` independent iterates as rows, without taking any step.

        The sampler shares its quadrature rule with :meth:`cf`, so to test one against
        simulation, use :meth:`HeavyTailedSGD.simulate`.
        """
        size = _checks.count("size", size)
        generator = _checks.generator(rng)
        draw = self._draw_at_once if self._smooth else self._draw_by_node
        draws = np.empty((size, len(self.centre)))
        for first in range(0, size, _BLOCK):
            block = draws[first : first + _BLOCK]
            np.matmul(draw(len(block), generator), self._basis.T, out=block)
        draws += self.centre
        return draws

    @cached_property
    def _squares(self) -> Array:
        """Dⱼ², one row for each node. Flooring the logarithm avoids slow subnormal numbers."""
        return np.exp(np.maximum(2 * self._dynamics.response(self._rule)[1], -400))

    def _exponent(self, rows: Array) -> Array:
        if self._smooth:
            return by_blocks(self._fixed_sum, rows, _BLOCK)
        return by_blocks(self._refined_sum, rows, ADAPTIVE_BLOCK)

    def _fixed_sum(self, rows: Array) -> Array:
        squared_norms = np.square(rows @ self._basis) @ self._squares.T
        return self._noise**self.alpha * (squared_norms ** (self.alpha / 2) @ self._rule.weights)

    def _refined_sum(self, rows: Array) -> Array:
        rotated = (rows @ self._basis)[:, None]

        def summand(rule: Rule) -> Array:
            """Return ‖Σᵀ D u‖^α, in logarithms: at small α it matters even where D underflows."""
            signs, logs = self._dynamics.response(rule)
            with np.errstate(divide="ignore"):
                logs = np.log(np.abs(rotated)) + logs
            peak = logs.max(axis=2, keepdims=True, initial=-1e300)
            images = times_noise(np.exp(logs - peak) * np.sign(rotated) * signs, self._noise)
            return np.exp(self.alpha * peak[..., 0]) * np.linalg.norm(images, axis=2) ** self.alpha

        return self._rule.integrate(summand)

    def _draw_at_once(self, size: int, rng: np.random.Generator) -> Array:
        """Given the mixing variables, the coordinates are independent Gaussians."""
        gaussians = rng.standard_normal((size, len(self.centre)))
        weights = self._rule.weights
        mixing = np.exp(log_mixing(self.alpha, (size, len(weights)), rng))
        mixing *= weights ** (2 / self.alpha)
        spreads = mixing @ self._squares
        gaussians *= np.sqrt(spreads, out=spreads)
        gaussians *= self._noise
        return gaussians

    def _draw_by_node(self, size: int, rng: np.random.Generator) -> Array:
        """Add up wⱼ^(1/α) Dⱼ Σ Sⱼ, with a stable vector Sⱼ for each node of a finer rule."""
        rule, total = self._rule.halved(), np.zeros((size, len(self.centre)))
        for weight, signs, logs in zip(rule.weights, *self._dynamics.response(rule), strict=True):
            if weight > 0:
                kicks = np.dot(rng.standard_normal(total.shape), np.transpose(self._noise))
                log_size = log_mixing(self.alpha, (size, 1), rng) / 2 + np.log(weight) / self.alpha
                total += signs * np.exp(log_size + logs) * kicks
        return total
