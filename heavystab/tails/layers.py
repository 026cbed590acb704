"""Tail indices of a network's layers, as in Appendix I.5."""

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from heavystab import _checks
from heavystab._checks import Seed
from heavystab.readers.models import read_model
from heavystab.tails import samples
from heavystab.tails.index import FEWEST_SAMPLES, dead_rows, estimates, require_level
from heavystab.tails.regression import Fit, fitted_columns, varying_columns

if TYPE_CHECKING:
    import pandas as pd

AXES = ("auto", "rows", "columns")
_CLEARLY_HEAVIER = 0.1


def layer_tails(
    model: Any, *, axis: str = "auto", level: float = 0.95, rng: Seed = 0
) -> "pd.DataFrame":
    """Estimate the tail index of each layer of a model, by two methods of :func:`tail_index`.

    In a live module, a layer is the weight that a linear, convolutional, embedding, attention or
    recurrent module applies. In a file, it is a float tensor with a weight's name and shape.
    Anything else is skipped and named. A file is read a layer at a time, and no code in it is run.

    Parameters
    ----------
    model : torch.nn.Module, mapping or path
        A module, a state dict of tensors or arrays, a file from ``torch.save``, a safetensors
        or ``.npz`` file, or a Hugging Face folder, sharded or not.
    axis : {"auto", "rows", "columns"}
        What one sample of a stored matrix is. ``auto`` follows the paper: the weights into one
        unit, but in the output layer those out of one. It warns if it cannot identify an output
        layer. A convolution's samples are its kernels.
    level : float
        The coverage of the intervals.
    rng : int or numpy.random.Generator
        Shuffles the samples for the paper's method.

    Returns
    -------
    pandas.DataFrame
        A row for each ``layer``, with its ``shape``, the ``axis`` read, the ``samples`` used and
        the ``dead_rows`` left out. ``alpha``, ``low`` and ``high`` are by the method ``cf``, and
        ``mohammadi``, ``mohammadi_low`` and ``mohammadi_high`` by the paper's. ``warnings`` is
        text, and ``stable`` says whether the test of fit passes. ``departure`` is how far the
        local α drifts from the tails to the bulk, which is 0 for a stable law.
        ``alpha_normalised`` is α once every sample has length 1, and ``longest`` is the greatest
        length over the median. ``verdict`` is "not stable" if ``stable`` is false. Otherwise it is
        "inconclusive", because a test cannot confirm a law. ``attrs["skipped"]`` maps every other
        tensor, and every checkpoint in a folder that was not read, to the reason. Tied weights
        count once. ``attrs["output_layers"]`` names the output layers.

    Examples
    --------
    >>> from heavystab import sample_stable
    >>> layers = layer_tails({"fc.weight": sample_stable(1.5, 4000, dim=8, rng=0)})
    >>> layers[["layer", "axis", "alpha", "verdict"]].round(1)
           layer  axis  alpha       verdict
    0  fc.weight  rows    1.5  inconclusive
    """
    import pandas as pd

    if axis not in AXES:
        _checks.refuse("axis", axis, f"one of {', '.join(AXES)}")
    level = require_level(level)
    generator = _checks.generator(rng)
    found = read_model(model)
    outputs = samples.output_layers(found)
    skipped = dict(found.skipped)
    measured = {}
    for name, values in samples.read_layers(found, outputs, skipped):
        layer = found.layers[name]
        if axis == "auto":
            transposed = name in outputs
        else:
            transposed = (axis == "columns") != layer.inputs_first
        stored_axis = "rows" if transposed == layer.inputs_first else "columns"
        if math.prod(values.shape[2:]) > 1:
            stored_axis = "kernels"
        try:
            columns = _layer(samples.as_samples(values, transposed), stored_axis, level, generator)
            shape = "×".join(map(str, layer.weight.shape))
            measured[name] = {"layer": name, "shape": shape, **columns}
        except ValueError as reason:
            skipped[name] = str(reason)
        del values
    if not measured:
        raise samples.nothing_to_measure(skipped)
    if axis == "auto" and not outputs and len(found.layers) > 1:
        warnings.warn(samples.NO_OUTPUT_LAYER, stacklevel=2)
    table = pd.DataFrame([measured[name] for name in samples.in_order(found) if name in measured])
    table.attrs = {"skipped": skipped, "output_layers": outputs}
    return table


def _layer(rows: np.ndarray, axis: str, level: float, rng: np.random.Generator) -> dict[str, Any]:
    """Return a layer's columns. ``axis`` says what its samples are, as the file stores them."""
    if not samples.is_finite(rows):
        raise ValueError("holds NaN or infinite values")
    if len(rows) < FEWEST_SAMPLES:
        raise ValueError(f"only {len(rows)} {axis}, and {FEWEST_SAMPLES} are needed")
    cf, paper = estimates(rows, ("cf", "mohammadi"), level, rng)
    notes = list(dict.fromkeys(cf.warnings + paper.warnings))
    other = None if axis == "kernels" else _other_axis(rows.T)
    if other and other[1] < cf.low - _CLEARLY_HEAVIER:
        across = "columns" if axis == "rows" else "rows"
        notes.append(f"the {across} have heavier tails (α = {other[0]:.2f}): try axis={across}")

    alive = ~dead_rows(rows) if cf.samples < len(rows) else slice(None)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=float))[alive]
    part = rows[:, fitted_columns(rows)][alive]
    fit = Fit.of(part)
    directions = part / np.where(lengths > 0, lengths, 1).astype(part.dtype)[:, None]
    normalised = Fit.of(directions).alpha if varying_columns(directions).size else math.nan
    return {
        "axis": axis,
        "samples": cf.samples,
        "dead_rows": len(rows) - cf.samples,
        "alpha": cf.alpha,
        "low": cf.low,
        "high": cf.high,
        "mohammadi": paper.alpha,
        "mohammadi_low": paper.low,
        "mohammadi_high": paper.high,
        "warnings": "; ".join(notes),
        "stable": cf.stable,
        "departure": fit.drift,
        "alpha_normalised": normalised,
        "longest": lengths.max() / np.median(lengths[lengths > 0]),
        "verdict": "inconclusive" if cf.stable else "not stable",
    }


def _other_axis(rows: np.ndarray) -> tuple[float, float] | None:
    """Return the index along the axis that was not read, with its upper limit, if it has one."""
    stride = math.ceil(rows.shape[1] / 128)
    rows = rows[:, ::stride]
    rows = rows[~dead_rows(rows)]
    if len(rows) < FEWEST_SAMPLES or not varying_columns(rows).size:
        return None
    fit = Fit.of(rows)
    return fit.alpha, fit.interval(2)[1]
