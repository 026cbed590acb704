"""The tail index of minibatch gradient noise, layer by layer."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy import stats
from torch import Tensor

from heavystab import _checks
from heavystab.readers.models import widened
from heavystab.tails.index import FEWEST_SAMPLES, estimates, require_level

_COORDINATES = 512  # how many of each layer are kept, so that memory does not grow with its size
_MOST_TIES = 0.02  # a value that fills this share of the batches lowers α by about 0.01
_PROBED_BATCHES = 3  # these are differentiated twice, to find gradients that are only rounding
_PROBE = 1.3  # multiplies the loss in the extra pass. A power of 2 would not change the rounding.
_MOST_ROUNDING = 0.3  # a gradient that changes by more than this share is only rounding
_REENTRANT = "pass use_reentrant=False to torch.utils.checkpoint"


def gradient_tails(
    model: torch.nn.Module,
    loss: Callable[[Any, Any], Tensor],
    batches: Iterable[Any],
    *,
    level: float = 0.95,
) -> pd.DataFrame:
    """Estimate the tail index of each layer's gradient noise, at the model's present weights.

    One sample is a layer's gradient on one batch. Each coordinate is centred and scaled by itself
    before :func:`~heavystab.tail_index` reads them, so unequal scales do not pass for heavy tails.
    The model's gradients, buffers and mode are left as they were, but dropout and shuffling advance
    torch's generator. Give ``torch.utils.checkpoint`` the option ``use_reentrant=False``.

    Parameters
    ----------
    model : torch.nn.Module
        It runs in the mode that it is in, so in training mode dropout is part of the noise.
    loss : callable
        ``loss(model, batch)`` returns a tensor of one number. It is called twice on each of the
        first three batches, to find and skip any gradient that is only rounding.
    batches : iterable
        At least 20 batches of one size, drawn independently. Some hundreds are better. If most
        have one size, then any other, such as a short last batch, is left out.
    level : float
        The coverage of the intervals.

    Returns
    -------
    pandas.DataFrame
        A row for each trainable tensor: its name as ``layer``, its ``shape``, and the fields
        ``samples``, ``alpha``, ``low``, ``high``, ``stable`` and ``warnings`` of a
        :class:`~heavystab.TailIndex`. Up to 512 coordinates are picked at random. ``dead`` counts
        those left out because they have one value in over 2% of the batches, as an idle unit's do,
        and ``coordinates`` the others. ``attrs["skipped"]`` maps every other parameter to the
        reason, and ``attrs["left_out"]`` counts the batches of another size.

    Examples
    --------
    >>> from heavystab import sample_stable
    >>> batches = torch.tensor(sample_stable(1.5, 2000, dim=8, rng=0)).float()
    >>> tails = gradient_tails(torch.nn.Linear(8, 1), lambda model, x: model(x), batches)
    >>> tails[["layer", "alpha"]].round(1)
        layer  alpha
    0  weight    1.5
    """
    if not isinstance(model, torch.nn.Module):
        _checks.refuse("model", model, "a torch.nn.Module")
    level = require_level(level)
    rng = np.random.default_rng(0)
    layers = {name: each for name, each in model.named_parameters() if each.requires_grad}
    if not layers:
        raise ValueError("The model has no trainable parameter: call model.requires_grad_()")
    picks = {
        name: rng.choice(layer.numel(), min(layer.numel(), _COORDINATES), replace=False)
        for name, layer in layers.items()
    }
    noises, sizes, only_rounding = _collect(model, loss, batches, picks)
    kept, doubts = _of_one_size(sizes)
    if kept.sum() < FEWEST_SAMPLES:
        allowed = f"at least {FEWEST_SAMPLES} (make them smaller, or draw them with replacement)"
        _checks.refuse("the number of batches", int(kept.sum()), allowed)

    rows = []
    skipped = {}
    for name, parameter in model.named_parameters():
        if name not in layers:
            skipped[name] = "frozen"
            continue
        if name in only_rounding:
            skipped[name] = "its gradient is only rounding, as for a bias before batch norm"
            continue
        samples = np.array(noises.pop(name), dtype=float)[kept]
        try:
            columns = _layer_columns(samples, level, rng, doubts)
        except ValueError as reason:
            skipped[name] = str(reason)
            continue
        shape = "×".join(map(str, parameter.shape))
        rows.append({"layer": name, "shape": shape, **columns})
    if not rows:
        name = next(iter(layers))
        raise ValueError(f"No layer can be measured ({name}: {skipped[name]}). Use other batches")
    table = pd.DataFrame(rows)
    table.attrs["skipped"] = skipped
    table.attrs["left_out"] = int((~kept).sum())
    return table


def _collect(
    model: torch.nn.Module,
    loss: Callable[[Any, Any], Tensor],
    batches: Iterable[Any],
    picks: dict[str, np.ndarray],
) -> tuple[dict[str, list[np.ndarray]], list[int], set[str]]:
    """Return the picked gradients, the batches' sizes, and the layers whose gradient is rounding.

    When the loss is multiplied by a factor, so is a true gradient. A gradient that should have
    cancelled to zero is not, because its rounding errors come out differently.
    """
    layers = [model.get_parameter(name) for name in picks]

    def picked(batch: Any, factor: float) -> tuple[float, dict[str, np.ndarray]]:
        value, gradients = _gradients(model, loss, batch, layers, factor)
        coordinates = {}
        for name, gradient in zip(picks, gradients, strict=True):
            flat = gradient.to_dense().flatten()
            coordinates[name] = widened(flat[picks[name]].real)
        return value, coordinates

    noises: dict[str, list[np.ndarray]] = {name: [] for name in picks}
    sizes = []
    change = dict.fromkeys(picks, 0.0)
    magnitude = dict.fromkeys(picks, 0.0)
    cards = {layer.device.index for layer in layers if layer.is_cuda}
    for count, batch in enumerate(batches, 1):
        sizes.append(_size(batch))
        probed_value = None
        if count <= _PROBED_BATCHES:
            with torch.random.fork_rng(devices=cards):  # so that both passes have the same dropout
                probed_value, probed = picked(batch, _PROBE)
        value, gradients = picked(batch, 1.0)
        for name, gradient in gradients.items():
            if not np.isfinite(gradient).all():
                raise ValueError(
                    f"On batch {count} the gradient of {name} is NaN or infinite: "
                    "check that batch and the weights, or use a wider dtype"
                )
            noises[name].append(gradient)
            if probed_value == value:  # they differ if the loss has randomness of its own
                change[name] += np.abs(probed[name] / _PROBE - gradient).sum(dtype=float)
                magnitude[name] += np.abs(gradient).sum(dtype=float)
    only_rounding = {name for name in picks if change[name] > _MOST_ROUNDING * magnitude[name]}
    return noises, sizes, only_rounding


def _of_one_size(sizes: list[int]) -> tuple[np.ndarray, list[str]]:
    """Mark the batches of the usual size, and return any warning. If none is usual, mark all."""
    everything = np.ones(len(sizes), dtype=bool)
    if len(set(sizes)) <= 1:
        return everything, []
    usual, count = Counter(sizes).most_common(1)[0]
    if 2 * count < len(sizes):
        unequal = f"batches of {min(sizes)} to {max(sizes)} rows"
        return everything, [f"{unequal} can pass for heavy tails: give them one size"]
    note = f"left out {len(sizes) - count} of {len(sizes)} batches, whose size is not {usual}"
    return np.equal(sizes, usual), [note]


def _size(batch: Any) -> int:
    """Return the length of a batch's first array, or 0 if it has none."""
    if isinstance(batch, Mapping):
        batch = list(batch.values())
    if isinstance(batch, list | tuple):
        for part in batch:
            size = _size(part)
            if size:
                return size
        return 0
    return len(batch) if getattr(batch, "ndim", 0) else 0


def _gradients(
    model: torch.nn.Module,
    loss: Callable[[Any, Any], Tensor],
    batch: Any,
    layers: Sequence[Tensor],
    factor: float,
) -> tuple[float, tuple[Tensor, ...]]:
    """Return a batch's loss and the gradients of factor·loss, and undo what it did to the model."""
    modes = {module: module.training for module in model.modules()}
    buffers = []
    for module in model.modules():
        for name, buffer in module.named_buffers(recurse=False):
            buffers.append((module, name, buffer, buffer.detach().clone()))
    try:
        with torch.enable_grad():
            value = loss(model, batch)
            if not (torch.is_tensor(value) and value.numel() == 1 and value.requires_grad):
                allowed = "a tensor of one number, with its graph: take the mean, and no item()"
                _checks.refuse("the loss", value, f"{allowed} (with checkpoints, {_REENTRANT})")
            _refuse_reentrant_checkpoints(value)
            gradients = torch.autograd.grad(factor * value, layers, materialize_grads=True)
            return value.item(), gradients
    finally:
        for module, name, buffer, saved in buffers:
            buffer.data.copy_(saved)
            setattr(module, name, buffer)
        for module, training in modes.items():
            module.training = training


def _refuse_reentrant_checkpoints(value: Tensor) -> None:
    """Such a checkpoint hides its parameters from the graph, and writes to their ``grad``."""
    nodes = [value.grad_fn]
    seen = set()
    while nodes:
        node = nodes.pop()
        if node is None or node in seen:
            continue
        if node.name() == "CheckpointFunctionBackward":
            raise ValueError(f"A reentrant checkpoint hides the model's gradients: {_REENTRANT}")
        seen.add(node)
        nodes.extend(parent for parent, _ in node.next_functions)


def _layer_columns(
    samples: np.ndarray, level: float, rng: np.random.Generator, doubts: list[str]
) -> dict[str, Any]:
    """Return the columns for a layer's gradients, of shape (batches, coordinates)."""
    active = samples[samples.any(axis=1)]  # the estimator leaves out the others, and says so
    if len(active) == 0:
        raise ValueError(
            "its gradient is zero on every batch. It is unused, or it is inside a reentrant "
            f"checkpoint: then {_REENTRANT}"
        )
    if len(active) < FEWEST_SAMPLES:
        raise ValueError(f"its gradient is zero on all but {len(active)} batches")
    most_repeats = math.ceil(1 + _MOST_TIES * len(active))
    alive = stats.mode(active).count <= most_repeats
    if not alive.any():
        raise ValueError("each coordinate of its gradient repeats one value too often")
    spreads = stats.median_abs_deviation(active[:, alive])
    (index,) = estimates(samples[:, alive] / spreads, ("cf",), level, rng)
    return {
        "samples": index.samples,
        "coordinates": int(alive.sum()),
        "dead": int((~alive).sum()),
        "alpha": index.alpha,
        "low": index.low,
        "high": index.high,
        "stable": index.stable,
        "warnings": "; ".join([*doubts, *index.warnings]),
    }
