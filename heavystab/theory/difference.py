"""How the law changes between two data sets, computed without subtracting two laws.

With a million rows the two laws share six digits or more, and subtraction would lose them. So the
change in D comes from an identity. For any function f, and symmetric A = VΛVᵀ and Â = V̂Λ̂V̂ᵀ,

    f(Â) - f(A) = V [Φ ∘ Vᵀ(Â - A)V̂] V̂ᵀ,   where Φᵢₖ = (f(λ̂ₖ) - f(λᵢ)) / (λ̂ₖ - λᵢ).

Where the two eigenvalues are close, Φᵢₖ is the mean of f's two slopes. Either way it splits into a
term in i and a term in k, so the same two d×d matrices work for all the nodes of a rule.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from heavystab._checks import Array
from heavystab.theory.law import Law, by_blocks, is_smooth, split_sizes, times_noise
from heavystab.theory.quadrature import Rule
from heavystab.theory.sgd import OPTIONS, HeavyTailedSGD, dynamics_of, noise_of, require_algorithm
from heavystab.theory.spectrum import Neighbours
from heavystab.theory.stable import abs_moment, rescale, shifted_moment

_TINY = 1e-300
_ENTRIES_AT_ONCE = 2**19  # of an array by row, node and coordinate
_SMALL_MOVE = 1e-4  # a central difference this wide errs by about 1e-9


class _Term(NamedTuple):
    """A part of D̂ - D. At node j it is diag(left[j])·matrix + matrix·diag(right[j])."""

    matrix: Array
    left: Array
    right: Array


def power_change(old: Array, new: Array, change: Array, power: float) -> Array:
    """Return new^power - old^power, where ``change`` is new - old to full precision."""
    old = np.maximum(old, _TINY)
    new = np.maximum(new, _TINY)
    close = np.abs(change) < old / 2
    ratio = np.where(close, change, 0) / old
    return np.where(close, old**power * np.expm1(power * np.log1p(ratio)), new**power - old**power)


@dataclass(frozen=True, eq=False)
class Summands:
    """The terms of G(x) = Σⱼ wⱼ‖ΣᵀDⱼx‖^α for one law. ``D`` and ``noise`` are in its eigenbasis."""

    alpha: float
    weights: Array
    D: Array
    basis: Array
    noise: Array


class Difference:
    """One algorithm's laws on two data sets, from a zero start.

    A change is always the value for the neighbour, which has the hat, minus the value for X.
    """

    def __init__(self, sgd: HeavyTailedSGD, pair: Neighbours) -> None:
        """Take a pair without the algorithm's ridge. ``self.pair`` is that pair with the ridge."""
        d = pair.X.shape[1]
        require_algorithm(sgd, d, serves=OPTIONS)
        both_flat = np.outer(pair.spectrum.values == 0, pair.spectrum_hat.values == 0)
        pair = pair.with_ridge(sgd.ridge)
        if math.isinf(sgd.horizon):
            pair.require_invertible("Without a ridge or a finite horizon there is no law")
        self.alpha = sgd.alpha
        self.pair = pair
        self._basis = pair.spectrum.vectors
        self._basis_hat = pair.spectrum_hat.vectors
        # The two are of one class, Decay or Recursion, which a type cannot express.
        self._dynamics = cast(Any, dynamics_of(sgd, pair.spectrum.values))
        self._dynamics_hat = cast(Any, dynamics_of(sgd, pair.spectrum_hat.values))

        noise = noise_of(sgd)
        self.law = Law(sgd.alpha, noise, pair.spectrum, self._dynamics, np.zeros(d))
        self.law_hat = Law(sgd.alpha, noise, pair.spectrum_hat, self._dynamics_hat, np.zeros(d))
        self._noise_size = float(np.abs(noise).max()) or 1.0
        noise = noise / self._noise_size  # so that a huge or tiny Σ cannot overflow the squares
        self._noise = noise if isinstance(noise, float) else self._basis.T @ noise
        self.smooth = is_smooth(sgd.alpha, noise)
        all_values = np.concatenate([pair.spectrum.values, pair.spectrum_hat.values])
        self._rule = dynamics_of(sgd, all_values).rule(sgd.alpha, signed=True)

        coupling = self._basis.T @ pair.change @ self._basis_hat
        coupling[both_flat] = 0  # it is only rounding there, which a tiny ridge would magnify
        gaps = self._dynamics.gaps(self._dynamics_hat)
        self._apart = np.divide(coupling, gaps, out=np.zeros_like(gaps), where=gaps != 0)
        self._close = np.where(gaps == 0, coupling / 2, 0)

    def exponent_change(self, rows: Array) -> Array:
        """Return Ĝ(x) - G(x) for each row x of moderate size."""

        def summand(block: Array, rule: Rule) -> Array:
            D, terms = self._responses(rule)
            old, move = self._images(block, D, terms)
            change = power_change(*_squared_norms(old, move), self.alpha / 2)
            return self._noise_size**self.alpha * change

        if self.smooth:
            rule = self._rule.halved()
            return by_blocks(lambda block: rule.terms(partial(summand, block)).sum(axis=1), rows)
        return by_blocks(lambda block: self._rule.integrate(partial(summand, block)), rows)

    def centre_change(self) -> Array:
        """Return the move of the centre.

        With c a solution for the first set, the centres are c - D c and c - D̂ c + g(Â)(b̂ - Âc),
        where D is what is left of the start, and g(λ) = (1 - D)/λ.
        """
        solution = self.pair.spectrum.solution
        residual = (self.pair.b_change - self.pair.change @ solution) @ self._basis_hat
        move = self._basis_hat @ (self._dynamics_hat.gain() * residual)
        if math.isfinite(self._dynamics.horizon):
            rule = self._dynamics.start_rule()
            D, terms = self._responses(rule)
            (by_node,) = self._moves(solution[None], D, terms)
            move -= self._basis @ (rule.weights @ by_node)
        return move

    def loss_change(self, rows: Array, labels: Array, p: float) -> Array:
        """Return the change in E|θ·x - y|^p for each row, where that loss is finite."""
        shift = rows @ self.law.centre - labels
        shift_change = rows @ self.centre_change()
        rows, sizes = split_sizes(rows)
        G = self.law.exponent(rows)
        G_hat = self.law_hat.exponent(rows)
        G_change = self.exponent_change(rows)
        if self.alpha < 1:
            # Where D̂ ≪ D, a small power magnifies the rounding in D + (D̂ - D). A large change is
            # then more accurate by plain subtraction.
            G_change = np.where(np.abs(G_hat - G) > 1e-3 * G, G_hat - G, G_change)
        centred = not (shift.any() or shift_change.any())
        if centred and G.all():
            change = power_change(G, G_hat, G_change, p / self.alpha)
            return abs_moment(p, self.alpha) * rescale(change, sizes, p)

        def loss_at(share: Array) -> Array:
            """Return the loss this share of the way from the first law to the second."""
            moved_shift = shift + share * shift_change
            return shifted_moment(p, self.alpha, moved_shift, G + share * G_change, sizes)

        # Subtracting the losses would lose a tiny move. So such a move is stretched about its
        # midpoint, and the difference is divided by the stretch.
        extent = np.abs(shift) + sizes * G ** (1 / self.alpha)
        move = np.abs(G_change) / (G + _TINY) + np.abs(shift_change) / (extent + _TINY)
        stretch = np.clip(_SMALL_MOVE / (move + _TINY), 1, 1e100)
        return (loss_at((1 + stretch) / 2) - loss_at((1 - stretch) / 2)) / stretch

    def worst_label_change(self, rows: Array) -> Array:
        """Return E|Δμ + Δc·S| for each row: the greatest change in E|θ·x - y| over labels y."""
        centre_change = rows @ self.centre_change()
        rows, sizes = split_sizes(rows)
        G = self.law.exponent(rows)
        G_hat = self.law_hat.exponent(rows)
        scale_change = sizes * power_change(G, G_hat, self.exponent_change(rows), 1 / self.alpha)
        exponent = np.where(scale_change == 0, 0.0, 1.0)
        return shifted_moment(1, self.alpha, centre_change, exponent, np.abs(scale_change))

    def scale_change_and_gradient(self, rows: Array, q: float) -> tuple[Array, Array]:
        """Return a fixed multiple of Ĝ^q - G^q and its gradient at each row, for a search."""
        _, D, _ = self._search_nodes
        blocks = min(len(rows), 1 + len(rows) * D.size // _ENTRIES_AT_ONCE)
        results = [self._with_gradient(block, q) for block in np.array_split(rows, blocks)]
        changes, gradients = zip(*results, strict=True)
        return np.concatenate(changes), np.concatenate(gradients)

    def search_summands(self) -> tuple[Summands, Summands]:
        """Return the terms of G and of Ĝ, at the nodes that the search uses."""
        weights, D, _ = self._search_nodes
        D_hat, _ = self._dynamics_hat.with_slope(self._search_rule)
        noise = times_noise(np.eye(len(self._basis)), self._noise)
        noise_hat = self._basis_hat.T @ self._basis @ noise
        return (
            Summands(self.alpha, weights, D, self._basis, noise),
            Summands(self.alpha, weights, D_hat, self._basis_hat, noise_hat),
        )

    def _with_gradient(self, rows: Array, q: float) -> tuple[Array, Array]:
        weights, D, terms = self._search_nodes
        half = self.alpha / 2
        old, move = self._images(rows, D, terms)
        new = old + move
        squares, squares_hat, squares_change = _squared_norms(old, move)
        G = squares**half @ weights + _TINY
        G_hat = squares_hat**half @ weights + _TINY
        G_change = power_change(squares, squares_hat, squares_change, half) @ weights

        # By the chain rule, the gradient of G^q has an outer factor G^(q-1) and an inner factor
        # ‖y‖^(α-2) y, where y = ΣᵀDx. The change in each is computed without cancellation.
        power = np.maximum(squares, _TINY)[..., None] ** (half - 1)
        power_hat = np.maximum(squares_hat, _TINY)[..., None] ** (half - 1)
        change_in_power = power_change(squares, squares_hat, squares_change, half - 1)[..., None]
        inner = power * old
        inner_hat = power_hat * new
        close = (np.abs(squares_change) < squares / 2)[..., None]
        inner_change = np.where(close, change_in_power * new + power * move, inner_hat - inner)
        outer_hat = (G_hat ** (q - 1))[:, None, None]
        outer_change = power_change(G, G_hat, G_change, q - 1)[:, None, None]

        # The gradient has one part through Dx, and one through (D̂ - D)x.
        product_change = outer_hat * inner_change + outer_change * inner
        product_hat = outer_hat * inner_hat
        by_old = times_noise(weights[:, None] * product_change, np.transpose(self._noise))
        by_move = times_noise(weights[:, None] * product_hat, np.transpose(self._noise))
        gradient = (by_old * D).sum(axis=1) @ self._basis.T
        for matrix, left, right in terms:
            from_left = (by_move * left).sum(axis=1) @ matrix
            from_right = (by_move @ matrix * right).sum(axis=1)
            gradient += (from_left + from_right) @ self._basis_hat.T
        return power_change(G, G_hat, G_change, q), q * self.alpha * gradient

    @cached_property
    def _search_rule(self) -> Rule:
        """One fixed rule for all points, because refining it for each would slow the search."""
        return self._rule if self.smooth else self._rule.halved().halved()

    @cached_property
    def _search_nodes(self) -> tuple[Array, Array, list[_Term]]:
        """That rule's weights, scaled to add up to 1, with D and D̂ - D at its nodes."""
        rule = self._search_rule
        D, terms = self._responses(rule)
        return rule.weights / rule.weights.sum(), D, terms

    def _responses(self, rule: Rule) -> tuple[Array, list[_Term]]:
        """Return D, and D̂ - D as a map from Â's eigenbasis to A's."""
        D, slope = self._dynamics.with_slope(rule)
        D_hat, slope_hat = self._dynamics_hat.with_slope(rule)
        aged = rule.times[:, None] > 0  # the data have no effect on a fresh kick
        terms = [_Term(self._apart, -D * aged, D_hat * aged), _Term(self._close, slope, slope_hat)]
        return D, [term for term in terms if term.matrix.any()]

    def _moves(self, rows: Array, D: Array, terms: list[_Term]) -> Array:
        """Return (D̂ - D)x in A's eigenbasis, indexed by row, node and coordinate."""
        rotated = (rows @ self._basis_hat)[:, None]
        moves = np.zeros((len(rows), *D.shape))
        for matrix, left, right in terms:
            moves += left * (rotated @ matrix.T) + (right * rotated) @ matrix.T
        return moves

    def _images(self, rows: Array, D: Array, terms: list[_Term]) -> tuple[Array, Array]:
        """Return ΣᵀDx and Σᵀ(D̂ - D)x."""
        old = (rows @ self._basis)[:, None] * D
        move = self._moves(rows, D, terms)
        return times_noise(old, self._noise), times_noise(move, self._noise)


def _squared_norms(old: Array, move: Array) -> tuple[Array, Array, Array]:
    """Return ‖old‖², ‖old + move‖² and their difference."""
    new = old + move
    return np.vecdot(old, old), np.vecdot(new, new), np.vecdot(move, old + new)
