"""One tail index for a whole network, as Figure 2 plots it: the mean over its layers."""

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import special

from heavystab import _checks
from heavystab._checks import Seed
from heavystab.readers.models import read_model
from heavystab.tails import mohammadi, samples
from heavystab.tails.index import FEWEST_SAMPLES, dead_rows, estimates
from heavystab.tails.samples import layer_samples

Samples = tuple[Any, np.ndarray]  # a name or a number, and the samples in rows

_FEWEST_FOR_BLOCKS = 4


def network_tail_index(model: Any, *, rng: Seed = 0) -> float:
    """Return the paper's α̂ for a network: the mean over its layers, as Figure 2 plots it.

    This is the column ``alpha_hat`` of :func:`run_networks`. It gives no interval and tests no
    fit, so it is quick enough to call during training. :func:`layer_tails` does both.

    Biases and normalisation layers do not count, nor do rows that pruning has set to zero, and tied
    weights count once. A layer that holds a NaN, or that cannot be read, is an error. A warning
    names any other matrix that is left out, and says if no output layer could be identified.

    Parameters
    ----------
    model : torch.nn.Module, mapping or path
        A module, a state dict or a checkpoint, as for :func:`layer_tails`. The paper measures
        the mean of the last 1,000 iterates.
    rng : int or numpy.random.Generator
        Shuffles each layer's samples.

    Examples
    --------
    >>> from heavystab import sample_stable
    >>> weights = {"fc.weight": sample_stable(1.5, 4000, dim=8, rng=0)}
    >>> round(network_tail_index(weights), 1)
    1.5
    """
    generator = _checks.generator(rng)
    found = read_model(model)
    if found.unreadable:
        name = found.unreadable[0]
        raise ValueError(f"α̂ needs every layer, but {name} {found.skipped[name]}")
    outputs = samples.output_layers(found)

    def each_layer() -> Iterator[Samples]:
        for name, values in samples.read_layers(found, outputs, skipped={}):
            if not samples.is_finite(values):
                raise ValueError(
                    f"α̂ needs every layer, but {name} holds NaN or infinite values: measure a "
                    "checkpoint from before the run diverged, or the other layers with layer_tails"
                )
            yield name, samples.as_samples(values, transposed=name in outputs)

    left_out = {name: found.skipped[name] for name in found.unknown}
    alpha_hat = _mean_index(each_layer(), generator, left_out)
    if math.isnan(alpha_hat):
        raise samples.nothing_to_measure(left_out | found.skipped)
    for name, reason in left_out.items():
        warnings.warn(f"α̂ leaves out {name}: {reason}", stacklevel=2)
    if not outputs and len(found.layers) > 1:
        warnings.warn(samples.NO_OUTPUT_LAYER, stacklevel=2)
    return alpha_hat


def _measurable(layers: Iterable[Samples], skipped: dict[Any, str]) -> Iterator[Samples]:
    """Yield each layer that counts, without its dead samples. The others go into ``skipped``."""
    for name, rows in layers:
        is_dead = dead_rows(rows)
        if is_dead.any():
            rows = rows[~is_dead]
        if len(rows) < _FEWEST_FOR_BLOCKS:
            skipped[name] = f"it has only {len(rows)} live samples"
        elif not (rows != rows[0]).any():
            skipped[name] = "its samples are all alike"
        else:
            yield name, rows


def _mean_index(
    layers: Iterable[Samples], rng: np.random.Generator, skipped: dict[Any, str]
) -> float:
    """Return the mean estimate over the layers that count, or NaN if none does."""
    indices = [mohammadi.estimate(rows, rng) for _, rows in _measurable(layers, skipped)]
    return float(np.mean(indices)) if indices else math.nan


def mean_index(weights: Sequence[np.ndarray], seed: int) -> float:
    """Return α̂ for one of our own networks. That is much quicker than :func:`network_tails`."""
    return _mean_index(enumerate(layer_samples(weights)), np.random.default_rng(seed), skipped={})


def network_tails(weights: Sequence[np.ndarray], seed: int) -> dict[str, float]:
    """Return the result columns that describe a network's tails.

    An interval's ends are the means of the layers' ends. That is safe however the layers depend on
    each other. The second estimate, and the test of fit, leave out layers of under 20 samples.
    """
    rng = np.random.default_rng(seed)
    z = float(special.ndtri(0.975))
    layers = dict(_measurable(enumerate(layer_samples(weights), start=1), skipped={}))
    paper = {k: mohammadi.interval(rows, z, rng) for k, rows in layers.items()}
    means = np.mean(list(paper.values()), axis=0).tolist()
    columns = dict(zip(("alpha_hat", "alpha_low", "alpha_high"), means, strict=True))
    large = [rows for rows in layers.values() if len(rows) >= FEWEST_SAMPLES]
    fits = [estimates(rows, ("cf",), 0.95, rng)[0] for rows in large]
    if fits:
        means = np.mean([(fit.alpha, fit.low, fit.high) for fit in fits], axis=0).tolist()
        columns |= zip(("alpha_cf", "alpha_cf_low", "alpha_cf_high"), means, strict=True)
        columns["layers_not_stable"] = sum(not fit.stable for fit in fits)
    return columns | {f"alpha_layer_{k}": alpha for k, (alpha, _, _) in paper.items()}
