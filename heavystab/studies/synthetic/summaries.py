"""Summaries of heavy-tailed repeats, each with a 95% interval."""

import math

import numpy as np
from scipy import stats

from heavystab._checks import Array

QUANTILES = {"median": 0.5, "q25": 0.25, "q75": 0.75}
_RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 100


def quantile(values: Array, level: float) -> tuple[float, float, float]:
    """Return a sample quantile, and order statistics that bracket the true one for any law.

    An end of the interval is infinite if there are too few values to place it.
    """
    low, high = stats.quantile_test(values, p=level).confidence_interval(0.95)
    low = -math.inf if math.isnan(low) else float(low)
    high = math.inf if math.isnan(high) else float(high)
    return float(np.quantile(values, level)), low, high


def _mean_without_top_tenth(values: Array, keys: Array) -> Array:
    """Average, along the last axis, the values whose keys are at most their 90% quantile."""
    kept = math.floor(0.9 * (values.shape[-1] - 1) + 1e-9) + 1
    indices = np.argpartition(keys, kept - 1, axis=-1)[..., :kept]
    return np.take_along_axis(values, indices, axis=-1).mean(axis=-1)


def trimmed_mean(values: Array, by: Array | None = None) -> tuple[float, float, float]:
    """Return a mean without the runs in the top tenth of ``by``, and a bootstrap interval.

    ``by`` defaults to the values. The interval is sound only if what is left has light tails.
    """
    keys = values if by is None else by
    n = len(values)
    rng = np.random.default_rng(0)
    resampled_means = []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        runs = rng.integers(n, size=(_RESAMPLES_AT_ONCE, n))
        resampled_means.append(_mean_without_top_tenth(values[runs], keys[runs]))
    low, high = np.quantile(resampled_means, [0.025, 0.975])
    return float(_mean_without_top_tenth(values, keys)), float(low), float(high)


def summarise(
    for_quantiles: Array, for_mean: Array, losses: Array | None = None
) -> dict[str, float]:
    """Return every summary of the signed gaps and of their sizes. One NaN makes them all NaN.

    ``losses`` are the population losses of the runs in ``for_mean``. Unless all are known, there
    is no ``loss_trimmed_mean``.
    """
    estimates = {}
    for name, level in QUANTILES.items():
        estimates[name] = quantile(for_quantiles, level)
    estimates["trimmed_mean"] = trimmed_mean(for_mean)
    for name, level in QUANTILES.items():
        estimates[f"abs_{name}"] = quantile(np.abs(for_quantiles), level)
    estimates["abs_trimmed_mean"] = trimmed_mean(np.abs(for_mean))
    if losses is not None and np.isfinite(losses).all():
        estimates["loss_trimmed_mean"] = trimmed_mean(for_mean, by=losses)
    else:
        estimates["loss_trimmed_mean"] = (math.nan, math.nan, math.nan)

    columns = {}
    for name, (value, low, high) in estimates.items():
        columns[name] = value
        columns[f"{name}_low"] = low
        columns[f"{name}_high"] = high
    if np.isfinite(for_quantiles).all() and np.isfinite(for_mean).all():
        return columns
    return dict.fromkeys(columns, math.nan)
