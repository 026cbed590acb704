"""Tests of what an interval assumes: that the samples are continuous, independent and symmetric.

Each takes samples in rows, and looks at a few of their coordinates.
"""

import math

import numpy as np
import scipy  # which loads scipy.stats on first use

from heavystab._checks import Array
from heavystab.tails.regression import varying_columns

_FALSE_ALARMS = 0.005  # of each test, however many comparisons it makes
_MOST_COORDINATES = 8
_MOST_LAGS = 32
_MOST_ROWS = 10**5


def _coordinates(rows: np.ndarray) -> Array:
    """Return a few coordinates that vary, centred on their medians, one in each row."""
    rows = rows[:_MOST_ROWS]
    varying = varying_columns(rows)
    stride = max(math.ceil(len(varying) / _MOST_COORDINATES), 1)
    chosen = rows[:, varying[::stride]].T.astype(float)
    return chosen - np.median(chosen, axis=1, keepdims=True)


def _significant(scores: Array) -> bool:
    limit = -scipy.special.ndtri(_FALSE_ALARMS / 2 / max(scores.size, 1))
    return bool(np.any(np.abs(scores) > limit))


def is_discrete(rows: np.ndarray) -> bool:
    """Say whether values are often tied, apart from the commonest, which may merely be dead.

    The limit is one pair in 300. That passes bfloat16, and catches any type of eight bits.
    """
    tied = []
    for values in _coordinates(rows):
        _, counts = np.unique(values, return_counts=True)
        counts = np.sort(counts)[:-1].astype(float)
        tied.append(counts @ (counts - 1) > 10 + counts.sum() ** 2 / 300)
    return 2 * sum(tied) > len(tied)


def is_dependent(rows: np.ndarray) -> bool:
    """Say whether the ranks of the values, or of the rows' sizes, are correlated at a short lag."""
    values = _coordinates(rows)
    sizes = np.abs(values).sum(axis=0)
    n = len(sizes)
    ranks = scipy.stats.rankdata([*values, sizes], axis=1) - (n + 1) / 2
    lags = range(1, min(_MOST_LAGS, n // 10) + 1)
    products = np.array([np.vecdot(ranks[:, lag:], ranks[:, :-lag]) for lag in lags])
    return _significant(np.sqrt(n) * products / np.maximum(np.vecdot(ranks, ranks), 1))


def is_skewed(rows: np.ndarray, alpha: float) -> bool:
    """Say whether the phase of ψ(t) fails to be a multiple of t, as it is under symmetry."""
    t = np.array([[0.15], [0.7]]) ** (1 / max(alpha, 0.3))
    scores = []
    for values in _coordinates(rows):
        scale = np.median(np.abs(values[values != 0]))
        waves = np.exp(1j * t * (values / scale))
        psi = waves.mean(axis=1, keepdims=True)
        low, high = (np.angle(psi) + (waves / psi).imag) / t  # each sample's share in phase / t
        scores.append(np.sqrt(len(values)) * np.mean(high - low) / (np.std(high - low) + 1e-6))
    return _significant(np.array(scores))
