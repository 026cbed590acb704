"""How the estimators behave on samples whose truth is known, and on look-alikes of real ones."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from heavystab.tails import mohammadi
from heavystab.tails.index import estimates
from heavystab.theory.stable import log_mixing, sample_stable

_TWINS = 99  # how many stable matrices to compare a layer with


def calibration(
    alpha: float, n: int, methods: Sequence[str], repeats: int, rng: np.random.Generator
) -> list[dict[str, Any]]:
    """Return each method's bias, error, coverage and false alarms, on scalar stable samples."""
    draws = (sample_stable(alpha, (n, 1), rng=rng) for _ in range(repeats))
    trials = [estimates(rows, tuple(methods), 0.95, rng) for rows in draws]
    table = []
    for method, fits in zip(methods, zip(*trials, strict=True), strict=True):
        errors = np.array([each.alpha - alpha for each in fits])
        table.append(
            {
                "alpha": alpha,
                "method": method,
                "bias": errors.mean(),
                "rmse": np.sqrt(np.mean(errors**2)),
                "coverage": np.mean([each.low <= alpha <= each.high for each in fits]),
                "alarms": np.mean([not each.stable for each in fits]),
            }
        )
    return table


def _stable_largest(rows: np.ndarray, alpha: float, rng: np.random.Generator) -> float:
    """Return the longest row over the median one, in a typical stable matrix of this shape."""
    n, d = rows.shape
    mixing = np.exp(log_mixing(alpha, (_TWINS, n), rng))
    norms = np.sqrt(mixing * rng.chisquare(d, (_TWINS, n)))
    return float(np.median(norms.max(axis=1) / np.median(norms, axis=1)))


def scale_controls(rows: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    """Take the paper's estimate apart: what do the rows' lengths add, and what their directions?

    ``largest`` is the longest row over the median one. ``stable_largest`` is the median such ratio
    among 99 rotationally symmetric stable matrices with the estimated α.
    """
    centred = rows - np.median(rows, axis=0)
    norms = np.linalg.norm(centred, axis=1, keepdims=True)
    gaussian = rng.standard_normal(rows.shape)
    gaussian /= np.linalg.norm(gaussian, axis=1, keepdims=True)
    alpha = mohammadi.estimate(rows, rng)
    return {
        "as_trained": alpha,
        "lengths_only": mohammadi.estimate(norms * gaussian, rng),
        "random_signs": mohammadi.estimate(centred * rng.choice([-1, 1], norms.shape), rng),
        "unit_lengths": mohammadi.estimate(centred / norms, rng),
        "largest": float(norms.max() / np.median(norms)),
        "stable_largest": _stable_largest(rows, alpha, rng),
        "passes_test": estimates(rows, ("cf",), 0.95, rng)[0].stable,
    }
