"""The weight that a layer applies, from the parts that are stored. Each form has one meaning."""

import math
from dataclasses import replace

import numpy as np

from heavystab.readers.models.tensors import Shape, Tensor

_BLOCK = 128  # the usual side of a block of weights that share a scale
_SCALES = ("_scale", "_scale_inv", "scale", "SCB")


def applied(parts: dict[str, Tensor]) -> Tensor | None:
    """Return the weight, or None if its form is unknown. A part's key is the end of its name."""
    match sorted(parts):
        case [""]:
            weight = parts[""]
        case ["_mask", "_orig"]:  # pruned
            weight = _times(parts["_orig"], parts["_mask"])
        case ["_g", "_v"]:  # weight normalisation
            weight = _normalised(parts["_v"], parts["_g"])
        case [".original0", ".original1"]:
            weight = _normalised(parts[".original1"], parts[".original0"])
        # Spectral normalisation divides by one number, which no tail index notices.
        case ["_orig", "_u", "_v"]:
            weight = parts["_orig"]
        case [".0._u", ".0._v", ".original"]:
            weight = parts[".original"]
        case ["", scale] if scale in _SCALES and parts[""].has_eight_bits and parts[scale].is_float:
            weight = _times(replace(parts[""], dtype="float32"), parts[scale])
        case _:
            return None
    return weight if weight.is_float else None


def _normalised(direction: Tensor, length: Tensor) -> Tensor:
    """Rescale a weight, as a whole or along one axis. Return no tensor if the shapes disagree."""
    lengths = length.shape or (1,) * len(direction.shape)
    if len(lengths) != len(direction.shape) or math.prod(lengths) != max(lengths, default=0):
        return Tensor()
    axes = tuple(axis for axis, size in enumerate(lengths) if size == 1)

    def fetch() -> np.ndarray:
        values = direction.values()
        return length.values() * values / np.sqrt(np.sum(values**2, axis=axes, keepdims=True))

    return replace(direction, fetch=fetch)


def _times(weight: Tensor, factors: Tensor) -> Tensor:
    """Multiply by a factor for the tensor, or for each row, group, block or entry."""
    shape: Shape = factors.shape + (1,) * (len(weight.shape) - len(factors.shape))
    if len(shape) != len(weight.shape) or 0 in shape + weight.shape:
        return Tensor()
    places = []
    for entries, count in zip(weight.shape, shape, strict=True):
        if math.ceil(entries / _BLOCK) == count:
            places.append(np.arange(entries) // _BLOCK)
        elif entries % count == 0:
            places.append(np.arange(entries) // (entries // count))
        else:
            return Tensor()

    def fetch() -> np.ndarray:
        return weight.values() * factors.values().reshape(shape)[np.ix_(*places)]

    return replace(weight, fetch=fetch)
