"""The algorithm that the paper studies, and its step-by-step simulation."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from heavystab import _checks
from heavystab._checks import Array, Seed
from heavystab.theory.dynamics import Decay
from heavystab.theory.law import Law, Noise
from heavystab.theory.spectrum import SCALE_ORDERS, TIME_ORDERS, Spectrum, why_singular
from heavystab.theory.stable import require_room, sample_stable

_DEFAULT_STEP = 0.01  # times 1/L
_FORGOTTEN = 1e-6  # what may be left of the start when a run counts as stationary
_MOST_STEPS = 10**7
_MOST_KICKS = 10**11  # coordinates, over all chains and steps: about an hour's work


@dataclass(frozen=True, eq=False)
class HeavyTailedSGD:
    """Gradient descent on least squares, driven by rotationally symmetric α-stable noise.

    With A = XᵀX/n and b = Xᵀy/n, it is the SDE of equation 10 or the Euler scheme of equation 20::

        dθ = -(Aθ - b) dt + Σ dL
        θ ← θ - η (Aθ - b) + η^(1/α) Σ S

    Parameters
    ----------
    alpha : float
        The tail index of the noise, in (0, 2].
    noise : float or array_like
        The d×d matrix Σ, or a number that multiplies the identity.
    eta : float, optional
        The step size of the Euler scheme. None chooses the SDE.
    horizon : float
        A time for the SDE, a number of steps for the Euler scheme. Infinity chooses the
        stationary law.

    Examples
    --------
    >>> sgd = HeavyTailedSGD(alpha=1.5, noise=0.1, eta=0.1, horizon=3000)
    >>> law = sgd.law([[1, 0], [1, 1], [0, 2]], y=[1, 3, 4])
    >>> law.centre.round(6)
    array([1., 2.])
    """

    alpha: float
    noise: float | ArrayLike = 1.0
    eta: float | None = None
    horizon: float = math.inf

    def __post_init__(self) -> None:
        checked: dict[str, object] = {"alpha": _checks.tail_index("alpha", self.alpha)}
        noise = _checks.array("noise", self.noise).copy()
        noise.flags.writeable = False
        if noise.ndim and not (noise.ndim == 2 and noise.shape[0] == noise.shape[1] > 0):
            _checks.refuse("the shape of noise", noise.shape, "(d, d), unless it is one number")
        checked["noise"] = noise if noise.ndim else _checks.non_negative("noise", self.noise)
        _checks.moderate("noise", noise, SCALE_ORDERS)
        if self.eta is not None:
            checked["eta"] = eta = _checks.positive("eta", self.eta)
            _checks.moderate("eta", eta, TIME_ORDERS)
        if self.horizon != math.inf:
            check = _checks.non_negative if self.eta is None else _checks.count
            checked["horizon"] = horizon = check("horizon, unless it is math.inf,", self.horizon)
            _checks.moderate("horizon", float(horizon), TIME_ORDERS)
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def law(self, X: ArrayLike, y: ArrayLike | None = None, start: ArrayLike | None = None) -> Law:
        """Return the exact law of the iterate at the horizon.

        Parameters
        ----------
        X : array_like
            The training rows, of shape (n, d). A flat array is one column.
        y : array_like, optional
            The n labels. They default to zero, as in the paper.
        start : array_like, optional
            The first iterate, which defaults to zero.

        Raises
        ------
        ValueError
            If the horizon is infinite and no stationary law exists, because A is singular or
            ηL ≥ 2, with L the largest eigenvalue of A.
        """
        columns = _checks.column_names(X)
        X, y, start = self._checked(X, y, start)
        return decomposed_law(self, self._spectrum(X, y), start, columns)

    def simulate(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        start: ArrayLike | None = None,
        *,
        size: int,
        rng: Seed = None,
        step: float | None = None,
    ) -> Array:
        """Run ``size`` independent chains one step at a time, and return their last iterates.

        This is the slow reference for :meth:`Law.sample`. It runs the finite Euler scheme that
        ``discretised(X, step=step)`` returns, so for the SDE it has a bias, which is the difference
        between the two exact laws. Calls that share such a scheme and a seed share their noise.

        Raises
        ------
        ValueError
            If ``step`` is 2/L or more, if a chain overflows, or beyond the limits: 10⁷ steps,
            5·10⁸ for ``size`` × d, and 10¹¹ for ``size`` × d × steps.
        """
        X, y, start = self._checked(X, y, start)
        size = _checks.count("size", size)
        require_room("size × the number of columns", size, len(start))
        scheme, remedy = self.discretised(X, step=step), "Use law(X).sample, which takes no steps"
        kicks = size * len(start) * int(scheme.horizon)
        _checks.at_most("size × the number of columns × the steps", kicks, _MOST_KICKS, remedy)
        chains = iterates(scheme, X, y, np.tile(start, (size, 1)), _checks.generator(rng))
        with np.errstate(over="ignore", invalid="ignore"):
            last = deque(chains, maxlen=1)[0]
        if not np.isfinite(last).all():
            raise ValueError(f"At alpha = {self.alpha:g} a chain overflowed, past 1e308. {remedy}")
        return last

    def discretised(self, X: ArrayLike, *, step: float | None = None) -> "HeavyTailedSGD":
        """Return the Euler scheme, with finitely many steps, that stands in for this algorithm.

        The SDE takes steps of at most ``step``. The default is 0.01/L, at which the bias in G is
        of the order of 1%. An infinite horizon ends once the start has decayed to one part in a
        million.
        """
        X, y, _ = self._checked(X, None, None)
        values = self._spectrum(X, y).values
        eta, steps = self.eta, self.horizon
        if eta is not None and step is not None:
            _checks.refuse("step", step, "None when eta is set, since eta is the step")
        if eta is None:
            default = _DEFAULT_STEP / (float(values[-1]) or 1.0)
            eta = default if step is None else _checks.positive("step", step)
            _checks.moderate("step", eta, TIME_ORDERS)
            if eta * values[-1] >= 2:
                limit = f"below 2/L = {2 / values[-1]:.6g}, L being A's largest eigenvalue"
                _checks.refuse("step", step, f"{limit}, or the simulation diverges")
            if 0 < self.horizon < math.inf:
                steps = math.ceil(self.horizon / eta * (1 - 1e-12))
                eta = self.horizon / steps
        slowest = float(Decay(values, eta, steps).rates.min())
        if math.isinf(steps):
            steps = math.ceil(-math.log(_FORGOTTEN) / (min(self.alpha, 1) * slowest))
        if steps > _MOST_STEPS:
            raise ValueError(
                f"Simulating would take {steps:.2g} steps, and the limit is {_MOST_STEPS:.0e}. "
                "Use law(X).sample, which takes none, or a shorter horizon, or a larger step"
            )
        return replace(self, eta=eta, horizon=steps)

    def _checked(
        self, X: ArrayLike, y: ArrayLike | None, start: ArrayLike | None
    ) -> tuple[Array, Array, Array]:
        _checks.same_order("start", start, _checks.column_names(X))
        X = _checks.matrix("X", X)
        n, d = X.shape
        require_algorithm(self, d)
        return X, _checks.vector("y", y, n), _checks.vector("start", start, d)

    def _spectrum(self, X: Array, y: Array) -> Spectrum:
        spectrum = Spectrum.of(X, y)
        if math.isinf(self.horizon) and spectrum.values[0] == 0:
            raise ValueError(
                f"There is no stationary law, because {why_singular(X)}, or set a finite horizon"
            )
        return spectrum


def noise_of(sgd: HeavyTailedSGD) -> Noise:
    """Return Σ, as a float whenever it is a multiple of the identity."""
    noise = np.atleast_2d(np.asarray(sgd.noise, dtype=float))
    first = float(noise[0, 0])
    return abs(first) if np.array_equal(noise, first * np.eye(len(noise))) else noise


def dynamics_of(sgd: HeavyTailedSGD, values: Array) -> Decay:
    """Return the algorithm's dynamics along directions with these eigenvalues."""
    return Decay(values, sgd.eta, sgd.horizon)


def decomposed_law(
    sgd: HeavyTailedSGD, spectrum: Spectrum, start: Array, columns: list[str] | None = None
) -> Law:
    """Return the law for a problem that is already decomposed, with no check of the arguments."""
    dynamics = dynamics_of(sgd, spectrum.values)
    return Law(sgd.alpha, noise_of(sgd), spectrum, dynamics, start, columns)


def require_algorithm(sgd: object, d: int | None = None) -> None:
    """Raise unless the argument ``sgd`` is an algorithm, and one whose noise fits d columns."""
    if not isinstance(sgd, HeavyTailedSGD):
        _checks.refuse("sgd", sgd, "a HeavyTailedSGD, such as HeavyTailedSGD(alpha=1.5)")
    if d is not None and np.shape(sgd.noise) not in {(), (d, d)}:
        _checks.refuse("the shape of noise", np.shape(sgd.noise), f"({d}, {d}) to match X")


def iterates(
    scheme: HeavyTailedSGD, X: Array, y: Array, theta: Array, rng: np.random.Generator
) -> Iterator[Array]:
    """Yield the chains in the rows of ``theta``, at the start and after each Euler step."""
    assert scheme.eta is not None
    eta, alpha, (size, d) = scheme.eta, scheme.alpha, theta.shape
    A, b = X.T @ X / len(X), X.T @ y / len(X)
    kick = np.float64(eta) ** (1 / alpha) * np.transpose(noise_of(scheme))
    yield theta
    for _ in range(int(scheme.horizon)):
        noise = sample_stable(alpha, size, dim=d, rng=rng)
        theta = theta - eta * (theta @ A - b) + np.dot(noise, kick)
        yield theta
