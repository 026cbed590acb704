"""A proved interval for the stability.

The search in `stability` could miss the highest peak. No grid can rule that out, but convexity can.
For p ≥ 1 the two losses f and f̂ are powers of seminorms, so they are convex. Take a cone around a
unit vector c, with edges c + wᵢ, where each wᵢ is orthogonal to c. A convex function lies above the
extension of a secant, so for any h > 0 the rise f̂ - f at c + w is at most

    f̂(c + w) - f(c) - [f(c) - f(c - hw)] / h.

This is convex in w, so it is greatest at an edge. Shrinking c + w to length 1 only brings the rise
closer to 0. That gives each cone a ceiling, and we split the cones whose ceiling exceeds the
greatest change found so far. Beyond three dimensions there would be too many cones.

With many rows, the secant's error would swamp the difference of the losses. So we compare the
response D with a stretched neighbour, D + K(D̂ - D), for some K ≥ 1. The loss is convex in K, so the
true rise is at most 1/K of the stretched one.
"""

import math
import warnings
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array
from heavystab.theory.bounds import Constants, greatest_loss, unit_bound
from heavystab.theory.law import by_blocks, times_noise
from heavystab.theory.quadrature import Rule
from heavystab.theory.sgd import HeavyTailedSGD, noise_of
from heavystab.theory.spectrum import Neighbours
from heavystab.theory.stability import stability
from heavystab.theory.stable import abs_moment, rescale

_WIDTH = 1e-7  # the relative width at which to stop
_SEARCH_ERROR = 1e-8  # of `stability` and of the bounds, as a share of the bound
_QUADRATURE_ERROR = 1e-10  # of a loss: a hundred times the tolerance of the adaptive rule
_MOST_STRETCH = 1e4  # more would magnify rounding beyond that tolerance
_BACK = 0.125  # how far behind a cone's centre its secants start, as a share of its width
# Work is counted in rows × nodes, and not timed, so that the result is reproducible.
_MOST_WORK = 1e8  # a few seconds
_OVERHEAD = 2e4  # the work of one call to the adaptive rule


def stability_interval(
    sgd: HeavyTailedSGD, X: ArrayLike, X_hat: ArrayLike, p: float = 1.0, radius: float = 1.0
) -> tuple[float, float]:
    """Return two numbers between which the supremum that :func:`stability` seeks must lie.

    The interval is tight in one dimension, and in two or three if α ≥ 1 and p ≥ 1. There it aims
    for seven digits, and settles for fewer after a few seconds' work: a singular Σ in three
    dimensions may leave only one. Elsewhere its upper end is :func:`stability_bound`. Both ends
    allow for rounding and for the quadrature's estimated error, but not by interval arithmetic.

    Parameters
    ----------
    sgd, X, X_hat, p, radius
        As for :func:`stability`.

    Returns
    -------
    low, high : float
        Some test point changes its loss by at least ``low``, and none by more than ``high``.

    Examples
    --------
    >>> X, X_hat = [[1, 0], [0, 1]], [[1, 0], [0.6, 0.8]]
    >>> [round(end, 5) for end in stability_interval(HeavyTailedSGD(alpha=1.5), X, X_hat)]
    [1.73962, 1.73962]
    """
    p = _checks.positive("p", p)
    radius = _checks.non_negative("radius", radius)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # rounding is allowed for
        found = stability(sgd, X, X_hat, p)
    if math.isfinite(abs_moment(p, sgd.alpha)) and math.isfinite(found):
        ends = _unit_interval(sgd, Neighbours.of(X, X_hat), p, found)
    else:
        ends = (found, found)
    if radius == 0:
        return 0.0, 0.0
    low, high = rescale(np.array(ends), np.array(radius), p)
    return float(low), float(high)


def _unit_interval(
    sgd: HeavyTailedSGD, pair: Neighbours, p: float, found: float
) -> tuple[float, float]:
    """Return the interval at radius 1, given the change that the search has found."""
    d = len(pair.change)
    constants = Constants(sgd, pair)
    bound = unit_bound(sgd, pair, p)
    greatest = greatest_loss(constants, p)
    slack = (_SEARCH_ERROR + p * constants.rounding) * bound
    low = found
    if sgd.alpha < 1 and d > 1 and bound:  # a small power magnifies the rounding of eigenvectors
        q = p / sgd.alpha
        shift = constants.rounding**sgd.alpha
        floor = constants.least / constants.most / constants.kappa**sgd.alpha
        low -= greatest * ((floor + shift) ** q - floor**q)
    low = max(low - slack, 0)
    high = (found if d == 1 else bound) + slack
    if d in {2, 3} and p >= 1 and 0 < high < math.inf:
        slack = _SEARCH_ERROR * bound / greatest + 2 * p * constants.rounding
        low, high = _narrow(_Losses(constants, p), low / greatest, high / greatest, slack)
        return greatest * low, greatest * high
    return low, high


class _Losses:
    """The loss for the response D + t(D̂ - D), as a share of the greatest loss at t = 0 or 1."""

    def __init__(self, constants: Constants, p: float) -> None:
        self.constants = constants
        self.rule = constants.rule
        self.p = p
        self.work = 0.0
        self.noise = noise_of(constants.sgd) / constants.noise_max
        # A scalar Σ uses one fixed rule. That keeps the losses exactly convex, and its error is
        # only a share of their change.
        self.error = _QUADRATURE_ERROR if np.ndim(self.noise) else 1e-14
        self.at_nodes = self.responses(self.rule)
        old, new = self.at_nodes
        move = np.sum(np.abs(new - old) @ self.rule.weights)
        size = np.sum(np.abs(old) @ self.rule.weights)
        self.relative_move = move / size or 1
        # Cones are measured by the quadratic form that G would be at α = 2.
        form = np.einsum("oin,okn,n->ik", old, old, self.rule.weights)
        self.metric = form / (np.trace(form) or 1) + 1e-3 * np.eye(len(form))

    def responses(self, rule: Rule) -> Array:
        """Return ΣᵀD and ΣᵀD̂, each indexed by row, column and node."""
        pair = self.constants.pair
        bases = np.array([pair.spectrum.vectors, pair.spectrum_hat.vectors])
        mixed = times_noise(bases.mT, self.noise).mT  # Σᵀv for each eigenvector v
        projections = mixed[:, :, None] * bases[:, None]  # Σᵀvvᵀ, with v along the last axis
        return projections @ self.constants.responses(rule).mT[:, None]

    def __call__(self, points: Array, t: float) -> Array:
        alpha = self.constants.sgd.alpha
        fixed_response = np.tensordot([1 - t, t], self.at_nodes, 1)

        def powers(images: Array) -> Array:
            self.work += images[0].size
            return np.einsum("orn,orn->rn", images, images) ** (alpha / 2)

        def summand(rows: Array, rule: Rule) -> Array:
            self.work += _OVERHEAD
            return powers(rows @ np.tensordot([1 - t, t], self.responses(rule), 1))

        def refined_sum(rows: Array) -> Array:
            return self.rule.integrate(partial(summand, rows))

        def fixed_sum(rows: Array) -> Array:
            return powers(rows @ fixed_response) @ self.rule.weights

        rows = points.reshape(-1, len(fixed_response))
        if np.ndim(self.noise):  # with a matrix Σ, each row's summand has its own sharp bends
            G = by_blocks(refined_sum, rows, 128)
        else:
            G = by_blocks(fixed_sum, rows, 1 + 2**14 // len(self.rule.times))
        return (G.reshape(points.shape[:-1]) / self.constants.most) ** (self.p / alpha)


def _narrow(loss: _Losses, low: float, high: float, slack: float) -> tuple[float, float]:
    """Cover the sphere by cones, and halve those in which the change could exceed ``low``."""
    d = len(loss.metric)
    orthants = np.array([np.diag([1.0, *signs]) for signs in product((1, -1), repeat=d - 1)])
    # Each of these has two entries: for a rise in the loss from t = 0, and for one from t = 1.
    open_cones = [orthants, orthants]
    highs = np.array([high, high])
    settled = [0.0, 0.0]  # the greatest ceiling of a cone that needs no more halving
    while highs.max() > low * (1 + _WIDTH) and loss.work < _MOST_WORK:
        t = int(highs.argmax())
        cones = open_cones[t]
        if len(cones) == 0:
            break
        attained, ceilings, error = _bound_cones(loss, cones, t, slack)
        low = max(low, attained)
        highs[t] = min(highs[t], ceilings.max(initial=settled[t]))
        is_open = ceilings > low * (1 + _WIDTH) + 3 * error
        settled[t] = ceilings[~is_open].max(initial=settled[t])
        open_cones[t] = _halved(cones[is_open], loss.metric)
    return low, highs.max()


def _bound_cones(loss: _Losses, cones: Array, t: int, slack: float) -> tuple[float, Array, float]:
    """Bound the rise in the loss from t to 1 - t.

    Return a rise that some point attains, a ceiling on the rise in each cone, and the allowance
    for error that those ceilings include.
    """
    centres = _unit(cones.sum(axis=1, keepdims=True))
    spokes = cones / np.vecdot(cones, centres)[..., None] - centres
    spread = np.sqrt(np.vecdot(spokes @ loss.metric, spokes).mean())
    # Any stretch of at least 1 is valid. This one balances its error against the curvature's.
    stretch = np.clip(4 * spread / loss.relative_move, 1, _MOST_STRETCH)
    before = loss(centres, t)
    after = loss(centres, 1 - t)
    stretched = loss(centres + spokes, 1 - stretch if t else stretch)
    secants = (before - loss(centres - _BACK * spokes, t)) / _BACK
    error = loss.error * max(stretched.max(), before.max()) * (2 + 2 / _BACK) / stretch + slack
    ceilings = (stretched - before - secants).max(axis=1) / stretch + error
    attained = (after - before - loss.error * (after + before)).max() - slack
    return attained, ceilings, error


def _halved(cones: Array, metric: Array) -> Array:
    """Split each cone, whose rows are its edges, midway between the two furthest apart."""
    count, d, _ = cones.shape
    sides = (cones[:, None] - cones[:, :, None]).reshape(count, d * d, d)
    longest = np.vecdot(sides @ metric, sides).argmax(axis=1)
    first, second = np.divmod(longest, d)
    each = np.arange(count)
    middles = _unit(cones[each, first] + cones[each, second])
    halves = np.array([cones, cones])
    halves[0, each, first] = middles
    halves[1, each, second] = middles
    return halves.reshape(-1, d, d)


def _unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
