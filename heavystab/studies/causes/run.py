"""Twin classifiers of odd and even digits, trained many at once by noisy gradient descent.

A model is one row of weights, in the order of PyTorch's parameters. A width of 0 is logistic
regression, and any other is a hidden layer of tanh units. Data are features and labels of ±1.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import ClassVar, Literal

import numpy as np
from scipy import optimize, special

from heavystab.runs.store import Result, seed_for
from heavystab.runs.sweep import Workplace
from heavystab.theory.sgd import HeavyTailedSGD
from heavystab.theory.stable import sample_stable

Rows = tuple[np.ndarray, np.ndarray]
TEST_ROWS = 1000


def split(digits: Rows, n: int, seed: int) -> tuple[Rows, Rows, Rows]:
    """Draw n training rows, their neighbour with the first label flipped, and the test rows."""
    X, y = digits
    order = np.random.default_rng(seed).permutation(len(y))
    train = order[:n]
    test = order[-TEST_ROWS:]
    flipped = y[train].copy()
    flipped[0] *= -1
    return (X[train], y[train]), (X[train], flipped), (X[test], y[test])


def _forward(weights: np.ndarray, X: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the scores, as (models, rows), and any hidden units, as (models, width, rows)."""
    n, d = X.shape
    width = weights.shape[1] // (d + 1)
    if width == 0:
        return weights @ X.T, None
    first_layer = weights[:, :-width].reshape(-1, d)
    last_layer = weights[:, None, -width:]
    hidden = (first_layer @ X.T).reshape(-1, width, n)
    np.tanh(hidden, out=hidden)
    return (last_layer @ hidden)[:, 0], hidden


def wrong(weights: np.ndarray, rows: Rows) -> np.ndarray:
    """Return the bounded loss, the probability given to the wrong label, as (models, rows)."""
    X, y = rows
    scores, _ = _forward(weights, X)
    return special.expit(-y * scores.astype(float))


def _gradient(weights: np.ndarray, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return each model's gradient of the mean logistic loss."""
    scores, hidden = _forward(weights, X)
    errors = (np.tanh(scores / 2) - y) / (2 * len(X))
    if hidden is None:
        return errors @ X
    models, width, n = hidden.shape
    last_layer = (hidden @ errors[:, :, None])[:, :, 0]

    # The slope of tanh is 1 - tanh². It overwrites the hidden units, which are the largest array.
    slopes = np.square(hidden, out=hidden)
    np.subtract(1, slopes, out=slopes)
    slopes *= errors[:, None]
    first_layer = (slopes.reshape(-1, n) @ X).reshape(models, width, -1)
    first_layer *= weights[:, -width:, None]
    return np.hstack([first_layer.reshape(models, -1), last_layer])


def held_out_change(changes: np.ndarray) -> float:
    """Let each half of the twins pick the column of greatest change for the other to measure."""
    even = changes[0::2].mean(axis=0)
    odd = changes[1::2].mean(axis=0)
    measured = []
    for picking, measuring in [(even, odd), (odd, even)]:
        column = np.abs(picking).argmax()
        measured.append(np.sign(picking[column]) * measuring[column])
    return float(np.mean(measured))


@dataclass(frozen=True)
class CauseRun:
    """``repeats`` pairs of twins, on training set number ``seed`` of the digits ``data``.

    ``match`` says which average of the repeats' training losses is made equal to the Gaussian's.
    """

    kind: ClassVar[str] = "cause"
    data: str
    width: int
    alpha: float
    scale: float
    seed: int
    repeats: int
    n: int
    steps: int
    lr: float
    ridge: float
    revision: int = 1
    match: Literal["mean", "median"] = "mean"

    def draws(self, alpha: float, purpose: str, d: int) -> tuple[np.ndarray, np.ndarray]:
        """Return starts like ``nn.Linear``'s, and kicks. Every α uses the same random numbers."""
        rng = np.random.default_rng(seed_for(purpose, self.seed))
        first_layer = np.full(d * max(self.width, 1), d)
        last_layer = np.full(self.width, self.width)
        fan_in = np.concatenate([first_layer, last_layer])
        start = rng.uniform(-1, 1, (self.repeats, len(fan_in))) / np.sqrt(fan_in)
        kicks = sample_stable(alpha, (self.steps, self.repeats), len(fan_in), rng=rng)
        with np.errstate(over="ignore"):  # fit reports any overflow
            return start.astype(np.float32), kicks.astype(np.float32) * self.lr ** (1 / alpha)

    def fit(self, rows: Rows, start: np.ndarray, kicks: np.ndarray, scale: float) -> np.ndarray:
        """Return the trained models. Each step has weight decay, the full gradient and a kick."""
        weights = start
        decay = 1 - self.lr * self.ridge
        with np.errstate(over="ignore", invalid="ignore"):
            for kick in kicks:
                weights = decay * weights + (scale * kick - self.lr * _gradient(weights, *rows))
        if not np.abs(weights).max() < 1e30:  # a little further, and the scores overflow
            raise ValueError(f"Training overflowed at α = {self.alpha:g}: raise alphas")
        return weights

    def calibrated(self, train: Rows) -> float:
        """Return the scale that gives the Gaussian's training loss, on seeds kept for this."""

        def training_loss(weights: np.ndarray) -> float:
            losses = wrong(weights, train)
            if self.match == "median":
                return float(np.median(losses.mean(axis=1)))
            return float(losses.mean())

        d = train[0].shape[1]
        start, kicks = self.draws(2, "calibrate", d)
        target = training_loss(self.fit(train, start, kicks, self.scale))
        _, kicks = self.draws(self.alpha, "calibrate", d)

        @cache
        def excess(log_factor: float) -> float:
            weights = self.fit(train, start, kicks, self.scale * math.exp(log_factor))
            return training_loss(weights) - target

        # Search smaller scales if the loss is too high, and larger ones if it is too low.
        end = math.copysign(math.log(50), -excess(0.0))
        if excess(end) * excess(0.0) > 0:
            raise ValueError(
                f"At α = {self.alpha:g}, no scale within a factor of 50 gives the Gaussian's "
                "training loss. Raise alphas or repeats, or choose a scale that moves the loss more"
            )
        return self.scale * math.exp(optimize.brentq(excess, 0.0, end, xtol=0.02))

    def quadratic(self, train: Rows, rows: Rows, scale: float) -> np.ndarray:
        """Return each row's exact expected loss, for logistic regression made quadratic."""
        X = train[0].astype(float)
        d = X.shape[1]
        (centre,) = self.fit(train, np.zeros((1, d)), np.zeros(self.steps), 0)
        p = special.expit(X @ centre)
        hessian = X.T * (p * (1 - p)) @ X / len(X) + self.ridge * np.eye(d)
        sgd = HeavyTailedSGD(self.alpha, scale, self.lr, self.steps)
        features, labels = rows
        G = sgd.law(np.linalg.cholesky(d * hessian).T).exponent(features)
        margins = labels * (features @ centre)

        # sigmoid(z) - 1/2 is the integral of sin(tz)/sinh(πt) over t > 0, taken here in log t.
        t = np.geomspace(math.exp(-18), math.exp(2), 500)
        quadrature = math.log(t[1] / t[0]) * t / np.sinh(np.pi * t)
        mean_sines = np.sin(np.outer(margins, t)) * np.exp(-np.outer(G, t**self.alpha))
        return 0.5 - mean_sines @ quadrature

    def execute(self, place: Workplace) -> Result:
        """Return the measurements, under the name of what was held equal to the Gaussian's."""
        train, neighbour, test = split(place.shared, self.n, self.seed)
        X = np.vstack([train[0], test[0]])
        y = np.concatenate([train[1], test[1]])
        rows = (X, y)
        try:
            matched_scale = self.scale if self.alpha == 2 else self.calibrated(train)
        except ValueError:
            if self.match == "mean":
                raise
            return {"median": {}}  # a control that cannot be matched does not stop the study
        start, kicks = self.draws(self.alpha, "measure", X.shape[1])

        def measured(scale: float) -> dict[str, float]:
            losses = wrong(self.fit(train, start, kicks, scale), rows)
            twin_losses = wrong(self.fit(neighbour, start, kicks, scale), rows)
            columns = {
                "scale": scale,
                **self._summary(losses, twin_losses),
                "stability_held_out": held_out_change(losses - twin_losses),
                "train_median": float(np.median(losses[:, : self.n].mean(axis=1))),
            }
            if self.width == 0:
                exact = self.quadratic(train, rows, scale)
                twin_exact = self.quadratic(neighbour, rows, scale)
                for name, value in self._summary(exact[None], twin_exact[None]).items():
                    columns[f"law_{name}"] = value
            return columns

        if self.match == "median":
            return {"median": measured(matched_scale)}
        at_equal_scale = measured(self.scale)
        if matched_scale == self.scale:
            return {"scale": at_equal_scale, "loss": at_equal_scale}
        return {"scale": at_equal_scale, "loss": measured(matched_scale)}

    def _summary(self, losses: np.ndarray, twin_losses: np.ndarray) -> dict[str, float]:
        """Summarise losses of shape (models, rows), whose first n rows are the training set."""
        train_loss = float(losses[:, : self.n].mean())
        test_loss = float(losses[:, self.n :].mean())
        mean_change = (losses - twin_losses).mean(axis=0)
        return {
            "train_loss": train_loss,
            "gap": test_loss - train_loss,
            "stability": float(np.abs(mean_change).max()),
        }
