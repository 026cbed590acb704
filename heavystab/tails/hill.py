"""Hill's estimator of the exponent of a power-law tail."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_ROUNDING = 1e-4  # as a share of the least of the sizes that are used
_FEWEST_TIED = 3


def from_sizes(sizes: ArrayLike, k: int) -> float:
    """Return 1 over the mean of log(size / threshold), for the k sizes above the threshold.

    Examples
    --------
    >>> round(from_sizes([1, 2, 4, 8, 16], k=2), 6)
    0.961797
    """
    top = np.sort(np.asarray(sizes, dtype=float))[-k - 1 :]
    if not 0 < top[0] < top[-1]:
        raise ValueError(
            f"The {k + 1} largest samples are tied, or some are zero, so Hill's estimator has no "
            'tail to measure: pass values that vary more, or use method="cf"'
        )
    return float(1 / np.log(top[1:] / top[0]).mean())


def interval(rows: np.ndarray, level: float) -> tuple[float, float, float]:
    """Estimate α from the √n rows furthest from the median. The interval is exact for Pareto."""
    k = math.isqrt(len(rows))
    centred, _ = _centred(rows)
    sizes = np.linalg.norm(centred, axis=1)
    alpha = from_sizes(sizes, k)
    low, high = alpha * special.gammaincinv(k, [(1 - level) / 2, (1 + level) / 2]) / k
    return alpha, float(low), float(high)


def _centred(rows: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the rows less their median, in a unit that keeps their norms finite, and that unit."""
    centred = rows - np.median(rows, axis=0).astype(float)
    unit = np.abs(centred).max()
    return centred / unit, unit


def require_unclipped(rows: np.ndarray) -> None:
    """Refuse samples if several of the largest share the greatest norm, or an extreme entry."""
    centred, unit = _centred(rows)
    sizes = np.linalg.norm(centred, axis=1)
    largest = np.argsort(sizes)[-math.isqrt(len(rows)) :]
    peak = largest, np.abs(centred[largest]).argmax(axis=1)  # each one's most extreme entry
    peaks = rows[peak].astype(float) / unit
    is_above = centred[peak] > 0
    norms = np.linalg.norm(rows[largest].astype(float) / unit, axis=1)
    rounding = _ROUNDING * sizes[largest[0]]
    for values in (norms, peaks[is_above], -peaks[~is_above]):
        tied = np.sum(values >= values.max(initial=-math.inf) - rounding)
        if tied >= _FEWEST_TIED:
            raise ValueError(
                f"{tied} of the largest samples are tied, as after clipping, so Hill's estimator "
                "has no tail to measure: pass the values as they were before any clipping or "
                'rounding, or use method="cf"'
            )
